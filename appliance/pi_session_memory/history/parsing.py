"""From Pi's JSON to entries. Thinking, images, `!!` commands, credentials and our own output end here."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from pi_session_memory.errors import SessionError
from pi_session_memory.history.cleaning import Cleaner, well_formed, well_formed_json
from pi_session_memory.history.events import Action, Activity, Compaction, ContextEdit, Entry, Event, Role
from pi_session_memory.history.records import PREFIX, RECORD_TYPES, NoteRecord, Piece
from pi_session_memory.history.refs import labelled_sources
from pi_session_memory.history.tools import OWN_TOOLS, SHELL, call_events, result_event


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


class _NestedCall(msgspec.Struct):
    id: str = ""
    name: str = ""
    arguments: Any = None
    status: str = ""
    error: str = ""


class _Nested(msgspec.Struct):
    calls: list[_NestedCall] = []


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
    nested_calls: _Nested | None = None
    details: Any = None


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
    omitted = replace(entry, events=(), reply=None, edited=True, hidden=True)
    if edit.content is None:
        return omitted
    cleaner = Cleaner()
    try:
        message = msgspec.convert({"role": entry.role, "content": edit.content}, _Message)
        events = tuple(_events(message, cleaner))
    except (msgspec.ValidationError, ValueError, RecursionError):
        return omitted
    if entry.reply:
        return replace(entry, reply=replace(entry.reply, text=well_formed(_text(_content(message)))))
    if not entry.events:
        return omitted
    if entry.role == "toolResult" and (was := entry.events[-1].action):
        result = result_event(events[0].text, was, failed=was.outcome == "failed", images=events[0].images)
        events = (*entry.events[:-1], result)
    return replace(entry, events=events, secrets=tuple(cleaner.secrets), edited=True)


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
            return _with_prose(replace(entry, effect=effect), "summary", str(raw.get("summary") or ""))
        case "branch_summary":
            return _with_prose(entry, "summary", msgspec.convert(raw["summary"], str))
        case "context_edit":
            replacement = raw.get("replacement")
            content = replacement.get("content") if isinstance(replacement, dict) else None
            return replace(entry, effect=ContextEdit(str(raw["targetId"]), content))
        case "custom" if str(raw.get("customType")).startswith(PREFIX):
            data = json.loads(well_formed_json(raw["data"]))
            record = msgspec.convert(data, RECORD_TYPES[raw["customType"]])
            text = record.text if isinstance(record, NoteRecord) else ""
            return _with_prose(replace(entry, record=record), "note", text)
    return entry


def _with_prose(entry: Entry, role: Role, text: str) -> Entry:
    cleaner = Cleaner()
    return replace(entry, events=tuple(_prose(role, text, cleaner)), secrets=tuple(cleaner.secrets))


def _with_message(entry: Entry, raw: dict[str, Any]) -> Entry:
    message, cleaner = msgspec.convert(raw, _Message), Cleaner()
    events = () if message.exclude_from_context else tuple(_events(message, cleaner))
    return replace(
        entry,
        role=well_formed(message.role),
        events=events,
        reply=_our_reply(message) if _is_ours(message) else None,
        secrets=tuple(cleaner.secrets),
        hidden=message.exclude_from_context,
        activity=_activity(message, raw) if message.role in ("assistant", "toolResult") else entry.activity,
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


def _events(message: _Message, cleaner: Cleaner) -> Iterator[Event]:
    content = _content(message)
    text, images = _text(content), sum(item.type == "image" for item in content)
    match message.role:
        case "user" if text.strip() or images:
            yield Event("user", cleaner.text(text), images=images)
        case "assistant":
            yield from _prose("assistant", text, cleaner)
            for call in content:
                if call.type == "toolCall" and call.name not in OWN_TOOLS:
                    yield from call_events(call.name, well_formed(call.id), call.arguments, cleaner)
        case "toolResult":
            yield from _nested_events(message, cleaner)
            if not _is_ours(message):  # the branch, which knows the call, completes the action
                action = Action("other", cleaner.text(message.tool_name), well_formed(message.tool_call_id))
                yield result_event(cleaner.text(text), action, failed=message.is_error, images=images)
        case "bashExecution":
            failed = None if message.exit_code is None else message.exit_code != 0  # a cancelled one has no status
            yield from _call_and_result(SHELL, "", {"command": message.command}, message.output, failed, cleaner)
        case "custom" | "hookMessage" if not message.custom_type.startswith(PREFIX.rstrip(".")):
            yield from _prose("extension", text, cleaner)


def _nested_events(message: _Message, cleaner: Cleaner) -> Iterator[Event]:
    """The calls that a codemode script made. Pi keeps their arguments and errors, and no other output."""
    for call in message.nested_calls.calls if message.nested_calls else ():
        if call.name not in OWN_TOOLS and call.status != "unfinished":
            failed = call.status == "error"
            yield from _call_and_result(call.name, well_formed(call.id), call.arguments, call.error, failed, cleaner)


def _call_and_result(
    name: str, call_id: str, arguments: object, output: str, failed: bool | None, cleaner: Cleaner
) -> list[Event]:
    calls = list(call_events(name, call_id, arguments, cleaner))
    assert calls[0].action is not None
    return [*calls, result_event(cleaner.text(output), calls[0].action, failed=failed)]


def _is_ours(message: _Message) -> bool:
    nested = message.nested_calls.calls if message.nested_calls else ()
    return message.role == "toolResult" and any(
        name in OWN_TOOLS for name in (message.tool_name, *(call.name for call in nested))
    )


def _our_reply(message: _Message) -> Piece:
    """Where no sources were saved with it, its labels stand in."""
    text = well_formed(_text(_content(message)))
    sources = message.details.get("memorySources") if isinstance(message.details, dict) else None
    return Piece(text, msgspec.convert(sources, list[str]) if sources else labelled_sources(text))


def _content(message: _Message) -> list[_Content]:
    return [_Content("text", message.content)] if isinstance(message.content, str) else message.content or []


def _text(content: list[_Content]) -> str:
    return "\n".join(item.text for item in content if item.type == "text")


def _prose(role: Role, text: str, cleaner: Cleaner) -> Iterator[Event]:
    if text.strip():
        yield Event(role, cleaner.text(text))
