"""The statements of an entry that could become notes."""

from functools import lru_cache

from pi_session_memory.history.events import Entry
from pi_session_memory.history.records import NOTE_CHARS
from pi_session_memory.text.conversation import names_something
from pi_session_memory.text.own_words import statements

_SHORTEST_FINDING = 40


def user_statements(text: str) -> list[str]:
    """The user's own sentences. One that only points back is quoted with the sentence before it, or not at all."""
    found: list[str] = []
    for sentence in statements(text):
        if names_something(sentence):
            found.append(sentence)
        elif found and len(sentence.split()) > 2:
            pairs = (f"{found[-1]}{gap}{sentence}" for gap in (" ", "\n", "  "))
            found[-1] = next((pair for pair in pairs if len(pair) <= NOTE_CHARS and pair in text), found[-1])
    return list(dict.fromkeys(found))


def findings(entry: Entry) -> list[str]:
    """The prose paragraphs of a reply that ends a turn, which is where an assistant states what it found."""
    if not entry.ends_turn:
        return []
    prose = "\n\n".join(entry.text.split("```")[::2])
    paragraphs = (paragraph.strip() for paragraph in prose.split("\n\n"))
    whole = (text for long in paragraphs for text in ([long] if len(long) <= NOTE_CHARS else statements(long)))
    return list(dict.fromkeys(text for text in whole if len(text) >= _SHORTEST_FINDING and not text.endswith(":")))


@lru_cache(maxsize=1024)
def normal(text: str) -> str:
    """Equal for two statements that differ only in case, spacing or the last full stop."""
    return " ".join(text.casefold().split()).rstrip(".!")
