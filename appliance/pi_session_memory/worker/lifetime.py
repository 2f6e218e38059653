"""The worker's process. Its hold on stdio is taken before its slow imports, so that it can be stopped at once."""

import ctypes
import importlib
import os
import queue
import resource
import signal
import sys
import threading
import time
import traceback
from types import TracebackType
from typing import BinaryIO

MAX_LINE_BYTES = 256 << 20
GRACE_SECONDS = 1.5  # after stdin closes, for the requests already read

_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


class Stdio:
    """Lines from stdin, then None once it has closed; and the only way to stdout."""

    def __init__(self) -> None:
        self.lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._out = os.fdopen(os.dup(1), "wb")
        self._writing = threading.Lock()
        os.dup2(2, 1)  # whatever a library prints must not reach the protocol
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would put the session on disk
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # PID 1 has no default action
        sys.excepthook = lambda kind, _, trace: log_failure(kind, trace)
        threading.excepthook = lambda failure: log_failure(failure.exc_type, failure.exc_traceback)
        threading.Thread(target=self._read, args=(os.fdopen(os.dup(0), "rb"),), daemon=True).start()

    def write(self, data: bytes = b"", *, flush: bool = True) -> None:
        """Without `flush`, it may wait for the next write."""
        try:
            with self._writing:
                self._out.write(data)
                if flush:
                    self._out.flush()
        except OSError:
            os._exit(0)

    def _read(self, stdin: BinaryIO) -> None:
        while line := stdin.readline(MAX_LINE_BYTES + 1):
            self.lines.put(line)
            while line and not line.endswith(b"\n"):  # the rest of a line that is over the limit
                line = stdin.readline(1 << 20)
        self.lines.put(None)
        time.sleep(GRACE_SECONDS)
        os._exit(0)


def load_numpy() -> None:
    """With one thread: our products are small, and BLAS's idle threads spin. Laya's process does not inherit that."""
    held = os.environ.get(_BLAS_THREADS)
    os.environ[_BLAS_THREADS] = held or "1"
    importlib.import_module("numpy")
    if held is None:
        del os.environ[_BLAS_THREADS]


def release_memory() -> None:
    """glibc keeps what was freed until it is asked."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def log_failure(kind: type[BaseException], trace: TracebackType | None) -> None:
    """Say where it failed, but not the exception's message, which may quote the session."""
    frames = (f"{frame.filename.rpartition('/')[2]}:{frame.lineno}" for frame in traceback.extract_tb(trace)[-6:])
    print(f"{kind.__name__} at {' > '.join(frames)}", file=sys.stderr, flush=True)
