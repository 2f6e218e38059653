"""Fits the ranker's small network, which corrects the order that the weighted sum gives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pi_session_memory.recall.features import Numbers

UNITS = 32
EPOCHS = 30
BATCH = 48  # questions
DROPOUT = 0.2  # of the inputs
STEP = 0.003
DECAY = 0.5
AVERAGED = 100  # about so many of the last steps


class Lesson(NamedTuple):
    """One question's best candidates."""

    inputs: Numbers  # a row for each; the first column is all ones
    scores: Numbers  # that the network adds to
    answers: Numbers
    weight: float


def network(lessons: Sequence[Lesson], softness: float) -> tuple[Numbers, Numbers]:
    """The weights into the hidden units and out of them. Adam, with a fixed seed."""
    every = np.concatenate([it.inputs for it in lessons])
    centre = np.append(0, every.mean(axis=0)[1:]).astype(np.float32)
    spread = np.maximum(every.std(axis=0), abs(every - centre).max(axis=0) / 4)  # a rare flag must not shout
    spread[spread < 1e-3] = np.inf
    spread[0], chance = 1, np.random.default_rng(0)
    scaled = [it._replace(inputs=(it.inputs - centre) / spread) for it in lessons]
    # The last row holds the weights out.
    weights = (chance.standard_normal((len(centre) + 1, UNITS)) / np.sqrt(3 * len(centre))).astype(np.float32)
    weights[-1] /= 10
    average, trend, size = weights.copy(), np.zeros_like(weights), np.zeros_like(weights)
    order = np.concatenate([chance.permutation(len(lessons)) for _ in range(EPOCHS)])
    for step, start in enumerate(range(0, len(order), BATCH), 1):
        slopes = _slopes(weights, [scaled[nth] for nth in order[start : start + BATCH]], softness, chance)
        trend += 0.1 * (slopes - trend)
        size += 0.01 * (slopes**2 - size)
        weights -= STEP * (trend / (1 - 0.9**step) / (np.sqrt(size / (1 - 0.99**step)) + 1e-8) + DECAY * weights)
        average += (weights - average) / AVERAGED
    into = average[:-1] / spread[:, None]
    into[0] -= centre @ into
    return into, average[-1]


def _slopes(weights: Numbers, batch: Sequence[Lesson], softness: float, chance: np.random.Generator) -> Numbers:
    inputs, scores, answers = (np.concatenate(column) for column in list(zip(*batch, strict=True))[:3])
    inputs[:, 1:] *= (chance.random(inputs[:, 1:].shape, np.float32) > DROPOUT) / np.float32(1 - DROPOUT)
    owner = np.repeat(np.arange(len(batch)), [len(it.scores) for it in batch])
    hidden = np.maximum(inputs @ weights[:-1], 0)
    odds = np.exp(scores + hidden @ weights[-1], dtype=float)
    wanted = odds**softness * answers
    errors = odds / np.bincount(owner, odds)[owner] - wanted / np.bincount(owner, wanted)[owner]
    errors = (errors * np.array([it.weight for it in batch])[owner]).astype(np.float32)
    return np.vstack([inputs.T @ (np.outer(errors, weights[-1]) * (hidden > 0)), errors @ hidden])
