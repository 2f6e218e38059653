"""`/memory forget` and `unforget`, and what their pickers offer."""

import re
from itertools import islice

import msgspec
from msgspec.structs import replace

from pi_session_memory.errors import LimitError, NotFoundError, RequestError
from pi_session_memory.history.cleaning import clean, well_formed
from pi_session_memory.history.events import digest
from pi_session_memory.history.project import revised
from pi_session_memory.history.records import NOTE_CHARS, Forgetting, sources_of
from pi_session_memory.history.refs import PIN, Ref
from pi_session_memory.history.visibility import FORGOTTEN, forgetting, forgetting_on, withhold
from pi_session_memory.index.library import Library
from pi_session_memory.memory.lookup import Found, find, matches
from pi_session_memory.memory.pins import Change, is_of_pin, pinned, sparing
from pi_session_memory.recall.items import origin
from pi_session_memory.recall.rendering import date
from pi_session_memory.text.fingerprints import SHORTEST, Finder, exact_fingerprints, fingerprint
from pi_session_memory.text.masking import MASK
from pi_session_memory.text.sentences import one_line

MOST_CHOICES = 30
CHOICE_CHARS = 70
LONGEST_TEXT = 10 * NOTE_CHARS

_LOOKS_LIKE_ID = re.compile(r"\[?(?:msg|pin|[g-z][a-z0-9]{3}):[0-9a-f]{3,8}\]?")


class Choice(msgspec.Struct, frozen=True):
    id: str
    about: str


def forget(library: Library, typed: str, time: float) -> tuple[Forgetting | None, Change]:
    """What to copy into the open session, if anything, and the project afterwards."""
    typed, project = well_formed(typed.strip()), library.project
    if len(typed) > LONGEST_TEXT:
        raise LimitError(f"a text to forget is at most {LONGEST_TEXT:,} characters; forget its entry by id")
    is_id = _is_id(library, typed)
    gone = _of_entry(library, find(library, typed), time) if is_id else _of_text(typed, time)
    pins = [pin for pin in project.pins if str(Ref(PIN, pin.id)) != gone.id]
    if is_of_pin(library.branch, gone):
        gone = sparing(gone, "\n".join(pin.text for pin in pins))
    finders = [(FORGOTTEN, Finder(gone.fingerprints))]
    left = [replace(pin, text=withhold(pin.text, finders)) for pin in pins]
    forgotten = [*(it for it in project.forgotten if it.id != gone.id), gone]
    restored = [id for id in project.restored if id != gone.id]
    project = revised(replace(project, pins=left, forgotten=forgotten, restored=restored), time)
    if Ref.parse(gone.id).session == PIN:
        return None, Change(project, f"Forgot {gone.id}. Pin it again to bring it back.")
    what = f"{gone.id}, and every verbatim repeat of it," if is_id else "that text, wherever it occurs"
    lines = [
        f"Memory now withholds {what} in this project. It stays in Pi's session files.",
        *(f"{Ref(PIN, new.id)} held it, and now reads: {new.text}" for new in left if new not in pins),
        f"To undo this: /memory unforget {gone.id}",
    ]
    return gone, Change(project, "\n".join(lines))


def unforget(library: Library, typed: str, time: float) -> Change:
    """By the id that `forget` gave, any unique prefix of that or of the entry's, or the forgotten text itself."""
    typed, project = well_formed(typed.strip()), library.project
    typed_print, start = fingerprint(_unquoted(typed)), typed.strip("[]#")

    def is_meant(gone: Forgetting) -> bool:
        by_id = start and any(name.startswith(start) for name in (gone.id, Ref.parse(gone.id).entry))
        return bool(by_id) or (not gone.keys and typed_print in gone.fingerprints)

    ids = [gone.id for gone in library.visibility.forgotten.values() if is_meant(gone)]
    if not ids:
        raise NotFoundError("nothing forgotten has that id or text; /memory unforget alone lists what there is")
    if len(ids) > 1 and not all(typed_print in library.visibility.forgotten[id].fingerprints for id in ids):
        raise RequestError(f"that could be any of {', '.join(ids[:5])}")
    others = [gone for gone in project.forgotten if gone.id not in ids]
    project = revised(replace(project, forgotten=others, restored=[*project.restored, *ids]), time)
    lost = " The pin itself was deleted; pin it again if you want it." if Ref.parse(ids[0]).session == PIN else ""
    return Change(project, f"Memory may bring back {', '.join(ids)} again.{lost}")


def forgettable(library: Library) -> list[Choice]:
    """Pins, then what memory has lately put before the model, then notes and the user's messages, newest first."""
    branch = library.branch
    sent = sources_of(piece for projection in reversed(branch.ledger.projections) for piece in projection.pieces)
    said = (entry.id for entry in reversed(branch.entries) if entry.role == "user" or entry.id in branch.ledger.notes)
    ids = dict.fromkeys(
        [
            *(pin.ref.source for pin in pinned(library.visibility)),
            *sent[: MOST_CHOICES // 2],
            *islice(said, MOST_CHOICES),
        ]
    )
    found = (it for id in ids for it in matches(library, id, exactly=True))
    return [Choice(str(it.ref), _about(it)) for it in islice(found, MOST_CHOICES)]


def forgotten(library: Library) -> list[Choice]:
    gone = sorted(library.visibility.forgotten.values(), key=lambda it: -it.time)
    return [Choice(it.id, f"{'an entry' if it.keys else 'a text'}, forgotten on {date(it.time)}") for it in gone]


def _is_id(library: Library, typed: str) -> bool:
    """A short password may also be the start of an id. Forgetting the wrong one would leave it in."""
    found = matches(library, typed)
    if found and typed.isalnum() and found[0].ref.entry != typed:
        word = re.compile(rf"\b{typed}\b")
        if any(typed in event.text and word.search(event.text) for it in library.branch.entries for event in it.events):
            raise RequestError(f"that is both a text and the start of {found[0].ref}; quote it, or give the whole id")
    if not found and _LOOKS_LIKE_ID.fullmatch(typed):
        raise NotFoundError("nothing that may be shown has that id; to forget it as a text, put it in quotes")
    return bool(found)


def _of_entry(library: Library, found: Found, time: float) -> Forgetting:
    own = None if found.ref.session else library.branch.get(found.ref.entry)
    id = str(found.ref)
    return forgetting_on(library.branch, own, id, time) if own else forgetting(id, time, [found.entry])


def _of_text(typed: str, time: float) -> Forgetting:
    """Sessions are read with their credentials masked, so the text is also looked for in that form."""
    text = _unquoted(typed)
    if not fingerprint(text):
        raise RequestError(f"that is no id, and a text to forget needs at least {SHORTEST} characters")
    forms = (form for form in (text, clean(text)) if form != MASK)
    prints = list(dict.fromkeys(found for form in forms for found in exact_fingerprints(form)))
    return Forgetting(f"text:{digest(str(time)) & 0xFFFFFFFF:08x}", time, [], prints, schema_version=1)


def _unquoted(typed: str) -> str:
    return typed[1:-1] if len(typed) > 2 and typed[0] == typed[-1] and typed[0] in "\"'" else typed


def _about(found: Found) -> str:
    name = "pin" if found.ref.session == PIN else origin(found.entry.events[0])
    return f"{name}: {one_line(found.entry.text, CHOICE_CHARS)}"
