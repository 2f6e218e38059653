"""The earlier times that the project met an error, and which of them are worth telling."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

import numpy as np

from pi_session_memory.history.commands import name_of
from pi_session_memory.index.passages import Kind
from pi_session_memory.index.view import Places, View
from pi_session_memory.recall.episodes import Episode, Step, episode, is_clean
from pi_session_memory.recall.items import Item
from pi_session_memory.recall.lint_rules import said_of_rule
from pi_session_memory.recall.retelling import code_fix, error_item, explanation, remedy, step_item
from pi_session_memory.text.conversation import subject
from pi_session_memory.text.errors import ErrorLine

NEWEST, OLDEST = 4, 2  # of the failures that match, at most so many are followed up
MOST_TRIES = 3
MOST_RULES = 3
SEQUEL_ROWS = 12
NEXT_RESULT = 3  # rows: a reply, its call and the result

Groups = list[list[Item]]  # each goes in whole or not at all, and none without the first


class Past:
    """The failures that hold one of `keys`. Each is followed up only when it is asked for."""

    def __init__(self, keys: set[int], views: Sequence[View], end: int) -> None:
        self.hits = {view: _holding(view, keys, end) for view in views if keys}
        some = [(view, row) for view, rows in self.hits.items() if len(rows) for row in _promising(view, rows)]
        self._some = sorted(some, key=lambda pair: (pair[0].shelf.time[pair[1]], pair[1]), reverse=True)
        self._keys, self._followed = keys, dict[tuple[View, int], Episode | None]()

    def episode(self, view: View, row: int) -> Episode | None:
        if (view, row) not in self._followed:
            self._followed[view, row] = episode(view, row, self._keys, self.hits[view])
        return self._followed[view, row]

    def newest(self) -> Iterator[Episode]:
        some = self._some[:NEWEST] + self._some[NEWEST:][-OLDEST:]
        return filter(None, (self.episode(*pair) for pair in some))

    def oldest_solved(self) -> Iterator[Episode]:
        found = (self.episode(*pair) for pair in self._some[::-1][:OLDEST])
        return (it for it in found if it and it.solved and not it.is_in_sight)


def what_followed(errors: Sequence[ErrorLine], views: Sequence[View], end: int) -> list[Groups]:
    """For the failure, and for each lint rule in it. In the open session, what lies before the position `end`."""
    rules: dict[str, ErrorLine] = {}
    for error in errors:
        if error.rule and len(rules) < MOST_RULES:
            rules.setdefault(error.rule, error)
    done = _what_was_done([error for error in errors if not error.rule], views, end)
    return [groups for groups in (done, *(_for_rule(error, views, end) for error in rules.values())) if groups]


def _for_rule(error: ErrorLine, views: Sequence[View], end: int) -> Groups:
    """The edit that met the finding most like this one, then the best words on the rule."""
    past, own = Past({error.cause}, views, end), set(subject(error.message))
    solved = (it for it in past.newest() if it.solved)
    nearest = max(solved, key=lambda it: len(own.intersection(subject(it.error.message))), default=None)
    if nearest and nearest.is_in_sight:
        return []
    explained = (item for it in past.oldest_solved() for item in explanation(it, strictly=True))
    said = [*islice(explained, 1), *said_of_rule(error, views)]
    return [[item] for item in (nearest and code_fix(nearest), *said) if item]


def _what_was_done(errors: Sequence[ErrorLine], views: Sequence[View], end: int) -> Groups:
    """The strictest match that tells something decides. Nothing, if the model can see the remedy."""
    pasts = [Past({getattr(error, way) for error in errors} - {0}, views, end) for way in ("same", "alike", "cause")]
    for past in pasts:
        for it in (it for it in past.newest() if it.solved):
            if it.is_in_sight:
                return []
            if (said := explanation(it)) or it.changed:
                return _solved(it, said, past, "the same error" if past is pasts[0] else "a like error")
    found = [it for it in pasts[0].newest() if not it.is_in_sight]
    if rerun := next((it for it in found if it.solved), None):  # with no change that we can see, and no word on why
        return _solved(rerun, [], pasts[0], "the same error")
    return _unsolved(found[0], pasts[0]) if found else []


def _holding(view: View, keys: set[int], end: int) -> Places:
    shelf, rows = view.shelf, np.unique(np.concatenate([view.holding(key) for key in keys]))
    results = (shelf.kind[rows] == Kind.OUTPUT) | (shelf.kind[rows] == Kind.RESULT)
    found: Places = rows[results & (shelf.position[rows] < end) if shelf.live else results]
    return found


def _promising(view: View, rows: Places) -> set[int]:
    """Not a failure that the very next result repeats, and of those with the same sequel only the first and last."""
    shelf = view.shelf
    gaps = np.diff(rows, append=len(shelf) + NEXT_RESULT)
    rows, gaps, ahead = rows[gaps > NEXT_RESULT], gaps[gaps > NEXT_RESULT], np.arange(1, SEQUEL_ROWS)
    sequels = (shelf.target.take(rows[:, None] + ahead, mode="clip") * (ahead < gaps[:, None])).sum(axis=1)
    first, last = (np.sort(rows[::step][np.unique(sequels[::step], return_index=True)[1]]) for step in (1, -1))
    return {*first[:OLDEST].tolist(), *last[-NEWEST:].tolist()}


def _solved(latest: Episode, said: list[Item], past: Past, mark: str) -> Groups:
    """The latest remedy, since things change, and the first explanation, since later ones take the cause as known."""
    (done, *more), words = remedy(latest), [[item] for item in said]
    groups = [[error_item(latest, mark), *done], *words[:1], *more[:1]]
    for first in takewhile(lambda it: it is not latest, past.oldest_solved()):
        if explained := explanation(first):
            groups += [*([item] for item in explained[:2]), remedy(first)[0]]
            break
    return groups + words[1:] + more[1:]


def _unsolved(last: Episode, past: Past) -> Groups:
    """The tries that ended in the same error, what was run in their place, and what the assistant made of it."""
    view, hits, tries = last.view, past.hits[last.view], list[Item]()
    session = hits[(view.shelf.session[hits] == view.shelf.session[last.row]) & (hits <= last.row)]
    for row in session[-MOST_TRIES - 1 :].tolist():
        if (it := past.episode(view, row)) and it.ending and not it.solved and it.changed:
            steps = it.steps[-1:] if it.is_repeat else [it.ending]
            tries += [step_item(it, step, "tried in vain: the same error followed", it.ending) for step in steps]
    # Another use of the same program, straight away, is most likely a way around.
    near = [step for step in last.steps[:1] if last.ending is None and step.row - last.row <= NEXT_RESULT]
    instead = [
        step_item(last, step, "run next, with no error")
        for step in near
        if step.action.verb == "run" and _program(step) == _program(last.failure) and is_clean(view, step)
    ]
    if last.error.in_code or not (told := [*instead, *tries[::-1], *explanation(last, strictly=bool(last.ending))]):
        return []
    mark = "the same error" if instead else "the same error; no fix was seen"
    return [[error_item(last, mark), told[0]], *([item] for item in told[1:])]


def _program(step: Step) -> str:
    return name_of(step.action.target).partition(" ")[0]
