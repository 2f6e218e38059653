"""Every passage of the branch as a row of numbers, in the order said."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pi_session_memory.history.entries import Entry
from pi_session_memory.index.passages import Kind

MAX_PARTS = 1 << 14  # of one entry; keeps a row's sort key within 63 bits

Rows = NDArray[np.intp]
Flags = NDArray[np.bool_]
Scores = NDArray[np.floating[Any]]


class Table:
    """Never changed once made, and a branch's list of entries only grows, so any thread can read a row's text."""

    def __init__(self, entries: Sequence[Entry], columns: NDArray[np.int32] | None = None) -> None:
        self.entries = entries
        self._columns = np.zeros((8, 0), np.int32) if columns is None else columns
        self.position: NDArray[np.int32] = self._columns[0]  # of the entry
        self.part: NDArray[np.int32] = self._columns[1]
        self.start: NDArray[np.int32] = self._columns[2]
        self.end: NDArray[np.int32] = self._columns[3]
        self.kind: NDArray[np.int32] = self._columns[4]
        self.part_chars: NDArray[np.int32] = self._columns[5]
        self.text: NDArray[np.int32] = self._columns[6]  # an id that equal texts share
        self.source: NDArray[np.int32] = self._columns[7]  # the text id of its command or path

    def __len__(self) -> int:
        return len(self.position)

    def entry(self, row: int) -> Entry:
        return self.entries[int(self.position[row])]

    def words(self, row: int) -> str:
        position, part, start, end = self._columns[:4, row].tolist()
        text: str = self.entries[position].parts[part].text[start:end]
        return text

    def span(self, first: int, last: int) -> slice:
        """The rows of the entries at these positions and between."""
        return slice(*np.searchsorted(self.position, np.array([first, last + 1], np.int32)).tolist())

    def turns(self) -> Rows:
        """The first row of each turn, which is a user's message and all that follows until the next."""
        spoken = np.flatnonzero(self.kind == Kind.USER)
        return np.union1d([0], np.searchsorted(self.position, self.position[spoken]))

    def plus(self, entries: Sequence[Entry], rows: NDArray[np.int32]) -> "Table":
        """With these rows too, each given as its values for the columns in order."""
        new = rows.T[:, np.argsort(_keys(rows.T))]
        first = self.span(new[0, 0], new[0, 0]).start
        places = first + np.searchsorted(_keys(self._columns[:, first:]), _keys(new))
        if places[0] == len(self):
            return Table(entries, np.concatenate([self._columns, np.ascontiguousarray(new)], axis=1))
        return Table(
            entries, np.array([np.insert(old, places, more) for old, more in zip(self._columns, new, strict=True)])
        )

    def only(self, entries: Sequence[Entry], kept: Flags) -> "Table":
        return Table(entries, self._columns.compress(kept, axis=1))


def _keys(columns: NDArray[np.int32]) -> NDArray[np.int64]:
    position, part, start = columns[:3].astype(np.int64)
    keys: NDArray[np.int64] = position << 43 | part << 29 | start
    return keys
