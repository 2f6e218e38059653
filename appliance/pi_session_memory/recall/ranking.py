"""Scoring every passage against a query. A score is a log of odds: one more makes a passage e times as likely."""

import math
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from pi_session_memory.index.index import Index
from pi_session_memory.index.passages import PROSE, Kind
from pi_session_memory.index.table import Flags, Rows, Scores
from pi_session_memory.recall.prompt import Query

CANDIDATES = 160
REACH = 5  # a term counts for this many passages on each side, less with each step
FADE = 0.7
FEW_TEXTS = 30  # added to the count, so that in a tiny session a term that every text holds still has weight
RELATED = 0.18  # a turn gives no candidates unless it has a term of the subject, or a cosine above this
CLOSE = 0.3  # and no turn does unless some passage has such a term, or a cosine above this
# Shared terms stand in for a missing vector, so that one set of weights serves a partly embedded index.
LIKELY_COSINE, COSINE_PER_SHARE = 0.1, 0.6
LIKELY_BEST = 0.2  # the best of a turn's vectors beats that estimate by about this much


class Weights(msgspec.Struct, frozen=True):
    """Fitted by `python -m verify.bench.recall_fit`."""

    meaning: float = 5.94  # the cosine
    topic: float = 9.36  # the best cosine in the same turn
    terms: float = 3.54  # the rarity of the query's terms in and around it, or in its command or path
    terms_in_prose: float = -1.64  # people paraphrase, and tools do not
    prose: float = 4.75
    output: float = 1.74
    narration: float = -1.85
    bulk: float = -0.85  # the log of the length of its part
    length: float = 1.22  # the log of its own
    recency: float = 1.68


WEIGHTS = Weights(
    meaning=5.93,
    topic=9.43,
    terms=3.54,
    terms_in_prose=-1.65,
    prose=4.76,
    output=1.75,
    narration=-1.85,
    bulk=-0.86,
    length=1.25,
    recency=1.67,
)


class Matches(msgspec.Struct, frozen=True):
    """How each row matches a query."""

    eligible: Flags
    features: dict[str, Scores]  # by the name of the weight
    cosine: Scores  # NaN where there is no vector
    share: Scores  # of the query's rarity, in the row itself or its command or path
    unfamiliar: list[str]  # the terms that no visible row holds
    texts: int  # how many distinct ones are visible

    def scores(self, weights: Weights) -> Scores:
        total = np.zeros(len(self.eligible), np.float32)
        for name, values in self.features.items():
            total += np.float32(getattr(weights, name)) * values
        return total


def match(index: Index, query: Query, visible: Flags) -> Matches:
    """Rows that are not `visible` count for nothing, so neither the live prompt nor the context sways the result."""
    table = index.table
    present = np.zeros(index.texts, np.bool_)
    present[table.text[visible]] = True
    texts = int(np.count_nonzero(present))
    around, own = np.zeros(len(table), np.float32), np.zeros(len(table), np.float32)
    on_subject = np.zeros(len(table), np.bool_)
    unfamiliar, whole = [], 1e-6
    for term in query.terms:
        holding = np.zeros(index.texts, np.bool_)
        holding[index.postings.holding(term)] = True
        in_text, in_source = (np.flatnonzero(holding.take(ids) & visible) for ids in (table.text, table.source))
        weight = rarity(int(np.count_nonzero(holding & present)), texts)
        if len(in_text) or len(in_source):
            nearness = _nearness(in_text, len(table))
            nearness[in_source] = 1
            around += weight * nearness
            own[holds := nearness == 1] += weight
            if term in query.subject or not query.subject:
                on_subject |= holds
        else:
            unfamiliar.append(term)
        whole += weight

    cosine = np.full(len(table), np.nan, np.float32)
    if (vector := index.vector(query.text)) is not None:
        cosine = np.where(visible, index.vectors.cosines(vector, index.texts).take(table.text), cosine)
    share = own / np.float32(whole)
    missing = np.isnan(cosine) & visible
    meaning = np.where(missing, LIKELY_COSINE + COSINE_PER_SHARE * share, np.nan_to_num(cosine))
    turns = table.turns()

    def best_in_turn(values: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(np.maximum.reduceat(values, turns), np.diff(turns, append=len(table)))

    prose = table.kind <= PROSE
    features = {
        "meaning": meaning,
        "topic": best_in_turn(meaning + missing * np.float32(LIKELY_BEST)),
        "terms": around,
        "terms_in_prose": around * prose,
        "prose": prose,
        "output": table.kind == Kind.OUTPUT,
        "narration": table.kind == Kind.NARRATION,
        "bulk": np.log(np.minimum(table.part_chars, 20_000) + 100, dtype=np.float32),
        "length": np.log(table.end - table.start + 30, dtype=np.float32),
        "recency": table.position / np.float32(len(index.branch.entries)),
    }
    related = cosine >= RELATED
    eligible = visible & best_in_turn(on_subject | related) & (prose | related | (around > 0))
    if not on_subject.any() and not (cosine >= CLOSE).any():
        eligible[:] = False
    return Matches(eligible, features, cosine, share, unfamiliar, texts)


def best(index: Index, scores: Scores, eligible: Flags, count: int = CANDIDATES) -> Rows:
    """The best rows, best first, and one for each text. Of equals, the later wins."""
    rows = np.flatnonzero(eligible)
    texts = index.table.text[rows]
    top = np.full(index.texts, -np.inf, np.float32)
    np.maximum.at(top, texts, scores[rows])
    rows = rows[scores[rows] == top[texts]]
    chosen = np.full(index.texts, -1)
    chosen[index.table.text[rows]] = rows
    rows = chosen[chosen >= 0]
    if len(rows) > count:
        rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
    ordered: Rows = rows[np.lexsort((-rows, -scores[rows]))]
    return ordered[:count]


def rarity(holding: int, texts: int) -> float:
    """BM25's inverse document frequency, scaled so that a term in just one text weighs about 1."""
    total = texts + FEW_TEXTS
    return math.log((total + 1) / (max(1, holding) + 0.5)) / math.log(total)


def _nearness(rows: Rows, length: int) -> Scores:
    """1 at each of `rows`, fading with distance: an answer is often beside the words that name its subject."""
    padded = np.zeros(length + 2 * REACH, np.float32)
    for distance in range(REACH, -1, -1):
        padded[rows + (REACH - distance)] = padded[rows + (REACH + distance)] = FADE**distance
    return padded[REACH:-REACH]
