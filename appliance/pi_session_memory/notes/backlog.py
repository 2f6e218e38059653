"""What formation has yet to read, and whether a pass is due. Cadence comes from the usage that Pi reported."""

from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.events import Compaction, Entry
from pi_session_memory.history.ledger import Note
from pi_session_memory.history.visibility import Visibility

STEP_ENTRIES = 400
MOST_NOTES = 300  # the latest, which a new statement is compared with


class Backlog(msgspec.Struct, frozen=True):
    """A copy of what one step of formation needs, so that it can run while the branch moves on."""

    unread: list[Entry]
    through: str  # the entry that formation reaches once it has read everything
    whole: bool  # whether `unread` is all that there is to read
    notes: list[Note]  # the latest current ones
    taken: set[tuple[str, str | None]]  # (source, quote) of every observation of an unread entry, whatever its state
    reflect: bool


def read_up_to(branch: Branch) -> int:
    """The position of the first entry that formation has not read."""
    progress = branch.ledger.progress
    return 0 if progress is None else branch.position.get(progress.through_entry_id, -1) + 1


def due(visibility: Visibility, *, observe_after: int, reflect_after: int | None, force: bool) -> Backlog | None:
    """The backlog, if a pass is due or under way. `reflect_after` is None when no reflection could be written."""
    branch = visibility.branch
    ledger, start = branch.ledger, read_up_to(branch)
    under_way = ledger.progress is not None and not ledger.progress.done
    compacted = branch.compaction is not None and branch.position[branch.compaction.id] >= start
    if not (force or under_way or compacted or _has_grown(branch, start, observe_after)):
        return None
    messages = (entry for entry in _from(branch, start) if entry.role in ("user", "assistant"))
    unread = list(islice(messages, STEP_ENTRIES + 1))
    if branch.leaf is None or not (unread or under_way):
        return None
    reflected = branch.position.get(ledger.reflected_through or "", -1) + 1
    return Backlog(
        unread=[visibility.entry(entry) for entry in unread[:STEP_ENTRIES]],
        through=branch.leaf,
        whole=len(unread) <= STEP_ENTRIES,
        notes=visibility.notes(MOST_NOTES),
        taken={(entry.id, quote) for entry in unread for quote in ledger.quoted.get(entry.id, ())},
        reflect=reflect_after is not None and _has_grown(branch, reflected, reflect_after),
    )


def context_tokens(entries: Sequence[Entry], end: int) -> int:
    """The size of the context as last reported before position `end`; 0 if nothing was since the last compaction."""
    for position in range(end - 1, -1, -1):
        if entries[position].activity.context_tokens or isinstance(entries[position].effect, Compaction):
            return entries[position].activity.context_tokens
    return 0


def _has_grown(branch: Branch, start: int, tokens: int) -> bool:
    total, size = 0, context_tokens(branch.entries, start)
    for entry in _from(branch, start):
        if reported := entry.activity.context_tokens:
            total += max(reported - size, entry.activity.output_tokens)
            size = reported
        if total >= tokens:
            break
    return total >= tokens


def _from(branch: Branch, start: int) -> Iterator[Entry]:
    """Unlike a slice, it costs only what is read."""
    return map(branch.entries.__getitem__, range(start, len(branch.entries)))
