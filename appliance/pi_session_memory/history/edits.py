"""What a branch's context edits have taken out. A pruning extension makes thousands, so each must be cheap."""

from pi_session_memory.history.events import ContextEdit, Entry, said_in
from pi_session_memory.history.parsing import apply_edit
from pi_session_memory.text.fingerprints import SHORT_TEXT_CHARS, Finder, fingerprint, fingerprints
from pi_session_memory.text.sentences import common_start

SHORTEST_CUT = 8


class Edits:
    def __init__(self) -> None:
        self.finder = Finder()
        self._latest: dict[str, tuple[Entry, list[str]]] = {}  # by target: the original, and what it has lost

    def apply(self, entry: Entry, edit: ContextEdit) -> Entry:
        """As in Pi, an edit takes the place of any earlier one to its target."""
        original, lost = self._latest.get(entry.id, (entry, []))
        self.finder.remove(lost)
        edited = apply_edit(original, edit)
        left = edited.text
        lost = [found for text in said_in(original) for found in fingerprints(text, unless_in=left)]
        lost += _cut_out(original.text, left)
        self.finder.add(lost)
        self._latest[entry.id] = original, lost
        return edited


def _cut_out(before: str, after: str) -> list[str]:
    """The words that a redaction took from the middle or the end of a sentence."""
    start = common_start(before, after)
    end = common_start(before[start:][::-1], after[start:][::-1])
    cut = before[start : len(before) - end]
    found = start + end and len(cut) <= SHORT_TEXT_CHARS and cut not in after and fingerprint(cut, SHORTEST_CUT)
    return [found] if found else []
