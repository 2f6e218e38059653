"""One session's part of the index, the same whether it is open or stored: a row for each page, in the order said."""

import posixpath
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.events import Action, Compaction, Entry, digest
from pi_session_memory.history.refs import session_tag
from pi_session_memory.history.shell import gist
from pi_session_memory.history.visibility import Visibility
from pi_session_memory.index.pages import Cut
from pi_session_memory.text.language import foreign_letters
from pi_session_memory.text.own_words import without_attachments

MOST_PROVIDERS = 32  # a bit for each
LANGUAGE_CHARS = 600  # read of each message

ROW = np.dtype(
    [
        ("page", "<i4"),
        ("key", "<i8"),  # the digest of the entry's key
        ("position", "<i4"),  # of the entry on its branch
        ("event", "<i4"),
        ("offset", "<i4"),  # of the page in its event
        ("chars", "<i4"),  # of the whole event
        ("passages", "u1"),
        ("kind", "u1"),
        ("prompt", "?"),  # whether the entry is a message of the user's, which opens a turn
        ("outcome", "u1"),  # of a result, as in OUTCOMES
        ("target", "<u4"),  # equal for actions on one file, and for one command in one folder
        ("time", "<f8"),
        ("seen", "<u4"),  # a bit for each of the segment's providers that was sent the entry
    ]
)
OUTCOMES = {"unknown": 0, "ok": 1, "failed": 2}

Rows = NDArray[Any]


class Kept(msgspec.Struct, frozen=True, array_like=True):
    """What the gates made of some words in the entry at `position`."""

    position: int
    quote: str  # empty for all of the entry
    sure: bool  # whether Laya was sure that it lasts, and nothing has replaced it
    successor: tuple[int, str] | None  # the same for what replaced it in the end; the position is -1 if that is gone


class Segment(msgspec.Struct, frozen=True):
    """What is known of a session beside its rows."""

    id: str = ""
    path: str = ""
    stamp: str = ""  # changes when its file does
    revision: int = 0  # of the project's file, when it was read
    started: float = 0.0
    providers: list[str] = []
    kept: list[Kept] = []
    secrets: list[str] = []
    letters: tuple[int, int] = (0, 0)  # of the user's prose: in other languages than English, and in all
    problem: str = ""  # why it could not be read
    folder: str = ""  # where it ran

    @property
    def tag(self) -> str:
        return session_tag(self.id)


def is_indexed(branch: Branch, entry: Entry) -> bool:
    """A note that only quotes its source adds nothing to find, and a pin is always shown."""
    note = branch.ledger.notes.get(entry.id)
    return note is None or not (note.text == note.quote or note.kind == "pin" or note.id in branch.ledger.orphans)


def row(branch: Branch, entry: Entry, cut: Cut, page: int) -> tuple[object, ...]:
    event = entry.events[cut.number]
    outcome = OUTCOMES[event.action.outcome] if event.action else 0
    place = (branch.position[entry.id], cut.number, cut.offset, len(event.text))
    what = (len(cut.spans), cut.kind, entry.role == "user", outcome, target_of(event.action, branch.folder))
    return page, digest(entry.key), *place, *what, entry.time, 0


def target_of(action: Action | None, session_folder: str) -> int:
    if action is None or not action.target:
        return 0
    if action.verb == "run":
        folder = posixpath.normpath(posixpath.join(session_folder, action.folder))
        return zlib.crc32(f"{folder}\0{gist(action.target)}".encode())
    return zlib.crc32(posixpath.normpath(posixpath.join(session_folder, action.target)).encode())


def audiences(branch: Branch) -> tuple[list[str], NDArray[np.uint32]]:
    """The providers of a session, and by position a bit for each that was sent the entry or wrote it."""
    providers: list[str] = []
    seen = np.zeros(len(branch.entries), np.uint32)
    reached: dict[str, int] = {}
    start, last = 0, ""
    for position, entry in enumerate(branch.entries):
        if isinstance(entry.effect, Compaction):
            start = branch.position.get(entry.effect.first_kept_id, position)
        provider = entry.activity.provider
        if provider and (provider in providers or len(providers) < MOST_PROVIDERS):
            providers += [provider] * (provider not in providers)
            seen[max(start, reached.get(provider, 0)) : position + 1] |= 1 << providers.index(provider)
            reached[provider], last = position, provider
        elif last and entry.role != "assistant" and isinstance(entry.effect, Compaction):
            seen[reached[last] : position + 1] |= 1 << providers.index(last)  # it read these to write the summary
    if last:  # what came after the last reply was meant for the same provider
        seen[reached[last] :] |= 1 << providers.index(last)
    for note in branch.ledger.notes.values():
        behind = [seen[branch.position[id]] for id in note.sources if id in branch.position]
        seen[branch.position[note.id]] = np.bitwise_and.reduce(behind) if behind else 0
    return providers, seen


def kept(visibility: Visibility) -> list[Kept]:
    branch, ledger = visibility.branch, visibility.branch.ledger

    def places(note_id: str) -> list[tuple[int, str]]:
        note = ledger.notes.get(note_id)
        if note is None or visibility.state(note) in ("forgotten", "orphaned"):
            return []
        quote = visibility.text(note.quote or "")
        said = [(branch.position[id], quote) for id in note.sources if id in branch.position and not note.supports]
        return [*said, (branch.position[note.id], "")]

    found = []
    for note in ledger.notes.values():
        replaced = [chain[-1] for id in (note.id, *note.supports) if (chain := ledger.replacements(id))]
        for successor in replaced:
            last = next(iter(places(successor)), (-1, ""))
            found += [Kept(position, quote, False, last) for position, quote in places(note.id)]
        if note.standing and note.by_laya and not replaced:
            found += [Kept(position, quote, True, None) for position, quote in places(note.id)[:1]]
    return found


def letters(entries: Iterable[Entry]) -> tuple[int, int]:
    prompts = (without_attachments(entry.text)[:LANGUAGE_CHARS] for entry in entries if entry.role == "user")
    return total([foreign_letters(text) for text in prompts])


def total(counts: Sequence[tuple[int, int]]) -> tuple[int, int]:
    return sum(foreign for foreign, _ in counts), sum(known for _, known in counts)
