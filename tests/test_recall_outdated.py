"""Old must not pass for current, and what was removed must not return."""

# ruff: noqa: F811  (imported fixtures)

import pytest
from building import Session
from recalling import block, embedder, indexed  # noqa: F401

from pi_session_memory.recall.block import piece, quote
from pi_session_memory.recall.corrections import with_corrections
from pi_session_memory.recall.query import recall, search

CORRECTED = [
    ("Use port 7001", "7001 is taken, use 7450", "Which port do we use?", "7001", "7450"),
    ("Use port 7001 for the dev server.", "7001 is taken. Use 7450.", "Start the dev server", "7001", "7450"),
    ("The request timeout is 30 seconds.", "Make the timeout 45 seconds", "What is the request timeout?", "30", "45"),
    ("Indent with tabs in this repo.", "Indent with spaces in this repo.", "How do we indent?", "tabs", "spaces"),
    ("Use Redis for the cache.", "Drop Redis, switch to SQLite.", "What do we use for the cache?", "Redis", "SQLite"),
    (
        "Always squash commits before merging.",
        "Don't squash commits any more.",
        "Are commits squashed before merging?",
        "Always",
        "Don't",
    ),
    (
        "Deploy to the staging cluster in Frankfurt.",
        "The staging cluster moved to Dublin.",
        "Where is the staging cluster?",
        "Frankfurt",
        "Dublin",
    ),
    ("服务端口用 7001", "7001 被占用了，改用 7450", "服务端口是多少", "7001", "7450"),
]


def note(session, source, text):
    return session.record("observation", text=text, sourceEntryIds=[source], quote=text)


def corrections_of(index, id, text=None):
    entry = index.branch.get(id)
    return with_corrections(index, quote(index.branch, entry, text or entry.text))


@pytest.mark.parametrize("correction_in_context", [False, True])
@pytest.mark.parametrize(("first", "later", "prompt", "old", "new"), CORRECTED)
def test_a_statement_comes_with_its_correction(indexed, correction_in_context, first, later, prompt, old, new):
    session = Session()
    stale = session.turn(first)
    session.filler()
    fresh = session.turn(later)
    session.compact(keep=fresh if correction_in_context else None)
    index = indexed(session)
    pieces = recall(index, prompt).pieces
    assert [piece.sources for piece in pieces if piece.sources[:1] == [stale]] == [[stale, fresh]]
    assert any(new in piece.text for piece in pieces)
    for limit in range(150, 400, 25):
        text = block(index, prompt, limit=limit)
        assert first not in text or later in text


def test_every_echo_of_a_changed_value_brings_the_last_word(indexed):
    session = Session()
    session.user("Use port 7001")
    session.tool("bash", "listening on port 7001", command="serve")
    session.assistant("The server listens on port 7001.")
    for later in ("7001 is taken, use 7450", "7450 is blocked too, use 7900", "Remember that 7001 was no good"):
        session.filler()
        session.turn(later)
    index = indexed(session)
    for entry in index.branch.entries[:4]:
        if "7001" in entry.text:
            assert "use 7900" in " ".join(item.text for item in corrections_of(index, entry.id))


def test_a_retraction_that_names_nothing_still_counts(indexed):
    session = Session()
    first = session.turn("Store the sessions in Redis.")
    session.turn("Actually, make that SQLite.")
    assert [item.text for item in corrections_of(indexed(session), first)][1:] == ["Actually, make that SQLite."]


@pytest.mark.parametrize(
    "later",
    [
        "Never touch the generated folder!",
        "Don't touch the generated folder.",
        "Use pnpm instead of npm.",
        "Can we change the generated folder?",
        "Rename the avatar helper",
    ],
)
def test_a_repeat_a_question_or_another_subject_corrects_nothing(indexed, later):
    session = Session()
    rule = session.turn("Never touch the generated folder.")
    session.filler()
    session.turn(later)
    assert [item.mark for item in corrections_of(indexed(session), rule)] == [""]


def test_a_superseded_note_and_its_passage_come_only_as_replaced(indexed):
    session = Session()
    source = session.turn("Diagrams are drawn with Graphviz.")
    old = note(session, source, "Diagrams are drawn with Graphviz.")
    session.filler()
    new = note(session, session.turn("Mermaid everywhere."), "Mermaid everywhere.")
    session.record("supersession", status="superseded", supersededEntryId=old, replacementEntryId=new)
    session.compact()
    index = indexed(session)
    for id in (old, source):
        stale, fresh = corrections_of(index, id)
        assert (stale.mark, new in stale.sources, fresh.entry_id) == ("replaced", True, new)
    text = block(index, "What are diagrams drawn with?")
    assert (text.count("Graphviz"), text.count("Mermaid")) == (1, 1)
    session.record("retraction", entryId=new)
    assert "Graphviz" not in block(indexed(session), "What are diagrams drawn with?")


