import json
import subprocess
import sys

import pytest
from building import cli, project_facts

QUESTION = "Which column was missing when the migration failed?"

pytestmark = pytest.mark.usefixtures("embedder_folder")


@pytest.fixture
def facts(tmp_path):
    session, ids = project_facts()
    ids["note"] = session.record("observation", text="Backups run at 03:40 UTC.", sourceEntryIds=[ids["cron"], "lost"])
    return session.save(tmp_path), ids


def test_recall_holds_only_what_is_out_of_context_unless_told_all(facts):
    file, ids = facts
    assert cli("recall", file, QUESTION).stdout == ""
    block = cli("recall", file, QUESTION, "--all").stdout
    assert "ledger_ref" in block
    assert ids["error"] in block


def test_batch_prompts_are_independent_and_match_a_single_recall(facts):
    file, ids = facts
    asked = "\ufeff" + "".join(json.dumps({"prompt": prompt}) + "\r\n\n" for prompt in (QUESTION, "thanks", QUESTION))
    first, quiet, again = map(json.loads, cli("recall", file, "--all", "--batch", stdin=asked).stdout.splitlines())
    assert set(first) == {"text", "sources", "ms"}
    assert ids["error"] in first["sources"]
    assert first["text"] == again["text"] == cli("recall", file, QUESTION, "--all").stdout.removesuffix("\n")
    assert (quiet["text"], quiet["sources"]) == ("", [])


def test_a_bad_batch_line_is_named(facts):
    result = cli("recall", facts[0], "--batch", stdin='{"prompt": "a"}\n{"promt": "b"}\n')
    assert result.returncode == 1
    assert "stdin, line 2" in result.stderr


def test_search_reads_a_session_from_stdin(facts):
    file, ids = facts
    found = json.loads(cli("search", "-", "garamond", "--json", stdin=file.read_text()).stdout)
    assert found["hits"][0]["id"] == ids["font"]


def test_hydrate_follows_a_note_as_deep_as_asked_and_reports_a_missing_link(facts):
    file, ids = facts
    assert "nightly backup job" not in cli("hydrate", file, ids["note"], "--depth", "observation").stdout
    page = json.loads(cli("hydrate", file, ids["note"], "--json").stdout)
    assert "The nightly backup job starts at 03:40 UTC." in page["text"]
    assert page["missing"] == ["lost"]


def test_notes_lists_each_with_its_state(facts):
    file, ids = facts
    (note,) = json.loads(cli("notes", file, "--json").stdout)
    assert (note["id"], note["state"], note["text"]) == (ids["note"], "current", "Backups run at 03:40 UTC.")


@pytest.mark.parametrize("command", [["recall", "x"], ["search", "x"], ["hydrate", "x"], ["notes"], ["replay"]])
@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), ("", "is empty"), ("hi", "not a Pi session")])
def test_a_file_that_is_no_session_gets_one_line(tmp_path, command, content, cause):
    if content is not None:
        (tmp_path / "s").write_text(content)
    result = cli(command[0], tmp_path / "s", *command[1:])
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout, cause in line) == (1, "", True)


def test_a_skipped_line_is_named(facts):
    file, _ = facts
    clean, lines = cli("notes", file).stdout, len(file.read_text().splitlines())
    file.write_text(file.read_text() + '{"type": "mess')
    result = cli("notes", file)
    assert (result.returncode, result.stdout) == (0, clean)
    assert f"skipped line {lines + 1}," in result.stderr


def test_no_command_changes_the_session(facts):
    file, ids = facts
    file.write_text(file.read_text() + '{"type": "mess')
    before = file.read_bytes(), file.stat().st_mtime_ns
    asking = (["recall", QUESTION, "--all"], ["search", "x"], ["hydrate", ids["note"]])
    for command in (*asking, ["notes"], ["trace"], ["replay"]):
        assert cli(command[0], file, *command[1:]).returncode == 0
    assert (file.read_bytes(), file.stat().st_mtime_ns) == before


def test_help_loads_no_model_library_and_recall_loads_no_torch(facts):
    def imported(*args):
        command = [sys.executable, "-X", "importtime", "-m", "pi_session_memory", *args]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
        return {line.rpartition("|")[2].strip() for line in lines}

    assert imported("--help").isdisjoint({"numpy", "onnxruntime", "huggingface_hub", "msgspec"})
    assert {"onnxruntime", "torch"} & imported("recall", str(facts[0]), QUESTION, "--all") == {"onnxruntime"}


def test_doctor_names_the_command_that_mends_a_missing_embedder(monkeypatch, tmp_path):
    assert json.loads(cli("doctor", "--json").stdout)["ok"]
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    result = cli("doctor")
    assert result.returncode == 1
    assert "pi-session-memory setup" in next(line for line in result.stdout.splitlines() if line.startswith("FAIL"))
