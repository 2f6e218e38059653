"""The active branch of a session tree, with context edits applied."""

from collections.abc import Iterable

from msgspec.structs import replace

from pi_session_memory.errors import LimitError, ResyncError, SessionError
from pi_session_memory.history.edits import Edits
from pi_session_memory.history.events import Action, Compaction, ContextEdit, Entry
from pi_session_memory.history.ledger import Ledger
from pi_session_memory.history.tools import result_event

MAX_ENTRIES = 500_000
MAX_TEXT_CHARS = 500_000_000


class Branch:
    """Holds every entry that it was given, and shows only those from the root to the leaf."""

    def __init__(self) -> None:
        self.session_id = ""
        self.folder = ""  # where the session ran
        self._tree: dict[str, Entry] = {}
        self._chars = 0
        self._reset()

    def _reset(self) -> None:
        self.entries: list[Entry] = []  # only grows: any other change makes a new list
        self.position: dict[str, int] = {}
        self.compaction: Entry | None = None  # the newest
        self.context_start = 0  # entries before this position have been compacted away
        self.ledger = Ledger(self.get)
        self.secrets: dict[str, None] = {}  # the fingerprints of what was masked
        self.edits = Edits()
        self.edited: set[int] = set()  # positions, as are the next
        self.branch_summaries: list[int] = []
        self._calls: dict[str, Action] = {}

    @property
    def leaf(self) -> str | None:
        return self.entries[-1].id if self.entries else None

    def get(self, entry_id: str) -> Entry | None:
        position = self.position.get(entry_id)
        return None if position is None else self.entries[position]

    def holds(self, entry_id: str) -> bool:
        """Whether the entry was received, on this branch or another."""
        return entry_id in self._tree

    @property
    def received(self) -> Iterable[Entry]:
        """The entries of all branches."""
        return self._tree.values()

    def in_context(self, entry: Entry) -> bool:
        """Whether Pi still sends `entry` to the model. It never sends notes, nor any summary but the newest."""
        if entry.effect is not None or entry.record is not None:
            return self.compaction is not None and entry.id == self.compaction.id
        return self.position[entry.id] >= self.context_start

    def receive(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if entry.id in self._tree:
                continue
            chars = self._chars + sum(len(event.text) for event in entry.events)
            if len(self._tree) >= MAX_ENTRIES or chars > MAX_TEXT_CHARS:
                raise LimitError(
                    f"the session is over {MAX_ENTRIES:,} entries or {MAX_TEXT_CHARS:,} characters of text"
                )
            self._tree[entry.id], self._chars = entry, chars

    def move(self, leaf: str | None) -> None:
        """Make `leaf` the end of the branch. Growing it costs only the new entries."""
        shared, tail = self._path_to(leaf)
        if shared < len(self.entries):
            tail = [self._tree[entry.id] for entry in self.entries[:shared]] + tail
            self._reset()
        elif any(isinstance(entry.effect, ContextEdit) for entry in tail):
            self.entries = list(self.entries)
        for entry in tail:
            self._append(entry)

    def _path_to(self, leaf: str | None) -> tuple[int, list[Entry]]:
        """How many entries the way to `leaf` shares with the branch, and the rest of it."""
        if leaf is not None and leaf not in self._tree:
            raise ResyncError("the worker does not hold that leaf")
        tail: list[Entry] = []
        # As in Pi, an entry whose parent is missing is a root.
        while leaf is not None and leaf in self._tree and leaf not in self.position:
            if len(tail) == len(self._tree):
                raise SessionError("the entries' parents form a cycle")
            tail.append(self._tree[leaf])
            leaf = tail[-1].parent_id
        return self.position.get(leaf or "", -1) + 1, tail[::-1]

    def _append(self, entry: Entry) -> None:
        if entry.role == "assistant":
            self._calls = {event.action.call_id: event.action for event in entry.events if event.action}
        elif entry.role == "toolResult" and entry.events:
            *nested, own = entry.events
            if own.action and (call := self._calls.get(own.action.call_id)):
                failed = own.action.outcome == "failed"
                entry = replace(entry, events=(*nested, result_event(own.text, call, failed=failed, images=own.images)))
        self.position[entry.id] = len(self.entries)
        self.entries.append(entry)
        self._note(entry)
        if isinstance(entry.effect, ContextEdit) and (target := self.get(entry.effect.target_id)) and target.role:
            self.entries[self.position[target.id]] = edited = self.edits.apply(target, entry.effect)
            self._note(edited)
        if isinstance(entry.effect, Compaction):
            self.compaction = entry
            self.context_start = self.position.get(entry.effect.first_kept_id, len(self.entries) - 1)
        self.ledger.add(entry)

    def _note(self, entry: Entry) -> None:
        self.secrets |= dict.fromkeys(entry.secrets)
        if entry.edited:
            self.edited.add(self.position[entry.id])
        if entry.events and entry.events[0].role == "summary" and entry.effect is None:
            self.branch_summaries.append(self.position[entry.id])
