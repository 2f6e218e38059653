"""What the user typed about a path in other sessions."""

from collections.abc import Iterator

import numpy as np

from pi_session_memory.index.passages import Kind
from pi_session_memory.index.view import Passage, View
from pi_session_memory.text.paths import TYPED_CHARS, keys_for, named_paths, names, typed_paths

MOST_READ = 6  # pages, the newest
MOST_MESSAGES = 3
WHOLE_CHARS = 400  # in a message this short, the next sentence is still about the path


def mentions(view: View, path: str) -> Iterator[list[Passage]]:
    """The passages of each message, newest first."""
    shelf = view.shelf
    rows = np.unique(np.concatenate([np.zeros(0, np.intp), *map(view.holding, keys_for(path))]))
    rows = rows[(shelf.kind[rows] == Kind.USER) & (shelf.chars[rows] <= TYPED_CHARS)]
    seen: set[int] = set()
    for row in rows[np.argsort(shelf.time[rows], kind="stable")][::-1][:MOST_READ].tolist():
        if len(seen) == MOST_MESSAGES:
            return
        named = {it for it in typed_paths(view.text(row)) if names(it, path)}
        passages = view.passages([row]) if named else []
        naming = [it for it in passages if named.intersection(named_paths(it.text))]
        if naming and naming[0].digest not in seen:
            seen.add(naming[0].digest)
            yield passages if shelf.chars[row] <= WHOLE_CHARS else naming[:2]
