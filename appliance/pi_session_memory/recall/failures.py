"""The earlier times that the project met an error, and which of them are worth telling."""

from collections.abc import Iterator, Sequence

import numpy as np

from pi_session_memory.index.passages import Kind
from pi_session_memory.index.view import Places, View
from pi_session_memory.recall.episodes import Episode, episode
from pi_session_memory.recall.items import Item, marked
from pi_session_memory.recall.retelling import error_item, explanation, remedy, step_item
from pi_session_memory.text.errors import ErrorLine

NEWEST, OLDEST = 5, 2  # of the failures that match, so many are followed up
MOST_TRIES = 3
NEXT_RESULT = 3  # rows: a reply, its call and the result

Groups = list[list[Item]]  # each goes in whole or not at all, and none without the first


def what_followed(errors: Sequence[ErrorLine], views: Sequence[View], end: int) -> Groups:
    """Only the open session's entries before the position `end` count. Nothing, if the model can see the remedy."""
    remedies: Groups = []
    unsolved: Groups = []
    for way, mark in (("same", "the same error"), ("alike", "a like error"), ("cause", "a like error")):
        keys = {getattr(error, way) for error in errors} - {0}
        hits = {view: _holding(view, keys, end) for view in views}
        found = list(_episodes(hits, keys))
        mended = [it for it in found if it.solved]
        if any(it.ending and it.view.in_context[it.ending.row] for it in mended):
            return remedies
        if explained := [it for it in mended if explanation(it)]:
            latest = next(it for it in mended if it.changed or explanation(it))
            if remedies:  # a stricter match had no words with it
                return [*remedies[:1], [error_item(explained[-1], mark), explanation(explained[-1])[0]], *remedies[1:]]
            return _solved(latest, explained[-1], mark)
        if (told := [it for it in mended if it.changed] or mended * (way == "same")) and not remedies:
            remedies = _solved(told[0], told[0], mark)
        if way == "same" and (past := [it for it in found if not it.view.in_context[it.row]]) and not mended:
            unsolved = _unsolved(past[0], hits[past[0].view], keys)
    return remedies or unsolved


def _holding(view: View, keys: set[int], end: int) -> Places:
    shelf, rows = view.shelf, np.unique(np.concatenate([np.zeros(0, np.intp), *map(view.holding, keys)]))
    results = (shelf.kind[rows] == Kind.OUTPUT) | (shelf.kind[rows] == Kind.RESULT)
    found: Places = rows[results & (shelf.position[rows] < end) if shelf.live else results]
    return found


def _episodes(hits: dict[View, Places], keys: set[int]) -> Iterator[Episode]:
    """Newest first. A failure that the very next result repeats was not followed by its remedy."""
    last = {
        view: rows[np.diff(rows, append=len(view.shelf) + NEXT_RESULT) > NEXT_RESULT] for view, rows in hits.items()
    }
    some = [(view, row) for view, rows in last.items() for row in {*rows[:OLDEST].tolist(), *rows[-NEWEST:].tolist()}]
    some.sort(key=lambda pair: (pair[0].shelf.time[pair[1]], pair[1]), reverse=True)
    for view, row in some[:NEWEST] + some[NEWEST:][-OLDEST:]:
        if found := episode(view, row, keys, hits[view]):
            yield found


def _solved(latest: Episode, first: Episode, mark: str) -> Groups:
    """The latest remedy, since things change, and the first explanation, since later ones take the cause as known."""
    (done, *more), said = remedy(latest), [[item] for item in explanation(latest)]
    groups = [[error_item(latest, mark), *done], *said[:1], *more[:1]]
    if first is not latest:
        (best, *rest), (done, *_) = explanation(first), remedy(first)
        groups += [[best], *([item] for item in rest[:1]), done]
    return groups + said[1:] + more[1:]


def _unsolved(last: Episode, hits: Places, keys: set[int]) -> Groups:
    """The tries that ended in the same error, and what the assistant made of it in the end."""
    view, tries = last.view, list[Item]()
    session = hits[(view.shelf.session[hits] == view.shelf.session[last.row]) & (hits <= last.row)]
    for row in session[-MOST_TRIES - 1 :].tolist():
        if (it := episode(view, row, keys, hits)) and it.ending and not it.solved and it.changed:
            steps = it.steps[-1:] if it.is_repeat else [it.ending]
            tried = (step_item(it, step, "tried in vain: the same error followed") for step in steps)
            tries += [marked(item, also=[view.ref(it.ending.row).source]) for item in tried]
    said = explanation(last, strictly=True)
    if not tries and not (said and last.failure.action.outcome == "failed"):
        return []
    first, *rest = [*tries[::-1], *said]
    return [[error_item(last, "the same error, with no fix seen"), first], *([item] for item in rest)]
