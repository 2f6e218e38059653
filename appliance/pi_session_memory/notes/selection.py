"""The `select` gate: which notes the coming turns need, for when the user's messages do not all fit."""

from collections.abc import Sequence
from itertools import islice

from pi_session_memory.history.ledger import Note
from pi_session_memory.history.visibility import Visibility
from pi_session_memory.notes.gates.judge import Judge
from pi_session_memory.notes.gates.questions import Select
from pi_session_memory.text.own_words import without_attachments

FEWEST_CHARS = 1_500  # of notes; fewer always fit
MOST_WEIGHED = 48  # more than ever fit


def select(notes: Sequence[Note], recent: str, judge: Judge) -> dict[str, float]:
    """The verdicts on the newest standing notes, by id. Slow."""
    standing = [note for note in notes if note.standing and note.kind != "pin"]
    if not judge.trusts("select") or sum(len(note.text) for note in standing) < FEWEST_CHARS:
        return {}
    verdicts = {note.id: judge.judge(Select(note.text, recent)) for note in standing[-MOST_WEIGHED:]}
    return {id: verdict.p for id, verdict in verdicts.items() if verdict.by == "laya"}


def recent_prompts(visibility: Visibility) -> str:
    prompts = list(islice((entry for entry in reversed(visibility.branch.entries) if entry.role == "user"), 3))
    return "\n".join(without_attachments(visibility.entry(entry).text)[:300] for entry in reversed(prompts))
