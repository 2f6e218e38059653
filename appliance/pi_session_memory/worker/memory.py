"""One session's memory, and the answer to each call."""

import time
from concurrent.futures import Future
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pi_session_memory.errors import Error, RequestError, ResyncError
from pi_session_memory.history.parsing import parse_entry
from pi_session_memory.history.project import dump_project, parse_project
from pi_session_memory.index.library import Library
from pi_session_memory.memory import reports, sharing
from pi_session_memory.memory.additions import Addition, additions, reader_of
from pi_session_memory.memory.earlier_sessions import wishes
from pi_session_memory.memory.forgetting import forget, forgettable, forgotten, unforget
from pi_session_memory.memory.hydration import hydrate
from pi_session_memory.memory.limits import FULL, limits_for
from pi_session_memory.memory.listing import list_notes, notes_text
from pi_session_memory.memory.pins import Change, pin
from pi_session_memory.memory.review import review
from pi_session_memory.memory.search import listed, search
from pi_session_memory.models.embedder import load_embedder
from pi_session_memory.notes.drafts import written
from pi_session_memory.recall.cues import cues
from pi_session_memory.recall.pipeline import prepare
from pi_session_memory.worker import protocol
from pi_session_memory.worker.filing import Filing
from pi_session_memory.worker.judging import Judging

SEARCH_SECONDS = 5.0
SEARCH_VECTOR_SECONDS = 1.0
PATIENT_SECONDS = 0.3  # only the first prompt after a start has this much to spare
LANGUAGES = (
    "you write in a language that the installed embedder does not know; `/memory setup languages` adds one that does"
)

Answer = msgspec.Struct | Future[msgspec.Struct]  # slow work answers later, from another thread


