"""Old must not pass for current: an excerpt comes marked, and with whatever later corrected it, or not at all."""

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.ledger import Note
from pi_session_memory.index.index import Index
from pi_session_memory.index.outdated import OUTDATED
from pi_session_memory.recall.block import Item, marked, of_row, quote
from pi_session_memory.recall.revisions import revisions
from pi_session_memory.recall.withheld import is_forgotten, is_withheld

MAX_GROUP = 6


def with_corrections(index: Index, item: Item) -> list[Item]:
    """`item`, marked if outdated, then the later statements that correct it; [] if it must not be shown."""
    group: list[Item] = []
    waiting = [item]
    while waiting:
        current = waiting.pop(0)
        if any(current.order == other.order for other in group):
            continue
        checked = _checked(index, current)
        if checked is None or len(group) == MAX_GROUP:
            return []
        group.append(checked[0])
        waiting += checked[1]
    # Removing any link of the chain from a saved block must remove what it corrects.
    return [marked(old, "", _ids(group[nth + 1 :])) if old.mark else old for nth, old in enumerate(group)]


def _overtaken(index: Index, item: Item) -> str:
    """The mark of text that later work has overtaken."""
    _, position, number, _ = item.order
    entry = index.branch.entries[position]
    if entry.effect is not None and entry is not index.branch.compaction:
        return OUTDATED
    return index.changes.mark(position, entry.parts[number], item.text) if entry.parts else ""


def _checked(index: Index, item: Item) -> tuple[Item, list[Item]] | None:
    """The item with its marks, and its direct corrections."""
    branch, ledger = index.branch, index.branch.ledger
    entry = branch.entries[branch.position[item.entry_id]]
    if is_withheld(index, entry) or is_forgotten(branch, item):
        return None
    replaced = _replaced_notes(branch, item)
    if replaced:
        latest = [branch.get(ledger.replacements(note.id)[-1]) for note in replaced]
        if not all(latest):
            return None
        return marked(item, "replaced"), [quote(branch, note, note.text) for note in latest if note]
    later = [of_row(branch, index.table, row) for row in revisions(index, item)]
    if later:
        return marked(item, f"see later {','.join(dict.fromkeys(other.entry_id for other in later))}"), later
    return marked(item, _overtaken(index, item)), []


def _replaced_notes(branch: Branch, item: Item) -> list[Note]:
    """The superseded notes that `item` is, rests on or was quoted by."""
    ledger = branch.ledger

    def covers(note: Note) -> bool:
        quoted = note.quote is None or note.quote in item.text or item.text in note.quote
        return note.id in item.sources or (item.entry_id in note.sources and quoted)

    return [note for id in ledger.replaced_by if (note := ledger.notes.get(id)) and covers(note)]


def _ids(items: list[Item]) -> list[str]:
    return [id for item in items for id in item.sources]
