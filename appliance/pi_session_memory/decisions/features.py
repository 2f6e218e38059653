"""What a readout sees of a question, and the probability that it makes of that."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from pi_session_memory.decisions.defaults import default_verdict
from pi_session_memory.decisions.gates import Question
from pi_session_memory.decisions.readouts import Readout

Floats = NDArray[np.float64]

SCALARS = 2  # the features before the hidden state
_DEPTHS = (0.5, 0.64, 0.72)  # the last layers serve the training task, and tell less about the text


class Reading(msgspec.Struct, frozen=True):
    answer: float  # Laya's logit for "yes" over "no"
    hidden: NDArray[np.float32]  # the mean state of each span, end to end


def tapped_layers(layers: int) -> list[int]:
    return sorted({round(layers * depth) for depth in _DEPTHS})


def features(question: Question, reading: Reading) -> Floats:
    return np.concatenate([[reading.answer, default_verdict(question).accepted], reading.hidden], dtype=np.float64)


def probability(readout: Readout, row: Floats) -> float:
    return float(sigmoid(row @ readout.weights + readout.bias))


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + np.tanh(logits / 2) / 2
