"""Filling an addition: the most probability per character first, without saying anything twice."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from pi_session_memory.history.records import Piece, text_of
from pi_session_memory.index.vectors import Floats
from pi_session_memory.recall.items import Item, marked
from pi_session_memory.recall.rendering import GAP, cost, escape, label, render, size
from pi_session_memory.text.terms import terms

LINE_CHARS = 100  # what a passage costs beyond its text: its label, and one more thing for the model to weigh
SHORTEST_REPEAT = 8  # a shorter text recurs by chance
REPEATED = 0.9  # of an item's terms, all in one that is already in
MISFITS = 5  # in a row, before an addition counts as full


class Pack:
    def __init__(
        self, limit: int, now: float, shown: Sequence[Piece] = (), *, intro: str = "", outro: str = ""
    ) -> None:
        """`shown` is what earlier additions put before the model."""
        self.items: dict[Item, float] = {}  # with their probabilities
        self.room = limit - size(render([], now, intro=intro, outro=outro or " "))
        self._limit, self._now, self._intro, self._outro = limit, now, intro, outro
        self._shown = text_of(shown)
        self._groups: list[list[Item]] = []
        self._terms: list[set[str]] = []
        self._labels: set[str] = set()

    def is_shown(self, item: Item, context: str = "") -> bool:
        return len(item.text) >= SHORTEST_REPEAT and (escape(item.text) in self._shown or item.text in context)

    def repeats(self, item: Item) -> bool:
        own = set(terms(item.text))
        values = {term for term in own if not term.isalpha()}  # another number is another statement
        return any(len(own & other) >= REPEATED * max(1, len(own)) and values <= other for other in self._terms)

    def add(self, group: Sequence[Item], probability: float = 1.0, most: float = math.inf) -> bool:
        """Take all of `group`, in at `most` so many characters, or none of it.

        Removing one of the others from a saved block removes the first too.
        """
        first = marked(group[0], also=(source for other in group[1:] for source in other.sources))
        new: list[Item] = []
        for item in (first, *group[1:]):
            if not any(other.covers(item) for other in (*self.items, *new)):
                new.append(item)
        labels, price = set(self._labels), 0
        for item in new:
            heading = label(item, self._now)
            price += cost([item], self._now) - (len(heading) + 4 - len(GAP)) * (heading in labels)
            labels.add(heading)
        if price > min(self.room, most):
            return False
        self.room, self._labels = self.room - price, labels
        for old in [old for old in self.items if any(item.covers(old) for item in new)]:
            del self.items[old]
        self._groups.append(new)
        self._terms += [set(terms(item.text)) for item in new]
        self.items |= {item: probability if item is first else 0.0 for item in new}
        return True

    def fill(
        self, order: Sequence[int], probabilities: Floats, group_of: Callable[[int], list[Item]], price: float = 0.0
    ) -> list[int]:
        """Take candidates in this order until it is full. Returns those that had no room, or were not worth it."""
        left, misfits = list[int](), 0
        for done, nth in enumerate(order):
            if misfits == MISFITS:
                return left + list(order[done:])
            if group := group_of(nth):
                chance = float(probabilities[nth])
                fits = self.add(group, chance, 1000 * chance / price if price else math.inf)
                left, misfits = (left, 0) if fits else ([*left, nth], misfits + 1)
        return left

    def pieces(self, outro: str | None = None) -> list[Piece]:
        """Labels that were counted as shared may not be, so the rendered size has the last word."""
        while self.items:
            pieces = render(self.items, self._now, intro=self._intro, outro=self._outro if outro is None else outro)
            if size(pieces) <= self._limit:
                return pieces
            for item in self._groups.pop():
                self.items.pop(item, None)
        return []


def by_worth(probabilities: Floats, chars: Floats, price: float) -> list[int]:
    """The candidates that bring at least `price` for a thousand characters, best first."""
    worth = 1000 * probabilities / (chars + LINE_CHARS)
    order = np.argsort(-worth, kind="stable")
    found: list[int] = order[worth[order] >= price].tolist()
    return found
