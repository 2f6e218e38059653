"""The passages of a branch, searchable by term and by meaning."""

import threading
from collections import deque
from collections.abc import Sequence

import msgspec

from pi_session_memory.recall.embedder import Embedder
from pi_session_memory.recall.terms import terms
from pi_session_memory.session.branch import Branch, Change
from pi_session_memory.session.entries import Entry
from pi_session_memory.session.own_words import split_long


class IndexProgress(msgspec.Struct, frozen=True):
    passages: int
    embeddable: int
    embedded: int
    queued: int
    embedder: bool


class Index:
    def __init__(self, branch: Branch) -> None:
        self.branch = branch
        self.passages: dict[str, list[tuple[str, frozenset[str]]]] = {}
        self._queue: deque[Entry] = deque()
        self._embedder: Embedder | None = None
        self._lock = threading.Lock()

    def use(self, embedder: Embedder) -> None:
        self._embedder = embedder

    def apply(self, change: Change) -> None:
        for entry in change.dropped:
            self.passages.pop(entry.id, None)
        self._queue.extend(change.added)

    def step(self) -> bool:
        if self._queue and self.branch.get((entry := self._queue.popleft()).id) == entry:
            texts = [text for part in entry.parts for text in split_long(part.text, 320) if text]
            self.passages[entry.id] = [(text, frozenset(terms(text))) for text in texts]
        return bool(self._queue)

    def complete(self) -> None:
        while self.step():
            pass

    def close(self) -> None:
        self._queue.clear()

    def progress(self) -> IndexProgress:
        return IndexProgress(sum(map(len, self.passages.values())), 0, 0, len(self._queue), self._embedder is not None)

    def similarity(self, text: str, others: Sequence[str]) -> list[float]:
        if (embedder := self._embedder) is not None:
            vector = embedder.embed(text)
            return [min(1.0, max(0.0, float(vector @ embedder.embed(other)))) for other in others]
        own = set(terms(text))
        return [len(own & theirs) / max(1, len(own) * len(theirs)) ** 0.5 for theirs in (set(terms(o)) for o in others)]
