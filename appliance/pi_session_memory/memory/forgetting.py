"""`/memory forget` and `unforget`, and what their pickers offer."""

import re
from itertools import islice

import msgspec
from msgspec.structs import replace

from pi_session_memory.errors import LimitError, NotFoundError, RequestError
from pi_session_memory.history.cleaning import clean, well_formed
from pi_session_memory.history.events import digest
from pi_session_memory.history.records import NOTE_CHARS, Forgetting, sources_of
from pi_session_memory.history.refs import PIN, Ref
from pi_session_memory.history.visibility import Visibility, forgetting, forgetting_on
from pi_session_memory.index.library import Library
from pi_session_memory.memory.lookup import find, matches
from pi_session_memory.memory.pins import Change, pinned
from pi_session_memory.recall.items import origin
from pi_session_memory.recall.rendering import date
from pi_session_memory.text.fingerprints import SHORTEST, fingerprint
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
    if matches(library, typed) or _LOOKS_LIKE_ID.fullmatch(typed):
        found = find(library, typed)
        id, own = str(found.ref), None if found.ref.session else library.branch.get(found.ref.entry)
        gone = forgetting_on(library.branch, own, id, time) if own else forgetting(id, time, [found.entry])
        pins = [pin for pin in project.pins if Ref(PIN, pin.id) != found.ref]
        what = f"{id}, and every verbatim repeat of it,"
    else:
        quoted = len(typed) > 2 and typed[0] == typed[-1] and typed[0] in "\"'"
        text = typed[1:-1] if quoted else typed
        prints = list(dict.fromkeys(filter(None, map(fingerprint, (text, clean(text))))))
        if not prints:
            raise RequestError(f"that is no id, and a text to forget needs at least {SHORTEST} characters")
        id = f"text:{digest(str(time)) & 0xFFFFFF:06x}"
        gone, pins, what = Forgetting(id, time, [], prints, schema_version=1), project.pins, "that text"
    project = replace(
        project,
        revision=project.revision + 1,
        forgotten=[*(it for it in project.forgotten if it.id != id), gone],
        restored=[it for it in project.restored if it != id],
    )
    after = Visibility(library.branch, project)
    project = replace(project, pins=[replace(pin, text=after.text(pin.text)) for pin in pins])
    if id.startswith(PIN):
        return None, Change(project, f"Forgot {id}. Pin it again to bring it back.")
    message = f"Memory now withholds {what} in this whole project."
    return gone, Change(project, f"{message} It stays in Pi's session files. To undo this: /memory unforget {id}")


def unforget(library: Library, typed: str) -> Change:
    """By the id that `forget` gave, any unique prefix of that or of the entry's, or the forgotten text itself."""
    typed, project = well_formed(typed.strip().strip("[]#")), library.project
    typed_print = fingerprint(typed)

    def is_meant(gone: Forgetting) -> bool:
        by_id = any(name.startswith(typed) for name in (gone.id, str(Ref.parse(gone.id)), Ref.parse(gone.id).entry))
        return by_id or (not gone.keys and typed_print in gone.fingerprints)

    ids = [gone.id for gone in library.visibility.forgotten.values() if is_meant(gone)]
    if not ids:
        raise NotFoundError("nothing forgotten has that id or text; /memory unforget alone lists what there is")
    if len(ids) > 1 and not all(typed_print in library.visibility.forgotten[id].fingerprints for id in ids):
        raise RequestError(f"that could be any of {', '.join(ids[:5])}")
    others = [gone for gone in project.forgotten if gone.id not in ids]
    project = replace(project, revision=project.revision + 1, forgotten=others, restored=[*project.restored, *ids])
    lost = " The pin itself was deleted; pin it again if you want it." if ids[0].startswith(PIN) else ""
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
    return [
        Choice(
            str(it.ref),
            f"{'pin' if it.ref.session == PIN else origin(it.entry.events[0])}: {one_line(it.entry.text, CHOICE_CHARS)}",
        )
        for it in islice(found, MOST_CHOICES)
    ]


def forgotten(library: Library) -> list[Choice]:
    gone = sorted(library.visibility.forgotten.values(), key=lambda it: -it.time)
    return [Choice(it.id, f"{'an entry' if it.keys else 'a text'}, forgotten on {date(it.time)}") for it in gone]
