"""What a readout sees of a question, and the verdict that it makes of that."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from pi_session_memory.notes.gates.defaults import default_verdict
from pi_session_memory.notes.gates.questions import Keep, Question, Verdict
from pi_session_memory.notes.gates.readouts import Readout

Floats = NDArray[np.float64]

_PLAIN_LOG_ODDS = 4.0  # among the examples, such wording is about fifty times as common in a rule as elsewhere
_DEPTHS = (0.5, 0.64, 0.72)  # the last layers serve the training task, and tell less about the text


class Reading(msgspec.Struct, frozen=True):
    answer: float  # Laya's logit for "yes" over "no"
    hidden: NDArray[np.float32]  # the mean state of each span, end to end

    @property
    def features(self) -> Floats:
        return np.concatenate([[self.answer], self.hidden], dtype=np.float64)


def tapped_layers(layers: int) -> list[int]:
    return sorted({round(layers * depth) for depth in _DEPTHS})


def verdict(readout: Readout, question: Question, reading: Reading) -> Verdict:
    plain = is_plain_rule(question)
    p = float(sigmoid(reading.features @ readout.weights + readout.bias + _PLAIN_LOG_ODDS * plain))
    if plain and p < readout.threshold:
        return Verdict(readout.threshold, True, "default")
    return Verdict(p, p >= readout.threshold, "laya")


def is_plain_rule(question: Question) -> bool:
    """Laya adds to what `keep` accepts by default and takes nothing away, so installing it never loses a rule."""
    return isinstance(question, Keep) and default_verdict(question).accepted


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + np.tanh(logits / 2) / 2
