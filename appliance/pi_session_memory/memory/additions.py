"""What joins the next request: for each cue, a working set, a block or a reminder, within the limits."""

import msgspec

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.records import Piece, Projection, sources_of
from pi_session_memory.history.refs import PIN, Ref
from pi_session_memory.index.library import Library
from pi_session_memory.memory.block import Recall, block
from pi_session_memory.memory.limits import FULL, SMALLEST, limits_for
from pi_session_memory.memory.pins import pinned
from pi_session_memory.memory.reminder import reminder
from pi_session_memory.memory.working_set import after_compaction, at_start
from pi_session_memory.notes.backlog import context_tokens
from pi_session_memory.recall.cues import Cue
from pi_session_memory.recall.rendering import cost, render, size
from pi_session_memory.text.own_words import without_attachments


class Addition(msgspec.Struct, frozen=True):
    cue: Cue
    recall: Recall
    projection: Projection | None  # None where memory stayed quiet


def additions(library: Library, cues: list[Cue], window: int | None, selected: dict[str, float]) -> list[Addition]:
    """`selected` holds the `select` gate's verdicts, by note."""
    limits, shown, found = limits_for(window), library.branch.ledger.shown(), []
    used = spent(library.branch)
    for cue in cues:
        anchor, (room, reason) = cue.anchor, _room(library.branch, window, used)
        match cue.kind:
            case "start":
                recall = Recall(at_start(library, limits.opening, shown))
            case "compaction":
                recall = Recall(after_compaction(library, cue, limits.working_set, selected))
            case "result" if room < SMALLEST:
                recall = Recall([], reason)
            case "result":
                anchor, recall = reminder(library, cue, min(room, limits.reminder), shown)
            case "prompt":
                recall = _for_prompt(library, cue, min(room, limits.block), reason, shown, used / limits.allowance)
        projection = _projection(library, cue, anchor.id, recall.pieces)
        found.append(Addition(cue, recall, projection))
        shown += [piece for piece in recall.pieces if piece.sources]
        used += size(recall.pieces) * (cue.kind in ("prompt", "result"))
    return found


def preview(library: Library, prompt: str, *, everything: bool) -> Recall:
    """The block for `prompt`, were it the next; with `everything`, were the whole branch compacted away."""
    limits, text = limits_for(None), without_attachments(prompt)
    if everything:
        return block(library, text, limits.block, everything=True)
    used = spent(library.branch)
    room = min(limits.block, limits.allowance - used)
    return block(library, text, room, shown=library.branch.ledger.shown(), spent=used / limits.allowance)


def spent(branch: Branch) -> int:
    """The characters of all blocks and reminders since the last compaction."""
    return sum(size(sent.pieces) for sent in branch.ledger.projections if sent.kind != "workingSet")


def reader_of(library: Library, sources: list[str]) -> str:
    """The provider that an output was made for, if another one might not be allowed to see it."""
    elsewhere = any(Ref.parse(source).session not in ("", PIN) for source in sources)
    return library.provider or "" if elsewhere else ""


def _room(branch: Branch, window: int | None, used: int) -> tuple[int, str]:
    """The characters that are left, and what to say if they are too few."""
    left = limits_for(window).allowance - used
    # A character is rarely more than a token, so this leaves most of the free room to the reply.
    free = (window - context_tokens(branch.entries, len(branch.entries))) // 2 if window else left
    if free < left:
        return free, "the context window is nearly full"
    return left, "the allowance is spent until the next compaction"


def _for_prompt(library: Library, cue: Cue, limit: int, reason: str, shown: list[Piece], spent: float) -> Recall:
    pins = pinned(library.visibility, shown)
    while size(render(pins, 0)) > FULL.block:  # as after a relink; the rest go with the next prompt
        pins.pop()
    if limit < max(SMALLEST, cost(pins, 0) + SMALLEST // 2):  # only a pin goes in past the limits
        return Recall(render(pins, library.now), "" if pins else reason)
    text = library.visibility.text(cue.text)
    return block(library, text, limit, cue=cue.entries, lead=pins, shown=shown, spent=spent)


def _projection(library: Library, cue: Cue, anchor: str, pieces: list[Piece]) -> Projection | None:
    if not pieces:
        return None
    kind = "block" if cue.kind == "prompt" else "reminder" if cue.kind == "result" else "workingSet"
    reader = reader_of(library, sources_of(pieces))
    return Projection(kind, anchor, pieces, revision=library.project.revision, provider=reader, schema_version=1)  # type: ignore[arg-type]
