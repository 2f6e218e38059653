"""Pages, their terms, their vectors and the sessions that hold them, in SQLite: on disk or in memory."""

import json
import sqlite3
import sys
import threading
import zlib
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from pi_session_memory.index.compression import deflate, from_planes, in_planes, inflate
from pi_session_memory.index.pages import EMPTY, Body, Cut, Packed, Page, body_of
from pi_session_memory.index.segment import ROW, Rows, Segment

WAIT_SECONDS = 60  # for another process that is writing; only background work writes to disk
CACHED_PAGES = 2_500
MOST_HOLDERS = 20_000  # a term that more pages hold tells little, and costs the most to look up

# What a file that is damaged, full or gone can raise.
FAILURES = (sqlite3.Error, zlib.error, msgspec.DecodeError, OSError)

_SCHEMA = """
PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 0; PRAGMA wal_autocheckpoint = 250;
CREATE TABLE IF NOT EXISTS sessions (id INTEGER PRIMARY KEY AUTOINCREMENT, path UNIQUE, segment, rows);
CREATE TABLE IF NOT EXISTS pages (id INTEGER PRIMARY KEY AUTOINCREMENT, digest UNIQUE, entry, outline, body);
CREATE INDEX IF NOT EXISTS by_entry ON pages (entry);
CREATE TABLE IF NOT EXISTS vectors (
    id INTEGER PRIMARY KEY AUTOINCREMENT, page, language, data, UNIQUE (page, language)
);
CREATE TABLE IF NOT EXISTS swept (secret PRIMARY KEY, through) WITHOUT ROWID;
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5(ids, content='', columnsize=0, detail=none, tokenize=ascii);
"""
_AMONG = "IN (SELECT value FROM json_each(?))"
_SEGMENTS = msgspec.msgpack.Decoder(Segment)


