"""What the user said, as one small table, to find what else they said on a subject."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pi_session_memory.index.passages import Kind
from pi_session_memory.index.vectors import Floats
from pi_session_memory.index.view import View

MOST = 2_000  # passages, the newest
TYPED_CHARS = 2_000  # at each end of a message; the middle of a longer one was pasted


class Statements:
    def __init__(self, view: View) -> None:
        shelf = view.shelf
        typed = (shelf.offset < TYPED_CHARS) | (shelf.offset > shelf.chars - TYPED_CHARS)
        rows = np.flatnonzero(view.counted & (shelf.kind == Kind.USER) & typed)
        rows = rows[np.argsort(-shelf.time[rows], kind="stable")]
        rows = np.sort(rows[np.cumsum(shelf.passages[rows]) <= MOST]).tolist()
        pages = view.pages(rows)
        sizes = [page.passages["terms"] for page in pages]
        self.passages = view.passages(rows)
        self.rows = np.array([passage.row for passage in self.passages], np.intp)
        self.session, self.time, self.chars = (it[self.rows] for it in (shelf.session, shelf.time, shelf.chars))
        self.sizes = np.concatenate([np.zeros(0, np.intp), *sizes])
        own = (page.terms[: 4 * int(size.sum())] for page, size in zip(pages, sizes, strict=True))
        terms = np.frombuffer(b"".join(own), np.uint32).astype(np.int64)
        held = np.sort(terms << 16 | np.repeat(np.arange(len(self.sizes)), self.sizes))  # a term, then a holder
        self._held = held[np.diff(held, prepend=-1) > 0]  # far quicker than `unique`
        self.embedded, self.vectors = len(view.vectors), view.vectors_of(self.passages)

    def shared(self, terms: Sequence[int]) -> Floats:
        """How many of `terms` each statement holds."""
        spans = self._held.searchsorted([(term << 16, term + 1 << 16) for term in terms]).tolist()
        held = np.concatenate([self._held[:0], *(self._held[start:end] for start, end in spans)])
        return np.bincount(held & 0xFFFF, minlength=len(self.passages)).astype(np.float32)


@lru_cache(maxsize=2)
def _table(view: View) -> Statements:
    return Statements(view)


def statements(view: View) -> Statements:
    """Made once for a view, with the vectors that have arrived since."""
    table = _table(view)
    if table.embedded != len(view.vectors):
        table.embedded, table.vectors = len(view.vectors), view.vectors_of(table.passages)
    return table
