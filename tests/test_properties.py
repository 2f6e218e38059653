"""For any session tree and any order of syncs."""

from building import Session
from hypothesis import given, settings
from hypothesis import strategies as st

from pi_session_memory.errors import NotFoundError
from pi_session_memory.history.branch import Branch, Change
from pi_session_memory.history.parsing import parse_entry
from pi_session_memory.index.index import Index
from pi_session_memory.memory.hydration import hydrate
from pi_session_memory.memory.limits import limits_for
from pi_session_memory.memory.listing import list_notes
from pi_session_memory.memory.projection import project
from pi_session_memory.recall.block import CLOSING, escape, size
from pi_session_memory.recall.query import search

quick = settings(derandomize=True, deadline=None, max_examples=120, database=None)

WORDS = [
    "redis",
    "cache",
    "port",
    "7001",
    "never use",
    "instead",
    "缓存",
    "🙂",
    CLOSING,
    "\n[a0000001 user]",
    "\n",
    ". ",
]
TEXT = st.lists(st.sampled_from(WORDS), min_size=1, max_size=12).map(" ".join)
KINDS = [
    "user",
    "user",
    "assistant",
    "tool",
    "hidden",
    "thinking",
    "move",
    "compact",
    "omit",
    "replace",
    "note",
    "supersede",
    "forget",
]
STEPS = st.lists(
    st.tuples(st.sampled_from(KINDS), TEXT, st.integers(0, 99), st.sampled_from([1, 1, 1, 40])), min_size=1, max_size=30
)
PROMPT = "Which redis cache port did we use, 7001?"


def grow(steps):
    """Each text carries a marker of its own. Returns the session, and the markers that the model could have seen."""
    session, markers, shown_by, notes = Session(), {}, {}, []
    for number, (kind, words, pick, repeat) in enumerate(steps):
        text = f"Use mark{number}x for {words}" * repeat
        path = path_of(session)
        messages = [id for id in path if id in markers and id not in notes]
        target = messages[pick % len(messages)] if messages else None
        id = None
        if kind in ("user", "assistant"):
            id = getattr(session, kind)(text)
        elif kind == "tool":
            id = session.tool("bash", text, failed=pick % 2 == 0, command="make")
        elif kind == "hidden":
            session.message("bashExecution", command="env", output=text, excludeFromContext=True)
        elif kind == "thinking":
            session.assistant("", {"type": "thinking", "thinking": text})
        elif kind == "move" and session.entries:
            session.leaf = session.entries[pick % len(session.entries)]["id"]
        elif kind == "compact":
            session.compact(keep=target)
        elif kind in ("omit", "replace") and target:
            id = session.edit(target, text if kind == "replace" else None)
            shown_by[id] = target
        elif kind == "note" and target:
            notes.append(session.record("observation", text=f"Use {markers[target]} for", sourceEntryIds=[target]))
        elif kind == "supersede" and len(notes) > 1:
            ends = {"supersededEntryId": notes[pick % len(notes)], "replacementEntryId": notes[pick // 7 % len(notes)]}
            session.record("supersession", status="superseded", **ends)
        elif kind == "forget" and target:
            session.record("retraction", entryId=target)
        if id and kind != "omit":
            markers[id] = f"mark{number}x"
    session.compact()
    session.user(PROMPT)
    seen = {}
    for id in path_of(session):
        seen[shown_by.get(id, id)] = markers.get(id)
    return session, {f"mark{number}x" for number in range(len(steps))} - set(seen.values())


def path_of(session):
    parents = {entry["id"]: entry["parentId"] for entry in session.entries}
    path, id = [], session.leaf
    while id:
        path.insert(0, id)
        id = parents[id]
    return path


def indexed(session):
    index = Index(session.branch())
    index.apply(Change([], index.branch.entries))
    index.complete()
    return index


def outputs(index, window=None):
    return project(index, window, {}).projections, search(index, PROMPT), list_notes(index.branch)


@quick
@given(STEPS, st.lists(st.tuples(st.integers(0, 99), st.integers(0, 3)), max_size=12))
def test_the_incremental_state_equals_a_rebuild(steps, moves):
    session, _ = grow(steps)
    index = Index(Branch())
    for pick, work in [*moves, (len(session.entries) - 1, 0)]:
        received = session.entries[: pick % len(session.entries) + 1]
        index.branch.receive(map(parse_entry, received))
        index.apply(index.branch.move(received[-1]["id"]))
        for _ in range(work):
            index.step()
    index.complete()
    rebuilt = indexed(session)
    assert index.branch.entries == rebuilt.branch.entries
    assert outputs(index) == outputs(rebuilt)


@quick
@given(STEPS)
def test_nothing_hidden_or_off_the_branch_comes_out(steps):
    session, forbidden = grow(steps)
    index = indexed(session)
    out = repr(outputs(index))
    for entry in session.entries:
        try:
            out += hydrate(index.branch, entry["id"], "raw", 0, 16_000).text
        except NotFoundError:
            continue
    assert [marker for marker in forbidden if marker in out] == []


@quick
@given(STEPS, st.sampled_from([None, 4_000, 8_000, 32_000]))
def test_every_excerpt_is_its_entrys_text_and_limits_hold(steps, window):
    index, limits = indexed(grow(steps)[0]), limits_for(window)
    for projection in project(index, window, {}).projections:
        assert size(projection.pieces) <= (limits.block if projection.kind == "block" else limits.working_set)
        assert "".join(piece.text for piece in projection.pieces).count(CLOSING) == 1
        for piece in projection.pieces[1:-1]:
            source = escape(index.branch.get(piece.sources[0]).text).replace("\\[", "[")
            assert piece.text.startswith(f"[{piece.sources[0]} ")
            assert all(
                line.strip("… ").replace("\\[", "[") in source for line in piece.text.partition("] ")[2].splitlines()
            )
    found = search(index, PROMPT, limit=limits.tool_reply)
    assert len(found.text) <= limits.tool_reply
    assert all(hit.text in index.branch.get(hit.id).text for hit in found.hits)


@quick
@given(TEXT, st.integers(1, 400), st.sampled_from([600, 2_000, 16_000]))
def test_pages_hold_their_limit_and_add_up_to_the_entry(text, repeat, limit):
    session = Session()
    id = session.tool("bash", text * repeat, command="make")
    branch, offset, body = session.branch(), 0, ""
    while offset is not None:
        page = hydrate(branch, id, "raw", offset, limit)
        assert len(page.text.encode("utf-16-le")) // 2 <= limit
        assert page.text.count(CLOSING) == 1
        body += page.text.split("\n", 2)[2].removesuffix(CLOSING).partition("\nCut at character")[0]
        offset = page.next_offset
    assert body.partition("\n")[2] == escape(text * repeat) + "\n"
