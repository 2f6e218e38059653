"""The working set: what the model gets once, after a compaction or at the start of a session."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.events import Entry
from pi_session_memory.history.records import Piece
from pi_session_memory.index.library import Library
from pi_session_memory.index.view import View
from pi_session_memory.memory.earlier_sessions import last_sessions, wishes
from pi_session_memory.memory.fitting import LABEL_CHARS, Worth, by_gates, by_wording, fitting
from pi_session_memory.memory.pins import pinned
from pi_session_memory.memory.users_words import Message, messages
from pi_session_memory.memory.work_in_hand import work_in_hand
from pi_session_memory.notes.backlog import read_up_to
from pi_session_memory.recall.cues import Cue, has_subject, last_request
from pi_session_memory.recall.items import Item
from pi_session_memory.recall.packing import Pack
from pi_session_memory.recall.rendering import cost, render, size
from pi_session_memory.text.answers import SHORT_CHARS
from pi_session_memory.text.conversation import telling_values, values

WORDS = "The user's earlier messages. Later ones override; an order or permission was for its own task."
OTHER_SESSIONS = (
    "From other sessions of this project. Their tasks are not this one's; an order or permission was for its own task."
)
TOOLS = "For more, call search_session_memory; hydrate_session_memory opens any id."
LEFT_OUT = "Older messages left out: {:,}. "
IN_HAND = "the request being worked on"
REQUEST_CHARS = 2_400
WISH_CHARS = 800  # after a compaction


def at_start(library: Library, limit: int, shown: Sequence[Piece]) -> list[Piece]:
    """Pins, what the user keeps asking for, and the last sessions. Nothing if there are none."""
    pins, view = pinned(library.visibility, shown), library.stored()
    pack = Pack(limit, library.now, intro=OTHER_SESSIONS, outro=TOOLS)
    for group in [*last_sessions(view), *wishes(view)] if view else ():
        pack.add(group)
    if not pack.items:
        return render(pins, library.now)
    return render([*pins, *pack.items], library.now, intro=OTHER_SESSIONS, outro=TOOLS)


def after_compaction(library: Library, cue: Cue, limit: int, selected: Mapping[str, float]) -> list[Piece]:
    """Pins, the user's messages that left the context, and the work in hand. Pins go in even past the `limit`."""
    branch, now, read = library.branch, library.now, library.visibility.entry
    quotes, worths = dict[str, list[str]](), dict[str, float]()
    for note in library.visibility.notes(kind="observation"):
        for source in note.sources:
            quotes.setdefault(source, []).append(note.quote or note.text)
            worths[source] = max(1 + note.standing / 2 + selected.get(note.id, 0.5), worths.get(source, 0))
    said, lead = _out_of_context(branch, cue, messages(branch.entries, "", read, quotes)), pinned(library.visibility)

    continued = None if any(map(has_subject, cue.entries)) else last_request(branch)
    requests = {entry.id for entry in (*cue.entries[:1], continued) if entry}
    mid_run = not any(map(branch.in_context, cue.entries))
    for message in (message for message in said if message.entry.id in requests):
        message.put_first(min(REQUEST_CHARS, limit // 4), IN_HAND * mid_run)
    work = work_in_hand(branch.entries, branch.context_start, "", read)
    items, outro = _filled(library.views()[-1], said, lead, work, limit, now, by_gates(worths, read_up_to(branch)))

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
    items, outro = _filled(view, messages(entries, session, read, {}), [], work, limit, now, by_wording)
    return render(items, now, intro=WORDS, outro=outro)


def _out_of_context(branch: Branch, cue: Cue, said: list[Message]) -> list[Message]:
    """With them come the few still in context that replace one, or that name one of their values beside another."""
    gone = [message for message in said if not branch.in_context(message.entry)]
    kept = [it for it in said[len(gone) :] if len(it.text) <= SHORT_CHARS and it.entry not in cue.entries]
    if not kept:
        return gone
    notes = branch.ledger.notes
    replacing = {source for id in branch.ledger.replaced_by.values() if id in notes for source in notes[id].sources}
    old = {value for it in gone if len(it.text) <= REQUEST_CHARS for value in telling_values(it.text)}
    return gone + [it for it in kept if it.entry.id in replacing or ((new := values(it.text)) & old and new - old)]


def _filled(
    view: View, said: list[Message], lead: list[Item], work: list[Item], limit: int, now: float, worth: Worth
) -> tuple[list[Item], str]:
    """`lead`, some of `work` and as much of what was `said` as fits, with the closing line."""
    room = limit - size(render(lead, now, intro=WORDS, outro=LEFT_OUT.format(len(said)) + TOOLS))
    spare = max(room // 4, room - 2 * sum(len(message.text) + LABEL_CHARS for message in said))
    while work and cost(work, now) > spare:
        work = work[:-1]
    words, left_out = fitting(said, room - cost(work, now), now, view, worth)
    return [*lead, *words, *work], (LEFT_OUT.format(left_out) if left_out else "") + TOOLS
