"""Reading a Pi session file of format 1, 2 or 3."""

import io
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from pi_session_memory.errors import LimitError, SessionError
from pi_session_memory.history.branch import Branch
from pi_session_memory.history.cleaning import well_formed
from pi_session_memory.history.events import Entry
from pi_session_memory.history.parsing import parse_entry

MAX_FILE_BYTES = 2 << 30
MAX_LINE_CHARS = 128 << 20

Raw = dict[str, Any]


def read_branch(
    name: str,
    skipped: Callable[[int], object] = lambda _: None,
    file: BinaryIO | None = None,
    pause: Callable[[], object] = lambda: None,
) -> Branch:
    """The active branch of the session file `name`, or of stdin for `-`. As in Pi, its leaf is the last entry.

    With `file`, that is read, and `name` is only for messages. `skipped` is given the number of each line that is
    damaged, or holds an entry that this release cannot read. `pause` is called between entries.
    """
    entries: dict[str, Entry] = {}
    lines: dict[str, int] = {}
    branch, leaf = Branch(), None
    for number, raw in _numbered(name, file, skipped) if file else read_lines(name, skipped):
        pause()
        if raw.get("type") == "session":
            branch.session_id = branch.session_id or well_formed(str(raw.get("id", "")))
            branch.folder = branch.folder or well_formed(str(raw.get("cwd", "")))
            continue
        try:
            entry = parse_entry(raw)
        except SessionError as error:
            raise SessionError(f"{name}, line {number}: {error}") from error
        if entries.get(entry.id, entry) != entry:
            raise SessionError(f"{name}, line {number}: line {lines[entry.id]} already has the id {entry.id!r}")
        if entry.malformed:
            skipped(number)
        entries[entry.id], lines[entry.id], leaf = entry, number, entry.id
        branch.receive([entry])

    seen: set[str] = set()
    child = leaf
    while child is not None:
        seen.add(child)
        parent = entries[child].parent_id or None
        if parent in seen:
            raise SessionError(f"{name}, line {lines[child]}: the entries' parents form a cycle")
        if parent is not None and parent not in entries:
            raise SessionError(f"{name}, line {lines[child]}: its parent {parent!r} is missing or on a damaged line")
        child = parent
    branch.move(leaf)
    return branch


def read_lines(name: str, skipped: Callable[[int], object] = lambda _: None) -> Iterator[tuple[int, Raw]]:
    """The header, then each entry's JSON with the ids of format 3, by line number."""
    try:
        if name == "-":
            if sys.stdin is None:
                raise SessionError("cannot read stdin: it is closed")
            yield from _numbered(name, sys.stdin.buffer, skipped)
            return
        if Path(name).stat().st_size > MAX_FILE_BYTES:
            raise LimitError(f"{name} is over the limit of {MAX_FILE_BYTES >> 30} GiB")
        with Path(name).open("rb") as file:
            yield from _numbered(name, file, skipped)
    except OSError as error:
        raise SessionError(f"cannot read {name}: {error.strerror}") from error


def _numbered(name: str, file: BinaryIO, skipped: Callable[[int], object]) -> Iterator[tuple[int, Raw]]:
    lines = _objects(name, file)
    number, header = next(lines, (0, None))
    if not number:
        raise SessionError(f"{name} is empty")
    if header is None or header.get("type") != "session":
        raise SessionError(f"{name} is not a Pi session: line {number} is not a session header in UTF-8 JSON")
    version = header.get("version", 1)
    if version not in (1, 2, 3):
        raise SessionError(f"{name}, line {number}: session format {version!r} is unknown; this release reads 1 to 3")
    yield number, header

    index = 0
    for number, raw in lines:
        if raw is None:  # Pi skips a line that a crash cut off, and goes on writing after it
            skipped(number)
            continue
        index += 1
        if version == 1:  # a plain list: an entry's index is its id
            raw |= {"id": f"{index:08x}", "parentId": f"{index - 1:08x}" if index > 1 else None}
            if isinstance(kept := raw.get("firstKeptEntryIndex"), int):
                raw["firstKeptEntryId"] = f"{kept:08x}"
        yield number, raw


def _objects(name: str, file: BinaryIO) -> Iterator[tuple[int, Raw | None]]:
    """Each line that is not blank, as None where it holds no JSON object."""
    with io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARS + 1), ""), 1):
            if len(line) > MAX_LINE_CHARS:
                raise LimitError(f"{name}, line {number}: over the limit of {MAX_LINE_CHARS >> 20} MiB a line")
            if line.isspace():
                continue
            try:
                raw = json.loads(line)
            except (ValueError, RecursionError):
                raw = None
            yield number, raw if isinstance(raw, dict) else None
