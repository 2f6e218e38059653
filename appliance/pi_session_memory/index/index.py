"""The passages of a branch, searchable by term and by meaning, and kept up as the branch moves."""

import math
from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice

import msgspec
import numpy as np

from pi_session_memory.history.branch import Branch, Change
from pi_session_memory.history.entries import Entry, Part
from pi_session_memory.history.records import Retraction
from pi_session_memory.index.outdated import Changes, gist
from pi_session_memory.index.passages import BULK_PART_CHARS, PROSE, Kind, passages
from pi_session_memory.index.postings import Postings
from pi_session_memory.index.speech import SPEAKERS, Speech
from pi_session_memory.index.table import MAX_PARTS, Rows, Table
from pi_session_memory.index.vectors import Vectors
from pi_session_memory.models.embedder import Embedder, Vector, understands
from pi_session_memory.text.terms import terms

STEP_PASSAGES = 48
EMBEDDED_CHARS = 16_000  # of one part, at its start and again at its end; the middle is found by its terms
SOURCE_CHARS = 200
CACHED_VECTORS = 4096


class IndexProgress(msgspec.Struct, frozen=True):
    passages: int
    embeddable: int
    embedded: int
    queued: int  # parts of entries whose terms are not all indexed yet
    embedder: bool


class _Job(msgspec.Struct):
    position: int
    number: int
    part: Part
    rest: Iterator[tuple[int, int, Kind]]


