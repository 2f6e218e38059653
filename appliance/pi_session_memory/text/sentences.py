"""The one sentence splitter, and cutting text at a space."""

import os
import re
from collections.abc import Iterable, Iterator

Span = tuple[int, int]

_ENDS_CHARS = 200  # at least: the start of a message says whose words follow
_CUT = " [… {:,} characters cut …] "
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


def common_start(text: str, other: str) -> int:
    """How many characters the two start with in common."""
    return len(os.path.commonprefix([text, other]))  # noqa: RUF071  (these are no paths)


def one_line(text: str, limit: int) -> str:
    """The start of `text` on one line, with an ellipsis if that is not all of it."""
    line = " ".join(text[: 4 * limit].split())
    whole = len(line) <= limit and len(text) <= 4 * limit
    return line if whole else f"{next(split_long(line, limit - 1))}…"


def shorten(text: str, limit: int, keeping: Iterable[str] = ()) -> str:
    """`text`, or its start and end with a count of what was cut: people type before a paste, and after it.

    Sentences of `keeping` stay where they are, in up to half of the room.
    """
    if len(text) <= limit + 2 * len(_CUT):
        return text
    spans, room = list[Span](), limit
    for sentence in keeping:
        if (start := text.find(sentence)) >= 0 and room - len(sentence) - len(_CUT) >= max(limit // 2, _ENDS_CHARS):
            spans.append((start, start + len(sentence)))
            room -= len(sentence) + len(_CUT)
    head, tail = next(runs(text, room * 3 // 5))[1], next(runs(text[-limit:][::-1], room // 3))[1]
    shown, reached = text[:head], head
    for start, end in sorted([*spans, (len(text) - tail, len(text))]):
        cut = start - reached > len(_CUT)
        shown += _CUT.format(start - reached) + text[start:end] if cut else text[reached:end]
        reached = max(reached, end)
    return shown
