"""What memory costs in time and space, through each interface that users call: Pi, the container and the CLI."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from deploy.image import HARDENED
from pi_session_memory.models.files import fetch
from pi_session_memory.models.home import home
from pi_session_memory.models.pins import PINS
from pi_session_memory.notes.gates.judge import Judge
from verify.bench.sessions import write_session
from verify.harness import container
from verify.harness.pi import Options, Pi, until
from verify.harness.provider import Provider, Reply, Request

CLI = [sys.executable, "-m", "pi_session_memory"]
PROMPTS = 120
PROMPTS_PER_COMPACTION = 10  # often enough that the allowance never silences recall
PAUSE_SECONDS = 0.05
LONG = 1800.0
NO_LAYA = {"PI_SESSION_MEMORY_STAND_IN": "", "PI_SESSION_MEMORY_LAYA_CHECKPOINT": os.devnull}


class Bench:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self.scratch = scratch
        self.sessions = sorted((folder / "sessions").glob("*.jsonl"), key=lambda path: -path.stat().st_size)
        lines = [line for path in sorted(folder.glob("questions/*.jsonl")) for line in path.read_bytes().splitlines()]
        self.prompts = [json.loads(line)["prompt"] for line in lines][:: max(1, len(lines) // PROMPTS)][:PROMPTS]
        self.megabyte = min(self.sessions, key=lambda path: abs(path.stat().st_size - 1e6))
        self.stock_ms: float | None = None
        self._files = 0

    def session(self, sources: Sequence[Path], entries: int | None = None, copies: int = 1) -> Path:
        self._files += 1
        return write_session(self.scratch / f"s{self._files}.jsonl", sources, entries, copies)

    def pi(self, provider: Provider, options: Options, session: Path) -> Pi:
        stopwatch = Path(__file__).with_name("stopwatch.ts")
        return Pi(provider, replace(options, config={}, session=session, memory=False, extensions=[stopwatch]))

    def delays(self, options: Options) -> None:
        print(f"  {'ms that Pi waits':46} prompt p50    p95   other p95  blocks  under stock Laya")
        for entries in (1_000, 10_000):
            session = self.session([self.megabyte] if entries == 1_000 else self.sessions, entries)
            with Provider(_one_tool_call) as provider, self.pi(provider, options, session) as pi:
                pi.prompt("ok")
                until(lambda: _progress(pi)[0], "the lexical index", LONG)
                self._prompts(pi, f"{entries:,} entries, embedding", lambda: not _progress(pi)[1])
                until(lambda: _progress(pi)[1], "the embeddings", LONG)
                self._prompts(pi, f"{entries:,} entries, index complete", lambda: True)

    def _prompts(self, pi: Pi, title: str, going: Callable[[], bool]) -> None:
        _, embedded, formed = _progress(pi)
        title += ", Laya busy" if embedded and not formed and _uses_laya(pi) else ""
        pi.command("/stopwatch")
        before = len(pi.entries("projection"))
        for number, prompt in enumerate(self.prompts):
            if number % PROMPTS_PER_COMPACTION == 0:
                if number and not going():
                    break
                pi.compact()
            pi.prompt(prompt)
            time.sleep(PAUSE_SECONDS)
        times = json.loads(pi.command("/stopwatch"))
        prompts = [ms for kind, ms in times if kind == "prompt"]
        median, high = np.percentile(prompts, [50, 95])
        other = max(
            np.percentile([ms for kind, ms in times if kind == name], 95)
            for name in ("context_with_system", "message_end")
        )
        blocks = sum(entry["data"]["kind"] == "block" for entry in pi.entries("projection")[before:])
        ratio = f"{self.stock_ms / high:.0f}x" if self.stock_ms else "-"
        print(f"  {title:46} {median:10.1f} {high:6.1f} {other:11.2f} {blocks:3}/{len(prompts):<3} {ratio:>17}")

    def resume(self, options: Options, *sizes: int) -> None:
        for copies in sizes:
            session = self.session(self.sessions[:1], copies=copies)
            size = session.stat().st_size / 1e6
            with Provider() as provider:
                start = time.perf_counter()
                with Pi(provider, Options(session=session, memory=False)) as bare:
                    alone = bare.prompt("ok").received - start
                start = time.perf_counter()
                with self.pi(provider, options, session) as pi:
                    first = pi.prompt(_QUESTION).received - start
                    sent = any(entry["data"]["kind"] == "block" for entry in pi.entries("projection"))
                    until(lambda: _progress(pi)[1], "the embeddings", LONG)
                    embedded = time.perf_counter() - start
            print(
                f"  Resume {size:.1f} MB: first request at {first:.2f} s with {'a' if sent else 'NO'} block "
                f"(Pi alone {alone:.2f} s); fully embedded at {embedded:.1f} s"
            )

    def formation(self, options: Options, *sizes: int) -> None:
        for entries in sizes:
            with Provider() as provider, self.pi(provider, options, self.session([self.megabyte], entries)) as pi:
                start, formed, peak = time.perf_counter(), 0.0, 0.0
                while not all(state := _progress(pi)):
                    formed = formed if state[2] else time.perf_counter() - start
                    peak = max(peak, _megabytes(pi))
                    time.sleep(0.2)
                notes = len(pi.entries("observation"))
                print(
                    f"  {entries:,} entries: formation {formed:.1f} s for {notes} notes; "
                    f"peak {peak:.0f} MB, then {_megabytes(pi, children=False):.0f} MB in the idle worker"
                )

    def commands(self, cli: Sequence[str]) -> None:
        """Sessions go in on stdin, as they do for the container."""
        print(f"  {'seconds (peak MB)':24}" + "".join(f"{name:>14}" for name in _COMMANDS))
        for source, copies in ((self.megabyte, 1), (self.sessions[0], 1), (self.sessions[0], 10)):
            session = self.session([source], copies=copies)
            cells = [_timed([*cli, *args], session, 3 if copies == 1 else 1) for args in _COMMANDS.values()]
            print(f"  {f'{session.stat().st_size / 1e6:.1f} MB':24}" + "".join(f"{cell:>14}" for cell in cells))


_QUESTION = "why did the type check fail after the refactoring?"
_COMMANDS = {
    "--help": ["--help"],
    "recall": ["recall", "-", _QUESTION],
    "search": ["search", "-", _QUESTION],
    "hydrate": ["hydrate", "-", "00000001"],
    "notes": ["notes", "-"],
    "trace": ["trace", "-"],
}


def main(folder: Path) -> None:
    from huggingface_hub.constants import HF_HUB_CACHE

    fetch(PINS.embedder)
    kept = {"HF_HUB_CACHE": HF_HUB_CACHE}
    image = os.environ.get("PI_SESSION_MEMORY_IMAGE", "")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(folder, Path(scratch))
        if Judge().trusts("keep"):
            from verify.bench.engine import stock_decision_seconds

            bench.stock_ms = stock_decision_seconds(280) * 1000
            print(f"One stock Laya decision of 280 tokens ({Judge().status().checkpoint}): {bench.stock_ms:.0f} ms")
        print("A local worker without Laya")
        local = Options(env=kept | NO_LAYA)
        bench.delays(local)
        bench.resume(local, 1, 10)
        bench.formation(local, 1_000, 10_000)
        bench.commands(CLI)
        if bench.stock_ms:
            print("A local worker with Laya")
            bench.formation(Options(env=kept | {"PI_SESSION_MEMORY_HOME": str(home())}), 1_000)
        if not image:
            print("Skipped the container: name an image in PI_SESSION_MEMORY_IMAGE")
            return
        print(f"The container {image}")
        contained = container.pi_options(image, Path(scratch, "home"))
        bench.delays(contained)
        bench.resume(contained, 1)
        bench.commands([container.podman_path(), *HARDENED, image])


def _one_tool_call(request: Request) -> Reply | None:
    wanted = request.is_turn and request.messages[-1]["role"] == "user"
    return Reply(calls=[("read", {"path": os.devnull})]) if wanted else None


def _progress(pi: Pi) -> tuple[bool, bool, bool]:
    """Whether the lexical index, the embeddings and formation have caught up."""
    found = re.search(r"(\d+) queued, (\d+) of (\d+) embedded.*?(\d+) messages not read", pi.command("/memory"), re.S)
    if found is None:
        return False, False, False
    queued, embedded, embeddable, unread = map(int, found.groups())
    return not queued, not queued and embedded >= embeddable > 0, unread <= 4 * PROMPTS_PER_COMPACTION


def _uses_laya(pi: Pi) -> bool:
    return "Trusted gates: none" not in pi.command("/memory")


def _megabytes(pi: Pi, *, children: bool = True) -> float:
    total = 0
    for process in psutil.Process(pi.pid).children(recursive=children):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 1e6


def _timed(argv: Sequence[str], stdin: Path, runs: int) -> str:
    """The median wall time, and the peak memory of the process itself, which for podman is only the client's."""
    seconds, peak = [], 0
    for _ in range(runs):
        with stdin.open("rb") as file:
            start = time.perf_counter()
            with subprocess.Popen(argv, stdin=file, stdout=subprocess.DEVNULL) as process:
                while process.poll() is None:
                    with suppress(psutil.Error):
                        peak = max(peak, psutil.Process(process.pid).memory_info().rss)
                    time.sleep(0.005)
            seconds.append(time.perf_counter() - start)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, argv)
    return f"{statistics.median(seconds):.2f}" + (f" ({peak / 1e6:.0f})" if argv[0] == sys.executable else "")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
