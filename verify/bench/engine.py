"""Our Laya engine beside stock `system_one`, on the checkpoint that the environment selects and `setup` calibrated.

This file imports nothing else from verify/, so that it can run alone inside the image.
"""

import json
import os
import random
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pi_session_memory.errors import ModelError
from pi_session_memory.models.checkpoint import Checkpoint, check_checkpoint, selected
from pi_session_memory.models.runtime import tune_runtime
from pi_session_memory.notes.gates import readouts
from pi_session_memory.notes.gates.calibration import examples, table
from pi_session_memory.notes.gates.features import Reading, tapped_layers, verdict
from pi_session_memory.notes.gates.judge import Judge
from pi_session_memory.notes.gates.questions import GATES, Keep, Question, Supersede, gate_of
from pi_session_memory.notes.gates.wording import PIECE_BYTES, WORDINGS, spans

LENGTHS = (130, 320, 800)
REPEATS = 3
AVX2_ONLY = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
}
_RULE = Keep("Never edit the generated folder by hand.")


class Stock:
    """Laya as published. `reader` adds hooks that copy out what our readouts see."""

    def __init__(self, folder: Path) -> None:
        from laya.agent import Agent

        self.agent = Agent(str(folder), device="cpu")
        self._folder = folder

    def answer(self, question: Question) -> dict[str, Any]:
        wording = WORDINGS[gate_of(question)]
        criteria = {"false": wording.no, "true": wording.yes}
        asked = {"type": "noul", "instructions": wording.instructions, "criteria": criteria}
        return dict(self.agent.system_one("".join(spans(question)), {"gate": asked}))

    def reader(self) -> Callable[[Question], Reading]:
        from pi_session_memory.notes.gates.engine import Sequencer, reading

        sequencer, layers = Sequencer(self._folder), self.agent.model.encoder.layers
        outputs: list[Any] = []
        for module in [*(layers[number - 1] for number in tapped_layers(len(layers))), self.agent.model]:
            module.register_forward_hook(lambda _, given, out: outputs.append(out[0] if type(out) is tuple else out))

        def read(question: Question) -> Reading:
            outputs.clear()
            self.answer(question)
            *hidden, logits = (output[0] for output in outputs)
            return reading(sequencer.tokens(question), logits, hidden)

        return read


@dataclass(frozen=True)
class Agreement:
    inputs: int
    same_verdict: int
    hidden_error: float  # the worst relative error of the state that the readouts see
    marker_errors: list[float]  # for each input, of the state that Laya scores its answer from, after its head

    @property
    def holds(self) -> bool:
        """The markers count by their median: on a few inputs, the encoder amplifies bf16's rounding there."""
        error = max(self.hidden_error, statistics.median(self.marker_errors))
        return self.same_verdict >= 0.99 * self.inputs and error <= 0.05

    def __str__(self) -> str:
        return (
            f"Same verdict as stock on {self.same_verdict} of {self.inputs} inputs. Relative error of the readouts' "
            f"hidden state: worst {self.hidden_error:.3f}. At the answer's markers: "
            f"median {statistics.median(self.marker_errors):.3f}, worst {max(self.marker_errors):.3f}, "
            f"over 0.05 on {sum(error > 0.05 for error in self.marker_errors)} inputs"
        )


def gates_table() -> str:
    checkpoint, calibration = _calibrated()
    return f"{checkpoint.label}\n{table(calibration)}"


def agreement(inputs: int = 300) -> Agreement:
    """On a seeded sample of all gates' examples. Loads both models into this process."""
    checkpoint, calibration = _calibrated()
    from pi_session_memory.notes.gates.engine import Engine

    engine, stock = Engine(checkpoint.folder), Stock(checkpoint.folder)
    markers: list[Any] = []
    for model in (engine.model, stock.agent.model):
        model.get_submodule("scorer").register_forward_pre_hook(lambda _, given: markers.append(given[0].numpy()))
    questions = random.Random(0).sample([one.question for gate in GATES for one in examples(gate)], inputs)
    same, hidden_error, marker_errors, read_stock = 0, 0.0, [], stock.reader()
    for question in questions:
        ours, theirs, readout = engine.read(question), read_stock(question), calibration.readouts[gate_of(question)]
        mine, reference = verdict(readout, question, ours), verdict(readout, question, theirs)
        same += (mine.accepted, mine.by) == (reference.accepted, reference.by)
        hidden_error = max(hidden_error, _error(ours.hidden, theirs.hidden))
        marker_errors.append(_error(*markers[-2:]))
    return Agreement(inputs, same, hidden_error, marker_errors)


