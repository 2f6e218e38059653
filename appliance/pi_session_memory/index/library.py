"""The project's library: the open session and the stored ones, searchable together while they fill."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.project import Project
from pi_session_memory.history.visibility import Visibility
from pi_session_memory.index.archive import Archive
from pi_session_memory.index.chooser import Load
from pi_session_memory.index.embedding import Embedding
from pi_session_memory.index.live import Live
from pi_session_memory.index.segment import total
from pi_session_memory.index.shelf import Shelf
from pi_session_memory.index.store import FAILURES, glance
from pi_session_memory.index.view import View

T = TypeVar("T")


class Library:
    """Belongs to one thread, apart from `archive`, `embedding`, `announce_stored` and `mask_stored`."""

    def __init__(self, load: Load, branch: Branch | None = None) -> None:
        self.project = Project()
        self.provider: str | None = None  # who reads the output; None is the user
        self.until = math.inf
        self.archive: Archive | None = None
        self._calm = threading.Event()
        self._calm.set()
        self.embedding = Embedding(load, self._calm)
        self._stored_letters = (0, 0)
        self._secrets: frozenset[str] = frozenset()
        self.open(branch or Branch())

    def open(self, branch: Branch) -> None:
        """Make `branch` the open session."""
        self.branch, self.live = branch, Live(branch)
        self._seen: tuple[Visibility, frozenset[str]] | None = None
        self._views: dict[bool, tuple[object, View]] = {}
        self.live.follow()

    def keep_cache_in(self, folder: Path) -> Archive:
        """The embedder is chosen at once, by what the cache holds, so that no other is loaded in vain."""
        if self.archive is None:
            self.archive = Archive(folder, self._calm)
            self._stored_letters = total([segment.letters for segment in glance(self.archive.path)])
            self._choose_embedder()
        return self.archive

    def step(self) -> bool:
        """Index a little of the open session. False when none is left."""
        if self.live.step():
            return True
        self._announce_live()
        return False

    def announce_stored(self) -> None:
        """Call this after each change to the archive. Vectors wait until all terms are in."""
        shelf, writer = (self.archive.shelf, self.archive.writer) if self.archive else (None, None)
        segments = shelf.segments if shelf else []
        self._stored_letters = total([segment.letters for segment in segments])
        secrets = frozenset(secret for segment in segments for secret in segment.secrets)
        self._secrets = self._secrets if secrets == self._secrets else secrets
        self._choose_embedder()
        if shelf is None or writer is None:
            self.embedding.drop_stored()
        elif self.archive and not self.archive.pending:
            self.embedding.follow(shelf, writer)

    def mask_stored(self) -> bool:
        """Mask a little more of the cache, for all credentials that are known by now. False when none is left."""
        shelf, pinned = self.stored_shelf, (secret for pin in self.project.pins for secret in pin.secrets)
        more = self.archive is not None and self.archive.mask(self._secrets.union(self.branch.secrets, pinned))
        if self.stored_shelf is not shelf:
            self.announce_stored()
        return more

    def catch_up(self, seconds: float = math.inf) -> float:
        """Index the open session's terms for up to `seconds`, and return the time left."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and self.live.step():
            pass
        if self._calm.is_set():  # else the threads would wake for nothing
            self._announce_live()
        return deadline - time.monotonic()

    def complete(self) -> None:
        self.catch_up()
        self.embedding.wait(None)

    @contextmanager
    def background(self, *, running: bool) -> Iterator[None]:
        """While it is not running, background work pauses, and leaves the interpreter to the caller."""
        was = self._calm.is_set()
        self._calm.set() if running else self._calm.clear()
        try:
            yield
        finally:
            self._calm.set() if was else self._calm.clear()

    def reading(self, work: Callable[[], T]) -> T:
        """What `work` gives; without the stored sessions, if their cache fails under it."""
        shelf = self.stored_shelf
        try:
            return work()
        except FAILURES:
            if self.archive is None:
                raise
            if shelf is self.archive.shelf:  # else it was only closed meanwhile
                self.archive.give_up()
            return work()

    @property
    def now(self) -> float:
        """By the session's own clock, so that the same history always gives the same labels."""
        return self.branch.entries[-1].time if self.branch.entries else 0.0

    @property
    def stored_shelf(self) -> Shelf | None:
        return self.archive.shelf if self.archive else None

    @property
    def visibility(self) -> Visibility:
        secrets = self._secrets
        if not (self._seen and self._seen[1] is secrets and self._seen[0].is_current(self.project, self.provider)):
            self._seen = Visibility(self.branch, self.project, self.provider, secrets), secrets
        return self._seen[0]

    def views(self) -> list[View]:
        """The stored sessions, if there are any, then the open one."""
        return [*filter(None, [self.stored()]), self._view(self.live.shelf())]

    def stored(self) -> View | None:
        return None if (shelf := self.stored_shelf) is None else self._view(shelf)

    def close(self) -> None:
        self.embedding.close()
        self.live.store.close()
        if self.archive:
            self.archive.close()

    def _view(self, shelf: Shelf) -> View:
        visibility, vectors, ledger = self.visibility, self.embedding.vectors(shelf), self.branch.ledger
        # A fork's inherited entries all arrive before its first answer, so the stored view need not follow each one.
        moment = (len(ledger.notes), len(ledger.replaced_by), self.branch.context_start) if shelf.live else self.until
        state, view = self._views.get(shelf.live, (None, None))
        if (
            view is None
            or state != moment
            or (view.shelf, view.visibility, view.vectors) != (shelf, visibility, vectors)
        ):
            view = View(shelf, visibility, vectors, self.until)
            self._views[shelf.live] = moment, view
        return view

    def _announce_live(self) -> None:
        self._choose_embedder()
        self.embedding.follow(self.live.shelf(), self.live.store)

    def _choose_embedder(self) -> None:
        self.embedding.choose(*total([self._stored_letters, self.live.letters]))
