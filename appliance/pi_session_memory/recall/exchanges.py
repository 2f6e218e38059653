"""A proposal, a guess or a list of options comes with the reply that settled it; a short reply, with its question."""

import numpy as np

from pi_session_memory.index.passages import Kind
from pi_session_memory.index.view import Passage, View
from pi_session_memory.recall.items import Item, excerpt, item_of
from pi_session_memory.text.answers import SHORT_CHARS, WHOLE_CHARS, answered, listed, outcome, picked, picks
from pi_session_memory.text.conversation import asks, is_for_once, is_tentative, rejects
from pi_session_memory.text.sentences import Span, one_line

LISTS_SEARCHED = 200  # the latest replies
BRIEF_CHARS = 400  # a reply this short says one thing, so what follows is about that
LINE_CHARS = 120
CLOSING_ROWS = 8


def exchange(passage: Passage) -> list[Item]:
    view, turn = passage.view, int(passage.view.shelf.turn[passage.row])
    match passage.kind:
        case Kind.USER:
            return [*_what_it_answers(view, passage.row), *_setting(passage)]
        case Kind.INTERIM if is_tentative(passage.text):
            return _outcome(view, turn, passage)
        case Kind.REPLY:
            return _what_settled(passage, turn)
    return []


def pointed_at(view: View, end: int, prompt: str) -> list[Item]:
    """The items of the latest list that a prompt such as "now do number 4" means, unless that list is in context."""
    if not (wanted := picks(prompt)):
        return []
    shelf = view.shelf
    replies = np.flatnonzero((view.allowed & (shelf.kind == Kind.REPLY) & (shelf.offset == 0))[:end])
    for row in map(int, replies[::-1][:LISTS_SEARCHED]):
        text = view.event(row).text
        if found := picked(text, wanted):
            return [] if view.in_context[row] else _excerpts(view, row, text, found)
    return []


def _what_it_answers(view: View, row: int) -> list[Item]:
    action = view.heading(row).action
    if action and action.target and action.target not in view.text(row):
        return [excerpt(view, row, f"Asked: {one_line(action.target, LINE_CHARS)}", -1, -1)]
    before = view.entry_rows(row).start - 1
    if not view.shelf.prompt[row] or view.shelf.offset[row] or not _is_in_session(view, before, row, Kind.REPLY):
        return []
    reply = view.event(before).text
    return _excerpts(view, before, reply, answered(reply, view.text(row)))


def _setting(passage: Passage) -> list[Item]:
    """What in the rest of a message says that this is only for once, or that it was pasted."""
    view, row = passage.view, passage.row
    if len(own := view.passages([row])) == 1 and not view.shelf.offset[row]:
        return []
    if view.shelf.chars[row] <= WHOLE_CHARS:
        return [item_of(other) for other in own if other != passage]
    near = [other for other in own[max(0, passage.number - 1) : passage.number + 3] if other != passage]
    found = [item_of(other) for other in near if is_for_once(other.text)][:1]
    first = view.entry_rows(row).start
    line = view.text(first, 0, LINE_CHARS).partition("\n")[0].rstrip()
    if view.shelf.kind[first] == Kind.USER and line.endswith((":", "：", "?", "？")) and line not in passage.text:
        found.append(excerpt(view, first, line, 0, len(line)))
    return found


def _what_settled(passage: Passage, turn: int) -> list[Item]:
    view = passage.view
    if not (said := _message(view, turn + 1, passage.row)):
        return []
    text, message, reply = passage.text, said.text, view.event(passage.row).text
    brief = len(reply) <= BRIEF_CHARS
    guess, refused = is_tentative(reply if brief else text), rejects(message)
    if not refused and (picks(message) or asks(reply)) and _is_an_option(passage, reply, anywhere=brief or guess):
        return [item_of(said), *_what_it_answers(view, said.row)]
    if not (guess or refused or asks(reply if brief else text)):
        return []
    if refused or not guess or len(message) > SHORT_CHARS or asks(message):
        return [item_of(said)]
    # "Try it" settles nothing: what came of it does, and the user may be the one to say so.
    after = _message(view, turn + 2, passage.row)
    came = [item_of(after)] if after and rejects(after.text) else _outcome(view, turn + 1)
    return [item_of(said), *came]


def _is_an_option(passage: Passage, reply: str, *, anywhere: bool) -> bool:
    """Whether it lies in the list of its reply, or with `anywhere` just beside one."""
    offset, (start, end) = int(passage.view.shelf.offset[passage.row]), passage.span
    return any(anywhere or (first < offset + end and offset + start < last) for first, last in listed(reply).values())


def _message(view: View, turn: int, beside: int) -> Passage | None:
    """The first passage of the message that opens a turn."""
    row = view.shelf.rows_in_turn(turn).start
    return next(iter(view.passages([row])), None) if _is_in_session(view, row, beside, Kind.USER) else None


def _outcome(view: View, turn: int, about: Passage | None = None) -> list[Item]:
    """What a turn's last reply says came of it. In a long reply, the passage that is nearest to `about`."""
    replies = [row for row in view.shelf.rows_in_turn(turn)[-CLOSING_ROWS:] if view.shelf.kind[row] == Kind.REPLY]
    if not replies or not (found := view.passages(view.entry_rows(replies[-1]))):
        return []
    if about and view.shelf.chars[replies[-1]] > WHOLE_CHARS:
        return [item_of(found[int(np.argmax(view.vectors_of(found) @ view.vectors_of([about])[0]))])]
    reply = view.event(replies[-1]).text
    return _excerpts(view, replies[-1], reply, [outcome(reply)])


def _is_in_session(view: View, row: int, beside: int, kind: Kind) -> bool:
    shelf = view.shelf
    return 0 <= row < len(shelf) and bool(
        view.allowed[row] and shelf.session[row] == shelf.session[beside] and shelf.kind[row] == kind
    )


def _excerpts(view: View, row: int, text: str, spans: list[Span]) -> list[Item]:
    return [excerpt(view, row, text[start:end].strip(), start, end) for start, end in spans]
