"""The open session's segment, in memory, kept up as its branch grows and moves."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.events import Entry
from pi_session_memory.index.pages import Cut, cut
from pi_session_memory.index.segment import ROW, Rows, Segment, is_indexed, letters, row, total
from pi_session_memory.index.shelf import Shelf
from pi_session_memory.index.store import Store

STEP_PAGES = 3
BULK_CHARS = 60_000

_Job = tuple[Entry, Iterator[Cut]]


class Live:
    """Belongs to one thread."""

    def __init__(self, branch: Branch) -> None:
        self.store = Store()
        self.letters = (0, 0)
        self.ahead = True  # whether tools' text gets its vectors before a compaction makes them matter
        self._branch = branch
        self._entries: list[Entry] = branch.entries
        self._followed = 0
        self._rows = np.zeros(0, ROW)
        self._new: list[tuple[object, ...]] = []
        self._jobs: tuple[list[_Job], ...] = ([], [], [])  # prose, tools' text, bulk; the newest is last
        self._shelf: Shelf | None = None

    @property
    def queued(self) -> int:
        """The events whose terms are not all indexed yet."""
        return sum(map(len, self._jobs))

    def follow(self) -> None:
        entries = self._branch.entries
        if entries is self._entries:
            new = entries[self._followed :]
        else:
            pairs = enumerate(zip(self._entries[: self._followed], entries, strict=False))
            same = {position for position, (old, now) in pairs if old is now or old == now}
            rows = self._merged()
            self._rows, self._shelf = rows[np.isin(rows["position"], list(same))], None
            held = {entries[position].id for position in same}
            self._jobs = tuple([job for job in jobs if job[0].id in held] for jobs in self._jobs)
            new = [entry for position, entry in enumerate(entries) if position not in same]
        self._entries, self._followed = entries, len(entries)
        self.letters = total([self.letters, letters(new)])
        for entry in new:
            for number, event in enumerate(entry.events if is_indexed(self._branch, entry) else ()):
                tier = 2 if len(event.text) > BULK_CHARS else int(event.role in ("call", "result"))
                self._jobs[tier].append((entry, cut(entry, number)))

    def step(self) -> bool:
        """Index for about a millisecond. False when nothing was left."""
        jobs = next((jobs for jobs in self._jobs if jobs), None)
        if jobs is None:
            return False
        entry, rest = jobs[-1]
        cuts = list(islice(rest, STEP_PAGES))
        with self.store.writing():
            self._new += [row(self._branch, entry, one, self.store.add(one)) for one in cuts]
        if len(cuts) < STEP_PAGES:
            jobs.pop()
        return True

    def shelf(self) -> Shelf:
        if self._new or self._shelf is None:
            tools = self.ahead or self._branch.compaction is not None
            self._shelf = Shelf(
                self.store, [(Segment(self._branch.session_id), self._merged())], live=True, tools=tools
            )
        return self._shelf

    def _merged(self) -> Rows:
        if self._new:
            new = np.array(self._new, ROW)
            first = int(np.searchsorted(self._rows["position"], new["position"].min()))
            tail = np.concatenate([self._rows[first:], new])
            tail = tail[np.lexsort((tail["offset"], tail["event"], tail["position"]))]
            self._rows, self._new = np.frombuffer(self._rows[:first].tobytes() + tail.tobytes(), ROW), []
        return self._rows
