"""The user's messages, whole and in order, each short reply with what it answers. No model is needed to keep one."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from msgspec.structs import replace

from pi_session_memory.history.events import Entry
from pi_session_memory.history.refs import Ref
from pi_session_memory.recall.items import Item, Place, marked, origin
from pi_session_memory.text.answers import WHOLE_CHARS, answered, outcome, picked, picks
from pi_session_memory.text.conversation import asks, is_tentative, rejects, was_in_vain
from pi_session_memory.text.lasting import has_lasting_cue
from pi_session_memory.text.own_words import attachments, statements, without_attachments
from pi_session_memory.text.sentences import Span, one_line, sentences, shorten

QUESTION_CHARS = 200
TYPED_CHARS = 4_000  # at each end of a message; the middle of a longer one was pasted
LIST_ENTRIES = 400  # so far back, the list that a message picks from is looked for

Read = Callable[[Entry], Entry]  # gives what may be shown of an entry


_answered = lru_cache(maxsize=2048)(answered)  # each compaction meets the same messages again


class Message:
    def __init__(self, entries: Sequence[Entry], position: int, session: str, read: Read, noted: list[str]) -> None:
        """`noted` are the sentences of it that became notes."""
        self._entries, self._read, self._noted = entries, read, noted
        self.entry = read(entries[position])
        event = self.entry.events[-1]
        attached = (f"({name})" for name in attachments(event.text))
        self.text = " ".join([without_attachments(event.text), *attached]).strip() or "(no text)"
        self._question = event.action.target if event.action else ""
        self.item = Item(Ref(session, self.entry.id), origin(event), "", Place(self.entry.time, position, 0, 0, 0))
        self._made: tuple[object, list[Item]] = (None, [])
        self.granted = 0  # characters that it gets before the others get any

    def put_first(self, chars: int, mark: str) -> None:
        self.granted, self.item = chars, marked(self.item, mark)

    @property
    def lasting(self) -> list[str]:
        """Its sentences that a gate kept, or that are worded to last."""
        return self._noted or _worded_to_last(shorten(self.text, 2 * TYPED_CHARS))

    @property
    def set_work_going(self) -> bool:
        """Whether the assistant answered it with a tool call."""
        after = self.item.place.position + 1
        reply = next((entry for entry in self._entries[after : after + 8] if entry.role == "assistant"), None)
        return reply is not None and not reply.ends_turn

    def items(self, limit: int) -> list[Item]:
        """The message, and what it must not come without."""
        if self._made[0] != (key := (limit, self.granted, self.item.mark)):
            self._made = key, self._items(limit)
        return self._made[1]

    def _items(self, limit: int) -> list[Item]:
        own = max(limit, self.granted)
        text = shorten(self.text, own, self.lasting) if len(self.text) > own else self.text
        if self._question and self._question not in text:
            text = f"Asked: {one_line(self._question, QUESTION_CHARS)}\n{text}"
        position, reply, spans = self._answers() if self.entry.role == "user" else (0, "", [])
        others = [self._excerpt(position, reply, span, limit) for span in spans]
        guesses = any(is_tentative(said) and not asks(said) for it in others for said in sentences(it.text))
        if guesses and not (picks(self.text) or rejects(self.text)):
            others += self._outcome(limit)
        return [marked(replace(self.item, text=text), also=(it.ref.source for it in others)), *others]

    def _outcome(self, limit: int) -> list[Item]:
        """What came of trying a guess, if that was said in a few words or was a failure."""
        for position in range(self.item.place.position + 1, len(self._entries)):
            entry = self._entries[position]
            if entry.role == "user":
                break
            if entry.ends_turn and (reply := self._read(entry).text):
                found = self._excerpt(position, reply, outcome(reply), limit)
                return [found] if len(reply) <= WHOLE_CHARS or was_in_vain(found.text) else []
        return []

    def _excerpt(self, position: int, reply: str, span: Span, limit: int) -> Item:
        entry = self._entries[position]
        text, place = shorten(reply[slice(*span)].strip(), limit), Place(entry.time, position, 0, *span)
        return Item(Ref(self.item.ref.session, entry.id), "assistant", text, place)

    def _answers(self) -> tuple[int, str, list[Span]]:
        """A reply's position and text, and the spans of it. A number may pick from a list some replies back."""
        own, wanted = self.item.place.position, picks(self.text)
        follows, closing = True, (0, "", list[Span]())
        for position in reversed(range(max(0, own - LIST_ENTRIES), own)):
            entry = self._entries[position]
            if entry.ends_turn and (reply := self._read(entry).text):
                if wanted and (spans := picked(reply, wanted)):
                    return position, reply, spans
                closing = (position, reply, _answered(reply, self.text)) if follows else closing
            follows &= entry.role not in ("user", "assistant", "toolResult")
            # "The latter" may mean the two halves of a question, which a label never does.
            if not follows and (not wanted or (closing[2] and all(isinstance(pick, int) for pick in wanted))):
                break
        return closing


def messages(entries: Sequence[Entry], session: str, read: Read, noted: Mapping[str, list[str]]) -> list[Message]:
    """`noted` holds the sentences that became notes, by entry."""
    return [
        Message(entries, position, session, read, noted.get(entry.id, []))
        for position, entry in enumerate(entries)
        if entry.events and entry.events[-1].role == "user" and read(entry).events
    ]


@lru_cache(maxsize=1024)
def _worded_to_last(text: str) -> list[str]:
    return list(filter(has_lasting_cue, statements(text))) if has_lasting_cue(text) else []
