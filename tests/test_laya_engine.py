"""Our engine against stock Laya, on the small stand-in."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from small_laya import build_small

from pi_session_memory.errors import LimitError
from pi_session_memory.models.checkpoint import MANIFEST
from pi_session_memory.notes.gates.questions import Keep, Reflect, Select, Supersede
from pi_session_memory.notes.gates.wording import pieces
from verify.bench.engine import Stock, agreement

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
    return list(map(Stock(folder).reader(), QUESTIONS))


def engine(folder):
    from pi_session_memory.notes.gates.engine import Engine

    return Engine(folder)


def assert_close(readings, expected, tolerance):
    for ours, theirs in zip(readings, expected, strict=True):
        assert np.linalg.norm(ours.hidden - theirs.hidden) <= tolerance * np.linalg.norm(theirs.hidden)
        assert ours.answer == pytest.approx(theirs.answer, abs=tolerance / 5)


@pytest.mark.parametrize(("kernel", "tolerance"), [("plain", 1e-4), ("fp16", 1e-4), ("bf16", 0.05)])
def test_each_kernel_reads_what_stock_laya_reads(folder, stock, monkeypatch, kernel, tolerance):
    from pi_session_memory.models import linear

    order = ["plain", "fp16", "bf16"]
    if order.index(kernel) > order.index(linear.kernel()):
        pytest.skip(f"this CPU has no {kernel} kernel")
    monkeypatch.setattr("pi_session_memory.models.network.kernel", lambda: kernel)
    assert_close(map(engine(folder).read, QUESTIONS), stock, tolerance)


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
