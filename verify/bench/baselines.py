"""What an ordinary search would put in a block: BM25 alone, and BM25 with the same embedder. Both always answer."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from pi_session_memory.history.reader import read_branch
from pi_session_memory.models.embedder import Embedder
from pi_session_memory.recall.features import Numbers
from pi_session_memory.text.sentences import split_long
from pi_session_memory.text.terms import terms

PASSAGE_CHARS = 320
LABEL_CHARS = 30
K1, B = 1.2, 0.75
BM25_IN_HYBRID = 0.25


class Baselines:
    def __init__(self, files: Sequence[Path], embedder: Embedder) -> None:
        events = (event for file in files for entry in read_branch(str(file)).entries for event in entry.events)
        cut = (text for event in events for text in split_long(event.text, PASSAGE_CHARS))
        self._passages = list(dict.fromkeys(filter(None, cut)))
        self._holding: dict[str, Counter[int]] = defaultdict(Counter)  # by term, its count in each passage
        lengths = np.zeros(len(self._passages))
        for nth, text in enumerate(self._passages):
            for term in terms(text):
                self._holding[term][nth] += 1
                lengths[nth] += 1
        self._norm = K1 * (1 - B + B * lengths / lengths.mean())
        self._embed = embedder.embed
        self._vectors = np.array([embedder.embed(text) for text in self._passages])
        self._bm25 = cache(self._bm25_scores)

    def bm25(self, prompt: str, limit: int) -> str:
        return self._block(self._bm25(prompt), limit)

    def hybrid(self, prompt: str, limit: int) -> str:
        lexical = self._bm25(prompt)
        return self._block(self._vectors @ self._embed(prompt) + BM25_IN_HYBRID * lexical / (lexical.max() or 1), limit)

    def _bm25_scores(self, prompt: str) -> Numbers:
        scores = np.zeros(len(self._passages))
        for term in sorted(set(terms(prompt))):
            found = np.zeros(len(scores))
            found[list(self._holding[term])] = list(self._holding[term].values())
            holding = np.count_nonzero(found)
            scores += (
                math.log(1 + (len(found) - holding + 0.5) / (holding + 0.5)) * found * (K1 + 1) / (found + self._norm)
            )
        return scores

    def _block(self, scores: Numbers, limit: int) -> str:
        chosen = []
        for nth in np.argsort(-scores, kind="stable").tolist():
            if (limit := limit - len(self._passages[nth]) - LABEL_CHARS) < 0:
                break
            chosen.append(self._passages[nth])
        return "\n".join(chosen)
