"""Search: the same ranking as a block's, over everything, in context or not. It never stays quiet on a match."""

import msgspec
import numpy as np

from pi_session_memory.history.cleaning import well_formed
from pi_session_memory.history.records import sources_of, text_of
from pi_session_memory.index.library import Library
from pi_session_memory.memory.pins import pinned
from pi_session_memory.recall.items import Item, item_of
from pi_session_memory.recall.packing import Pack
from pi_session_memory.recall.pipeline import rank, scopes
from pi_session_memory.recall.query import parse
from pi_session_memory.recall.ranker import fitted
from pi_session_memory.recall.rendering import label
from pi_session_memory.text.terms import terms

CLOSE = 0.35  # a cosine that makes a match of a passage that shares no term
MOST_HITS = 60
LISTED_HITS = 10
WEAKEST_LISTED = 0.01  # of the best hit's probability

CUT = "Weaker matches were cut: narrow the query. hydrate_session_memory opens any id in full."
WHOLE = "These are excerpts: hydrate_session_memory opens any id in full."
NOTHING = "Nothing in memory matches."


class Hit(msgspec.Struct, frozen=True):
    id: str
    label: str
    text: str
    score: float  # its probability; 0 for one that only came along with the hit before it


class Found(msgspec.Struct, frozen=True):
    text: str
    hits: list[Hit]  # best first, each followed by what it must not come without
    sources: list[str]  # every entry that `text` draws on


def search(library: Library, text: str, limit: int, *, most: int = MOST_HITS, weakest: float = 0.0) -> Found:
    """`text` is plain text, never a pattern."""
    query, now = parse(library.visibility.text(well_formed(text)), library.embedding), library.now
    pack, sought = Pack(limit, now, outro=CUT), set(query.subject or query.terms)
    for pin in pinned(library.visibility):
        if sought and 2 * len(sought.intersection(terms(pin.text))) >= len(sought):
            pack.add([pin])
    ranking, left = rank(query, scopes(library, everything=True), fitted()), list[int]()
    if ranking.candidates.passages:
        found, probabilities = ranking.candidates.features, ranking.probabilities
        exact = found["terms"] > 0.999  # holding every term of the query outranks any guess at its meaning
        matching = (found["terms"] > 0) | (found["source_terms"] > 0) | (found["cosine"] >= CLOSE)
        matching |= (found["terms_near"] > 0) & (probabilities >= probabilities.max() / 10)
        matching &= exact | (probabilities >= weakest * probabilities.max())
        order = [nth for nth in np.lexsort((-probabilities, ~exact)).tolist() if matching[nth]]

        def group(nth: int) -> list[Item]:
            return ranking.group(nth) or [item_of(ranking.candidates.passages[nth])]

        left = pack.fill(order[:most], probabilities, group) + order[most:]
    pieces = pack.pieces(CUT if left else WHOLE)
    hits = [Hit(it.ref.source, label(it, now), it.text, round(score, 4)) for it, score in pack.items.items()]
    return Found(text_of(pieces) or (CUT if left else NOTHING), hits, sources_of(pieces))


def listed(library: Library, text: str, limit: int) -> str:
    """For a person: the best hit first, with no wrapper."""
    hits = search(library, text, limit, most=LISTED_HITS, weakest=WEAKEST_LISTED).hits
    return "\n".join(f"[{hit.label}] {' '.join(hit.text.split())}" for hit in hits) or NOTHING
