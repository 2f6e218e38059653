"""Fitted readouts as data, kept by checkpoint hash."""

import hashlib
from functools import cache
from pathlib import Path

import msgspec

from pi_session_memory.models.checkpoint import Checkpoint
from pi_session_memory.models.home import home
from pi_session_memory.notes.gates.questions import GATES
from pi_session_memory.notes.gates.wording import WORDINGS

EXAMPLES = Path(__file__).with_name("examples")
# Raise this with any change to the spans, the features, the fit or the defaults: stored readouts then lapse.
LAYOUT = 2


class Scores(msgspec.Struct, frozen=True):
    auc: float
    precision: float
    recall: float


class Readout(msgspec.Struct, frozen=True):
    weights: list[float]
    bias: float
    threshold: float
    trusted: bool
    default: Scores  # on the `fit` examples
    validated: Scores  # on the same, each scored by a fit that left it out
    tested: Scores  # on the `test` examples


class Calibration(msgspec.Struct, frozen=True):
    recipe: str
    readouts: dict[str, Readout]

    @property
    def trusted(self) -> list[str]:
        return [gate for gate, readout in self.readouts.items() if readout.trusted]


@cache
def recipe() -> str:
    """A hash of all that a readout depends on, the checkpoint aside."""
    digest = hashlib.sha256(msgspec.json.encode([LAYOUT, WORDINGS]))
    for gate in GATES:
        digest.update((EXAMPLES / f"{gate}.jsonl").read_bytes())
    return digest.hexdigest()


def load(checkpoint: Checkpoint) -> Calibration | None:
    """None if it is missing, damaged or out of date: `setup` mends all three."""
    try:
        calibration = msgspec.json.decode(_path(checkpoint).read_bytes(), type=Calibration)
    except (OSError, ValueError):
        return None
    return calibration if calibration.recipe == recipe() else None


def save(checkpoint: Checkpoint, calibration: Calibration) -> None:
    _path(checkpoint).write_bytes(msgspec.json.encode(calibration))


def folder() -> Path:
    return home() / "readouts"


def _path(checkpoint: Checkpoint) -> Path:
    return folder() / f"{checkpoint.digest}.json"