class Index:
    """Belongs to one thread, apart from `use`, `is_behind` and `similarity`."""

    def __init__(self, branch: Branch) -> None:
        self.branch = branch
        self.postings = Postings()
        self.vectors = Vectors()
        self._start_over()
        self.speech = Speech()
        self._ids: dict[int, int] = {}  # by the hash of a text
        self._table = Table(branch.entries)
        self._new_rows = array("i")
        self._jobs: tuple[list[_Job], ...] = ([], [], [])  # prose, tool text, bulk; the newest is last
        self._positions: dict[str, int] = {}
        self._announced = True  # whether `vectors` knows of every row
        self._embed: Callable[[str], Vector] | None = None

    @property
    def texts(self) -> int:
        """Text ids are below this."""
        return len(self._ids)

    @property
    def table(self) -> Table:
        if self._new_rows:
            self._table = self._table.plus(self.branch.entries, np.array(self._new_rows, np.int32).reshape(-1, 8))
            self._new_rows = array("i")
        return self._table

    def use(self, embedder: Embedder) -> None:
        self._embed = lru_cache(CACHED_VECTORS)(embedder.embed)
        self.vectors.use(embedder)

    def apply(self, change: Change) -> None:
        if change.dropped:
            self._drop({self._positions.pop(entry.id) for entry in change.dropped})
        for entry in change.added:
            position = self._positions[entry.id] = self.branch.position[entry.id]
            if not change.dropped:
                self._follow(position, entry)
            self._queue(position, entry)

    def step(self) -> bool:
        """Do a few milliseconds of indexing. False when none is left."""
        if any(self._jobs):
            had_prose = bool(self._jobs[0])
            self._read()
            if had_prose and not self._jobs[0] and sum(map(len, self._jobs)) > STEP_PASSAGES:
                self.embed(self._embeddable())  # prose need not wait for a backlog of tool output
        elif not self._announced:
            self.embed(self._embeddable())
            self._announced = True
        return any(self._jobs) or not self._announced

    def read_all(self) -> None:
        """Index all terms, and ask for no vectors."""
        while any(self._jobs):
            self._read()

    def complete(self) -> None:
        while self.step():
            pass
        self.vectors.fill()

    def embed(self, rows: Rows) -> None:
        """Ask for the vectors of just these rows, in this order."""
        table = self.table
        first = np.full(self.texts, -1)
        first[table.text[rows[::-1]]] = rows[::-1]
        rows = rows[first[table.text[rows]] == rows]
        self.vectors.want(table.text[rows], lambda nth: table.words(rows[nth]))

    def embed_now(self, rows: Rows) -> None:
        """Wait for the vectors of these rows. Those that `step` has asked for go on arriving afterwards."""
        self.embed(np.concatenate([rows, self._embeddable()]) if self._announced else rows)
        self.vectors.fill(len(rows))

    def close(self) -> None:
        self.vectors.close()

    def progress(self) -> IndexProgress:
        embedded, embeddable = self.vectors.progress()
        return IndexProgress(len(self.table), embeddable, embedded, sum(map(len, self._jobs)), self._embed is not None)

    def is_behind(self) -> bool:
        """Whether more than a moment's indexing is left. Safe on any thread."""
        embedded, embeddable = self.vectors.progress()
        unread = sum(map(len, self._jobs)) > STEP_PASSAGES
        return unread or (self._embed is not None and embeddable - embedded > STEP_PASSAGES)

    def vector(self, text: str) -> Vector | None:
        return self._embed(text) if self._embed is not None and understands(text) else None

    def similarity(self, text: str, others: Sequence[str]) -> list[float]:
        """From 0 to 1: by meaning where both texts have a vector, else by shared terms."""
        vector, own = self.vector(text), set(terms(text))

        def compare(other: str) -> float:
            if vector is not None and (theirs := self.vector(other)) is not None:
                return min(1.0, max(0.0, float(vector @ theirs)))
            their_terms = set(terms(other))
            return len(own & their_terms) / math.sqrt(max(1, len(own) * len(their_terms)))

        return [compare(other) for other in others]

    def _queue(self, position: int, entry: Entry) -> None:
        for number, part in enumerate(entry.parts[:MAX_PARTS]):
            tier = 2 if len(part.text) > 3 * BULK_PART_CHARS else int(part.role in ("call", "result"))
            self._jobs[tier].append(_Job(position, number, part, passages(part)))

    def _drop(self, positions: set[int]) -> None:
        table = self.table
        self._table = table.only(self.branch.entries, ~np.isin(table.position, list(positions)))
        self._jobs = tuple([job for job in jobs if job.position not in positions] for jobs in self._jobs)
        self._announced = False
        self._start_over()
        for position, entry in enumerate(self.branch.entries):
            self._follow(position, entry)

    def _start_over(self) -> None:
        self.changes = Changes()
        self.derived: list[Entry] = []  # notes and summaries
        self.first_removed = math.inf  # the position of the first entry that was edited or forgotten

    def _follow(self, position: int, entry: Entry) -> None:
        """What decides whether text may be shown is never queued."""
        self.changes.add(position, entry)
        if entry.parts and entry.parts[0].role in ("note", "summary"):
            self.derived.append(entry)
        removed = [entry.id] if entry.edited else []
        if isinstance(entry.record, Retraction):
            removed += [entry.record.entry_id, *entry.record.source_entry_ids]
        self.first_removed = min([self.first_removed, *(self.branch.position.get(id, math.inf) for id in removed)])

    def _read(self) -> None:
        jobs = next(jobs for jobs in self._jobs if jobs)
        new: list[tuple[int, set[str]]] = []
        room = STEP_PASSAGES
        while jobs and room > 0:
            job, part = jobs[-1], jobs[-1].part
            source = self._id(f"{gist(part.command)[:SOURCE_CHARS]} {' '.join(part.path.split('/')[-2:])}", new)
            found = list(islice(job.rest, room))
            for start, end, kind in found:
                words = part.text[start:end]
                text = self._id(words, new)
                self._new_rows.extend((job.position, job.number, start, end, kind, len(part.text), text, source))
                if kind in SPEAKERS:
                    self.speech.add(text, words)
            if len(found) < room:
                jobs.pop()
            room -= max(1, len(found))
        self.postings.add(new)
        self._announced = False

    def _id(self, text: str, new: list[tuple[int, set[str]]]) -> int:
        key = hash(" ".join(text.split()))
        if key not in self._ids:
            self._ids[key] = len(self._ids)
            new.append((self._ids[key], set(terms(text))))
        return self._ids[key]

    def _embeddable(self) -> Rows:
        table = self.table
        near_an_end = (table.start < EMBEDDED_CHARS) | (table.end > table.part_chars - EMBEDDED_CHARS)
        tiers = (table.kind <= PROSE, table.kind == Kind.OUTPUT, table.kind > Kind.OUTPUT)
        return np.concatenate([np.flatnonzero(near_an_end & tier)[::-1] for tier in tiers])
