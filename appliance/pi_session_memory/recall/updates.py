"""The last word on a passage's subject. It comes along in time order, with no claim that one corrects the other."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pi_session_memory.index.passages import PROSE, Kind
from pi_session_memory.index.statements import statements
from pi_session_memory.index.view import Passage, View
from pi_session_memory.recall.features import Candidates
from pi_session_memory.text.answers import SHORT_CHARS
from pi_session_memory.text.conversation import asks, only_inquires, reverses, subject, telling_values, values
from pi_session_memory.text.lasting import has_lasting_cue
from pi_session_memory.text.terms import term_id

SAME_SUBJECT = 0.55  # a cosine, or a share of terms
SAME_CLAIM = 0.72  # between two passages of the assistant's, which are all alike in manner
NEARLY_AS_CLOSE = 0.15
MOST_STEPS = 3
RELATED = 0.3  # close enough for a message that says it takes something back, or for one rule after another
SOON_AFTER = 5  # statements; so soon, such a message need not be close at all

Limits = Sequence[tuple[View, int]]  # each view, and the row from which on it is the cue itself


def successors(passage: Passage) -> list[Passage] | None:
    """What Laya found to replace it; None if that may not be shown, in which case neither may the passage."""
    view, session = passage.view, int(passage.view.shelf.session[passage.row])
    found = []
    for kept in view.kept(session):
        if kept.successor and kept.position == view.shelf.position[passage.row] and _quotes(passage, kept.quote):
            position, quote = kept.successor
            later = [other for other in view.passages(view.shelf.rows_at(session, position)) if _quotes(other, quote)]
            if not later:
                return None
            found += later[:MOST_STEPS]
    return found


def last_words(passage: Passage, limits: Limits) -> list[Passage]:
    """The user's latest statement on the same subject, and in turn the latest on that one's."""
    found: list[Passage] = []
    for _ in range(MOST_STEPS):
        later = [
            other
            for view, end in limits
            for other in _on_its_subject(found[-1] if found else passage, view, end, by_value=bool(found))
        ]
        if not later:
            break
        found += [other for other in sorted(set(later), key=lambda other: other.order)[-2:] if other not in found]
    return found if len(found) <= 2 else [found[0], found[-1]]


def later_value(nth: int, candidates: Candidates) -> list[Passage]:
    """The latest other candidate that says much the same with other numbers."""
    passage = candidates.passages[nth]
    if passage.kind > PROSE or not (own := values(passage.text)):
        return []
    alike = (
        candidates.passages[at] for at in np.flatnonzero(candidates.vectors @ candidates.vectors[nth] >= SAME_CLAIM)
    )
    later = [other for other in alike if other.kind <= PROSE and other.time > passage.time and values(other.text) - own]
    return sorted(later, key=lambda other: other.order)[-1:]


def _on_its_subject(passage: Passage, view: View, end: int, *, by_value: bool) -> list[Passage]:
    """The latest that names one of its values beside another, that is close in meaning or words, that takes back."""
    text = passage.text
    own = telling_values(text)
    if not own and (by_value or passage.kind != Kind.USER):
        return []
    table = statements(view)
    same = table.session == (view.shelf.session[passage.row] if view is passage.view else -1)
    after = passage.view.entry_rows(passage.row).stop
    later = np.where(same, table.rows >= after, table.time > passage.time) & (table.rows < end)
    if not later.any():
        return []
    naming = np.flatnonzero(later & (table.shared([term_id(value) for value in own]) > 0))
    found = [other for other in map(table.passages.__getitem__, naming[-8:]) if values(other.text) - own][-1:]
    if by_value:
        return found
    named = subject(text)
    shared = table.shared([term_id(term) for term in named])
    overlap = (
        (shared >= min(2, len(named))) * shared / np.sqrt(max(1, len(named)) * np.maximum(table.sizes, shared).clip(1))
    )
    closeness = later * np.maximum(np.vecdot(table.vectors, passage.view.vectors_of([passage])[0]), overlap)
    if passage.kind == Kind.USER:  # two words in a row name one thing, such as "export cache"
        for nth in np.flatnonzero((closeness >= RELATED) & (closeness < SAME_SUBJECT) & (shared >= 2))[-SOON_AFTER:]:
            if not set(pairwise(named)).isdisjoint(pairwise(subject(table.passages[nth].text))):
                closeness[nth] = SAME_SUBJECT
    near = np.flatnonzero(closeness >= SAME_SUBJECT)
    closeness[[nth for nth in near if only_inquires(table.passages[nth].text)]] = 0
    close = np.flatnonzero(closeness >= max(SAME_SUBJECT, closeness.max() - NEARLY_AS_CLOSE))
    latest = max(map(table.passages.__getitem__, close), key=lambda other: other.order, default=None)
    found += [latest] if latest and latest.digest != passage.digest else []
    if passage.kind != Kind.USER or asks(text):
        return found
    brief = later & (table.chars <= SHORT_CHARS)
    soon = np.flatnonzero(later & same)[:SOON_AFTER]
    suspects = np.union1d(soon[brief[soon]], np.flatnonzero(brief & (closeness >= RELATED))[-SOON_AFTER:])
    rule = has_lasting_cue(text)

    def may_undo(nth: int) -> bool:
        other = table.passages[nth].text
        return reverses(other) or (rule and closeness[nth] >= RELATED and has_lasting_cue(other))

    return found + [table.passages[nth] for nth in suspects if may_undo(nth)][-1:]


def _quotes(passage: Passage, quote: str) -> bool:
    text = passage.text
    return not quote or quote in text or text in quote or quote[:40] in text or quote[-40:] in text
