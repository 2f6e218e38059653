"""What later happened to a tool's text. A mark states an event in a transcript, and is left off when in doubt."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pi_session_memory.index.passages import Kind
from pi_session_memory.index.segment import OUTCOMES
from pi_session_memory.index.view import Passage, View

MOST_WRITES = 12  # the latest to a file that are compared with its text
SHORTEST_LINE = 4

_FOOTER = re.compile(r"\[(?:Showing lines|\d+ more lines|Line \d+ is) ")  # Pi's own note on a partly read file


def mark(passage: Passage, views: Sequence[View]) -> str:
    view, row = passage.view, passage.row
    if not view.shelf.target[row]:
        return ""
    if passage.kind == Kind.OUTPUT and view.shelf.outcome[row] == OUTCOMES["failed"]:
        runs = [it.shelf.outcome[at] for it, at in _later(passage, views, Kind.OUTPUT)]
        return "later succeeded" if runs and runs[-1] == OUTCOMES["ok"] else ""
    if passage.kind == Kind.EDIT and _outcome(view, row) == OUTCOMES["failed"]:
        return "not applied"
    return "outdated" if passage.kind in (Kind.EDIT, Kind.FILE) and _was_changed(passage, views) else ""


def _later(passage: Passage, views: Sequence[View], kind: Kind) -> list[tuple[View, int]]:
    """The first rows of later events on the same file, or of the same command in the same folder, oldest first."""
    own, row, found = passage.view.shelf, passage.row, []
    for view in views:
        shelf = view.shelf
        rows = np.flatnonzero(shelf.target == own.target[row])
        later = shelf.time[rows] > passage.time
        if view is passage.view:
            later = np.where(own.session[rows] == own.session[row], rows > row, later)
        later &= view.counted[rows] & (shelf.kind[rows] == kind) & (shelf.offset[rows] == 0)
        found += [(view, at) for at in rows[later].tolist()]
    return sorted(found, key=lambda pair: pair[0].shelf.time[pair[1]])


def _outcome(view: View, row: int) -> int:
    """Of the call that `row` is a page of."""
    shelf, call = view.shelf, view.heading(row).action
    after = slice(row, shelf.rows_in_turn(int(shelf.turn[row])).stop)
    results = row + np.flatnonzero((shelf.target[after] == shelf.target[row]) & (shelf.outcome[after] > 0))
    for at in results[:MOST_WRITES].tolist():
        result = view.heading(at).action
        if call and result and result.call_id == call.call_id:
            return int(shelf.outcome[at])
    return OUTCOMES["unknown"]


def _was_changed(passage: Passage, views: Sequence[View]) -> bool:
    """Whether a later write took one of its lines out of the file, and none put that back."""
    lines = [it for it in _lines(passage.text) if not _FOOTER.match(it)]
    text, gone = "\n".join(lines), set[str]()
    for view, row in _later(passage, views, Kind.EDIT)[-MOST_WRITES:]:
        new = view.event(row)
        put = _lines(new.text)
        if new.side == "whole":
            whole = "\n".join(put)
            after = {line for line in lines if line not in whole}
        else:
            old = _lines(view.event(row - 1).text)
            lost = {line for line in set(old).difference(put) if _is_within(text, "\n".join(old), line)}
            after = gone.difference(put) | lost
        if after != gone and _outcome(view, row) == OUTCOMES["ok"]:
            gone = after
    return any(len(line) >= SHORTEST_LINE for line in gone)


def _is_within(text: str, old: str, line: str) -> bool:
    """Whether `text` holds this `line` of `old`, and not its twin from elsewhere: all around it, the two agree."""
    here, there = text.find(line), old.find(line)
    while here >= 0:
        before, after = min(here, there), min(len(text) - here, len(old) - there)
        if text[here - before : here + after] == old[there - before : there + after]:
            return True
        here = text.find(line, here + 1)
    return False


@lru_cache(maxsize=8 * MOST_WRITES)
def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.splitlines()) if line]
