"""Laya as published, which our engine is measured against."""

import math
import shutil
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from pi_session_memory.models.checkpoint import WEIGHTS
from pi_session_memory.notes.gates.features import Reading, tapped_layers
from pi_session_memory.notes.gates.questions import Question, gate_of
from pi_session_memory.notes.gates.wording import WORDINGS, spans


class Gap(msgspec.Struct, frozen=True):
    """How far our engine is from stock Laya, in the two things that a readout sees."""

    probability: float  # the difference in Laya's own answer
    state: float  # the relative error of the hidden state

    def worst(self, other: "Gap") -> "Gap":
        return Gap(max(self.probability, other.probability), max(self.state, other.state))


class Reference(msgspec.Struct, frozen=True):
    """What stock Laya makes of one question."""

    probability: float  # as `system_one` returns it
    temperature: float  # what Laya divides its logits by
    reading: Reading

    def gap(self, ours: Reading) -> Gap:
        probability = 0.5 + math.tanh(ours.answer / self.temperature / 2) / 2
        state = np.linalg.norm(ours.hidden - self.reading.hidden) / np.linalg.norm(self.reading.hidden)
        differences = np.nan_to_num([abs(probability - self.probability), state], nan=1.0)
        return Gap(*map(float, differences))


class Stock:
    def __init__(self, folder: Path) -> None:
        from laya.agent import Agent

        # Loading may rewrite the tokenizer's config, which is pinned, and warns of temperatures that we do not use.
        with tempfile.TemporaryDirectory() as temporary, warnings.catch_warnings(action="ignore"):
            copy = shutil.copytree(
                folder, Path(temporary, "copy"), ignore=shutil.ignore_patterns(WEIGHTS), copy_function=shutil.copyfile
            )
            copy.chmod(0o700)
            (copy / WEIGHTS).symlink_to((folder / WEIGHTS).absolute())
            self._agent = Agent(str(copy), device="cpu")
        self._folder = folder

    def probability(self, question: Question) -> float:
        wording = WORDINGS[gate_of(question)]
        criteria = {"false": wording.no, "true": wording.yes}
        asked = {"type": "noul", "instructions": wording.instructions, "criteria": criteria}
        return float(self._agent.system_one("".join(spans(question)), {"gate": asked})["answers"]["gate"]["noul"])

    def reader(self) -> Callable[[Question], Reference]:
        """Adds hooks that copy out what our readouts see."""
        from laya.common import QTYPES, temp_bucket

        from pi_session_memory.notes.gates.engine import Sequencer, reading

        agent, kind = self._agent, QTYPES["noul"]
        temperature = agent.temperature_by_options.get(temp_bucket(kind, 2), agent.temperature[kind])
        sequencer, layers = Sequencer(self._folder), agent.model.encoder.layers
        outputs: list[Any] = []
        for module in [*(layers[number - 1] for number in tapped_layers(len(layers))), agent.model]:
            module.register_forward_hook(lambda _, given, out: outputs.append(out[0] if type(out) is tuple else out))

        def read(question: Question) -> Reference:
            outputs.clear()
            probability = self.probability(question)
            *hidden, logits = (output[0] for output in outputs)
            return Reference(probability, temperature, reading(sequencer.tokens(question), logits, hidden))

        return read
