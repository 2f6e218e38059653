"""From a session's file to its segment, its rows and its pages. That needs no store, so a second process can help."""

import io
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pi_session_memory.errors import Error
from pi_session_memory.history.project import Project
from pi_session_memory.history.reader import read_branch
from pi_session_memory.history.visibility import Visibility
from pi_session_memory.index.pages import Cut, Packed, cut
from pi_session_memory.index.segment import ROW, Rows, Segment, audiences, is_indexed, kept, letters, row

NICENESS = 5


class Read(NamedTuple):
    segment: Segment
    rows: Rows  # with no page ids yet
    pages: Sequence[Cut | Packed]  # one for each row


def read_session(
    segment: Segment, data: bytes, project: Project, secrets: list[str], pause: Callable[[], object] = lambda: None
) -> Read:
    """`segment` says which file it is, and `secrets` were masked elsewhere. `pause` is called between small steps."""
    try:
        return _read(segment, data, project, secrets, pause)
    except Error as error:
        return unread(segment, str(error))
    except Exception as error:  # or one session would keep all older ones out, at every try
        return unread(segment, f"{Path(segment.path).name} could not be indexed ({type(error).__name__})")


def _read(segment: Segment, data: bytes, project: Project, secrets: list[str], pause: Callable[[], object]) -> Read:
    branch = read_branch(Path(segment.path).name, file=io.BytesIO(data), pause=pause)
    visibility = Visibility(branch, project, secrets=secrets)
    found, pages = [], []
    for entry in (visibility.entry(entry) for entry in branch.entries if is_indexed(branch, entry)):
        for page in (page for number in range(len(entry.events)) for page in cut(entry, number)):
            pause()
            found.append(row(branch, entry, page, 0))
            pages.append(page)
    rows, (providers, seen) = np.array(found, ROW), audiences(branch)
    rows["seen"] = seen[rows["position"]]
    described = replace(
        segment,
        id=branch.session_id or Path(segment.path).stem,
        started=float(rows["time"].min()) if found else 0.0,
        folder=branch.folder,
        providers=providers,
        kept=kept(visibility),
        secrets=list(branch.secrets),
        letters=letters(branch.entries),
    )
    return Read(described, rows, pages)


def unread(segment: Segment, problem: str) -> Read:
    return Read(replace(segment, problem=problem), np.zeros(0, ROW), [])


class SecondReader:
    """A process that reads sessions in turn. It ends when its stdin closes, so also with its parent."""

    def __init__(self) -> None:
        argv, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
        env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        self._process = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=env)
        self._thread = ThreadPoolExecutor(1, "reader")

    def read(self, segment: Segment, data: bytes, project: Project, secrets: list[str]) -> Future[Read]:
        """If the process has failed, the session is read in this one."""

        def ask() -> Read:
            assert self._process.stdin and self._process.stdout
            try:
                pickle.dump((segment, data, project, secrets), self._process.stdin)
                self._process.stdin.flush()
                return Read(*pickle.load(self._process.stdout))
            except (OSError, EOFError, pickle.UnpicklingError):
                return read_session(segment, data, project, secrets)

        return self._thread.submit(ask)

    def close(self) -> None:
        self._process.kill()
        self._thread.shutdown(cancel_futures=True)
        with suppress(OSError), self._process:
            pass


if __name__ == "__main__":
    os.nice(NICENESS)
    while True:  # until EOFError
        read = read_session(*pickle.load(sys.stdin.buffer))
        pickle.dump((read.segment, read.rows, [page.packed() for page in read.pages]), sys.stdout.buffer)
        sys.stdout.buffer.flush()
