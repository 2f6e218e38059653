"""Fitting every gate's readout to a checkpoint, on the project's labelled examples."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec
import numpy as np
from tqdm import tqdm

from pi_session_memory.notes.gates.features import features
from pi_session_memory.notes.gates.questions import GATES
from pi_session_memory.notes.gates.readouts import EXAMPLES, Calibration, Example, Scores, recipe

if TYPE_CHECKING:
    from pi_session_memory.models.linear import Kernel


class _Labelled(msgspec.Struct):
    label: bool
    split: Literal["fit", "test"]


def examples(gate: str) -> Iterator[Example]:
    for line in (EXAMPLES / f"{gate}.jsonl").read_bytes().splitlines():
        labelled = msgspec.json.decode(line, type=_Labelled)
        yield Example(msgspec.json.decode(line, type=GATES[gate]), labelled.label, labelled.split == "test")


def calibrate(folder: Path, kernel: "Kernel") -> Calibration:
    """`folder` holds a checkpoint that has been checked. Shows its progress on stderr."""
    from pi_session_memory.notes.gates.engine import Engine
    from pi_session_memory.notes.gates.fitting import AIMS, fit_readout

    engine, readouts = Engine(folder, kernel), {}
    for gate in GATES:
        labelled = list(examples(gate))
        questions = [example.question for example in labelled]
        read = dict(tqdm(engine.read_all(questions), f"Calibrating {gate}", len(questions), mininterval=2, smoothing=0))
        rows = np.array([features(question, read[place]) for place, question in enumerate(questions)])
        readouts[gate] = fit_readout(AIMS[gate], labelled, rows)
    return Calibration(recipe(), readouts)


def table(calibration: Calibration) -> str:
    def cell(of: Scores) -> str:
        return f"{of.auc:.3f} {of.precision:.2f} {of.recall:.2f}"

    rows = [("gate", "base rate", "default", "cross-validated", "held out", "threshold", "trusted")]
    for gate, one in calibration.readouts.items():
        figures = (cell(one.default), cell(one.validated), cell(one.tested), f"{one.threshold:.2f}")
        rows.append((gate, f"{one.base_rate:.2f}", *figures, "yes" if one.trusted else "no"))
    lines = ["{:11}{:11}{:18}{:18}{:18}{:11}{}".format(*row) for row in rows]
    return "\n".join(
        [*lines, "Each triple is AUC, precision at the base rate, and recall, on model-labelled examples."]
    )
