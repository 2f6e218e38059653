"""Which texts hold which term. SQLite FTS5 stores the lists; ranking.py weighs them."""

import sqlite3
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


class Postings:
    """Only ever grows: a text that leaves the branch keeps its id, and no passage refers to it."""

    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute("PRAGMA temp_store = MEMORY")
        self._db.execute(
            "CREATE VIRTUAL TABLE t USING fts5(terms, content='', columnsize=0, detail=none, tokenize=ascii)"
        )

    def add(self, texts: Iterable[tuple[int, Iterable[str]]]) -> None:
        with self._db:
            self._db.executemany("INSERT INTO t(rowid, terms) VALUES (?, ?)", ((id, _tokens(of)) for id, of in texts))

    def holding(self, term: str) -> NDArray[np.int32]:
        found = self._db.execute("SELECT group_concat(rowid) FROM t WHERE t MATCH ?", [f'"{_tokens([term])}"'])
        return np.fromstring(found.fetchone()[0] or "", dtype=np.int32, sep=",")

    def __del__(self) -> None:
        self._db.close()


def _tokens(terms: Iterable[str]) -> str:
    """A version's dots are the only characters of a term that FTS5 would split at."""
    return " ".join(terms).replace(".", "·")
