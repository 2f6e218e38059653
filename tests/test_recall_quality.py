"""A floor under the ranker, on an invented project with model-labelled questions that had no part in the fit."""

import json
from pathlib import Path
from statistics import mean

import msgspec
import pytest
from building import Session
from recalling import block, english, library_of  # noqa: F401

from pi_session_memory.recall.ranker import Ranker, fitted
from verify.bench.histories import Question
from verify.checks.conversations import Case, Turn

PROJECT = json.loads((Path(__file__).parent / "fixtures" / "small_project.json").read_text())
QUESTIONS = msgspec.convert(PROJECT["questions"], list[Question])
LIMIT = 1_200  # the history is small, so a whole block would hold much of it by chance


@pytest.fixture
def library(library_of, embedder_folder):  # noqa: F811
    sessions = msgspec.convert(PROJECT["sessions"], list[list[Turn]])
    stored = [Case("", "", turns, "", filler=False).session(f"s{nth}") for nth, turns in enumerate(sessions)]
    return library_of(Session("new"), *stored, embedder=english())


def scores(library, ranker):
    blocks = [(it, block(library, it.prompt, limit=LIMIT, ranker=ranker)) for it in QUESTIONS]
    recall = mean(it.answered_by(text) for it, text in blocks if it.answer)
    return recall, mean(not text for it, text in blocks if not it.answer)


def test_the_fitted_ranker_finds_answers_and_stays_quiet(library):
    recall, quiet = scores(library, fitted())
    print(recall, quiet)
    assert recall >= 0.7
    assert quiet >= 0.7


def test_a_ranker_whose_weights_are_mixed_up_is_under_the_floor(library):
    model = fitted().with_vectors
    rows = list(model.weights.values())
    mixed = msgspec.structs.replace(model, weights=dict(zip(model.weights, [*rows[:1], *rows[:0:-1]], strict=True)))
    assert min(scores(library, Ranker(mixed, mixed))) < 0.7
