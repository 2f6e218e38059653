"""The calls that may wait for Laya. Their work is done in turn, on a thread that never touches the branch."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

import msgspec

from pi_session_memory.index.library import Library
from pi_session_memory.notes.backlog import Backlog, due
from pi_session_memory.notes.formation import Formation
from pi_session_memory.notes.gates.judge import Judge
from pi_session_memory.notes.selection import recent_prompts, select
from pi_session_memory.notes.similarity import Similarity
from pi_session_memory.worker import protocol
from pi_session_memory.worker.doctor import doctor, doctor_text

BEHIND = 24  # pages or events that wait for the index
POLL_SECONDS = 0.25
YIELD_SECONDS = 120  # at most, before each step: a large project's first vectors take many minutes


class Judging:
    def __init__(self, library: Library) -> None:
        self.judge = Judge()
        self.selected: dict[str, float] = {}  # the `select` gate's verdicts, by note
        self._library = library
        self._thread = ThreadPoolExecutor(1, "judging")

    def form(self, call: protocol.Form) -> protocol.Formed | Future[msgspec.Struct]:
        visibility, reflect_after = self._library.visibility, call.reflect_after_tokens if call.generate else None
        backlog = due(
            visibility, observe_after=call.observe_after_tokens, reflect_after=reflect_after, force=call.force
        )
        if backlog is None:
            return protocol.Formed(call.leaf, [], None)
        return self._thread.submit(self._step, backlog, recent_prompts(visibility))

    def doctor(self) -> Future[msgspec.Struct]:
        return self._thread.submit(lambda: protocol.Text(doctor_text(doctor(self.judge))))

    def _step(self, backlog: Backlog, recent: str) -> protocol.Formed:
        self._yield_to_the_index()
        step = Formation(backlog, self.judge, Similarity(self._library.embedding.vector)).step()
        laya = self.judge.status()
        warning = f"Laya {laya.state}: {laya.detail}" if laya.state in ("refused", "failed") else None
        if laya.state == "failed":  # it may recover, and the working set needs no note
            return protocol.Formed(backlog.through, [], None, warning)
        if step.progress.done:
            self._thread.submit(lambda: self.selected.update(select(backlog.notes, recent, self.judge)))
        return protocol.Formed(backlog.through, step.drafts, step.progress, warning)

    def _yield_to_the_index(self) -> None:
        """Laya takes every core, and beside the embedder it delays both that and the prompts."""
        library, deadline = self._library, time.monotonic() + YIELD_SECONDS
        library.embedding.wait(YIELD_SECONDS, lambda: True)
        while self.judge.status().trusted and time.monotonic() < deadline:
            if max(library.live.queued, library.embedding.backlog()) <= BEHIND:
                return
            time.sleep(POLL_SECONDS)
