"""What the user says again in other sessions. It is mostly one clause of a task, in slightly other words each time."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pi_session_memory.index.statements import Statements, statements
from pi_session_memory.index.vectors import Floats
from pi_session_memory.index.view import Passage, Places, View
from pi_session_memory.text import own_words
from pi_session_memory.text.terms import word_count
from pi_session_memory.text.wishing import ROUTINE, clauses, says_how, wishfulness

MOST_CLAUSES = 600  # the newest; all pairs of them are compared
MOST_COPIES = 30  # of one clause
TYPED_CHARS = 600  # the longer a message is beyond this, the likelier it is a paste or a template
SENTENCE_CHARS = 240
BRIEF_CHARS = 120
BRIEF_WORDS = 6
ALIKE = 0.45  # of the weight of two clauses' terms
FULL_WEIGHT = 6  # a longer clause has room for a task beside the wish
ENOUGH_WORDS = 1.5  # two shared words, or one in a shared phrase
SAME_MEANING = {"english": 0.78, "multilingual": 0.92}  # by embedder: a cosine that needs no shared term
NEARLY = 0.8  # of two that are nearly as good, or nearly the same, the newer is quoted
DOUBTFUL = 0.75  # a clause that is worth less may confirm a wish, but not stand for it
WEAKEST = 0.25  # about the score of a plain request that was made twice

Term = tuple[str, ...]  # one term, or two neighbours, so that a shared phrase counts for more than its words


class Clause(NamedTuple):
    sentence: str
    terms: tuple[Term, ...]
    worth: float
    says_how: bool


class Said(NamedTuple):
    passage: Passage
    sentence: str


class Repeat(NamedTuple):
    best: Said
    last: Said  # the newest on its subject, which may take it back
    sessions: int


def repeats(view: View) -> Iterator[Repeat]:
    """The strongest first. Each is judged by the words that those before it have not accounted for."""
    table, shelf = statements(view), view.shelf
    if not (read := _clauses(view, table)):
        return
    at, found = np.array([nth for nth, _ in read]), [clause for _, clause in read]
    rows = table.rows[at]
    # A session and its forks all start with the same entry.
    family = np.unique(shelf.key[shelf.bounds[shelf.session[rows]]], return_inverse=True)[1]
    worth = np.sqrt([it.worth for it in found]) / np.maximum(1, shelf.chars[rows] / TYPED_CHARS)
    pairs = _Pairs(found, table.vectors, at, family, SAME_MEANING.get(view.vectors.language, 0.92))

    def said(nth: int) -> Said:
        return Said(table.passages[at[nth]], found[nth].sentence)

    while True:
        one, other, likeness = pairs.alike()
        best = np.zeros((len(found), family.max() + 1))
        np.maximum.at(best, (one, family[other]), likeness**2 * worth[other])
        scores = (worth >= DOUBTFUL) * worth * np.log2(1 + best.sum(axis=1))
        if scores.max() < WEAKEST:
            return
        top = int(np.argmax(scores >= max(WEAKEST, NEARLY * scores.max())))
        own = (one == top) & (worth[other] > 0)
        group = np.append(other[own], top)
        last = pairs.newest_on_subject(top, group)
        same = other[own & (likeness >= NEARLY)]
        restated = worth[last] >= DOUBTFUL and last in same
        yield Repeat(said(last if restated else top), said(last), len(set(family[group])))
        pairs.account_for(top, group)
        worth[np.isin(at, at[[top, *same]])] = 0


class _Pairs:
    """The pairs of clauses, from two sessions, that may say the same. A matrix product would wake BLAS's threads."""

    def __init__(self, found: list[Clause], vectors: Floats, at: Places, family: Places, same: float) -> None:
        """A clause has the vector of the passage that it is `at`, if that says little else."""
        self._found, self._holders = found, defaultdict[Term, list[int]](list)
        for nth, clause in enumerate(found):
            for term in clause.terms:
                self._holders[term].append(nth)
        weights = {term: _weight(term, len(holders)) for term, holders in self._holders.items()}
        totals = np.array([min(FULL_WEIGHT, sum(map(weights.__getitem__, it.terms))) for it in found], np.float32)
        shared = np.zeros((len(found), len(found), 3), np.float32)
        for term, holders in self._holders.items():
            if len(holders) > 1:
                shared[np.ix_(holders, holders)] += weights[term], *_words(term)

        how = np.array([clause.says_how for clause in found])
        named = np.array([sum(_words(term)[1] for term in clause.terms) for clause in found])
        plain = np.flatnonzero((np.bincount(at)[at] <= 2) & (how + named >= ENOUGH_WORDS))
        cosines, meant = np.vecdot(vectors[at[plain], None], vectors[at[plain]]), np.zeros_like(shared[..., 0])
        # Two tasks of one kind are as near in meaning as two wordings of one wish, but only a wish says how.
        margin = (cosines - same) / (1 - same) + (how[plain, None] * 1.0 + how[plain]) / 2
        meant[np.ix_(plain, plain)] = (margin >= 0) * (ALIKE + np.minimum(1, margin) * (NEARLY - ALIKE))
        overlaps = shared[..., 0] / np.sqrt(np.outer(totals, totals))
        self._at = one, other = np.nonzero(((overlaps >= ALIKE) | (meant > 0)) & (family[:, None] != family))
        self._overlap, self._meant = np.minimum(1, overlaps[self._at]), meant[self._at]
        self._words, self._both_say_how = shared[one, other, 1:], how[one] & how[other]

    def alike(self) -> tuple[Places, Places, Floats]:
        """Between two clauses that say how to work, one word is enough, and it may be a routine one."""
        enough = (self._words[:, 1] >= ENOUGH_WORDS) | (self._both_say_how & (self._words[:, 0] >= 1))
        likeness = np.maximum(self._meant, enough * self._overlap)
        return self._at[0][likeness > 0], self._at[1][likeness > 0], likeness[likeness > 0]

    def newest_on_subject(self, top: int, group: Places) -> int:
        """Of the group, and of the clauses that hold a term which is mostly the group's."""
        members = set(group.tolist())
        holders = (self._holders[term] for term in self._found[top].terms)
        telling = (some for some in holders if 2 * len(members.intersection(some)) > max(len(members), len(some)))
        return min([*members, *(some[0] for some in telling)])

    def account_for(self, top: int, group: Places) -> None:
        words = {word for term in self._found[top].terms for word in term}
        words = words - ROUTINE or words
        for term in [term for term in self._holders if not words.isdisjoint(term)]:
            holds = np.bincount(self._holders[term], minlength=len(self._found)) > 0
            both = holds[self._at[0]] & holds[self._at[1]]
            self._words[both] -= _words(term)
            self._meant[both] = 0
        self._meant[np.isin(self._at, group).any(axis=0)] = 0


