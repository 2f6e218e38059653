"""The worker's protocol: one JSON object a line, in each direction. The extension's types are generated from this."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from pi_session_memory.history.records import Pin, Progress, Projection
from pi_session_memory.memory.hydration import Depth
from pi_session_memory.notes.drafts import Draft

VERSION = 1

Positive = Annotated[int, Meta(ge=1)]


class Call(msgspec.Struct, tag_field="method", tag=str.lower, rename="camel", kw_only=True):
    v: int
    id: int
    leaf: str | None  # where the caller's branch ends; a worker that lacks it answers `resync`


class Sync(Call):
    """Pi's entries from the child of `after` to `leaf`; `after` is null when they start at the root."""

    entries: list[Any]
    after: str | None


class Project(Call):
    window: int | None = None
    wait_ms: Annotated[int, Meta(ge=0, le=10_000)] = 0  # for an index that is still being built


class Search(Call):
    query: str
    window: int | None = None


class Hydrate(Call):
    entry_id: str | None = None
    reflection_id: str | None = None
    depth: Depth = "raw"
    offset: int = 0
    window: int | None = None


class Form(Call):
    """One step of formation, if a pass is due. Its reply may come after those of later calls."""

    observe_after_tokens: Positive
    reflect_after_tokens: Positive
    force: bool
    generate: bool


class Write(Call):
    """What the user's model answered to a draft's prompt."""

    draft: Draft
    text: str
    stop_reason: str


class NewPin(Call, tag="pin"):
    text: str


class Report(Call):
    topic: Literal["status", "notes", "why", "doctor"]


class Synced(msgspec.Struct):
    entries: int


class Projections(msgspec.Struct):
    projections: list[Projection]


class Text(msgspec.Struct):
    text: str
    sources: list[str] = []


class Formed(msgspec.Struct):
    leaf: str | None  # the call's, so that the caller can tell whether the branch has moved since
    drafts: list[Draft]
    progress: Progress | None  # null when no pass is due
    warning: str | None = None


class Written(msgspec.Struct):
    draft: Draft | None  # null when the answer is unfit


class Failure(msgspec.Struct):
    code: str
    message: str


class Reply(msgspec.Struct, omit_defaults=True):
    v: int
    id: int | None  # null when the line was too broken to hold one
    result: Any = None
    error: Failure | None = None


Request = Sync | Project | Search | Hydrate | Form | Write | NewPin | Report

RESULTS: dict[type[Call], type[msgspec.Struct]] = {
    Sync: Synced,
    Project: Projections,
    Search: Text,
    Hydrate: Text,
    Form: Formed,
    Write: Written,
    NewPin: Pin,
    Report: Text,
}
