"""What `/memory status` and `/memory why` say."""

from collections import Counter
from importlib.metadata import version

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.records import text_of
from pi_session_memory.index.index import Index
from pi_session_memory.memory.limits import Limits
from pi_session_memory.memory.projection import spent
from pi_session_memory.models.pins import PINS
from pi_session_memory.notes.backlog import read_up_to
from pi_session_memory.notes.gates.judge import LayaStatus
from pi_session_memory.recall.query import Scored, Why


def status(index: Index, embedder_problem: str, laya: LayaStatus, limits: Limits) -> str:
    branch, progress = index.branch, index.progress()
    ledger = branch.ledger
    embedder = f"{PINS.embedder.repository} at {PINS.embedder.revision[:8]}"
    states = Counter(ledger.state(note) for note in ledger.notes.values())
    notes = ", ".join(f"{count} {state}" for state, count in states.items()) or "none"
    unread = sum(entry.role in ("user", "assistant") for entry in branch.entries[read_up_to(branch) :])
    return "\n".join(
        [
            f"Version: {version('pi-session-memory')}",
            f"Embedder: {f'none, so BM25 alone ({embedder_problem})' if embedder_problem else embedder}",
            f"Laya: {'; '.join(filter(None, (laya.state, laya.checkpoint, laya.code, laya.detail)))}",
            f"Trusted gates: {', '.join(laya.trusted) or 'none, so the defaults decide'}",
            f"Index: {len(branch.entries)} entries, {progress.passages} passages, {progress.queued} queued, "
            f"{progress.embedded} of {progress.embeddable} embedded",
            f"Notes: {notes}; {unread} messages not read yet; {ledger.skipped} malformed or newer entries skipped",
            f"Allowance: {spent(branch):,} of {limits.allowance:,} characters used since the last compaction",
        ]
    )


def why(branch: Branch, last: Why | None) -> str:
    """`last` is the ranking for the latest prompt, if this worker made one on this branch."""
    blocks = [text_of(sent.pieces) for sent in branch.ledger.projections if sent.kind == "block"]
    if last is None and branch.compaction is None:
        return "Stayed quiet: nothing has been compacted away yet."
    if last is None:
        earlier = f" The last block was:\n{blocks[-1]}" if blocks else ""
        return f"No prompt has been ranked since the worker started.{earlier}"
    if not last.chosen:
        return f"Stayed quiet: {last.reason}.{_table('Near misses', last.near_misses)}"
    block = f"The last block:\n{blocks[-1]}" if blocks else "The last block is no longer in context."
    return block + _table("Its items", last.chosen) + _table("Near misses", last.near_misses)


def _table(title: str, rows: list[Scored]) -> str:
    return f"\n{title}, by score:" + "".join(f"\n  {row.score:5.2f}  {row.label}" for row in rows) if rows else ""