def _weight(term: Term, holders: int) -> float:
    """A rare term weighs a little more, and a routine one much less."""
    return float((0.4 if ROUTINE.issuperset(term) else 1) / len(term) / holders**0.2)


@lru_cache(maxsize=8192)
def _words(term: Term) -> tuple[float, float]:
    """About how many words it counts for: in all, and apart from routine ones."""
    count = min(1, 2 * word_count(term[:1])) / len(term)
    return count, count * (not ROUTINE.issuperset(term))


def _clauses(view: View, table: Statements) -> list[tuple[int, Clause]]:
    """Newest first, each with the number of its passage. Of a long message only the ends are read.

    An answer through a question tool is a choice within one task, in the tool's words.
    """
    shelf, rows = view.shelf, table.rows
    found: list[tuple[int, Clause]] = []
    copies: Counter[tuple[Term, ...]] = Counter()
    for nth in np.argsort(shelf.time[rows], kind="stable")[::-1].tolist():
        passage = table.passages[nth]
        start = shelf.offset[passage.row] + passage.span[0]
        if not shelf.prompt[passage.row] or TYPED_CHARS < start < shelf.chars[passage.row] - TYPED_CHARS:
            continue
        text = passage.text
        own = [sentence for sentence in reversed(_sentences(view.text(passage.row))) if sentence in text]
        for clause in (clause for sentence in own for clause in _read(sentence)):
            copies[clause.terms] += 1
            found += [(nth, clause)] * (copies[clause.terms] <= MOST_COPIES)
        if len(found) >= MOST_CLAUSES:
            break
    return found


@lru_cache(maxsize=MOST_CLAUSES)
def _sentences(page: str) -> list[str]:
    return [sentence for sentence in own_words.statements(page) if len(sentence) <= SENTENCE_CHARS]


@lru_cache(maxsize=2 * MOST_CLAUSES)
def _read(sentence: str) -> list[Clause]:
    """A wish is brief, and is quoted best from a sentence that says little else."""
    parts, worth = clauses(sentence), wishfulness(sentence) * min(1, BRIEF_CHARS / len(sentence))
    size, found = sum(len(named) for _, named in parts), []
    for clause, named in parts:
        share, brevity = len(named) / size, min(1, BRIEF_WORDS / sum(_words((term,))[0] for term in named))
        found.append(Clause(sentence, _with_pairs(named), worth * share**0.3 * brevity**2, says_how(clause)))
    return found


def _with_pairs(named: list[str]) -> tuple[Term, ...]:
    """The terms of unspaced text overlap already."""
    return *zip(named), *(tuple(sorted(pair)) for pair in pairwise(named) if word_count(pair) > 1)
