"""An excerpt on its way out, and what its label says of it."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from pi_session_memory.history.events import Event
from pi_session_memory.history.refs import Ref
from pi_session_memory.history.shell import gist
from pi_session_memory.index.passages import Kind
from pi_session_memory.index.view import Passage, View

NAME_CHARS = 24  # of a command, a path or a tool: labels would otherwise take a third of a block
SPACE_CHARS = 12


class Place(NamedTuple):
    """Sorts excerpts as they were said."""

    time: float
    position: int
    event: int
    start: int
    end: int


class Item(msgspec.Struct, frozen=True):
    ref: Ref
    origin: str  # who said it, or the command or path
    text: str  # as `Visibility` gave it, not yet escaped
    place: Place
    mark: str = ""
    also: tuple[str, ...] = ()  # the sources of what it must not stand without
    space: str = ""  # just before it in its event
    path: str = ""  # a file that it is only worth sending for while that exists

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys((self.ref.source, *self.also)))

    def covers(self, other: "Item") -> bool:
        """Whether it says all that `other` does, from the same place."""
        return self.ref == other.ref and self.place.event == other.place.event and other.text in self.text


def item_of(passage: Passage) -> Item:
    view, row, (start, end) = passage.view, passage.row, passage.span
    before = view.page(row).body.event.text[max(0, start - SPACE_CHARS) : start]
    offset = int(view.shelf.offset[row])
    item = excerpt(view, row, passage.text, offset + start, offset + end)
    return msgspec.structs.replace(item, space=before[len(before.rstrip()) :])


def excerpt(view: View, row: int, text: str, start: int, end: int) -> Item:
    """`text`, which lies between `start` and `end` in the event of `row`."""
    shelf = view.shelf
    place = Place(float(shelf.time[row]), int(shelf.position[row]), int(shelf.event[row]), start, end)
    return Item(view.ref(row), origin(view.heading(row), Kind(shelf.kind[row])), text, place)


def marked(item: Item, mark: str = "", also: Iterable[str] = ()) -> Item:
    marks = "; ".join(dict.fromkeys(filter(None, (item.mark, mark))))
    return msgspec.structs.replace(item, mark=marks, also=tuple(dict.fromkeys((*item.also, *also))))


def origin(event: Event, kind: Kind | None = None) -> str:
    action = event.action
    if event.role == "user":
        images = {0: "", 1: ", with an image"}.get(event.images, f", with {event.images} images")
        return "attachment" if kind == Kind.FILE else f"user{', answering a question' if action else ''}{images}"
    if action is None:
        # Text between tool calls is often a guess that the next result overturns.
        return "assistant, interim" if kind == Kind.INTERIM else event.role
    name = action.tool[:NAME_CHARS]
    if action.verb == "run" and event.role == "result":
        command = gist(action.target)
        name = command if len(command) <= NAME_CHARS else command[: NAME_CHARS - 1] + "…"
    elif action.verb not in ("run", "ask"):
        name = f"{name} {_short_path(action.target)}".strip()
    return f"{'call' if event.role == 'call' else 'error output' if action.outcome == 'failed' else 'output'}: {name}"


def _short_path(path: str) -> str:
    """As many of the last steps as fit, and always the file's name."""
    if len(path) <= NAME_CHARS:
        return path
    return path[-NAME_CHARS:].partition("/")[2] or path.rstrip("/").rpartition("/")[2][-2 * NAME_CHARS :]
