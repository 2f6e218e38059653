"""The command line on a folder of sessions, and `replay`."""

import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest
from building import CLI, START, Session, cli, project_facts

from pi_session_memory.cli.opening import cache_of

QUESTION = "Which column was missing when the migration failed?"
DAY = 86_400

pytestmark = pytest.mark.usefixtures("embedder_folder")


@pytest.fixture
def project(tmp_path):
    """Two sessions in a folder, of which the second asks about the first; then the first, and the ids in it."""
    first, ids = project_facts(Session("first"))
    ids["note"] = first.record("observation", text="Backups run at 03:40 UTC.", sourceEntryIds=[ids["cron"]])
    second = Session("second", start=START + DAY)
    ids["question"] = second.turn(QUESTION)
    first.save(tmp_path)
    second.save(tmp_path / "nested")
    return tmp_path, first, ids


def replayed(session):
    return [json.loads(line) for line in cli("replay", session, "--json").stdout.splitlines()]


def test_recall_answers_as_for_a_new_sessions_first_prompt(project):
    folder, first, ids = project
    block = cli("recall", folder, QUESTION).stdout
    batch = json.loads(cli("recall", folder, "--all", "--batch", stdin=json.dumps({"prompt": QUESTION})).stdout)
    assert "ledger_ref" in block
    assert batch["text"] + "\n" == block
    assert first.ref(ids["error"]) in batch["sources"]


def test_search_hydrate_notes_and_trace_cover_the_folder_and_change_nothing_in_it(project):
    folder, first, ids = project
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    assert json.loads(cli("search", folder, "garamond", "--json").stdout)["hits"][0]["id"] == first.ref(ids["font"])
    for id in (ids["font"], first.ref(ids["font"]), "first"):
        assert "Garamond Premier" in cli("hydrate", folder, id).stdout
    assert [note["id"] for note in json.loads(cli("notes", folder, "--json").stdout)] == [ids["note"]]
    assert len(json.loads(cli("trace", folder).stdout)["resourceSpans"]) == 2
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before


def test_the_cache_follows_the_folder_until_it_is_cleared(project):
    folder, _, ids = project
    assert cli("hydrate", folder, ids["font"]).returncode == 0
    (folder / "first.jsonl").write_text("no session")
    result = cli("hydrate", folder, ids["font"])
    assert (result.returncode, "skipped a file: first.jsonl" in result.stderr) == (1, True)
    assert cache_of(folder).exists()
    assert cli("clear", folder).stdout.startswith("Deleted")
    assert not cache_of(folder).exists()
    assert cli("clear", folder).stdout.startswith("There is no cache")


def test_clear_also_finds_the_cache_that_was_kept_where_our_folder_is_not_writable(project, home):
    folder, _, ids = project
    cache_of(folder).parent.parent.mkdir(parents=True, exist_ok=True)
    cache_of(folder).parent.touch()
    assert cli("hydrate", folder, ids["font"]).returncode == 0
    (cache,) = home.rglob("index-*.sqlite")
    assert cli("clear", folder).stdout.startswith("Deleted")
    assert not cache.exists()


def test_a_folder_without_sessions_gets_one_line(tmp_path):
    (tmp_path / "data.jsonl").write_text("{}\n")
    result = cli("search", tmp_path, "x")
    assert (result.returncode, result.stderr) == (1, f"pi-session-memory: {tmp_path} holds no Pi session\n")


def test_replay_gives_each_addition_and_ends_with_a_summary(project):
    folder, first, ids = project
    opening, block = replayed(folder)
    assert list(block) == ["session", "anchor", "kind", "text", "sources", "ms"]
    assert [(it["session"], it["anchor"], it["kind"]) for it in (opening, block)] == [
        ("second", ids["question"], "workingSet"),
        ("second", ids["question"], "block"),
    ]
    assert first.ref(ids["error"]) in block["sources"]
    result = cli("replay", folder)
    assert (block["text"] in result.stdout, result.stderr) == (True, "")
    assert "2 sessions, with 8 prompts and 1 tool result. Memory would have added:\n  1 working set," in result.stdout
    assert result.stdout.endswith(f"{len(opening['text'] + block['text']) // 8} characters for each prompt.\n")


def test_replay_of_parallel_sessions_and_forks_uses_only_what_was_said_by_then(tmp_path):
    early, late = Session("early"), Session("late", start=START + 100)
    early.turn("Tidy the imports in the billing module")
    too_soon = late.turn("What is the staging bucket called?")
    early.clock = START + 200
    early.turn("The staging bucket is called heron-artifacts-7.")
    third = Session("third", start=START + 300)
    in_time = third.turn("Which bucket holds the staging artifacts?")
    early.clock = START + 400
    early.turn("What was the name of the brochure font?")
    late.clock = START + 500
    late.turn("The brochure font is Garamond.")
    for session in (early, late, third, late.fork("twin")):
        session.save(tmp_path)
    additions = replayed(tmp_path)
    assert {it["anchor"] for it in additions if "heron" in it["text"]} == {in_time}
    assert [(it["anchor"], it["kind"]) for it in additions].count((too_soon, "workingSet")) == 1
    assert not any("Garamond" in it["text"] for it in additions)


def test_replay_of_one_file_adds_after_its_compaction(tmp_path):
    session, ids = project_facts()
    session.compact()
    session.turn(QUESTION)
    opening, block = replayed(session.save(tmp_path))
    assert (opening["kind"], block["kind"], ids["error"] in block["sources"]) == ("workingSet", "block", True)


def test_a_terminal_shows_progress(project):
    terminal, side = pty.openpty()
    subprocess.run([*CLI, "replay", project[0]], stdout=subprocess.DEVNULL, stderr=side, check=True, timeout=120)
    os.close(side)
    shown = b""
    with os.fdopen(terminal, "rb", buffering=0) as screen, suppress(OSError):
        while part := screen.read(4096):
            shown += part
    assert all(word in shown for word in (b"Indexing", b"Replaying", b"100%"))
