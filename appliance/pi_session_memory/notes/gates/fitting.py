"""From labelled features to a readout: the fit, its threshold, and whether it beats the default."""

import zlib
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from pi_session_memory.notes.gates.defaults import default_verdict
from pi_session_memory.notes.gates.features import Floats, is_plain_rule, sigmoid
from pi_session_memory.notes.gates.questions import Question
from pi_session_memory.notes.gates.readouts import Readout, Scores

Flags = NDArray[np.bool_]

_FOLDS = 5
_PENALTY = 0.03
_ANSWER_SHARE = 0.2  # the spread of Laya's answer, where all of the hidden state has 1
_NEWTON_STEPS = 8
_AUC_MARGIN = 0.1  # two standard errors, on the smallest set of examples
_LEAST_RECALL = 0.2  # with less, a threshold's precision rests on a handful of examples


class Aim(msgspec.Struct, frozen=True):
    """The precision that a threshold must reach where `base_rate` of the questions deserve a yes."""

    precision: float
    base_rate: float
    lowest: float = 0.5  # the threshold is never under this


# Real sessions are messier than any examples, and what these two accept stands in every working set, or hides a rule.
AIMS = {
    "keep": Aim(0.9, 1 / 6, lowest=0.8),
    "supersede": Aim(0.9, 1 / 4, lowest=0.75),
    "reflect": Aim(0.8, 1 / 3),
    "select": Aim(0.75, 1 / 2),
}


class Example(msgspec.Struct, frozen=True):
    question: Question
    label: bool
    held_out: bool


def fit_readout(aim: Aim, examples: Sequence[Example], rows: Floats) -> Readout:
    """Held-out examples are scored, and decide nothing. AUC is the readout's alone."""
    labels, held = np.array([one.label for one in examples]), np.array([one.held_out for one in examples])
    x, y, fitted = rows[~held], labels[~held], [one.question for one in examples if not one.held_out]
    # Examples that begin with the same text share a fold, or one would give away the other.
    folds = np.array([zlib.crc32(repr(msgspec.structs.astuple(question)[0]).encode()) % _FOLDS for question in fitted])
    validated = np.empty(len(y))
    for fold in range(_FOLDS):
        weights, bias = _logistic(x[folds != fold], y[folds != fold], aim)
        validated[folds == fold] = sigmoid(x[folds == fold] @ weights + bias)
    threshold = _threshold(validated, y, aim)
    weights, bias = _logistic(x, y, aim)
    tested = sigmoid(rows[held] @ weights + bias)

    plain = np.array([is_plain_rule(one.question) for one in examples])
    defaults = [default_verdict(question) for question in fitted]
    default = scores(np.array([one.p for one in defaults]), np.array([one.accepted for one in defaults]), y, aim)
    ours = scores(validated, (validated >= threshold) | plain[~held], y, aim)
    trusted = ours.auc >= default.auc + _AUC_MARGIN and ours.recall >= _LEAST_RECALL and _merit(ours) > _merit(default)
    held_out = scores(tested, (tested >= threshold) | plain[held], labels[held], aim)
    return Readout(weights.tolist(), bias, threshold, trusted, default, ours, held_out)


def scores(p: Floats, accepted: Flags, labels: Flags, aim: Aim) -> Scores:
    """Precision is what it would be at the aim's base rate, whatever the share of yeses among the examples."""
    auc = float(np.sign(p[labels, None] - p[~labels]).mean() + 1) / 2
    return Scores(auc, _precision(accepted, labels, aim), float(accepted[labels].mean()))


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
    """L2 logistic regression by Newton's method, in the dual since there are more features than examples."""
    mean, spread = x.mean(0), x.std(0)
    share = np.where(np.arange(x.shape[1]) == 0, _ANSWER_SHARE, (x.shape[1] - 1) ** -0.5)
    scale = np.divide(share, spread, out=np.zeros_like(spread), where=spread > 1e-9)
    standard = (x - mean) * scale
    gram = standard @ standard.T + 1  # the constant is the bias
    dual = np.zeros(len(labels))
    for _ in range(_NEWTON_STEPS):
        logits = gram @ dual
        p = sigmoid(logits)
        slope = p * (1 - p)
        dual = np.linalg.solve(slope[:, None] * gram + _PENALTY * np.eye(len(labels)), slope * logits + labels - p)
    weights = standard.T @ dual * scale
    shift = _log_odds(aim.base_rate) - _log_odds(labels.mean())
    return weights, float(dual.sum() - mean @ weights + shift)


def _log_odds(p: float) -> float:
    return float(np.log(p / (1 - p)))
