"""One probability for each candidate: that it is the passage which the cue needs. What is left over is "none is".

A score is a weighted sum of features, against a score of 0 for none. The user's words, other prose and tools' text
each have their own weights. A small network then moves probability between the candidates, and never to or from none.
`python -m verify.bench.fit` writes both to fitted.json.
"""

from functools import cache, cached_property
from pathlib import Path

import msgspec
import numpy as np

from pi_session_memory.index.passages import Kind
from pi_session_memory.index.vectors import Floats
from pi_session_memory.recall.candidates import NO_VECTOR, group_of
from pi_session_memory.recall.features import Columns

FITTED = Path(__file__).with_name("fitted.json")
USUAL_COSINE = 0.15  # stands in for a missing one
TRUST = 0.8  # in the weighted sum, beside the network
MOST_TERMS = 0.7  # to restate a prompt counts against a passage, but to hold all of a short one is no worse
CLEAR_LEAD = 0.5  # of the query's rarity

_COUNTS = ("chars", "event_chars", "offset", "pages_to_turn_end", "rank", "repeats", "term_count")
_KINDS = (
    Kind.USER,
    Kind.OUTPUT,
    Kind.INTERIM,
    Kind.SUMMARY,
    Kind.RESULT,
    Kind.FILE,
    Kind.COMMAND,
    Kind.EDIT,
    Kind.CALL,
)
_LONGEST = 20_000  # a count past this says no more

Weights = dict[str, tuple[float, float, float]]  # by input, for each group


class Model(msgspec.Struct, frozen=True, dict=True):
    price: float  # the probability that a thousand characters must bring to go into a block
    bar: float  # the probability that a whole block must bring to be sent
    weights: Weights
    hidden: dict[str, list[float]] = {}  # by input, into each of the network's units
    output: list[float] = []  # from each unit

    def probabilities(self, features: Columns, favour: Floats | float = 0.0) -> Floats:
        given = inputs(features)
        rows = np.array([given[name] for name in self.weights], np.float32).T.copy()
        weights, hidden, output = self._arrays
        scores = np.vecdot(rows, weights[group_of(features["kind"])]) + favour
        found: Floats = np.exp(scores - np.logaddexp.reduce(scores, initial=0.0))
        if self.hidden and (total := found.sum()):
            # Row by row: one matrix product would wake BLAS's threads.
            scores = TRUST * scores + np.vecdot(np.maximum(rows[:, None] @ hidden, 0)[:, 0], output)
            found = total * np.exp(scores - np.logaddexp.reduce(scores))
        return found

    @cached_property
    def _arrays(self) -> list[Floats]:
        tables = list(self.weights.values()), list(self.hidden.values()), self.output
        weights, hidden, output = (np.array(table, np.float32) for table in tables)
        return [weights.T, hidden, output]


class Ranker(msgspec.Struct, frozen=True, rename="camel"):
    with_vectors: Model
    terms_alone: Model

    def model_for(self, features: Columns) -> Model:
        return self.with_vectors if has_vectors(features) else self.terms_alone


def has_vectors(features: Columns) -> bool:
    """Whether the query and most of the prose have them, and the terms do not point clearly at text that has none."""
    lacking, terms = features["cosine"] == NO_VECTOR, features["terms"]
    if terms[lacking].max(initial=0) > terms[~lacking].max(initial=0) + CLEAR_LEAD:
        return False
    prose = group_of(features["kind"]) < 2
    return bool((lacking[prose] if prose.any() else lacking).mean() <= 0.5)


def inputs(features: Columns) -> Columns:
    found = {"bias": np.ones(len(features["kind"])), "no_vector": features["cosine"] == NO_VECTOR}
    for name, values in features.items():
        if name == "kind":
            found |= {f"is_{kind.name.lower()}": values == kind for kind in _KINDS}
        elif name == "terms":
            found[name] = np.minimum(values, MOST_TERMS)
        elif name in _COUNTS:
            found[name] = np.log1p(np.minimum(values, _LONGEST))
        else:
            found[name] = np.where(values == NO_VECTOR, USUAL_COSINE, values) if "cosine" in name else values
    return found


@cache
def fitted() -> Ranker:
    return msgspec.json.decode(FITTED.read_bytes(), type=Ranker)
