"""When a readout is trusted, where its threshold lies, and when it lapses."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pi_session_memory
from pi_session_memory.notes.gates.calibration import examples
from pi_session_memory.notes.gates.features import Reading, features, verdict
from pi_session_memory.notes.gates.fitting import AIMS, fit_readout
from pi_session_memory.notes.gates.questions import Keep, Supersede
from pi_session_memory.notes.gates.readouts import Example, recipe

AIM = AIMS["supersede"]


def sample(signal, count, seed=0):
    labels = np.arange(count) % 2 == 0
    rows = np.random.default_rng(seed).normal(size=(count, 100)) + signal * labels[:, None]
    rows[:, 1] = 0  # the default never accepts
    return [Example(Supersede(f"old {n}", "new"), bool(label), n % 5 == 0) for n, label in enumerate(labels)], rows


def test_features_that_say_nothing_are_not_trusted():
    assert not fit_readout(AIM, *sample(0, 500)).trusted


def test_the_threshold_keeps_its_precision_on_new_questions_at_the_base_rate():
    readout = fit_readout(AIM, *sample(0.3, 900))
    new, rows = sample(0.3, 6000, seed=1)
    accepted = np.array([verdict(readout, new[0].question, Reading(row[0], row[2:])).accepted for row in rows])
    labels = np.array([example.label for example in new])
    right, wrong = accepted[labels].mean() * AIM.base_rate, accepted[~labels].mean() * (1 - AIM.base_rate)
    assert readout.trusted
    assert right / (right + wrong) >= AIM.precision - 0.03


def test_a_cue_raises_the_odds_and_laya_overrules_it_both_ways():
    labelled, rows = sample(0.5, 600)
    cued = [Keep("Never push to main." if one.label and n % 3 else f"order {n}") for n, one in enumerate(labelled)]
    rows = np.array([features(question, Reading(row[0], row[2:])) for question, row in zip(cued, rows, strict=True)])
    readout = fit_readout(AIMS["keep"], labelled, rows)

    def judged(text, state):
        return verdict(readout, Keep(text), Reading(state, np.full(98, state)))

    assert judged("Never push.", 0.25).p > judged("Push.", 0.25).p
    assert (judged("Never push.", -0.5).accepted, judged("Push.", 1).accepted) == (False, True)


@pytest.mark.parametrize(
    ("name", "old", "new", "lapses"),
    [
        ("notes/gates/examples/select.jsonl", "true", "false", True),
        ("notes/gates/wording.py", "one-off", "passing", True),
        ("notes/gates/wording.py", "Update: ", "Later: ", True),
        ("notes/gates/engine.py", ".mean(0)", ".sum(0)", True),
        ("notes/gates/features.py", "_DEPTHS = (", "_DEPTHS = (0.1, ", True),
        ("notes/gates/fitting.py", "_FOLDS = ", "_FOLDS = 1 + ", True),
        ("notes/gates/defaults.py", "0.7", "0.6", True),
        ("text/lasting.py", "going forward", "henceforth", True),
        ("notes/gates/fitting.py", "\nimport", "\n# A comment.\n\nimport", False),
        ("notes/gates/fitting.py", '    """', '    """Reworded. ', False),
    ],
)
def test_readouts_lapse_with_what_they_depend_on_and_not_with_its_comments(tmp_path, name, old, new, lapses):
    path = shutil.copytree(Path(pi_session_memory.__file__).parent, tmp_path / "pi_session_memory") / name
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8")
    code = "from pi_session_memory.notes.gates.readouts import recipe; print(recipe())"
    changed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip()
    assert (changed != recipe()) == lapses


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
