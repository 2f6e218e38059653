"""What the speed benchmark's parts share: a worker under real Pi, a stopwatch on it, and a scale."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil

from deploy.image import HARDENED
from deploy.shell import attempt
from verify.harness import container
from verify.harness.pi import Options, Pi
from verify.harness.provider import Provider, Reply, Request

PROMPTS = 120
PROMPTS_PER_COMPACTION = 10  # often enough that the allowance never silences recall
PAUSE_SECONDS = 0.05
LONG = 1800.0
NO_LAYA = {"PI_SESSION_MEMORY_STAND_IN": "", "PI_SESSION_MEMORY_LAYA_CHECKPOINT": os.devnull}


@dataclass(frozen=True)
class Worker:
    """The container of `image`, or with none a local worker."""

    env: Mapping[str, str]
    image: str = ""

    def cli(self, *options: str) -> list[str]:
        """`options` are podman's."""
        contained = self.image and [container.podman_path(), *HARDENED, *options, self.image]
        return contained or [sys.executable, "-m", "pi_session_memory"]

    @contextmanager
    def pi(self, provider: Provider, home: Path, session: Path | None = None) -> Iterator[Pi]:
        options = container.pi_options(self.image, home) if self.image else Options(home=home, env=self.env)
        stopwatch = Path(__file__).with_name("stopwatch.ts")
        with Pi(provider, replace(options, config={}, session=session, memory=False, extensions=[stopwatch])) as pi:
            yield pi

    def megabytes(self, pi: Pi, *, laya: bool = False) -> float:
        """The worker's resident memory, and with `laya` its child's too."""
        if self.image:
            pid = attempt("podman", "inspect", "--format", "{{.State.Pid}}", container.started(pi.home)[-1]).stdout
            top = [psutil.Process(int(pid))]
        else:
            top = psutil.Process(pi.pid).children()
        total = 0
        for process in [*top, *(child for it in top if laya for child in it.children(recursive=True))]:
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total / 1e6


@dataclass(frozen=True)
class Progress:
    """What has caught up, by `/memory status`."""

    terms: bool
    vectors: bool
    notes: bool
    laya: bool  # whether any gate is trusted
    cache_megabytes: float


def progress(pi: Pi, others: int = 0) -> Progress:
    """`others` is the number of stored sessions to expect."""
    status = pi.command("/memory")

    def numbers(pattern: str) -> list[str]:
        return [found.replace(",", "") for found in re.findall(pattern, status)]

    terms = numbers(r"([\d,]+) queued") == ["0"] and numbers(r"([\d,]+) of [\d,]+ others indexed") == [str(others)]
    vectors = "loading" not in status and numbers(r"([\d,]+) of [\d,]+ embedded") == numbers(r"of ([\d,]+) embedded")
    unread, size = numbers(r"([\d,]+) messages not read"), numbers(r"Cache: ([\d.,]+) MB")
    formed = bool(unread) and int(unread[0]) <= 4 * PROMPTS_PER_COMPACTION
    return Progress(terms, terms and vectors, formed, "Trusted gates: none" not in status, sum(map(float, size)))


@dataclass(frozen=True)
class Delays:
    """In milliseconds."""

    prompts: list[float]
    quiet: list[float]  # ordinary tool results that brought nothing
    reminders: list[float]
    blocks: int

    HEADING = "prompt p50    p95  just compacted p50  the rest p95   blocks  quiet result p50    p95  reminder p95 (n)"

    def __str__(self) -> str:
        prompts, quiet = (np.percentile(times, [50, 95]) for times in (self.prompts, self.quiet))
        first = np.arange(len(self.prompts)) % PROMPTS_PER_COMPACTION == 0
        compacted = np.median(np.compress(first, self.prompts))
        rest = np.percentile(np.compress(~first, self.prompts), 95)
        reminders = f"{np.percentile(self.reminders, 95):.1f}" if self.reminders else "-"
        return (
            f"{prompts[0]:10.1f} {prompts[1]:6.1f} {compacted:19.1f} {rest:13.1f}"
            f" {self.blocks:4}/{len(self.prompts):<3} {quiet[0]:17.2f} {quiet[1]:6.2f}"
            f" {reminders:>13} ({len(self.reminders)})"
        )


class Run:
    """A provider's script. Each prompt gets a command that prints a real result; every third then gets a failure."""

    def __init__(self, prompts: Sequence[str], results: Sequence[Path], failures: Sequence[Path]) -> None:
        self.prompts, self._results, self._failures = prompts, results, failures
        self._commands: list[str] = []

    def __call__(self, request: Request) -> Reply | None:
        wanted = request.is_turn and self._commands
        return Reply(calls=[("bash", {"command": self._commands.pop(0)})]) if wanted else None

    def delays(self, pi: Pi, going: Callable[[], bool] = lambda: True) -> Delays:
        pi.command("/stopwatch")
        before = len(pi.entries("projection"))
        for number, prompt in enumerate(self.prompts):
            if number % PROMPTS_PER_COMPACTION == 0:
                if number and not going():
                    break
                pi.compact()
            self._commands = [f"cat '{self._results[number % len(self._results)]}'"]
            self._commands += [f"cat '{self._failures[number // 3 % len(self._failures)]}'; false"] * (number % 3 == 0)
            pi.prompt(prompt)
            time.sleep(PAUSE_SECONDS)
        times = json.loads(pi.command("/stopwatch"))
        return Delays(
            [ms for kind, ms in times if kind == "prompt"],
            [ms for (last, _), (kind, ms) in pairwise(times) if (last, kind) == ("prompt", "result")],
            [ms for kind, ms in times if kind == "reminder"],
            sum(entry["data"]["kind"] == "block" for entry in pi.entries("projection")[before:]),
        )


def first_request(pi: Pi, prompt: str, start: float) -> tuple[float, bool]:
    """The seconds from `start` until the provider has it, and whether it held a block."""
    seconds = pi.prompt(prompt).received - start
    return seconds, any(entry["data"]["kind"] == "block" for entry in pi.entries("projection"))


def pi_alone(prompt: str, session: Path | None = None) -> float:
    """The same without our extension."""
    with Provider() as provider:
        start = time.perf_counter()
        with Pi(provider, Options(session=session, memory=False)) as bare:
            return bare.prompt(prompt).received - start


def timed(argv: Sequence[str], runs: int, stdin: Path = Path(os.devnull), **env: str) -> tuple[float, float]:
    """The median wall time, and the peak megabytes of the process itself, which for podman is only the client."""
    seconds, peak = [], 0
    for _ in range(runs):
        with stdin.open("rb") as file:
            start = time.perf_counter()
            with subprocess.Popen(argv, stdin=file, stdout=subprocess.DEVNULL, env=os.environ | env) as process:
                while process.poll() is None:
                    with suppress(psutil.Error):
                        peak = max(peak, psutil.Process(process.pid).memory_info().rss)
                    time.sleep(0.005)
            seconds.append(time.perf_counter() - start)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, argv)
    return statistics.median(seconds), peak / 1e6