def test_a_note_is_not_shown_beside_its_passage_nor_while_that_is_in_context(indexed):
    session = Session()
    source = session.turn("Logs go to journald. The log level for the gateway is notice, everywhere.")
    note(session, source, "Logs go to journald.")
    assert block(indexed(session), "Where do logs go?") == ""
    session.compact()
    text = block(indexed(session), "Where do logs go, and at what log level?")
    assert (text.count("journald"), text.count("notice")) == (1, 1)


def test_forgotten_text_stays_away_wherever_it_was_repeated(indexed):
    said = "The vault is in room 214."
    session = Session()
    source = session.turn(said, f"Understood. {said} I will remember it.")
    session.tool("bash", f"memo: {said}", command="cat memo")
    session.turn("The vault door is green.")
    session.record("retraction", entryId=note(session, source, said), sourceEntryIds=[source])
    session.compact()
    index = indexed(session)
    for text in (block(index, "Which room is the vault in?"), search(index, "vault room").text):
        assert ("214" in text, "green" in text) == (False, True)


def test_a_summary_does_not_bring_back_what_an_edit_removed(indexed):
    session = Session()
    source = session.turn("The launch codename is Bluefinch.")
    session.add("compaction", summary="Launch codename: Bluefinch", firstKeptEntryId=source, tokensBefore=1)
    session.filler()
    session.compact()
    assert "summary" in search(indexed(session), "launch codename").text
    session.edit(source)
    assert "Bluefinch" not in search(indexed(session), "launch codename").text


def test_tool_text_is_marked_once_later_work_overtakes_it(indexed):
    session = Session()
    read = session.tool("read", "retries = 3", path="/repo/conf/app.toml")
    printed = session.tool("bash", "retries = 3 # printed", command="cd /repo && cat conf/app.toml")
    other = session.tool("read", "retries = 9", path="/repo/test/app.toml")
    error = session.tool("bash", "too few retries", True, command="make check 2>&1 | tail -5")
    ids = (read, printed, other, error)
    assert [corrections_of(indexed(session), id)[0].mark for id in ids] == [""] * 4
    session.tool("edit", "no such text", True, path="conf/app.toml", oldText="tries", newText="retries = 4")
    assert corrections_of(indexed(session), read)[0].mark == ""
    session.tool("edit", "done", path="conf/app.toml", oldText="retries = 3", newText="retries = 5")
    session.tool("bash", "fine", command="make check")
    index = indexed(session)
    assert [corrections_of(index, id)[0].mark for id in ids] == [
        "outdated",
        "outdated",
        "",
        "outdated, later succeeded",
    ]
    marks = {hit.text: hit.label.partition("; ")[2] for hit in search(index, "retries").hits}
    assert (marks["retries = 4"], marks["retries = 5"]) == ("not applied", "")


def test_reports_and_listings_are_marked_once_their_files_change(indexed):
    session = Session()
    session.user("Make the header darker")
    session.tool("edit", "done", path="site.css", oldText="color: #888888", newText="color: #444444")
    value = session.assistant("The header is #444444 now.")
    session.tool("edit", "done", path="site.css", oldText="margin", newText="padding")
    report = session.assistant("The header has padding.")
    listing = session.tool("bash", "old.css", command="ls styles")
    status = session.tool("bash", "modified: site.css", command="git status")
    ids = (value, report, listing, status)
    assert [corrections_of(indexed(session), id)[0].mark for id in ids] == ["before edits", "", "", ""]
    session.tool("edit", "done", path="site.css", oldText="color: #444444; padding", newText="color: black")
    session.tool("bash", "gone", command="rm styles/*")
    marks = [corrections_of(indexed(session), id)[0].mark for id in ids]
    assert marks == ["outdated", "before edits", "before edits", "outdated"]


def test_a_correction_that_an_earlier_block_holds_comes_again_with_the_old_value(indexed):
    session = Session()
    session.turn("Use port 7001")
    fresh = session.turn("Port 7001 is taken, so for the port use 7450")
    session.compact()
    index = indexed(session)
    entry = index.branch.get(fresh)
    text = block(
        index,
        "Do we use port 7001, or is it taken?",
        shown=[piece(index.branch, quote(index.branch, entry, entry.text))],
    )
    assert ("Use port 7001" in text, "7450" in text) == (True, True)


def test_work_in_hand_is_marked_once_any_edit_follows(indexed):
    session = Session()
    call = {"type": "toolCall", "id": "c", "name": "read", "arguments": {"path": "a.css"}}
    passing = [
        session.assistant("The footer is using the muted colour.", call),
        session.assistant("Next steps: port the footer."),
    ]
    lasting = session.assistant("Terminals differ in how they draw dim text.")
    assert [corrections_of(indexed(session), id)[0].mark for id in passing] == ["", ""]
    session.tool("edit", "done", path="src/status.ts")
    marks = [corrections_of(indexed(session), id)[0].mark for id in [*passing, lasting]]
    assert marks == ["before edits", "before edits", ""]
