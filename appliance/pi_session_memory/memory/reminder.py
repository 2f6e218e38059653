"""The reminder for some tool results: what followed the same failure before, and the user's words about a path.

Most results bring none. That is decided from their own text and a look-up by key, before any view is built.
"""

import posixpath
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest

import numpy as np

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.events import Entry
from pi_session_memory.history.failures import errors_of
from pi_session_memory.history.records import Piece
from pi_session_memory.index.library import Library
from pi_session_memory.index.view import View
from pi_session_memory.memory.block import Recall, Scored
from pi_session_memory.recall.candidates import Scope
from pi_session_memory.recall.cues import Cue
from pi_session_memory.recall.failures import what_followed
from pi_session_memory.recall.lint_rules import rule_terms
from pi_session_memory.recall.mentions import mentions
from pi_session_memory.recall.packing import Pack
from pi_session_memory.recall.pipeline import group
from pi_session_memory.recall.rendering import label
from pi_session_memory.text.errors import ErrorLine
from pi_session_memory.text.paths import keys_for

CATCH_UP_SECONDS = 0.02
MOST_SUBJECTS = 3  # failures, or paths, that are followed up for one request


def reminder(library: Library, cue: Cue, limit: int, shown: Sequence[Piece]) -> tuple[Entry, Recall]:
    """The result that it is about, and the reminder."""
    failures = [(entry, errors) for entry in cue.entries if (errors := _known_errors(library, entry))]
    paths = [(entry, path) for entry in cue.entries for path in _named_paths(library, entry)]
    if not failures and not paths:
        return cue.anchor, Recall([])

    pack = Pack(limit, library.now, shown)
    about = [entry for entry, errors in failures[:MOST_SUBJECTS] if _add_failure(pack, library, cue, errors)]
    about += [entry for entry, path in paths[:MOST_SUBJECTS] if _add_words(pack, library, path)]
    chosen = [Scored(label(item, library.now), probability) for item, probability in pack.items.items()]
    return next(iter(about), cue.anchor), Recall(pack.pieces(), chosen=chosen)


def _known_errors(library: Library, entry: Entry) -> list[ErrorLine]:
    """Those that have had no reminder since the last compaction, if one of them is somewhere out of sight."""
    branch, errors = library.branch, [error for error in errors_of(entry) if error.keys]
    if not errors:
        return []
    anchors = (branch.get(sent.anchor_id) for sent in branch.ledger.projections if sent.kind == "reminder")
    reminded = {tuple(error.keys) for anchor in anchors if anchor for error in errors_of(anchor)}
    errors = [error for error in errors if tuple(error.keys) not in reminded]
    keys = {key for error in errors for key in (*error.keys, *rule_terms(error))}
    return errors if _is_stored(library, keys) or _is_compacted(library, keys) else []


def _named_paths(library: Library, entry: Entry) -> list[str]:
    """The paths that it is the first in context to read or write, if the user may have named them."""
    branch = library.branch
    named = [target for target in _touched(entry) if _is_stored(library, keys_for(_relative(branch, target)))]
    earlier = branch.entries[branch.context_start : branch.position[entry.id]] if named else []
    touched = {target for other in earlier if other.role == "toolResult" for target in _touched(other)}
    return [_relative(branch, target) for target in named if target not in touched]


def _touched(entry: Entry) -> dict[str, None]:
    actions = (event.action for event in entry.events if event.role == "result" and event.action)
    return {it.target: None for it in actions if it.verb in ("read", "write") and it.outcome == "ok" and it.target}


def _relative(branch: Branch, target: str) -> str:
    path = posixpath.normpath(posixpath.join(branch.folder, target.removeprefix("@")))
    return path.removeprefix(f"{branch.folder.rstrip('/')}/")


def _is_stored(library: Library, keys: Iterable[int]) -> bool:
    shelf = library.stored_shelf
    return shelf is not None and any(len(shelf.store.holding(key)) for key in keys)


def _is_compacted(library: Library, keys: Iterable[int]) -> bool:
    branch, store = library.branch, library.live.store
    pages = (store.pages([page])[0] for key in keys if branch.compaction for page in store.holding(key).tolist())
    return any(branch.position.get(page.body.entry_id, branch.context_start) < branch.context_start for page in pages)


def _views(library: Library) -> list[View]:
    """Those that hold anything that is out of the model's sight."""
    return library.views() if library.branch.compaction else list(filter(None, [library.stored()]))


def _out_of_sight(library: Library) -> list[Scope]:
    start = library.branch.context_start
    ends = {it: np.searchsorted(it.shelf.position, start) if it.shelf.live else len(it.shelf) for it in _views(library)}
    return [Scope(view, int(end), view.in_context) for view, end in ends.items()]


def _add_failure(pack: Pack, library: Library, cue: Cue, errors: list[ErrorLine]) -> bool:
    if library.branch.compaction:
        library.catch_up(CATCH_UP_SECONDS)
    told = what_followed(errors, _views(library), library.branch.position[cue.entries[0].id])
    told = [groups[1:] for groups in told if not all(map(pack.is_shown, groups[0])) and pack.add(groups[0])]
    for items in chain.from_iterable(zip_longest(*told)):
        if items and not pack.is_shown(items[0]) and not pack.repeats(items[0]):
            pack.add(items, 0.0)
    return bool(told)


def _add_words(pack: Pack, library: Library, path: str) -> bool:
    """An older message never comes without the newer ones."""
    view, added = library.stored(), False
    for passages in mentions(view, path) if view else ():
        groups = [group(passage, _out_of_sight(library)) for passage in passages]
        items = [item for some in groups for item in some]
        if not all(groups) or all(pack.is_shown(some[0]) for some in groups):
            continue
        if not pack.add(items):
            break
        added = True
    return added
