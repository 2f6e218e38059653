"""All that memory would have added to recorded sessions, each addition from what was known by then."""

import math
import time
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.events import ContextEdit, Entry
from pi_session_memory.history.records import Clearing, Projection, sources_of, text_of
from pi_session_memory.history.visibility import rewound
from pi_session_memory.index.library import Library
from pi_session_memory.memory.additions import additions
from pi_session_memory.recall.cues import cues


class Replayed(msgspec.Struct, frozen=True):
    session: str
    anchor: str
    kind: str
    text: str
    sources: list[str]
    ms: float


def replay(library: Library, recorded: Branch) -> Iterator[tuple[float, Replayed]]:
    """With the time of each. A request left before each reply, and after a last prompt that got none."""
    branch, project = rewound(recorded), library.project
    library.open(branch)
    library.until, library.live.ahead = 0, False
    entries = [
        it for it in recorded.entries if not isinstance(it.effect or it.record, Projection | Clearing | ContextEdit)
    ]

    def append(entry: Entry) -> None:
        branch.receive([replace(entry, parent_id=branch.leaf)])
        branch.move(entry.id)
        library.live.follow()

    def request() -> Iterator[tuple[float, Replayed]]:
        found, now = cues(branch), library.now
        if any(cue.kind != "result" for cue in found):
            library.until = now
            library.project = replace(project, pins=[pin for pin in project.pins if pin.time < now])
            if branch.compaction or library.archive:
                library.complete()
        began = time.perf_counter()
        made = additions(library, found, None, {})
        ms = round((time.perf_counter() - began) * 1000, 2)
        for sent in (addition.projection for addition in made if addition.projection):
            append(Entry(f"{sent.anchor_id}-{sent.kind}", None, now, record=sent))
            text, sources = text_of(sent.pieces), sources_of(sent.pieces)
            yield now, Replayed(branch.session_id, sent.anchor_id, sent.kind, text, sources, ms)

    try:
        for entry in entries:
            if entry.role == "assistant":
                yield from request()
            append(entry)
        yield from request()
    finally:
        library.project, library.until = project, math.inf
