"""A branch as OpenTelemetry traces in OTLP/JSON: one trace for each prompt."""

import hashlib
from collections.abc import Iterator, Mapping
from importlib.metadata import version

import msgspec

from pi_session_memory.history.events import Entry
from pi_session_memory.history.records import Projection, sources_of, text_of
from pi_session_memory.index.library import Library
from pi_session_memory.memory.review import review

Attributes = Mapping[str, str | int | float | list[str]]

_INTERNAL, _CLIENT = 1, 3
_ERROR = 2


class Span(msgspec.Struct):
    name: str
    entry: Entry
    start: float
    end: float
    attributes: Attributes
    parent: "Span | None" = None
    input: str = ""
    output: str = ""
    failed: bool = False

    @property
    def root(self) -> "Span":
        return self.parent.root if self.parent else self


def export(library: Library, *, with_text: bool) -> dict[str, object]:
    """The open session, as one item of `resourceSpans`."""
    branch = library.branch
    spans = [_otlp(span, branch.session_id, with_text) for span in list(_spans(library))]
    resource = {"attributes": _attributes({"service.name": "pi", "session.id": branch.session_id})}
    scope = {"name": "pi-session-memory", "version": version("pi-session-memory")}
    return {"resource": resource, "scopeSpans": [{"scope": scope, "spans": spans}]}


def _spans(library: Library) -> Iterator[Span]:
    """Parents first. A parent goes on growing to cover its children after it has been yielded."""
    prompt = turn = None
    holders: dict[str, Span] = {}  # the span that each message belongs to
    visibility = library.visibility
    for entry in map(visibility.entry, library.branch.entries):
        if entry.role == "user":
            prompt, turn = Span("agent.prompt", entry, entry.time, entry.time, {}, input=entry.text), None
            yield holders.setdefault(entry.id, prompt)
        elif prompt is None:
            continue
        elif entry.role == "assistant":
            start = min(entry.time, max(entry.activity.started, prompt.end))
            turn = Span("agent.turn", entry, start, entry.time, {}, prompt)
            yield holders.setdefault(entry.id, _covered(turn))
            yield _response(turn)
        elif entry.role == "toolResult" and turn is not None:
            yield holders.setdefault(entry.id, _covered(_tool(entry, turn)))
        elif isinstance(entry.record, Projection):
            yield _covered(_recall(library, entry, entry.record, prompt))
        elif note := library.branch.ledger.notes.get(entry.id):
            # Notes are formed in the background, maybe days later, so each is shown where it was said.
            source = next((holders[id] for id in reversed(note.sources) if id in holders), prompt)
            state = visibility.state(note)
            attributes: Attributes = {
                "memory.kind": note.kind,
                "memory.state": state,
                "memory.sources": list(note.sources),
            }
            yield Span("memory.note", entry, source.end, source.end, attributes, source.root, output=entry.text)


def _response(turn: Span) -> Span:
    entry, used = turn.entry, turn.entry.activity
    attributes: Attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": used.provider,
        "gen_ai.request.model": used.model,
        "gen_ai.response.finish_reasons": [used.stop_reason],
        "gen_ai.usage.input_tokens": used.context_tokens - used.output_tokens,  # the convention counts cached ones in
        "gen_ai.usage.output_tokens": used.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": used.cache_read_tokens,
        "gen_ai.usage.cache_creation.input_tokens": used.cache_write_tokens,
        "gen_ai.usage.cost": float(used.cost),
    }
    prose = "\n".join(event.text for event in entry.events if event.role == "assistant")
    return Span("llm-response", entry, turn.start, entry.time, attributes, turn, output=prose, failed=used.failed)


def _tool(entry: Entry, turn: Span) -> Span:
    name, start = entry.activity.tool, min(turn.entry.time, entry.time)
    calls = {event.action.call_id for event in entry.events if event.action}
    given = "\n".join(event.text for event in turn.entry.events if event.action and event.action.call_id in calls)
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return Span(f"tool:{name}", entry, start, entry.time, attributes, turn, given, entry.text, entry.activity.failed)


def _recall(library: Library, entry: Entry, projection: Projection, prompt: Span) -> Span:
    text, sources = text_of(projection.pieces), sources_of(projection.pieces)
    attributes: Attributes = {"memory.kind": projection.kind, "memory.characters": len(text), "memory.sources": sources}
    start = min(entry.time, max(prompt.start, entry.time - projection.waited_ms / 1000))
    return Span("memory.recall", entry, start, entry.time, attributes, prompt, output=review(library, entry))


def _covered(span: Span) -> Span:
    parent = span.parent
    while parent is not None:
        parent.start, parent.end = min(parent.start, span.start), max(parent.end, span.end)
        parent = parent.parent
    return span


def _otlp(span: Span, session_id: str, with_text: bool) -> dict[str, object]:
    def identify(of: Span, digits: int) -> str:
        """The same session always gives the same ids, so that importing it again adds no second copy."""
        return hashlib.sha256(f"{session_id} {of.entry.id} {of.name} {digits}".encode()).hexdigest()[:digits]

    texts = {"input.value": span.input, "output.value": span.output} if with_text else {}
    attributes = {"session.id": session_id, "pi.entry.id": span.entry.id, **span.attributes}
    return {
        "traceId": identify(span.root, 32),
        "spanId": identify(span, 16),
        **({"parentSpanId": identify(span.parent, 16)} if span.parent else {}),
        "name": span.name,
        "kind": _CLIENT if span.name == "llm-response" else _INTERNAL,
        "startTimeUnixNano": _nanoseconds(span.start),
        "endTimeUnixNano": _nanoseconds(span.end),
        "attributes": _attributes(attributes | {key: text for key, text in texts.items() if text}),
        "status": {"code": _ERROR} if span.failed else {},
    }


def _nanoseconds(seconds: float) -> str:
    return str(max(0, round(seconds * 1000)) * 1_000_000)


def _attributes(attributes: Attributes) -> list[dict[str, object]]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value: str | float | list[str]) -> dict[str, object]:
    match value:
        case list():
            return {"arrayValue": {"values": [_value(item) for item in value]}}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
    return {"stringValue": value}
