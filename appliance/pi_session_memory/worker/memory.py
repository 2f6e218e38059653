"""One session's memory, and the answer to each call."""

import time
from base64 import b64decode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pi_session_memory.errors import Error, RequestError, ResyncError
from pi_session_memory.history.parsing import parse_entry
from pi_session_memory.history.project import dump_project, parse_project
from pi_session_memory.index.archive import MOST_FILE_BYTES, Archive
from pi_session_memory.index.library import Library
from pi_session_memory.index.store import FAILURES
from pi_session_memory.memory import reports, sharing
from pi_session_memory.memory.additions import Addition, additions, reader_of
from pi_session_memory.memory.forgetting import forget, forgettable, forgotten, unforget
from pi_session_memory.memory.hydration import hydrate
from pi_session_memory.memory.limits import FULL, limits_for
from pi_session_memory.memory.listing import list_notes, notes_text
from pi_session_memory.memory.pins import Change, pin
from pi_session_memory.memory.review import review
from pi_session_memory.memory.search import listed, search
from pi_session_memory.models.embedder import load_embedder
from pi_session_memory.notes.backlog import Backlog, due
from pi_session_memory.notes.drafts import written
from pi_session_memory.notes.formation import Formation
from pi_session_memory.notes.gates.judge import Judge
from pi_session_memory.notes.selection import recent_prompts, select
from pi_session_memory.notes.similarity import Similarity
from pi_session_memory.recall.cues import cues
from pi_session_memory.recall.pipeline import prepare
from pi_session_memory.worker import protocol
from pi_session_memory.worker.doctor import doctor, doctor_text

SEARCH_SECONDS = 5.0
SEARCH_VECTOR_SECONDS = 1.0
YIELD_SECONDS = 0.25
PATIENT_SECONDS = 0.3  # only the first prompt after a start has this much to spare
BEHIND = 24  # pages or events that wait for the index
LANGUAGES = (
    "you write in a language that the installed embedder does not know; `/memory setup languages` adds one that does"
)


class Later(msgspec.Struct):
    """Slow work that gives a call's result, and touches neither the branch nor the open session's index."""

    lane: ThreadPoolExecutor
    work: Callable[[], msgspec.Struct]


Answer = msgspec.Struct


