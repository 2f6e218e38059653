"""What a cue's text asks about."""

import msgspec

from pi_session_memory.history.cleaning import clean
from pi_session_memory.index.embedding import Embedding
from pi_session_memory.models.embedder import Vector
from pi_session_memory.text.conversation import subject
from pi_session_memory.text.terms import terms

END_CHARS = 1_000  # read at each end of a long prompt: the request comes before what is pasted, or after it
MAX_TERMS = 48


class Query(msgspec.Struct, frozen=True):
    text: str
    terms: list[str]
    subject: list[str]  # the terms that name something
    vector: Vector | None


def parse(raw: str, embedding: Embedding) -> Query:
    """Cuts before it masks, to bound the time. That is safe because no part of a query is ever stored or shown."""
    text = clean(raw if len(raw) <= 2 * END_CHARS else f"{raw[:END_CHARS]}\n{raw[-END_CHARS:]}").strip()
    found = list(dict.fromkeys(terms(text)))
    if len(found) > MAX_TERMS:
        found = found[: MAX_TERMS // 2] + found[-MAX_TERMS // 2 :]
    named = set(subject(text))
    return Query(text, found, [term for term in found if term in named], embedding.vector(text) if found else None)
