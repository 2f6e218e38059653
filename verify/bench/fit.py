"""Fits the ranker on every question that there is, and writes recall/fitted.json."""

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import click
import msgspec
import numpy as np
from scipy.optimize import minimize

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.reader import read_branch
from pi_session_memory.index.chooser import Load
from pi_session_memory.index.library import Library
from pi_session_memory.memory.limits import FULL
from pi_session_memory.recall.candidates import group_of, survey
from pi_session_memory.recall.features import Columns, Numbers, candidates
from pi_session_memory.recall.packing import by_worth
from pi_session_memory.recall.pipeline import scopes
from pi_session_memory.recall.query import parse
from pi_session_memory.recall.ranker import FITTED, TRUST, Model, Ranker, Weights, has_vectors, inputs
from verify.bench.facts import invented
from verify.bench.histories import History, Question, histories, loader
from verify.bench.network import Lesson, network

SHARED_PENALTY = 10.0  # on the square of a weight that the groups share, for inputs scaled to one
OWN_PENALTY = 60.0  # on that of a group's departure from it
SOFTNESS = 0.5  # below 1, so that every passage which answers is raised, and not only the best
SLICES = 25  # short runs of turns from each history, so that the ranker knows small histories too
SLICE_QUESTIONS = 4  # of each sort, answerable and not
SLICE_WEIGHT = 0.25
CONTENDERS = 200  # the best candidates, which the network learns from
LABEL_CHARS = 40  # about
MEAN_BLOCK = 2_950  # characters for an answerable question, which sets the price; what comes along adds a little
QUIET = 0.87  # of the prompts that need nothing, which sets the bar
QUIET_BY_TERMS = 0.83  # terms alone tell those prompts apart less well, so silence costs more answers


class Example(msgspec.Struct, frozen=True):
    family: str
    question: Question
    whole: bool  # whether it was put to the whole history, or to a slice or an invented one
    features: Columns
    answers: Numbers  # which candidates hold an answer

    @property
    def weight(self) -> float:
        return 1.0 if self.whole else SLICE_WEIGHT


def examples(history: History) -> Iterator[Example]:
    """Each question with the embedder and without it."""
    slices = list(_slices(history))
    for vectors in (True, False):
        with history.library(vectors=vectors) as library:
            language = library.embedding.wanted
            yield from _asked(library, history.family, history.questions, whole=True)
        yield from _in_small(slices, loader(language, vectors=vectors), history.family)


def invented_examples() -> Iterator[Example]:
    for vectors in (True, False):
        yield from _in_small(invented(), loader("english", vectors=vectors), "")


def fit(some: Sequence[Example]) -> Ranker:
    with_vectors, without = ([it for it in some if has_vectors(it.features) == wanted] for wanted in (True, False))
    return Ranker(_model(with_vectors, QUIET), _model(without, QUIET_BY_TERMS))


