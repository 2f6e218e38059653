"""Which of the user's messages stay when not all of them fit."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

import numpy as np

from pi_session_memory.history.events import digest
from pi_session_memory.index.passages import Kind
from pi_session_memory.index.view import View
from pi_session_memory.memory.users_words import Message
from pi_session_memory.recall.items import Item
from pi_session_memory.recall.rendering import cost
from pi_session_memory.recall.updates import last_words, successors
from pi_session_memory.text.conversation import asks, reverses, subject

MESSAGE_CHARS = (2_400, 1_200, 600, 400)  # a message gets the largest of these at which all of them fit
FEWEST_CHARS = 160
LABEL_CHARS = 22  # at least
MOST_TRIED = 150  # older messages, for the room that the newest leave
MISFITS = 12  # in a row, before that room counts as full
PASSAGES_COMPARED = 4
REMARK_CHARS = 300

Worth = Callable[[Message], float]


def fitting(said: list[Message], room: int, now: float, view: View, worth: Worth) -> tuple[list[Item], int]:
    """The items that fit in `room`, and how many messages are left out.

    When not all fit, the newest stay as an unbroken run. The first, then the others by their `worth`, come each with
    the later messages on its subject, or not at all.
    """
    for limit in MESSAGE_CHARS:
        if sum(min(len(message.text), limit) + LABEL_CHARS for message in said) <= room:
            items = [item for message in said for item in message.items(limit)]
            if cost(dict.fromkeys(items), now) <= room:
                return items, 0

    limit, by_id = min(MESSAGE_CHARS[-1], max(FEWEST_CHARS, room // 4)), {it.entry.id: it for it in said}
    taken: dict[Message, list[Item]] = {}
    left = room

    def take(some: Iterable[Message], keeping: int = 0) -> bool:
        nonlocal left
        new = {message: message.items(limit) for message in some if message not in taken}
        price = cost((item for items in new.values() for item in items), now)
        if new and price > left - keeping:
            return False
        taken.update(new)
        left -= price
        return True

    def take_older(message: Message) -> bool:
        if cost(message.items(limit), now) > left or (ids := _later(message, view)) is None:
            return False
        return take([message, *(by_id[id] for id in ids if id in by_id)])

    def extend_run(keeping: int) -> None:
        all(take([message], keeping) for message in reversed(said))

    if not (said and take(said[-1:])):
        return [], len(said)
    for message in (it for it in said if it.granted):
        take([message])
    # The first message often sets the terms for all the rest.
    said[0].granted = max(said[0].granted, min(MESSAGE_CHARS[-1], left * 2 // 3))
    take_older(said[0])
    extend_run(room // 2)
    misfits = 0
    for message in sorted((it for it in said if it not in taken), key=lambda it: -worth(it))[:MOST_TRIED]:
        misfits = 0 if message in taken or take_older(message) else misfits + 1
        if misfits == MISFITS:
            break
    extend_run(0)
    return [item for items in taken.values() for item in items], len(said) - len(taken)


def by_wording(message: Message) -> float:
    """From 0 to 2. Short of a cue, a brief remark that set no work going is likeliest to last, in any language."""
    return 2.0 if message.lasting else _by_shape(message.text, message.set_work_going)


@lru_cache(maxsize=4096)
def _by_shape(text: str, set_work_going: bool) -> float:
    if len(text) <= REMARK_CHARS and reverses(text):
        return 2.0
    if not subject(text[:REMARK_CHARS]):
        return 0.0
    return (1 + (not asks(text)) * (1 + (not set_work_going)) + (len(text) <= REMARK_CHARS)) / 4


def by_gates(noted: Mapping[str, float], judged: int) -> Worth:
    """`noted` holds the worth of each message with a note. Below position `judged`, `keep` overrules the wording."""

    def worth(message: Message) -> float:
        wording = by_wording(message)
        overruled = message.item.place.position < judged and bool(message.lasting)
        return noted.get(message.entry.id, min(wording, 1.0) if overruled else wording)

    return worth


def _later(message: Message, view: View) -> list[str] | None:
    """The entries that have the last word on its subject; None if one of them cannot be shown."""
    shelf = view.shelf
    rows = np.flatnonzero((shelf.key == digest(message.entry.key)) & (shelf.kind == Kind.USER)).tolist()
    own = view.passages(dict.fromkeys(rows[:1] + rows[-1:]))
    lasting = [passage for passage in own if any(sentence[:40] in passage.text for sentence in message.lasting)]
    own = list(dict.fromkeys([*lasting, *own[:2], *own[-2:]]))[:PASSAGES_COMPARED]
    replacing = [successors(passage) for passage in own]
    if None in replacing:
        return None
    updates = [it for passage in own for it in last_words(passage, [(view, len(shelf))])]
    return [it.ref.entry for some in (*replacing, updates) for it in some or ()]
