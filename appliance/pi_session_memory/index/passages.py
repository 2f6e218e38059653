"""Cutting an event's text into passages: a whole sentence or two of prose, or a few whole lines of anything else."""

import re
from collections.abc import Iterator
from enum import IntEnum

from pi_session_memory.history.events import Event
from pi_session_memory.history.wrapper import own_blocks
from pi_session_memory.text.own_words import without_attachments
from pi_session_memory.text.sentences import Span, runs, sentence_spans

PROSE_CHARS = 130  # a passage ends at the first boundary past this
WHOLE_PROMPT_CHARS = 200  # in a short message of the user's, one sentence often qualifies the other
MAX_CHARS = 360
MAX_SENTENCE_CHARS = 480  # only a longer sentence is ever cut
BULK_EVENT_CHARS = 20_000

# So many characters, then the rest of that line, or at least of that word.
_LINES = re.compile(r"\S.{0,119}(?:[^\n]{0,300}+(?![^\n])|\S{0,120})", re.DOTALL)
_BULK_LINES = re.compile(r"\S.{0,279}(?:[^\n]{0,200}+(?![^\n])|\S{0,120})", re.DOTALL)
_BINARY = re.compile("[\x00-\x08\x0e-\x1a\ufffd]")
_LETTER = re.compile(r"[^\W_]")


class Kind(IntEnum):
    USER = 0
    NOTE = 1
    REPLY = 2  # the assistant, at the end of a turn
    INTERIM = 3  # the assistant, between tool calls
    SUMMARY = 4  # and other extensions' messages
    OUTPUT = 5  # of a command
    RESULT = 6  # of any other tool
    FILE = 7  # that was read or attached
    COMMAND = 8
    EDIT = 9  # what was written
    CALL = 10  # the arguments of any other tool
    INERT = 11  # kept only to be hydrated: replaced text, a receipt for an edit, or a block of ours


PROSE = Kind.SUMMARY  # the kinds up to this one


def regions(event: Event, *, ends_turn: bool) -> Iterator[tuple[Span, Kind]]:
    """All of the event's text, in runs of one kind."""
    kind, start = _kind(event, ends_turn), 0
    for end, after in [*own_blocks(event.text), (len(event.text), 0)]:
        yield from _user_regions(event.text, start, end) if kind == Kind.USER else [((start, end), kind)]
        if after:
            yield (end, start := after), Kind.INERT


def passages(text: str, region: Span, kind: Kind) -> Iterator[Span]:
    """In order, and lazily, since an event may be megabytes long."""
    if kind == Kind.INERT:
        return
    if kind > PROSE or len(text) > 5 * BULK_EVENT_CHARS:
        lines = (_BULK_LINES if len(text) > BULK_EVENT_CHARS else _LINES).finditer(text, *region)
        spans: Iterator[Span] = ((found.start(), found.start() + len(found[0].rstrip())) for found in lines)
    else:
        whole = kind == Kind.USER and len(text) <= WHOLE_PROMPT_CHARS
        spans = _grouped(text, region, 2 * WHOLE_PROMPT_CHARS if whole else PROSE_CHARS)
    binary = _BINARY.search(text, *region)
    for start, end in spans:
        if _LETTER.search(text, start, end) and not (
            binary and len(_BINARY.findall(text, start, end)) * 10 >= end - start
        ):
            yield start, end


def _kind(event: Event, ends_turn: bool) -> Kind:
    verb = event.action.verb if event.action else None
    match event.role:
        case "user":
            return Kind.USER
        case "note":
            return Kind.NOTE
        case "assistant":
            return Kind.REPLY if ends_turn else Kind.INTERIM
        case "call" if verb == "write":
            return Kind.INERT if event.side == "old" else Kind.EDIT
        case "call":
            return Kind.COMMAND if verb == "run" else Kind.CALL
        case "result" if event.action and event.action.outcome == "failed":
            return Kind.OUTPUT if verb == "run" else Kind.RESULT
        case "result":
            return {"run": Kind.OUTPUT, "read": Kind.FILE, "write": Kind.INERT}.get(verb or "", Kind.RESULT)
    return Kind.SUMMARY


def _user_regions(text: str, start: int, end: int) -> Iterator[tuple[Span, Kind]]:
    own = without_attachments(text[start:end])
    if own == text[start:end].strip():
        yield (start, end), Kind.USER
        return
    for line in filter(None, own.splitlines()):
        if (found := text.find(line, start, end)) >= 0:
            attached = bool(text[start:found].strip())
            if attached:
                yield (start, found), Kind.FILE
            yield (found if attached else start, start := found + len(line)), Kind.USER
    if start < end:
        yield (start, end), Kind.FILE


def _grouped(text: str, region: Span, enough: int) -> Iterator[Span]:
    """Runs of sentences, trimmed. A blank line ends one early, and a colon never does."""
    start = end = -1
    for sentence in sentence_spans(text, *region):
        for begin, after in runs(text, MAX_SENTENCE_CHARS, *sentence):
            statement = text[begin:after]
            stripped = statement.strip()
            if start >= 0:
                wanted = enough if stripped else enough // 2
                if (end - start >= wanted and text[end - 1] != ":") or after - start > MAX_CHARS:
                    yield start, end
                    start = -1
            if stripped:
                end = begin + len(statement.rstrip())
                start = end - len(stripped) if start < 0 else start
    if start >= 0:
        yield start, end
