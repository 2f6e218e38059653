"""A session as the rest of the product sees it: who said what and what was done, in text that is already masked."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Literal

import msgspec
from msgspec.structs import replace

from pi_session_memory.history.records import Piece, Record

Role = Literal["user", "assistant", "call", "result", "summary", "extension", "note"]
Verb = Literal["read", "write", "run", "plan", "ask", "other"]
Side = Literal["", "old", "new", "whole"]  # of a write: what it replaces, what replaces that, or a whole file
Outcome = Literal["unknown", "ok", "failed"]


class Action(msgspec.Struct, frozen=True, array_like=True):
    """One use of a tool. Its call and its result are events that both carry it."""

    verb: Verb
    tool: str
    call_id: str = ""
    target: str = ""  # the path, the command or the question
    folder: str = ""  # where a command went first, from the session's own folder
    outcome: Outcome = "unknown"  # known on the result, unless a pipe hid it


class Event(msgspec.Struct, frozen=True, array_like=True):
    role: Role
    text: str
    action: Action | None = None
    side: Side = ""
    images: int = 0


class Compaction(msgspec.Struct, frozen=True):
    first_kept_id: str


class ContextEdit(msgspec.Struct, frozen=True):
    target_id: str
    content: object  # Pi's replacement content; None omits the target


class Activity(msgspec.Struct, frozen=True):
    """What Pi recorded about a reply or a tool run, apart from its text."""

    started: float = 0.0
    provider: str = ""
    model: str = ""
    stop_reason: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float = 0.0
    tool: str = ""
    failed: bool = False

    @property
    def context_tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_write_tokens


class Entry(msgspec.Struct, frozen=True):
    id: str
    parent_id: str | None
    time: float = 0.0  # seconds since the epoch
    role: str = ""  # Pi's message role; empty for an entry that is no message
    events: tuple[Event, ...] = ()
    effect: Compaction | ContextEdit | None = None
    record: Record | None = None
    activity: Activity = Activity()
    reply: Piece | None = None  # what one of our own tools answered, which is never an event
    secrets: tuple[str, ...] = ()  # the fingerprints of the values that were masked in it
    hidden: bool = False  # a `!!` command, or the target of an edit that omits it
    edited: bool = False
    malformed: bool = False  # holds its place in the tree and nothing else

    @property
    def text(self) -> str:
        return "\n".join(event.text for event in self.events)

    @property
    def key(self) -> str:
        return entry_key(self.id, self.time)

    @property
    def ends_turn(self) -> bool:
        """Whether it is a reply that calls no tool."""
        return self.role == "assistant" and all(event.role == "assistant" for event in self.events)


def said_in(entry: Entry) -> Iterator[str]:
    """Each text of an entry. A command also counts without its leading `cd`, as labels show it."""
    for event in entry.events:
        yield event.text
        if event.role == "call" and event.action and event.action.verb == "run":
            yield event.action.target


def rewritten(event: Event, change: Callable[[str], str]) -> Event:
    """`event` with `change` made to each of its texts."""
    action = event.action and replace(
        event.action, target=change(event.action.target), folder=change(event.action.folder)
    )
    return replace(event, text=change(event.text), action=action)


def entry_key(entry_id: str, time: float) -> str:
    """Equal for an entry and its copies in forks. An id alone is unique only within one session."""
    return f"{entry_id}@{round(time * 1000)}"


def digest(data: str | bytes) -> int:
    """A signed 64-bit hash that is the same in every process."""
    hashed = hashlib.blake2b(data.encode() if isinstance(data, str) else data, digest_size=8)
    return int.from_bytes(hashed.digest(), signed=True)
