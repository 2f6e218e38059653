"""A session entry as the rest of the product sees it: only text that the model was shown, already masked."""

from typing import Literal

import msgspec

from pi_session_memory.history.records import Record

Role = Literal["user", "assistant", "call", "result", "summary", "extension", "note"]


class Part(msgspec.Struct, frozen=True):
    """One run of text: a message's prose, one argument of a tool call, or a tool's output."""

    role: Role
    text: str
    tool: str = ""  # of a call or a result; "bash" for the user's `!` commands too
    call_id: str = ""
    argument: str = ""  # of a call: "command", "content", "oldText", "newText" and so on
    command: str = ""  # what the call ran
    path: str = ""  # what the call read or changed
    failed: bool = False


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
    parts: tuple[Part, ...] = ()
    effect: Compaction | ContextEdit | None = None
    record: Record | None = None
    activity: Activity = Activity()
    hidden: bool = False  # a `!!` command, or the target of an edit that omits it
    edited: bool = False
    malformed: bool = False  # holds its place in the tree and nothing else

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts)
