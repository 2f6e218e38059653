"""What `/memory status` and `/memory why` say."""

from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from pi_session_memory.history.records import Projection
from pi_session_memory.index.archive import MOST_BYTES, MOST_SESSIONS
from pi_session_memory.index.library import Library
from pi_session_memory.index.shelf import Shelf
from pi_session_memory.memory.additions import Addition, spent
from pi_session_memory.memory.block import Scored
from pi_session_memory.memory.limits import Limits
from pi_session_memory.memory.review import review
from pi_session_memory.notes.backlog import read_up_to
from pi_session_memory.notes.gates.judge import LayaStatus

MOST_NAMED = 5
FAINTEST = 0.001  # a less probable passage is no near miss


def status(library: Library, laya: LayaStatus, limits: Limits) -> str:
    branch, visibility, embedding, live = library.branch, library.visibility, library.embedding, library.live
    states = Counter(map(visibility.state, branch.ledger.notes.values()))
    notes = ", ".join(f"{count} {state}" for state, count in states.items()) or "none"
    unread = sum(entry.role in ("user", "assistant") for entry in branch.entries[read_up_to(branch) :])
    skipped = f"; {branch.ledger.skipped} malformed or newer entries skipped" * bool(branch.ledger.skipped)
    embedder = (
        embedding.embedder.name if embedding.embedder else "none, so terms alone" if embedding.is_loaded else "loading"
    )
    return "\n".join(
        [
            f"Version: {version('pi-session-memory')}",
            f"Embedder: {embedder}{f' ({embedding.problem})' if embedding.problem else ''}",
            f"Laya: {'; '.join(filter(None, (laya.state, laya.checkpoint, laya.code, laya.detail)))}",
            f"Trusted gates: {', '.join(laya.trusted) or 'none, so the defaults decide'}",
            f"Index: {len(branch.entries)} entries, {int(live.shelf().passages.sum())} passages, {live.queued} queued, "
            + _embedded(library, live.shelf()),
            *_library(library),
            f"Notes: {notes}; {unread} messages not read yet{skipped}",
            f"Pins: {len(visibility.pins())}; forgotten: {len(visibility.forgotten)}",
            f"Allowance: {spent(branch):,} of {limits.allowance:,} characters used since the last compaction",
        ]
    )


def why(library: Library, last: Sequence[Addition]) -> str:
    """`last` is what this worker made of the latest prompt on this branch, and of the latest reminder since."""
    sections = []
    for addition in last:
        recall, name = addition.recall, "block" if addition.cue.kind == "prompt" else "reminder"
        if recall.pieces:
            text = _saved(library, name, addition.projection) or "It is no longer in context."
            sections.append(f"The last {name}:\n{text}{_table('Its items', recall.chosen)}")
        else:
            sections.append(f"Stayed quiet: {recall.reason}.")
        sections[-1] += _table("Near misses", [it for it in recall.near_misses if it.probability >= FAINTEST])
    if sections:
        return "\n\n".join(sections)
    if library.branch.compaction is None and not (
        library.archive and any(not file.open for file in library.archive.files.values())
    ):
        return "Stayed quiet: nothing has been compacted away yet, and no other session may be read."
    earlier = _saved(library, "block", None)
    return "No prompt has been ranked since the worker started." + f" The last block was:\n{earlier}" * bool(earlier)


def _saved(library: Library, kind: str, wanted: Projection | None) -> str:
    for entry in reversed(library.branch.entries[library.branch.context_start :]):
        saved = entry.record
        if isinstance(saved, Projection) and saved.kind == kind and (not wanted or saved.anchor_id == wanted.anchor_id):
            return review(library, entry)
    return ""


def _table(title: str, rows: list[Scored]) -> str:
    ordered = sorted(rows, key=lambda row: -row.probability)
    lines = (f"\n  {f'{row.probability:5.3f}' if row.probability else 'along'}  {row.label}" for row in ordered)
    return f"\n{title}, by probability:{''.join(lines)}" if rows else ""


def _embedded(library: Library, shelf: Shelf) -> str:
    wanted = len(set(shelf.page[shelf.embeddable].tolist()))
    return f"{wanted - len(library.embedding.missing(shelf))} of {wanted} embedded"


def _library(library: Library) -> Iterator[str]:
    archive, view = library.archive, library.stored()
    if archive is None:
        return
    segments = view.shelf.segments if view else []
    unread = [segment for segment in segments if segment.problem]
    others = {path for path, file in archive.files.items() if not file.open}
    indexed = sum(not it.problem and it.path in others and it.path not in archive.pending for it in segments)
    yield f"Sessions: {indexed} of {len(others)} others indexed{f', {_embedded(library, view.shelf)}' if view else ''}"
    if archive.left_out:
        most = f"{MOST_SESSIONS:,} sessions or {MOST_BYTES >> 30} GiB"
        yield f"Left out: the {archive.left_out} oldest, past the limit of {most}"
    for segment in unread[:MOST_NAMED]:
        name = Path(segment.path).name
        yield f"Skipped: {name}: {segment.problem.removeprefix(name).lstrip(', ')}"
    if len(unread) > MOST_NAMED:
        yield f"Skipped: {len(unread) - MOST_NAMED} more"
    if view and view.unshared:
        providers = ", ".join(sorted(view.unshared))
        yield f"Not shared with {library.provider}: what went only to {providers}; /memory share on allows it"
    yield f"Cache: {archive.size / 1e6:.1f} MB{f'; {archive.problem}' if archive.problem else ''}"
