"""Choosing the engine's kernel for a checkpoint: the fastest that stays close to stock Laya on every probe."""

import hashlib
import random
from importlib.metadata import version
from pathlib import Path

import msgspec
from tqdm import tqdm

from pi_session_memory.errors import ModelError
from pi_session_memory.models import linear, network
from pi_session_memory.models.checkpoint import Checkpoint
from pi_session_memory.notes.gates import readouts
from pi_session_memory.notes.gates.calibration import examples
from pi_session_memory.notes.gates.engine import Engine
from pi_session_memory.notes.gates.questions import GATES, Question
from pi_session_memory.notes.gates.stock import Gap, Reference, Stock

BOUND = 0.05
PROBES = 300
# Kernels that compute in fp32 do not round, so a few probes show that they compute what stock does.
_EXACT_PROBES = 20


class Choice(msgspec.Struct, frozen=True):
    conditions: str
    kernel: linear.Kernel
    probes: int
    gap: Gap  # the worst on any probe

    def __str__(self) -> str:
        return (
            f"{self.kernel}; on {self.probes} probes, Laya's probability is at worst {self.gap.probability:.4f} "
            f"from stock's, and its state {self.gap.state:.2%}"
        )


def shuffled_examples() -> list[Question]:
    """The first PROBES of them are the probes."""
    questions = [example.question for gate in GATES for example in examples(gate)]
    return random.Random(0).sample(questions, len(questions))


def is_close(gap: Gap) -> bool:
    return max(gap.probability, gap.state) <= BOUND


def chosen(checkpoint: Checkpoint) -> linear.Kernel:
    """The fastest kernel that may run here. An image is built on one CPU and may run on another."""
    choice = _load(checkpoint)
    return next(kernel for kernel in linear.kernels() if kernel in linear.EXACT or (choice and choice.kernel == kernel))


def choose(checkpoint: Checkpoint) -> Choice:
    """Measure, unless that was done under these same conditions. Shows its progress on stderr."""
    conditions, stored = _conditions(), _load(checkpoint)
    if stored and stored.conditions == conditions:
        return stored
    kernels = linear.kernels()
    probes = shuffled_examples()[: _EXACT_PROBES if kernels[0] in linear.EXACT else PROBES]
    references = _references(checkpoint.folder, probes)
    for kernel in kernels:
        asked = probes[:_EXACT_PROBES] if kernel in linear.EXACT else probes
        gap = _worst_gap(checkpoint.folder, kernel, asked, references)
        if is_close(gap):
            choice = Choice(conditions, kernel, len(asked), gap)
            _path(checkpoint).write_bytes(msgspec.json.encode(choice))
            return choice
    raise ModelError(f"no kernel of our engine is within {BOUND} of stock Laya on {checkpoint.label}")


def _references(folder: Path, probes: list[Question]) -> list[Reference]:
    return list(map(Stock(folder).reader(), tqdm(probes, "Asking stock Laya", mininterval=2)))


def _worst_gap(folder: Path, kernel: linear.Kernel, probes: list[Question], references: list[Reference]) -> Gap:
    """Stops at the first probe that is out of bounds."""
    engine, worst = Engine(folder, kernel), Gap(0, 0)
    for probe, reference in zip(tqdm(probes, f"Trying the {kernel} kernel", mininterval=2), references, strict=False):
        worst = worst.worst(reference.gap(engine.read(probe)))
        if not is_close(worst):
            break
    return worst


def _conditions() -> str:
    """A hash of all that the choice depends on, the checkpoint aside."""
    code = [Path(str(module.__file__)).read_text("utf-8") for module in (linear, network)]
    return hashlib.sha256(
        msgspec.json.encode([readouts.recipe(), code, version("torch"), linear.kernels()])
    ).hexdigest()


def _load(checkpoint: Checkpoint) -> Choice | None:
    try:
        return msgspec.json.decode(_path(checkpoint).read_bytes(), type=Choice)
    except (OSError, ValueError):
        return None


def _path(checkpoint: Checkpoint) -> Path:
    return readouts.folder() / f"{checkpoint.digest}.kernel"
