"""The one answer to "may this be shown?". Every output reads its text through here."""

import math
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.events import Entry, Event, rewritten, said_in
from pi_session_memory.history.ledger import Note, State
from pi_session_memory.history.project import Project, ProjectPin
from pi_session_memory.history.records import Forgetting, Pin
from pi_session_memory.history.refs import Ref
from pi_session_memory.text.fingerprints import Finder, fingerprints
from pi_session_memory.text.masking import MASK

FORGOTTEN = "[forgotten]"
MOST_REMEMBERED = 50_000


class Visibility:
    """Holds for the branch as it grows, until `is_current` says that something more was removed or masked."""

    def __init__(
        self, branch: Branch, project: Project, provider: str | None = None, secrets: Collection[str] = ()
    ) -> None:
        """`provider` is who will read the output, or None for the user. `secrets` were masked in other sessions."""
        self.branch, self.project, self.provider = branch, project, provider
        self._entries, self._counts, self._secrets = branch.entries, _counts(branch), secrets
        self.forgotten = {it.id: it for it in (*_forgotten_on(branch), *project.forgotten)}
        for id in project.restored:
            self.forgotten.pop(id, None)
        self.keys = {key for it in self.forgotten.values() for key in it.keys}
        self._finders = [
            (FORGOTTEN, Finder(found for it in self.forgotten.values() for found in it.fingerprints)),
            (FORGOTTEN, branch.edits.finder),
            (MASK, Finder([*branch.secrets, *secrets, *(found for pin in project.pins for found in pin.secrets)])),
        ]
        # A repeat may be far longer than its fingerprint says, since spacing does not count. 0 if no text is withheld.
        self.reach = 4 * max(finder.longest for _, finder in self._finders)
        self._whole: set[int] = set()  # the hashes of texts that were found to have nothing to withhold
        self._first_removed = min(self._removed_places(), default=math.inf)

    def is_current(self, project: Project, provider: str | None) -> bool:
        same = self._entries is self.branch.entries and self._counts == _counts(self.branch)
        return same and project is self.project and provider == self.provider

    def under(self, project: Project) -> "Visibility":
        return Visibility(self.branch, project, self.provider, self._secrets)

    def text(self, text: str, start: int = 0, end: int | None = None) -> str:
        """`text[start:end]`, without what is withheld. The text around it counts, since a cut may halve a password."""
        end = len(text) if end is None else end
        if not self.reach or hash(text) in self._whole:
            return text[start:end]
        shown = withhold(text, self._finders, start, end, self.reach)
        if shown == text and len(self._whole) < MOST_REMEMBERED:
            self._whole.add(hash(text))
        # What was forgotten from the cache is known only as it read there, with earlier removals in it.
        return withhold(shown, self._finders[:1]) if shown != text[start:end] else shown

    def event(self, event: Event) -> Event:
        return rewritten(event, self.text) if self.reach else event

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
        return is_summary and self.branch.position[entry.id] >= self._first_removed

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
            replace(pin, text=self.pin_text(pin.text))
            for pin in self.project.pins
            if not pin.session_id or pin.session_id == self.branch.session_id or self.branch.holds(pin.first_entry_id)
        ]

    def pin_text(self, text: str) -> str:
        """A pin is the whole project's. What one branch removed, such as a pruned file that said the same, stays in."""
        return withhold(text, self._pin_finders)

    @cached_property
    def _pin_finders(self) -> list[tuple[str, Finder]]:
        forgotten = Finder(found for gone in self.project.forgotten for found in gone.fingerprints)
        return [(FORGOTTEN, forgotten), self._finders[-1]]

    def audience(self, providers: Sequence[str]) -> int | None:
        """The bit for the reader among the `providers` of another session; None if the reader may see all of it."""
        if self.provider is None or self.project.sharing.get(self.provider):
            return None
        return 1 << providers.index(self.provider) if self.provider in providers else 0

    def _removed_places(self) -> Iterable[int]:
        """The positions of removed entries, of their sources, and of the summaries of branches that held one."""
        branch, elsewhere = self.branch, []
        yield from branch.edited
        for key in self.keys:
            id, _, milliseconds = key.rpartition("@")
            if (entry := branch.get(id)) and entry.key == key:
                behind = branch.ledger.notes[id].sources if id in branch.ledger.notes else ()
                yield from (branch.position[it] for it in (id, *behind) if it in branch.position)
            else:
                with suppress(ValueError):
                    elsewhere.append(float(milliseconds) / 1000)
        for position in branch.branch_summaries:
            left = branch.entries[position - 1].time if position else 0.0
            if any(left <= time <= branch.entries[position].time for time in elsewhere):
                yield position

    def _lost_its_ground(self, note: Note) -> bool:
        """A note in other words than its source's may still say what has left that source."""
        branch, said = self.branch, note.quote or note.text
        earlier = (
            id for id in (*note.sources, *note.supports) if branch.position.get(id, math.inf) < branch.position[note.id]
        )
        for source in (branch.entries[branch.position[id]] for id in earlier):
            if self.hides(source) or (source.edited and note.kind == "observation" and said not in source.text):
                return True
            finders = (finder for mark, finder in self._finders if mark == FORGOTTEN)
            if note.text not in source.text and any(it.spans(note.quote or source.text) for it in finders):
                return True
        return False


