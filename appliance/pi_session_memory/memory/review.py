"""What is left of saved blocks and of our tools' replies, once something was removed or the provider has changed."""

from pi_session_memory.history.events import Entry
from pi_session_memory.history.records import Piece, Projection, text_of
from pi_session_memory.history.refs import PIN, Ref
from pi_session_memory.history.visibility import FORGOTTEN
from pi_session_memory.history.wrapper import OPENING
from pi_session_memory.index.library import Library
from pi_session_memory.memory.lookup import matches
from pi_session_memory.memory.working_set import OTHER_SESSIONS
from pi_session_memory.recall.rendering import escape, excerpts


def review(library: Library, entry: Entry) -> str:
    """The text to send for an entry of ours. It is empty if nothing is left."""
    if entry.reply is not None:
        return entry.reply.text if _reply_stands(library, entry.reply) else ""
    if not isinstance(entry.record, Projection):
        return ""
    pieces = [kept for piece in entry.record.pieces if (kept := _piece(library, piece))]
    left = {Ref.parse(piece.sources[0]).session for piece in pieces if piece.sources}
    if pieces and pieces[0].text == f"{OPENING}{OTHER_SESSIONS}\n" and left <= {PIN}:
        return text_of([Piece(OPENING, []), *pieces[1:]]) if left else ""
    return text_of(pieces) if left or entry.record.kind == "workingSet" else ""


def _piece(library: Library, piece: Piece) -> Piece | None:
    if not piece.sources:
        return piece
    visibility, is_pin = library.visibility, Ref.parse(piece.sources[0]).session == PIN
    shown = Piece((visibility.pin_text if is_pin else visibility.text)(piece.text), piece.sources)
    sources = _sources(library, piece)
    if sources is None:
        return None
    # An excerpt or a label may hold just a part of what has been withheld since, which no fingerprint would find.
    own = sources[0]
    if FORGOTTEN in _targets(own):
        return None
    if own.edited or FORGOTTEN in own.text:
        return shown if all(text in escape(own.text) or text in own.text for text in excerpts(shown)) else None
    return shown


def _reply_stands(library: Library, reply: Piece) -> bool:
    """A reply goes whole or not at all, since the model can ask again."""
    sources = _sources(library, reply)
    if sources is None or library.visibility.text(reply.text) != reply.text:
        return False
    return not any(source.edited or FORGOTTEN in f"{source.text} {_targets(source)}" for source in sources)


def _sources(library: Library, piece: Piece) -> list[Entry] | None:
    """None if one of them may no longer be shown."""
    found = [matches(library, str(Ref.parse(source)), exactly=True) for source in piece.sources]
    return [some[0].entry for some in found] if all(found) else None


def _targets(entry: Entry) -> str:
    return " ".join(event.action.target for event in entry.events if event.action)
