"""A proposal, a guess or a list of options comes with the reply that settled it; a short reply, with its question."""

import numpy as np

from pi_session_memory.index.passages import Kind
from pi_session_memory.index.view import Passage, View
from pi_session_memory.recall.items import Item, excerpt, item_of
from pi_session_memory.text.conversation import (
    SHORT_REPLY_CHARS,
    answered,
    asks,
    is_tentative,
    is_verdict,
    numbered,
    picks,
    subject,
)
from pi_session_memory.text.sentences import Span

LISTS_SEARCHED = 200  # the latest replies
BRIEF_CHARS = 400  # a reply this short says one thing, so what follows is about that


def exchange(passage: Passage) -> list[Item]:
    view, turn = passage.view, int(passage.view.shelf.turn[passage.row])
    match passage.kind:
        case Kind.USER:
            return _what_it_answers(view, passage.row)
        case Kind.INTERIM if is_tentative(passage.text):
            return _closing_words(view, turn, passage)
        case Kind.REPLY:
            return _what_settled(passage, turn)
    return []


def pointed_at(view: View, end: int, prompt: str) -> list[Item]:
    """The items of the latest list that a prompt such as "now do number 4" means, unless that list is in context."""
    if len(prompt) > SHORT_REPLY_CHARS or not (wanted := picks(prompt)):
        return []
    shelf = view.shelf
    replies = np.flatnonzero((view.allowed & (shelf.kind == Kind.REPLY) & (shelf.offset == 0))[:end])
    for row in map(int, replies[::-1][:LISTS_SEARCHED]):
        text = view.event(row).text
        items = numbered(text)
        if found := [items[pick].span() for pick in wanted if pick in items]:
            return [] if view.in_context[row] else _excerpts(view, row, text, found)
    return []


def _what_it_answers(view: View, row: int) -> list[Item]:
    shelf, action = view.shelf, view.heading(row).action
    if action and action.target and action.target not in view.event(row).text:
        return [excerpt(view, row, f"Asked: {action.target}", -1, -1)]
    before = view.entry_rows(row).start - 1
    if (
        not shelf.prompt[row]
        or shelf.chars[row] > SHORT_REPLY_CHARS
        or not _is_in_session(view, before, row, Kind.REPLY)
    ):
        return []
    reply = view.event(before).text
    return _excerpts(view, before, reply, answered(reply, view.event(row).text))


def _what_settled(passage: Passage, turn: int) -> list[Item]:
    view, shelf = passage.view, passage.view.shelf
    row = shelf.rows_in_turn(turn + 1).start
    if not _is_in_session(view, row, passage.row, Kind.USER) or not (said := view.passages([row])[:1]):
        return []
    text, message, reply = passage.text, said[0].text, view.event(passage.row).text
    guess = is_tentative(text)
    options = bool(numbered(reply)) and bool(picks(message) or (asks(reply) and len(message) <= SHORT_REPLY_CHARS))
    brief = len(reply) <= BRIEF_CHARS and (is_tentative(reply) or asks(reply))
    if not (guess or options or brief or asks(text) or is_verdict(message)):
        return []
    # A bare "try it" settles nothing: what came of it does.
    tried = (guess or brief) and not options and len(subject(message)) <= 2
    outcome = _closing_words(view, turn + 1, None) if tried else []
    return [item_of(said[0]), *(_what_it_answers(view, row) if options else []), *outcome]


def _closing_words(view: View, turn: int, about: Passage | None) -> list[Item]:
    """The passage of a turn's last reply that is nearest to `about`, or else its first."""
    rows = view.shelf.rows_in_turn(turn)
    replies = [row for row in rows[-8:] if view.shelf.kind[row] == Kind.REPLY]
    found = view.passages(view.entry_rows(replies[-1])) if replies else []
    nearness = view.vectors_of(found) @ view.vectors_of([about])[0] if about and found else [0]
    return [item_of(found[int(np.argmax(nearness))])] if found else []


def _is_in_session(view: View, row: int, beside: int, kind: Kind) -> bool:
    shelf = view.shelf
    return 0 <= row < len(shelf) and bool(
        view.allowed[row] and shelf.session[row] == shelf.session[beside] and shelf.kind[row] == kind
    )


def _excerpts(view: View, row: int, text: str, spans: list[Span]) -> list[Item]:
    return [excerpt(view, row, text[start:end].strip(), start, end) for start, end in spans]
