"""What calls for memory in the next request. An addition may only go where no request has been, or the cache breaks."""

from typing import Literal

import msgspec

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.events import Entry
from pi_session_memory.history.records import Clearing, Projection
from pi_session_memory.text.conversation import subject
from pi_session_memory.text.own_words import without_attachments

TOGETHER_SECONDS = 0.5
SUBJECT_CHARS = 400  # a longer message surely has a subject


class Cue(msgspec.Struct, frozen=True):
    kind: Literal["start", "compaction", "prompt", "result"]
    anchor: Entry  # the prompt that the addition opens, or the compaction or tool result that it follows
    entries: tuple[Entry, ...] = ()  # the prompts being worked on, or the tool results

    @property
    def text(self) -> str:
        return "\n".join(without_attachments(entry.text) for entry in self.entries)


def cues(branch: Branch) -> list[Cue]:
    unsent = _unsent(branch)
    prompts = [entry for entry in unsent if entry.role == "user" and branch.in_context(entry)]
    results = [entry for entry in unsent if entry.role == "toolResult" and branch.in_context(entry)]
    compaction = next((entry for entry in unsent if entry is branch.compaction), None)
    running = _running(branch) if compaction else prompts
    place = next(iter(prompts or [entry for entry in running if branch.in_context(entry)][-1:]), compaction)

    found = []
    if place and not any(sent.kind == "workingSet" for sent in branch.ledger.projections):
        found.append(Cue("compaction" if branch.compaction else "start", compaction or place, tuple(running)))
    if results:
        found.append(Cue("result", results[-1], tuple(results)))
    if place:
        mid_run = not prompts and running and not any(map(has_subject, running))
        continued = last_request(branch) if mid_run else None
        found.append(Cue("prompt", place, (continued,) if continued else tuple(running)))
    return found


def has_subject(entry: Entry) -> bool:
    """Whether a prompt says what it is about, unlike "continue"."""
    return len(entry.text) > SUBJECT_CHARS or bool(subject(entry.text))


def last_request(branch: Branch) -> Entry | None:
    return next((entry for entry in reversed(branch.entries) if entry.role == "user" and has_subject(entry)), None)


def _unsent(branch: Branch) -> list[Entry]:
    """The entries that no request has carried yet."""
    found: list[Entry] = []
    prompt = None
    for entry in reversed(branch.entries):
        # An older prompt with no reply was sent by a Pi that crashed.
        older = entry.role == "user" and prompt and prompt.time - entry.time > TOGETHER_SECONDS
        if older or entry.role == "assistant" or isinstance(entry.record, Projection | Clearing):
            break
        prompt = entry if entry.role == "user" else prompt
        found.append(entry)
    return found[::-1]


def _running(branch: Branch) -> list[Entry]:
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
