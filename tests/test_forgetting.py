"""Forgetting, pins, context edits and repeated credentials, in this process."""

# ruff: noqa: F811  (imported fixtures)

import itertools
import json

import pytest
from building import START, Session
from recalling import added, cached, follow, library_of, store  # noqa: F401

from pi_session_memory.errors import LimitError, NotFoundError, RequestError
from pi_session_memory.history import edits
from pi_session_memory.history.project import dump_project
from pi_session_memory.index.archive import SessionFile
from pi_session_memory.memory import forgetting, pins, sharing
from pi_session_memory.memory.hydration import hydrate
from pi_session_memory.memory.limits import FULL
from pi_session_memory.memory.review import review
from pi_session_memory.memory.search import search

SAID = 'The vault is behind the "blue door" in room 214.'
PASSWORD = "Zq7(wk93LmP2x"
CLOCK = itertools.count(START)


def changed(library, change):
    library.project = change.project
    return change.message


def forget(library, typed):
    return changed(library, forgetting.forget(library, typed, next(CLOCK))[1])


def unforget(library, typed):
    return changed(library, forgetting.unforget(library, typed, next(CLOCK)))


def pin(library, text, whole_project=True):
    return changed(library, pins.pin(library.visibility, text, next(CLOCK), whole_project=whole_project)[1])


def pinned(library):
    return {item.text: str(item.ref) for item in pins.pinned(library.visibility)}


def found(library, query):
    return search(library, query, 16_000).text


def vault(session):
    """A fact, its repeats in several spellings, and a neighbour that must stay."""
    source = session.turn(SAID, f"Understood. **{SAID}** I will remember it.")
    session.tool("bash", json.dumps({"memo": SAID}), command=f"echo {SAID}")
    session.assistant(SAID.upper().replace(" IN ", "\n    IN "))
    session.turn("The vault is cleaned on Fridays.")
    return source


def traces(library):
    text = found(library, "vault room")
    return {word for word in ("214", "Fridays") if word in text}


@pytest.mark.parametrize("way", ["id", "label", "text", "quoted text", "note"])
def test_a_forget_takes_every_repeat_and_unforget_brings_them_back(library_of, way):
    session = Session()
    source = vault(session)
    note = session.record("observation", text="There is a vault.", sourceEntryIds=[source], quote=SAID)
    typed = {"id": source, "label": f"[msg:{source}]", "text": "room 214", "quoted text": "'room 214'", "note": note}
    library = library_of(session)
    forget(library, typed[way])
    assert (traces(library), "room" in dump_project(library.project)) == ({"Fridays"}, False)
    unforget(library, typed[way])
    assert traces(library) == {"214", "Fridays"}


def test_a_forget_holds_in_forks_and_other_sessions_whichever_side_made_it(library_of):
    parent, other = Session("parent"), Session("other", start=START + 9_000)
    source = vault(parent)
    fork = parent.fork("fork")
    other.turn(f"I was told: {SAID}")
    for opened, *stored in itertools.permutations((parent, fork, other)):
        library = library_of(opened, *stored)
        forget(library, source)
        for reader, *rest in ((fork, other), (other, parent)):
            assert traces(library_of(reader, *rest, project=library.project)) == {"Fridays"}


def test_a_short_text_that_also_starts_an_id_is_not_guessed_at(library_of):
    session = Session()
    session.turn("The door code is 4821.")
    session.entries[-1]["id"] = session.leaf = "48217c0e"
    library = library_of(session)
    with pytest.raises(RequestError, match="both a text and the start of msg:48217c0e"):
        forget(library, "4821")
    assert "msg:48217c0e, and every verbatim repeat" in forget(library, "48217")
    forget(library, '"4821"')
    assert "The door code is [forgotten]." in found(library, "door code")


@pytest.mark.parametrize(
    ("typed", "error", "message"),
    [
        ("msg:a000", RequestError, "could be any of"),
        ("msg:ffffffff", NotFoundError, "put it in quotes"),
        ("no", RequestError, "at least 4"),
        ("x" * 10_001, LimitError, "at most 10,000"),
    ],
    ids=["ambiguous", "unknown", "short", "long"],
)
def test_an_unclear_forget_is_refused(library_of, typed, error, message):
    session = Session()
    vault(session)
    with pytest.raises(error, match=message):
        forget(library_of(session), typed)


