"""From the command line's SESSION, a file or a folder, to a library."""

import hashlib
import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from operator import length_hint
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from pi_session_memory.errors import SessionError
from pi_session_memory.history.branch import Branch
from pi_session_memory.history.project import project_at
from pi_session_memory.history.reader import read_branch
from pi_session_memory.index.archive import MOST_BYTES, MOST_SESSIONS, SessionFile
from pi_session_memory.index.library import Library
from pi_session_memory.models.embedder import load_embedder
from pi_session_memory.models.home import home

if TYPE_CHECKING:
    from click._termui_impl import ProgressBar

T = TypeVar("T")

HEADER_BYTES = 16_384
TICK_SECONDS = 0.2
MOST_NAMED = 5


def is_folder(session: str) -> bool:
    return session != "-" and Path(session).is_dir()


def warn(message: str) -> None:
    click.echo(f"pi-session-memory: {message}", err=True)


@contextmanager
def opened(session: str, *, ranking: bool = False) -> Iterator[Library]:
    """A file is the open session. A folder's sessions are the stored ones, and the open one is new and empty."""
    branch = Branch() if is_folder(session) else branch_of(session)
    with closing(Library(partial(load_embedder, download=True), branch)) as library:
        if is_folder(session):
            _fill(library, Path(session).resolve())
        else:
            library.project = project_at({library.branch.folder})
        if ranking:
            library.catch_up()
            library.embedding.start()
            library.embedding.wait(None, lambda: True)
            if problem := library.embedding.problem:
                warn(problem if library.embedding.embedder else f"{problem}; ranking by terms alone")
        yield library


def embed_all(library: Library) -> None:
    """Wait for every vector, where a single query waits only for those of its best matches."""
    library.catch_up()
    library.embedding.wait(TICK_SECONDS)
    left = library.embedding.backlog()
    with progress(range(left), "Embedding") as bar:
        while not library.embedding.wait(TICK_SECONDS):
            bar.update(max(0, left - library.embedding.backlog() - bar.pos))
        bar.update(left - bar.pos)


def progress(items: Iterable[T], label: str, count: int | None = None) -> "ProgressBar[T]":
    """A bar on stderr, if that is a terminal and there is something to do."""
    count = length_hint(items) if count is None else count
    return click.progressbar(items, count, label, file=sys.stderr, hidden=not (count and sys.stderr.isatty()))


def each_session(library: Library) -> Iterator[Branch]:
    """Opens each session of a folder in turn, oldest first. A file is open already."""
    if (shelf := library.stored_shelf) is None:
        yield library.branch
        return
    for segment in shelf.segments:
        if not segment.problem:
            library.open(branch_of(segment.path))
            yield library.branch


def branch_of(session: str) -> Branch:
    skipped: list[int] = []
    branch = read_branch(session, skipped.append)
    if skipped:
        more = f" and {len(skipped) - 1} more" if skipped[1:] else ""
        warn(f"{session}: skipped line {skipped[0]}{more}, as damaged or newer")
    return branch


def cache_of(folder: Path) -> Path:
    return home() / "folders" / hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]


def spare_cache_of(folder: Path) -> Path:
    """For where our own folder is read-only, as in the image."""
    return Path.home() / ".cache" / cache_of(folder).name


def _fill(library: Library, folder: Path) -> None:
    stats = {path: path.stat() for path in sorted(folder.rglob("*.jsonl")) if path.is_file()}
    library.project = project_at(set(map(_folder_of, stats)))
    cache = cache_of(folder)
    with suppress(OSError):
        cache.mkdir(0o700, parents=True, exist_ok=True)
    archive = library.keep_cache_in(cache if os.access(cache, os.W_OK) else spare_cache_of(folder))
    files = [SessionFile(str(path), stat.st_size, stat.st_mtime_ns // 10**6) for path, stat in stats.items()]
    wanted = archive.scan(files, library.project)
    with progress(wanted, "Indexing") as paths:
        for path in paths:
            try:
                archive.put(path, Path(path).read_bytes())
            except OSError as error:
                archive.put(path, None, f"cannot read {Path(path).name}: {error.strerror}")
    if archive.problem or archive.shelf is None:
        raise SessionError(f"{archive.folder}: {archive.problem}")
    problems = [segment.problem for segment in archive.shelf.segments if segment.problem]
    if len(problems) == len(archive.shelf.segments):
        raise SessionError(f"{folder} holds no Pi session")
    for problem in problems[:MOST_NAMED]:
        warn(f"skipped a file: {problem}")
    if problems[MOST_NAMED:]:
        warn(f"skipped {len(problems) - MOST_NAMED} more files")
    if archive.left_out:
        limit = f"{MOST_SESSIONS:,} or {MOST_BYTES >> 30} GiB"
        warn(f"left out the {archive.left_out} oldest sessions, past the limit of {limit}")
    library.announce_stored()
    while library.mask_stored():
        pass


def _folder_of(path: Path) -> str:
    with suppress(OSError, ValueError, AttributeError), path.open("rb") as file:
        return str(json.loads(file.readline(HEADER_BYTES)).get("cwd", ""))
    return ""
