"""The user's messages, whole and in order, each short reply with what it answers. No model is needed to keep one."""

from collections.abc import Callable, Iterable, Sequence

import msgspec
from msgspec.structs import replace

from pi_session_memory.history.events import Entry
from pi_session_memory.history.refs import Ref
from pi_session_memory.recall.items import Item, Place, marked, origin
from pi_session_memory.recall.rendering import cost
from pi_session_memory.text.conversation import SHORT_REPLY_CHARS, answered
from pi_session_memory.text.own_words import attachments, without_attachments
from pi_session_memory.text.sentences import one_line, shorten

MESSAGE_CHARS = (2_400, 1_200, 600)  # a message gets the largest of these at which all of them fit
QUESTION_CHARS = 200
MOST_WEIGHED = 150  # older messages that are tried for the room that the newest leave


class Message(msgspec.Struct, frozen=True):
    item: Item
    before: Entry | None  # the assistant's reply that it follows
    question: str = ""  # what a question tool asked

    def items(self, limit: int, read: Callable[[Entry], Entry]) -> list[Item]:
        """What it answers, then the message."""
        own = replace(self.item, text=shorten(self.item.text, limit))
        if self.question and self.question not in own.text:
            return [replace(own, text=f"Asked: {one_line(self.question, QUESTION_CHARS)}\n{own.text}")]
        if self.before is None or len(own.text) > SHORT_REPLY_CHARS:
            return [own]
        reply, ref, position = read(self.before).text, Ref(own.ref.session, self.before.id), own.place.position - 1
        asked = [
            Item(
                ref,
                "assistant",
                shorten(reply[start:end].strip(), limit),
                Place(self.before.time, position, 0, start, end),
            )
            for start, end in answered(reply, own.text)
        ]
        return [*asked, marked(own, also=[ref.source] if asked else [])]


def messages(entries: Sequence[Entry], session: str, read: Callable[[Entry], Entry]) -> list[Message]:
    """`read` gives what may be shown of an entry."""
    found, before = [], None
    for position, entry in enumerate(entries):
        if entry.events and entry.events[-1].role == "user" and (events := read(entry).events):
            event = events[-1]
            text = " ".join([without_attachments(event.text), *(f"({it})" for it in attachments(event.text))]).strip()
            item = Item(
                Ref(session, entry.id), origin(event), text or "(no text)", Place(entry.time, position, 0, 0, 0)
            )
            found.append(Message(item, before, event.action.target if event.action else ""))
        if entry.role in ("user", "assistant", "toolResult"):
            before = entry if entry.ends_turn else None
    return found


def fitting(
    said: list[Message],
    room: int,
    now: float,
    read: Callable[[Entry], Entry],
    worth: Callable[[Message], float],
    later: Callable[[Message], Iterable[str] | None],
) -> tuple[list[Item], int]:
    """The items that fit in `room`, and how many messages are left out.

    When not all fit, the newest stay as an unbroken run. Older ones go by their `worth`, each with the `later`
    messages on its subject, which that gives as entry ids, or as None if one of them cannot be shown.
    """
    for limit in MESSAGE_CHARS:
        if sum(min(len(message.item.text), limit) for message in said) <= room:
            items = [item for message in said for item in message.items(limit, read)]
            if cost(items, now) <= room:
                return items, 0

    limit, number_of = min(MESSAGE_CHARS[-1], room // 4), {it.item.ref.entry: nth for nth, it in enumerate(said)}
    taken: dict[int, list[Item]] = {}
    left = room

    def take(numbers: Iterable[int], keeping: int = 0) -> bool:
        nonlocal left
        new = {nth: said[nth].items(limit, read) for nth in numbers if nth not in taken}
        price = cost((item for items in new.values() for item in items), now)
        if price > left - keeping:
            return False
        taken.update(new)
        left -= price
        return True

    def extend_run(keeping: int) -> None:
        for nth in reversed(range(len(said))):
            if not take([nth], keeping if taken else 0):
                return

    extend_run(room // 2)
    older = sorted((nth for nth in range(len(said)) if nth not in taken), key=lambda nth: -worth(said[nth]))
    for nth in older[:MOST_WEIGHED]:
        if nth not in taken and min(len(said[nth].item.text), limit) < left and (ids := later(said[nth])) is not None:
            take([nth, *(number_of[id] for id in ids if id in number_of)])
    extend_run(0)
    return [item for items in taken.values() for item in items], len(said) - len(taken)
