"""Our own `custom` entries: the stored format. Add fields to these; never change or remove one."""

from collections.abc import Iterable
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta

from pi_session_memory.text.own_words import NOTE_CHARS as NOTE_CHARS

PREFIX = "pi-session-memory."
MAX_SUPPORTS = 6

Fingerprint = Annotated[str, Meta(pattern=r"^\d{1,9}-\d{1,9}-[0-9a-f]{16}$")]


class Stored(msgspec.Struct, rename="camel", kw_only=True, frozen=True):
    schema_version: Literal[1]


class Observation(Stored, frozen=True):
    text: Annotated[str, Meta(min_length=1, max_length=NOTE_CHARS)]
    source_entry_ids: Annotated[list[str], Meta(min_length=1, max_length=12)]
    quote: str | None = None  # the statement that was judged; the earlier extension stored none
    standing: bool | None = None  # a lasting rule or decision of the user's; the earlier extension did not say
    by: Literal["laya", "default"] | None = None
    generated: bool = False


class Reflection(Stored, frozen=True):
    text: Annotated[str, Meta(min_length=1)]
    supporting_observation_ids: Annotated[list[str], Meta(min_length=1, max_length=MAX_SUPPORTS)]


class Decision(msgspec.Struct, frozen=True):
    accepted: bool
    p_true: float
    confidence: float


class Supersession(Stored, frozen=True):
    status: Literal["superseded", "unresolved"]
    superseded_entry_id: str
    replacement_entry_id: str
    decision: Decision | None = None


class Pin(Stored, frozen=True):
    """A pin on one branch. These are still read; new pins go into the project's file."""

    text: Annotated[str, Meta(min_length=1, max_length=NOTE_CHARS)]


class Retraction(Stored, frozen=True):
    """A note or a raw entry forgotten on one branch. Written only when no worker can make a `Forgetting`."""

    entry_id: str
    source_entry_ids: list[str] = []
    quote: str = ""  # the note's words, which other entries may have repeated


class Forgetting(Stored, frozen=True):
    """One `/memory forget`, without the text. It is kept in the project's file, and copied into the open session."""

    id: str
    time: float
    keys: list[str]  # of the entries and pins that are gone
    fingerprints: list[Fingerprint]


class Piece(msgspec.Struct, frozen=True, omit_defaults=True):
    """One item of a block with every entry that it draws on, or a part of the wrapper, which draws on none."""

    text: str
    sources: list[str]
    path: str = ""  # a file that must exist, which only the extension can tell; never stored


def text_of(pieces: Iterable[Piece]) -> str:
    return "".join(piece.text for piece in pieces)


def sources_of(pieces: Iterable[Piece]) -> list[str]:
    return list(dict.fromkeys(id for piece in pieces for id in piece.sources))


class Projection(Stored, frozen=True):
    """A block, a working set or a reminder as it was sent. Its text is its pieces, joined."""

    kind: Literal["block", "workingSet", "reminder"]
    anchor_id: str
    pieces: list[Piece]
    waited_ms: float = 0.0  # how long the request waited for it
    revision: int = 0  # of the project's file, when it was made
    provider: str = ""  # whom it was made for, if it quotes another session


class Review(Stored, frozen=True):
    """What was left of earlier projections and replies after a removal. Only the extension's replay reads it."""

    texts: dict[str, str | None]  # by entry; None where nothing changed
    revision: int = 0
    provider: str = ""


class Clearing(Stored, frozen=True):
    """A request went out with recall off. Putting the earlier projections back would break the prefix again."""


class Progress(Stored, frozen=True):
    """How far formation has read, and whether that ended a pass."""

    through_entry_id: str
    done: bool
    reflected: bool = False


NoteRecord = Observation | Reflection | Pin
Record = NoteRecord | Supersession | Retraction | Forgetting | Projection | Review | Clearing | Progress

RECORD_TYPES: dict[str, type[Record]] = {PREFIX + kind.__name__.lower(): kind for kind in get_args(Record)}
