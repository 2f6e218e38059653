"""The reminder for some tool results."""

from collections.abc import Sequence

from pi_session_memory.history.events import Entry
from pi_session_memory.history.records import Piece
from pi_session_memory.index.library import Library
from pi_session_memory.memory.block import Recall
from pi_session_memory.recall.cues import Cue


def reminder(library: Library, cue: Cue, limit: int, shown: Sequence[Piece]) -> tuple[Entry, Recall]:
    """The result that it is about, and the reminder."""
    return cue.anchor, Recall([])
