"""What followed an earlier failure in its session: the tries, and the one that went through."""

from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from pi_session_memory.history.commands import only_looks, tries_again
from pi_session_memory.history.events import Action
from pi_session_memory.history.failures import errors_in
from pi_session_memory.history.visibility import FORGOTTEN
from pi_session_memory.index.passages import Kind
from pi_session_memory.index.view import Places, View
from pi_session_memory.text.errors import ErrorLine

MOST_STEPS = 30  # a later success may have any cause
MOST_ROWS = 600
MOST_PAGES = 4  # read at each end of an output


class Step(NamedTuple):
    """A tool's result."""

    row: int  # its first
    action: Action


class Episode(msgspec.Struct, frozen=True):
    view: View
    row: int  # that holds the error
    error: ErrorLine
    failure: Step
    steps: tuple[Step, ...] = ()  # what was run or written next, up to `ending`
    ending: Step | None = None  # the try that got past the error, or that met it again
    solved: bool = False

    @property
    def is_repeat(self) -> bool:
        """Whether it ends with the very command that failed."""
        target = self.view.shelf.target
        return self.ending is None or bool(target[self.ending.row] == target[self.failure.row])

    @property
    def is_in_sight(self) -> bool:
        return bool(self.view.in_context[self.row])

    @property
    def edits(self) -> list[Step]:
        """The steps that wrote a file that the error names."""
        writes = (step for step in self.steps if step.action.verb == "write")
        return [step for step in writes if f"{step.action.target.rpartition('/')[2]}:" in self.error.text]

    @property
    def changed(self) -> bool:
        return bool(self.steps) or not self.is_repeat


def episode(view: View, row: int, keys: set[int], again: Places) -> Episode | None:
    """`again` has the rows that hold one of `keys`. None if the error, or any of what came next, is withheld."""
    shelf, failure = view.shelf, _step(view, row)
    errors = errors_in(replace(view.heading(row), text=view.text(row)))
    error = next((error for error in errors if keys.intersection(error.keys)), None)
    if error is None or (failure.action.verb != "run" and failure.action.outcome != "failed"):
        return None
    found, past = Episode(view, row, error, failure), None
    stop = min(row + MOST_ROWS, int(shelf.bounds[shelf.session[row] + 1]))
    for at in _results(view, _pages(view, row).stop, stop, others=failure.action.verb != "run"):
        if not view.allowed[row : at + 1].all():
            return None
        action = view.page(at).body.event.action  # only to decide: what is shown of it passes through the view
        retry = action is not None and _is_retry(action, failure.action, error)
        if not retry and not (action and _changes_something(action)):
            continue
        step = _step(view, at)
        if FORGOTTEN in step.action.target:
            return None
        output, ended = _output(view, step), replace(found, ending=step, solved=True)
        if again.searchsorted(output.start) < again.searchsorted(output.stop):
            return replace(ended, solved=False) if retry else found
        # Another error may only hide this one, unless neither the command nor a file was changed.
        untouched = ended.is_repeat and all(done.action.verb != "write" for done in found.steps)
        if retry and (untouched or is_clean(view, step)):
            return ended if not error.in_code or _mends_code(ended) else None
        past = past or (ended if retry and not error.in_code else None)
        found = replace(found, steps=(*found.steps, step))
    return past or found


def is_clean(view: View, step: Step) -> bool:
    if step.action.outcome != "unknown":
        return step.action.outcome == "ok"
    pages = _output(view, step)
    rows = {*pages[:MOST_PAGES], *pages[-MOST_PAGES:]}
    return not any(errors_in(page.body.event) for page in view.pages(sorted(rows)))


def _results(view: View, start: int, stop: int, *, others: bool = False) -> list[int]:
    """The first row of each result of a command or an edit, and with `others` of any tool but a read."""
    shelf, rows = view.shelf, slice(start, stop)
    kinds = (shelf.kind[rows] == Kind.OUTPUT) | (others & (shelf.kind[rows] == Kind.RESULT))
    receipts = (shelf.kind[rows] == Kind.INERT) & (shelf.outcome[rows] > 0)
    found: list[int] = (start + np.flatnonzero((kinds | receipts) & (shelf.offset[rows] == 0)))[:MOST_STEPS].tolist()
    return found


def _step(view: View, row: int) -> Step:
    """What a script prints is put down to the last command in it whose outcome is unknown."""
    first, action = _pages(view, row).start, view.heading(row).action or Action("other", "")
    if action.verb == "other":
        for at in reversed(_results(view, view.entry_rows(row).start, first)):
            if (nested := view.heading(at).action) and nested.outcome == "unknown":
                return Step(first, nested)
    return Step(first, action)


def _pages(view: View, row: int) -> range:
    """The rows of the event that `row` is a page of."""
    entry = view.entry_rows(row)
    same = entry.start + np.flatnonzero(view.shelf.event[entry.start : entry.stop] == view.shelf.event[row])
    return range(int(same[0]), int(same[-1]) + 1)


def _output(view: View, step: Step) -> range:
    """Of a command in a script, Pi keeps only an error. The rest is in what the script printed."""
    unknown = step.action.outcome == "unknown"
    return _pages(view, view.entry_rows(step.row)[-1] if unknown else step.row)


def _is_retry(action: Action, failed: Action, error: ErrorLine) -> bool:
    if action.verb == failed.verb == "run":
        return tries_again(action.target, failed.target, error.text)
    return action.tool == failed.tool


def _mends_code(episode: Episode) -> bool:
    """A narrower check also makes a finding go away, so its file must have been written, or the check be the same."""
    return bool(episode.edits) or (episode.is_repeat and episode.changed)


def _changes_something(action: Action) -> bool:
    changes = action.verb == "write" or (action.verb == "run" and not only_looks(action.target))
    return changes and action.outcome != "failed"
