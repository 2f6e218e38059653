"""A real session fed in entry by entry, with a compaction now and then, and the block that each prompt would get."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.entries import Compaction, Entry
from pi_session_memory.history.reader import read_branch
from pi_session_memory.history.records import text_of
from pi_session_memory.index.index import Index
from pi_session_memory.memory.projection import project
from pi_session_memory.models.embedder import Embedder

# Far less than a real window holds, so that every session is compacted, and the long ones several times.
CONTEXT_CHARS = 100_000
KEPT_CHARS = 30_000


class Turn(msgspec.Struct, frozen=True):
    """A prompt that came after a compaction."""

    entry_id: str
    prompt: str
    block: str


def replay(path: Path, embedder: Embedder) -> Iterator[Turn]:
    """The added compactions have no summary, and there are no notes: recall has all the work."""
    index = Index(branch := Branch())
    index.use(embedder)

    def append(entry: Entry) -> None:
        branch.receive([replace(entry, parent_id=branch.leaf)])
        index.apply(branch.move(entry.id))

    for entry in read_branch(str(path)).entries:
        if isinstance(entry.effect, Compaction):
            continue
        if entry.role == "user" and (kept := _first_kept(branch)):
            append(Entry(f"{entry.id}-compaction", None, entry.time, effect=Compaction(kept)))
        append(entry)
        if entry.role == "user" and branch.compaction is not None:
            index.complete()
            projections = project(index, None, {}).projections
            for projection in projections:
                append(Entry(f"{entry.id}-{projection.kind}", None, entry.time, record=projection))
            pieces = [piece for sent in projections if sent.kind == "block" for piece in sent.pieces]
            yield Turn(entry.id, entry.text, text_of(pieces))
    index.close()


def _first_kept(branch: Branch) -> str | None:
    """Where the context would start after a compaction, if one is due. As in Pi, never at a tool's result."""
    chars, kept = 0, None
    for entry in reversed(branch.entries[branch.context_start :]):
        chars += len(entry.text)
        if kept is None and chars > KEPT_CHARS and entry.role in ("user", "assistant"):
            kept = entry.id
    return kept if chars > CONTEXT_CHARS else None
