"""The parent's end of Laya's child process: one JSON line out, one back, under a deadline."""

import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, cast

import msgspec

from pi_session_memory.errors import ModelError
from pi_session_memory.notes.gates.questions import Verdict

COMMAND = (sys.executable, "-P", "-m", "pi_session_memory.notes.gates.child")
_LONGEST_LINE = 8192


class Request(msgspec.Struct, frozen=True):
    id: int
    gate: str
    question: msgspec.Raw


class Answer(msgspec.Struct, frozen=True, tag=True):
    id: int
    verdict: Verdict


class Refusal(msgspec.Struct, frozen=True, tag=True):
    """The code or the checkpoint failed its check, which asking again cannot mend."""

    reason: str


class Crash(msgspec.Struct, frozen=True, tag=True):
    kind: str  # the exception's type alone: its message may quote the session


class ChildError(Exception):
    """The child is of no more use."""


class Child:
    def __init__(self, command: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        except OSError as error:
            raise ChildError(f"could not start ({error.strerror})") from error
        self._stdin, self._stdout = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        self._asked = 0
        self._reader = threading.Thread(target=self._read, name="laya-child", daemon=True)
        self._reader.start()

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None

    def ask(self, gate: str, question: object, seconds: float) -> Answer:
        self._asked += 1
        request = Request(self._asked, gate, msgspec.Raw(msgspec.json.encode(question)))
        # One piece fits in the pipe, so this cannot block. If the child is gone, its last line says why.
        with suppress(OSError, ValueError):
            self._stdin.write(msgspec.json.encode(request) + b"\n")
            self._stdin.flush()
        try:
            line = self._lines.get(timeout=seconds)
        except Empty:
            raise ChildError(f"gave no answer in {seconds:g} s") from None
        if not line:
            raise ChildError(f"exited with status {self._process.returncode}")
        try:
            reply = msgspec.json.decode(line, type=Answer | Refusal | Crash)
        except ValueError:
            reply = None
        match reply:
            case Answer() if reply.id == self._asked and 0 <= reply.verdict.p <= 1:
                return reply
            case Refusal(reason):
                raise ModelError(reason)
            case Crash(kind):
                raise ChildError(f"raised {kind}")
        raise ChildError("sent a line that is no answer")

    def stop(self) -> None:
        self._process.kill()
        self._reader.join(2)

    def _read(self) -> None:
        """Also reaps a child that leaves by itself, so that an idle one does not stay a zombie."""
        with self._stdout:
            while line := self._stdout.readline(_LONGEST_LINE):
                self._lines.put(line)
        self._process.wait()
        with suppress(OSError):
            self._stdin.close()
        self._lines.put(b"")
