"""A shelf as one reader may see it. All text that leaves the index leaves through here."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from pi_session_memory.history.events import Entry, Event, digest
from pi_session_memory.history.refs import Ref
from pi_session_memory.history.visibility import Visibility
from pi_session_memory.index.pages import Page
from pi_session_memory.index.passages import Kind
from pi_session_memory.index.segment import Kept, Segment, kept
from pi_session_memory.index.shelf import Shelf
from pi_session_memory.index.vectors import Floats, Vectors

CACHED_ROWS = 500_000  # of the terms that were looked up last
TERM_ROWS = 100  # what a term itself counts for
CACHED_HEADINGS = 4_096

_KINDS = list(Kind)

Flags = NDArray[np.bool_]
Places = NDArray[np.intp]


class Passage(msgspec.Struct, frozen=True):
    view: "View"
    row: int
    number: int  # on its page

    @property
    def ref(self) -> Ref:
        return self.view.ref(self.row)

    @property
    def kind(self) -> Kind:
        return _KINDS[self.view.shelf.kind.item(self.row)]

    @property
    def time(self) -> float:
        return float(self.view.shelf.time[self.row])

    @property
    def span(self) -> tuple[int, int]:
        """On its page."""
        return self.view.page(self.row).spans[self.number]

    @property
    def digest(self) -> int:
        """Equal for passages that say the same."""
        return int(self.view.page(self.row).passages[self.number]["digest"])

    @property
    def text(self) -> str:
        return self.view.text(self.row, *self.span)

    @property
    def order(self) -> tuple[float, bool, int, int]:
        """Sorts passages as they were said."""
        return self.time, self.view.shelf.live, self.row, self.number


class View:
    def __init__(self, shelf: Shelf, visibility: Visibility, vectors: Vectors, until: float = math.inf) -> None:
        """Of other sessions, only what was said before `until` is there."""
        self.shelf, self.visibility, self.vectors = shelf, visibility, vectors
        self.unshared: set[str] = set()  # the providers whose text the reader may not see
        self.allowed = self._open_rows() if shelf.live else self._stored_rows(until)
        rows = np.flatnonzero(self.allowed)[::-1]
        self.row_of = np.full(shelf.page.max(initial=0) + 2, -1, np.int32)  # by page; of copies, the oldest counts
        self.row_of[shelf.page[rows]] = rows
        self.counted: Flags = self.row_of[shelf.page] == np.arange(len(shelf))
        self.searchable = int(np.count_nonzero(self.counted & (shelf.passages > 0)))
        self._holders: dict[int, Places] = {}
        self._held = 0
        self._headings: dict[int, Event] = {}
        self._whole = np.zeros(len(shelf), np.bool_)  # the rows that are known to have nothing withheld

    def holding(self, term: int) -> Places:
        """The rows that hold a term."""
        rows = self._holders.pop(term, None)
        if rows is None:
            found = self.row_of.take(self.shelf.store.holding(term), mode="clip")
            rows = found[found >= 0].astype(np.intp)
            self._held += len(rows) + TERM_ROWS
            while self._held > CACHED_ROWS and self._holders:
                self._held -= len(self._holders.pop(next(iter(self._holders)))) + TERM_ROWS
        self._holders[term] = rows
        return rows

    def copies(self, pages: Sequence[int], tag: str = "") -> list[int]:
        """The rows of these pages: those that count, or with a `tag` those in that session."""
        rows = np.flatnonzero(np.isin(self.shelf.page, pages) & (self.allowed if tag else self.counted)).tolist()
        return [row for row in rows if tag in ("", self.segment(row).tag)]

    def pages(self, rows: Sequence[int]) -> list[Page]:
        return self.shelf.store.pages(self.shelf.page[list(rows)].tolist())

    def page(self, row: int) -> Page:
        return self.shelf.store.page(self.shelf.page.item(row))

    def passages(self, rows: Iterable[int]) -> list[Passage]:
        shown = [row for row in rows if self.allowed[row]]
        pages = zip(shown, self.pages(shown), strict=True)
        return [Passage(self, row, number) for row, page in pages for number in range(len(page.passages))]

    def vectors_of(self, passages: Sequence[Passage]) -> Floats:
        pages = self.shelf.page[[passage.row for passage in passages]].tolist()
        return self.vectors.of(pages, np.array([passage.number for passage in passages], np.intp))

    def text(self, row: int, start: int = 0, end: int | None = None) -> str:
        text = self.page(row).body.event.text
        if not self.visibility.reach or self._whole[row]:
            return text[start:end]
        before, after = (
            self.page(at).body.event.text if self._same_event(row, at) else "" for at in (row - 1, row + 1)
        )
        around, at = before + text + after, len(before)
        if self.visibility.text(around, at, at + len(text)) == text:
            self._whole[row] = True
            return text[start:end]
        return self.visibility.text(around, at + start, at + (end or len(text)))

    def heading(self, row: int) -> Event:
        """The row's event, without its text."""
        if row not in self._headings:
            if len(self._headings) >= CACHED_HEADINGS:
                self._headings.clear()
            self._headings[row] = self.visibility.event(replace(self.page(row).body.event, text=""))
        return self._headings[row]

    def event(self, row: int) -> Event:
        """The whole event that the row is a page of."""
        if len((event := self.page(row).body.event).text) == self.shelf.chars.item(row):
            return replace(self.heading(row), text=self.visibility.text(event.text))
        return self._joined([at for at in self.entry_rows(row) if self._same_event(row, at)])

    def entries(self, rows: Iterable[int]) -> list[Entry]:
        """The entries that these rows make up, with what the index knows of them."""
        shelf, found = self.shelf, []
        shown = [row for row in rows if self.allowed[row]]
        for _, run in groupby(shown, key=lambda row: (shelf.session[row], shelf.position[row])):
            own = list(run)
            events = tuple(self._joined(list(same)) for _, same in groupby(own, key=lambda row: shelf.event[row]))
            role = "user" if shelf.prompt[own[0]] else _ROLES.get(events[-1].role, "")
            if id := self.page(own[0]).body.entry_id:
                found.append(Entry(id, None, float(shelf.time[own[0]]), role, events))
        return found

    def entry_rows(self, row: int) -> range:
        return self.shelf.rows_at(int(self.shelf.session[row]), int(self.shelf.position[row]))

    def segment(self, row: int) -> Segment:
        return self.shelf.segments[int(self.shelf.session[row])]

    def ref(self, row: int) -> Ref:
        return Ref("" if self.shelf.live else self.segment(row).tag, self.page(row).body.entry_id)

    def kept(self, session: int) -> list[Kept]:
        return self._kept_here if self.shelf.live else self.shelf.segments[session].kept

    @cached_property
    def in_context(self) -> Flags:
        """The rows that the model still has before it."""
        shelf, branch = self.shelf, self.visibility.branch
        if not shelf.live:
            return np.zeros(len(shelf), np.bool_)
        held: Flags = shelf.position >= branch.context_start
        for row in np.flatnonzero(shelf.retells).tolist():
            entry = branch.entries[shelf.position[row]]
            note = branch.ledger.notes.get(entry.id)
            held[row] = all(map(branch.in_context, filter(None, map(branch.get, note.sources)) if note else [entry]))
        return held

    @cached_property
    def _kept_here(self) -> list[Kept]:
        return kept(self.visibility)

    def _joined(self, rows: list[int]) -> Event:
        events = [page.body.event for page in self.pages(rows)]
        return self.visibility.event(replace(events[0], text="".join(event.text for event in events)))

    def _same_event(self, row: int, other: int) -> bool:
        columns = (self.shelf.position, self.shelf.event, self.shelf.session)
        return 0 <= other < len(self.shelf) and all(column.item(row) == column.item(other) for column in columns)

    def _not_forgotten(self) -> Flags:
        return ~np.isin(self.shelf.key, [digest(key) for key in self.visibility.keys])

    def _open_rows(self) -> Flags:
        allowed, shelf = self._not_forgotten(), self.shelf
        for row in np.flatnonzero(shelf.retells).tolist():
            allowed[row] &= not self.visibility.hides(self.visibility.branch.entries[shelf.position[row]])
        return allowed

    def _stored_rows(self, until: float) -> Flags:
        shelf, visibility, branch = self.shelf, self.visibility, self.visibility.branch
        # The open session alone speaks for its entries: it may have edited one, or left it on another branch.
        own = [digest(entry.key) for entry in branch.received if entry.events]
        allowed = self._not_forgotten() & (shelf.time < until) & ~np.isin(shelf.key, own)
        for number, segment in enumerate(shelf.segments):
            rows = shelf.rows_of(number)
            if segment.id == branch.session_id:
                allowed[rows] = False
            if segment.revision != visibility.project.revision:  # until it is read again, these may retell anything
                allowed[rows] &= ~shelf.retells[rows]
            if (bit := visibility.audience(segment.providers)) is not None:
                seen = (shelf.seen[rows] & bit) != 0
                if (allowed[rows] & ~seen).any():
                    self.unshared.update(
                        [name for name in segment.providers if name != visibility.provider] or ["no model"]
                    )
                allowed[rows] &= seen
        return allowed


_ROLES = {"assistant": "assistant", "call": "assistant", "result": "toolResult", "user": "toolResult"}
