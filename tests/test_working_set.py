"""The working set after a compaction: the user's words, and the work in hand."""

# ruff: noqa: F811  (imported fixtures)

import re

import pytest
from building import Session
from recalling import added, library_of, text  # noqa: F401

from pi_session_memory.memory.additions import additions
from pi_session_memory.memory.limits import limits_for
from pi_session_memory.memory.listing import list_notes
from pi_session_memory.recall.cues import cues
from verify.checks.conversations import chores

RULE = "we're on pnpm here, npm breaks the lockfile"


@pytest.fixture
def working_set(library_of):
    def make(session, window=None, selected=None, prompt="continue"):
        session.compact()
        if prompt:
            session.user(prompt)
        library = library_of(session)
        return text(additions(library, cues(library.branch), window, selected or {})[0].projection.pieces)

    return make


def noted(session, quote):
    return session.record("observation", text=quote, sourceEntryIds=[session.turn(quote)], quote=quote)


def test_every_message_comes_whole_and_in_order_and_none_is_called_a_rule(working_set):
    session, said = Session(), ["Use sudo. Only this time.", "Always write docstrings.", "vale, sigue"]
    ids = [session.turn(message) for message in said]
    found = working_set(session)
    assert re.findall(r"^\[msg:(\w+) user \w+\] (.*)", found, re.MULTILINE) == list(zip(ids, said, strict=True))
    assert "rule" not in found


@pytest.mark.parametrize("window", [8_000, 32_000, None])
@pytest.mark.parametrize("paste", ["early", "last"])
def test_of_five_hundred_messages_the_first_and_the_newest_stay(working_set, window, paste):
    session, spec = Session(), "The spec:\n" + "Every field must always be checked before it is stored.\n" * 3_600
    session.user(f"Set up the repository. {RULE}")
    session.tool("write", "done", path="package.json")
    for n in range(40):
        session.turn(spec if (paste, n) == ("early", 0) else f"Always give handler{n} a timeout.")
    chores(session, 458)
    last = session.turn(spec if paste == "last" else "Now look at the footer.")
    found = working_set(session, window)
    assert len(found) <= limits_for(window).working_set
    assert (RULE in found, last in found) == (True, True)
    assert found.count(" user ") + int(re.search(r"left out: (\d+)", found)[1]) == 500


def test_a_remark_outlasts_orders_that_were_carried_out(working_set):
    session = Session()
    for n in range(60):
        if n == 20:
            session.turn(RULE)
        session.user(f"Build target{n}")
        session.tool("bash", "ok", command="make")
        session.assistant("Built.")
    assert RULE in working_set(session, 8_000)


def test_pins_stay_and_select_chooses_among_older_messages(working_set):
    session = Session()
    session.record("pin", text="Ship on Thursdays")
    session.turn("hello")
    colours = [f"{hue}{shade}" for hue in ("red", "blue", "green", "grey") for shade in "abcdefghij"]
    notes = {name: noted(session, f"Spare {name}") for name in colours}
    leaf = session.leaf
    found = working_set(session, 8_000)
    assert ("Thursdays" in found, "greena" in found, "greyj" in found) == (True, False, True)
    session.leaf = leaf
    assert "greena" in working_set(session, 8_000, {notes["greena"]: 0.99})


@pytest.mark.parametrize("window", [8_000, None])
def test_a_replaced_statement_never_comes_without_its_successor(working_set, library_of, window):
    session = Session()
    old, other = noted(session, "Indent with tabs."), noted(session, "Wrap at 100.")
    chores(session, 20)
    new = noted(session, "Spaces, please.")
    reflection = session.record("reflection", text="Formatting matters.", supportingObservationIds=[old, other])
    session.record("supersession", status="superseded", supersededEntryId=old, replacementEntryId=new)
    session.record("supersession", status="unresolved", supersededEntryId=other, replacementEntryId=new)
    chores(session, 20)
    states = {note.id: note.state for note in list_notes(library_of(session).visibility)}
    assert states == {old: "replaced", other: "current", new: "current", reflection: "stale"}
    found = working_set(session, window)
    assert found.index("tabs") < found.index("Spaces")


def test_in_mid_run_continue_means_the_request_before_it(working_set):
    session, request = Session(), "Split the parser. " + "Mind the tokens and the trees. " * 60 + "Keep the API."
    chores(session, 400)
    id = session.turn(request)
    session.user("continue")
    session.tool("bash", "ok", command="make")
    assert re.search(rf"{id} user \w+; the request being worked on\] {request}", working_set(session, prompt=None))


def test_a_finished_request_is_not_called_the_work_in_hand(working_set):
    session = Session()
    session.turn("Drop the staging tables.", "They are gone.")
    assert "worked on" not in working_set(session)


def test_a_number_comes_with_its_item_from_some_replies_back(working_set):
    session = Session()
    session.turn("Why is the rate off?", "1. Show the average.\n2. Use a sliding window.")
    session.turn("How much work is either?", "Little. Want me to do (1)?")
    session.turn("let's do 2")
    found = working_set(session)
    assert ("sliding window" in found, "do (1)" in found) == (True, False)


def test_edited_files_are_named_unless_they_were_opened_or_removed_since(library_of):
    session = Session()
    for name in ("old", "reread", "removed"):
        session.tool("edit", "done", path=f"src/{name}.py")
    session.tool("edit", "no match", failed=True, path="src/failed.py")
    session.tool("bash", "", command="git rm src/removed.py")
    kept = session.user("go on")
    session.tool("read", "text", path="src/reread.py")
    session.compact(keep=kept)
    assert re.findall(r"reread before editing\] (.*)", added(library_of(session))["workingSet"]) == ["src/old.py"]


@pytest.mark.parametrize(("progress", "expected"), [("Moved. [DONE:1]", ["2. Drop the shim"]), ("All done.", [])])
def test_a_numbered_plan_has_open_steps_only_if_others_were_ticked_off(working_set, progress, expected):
    session = Session()
    session.turn("Plan the port.", "**Plan:**\n1. Move the tables\n2. Drop the shim\n\nThat is all.")
    session.turn("Execute the plan.", progress)
    assert re.findall(r"not ticked off\] (.*)", working_set(session)) == expected
