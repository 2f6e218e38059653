"""`/memory setup` in real Pi, with real pip. verify_install does the same from a git URL, and measures it."""

import os
import signal

import pytest
from building import project_facts
from processes import alive, under

from deploy import source
from verify.harness.container import write_podman
from verify.harness.pi import until
from verify.harness.setup import outcome, set_up

QUESTION = "Which column was missing when the migration failed?"


@pytest.fixture
def package(tmp_path, monkeypatch):
    """The extension as Pi holds it, on a machine whose podman has no image."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PATH", write_podman(tmp_path / "bin", 'test "$1" = info && echo overlay')["PATH"])
    return source.copy_package(tmp_path / "my $& packages" / "memory")


@pytest.fixture
def start(pi, package, tmp_path):
    session, _ = project_facts()
    session.compact()
    options = {"memory": False, "python": None, "extensions": [package / "pi-extension" / "index.ts"]}
    return lambda **more: pi(session=session.save(tmp_path), **options, **more)


def building(running):
    """The installer's processes, once pip is at work."""
    until(lambda: under(running.pid, "pip --no-input"), "pip to start")
    (installer,) = under(running.pid, "deploy.install")
    return [installer, *installer.children(recursive=True)]


def test_from_no_worker_through_an_update_and_setups_that_fail(start, package):
    running = start()
    own = running.agent_folder / "pi-session-memory"
    assert "ledger_ref" not in running.prompt(QUESTION).text
    assert running.warnings == ["Session memory: no worker; run `/memory setup`"]

    assert "It downloads about" in running.command("/memory setup recall")
    assert "still running" in running.command("/memory setup laya")
    seen = len(running.notifications)
    running.prompt("Pi is usable meanwhile.")
    running.reload()
    assert outcome(running, seen).level == "info"
    assert any("memory setup: Installing" in (status or "") for status in running.statuses)
    assert "ledger_ref" in running.prompt(QUESTION).text
    doctor = running.command("/memory doctor")
    assert [word for word in ("FAIL", "image", "podman", "nox") if word in doctor] == []
    assert not list(own.glob("venv/lib/*/site-packages/pytest"))
    first = (own / "venv").resolve()

    with (package / "appliance/pi_session_memory/__init__.py").open("a") as file:
        file.write("raise SystemExit('a broken update')\n")
    running.reload()
    assert "FAIL version" in running.command("/memory doctor")
    assert "`/memory setup recall` replaces it" in running.warnings[-1]
    assert "a broken update" in set_up(running, "recall").message
    assert list((own / "workers").iterdir()) == [first]

    running.command("/memory setup recall")
    seen = len(running.notifications)
    os.killpg(building(running)[0].pid, signal.SIGKILL)
    assert "SIGKILL" in outcome(running, seen).message
    running.command("/memory setup recall")
    installer = building(running)
    running.process.kill()
    until(lambda: not any(map(alive, installer)), "the installer's end", 20)
    assert list((own / "workers").iterdir()) == [first]

    running = start()
    assert "ledger_ref" in running.command(f"/memory search {QUESTION}")
    (package / "appliance/pi_session_memory/__init__.py").write_text('"""Mended."""\n')
    running.command("/memory recall off")
    assert set_up(running, "recall").level == "info"
    assert not first.exists()
    assert "FAIL" not in running.command("/memory doctor")
    status = running.command("/memory status")
    assert ("Recall: off" in status, "Last error: none" in status) == (True, True)
    assert running.errors == []


def test_languages_installs_a_worker_only_if_there_is_none(start):
    running = start()
    assert "Recall in other languages is ready" in set_up(running, "languages").message
    folder = (running.agent_folder / "pi-session-memory" / "venv").resolve()
    (worker,) = under(running.pid, "pi_session_memory worker")
    assert "Recall in other languages is ready" in set_up(running, "languages").message
    assert folder.exists()
    assert not alive(worker)
    assert "ledger_ref" in running.command(f"/memory search {QUESTION}")


def test_a_first_worker_without_its_models_still_recalls_by_words(start, tmp_path):
    running = start(env={"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")})
    assert "without all of its models" in set_up(running, "recall").message
    running.reload()
    assert "ledger_ref" in running.command(f"/memory search {QUESTION}")


def test_with_no_argument_it_asks_and_a_dismissal_installs_nothing(start):
    running = start()
    assert "Nothing was installed" in running.command("/memory setup")
    (dialog,) = running.dialogs
    assert [option.split(":")[0] for option in dialog["options"]] == ["recall", "laya", "appliance", "languages"]
    assert all("Downloads about" in option for option in dialog["options"])
    assert "Use /memory setup recall |" in running.command("/memory setup constructor")
    assert not (running.agent_folder / "pi-session-memory" / "workers").exists()


def test_with_no_ui_it_waits_and_reports_on_stderr(start):
    done = start(start=False, config={"worker": ["false"]}).print("/memory setup recall")
    assert "It downloads about" in done.stderr
    assert "outranks any worker" in done.stderr


def test_status_shows_the_config_path_and_the_cadence(pi):
    running = pi(config={"observeAfterTokens": 1234})
    status = running.command("/memory status")
    assert f"Config: {running.agent_folder}/pi-session-memory/config.json" in status
    assert "Cadence: observe after 1234 tokens, reflect after 20000" in status
