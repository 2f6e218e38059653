"""The vectors of one store in one embedder's space, held in memory at a byte for each dimension."""

import threading

import numpy as np
from numpy.typing import NDArray

from pi_session_memory.index.store import Store
from pi_session_memory.models.embedder import DIMENSIONS, Vector

SCALE = 400  # no part of a unit vector of these models comes near 127 / SCALE
EXACT = 1_500  # so many of the nearest get their exact cosine; the signs alone estimate the rest
LOAD_PAGES = 2_000

Floats = NDArray[np.float32]

_ESTIMATES = np.cos(np.pi * np.arange(DIMENSIONS + 1) / DIMENSIONS).astype(np.float32)


def pack(vectors: list[Vector]) -> bytes:
    return np.clip(np.rint(np.array(vectors) * SCALE), -127, 127).astype(np.int8).tobytes()


class Vectors:
    """Only ever grows. A passage that the embedder cannot read has a vector of zeros."""

    def __init__(self, store: Store, language: str) -> None:
        self._store, self.language = store, language
        self._lock = threading.Lock()
        self._last_id = self._count = 0
        self._matrix = np.zeros((0, DIMENSIONS), np.int8)
        self._signs = np.zeros((DIMENSIONS // 64, 0), np.uint64)
        self._blank = np.zeros(0, np.bool_)
        self.pages = np.zeros(0, np.int32)  # those that have vectors, in the order loaded
        self._starts = np.zeros(0, np.int32)
        self._start_of: dict[int, int] = {}

    def load(self) -> None:
        """Take in what the store has gained, from this process or another."""
        with self._lock:
            while found := self._store.vectors(self.language, self._last_id, LOAD_PAGES):
                new = np.frombuffer(b"".join(data for _, _, data in found), np.int8).reshape(-1, DIMENSIONS)
                sizes = np.array([len(data) // DIMENSIONS for _, _, data in found], np.int32)
                pages, starts = [page for _, page, _ in found], self._count + np.cumsum(sizes, dtype=np.int32) - sizes
                self._append(new)
                self.pages, self._starts = (
                    np.append(self.pages, np.array(pages, np.int32)),
                    np.append(self._starts, starts),
                )
                self._start_of |= zip(pages, starts.tolist(), strict=True)
                self._last_id = found[-1][0]

    def of(self, pages: list[int], numbers: NDArray[np.intp]) -> Floats:
        """The vector of the passage with each number on each page, or zeros."""
        with self._lock:
            starts = np.array([self._start_of.get(page, -1) for page in pages], np.intp)
            found = np.zeros((len(pages), DIMENSIONS), np.float32)
            found[starts >= 0] = self._matrix[(starts + numbers)[starts >= 0]]
        return found * np.float32(1 / SCALE)

    def best(self, query: Vector, row_of: NDArray[np.int32], rows: int) -> Floats:
        """By row, the highest cosine on its page; NaN where there is no vector. `row_of` is -1 for a page to skip."""
        found = np.full(rows + 1, np.nan, np.float32)
        with self._lock:
            if not self._count:
                return found[:-1]
            places = row_of.take(self.pages, mode="clip")
            distances = np.zeros(self._count, np.uint16)
            for signs, own in zip(self._signs, np.packbits(query > 0).view(np.uint64), strict=True):
                distances += np.bitwise_count(signs[: self._count] ^ own)
            distances[np.repeat(places < 0, np.diff(self._starts, append=self._count))] = DIMENSIONS
            reach = int(np.searchsorted(np.cumsum(np.bincount(distances)), EXACT))
            near = np.flatnonzero(distances <= min(reach, DIMENSIONS - 1))
            cosines = _ESTIMATES[distances]
            # Row by row: a matrix product would wake BLAS's threads.
            cosines[near] = np.vecdot(self._matrix[near].astype(np.float32), query) / SCALE
            cosines[self._blank[: self._count]] = np.nan
            found[places] = np.fmax.reduceat(cosines, self._starts)
        return found[:-1]

    def _append(self, new: NDArray[np.int8]) -> None:
        end = self._count + len(new)
        if end > len(self._matrix):
            room = max(end, 4 * len(self._matrix), 4096)  # takes memory only as it is written
            matrix, signs = np.zeros((room, DIMENSIONS), np.int8), np.zeros((len(self._signs), room), np.uint64)
            matrix[: self._count], signs[:, : self._count] = self._matrix[: self._count], self._signs[:, : self._count]
            self._matrix, self._signs, self._blank = matrix, signs, np.resize(self._blank, room)
        self._matrix[self._count : end] = new
        self._signs[:, self._count : end] = np.packbits(new > 0, axis=1).view(np.uint64).T
        self._blank[self._count : end] = ~new.any(axis=1)
        self._count = end
