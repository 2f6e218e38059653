"""What the assistant said about a linter's rule. Its findings differ in their words, and share their remedy."""

import re
from collections.abc import Sequence

import numpy as np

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
    scored = sorted(((_worth(it.text, error), it) for it in passages), key=lambda pair: -pair[0])
    return [item_of(passage) for score, passage in scored[:MOST_SHOWN] if score > 0]


def _worth(text: str, error: ErrorLine) -> float:
    """Words count if they tell of a fix, and more for quoting code or the finding. A list of rules tells nothing."""
    if error.rule not in text or re.search(rf"{error.rule}`?[,、]|[,、] ?`{error.rule}`\)", text) or is_tentative(text):
        return 0
    rest = text.replace(f"`{error.rule}`", "").replace(error.rule, "")
    shared = len({*subject(error.message)}.intersection(terms(rest)))
    return tells_of_a_fix(rest) * (1 + bool(shared) + ("`" in rest) - narrates(text) / 2)
