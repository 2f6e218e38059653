"""From Pi's JSON to entries. Thinking, images, `!!` commands, credentials and our own output end here."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from pi_session_memory.errors import SessionError
from pi_session_memory.history.entries import Activity, Compaction, ContextEdit, Entry, Part, Role
from pi_session_memory.history.records import PREFIX, RECORD_TYPES, Observation, Pin, Reflection
from pi_session_memory.text.masking import mask, mask_argument

OWN_TOOLS = ("search_session_memory", "hydrate_session_memory")


class _Link(msgspec.Struct, rename="camel"):
    type: str
    id: str
    parent_id: str | None = None


class _Content(msgspec.Struct):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    arguments: Any = None


class _Message(msgspec.Struct, rename="camel"):
    role: str
    content: str | list[_Content] | None = None
    tool_call_id: str = ""
    tool_name: str = ""
    is_error: bool = False
    custom_type: str = ""
    command: str = ""
    output: str = ""
    exit_code: int | None = None
    exclude_from_context: bool = False


def well_formed(text: str) -> str:
    """JSON can hold half of a surrogate pair; UTF-8 cannot."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def clean(text: str) -> str:
    return mask(well_formed(text))


def parse_entry(raw: object) -> Entry:
    """Parse one entry. One that has its place in the tree but a broken body is kept as a bare link."""
    try:
        link = msgspec.convert(raw, _Link)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise SessionError("not a session entry: it needs a `type` and an `id`") from error
    assert isinstance(raw, dict)
    entry = Entry(well_formed(link.id), link.parent_id and well_formed(link.parent_id), _time(raw))
    try:
        return _with_body(entry, raw)
    except (msgspec.ValidationError, KeyError, ValueError, OverflowError, RecursionError):
        return replace(entry, malformed=True)


def apply_edit(entry: Entry, edit: ContextEdit) -> Entry:
    """`entry` as the model sees it after `edit`."""
    omitted = replace(entry, parts=(), edited=True, hidden=True)
    if edit.content is None or not entry.parts:
        return omitted
    was = entry.parts[0]
    fields = {"toolCallId": was.call_id, "toolName": was.tool, "isError": was.failed}
    try:
        message = msgspec.convert({"role": entry.role, "content": edit.content, **fields}, _Message)
        return replace(entry, parts=tuple(_message_parts(message)), edited=True)
    except (msgspec.ValidationError, ValueError, RecursionError):
        return omitted


def _time(raw: dict[str, Any]) -> float:
    try:
        return datetime.fromisoformat(raw["timestamp"]).timestamp()
    except (KeyError, TypeError, ValueError):
        return 0.0


def _with_body(entry: Entry, raw: dict[str, Any]) -> Entry:
    match raw["type"]:
        case "message":
            return _with_message(entry, raw["message"])
        case "custom_message":
            return _with_message(entry, {**raw, "role": "custom"})
        case "compaction":
            effect = Compaction(str(raw.get("firstKeptEntryId")))
            return replace(entry, parts=tuple(_prose("summary", str(raw.get("summary") or ""))), effect=effect)
        case "branch_summary":
            return replace(entry, parts=tuple(_prose("summary", msgspec.convert(raw["summary"], str))))
        case "context_edit":
            replacement = raw.get("replacement")
            content = replacement.get("content") if isinstance(replacement, dict) else None
            return replace(entry, effect=ContextEdit(str(raw["targetId"]), content))
        case "custom" if str(raw.get("customType")).startswith(PREFIX):
            data = json.loads(well_formed(json.dumps(raw["data"], ensure_ascii=False)))
            record = msgspec.convert(data, RECORD_TYPES[raw["customType"]])
            is_note = isinstance(record, Observation | Reflection | Pin)
            return replace(entry, record=record, parts=tuple(_prose("note", data["text"])) if is_note else ())
    return entry


def _with_message(entry: Entry, raw: dict[str, Any]) -> Entry:
    message = msgspec.convert(raw, _Message)
    return replace(
        entry,
        role=well_formed(message.role),
        parts=() if message.exclude_from_context else tuple(_message_parts(message)),
        hidden=message.exclude_from_context,
        activity=_activity(message, raw),
    )


def _activity(message: _Message, raw: dict[str, Any]) -> Activity:
    def number(*path: str) -> float:
        """Providers report odd usage now and then; that must not cost the message its text."""
        value: Any = raw
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, int | float) and 0 <= value < 1e15 else 0

    provider, model, stop_reason = (well_formed(str(raw.get(key) or "")) for key in ("provider", "model", "stopReason"))
    return Activity(
        started=number("timestamp") / 1000,
        provider=provider,
        model=model,
        stop_reason=stop_reason,
        input_tokens=int(number("usage", "input")),
        output_tokens=int(number("usage", "output")),
        cache_read_tokens=int(number("usage", "cacheRead")),
        cache_write_tokens=int(number("usage", "cacheWrite")),
        cost=number("usage", "cost", "total"),
        tool=well_formed(message.tool_name),
        failed=message.is_error or stop_reason == "error",
    )


def _message_parts(message: _Message) -> Iterator[Part]:
    content = [_Content("text", message.content)] if isinstance(message.content, str) else message.content or []
    text = "\n".join(item.text for item in content if item.type == "text")
    match message.role:
        case "user":
            yield from _prose("user", text)
        case "assistant":
            yield from _prose("assistant", text)
            for call in content:
                if call.type == "toolCall" and call.name not in OWN_TOOLS:
                    yield from _call_parts(call)
        case "toolResult" if message.tool_name not in OWN_TOOLS:
            yield Part("result", clean(text), clean(message.tool_name), message.tool_call_id, failed=message.is_error)
        case "bashExecution":
            command = clean(message.command)
            yield Part("call", command, "bash", argument="command", command=command)
            yield Part("result", clean(message.output), "bash", command=command, failed=bool(message.exit_code))
        case "custom" | "hookMessage" if not message.custom_type.startswith(PREFIX.rstrip(".")):
            yield from _prose("extension", text)


def _prose(role: Role, text: str) -> Iterator[Part]:
    if text.strip():
        yield Part(role, clean(text))


def _call_parts(call: _Content) -> Iterator[Part]:
    arguments = [(name, mask_argument(name, well_formed(value))) for name, value in _leaves("", call.arguments)]
    named = dict(arguments)
    command, path = named.get("command", ""), named.get("path") or named.get("file_path", "")
    for name, value in arguments:
        yield Part("call", value, clean(call.name), call.id, name, command, path)


def _leaves(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(well_formed(key), item)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(name, item)
    elif value is not None and value != "":
        yield name, value if isinstance(value, str) else json.dumps(value)
