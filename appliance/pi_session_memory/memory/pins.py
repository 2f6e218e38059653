"""Pins: the only text that memory calls a rule."""

import math

import msgspec
from msgspec.structs import replace

from pi_session_memory.errors import LimitError, RequestError
from pi_session_memory.history.cleaning import clean, well_formed
from pi_session_memory.history.events import digest
from pi_session_memory.history.project import Project, ProjectPin
from pi_session_memory.history.records import NOTE_CHARS
from pi_session_memory.history.refs import PIN, Ref
from pi_session_memory.history.visibility import FORGOTTEN, Visibility
from pi_session_memory.notes.candidates import normal
from pi_session_memory.recall.items import Item, Place
from pi_session_memory.recall.rendering import cost

PIN_CHARS = 2_400  # with their labels
ORIGIN = "the user's pinned rule"


class Change(msgspec.Struct, frozen=True):
    project: Project
    message: str  # for the user


def pinned(visibility: Visibility) -> list[Item]:
    """The project's pins, and those that the branch itself holds."""
    pins = [(Ref("", note.id), note.text) for note in visibility.notes(kind="pin")]
    pins += [(Ref(PIN, pin.id), pin.text) for pin in visibility.pins()]
    return [_item(ref, text, nth) for nth, (ref, text) in enumerate(pins)]


def pin(visibility: Visibility, typed: str, time: float, *, whole_project: bool) -> tuple[str, Change]:
    """The text as it is stored, and the project with it."""
    typed, branch, project = well_formed(typed.strip()), visibility.branch, visibility.project
    if not typed:
        raise RequestError("a pin needs some text")
    if len(typed) > NOTE_CHARS:
        raise LimitError(f"a pin is at most {NOTE_CHARS:,} characters")
    scope = ("", "") if whole_project else (branch.entries[0].id if branch.entries else "", branch.session_id)
    id = f"{digest(normal(clean(typed)) + scope[1]) & 0xFFFFFFFF:08x}"
    ref = Ref(PIN, id)
    if any(gone.id == str(ref) for gone in project.forgotten):  # pinning it again is the way to unforget a pin
        others = [gone for gone in project.forgotten if gone.id != str(ref)]
        project = replace(project, forgotten=others, revision=project.revision + 1)
        visibility = Visibility(branch, project)
    text, held = visibility.text(clean(typed)), pinned(visibility)
    if same := next((item for item in held if normal(item.text) == normal(text)), None):
        return text, Change(project, f"That is already pinned, as {same.ref}.")
    if cost([*held, _item(ref, text, 0)], 0) > PIN_CHARS:
        raise LimitError(f"pins take at most {PIN_CHARS:,} characters together; forget one first")
    cause = (
        "Forgotten text was left out"
        if FORGOTTEN in text and FORGOTTEN not in typed
        else "A credential in it was masked"
    )
    where = "this project" if whole_project else "this session and its forks"
    message = f"Pinned as {ref}, for {where}." + (f" {cause}, so it reads: {text}" if text != typed else "")
    return text, Change(replace(project, pins=[*project.pins, ProjectPin(id, time, text, *scope)]), message)


def _item(ref: Ref, text: str, number: int) -> Item:
    return Item(ref, ORIGIN, text, Place(-math.inf, number, 0, 0, 0))
