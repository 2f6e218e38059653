"""What our own entries on a branch add up to: the notes and their states, the blocks in context, formation's place."""

from collections.abc import Callable
from typing import Literal

import msgspec

from pi_session_memory.history.events import Compaction, Entry
from pi_session_memory.history.records import (
    Clearing,
    Forgetting,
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
    standing: bool = False  # the user's own words, which a gate was sure would last
    by_laya: bool = False


class Ledger:
    """Knows nothing of what may be shown: that is for `Visibility` to say."""

    def __init__(self, get: Callable[[str], Entry | None]) -> None:
        self._get = get
        self.notes: dict[str, Note] = {}  # in the order stored
        self.orphans: set[str] = set()  # nothing that these rest on is on this branch, so they are never recalled
        self.quoted: dict[str, list[str | None]] = {}  # by source, the quote of each observation, whatever its state
        self.replaced_by: dict[str, str] = {}
        self.removals: list[Retraction | Forgetting] = []
        self.projections: list[Projection] = []  # since the last compaction
        self.progress: Progress | None = None
        self.reflected_through: str | None = None
        self.skipped = 0

    def add(self, entry: Entry) -> None:
        self.skipped += entry.malformed
        match entry.effect or entry.record:
            case Compaction() | Clearing():
                self.projections = []
            case Observation() as observation:
                self._add_observation(entry, observation)
            case Reflection(supporting_observation_ids=supports):
                held = (self.notes[id] for id in supports if id in self.notes and id not in self.orphans)
                sources = tuple({source: None for note in held for source in note.sources})
                self.notes[entry.id] = Note(entry.id, "reflection", entry.text, sources, tuple(supports))
                self.orphans.update(() if sources else [entry.id])
            case Pin():
                self.notes[entry.id] = Note(entry.id, "pin", entry.text, standing=True)
            case Supersession(status="superseded", superseded_entry_id=old, replacement_entry_id=new):
                if old not in self.replacements(new) and old != new:
                    self.replaced_by[old] = new
            case Retraction() | Forgetting() as removal:
                self.removals.append(removal)
            case Projection() as projection:
                self.projections.append(projection)
            case Progress() as progress:
                self.progress = progress
                if progress.reflected:
                    self.reflected_through = progress.through_entry_id

    def state(self, note: Note) -> State:
        if note.id in self.orphans:
            return "orphaned"
        if note.id in self.replaced_by:
            return "replaced"
        return "stale" if any(id in self.replaced_by for id in note.supports) else "current"

    def replacements(self, note_id: str) -> list[str]:
        """The notes that replaced this one in turn; the last is the one that holds."""
        chain: list[str] = []
        while note_id in self.replaced_by:
            note_id = self.replaced_by[note_id]
            chain.append(note_id)
        return chain

    def shown(self) -> list[Piece]:
        """The items of every block, reminder and working set that is still in context."""
        return [piece for projection in self.projections for piece in projection.pieces if piece.sources]

    def _add_observation(self, entry: Entry, observation: Observation) -> None:
        sources = [source for id in observation.source_entry_ids if (source := self._get(id))]
        quote = observation.quote or (entry.text if any(entry.text in source.text for source in sources) else None)
        standing = observation.standing is not False and _are_the_users(quote or entry.text, sources)
        ids, by_laya = tuple(observation.source_entry_ids), observation.by == "laya"
        self.notes[entry.id] = Note(entry.id, "observation", entry.text, ids, (), quote, standing, by_laya)
        for id in ids:
            self.quoted.setdefault(id, []).append(quote)
        self.orphans.update(() if sources else [entry.id])


def _are_the_users(words: str, sources: list[Entry]) -> bool:
    """A note that also draws on a tool's output may have its words from there, unless the user is seen to say them."""
    events = [event for source in sources for event in source.events]
    said = [event.text for event in events if event.role == "user"]
    from_tools = any(event.role not in ("user", "assistant") for event in events)
    return bool(said) and (not from_tools or any(words in text for text in said))
