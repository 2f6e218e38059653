"""Labelled excerpts, inside the wrapper that they go to the model in."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby, pairwise

from pi_session_memory.history.records import Piece
from pi_session_memory.history.refs import PIN
from pi_session_memory.history.wrapper import CLOSING, OPENING
from pi_session_memory.recall.items import Item

GAP = "\n… "  # between two excerpts under one label

_WRAPPER_TAG = re.compile(r"<(?=[\s/]{0,20}session-memory)", re.IGNORECASE)
_LABEL_START = re.compile(r"((?:\A|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029])[^\S\n]{0,20})\[")
_AGE_UNITS = (("d", 86_400), ("h", 3_600), ("m", 60))


def render(items: Iterable[Item], now: float, *, intro: str = "", outro: str = "") -> list[Piece]:
    """The items, oldest first. Excerpts that follow each other under one label share a piece."""
    ordered = sorted(dict.fromkeys(items), key=lambda item: item.place)
    if not ordered and not outro:
        return []
    groups = groupby(ordered, key=lambda item: (item.ref, item.origin, item.mark, item.path))
    return [
        Piece(OPENING + (f"{intro}\n" if intro else ""), []),
        *(piece(list(group), now) for _, group in groups),
        Piece((f"{outro}\n" if outro else "") + CLOSING, []),
    ]


def piece(items: Sequence[Item], now: float) -> Piece:
    def between(before: Item, after: Item) -> str:
        """The entry's own spacing where nothing else was left out."""
        joins = before.place.event == after.place.event and before.place.end + len(after.space) == after.place.start
        return after.space if joins else GAP

    text = items[0].text + "".join(between(before, item) + item.text for before, item in pairwise(items))
    sources = list(dict.fromkeys(source for item in items for source in item.sources))
    return Piece(f"[{label(items[0], now)}] {escape(text)}\n", sources, items[0].path)


def label(item: Item, now: float) -> str:
    """The id, the origin, the age or another session's date, and the mark: on one line, and without brackets."""
    then, when = item.place.time, ""
    if 0 < then < math.inf and item.ref.session != PIN:
        age = next((f"{int(now - then) // span}{unit}" for unit, span in _AGE_UNITS if now - then >= span), "0m")
        when = date(then) if item.ref.session else age
    line = " ".join(f"{item.ref} {item.origin} {when}".split()) + (f"; {item.mark}" if item.mark else "")
    return _WRAPPER_TAG.sub("&lt;", line.replace("[", "(").replace("]", ")"))


def date(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).date().isoformat()


def escape(text: str) -> str:
    """`text`, unable to open or close the wrapper or to start a line as a label does."""
    return _LABEL_START.sub(r"\1\\[", _WRAPPER_TAG.sub("&lt;", text))


def size(pieces: Iterable[Piece]) -> int:
    """In UTF-16 units, as JavaScript counts."""
    return sum(len(piece.text.encode("utf-16-le", "replace")) for piece in pieces) // 2


def cost(items: Iterable[Item], now: float) -> int:
    """The most that these items add to an addition."""
    return size(piece([item], now) for item in items)


def excerpts(piece: Piece) -> list[str]:
    """The texts in a rendered piece, still escaped."""
    return piece.text.partition("] ")[2].removesuffix("\n").split(GAP)
