"""Fitted readouts as data, kept by checkpoint hash."""

import ast
import hashlib
from functools import cache
from pathlib import Path

import msgspec

from pi_session_memory.models.checkpoint import Checkpoint
from pi_session_memory.models.home import home
from pi_session_memory.notes.gates.questions import GATES, Question

EXAMPLES = Path(__file__).with_name("examples")
_PACKAGE = Path(__file__).parents[2]
# The code between an example and its readout. It is read as text, since some of it takes seconds to import.
_CODE = [
    *(f"notes/gates/{name}.py" for name in ("wording", "engine", "features", "fitting", "defaults")),
    "text/lasting.py",
]


class Example(msgspec.Struct, frozen=True):
    question: Question
    label: bool
    held_out: bool


class Scores(msgspec.Struct, frozen=True):
    auc: float
    precision: float
    recall: float


class Readout(msgspec.Struct, frozen=True):
    weights: list[float]
    bias: float
    threshold: float
    trusted: bool
    base_rate: float  # the share of yeses that p and each precision assume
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
    examples = [(EXAMPLES / f"{gate}.jsonl").read_text("utf-8") for gate in GATES]
    code = [_without_comments((_PACKAGE / name).read_text("utf-8")) for name in _CODE]
    return hashlib.sha256(msgspec.json.encode([examples, code])).hexdigest()


def _without_comments(source: str) -> str:
    """In one layout and with no docstrings, so that only a change to what it does costs a new calibration."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    return ast.unparse(tree)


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
