"""The notes of a branch, for a person to read."""

import msgspec

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.ledger import Note, State


class Listed(msgspec.Struct, rename="camel", frozen=True):
    id: str
    kind: str
    state: State
    standing: bool
    text: str
    sources: tuple[str, ...]
    supports: tuple[str, ...]
    replaced_by: str | None

    @property
    def heading(self) -> str:
        kind = "rule" if self.standing and self.kind == "observation" else self.kind
        origin = f" from {' '.join(links)}" if (links := self.supports or self.sources) else ""
        state = f"replaced by {self.replaced_by}" if self.state == "replaced" else self.state
        return f"[{self.id} {kind}{origin}, {state}]"


def describe(branch: Branch, note: Note) -> Listed:
    state, replaced_by = branch.ledger.state(note), branch.ledger.replaced_by.get(note.id)
    text = "" if state == "forgotten" else note.text
    return Listed(note.id, note.kind, state, note.standing, text, note.sources, note.supports, replaced_by)


def list_notes(branch: Branch) -> list[Listed]:
    notes = branch.ledger.notes | branch.ledger.orphans
    return [describe(branch, notes[id]) for id in sorted(notes, key=branch.position.__getitem__)]


def notes_text(branch: Branch) -> str:
    lines = (f"{note.heading} {' '.join(note.text.split())}".rstrip() for note in list_notes(branch))
    return "\n".join(lines) or "No notes yet."
