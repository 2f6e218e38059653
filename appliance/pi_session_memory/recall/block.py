"""Labelled excerpts, and the wrapper that they go to the model in."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

import msgspec

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.entries import Entry, Part
from pi_session_memory.history.records import Piece
from pi_session_memory.index.outdated import gist
from pi_session_memory.index.passages import Kind
from pi_session_memory.index.table import Table
from pi_session_memory.index.wrapper import CLOSING as CLOSING
from pi_session_memory.index.wrapper import OPENING as OPENING
from pi_session_memory.text.own_words import without_attachments

GAP = "\n… "  # between two excerpts under one label
NAME_CHARS = 24  # of a command, a path or a tool: labels would otherwise take a third of a block
SPACE_CHARS = 12

_WRAPPER_TAG = re.compile(r"<(?=[\s/]{0,20}session-memory)", re.IGNORECASE)
_LABEL_START = re.compile(r"((?:\A|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029])[^\S\n]{0,20})\[")
_AGE_UNITS = (("d", 86_400), ("h", 3_600), ("m", 60))


class Item(msgspec.Struct, frozen=True):
    """One labelled excerpt."""

    entry_id: str
    label: str  # without the mark
    text: str  # verbatim, not yet escaped
    sources: tuple[str, ...]
    order: tuple[int, int, int, int]  # where it was said; then its own entry, part and offset
    mark: str = ""


def quote(branch: Branch, entry: Entry, text: str, *, mark: str = "", also: Sequence[str] = ()) -> Item:
    """`text`, which `entry` holds, as an item."""
    number = next((number for number, part in enumerate(entry.parts) if text in part.text), 0)
    part = entry.parts[number] if entry.parts else None
    attached = part is not None and part.role == "user" and text.strip() not in without_attachments(part.text)
    start = max(0, part.text.find(text)) if part else 0
    return marked(_placed(branch, entry, number, start, text, attached=attached), mark, also)


def _placed(branch: Branch, entry: Entry, number: int, start: int, text: str, *, attached: bool) -> Item:
    """As `quote`, for text whose part and offset are known."""
    note = branch.ledger.notes.get(entry.id)
    behind = (*note.sources, *note.supports) if note else ()
    position = branch.position[entry.id]
    said_at = max(
        (branch.position[id] for id in (note.sources if note else ()) if id in branch.position), default=position
    )
    name = _label(branch, entry, "attachment" if attached else _origin(branch, entry, entry.parts[number:]), said_at)
    return Item(entry.id, name, text, tuple(dict.fromkeys((entry.id, *behind))), (said_at, position, number, start))


def of_row(branch: Branch, table: Table, row: int) -> Item:
    entry, number = table.entry(row), int(table.part[row])
    attached = entry.parts[number].role == "user" and int(table.kind[row]) != Kind.USER
    return _placed(branch, entry, number, int(table.start[row]), table.words(row), attached=attached)


def marked(item: Item, mark: str, also: Iterable[str] = ()) -> Item:
    marks = "; ".join(dict.fromkeys(filter(None, (item.mark, mark))))
    return msgspec.structs.replace(item, mark=marks, sources=tuple(dict.fromkeys((*item.sources, *also))))


def label(branch: Branch, entry: Entry, part: Part | None = None) -> str:
    """The id, the speaker or command or path, and the age, on one line and without brackets."""
    return _label(branch, entry, _origin(branch, entry, (part,) if part else entry.parts), branch.position[entry.id])


def heading(item: Item) -> str:
    return f"{item.label}; {_one_line(item.mark)}" if item.mark else item.label


def piece(branch: Branch, item: Item) -> Piece:
    return _joined(branch, [item])


def render(branch: Branch, items: Sequence[Item], *, intro: str = "", outro: str = "") -> list[Piece]:
    """The items, oldest first, inside the wrapper. Excerpts that follow each other under one label share a piece."""
    if not items and not outro:
        return []
    ordered = sorted(dict.fromkeys(items), key=lambda item: item.order)
    groups = groupby(ordered, key=lambda item: (item.label, item.mark, item.sources))
    return [
        Piece(OPENING + (f"{intro}\n" if intro else ""), []),
        *(_joined(branch, list(group)) for _, group in groups),
        Piece((f"{outro}\n" if outro else "") + CLOSING, []),
    ]


def escape(text: str) -> str:
    """`text`, unable to open or close the wrapper or to start a line as a label does."""
    return _LABEL_START.sub(r"\1\\[", _WRAPPER_TAG.sub("&lt;", text))


def size(pieces: Iterable[Piece]) -> int:
    """In UTF-16 units, as JavaScript counts."""
    return sum(len(piece.text.encode("utf-16-le", "replace")) for piece in pieces) // 2


def excerpts(piece: Piece) -> list[str]:
    """The texts in a rendered piece, still escaped."""
    return piece.text.partition("] ")[2].removesuffix("\n").split(GAP)


def _joined(branch: Branch, items: Sequence[Item]) -> Piece:
    text = items[0].text + "".join(_between(branch, before, item) + item.text for before, item in pairwise(items))
    return Piece(f"[{heading(items[0])}] {escape(text)}\n", list(items[0].sources))


def _between(branch: Branch, before: Item, after: Item) -> str:
    """The entry's own spacing where nothing else was left out."""
    _, position, number, start = after.order
    end = before.order[3] + len(before.text)
    if before.order[:3] != after.order[:3] or not 0 < start - end <= SPACE_CHARS:
        return GAP
    skipped = branch.entries[position].parts[number].text[end:start]
    return skipped if skipped.isspace() else GAP


def _label(branch: Branch, entry: Entry, origin: str, said_at: int) -> str:
    then, now = branch.entries[said_at].time, branch.entries[-1].time
    age = next((f"{int(now - then) // span}{unit}" for unit, span in _AGE_UNITS if now - then >= span), "0m")
    return _one_line(f"{entry.id} {origin} {age}" if then else f"{entry.id} {origin}")


def _origin(branch: Branch, entry: Entry, parts: Sequence[Part]) -> str:
    if note := branch.ledger.notes.get(entry.id):
        sources = [source for id in note.sources if (source := branch.get(id))]
        speakers = {source.role for source in sources}
        speaker = f" ({speakers.pop()})" if speakers in ({"user"}, {"assistant"}) else ""
        return f"{note.kind} from {','.join(note.sources)}{speaker}" if note.sources else note.kind
    if not parts:
        return entry.role
    part = parts[0]
    if part.role == "assistant" and entry.parts[-1].role == "call":
        return "assistant, interim"  # said between tool calls: often a guess that the next result overturns
    if part.role not in ("call", "result"):
        return part.role
    tool = f"{part.tool[:NAME_CHARS]} {_short_path(part.path)}"
    if part.role == "call":
        return f"call: {tool}"
    command = gist(part.command)
    if len(command) > NAME_CHARS:
        command = command[: NAME_CHARS - 1] + "…"
    return f"{'error output' if part.failed else 'output'}: {command or tool}"


def _short_path(path: str) -> str:
    """As many of the last steps as fit, and always the file's name."""
    if len(path) <= NAME_CHARS:
        return path
    return path[-NAME_CHARS:].partition("/")[2] or path.rstrip("/").rpartition("/")[2][-2 * NAME_CHARS :]


def _one_line(text: str) -> str:
    return _WRAPPER_TAG.sub("&lt;", " ".join(text.split()).replace("[", "(").replace("]", ")"))
