"""What must not come back: forgotten or removed text, and for a block, text that the model can already see."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.entries import Entry
from pi_session_memory.history.records import Piece, text_of
from pi_session_memory.index.index import Index
from pi_session_memory.index.table import Flags
from pi_session_memory.recall.block import Item, escape, excerpts
from pi_session_memory.text.own_words import statements

SHORTEST_REPEAT = 8  # a shorter text recurs by chance
CONTEXT_PROSE_CHARS = 60_000  # searched for repeats that were cut into passages differently


def visible_rows(index: Index, *, out_of_context: bool) -> Flags:
    """The rows that may be ranked."""
    branch, table = index.branch, index.table
    visible = np.ones(len(table), np.bool_)
    hidden = [entry for id in branch.ledger.forgotten if (entry := branch.get(id))]
    hidden += [entry for entry in index.derived if is_withheld(index, entry)]
    if out_of_context:
        in_context = table.position >= branch.context_start
        for entry in index.derived:
            position = branch.position[entry.id]
            in_context[table.span(position, position)] = branch.in_context(entry) or _quotes_context(branch, entry)
        repeated = np.zeros(index.texts, np.bool_)
        repeated[table.text[in_context]] = True
        visible = ~repeated.take(table.text)
    for entry in hidden:
        visible[table.span(branch.position[entry.id], branch.position[entry.id])] = False
    return visible


def is_withheld(index: Index, entry: Entry) -> bool:
    """Whether `entry` is a note or a summary that may hold text which was removed or forgotten."""
    ledger = index.branch.ledger
    if entry.record is not None:
        return entry.id not in ledger.notes or ledger.state(ledger.notes[entry.id]) == "forgotten"
    # A summary builds on the one before, and its words are its own, so there is no telling which came from where.
    is_summary = any(part.role == "summary" for part in entry.parts)
    return is_summary and index.branch.position[entry.id] > index.first_removed


def is_forgotten(branch: Branch, item: Item) -> bool:
    """Whether `item` holds any of a forgotten text, where that was said or where it was repeated."""
    ledger = branch.ledger
    if not ledger.forgotten:
        return False
    _, position, number, start = item.order
    parts = branch.entries[position].parts
    whole = parts[number].text if parts else item.text

    def overlaps(text: str) -> bool:
        return (
            text in item.text or text in whole[max(0, start - len(text) + 1) : start + len(item.text) + len(text) - 1]
        )

    if any(map(overlaps, ledger.forgotten_quotes(item.entry_id))):
        return True
    for id in ledger.forgotten:
        note = ledger.notes.get(id)
        for text in [note.text, note.quote or ""] if note else ledger.forgotten_quotes(id):
            if len(item.text) >= SHORTEST_REPEAT and item.text in text:
                return True
            if any(len(said) >= SHORTEST_REPEAT and overlaps(said) for said in _sentences(text)):
                return True
    return False


class Seen:
    """The text that the model has before it, beyond the passages that `visible_rows` leaves out."""

    def __init__(self, branch: Branch, shown: Sequence[Piece], *, context: bool) -> None:
        self._shown = shown
        self._blocks = text_of(shown)
        self._context = _context_prose(branch) if context else ""

    def in_block(self, item: Item) -> bool:
        if len(item.text) < SHORTEST_REPEAT:
            return item.text in self.excerpts(item)
        return escape(item.text) in self._blocks

    def in_context(self, item: Item) -> bool:
        return len(item.text) >= SHORTEST_REPEAT and item.text in self._context

    def excerpts(self, item: Item) -> list[str]:
        """What earlier blocks quoted from the same entries."""
        related = (piece for piece in self._shown if not set(item.sources).isdisjoint(piece.sources))
        return [text for piece in related for text in excerpts(piece)]


def _quotes_context(branch: Branch, entry: Entry) -> bool:
    note = branch.ledger.notes.get(entry.id)
    sources = [source for id in (note.sources if note else ()) if (source := branch.get(id))]
    return bool(sources) and all(map(branch.in_context, sources))


def _context_prose(branch: Branch) -> str:
    texts = [branch.compaction.text] if branch.compaction else []
    room = CONTEXT_PROSE_CHARS
    for entry in reversed(branch.entries[branch.context_start :]):
        if entry.parts and entry.parts[0].role in ("user", "assistant"):
            texts.append(entry.parts[0].text[:room])
            if (room := room - len(texts[-1])) <= 0:
                break
    return "\0".join(texts)


@lru_cache(maxsize=256)
def _sentences(text: str) -> list[str]:
    return [text, *statements(text[:CONTEXT_PROSE_CHARS])[:50]]
