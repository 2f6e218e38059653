"""Cutting an entry's text into passages: a whole sentence or two of prose, or a few whole lines of anything else."""

import re
from collections.abc import Iterator
from enum import IntEnum

from pi_session_memory.history.entries import Part
from pi_session_memory.index.wrapper import own_blocks
from pi_session_memory.text.own_words import split_long, without_attachments

PROSE_CHARS = 60  # a passage ends at the first boundary past this
WHOLE_PROMPT_CHARS = 200  # in a short message of the user's, one sentence often qualifies the other
TOOL_CHARS = 120
BULK_CHARS = 280  # in a part over BULK_PART_CHARS, where finer passages would only cost memory
BULK_PART_CHARS = 20_000
MAX_CHARS = 360
MAX_SENTENCE_CHARS = 480  # only a longer sentence or line is ever cut

_LINE_END = re.compile(r"\n")
_SENTENCE_END = re.compile(r"\n|[.!?](?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\s\d\.)(?<!\A\d\.) +|[。！？]")
_SOFT_BREAKS = (("\\n", ". ", "},"), ("; ", ", ", '",'), (" ", ","))
_BLANK_LINES = re.compile(r"\s*\n")
_NARRATION = re.compile(r"(?:(?:now|first|next),? )?(?:let me|let['’]s|i['’]ll|i need to)\b", re.IGNORECASE)
_BINARY = re.compile("[\x00-\x08\x0e-\x1a\ufffd]")
_LETTER = re.compile(r"[^\W_]")

Span = tuple[int, int]


class Kind(IntEnum):
    USER = 0
    NOTE = 1
    ASSISTANT = 2
    NARRATION = 3  # the assistant announcing its next step
    SUMMARY = 4  # and other extensions' messages
    OUTPUT = 5  # of a command
    FILE = 6  # any other result, or an attachment
    CALL = 7


PROSE = Kind.SUMMARY  # the kinds up to this one


def passages(part: Part) -> Iterator[tuple[int, int, Kind]]:
    """The start, end and kind of each passage of `part`, in order. Lazy, since a part may be megabytes long."""
    text = part.text
    if part.role == "note":
        start = 0
        for run in split_long(text):
            start = text.index(run, start)
            yield start, (start := start + len(run)), Kind.NOTE
        return
    if _says_nothing(part):
        return
    for region, kind in _regions(part):
        enough = BULK_CHARS if len(text) > BULK_PART_CHARS else PROSE_CHARS if kind <= PROSE else TOOL_CHARS
        if kind == Kind.USER and len(text) <= WHOLE_PROMPT_CHARS:
            enough = WHOLE_PROMPT_CHARS * 2
        for start, end in _grouped(text, _statements(text, region, kind <= PROSE), enough):
            if _LETTER.search(text, start, end) and len(_BINARY.findall(text, start, end)) * 10 < end - start:
                narrates = kind == Kind.ASSISTANT and (_NARRATION.match(text, start) or text[end - 1] == ":")
                yield start, end, Kind.NARRATION if narrates else kind


def _says_nothing(part: Part) -> bool:
    """An offset or a timeout, or what Pi itself answers when all went well."""
    if part.role == "call":
        return part.text.isdigit() and part.tool in ("read", "bash")
    return (
        part.role == "result"
        and part.text.startswith(("(no output)", "Successfully replaced"))
        and len(part.text) < MAX_CHARS
    )


def _regions(part: Part) -> Iterator[tuple[Span, Kind]]:
    """The whole part, without any block of ours that was pasted or printed into it."""
    start = 0
    for end, after in [*own_blocks(part.text), (len(part.text), 0)]:
        if part.role == "user":
            yield from _user_regions(part.text, start, end)
        else:
            yield (start, end), _kind(part)
        start = after


def _kind(part: Part) -> Kind:
    if part.role == "result":
        return Kind.OUTPUT if part.command or not part.path else Kind.FILE
    return {"assistant": Kind.ASSISTANT, "call": Kind.CALL}.get(part.role, Kind.SUMMARY)


def _user_regions(text: str, start: int, end: int) -> Iterator[tuple[Span, Kind]]:
    own = without_attachments(text[start:end])
    if own == text[start:end].strip():
        yield (start, end), Kind.USER
        return
    for line in filter(None, own.splitlines()):
        if (found := text.find(line, start, end)) >= 0:
            yield (start, found), Kind.FILE
            yield (found, start := found + len(line)), Kind.USER
    yield (start, end), Kind.FILE


def _statements(text: str, region: Span, prose: bool) -> Iterator[Span]:
    """Each sentence or line, with the space that follows it."""
    start, stop = region
    while start < stop:
        reach = min(stop, start + MAX_SENTENCE_CHARS)
        ends = _SENTENCE_END if prose else _LINE_END
        boundary = _BLANK_LINES.match(text, start, reach) or ends.search(text, start, reach)
        end = boundary.end() if boundary else stop if reach == stop else _soft_break(text, start)
        yield start, end
        start = end


def _soft_break(text: str, start: int) -> int:
    """Where to cut a line too long to quote, such as JSON with escaped line ends."""
    for marks in _SOFT_BREAKS:
        found = [at + len(mark) for mark in marks if (at := text.find(mark, start + TOOL_CHARS, start + MAX_CHARS)) > 0]
        if found:
            return min(found)
    return start + MAX_CHARS


def _grouped(text: str, statements: Iterator[Span], enough: int) -> Iterator[Span]:
    """Runs of statements, trimmed. A blank line ends one early, so that a file that is read twice is cut alike."""
    start = end = -1
    for begin, after in statements:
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