class Memory:
    def __init__(self) -> None:
        self.library = Library(load_embedder)
        self._branch = self.library.branch
        self._filing, self._judging = Filing(self.library), Judging(self.library)
        self._last: list[Addition] = []
        self._limits = FULL
        self._unreadable: Error | None = None  # the project's file

    def answer(self, call: protocol.Request) -> Answer:
        if isinstance(call, protocol.Open) and call.cache is not None:
            self.library.keep_cache_in(Path(call.cache))  # which tells the language
        self.library.embedding.start(politely=True)
        if isinstance(call, protocol.Open):
            return self._open(call)
        if isinstance(call, protocol.Sync):
            return self._sync(call)
        if self._unreadable:
            raise self._unreadable.with_traceback(None)
        if isinstance(call, protocol.Scan | protocol.Store | protocol.Clear):
            return self._filing.answer(call)
        self._move(call.leaf)
        if isinstance(call, protocol.Form):
            return self._judging.form(call)
        self.library.provider = getattr(call, "provider", None)
        return self.library.reading(lambda: self._read(call))

    @property
    def is_busy(self) -> bool:
        archive, embedding = self.library.archive, self.library.embedding
        return bool((archive and archive.pending) or not embedding.is_loaded or embedding.backlog())

    def get_ready(self) -> None:
        """Build now what the next prompt would wait for."""
        self._filing.mask()  # the open session may have named a credential
        self.library.reading(lambda: wishes(view) if (view := self.library.stored()) else None)

    def _sync(self, call: protocol.Sync) -> protocol.Synced:
        if call.after is not None and not self._branch.holds(call.after):
            raise ResyncError("the worker does not hold the entry that these follow")
        self._branch.receive(map(parse_entry, call.entries))
        self._move(call.leaf)
        return protocol.Synced(len(self._branch.entries))

    def _move(self, leaf: str | None) -> None:
        self._branch.move(leaf)
        self.library.live.follow()

    def _read(self, call: protocol.Request) -> Answer:
        library = self.library
        match call:
            case protocol.Project():
                return self._project(call)
            case protocol.Search():
                return self._search(call)
            case protocol.Hydrate():
                return self._hydrate(call)
            case protocol.Review():
                entries = map(self._branch.get, call.entry_ids)
                return protocol.Reviewed([review(library, entry) if entry else "" for entry in entries])
            case protocol.Write():
                return protocol.Written(written(call.draft, call.text, call.stop_reason))
            case protocol.NewPin():
                text, change = pin(library.visibility, call.text, time.time(), whole_project=bool(library.archive))
                return replace(self._changed(change), text=text)
            case protocol.Change():
                return self._change(call)
            case protocol.Choices():
                return protocol.Offered(forgettable(library) if call.topic == "forget" else forgotten(library))
        assert isinstance(call, protocol.Report)
        return self._report(call.topic)

    def _search(self, call: protocol.Search) -> protocol.Text:
        library, limit = self.library, limits_for(call.window).tool_reply
        self._prepare(call.query, min(SEARCH_VECTOR_SECONDS, library.catch_up(SEARCH_SECONDS)))
        if call.listed:
            return protocol.Text(listed(library, call.query, limit))
        found = search(library, call.query, limit)
        return self._text(found.text, found.sources)

    def _prepare(self, text: str, seconds: float) -> None:
        with self.library.background(running=True):
            self.library.catch_up(0)  # which gives the embedder the newest pages
            prepare(self.library, text, seconds)

    def _hydrate(self, call: protocol.Hydrate) -> protocol.Text:
        if not (id := call.entry_id or call.reflection_id):
            raise RequestError("give an entryId or a reflectionId")
        self.library.catch_up(SEARCH_VECTOR_SECONDS)
        page = hydrate(self.library, id, call.depth, call.offset, limits_for(call.window).tool_reply)
        return self._text(page.text, page.sources)

    def _open(self, call: protocol.Open) -> Answer:
        self._branch.session_id, self._branch.folder = call.session_id, call.folder
        try:
            project, self._unreadable = parse_project(call.project), None
        except Error as error:
            self._unreadable = error
        else:
            self._last = self._last if project.revision == self.library.project.revision else []
            self.library.project = project
        return protocol.Done()

    def _project(self, call: protocol.Project) -> protocol.Projections:
        library, found = self.library, cues(self._branch)
        self._limits = limits_for(call.window)
        prompt = next((cue for cue in found if cue.kind == "prompt"), None)
        if prompt and (left := library.catch_up(call.wait_ms / 1000)) >= PATIENT_SECONDS:
            self._prepare(prompt.text, left)
        made = additions(library, found, call.window, self._judging.selected)
        self._last = self._last if prompt is None else []
        for addition in made:
            if addition.cue.kind == "prompt" or (addition.cue.kind == "result" and addition.projection):
                self._last = [it for it in self._last if it.cue.kind != addition.cue.kind] + [addition]
        view = library.stored() if prompt and call.provider not in library.project.sharing else None
        embedding = library.embedding
        lacking = embedding.wanted == "multilingual" and embedding.is_loaded and embedding.problem
        projections = [addition.projection for addition in made if addition.projection]
        return protocol.Projections(projections, sorted(view.unshared) if view else [], LANGUAGES if lacking else None)

    def _change(self, call: protocol.Change) -> protocol.Changed:
        project = self.library.project
        match call.action:
            case "forget":
                forgetting, change = forget(self.library, call.text, time.time())
                return replace(self._changed(change), forgetting=forgetting)
            case "unforget":
                return self._changed(unforget(self.library, call.text, time.time()))
            case "link":
                return self._changed(sharing.link(project, call.text, parse_project(call.other)))
        return self._changed(sharing.share(project, call.text, allowed=call.action == "share"))

    def _changed(self, change: Change) -> protocol.Changed:
        return protocol.Changed(dump_project(change.project), change.message)

    def _text(self, text: str, sources: list[str]) -> protocol.Text:
        return protocol.Text(text, sources, self.library.project.revision, reader_of(self.library, sources))

    def _report(self, topic: str) -> Answer:
        match topic:
            case "notes":
                return protocol.Text(notes_text(list_notes(self.library.visibility)))
            case "why":
                since = min((self._branch.position.get(it.cue.anchor.id, -1) for it in self._last), default=-1)
                stands = since >= 0 and not any(entry.effect for entry in self._branch.entries[since + 1 :])
                return protocol.Text(reports.why(self.library, self._last if stands else []))
            case "doctor":
                return self._judging.doctor()
        return protocol.Text(reports.status(self.library, self._judging.judge.status(), self._limits))
