"""What memory costs across a project's sessions."""

import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from deploy.image import HARDENED
from deploy.shell import Stop
from pi_session_memory.cli.opening import cache_of
from verify.bench.sessions import PROJECTS, real_sessions
from verify.bench.speed_cache import Kept
from verify.bench.speed_rig import LONG, Delays, Run, Worker, first_request, pi_alone, progress, timed
from verify.harness import container
from verify.harness.pi import Pi, PiError, until
from verify.harness.provider import Provider

REST_SECONDS = 1.5
WARM_SECONDS = 60  # a cache that takes longer to be complete is being rebuilt
# The empty cache's write-ahead log would otherwise be played over the copy.
_COPY = """import pathlib, shutil, sys
for old in pathlib.Path("/cache").iterdir():
    old.unlink()
shutil.copyfileobj(sys.stdin.buffer, open(sys.argv[1], "wb"))"""


def first_sight(worker: Worker, projects: Path, scratch: Path) -> None:
    """Each real project with no cache, from the start of Pi."""
    for name in PROJECTS[:1] if worker.image else PROJECTS:
        sources = real_sessions(projects, [name])
        project = Kept(Path(tempfile.mkdtemp(dir=scratch)), sources, len(sources))
        start = time.perf_counter()
        with _tidied(worker, project), Provider() as provider, worker.pi(provider, project.home) as pi:
            until(lambda: progress(pi, project.count).terms, "the terms", LONG)  # noqa: B023
            terms = time.perf_counter() - start
            while not progress(pi, project.count).vectors:
                time.sleep(0.25)
            complete = time.perf_counter() - start
            time.sleep(0.25)  # for the write-ahead log to be folded in
            print(
                f"  First sight of {name} ({project.megabytes:.1f} MB): searchable by terms at {terms:.1f} s, "
                f"complete at {complete:.1f} s; cache {progress(pi, project.count).cache_megabytes:.1f} MB"
            )


def warm(worker: Worker, projects: Sequence[Kept], run: Run, questions: Sequence[str]) -> None:
    """With a complete cache, and a start for each of `questions`. Growth is between the last two projects."""
    print(f"  {'ms that Pi waits':42}{Delays.HEADING}")
    figures = []
    for project in projects:
        with _tidied(worker, project):
            _put_cache(worker, project)
            starts = [_start(worker, project, question) for question in questions]
            others = project.count + len(starts)
            with Provider(run) as provider, worker.pi(provider, project.home) as pi:
                pi.prompt("ok")
                _require_warm(pi, others)
                delays = run.delays(pi)
                print(f"  {f'{project.count:,} sessions, {project.megabytes:.0f} MB':42}{delays}")
                until(lambda: progress(pi, others).vectors, "the vectors", LONG)  # noqa: B023
                time.sleep(REST_SECONDS)
                idle, cache = worker.megabytes(pi), progress(pi).cache_megabytes
            figures.append(
                {
                    "session files, MB": project.megabytes,
                    "cache, MB": cache,
                    "idle worker, MB": idle,
                    "prompt p95, ms": float(np.percentile(delays.prompts, 95)),
                    "first request, s over Pi alone": statistics.median(seconds for seconds, _ in starts),
                    f"  of {len(starts)}, with a block": sum(sent for _, sent in starts),
                    "CLI search, s": _search(worker, project, questions[0]),
                }
            )
    print(f"  {'sessions':32}" + "".join(f"{it.count:10,}" for it in projects) + "    growth")
    for name, last in figures[-1].items():
        growth = f"{last / figures[-2][name]:9.1f}x" if isinstance(last, float) and figures[1:] else ""
        print(f"  {name:32}" + "".join(f"{round(it[name], 2):10g}" for it in figures) + growth)


@contextmanager
def _tidied(worker: Worker, project: Kept) -> Iterator[None]:
    project.tidy()
    try:
        yield
    finally:
        container.remove_volumes(project.home)
        project.tidy()


def _put_cache(worker: Worker, project: Kept) -> None:
    """Where the extension keeps it, which one start with no sessions in sight shows."""
    hidden = project.sessions.rename(project.home / "hidden")
    try:
        with Provider() as provider, worker.pi(provider, project.home) as pi:
            until(lambda: progress(pi).cache_megabytes, "an empty cache")
    finally:
        hidden.rename(project.sessions)
    if worker.image:
        _copy_to_volume(worker, project, *container.volumes(project.home))
    else:
        (folder,) = (project.agent_folder / "pi-session-memory" / "cache").iterdir()
        shutil.rmtree(folder)
        shutil.copytree(project.cache, folder)


def _copy_to_volume(worker: Worker, project: Kept, volume: str) -> None:
    (file,) = project.cache.glob("*.sqlite")
    argv = ["podman", *HARDENED, "--volume", f"{volume}:/cache", "--entrypoint", "python", worker.image]
    with file.open("rb") as data:
        subprocess.run([*argv, "-c", _COPY, f"/cache/{file.name}"], stdin=data, check=True)


def _require_warm(pi: Pi, others: int) -> None:
    try:
        until(lambda: progress(pi, others).vectors, "a warm cache", WARM_SECONDS)
    except PiError:
        raise Stop(f"the cache is not warm; is the worker built from this code?\n{pi.command('/memory')}") from None


def _start(worker: Worker, project: Kept, question: str) -> tuple[float, bool]:
    """Each start finds the session of the one before, as a user's does."""
    alone, start = pi_alone(question), time.perf_counter()
    with Provider() as provider, worker.pi(provider, project.home) as pi:
        seconds, sent = first_request(pi, question, start)
    return seconds - alone, sent


def _search(worker: Worker, project: Kept, question: str) -> float:
    """The container has no folder to search, since nothing of the host's is mounted."""
    if worker.image:
        return float("nan")
    home = project.agent_folder / "pi-session-memory"
    shutil.copytree(project.cache, home / "folders" / cache_of(project.sessions).name)
    argv = [*worker.cli(), "search", str(project.sessions), question]
    return timed(argv, 5, PI_SESSION_MEMORY_HOME=str(home))[0]
