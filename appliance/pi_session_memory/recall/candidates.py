"""From every page to the hundred or so that are worth opening, by their terms, their vectors and their turn."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from pi_session_memory.index.passages import PROSE, Kind
from pi_session_memory.index.vectors import Floats
from pi_session_memory.index.view import Flags, Places, View
from pi_session_memory.recall.query import Query
from pi_session_memory.text.terms import term_id

USER_PAGES = 40
PROSE_PAGES = 70
TOOL_PAGES = 60
CONTEXT_PAGES = 30
MOST_TURNS = 400  # the pages of other turns are not even scored
FEW_PAGES = 30  # added to the count, so that in a tiny history a term that every page holds still has weight
NO_VECTOR = -1.0  # in place of a cosine


class Scope(msgspec.Struct, frozen=True):
    """The part of one view that a query is put to."""

    view: View
    end: int  # rows from here on are the cue itself
    in_context: Flags  # these compete with the rest, and are never sent


class Evidence(msgspec.Struct, frozen=True):
    """How one view matches. `terms` is the share of the query's rarity that a page or a turn holds."""

    scope: Scope
    cosine: Floats  # by row
    terms: Floats
    turn_cosine: Floats
    turn_terms: Floats
    session_cosine: Floats
    on_subject: Flags  # by turn
    holding: list[Places]  # for each term, the rows that hold it
    rows: Places  # the candidates, in order


class Survey(msgspec.Struct, frozen=True):
    query: Query
    rarity: Floats  # of each term
    holders: list[int]  # how many pages hold each
    pages: int
    evidence: list[Evidence]


def survey(query: Query, scopes: Sequence[Scope]) -> Survey:
    scopes = [scope for scope in scopes if scope.end]
    holding = [[_before(scope.view.holding(term_id(term)), scope) for term in query.terms] for scope in scopes]
    holders = [sum(len(rows[nth]) for rows in holding) for nth in range(len(query.terms))]
    pages = sum(scope.view.searchable for scope in scopes)
    rarity = np.array([_rarity(count, pages) for count in holders], np.float32)
    found = [
        _evidence(query, scope, rows, rarity / (rarity.sum() or 1)) for scope, rows in zip(scopes, holding, strict=True)
    ]
    return Survey(query, rarity, holders, pages, _with_candidates(found))


def meaning(cosine: Floats, terms: Floats) -> Floats:
    """The cosine, for which shared terms stand in where there is no vector."""
    return np.where(cosine == NO_VECTOR, 0.1 + 0.6 * terms, cosine)


def group_of(kinds: NDArray[np.uint8]) -> Places:
    """0 for the user's words, 1 for other prose, and 2 for tools' text."""
    return np.searchsorted([Kind.USER, PROSE], kinds)


def _before(rows: Places, scope: Scope) -> Places:
    return rows if scope.end == len(scope.view.shelf) else rows[rows < scope.end]


def _rarity(holders: int, pages: int) -> float:
    """BM25's inverse document frequency, scaled so that a term on just one page weighs about 1."""
    total = pages + FEW_PAGES
    return math.log((total + 1) / (max(1, holders) + 0.5)) / math.log(total)


def _evidence(query: Query, scope: Scope, holding: list[Places], weights: Floats) -> Evidence:
    view, shelf = scope.view, scope.view.shelf
    terms, turn_terms = np.zeros(len(shelf), np.float32), np.zeros(len(shelf.turn_starts), np.float32)
    session_cosine = np.full(len(shelf.segments), NO_VECTOR, np.float32)
    on_subject = np.zeros(len(turn_terms), np.bool_)
    for term, rows, weight in zip(query.terms, holding, weights, strict=True):
        turns = shelf.turn[rows]
        terms[rows] += weight
        turn_terms[turns] += weight  # an index that repeats is added to once
        if term in query.subject:
            on_subject[turns] = True
    if query.vector is None:
        cosine = np.full(len(shelf), NO_VECTOR, np.float32)
    else:
        cosine = view.vectors.best(query.vector, view.row_of, len(shelf))
        cosine[scope.end :] = NO_VECTOR
    turn_cosine = np.maximum.reduceat(cosine, shelf.turn_starts)
    np.maximum.at(session_cosine, shelf.session[shelf.turn_starts], turn_cosine)
    return Evidence(
        scope, cosine, terms, turn_cosine, turn_terms, session_cosine, on_subject, holding, np.zeros(0, np.intp)
    )


def _with_candidates(found: list[Evidence]) -> list[Evidence]:
    """The user's words, other prose, tools' text and the context each have places, which the views compete for."""
    scored = [_scored(evidence) for evidence in found]
    chosen = [np.zeros(len(rows), np.bool_) for rows, _, _ in scored]
    for group, places in enumerate((USER_PAGES, PROSE_PAGES, TOOL_PAGES, CONTEXT_PAGES)):
        pooled = np.concatenate([np.zeros(0), *(scores[groups == group] for _, scores, groups in scored)])
        floor = np.partition(pooled, -places)[-places] if len(pooled) > places else -np.inf
        for taken, (_, scores, groups) in zip(chosen, scored, strict=True):
            taken[(groups == group) & (scores > floor)] = True
            taken[np.flatnonzero((groups == group) & (scores == floor))[-places // 2 :]] = True  # of equals, the later
    picked = zip(found, scored, chosen, strict=True)
    return [msgspec.structs.replace(it, rows=rows[taken]) for it, (rows, _, _), taken in picked if taken.any()]


def _scored(evidence: Evidence) -> tuple[Places, Floats, Places]:
    """The rows of the best turns, a rough score for each, and its group."""
    scope, shelf = evidence.scope, evidence.scope.view.shelf
    best_terms = np.maximum.reduceat(evidence.terms, shelf.turn_starts)
    topic = 0.6 * meaning(evidence.turn_cosine, best_terms) + 0.3 * evidence.turn_terms
    topic += 0.5 * evidence.session_cosine.clip(0)[shelf.session[shelf.turn_starts]]
    opening = np.maximum(topic, np.append(topic[:1], topic[:-1]))  # a prompt also answers the turn before it
    if len(topic) > MOST_TURNS:
        turns = np.sort(np.argpartition(opening + best_terms, -MOST_TURNS)[-MOST_TURNS:])
        starts, sizes = shelf.turn_starts[turns], np.diff(shelf.turn_starts, append=len(shelf))[turns]
        rows = np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
    else:
        rows = np.arange(len(shelf))
    rows = rows[scope.view.counted[rows] & (shelf.passages[rows] > 0) & (rows < scope.end)]
    terms = evidence.terms[rows]
    kinds, turns = shelf.kind[rows], shelf.turn[rows]
    own = meaning(evidence.cosine[rows], terms) + 0.5 * terms
    around = np.concatenate([[0, 0], own, [0]], dtype=np.float32)  # an answer often follows the page that matches
    scores = own + 0.3 * np.maximum(np.maximum(around[:-3], around[1:-2]), around[3:])
    scores += np.where(kinds == Kind.USER, opening[turns], topic[turns])
    scores -= 0.2 * (kinds > PROSE) * (shelf.passages[rows] > 8)  # a long page holds any term
    scores -= 0.15 * ((kinds == Kind.FILE) | (kinds == Kind.EDIT))
    return rows, scores, np.where(scope.in_context[rows], 3, group_of(kinds))
