"""Whether a prompt is about something in the history at all."""

import math

import msgspec
import numpy as np

from pi_session_memory.recall.prompt import Query
from pi_session_memory.recall.ranking import Matches
from pi_session_memory.recall.terms import is_fragment

USUAL_TERMS = 8  # a longer prompt has more unfamiliar terms only because it is longer
FRAGMENT = 0.3  # about three fragments of unspaced text make a word
LARGE = 1_500  # texts


class Bar(msgspec.Struct, frozen=True):
    """The weights of a logistic model, fitted by `python -m verify.bench_recall_fit`."""

    cosine: float  # the best
    share: float  # the best
    unfamiliar: float  # terms that the history lacks: a new subject
    unfamiliar_if_small: float  # which says less when the history is short
    looks_back: float
    small: float
    bias: float


WITH_VECTORS = Bar(12.0, 0.0, -1.3, 0.8, 2.0, 1.0, -4.0)
TERMS_ONLY = Bar(0.0, 5.0, -1.3, 0.8, 2.0, 1.0, -0.5)


def evidence(query: Query, matches: Matches) -> dict[str, float]:
    """By the name of the weight in a `Bar`."""

    def words(terms: list[str]) -> float:
        return sum(FRAGMENT if is_fragment(term) else 1 for term in terms)

    unfamiliar = words([term for term in query.subject if term in matches.unfamiliar])
    unfamiliar *= USUAL_TERMS / max(USUAL_TERMS, words(query.subject))
    small = max(0.0, 1 - math.log(1 + matches.texts) / math.log(LARGE))
    return {
        "cosine": float(np.fmax.reduce(matches.cosine, initial=0)),
        "share": float(matches.share.max()),
        "unfamiliar": unfamiliar,
        "unfamiliar_if_small": unfamiliar * small,
        "looks_back": query.looks_back,
        "small": small,
        "bias": 1,
    }


def has_vectors(matches: Matches) -> bool:
    """Whether the best cosine can be trusted: the row that shares most with the query has its vector."""
    return not np.isnan(matches.cosine[matches.eligible][np.argmax(matches.share[matches.eligible])])


def confidence(query: Query, matches: Matches, bar: Bar) -> float:
    """The log of the odds that the history has something to say."""
    return sum(float(getattr(bar, name)) * value for name, value in evidence(query, matches).items())
