"""The gates without Laya, and how long text is put to it."""

import json
import subprocess
import sys

import pytest
from building import cli
from hypothesis import given, settings
from hypothesis import strategies as st

from pi_session_memory.notes.gates.defaults import default_verdict
from pi_session_memory.notes.gates.questions import Keep, Reflect, Select, Supersede, Verdict
from pi_session_memory.notes.gates.wording import PIECE_BYTES, pieces, pooled


@pytest.mark.parametrize(
    "text",
    [
        "NEVER push to main",
        "From now on, can you answer in German?",
        "Going forward the changelog is in French.",
        "ok and please always run the linter before you commit",
        "Add a health endpoint. Never cache its reply.",
        "Two things:\n- never log tokens",
        "fix it, but don’t ever merge without a review",
        "Never embed credentials in a URL.",
        "always pass --locked to cargo",
        "Always seed the generator.",
    ],
)
def test_a_plain_cue_is_kept(text):
    assert default_verdict(Keep(text)).accepted


@pytest.mark.parametrize(
    "text",
    [
        "",
        "commit first",
        "publish it",
        "never mind",
        "don't commit yet",
        "Use sudo. Only this time.",
        "should we always use pnpm?",
        "why do you never run the tests",
        "it always crashes on start",
        "never seen that error before",
        "it builds but never starts",
        "I clicked, and never received the mail",
        "make it dimmer, don't change the layout",
    ],
)
def test_a_one_off_order_a_question_or_a_complaint_is_not(text):
    assert not default_verdict(Keep(text)).accepted


def test_the_other_gates_hide_nothing_and_infer_nothing():
    assert not default_verdict(Supersede("use npm", "use pnpm, not npm")).accepted
    assert not default_verdict(Reflect(("a", "b"))).accepted
    assert default_verdict(Select("use npm", "hello")) == Verdict(0.5, True, "default")


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(["word", " ", ". ", "\n", "缓存", "。", "🙂", "x" * 500]), max_size=200))
def test_pieces_are_short_and_lose_no_text(parts):
    text = "".join(f"{part}{number}" if part.isalnum() else part for number, part in enumerate(parts))
    found = [piece.text for piece in pieces(Keep(text))]
    assert all(0 < len(piece.encode()) <= PIECE_BYTES for piece in found)
    assert "".join("".join(found).split()) == "".join(text.split())


def test_every_piece_of_a_note_meets_every_piece_of_its_rival():
    first, second, third, fourth = (f"{letter * 300}." for letter in "abcd")
    assert set(pieces(Supersede(f"{first} {second}", f"{third} {fourth}"))) == {
        Supersede(old, new) for old in (first, second) for new in (third, fourth)
    }


def test_the_likeliest_piece_decides_and_a_long_message_is_less_sure():
    verdicts = [Verdict(0.1, False, "laya"), Verdict(0.9, True, "laya"), Verdict(0.2, False, "laya")]
    assert pooled(Keep("a"), verdicts) == Verdict(pytest.approx(0.75), True, "laya")
    assert pooled(Keep("a"), verdicts[1:2]) == pooled(Supersede("a", "b"), verdicts) == verdicts[1]


def test_only_calibrating_imports_torch_or_a_solver():
    code = "import sys; from pi_session_memory.notes.gates import features, judge, readouts, setup\n"
    code += "judge.Judge().status(); readouts.recipe(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"torch", "laya", "transformers", "sklearn", "scipy"}.isdisjoint(loaded)


def test_decide_gives_defaults_and_no_warning_without_laya():
    result = cli("decide", "keep", stdin='\ufeff{"text": "Never push to main."}\r\n\n{"text": "publish it"}\n')
    kept, dropped = map(json.loads, result.stdout.splitlines())
    assert (kept["accepted"], dropped["accepted"], kept["by"], result.stderr) == (True, False, "default", "")
    assert kept["p"] > dropped["p"]


@pytest.mark.parametrize(
    ("line", "cause"), [({"old": "a"}, "line 1"), ({"old": "a" * 2001, "new": "b"}, "at most 2,000 characters")]
)
def test_decide_names_what_is_wrong_with_a_line(line, cause):
    result = cli("decide", "supersede", stdin=json.dumps(line))
    (message,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in message
