"""When a readout is trusted, and where its threshold lies."""

import numpy as np
import pytest

from pi_session_memory.notes.gates.calibration import examples
from pi_session_memory.notes.gates.features import Reading, verdict
from pi_session_memory.notes.gates.fitting import AIMS, Example, fit_readout
from pi_session_memory.notes.gates.questions import Supersede

AIM = AIMS["supersede"]


def sample(signal, count, seed=0):
    labels = np.arange(count) % 2 == 0
    rows = np.random.default_rng(seed).normal(size=(count, 100)) + signal * labels[:, None]
    return [Example(Supersede(f"old {n}", "new"), bool(label), n % 5 == 0) for n, label in enumerate(labels)], rows


def test_features_that_say_nothing_are_not_trusted():
    assert not fit_readout(AIM, *sample(0, 500)).trusted


def test_the_threshold_keeps_its_precision_on_new_questions_at_the_base_rate():
    readout = fit_readout(AIM, *sample(0.3, 900))
    new, rows = sample(0.3, 6000, seed=1)
    accepted = np.array([verdict(readout, new[0].question, Reading(row[0], row[1:])).accepted for row in rows])
    labels = np.array([example.label for example in new])
    right, wrong = accepted[labels].mean() * AIM.base_rate, accepted[~labels].mean() * (1 - AIM.base_rate)
    assert readout.trusted
    assert right / (right + wrong) >= AIM.precision - 0.03


def test_held_out_examples_decide_nothing():
    labelled, rows = sample(0.3, 300)
    flipped = [Example(one.question, one.label != one.held_out, one.held_out) for one in labelled]
    first, second = fit_readout(AIM, labelled, rows), fit_readout(AIM, flipped, rows)
    assert (first.weights, first.threshold, first.trusted) == (second.weights, second.threshold, second.trusted)
    assert first.tested.auc == pytest.approx(1 - second.tested.auc)


@pytest.mark.parametrize(("gate", "least"), [("keep", 300), ("supersede", 300), ("reflect", 100), ("select", 100)])
def test_each_gate_has_enough_distinct_examples_of_both_labels_in_both_splits(gate, least):
    found = list(examples(gate))
    assert len({one.question for one in found}) == len(found) >= least
    assert len({(one.label, one.held_out) for one in found}) == 4
