"""Finding, from the words alone, the later statements that take back or change an earlier one."""

import re
from functools import lru_cache

import msgspec
import numpy as np

from pi_session_memory.recall.block import Item
from pi_session_memory.recall.index import Index
from pi_session_memory.recall.passages import Kind
from pi_session_memory.recall.ranking import rarity
from pi_session_memory.recall.terms import is_fragment, terms
from pi_session_memory.session.own_words import statements

RIVALS = 6  # the most similar later statements, which are read closely
MOST = 2
SAME_SUBJECT = 0.5  # the share of the shorter statement's terms, by rarity, that the two have in common

_CHANGE = re.compile(
    r"\b(?:actually|instead|rather|no longer|any ?more|after all|second thought|scratch that|never ?mind|from now"
    r"|(?:switch|chang|mov|renam|replac|revert|remov|bump|rais|lower|updat|migrat)(?:e|ed|es|ing)?|drop(?:ped)?|undo"
    r"|make (?:it|that)|go(?:ing)? with|taken|wrong|correction|forget|(?:is|are) now|now (?:is|are|uses?))\b"
    r"|→|改|换|变更|変更",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"\b(?:no|not|never|dont|stop|avoid|without)\b|n['’]t\b|不|别", re.IGNORECASE)
_OBJECTION = re.compile(
    r"\W*(?:(?:oh|ah|hm+|ok|okay|sorry|wait)\W+)*"
    r"(?:(no|nope|nah?)[,.!]|actually\b|scratch that|never ?mind|on second thought|correction\b|i meant\b)",
    re.IGNORECASE,
)
_VALUE = re.compile(r"(?<![\w.#])(?:#[0-9a-f]{6}|v?\d+(?:[.:]\d+)+|\d{2,})(?![\w%]|\.\d)", re.IGNORECASE)


class _Said(msgspec.Struct, frozen=True):
    terms: frozenset[str]
    values: frozenset[str]
    changes: bool
    denies: bool


def revisions(index: Index, item: Item) -> list[int]:
    """The rows that seem to correct `item`. A false one costs room and hides nothing, so this errs towards them."""
    table, (said_at, position, number, _) = index.table, item.order
    entry = index.branch.entries[position]
    note = index.branch.ledger.notes.get(entry.id)
    role = index.branch.entries[said_at].role if note else entry.parts[number].role if entry.parts else ""
    spoken = note is not None or role not in ("call", "result")
    old = _said(item.text)
    after = table.span(said_at, said_at).stop
    if after == len(table) or not (spoken or old.values):
        return []

    weights, rivals = _rivals(index, old.terms if spoken else _value_terms(old), after)
    found: list[tuple[int, int, frozenset[str]]] = []
    for row in rivals:
        by_user = table.kind[row] == Kind.USER
        for sentence in _sentences(table.words(row), by_user):
            new = _said(sentence)
            if swapped := _swaps_a_value(old, new, by_user, spoken):
                found.append((2, row, swapped))
            elif (
                spoken
                and (by_user or role != "user")
                and _restates(index, item.text, new, weights, by_user and role == "user")
            ):
                found.append((1, row, old.terms & new.terms))
    rows: list[int] = []
    covered: set[str] = set()
    for _, row, subject in sorted(found, key=lambda found: found[:2], reverse=True):
        if covered.isdisjoint(subject) and row not in rows:
            rows.append(row)
            covered.update(subject, terms(" ".join(subject)))
    return rows[:MOST] or (_objection(index, said_at, role) if spoken else [])


