"""From the command line's SESSION, a file or a folder, to a library."""

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import click

from pi_session_memory.errors import SessionError
from pi_session_memory.history.branch import Branch
from pi_session_memory.history.project import project_at
from pi_session_memory.history.reader import read_branch
from pi_session_memory.index.archive import MOST_SESSIONS, SessionFile
from pi_session_memory.index.library import Library
from pi_session_memory.models.embedder import load_embedder
from pi_session_memory.models.home import home

HEADER_BYTES = 16_384


def is_folder(session: str) -> bool:
    return session != "-" and Path(session).is_dir()


def warn(message: str) -> None:
    click.echo(f"pi-session-memory: {message}", err=True)


@contextmanager
def opened(session: str, *, ranking: bool = False) -> Iterator[Library]:
    """A file is the open session. A folder's sessions are the stored ones, and the open one is new and empty."""
    with closing(
        Library(partial(load_embedder, download=True), Branch() if is_folder(session) else branch_of(session))
    ) as library:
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


def each_session(library: Library) -> Iterator[Branch]:
    """Opens each session of a folder in turn, oldest first. A file is open already."""
    if library.archive is None or library.archive.shelf is None:
        yield library.branch
        return
    for segment in library.archive.shelf.segments:
        if not segment.problem:
            library.open(branch_of(segment.path))
            yield library.branch


def branch_of(session: str) -> Branch:
    skipped: list[int] = []
    branch = read_branch(session, skipped.append)
    if skipped:
        warn(
            f"{session}: skipped line {skipped[0]}{f' and {len(skipped) - 1} more' if skipped[1:] else ''}, as damaged or newer"
        )
    return branch


def cache_of(folder: Path) -> Path:
    return home() / "folders" / hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]


def _fill(library: Library, folder: Path) -> None:
    stats = {path: path.stat() for path in sorted(folder.rglob("*.jsonl")) if path.is_file()}
    library.project = project_at(set(map(_folder_of, stats)))
    cache = cache_of(folder)
    with suppress(OSError):
        cache.mkdir(0o700, parents=True, exist_ok=True)
    # The image's own home is read-only, and its /tmp ends with the container.
    archive = library.keep_cache_in(cache if os.access(cache, os.W_OK) else Path.home() / ".cache" / cache.name)
    files = [SessionFile(str(path), stat.st_size, stat.st_mtime_ns // 10**6) for path, stat in stats.items()]
    wanted = archive.scan(files, library.project)
    with click.progressbar(
        wanted, label="Indexing", file=sys.stderr, hidden=not (wanted and sys.stderr.isatty())
    ) as paths:
        for path in paths:
            try:
                archive.put(path, Path(path).read_bytes())
            except OSError as error:
                archive.put(path, None, f"cannot read {Path(path).name}: {error.strerror}")
    if archive.problem or archive.shelf is None:
        raise SessionError(f"{archive.folder}: {archive.problem}")
    for segment in archive.shelf.segments:
        if segment.problem:
            warn(f"skipped a file: {segment.problem}")
    if all(segment.problem for segment in archive.shelf.segments):
        raise SessionError(f"{folder} holds no Pi session")
    if archive.left_out:
        warn(f"left out the {archive.left_out} oldest sessions, past the limit of {MOST_SESSIONS:,} or 2 GiB")
    library.announce_stored()


def _folder_of(path: Path) -> str:
    with suppress(OSError, ValueError, AttributeError), path.open("rb") as file:
        return str(json.loads(file.readline(HEADER_BYTES)).get("cwd", ""))
    return ""
