"""Whether a prompt is about something in the history at all."""

import math

import msgspec
import numpy as np

from pi_session_memory.recall.prompt import Query
from pi_session_memory.recall.ranking import Matches
from pi_session_memory.text.terms import word_count

USUAL_TERMS = 8  # a longer prompt has more unfamiliar terms only because it is longer
LARGE = 1_500  # texts


class Bar(msgspec.Struct, frozen=True):
    """The weights of a logistic model, fitted by `python -m verify.bench.recall_fit`."""

    cosine: float  # the best
    share: float  # the best
    unfamiliar: float  # terms that the history lacks: a new subject
    unfamiliar_if_small: float  # which says less when the history is short
    looks_back: float
    small: float
    bias: float


WITH_VECTORS = Bar(
    cosine=16.17, share=0.47, unfamiliar=-1.04, unfamiliar_if_small=0.78, looks_back=2.69, small=6.22, bias=-5.4
)
TERMS_ONLY = Bar(
    cosine=0.0, share=7.59, unfamiliar=-1.18, unfamiliar_if_small=1.04, looks_back=2.96, small=3.35, bias=-0.52
)


def evidence(query: Query, matches: Matches) -> dict[str, float]:
    """By the name of the weight in a `Bar`."""
    unfamiliar = word_count([term for term in query.subject if term in matches.unfamiliar])
    unfamiliar *= USUAL_TERMS / max(USUAL_TERMS, word_count(query.subject))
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
