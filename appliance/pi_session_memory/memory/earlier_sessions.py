"""What a new session is told of the earlier ones: what the user keeps asking for, and a line on each of the last."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np

from pi_session_memory.index.passages import Kind
from pi_session_memory.index.statements import statements
from pi_session_memory.index.view import Passage, View
from pi_session_memory.memory.repeats import SENTENCE_CHARS, repeats
from pi_session_memory.recall.items import Item, excerpt, item_of, marked
from pi_session_memory.recall.updates import last_words, successors
from pi_session_memory.text.conversation import subject
from pi_session_memory.text.sentences import one_line
from pi_session_memory.text.terms import word_count
from pi_session_memory.text.wishing import ROUTINE, says_how, wishfulness

LAST_SESSIONS = 3
LINE_CHARS = 80
PROMPTS_READ = 5
TELLING_WORDS = 2
MOST_REPEATS = 5
MOST_SURE = 3


def last_sessions(view: View) -> list[list[Item]]:
    """What each set out to do. A fork and its parent are one, told by the newer."""
    shelf, found = view.shelf, []
    prompts = np.flatnonzero(view.counted & shelf.prompt & (shelf.kind == Kind.USER) & (shelf.passages > 0))
    by_family: dict[int, int] = {}
    for session in dict.fromkeys(shelf.session[prompts[np.argsort(-shelf.time[prompts], kind="stable")]].tolist()):
        by_family.setdefault(int(shelf.key[shelf.bounds[session]]), session)
    for session in list(by_family.values())[:LAST_SESSIONS]:
        passage = _telling(view, prompts[shelf.session[prompts] == session][:PROMPTS_READ].tolist())
        segment, here = view.segment(passage.row), view.visibility.branch.folder
        elsewhere = ", in another folder" if here and segment.folder != here else ""
        line = one_line(view.text(passage.row, passage.span[0]).strip(), LINE_CHARS)
        item = marked(excerpt(view, passage.row, line, 0, -1), f"from session {segment.tag}{elsewhere}")
        is_task = passage.kind != Kind.USER or (line.endswith("…") and not says_how(line))
        if (later := [] if is_task else _later(passage)) is not None:
            found.append([item, *later])
    return found


def wishes(view: View) -> list[list[Item]]:
    """Most wanted first, each with what it must not come without."""
    return _wishes(view, statements(view).embedded)


@lru_cache(maxsize=1)
def _wishes(view: View, _embedded: int) -> list[list[Item]]:
    """A view's text never changes, so only new vectors can change them."""
    return [*islice(_repeated(view), MOST_REPEATS), *islice(_sure(view), MOST_SURE)]


def _telling(view: View, prompts: list[int]) -> Passage:
    """The first request, or the answer to it where it only points elsewhere, as "fix #41" or "@task.md" do."""
    for row in prompts:
        text = view.text(row, 0, 4 * LINE_CHARS)
        if word_count(term for term in subject(text) if term not in ROUTINE and not term.isdigit()) >= TELLING_WORDS:
            return view.passages([row])[0]
        rows = view.shelf.rows_in_turn(int(view.shelf.turn[row]))
        replies = [at for at in rows[-PROMPTS_READ:] if view.shelf.kind[at] == Kind.REPLY]
        for passage in view.passages(replies)[:PROMPTS_READ]:
            if word_count(subject(passage.text)) > TELLING_WORDS:
                return passage
    return view.passages(prompts[:1])[0]


def _repeated(view: View) -> Iterator[list[Item]]:
    for best, last, sessions in repeats(view):
        wish = marked(_quoted(*best), f"subject recurs in {sessions} sessions")
        if successors(best.passage) == [] and (later := _later(last.passage)) is not None:
            yield [wish, *([_quoted(*last)] if last.sentence != best.sentence else []), *later]


def _sure(view: View) -> Iterator[list[Item]]:
    """Newest first."""
    for session in reversed(range(len(view.shelf.segments))):
        for kept in (kept for kept in reversed(view.kept(session)) if kept.sure):
            quote = view.visibility.text(kept.quote)
            if 0 < len(quote) <= SENTENCE_CHARS and wishfulness(quote):
                rows = [row for row in view.shelf.rows_at(session, kept.position) if view.counted[row]]
                for passage in [it for it in view.passages(rows) if it.kind == Kind.USER and quote in it.text][:1]:
                    if (later := _later(passage)) is not None:
                        yield [_quoted(passage, quote), *later]


def _later(passage: Passage) -> list[Item] | None:
    """The user's later words on its subject; None if what replaced it may not be shown."""
    if (replacing := successors(passage)) is None:
        return None
    return [item_of(it) for it in (*replacing, *last_words(passage, [(passage.view, len(passage.view.shelf))]))]


def _quoted(passage: Passage, sentence: str) -> Item:
    start = int(passage.view.shelf.offset[passage.row]) + passage.span[0] + passage.text.find(sentence)
    return excerpt(passage.view, passage.row, sentence, start, start + len(sentence))
