"""Our Laya engine beside stock `system_one`, on the checkpoint that the environment selects and `setup` calibrated.

This file imports nothing else from verify/, so that it can run alone inside the image.
"""

import json
import os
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

from pi_session_memory.errors import ModelError
from pi_session_memory.models.checkpoint import Checkpoint, check_checkpoint, selected
from pi_session_memory.models.runtime import tune_runtime
from pi_session_memory.notes.gates import readouts
from pi_session_memory.notes.gates.calibration import examples, table
from pi_session_memory.notes.gates.features import verdict
from pi_session_memory.notes.gates.judge import Judge
from pi_session_memory.notes.gates.questions import Keep, Question, Supersede, gate_of
from pi_session_memory.notes.gates.stock import Gap, Stock
from pi_session_memory.notes.gates.wording import PIECE_BYTES, spans

LENGTHS = (130, 320, 800)
REPEATS = 3
AVX2_ONLY = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
}
_RULE = Keep("Never edit the generated folder by hand.")


@dataclass(frozen=True)
class Agreement:
    kernel: str
    inputs: int
    same_verdict: int
    gap: Gap  # the worst on any input
    close: bool

    @property
    def holds(self) -> bool:
        return self.close and self.same_verdict >= 0.99 * self.inputs

    def __str__(self) -> str:
        return (
            f"The {self.kernel} kernel gives stock's verdict on {self.same_verdict} of {self.inputs} inputs. "
            f"At worst, Laya's probability is {self.gap.probability:.4f} from stock's, "
            f"and the readouts' state {self.gap.state:.2%}"
        )


def gates_table() -> str:
    checkpoint, calibration = _calibrated()
    return f"{checkpoint.label}\n{table(calibration)}"


def agreement(inputs: int = 300, *, unseen: bool = False) -> Agreement:
    """On the probes that chose the kernel, or on other examples. Loads both models into this process."""
    checkpoint, calibration = _calibrated()
    from pi_session_memory.notes.gates import kernels
    from pi_session_memory.notes.gates.engine import Engine

    kernel = kernels.chosen(checkpoint)
    engine, read_stock = Engine(checkpoint.folder, kernel), Stock(checkpoint.folder).reader()
    same, gap = 0, Gap(0, 0)
    for question in kernels.shuffled_examples()[kernels.PROBES * unseen :][:inputs]:
        ours, theirs, readout = engine.read(question), read_stock(question), calibration.readouts[gate_of(question)]
        same += verdict(readout, question, ours).accepted == verdict(readout, question, theirs.reading).accepted
        gap = gap.worst(theirs.gap(ours))
    return Agreement(kernel, inputs, same, gap, kernels.is_close(gap))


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
    print(f"On examples that had no part in choosing the kernel:\n{agreement(unseen=True)}")


def _row(name: str, stock: float, ours: float) -> None:
    print(f"{name:44}{stock:8.2f}{ours:8.2f}{stock / ours:7.1f}x", flush=True)


def _calibrated() -> tuple[Checkpoint, readouts.Calibration]:
    checkpoint = check_checkpoint()
    if calibration := readouts.load(checkpoint):
        return checkpoint, calibration
    raise ModelError(f"{checkpoint.label} has no readouts; run `pi-session-memory setup`")


def _probe(name: str, *lengths: int, env: Mapping[str, str] | None = None) -> Any:
    """Each measurement has a new process, so that neither side gains from the other's imports or settings."""
    command = [sys.executable, "-P", __file__, name, str(time.time()), *map(str, lengths)]
    done = subprocess.run(command, env={**os.environ, **(env or {})}, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def _measure(name: str, started: float, lengths: list[int]) -> dict[str, object]:
    folder = selected().folder
    if name == "ours":
        tune_runtime()
        from pi_session_memory.notes.gates.engine import Engine
        from pi_session_memory.notes.gates.kernels import chosen

        kernel = chosen(selected().expected())
        return {"seconds": _timed(Engine(folder, kernel).read, folder, lengths), "kernel": kernel}
    if name == "stock":
        return {"seconds": _timed(Stock(folder).probability, folder, lengths)}
    asked = _workload() if name.endswith("memory") else []
    if name.startswith("stock"):
        stock = Stock(folder)
        for question in [_RULE, *asked[-1:]]:
            stock.probability(question)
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
