"""What users have stored opens whole."""

# ruff: noqa: F811  (imported fixtures)

import json
from pathlib import Path

import pytest
from building import Session, cli, memory_texts, ready
from recalling import library_of  # noqa: F401

from pi_session_memory.history.project import dump_project, parse_project
from pi_session_memory.memory.search import search

FIXTURES = Path(__file__).with_name("fixtures")
SESSION, PROJECT = FIXTURES / "session-3cce226.jsonl", FIXTURES / "project-v1.json"
ENTRIES = [json.loads(line) for line in SESSION.read_text().splitlines()]
SAVED = [
    "".join(piece["text"] for piece in entry["data"]["pieces"])
    for entry in ENTRIES
    if entry.get("customType") == "pi-session-memory.projection"
]


def resumed(home, entries=ENTRIES):
    session = Session()
    session.header, *session.entries = ({**entry} for entry in entries)
    return session.save(home / "project")


def test_the_notes_the_pin_and_the_forget_of_3cce226():
    notes = cli("notes", SESSION, "--json")
    assert [(note["kind"], note["state"], note["text"]) for note in json.loads(notes.stdout)] == [
        ("pin", "current", "Ship on Thursdays"),
        ("observation", "replaced", "Always indent with tabs."),
        ("observation", "current", "Never push to main."),
        ("observation", "current", "eh, spaces indent better than tabs"),
    ]
    trace = cli("trace", SESSION, "--text")
    assert (notes.stderr, "room 214" in trace.stdout, "heron-artifacts-7" in trace.stdout) == ("", False, True)


def test_its_saved_blocks_go_out_again_with_no_worker(pi, home):
    forget = next(nth for nth, entry in enumerate(ENTRIES) if entry.get("customType", "").endswith("retraction"))
    request = pi(session=resumed(home, ENTRIES[:forget]), config={"worker": ["false"]}).prompt("Thanks")
    assert (memory_texts(request)[: len(SAVED)], "room 214" in request.text) == (SAVED, True)


def test_its_forget_holds_in_pi_and_can_be_undone(pi, home):
    running = ready(pi(session=resumed(home)))
    request = running.prompt("Thanks")
    assert [text in memory_texts(request) for text in SAVED] == ["room 214" not in text for text in SAVED]
    assert ("room 214" in request.text, running.warnings) == (False, [])
    running.command("/memory unforget facc")
    assert "room 214" in running.prompt("Thanks").text
    running.command("/memory forget ca3e87b2")
    running.compact()
    assert "Thursdays" not in running.prompt("Thanks").text


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("nightly backup", "The nightly backup job starts at [forgotten] UTC."),
        ("tidy imports", "Tidy the imports in the [forgotten]"),
        ("vault room", "The vault is in room 214."),
        ("you said", "You said: [forgotten] Then [masked] worked."),
        ("deploy", "Deploy with API_KEY=[masked]"),
    ],
)
def test_the_projects_file_of_version_1(library_of, query, expected):
    session = Session()
    session.entries, session.leaf = ENTRIES[1:], ENTRIES[-1]["id"]
    session.user("You said: The staging bucket is called heron-artifacts-7. Then Zq7wk93LmP2xT worked.")
    library = library_of(session, project=parse_project(PROJECT.read_text()))
    assert expected in search(library, query, 16_000).text


@pytest.mark.parametrize("length", [0, 200, None], ids=["empty", "cut off", "whole"])
def test_the_command_line_obeys_the_projects_file_or_stops(home, length):
    file = home / ".pi" / "agent" / "pi-session-memory" / "projects" / "any.json"
    file.parent.mkdir(parents=True)
    file.write_text(PROJECT.read_text()[:length])
    result = cli("trace", SESSION, "--text")
    seen = ("heron-artifacts" in result.stdout, "Tidy" in result.stdout, f"{file} is damaged" in result.stderr)
    assert seen == (False, length is None, length is not None)


def test_the_projects_file_loses_nothing_when_it_is_written_again():
    assert (
        json.loads(PROJECT.read_text()).items() <= json.loads(dump_project(parse_project(PROJECT.read_text()))).items()
    )
