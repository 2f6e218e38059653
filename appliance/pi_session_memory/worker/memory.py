"""One session's memory, and the answer to each call."""

import threading
import time
from collections.abc import Callable
from functools import partial

import msgspec

from pi_session_memory.errors import ModelError, RequestError, ResyncError
from pi_session_memory.history.branch import Branch
from pi_session_memory.history.parsing import parse_entry
from pi_session_memory.index.index import Index
from pi_session_memory.memory.hydration import hydrate
from pi_session_memory.memory.limits import FULL, limits_for
from pi_session_memory.memory.listing import notes_text
from pi_session_memory.memory.projection import project
from pi_session_memory.memory.working_set import new_pin, recent_prompts, select
from pi_session_memory.models.embedder import load_embedder
from pi_session_memory.notes.backlog import Backlog, due
from pi_session_memory.notes.drafts import written
from pi_session_memory.notes.formation import Formation
from pi_session_memory.notes.gates.judge import Judge
from pi_session_memory.recall.query import Why, search
from pi_session_memory.worker import protocol, reports
from pi_session_memory.worker.doctor import doctor, doctor_text

SEARCH_WAIT_MS = 5_000
YIELD_SECONDS = 0.25
PATIENT_SECONDS = 0.3  # only the first prompt after a start has this much to spare

Answer = msgspec.Struct | Callable[[], msgspec.Struct]


class Memory:
    def __init__(self, in_background: Callable[[Callable[[], None]], object]) -> None:
        self._in_background = in_background
        self.branch = Branch()
        self.index = Index(self.branch)
        self._judge = Judge()
        self._selected: dict[str, float] = {}
        self._why: dict[str | None, Why] = {}  # the latest ranking, under the leaf that it was for
        self._limits = FULL
        self._embedder_problem = ""
        self._loading = threading.Thread(target=self._load_embedder, daemon=True)
        self._loading.start()

    def answer(self, call: protocol.Request) -> Answer:
        """The call's result, or a function that gives it slowly and touches neither the branch nor the index."""
        if isinstance(call, protocol.Sync):
            if call.after is not None and not self.branch.holds(call.after):
                raise ResyncError("the worker does not hold the entry that these follow")
            self.branch.receive(map(parse_entry, call.entries))
        self.index.apply(self.branch.move(call.leaf))

        match call:
            case protocol.Sync():
                return protocol.Synced(len(self.branch.entries))
            case protocol.Project():
                patient = self._catch_up(call.wait_ms) >= PATIENT_SECONDS
                self._limits = limits_for(call.window)
                projected = project(self.index, call.window, self._selected, patient=patient)
                self._why = {call.leaf: projected.why}
                return protocol.Projections(projected.projections)
            case protocol.Search():
                self._catch_up(SEARCH_WAIT_MS)
                found = search(self.index, call.query, limit=limits_for(call.window).tool_reply)
                return protocol.Text(found.text, found.sources)
            case protocol.Hydrate():
                if not (entry_id := call.entry_id or call.reflection_id):
                    raise RequestError("give an entryId or a reflectionId")
                page = hydrate(self.branch, entry_id, call.depth, call.offset, limits_for(call.window).tool_reply)
                return protocol.Text(page.text, page.sources)
            case protocol.Form():
                reflect_after = call.reflect_after_tokens if call.generate else None
                backlog = due(
                    self.branch, observe_after=call.observe_after_tokens, reflect_after=reflect_after, force=call.force
                )
                return (
                    partial(self._form, backlog, recent_prompts(self.branch))
                    if backlog
                    else protocol.Formed(call.leaf, [], None)
                )
            case protocol.Write():
                return protocol.Written(written(call.draft, call.text, call.stop_reason))
            case protocol.NewPin():
                return new_pin(self.branch, call.text)
            case protocol.Report():
                return self._report(call.topic)

    def _report(self, topic: str) -> Answer:
        match topic:
            case "notes":
                return protocol.Text(notes_text(self.branch))
            case "why":
                last = next((why for leaf, why in self._why.items() if leaf in self.branch.position), None)
                return protocol.Text(reports.why(self.branch, last))
            case "doctor":
                return lambda: protocol.Text(doctor_text(doctor(self._judge)))
        return protocol.Text(reports.status(self.index, self._embedder_problem, self._judge.status(), self._limits))

    def _form(self, backlog: Backlog, recent: str) -> protocol.Formed:
        self._loading.join()
        # Laya takes every core, and beside the embedder it delays both that and the prompts.
        while self._judge.status().trusted and self.index.is_behind():
            time.sleep(YIELD_SECONDS)
        step = Formation(backlog, self._judge, self.index.similarity).step()
        laya = self._judge.status()
        warning = f"Laya {laya.state}: {laya.detail}" if laya.state in ("refused", "failed") else None
        if laya.state == "failed":  # it may recover, and unread text gets the defaults in the working set anyway
            return protocol.Formed(backlog.through, [], None, warning)
        if step.progress.done:
            self._in_background(lambda: self._selected.update(select(backlog.notes, recent, self._judge)))
        return protocol.Formed(backlog.through, step.drafts, step.progress, warning)

    def _catch_up(self, wait_ms: int) -> float:
        """Index for up to `wait_ms`, and return the seconds left."""
        deadline = time.monotonic() + wait_ms / 1000
        while time.monotonic() < deadline and self.index.step():
            pass
        self._loading.join(max(0.0, deadline - time.monotonic()))
        return deadline - time.monotonic()

    def _load_embedder(self) -> None:
        try:
            self.index.use(load_embedder("english"))
        except ModelError as error:
            self._embedder_problem = str(error)
