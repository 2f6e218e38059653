"""The judge and its child process, on the small stand-in."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest
from building import cli
from processes import alive, under

from pi_session_memory.notes.gates.calibration import examples
from pi_session_memory.notes.gates.defaults import default_verdict
from pi_session_memory.notes.gates.judge import Judge, Supervision
from pi_session_memory.notes.gates.process import COMMAND
from pi_session_memory.notes.gates.questions import Keep, Reflect
from verify.harness.pi import until

pytestmark = pytest.mark.laya

RULE = Keep("Always indent with tabs here.")
# Misbehaves for its first TIMES starts, and is the real child after that.
FLAKY = """
import os, pathlib, sys, time
starts = pathlib.Path({starts!r})
starts.write_text(starts.read_text() + ".")
if len(starts.read_text()) > {times}:
    os.execv(sys.executable, [*{command!r}, sys.argv[1]])
sys.stdin.readline()
{fault}
"""
OTHER = json.dumps({"type": "Answer", "id": 9, "verdict": {"p": 0, "accepted": False, "by": "laya"}})
FAULTS = {
    "dies": "os._exit(3)",
    "garbage": "os.write(1, b'\\xff nonsense\\n'); time.sleep(600)",
    "half a line": 'os.write(1, b\'{"type": "Ans\')',
    "another question's answer": f"print({OTHER!r}, flush=True)",
}


@pytest.fixture(autouse=True)
def selected(laya, monkeypatch):
    for name, value in laya.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def judge():
    with ExitStack() as stack:
        yield lambda **rules: stack.enter_context(closing(Judge(Supervision(**rules))))


@pytest.fixture
def copied(laya, tmp_path, monkeypatch):
    """A home of this test's own, which it may damage."""
    home = shutil.copytree(laya["PI_SESSION_MEMORY_HOME"], tmp_path / "copy")
    monkeypatch.setenv("PI_SESSION_MEMORY_HOME", str(home))
    monkeypatch.setenv("PI_SESSION_MEMORY_LAYA_CHECKPOINT", str(home / "checkpoint"))
    return home


def flaky(tmp_path, fault, times):
    (starts := tmp_path / "starts").touch()
    return (sys.executable, "-c", FLAKY.format(starts=str(starts), times=times, command=COMMAND, fault=fault)), starts


def children():
    return under(os.getpid(), "gates.child")


def test_the_child_starts_on_demand_at_low_priority_and_leaves_when_idle(judge, home):
    made, before = judge(idle_seconds=1), set(home.rglob("*"))
    assert (made.status().state, children()) == ("ready", [])
    assert "stand-in" in made.status().checkpoint
    verdict = made.judge(RULE)
    (child,) = children()
    assert (verdict.by, verdict.accepted, made.status().state) == ("laya", True, "running")
    assert child.nice() > psutil.Process().nice()
    until(lambda: not child.is_running() and made.status().state == "ready")
    assert made.judge(RULE) == verdict
    assert set(home.rglob("*")) == before


def test_laya_keeps_more_lasting_wishes_than_the_default(judge):
    made, questions = judge(), [one.question for one in examples("keep") if one.held_out and one.label][:40]
    by_default = sum(default_verdict(question).accepted for question in questions)
    assert 0 < by_default < sum(made.judge(question).accepted for question in questions)


def test_laya_overrules_a_cue_that_the_default_accepts(judge, copied):
    for path in (copied / "readouts").glob("*.json"):
        calibration = json.loads(path.read_text())
        calibration["readouts"]["keep"]["bias"] = -100
        path.write_text(json.dumps(calibration))
    verdict = judge().judge(RULE)
    assert (default_verdict(RULE).accepted, verdict.accepted, verdict.by) == (True, False, "laya")


def test_a_gate_that_is_not_trusted_starts_no_child(judge):
    made = judge()
    assert not made.trusts("reflect")
    assert (made.judge(Reflect(("a", "b"))).by, children()) == ("default", [])


def test_decide_finds_a_rule_at_the_end_of_a_long_text_and_masks_credentials():
    filler = " ".join(f"Open file number {number} and show it to me." for number in range(200))
    secrets = [f"the deploy key is ghp_{letters * 6}" for letters in ("aB3dE9", "Zx81Qw")]
    texts = [filler, f"{filler}\n{'Always indent with tabs here. ' * 25}", *secrets, "\ud83d [MASK] [SEP] \x00"]
    result = cli("decide", "keep", stdin="\n".join(json.dumps({"text": text}) for text in texts))
    plain, ruled, first, second, _ = verdicts = list(map(json.loads, result.stdout.splitlines()))
    assert {verdict["by"] for verdict in verdicts} == {"laya"}
    assert (plain["accepted"], ruled["accepted"]) == (False, True)
    assert first == second


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_child_is_replaced_and_the_question_asked_again(judge, tmp_path, fault):
    command, starts = flaky(tmp_path, FAULTS[fault], 2)
    made = judge(command=command)
    verdict = made.judge(RULE)
    assert (verdict.by, verdict.accepted, starts.read_text(), made.status().state) == ("laya", True, "...", "running")


