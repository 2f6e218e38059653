"""Following an id down: from a reflection to its observations to the exact raw entries, a page at a time."""

from collections.abc import Iterator
from itertools import groupby
from typing import Literal

import msgspec

from pi_session_memory.errors import NotFoundError, RequestError
from pi_session_memory.history.branch import Branch
from pi_session_memory.history.entries import Entry
from pi_session_memory.memory.listing import describe
from pi_session_memory.recall.block import CLOSING, OPENING, escape, label

Depth = Literal["reflection", "observation", "raw"]

_FOOTER_CHARS = 160


class Page(msgspec.Struct, rename="camel", frozen=True):
    text: str
    sources: list[str]  # every entry that the text draws on, shown or not
    missing: list[str]
    next_offset: int | None


def hydrate(branch: Branch, entry_id: str, depth: Depth, offset: int, limit: int) -> Page:
    entry_id = entry_id.strip().strip("[]#")
    if _shown(branch, entry_id) is None:
        raise NotFoundError(f"{entry_id[:40]!r} is missing: no entry on this branch that may be shown has that id")
    ids = list(dict.fromkeys(_chain(branch, entry_id, depth)))
    entries = {id: _shown(branch, id) for id in ids}
    body = "".join(_section(branch, entry) if entry else _missing(id) for id, entry in entries.items())
    if not 0 <= offset < len(body):
        raise RequestError(f"offset must be from 0 to {len(body) - 1}")

    room = limit - len(OPENING) - len(CLOSING) - _FOOTER_CHARS
    page = body[offset : offset + room].encode("utf-16-le")[: 2 * room].decode("utf-16-le", "ignore")
    end = offset + len(page)
    more = end < len(body)
    footer = (
        f"\nCut at character {end} of {len(body)}. For the rest, hydrate again with offset {end}.\n" if more else ""
    )
    behind = (id for shown, entry in entries.items() if entry for id in _chain(branch, shown, "raw"))
    return Page(
        text=OPENING + page + footer + CLOSING,
        sources=[id for id in dict.fromkeys(behind) if branch.get(id)],
        missing=[id for id, entry in entries.items() if entry is None],
        next_offset=end if more else None,
    )


def _shown(branch: Branch, entry_id: str) -> Entry | None:
    entry, ledger = branch.get(entry_id), branch.ledger
    if entry is None or not entry.parts or entry_id in ledger.forgotten:
        return None
    note = ledger.note(entry_id)
    return None if entry.record is not None and (note is None or ledger.state(note) == "forgotten") else entry


def _chain(branch: Branch, entry_id: str, depth: Depth) -> Iterator[str]:
    yield entry_id
    note = branch.ledger.note(entry_id)
    if note is None:
        return
    yield from branch.ledger.replacements(entry_id)[-1:]
    if depth != "reflection":
        yield from note.supports
    if depth == "raw":
        yield from note.sources


def _section(branch: Branch, entry: Entry) -> str:
    if note := branch.ledger.note(entry.id):
        return f"{describe(branch, note).heading}\n{escape(note.text)}\n"
    section = ""
    for _, run in groupby(entry.parts, key=lambda part: (part.role, part.call_id)):
        parts = list(run)
        text = "\n".join(f"{part.argument}: {part.text}" if part.argument else part.text for part in parts)
        for forgotten in branch.ledger.forgotten_quotes(entry.id):
            text = text.replace(forgotten, "[forgotten]") if forgotten else text
        section += f"[{label(branch, entry, parts[0])}]\n{escape(text)}\n"
    return section


def _missing(entry_id: str) -> str:
    return escape(f"Source {entry_id[:40]!r} is missing from this branch.") + "\n"
