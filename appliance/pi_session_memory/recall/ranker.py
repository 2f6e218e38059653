"""One probability for each candidate: that it is the passage which the cue needs. What is left over is "none is".

Small trees give each a score, against a score of 0 for none. `python -m verify.bench.fit` writes them to fitted.json.
"""

from functools import cache, cached_property
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from pi_session_memory.index.vectors import Floats
from pi_session_memory.recall.features import Columns

FITTED = Path(__file__).with_name("fitted.json")
SPLITS = 7  # of a tree, at most, so that their outcomes fit in a byte


class Split(msgspec.Struct, frozen=True, array_like=True):
    feature: str
    threshold: float
    below: "Split | float"  # at or below the threshold
    above: "Split | float"


class Ranker(msgspec.Struct, frozen=True, dict=True):
    price: float  # the probability that a thousand characters must bring to go into a block
    bar: float  # the probability that a whole block must bring to be sent
    trees: list[Split]

    def probabilities(self, features: Columns) -> Floats:
        names, asked, thresholds, leaves = self._tables
        matrix = np.array([features[name] for name in names], np.float32)
        above = (matrix[asked] > thresholds[..., None]).view(np.uint8)
        paths = np.bitwise_or.reduce(above << np.arange(SPLITS, dtype=np.uint8)[:, None, None], axis=0)
        scores = leaves.take(paths + (np.arange(len(self.trees), dtype=np.int32) << SPLITS)[:, None]).sum(axis=0)
        found: Floats = np.exp(scores - np.logaddexp.reduce(scores, initial=0.0))
        return found

    @cached_property
    def _tables(self) -> tuple[list[str], NDArray[np.intp], Floats, Floats]:
        """Each split's feature and threshold, and each tree's score for every way that its splits can come out."""
        names: dict[str, int] = {}
        asked = np.zeros((SPLITS, len(self.trees)), np.intp)
        thresholds = np.zeros(asked.shape, np.float32)
        leaves = np.zeros((len(self.trees), 1 << SPLITS), np.float32)
        outcomes = np.arange(1 << SPLITS)
        for number, tree in enumerate(self.trees):
            waiting: list[tuple[Split | float, int, int]] = [(tree, 0, 0)]  # with the bits that lead there
            bit = 0
            while waiting:
                node, mask, bits = waiting.pop()
                if isinstance(node, Split):
                    asked[bit, number], thresholds[bit, number] = (
                        names.setdefault(node.feature, len(names)),
                        node.threshold,
                    )
                    waiting += [(node.below, mask | 1 << bit, bits), (node.above, mask | 1 << bit, bits | 1 << bit)]
                    bit += 1
                else:
                    leaves[number, outcomes & mask == bits] = node
        return list(names), asked, thresholds, leaves


@cache
def fitted() -> Ranker:
    return msgspec.json.decode(FITTED.read_bytes(), type=Ranker)
