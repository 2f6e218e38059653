"""Our engine against stock Laya, on the small stand-in."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from small_laya import build_small

from pi_session_memory.errors import LimitError
from pi_session_memory.models.checkpoint import MANIFEST, WEIGHTS, Checkpoint
from pi_session_memory.notes.gates import readouts
from pi_session_memory.notes.gates.questions import Keep, Reflect, Select, Supersede
from pi_session_memory.notes.gates.stock import Stock
from pi_session_memory.notes.gates.wording import pieces
from verify.bench.engine import agreement

pytestmark = pytest.mark.laya

QUESTIONS = [
    Keep("never touch the generated folder"),
    Keep(" ".join(f"step {number} failed," for number in range(110))),  # far longer than the attention window
    Supersede("use port 7001", "7001 is taken [MASK], use 7450"),
    Reflect(("缓存目录改到 /srv/tmp", "the disk is full", "🙂")),
    Select("jest needs --runInBand", "run the tests\nwhy are six failing"),
]


@pytest.fixture(scope="module")
def folder(laya):
    return Path(laya["PI_SESSION_MEMORY_LAYA_CHECKPOINT"])


@pytest.fixture(scope="module")
def stock(folder):
    return [reference.reading for reference in map(Stock(folder).reader(), QUESTIONS)]


def engine(folder, kernel=None):
    from pi_session_memory.notes.gates.engine import Engine

    return Engine(folder, kernel)


def assert_close(readings, expected, tolerance):
    for ours, theirs in zip(readings, expected, strict=True):
        assert np.linalg.norm(ours.hidden - theirs.hidden) <= tolerance * np.linalg.norm(theirs.hidden)
        assert ours.answer == pytest.approx(theirs.answer, abs=tolerance / 5)


@pytest.mark.parametrize(("kernel", "tolerance"), [("plain", 1e-4), ("fp16", 1e-4), ("mixed", 0.05), ("bf16", 0.05)])
def test_each_kernel_reads_what_stock_laya_reads(folder, stock, kernel, tolerance):
    need(kernel)
    assert_close(map(engine(folder, kernel).read, QUESTIONS), stock, tolerance)


def need(kernel):
    from pi_session_memory.models.linear import kernels

    if kernel not in kernels():
        pytest.skip(f"this CPU has no {kernel} kernel")


def with_head(folder, copy, gain, temperature):
    """The checkpoint with `gain` times its logits, and a temperature of its own for yes/no questions."""
    from safetensors.torch import load_file, save_file

    shutil.copytree(folder, copy)
    weights = load_file(folder / WEIGHTS)
    last = max(name for name in weights if name.startswith("scorer.") and name.endswith("weight"))
    save_file(weights | {last: weights[last] * gain}, copy / WEIGHTS)
    config = json.loads((copy / "rl_agent_config.json").read_text())
    (copy / "rl_agent_config.json").write_text(json.dumps(config | {"temperature_by_options": {"noul:2": temperature}}))
    return Checkpoint(copy, "stand-in with another head", {WEIGHTS: str(gain)})


@pytest.mark.parametrize(("gain", "rounds"), [(1, True), (2000, False)])
def test_setup_takes_the_rounding_kernel_only_for_a_head_that_bears_it(folder, tmp_path, monkeypatch, gain, rounds):
    from pi_session_memory.notes.gates import kernels

    need("bf16")
    monkeypatch.setattr(kernels, "PROBES", 60)
    readouts.folder().mkdir(parents=True)
    checkpoint = with_head(folder, tmp_path / "copy", gain, temperature=1.98)
    assert kernels.chosen(checkpoint) == "fp16"  # until it has been measured
    choice = kernels.choose(checkpoint)
    assert kernels.chosen(checkpoint) == choice.kernel == ("bf16" if rounds else "fp16")
    assert choice.gap.probability <= (0.05 if rounds else 0.002)
    shutil.rmtree(checkpoint.folder)
    assert kernels.choose(checkpoint) == choice
    monkeypatch.setattr("pi_session_memory.models.linear.kernels", lambda: ["plain"])
    assert kernels.chosen(checkpoint) == "plain"  # as when an image moves to another CPU


def test_verdicts_agree_with_stock_laya(laya, monkeypatch):
    for name, value in laya.items():
        monkeypatch.setenv(name, value)
    assert agreement(40).holds


def test_a_config_that_transformers_5_wrote_is_read_the_same(folder, tmp_path):
    from transformers import AutoConfig

    copy = shutil.copytree(folder, tmp_path / "copy")
    AutoConfig.from_pretrained(folder / "encoder").save_pretrained(copy / "encoder")
    assert "global_rope_theta" not in json.loads((copy / "encoder" / "config.json").read_text())
    assert_close(map(engine(copy).read, QUESTIONS), map(engine(folder).read, QUESTIONS), 1e-6)


def test_questions_that_share_a_pass_are_read_as_they_are_alone(folder):
    made, questions = engine(folder), [*QUESTIONS, *(Keep(f"use {word}") for word in ("red", "blue", "green"))]
    together = dict(made.read_all(questions))
    assert_close([together[place] for place in range(len(questions))], map(made.read, questions), 0.02)


def test_text_is_never_cut_and_any_piece_fits(folder):
    made, dense = engine(folder), "".join(map(chr, range(0x10300, 0x10300 + 300)))  # a token for each byte
    with pytest.raises(LimitError):
        made.read(Keep(dense))
    for question in (Supersede(dense, dense), Reflect((dense,) * 6)):
        assert np.isfinite(made.read(pieces(question)[0]).hidden).all()


def test_the_stand_in_is_the_same_bytes_everywhere(tmp_path):
    build_small(tmp_path)
    weights = json.loads((tmp_path / MANIFEST).read_text())["files"]["model.safetensors"]
    assert weights == "42129604bd7077e095454d3eea4d4dd568cc97c66c582c569ddb2b549026b32f"
