"""What the user and the assistant said, by term. Finding corrections takes hundreds of look-ups, too many for FTS5."""

from array import array
from collections.abc import Iterable

import numpy as np

from pi_session_memory.index.passages import Kind
from pi_session_memory.index.table import Rows, Table
from pi_session_memory.text.terms import terms

SPEAKERS = (Kind.USER, Kind.ASSISTANT)


class Speech:
    def __init__(self) -> None:
        self._holding: dict[str, array[int]] = {}
        self._known: set[int] = set()
        self._most = 0
        self._table: Table | None = None
        self._last: Rows = np.zeros(0, np.intp)  # by text id, its last row in `_table`, or -1
        self._texts = 0

    def add(self, text: int, words: str) -> None:
        if text not in self._known:
            self._known.add(text)
            self._most = max(self._most, text)
            for term in set(terms(words)):
                self._holding.setdefault(term, array("i")).append(text)

    def texts(self, table: Table) -> int:
        """How many distinct passages were said on the branch."""
        self._follow(table)
        return self._texts

    def holding(self, table: Table, wanted: Iterable[str]) -> tuple[list[str], Rows, Rows]:
        """The terms that were said; the last row of each text that holds one; and for each such row, which one."""
        self._follow(table)
        known = sorted(term for term in wanted if term in self._holding)
        lists = [self._holding[term] for term in known]
        rows = self._last[np.frombuffer(b"".join(lists), np.int32)]
        which = np.repeat(np.arange(len(known)), [len(texts) for texts in lists])
        return known, rows[rows >= 0], which[rows >= 0]

    def _follow(self, table: Table) -> None:
        if table is not self._table:
            rows = np.flatnonzero((table.kind == SPEAKERS[0]) | (table.kind == SPEAKERS[1]))
            self._table, self._last = table, np.full(self._most + 1, -1)
            self._last[table.text[rows]] = rows
            self._texts = int(np.count_nonzero(self._last >= 0))
