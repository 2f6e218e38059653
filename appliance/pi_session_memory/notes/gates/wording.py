"""How a question is put to Laya: the wording of each gate, and the text in pieces that one pass reads whole."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import product

import msgspec

from pi_session_memory.notes.gates.questions import Keep, Question, Reflect, Select, Supersede, Verdict

# A token holds at least a byte, so a state of this size fits in Laya's 1,024 tokens beside any wording.
STATE_BYTES = 900
PIECE_BYTES = 400  # near the longest examples: in much more, one sentence would be lost in the mean


class Wording(msgspec.Struct, frozen=True):
    """A yes/no question. Each token here is paid for in every decision."""

    instructions: str
    no: str
    yes: str


WORDINGS = {
    "keep": Wording("Will this still matter much later?", "one-off", "lasting rule or fact"),
    "supersede": Wording("Does the update replace the rule?", "still holds", "replaced"),
    "reflect": Wording("Do these notes add up to a new insight?", "separate facts", "one pattern"),
    "select": Wording("Does the task need the note?", "unrelated", "relevant"),
}

_BREAKS = (re.compile(rb"(?s).*(?:[.!?]\s|\n|\xe3\x80\x82)"), re.compile(rb"(?s).*\s"))


def spans(question: Question) -> list[str]:
    """Laya's state is these, joined. A gate that compares two things has a span for each."""
    match question:
        case Keep(text):
            return [text]
        case Supersede(old, new):
            return [f"Rule: {old}", f"\nUpdate: {new}"]
        case Select(note, recent):
            return [f"Note: {note}", f"\nTask: {recent}"]
        case Reflect(observations):
            return ["\n".join(f"- {text}" for text in observations[:-1]), f"\n- {observations[-1]}"]


def pieces(question: Question) -> list[Question]:
    """Questions that each fit in one pass, and between them hold all of the text. None if a text is blank."""
    match question:
        case Keep(text):
            return [Keep(piece) for piece in _split(text)]
        case Supersede(first, second) | Select(first, second):
            return [type(question)(*pair) for pair in product(_split(first), _split(second))]
        case Reflect(observations):
            size = min(PIECE_BYTES, STATE_BYTES // max(1, len(observations)))
            split = [parts for text in observations if (parts := _split(text, size))]
            rounds = max(map(len, split)) if len(split) > 1 else 0
            return [Reflect(tuple(parts[turn % len(parts)] for parts in split)) for turn in range(rounds)]


def pooled(question: Question, verdicts: Sequence[Verdict]) -> Verdict:
    """The verdict on a question, from those on its pieces: the likeliest piece decides.

    A long paste has many chances to look like a wish, so `keep` divides that piece's odds by the number of pieces.
    """
    best = max(verdicts, key=lambda verdict: verdict.p)
    if not isinstance(question, Keep):
        return best
    return msgspec.structs.replace(best, p=best.p / (best.p + (1 - best.p) * len(verdicts)))


def _split(text: str, size: int = PIECE_BYTES) -> list[str]:
    """Break after a sentence, else after a word, else after a character."""
    data = unicodedata.normalize("NFC", text).encode(errors="replace")  # as the tokenizer will count it
    found, start = [], 0
    while start < len(data):
        end = start + size
        if end < len(data):
            breaks = (match.end() for pattern in _BREAKS if (match := pattern.match(data, start, end)))
            end = next(breaks, start + len(data[start:end].decode(errors="ignore").encode()))
        found.append(data[start:end].decode().strip())
        start = end
    return list(filter(None, found))
