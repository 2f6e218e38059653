"""Fits recall's weights to a question set. `python -m verify.bench.recall_fit FOLDER` prints them."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import msgspec
import numpy as np
from numpy.typing import NDArray

from pi_session_memory.index.index import Index
from pi_session_memory.index.table import Flags
from pi_session_memory.models.embedder import load_embedder
from pi_session_memory.recall import quiet
from pi_session_memory.recall.prompt import parse_prompt
from pi_session_memory.recall.query import Tuning
from pi_session_memory.recall.ranking import Weights, match
from verify.bench.recall_data import Asked, Question, load

RANKING_PENALTY = 0.01  # on the square of each weight, in standard deviations of its feature
BAR_PENALTY = 0.002
WINDOWS = (3, 30)  # entries on each side: cut-outs that stand for short sessions
# What all needless blocks cost together, against 1 for all missed ones. Terms alone gain no recall from a lower cost.
NEEDLESS_WITH_VECTORS, NEEDLESS_TERMS_ONLY = 0.15, 0.35
STEPS = 40

Matrix = NDArray[np.float64]


class Examples(msgspec.Struct, frozen=True):
    """What one session contributes."""

    rankings: list[tuple[Matrix, Flags]]  # each row's features, and whether it holds the answer
    with_vectors: list[tuple[list[float], bool]]  # a prompt's evidence, and whether to speak
    terms_only: list[tuple[list[float], bool]]


def examples(session: Asked) -> Examples:
    found, chance, table = Examples([], [], []), random.Random(session.name), session.index.table
    texts = [table.words(row) for row in range(len(table))]
    for question in session.questions:
        answers = np.array([question.answered_by(text) for text in texts])
        if answers.any():
            features = match(session.index, parse_prompt(question.prompt), np.ones(len(table), np.bool_)).features
            found.rankings.append(
                (np.stack([features[name] for name in Weights.__struct_fields__], 1).astype(float), answers)
            )
        centre = table.position[chance.choice(np.flatnonzero(answers).tolist() or range(len(table)))]
        views = [np.ones(len(table), np.bool_), *(abs(table.position - centre) <= width for width in WINDOWS)]
        found.with_vectors.extend(_evidence(session.index, question, views))
        found.terms_only.extend(_evidence(session.terms_only, question, views))
    return found


def fit(sessions: Sequence[Examples]) -> Tuning:
    return Tuning(
        Weights(*_fit_ranking([ranking for session in sessions for ranking in session.rankings])),
        quiet.Bar(
            *_fit_bar([example for session in sessions for example in session.with_vectors], NEEDLESS_WITH_VECTORS)
        ),
        quiet.Bar(*_fit_bar([example for session in sessions for example in session.terms_only], NEEDLESS_TERMS_ONLY)),
    )


def _evidence(index: Index, question: Question, views: list[Flags]) -> Iterator[tuple[list[float], bool]]:
    query = parse_prompt(question.prompt)
    for visible in views if query.subject else ():
        evidence = quiet.evidence(query, match(index, query, visible))
        yield [float(evidence[name]) for name in quiet.Bar.__struct_fields__], bool(question.answer)


def _fit_ranking(rankings: Sequence[tuple[Matrix, Flags]]) -> list[float]:
    """Newton's method on the chance that a softmax over a session's rows picks one with the answer."""
    penalty = RANKING_PENALTY * np.concatenate([features for features, _ in rankings]).var(axis=0)
    weights = np.zeros(len(penalty))
    for _ in range(STEPS):
        slope, curve = penalty * weights, np.diag(penalty + 1e-9)
        for features, answers in rankings:
            scores = features @ weights
            chances = _softmax(scores)
            expected = chances @ features
            slope = slope + (expected - _softmax(scores[answers]) @ features[answers]) / len(rankings)
            curve = curve + ((features.T * chances) @ features - np.outer(expected, expected)) / len(rankings)
        weights -= np.linalg.solve(curve, slope) / 4
    return [round(weight, 2) for weight in weights.tolist()]


def _fit_bar(examples: Sequence[tuple[list[float], bool]], needless: float) -> list[float]:
    """Newton's method on a logistic model."""
    evidence, speak = np.array([values for values, _ in examples]), np.array([speak for _, speak in examples])
    costs = np.where(speak, 1 / speak.sum(), needless / max(1, (~speak).sum()))
    penalty = BAR_PENALTY * evidence.var(axis=0) + 1e-9
    weights = np.zeros(len(penalty))
    for _ in range(STEPS):
        chances = 1 / (1 + np.exp(-evidence @ weights))
        curve = (evidence.T * (costs * chances * (1 - chances))) @ evidence + np.diag(penalty)
        weights -= np.linalg.solve(curve, (costs * (chances - speak)) @ evidence + penalty * weights)
    return [round(weight, 2) for weight in weights.tolist()]


def _softmax(scores: Matrix) -> Matrix:
    odds: Matrix = np.exp(scores - scores.max())
    return odds / float(odds.sum())


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """Print the weights for ranking.py and quiet.py, fitted to every question in FOLDER."""
    tuning = fit([examples(session) for session in load(folder, load_embedder("english", download=True))])
    for name, value in msgspec.structs.asdict(tuning).items():
        click.echo(f"{name}: {value}")


if __name__ == "__main__":
    main()