class Memory:
    def __init__(self) -> None:
        self.library = Library(load_embedder)
        self.library.embedding.start()
        self._branch = self.library.branch
        self._judging, self._filing = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._judge = Judge()
        self._selected: dict[str, float] = {}
        self._last: list[Addition] = []
        self._limits = FULL
        self._unreadable: Error | None = None  # the project's file
        self._file = ("", bytearray())  # the session file that is arriving

    def answer(self, call: protocol.Request) -> Answer:
        match call:
            case protocol.Open():
                return self._open(call)
            case protocol.Scan() | protocol.Store() | protocol.Clear():
                return self._file_away(call)
            case protocol.Sync():
                if call.after is not None and not self._branch.holds(call.after):
                    raise ResyncError("the worker does not hold the entry that these follow")
                self._branch.receive(map(parse_entry, call.entries))
        self._branch.move(call.leaf)
        self.library.live.follow()
        if isinstance(call, protocol.Sync):
            return protocol.Synced(len(self._branch.entries))
        if self._unreadable:
            raise self._unreadable
        self.library.provider = getattr(
            call, "provider", self.library.provider if isinstance(call, protocol.Form) else None
        )
        try:
            return self._read(call)
        except FAILURES:
            if self.library.archive is None:
                raise
            self.library.archive.give_up()
            return self._read(call)

    def _read(self, call: protocol.Request) -> Answer:
        library = self.library
        match call:
            case protocol.Project():
                return self._project(call)
            case protocol.Search():
                prepare(library, call.query, min(SEARCH_VECTOR_SECONDS, library.catch_up(SEARCH_SECONDS)))
                limit = limits_for(call.window).tool_reply
                with library.urgently():
                    if call.listed:
                        return protocol.Text(listed(library, call.query, limit))
                    found = search(library, call.query, limit)
                return self._text(found.text, found.sources)
            case protocol.Hydrate():
                if not (id := call.entry_id or call.reflection_id):
                    raise RequestError("give an entryId or a reflectionId")
                library.catch_up(SEARCH_VECTOR_SECONDS)
                page = hydrate(library, id, call.depth, call.offset, limits_for(call.window).tool_reply)
                return self._text(page.text, page.sources)
            case protocol.Review():
                entries = map(self._branch.get, call.entry_ids)
                return protocol.Reviewed([review(library, entry) if entry else "" for entry in entries])
            case protocol.Form():
                reflect_after = call.reflect_after_tokens if call.generate else None
                observe_after = call.observe_after_tokens
                backlog = due(
                    library.visibility, observe_after=observe_after, reflect_after=reflect_after, force=call.force
                )
                if backlog is None:
                    return protocol.Formed(call.leaf, [], None)
                return Later(self._judging, partial(self._form, backlog, recent_prompts(library.visibility)))
            case protocol.Write():
                return protocol.Written(written(call.draft, call.text, call.stop_reason))
            case protocol.NewPin():
                text, change = pin(
                    library.visibility, call.text, time.time(), whole_project=library.archive is not None
                )
                return replace(self._changed(change), text=text)
            case protocol.Change():
                return self._change(call)
            case protocol.Choices():
                return protocol.Offered(forgettable(library) if call.topic == "forget" else forgotten(library))
        assert isinstance(call, protocol.Report)
        return self._report(call.topic)

    def _open(self, call: protocol.Open) -> Answer:
        self._branch.session_id, self._branch.folder = call.session_id, call.folder
        if call.cache is not None:
            self.library.keep_cache_in(Path(call.cache))
        try:
            project, self._unreadable = parse_project(call.project), None
        except Error as error:
            self._unreadable = error
        else:
            self._last = self._last if project.revision == self.library.project.revision else []
            self.library.project = project
        return protocol.Done()

    def _file_away(self, call: protocol.Scan | protocol.Store | protocol.Clear) -> Answer:
        archive, project = self.library.archive, self.library.project
        if archive is None:
            raise RequestError('with `scope: "session"` there is no cache')
        if self._unreadable:
            raise self._unreadable
        data = None
        if isinstance(call, protocol.Store):
            self._file = self._file if self._file[0] == call.path else (call.path, bytearray())
            self._file[1].extend(b64decode(call.data) if len(self._file[1]) <= MOST_FILE_BYTES else b"")
            if not call.last:
                return protocol.Done()
            data = None if call.problem else bytes(self._file[1])
        self._file = ("", bytearray())

        def work(archive: Archive) -> Answer:
            try:
                if isinstance(call, protocol.Scan):
                    return protocol.Wanted(archive.scan(call.files, project))
                if isinstance(call, protocol.Store):
                    archive.put(call.path, data, call.problem)
                    return protocol.Done()
                size = archive.size
                archive.clear()
                return protocol.Text(f"Deleted the cache ({size / 1e6:.1f} MB). The next session builds it again.")
            finally:
                self.library.announce_stored()

        return Later(self._filing, partial(work, archive))

    def _project(self, call: protocol.Project) -> protocol.Projections:
        library, found = self.library, cues(self._branch)
        self._limits = limits_for(call.window)
        if prompt := next((cue for cue in found if cue.kind == "prompt"), None):
            with library.urgently():
                left = library.catch_up(call.wait_ms / 1000)
            if left >= PATIENT_SECONDS:
                prepare(library, prompt.text, left)
        with library.urgently():
            made = additions(library, found, call.window, self._selected)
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
                return Later(self._judging, lambda: protocol.Text(doctor_text(doctor(self._judge))))
        return protocol.Text(reports.status(self.library, self._judge.status(), self._limits))

    def _form(self, backlog: Backlog, recent: str) -> protocol.Formed:
        library = self.library
        library.embedding.wait(None, lambda: True)
        # Laya takes every core, and beside the embedder it delays both that and the prompts.
        while self._judge.status().trusted and max(library.live.queued, library.embedding.backlog()) > BEHIND:
            time.sleep(YIELD_SECONDS)
        step = Formation(backlog, self._judge, Similarity(library.embedding.vector)).step()
        laya = self._judge.status()
        warning = f"Laya {laya.state}: {laya.detail}" if laya.state in ("refused", "failed") else None
        if laya.state == "failed":  # it may recover, and the working set needs no note
            return protocol.Formed(backlog.through, [], None, warning)
        if step.progress.done:
            self._judging.submit(lambda: self._selected.update(select(backlog.notes, recent, self._judge)))
        return protocol.Formed(backlog.through, step.drafts, step.progress, warning)