def withhold(
    text: str, finders: Sequence[tuple[str, Finder]], start: int = 0, end: int | None = None, reach: int = 0
) -> str:
    """`text[start:end]`, with each finder's mark in place of what it finds there or within `reach` of there."""
    end, offset = len(text) if end is None else end, max(0, start - reach)
    window = text[offset : end + reach]
    found = [(first + offset, last + offset, mark) for mark, it in finders for first, last in it.spans(window)]
    shown: list[str] = []
    for first, last, mark in sorted(found):
        if last > start and first < end:
            if first > start or not shown:
                shown += [text[start : max(start, first)], mark]
            start = last
    return "".join(shown) + text[start:end]


def rewound(recorded: Branch) -> Branch:
    """An empty branch to replay `recorded` into. It withholds from the start all that was removed or masked later."""
    branch = Branch()
    branch.session_id, branch.folder = recorded.session_id, recorded.folder
    branch.edits, branch.secrets = recorded.edits, dict(recorded.secrets)
    branch.ledger.removals += _forgotten_on(recorded)
    return branch


def forgetting(id: str, time: float, entries: Sequence[Entry], texts: Iterable[str] = ()) -> Forgetting:
    """What takes `entries` out of every output, with each verbatim repeat of them or of `texts`.

    A pin is forgotten to lift a rule, so the values that it names, such as python3, stay.
    """
    values = not any(isinstance(entry.record, Pin) for entry in entries)
    said = [*texts, *(text for entry in entries for text in said_in(entry))]
    found = {found: None for text in said for found in fingerprints(text, values=values)}
    return Forgetting(id, time, [entry.key for entry in entries], list(found), schema_version=1)


def forgetting_on(branch: Branch, entry: Entry, id: str, time: float) -> Forgetting:
    """A note takes the words that it quotes with it, and its whole sources if it does not say which those are."""
    note = branch.ledger.notes.get(entry.id)
    if note is None or note.kind != "observation":
        return forgetting(id, time, [entry])
    if note.quote:
        return forgetting(id, time, [entry], [note.quote])
    return forgetting(id, time, [entry, *filter(None, map(branch.get, note.sources))])


def _forgotten_on(branch: Branch) -> list[Forgetting]:
    found = []
    for removal in branch.ledger.removals:
        if isinstance(removal, Forgetting):
            found.append(removal)
        elif entry := branch.get(removal.entry_id):
            found.append(forgetting_on(branch, entry, str(Ref("", entry.id)), entry.time))
    return found


def _counts(branch: Branch) -> tuple[int, int, int]:
    return len(branch.ledger.removals), len(branch.secrets), len(branch.branch_summaries)
