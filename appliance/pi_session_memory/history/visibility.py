"""The one answer to "may this be shown?". Every output reads its text through here."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice

from msgspec.structs import replace

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.events import Entry, Event
from pi_session_memory.history.ledger import Note, State
from pi_session_memory.history.project import Project, ProjectPin
from pi_session_memory.history.records import Forgetting, Retraction
from pi_session_memory.text.fingerprints import Finder, fingerprints
from pi_session_memory.text.masking import MASK

FORGOTTEN = "[forgotten]"


class Visibility:
    """Holds for the branch as it grows, until `is_current` says that something more was removed or masked."""

    def __init__(
        self, branch: Branch, project: Project, provider: str | None = None, secrets: Iterable[str] = ()
    ) -> None:
        """`provider` is who will read the output, or None for the user. `secrets` were masked in other sessions."""
        self.branch, self.project, self.provider = branch, project, provider
        self._entries, self._counts = branch.entries, _counts(branch)
        own = (found for removal in branch.ledger.removals for found in _as_forgettings(branch, removal))
        self.forgotten = {it.id: it for it in (*own, *project.forgotten) if it.id not in project.restored}
        self.keys = {key for it in self.forgotten.values() for key in it.keys}
        gone = [found for it in self.forgotten.values() for found in it.fingerprints]
        gone += [found for before, after in branch.edits for found in _edited_out(before.events, after.text)]
        self._finders = {FORGOTTEN: Finder(gone), MASK: Finder([*branch.secrets, *secrets])}
        self.reach = 2 * max(finder.longest for finder in self._finders.values())  # 0 if no text is withheld
        ids = [key.rpartition("@")[0] for key in self.keys] + [after.id for _, after in branch.edits]
        removed = [entry for id in ids if (entry := branch.get(id)) and (entry.edited or entry.key in self.keys)]
        behind = [id for entry in removed if (note := branch.ledger.notes.get(entry.id)) for id in note.sources]
        places = [branch.position[id] for id in (*(entry.id for entry in removed), *behind) if id in branch.position]
        self._first_removed = min(places, default=None)

    def is_current(self, project: Project, provider: str | None) -> bool:
        same = self._entries is self.branch.entries and self._counts == _counts(self.branch)
        return same and project is self.project and provider == self.provider

    def text(self, text: str, start: int = 0, end: int | None = None) -> str:
        """`text[start:end]`, without what is withheld. The text around it counts, since a cut may halve a password."""
        end = len(text) if end is None else end
        if not self.reach:
            return text[start:end]
        offset = max(0, start - self.reach)
        window = text[offset : end + self.reach]
        found = [(a + offset, b + offset, mark) for mark, it in self._finders.items() for a, b in it.spans(window)]
        shown: list[str] = []
        for first, last, mark in sorted(found):
            if last > start and first < end:
                if first > start or not shown:
                    shown += [text[start : max(start, first)], mark]
                start = last
        return "".join(shown) + text[start:end]

    def event(self, event: Event) -> Event:
        if not self.reach:
            return event
        action = event.action and replace(
            event.action, target=self.text(event.action.target), folder=self.text(event.action.folder)
        )
        return replace(event, text=self.text(event.text), action=action)

    def entry(self, entry: Entry) -> Entry:
        """An entry of the branch, with no events if it is hidden."""
        if self.hides(entry):
            return replace(entry, events=())
        return replace(entry, events=tuple(map(self.event, entry.events))) if self.reach else entry

    def hides(self, entry: Entry) -> bool:
        """Whether all of an entry of the branch is withheld."""
        if entry.hidden or (self.keys and entry.key in self.keys):
            return True
        if note := self.branch.ledger.notes.get(entry.id):
            return self._lost_its_ground(note)
        # A summary's words are its own, so there is no telling which of them came from a removed entry.
        is_summary = bool(entry.events) and entry.events[0].role == "summary"
        return is_summary and self._first_removed is not None and self.branch.position[entry.id] > self._first_removed

    def state(self, note: Note) -> State:
        hidden = self.hides(self.branch.entries[self.branch.position[note.id]])
        return "forgotten" if hidden else self.branch.ledger.state(note)

    def note(self, note: Note) -> Note:
        """A note that is not hidden."""
        return replace(note, text=self.text(note.text), quote=note.quote and self.text(note.quote))

    def notes(self, most: int | None = None, kind: str | None = None) -> list[Note]:
        """The current ones, or only the latest `most` of them."""
        wanted = (note for note in reversed(self.branch.ledger.notes.values()) if kind in (None, note.kind))
        return [self.note(note) for note in islice((it for it in wanted if self.state(it) == "current"), most)][::-1]

    def pins(self) -> list[ProjectPin]:
        """The project's pins that hold in this session."""
        return [
            replace(pin, text=self.text(pin.text))
            for pin in self.project.pins
            if not pin.session_id or pin.session_id == self.branch.session_id or self.branch.holds(pin.first_entry_id)
        ]

    def audience(self, providers: Sequence[str]) -> int | None:
        """The bit for the reader among the `providers` of another session; None if the reader may see all of it."""
        if self.provider is None or self.project.sharing.get(self.provider):
            return None
        return 1 << providers.index(self.provider) if self.provider in providers else 0

    def _lost_its_ground(self, note: Note) -> bool:
        """A note in other words than its source's may still say what has left that source."""
        branch, said = self.branch, note.quote or note.text
        earlier = (
            id for id in (*note.sources, *note.supports) if branch.position.get(id, math.inf) < branch.position[note.id]
        )
        for source in (branch.entries[branch.position[id]] for id in earlier):
            if self.hides(source) or (source.edited and note.kind == "observation" and said not in source.text):
                return True
            if note.text not in source.text and self._finders[FORGOTTEN].spans(note.quote or source.text):
                return True
        return False


def forgetting(id: str, time: float, entries: Iterable[Entry], texts: Iterable[str] = ()) -> Forgetting:
    """What takes `entries` out of every output, with each verbatim repeat of them or of `texts`."""
    entries = list(entries)
    said = [*texts, *(text for entry in entries for text in _texts(entry.events))]
    found = {found: None for text in said for found in fingerprints(text)}
    return Forgetting(id, time, [entry.key for entry in entries], list(found), schema_version=1)


def forgetting_on(branch: Branch, entry: Entry, id: str, time: float) -> Forgetting:
    """A note takes the words that it quotes with it, and its whole sources if it does not say which those are."""
    note = branch.ledger.notes.get(entry.id)
    if note is None or note.kind != "observation":
        return forgetting(id, time, [entry])
    if note.quote:
        return forgetting(id, time, [entry], [note.quote])
    return forgetting(id, time, [entry, *filter(None, map(branch.get, note.sources))])


def _as_forgettings(branch: Branch, removal: Retraction | Forgetting) -> list[Forgetting]:
    if isinstance(removal, Forgetting):
        return [removal]
    entry = branch.get(removal.entry_id)
    return [forgetting_on(branch, entry, entry.id, entry.time)] if entry else []


def _texts(events: Iterable[Event]) -> Iterable[str]:
    for event in events:
        yield event.text
        if event.role == "call" and event.action and event.action.verb == "run":
            yield event.action.target


@lru_cache(maxsize=4096)
def _edited_out(before: tuple[Event, ...], after: str) -> list[str]:
    return [found for text in _texts(before) for found in fingerprints(text, unless_in=after)]


def _counts(branch: Branch) -> tuple[int, int]:
    return len(branch.ledger.removals), len(branch.secrets)
