"""From a cue's text to ranked passages, and from a passage to the items that it goes out with."""

import time
from collections.abc import Sequence

import msgspec
import numpy as np

from pi_session_memory.history.events import Entry
from pi_session_memory.index.library import Library
from pi_session_memory.index.passages import PROSE, Kind
from pi_session_memory.index.vectors import Floats
from pi_session_memory.index.view import Flags, Passage
from pi_session_memory.recall.candidates import Scope, survey
from pi_session_memory.recall.exchanges import exchange
from pi_session_memory.recall.features import Candidates, candidates
from pi_session_memory.recall.items import Item, item_of, marked
from pi_session_memory.recall.marks import mark
from pi_session_memory.recall.query import Query, parse
from pi_session_memory.recall.ranker import Model, Ranker
from pi_session_memory.recall.updates import last_words, later_value, successors
from pi_session_memory.text.conversation import asks, subject

OTHER_SESSION = -0.7  # added to a score once the open session has something to say, which halves the odds
UNRELATED = 0.25  # a cosine below this is chance
FAR_BEHIND = 0.15  # the best turn, by cosine
ALL_TERMS = 0.999
FILLER_CHARS = 40
NARRATION_CHARS = 90  # a longer one has mostly found something too
PROMPT_PAGES = 40  # the latest of the user's, which a working set compares with each other


class Ranking(msgspec.Struct, frozen=True):
    scopes: Sequence[Scope]
    candidates: Candidates
    model: Model
    probabilities: Floats

    def group(self, nth: int) -> list[Item]:
        """A candidate, then all that it must not come without; nothing if one of those may not be shown."""
        return group(self.candidates.passages[nth], self.scopes, later_value(nth, self.candidates))


def scopes(library: Library, cue: Sequence[Entry] = (), *, everything: bool = False) -> list[Scope]:
    """All that was said before the `cue`'s entries. With `everything`, none of it counts as in context."""
    found = []
    for view in library.views():
        shelf, branch = view.shelf, library.branch
        new = [branch.position[entry.id] for entry in cue if shelf.live and branch.in_context(entry)]
        end = int(np.searchsorted(shelf.position, min(new))) if new else len(shelf)
        # After a compaction in mid-run, the work that followed the prompt may have left the context too.
        left = int(np.searchsorted(shelf.position, branch.context_start)) if shelf.live else 0
        found.append(Scope(view, max(end, left), np.zeros(len(shelf), np.bool_) if everything else view.in_context))
    return found


def rank(query: Query, within: Sequence[Scope], ranker: Ranker, *, strict: bool = False) -> Ranking:
    """With `strict`, what cannot help gets no share of the probability."""
    found = candidates(survey(query, within if query.terms else []))
    if not found.passages:
        return Ranking(within, found, ranker.terms_alone, np.zeros(0, np.float32))
    model = ranker.model_for(found.features)
    ours = [passage.view.shelf.live for passage in found.passages]
    favour = OTHER_SESSION * (1 - np.array(ours, np.float32)) * any(ours)
    if strict:
        favour[_no_help(found)] = -np.inf
    return Ranking(within, found, model, model.probabilities(found.features, favour))


def group(passage: Passage, within: Sequence[Scope], later: Sequence[Passage] = ()) -> list[Item]:
    item = item_of(passage)
    if passage.kind > PROSE:
        return [marked(item, mark(passage, [scope.view for scope in within]))]
    replacing = successors(passage)
    if replacing is None:
        return []
    updates = [*replacing, *last_words(passage, [(scope.view, scope.end) for scope in within]), *later]
    return [item, *exchange(passage), *(it for update in updates for it in (item_of(update), *exchange(update)[:1]))]


def prepare(library: Library, text: str, seconds: float | None, *, rounds: int = 1) -> None:
    """Wait, in place of a whole index, for the vectors of the pages that may matter most to `text`."""
    embedding = library.embedding
    deadline = None if seconds is None else time.monotonic() + seconds
    embedding.wait(seconds, embedding.is_listed)
    for _ in range(rounds if embedding.backlog() else 0):  # one round's vectors show the next which turns matter
        query = parse(text, embedding)
        wanted = []
        for evidence in survey(query, scopes(library, everything=True)).evidence if query.vector is not None else ():
            shelf = evidence.scope.view.shelf
            rows = evidence.rows[np.argsort(shelf.kind[evidence.rows] > PROSE, kind="stable")]
            rows = np.append(
                rows[np.isin(rows, shelf.embeddable)], np.flatnonzero(shelf.kind == Kind.USER)[-PROMPT_PAGES:]
            )
            pages = shelf.page[rows]
            wanted.append((shelf, pages[evidence.scope.view.vectors.lacks(pages)].tolist()))
        embedding.hurry(wanted, deadline and max(0.0, deadline - time.monotonic()))


def _no_help(found: Candidates) -> Flags:
    """What ranks only for the company that it keeps, and a question that is in context or was this same one."""
    kinds = found.features["kind"]
    closeness = found.features["turn_cosine"]
    useless: Flags = ~found.on_subject & (closeness < max(UNRELATED, closeness.max() - FAR_BEHIND))
    announces = found.features["narration"] & (found.features["chars"] <= NARRATION_CHARS)
    announces |= (found.features["event_chars"] <= FILLER_CHARS) & ~found.features["number"]  # in any language
    useless |= announces & ~found.features["code"] & (kinds == Kind.INTERIM)
    for nth in np.flatnonzero(np.isin(kinds, (Kind.REPLY, Kind.INTERIM)) & (found.features["chars"] <= FILLER_CHARS)):
        useless[nth] |= not subject(found.passages[nth].text)
    repeats_it = found.features["terms"] >= ALL_TERMS
    for nth in np.flatnonzero((found.in_context | repeats_it) & (kinds == Kind.USER)):
        useless[nth] |= asks(found.passages[nth].text)
    return useless
