"""What an ordinary search would put in a block: BM25 alone, and BM25 with the same embedder. Both always answer."""

import math
from collections import Counter
from functools import cache

import numpy as np

from pi_session_memory.history.branch import Branch
from pi_session_memory.index.table import Scores
from pi_session_memory.models.embedder import Embedder
from pi_session_memory.text.own_words import split_long
from pi_session_memory.text.terms import terms

PASSAGE_CHARS = 320
LABEL_CHARS = 30
K1, B = 1.2, 0.75
BM25_IN_HYBRID = 0.25


class Baselines:
    def __init__(self, branch: Branch, embedder: Embedder) -> None:
        cut = (
            text for entry in branch.entries for part in entry.parts for text in split_long(part.text, PASSAGE_CHARS)
        )
        self._passages = list(dict.fromkeys(filter(None, cut)))
        self._counts = [Counter(terms(text)) for text in self._passages]
        lengths = np.array([counts.total() for counts in self._counts])
        self._norm = K1 * (1 - B + B * lengths / lengths.mean())
        self._embed = embedder.embed
        self._vectors = np.array([embedder.embed(text) for text in self._passages])
        self._bm25 = cache(self._bm25_scores)

    def bm25(self, prompt: str, limit: int) -> str:
        return self._block(self._bm25(prompt), limit)

    def hybrid(self, prompt: str, limit: int) -> str:
        lexical = self._bm25(prompt)
        return self._block(self._vectors @ self._embed(prompt) + BM25_IN_HYBRID * lexical / (lexical.max() or 1), limit)

    def _bm25_scores(self, prompt: str) -> Scores:
        scores = np.zeros(len(self._passages))
        for term in sorted(set(terms(prompt))):
            found = np.array([counts[term] for counts in self._counts])
            holding = np.count_nonzero(found)
            scores += (
                math.log(1 + (len(found) - holding + 0.5) / (holding + 0.5)) * found * (K1 + 1) / (found + self._norm)
            )
        return scores

    def _block(self, scores: Scores, limit: int) -> str:
        chosen = []
        for nth in np.argsort(-scores, kind="stable").tolist():
            if (limit := limit - len(self._passages[nth]) - LABEL_CHARS) < 0:
                break
            chosen.append(self._passages[nth])
        return "\n".join(chosen)
