"""The one sentence splitter, and cutting text at a space."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

_END = re.compile(r"\n|[.!?](?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\s\d\.)(?<!\A\d\.)[ \t]+|[。！？]")


def sentence_spans(text: str, start: int = 0, stop: int | None = None) -> Iterator[Span]:
    """Each sentence or line between `start` and `stop`, with the space that follows it."""
    stop = len(text) if stop is None else stop
    for end in _END.finditer(text, start, stop):
        yield start, (start := end.end())
    if start < stop:
        yield start, stop


def sentences(text: str) -> list[str]:
    return [sentence for start, end in sentence_spans(text) if (sentence := text[start:end].strip())]


def runs(text: str, limit: int, start: int = 0, stop: int | None = None) -> Iterator[Span]:
    """Spans of at most `limit` characters, broken at a space where there is one."""
    stop = len(text) if stop is None else stop
    while stop - start > limit:
        space = text.rfind(" ", start + limit // 2, start + limit)
        yield start, (start := space if space > 0 else start + limit)
    yield start, stop


def split_long(text: str, limit: int) -> Iterator[str]:
    return (text[start:end].strip() for start, end in runs(text, limit))


def one_line(text: str, limit: int) -> str:
    """The start of `text` on one line, with an ellipsis if that is not all of it."""
    line = " ".join(text[: 4 * limit].split())
    whole = len(line) <= limit and len(text) <= 4 * limit
    return line if whole else f"{next(split_long(line, limit - 1))}…"


def shorten(text: str, limit: int) -> str:
    """`text`, or its start and end with a count of what was cut: people type before a paste, and after it."""
    if len(text) <= limit:
        return text
    head = next(split_long(text, limit * 3 // 5))
    tail = next(split_long(text[-limit:][::-1], limit // 3))[::-1]
    return f"{head} [… {len(text) - len(head) - len(tail):,} characters cut …] {tail}"
