"""A mark states what later happened in a transcript, and is left off without evidence."""

# ruff: noqa: F811  (imported fixtures)

import pytest
from building import START, Session
from recalling import library_of  # noqa: F401

from pi_session_memory.recall.marks import mark

FILE = "def connect():\n    retries = 3\n    return None\n"


@pytest.fixture
def marks(library_of):
    """The marks on the passages that hold `text`, oldest first."""

    def of(text, session, *stored):
        views = library_of(session, *stored).views()
        passages = [passage for view in views for passage in view.passages(range(len(view.shelf)))]
        return [mark(passage, views) for passage in passages if text in passage.text]

    return of


def script(session, *calls):
    """A codemode script's result, with the calls that it made."""
    session.tool("codemode", "Script completed", code="await work()")
    nested = [{"id": f"c/{nth}", "status": "ok", **call} for nth, call in enumerate(calls)]
    session.entries[-1]["message"]["nestedCalls"] = {"calls": nested}


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        ("make check", "make check", True),
        ("make check 2>&1 | tail -5", "make check", True),
        ("cd api && make check", "cd ./api/ && make check", True),
        ("grep 'a|b' log", "grep 'a|b' log", True),
        ("make check", "make check | tail -5", False),
        ("make check", "make check || true", False),
        ("make check; echo done", "make check; echo done", False),
        ("bash -c 'make check | cat'", "bash -c 'make check | cat'", False),
        ("cd api && make check", "cd web && make check", False),
        ("cd api && make check", "make check", False),
        ("pytest tests/a.py", "pytest tests/b.py", False),
    ],
)
def test_later_succeeded_needs_the_same_command_and_folder_and_a_plain_status(marks, first, later, expected):
    session = Session()
    session.tool("bash", "E41 too few retries", True, command=first)
    session.tool("bash", "", command=later)
    assert marks("E41", session) == ["later succeeded" * expected]


def test_a_command_that_fails_again_or_is_cancelled_has_not_succeeded(marks):
    session = Session()
    session.tool("bash", "E41 too few retries", True, command="make check")
    session.message("bashExecution", command="make check", output="", cancelled=True)
    assert marks("E41", session) == [""]
    session.message("bashExecution", command="make check", output="", exitCode=0)
    assert marks("E41", session) == ["later succeeded"]
    session.tool("bash", "E77 now this", True, command="make check")
    assert marks("E41", session) == [""]


@pytest.mark.parametrize(("folder", "expected"), [("/repo", "later succeeded"), ("/worktree", "")])
def test_success_in_another_session_counts_only_in_the_same_folder(marks, folder, expected):
    earlier, session = Session("earlier", start=START - 9_000, cwd="/repo"), Session(cwd=folder)
    earlier.tool("bash", "E41 too few retries", True, command="make check")
    session.tool("bash", "fine", command="make check")
    assert marks("E41", session, earlier) == [expected]


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("edit", {"oldText": "retries = 3", "newText": "retries = 5"}, True),
        ("edit", {"oldText": "retries = 3", "newText": "retries = 30"}, True),
        ("edit", {"edits": [{"newText": "retries = 5", "oldText": "retries = 3"}]}, True),
        ("edit", {"edits": [{"oldText": "retries = 3", "newText": ""}, {"oldText": "x = 1", "newText": "y"}]}, True),
        ("write", {"content": "def connect():\n    pass\n"}, True),
        ("write", {"content": FILE + "\ndef close():\n    pass\n"}, False),
        ("edit", {"oldText": "retries = 3", "newText": "retries = 3\n    delay = 1"}, False),
        ("edit", {"oldText": "def close():\n    return None", "newText": "def close():\n    pass"}, False),
        ("edit", {"oldText": "retries = 3", "newText": "retries = 5", "path": "test/app.py"}, False),
    ],
)
@pytest.mark.parametrize("scripted", [False, True])
def test_outdated_needs_a_write_that_changed_that_text(marks, name, arguments, expected, scripted):
    session, arguments = Session(cwd="/repo"), {"path": "src/app.py", **arguments}
    session.tool("read", f"{FILE}\n[40 more lines in file. Use offset=4 to continue.]", path="/repo/src/app.py")
    if scripted:
        script(session, {"name": name, "arguments": arguments})
    else:
        session.tool(name, "done", **arguments)
    assert marks("def connect", session)[0] == "outdated" * expected


def test_an_edit_that_failed_or_was_undone_outdates_nothing(marks):
    session = Session()
    session.tool("read", FILE, path="app.py")
    session.tool("edit", "no such text", True, path="app.py", oldText="retries = 3", newText="retries = 4")
    assert (marks("def connect", session), marks("retries = 4", session)) == ([""], ["not applied"])
    session.tool("edit", "done", path="app.py", oldText="retries = 3", newText="retries = 5")
    session.tool("edit", "done", path="app.py", oldText="retries = 5", newText="retries = 3")
    assert (marks("def connect", session), marks("retries = 5", session)) == ([""], ["outdated"])


def test_what_was_said_or_printed_is_never_marked_for_later_edits(marks):
    session = Session()
    session.user("Make the header darker")
    session.tool("bash", "[main 4f2a91c] Darken site.css", command="git commit -am 'Darken site.css'")
    session.assistant("The header is #444444 as of 4f2a91c.")
    session.tool("edit", "done", path="site.css", oldText="color: #444444", newText="color: black")
    assert marks("4f2a91c", session) == ["", ""]


def test_a_failure_and_its_success_within_one_script(marks):
    session, call = Session(), {"name": "bash", "arguments": {"command": "make check"}}
    script(session, {**call, "status": "error", "error": "E41 too few retries"}, call)
    assert marks("E41", session) == ["later succeeded"]
