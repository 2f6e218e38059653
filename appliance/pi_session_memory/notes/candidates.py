"""The statements of an entry that could become notes."""

import re

from pi_session_memory.history.entries import Entry
from pi_session_memory.history.records import NOTE_CHARS
from pi_session_memory.text.own_words import statements

_SHORTEST_FINDING = 40
# Words that answer or point. Fewer than recall's small talk, in whose words "always ask first" is still a rule.
_EMPTY = frozenset(
    """a again all also always an and any anymore approach b both but c can choose continue d decided do does don dont
    either ever first fine for former forward fourth from future go going good great i in instead is it just keep last
    latter let lets ll more must neither never no nope not now of ok okay on one ones option other pick please prefer
    remember right s same second should so stick sure t take thank thanks that the them then there these third this
    those to touch us use way we were where with yeah yep yes you""".split()  # noqa: SIM905
)


def _names_something(text: str) -> bool:
    """Whether `text` names something by itself, unlike "no, the second one"."""
    return any(word[0] not in _EMPTY and len(word[0]) > 1 for word in re.finditer(r"\w+", text.lower()))


def user_statements(text: str) -> list[str]:
    """The user's own sentences. One that only points back is quoted with the sentence before it, or not at all."""
    found: list[str] = []
    for sentence in statements(text):
        if _names_something(sentence):
            found.append(sentence)
        elif found and len(sentence.split()) > 2:
            pairs = (f"{found[-1]}{gap}{sentence}" for gap in (" ", "\n", "  "))
            found[-1] = next((pair for pair in pairs if len(pair) <= NOTE_CHARS and pair in text), found[-1])
    return list(dict.fromkeys(found))


def findings(entry: Entry) -> list[str]:
    """The prose paragraphs of a reply that ends a turn, which is where an assistant states what it found."""
    if any(part.role == "call" for part in entry.parts):
        return []
    prose = "\n\n".join(entry.text.split("```")[::2])
    paragraphs = (paragraph.strip() for paragraph in prose.split("\n\n"))
    whole = (text for long in paragraphs for text in ([long] if len(long) <= NOTE_CHARS else statements(long)))
    return list(dict.fromkeys(text for text in whole if len(text) >= _SHORTEST_FINDING and not text.endswith(":")))


def normal(text: str) -> str:
    """Equal for two statements that differ only in case, spacing or the last full stop."""
    return " ".join(text.casefold().split()).rstrip(".!")
