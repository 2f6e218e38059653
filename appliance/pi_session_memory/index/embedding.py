"""Filling in vectors off the main thread: what a cue waits for, then the open session, then the stored ones."""

import atexit
import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from pi_session_memory.index.chooser import Chooser, Load, Reading
from pi_session_memory.index.shelf import Shelf
from pi_session_memory.index.store import FAILURES, Store
from pi_session_memory.index.vectors import Vectors, pack

THREADS = 2
NICENESS = 10


class _Plan:
    """What is left to do for one shelf."""

    def __init__(self, shelf: Shelf, writer: Store) -> None:
        self.shelf, self.writer = shelf, writer
        self.embedder: Reading | None = None  # that `pages` were listed for
        self.listing = False
        self.pages: list[int] = []  # the most wanted last
        self.unsettled = False  # whether the store's write-ahead log holds new vectors


class Embedding(Chooser):
    """Any thread may call it. Nothing slow is done while its lock is held."""

    def __init__(self, load: Load, calm: threading.Event) -> None:
        """Work pauses while `calm` is clear."""
        super().__init__(load)
        self._calm, self._niceness = calm, 0
        self._plans: dict[bool, _Plan] = {}  # by whether the shelf is live, as are the vectors
        self._vectors: dict[bool, Vectors] = {}
        self._urgent: list[tuple[_Plan, int]] = []
        self._running: list[bool] = []  # for each job under way, whether it is urgent
        self._threads = [threading.Thread(target=self._work, name="embedding", daemon=True) for _ in range(THREADS)]

    def start(self, *, politely: bool = False) -> None:
        """Unless it has been started. `politely` is at a low priority, for where nobody waits."""
        if self._threads[0].ident is not None:
            return
        self._niceness = NICENESS * politely
        self._threads.append(threading.Thread(target=self._follow_language, name="embedder", daemon=True))
        for thread in self._threads:
            thread.start()
        atexit.register(self.close)  # Python aborts if it exits while a thread is inside ONNX Runtime

    def follow(self, shelf: Shelf, writer: Store) -> None:
        """Fill in the vectors that this shelf lacks."""
        with self._changed:
            if shelf.live not in self._plans or self._plans[shelf.live].shelf is not shelf:
                self._plans[shelf.live] = _Plan(shelf, writer)
                self._changed.notify_all()

    def drop_stored(self) -> None:
        with self._changed:
            self._plans.pop(False, None)
            self._vectors.pop(False, None)
            self._changed.notify_all()

    def vectors(self, shelf: Shelf) -> Vectors:
        with self._changed:
            vectors, language = self._vectors.get(shelf.live), self.embedder.language if self.embedder else ""
            if vectors is None or (vectors.store, vectors.language) != (shelf.store, language):
                vectors = self._vectors[shelf.live] = Vectors(shelf.store, language)
        vectors.load()
        return vectors

    def missing(self, shelf: Shelf) -> list[int]:
        """The pages that should have vectors and lack them, most wanted first."""
        pages = shelf.page[shelf.embeddable]
        return list(dict.fromkeys(pages[self.vectors(shelf).lacks(pages)].tolist()))

    def hurry(self, wanted: Sequence[tuple[Shelf, list[int]]], seconds: float | None) -> None:
        """Embed these pages of these shelves before all others, and wait for that."""
        with self._changed:
            plans = [(self._plans.get(shelf.live), pages) for shelf, pages in wanted]
            self._urgent = [(plan, page) for plan, pages in plans if plan for page in pages[::-1]]
            self._changed.notify_all()
        self.wait(seconds, lambda: not self._urgent and not any(self._running))

    def wait(self, seconds: float | None, until: Callable[[], bool] = lambda: False) -> bool:
        """Until the embedder is loaded, and all is embedded or `until` holds. Whether that came in time."""
        if not self._threads[0].is_alive():  # not started, so nothing will come
            return True
        with self._changed:
            return self._changed.wait_for(
                lambda: self._closed or (self.is_loaded and (until() or not self.backlog())), seconds
            )

    def is_listed(self) -> bool:
        """Whether it is known which pages lack vectors."""
        return all(plan.embedder is self.embedder and not plan.listing for plan in self._plans.values())

    def backlog(self) -> int:
        """The jobs that are left, nearly all of them a page to embed."""
        with self._changed:
            return self._waiting() + len(self._running)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        atexit.unregister(self.close)
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()

    def _waiting(self) -> int:
        jobs = (len(it.pages) + it.unsettled + (it.embedder is not self.embedder) for it in self._plans.values())
        return len(self._urgent) + sum(jobs) if self.embedder else 0

    def _work(self) -> None:
        if self._niceness and sys.platform == "linux":  # elsewhere a priority belongs to the whole process
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), self._niceness)
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or (self.is_loaded and self._waiting()))
                if self._closed:
                    return
                urgent, job = bool(self._urgent), self._take_job()
                self._running.append(urgent)
            try:
                self._calm.wait()
                with suppress(*FAILURES):  # the archive finds and reports a broken cache
                    job()
            except Exception:  # one page that fails must not end the filling, for which others wait
                sys.excepthook(*sys.exc_info())
            with self._changed:
                self._running.remove(urgent)
                self._changed.notify_all()

    def _take_job(self) -> Callable[[], None]:
        assert self.embedder is not None
        if self._urgent:
            return partial(self._fill, *self._urgent.pop(), self.embedder)
        for _, plan in sorted(self._plans.items(), reverse=True):
            if plan.embedder is not self.embedder:
                plan.embedder, plan.pages, plan.listing = self.embedder, [], True
                return partial(self._list, plan, self.embedder)
            if plan.pages:
                return partial(self._fill, plan, plan.pages.pop(), self.embedder)
            if plan.unsettled:
                plan.unsettled = False
                return plan.writer.settle
        raise AssertionError("no job is waiting")

    def _list(self, plan: _Plan, embedder: Reading) -> None:
        pages = []
        try:
            pages = self.missing(plan.shelf)[::-1]
        finally:
            with self._changed:
                if plan.embedder is embedder:
                    plan.pages, plan.listing = pages, False

    def _fill(self, plan: _Plan, page: int, embedder: Reading) -> None:
        digest = plan.writer.digest(page)
        if plan.writer.vectors_of(digest, embedder.language):  # another process was quicker
            return
        data = self._cached(digest, embedder) if plan.shelf.live else b""
        for text in () if data else plan.writer.read([page])[page].texts():
            self._calm.wait()
            data += pack(embedder.vector(text))
        if data:
            plan.writer.add_vectors(page, embedder.language, data)
            plan.unsettled = not plan.shelf.live

    def _cached(self, digest: int | None, embedder: Reading) -> bytes:
        """A resumed session or a fork finds the vectors of its prose in the cache."""
        with suppress(*FAILURES):
            if stored := self._plans.get(False):
                return stored.shelf.store.vectors_of(digest, embedder.language) or b""
        return b""
