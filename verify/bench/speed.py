"""What memory costs in time and space, through each interface that users call: Pi, the container and the CLI.

`./nox -s bench -- FOLDER speed:NAME,NAME` runs the named parts with the named workers; plain `speed` runs them all.
"""

import json
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from deploy import ROOT
from deploy.shell import Stop
from pi_session_memory.history.reader import read_branch
from pi_session_memory.models.embedder import embedder_folder
from pi_session_memory.models.home import home
from pi_session_memory.notes.gates.judge import Judge
from verify.bench import speed_project
from verify.bench.sessions import PROJECTS, real_sessions
from verify.bench.speed_cache import Kept
from verify.bench.speed_rig import NO_LAYA, PROMPTS, Run, Worker
from verify.bench.speed_session import OneSession

PARTS = ("project", "first-sight", "prompts", "resume", "formation", "commands", "laya")
WORKERS = ("local", "container")
EXTRAS = ("build", "borrow")  # only make the large caches; take other passages' vectors in place of embedding
STARTS = 3
SIZES = (30, 100, 1_000)


def main(folder: Path, *names: str) -> None:
    """`folder` holds recall/ and projects/. What is slow to make is kept in PI_SESSION_MEMORY_BENCH, or build/speed."""
    from huggingface_hub.constants import HF_HUB_CACHE

    if unknown := set(names) - {*PARTS, *WORKERS, *EXTRAS}:
        raise Stop(f"no such part: {', '.join(unknown)}; there are {', '.join((*PARTS, *WORKERS, *EXTRAS))}")
    parts = [part for part in (*PARTS, "build") if part in names] or PARTS
    kinds = [kind for kind in WORKERS if kind in names] or WORKERS
    embedder_folder("english", download=True)
    embedder_folder("multilingual", download=True)
    projects = _large_projects(folder, borrow="borrow" in names) if {"project", "build"} & {*parts} else []
    local = Worker({"HF_HUB_CACHE": HF_HUB_CACHE} | NO_LAYA)
    with tempfile.TemporaryDirectory() as scratch:
        if "local" in kinds and parts != ["build"]:
            print("A local worker, without Laya unless a line says so")
            _measure(local, parts, folder, projects, Path(scratch))
        if "container" in kinds and parts != ["build"]:
            image = os.environ.get("PI_SESSION_MEMORY_IMAGE", "")
            print(f"The container {image}" if image else "Skipped the container: name one in PI_SESSION_MEMORY_IMAGE")
            wanted = [part for part in parts if image and part not in ("formation", "laya")]
            _measure(replace(local, image=image), wanted, folder, projects, Path(scratch))


def _large_projects(folder: Path, *, borrow: bool) -> list[Kept]:
    keep = Path(os.environ.get("PI_SESSION_MEMORY_BENCH") or ROOT / "build" / "speed").resolve()
    projects = [Kept(keep / str(count), real_sessions(folder / "projects"), count) for count in SIZES]
    for project in projects:
        how = project.build(keep / "vectors.sqlite", borrow=borrow and project is projects[-1])
        print(f"The cache of {project.count:,} sessions: {how}", flush=True)
    return projects


def _measure(worker: Worker, parts: Sequence[str], folder: Path, projects: Sequence[Kept], scratch: Path) -> None:
    outputs = _outputs(real_sessions(folder / "projects"), scratch) if {"project", "prompts"} & {*parts} else ([], [])
    asked = Run(_prompts([*(folder / "recall" / "questions").glob("*.jsonl")]), *outputs)
    across = Run(_prompts([folder / "projects" / name / "questions.jsonl" for name in PROJECTS]), *outputs)
    session = partial(OneSession, sessions=folder / "recall" / "sessions", run=asked, scratch=scratch)
    jobs: dict[str, Callable[[], None]] = {
        "project": lambda: speed_project.warm(worker, projects, across, _answerable(folder / "projects")),
        "first-sight": lambda: speed_project.first_sight(worker, folder / "projects", scratch),
        "prompts": session(worker).prompts,
        "resume": session(worker).resume,
        "formation": session(worker).formation,
        "commands": session(worker).commands,
        "laya": lambda: _with_laya(session, worker),
    }
    for part in filter(parts.__contains__, jobs):
        start = time.perf_counter()
        jobs[part]()
        print(f"  ({part} took {time.perf_counter() - start:.0f} s)", flush=True)


def _with_laya(session: Callable[[Worker], OneSession], worker: Worker) -> None:
    if not Judge().trusts("keep"):
        print("  Skipped Laya: it is not set up")
        return
    from verify.bench.engine import stock_decision_seconds

    print(f"  One stock decision of 280 tokens ({Judge().status().checkpoint}): {stock_decision_seconds(280):.2f} s")
    env = {"HF_HUB_CACHE": worker.env["HF_HUB_CACHE"], "PI_SESSION_MEMORY_HOME": str(home())}
    session(Worker(env)).formation([1_000])


def _prompts(files: Sequence[Path]) -> list[str]:
    lines = [line for path in sorted(files) for line in path.read_bytes().splitlines()]
    return [json.loads(line)["prompt"] for line in lines[:: max(1, len(lines) // PROMPTS)][:PROMPTS]]


def _answerable(projects: Path) -> list[str]:
    """A few questions about the past that even the smallest project can answer."""
    held = {entry.id for path in real_sessions(projects)[: SIZES[0]] for entry in read_branch(str(path)).entries}
    asked = map(json.loads, (projects / PROJECTS[0] / "questions.jsonl").read_bytes().splitlines())
    return [it["prompt"] for it in asked if it.get("style") != "task" and held.intersection(it["evidence"])][:STARTS]


def _outputs(sessions: Sequence[Path], scratch: Path) -> tuple[list[Path], list[Path]]:
    """Files that hold real tool results, drawn at random: any that did not fail, and failures."""
    events = (event for path in sessions for entry in read_branch(str(path)).entries for event in entry.events)
    results = [(it.action.outcome == "failed", it.text) for it in events if it.role == "result" and it.action]
    found: tuple[list[Path], list[Path]] = ([], [])
    for number, (failed, text) in enumerate(random.Random(0).sample(results, len(results))):
        if len(found[failed]) < PROMPTS:
            found[failed].append(scratch / f"{number}.txt")
            found[failed][-1].write_text(text, "utf-8")
    return found


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