def weights(some: Sequence[Example]) -> Weights:
    """Raises the probability of the passages that answer, or of none where nothing should be recalled."""
    usable = [it for it in some if it.answers.any() or not it.question.answer]
    counts = np.array([it.weight for it in usable])
    given = [inputs(it.features) for it in usable]
    matrix = np.concatenate([np.array(list(one.values()), np.float32).T for one in given])
    centre, spread = matrix.mean(axis=0), matrix.std(axis=0)
    varies = spread > 1e-4
    centre, spread = np.where(varies, centre, 0), np.where(varies, spread, np.inf)
    spread[0] = 0.1  # the bias, which is hardly penalised
    matrix = (matrix - centre) / spread
    groups = np.concatenate([group_of(it.features["kind"]) for it in usable])
    members = [np.flatnonzero(groups == group) for group in range(3)]
    blocks = [matrix[rows] for rows in members]
    sizes = [len(it.answers) for it in usable]
    starts, right = np.cumsum(sizes) - sizes, np.flatnonzero(np.concatenate([it.answers for it in usable]))
    owner = np.searchsorted(starts, right, side="right") - 1
    penalties = np.array([SHARED_PENALTY, *[OWN_PENALTY] * 3])
    # Many inputs move together. In coordinates where they do not, the search takes a tenth of the steps.
    curvature = matrix.T @ matrix * (counts.sum() / len(matrix) / 4) + OWN_PENALTY * np.eye(len(spread))
    basis = np.linalg.inv(np.linalg.cholesky(curvature)).T

    def loss(flat: Numbers) -> tuple[float, Numbers]:
        parts, scores = basis @ flat.reshape(-1, 4), np.zeros(len(groups), np.float32)
        for rows, block, own in zip(members, blocks, parts.T[1:], strict=True):
            scores[rows] = (block @ (parts[:, 0] + own).astype(np.float32)).clip(-60, 60)
        odds, wanted = np.exp(scores), np.exp(SOFTNESS * scores[right])
        all_odds, all_wanted = 1.0 + np.add.reduceat(odds, starts), np.bincount(owner, wanted, len(usable))
        all_wanted[all_wanted == 0] = 1  # none is wanted, whose score is 0
        errors = odds * np.repeat((counts / all_odds).astype(np.float32), sizes)
        errors[right] -= wanted * (counts / all_wanted)[owner]
        slopes = np.column_stack([errors[rows] @ block for rows, block in zip(members, blocks, strict=True)])
        value = counts @ (np.log(all_odds) - np.log(all_wanted) / SOFTNESS) + (penalties * parts**2).sum() / 2
        return value, (basis.T @ (np.column_stack([slopes.sum(axis=1), slopes]) + penalties * parts)).ravel()

    best = minimize(loss, np.zeros(4 * len(spread)), jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
    parts = basis @ best.x.reshape(-1, 4)
    found = (parts[:, :1] + parts[:, 1:]) / spread[:, None]
    found[0] -= centre @ found
    return {name: tuple(row) for name, row in zip(given[0], found.round(3).tolist(), strict=True)}


def _with_network(model: Model, some: Sequence[Example]) -> Model:
    lessons = []
    for it in some:
        scores = TRUST * np.log(model.probabilities(it.features) + 1e-12)
        if it.answers[best := np.argsort(-scores)[:CONTENDERS]].any():
            rows = np.array(list(inputs(it.features).values()), np.float32).T[best]
            lessons.append(Lesson(rows, scores[best], it.answers[best], it.weight))
    into, out = (values.astype(float).round(3).tolist() for values in network(lessons, SOFTNESS))
    return msgspec.structs.replace(model, hidden=dict(zip(model.weights, into, strict=True)), output=out)


def _model(some: Sequence[Example], quiet: float) -> Model:
    """With the lowest price that keeps the mean block within MEAN_BLOCK, and the bar that keeps that share `quiet`."""
    fitted = _with_network(Model(0, 0, weights(some)), some)
    whole = [it for it in some if it.whole]
    predicted = [fitted.probabilities(it.features) for it in whole]
    answerable = np.array([bool(it.question.answer) for it in whole])
    for price in np.geomspace(0.01, 0.2, 150).tolist():
        chosen = [
            (it.features["chars"], p, by_worth(p, it.features["chars"], price))
            for it, p in zip(whole, predicted, strict=True)
        ]
        chances = np.array([p[taken].sum() for _, p, taken in chosen])
        sizes = np.array([(chars[taken] + LABEL_CHARS).sum() for chars, _, taken in chosen])
        bar = float(np.quantile(chances[~answerable], quiet))
        if (np.minimum(sizes, FULL.block) * (chances >= bar))[answerable].mean() <= MEAN_BLOCK:
            break
    return msgspec.structs.replace(fitted, price=round(price, 4), bar=round(bar, 3))


def _in_small(small: Iterable[tuple[Branch, list[Question]]], load: Load, family: str) -> Iterator[Example]:
    for branch, questions in small:
        with closing(Library(load, branch)) as library:
            library.embedding.start()
            library.complete()
            yield from _asked(library, family, questions, whole=False)


def _asked(library: Library, family: str, questions: Sequence[Question], *, whole: bool) -> Iterator[Example]:
    for question in questions:
        query = parse(question.prompt, library.embedding)
        if query.subject and (found := candidates(survey(query, scopes(library, everything=True)))).passages:
            answers = np.array([question.answered_by(passage.text) for passage in found.passages])
            yield Example(family, question, whole, found.features, answers)


def _slices(history: History) -> Iterator[tuple[Branch, list[Question]]]:
    """From one to eight turns, half of them without their tool calls, and some questions that they answer or not."""
    chance, sessions = random.Random(history.name), [read_branch(str(file)).entries for file in history.files]
    for _ in range(SLICES):
        entries = chance.choice(sessions)
        starts = [nth for nth, entry in enumerate(entries) if entry.role == "user"]
        turns = list(pairwise([*starts, len(entries)]))[chance.randrange(max(1, len(starts))) :][
            : chance.choice([1, 2, 4, 8])
        ]
        talk = chance.random() < 0.5
        kept = [
            it
            for start, end in turns
            for it in entries[start:end]
            if it.role == "user" or (it.ends_turn if talk else it.role)
        ]
        branch = Branch()
        for entry in kept[:200]:
            branch.receive([msgspec.structs.replace(entry, parent_id=branch.leaf)])
            branch.move(entry.id)
        text = "\n".join(entry.text for entry in branch.entries)
        sorts = [
            [it for it in history.questions if it.answered_by(text)],
            [it for it in history.questions if not it.answer],
        ]
        count = min(SLICE_QUESTIONS, *map(len, sorts))
        if count:
            yield branch, chance.sample(sorts[0], count) + chance.sample(sorts[1], (count + 1) // 2)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """Fit the ranker on the questions in FOLDER, and on ours about the same histories."""
    write(fit([*invented_examples(), *(example for history in histories(folder) for example in examples(history))]))
    click.echo(f"Wrote {FITTED}")


def write(ranker: Ranker) -> None:
    text = msgspec.json.format(msgspec.json.encode(ranker), indent=1).decode()
    FITTED.write_text(re.sub(r"\[[^]]*\]", lambda row: "".join(row[0].split()), text) + "\n", "utf-8")


if __name__ == "__main__":
    main()
