"""A session entry as the rest of the product sees it: only text that the model was shown, already masked."""

from typing import Literal

import msgspec

from pi_session_memory.session.records import Record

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


class Entry(msgspec.Struct, frozen=True):
    id: str
    parent_id: str | None
    time: float = 0.0  # seconds since the epoch
    role: str = ""  # Pi's message role, or the entry's type if it is no message
    parts: tuple[Part, ...] = ()
    effect: Compaction | ContextEdit | None = None
    record: Record | None = None
    context_tokens: int = 0  # as the provider reported them for a reply
    output_tokens: int = 0
    hidden: bool = False  # a `!!` command, or the target of an edit that omits it
    edited: bool = False
    malformed: bool = False  # holds its place in the tree and nothing else

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts)
