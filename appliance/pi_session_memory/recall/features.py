"""The passages on the candidate pages, and the numbers that the ranker sees of each."""

import math
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from pi_session_memory.index.pages import PASSAGE, Page
from pi_session_memory.index.passages import PROSE, Kind
from pi_session_memory.index.segment import OUTCOMES
from pi_session_memory.index.store import MOST_HOLDERS
from pi_session_memory.index.vectors import Floats
from pi_session_memory.index.view import Flags, Passage
from pi_session_memory.models.embedder import DIMENSIONS
from pi_session_memory.recall.candidates import NO_VECTOR, Evidence, Survey, group_of, meaning
from pi_session_memory.text.terms import term_id, word_count
from pi_session_memory.text.traits import Trait, wants

PASSAGES = (70, 230, 140)  # of the user's, of other prose and of tools' text
REACH = 4  # a term counts for this many passages on each side, less with each step
FADE = 0.7
LEADERS = 40  # the most promising passages, which show what sessions the subject came up in
SHARPNESS = 8  # how much more a passage weighs for its neighbours with each point of its rough score
LEAST_WEIGHT = 0.003  # less than this near a passage is as good as none
AFTERMATH = 12  # pages
LARGEST_HISTORY = 15_000  # pages; the ranker has seen no larger one

Numbers = NDArray[Any]
Columns = dict[str, Numbers]

_PLACES = ("view", "row", "on_page", "turn", "session", "time")
_NO_FEATURES = (*_PLACES, "vector", "digest", "traits", "held", "in_context", "on_subject", "rough")


class Candidates(msgspec.Struct, frozen=True):
    passages: list[Passage]  # one for each distinct text
    in_context: Flags
    on_subject: Flags  # whether its turn holds a term of the query's subject
    vectors: Floats
    features: Columns


def candidates(survey: Survey) -> Candidates:
    parts = [_columns(survey, evidence, number) for number, evidence in enumerate(survey.evidence)]
    if not any(len(part["row"]) for part in parts):
        return Candidates([], np.zeros(0, np.bool_), np.zeros(0, np.bool_), np.zeros((0, DIMENSIONS), np.float32), {})
    every = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    chosen = _shortlist(every)
    found = {name: values[chosen] for name, values in every.items() if name != "halves"}
    weight = np.exp(SHARPNESS * (found["rough"] - found["rough"].max()))
    weight /= weight.sum()
    found |= _among_themselves(found, weight) | _by_their_words(survey, every, chosen, weight) | _by_sort(survey, found)
    found |= {name: np.full(len(chosen), value) for name, value in _of_the_query(survey, found).items()}
    places = zip(*(found[name].tolist() for name in ("view", "row", "on_page")), strict=True)
    passages = [Passage(survey.evidence[view].scope.view, row, number) for view, row, number in places]
    features = {name: values for name, values in found.items() if name not in _NO_FEATURES}
    return Candidates(passages, found["in_context"], found["on_subject"], found["vector"], features)


