"""Following an id down, a page at a time: from a note to the exact entries, or from a session to its working set."""

from collections.abc import Iterator
from itertools import groupby
from typing import Literal

import msgspec

from pi_session_memory.errors import RequestError
from pi_session_memory.history.branch import Branch
from pi_session_memory.history.cleaning import well_formed
from pi_session_memory.history.events import Event
from pi_session_memory.history.records import sources_of, text_of
from pi_session_memory.history.refs import PIN, session_tag
from pi_session_memory.history.wrapper import CLOSING, OPENING
from pi_session_memory.index.library import Library
from pi_session_memory.memory import pins
from pi_session_memory.memory.limits import FULL
from pi_session_memory.memory.listing import describe
from pi_session_memory.memory.lookup import Found, find, matches
from pi_session_memory.memory.working_set import of_session
from pi_session_memory.recall.items import Item, Place, origin
from pi_session_memory.recall.rendering import escape, label

Depth = Literal["reflection", "observation", "raw"]

SHORTEST_SESSION_PREFIX = 8

_FOOTER_CHARS = 160
_SIDES = {"old": "replaced: ", "new": "with: "}


class Page(msgspec.Struct, rename="camel", frozen=True):
    text: str
    sources: list[str]  # every entry that the text draws on, shown or not
    missing: list[str]
    next_offset: int | None


def hydrate(library: Library, typed: str, depth: Depth, offset: int, limit: int) -> Page:
    typed = well_formed(typed).strip()
    if not matches(library, typed, exactly=True) and (session := _session(library, typed.strip("[]#:"), limit)):
        return session
    first, branch = find(library, typed), library.branch
    ids = [] if first.ref.session else list(dict.fromkeys(_chain(branch, first.ref.entry, depth)))[1:]
    behind = {id: next(iter(matches(library, f"msg:{id}", exactly=True)), None) for id in ids}
    body = _section(library, first) + "".join(
        _section(library, it) if it else _missing(id) for id, it in behind.items()
    )
    if not 0 <= offset < len(body):
        raise RequestError(f"offset must be from 0 to {len(body) - 1}")

    room = limit - len(OPENING) - len(CLOSING) - _FOOTER_CHARS
    page = body[offset : offset + room].encode("utf-16-le")[: 2 * room].decode("utf-16-le", "ignore")
    end = offset + len(page)
    more = end < len(body)
    footer = f"\nCut at character {end} of {len(body)}. For the rest, hydrate again with offset {end}.\n" * more
    sources = [it.ref.source for it in (first, *behind.values()) if it]
    return Page(
        OPENING + page + footer + CLOSING, sources, [id for id, it in behind.items() if not it], end if more else None
    )


def _session(library: Library, typed: str, limit: int) -> Page | None:
    def is_named(id: str) -> bool:
        return bool(id) and (
            typed in (id, session_tag(id)) or (len(typed) >= SHORTEST_SESSION_PREFIX and id.startswith(typed))
        )

    if is_named(library.branch.session_id):
        library.catch_up()
    named = [
        (view, number)
        for view in library.views()
        for number, segment in enumerate(view.shelf.segments)
        if is_named(segment.id) and view.allowed[view.shelf.rows_of(number)].any()
    ]
    if len(named) > 1:
        ids = ", ".join(view.shelf.segments[number].id for view, number in named[:5])
        raise RequestError(f"{typed!r} could be any of the sessions {ids}")
    for view, number in named:
        entries = view.entries(range(len(view.shelf))[view.shelf.rows_of(number)])
        tag = "" if view.shelf.live else view.shelf.segments[number].tag
        pieces = of_session(view, entries, tag, min(limit, FULL.working_set), library.now)
        return Page(text_of(pieces), sources_of(pieces), [], None)
    return None


def _chain(branch: Branch, entry_id: str, depth: Depth) -> Iterator[str]:
    yield entry_id
    if note := branch.ledger.notes.get(entry_id):
        yield from branch.ledger.replacements(entry_id)[-1:]
        yield from note.supports if depth != "reflection" else ()
        yield from note.sources if depth == "raw" else ()


def _section(library: Library, found: Found) -> str:
    ref, entry = found.ref, found.entry
    if not ref.session and (note := library.branch.ledger.notes.get(entry.id)):
        return f"{describe(library.visibility, note).heading}\n{escape(entry.text)}\n"

    def heading(event: Event) -> str:
        name = pins.ORIGIN if ref.session == PIN else origin(event)
        return label(Item(ref, name, "", Place(entry.time, 0, 0, 0, 0)), library.now)

    section = ""
    for (name, _), run in groupby(
        entry.events, key=lambda event: (heading(event), event.action and event.action.call_id)
    ):
        events = list(run)
        path = [f"path: {events[0].action.target}"] if events[0].side and events[0].action else []
        text = "\n".join([*path, *(_SIDES.get(event.side, "") + event.text for event in events)])
        section += f"[{name}]\n{escape(text)}\n"
    return section


def _missing(entry_id: str) -> str:
    return escape(f"Source {entry_id[:40]!r} is missing from this branch.") + "\n"
