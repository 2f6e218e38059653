"""Choosing the embedder, and filling in vectors off the main thread: the open session first, then the newest."""

import atexit
import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from pi_session_memory.errors import ModelError
from pi_session_memory.index.shelf import Shelf
from pi_session_memory.index.store import FAILURES, Store
from pi_session_memory.index.vectors import Vectors, pack
from pi_session_memory.models.embedder import DIMENSIONS, Embedder, Language, Vector, understands

THREADS = 2
CACHED_TEXTS = 2_048
FOREIGN_SHARE = 0.2  # of the user's prose; the multilingual model reads English too, though less well
FOREIGN_LETTERS = 20

Load = Callable[[Language], Embedder]


class Embedding:
    def __init__(self, load: Load, calm: threading.Event) -> None:
        """Work pauses while `calm` is clear."""
        self.embedder: Embedder | None = None
        self.problem = ""
        self.wanted: Language = "english"
        self._load, self._calm = load, calm
        self._tried: Language | None = None
        self._embed: Callable[[str], Vector] | None = None
        self._shelves: dict[bool, tuple[Shelf, Store]] = {}  # by whether it is live, with the store to write to
        self._queues: dict[bool, list[int]] = {}  # of pages, the most wanted last
        self._vectors: dict[bool, tuple[Store, Vectors]] = {}
        self._changed = threading.Condition()
        self._urgent: list[tuple[bool, int]] = []
        self._busy = self._busy_urgently = 0
        self._loading = self._closed = False
        self._threads = [threading.Thread(target=self._work, name="embedding", daemon=True) for _ in range(THREADS)]

    def start(self) -> None:
        threading.Thread(target=self._follow_language, name="embedder", daemon=True).start()
        for thread in self._threads:
            thread.start()
        atexit.register(self.close)  # Python aborts if it exits while a thread is inside ONNX Runtime

    def choose(self, foreign: int, known: int) -> None:
        """By the letters of the user's prose."""
        with self._changed:
            self.wanted = "multilingual" if foreign >= max(FOREIGN_LETTERS, FOREIGN_SHARE * known) else "english"
            if self.wanted != self._tried:
                self._changed.notify_all()

    def follow(self, shelf: Shelf, writer: Store) -> None:
        """Fill in the vectors that this shelf lacks."""
        with self._changed:
            if self._shelves.get(shelf.live, (None,))[0] is not shelf:
                self._shelves[shelf.live] = shelf, writer
                self._queues.pop(shelf.live, None)
                self._changed.notify_all()

    def drop_stored(self) -> None:
        with self._changed:
            for held in (self._shelves, self._queues, self._vectors):
                held.pop(False, None)
            self._urgent = []

    def vector(self, text: str) -> Vector | None:
        embedder, embed = self.embedder, self._embed
        return embed(text) if embedder and embed and (embedder.language != "english" or understands(text)) else None

    def vectors(self, shelf: Shelf) -> Vectors:
        language = self.embedder.language if self.embedder else ""
        with self._changed:
            store, vectors = self._vectors.get(shelf.live, (None, None))
            if store is not shelf.store or vectors is None or vectors.language != language:
                vectors = Vectors(shelf.store, language)
                self._vectors[shelf.live] = shelf.store, vectors
        vectors.load()
        return vectors

    def missing(self, shelf: Shelf) -> list[int]:
        """The pages that should have vectors and lack them, most wanted first."""
        pages = shelf.page[shelf.embeddable]
        return list(dict.fromkeys(pages[~np.isin(pages, self.vectors(shelf).pages)].tolist()))

    def hurry(self, wanted: Sequence[tuple[Shelf, list[int]]], seconds: float | None) -> None:
        """Embed these pages of these shelves before all others, and wait for that."""
        with self._changed:
            self._urgent = [
                (shelf.live, page) for shelf, pages in wanted if shelf.live in self._shelves for page in pages[::-1]
            ]
            self._changed.notify_all()
        self.wait(seconds, lambda: not self._urgent and not self._busy_urgently)

    def wait(self, seconds: float | None, until: Callable[[], bool] = lambda: False) -> bool:
        """Until all is embedded, or `until` holds. Whether that came in time."""
        with self._changed:
            return self._changed.wait_for(
                lambda: self._closed or (self.is_loaded and (until() or not self._left())), seconds
            )

    @property
    def is_loaded(self) -> bool:
        return self._tried == self.wanted and not self._loading

    def backlog(self) -> int:
        with self._changed:
            return self._left()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        atexit.unregister(self.close)
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()

    def _left(self) -> int:
        return self._busy + sum(len(self._queue(live)) for live in self._shelves) if self.embedder else 0

    def _queue(self, live: bool) -> list[int]:
        if live not in self._queues:
            self._queues[live] = []
            with suppress(*FAILURES):  # the archive finds and reports a broken cache
                self._queues[live] = self.missing(self._shelves[live][0])[::-1]
        return self._queues[live]

    def _follow_language(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self.wanted != self._tried)
                if self._closed:
                    return
                self._tried, self._loading = self.wanted, True
            embedder, problem = self.embedder, ""
            for language in dict.fromkeys((self._tried, "english")):
                try:
                    embedder = embedder if embedder and embedder.language == language else self._load(language)
                    break
                except ModelError as error:
                    problem = problem or str(error)
            with self._changed:
                if embedder is not self.embedder and embedder is not None:
                    self.embedder, self._embed, self._queues = embedder, lru_cache(CACHED_TEXTS)(embedder.embed), {}
                self.problem, self._loading = problem, False
                self._changed.notify_all()

    def _work(self) -> None:
        if sys.platform == "linux":  # elsewhere a priority belongs to the whole process
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
        while True:
            self._calm.wait()
            with self._changed:
                self._changed.wait_for(lambda: self._closed or (self.is_loaded and self._left() > self._busy))
                if self._closed:
                    return
                live, urgent = True in self._shelves and bool(self._queue(True)), bool(self._urgent)
                live, page = self._urgent.pop() if urgent else (live, self._queue(live).pop())
                (_, writer), embedder = self._shelves[live], self.embedder
                stored = self._shelves.get(False)
                self._busy, self._busy_urgently = self._busy + 1, self._busy_urgently + urgent
            try:
                with suppress(*FAILURES):
                    assert embedder is not None
                    self._fill(page, writer, stored[0].store if stored else writer, embedder)
            finally:
                with self._changed:
                    self._busy, self._busy_urgently = self._busy - 1, self._busy_urgently - urgent
                    self._changed.notify_all()

    def _fill(self, id: int, writer: Store, cache: Store, embedder: Embedder) -> None:
        """A resumed session, a fork or another process may have left the page's vectors in the cache."""
        digest = writer.digest(id)
        data = writer.vectors_of(digest, embedder.language) or cache.vectors_of(digest, embedder.language)
        if data is None:
            found = []
            for text in writer.pages([id], remember=False)[0].texts():
                self._calm.wait()
                found.append(self.vector(text))
            data = pack([np.zeros(DIMENSIONS, np.float32) if vector is None else vector for vector in found])
        if data and embedder is self.embedder:
            writer.add_vectors(id, embedder.language, data)
