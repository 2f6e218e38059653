"""The calls that fill and clear the cache. Their work is done in turn, on a thread of its own."""

from base64 import b64decode
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import msgspec

from pi_session_memory.errors import RequestError
from pi_session_memory.index.archive import MOST_FILE_BYTES, Archive
from pi_session_memory.index.library import Library
from pi_session_memory.worker import protocol
from pi_session_memory.worker.lifetime import log_failure

Call = protocol.Scan | protocol.Store | protocol.Clear


class Filing:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._thread = ThreadPoolExecutor(1, "filing")
        self._path, self._parts = "", bytearray()  # of the session file that is arriving

    def answer(self, call: Call) -> protocol.Done | Future[msgspec.Struct]:
        archive, project = self._library.archive, self._library.project
        if archive is None:
            raise RequestError('with `scope: "session"` there is no cache')
        if isinstance(call, protocol.Store):
            return self._receive(archive, call)
        self._path, self._parts = "", bytearray()
        if isinstance(call, protocol.Scan):
            return self._later(lambda: protocol.Wanted(archive.scan(call.files, project)))
        return self._later(lambda: _clear(archive))

    def mask(self) -> None:
        """In small steps, so that no call waits for more than one."""

        def step() -> None:
            try:
                if self._library.mask_stored():
                    self._thread.submit(step)
            except Exception as error:  # no call waits for this, to report it
                log_failure(type(error), error.__traceback__)

        self._thread.submit(step)

    def _receive(self, archive: Archive, call: protocol.Store) -> protocol.Done | Future[msgspec.Struct]:
        parts = self._parts if self._path == call.path else bytearray()
        self._path, self._parts = "", bytearray()
        try:
            parts += b64decode(call.data) if len(parts) <= MOST_FILE_BYTES else b""
        except ValueError as error:
            raise RequestError("`data` is not base64") from error
        if not call.last:
            self._path, self._parts = call.path, parts
            return protocol.Done()
        data = None if call.problem else bytes(parts)

        def put() -> protocol.Done:
            archive.put(call.path, data, call.problem)
            return protocol.Done()

        return self._later(put)

    def _later(self, work: Callable[[], msgspec.Struct]) -> Future[msgspec.Struct]:
        def announced() -> msgspec.Struct:
            try:
                return work()
            finally:
                self._library.announce_stored()
                self.mask()

        return self._thread.submit(announced)


def _clear(archive: Archive) -> protocol.Text:
    size = archive.size
    archive.clear()
    return protocol.Text(f"Deleted the cache ({size / 1e6:.1f} MB). The next session builds it again.")
