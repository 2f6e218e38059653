"""The vectors of the texts that matter most, filled in off the main thread."""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from pi_session_memory.models.embedder import DIMENSIONS, Embedder, Vector

CAPACITY = 32_768
THREADS = 2


class Vectors:
    """Only the thread that owns the index frees a slot, so it can read the filled ones without a lock."""

    def __init__(self) -> None:
        self.embedder: Embedder | None = None
        self._matrix = np.zeros((CAPACITY, DIMENSIONS), np.float32)  # takes memory only as it is written
        self._owner = np.full(CAPACITY, -1, np.int32)  # the text in each slot
        self._filled = np.zeros(CAPACITY, np.bool_)
        self._slots = np.zeros(0, np.int64)  # of the wanted texts, most wanted first
        self._read: Callable[[int], str] = str
        self._next = 0
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._fill_when_idle, name="embedding", daemon=True)

    def use(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self._thread.start()
        atexit.register(self.close)  # Python aborts if it exits while a thread is inside ONNX Runtime

    def want(self, texts: NDArray[np.int32], read: Callable[[int], str]) -> None:
        """Hold vectors for just these distinct texts. `read` gives the words of the nth, on any thread."""
        texts = texts[:CAPACITY]
        with self._changed:
            slot_of = np.full(max(self._owner.max(), texts.max(initial=0)) + 2, -1)
            slot_of[self._owner] = np.arange(CAPACITY)
            slots = slot_of[texts]
            free = np.ones(CAPACITY, np.bool_)
            free[slots[slots >= 0]] = False
            self._owner[free], self._filled[free] = -1, False
            slots[slots < 0] = np.flatnonzero(free)[: np.count_nonzero(slots < 0)]
            self._owner[slots] = texts
            self._slots, self._read, self._next = slots, read, 0
            self._changed.notify()

    def fill(self, first: int = CAPACITY) -> None:
        """Embed the `first` of the wanted texts, at full priority."""
        if self.embedder is None:
            return
        with ThreadPoolExecutor(THREADS) as pool:
            for done in [pool.submit(self._drain, first) for _ in range(THREADS)]:
                done.result()
        with self._changed:
            self._next = 0  # the idle thread may still be at work on one
        self._drain(first)

    def cosines(self, query: Vector, texts: int) -> NDArray[np.float32]:
        """By text id, for ids below `texts`; NaN where there is no vector."""
        slots = np.flatnonzero(self._filled)
        found = np.full(texts, np.nan, np.float32)
        # Row by row: a matrix product would wake BLAS's threads, and its rounding would depend on the slots.
        found[self._owner[slots]] = np.vecdot(self._matrix[: slots.max(initial=0) + 1], query)[slots]
        return found

    def progress(self) -> tuple[int, int]:
        return int(np.count_nonzero(self._filled)), len(self._slots)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        atexit.unregister(self.close)
        if self._thread.is_alive():
            self._thread.join()

    def _fill_when_idle(self) -> None:
        if sys.platform == "linux":  # elsewhere a priority belongs to the whole process
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
        while not self._closed:
            self._drain()
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._next < len(self._slots))

    def _drain(self, first: int = CAPACITY) -> None:
        assert self.embedder is not None
        while not self._closed and (taken := self._take(first)):
            slot, text, words = taken
            vector = self.embedder.embed(words)
            with self._changed:
                if self._owner[slot] == text:
                    self._matrix[slot] = vector
                    self._filled[slot] = True

    def _take(self, first: int) -> tuple[int, int, str] | None:
        with self._changed:
            while self._next < min(first, len(self._slots)):
                filled = self._filled[self._slots[self._next : min(first, self._next + 256)]]
                if filled.all():
                    self._next += len(filled)
                    continue
                nth = self._next + int(filled.argmin())
                self._next = nth + 1
                return self._slots[nth], self._owner[self._slots[nth]], self._read(nth)
        return None
