"""From labelled features to a readout: the fit, its threshold, and whether it beats the default.

This imports scikit-learn and SciPy, which come with the `laya` extra. Only calibration may import it.
"""

import zlib
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from pi_session_memory.notes.gates.defaults import default_verdict
from pi_session_memory.notes.gates.features import OPINIONS, Floats
from pi_session_memory.notes.gates.readouts import Example, Readout, Scores

Flags = NDArray[np.bool_]

_FOLDS = 5
_PENALTY = 0.03
_OPINION_SHARE = 0.2  # the spread of Laya's answer, and of the default's, where all of the hidden state has 1
_AUC_MARGIN = 0.1  # two standard errors, on the smallest set of examples
_LEAST_RECALL = 0.2  # with less, a threshold's precision rests on a handful of examples


class Aim(msgspec.Struct, frozen=True):
    """The precision that a threshold must reach where `base_rate` of the questions deserve a yes."""

    precision: float
    base_rate: float
    lowest: float = 0.5  # the threshold is never under this


# Real sessions are messier than any examples, and what these two accept becomes a note, or replaces one.
AIMS = {
    "keep": Aim(0.9, 1 / 6, lowest=0.8),
    "supersede": Aim(0.9, 1 / 4, lowest=0.75),
    "reflect": Aim(0.8, 1 / 3),
    "select": Aim(0.75, 1 / 2),
}


def fit_readout(aim: Aim, examples: Sequence[Example], rows: Floats) -> Readout:
    """Held-out examples are scored, and decide nothing."""
    labels, held = np.array([one.label for one in examples]), np.array([one.held_out for one in examples])
    x, y, fitted = rows[~held], labels[~held], [one.question for one in examples if not one.held_out]
    # Examples that begin with the same text share a fold, or one would give away the other.
    folds = np.array([zlib.crc32(repr(msgspec.structs.astuple(question)[0]).encode()) % _FOLDS for question in fitted])
    validated = np.empty(len(y))
    for fold in range(_FOLDS):
        weights, bias = _logistic(x[folds != fold], y[folds != fold], aim)
        validated[folds == fold] = expit(x[folds == fold] @ weights + bias)
    threshold = _threshold(validated, y, aim)
    weights, bias = _logistic(x, y, aim)
    tested = expit(rows[held] @ weights + bias)

    defaults = [default_verdict(question) for question in fitted]
    default = scores(np.array([one.p for one in defaults]), np.array([one.accepted for one in defaults]), y, aim)
    ours = scores(validated, validated >= threshold, y, aim)
    trusted = ours.auc >= default.auc + _AUC_MARGIN and ours.recall >= _LEAST_RECALL and _merit(ours) > _merit(default)
    held_out = scores(tested, tested >= threshold, labels[held], aim)
    return Readout(weights.tolist(), bias, threshold, trusted, aim.base_rate, default, ours, held_out)


def scores(p: Floats, accepted: Flags, labels: Flags, aim: Aim) -> Scores:
    """Precision is what it would be at the aim's base rate, whatever the share of yeses among the examples."""
    return Scores(float(roc_auc_score(labels, p)), _precision(accepted, labels, aim), float(accepted[labels].mean()))


def _precision(accepted: Flags, labels: Flags, aim: Aim) -> float:
    right, wrong = accepted[labels].mean() * aim.base_rate, accepted[~labels].mean() * (1 - aim.base_rate)
    return float(right / (right + wrong)) if right else 0.0


def _threshold(p: Floats, labels: Flags, aim: Aim) -> float:
    candidates = [aim.lowest, *np.sort(p[p > aim.lowest])]
    return float(next((least for least in candidates if _precision(p >= least, labels, aim) >= aim.precision), 1.0))


def _merit(of: Scores) -> float:
    """F0.5, which counts precision double."""
    return 1.25 * of.precision * of.recall / (0.25 * of.precision + of.recall) if of.recall else 0.0


def _logistic(x: Floats, labels: Flags, aim: Aim) -> tuple[Floats, float]:
    """Weights and a bias for features as they come, with the odds moved to the aim's base rate."""
    scaler = StandardScaler().fit(x)
    share = np.where(np.arange(x.shape[1]) < OPINIONS, _OPINION_SHARE, (x.shape[1] - OPINIONS) ** -0.5)
    model = LogisticRegression(C=1 / _PENALTY, tol=1e-6, max_iter=1000).fit(scaler.transform(x) * share, labels)
    weights = model.coef_[0] * share / scaler.scale_
    return weights, float(model.intercept_[0] - scaler.mean_ @ weights + logit(aim.base_rate) - logit(labels.mean()))
