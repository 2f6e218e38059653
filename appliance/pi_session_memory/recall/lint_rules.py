"""What the assistant said about a linter's rule. Its findings differ in their words, and share their remedy."""

import re
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from pi_session_memory.index.passages import Kind
from pi_session_memory.index.view import Passage, View
from pi_session_memory.recall.items import Item, item_of
from pi_session_memory.text.conversation import is_tentative, narrates, subject
from pi_session_memory.text.errors import ErrorLine, tells_of_a_fix
from pi_session_memory.text.terms import term_id, terms

MOST_READ = 4  # pages at each end of a view
MOST_SHOWN = 2


def rule_terms(error: ErrorLine) -> list[int]:
    """The one that finds the name of its rule, if it has any."""
    return [term_id(term) for term in terms(error.rule)[-1:]]


def said_of_rule(error: ErrorLine, views: Sequence[View]) -> list[Item]:
    """The best first."""
    passages: list[Passage] = []
    for view in views:
        for term in rule_terms(error):
            rows, kind = np.sort(view.holding(term)), view.shelf.kind
            rows = rows[((kind[rows] == Kind.REPLY) | (kind[rows] == Kind.INTERIM)) & ~view.in_context[rows]]
            passages += view.passages([*rows[:MOST_READ].tolist(), *rows[MOST_READ:][-MOST_READ:].tolist()])
    lines = (_line(item_of(passage), error.rule) for passage in passages if error.rule in passage.text)
    scored = sorted(((_worth(item.text, error), item) for item in lines), key=lambda pair: -pair[0])
    return [item for score, item in scored[:MOST_SHOWN] if score > 0]


def _line(item: Item, rule: str) -> Item:
    """In a table or a list, the lines around it are about other rules."""
    line = next(line for line in item.text.splitlines() if rule in line)
    start = item.place.start + item.text.index(line)
    return replace(item, text=line, place=item.place._replace(start=start, end=start + len(line)))


def _worth(text: str, error: ErrorLine) -> float:
    """Words count if they tell of a fix, and more for quoting code or the finding. A list of rules tells nothing."""
    if re.search(rf"{error.rule}`?[,、]|[,、] ?`{error.rule}`\)", text) or is_tentative(text):
        return 0
    rest = text.replace(f"`{error.rule}`", "").replace(error.rule, "")
    shared = {*subject(error.message)}.intersection(terms(rest))
    return tells_of_a_fix(rest) * (bool(shared) + (not narrates(text)) * (1 + ("`" in rest)))
