"""Small conversations of each kind: in real Pi, in a session too long to fit, and passage by passage in blocks."""

# ruff: noqa: F811  (imported fixtures)

from pathlib import Path

import msgspec
import pytest
from building import Session
from recalling import added, embedder, indexed, library_of, text  # noqa: F401

from pi_session_memory.index.passages import PROSE
from pi_session_memory.recall.pipeline import group, scopes
from pi_session_memory.recall.rendering import render
from pi_session_memory.text.answers import answered, outcome, picked, picks
from verify.checks import conversations
from verify.checks.report import Report

CASES = conversations.read_cases(Path(__file__).with_name("conversations.jsonl"))
OPTIONS = "Three ways:\n\n1. Poll it.\n2. Push it.\n3. Skip it.\n\nWhich do you want?"


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.name for case in cases])


def test_the_check_passes_in_real_pi_and_can_fail(home, embedder_folder):
    cases = [case for case in CASES if case.name in ("todo", "image", "question")]
    report = Report()
    conversations.check(report, [*cases, msgspec.structs.replace(cases[0], has=["never said"])], home, {})
    assert (report.passed, report.failed) == (len(cases) + 1, 1)


@each(CASES)
def test_after_a_compaction(indexed, case):
    session = case.session(filler=3)
    session.compact()
    session.user(case.prompt)
    assert list(case.misses("\n".join(added(indexed(session)).values()))) == []


@each([case for case in CASES if case.paired])
def test_pairs_hold_when_not_all_messages_fit(library_of, case):
    session = case.session(filler=60)
    session.compact()
    session.user("continue")
    library, pairs = library_of(session), msgspec.structs.replace(case, has=[])
    for window in range(8_000, 20_000, 1_500):
        working_set = added(library, window)["workingSet"]
        assert ("left out" in working_set, list(pairs.misses(working_set))) == (True, [])


@each([case for case in CASES if case.paired])
def test_no_passage_of_an_earlier_session_comes_without_its_pair(indexed, case):
    earlier = case.session("earlier", filler=3)
    library, pairs = indexed(Session(start=earlier.clock), earlier), msgspec.structs.replace(case, has=[])
    view = library.stored()
    passages = [passage for passage in view.passages(range(len(view.shelf))) if passage.kind <= PROSE]
    groups = [text(render(group(passage, scopes(library)), library.now)) for passage in passages]
    assert [miss for found in groups for miss in pairs.misses(found)] == []
    assert all(any(first in found for found in groups) for first, _ in case.paired)


@pytest.mark.parametrize(
    ("message", "meant"),
    [
        ("option 2", ["2. Push it."]),
        ("Fix 1 and 3.", ["1. Poll it.", "3. Skip it."]),
        ("Now do #3", ["3. Skip it."]),
        ("2, but behind a feature flag", ["2. Push it."]),
        ("let's go with 2 for the uploader", ["2. Push it."]),
        ("now tackle 3", ["3. Skip it."]),
        ("Fix the second problem you found", ["2. Push it."]),
        ("the last one", ["3. Skip it."]),
        ("Use Python 3", []),
        ("do 3 retries on the upload", []),
        ("the first request times out", []),
    ],
)
def test_a_message_picks_from_a_list(message, meant):
    assert [OPTIONS[start:end].strip() for start, end in picked(OPTIONS, picks(message))] == meant


@pytest.mark.parametrize(
    ("reply", "message", "meant"),
    [
        ("All green. Shall I push the branch to origin?", "yes", "Shall I push the branch to origin?"),
        ("All green. Shall I push the branch to origin?", "do we have integration tests?", ""),
        ("All green. Shall I push the branch to origin?", "/simplify", ""),
        ("Done. The index could be dropped too. Want me to?", "sí", "The index could be dropped too. Want me to?"),
        ("I suggest a queue. It is simple.", "no", "I suggest a queue."),
        ("Two ways:\n- a queue\n- a cron job\n\nWhich?", "the second one", "- a cron job"),
        (OPTIONS, "选2", "2. Push it."),
        ("The imports are sorted.", "continue", ""),
    ],
)
def test_a_message_comes_only_with_what_it_answers(reply, message, meant):
    assert "".join(reply[start:end].strip() for start, end in answered(reply, message)) == meant


def test_a_long_reply_gives_the_sentence_that_says_an_attempt_was_in_vain():
    reply = "I ran the whole import again on a fresh copy. " * 8 + "The larger pool made no difference. More soon."
    assert reply[slice(*outcome(reply))].strip() == "The larger pool made no difference."
