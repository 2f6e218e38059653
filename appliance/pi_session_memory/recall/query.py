"""Recall for a prompt, and search for a query."""

from collections.abc import Sequence

import msgspec
import numpy as np

from pi_session_memory.history.records import Piece, sources_of, text_of
from pi_session_memory.index.index import Index
from pi_session_memory.index.table import Flags, Rows, Scores
from pi_session_memory.recall import quiet, ranking
from pi_session_memory.recall.block import Item, heading, of_row, render
from pi_session_memory.recall.packing import pack
from pi_session_memory.recall.prompt import Query, parse, parse_prompt
from pi_session_memory.recall.withheld import Seen, visible_rows

SPREAD = 6.5  # how far below the best score a passage may be
SPENT_SPREAD = 4.0  # off that, once the whole allowance is spent
SPENT_BAR = 3.0  # the confidence that a prompt then needs
SEARCH_CANDIDATES = 240
NEAR_MISSES = 5

CUT = "Weaker matches were cut: narrow the query. hydrate_session_memory opens any id in full."
WHOLE = "These are excerpts: hydrate_session_memory opens any id in full."
NOTHING = "Nothing in this session matches."


class Scored(msgspec.Struct, frozen=True):
    id: str
    label: str
    score: float


class Why(msgspec.Struct, frozen=True):
    reason: str  # why it stayed quiet, or ""
    chosen: list[Scored] = []
    near_misses: list[Scored] = []


class Recall(msgspec.Struct, frozen=True):
    pieces: list[Piece]
    why: Why


class Hit(msgspec.Struct, frozen=True):
    id: str
    label: str
    text: str
    score: float


class Found(msgspec.Struct, frozen=True):
    text: str
    hits: list[Hit]  # best first, each followed by its corrections
    sources: list[str]  # every entry that `text` draws on


class Tuning(msgspec.Struct, frozen=True):
    """All that is fitted to data. The benchmark passes its own, to leave a session out."""

    weights: ranking.Weights = ranking.WEIGHTS
    with_vectors: quiet.Bar = quiet.WITH_VECTORS
    terms_only: quiet.Bar = quiet.TERMS_ONLY


TUNING = Tuning()
_NO_ROWS: Rows = np.zeros(0, np.intp)
_NO_SCORES: Scores = np.zeros(0, np.float32)


def recall(
    index: Index,
    prompt: str,
    *,
    limit: int = 4000,
    spent: float = 0.0,
    everything: bool = False,
    lead: Sequence[Item] = (),
    shown: Sequence[Piece] | None = None,
    tuning: Tuning = TUNING,
) -> Recall:
    """The block for `prompt`: `lead`, then what bears on the prompt and the model can no longer see.

    `spent` is the share of the allowance that is used. With `everything`, nothing counts as in context or shown.
    """
    branch = index.branch
    visible = visible_rows(index, out_of_context=not everything)
    reason, rows, scores = _relevant(index, parse_prompt(prompt), visible, spent, tuning)
    earlier = () if everything else branch.ledger.shown() if shown is None else shown
    seen = Seen(branch, earlier, context=not (everything or reason))
    packed = pack(index, _NO_ROWS if reason else rows, scores, limit, seen, lead=lead)
    if not reason and packed.items.keys() <= set(lead):
        reason = "no match fits" if len(packed.left) == len(rows) else "the model can already see the best matches"
    missed = (rows if reason else packed.left)[:NEAR_MISSES]
    why = Why(
        "" if packed.items else reason,
        [_scored(item, score) for item, score in packed.items.items()],
        [_scored(of_row(branch, index.table, row), scores[row]) for row in missed.tolist()],
    )
    return Recall(render(branch, list(packed.items)), why)


def search(index: Index, query: str, *, limit: int = 16000) -> Found:
    """The best matches on the whole branch, in context or not. `query` is plain text."""
    branch, visible = index.branch, visible_rows(index, out_of_context=False)
    asked = parse(query)
    if not visible.any() or not asked.terms:
        return Found(NOTHING, [], [])
    matches = ranking.match(index, asked, visible)
    scores = matches.scores(TUNING.weights)
    eligible = matches.eligible & ((matches.features["terms"] > 0) | (matches.cosine >= ranking.CLOSE))
    rows = ranking.best(index, scores, eligible, SEARCH_CANDIDATES)
    packed = pack(index, rows, scores, limit, Seen(branch, (), context=False), outro=CUT, sought=asked.terms)
    if not packed.items:
        return Found(CUT if len(packed.left) else NOTHING, [], [])
    cut = len(packed.left) or len(rows) == SEARCH_CANDIDATES
    pieces = render(branch, list(packed.items), outro=CUT if cut else WHOLE)
    hits = [Hit(item.entry_id, heading(item), item.text, round(score, 2)) for item, score in packed.items.items()]
    return Found(text_of(pieces), sorted(hits, key=lambda hit: -hit.score), sources_of(pieces))


def prepare(index: Index, prompt: str, *, everything: bool = False, passages: int = 600) -> None:
    """In place of `Index.complete`, when a prompt cannot wait for it: embeds the `passages` that may matter most."""
    index.read_all()
    query, visible = parse_prompt(prompt), visible_rows(index, out_of_context=not everything)
    if not visible.any() or index.vector(query.text) is None:
        return
    wanted = _NO_ROWS
    for _ in range(2):  # the first round's vectors show which turns are on the subject
        matches = ranking.match(index, query, visible)
        rows = ranking.best(index, matches.scores(TUNING.weights), visible & np.isnan(matches.cosine), passages // 2)
        wanted = np.concatenate([wanted, rows])
        index.embed_now(wanted)


def _relevant(index: Index, query: Query, visible: Flags, spent: float, tuning: Tuning) -> tuple[str, Rows, Scores]:
    """The reason to stay quiet, if any; the best rows; every row's score."""
    if not query.subject:
        return "the prompt names no subject", _NO_ROWS, _NO_SCORES
    if not visible.any():
        return "nothing has left the context", _NO_ROWS, _NO_SCORES
    matches = ranking.match(index, query, visible)
    scores = matches.scores(tuning.weights)
    rows = ranking.best(index, scores, matches.eligible)
    if not len(rows):
        return "nothing out of context matches the prompt", rows, scores
    bar = tuning.with_vectors if quiet.has_vectors(matches) else tuning.terms_only
    confidence, needed = quiet.confidence(query, matches, bar), SPENT_BAR * spent
    if confidence < needed:
        return (
            f"the prompt seems to be on a new subject (confidence {confidence:.1f}, needs {needed:.1f})",
            rows,
            scores,
        )
    return "", rows[scores[rows] >= scores[rows[0]] - SPREAD + SPENT_SPREAD * spent], scores


def _scored(item: Item, score: float) -> Scored:
    return Scored(item.entry_id, heading(item), round(float(score), 2))
