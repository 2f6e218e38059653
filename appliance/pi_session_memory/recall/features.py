"""The passages on the candidate pages, and the numbers that the ranker sees of each."""

import math
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from pi_session_memory.index import pages as traits
from pi_session_memory.index.pages import PASSAGE
from pi_session_memory.index.passages import PROSE, Kind
from pi_session_memory.index.segment import OUTCOMES
from pi_session_memory.index.store import MOST_HOLDERS
from pi_session_memory.index.vectors import Floats
from pi_session_memory.index.view import Flags, Passage
from pi_session_memory.models.embedder import DIMENSIONS
from pi_session_memory.recall.candidates import NO_VECTOR, Evidence, Survey, meaning
from pi_session_memory.text.terms import term_id, word_count

PROSE_PASSAGES = 220
TOOL_PASSAGES = 100
REACH = 4  # a term counts for this many passages on each side, less with each step
FADE = 0.7
ALIKE = 0.8  # a cosine at which two passages say much the same
LEADERS = 8

Columns = dict[str, NDArray[Any]]


class Candidates(msgspec.Struct, frozen=True):
    passages: list[Passage]  # one for each distinct text
    in_context: Flags
    vectors: Floats
    features: Columns


def candidates(survey: Survey) -> Candidates:
    parts = [_columns(survey, evidence, number) for number, evidence in enumerate(survey.evidence)]
    if not any(len(part["row"]) for part in parts):
        return Candidates([], np.zeros(0, np.bool_), np.zeros((0, DIMENSIONS), np.float32), {})
    every = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    chosen = _shortlist(every)
    found = {name: values[chosen] for name, values in every.items()}
    places = zip(*(found.pop(name).tolist() for name in ("view", "row", "number")), strict=True)
    passages = [Passage(survey.evidence[view].scope.view, row, number) for view, row, number in places]
    vectors, in_context = found.pop("vector"), found.pop("in_context")
    found |= _among_themselves(found, vectors)
    found |= {name: np.full(len(passages), value) for name, value in _of_the_query(survey, found).items()}
    return Candidates(passages, in_context, vectors, found)


