"""What our own entries on a branch add up to: the notes and their states, the blocks in context, formation's place."""

from collections.abc import Callable
from typing import Literal

import msgspec
from msgspec.structs import replace

from pi_session_memory.history.entries import Compaction, ContextEdit, Entry
from pi_session_memory.history.records import (
    Clearing,
    Observation,
    Piece,
    Pin,
    Progress,
    Projection,
    Reflection,
    Retraction,
    Supersession,
)

State = Literal["current", "replaced", "stale", "orphaned", "forgotten"]


class Note(msgspec.Struct, frozen=True):
    id: str
    kind: Literal["observation", "reflection", "pin"]
    text: str
    sources: tuple[str, ...] = ()  # the raw entries behind it
    supports: tuple[str, ...] = ()  # a reflection's observations
    quote: str | None = None  # the words in its source that it stands for, where known
    standing: bool = False  # a rule or decision of the user's own


class Ledger:
    def __init__(self, get: Callable[[str], Entry | None]) -> None:
        self._get = get
        self.notes: dict[str, Note] = {}  # in the order stored, without those whose source the model may not see
        self.orphans: dict[str, Note] = {}  # nothing that they rest on is on this branch, so they are never recalled
        self.replaced_by: dict[str, str] = {}
        self.forgotten: set[str] = set()  # notes and raw entries
        self.projections: list[Projection] = []  # since the last compaction, as they are replayed now
        self.progress: Progress | None = None
        self.reflected_through: str | None = None
        self.skipped = 0
        self._withheld: set[str] = set()

    def add(self, entry: Entry) -> None:
        self.skipped += entry.malformed
        match entry.effect or entry.record:
            case Compaction() | Clearing():
                self.projections = []
            case ContextEdit(target_id=target_id):
                self._withdraw({target_id})
            case Observation() as observation:
                self._add_observation(entry, observation)
            case Reflection(supporting_observation_ids=supports) if self._withheld.isdisjoint(supports):
                sources = {source: None for id in supports if id in self.notes for source in self.notes[id].sources}
                home = self.notes if sources else self.orphans
                home[entry.id] = Note(entry.id, "reflection", entry.text, tuple(sources), tuple(supports))
            case Pin():
                self.notes[entry.id] = Note(entry.id, "pin", entry.text, standing=True)
            case Supersession(status="superseded", superseded_entry_id=old, replacement_entry_id=new):
                if old not in self.replacements(new) and old != new:
                    self.replaced_by[old] = new
            case Retraction(entry_id=entry_id, source_entry_ids=source_ids, quote=quote):
                self.forgotten.add(entry_id)
                self._withdraw({entry_id, *source_ids}, quote)
            case Projection() as projection:
                self.projections.append(projection)
            case Progress() as progress:
                self.progress = progress
                if progress.reflected:
                    self.reflected_through = progress.through_entry_id

    def state(self, note: Note) -> State:
        if not self.forgotten.isdisjoint((note.id, *note.sources, *note.supports)):
            return "forgotten"
        if note.id in self.orphans:
            return "orphaned"
        if note.id in self.replaced_by:
            return "replaced"
        return "stale" if any(id in self.replaced_by for id in note.supports) else "current"

    def note(self, entry_id: str) -> Note | None:
        return self.notes.get(entry_id) or self.orphans.get(entry_id)

    def quoted(self) -> set[tuple[str, str | None]]:
        """The source and quote of every observation, whatever its state."""
        return {(id, note.quote) for note in self.notes.values() if note.kind == "observation" for id in note.sources}

    def current(self) -> list[Note]:
        return [note for note in self.notes.values() if self.state(note) == "current"]

    def replacements(self, note_id: str) -> list[str]:
        """The notes that replaced this one in turn; the last is the one that holds."""
        chain: list[str] = []
        while note_id in self.replaced_by:
            note_id = self.replaced_by[note_id]
            chain.append(note_id)
        return chain

    def forgotten_quotes(self, entry_id: str) -> list[str]:
        """The words of a raw entry that must not be projected; all of them for a note that names no quote."""
        notes = [self.notes[id] for id in self.forgotten if id in self.notes]
        quotes = [note.quote for note in notes if note.kind == "observation" and entry_id in note.sources]
        entry = self._get(entry_id)
        if entry is not None and (entry_id in self.forgotten or None in quotes):
            return [part.text for part in entry.parts]
        return [quote for quote in quotes if quote]

    def shown(self) -> list[Piece]:
        """The items of every block and working set that is still in context."""
        return [piece for projection in self.projections for piece in projection.pieces if piece.sources]

    def _add_observation(self, entry: Entry, observation: Observation) -> None:
        sources = [source for id in observation.source_entry_ids if (source := self._get(id))]
        said = observation.quote or entry.text
        if any(source.hidden or (source.edited and said not in source.text) for source in sources):
            self._withheld.add(entry.id)
            return
        quote = observation.quote or (entry.text if any(entry.text in source.text for source in sources) else None)
        standing = observation.standing is not False and _are_the_users(said, sources)
        ids = tuple(observation.source_entry_ids)
        home = self.notes if sources else self.orphans
        home[entry.id] = Note(entry.id, "observation", entry.text, ids, quote=quote, standing=standing)

    def _withdraw(self, ids: set[str], quote: str = "") -> None:
        """The extension applies the same rule when it replays blocks, since it must work with no worker."""

        def stays(piece: Piece) -> bool:
            return ids.isdisjoint(piece.sources) and not (quote and piece.sources and quote in piece.text)

        self.projections = [replace(sent, pieces=list(filter(stays, sent.pieces))) for sent in self.projections]


def _are_the_users(words: str, sources: list[Entry]) -> bool:
    """A note that also draws on a tool's output may have its words from there, unless the user is seen to say them."""
    users = [source for source in sources if source.role == "user"]
    from_tools = any(part.role not in ("user", "assistant") for source in sources for part in source.parts)
    return bool(users) and (not from_tools or any(words in source.text for source in users))
