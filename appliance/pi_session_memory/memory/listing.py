"""The notes of a branch and the project's pins, for a person to read."""

import msgspec

from pi_session_memory.history.ledger import Note, State
from pi_session_memory.history.refs import PIN, Ref
from pi_session_memory.history.visibility import Visibility


class Listed(msgspec.Struct, rename="camel", frozen=True):
    id: str
    kind: str
    state: State
    standing: bool
    text: str
    sources: tuple[str, ...] = ()
    supports: tuple[str, ...] = ()
    replaced_by: str | None = None

    @property
    def heading(self) -> str:
        origin = (
            f" from {' '.join(str(Ref('', id)) for id in links)}" if (links := self.supports or self.sources) else ""
        )
        state = f"replaced by {Ref('', self.replaced_by or '')}" if self.state == "replaced" else self.state
        return f"[{Ref.parse(self.id)} {self.kind}{origin}, {state}]"


def describe(visibility: Visibility, note: Note) -> Listed:
    state, replaced_by = visibility.state(note), visibility.branch.ledger.replaced_by.get(note.id)
    text = "" if state == "forgotten" else visibility.text(note.text)
    return Listed(note.id, note.kind, state, note.standing, text, note.sources, note.supports, replaced_by)


def list_notes(visibility: Visibility) -> list[Listed]:
    pins = [Listed(Ref(PIN, pin.id).source, "pin", "current", True, pin.text) for pin in visibility.pins()]
    return pins + [describe(visibility, note) for note in visibility.branch.ledger.notes.values()]


def notes_text(notes: list[Listed]) -> str:
    lines = (f"{note.heading} {' '.join(note.text.split())}".rstrip() for note in notes)
    return "\n".join(lines) or "No notes yet."