class Store:
    """One connection, which threads take in turn. No id is ever used twice, so a stale one finds nothing."""

    def __init__(self, path: Path | None = None) -> None:
        self._lock = threading.RLock()
        self._pages: OrderedDict[int, Page] = OrderedDict()
        self._db = sqlite3.connect(path or ":memory:", WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            self._db.executescript(_SCHEMA)
        except sqlite3.Error:
            self._db.close()
            raise

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._lock, self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def add(self, cut: Cut | Packed) -> int:
        """The id of the page, which is stored unless it is there. Call this while `writing`."""
        if known := self._db.execute("SELECT id FROM pages WHERE digest = ?", [cut.digest]).fetchone():
            return int(known[0])
        page = cut.packed()
        values = [page.digest, page.entry_id, page.outline, page.body]
        id = self._db.execute("INSERT INTO pages VALUES (NULL, ?, ?, ?, ?)", values).lastrowid
        if page.tokens:
            self._db.execute("INSERT INTO terms (rowid, ids) VALUES (?, ?)", [id, _tokens(page.tokens)])
        return id or 0

    def pages(self, ids: Sequence[int]) -> list[Page]:
        """For the thread that answers. One that another process has deleted meanwhile is empty."""
        known = self._pages
        if lacking := [id for id in ids if id not in known]:
            known |= self.read(lacking)
        found = [known[id] for id in ids]
        for id in ids:
            known.move_to_end(id)
        while len(known) > CACHED_PAGES:
            known.popitem(last=False)
        return found

    def page(self, id: int) -> Page:
        return self._pages.get(id) or self.pages([id])[0]

    def read(self, ids: Sequence[int]) -> dict[int, Page]:
        """The same from any thread, with nothing remembered."""
        found = self._all(f"SELECT id, outline, body FROM pages WHERE id {_AMONG}", json.dumps(ids))
        return dict.fromkeys(ids, EMPTY) | {id: Page(outline, body) for id, outline, body in found}

    def bodies(self, ids: Sequence[int]) -> list[Body]:
        found = dict(self._all(f"SELECT id, body FROM pages WHERE id {_AMONG}", json.dumps(ids)))
        return [body_of(found[id]) if id in found else EMPTY.body for id in ids]

    def holding(self, term: int) -> NDArray[np.int32]:
        """The pages that hold a term."""
        query = "SELECT group_concat(rowid) FROM (SELECT rowid FROM terms WHERE terms MATCH ? LIMIT ?)"
        ((found,),) = self._all(query, _tokens(term.to_bytes(4, sys.byteorder)), MOST_HOLDERS)
        return np.fromstring(found or "", dtype=np.int32, sep=",")

    def named(self, prefix: str) -> list[tuple[int, str]]:
        """The pages of the entries whose ids start with `prefix`, with those ids."""
        return self._all("SELECT id, entry FROM pages WHERE entry >= ? AND entry < ?", prefix, prefix + "\uffff")

    def add_vectors(self, page: int, language: str, data: bytes) -> None:
        self._all("INSERT OR IGNORE INTO vectors SELECT NULL, id, ?, ? FROM pages WHERE id = ?", language, data, page)

    def vectors(self, language: str, after: int, most: int) -> list[tuple[int, int, bytes]]:
        query = "SELECT id, page, data FROM vectors WHERE id > ? AND +language = ? ORDER BY id LIMIT ?"
        return self._all(query, after, language, most)

    def digest(self, page: int) -> int | None:
        return next((digest for (digest,) in self._all("SELECT digest FROM pages WHERE id = ?", page)), None)

    def vectors_of(self, digest: int | None, language: str) -> bytes | None:
        query = "SELECT data FROM pages JOIN vectors ON page = +pages.id WHERE digest = ? AND language = ?"
        return next((data for (data,) in self._all(query, digest, language)), None)

    def session_ids(self) -> dict[str, int]:
        """By path. A session gets a new id whenever it is stored again."""
        return dict(self._all("SELECT path, id FROM sessions"))

    def sessions(self, ids: Collection[int]) -> dict[int, tuple[Segment, Rows]]:
        found = self._all(f"SELECT id, segment, rows FROM sessions WHERE id {_AMONG}", json.dumps([*ids]))
        return {id: (_SEGMENTS.decode(segment), _rows(rows)) for id, segment, rows in found}

    def session(self, id: int) -> tuple[Segment, Rows]:
        """One that another process has replaced meanwhile has no rows."""
        return self.sessions([id]).get(id) or (Segment(), np.zeros(0, ROW))

    def swept(self) -> dict[str, int]:
        """By a credential's fingerprint, the id up to which no session holds it bare."""
        return dict(self._all("SELECT secret, through FROM swept"))

    def note_swept(self, secrets: Collection[str], through: int) -> None:
        """Any other credential is no longer the project's, and its fingerprint goes."""
        values = {"secrets": json.dumps([*secrets]), "through": through}
        with self.writing():
            self._db.execute("DELETE FROM swept WHERE secret NOT IN (SELECT value FROM json_each(:secrets))", values)
            self._db.execute("INSERT OR IGNORE INTO swept SELECT value, 0 FROM json_each(:secrets)", values)
            self._db.execute("UPDATE swept SET through = max(through, :through)", values)

    def segment(self, path: str) -> Segment | None:
        found = self._all("SELECT segment FROM sessions WHERE path = ?", path)
        return _SEGMENTS.decode(found[0][0]) if found else None

    def replace(self, paths: Iterable[str], new: tuple[Segment, Rows] | None = None) -> None:
        """Take sessions out, with the pages that no other holds, and put one in. Call this while `writing`."""
        gone = self._db.execute(f"DELETE FROM sessions WHERE path {_AMONG} RETURNING rows", [json.dumps([*paths])])
        loose = {page for (rows,) in gone.fetchall() for page in _rows(rows)["page"].tolist()}
        if new:
            segment, rows = new
            values = [segment.path, msgspec.msgpack.encode(segment), deflate(in_planes(rows))]
            self._db.execute("INSERT INTO sessions VALUES (NULL, ?, ?, ?)", values)
            loose.difference_update(rows["page"].tolist())
        for (others,) in self._db.execute("SELECT rows FROM sessions") if loose else ():
            loose.difference_update(_rows(others)["page"].tolist())
        for id in sorted(loose):
            if terms := self.read([id])[id].tokens():
                self._db.execute("INSERT INTO terms (terms, rowid, ids) VALUES ('delete', ?, ?)", [id, _tokens(terms)])
        self._db.execute(f"DELETE FROM pages WHERE id {_AMONG}", [json.dumps([*loose])])
        self._db.execute(f"DELETE FROM vectors WHERE page {_AMONG}", [json.dumps([*loose])])
        if loose:  # in the same transaction, so that whichever process comes next knows that a `purge` is owed
            self._db.execute("PRAGMA user_version = 1")

    def purge(self, *, merge: bool = False) -> None:
        """Leave no byte of what was deleted in the term lists or the write-ahead log.

        That takes merging the lists. With `merge` they are merged in any case.
        """
        if merge or self._all("PRAGMA user_version") == [(1,)]:
            with self.writing():
                self._db.execute("INSERT INTO terms (terms) VALUES ('optimize')")
                self._db.execute("PRAGMA user_version = 0")
        self.settle()

    def settle(self) -> None:
        self._all("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _all(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._db.execute(query, values).fetchall()


def glance(path: Path) -> list[Segment]:
    """The sessions in a store that is not open. It never waits: if they cannot be read at once, there are none."""
    with suppress(*FAILURES), closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", 0, uri=True)) as db:
        return [_SEGMENTS.decode(segment) for (segment,) in db.execute("SELECT segment FROM sessions")]
    return []


def _tokens(terms: bytes) -> str:
    return terms.hex(" ", 4)


def _rows(stored: bytes) -> Rows:
    return np.frombuffer(from_planes(inflate(stored), ROW), ROW)