def _rivals(index: Index, wanted: frozenset[str], after: int) -> tuple[dict[str, float], list[int]]:
    """Each term's rarity in what was said, and the rows from `after` on that share most of them."""
    last, known = index.last_said(), sorted(term for term in wanted if term in index.said)
    if not known:
        return {}, []
    rows = last[np.concatenate([index.said[term] for term in known])]
    which = np.repeat(np.arange(len(known)), [len(index.said[term]) for term in known])
    counts = np.bincount(which[rows >= 0], minlength=len(known)).tolist()
    weights = np.array([rarity(count, index.said_count) for count in counts])
    later, places = np.unique(rows[rows >= after], return_inverse=True)
    shared = np.bincount(places, weights[which[rows >= after]], len(later))
    by_user = index.table.kind[later] == Kind.USER
    order = np.lexsort((-later, -shared))
    rivals = [*later[order[by_user[order]][:RIVALS]].tolist(), *later[order[~by_user[order]][: RIVALS // 2]].tolist()]
    return dict(zip(known, weights.tolist(), strict=True)), rivals


def _swaps_a_value(old: _Said, new: _Said, by_user: bool, spoken: bool) -> frozenset[str]:
    """As "7001 is taken, use 7450" does: it names a value of `old`, and another of the same form."""
    if not (new.changes or (by_user and (new.denies or "use" in new.terms))):
        return frozenset()
    forms = {_form(value) for value in new.values - old.values}
    named = (value for value in old.values & new.values if _form(value) in forms)
    return frozenset(value for value in named if len(value) > 3 or (spoken and len(old.terms & new.terms) > 2))


def _restates(index: Index, text: str, new: _Said, weights: dict[str, float], both_by_user: bool) -> bool:
    """Whether `new` is about the same thing as a sentence of `text`, and differs from it."""
    for old in map(_said, _sentences(text, False)):
        common = old.terms & new.terms
        if not common or (old.terms == new.terms and old.denies == new.denies):
            continue
        shared = sum(weights.get(term, 1.0) for term in sorted(common))
        words = sum(0.3 if is_fragment(term) else 1 for term in common)
        of_old = shared / sum(weights.get(term, 1.0) for term in sorted(old.terms))
        of_new = len(common) / len(new.terms)
        other_value = {*map(_form, old.values - new.values)} & {*map(_form, new.values - old.values)}
        if both_by_user:
            if (
                words >= 2
                and min(of_old, of_new) >= SAME_SUBJECT
                and (other_value or old.denies != new.denies or old.terms - common)
            ):
                return True
            if new.changes and max(of_old, of_new) >= SAME_SUBJECT and (words >= 2 or len(old.terms) <= 4):
                return True
            if new.changes and shared >= 0.6 and len(old.terms) <= 4 and len(new.terms) <= 6:
                return True
        elif (
            words >= 2
            and shared >= 1.2
            and of_old >= SAME_SUBJECT
            and (other_value or (new.changes and not old.changes))
        ):
            return True
    return False


def _objection(index: Index, position: int, role: str) -> list[int]:
    """The user's next message, if it opens by rejecting the reply at `position` or retracting the request there."""
    table = index.table
    after = table.span(position, position).stop
    spoken = np.flatnonzero(table.kind[after : after + 200] == Kind.USER)
    if not len(spoken):
        return []
    row = after + int(spoken[0])
    opening = _OBJECTION.match(table.words(row))
    if opening is None:
        return []
    answers_it = role == "assistant" and row == after
    retracts_it = role == "user" and not opening[1]
    return [row] if answers_it or retracts_it else []


@lru_cache(maxsize=4096)
def _said(text: str) -> _Said:
    values = frozenset(value.lower().removeprefix("v") for value in _VALUE.findall(text))
    return _Said(frozenset(terms(text)), values, bool(_CHANGE.search(text)), bool(_DENIAL.search(text)))


@lru_cache(maxsize=4096)
def _sentences(text: str, together: bool) -> list[str]:
    """What the user says in two short sentences ("7001 is taken. Use 7450.") is read as one too."""
    sentences = [sentence for sentence in statements(text) if not sentence.endswith("?")]
    return (
        [*sentences, text]
        if together and not text.endswith("?") and sentences != [text] and len(text) < 160
        else sentences
    )


def _value_terms(said: _Said) -> frozenset[str]:
    return frozenset(terms(" ".join(value for value in said.values if len(value) > 3)))


def _form(value: str) -> str:
    return "#" if value.startswith("#") else re.sub(r"\d+", "0", value)
