"""Choosing what fits: the most likely passages per character, without saying anything twice."""

import math
import re
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from pi_session_memory.index.index import Index
from pi_session_memory.index.outdated import OUTDATED
from pi_session_memory.index.passages import Kind
from pi_session_memory.index.table import Rows, Scores
from pi_session_memory.recall.block import GAP, Item, of_row, piece, render, size
from pi_session_memory.recall.corrections import with_corrections
from pi_session_memory.recall.prompt import SMALL_TALK
from pi_session_memory.recall.withheld import SHORTEST_REPEAT, Seen
from pi_session_memory.text.terms import terms

LABEL_CHARS = 35  # about; the exact size is checked before an item goes in
SHARED_LABEL_CHARS = 13  # what is charged for it once another passage of the entry is in
REPEAT_COST = 3.0  # off the score of a passage whose terms another one in the block all has
OUTDATED_COST = 0.5
MISFITS = 5  # in a row, before the block counts as full
SHORTEST_REST = 20
FILLER_CHARS = 100

_SUBSTANCE = re.compile(r"[.!?:]\s|[`\d]")  # a second sentence, code or a number


class Packed(msgspec.Struct, frozen=True):
    items: dict[Item, float]  # with their scores
    left: Rows  # the candidates that it had no room for, best first


class _Block:
    def __init__(self, index: Index, limit: int, outro: str) -> None:
        self._branch, self._limit, self._outro = index.branch, limit, outro
        self.groups: list[dict[Item, float]] = []
        self.items: list[Item] = []
        self.terms: list[frozenset[str]] = []
        self.room = limit - size(render(index.branch, [], outro=outro or " ")) + 2 * (not outro)
        self._labels: set[tuple[object, ...]] = set()

    def add(self, group: Sequence[Item], score: float, *, send: bool = True) -> bool:
        """Take all of `group` or none of it. What is not sent still takes its room."""
        held = [item for sent in self.groups for item in sent] if send else self.items  # a correction is sent again
        new = [item for item in group if not any(_covers(other, item) for other in held)]
        cost = sum(self._cost(item) for item in new)
        if cost > self.room:
            return False
        self.room -= cost
        self.items += new
        self.terms += [frozenset(terms(item.text)) for item in new]
        if send:
            self._labels.update((item.label, item.mark, item.sources) for item in new)
            self.groups.append(dict.fromkeys(new, score))
        return True

    def sent(self) -> dict[Item, float]:
        """Labels that were counted as shared may not be, so the rendered size has the last word."""
        while True:
            items = {item: score for group in self.groups for item, score in group.items()}
            if not items or size(render(self._branch, list(items), outro=self._outro)) <= self._limit:
                return items
            self.groups.pop()

    def _cost(self, item: Item) -> int:
        whole = size([piece(self._branch, item)])
        shares = (item.label, item.mark, item.sources) in self._labels
        return whole - len(item.label) - 4 + len(GAP) if shares else whole


def pack(
    index: Index,
    rows: Rows,
    scores: Scores,
    limit: int,
    seen: Seen,
    *,
    lead: Sequence[Item] = (),
    outro: str = "",
    sought: Sequence[str] = (),
) -> Packed:
    """`lead` as far as it fits, then the best of `rows`. Filler is left out, unless it has all the `sought` terms.

    A passage that an earlier block holds keeps its place and is not sent, so asking again does not dig up worse ones.
    """
    table, block = index.table, _Block(index, limit, outro)
    for item in lead:
        block.add([item], 0.0)
    chars = table.end[rows] - table.start[rows]
    worth = scores[rows] - np.log(chars + LABEL_CHARS)
    charged = np.zeros(len(rows))
    groups: dict[int, list[Item]] = {}
    left = np.ones(len(rows), np.bool_)
    labelled: set[int] = set()
    misfits = 0
    while misfits < MISFITS and len(rows) and math.isfinite(worth[nth := int(np.argmax(worth - charged))]):
        row = int(rows[nth])
        if chars[nth] > block.room:
            worth[nth], misfits = -np.inf, misfits + 1
            continue
        if nth not in groups:
            skipped = _is_filler(table.words(row), Kind(table.kind[row]), sought)
            groups[nth] = [] if skipped else _group(index, row, block, seen)
        group = groups[nth]
        if group and (charge := _charge(group, block)) > charged[nth] + 1e-6:
            charged[nth] = charge
            continue
        worth[nth] = -np.inf
        if group and any(_overlap(group[0], other) for other in block.items):  # a note went in meanwhile
            group = _group(index, row, block, seen)
        if not group:
            left[nth] = False
        elif block.add(group, float(scores[row]), send=not all(map(seen.in_block, group))):
            left[nth], misfits = False, 0
            if (position := int(table.position[row])) not in labelled:
                labelled.add(position)
                siblings = table.position[rows] == position
                worth[siblings] += np.log((chars[siblings] + LABEL_CHARS) / (chars[siblings] + SHARED_LABEL_CHARS))
        else:
            misfits += 1
    return Packed(block.sent(), rows[left])


def _group(index: Index, row: int, block: _Block, seen: Seen) -> list[Item]:
    """The row and its corrections, less any sentence that a note has already quoted from it."""
    item = of_row(index.branch, index.table, row)
    if seen.in_context(item) or any(_covers(other, item) for other in block.items):
        return []
    if not seen.in_block(item):
        rest = _without(item, [other.text for other in block.items if _overlap(item, other)] + seen.excerpts(item))
        if rest is None:
            return []
        item = rest
    return with_corrections(index, item)


def _is_filler(text: str, kind: Kind, sought: Sequence[str]) -> bool:
    """A bare "ok" or "Let me fix those lines:", which ranks only for the company that it keeps."""
    if sought and set(terms(text)).issuperset(sought):
        return False
    if kind == Kind.NARRATION and len(text) < FILLER_CHARS and not _SUBSTANCE.search(text):
        return True
    brief = kind in (Kind.ASSISTANT, Kind.NARRATION) or (kind == Kind.USER and len(text.split()) <= 2)
    return brief and SMALL_TALK.issuperset(terms(text))


def _without(item: Item, quoted: list[str]) -> Item | None:
    for text in quoted:
        if text != item.text and len(text) >= SHORTEST_REPEAT and text in item.text:
            rest = max(item.text.split(text), key=len).strip()
            if len(rest) < SHORTEST_REST:
                return None
            item = replace(item, text=rest, order=(*item.order[:3], item.order[3] + item.text.index(rest)))
    return item


def _charge(group: list[Item], block: _Block) -> float:
    own = frozenset(terms(group[0].text))
    repeated = max((len(own & other) for other in block.terms), default=0) / max(1, len(own))
    return REPEAT_COST * max(0.0, 2 * repeated - 1) + OUTDATED_COST * (len(group) > 1 or OUTDATED in group[0].mark)


def _overlap(item: Item, other: Item) -> bool:
    """Whether one is a note on the other's entry."""
    return item.entry_id != other.entry_id and item.order[0] == other.order[0]


def _covers(item: Item, other: Item) -> bool:
    """Whether `item` says all that `other` does: the same words from the same place."""
    return item.order[0] == other.order[0] and other.text in item.text
