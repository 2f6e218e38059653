"""What a readout sees of a question, and the verdict that it makes of that."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from pi_session_memory.notes.gates.defaults import default_verdict
from pi_session_memory.notes.gates.questions import Question, Verdict
from pi_session_memory.notes.gates.readouts import Readout

Floats = NDArray[np.float64]

OPINIONS = 2  # the features that come before the hidden state
_DEPTHS = (0.64, 0.72, 0.86, 0.93)  # the last layer serves the training task, and tells less about the text


class Reading(msgspec.Struct, frozen=True):
    answer: float  # Laya's logit for "yes" over "no"
    hidden: NDArray[np.float32]  # the mean state of each span, end to end


def tapped_layers(layers: int) -> list[int]:
    return sorted({round(layers * depth) for depth in _DEPTHS})


def features(question: Question, reading: Reading) -> Floats:
    """The default's verdict is one more feature, so the fit decides what it is worth and Laya can overrule it."""
    return np.concatenate([[reading.answer, default_verdict(question).accepted], reading.hidden], dtype=np.float64)


def verdict(readout: Readout, question: Question, reading: Reading) -> Verdict:
    logit = features(question, reading) @ readout.weights + readout.bias
    p = float(0.5 + np.tanh(logit / 2) / 2)  # the sigmoid, in a form that cannot overflow
    return Verdict(p, p >= readout.threshold, "laya")
