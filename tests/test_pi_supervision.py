"""Whatever the worker does, Pi goes on."""

import json
import os
import subprocess
import sys
import time
import venv

import pytest
from building import Session, blocks, memory_texts, project_facts
from processes import HUNG, Faults, alive, under

from deploy import ROOT
from deploy.node import NODE
from verify.harness.pi import until

QUESTION = "Which column was missing when the migration failed?"


@pytest.fixture
def file(tmp_path):
    session, _ = project_facts()
    session.compact()
    return session.save(tmp_path)


def long_session(id, cwd=None):
    session = Session(id, cwd=cwd)
    for n in range(3000):
        session.turn(f"Check service {n}", f"Service {n} answers on port {n + 2000}, and its logs look ordinary.")
    return session


@pytest.fixture
def backlog(home, tmp_path):
    """Other sessions of the project, which take the cache some seconds to index and far longer to embed."""
    for n in range(4):
        long_session(f"old{n}", tmp_path).save(home / ".pi/agent/sessions/old")


def diagnostics(running):
    return running.agent_folder / "pi-session-memory" / "diagnostics.jsonl"


def test_a_worker_that_never_answers_costs_one_wait_and_one_warning(pi, file, backlog):
    running = pi(session=file, config={"worker": HUNG})
    assert [memory_texts(running.prompt(QUESTION)) for _ in range(3)] == [[], [], []]
    (warning,) = running.warnings
    assert "did not answer in 3000 ms" in warning
    assert "300 ms" not in diagnostics(running).read_text()  # which a second wait would have logged
    (worker,) = under(running.pid, "time.sleep")
    running.close()
    until(lambda: not alive(worker), "the worker's end", 5)


def test_only_the_first_prompt_may_wait_long(pi, file):
    running = pi(session=file)
    running.prompt("thanks")
    (worker,) = under(running.pid, "pi_session_memory worker")
    worker.suspend()
    running.prompt(QUESTION)
    worker.resume()
    assert "did not answer in 300 ms" in running.warnings[0]


@pytest.mark.parametrize("worker", [["/no/such/worker"], ["false"], [sys.executable, "-c", "print('{\"v\": 99}')"]])
def test_a_worker_that_cannot_start_gives_one_warning(pi, file, worker):
    running = pi(session=file, config={"worker": worker})
    for _ in range(3):
        running.prompt(QUESTION)
    assert len(running.warnings) == 1
    assert "Last error: none" not in running.command("/memory status")
    assert running.statuses[-1] == "memory: no worker"


def test_restarts_back_off(pi, file, tmp_path):
    starts = tmp_path / "starts"
    running = pi(session=file, config={"worker": ["sh", "-c", 'echo >> "$0"', str(starts)]})
    for _ in range(20):
        running.prompt(QUESTION)
    assert 2 <= len(starts.read_text()) <= 8


def test_a_killed_worker_is_replaced_and_given_the_session_again(pi, file):
    running = pi(session=file)
    running.prompt("thanks")
    (worker,) = under(running.pid, "pi_session_memory worker")
    worker.kill()
    until(lambda: not worker.is_running())
    assert "ledger_ref" in running.prompt(QUESTION).text
    assert len(running.warnings) == 1


@pytest.mark.parametrize("fault", ["garbage", "half", "wrong", 3.5])
def test_a_bad_or_late_reply_adds_nothing_and_recall_recovers(pi, file, tmp_path, fault):
    faults = Faults(tmp_path)
    faults.set(project=fault)
    running = pi(session=file, config={"worker": faults.worker})
    assert memory_texts(running.prompt(QUESTION)) == []
    faults.set()
    until(lambda: blocks(running.prompt(QUESTION)), "recall to recover")
    assert len(running.warnings) == 1
    assert running.errors == []


def test_noise_from_a_wrapper_command_is_passed_over(pi, file, tmp_path):
    faults = Faults(tmp_path)
    faults.set(sync="noise", project="noise")
    assert "ledger_ref" in pi(session=file, config={"worker": faults.worker}).prompt(QUESTION).text


@pytest.mark.parametrize("state", ["cold", "warm", "filling", "hung"])
def test_print_mode_exits_with_a_clean_answer(pi, provider, file, state, request):
    if state == "filling":
        request.getfixturevalue("backlog")
    options = {"cold": {}, "hung": {"session": file, "config": {"worker": HUNG}}}.get(state, {"session": file})
    result = pi(start=False, **options).print(QUESTION)
    assert (result.returncode, result.stdout, result.stderr) == (0, "ok\n", "")
    assert state == "filling" or ("ledger_ref" in provider.turns[-1].text) == (state == "warm")


def test_killing_pi_leaves_no_worker(pi, tmp_path, backlog):
    file = long_session("s1").save(tmp_path)
    for attempt in range(10):
        running = pi(start=False, session=file).start(wait=False)
        workers = until(lambda: under(running.pid, "pi_session_memory"))  # noqa: B023
        time.sleep(attempt * 0.15)  # from start-up into indexing
        running.process.kill()
        until(lambda: not any(map(alive, workers)), "the worker's end", 5)  # noqa: B023
        running.close()