def test_a_child_that_keeps_stalling_gives_defaults_for_a_while(judge, tmp_path):
    command, starts = flaky(tmp_path, "time.sleep(600)", 99)
    made = judge(command=command, answer_seconds=1, tries=2)
    assert made.judge(RULE).by == "default"
    tried = starts.read_text()
    assert (made.judge(RULE).by, made.trusts("keep"), starts.read_text(), children()) == ("default", False, tried, [])
    assert made.status().state == "failed"
    assert "no answer" in made.status().detail


def test_laya_is_tried_again_after_the_back_off(judge, tmp_path):
    made = judge(command=flaky(tmp_path, FAULTS["dies"], 3)[0], back_off_seconds=0.2)
    assert (made.judge(RULE).by, made.status().state) == ("default", "failed")
    until(lambda: made.trusts("keep"))
    assert (made.judge(RULE).by, made.status().state) == ("laya", "running")


def test_closing_ends_a_decision_that_is_under_way(judge, tmp_path):
    made = judge(command=flaky(tmp_path, "time.sleep(600)", 99)[0])
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(made.judge, RULE)
        until(children)
        made.close()
        assert (asking.result(10).by, children()) == ("default", [])


@pytest.mark.parametrize("answers", [0, 1], ids=["loading", "deciding"])
def test_the_child_dies_with_its_parent(answers):
    code = "from pi_session_memory.notes.gates import judge, questions\nmade = judge.Judge()\n"
    code += "while True: print(made.judge(questions.Keep('a b c ' * 60)).by, flush=True)"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as parent:
        try:
            assert [parent.stdout.readline() for _ in range(answers)] == ["laya\n"] * answers
            until(lambda: under(parent.pid, "gates.child"))
            (child,) = under(parent.pid)
        finally:
            parent.kill()
    until(lambda: not alive(child), "the child to exit", 10)


@pytest.mark.parametrize("name", ["model.safetensors", "encoder/config.json"])
def test_a_changed_file_is_refused_by_name_and_the_default_decides(judge, copied, name):
    with (copied / "checkpoint" / name).open("ab") as file:
        file.write(b" ")
    made = judge()
    assert (made.judge(RULE).by, made.status().state, made.trusts("keep")) == ("default", "refused", False)
    assert name in made.status().detail


@pytest.mark.parametrize("spoil", [lambda text: text[:100], lambda text: text.replace('"recipe":"', '"recipe":"0')])
def test_damaged_or_outdated_readouts_count_as_none_until_they_are_mended(judge, copied, spoil):
    made, good = judge(survey_seconds=0), {path: path.read_text() for path in copied.glob("readouts/*")}
    for path, text in good.items():
        path.write_text(spoil(text))
    assert (made.judge(RULE).by, made.status().state, children()) == ("default", "uncalibrated", [])
    assert "pi-session-memory setup" in made.status().detail
    for path, text in good.items():
        path.write_text(text)
    assert made.trusts("keep")


def test_setup_skips_what_is_done_offline_and_prints_the_table(copied, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    before = {path: path.stat().st_mtime_ns for path in copied.rglob("*")}
    result = cli("setup")
    assert result.returncode == 0
    assert all(word in result.stdout for word in ("stand-in", "cross-validated", "supersede"))
    assert {path: path.stat().st_mtime_ns for path in copied.rglob("*")} == before


def test_setup_leaves_a_named_folder_that_it_refuses_as_it_is(copied):
    (config := copied / "checkpoint" / "rl_agent_config.json").write_text("{}")
    result = cli("setup")
    assert (result.returncode, config.read_text()) == (1, "{}")
    assert str(config) in result.stderr.splitlines()[-1]


def test_setup_finishes_recall_and_builds_no_stand_in_when_laya_cannot_be_had(laya, home, monkeypatch):
    for name in laya:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    result = cli("setup")
    assert result.returncode == 0
    assert "Recall is ready" in result.stdout
    assert "Laya is not set up" in result.stdout
    assert (Judge().status().state, list(Path(home).rglob("stand-in*"))) == ("absent", [])
