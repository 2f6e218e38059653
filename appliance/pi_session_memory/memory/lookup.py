"""From an id as someone typed it to what it names. Any unique prefix will do."""

import msgspec

from pi_session_memory.errors import NotFoundError, RequestError
from pi_session_memory.history.events import Entry, Event
from pi_session_memory.history.project import ProjectPin
from pi_session_memory.history.records import Pin
from pi_session_memory.history.refs import PIN, Ref, session_tag
from pi_session_memory.index.library import Library

SHORTEST_PREFIX = 3
ECHOED_CHARS = 40


class Found(msgspec.Struct, frozen=True):
    ref: Ref
    entry: Entry  # as it may be shown


def find(library: Library, typed: str) -> Found:
    found = matches(library, typed)
    if not found:
        named = library.visibility.text(typed, 0, ECHOED_CHARS)
        raise NotFoundError(f"{named!r} is missing: nothing that may be shown has that id")
    if len(found) > 1:
        raise RequestError(f"{typed[:ECHOED_CHARS]!r} could be any of {', '.join(str(it.ref) for it in found[:5])}")
    return found[0]


def matches(library: Library, typed: str, *, exactly: bool = False) -> list[Found]:
    """A whole id outranks those that only start with it, and the open session outranks the others."""
    ref, branch, visibility = Ref.parse(typed), library.branch, library.visibility
    exactly |= len(ref.entry) < SHORTEST_PREFIX
    if not ref.entry or not ref.entry.isprintable():
        return []

    def fits(id: str) -> bool:
        return id == ref.entry or (not exactly and id.startswith(ref.entry))

    found = []
    if ref.session in ("", session_tag(branch.session_id)):
        ids = [ref.entry] if ref.entry in branch.position else [] if exactly else list(filter(fits, branch.position))
        shown = (visibility.entry(branch.entries[branch.position[id]]) for id in ids)
        found += [Found(Ref("", entry.id), entry) for entry in shown if entry.events]
    if ref.session in ("", PIN):
        found += [_as_entry(pin) for pin in visibility.pins() if fits(pin.id)]
    if whole := [it for it in found if it.ref.entry == ref.entry]:
        return whole[:1]
    if ref.session != PIN and not typed.strip("[# ").startswith("msg:") and (view := library.stored()):
        pages = [page for page, id in view.shelf.store.named(ref.entry) if fits(id)]
        for first in {view.entry_rows(row).start for row in view.copies(pages, ref.session)}:
            found += [Found(view.ref(first), entry) for entry in view.entries(view.entry_rows(first))]
    return [it for it in found if it.ref.entry == ref.entry] or found


def _as_entry(pin: ProjectPin) -> Found:
    events, record = (Event("note", pin.text),), Pin(pin.text, schema_version=1)
    return Found(Ref(PIN, pin.id), Entry(pin.id, None, pin.time, events=events, record=record))
