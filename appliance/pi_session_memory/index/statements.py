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
        self.sizes = np.concatenate([np.zeros(0, np.intp), *sizes])
        own = (page.terms[: 4 * int(size.sum())] for page, size in zip(pages, sizes, strict=True))
        self.terms = np.frombuffer(b"".join(own), np.uint32)  # those of each passage in turn
        self.owners = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.embedded, self.vectors = len(view.vectors.pages), view.vectors_of(self.passages)

    def shared(self, terms: Sequence[int]) -> Floats:
        """How many of `terms` each statement holds."""
        found = np.zeros(len(self.passages), np.float32)
        for term in terms:
            found[self.owners[self.terms == term]] += 1
        return found


@lru_cache(maxsize=2)
def _table(view: View) -> Statements:
    return Statements(view)


def statements(view: View) -> Statements:
    """Made once for a view, with the vectors that have arrived since."""
    table = _table(view)
    if table.embedded != len(view.vectors.pages):
        table.embedded, table.vectors = len(view.vectors.pages), view.vectors_of(table.passages)
    return table
