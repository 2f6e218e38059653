"""What joins the next request. It may only go where no earlier request has been, or the prompt cache would break."""

from collections.abc import Mapping, Sequence

import msgspec

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.entries import Entry
from pi_session_memory.history.records import Clearing, Piece, Projection, sources_of, text_of
from pi_session_memory.index.index import Index
from pi_session_memory.memory.limits import FULL, SMALLEST, limits_for
from pi_session_memory.memory.working_set import Rule, fitting, noted_rules, working_set
from pi_session_memory.notes.backlog import context_tokens
from pi_session_memory.recall.block import Item, escape, quote, render, size
from pi_session_memory.recall.prompt import parse
from pi_session_memory.recall.query import Recall, Why, prepare, recall
from pi_session_memory.text.own_words import split_long, without_attachments

TOGETHER_SECONDS = 0.5
FIRST_VECTORS = 100  # recall nearly as well as all of them


class Projected(msgspec.Struct, frozen=True):
    projections: list[Projection]
    why: Why


def project(index: Index, window: int | None, selected: Mapping[str, float], *, patient: bool = False) -> Projected:
    """With `patient`, the prompt can wait for the vectors of its best candidates."""
    branch, limits = index.branch, limits_for(window)
    prompts, just_compacted = _unsent(branch)
    compaction = branch.compaction
    running = _running_prompts(branch) if just_compacted else prompts
    lost = _quote_lost(branch, running, limits.block // 2)
    in_context = prompts or [entry for entry in running if branch.in_context(entry)][-1:]
    anchor = in_context[0] if in_context else compaction if just_compacted else None
    if anchor is None:
        return Projected([], Why("there was no new prompt"))

    projections, shown = [], branch.ledger.shown()
    if compaction is not None and not any(sent.kind == "workingSet" for sent in branch.ledger.projections):
        pieces = working_set(index, limits.working_set, selected, beside="\n".join(item.text for item in lost))
        place = compaction if just_compacted else anchor
        projections.append(Projection("workingSet", place.id, pieces, schema_version=1))
        shown += [piece for piece in pieces if piece.sources]

    prompt = "\n".join(without_attachments(entry.text) for entry in running)
    progress = index.progress()
    if patient and not progress.queued and progress.embedded < progress.embeddable:
        prepare(index, prompt, passages=FIRST_VECTORS)
    found = _block(index, prompt, window, lost, shown)
    if found.pieces:
        projections.append(Projection("block", anchor.id, found.pieces, schema_version=1))
    return Projected(projections, found.why)


def preview(index: Index, prompt: str, *, everything: bool) -> Recall:
    """The block for `prompt`, were it the next; with `everything`, were the whole branch compacted away."""
    if everything:
        return recall(index, prompt, limit=FULL.block, everything=True)
    return _block(index, prompt, None, [], index.branch.ledger.shown())


def spent(branch: Branch) -> int:
    """The characters of all blocks since the last compaction."""
    return sum(size(sent.pieces) for sent in branch.ledger.projections if sent.kind == "block")


def _block(index: Index, prompt: str, window: int | None, lost: list[Item], shown: list[Piece]) -> Recall:
    branch, limits = index.branch, limits_for(window)
    used = spent(branch)
    limit, reason = min(limits.block, limits.allowance - used), "the allowance is spent until the next compaction"
    # A character is rarely more than a token, so this leaves most of the free room to the reply.
    if window and (room := (window - context_tokens(branch.entries, len(branch.entries))) // 2) < limit:
        limit, reason = room, "the context window is nearly full"
    late = fitting(index, _late_rules(branch, shown, bool(parse(prompt).subject)), limit // 3)
    if limit < max(SMALLEST, size(pins := render(branch, late))):  # only a pin goes in past the limits
        return Recall(pins, Why(reason))
    return recall(index, prompt, limit=limit, spent=used / limits.allowance, lead=[*late, *lost], shown=shown)


def _unsent(branch: Branch) -> tuple[list[Entry], bool]:
    """The prompts that no request has carried yet, and whether that is also true of the last compaction."""
    prompts: list[Entry] = []
    compacted = False
    for entry in reversed(branch.entries):
        # An older prompt with no reply was sent by a Pi that crashed.
        older = entry.role == "user" and prompts and prompts[-1].time - entry.time > TOGETHER_SECONDS
        if older or entry.role == "assistant" or isinstance(entry.record, Projection | Clearing):
            break
        compacted |= entry is branch.compaction
        if entry.role == "user" and branch.in_context(entry):
            prompts.append(entry)
    return prompts[::-1], compacted


def _running_prompts(branch: Branch) -> list[Entry]:
    """The prompt that started the current run, and those that steered it."""
    prompts, after = [], ""
    for entry in reversed(branch.entries):
        if entry.role not in ("user", "assistant", "toolResult", "custom"):
            continue
        if entry.role == "assistant" and after in ("user", "custom"):
            break
        after = entry.role
        if entry.role == "user":
            prompts.append(entry)
    return prompts[::-1]


def _quote_lost(branch: Branch, running: Sequence[Entry], room: int) -> list[Item]:
    """The running prompts that a compaction took away in the middle of their run."""
    lost = [e for e in running if not branch.in_context(e) and not branch.ledger.forgotten_quotes(e.id)][-3:]
    items = []
    for entry in lost:
        if text := without_attachments(entry.text):
            start = next(split_long(text, room // len(lost)))
            mark = "the request being worked on" + ("" if start == text else "; cut, hydrate the rest")
            items.append(quote(branch, entry, start, mark=mark))
    return items


def _late_rules(branch: Branch, shown: Sequence[Piece], new_ones: bool) -> list[Rule]:
    """The pins and rules that the working set lacks: they came after it, or left it when a neighbour was removed."""
    since, once_sent = len(branch.entries), set[str]()
    for entry in branch.entries[branch.position[branch.compaction.id] :] if branch.compaction else ():
        if isinstance(entry.record, Projection):
            once_sent.update(sources_of(entry.record.pieces))
            since = branch.position[entry.id] if entry.record.kind == "workingSet" else since
    visible, sent = text_of(shown), {id for piece in shown for id in piece.sources[:1]}

    def is_late(rule: Rule) -> bool:
        is_new = new_ones and branch.position[rule.entry.id] >= since
        return (is_new or branch.entries[rule.position].id in once_sent) and escape(rule.said) not in visible

    rules = reversed(noted_rules(branch))
    return [rule for rule in rules if rule.entry.id not in sent and (rule.pinned or is_late(rule))]