def _columns(survey: Survey, evidence: Evidence, view_number: int) -> Columns:
    """For every passage on one view's candidate pages, in the order said."""
    view, shelf = evidence.scope.view, evidence.scope.view.shelf
    pages = view.pages(evidence.rows.tolist())
    counts = np.array([len(page.table) // PASSAGE.itemsize for page in pages])
    table = np.frombuffer(b"".join(page.table for page in pages), PASSAGE)
    on_page = np.repeat(np.arange(len(pages)), counts)
    rows, numbers = evidence.rows[on_page], np.arange(len(table)) - (np.cumsum(counts) - counts)[on_page]
    turns, sessions = shelf.turn[rows], shelf.session[rows]
    vectors = view.vectors.of(shelf.page[rows].tolist(), numbers)
    cosine = np.full(len(rows), NO_VECTOR, np.float32)
    if survey.query.vector is not None:
        cosine = np.where(vectors.any(axis=1), np.vecdot(vectors, survey.query.vector), cosine)
    # A number for each passage that is one more than the last one's only if nothing was said between them.
    sequence = np.arange(len(rows)) + REACH * np.cumsum(np.diff(rows, prepend=0) > 1)

    def beside(by_row: Floats, step: int) -> Floats:
        return by_row[np.clip(rows + step, 0, len(by_row) - 1)]

    starts = shelf.turn_starts[turns]
    ends = np.append(shelf.turn_starts, len(shelf))[turns + 1]
    near_turns = [np.clip(turns + step, 0, len(shelf.turn_starts) - 1) for step in (-1, 1)]
    bits = {
        name.lower(): getattr(traits, name)
        for name in ("DIGITS", "CODE", "QUESTION", "NARRATION", "TENTATIVE", "LISTED")
    }
    return {
        "view": np.full(len(rows), view_number),
        "row": rows,
        "number": numbers,
        "vector": vectors,
        "digest": table["digest"],
        "session": sessions + (view_number << 20),
        "time": shelf.time[rows],
        "in_context": evidence.scope.in_context[rows],
        "cosine": cosine,
        "cosine_before": _shifted(cosine, sequence, 1, NO_VECTOR),
        "cosine_after": _shifted(cosine, sequence, -1, NO_VECTOR),
        "page_cosine": evidence.cosine[rows],
        "pages_beside_cosine": np.max([beside(evidence.cosine, step) for step in (-3, -2, -1, 1, 2, 3)], axis=0),
        "prompt_cosine": evidence.cosine[starts],
        "closing_cosine": evidence.cosine[ends - 1],
        "turn_cosine": evidence.turn_cosine[turns],
        "turns_beside_cosine": np.maximum(*(evidence.turn_cosine[near] for near in near_turns)),
        "session_cosine": evidence.session_cosine[sessions],
        **_term_columns(survey, evidence, pages, table["terms"], on_page, sequence),
        "page_terms": evidence.terms[rows],
        "pages_beside_terms": np.max([beside(evidence.terms, step) for step in (-2, -1, 1, 2)], axis=0),
        "prompt_terms": evidence.terms[starts],
        "turn_terms": evidence.turn_terms[turns],
        "session_terms": evidence.session_terms[sessions],
        "kind": shelf.kind[rows],
        "is_user": shelf.kind[rows] == Kind.USER,
        "is_command": shelf.kind[rows] == Kind.COMMAND,
        "failed": shelf.outcome[rows] == OUTCOMES["failed"],
        "chars": table["end"] - table["start"],
        "event_chars": shelf.chars[rows],
        "offset": shelf.offset[rows] + table["start"],
        "turn_pages": ends - starts,
        "pages_to_turn_end": ends - rows,
        **{name: (table["traits"] & bit) > 0 for name, bit in bits.items()},
    }


def _term_columns(
    survey: Survey,
    evidence: Evidence,
    pages: list[traits.Page],
    sizes: NDArray[Any],
    on_page: NDArray[Any],
    sequence: NDArray[Any],
) -> Columns:
    lengths = np.array([len(page.half_terms) // 2 for page in pages])
    # After its passages' terms, each page has those of its command or path. They get a line of their own in `held`.
    of_source = lengths - np.bincount(on_page, sizes, len(pages)).astype(int)
    lines = np.argsort(np.concatenate([on_page, np.arange(len(pages))]), kind="stable")
    owners = np.repeat(lines, np.concatenate([sizes, of_source])[lines])
    which = _term_numbers(survey, evidence, pages, lengths)
    hit = which >= 0
    held = np.zeros((len(lines), len(survey.query.terms)), np.float32)
    held[owners[hit], which[hit]] = 1
    paired = hit[:-1] & hit[1:] & (np.diff(which) == 1) & (np.diff(owners) == 0)
    own, source = held[: len(sizes)], held[len(sizes) :][on_page]
    near = np.maximum(own, source)
    for step in (*range(1, REACH + 1), *range(-REACH, 0)):
        near = np.maximum(near, _shifted(own, sequence, step, 0) * FADE ** abs(step))
    rarity, weights = survey.rarity, survey.rarity / survey.rarity.sum()
    return {
        "terms": np.vecdot(own, weights),
        "rarity": np.vecdot(own, rarity),
        "rarest": (own * rarity).max(axis=1),
        "terms_near": np.vecdot(near, weights),
        "rarity_near": np.vecdot(near, rarity),
        "source_terms": np.vecdot(source, weights),
        "pairs": np.bincount(owners[:-1][paired], minlength=len(lines))[: len(sizes)],
        "density": np.bincount(owners[hit], minlength=len(lines))[: len(sizes)] / np.maximum(sizes, 1),
        "term_count": sizes,
    }


def _term_numbers(survey: Survey, evidence: Evidence, pages: list[traits.Page], lengths: NDArray[Any]) -> NDArray[Any]:
    """For each term of the pages in turn, its number in the query, or -1."""
    ids, ends = np.array([term_id(term) for term in survey.query.terms], np.uint32), np.cumsum(lengths)
    halves, wanted = np.frombuffer(b"".join(page.half_terms for page in pages), np.uint16), ids.astype(np.uint16)
    page_at = np.full(len(evidence.terms), -1, np.int16)
    page_at[evidence.rows] = np.arange(len(pages))
    holds = np.zeros((len(pages) + 1, len(ids)), np.bool_)
    for nth, rows in enumerate(evidence.holding):
        holds[page_at[rows] if len(rows) < MOST_HOLDERS // 2 else slice(None), nth] = True  # a long list may be cut
    maybe = np.flatnonzero(np.isin(halves, wanted, kind="table"))
    on_page, doubtful = np.searchsorted(ends, maybe, side="right"), set(wanted.tolist())
    same = (halves[maybe, None] == wanted) & holds[on_page]
    for nth in (nth for nth, page in enumerate(pages) if not doubtful.isdisjoint(page.twins)):
        whole = np.frombuffer(pages[nth].terms, np.uint32)
        same[on_page == nth] = whole[maybe[on_page == nth] - ends[nth], None] == ids
    found = np.full(len(halves), -1)
    found[maybe] = np.where(same.any(axis=1), same.argmax(axis=1), -1)
    return found


def _shifted(values: NDArray[Any], sequence: NDArray[Any], step: int, otherwise: float) -> NDArray[Any]:
    """Each passage's value from `step` passages before it, where that one is among the candidates."""
    others = np.clip(np.arange(len(values)) - step, 0, len(values) - 1)
    found = values[others]
    found[sequence - sequence[others] != step] = otherwise
    return found


def _shortlist(every: Columns) -> NDArray[np.intp]:
    """The most promising passages, best first, and one for each text. Adds what only the whole list can tell."""
    topic = meaning(every["turn_cosine"], every["page_terms"])
    every["rough"] = meaning(every["cosine"], every["terms"]) + 0.5 * every["terms_near"] + 0.6 * topic
    order = np.lexsort((-every["time"], -every["rough"]))
    _, first, which, repeats = np.unique(every["digest"][order], True, True, True)
    every["repeats"] = np.zeros(len(order))
    every["repeats"][order] = repeats[which]
    every["in_context"][order] = np.bincount(which, every["in_context"][order])[which] > 0
    best = order[np.sort(first)]
    prose = every["kind"][best] <= PROSE
    return best[np.where(prose, np.cumsum(prose) <= PROSE_PASSAGES, np.cumsum(~prose) <= TOOL_PASSAGES)]


def _among_themselves(found: Columns, vectors: Floats) -> Columns:
    """Each passage against the others, which is what carries over to a history of another size or language."""
    time, session = found.pop("time"), found.pop("session")
    del found["digest"]
    gaps = (
        "rough",
        "cosine",
        "page_cosine",
        "turn_cosine",
        "session_cosine",
        "prompt_cosine",
        "terms_near",
        "page_terms",
        "turn_terms",
    )
    columns: Columns = {f"{name}_gap": found[name].max() - found[name] for name in gaps}
    similar = vectors @ vectors.T
    alike = similar >= ALIKE
    leaders = np.flatnonzero(vectors.any(axis=1))[:LEADERS]
    np.fill_diagonal(similar, 0)
    return columns | {
        "rank": np.arange(len(time)),
        "agreement": similar[:, leaders].sum(axis=1) / LEADERS,
        "typicality": similar.sum(axis=1) / max(1, np.count_nonzero(vectors.any(axis=1))),
        "alike_elsewhere": (alike & (session[:, None] != session)).sum(axis=1),
        "alike_later": (alike & (time[:, None] < time)).sum(axis=1),
        "recency": np.searchsorted(np.sort(time), time) / len(time),
        "session_share": (session[:, None] == session[: 5 * LEADERS]).mean(axis=1),
    }


def _of_the_query(survey: Survey, found: Columns) -> dict[str, float]:
    """The same for every passage, so these only move the odds that none of them helps."""
    query = survey.query
    unfamiliar = [
        term for term, count in zip(query.terms, survey.holders, strict=True) if not count and term in query.subject
    ]
    return {
        "best_cosine": found["cosine"].max(),
        "best_terms": found["terms_near"].max(),
        "best_turn_terms": found["turn_terms"].max(),
        "best_rarity": found["rarity_near"].max(),
        "subject_words": word_count(query.subject),
        "unfamiliar_share": len(unfamiliar) / max(1, len(query.subject)),
        "history_size": math.log(1 + survey.pages),
    }
