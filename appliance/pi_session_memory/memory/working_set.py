"""The working set: what the model gets once, after a compaction or at the start of a session."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from msgspec.structs import replace

from pi_session_memory.history.events import Entry
from pi_session_memory.history.records import Piece, sources_of
from pi_session_memory.index.library import Library
from pi_session_memory.index.statements import statements
from pi_session_memory.index.view import Passage, View
from pi_session_memory.memory.earlier_sessions import last_sessions, wishes
from pi_session_memory.memory.pins import pinned
from pi_session_memory.memory.users_words import Message, fitting, messages
from pi_session_memory.memory.work_in_hand import work_in_hand
from pi_session_memory.notes.backlog import read_up_to
from pi_session_memory.notes.gates.defaults import default_verdict
from pi_session_memory.notes.gates.questions import Keep
from pi_session_memory.recall.cues import Cue, has_subject, last_request
from pi_session_memory.recall.items import Item, marked
from pi_session_memory.recall.packing import Pack
from pi_session_memory.recall.rendering import cost, render, size
from pi_session_memory.recall.updates import last_words, successors
from pi_session_memory.text.conversation import subject
from pi_session_memory.text.sentences import shorten

WORDS = "The user's earlier messages. Later ones override; an order or permission was for its own task."
OTHER_SESSIONS = (
    "From other sessions of this project. Their tasks are not this one's; an order or permission was for its own task."
)
TOOLS = "For more, call search_session_memory; hydrate_session_memory opens any id."
LEFT_OUT = "{:,} older messages are left out. "
IN_HAND = "the request being worked on"
REQUEST_CHARS = 2_400
WISH_CHARS = 800  # after a compaction
WEIGHED_CHARS = 1_200

Read = Callable[[Entry], Entry]


def at_start(library: Library, limit: int, shown: Sequence[Piece]) -> list[Piece]:
    """Pins, what the user keeps asking for, and the last sessions. Nothing if there are none."""
    sent, view = set(sources_of(shown)), library.stored()
    pins = [pin for pin in pinned(library.visibility) if pin.ref.source not in sent]
    pack = Pack(limit, library.now, intro=OTHER_SESSIONS, outro=TOOLS)
    for group in [*last_sessions(view), *wishes(view)] if view else ():
        pack.add(group)
    if not pack.items:
        return render(pins, library.now)
    return render([*pins, *pack.items], library.now, intro=OTHER_SESSIONS, outro=TOOLS)


def after_compaction(library: Library, cue: Cue, limit: int, selected: Mapping[str, float]) -> list[Piece]:
    """Pins, the user's messages that left the context, and the work in hand. Pins go in even past the `limit`."""
    branch, now, read = library.branch, library.now, library.visibility.entry
    said = messages(branch.entries[: branch.context_start], "", read)
    lead = pinned(library.visibility)
    unfinished = not any(entry.role == "user" and branch.in_context(entry) for entry in cue.entries)
    request = last_request(branch) if unfinished or not any(map(has_subject, cue.entries)) else None
    for message in [message for message in said if request and message.item.ref.entry == request.id]:
        *asked, own = message.items(min(REQUEST_CHARS, limit // 4), read)
        lead += [*asked, marked(own, IN_HAND if unfinished else "the latest request")]
        said.remove(message)
    work = work_in_hand(branch.entries, branch.context_start, "", read)
    items, outro = _filled(library.views()[-1], said, lead, work, limit, now, read, _worth(library, selected))

    room = min(WISH_CHARS, limit - size(render(items, now, intro=WORDS, outro=outro)))
    for group in wishes(view) if (view := library.stored()) and room > 0 else ():
        if cost(group, now) <= room:
            items, room = items + group, room - cost(group, now)
    return render(items, now, intro=WORDS if items else "", outro=outro)


def of_session(view: View, entries: Sequence[Entry], session: str, limit: int, now: float) -> list[Piece]:
    """The working set of a whole session, from entries that may be shown as they are."""

    def read(entry: Entry) -> Entry:
        return entry

    work = [replace(item, path="") for item in work_in_hand(entries, len(entries), session, read)]
    items, outro = _filled(view, messages(entries, session, read), [], work, limit, now, read, _by_wording)
    return render(items, now, intro=WORDS, outro=outro)


def _filled(
    view: View,
    said: list[Message],
    lead: list[Item],
    work: list[Item],
    limit: int,
    now: float,
    read: Read,
    worth: Callable[[Message], float],
) -> tuple[list[Item], str]:
    """`lead`, some of `work` and as much of what was `said` as fits, with the closing line."""
    room = limit - size(render(lead, now, intro=WORDS, outro=LEFT_OUT.format(len(said)) + TOOLS))
    spare = max(room // 4, room - cost((message.item for message in said[-200:]), now))
    while work and cost(work, now) > spare:
        work = work[:-1]
    passages: dict[str, list[Passage]] = {}

    def later(message: Message) -> list[str] | None:
        for passage in () if passages else statements(view).passages:
            passages.setdefault(passage.ref.source, []).append(passage)
        own = passages.get(message.item.ref.source, [])[:4]
        replacing = [successors(passage) for passage in own]
        updates = [it for passage in own for it in last_words(passage, [(view, len(view.shelf))])]
        return None if None in replacing else [it.ref.entry for some in (*replacing, updates) for it in some or ()]

    words, left_out = fitting(said, room - cost(work, now), now, read, worth, later)
    return [*lead, *words, *work], (LEFT_OUT.format(left_out) if left_out else "") + TOOLS


def _worth(library: Library, selected: Mapping[str, float]) -> Callable[[Message], float]:
    """By the notes that `keep` made of a message and what `select` thinks of them; by its wording until it is read."""
    branch, noted = library.branch, dict[str, float]()
    for note in library.visibility.notes():
        for source in note.sources if note.kind == "observation" else ():
            noted[source] = max(1 + note.standing + selected.get(note.id, 0.5), noted.get(source, 0))
    judged = read_up_to(branch)

    def worth(message: Message) -> float:
        wording = _by_wording(message)
        unread = message.item.place.position >= judged
        return noted.get(message.item.ref.entry, wording if unread else min(wording, 0.5))

    return worth


def _by_wording(message: Message) -> float:
    return _wording(shorten(message.item.text, WEIGHED_CHARS))


@lru_cache(maxsize=4096)
def _wording(text: str) -> float:
    verdict = default_verdict(Keep(text))
    return 2.5 if verdict.accepted else 0.5 * bool(subject(text))
