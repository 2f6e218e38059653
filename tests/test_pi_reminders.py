"""Reminders in real Pi, with real commands that fail."""

# ruff: noqa: F811  (imported fixtures)

import json
from itertools import pairwise

import pytest
from building import START, Session, alternates, cli, extends, in_turn, reminders
from test_pi_forgetting import CODEMODE
from test_pi_providers import MODELS, start  # noqa: F401
from test_reminders import DAY, ERROR, FIX, WHY, solve

from verify.harness.pi import until
from verify.harness.provider import Reply, text_of

SYNC = ("bash", {"command": "./ledger sync"})
RULE = "Never reorder the lines of accounts.csv."


@pytest.fixture(autouse=True)
def project(home):
    folder = home / "project"
    folder.mkdir()
    (folder / "accounts.csv").write_text("cash\n")
    (folder / "ledger").write_text(f'#!/bin/sh\n[ "$LEDGER_INIT" ] || {{ echo "{ERROR}"; exit 1; }}\necho synced\n')
    (folder / "ledger").chmod(0o700)
    return folder


@pytest.fixture
def past(home, project):
    """Saves a session in which the error was solved, and returns the id of the fix."""

    def save(provider="mock"):
        old = Session("old", start=START - DAY, cwd=project, provider=provider)
        _, call, _ = solve(old)
        old.turn(RULE)
        old.save(home / ".pi" / "agent" / "sessions" / "project")
        return old.ref(call)

    return save


def run(running, *replies, prompt="Carry on"):
    running.command("/memory search anything")  # waits for the index
    running.provider.script = in_turn(*replies)
    return running.prompt(prompt)


def roles(request, count):
    return [message["role"] for message in request.messages[-count:]]


def test_an_error_that_was_solved_before_a_compaction_brings_its_fix_once(pi):
    running = pi()
    solved = run(running, Reply(calls=[SYNC]), Reply(WHY, calls=[("bash", {"command": FIX})]))
    running.prompt("thanks")
    running.compact()
    last = run(running, Reply(calls=[SYNC]), Reply(calls=[SYNC]))
    (text,) = reminders(last)
    assert (reminders(solved), FIX in text, WHY in text) == ([], True, True)
    assert roles(last, 5) == ["assistant", "tool", "user", "assistant", "tool"]
    assert text_of(last.messages[-4]) == last.last == f"{ERROR}\n\n\nCommand exited with code 1"
    assert extends(last, running.provider.turns[-2])
    why = running.command("/memory why")
    assert (f"The last reminder:\n{text}" in why, "Its items" in why) == (True, True)
    assert '"stringValue":"reminder"' in cli("trace", running.session_file()).stdout.replace(" ", "")
    assert running.warnings == running.errors == []


def test_a_reminder_follows_all_parallel_results_and_is_anchored_at_the_failure(pi, past):
    past()
    running = pi()
    request = run(running, Reply(calls=[("read", {"path": "accounts.csv"}), SYNC, ("bash", {"command": "true"})]))
    (text,) = reminders(request)
    assert (FIX in text, RULE in text) == (True, True)
    assert roles(request, 5) == ["assistant", "tool", "tool", "tool", "user"]
    assert running.entries("projection")[-1]["data"]["anchorId"] == running.entry_id(ERROR)


@pytest.mark.parametrize(
    "code",
    [
        "await tools.bash({ command: './ledger sync' }).catch(() => {}); return 'over'",
        "return await tools.bash({ command: './ledger sync | tail -1' })",
    ],
    ids=["caught", "piped"],
)
def test_a_failure_and_a_fix_inside_scripts_count(pi, code):
    running = pi(**CODEMODE)
    failing, mended = (("codemode", {"code": it}) for it in (code, code.replace("./ledger sync", FIX)))
    run(running, Reply(calls=[failing]), Reply(calls=[mended]))
    running.new()
    (text,) = reminders(run(running, Reply(calls=[failing])))
    assert FIX in text


def test_time_that_another_extension_takes_does_not_count_against_the_worker(pi, past, tmp_path):
    past()
    slow = tmp_path / "slow.ts"
    busy = "for (const end = Date.now() + 900; Date.now() < end; );"
    slow.write_text(f"export default (pi) => pi.on('context', () => {{ {busy} }});")
    running = pi(extensions=[slow])
    (text,) = reminders(run(running, Reply(calls=[SYNC])))
    assert (FIX in text, running.warnings) == (True, [])


def test_a_reminder_joins_a_steering_message(pi, past, project):
    past()
    running = pi()
    running.command("/memory search anything")
    waiting = "touch began; until [ -e steered ]; do sleep 0.05; done; ./ledger sync"
    running.provider.script = in_turn(Reply(calls=[("bash", {"command": waiting})]))
    running.send("Carry on")
    until((project / "began").exists, "the command")
    running.steer("thanks")
    (project / "steered").touch()
    running.settle()
    request = running.provider.turns[-1]
    assert roles(request, 3) == ["assistant", "tool", "user"]
    assert (FIX in request.last, request.last.endswith("thanks"), alternates(request)) == (True, True, True)
    assert extends(running.prompt("ok"), request)


def test_the_prefix_holds_across_reminders_and_a_resume_in_the_anthropic_converter(start, provider, past):
    def blocks(request):
        """Without the cache's markers, which move, and the trailing item that only sets the effort."""
        messages = [it for it in request.body["messages"] if "output_config" not in it]
        parts = [(it["role"], part) for it in messages for part in it["content"]]
        return [(role, {**part, "cache_control": None}) for role, part in parts]

    past("anthropic")
    running = start("anthropic", MODELS["anthropic"])
    run(running, Reply("Syncing.", calls=[SYNC, SYNC]), Reply("Reading.", calls=[("read", {"path": "accounts.csv"})]))
    file = running.session_file()
    running.close()
    run(start("anthropic", MODELS["anthropic"], session=file), Reply("Again.", calls=[SYNC]))
    sent = list(map(blocks, provider.turns))
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(sent))
    assert [part["type"] for _, part in sent[1][-5:]] == [*["tool_use"] * 2, *["tool_result"] * 2, "text"]
    assert (json.dumps(sent[-1]).count(FIX), RULE in sent[2][-1][1]["text"]) == (1, True)


def test_a_reminder_leaves_when_its_fix_is_forgotten(pi, past):
    fix = past()
    running = pi()
    assert FIX in run(running, Reply(calls=[SYNC])).text
    running.command(f"/memory forget {fix}")
    assert "LEDGER_INIT" not in run(running, Reply(calls=[SYNC])).text + running.command("/memory why")


def test_another_provider_gets_no_reminder_old_or_new(start, past):
    past()
    running = start("mock", "m")
    running.choose = lambda _title, _choices: None
    assert FIX in run(running, Reply(calls=[SYNC])).text
    running.call("set_model", provider="anthropic", modelId=MODELS["anthropic"])
    request = run(running, Reply("Reading.", calls=[SYNC, ("read", {"path": "accounts.csv"})]))
    assert [said in json.dumps(request.body) for said in ("cash", "LEDGER_INIT", RULE)] == [True, False, False]
