"""A snapshot of the segments in one store. It never changes, so any thread can read it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pi_session_memory.index.passages import PROSE, Kind
from pi_session_memory.index.segment import ROW, Rows, Segment
from pi_session_memory.index.store import Store

EMBEDDED_CHARS = 16_000  # of one event, at its start and again at its end; the middle is found by its terms
MOST_LIVE_VECTORS = 32_768


class Shelf:
    """Each field of ROW is a column here. Segments lie oldest first."""

    page: NDArray[np.int32]
    key: NDArray[np.int64]
    position: NDArray[np.int32]
    event: NDArray[np.int32]
    offset: NDArray[np.int32]
    chars: NDArray[np.int32]
    passages: NDArray[np.uint8]
    kind: NDArray[np.uint8]
    prompt: NDArray[np.bool_]
    outcome: NDArray[np.uint8]
    target: NDArray[np.uint32]
    time: NDArray[np.float64]
    seen: NDArray[np.uint32]

    def __init__(
        self, store: Store, sessions: Sequence[tuple[Segment, Rows]], *, live: bool, tools: bool = False
    ) -> None:
        """With `tools`, tools' text gets vectors too."""
        self.store, self.live, self._tools = store, live, tools
        self.segments = [segment for segment, _ in sessions]
        joined = np.frombuffer(b"".join(rows.data for _, rows in sessions), ROW)  # far quicker than `concatenate`
        for name in ROW.names or ():
            setattr(self, name, joined[name].copy())
        sizes = np.array([len(rows) for _, rows in sessions], np.intp)
        self.bounds = np.append(0, np.cumsum(sizes))  # where each segment's rows start, and where the last one's end
        self.session = np.repeat(np.arange(len(sessions), dtype=np.int32), sizes)
        opens = self.prompt & (np.diff(self.position, prepend=-1) != 0)
        opens[self.bounds[:-1][sizes > 0]] = True
        self.turn = np.cumsum(opens, dtype=np.int32) - np.int32(1)
        self.turn_starts = np.flatnonzero(opens)

    def __len__(self) -> int:
        return len(self.page)

    def rows_of(self, session: int) -> slice:
        return slice(*self.bounds[session : session + 2].tolist())

    def rows_at(self, session: int, position: int) -> range:
        """The rows of one entry."""
        start, end = self.bounds[session : session + 2].tolist()
        first, last = np.searchsorted(self.position[start:end], np.array([position, position + 1], np.int32)).tolist()
        return range(start + first, start + last)

    def rows_in_turn(self, turn: int) -> range:
        starts = [*self.turn_starts[turn : turn + 2].tolist(), len(self), len(self)]
        return range(starts[0], starts[1])

    @cached_property
    def retells(self) -> NDArray[Any]:
        """Whether each row is of a note or a summary, which may say in other words what was removed."""
        return np.isin(self.kind, (Kind.NOTE, Kind.SUMMARY), kind="sort")

    @cached_property
    def embeddable(self) -> NDArray[Any]:
        """The rows that should have vectors, most wanted first: the user's words, other prose, then tools' text."""
        near_an_end = (self.offset < EMBEDDED_CHARS) | (self.offset > self.chars - EMBEDDED_CHARS)
        tiers = [self.kind == Kind.USER, (self.kind > Kind.USER) & (self.kind <= PROSE)]
        tiers += [self.kind == Kind.OUTPUT, self.kind > Kind.OUTPUT] if self._tools else []
        rows = np.concatenate([np.flatnonzero(near_an_end & (self.passages > 0) & tier)[::-1] for tier in tiers])
        return rows[np.cumsum(self.passages[rows]) <= MOST_LIVE_VECTORS] if self.live else rows