def stock_decision_seconds(tokens: int) -> float:
    return float(_probe("stock", tokens)["seconds"][0])


def main() -> None:
    status = Judge().status()
    if "keep" not in status.trusted:
        print(f"Skipped Laya, whose state is {status.state}: {status.detail or 'the keep gate is not trusted'}")
        return
    print(f"{status.code}\n{gates_table()}\n\n{'':44}{'stock':>8}{'ours':>8}{'ratio':>8}")
    [stock, ours] = [[_probe(f"{side}-start") for _ in range(3)] for side in ("stock", "ours")]
    _row("Start to first verdict, s", *(statistics.median(run["first"] for run in runs) for runs in (stock, ours)))
    _row("Peak memory of Laya's process, GB", _probe("stock-memory")["peak"], _probe("ours-memory")["peak"])
    for name, env in (("this CPU", {}), ("AVX2 only", AVX2_ONLY)):
        if env and os.uname().machine != "x86_64":
            continue
        theirs, mine = (_probe(side, *LENGTHS, env=env) for side in ("stock", "ours"))
        for row in zip(LENGTHS, theirs["seconds"], mine["seconds"], strict=True):
            _row(f"{row[0]} tokens, {name} ({mine['kernel']} kernel), s", *row[1:])
    print(agreement())


def _row(name: str, stock: float, ours: float) -> None:
    print(f"{name:44}{stock:8.2f}{ours:8.2f}{stock / ours:7.1f}x", flush=True)


def _calibrated() -> tuple[Checkpoint, readouts.Calibration]:
    checkpoint = check_checkpoint()
    if calibration := readouts.load(checkpoint):
        return checkpoint, calibration
    raise ModelError(f"{checkpoint.label} has no readouts; run `pi-session-memory setup`")


def _error(ours: Any, theirs: Any) -> float:
    return float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))


def _probe(name: str, *lengths: int, env: Mapping[str, str] | None = None) -> Any:
    """Each measurement has a new process, so that neither side gains from the other's imports or settings."""
    command = [sys.executable, "-P", __file__, name, str(time.time()), *map(str, lengths)]
    done = subprocess.run(command, env={**os.environ, **(env or {})}, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def _measure(name: str, started: float, lengths: list[int]) -> dict[str, object]:
    folder = selected().folder
    if name == "ours":
        tune_runtime()
        from pi_session_memory.models.linear import kernel
        from pi_session_memory.notes.gates.engine import Engine

        return {"seconds": _timed(Engine(folder).read, folder, lengths), "kernel": kernel()}
    if name == "stock":
        return {"seconds": _timed(Stock(folder).answer, folder, lengths)}
    asked = _workload() if name.endswith("memory") else []
    if name.startswith("stock"):
        stock = Stock(folder)
        for question in [_RULE, *asked[-1:]]:
            stock.answer(question)
        return {"first": time.time() - started, "peak": _peak(resource.RUSAGE_SELF)}
    with closing(Judge()) as judge:
        if judge.judge(_RULE).by != "laya":
            raise ModelError(f"Laya gave no verdict: {judge.status().detail}")
        first = time.time() - started
        for question in asked:
            judge.judge(question)
    return {"first": first, "peak": _peak(resource.RUSAGE_CHILDREN)}


def _workload() -> list[Question]:
    """Many lengths, since each has its own kernels, and last the most tokens that a piece can hold."""
    dense = "".join(map(chr, range(0x10300, 0x10300 + PIECE_BYTES // 4)))
    return [*(Keep("go " * words) for words in range(1, 130, 3)), Keep(dense), Supersede(dense, dense)]


def _peak(who: int) -> float:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def _timed(ask: Callable[[Question], object], folder: Path, lengths: list[int]) -> list[float]:
    from pi_session_memory.notes.gates.engine import Sequencer

    sequencer = Sequencer(folder)
    prose = sequencer(" ".join(spans(one.question)[0] for one in examples("keep")), False)["input_ids"]
    overhead = len(sequencer.tokens(Keep("")).ids)
    medians = []
    for length in lengths:
        question, seconds = Keep(sequencer.tokenizer.decode(prose[: length - overhead])), []
        for _ in range(1 + REPEATS):
            start = time.perf_counter()
            ask(question)
            seconds.append(time.perf_counter() - start)
        medians.append(statistics.median(seconds[1:]))
    return medians


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(_measure(sys.argv[1], float(sys.argv[2]), list(map(int, sys.argv[3:])))))
    else:
        main()