@pytest.mark.parametrize("action", ["new", "fork", "reload", "move"])
def test_a_late_note_lands_on_no_other_session_or_branch(pi, tmp_path, action):
    faults = Faults(tmp_path)
    running = pi(config={"worker": faults.worker, "observeAfterTokens": 1})
    running.prompt("hello")
    until(lambda: running.entries("progress"))
    start = running.entries()[-1]["id"]
    faults.set(form=2.0)
    running.prompt("Never touch the generated folder.")
    rule = running.entry_id("generated folder")
    time.sleep(0.3)
    faults.set()
    {
        "new": running.new,
        "fork": lambda: running.fork(rule),
        "reload": running.reload,
        "move": lambda: running.move(start),
    }[action]()
    time.sleep(2.5)
    running.prompt("hello again")
    until(lambda: " 0 messages not read" in running.command("/memory status"), "formation")
    assert len(running.entries("observation")) == (action == "reload")
    assert running.warnings == running.errors == []


@pytest.mark.parametrize("action", ["new", "fork", "reload", "move"])
def test_a_cache_that_is_being_filled_outlives_a_change_of_session(pi, home, tmp_path, action):
    earlier, _ = project_facts(Session("earlier", cwd=home / "project"))
    earlier.save(home / ".pi/agent/sessions/old")
    faults = Faults(tmp_path)
    faults.set(store=1.0)
    running = pi(config={"worker": faults.worker})
    running.prompt("hello")
    hello = running.entry_id("hello")
    faults.set()
    {
        "new": running.new,
        "fork": lambda: running.fork(hello),
        "reload": running.reload,
        "move": lambda: running.move(hello),
    }[action]()
    until(lambda: "ledger_ref" in running.command("/memory search migration column"), "the earlier session")
    assert running.errors == []


def test_a_cache_that_never_fills_holds_up_no_prompt(pi, file, tmp_path, backlog):
    faults = Faults(tmp_path)
    faults.set(store=600.0)
    running = pi(session=file, config={"worker": faults.worker})
    until(lambda: "Embedder: loading" not in running.command("/memory status"))
    running.prompt("thanks")
    assert "ledger_ref" in running.prompt(QUESTION).text
    assert running.errors == []


def test_an_interpreter_without_the_package_is_skipped_and_the_project_is_never_imported(pi, file, tmp_path):
    venv.create(tmp_path / "bare")
    (tmp_path / "pi_session_memory.py").write_text("raise SystemExit('imported from the project')")
    env = {"PI_SESSION_MEMORY_PYTHON": str(tmp_path / "bare/bin/python"), "PYTHONPATH": "."}
    running = pi(session=file, config={"python": sys.executable}, env=env)
    assert "ledger_ref" in running.prompt(QUESTION).text
    (warning,) = running.warnings
    assert "lacks the pi_session_memory package" in warning


def test_a_stopped_podman_machine_is_named(pi, tmp_path):
    podman = tmp_path / "podman"
    podman.write_text("#!/bin/sh\necho 'Cannot connect to Podman. Please verify your connection' >&2\nexit 125\n")
    podman.chmod(0o755)
    venv.create(tmp_path / "bare")  # so that the last resort, python3.11, is no worker either
    running = pi(python=None, env={"PATH": f"{tmp_path}:{tmp_path}/bare/bin:{os.environ['PATH']}", "PYTHONPATH": ""})
    assert "podman machine start" in until(lambda: running.warnings)[0]
    assert "FAIL podman: the podman machine is stopped" in running.command("/memory doctor")


def test_diagnostics_are_private_and_bounded(pi):
    noisy = "import sys\nfor n in range(2000): print(n, 'x' * 5000, file=sys.stderr)"
    running = pi(config={"worker": [sys.executable, "-c", noisy]})
    until(lambda: running.warnings)
    running.close()
    lines = [json.loads(line) for line in diagnostics(running).read_text().splitlines()]
    assert {line["source"] for line in lines} == {"worker", "warning"}
    assert diagnostics(running).stat().st_size <= 256 * 1024
    assert diagnostics(running).stat().st_mode & 0o777 == 0o600


def test_status_and_doctor_show_the_worker_and_call_no_provider(pi, provider):
    running = pi()
    status = running.command("/memory")
    assert f"Worker: {sys.executable} -m pi_session_memory worker" in status
    assert all(
        f"{name}: " in status for name in ("Embedder", "Laya", "Trusted gates", "Index", "Allowance", "Generation")
    )
    assert "ok   projection" in running.command("/memory doctor")
    assert "/memory help lists" in running.command("/memory nonsense")
    assert provider.requests == running.warnings == []


def test_a_worker_that_finds_no_free_file_handle_does_not_end_the_process():
    script = """
        import { openSync } from "node:fs";
        import { Connection } from "./pi-extension/connection.ts";
        try { for (;;) openSync("/dev/null"); } catch {}
        try { new Connection({ argv: ["true"] }); } catch (error) { console.log(error.message); }
    """
    argv = ["sh", "-c", 'ulimit -n 2000; exec "$@"', "sh", *NODE, "--input-type=module", "-e", script]
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (done.returncode, "too many files are open" in done.stdout) == (0, True), done.stderr
