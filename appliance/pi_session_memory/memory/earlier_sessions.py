"""What a new session is told of the earlier ones: what the user keeps asking for, and a line on each of the last."""

import numpy as np

from pi_session_memory.index.passages import Kind
from pi_session_memory.index.view import View
from pi_session_memory.recall.items import Item, excerpt, marked
from pi_session_memory.text.conversation import subject
from pi_session_memory.text.sentences import one_line

LAST_SESSIONS = 3
LINE_CHARS = 80
PROMPTS_READ = 5


def last_sessions(view: View) -> list[Item]:
    """Each by its first request that has a subject."""
    shelf, found = view.shelf, []
    prompts = np.flatnonzero(view.counted & shelf.prompt & (shelf.kind == Kind.USER) & (shelf.passages > 0))
    latest = shelf.session[prompts[np.argsort(-shelf.time[prompts], kind="stable")]]
    for session in list(dict.fromkeys(latest.tolist()))[:LAST_SESSIONS]:
        texts = {row: view.text(row) for row in prompts[shelf.session[prompts] == session][:PROMPTS_READ].tolist()}
        row = next((row for row, text in texts.items() if subject(text[: 4 * LINE_CHARS])), next(iter(texts)))
        item = excerpt(view, row, one_line(texts[row].strip(), LINE_CHARS), 0, -1)
        found.append(marked(item, f"began session {view.segment(row).tag}"))
    return found


def wishes(view: View) -> list[list[Item]]:
    """Most wanted first, each with what it must not come without."""
    return []
