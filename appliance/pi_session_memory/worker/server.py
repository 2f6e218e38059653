"""The request loop. One thread owns the branch and the index: it answers first, and indexes when nothing waits."""

import gc
import json
import os
import queue
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import NoReturn

import msgspec

from pi_session_memory.errors import Error, LimitError, RequestError, VersionError
from pi_session_memory.worker.lifetime import MAX_LINE_BYTES, Stdio, log_failure, release_memory
from pi_session_memory.worker.memory import Memory
from pi_session_memory.worker.protocol import VERSION, Failure, Reply, Request, Synced

LULL_SECONDS = 0.015  # with no request, before indexing starts: a quick tool's result comes sooner than that
REST_SECONDS = 0.5  # with no request and no work in the background


class Server:
    def __init__(self, stdio: Stdio) -> None:
        self._stdio = stdio
        self._memory = Memory()

    def run(self) -> NoReturn:
        sys.setswitchinterval(0.001)  # so that a request takes the interpreter from background work at once
        gc.freeze()  # a full collection would stop a request, so they are made rarer and smaller
        gc.set_threshold(10_000, 20, 100)
        while True:
            line = self._next_line()
            with self._memory.library.background(running=False):
                # A `sync` mostly comes with a call that Pi waits for. Their replies leave together, and wake it once.
                while self._answer(line) == "sync" and not self._stdio.lines.empty():
                    line = self._stdio.lines.get()
                self._stdio.write()

    def _next_line(self) -> bytes | None:
        lines, library = self._stdio.lines, self._memory.library
        with suppress(queue.Empty):
            return lines.get(timeout=LULL_SECONDS)
        with _only_logged():
            while lines.empty() and library.step():
                pass
        while True:
            busy = self._memory.is_busy
            with suppress(queue.Empty):
                return lines.get(timeout=REST_SECONDS)
            if not busy:
                with _only_logged():
                    self._memory.get_ready()
                release_memory()
                return lines.get()

    def _answer(self, line: bytes | None) -> object:
        """Returns the call's method."""
        if line is None:
            self._stdio.write()
            os._exit(0)  # the cache survives any end, and the worker's children end with it
        if not line.strip():
            return None
        try:
            raw = _decode(line)
        except Error as error:
            self._send(Reply(VERSION, None, error=Failure(error.code, str(error))))
            return None
        id = raw.get("id")
        self._reply(id if isinstance(id, int) else None, lambda: self._memory.answer(_request(raw)))
        return raw.get("method")

    def _reply(self, id: int | None, work: Callable[[], object]) -> None:
        """Send what `work` gives, or if that is still being worked out, send it when it is."""
        try:
            result = work()
            if isinstance(result, Future):
                result.add_done_callback(lambda done: self._reply(id, done.result))
            else:
                archive = self._memory.library.archive
                self._send(Reply(VERSION, id, result, rescan=bool(archive and archive.damaged)))
        except Error as error:
            self._send(Reply(VERSION, id, error=Failure(error.code, str(error))))
        except Exception as error:
            log_failure(type(error), error.__traceback__)
            self._send(Reply(VERSION, id, error=Failure("internal", f"the worker failed with {type(error).__name__}")))

    def _send(self, reply: Reply) -> None:
        line = json.dumps(msgspec.to_builtins(reply), separators=(",", ":")).encode() + b"\n"
        self._stdio.write(line, flush=not isinstance(reply.result, Synced))


@contextmanager
def _only_logged() -> Iterator[None]:
    """For work that no call waits for. A new worker would meet the same failure."""
    try:
        yield
    except Exception as error:
        log_failure(type(error), error.__traceback__)


def _decode(line: bytes) -> dict[str, object]:
    if len(line) > MAX_LINE_BYTES:
        raise LimitError(f"a line is at most {MAX_LINE_BYTES >> 20} MiB")
    try:
        raw = json.loads(line)  # unlike msgspec, it takes the lone surrogates that JavaScript can write
    except (ValueError, RecursionError) as error:
        raise RequestError("the line is not JSON") from error
    if not isinstance(raw, dict):
        raise RequestError("the line is not a JSON object")
    return raw


def _request(raw: dict[str, object]) -> Request:
    if raw.get("v") != VERSION:
        raise VersionError(f"this worker speaks protocol {VERSION}; install the extension and the worker together")
    try:
        request: Request = msgspec.convert(raw, Request)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RequestError(str(error)[:200]) from error
    return request
