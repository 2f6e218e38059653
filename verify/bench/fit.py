"""Fits the ranker on every question that there is, and writes recall/fitted.json."""

import random
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import click
import msgspec
import numpy as np
from scipy.optimize import minimize

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.reader import read_branch
from pi_session_memory.index.library import Library
from pi_session_memory.memory.limits import FULL
from pi_session_memory.recall.candidates import group_of, survey
from pi_session_memory.recall.features import Columns, Numbers, candidates
from pi_session_memory.recall.packing import LABEL_CHARS, by_worth
from pi_session_memory.recall.pipeline import scopes
from pi_session_memory.recall.query import parse
from pi_session_memory.recall.ranker import FITTED, Model, Ranker, Weights, has_vectors, inputs
from verify.bench.histories import History, Question, histories, loader

SHARED_PENALTY = 10.0  # on the square of a weight that the groups share, for inputs scaled to one
OWN_PENALTY = 60.0  # on that of a group's departure from it
SOFTNESS = 0.5  # below 1, so that every passage which answers is raised, and not only the best
SLICES = 25  # short runs of turns from each history, so that the ranker knows small histories too
SLICE_QUESTIONS = 4  # of each sort, answerable and not
SLICE_WEIGHT = 0.25
MEAN_BLOCK = 2_900  # characters for an answerable question, which sets the price; what comes along adds a little
QUIET = 0.83  # of the prompts that need nothing, which sets the bar


class Example(msgspec.Struct, frozen=True):
    family: str
    question: Question
    whole: bool  # whether it was put to the whole history, or to a slice
    features: Columns
    answers: Numbers  # which candidates hold an answer


def examples(history: History) -> Iterator[Example]:
    """Each question with the embedder and without it."""
    slices = list(_slices(history))
    for vectors in (True, False):
        with history.library(vectors=vectors) as library:
            language = library.embedding.wanted
            yield from _asked(library, history.family, history.questions, whole=True)
        for branch, questions in slices:
            with closing(Library(loader(language, vectors=vectors), branch)) as library:
                library.embedding.start()
                library.complete()
                yield from _asked(library, history.family, questions, whole=False)


def fit(some: Sequence[Example]) -> Ranker:
    return Ranker(*(_model([it for it in some if has_vectors(it.features) == wanted]) for wanted in (True, False)))


def weights(some: Sequence[Example]) -> Weights:
    """Raises the probability of the passages that answer, or of none where nothing should be recalled."""
    usable = [it for it in some if it.answers.any() or not it.question.answer]
    given = [inputs(it.features) for it in usable]
    matrix = np.concatenate([np.array(list(one.values()), np.float32).T for one in given])
    centre, spread = matrix.mean(axis=0), matrix.std(axis=0)
    varies = spread > 1e-4
    centre, spread = np.where(varies, centre, 0), np.where(varies, spread, np.inf)
    spread[0] = 0.1  # the bias, which is hardly penalised
    matrix = (matrix - centre) / spread
    groups = np.eye(3, dtype=np.float32)[np.concatenate([group_of(it.features["kind"]) for it in usable])]
    sizes = [len(it.answers) for it in usable]
    starts, owner = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(usable)), sizes)
    answers = np.concatenate([it.answers for it in usable])
    counts = np.array([1.0 if it.whole else SLICE_WEIGHT for it in usable])
    penalties = np.array([SHARED_PENALTY, *[OWN_PENALTY] * 3])

    def loss(flat: Numbers) -> tuple[float, Numbers]:
        parts = flat.reshape(-1, 4)
        scores = (
            np.vecdot(matrix @ (parts[:, :1] + parts[:, 1:]).astype(np.float32), groups).astype(float).clip(-80, 80)
        )
        odds, wanted = np.exp(scores), np.exp(SOFTNESS * scores) * answers
        all_odds, all_wanted = 1 + np.add.reduceat(odds, starts), np.add.reduceat(wanted, starts)
        all_wanted[all_wanted == 0] = 1  # none is wanted, whose score is 0
        errors = counts[owner] * (odds / all_odds[owner] - wanted / all_wanted[owner])
        slopes = matrix.T @ (groups * errors[:, None].astype(np.float32))
        value = counts @ (np.log(all_odds) - np.log(all_wanted) / SOFTNESS) + (penalties * parts**2).sum() / 2
        return value, (np.column_stack([slopes.sum(axis=1), slopes]) + penalties * parts).ravel()

    parts = minimize(
        loss, np.zeros(4 * matrix.shape[1]), jac=True, method="L-BFGS-B", options={"maxiter": 150}
    ).x.reshape(-1, 4)
    found = (parts[:, :1] + parts[:, 1:]) / spread[:, None]
    found[0] -= centre @ found
    return {name: tuple(row) for name, row in zip(given[0], found.round(3).tolist(), strict=True)}


def _model(some: Sequence[Example]) -> Model:
    """With the lowest price that keeps the mean block within MEAN_BLOCK, and the bar that keeps QUIET."""
    fitted = weights(some)
    whole = [it for it in some if it.whole]
    predicted = [Model(0, 0, fitted).probabilities(it.features) for it in whole]
    answerable = np.array([bool(it.question.answer) for it in whole])
    for price in np.geomspace(0.002, 0.5, 80).tolist():
        chosen = [
            (it.features["chars"], p, by_worth(p, it.features["chars"], price))
            for it, p in zip(whole, predicted, strict=True)
        ]
        chances = np.array([p[taken].sum() for _, p, taken in chosen])
        sizes = np.array([(chars[taken] + LABEL_CHARS).sum() for chars, _, taken in chosen])
        bar = float(np.quantile(chances[~answerable], QUIET))
        if (np.minimum(sizes, FULL.block) * (chances >= bar))[answerable].mean() <= MEAN_BLOCK:
            break
    return Model(round(price, 4), round(bar, 3), fitted)


def _asked(library: Library, family: str, questions: Sequence[Question], *, whole: bool) -> Iterator[Example]:
    for question in questions:
        query = parse(question.prompt, library.embedding)
        if query.subject and (found := candidates(survey(query, scopes(library, everything=True)))).passages:
            answers = np.array([bool(question.answer) and question.answered_by(it.text) for it in found.passages])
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
    write(fit([example for history in histories(folder) for example in examples(history)]))
    click.echo(f"Wrote {FITTED}")


def write(ranker: Ranker) -> None:
    text = msgspec.json.format(msgspec.json.encode(ranker), indent=1).decode()
    FITTED.write_text(re.sub(r"\[[^]]*\]", lambda row: "".join(row[0].split()), text) + "\n", "utf-8")


if __name__ == "__main__":
    main()
