"""A page is the unit that is stored and looked up: a few passages of one event, with their terms.

It is named by a hash of its content. So forks share their parent's pages, and a session that grew adds only new ones.
"""

import re
import zlib
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from pi_session_memory.history.events import Entry, Event, digest
from pi_session_memory.history.failures import errors_in
from pi_session_memory.history.shell import gist
from pi_session_memory.index.passages import PROSE, Kind, passages, regions
from pi_session_memory.text.conversation import asks, is_tentative, narrates
from pi_session_memory.text.paths import key_of, named_paths
from pi_session_memory.text.sentences import Span
from pi_session_memory.text.terms import packed_terms

PASSAGES = 24
TARGET_CHARS = 400
SOURCE_CHARS = 200

PASSAGE = np.dtype([("start", "<i4"), ("end", "<i4"), ("terms", "<u2"), ("digest", "<u4"), ("traits", "u1")])
# The bits of `traits`, which only prose has.
DIGITS, CODE, QUESTION, NARRATION, TENTATIVE, LISTED = (1 << bit for bit in range(6))

_DIGIT = re.compile(r"\d")


class Body(msgspec.Struct, frozen=True, array_like=True):
    entry_id: str
    event: Event  # with just this page's share of the text


_DECODER = msgspec.msgpack.Decoder(Body)


class Cut(msgspec.Struct, frozen=True):
    """A page before its terms are worked out, which is most of the cost."""

    digest: int
    body: Body
    kind: Kind
    number: int  # of the event in its entry
    offset: int  # in the event's text
    spans: list[Span]

    def page(self) -> "Page":
        text, rows, ids = self.body.event.text, [], []
        for start, end in self.spans:
            words = text[start - self.offset : end - self.offset]
            ids.append(packed_terms(words))
            same = zlib.crc32(ids[-1] if self.kind > PROSE and ids[-1] else words.encode())
            traits = _traits(words) if self.kind <= PROSE else 0
            rows.append((start - self.offset, end - self.offset, len(ids[-1]) // 4, same, traits))
        source = packed_terms(_source(self.body.event)) if rows else b""
        keys = np.array(_keys(self.body.event, self.kind), np.uint32).tobytes() if rows else b""
        body = zlib.compress(msgspec.msgpack.encode(self.body), 1)
        return Page(np.array(rows, PASSAGE).tobytes(), b"".join(ids) + source + keys, body)


class Page:
    def __init__(self, table: bytes, terms: bytes, body: bytes) -> None:
        self.table = table  # a PASSAGE for each
        self.terms = terms  # those of each passage in turn, then those of the command or path, then keys
        self.packed = body

    @cached_property
    def passages(self) -> NDArray[Any]:
        return np.frombuffer(self.table, PASSAGE)

    @cached_property
    def body(self) -> Body:
        return _DECODER.decode(zlib.decompress(self.packed))

    def texts(self) -> list[str]:
        return [self.body.event.text[start:end] for start, end in self.passages[["start", "end"]].tolist()]


EMPTY = Cut(0, Body("", Event("result", "")), Kind.INERT, 0, 0, []).page()


def cut(entry: Entry, number: int) -> Iterator[Cut]:
    """The pages of one event. Between them they hold all of its text."""
    event, key = entry.events[number], entry.key
    if event.action and len(event.action.target) > TARGET_CHARS:
        event = replace(event, action=replace(event.action, target=event.action.target[:TARGET_CHARS]))
    for (start, stop), kind in regions(event, ends_turn=entry.ends_turn):
        rest = passages(event.text, (start, stop), kind)
        spans = list(islice(rest, PASSAGES))
        while True:
            following = list(islice(rest, PASSAGES))
            end = following[0][0] if following else stop
            body = Body(
                entry.id, event if end - start == len(event.text) else replace(event, text=event.text[start:end])
            )
            yield Cut(
                digest(msgspec.msgpack.encode([key, number, start, kind, spans, body])),
                body,
                kind,
                number,
                start,
                spans,
            )
            if not following:
                break
            start, spans = end, following


def _source(event: Event) -> str:
    if event.action is None or (event.role == "call" and event.action.verb == "run"):
        return ""
    target = event.action.target
    return gist(target)[:SOURCE_CHARS] if event.action.verb in ("run", "ask") else " ".join(target.split("/")[-2:])


def _keys(event: Event, kind: Kind) -> list[int]:
    """What a reminder looks a page up by: the paths that the user names, and the errors in a result."""
    if kind == Kind.USER:
        return [key_of(path) for path in named_paths(event.text)]
    return [key for error in errors_in(event) for key in error.keys] if kind in (Kind.OUTPUT, Kind.RESULT) else []


def _traits(text: str) -> int:
    return (
        DIGITS * (_DIGIT.search(text) is not None)
        | CODE * ("`" in text)
        | QUESTION * asks(text)
        | NARRATION * narrates(text)
        | TENTATIVE * is_tentative(text)
        | LISTED * text.startswith(("- ", "* ", "|", "#"))
    )
