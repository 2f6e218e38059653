"""What later happened to a tool's text. A mark states an event in a transcript, and is left off when in doubt."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from pi_session_memory.history.events import Event
from pi_session_memory.index.passages import Kind
from pi_session_memory.index.segment import OUTCOMES
from pi_session_memory.index.view import Passage, View

MOST_WRITES = 12  # the latest to a file that are compared with its text
SHORTEST_LINE = 8

_LINE_NUMBER = re.compile(r"\A\s*\d+[\t→]")


def mark(passage: Passage, views: Sequence[View]) -> str:
    view, row = passage.view, passage.row
    if not view.shelf.target[row]:
        return ""
    if passage.kind == Kind.OUTPUT and view.shelf.outcome[row] == OUTCOMES["failed"]:
        runs = [(it, at) for it, at in _later(passage, views) if it.shelf.kind[at] == Kind.OUTPUT]
        return "later succeeded" if runs and runs[-1][0].shelf.outcome[runs[-1][1]] == OUTCOMES["ok"] else ""
    if passage.kind == Kind.EDIT and _outcome(view, row) == OUTCOMES["failed"]:
        return "not applied"
    if passage.kind in (Kind.EDIT, Kind.FILE):
        writes = [
            (it, at) for it, at in _later(passage, views) if it.shelf.kind[at] == Kind.EDIT and not it.shelf.offset[at]
        ]
        text = passage.text
        if any(_changes(it, at, text) and _outcome(it, at) == OUTCOMES["ok"] for it, at in writes[-MOST_WRITES:]):
            return "outdated"
    return ""


def _later(passage: Passage, views: Sequence[View]) -> list[tuple[View, int]]:
    """The rows of later actions on the same file, or of the same command in the same folder, oldest first."""
    own, found = passage.view.shelf, []
    entry = passage.view.entry_rows(passage.row)
    for view in views:
        rows = np.flatnonzero(view.shelf.target == own.target[passage.row])
        later = view.shelf.time[rows] > passage.time
        if view is passage.view:
            later = np.where(own.session[rows] == own.session[passage.row], rows >= entry.stop, later)
        found += [(view, row) for row in rows[later & view.counted[rows]].tolist()]
    return sorted(found, key=lambda pair: pair[0].shelf.time[pair[1]])


def _outcome(view: View, row: int) -> int:
    """Of the call that `row` is a page of."""
    shelf, call = view.shelf, view.heading(row).action
    after = slice(row, view.shelf.rows_in_turn(int(shelf.turn[row])).stop)
    for at in (row + np.flatnonzero((shelf.target[after] == shelf.target[row]) & (shelf.outcome[after] > 0)))[
        :MOST_WRITES
    ]:
        result = view.heading(int(at)).action
        if call and result and result.call_id == call.call_id:
            return int(shelf.outcome[at])
    return OUTCOMES["unknown"]


def _changes(view: View, row: int, text: str) -> bool:
    """Whether the write at `row` took some of `text` out of its file."""
    new = view.event(row)
    if new.side == "whole":
        return any(line not in new.text for line in _lines(text))
    old = view.event(row - 1) if row else Event("call", "")
    gone = list(_lines(old.text)) or [old.text.strip()]
    return old.side == "old" and any(line not in new.text and line in text for line in gone)


def _lines(text: str) -> Iterator[str]:
    lines = (_LINE_NUMBER.sub("", line).strip() for line in text.splitlines())
    return (line for line in lines if len(line) >= SHORTEST_LINE)
