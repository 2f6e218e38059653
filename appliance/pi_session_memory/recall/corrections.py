"""Old must not pass for current."""

from pi_session_memory.recall.block import Item, marked, quote
from pi_session_memory.recall.index import Index


def with_corrections(index: Index, item: Item) -> list[Item]:
    branch, ledger = index.branch, index.branch.ledger
    entry = branch.entries[branch.position[item.entry_id]]
    note = ledger.notes.get(entry.id)
    if note is None:
        return (
            []
            if entry.record or any(text in item.text or item.text in text for text in ledger.forgotten_quotes(entry.id))
            else [item]
        )
    if ledger.state(note) == "current":
        return [item]
    latest = ledger.notes.get((ledger.replacements(note.id) or [""])[-1])
    if latest is None or "forgotten" in (ledger.state(note), ledger.state(latest)):
        return []
    return [
        marked(item, "replaced", [latest.id]),
        quote(branch, branch.entries[branch.position[latest.id]], latest.text),
    ]
