"""What memory costs in one long session."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from verify.bench.sessions import write_session
from verify.bench.speed_rig import LONG, Delays, Run, Worker, first_request, pi_alone, progress, timed
from verify.harness import container
from verify.harness.pi import Pi, until
from verify.harness.provider import Provider

QUESTION = "why did the type check fail after the refactoring?"
COMMANDS = {
    "--help": ["--help"],
    "recall": ["recall", "-", QUESTION],
    "search": ["search", "-", QUESTION],
    "hydrate": ["hydrate", "-", "00000001"],
    "notes": ["notes", "-"],
    "trace": ["trace", "-"],
}


class OneSession:
    def __init__(self, worker: Worker, sessions: Path, run: Run, scratch: Path) -> None:
        self._worker, self._run, self._scratch = worker, run, scratch
        self._all = sorted(sessions.glob("*.jsonl"), key=lambda path: -path.stat().st_size)
        self._megabyte = min(self._all, key=lambda path: abs(path.stat().st_size - 1e6))

    def prompts(self) -> None:
        print(f"  {'ms that Pi waits':42}{Delays.HEADING}")
        for entries, sources in ((1_000, [self._megabyte]), (10_000, self._all)):
            with self._pi(self._session(sources, entries)) as pi:
                pi.prompt("ok")
                until(lambda: progress(pi).terms, "the terms", LONG)
                delays = self._run.delays(pi, lambda: not progress(pi).vectors)
                print(f"  {f'{entries:,} entries, embedding':42}{delays}")
                until(lambda: progress(pi).vectors, "the vectors", LONG)
                busy = ", Laya busy" if (now := progress(pi)).laya and not now.notes else ""
                print(f"  {f'{entries:,} entries, index complete{busy}':42}{self._run.delays(pi)}")

    def resume(self) -> None:
        for copies in (1,) if self._worker.image else (1, 10):
            session = self._session(self._all[:1], copies=copies)
            size, alone, start = session.stat().st_size / 1e6, pi_alone("ok", session), time.perf_counter()
            with self._pi(session) as pi:
                first, sent = first_request(pi, QUESTION, start)
                until(lambda: progress(pi).vectors, "the vectors", LONG)
                print(
                    f"  Resume {size:.1f} MB: first request at {first:.2f} s with {'a' if sent else 'NO'} block "
                    f"(Pi alone {alone:.2f} s); fully embedded at {time.perf_counter() - start:.1f} s"
                )

    def formation(self, sizes: Sequence[int] = (1_000, 10_000)) -> None:
        for entries in sizes:
            with self._pi(self._session([self._megabyte], entries)) as pi:
                pi.prompt("ok")  # a session that was only opened gets no notes
                start, formed, peak = time.perf_counter(), 0.0, 0.0
                while not ((now := progress(pi)).vectors and now.notes):
                    formed = formed if now.notes else time.perf_counter() - start
                    peak = max(peak, self._worker.megabytes(pi, laya=True))
                    time.sleep(0.2)
                time.sleep(1.5)  # the worker sheds memory once it is idle
                print(
                    f"  {entries:,} entries{', with Laya' * now.laya}: formation {formed:.1f} s "
                    f"for {len(pi.entries('observation'))} notes; "
                    f"peak {peak:.0f} MB, then {self._worker.megabytes(pi):.0f} MB in the idle worker"
                )

    def commands(self) -> None:
        """Sessions go in on stdin, as they do for the container."""
        print(f"  {'seconds (peak MB)':24}" + "".join(f"{name:>14}" for name in COMMANDS))
        for source, copies in ((self._megabyte, 1), (self._all[0], 1), (self._all[0], 10)):
            session, line = self._session([source], copies=copies), ""
            for args in COMMANDS.values():
                seconds, peak = timed([*self._worker.cli(), *args], 3 if copies == 1 else 1, session)
                line += (f"{seconds:.2f}" if self._worker.image else f"{seconds:.2f} ({peak:.0f})").rjust(14)
            print(f"  {f'{session.stat().st_size / 1e6:.1f} MB':24}{line}")

    def _session(self, sources: Sequence[Path], entries: int | None = None, copies: int = 1) -> Path:
        """Each in a folder of its own, which is its project."""
        return write_session(Path(tempfile.mkdtemp(dir=self._scratch), "session.jsonl"), sources, entries, copies)

    @contextmanager
    def _pi(self, session: Path) -> Iterator[Pi]:
        home = session.with_name("home")
        try:
            with Provider(self._run) as provider, self._worker.pi(provider, home, session) as pi:
                yield pi
        finally:
            container.remove_volumes(home)
