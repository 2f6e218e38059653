"""The project's other sessions, in a cache on disk. Deleting it loses nothing: it is rebuilt from their files."""

import hashlib
import os
import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import Stemmer

from pi_session_memory.history.project import Project
from pi_session_memory.index.reading import Read, SecondReader, read_session, unread
from pi_session_memory.index.segment import Rows, Segment
from pi_session_memory.index.shelf import Shelf
from pi_session_memory.index.store import FAILURES, Store
from pi_session_memory.index.sweeping import sweep

MOST_SESSIONS = 5_000
MOST_BYTES = 2 << 30
MOST_FILE_BYTES = 256 << 20
SHARED_BYTES = 4 << 20  # pending, for a second process to help; it takes no file that is larger
SHELVING_SHARE = 0.1  # of the time spent filling, at most, goes to making the new sessions searchable


class SessionFile(msgspec.Struct, frozen=True):
    path: str
    size: int
    modified: float  # in whole milliseconds
    open: bool = False  # the open session, which has its own index: the cache may keep it, and never asks for it

    @property
    def stamp(self) -> str:
        return f"{self.size} {self.modified:.0f}"


class Archive:
    """One thread fills it. Others only take its `shelf`."""

    def __init__(self, folder: Path, calm: threading.Event) -> None:
        """Filling pauses while `calm` is clear."""
        self.folder, self.path, self._calm = folder, folder / f"index-{_recipe()}.sqlite", calm
        self.shelf: Shelf | None = None
        self.writer: Store | None = None
        self.files: dict[str, SessionFile] = {}  # the project's sessions, as last listed
        self.pending: dict[str, None] = {}  # those of them that the cache lacks, newest first
        self.left_out = 0  # past the limits
        self.problem = ""
        self.damaged = False
        self._reader: Store | None = None
        self._project = Project()
        self._shelved: set[int] = set()  # the ids of the sessions on the shelf
        self._unpacked: dict[int, tuple[Segment, Rows]] = {}  # the same sessions, only while the shelf still changes
        self._shelve_at = 0.0
        self._in_pieces = False  # the term lists
        self._secrets: list[str] = []  # those that the cache was swept for, which a session is read without
        self._sweep: tuple[frozenset[str], Iterator[bool]] | None = None  # for which credentials, and what is left
        self._second: SecondReader | None = None
        self._given: dict[str, Future[Read]] = {}  # to the second process, by path

    @property
    def size(self) -> int:
        with suppress(OSError):
            return sum(file.stat().st_size for file in self.folder.glob("index-*"))
        return 0

    def scan(self, files: Sequence[SessionFile], project: Project) -> list[str]:
        """Drop the sessions that are gone, and return the paths of those to `put`, newest first."""
        self._stop_second()
        self._sweep = None
        newest = sorted(files, key=lambda file: (-file.modified, file.path))[:MOST_SESSIONS]
        sizes = np.cumsum([min(file.size, MOST_FILE_BYTES) for file in newest])
        self.files = {file.path: file for file, size in zip(newest, sizes, strict=True) if size <= MOST_BYTES}
        self.left_out, self._project = len(files) - len(self.files), project
        for _ in range(2):  # again, if the first try found the cache damaged
            with self._guarded():
                store, self.problem = self._open(), ""
                if gone := store.session_ids().keys() - filter(self._may_stay, self.files):
                    with store.writing():
                        store.replace(gone)
                    store.purge()
                self._secrets = list(store.swept())
                held = {segment.path for segment in self._shelve(store).segments if self._is_current(segment)}
                self.pending = {path: None for path, file in self.files.items() if path not in held and not file.open}
                self._in_pieces |= len(self.pending) > len(held)
                break
        for path in [path for path in self.pending if self.files[path].size > MOST_FILE_BYTES]:
            self.put(path, None, f"{Path(path).name} is over the limit of {MOST_FILE_BYTES >> 20} MiB")
        self._start_second()
        return list(self.pending)

    def put(self, path: str, data: bytes | None, problem: str = "") -> None:
        """Index a pending session from its file's `data`, or note the `problem` that kept that from being read.

        With many to do, it may be in only after a later call. All are in after the last.
        """
        if path not in self.pending or path in self._given or (store := self.writer) is None:
            return
        segment = Segment("", path, self.files[path].stamp, self._project.revision)
        with self._guarded():
            if self._is_current(store.segment(path)):  # another process was quicker
                self._finish(store, path, None)
            elif data is None:  # with no stamp, since the cause may pass while the file stays the same
                self._finish(store, path, unread(Segment(path=path), problem))
            elif self._second and self._can_give(len(data)):
                self._given[path] = self._second.read(segment, data, self._project, self._secrets)
            else:
                self._finish(store, path, read_session(segment, data, self._project, self._secrets, self._calm.wait))
            for other, read in list(self._given.items()):
                if read.done() or len(self._given) == len(self.pending):
                    self._finish(store, other, self._given.pop(other).result())
        if not self.pending:
            self._stop_second()

    def mask(self, secrets: Collection[str]) -> bool:
        """Take the bare repeats of `secrets` out of one more session, once all are in. False when none is left."""
        if self.pending or self.damaged or (store := self.writer) is None:
            return False
        if self._sweep is None or self._sweep[0] != secrets:
            self._sweep = frozenset(secrets), self._sweeping(store, secrets)
        with self._guarded():
            return next(self._sweep[1], False)
        return False

    def give_up(self) -> None:
        """From any thread, when reading has failed: the next `scan` starts the cache anew."""
        self.shelf, self.damaged, self.problem = None, True, "it is damaged, and will be rebuilt"

    def clear(self) -> None:
        self.close()
        for file in self.folder.glob("index-*"):
            file.unlink(missing_ok=True)

    def close(self) -> None:
        self._stop_second()
        stores, self.shelf, self.writer, self._reader = (self._reader, self.writer), None, None, None
        self.pending, self.damaged, self._sweep, self._unpacked = {}, False, None, {}
        for store in filter(None, stores):
            store.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """A damaged cache is deleted, and any other failure leaves it as it was."""
        try:
            yield
        except FAILURES as error:
            self.pending = {}
            self.problem = f"the cache failed: {error.strerror if isinstance(error, OSError) else error}"
            if not isinstance(error, sqlite3.OperationalError | OSError):
                self.clear()
                self.damaged = True

    def _open(self) -> Store:
        path = self.path
        if self.damaged:
            self.clear()
        if self.writer is None or not path.exists():
            self.close()
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            for other in self.folder.glob("index-*"):
                if not other.name.startswith(path.name) or not path.exists():
                    other.unlink(missing_ok=True)
            path.touch(0o600)
            self.writer, self._reader = Store(path), Store(path)
        return self.writer

    def _may_stay(self, path: str) -> bool:
        """The open session is never read again, so its copy goes once it may hold forgotten text."""
        segment = self.writer.segment(path) if self.writer and self.files[path].open else None
        return segment is None or segment.revision == self._project.revision

    def _is_current(self, segment: Segment | None) -> bool:
        file = self.files.get(segment.path) if segment else None
        return bool(segment and file and (segment.stamp, segment.revision) == (file.stamp, self._project.revision))

    def _start_second(self) -> None:
        """One process is bound to one core. Where much is pending, a second about halves the time."""
        if (os.cpu_count() or 1) > 1 and sum(self.files[path].size for path in self.pending) > SHARED_BYTES:
            with suppress(OSError):
                self._second = SecondReader()

    def _can_give(self, size: int) -> bool:
        """It gets enough to outlast a session that is read here, and no more than half of what is left."""
        waiting = sum(self.files[path].size for path, read in self._given.items() if not read.done())
        left = sum(self.files[path].size for path in self.pending if path not in self._given)
        return size <= SHARED_BYTES and waiting < min(left - size, max(size, SHARED_BYTES // 4))

    def _stop_second(self) -> None:
        second, self._second, self._given = self._second, None, {}
        if second:
            second.close()

    def _finish(self, store: Store, path: str, read: Read | None) -> None:
        if read:
            with store.writing():
                for nth, page in enumerate(read.pages):
                    self._calm.wait()
                    read.rows["page"][nth] = store.add(page)
                store.replace([path], (read.segment, read.rows))
        if len(self.pending) == 1:
            store.purge()
        if len(self.pending) == 1 or time.monotonic() > self._shelve_at:
            self._shelve(store)
        del self.pending[path]
        if self._in_pieces and not self.pending:  # all is searchable already; this only makes it quicker
            store.purge(merge=True)
            self._in_pieces = False

    def _sweeping(self, store: Store, secrets: Collection[str]) -> Iterator[bool]:
        for changed in sweep(store, secrets, self._calm.wait):
            if changed and time.monotonic() > self._shelve_at:
                self._shelve(store)
            yield True
        self._shelve(store)
        self._unpacked = {}
        store.purge()  # also for a process that was killed before it could

    def _shelve(self, store: Store) -> Shelf:
        assert self._reader is not None
        began, shelf = time.monotonic(), self.shelf
        ids = {id for path, id in store.session_ids().items() if path in self.files}
        if shelf is None or ids != self._shelved:
            found = {id: session for id, session in self._unpacked.items() if id in ids}
            found |= store.sessions(ids - found.keys())
            # A fork starts when its parent does, and Pi's file names start with the time at which they were made.
            order = sorted(found.values(), key=lambda session: (session[0].started, Path(session[0].path).name))
            self._shelved, self._unpacked = set(found), found
            self.shelf = shelf = Shelf(self._reader, order, live=False)
        self._shelve_at = began + (time.monotonic() - began) / SHELVING_SHARE
        return shelf


@cache
def _recipe() -> str:
    """A hash of the code that decides what the cache holds, so that a cache of another version is rebuilt."""
    package = Path(__file__).parent.parent
    files = [file for name in ("text", "history", "index") for file in (package / name).rglob("*.py")]
    code = b"".join(file.read_bytes() for file in sorted([*files, package / "models" / "pins.toml"]))
    return hashlib.sha256(code + Stemmer.version().encode()).hexdigest()[:12]
