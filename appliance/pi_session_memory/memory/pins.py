"""Pins: the only text that memory calls a rule."""

import math
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from pi_session_memory.errors import LimitError, RequestError
from pi_session_memory.history.branch import Branch
from pi_session_memory.history.cleaning import Cleaner, well_formed
from pi_session_memory.history.events import digest
from pi_session_memory.history.project import Project, ProjectPin, revised
from pi_session_memory.history.records import NOTE_CHARS, Forgetting, Piece, Pin, sources_of
from pi_session_memory.history.refs import PIN, Ref
from pi_session_memory.history.visibility import FORGOTTEN, Visibility
from pi_session_memory.notes.candidates import normal
from pi_session_memory.recall.items import Item, Place
from pi_session_memory.recall.rendering import cost
from pi_session_memory.text.fingerprints import Finder

PIN_CHARS = 2_400  # with their labels
ORIGIN = "the user's pinned rule"


class Change(msgspec.Struct, frozen=True):
    project: Project
    message: str  # for the user


def pinned(visibility: Visibility, shown: Sequence[Piece] = ()) -> list[Item]:
    """The project's pins and those that the branch itself holds, but for any that were `shown`."""
    sent = set(sources_of(shown))
    pins = [(Ref("", note.id), note.text) for note in visibility.notes(kind="pin")]
    pins += [(Ref(PIN, pin.id), pin.text) for pin in visibility.pins()]
    return [_item(ref, text, nth) for nth, (ref, text) in enumerate(pins) if ref.source not in sent]


def pin(visibility: Visibility, typed: str, time: float, *, whole_project: bool) -> tuple[str, Change]:
    """The text as it is stored, and the project with it."""
    typed, branch, project = well_formed(typed.strip()), visibility.branch, visibility.project
    if not typed:
        raise RequestError("a pin needs some text")
    if len(typed) > NOTE_CHARS:
        raise LimitError(f"a pin is at most {NOTE_CHARS:,} characters")
    scope = ("", "") if whole_project else (branch.entries[0].id if branch.entries else "", branch.session_id)
    cleaner = Cleaner()
    masked = cleaner.text(typed)
    id = f"{digest(normal(masked) + scope[1]) & 0xFFFFFFFF:08x}"
    ref = Ref(PIN, id)
    # A rule is changed by forgetting its pin and pinning it anew, so the words of a forgotten pin may return.
    forgotten = [sparing(gone, masked) if is_of_pin(branch, gone) else gone for gone in project.forgotten]
    if (forgotten := [gone for gone in forgotten if gone.id != str(ref)]) != project.forgotten:
        project = revised(replace(project, forgotten=forgotten), time)
        visibility = visibility.under(project)
    text, held = visibility.pin_text(masked), pinned(visibility)
    if same := next((item for item in held if normal(item.text) == normal(text)), None):
        return text, Change(project, f"That is already pinned, as {same.ref}.")
    if cost([*held, _item(ref, text, 0)], 0) > PIN_CHARS:
        raise LimitError(f"pins take at most {PIN_CHARS:,} characters together; forget one first")
    message = f"Pinned as {ref}, for {'this project' if whole_project else 'this session and its forks'}."
    if text != typed:
        left_out = text.count(FORGOTTEN) > typed.count(FORGOTTEN)
        message += f" {'Forgotten text was left out' if left_out else 'A credential was masked'}, so it reads: {text}"
    new = ProjectPin(id, time, text, *scope, list(cleaner.secrets))
    return text, Change(replace(project, pins=[*project.pins, new]), message)


def is_of_pin(branch: Branch, gone: Forgetting) -> bool:
    ref = Ref.parse(gone.id)
    entry = branch.get(ref.entry)
    return ref.session == PIN or (entry is not None and isinstance(entry.record, Pin))


def sparing(gone: Forgetting, text: str) -> Forgetting:
    """`gone`, withholding no part of `text`."""
    return replace(gone, fingerprints=[found for found in gone.fingerprints if not Finder([found]).spans(text)])


def _item(ref: Ref, text: str, number: int) -> Item:
    return Item(ref, ORIGIN, text, Place(-math.inf, number, 0, 0, 0))