def _columns(survey: Survey, evidence: Evidence, view_number: int) -> Columns:
    """For every passage on one view's candidate pages, in the order said."""
    view, shelf, query = evidence.scope.view, evidence.scope.view.shelf, survey.query.vector
    pages = view.pages(evidence.rows.tolist())
    counts = np.array([len(page.table) // PASSAGE.itemsize for page in pages])
    table = np.frombuffer(b"".join(page.table for page in pages), PASSAGE)
    on_page = np.repeat(np.arange(len(pages)), counts)
    rows, numbers = evidence.rows[on_page], np.arange(len(table)) - (np.cumsum(counts) - counts)[on_page]
    ends = np.append(0, np.cumsum(table["gap"] + table["chars"]))
    starts = ends[:-1] + table["gap"] - ends[np.arange(len(table)) - numbers]
    turns, sessions = shelf.turn[rows], shelf.session[rows]
    vectors = view.vectors.of(shelf.page[rows].tolist(), numbers)
    cosine = _cosines(vectors, query)
    # A number for each passage that is one more than the last one's only if nothing was said between them.
    sequence = np.arange(len(rows)) + REACH * np.cumsum(np.diff(rows, prepend=0) > 1)
    return {
        "view": np.full(len(rows), view_number),
        "row": rows,
        "on_page": numbers,
        "vector": vectors,
        "digest": table["digest"],
        "turn": turns + np.int64(view_number << 32),
        "session": 2 * sessions + view_number,
        "time": shelf.time[rows],
        "in_context": evidence.scope.in_context[rows],
        "on_subject": evidence.on_subject[turns],
        "cosine": cosine,
        "cosine_before": _shifted(cosine, sequence, 1, NO_VECTOR),
        "turn_cosine": evidence.turn_cosine[turns],
        "prose_before_cosine": _prose_before(evidence)[on_page],
        "session_cosine": evidence.session_cosine[sessions],
        **_term_columns(survey, evidence, pages, table["terms"], on_page, sequence),
        "page_terms": evidence.terms[rows],
        "prompt_terms": evidence.terms[shelf.turn_starts[turns]],
        "turn_terms": evidence.turn_terms[turns],
        "kind": shelf.kind[rows],
        "failed": shelf.outcome[rows] == OUTCOMES["failed"],
        "chars": table["chars"].astype(np.intp),
        "event_chars": shelf.chars[rows],
        "offset": shelf.offset[rows] + starts,
        "pages_to_turn_end": np.append(shelf.turn_starts, len(shelf))[turns + 1] - rows,
        "answers_a_tool": (shelf.kind[rows] == Kind.USER) & ~shelf.prompt[rows],
        "traits": table["traits"],
    }


def _prose_before(evidence: Evidence) -> Floats:
    """For each candidate page, the cosine of the prose that led to it. Stored tools' text has no vectors of its own."""
    before = evidence.rows[:, None] - np.arange(1, AFTERMATH)
    is_prose = (before >= 0) & (evidence.scope.view.shelf.kind.take(before, mode="clip") <= PROSE)
    cosines = np.where(is_prose, evidence.cosine.take(before, mode="clip"), NO_VECTOR)
    found: Floats = cosines[np.arange(len(before)), np.argmax(cosines != NO_VECTOR, axis=1)]
    return found


def _term_columns(
    survey: Survey, evidence: Evidence, pages: list[Page], sizes: Numbers, on_page: Numbers, sequence: Numbers
) -> Columns:
    lengths = np.array([len(page.half_terms) // 2 for page in pages])
    # After its passages' terms, each page has those of its command or path. They get a line of their own in `held`.
    of_source = lengths - np.bincount(on_page, sizes, len(pages)).astype(int)
    lines = np.argsort(np.concatenate([on_page, np.arange(len(pages))]), kind="stable")
    owners = np.repeat(lines, np.concatenate([sizes, of_source])[lines])
    held = np.zeros((len(lines), len(survey.query.terms)), np.float32)
    halves = np.frombuffer(b"".join(page.half_terms for page in pages), np.uint16)
    which = _term_numbers(survey, evidence, pages, halves, lengths)
    held[owners[which >= 0], which[which >= 0]] = 1
    own, source = held[: len(sizes)], held[len(sizes) :][on_page]
    near = np.maximum(own, source)  # an answer is often beside the words that name its subject
    for step in (*range(1, REACH + 1), *range(-REACH, 0)):
        near = np.maximum(near, _shifted(own, sequence, step, 0) * FADE ** abs(step))
    rarity, weights = survey.rarity, survey.rarity / survey.rarity.sum()
    return {
        "halves": halves[owners < len(sizes)],  # the one column that has a value for each term
        "term_count": sizes.astype(np.intp),
        "held": own,
        "terms": np.vecdot(own, weights),
        "rarest": (own * rarity).max(axis=1),
        "terms_near": np.vecdot(near, weights),
        "subject_near": np.vecdot(near, weights * [term in survey.query.subject for term in survey.query.terms]),
        "source_terms": np.vecdot(source, weights),
    }


def _term_numbers(survey: Survey, evidence: Evidence, pages: list[Page], halves: Numbers, lengths: Numbers) -> Numbers:
    """For each term of the pages in turn, its number in the query, or -1."""
    ids, ends = np.array([term_id(term) for term in survey.query.terms], np.uint32), np.cumsum(lengths)
    wanted = ids.astype(np.uint16)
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


def _cosines(vectors: Floats, query: Floats | None) -> Floats:
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    if query is None:
        return np.full(len(vectors), NO_VECTOR, np.float32)
    return np.where(lengths > 0, np.vecdot(vectors, query) / np.maximum(lengths, 1e-6), NO_VECTOR)


def _shifted(values: Numbers, sequence: Numbers, step: int, otherwise: float) -> Numbers:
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
    groups = group_of(every["kind"][best])
    found: NDArray[np.intp] = best[
        np.choose(groups, [np.cumsum(groups == nth) <= most for nth, most in enumerate(PASSAGES)])
    ]
    return found


def _among_themselves(found: Columns, weight: Numbers) -> Columns:
    """Each passage against the others, which is what carries over to a history of another size or language."""
    session = np.unique(found["session"], return_inverse=True)[1]
    place, turn = found["row"] + (found["view"] << 32), found["turn"]
    order = np.argsort(place)
    total = np.append(0, np.cumsum(weight[order]))
    earlier, page, after_page = total[np.searchsorted(place[order], [place - AFTERMATH, place, place + 1])]
    last_turn, this_turn, next_turn = total[np.searchsorted(turn[order], [turn - 1, turn, turn + 1])]
    return {
        "rank": np.arange(len(weight)),
        "turn_cosine_gap": np.minimum(found["turn_cosine"].max() - found["turn_cosine"], 0.6),
        "terms_near_gap": found["terms_near"].max() - found["terms_near"],
        "page_weight": _log(after_page - page - weight),
        "after_a_match": _log(page - earlier),
        "turn_weight": _log(next_turn - this_turn - (after_page - page)),
        "previous_turn_weight": _log(this_turn - last_turn),
        "session_weight": _log(np.bincount(session, weight)[session] - (next_turn - this_turn)),
        "session_share": np.bincount(session[:LEADERS], minlength=len(weight))[session] / min(LEADERS, len(weight)),
        "recency": np.searchsorted(np.sort(found["time"]), found["time"]) / len(weight),
    }


def _by_their_words(survey: Survey, every: Columns, chosen: NDArray[np.intp], weight: Numbers) -> Columns:
    """How unusual each passage's terms are among the others, and how far the best matches use them too."""
    count, sizes = len(chosen), every["term_count"][chosen]
    as_said = np.lexsort((chosen, every["time"][chosen]))
    ends = np.cumsum(every["term_count"])[chosen]
    halves = every["halves"][np.repeat(ends - np.cumsum(sizes), sizes) + np.arange(sizes.sum())]
    pairs = np.sort(halves.astype(np.int32) * count + np.repeat(np.argsort(as_said).astype(np.int32), sizes))
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # each term, with each passage that holds it, oldest first
    owner, starts = as_said[pairs % count], np.flatnonzero(np.diff(pairs // count, prepend=-1))
    holders = np.diff(starts, append=len(pairs))
    rarity = np.repeat(np.log((count + LEADERS) / holders), holders)
    own = rarity**2
    own /= np.sqrt(np.bincount(owner, own**2, count))[owner]
    total = np.append(0, np.cumsum(own * weight[owner]))
    before = total[:-1] - np.repeat(total[starts], holders)
    after = np.repeat(total[starts + holders], holders) - total[1:]
    mean_rarity = np.bincount(owner, rarity, count) / (np.bincount(owner, minlength=count) + 1)
    held, words = every["held"][chosen], np.array([word_count([term]) for term in survey.query.terms])
    telling = words * np.log((count + LEADERS) / (held.sum(axis=0) + 1)) / math.sqrt(words.sum())
    return {
        "unusual": mean_rarity / math.log(count + LEADERS),
        "echo": _log(np.bincount(owner, own * (before + after), count)),
        "later_echo": _log(np.bincount(owner, own * after, count)),
        "telling_terms": np.vecdot(held, telling),
    }


def _by_sort(survey: Survey, found: Columns) -> Columns:
    """What a passage holds, what the prompt is after, and where the two meet."""
    has = {str(trait.name).lower(): (found["traits"] & int(trait)) > 0 for trait in Trait}
    wanted = wants(survey.query.text)
    offers = {name: has[name] for name in ("number", "link", "hash")}
    offers["command"] = (found["kind"] == Kind.COMMAND) | has["code"]
    return {
        **has,
        **{f"wanted_{name}": offered & wanted[name] for name, offered in offers.items()},
        **{f"wants_{name}": np.full(len(found["kind"]), it) for name, it in wanted.items() if name not in offers},
    }


def _log(weight: Numbers) -> Numbers:
    found: Numbers = np.log(weight + LEAST_WEIGHT)
    return found


def _of_the_query(survey: Survey, found: Columns) -> dict[str, float]:
    """The same for every passage, so these mostly move the odds that none of them helps."""
    query = survey.query
    holders = dict(zip(query.terms, survey.holders, strict=True))
    unfamiliar = sum(not holders[term] for term in query.subject) / max(1, len(query.subject))
    known = [(rarity, term) for rarity, term in zip(survey.rarity.tolist(), query.terms, strict=True) if holders[term]]
    size = math.log(1 + min(survey.pages, LARGEST_HISTORY))
    return {
        "best_cosine": found["cosine"].max(),
        "best_terms": found["terms_near"].max(),
        "unfamiliar_share": unfamiliar,
        "unfamiliar_by_size": unfamiliar * size,  # a word that a short history lacks says little
        "history_size": size,
        "rarest_subject": max((rarity for rarity, term in known if term in query.subject), default=0),
        "subject_words": math.log1p(word_count(query.subject)),
        "prompt_cosine": found["cosine"][found["kind"] == Kind.USER].max(initial=0),
    }
