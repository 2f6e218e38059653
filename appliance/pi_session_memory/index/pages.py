"""A page is the unit that is stored and looked up: a few passages of one event, with their terms.

It is named by a hash of its content. So forks share their parent's pages, and a session that grew adds only new ones.
"""

import zlib
from array import array
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, islice, pairwise
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from pi_session_memory.history.events import Entry, Event, digest
from pi_session_memory.history.failures import errors_in
from pi_session_memory.history.shell import gist
from pi_session_memory.index.compression import deflate, from_planes, in_planes, inflate
from pi_session_memory.index.passages import PROSE, Kind, passages, regions
from pi_session_memory.text.paths import key_of, typed_paths
from pi_session_memory.text.sentences import Span
from pi_session_memory.text.terms import packed_terms
from pi_session_memory.text.traits import Trait, prints_files, traits

PASSAGES = 24
TARGET_CHARS = 400
SOURCE_CHARS = 200

# `gap` is from the end of the passage before, which packs far better than a place on the page.
PASSAGE = np.dtype([("gap", "<i4"), ("chars", "<u2"), ("terms", "<u2"), ("digest", "<u4"), ("traits", "<u2")])


class Body(msgspec.Struct, frozen=True, array_like=True):
    entry_id: str
    event: Event  # with just this page's share of the text


class _Outline(msgspec.Struct, array_like=True):
    kind: Kind
    table: bytes  # in planes
    half_terms: bytes  # the lower 16 bits of each term: enough to place one that the page is known to hold
    twins: list[int]  # the halves that stand for more than one term here
    upper_halves: bytes  # only of the user's words, which are compared with each other


_ENCODER, _BODIES, _OUTLINES = (
    msgspec.msgpack.Encoder(),
    msgspec.msgpack.Decoder(Body),
    msgspec.msgpack.Decoder(_Outline),
)


class Packed(msgspec.Struct, frozen=True):
    """A page as it goes into a store."""

    digest: int
    entry_id: str
    outline: bytes
    body: bytes
    tokens: bytes

    def packed(self) -> "Packed":
        return self


class Cut(msgspec.Struct, frozen=True):
    """A page before its terms are worked out, which is most of the cost."""

    digest: int
    body: Body
    kind: Kind
    number: int  # of the event in its entry
    offset: int  # in the event's text
    spans: list[Span]

    def packed(self) -> Packed:
        text, rows, ids = self.body.event.text, [], []
        source = _source(self.body.event)
        of_all = int(Trait.LOOKED_UP) * (self.kind == Kind.OUTPUT and prints_files(source))
        for (_, before), (start, end) in pairwise([(0, self.offset), *self.spans]):
            words = text[start - self.offset : end - self.offset]
            ids.append(packed_terms(words))
            same = zlib.crc32(ids[-1] if self.kind > PROSE and ids[-1] else words.encode())
            own = traits(words, prose=self.kind <= PROSE)
            rows.append((start - before, end - start, len(ids[-1]) // 4, same, of_all | own))
        terms = b"".join(ids) + packed_terms(source) if rows else b""
        halves = memoryview(terms).cast("H")
        upper = halves[1::2].tobytes() if self.kind == Kind.USER else b""
        outline = _Outline(self.kind, in_planes(np.array(rows, PASSAGE)), halves[::2].tobytes(), _twins(terms), upper)
        keys = _keys(self.body.event, self.kind) if rows else b""
        stored = deflate(_ENCODER.encode(outline)), deflate(_ENCODER.encode(self.body))
        return Packed(self.digest, self.body.entry_id, *stored, terms + keys)


class Page:
    """As stored. Ranking reads only its outline, so the text is not even inflated until it is shown."""

    def __init__(self, packed_outline: bytes, packed_body: bytes) -> None:
        self._packed_body = packed_body
        self._outline = _OUTLINES.decode(inflate(packed_outline))
        self.half_terms, self.twins = self._outline.half_terms, self._outline.twins
        self.table = from_planes(self._outline.table, PASSAGE)  # a PASSAGE for each

    @cached_property
    def passages(self) -> NDArray[Any]:
        return np.frombuffer(self.table, PASSAGE)

    @cached_property
    def spans(self) -> list[Span]:
        edges = accumulate(step for row in self.passages.tolist() for step in row[:2])
        return list(zip(edges, edges, strict=True))

    @cached_property
    def body(self) -> Body:
        return body_of(self._packed_body)

    @cached_property
    def terms(self) -> bytes:
        """Those of each passage in turn, then those of the command or path. Slow, but for the user's words."""
        if upper := self._outline.upper_halves:
            return np.frombuffer(self.half_terms + upper, np.uint16).reshape(2, -1).T.tobytes()
        return b"".join(map(packed_terms, [*self.texts(), _source(self.body.event)])) if self.table else b""

    def tokens(self) -> bytes:
        """All that it is looked up by: its terms, then its keys."""
        return self.terms + _keys(self.body.event, self._outline.kind) if self.table else b""

    def texts(self) -> list[str]:
        return [self.body.event.text[start:end] for start, end in self.spans]


def body_of(packed: bytes) -> Body:
    return _BODIES.decode(inflate(packed))


def cut(entry: Entry, number: int) -> Iterator[Cut]:
    """The pages of one event. Between them they hold all of its text."""
    event, key = entry.events[number], entry.key
    if event.action and len(event.action.target) > TARGET_CHARS:
        target = event.action.target[:TARGET_CHARS]  # to a whole word, or half a credential might stay unmasked
        event = replace(event, action=replace(event.action, target=target.rpartition(" ")[0] or target))
    for (start, stop), kind in regions(event, ends_turn=entry.ends_turn):
        rest = passages(event.text, (start, stop), kind)
        spans = list(islice(rest, PASSAGES))
        while True:
            following = list(islice(rest, PASSAGES))
            end = following[0][0] if following else stop
            body = Body(
                entry.id, event if end - start == len(event.text) else replace(event, text=event.text[start:end])
            )
            name = digest(_ENCODER.encode([key, number, start, kind, spans, body]))
            yield Cut(name, body, kind, number, start, spans)
            if not following:
                break
            start, spans = end, following


def _source(event: Event) -> str:
    if event.action is None or (event.role == "call" and event.action.verb == "run"):
        return ""
    target = event.action.target
    return gist(target)[:SOURCE_CHARS] if event.action.verb in ("run", "ask") else " ".join(target.split("/")[-2:])


def _keys(event: Event, kind: Kind) -> bytes:
    """What a reminder looks a page up by: the paths that the user names, and the errors in a result."""
    if kind == Kind.USER:
        return array("I", map(key_of, typed_paths(event.text))).tobytes()
    errors = errors_in(event) if kind in (Kind.OUTPUT, Kind.RESULT) else []
    return array("I", [key for error in errors for key in error.keys]).tobytes()


def _twins(terms: bytes) -> list[int]:
    whole = set(memoryview(terms).cast("I"))
    if len(set(memoryview(terms).cast("H")[::2])) == len(whole):
        return []
    return [half for half, count in Counter(term & 0xFFFF for term in whole).items() if count > 1]


_EMPTY = Cut(0, Body("", Event("result", "")), Kind.INERT, 0, 0, []).packed()
EMPTY = Page(_EMPTY.outline, _EMPTY.body)
