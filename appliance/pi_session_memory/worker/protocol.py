"""The worker's protocol: one JSON object a line, in each direction. The extension's types are generated from this."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from pi_session_memory.history.records import Forgetting, Progress, Projection
from pi_session_memory.index.archive import SessionFile
from pi_session_memory.memory.forgetting import Choice
from pi_session_memory.memory.hydration import Depth
from pi_session_memory.notes.drafts import Draft

VERSION = 1

Positive = Annotated[int, Meta(ge=1)]


class Call(msgspec.Struct, tag_field="method", tag=str.lower, rename="camel", kw_only=True):
    v: int
    id: int
    leaf: str | None  # where the caller's branch ends; a worker that lacks it answers `resync`


class Open(Call):
    """Where the session runs. Sent first, and again whenever the project's file changes. It ignores `leaf`."""

    session_id: str
    folder: str
    project: str  # the text of its file, or ""
    cache: str | None  # a folder for the cache; null with `scope: "session"`


class Scan(Call):
    """All of the project's session files. It ignores `leaf`."""

    files: list[SessionFile]


class Store(Call):
    """The next part of a file that `scan` asked for. It ignores `leaf`."""

    path: str
    data: str  # base64
    last: bool
    problem: str = ""  # why it cannot be read


class Sync(Call):
    """Pi's entries from the child of `after` to `leaf`; `after` is null when they start at the root."""

    entries: list[Any]
    after: str | None


class Project(Call):
    provider: str | None = None  # who will read the output; null is the user
    window: int | None = None
    wait_ms: Annotated[int, Meta(ge=0, le=10_000)] = 0  # for an index that is still being built


class Search(Call):
    query: str
    provider: str | None = None
    listed: bool = False  # for a person: the best hit first, with no wrapper
    window: int | None = None


class Hydrate(Call):
    entry_id: str | None = None
    reflection_id: str | None = None
    depth: Depth = "raw"
    offset: int = 0
    provider: str | None = None
    window: int | None = None


class Review(Call):
    """What may still be sent of these saved blocks and replies of our tools."""

    entry_ids: list[str]
    provider: str | None = None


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


class Change(Call):
    """`text` is an id or a text to forget or unforget, a provider to share with or not, or a former folder."""

    action: Literal["forget", "unforget", "share", "unshare", "link"]
    text: str
    other: str = ""  # for `link`: the project's file under its former folder


class Choices(Call):
    topic: Literal["forget", "unforget"]


class Clear(Call):
    """Delete the project's cache."""


class Report(Call):
    topic: Literal["status", "notes", "why", "doctor"]
    provider: str | None = None


class Done(msgspec.Struct):
    pass


class Wanted(msgspec.Struct):
    paths: list[str]  # newest first


class Changed(msgspec.Struct):
    project: str  # the new text of its file
    message: str
    text: str = ""  # of a pin, as stored
    forgetting: Forgetting | None = None  # to copy into the session


class Reviewed(msgspec.Struct):
    texts: list[str]  # for each entry in turn; empty where nothing is left


class Offered(msgspec.Struct):
    choices: list[Choice]


class Synced(msgspec.Struct):
    entries: int


class Projections(msgspec.Struct):
    projections: list[Projection]
    unshared: list[str] = []  # providers whose text was kept from this one, which the user has not been asked about
    notice: str | None = None


class Text(msgspec.Struct):
    text: str
    sources: list[str] = []
    revision: int = 0  # as in a projection
    provider: str = ""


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
    rescan: bool = False  # the cache was found damaged, and the next `scan` rebuilds it


Request = (
    Open
    | Scan
    | Store
    | Sync
    | Project
    | Search
    | Hydrate
    | Review
    | Form
    | Write
    | NewPin
    | Change
    | Choices
    | Clear
    | Report
)

RESULTS: dict[type[Call], type[msgspec.Struct]] = {
    Open: Done,
    Scan: Wanted,
    Store: Done,
    Sync: Synced,
    Project: Projections,
    Search: Text,
    Hydrate: Text,
    Form: Formed,
    Write: Written,
    Review: Reviewed,
    NewPin: Changed,
    Change: Changed,
    Choices: Offered,
    Clear: Text,
    Report: Text,
}