@pytest.mark.parametrize("by_id", [True, False])
def test_a_text_longer_than_any_excerpt_goes_too(library_of, by_id):
    session, long = Session(), " ".join(f"lantern{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(600))
    source = session.turn(long, f"You said: {long}")
    session.tool("bash", "lanterns are sold out", command=f"echo {long}")
    library = library_of(session)
    forget(library, source if by_id else long)
    text = found(library, "lanternaa lanternmm lanterns echo")
    assert ("sold out" in text, [word for word in long.split() if word in text]) == (True, [])


def test_a_forgotten_command_leaves_the_label_of_its_output(library_of):
    session = Session()
    session.tool("bash", "backup finished", command="cd db && dump heron-prod --all --compress --quiet")
    library = library_of(session)
    assert "heron" in found(library, "backup finished")
    forget(library, session.entries[0]["id"])
    assert "output: (forgotten)" in found(library, "backup finished")


def test_an_entry_that_the_cache_holds_with_a_gap_takes_its_whole_repeats(library_of):
    earlier, session = Session("earlier", start=START - 9_000), Session()
    source = earlier.turn(SAID)
    vault(session)
    first = library_of(session)
    forget(first, "blue door")
    library = library_of(session, earlier, project=first.project)
    forget(library, earlier.ref(source))
    assert traces(library) == {"Fridays"}


@pytest.mark.parametrize("kind", ["compaction", "branch_summary"])
def test_a_summary_that_may_retell_a_forgotten_entry_is_not_recalled(library_of, kind):
    session = Session()
    session.turn("Plan the launch.")
    fork, source = session.leaf, session.turn("The launch codename is Bluefinch.")
    first = library_of(session)
    forget(first, source)
    session.leaf = fork if kind == "branch_summary" else session.leaf
    session.add(kind, summary="Launch codename: Bluefinch", firstKeptEntryId=source)
    assert "Launch codename: Bluefinch" in found(library_of(session), "launch codename")
    assert "Bluefinch" not in found(library_of(session, project=first.project), "launch codename")


@pytest.mark.parametrize("is_open", [False, True])
def test_forgotten_text_leaves_the_cache(library_of, tmp_path, is_open):
    earlier = Session("earlier")
    vault(earlier)
    library, path = library_of(earlier if is_open else Session()), earlier.save(tmp_path)
    library.keep_cache_in(tmp_path / "cache")
    store(library, [path])
    assert "room 214" in cached(library)
    forget(library, "room 214")
    if is_open:
        library.archive.scan([SessionFile(str(path), 1, 1, open=True)], library.project)
    else:
        store(library, [path])
    assert "room 214" not in cached(library).lower()


def test_a_file_that_was_begun_again_repeats_no_revision(library_of):
    lost, new = library_of(Session()), library_of(Session())
    forget(lost, "room 214")
    forget(new, "blue door")
    assert lost.project.revision != new.project.revision


@pytest.mark.parametrize("replacement", [None, "[pruned]", SAID.replace("in room 214", "somewhere")])
def test_a_context_edit_takes_every_repeat_until_it_is_undone(library_of, replacement):
    session = Session()
    source = vault(session)
    library = library_of(session)
    session.edit(source, replacement)
    assert traces(follow(library, session)) == {"Fridays"}
    session.edit(source, SAID)
    assert traces(follow(library, session)) == {"214", "Fridays"}


def test_words_that_an_edit_cut_from_a_sentence_leave_other_sentences(library_of):
    session = Session()
    source = session.turn("Log in with correcthorse today.", "I tried correcthorse, and the login works.")
    session.edit(source, "Log in with (removed) today.")
    assert "I tried [forgotten], and" in found(library_of(session), "login works")


def test_each_edit_of_a_pruning_extension_is_worked_out_once(library_of, monkeypatch):
    applied, apply = [], edits.apply_edit
    monkeypatch.setattr(edits, "apply_edit", lambda entry, edit: applied.append(entry.id) or apply(entry, edit))
    session = Session()
    session.turn("The nightly backup starts at 03:40.")
    results = [session.tool("bash", f"the size of shard {n} is odd", command=f"du {n}") for n in range(40)]
    library = library_of(session)
    for result in results:
        session.edit(result, "[pruned]")
        follow(library, session)
    assert (applied, "shard" in found(library, "shard size")) == (results, False)
    assert "03:40" in found(library, "nightly backup")


@pytest.mark.parametrize("named_in", ["this session", "a summary", "another session", "a pin"])
def test_a_value_masked_once_is_masked_wherever_it_is_repeated(library_of, named_in):
    session, other, named = Session(), Session("other", start=START - 9_000), f"DB_PASSWORD='{PASSWORD}'"
    repeat = session.assistant(f"The database took {PASSWORD} at last.")
    other.turn(named if named_in == "another session" else "Hello there")
    session.turn(named if named_in == "this session" else "Go on")
    session.compact(summary=named if named_in == "a summary" else "Work was done.")
    library = library_of(session, other)
    if named_in == "a pin":
        assert "A credential was masked, so it reads: DB_PASSWORD='[masked]'" in pin(library, named)
    assert "The database took [masked] at last." in hydrate(library, repeat, "raw", 0, 16_000).text
    assert PASSWORD not in found(library, "database took") + dump_project(library.project)


def test_a_password_that_is_a_plain_word_is_masked_only_where_it_is_named(library_of):
    session = Session()
    session.turn("DB_PASSWORD=postgres", "The postgres server is up.")
    assert "The postgres server is up." in found(library_of(session), "server up")


@pytest.mark.parametrize("forget_first", [True, False])
def test_a_rule_is_changed_by_a_forget_and_a_pin_in_either_order(library_of, forget_first):
    session, old, new = Session(), "Use python3 for scripts. Never push to main.", "Never push to main. Use Ruby."
    session.turn("The python3 upgrade is done.", f"Noted: {old}")
    library = library_of(session)
    pin(library, old)
    id = pinned(library)[old]
    steps = [lambda: forget(library, id), lambda: pin(library, new)]
    for step in steps if forget_first else steps[::-1]:
        step()
    text = found(library, "python3 upgrade scripts noted")
    assert (list(pinned(library)), "python3 upgrade" in text, "for scripts" in text) == ([new], True, False)
    assert "scripts" not in dump_project(library.project)
    pin(library, old)
    assert list(pinned(library)) == [new, old]


def test_a_forget_changes_only_the_pins_that_hold_its_text_and_says_so(library_of):
    session = Session()
    echo = session.tool("bash", "Ship on Thursdays only", command="cat rules")
    library = library_of(session)
    pin(library, "Ship on Thursdays only")
    pin(library, "Meet in room 214")
    session.edit(echo)
    assert "now reads: Meet in [forgotten]" in forget(follow(library, session), "room 214")
    assert [it.text for it in library.project.pins] == ["Ship on Thursdays only", "Meet in [forgotten]"]


def test_a_pin_outlasts_the_pruning_of_a_file_that_says_the_same(library_of):
    session = Session()
    rules = session.tool("read", "# Rules\nNever push to main.", path="AGENTS.md")
    library = library_of(session)
    pin(library, "Never push to main.")
    (item,) = pins.pinned(library.visibility)
    pieces = [{"text": f"[{item.ref} pin] {item.text}\n", "sources": [item.ref.source]}]
    saved = session.record("projection", kind="block", anchorId=rules, pieces=pieces)
    session.edit(rules, "[pruned]")
    assert list(pinned(follow(library, session))) == ["Never push to main."]
    assert review(library, library.branch.get(saved)) == pieces[0]["text"]


def test_a_pin_outlasts_an_edit_of_the_message_that_it_was_copied_from(library_of):
    session = Session()
    source = session.turn("Never push to main.")
    library = library_of(session)
    pin(library, "Never push to main.")
    session.edit(source)
    assert list(pinned(follow(library, session))) == ["Never push to main."]
    forget(library, "push to main")
    assert "push to main" not in dump_project(library.project)


@pytest.mark.parametrize("retracted", [True, False])
def test_a_pin_that_a_session_holds_can_be_forgotten_and_pinned_for_the_project(library_of, retracted):
    session = Session()
    old = session.record("pin", text="Ship on Thursdays only")
    if retracted:
        session.record("retraction", entryId=old)
    library = library_of(session)
    if not retracted:
        forget(library, old)
    assert pinned(library) == {}
    pin(library, "Ship on Thursdays only")
    assert list(pinned(library)) == ["Ship on Thursdays only"]


def test_a_sessions_own_pin_holds_in_its_forks_and_nowhere_else(library_of):
    session = Session()
    first = session.turn("Hello")
    library = library_of(session)
    pin(library, "Ship on Thursdays", whole_project=False)
    readers = (session.fork("fork", first), Session("other"))
    assert [bool(pinned(library_of(it, project=library.project))) for it in readers] == [True, False]


def test_pins_are_refused_once_they_would_not_all_fit(library_of):
    library = library_of(Session())
    for letter in "ab":
        pin(library, f"{letter} " * 500)
    assert "already pinned" in pin(library, "A " * 500)
    with pytest.raises(LimitError, match="forget one first"):
        pin(library, "c " * 400)


def test_the_pins_of_two_linked_projects_do_not_overfill_a_block(library_of):
    session = Session()
    session.record("projection", kind="workingSet", anchorId=session.user("Hi"), pieces=[{"text": "x", "sources": []}])
    session.user("thanks")
    library, former = library_of(session), library_of(Session())
    for letter, holder in zip("abcd", [library, library, former, former], strict=True):
        pin(holder, f"{letter} " * 500)
    changed(library, sharing.link(library.project, "/former", former.project))
    assert 3_000 < len(added(library)["block"]) <= FULL.block


def test_a_pin_goes_in_when_the_allowance_is_spent(library_of):
    session = Session()
    session.compact()
    for kind in ("workingSet", *["block"] * 10):
        session.record("projection", kind=kind, anchorId=session.leaf, pieces=[{"text": "x" * 4000, "sources": ["x"]}])
    session.user("thanks")
    library = library_of(session)
    assert added(library) == {}
    pin(library, "Ship on Thursdays")
    assert "Thursdays" in added(library)["block"]
