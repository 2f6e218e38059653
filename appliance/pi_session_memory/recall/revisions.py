"""Finding, from the words alone, the later statements that take back or change an earlier one."""

import re
from collections.abc import Mapping

import numpy as np

from pi_session_memory.index.index import Index
from pi_session_memory.index.passages import Kind
from pi_session_memory.index.statements import Statement, assertions, distinctive_values, form, forms, statement
from pi_session_memory.recall.block import Item
from pi_session_memory.recall.prompt import SMALL_TALK
from pi_session_memory.recall.ranking import rarity
from pi_session_memory.text.terms import terms, word_count

RIVALS = 4  # of each speaker: the most similar later passages, which are read closely
MOST = 2
SAME_SUBJECT = 0.5  # the share of a statement's terms that the other must have
TERSE = 6  # terms; between two such statements one rare word in common is enough
RARE = 0.6
REPLY_ROWS = 200

_OBJECTION = re.compile(
    r"\W*(?:(?:oh|ah|hm+|ok|okay|sorry|wait)\W+)*"
    r"(?:(?P<no>no|nope|nah?)[,.!]|actually\b|scratch that|never ?mind|on second thought|correction\b|i meant\b)",
    re.IGNORECASE,
)


def revisions(index: Index, item: Item) -> list[int]:
    """The rows that seem to correct `item`. A false one costs some room and hides nothing."""
    table, (said_at, position, number, _) = index.table, item.order
    entry = index.branch.entries[position]
    role = entry.parts[number].role if entry.parts else ""
    if role == "note":
        role = "assistant" if index.branch.entries[said_at].role == "assistant" else "user"
    spoken = role not in ("call", "result")
    if not spoken and not distinctive_values(item.text):
        return []
    whole = statement(item.text)
    after = table.span(said_at, said_at).stop
    weights, rivals = _rivals(index, whole.terms if spoken else _terms_of(distinctive_values(item.text)), after)

    found: list[tuple[bool, int, frozenset[str]]] = []
    for row, shared in rivals:
        by_user = table.entry(row).role == "user"
        if shared < (RARE if by_user else 2 * RARE) and not whole.values:
            continue
        for new in assertions(table.words(row)):
            if swapped := _swapped_values(whole, new, by_user):
                found.append((True, row, _terms_of(swapped)))
            elif spoken and by_user and _rejects(whole, new, weights):
                found.append((True, row, new.rejected))
            elif spoken and (by_user or role != "user"):
                differs = _user_differs if by_user and role == "user" else _report_differs
                found += [(False, row, old.terms) for old in assertions(item.text) if differs(old, new, weights)]

    rows: list[int] = []
    settled: set[str] = set()  # for each subject, the surest correction and of those the last
    for _, row, subject in sorted(found, key=lambda one: one[:2], reverse=True):
        if settled.isdisjoint(subject) and row not in rows:
            rows.append(row)
            settled |= subject
    return rows[:MOST] or _objection(index, after, role)


def _rivals(index: Index, wanted: frozenset[str], after: int) -> tuple[dict[str, float], list[tuple[int, float]]]:
    """Each term's rarity in what was said, and the rows from `after` on that share the most of that."""
    speech = index.speech
    known, rows, which = speech.holding(index.table, wanted)
    weights = [rarity(count, speech.texts(index.table)) for count in np.bincount(which, minlength=len(known)).tolist()]
    later, places = np.unique(rows[rows >= after], return_inverse=True)
    shared = np.bincount(places, np.array(weights)[which[rows >= after]], len(later))
    order = np.lexsort((-later, -shared))
    by_user = index.table.kind[later[order]] == int(Kind.USER)  # numpy is slow to compare with an enum
    best = np.concatenate([order[by_user][:RIVALS], order[~by_user][:RIVALS]])
    return dict(zip(known, weights, strict=True)), list(zip(later[best].tolist(), shared[best].tolist(), strict=True))


def _swapped_values(old: Statement, new: Statement, by_user: bool) -> set[str]:
    """The values of `old` that `new` names only to give another, as "7001 is taken, use 7450" does."""
    named = old.values & new.values - new.targets
    if not named or not (new.reports_change or new.targets or (by_user and (new.asks_change or new.denies))):
        return set()
    others = forms(new.values - old.values if by_user else new.targets - old.values)
    also_shared = len(old.terms & new.terms - _terms_of(old.values))
    # The assistant's values are many, and a short one recurs by chance, so these need more in common.
    return {value for value in named if form(value) in others and also_shared >= (len(value) < 4) + (not by_user)}


def _rejects(old: Statement, new: Statement, weights: Mapping[str, float]) -> bool:
    """Whether `new` gives up something that `old` names and does not rule out, as "drop Redis" does."""
    named = bool(new.rejected) and new.rejected <= old.terms - old.rejected
    return named and not old.denies and _weight(new.rejected, weights) >= RARE


def _user_differs(old: Statement, new: Statement, weights: Mapping[str, float]) -> bool:
    """Whether the user says something else on the subject of their own earlier statement."""
    common = old.terms & new.terms
    if common <= SMALL_TALK or (old.terms <= new.terms and old.denies == new.denies):
        return False
    shares = _weight(common, weights) / _weight(old.terms, weights), len(common) / len(new.terms)
    if new.reports_change or new.asks_change or old.denies != new.denies:
        terse = max(len(old.terms), len(new.terms)) <= TERSE and _weight(common - SMALL_TALK, weights) >= RARE
        if terse or (word_count(common) >= 2 and max(shares) >= SAME_SUBJECT):
            return True
    if word_count(common) < 2 or new.terms <= old.terms:
        return False
    return (max if _other_value(old, new) else min)(len(common) / len(old.terms), shares[1]) >= SAME_SUBJECT


def _report_differs(old: Statement, new: Statement, weights: Mapping[str, float]) -> bool:
    """Whether `new` gives another value for what the assistant said, or tells of a change to it."""
    common = old.terms & new.terms
    if len(common) < 2 or _weight(common, weights) < 2 * RARE or word_count(common) < 2:
        return False
    other_value = _other_value(old, new)
    if not other_value and (old.reports_change or not new.reports_change):
        return False
    subject = _weight(common, weights) / _weight(old.terms - _terms_of(old.values - new.values), weights)
    if other_value:
        return subject >= SAME_SUBJECT and len(common) >= len(new.terms) / 4
    return subject >= SAME_SUBJECT and len(common) >= len(new.terms) / 3


def _objection(index: Index, after: int, role: str) -> list[int]:
    """The user's next message, if it opens by rejecting the reply just before it or retracting the last request."""
    spoken = np.flatnonzero(index.table.kind[after : after + REPLY_ROWS] == int(Kind.USER))
    opening = _OBJECTION.match(index.table.words(after + spoken[0])) if len(spoken) else None
    if opening and ((role == "assistant" and spoken[0] == 0) or (role == "user" and not opening["no"])):
        return [after + int(spoken[0])]
    return []


def _other_value(old: Statement, new: Statement) -> bool:
    return bool(old.values and new.values) and not forms(old.values - new.values).isdisjoint(
        forms(new.values - old.values)
    )


def _weight(some: frozenset[str], weights: Mapping[str, float]) -> float:
    return sum(weights.get(term, 1.0) for term in sorted(some)) or 1.0


def _terms_of(values: set[str] | frozenset[str]) -> frozenset[str]:
    return frozenset(terms(" ".join(values)))
