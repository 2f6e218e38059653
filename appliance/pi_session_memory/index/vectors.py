"""The vectors of one store in one embedder's space, on disk and in memory at four bits for each dimension."""

import threading
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pi_session_memory.index.store import Store
from pi_session_memory.models.embedder import DIMENSIONS, Vector

BYTES = DIMENSIONS // 2
EXACT = 1_500  # so many of the nearest get their cosine worked out; the signs alone estimate the rest
LOAD_PAGES = 2_000

Floats = NDArray[np.float32]
Codes = NDArray[np.uint8]

# The sixteen values that stand best for a normal distribution (Lloyd and Max). They move a cosine by about 0.005.
_ABOVE_ZERO = np.array([0.128, 0.388, 0.657, 0.942, 1.256, 1.618, 2.069, 2.733])
_LEVELS = (np.concatenate([-_ABOVE_ZERO[::-1], _ABOVE_ZERO]) / np.sqrt(DIMENSIONS)).astype(np.float32)
_EDGES = (_LEVELS[1:] + _LEVELS[:-1]) / 2
_PAIRS = np.stack([_LEVELS.repeat(16), np.tile(_LEVELS, 16)], axis=1).view(np.uint64).ravel()  # by byte
_SIGN_BITS = np.uint64(0x8888_8888_8888_8888)
_ESTIMATES = np.cos(np.pi * np.arange(DIMENSIONS + 1) / DIMENSIONS).astype(np.float32)
_SKIPPED = DIMENSIONS + 1  # in place of a distance


def pack(vector: Vector | None) -> bytes:
    """None, for a passage that the embedder cannot read, is all zeros, which no unit vector is."""
    if vector is None:
        return bytes(BYTES)
    levels = np.searchsorted(_EDGES, vector).astype(np.uint8)
    return (levels[::2] << 4 | levels[1::2]).tobytes()


class Vectors:
    """Only ever grows. Any thread may use it."""

    def __init__(self, store: Store, language: str) -> None:
        self.store, self.language = store, language
        self._lock = threading.Lock()
        self._last_id = self._count = 0
        self._codes: Codes = np.zeros((0, BYTES), np.uint8)
        self._signs = np.zeros((DIMENSIONS // 64, 0), np.uint64)
        self._blanks = np.zeros(0, np.intp)
        self._page_of = np.zeros(0, np.intp)  # by vector
        self._start_of = np.full(1, -1, np.int32)  # by page; the last is always -1

    def __len__(self) -> int:
        return self._count

    def load(self) -> None:
        """Take in what the store has gained, from this process or another."""
        while True:
            with self._lock:
                if not (found := self.store.vectors(self.language, self._last_id, LOAD_PAGES)):
                    return
                ids, pages, data = zip(*found, strict=True)
                self._append(np.array(pages, np.int32), data)
                self._last_id = ids[-1]

    def lacks(self, pages: NDArray[np.int32]) -> NDArray[np.bool_]:
        return self._start_of.take(pages, mode="clip") < 0

    def of(self, pages: list[int], numbers: NDArray[np.intp]) -> Floats:
        """The vector of the passage with each number on each page, or zeros."""
        codes = np.zeros((len(pages), BYTES), np.uint8)
        with self._lock:
            starts = self._start_of.take(np.array(pages, np.intp), mode="clip")
            codes[starts >= 0] = self._codes[(starts + numbers)[starts >= 0]]
        found = _unpacked(codes)
        found *= (codes.any(axis=1) / np.sqrt(np.vecdot(found, found)))[:, None]
        return found

    def best(self, query: Vector, row_of: NDArray[np.int32], rows: int) -> Floats:
        """By row, the highest cosine on its page; -1 where there is no vector. `row_of` is -1 for a page to skip."""
        found = np.full(rows + 1, -1, np.float32)
        with self._lock:
            if not self._count:
                return found[:-1]
            places, distances = row_of.take(self._page_of, mode="clip"), np.zeros(self._count, np.uint16)
            own = _signs(np.frombuffer(pack(query), np.uint8)[None])
            for signs, word in zip(self._signs, own, strict=True):
                distances += np.bitwise_count(signs[: self._count] ^ word[0])
            distances[places < 0] = _SKIPPED
            distances[self._blanks] = _SKIPPED
            reach = int(np.searchsorted(np.cumsum(np.bincount(distances)), EXACT))
            near = np.flatnonzero(distances <= min(reach, DIMENSIONS))
            cosines, vectors = _ESTIMATES.take(distances, mode="clip"), _unpacked(self._codes[near])
            # Row by row: a matrix product would wake BLAS's threads.
            cosines[near] = np.vecdot(vectors, query) / np.sqrt(np.vecdot(vectors, vectors))
            np.maximum.at(found, places, cosines)
        return found[:-1]

    def _append(self, pages: NDArray[np.int32], data: Sequence[bytes]) -> None:
        new, sizes = np.frombuffer(b"".join(data), np.uint8).reshape(-1, BYTES), np.array([*map(len, data)]) // BYTES
        start, end = self._count, self._count + len(new)
        if end > len(self._codes):
            room = max(end, 4 * len(self._codes), 4096)  # takes memory only as it is written
            codes, signs = np.zeros((room, BYTES), np.uint8), np.zeros((len(self._signs), room), np.uint64)
            codes[:start], signs[:, :start] = self._codes[:start], self._signs[:, :start]
            self._codes, self._signs = codes, signs
        self._codes[start:end], self._signs[:, start:end] = new, _signs(new)
        self._blanks = np.append(self._blanks, start + np.flatnonzero(~new.view(np.uint64).any(axis=1)))
        if (lacking := int(pages.max()) + 2 - len(self._start_of)) > 0:
            self._start_of = np.pad(self._start_of, (0, lacking), constant_values=-1)
        self._start_of[pages] = start + np.cumsum(sizes) - sizes
        self._page_of, self._count = np.append(self._page_of, pages.repeat(sizes)), end


def _unpacked(codes: Codes) -> Floats:
    return _PAIRS.take(codes).view(np.float32)


def _signs(codes: Codes) -> NDArray[np.uint64]:
    """A column of bits for each vector: the top one of every four, from four words into one."""
    words = (codes.view(np.uint64) & _SIGN_BITS).T
    return np.bitwise_or.reduce([words[shift::4] >> shift for shift in range(4)])  # type: ignore[no-any-return]
