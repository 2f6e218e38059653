"""Session files as they really are: each gives the clean result, or a message with the line number."""

import json

import pytest
from building import Session, project_facts

from pi_session_memory.errors import LimitError, SessionError
from pi_session_memory.history import reader
from pi_session_memory.history.reader import read_branch

LINES = project_facts()[0].lines()
CLEAN = "\n".join(LINES) + "\n"


def read(tmp_path, content):
    (tmp_path / "s.jsonl").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_branch(str(tmp_path / "s.jsonl"))


def texts(branch):
    return [entry.text for entry in branch.entries if entry.events]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        "\n" + CLEAN.replace("\n", "\n \n\n"),
        CLEAN.rstrip(),
        CLEAN + LINES[1][:70],
        CLEAN.encode() + '{"type": "message", "text": "é'.encode()[:-1],
        "\n".join([*LINES[:4], LINES[4][:70], *LINES[4:]]),
        "\n".join([*LINES[:5], *LINES[4:]]),
    ],
    ids=[
        "crlf",
        "bom",
        "blank lines",
        "no last newline",
        "cut off",
        "cut in a letter",
        "cut, then resumed",
        "line twice",
    ],
)
def test_an_untidy_file_reads_as_the_clean_one(tmp_path, content):
    assert read(tmp_path, content).entries == read(tmp_path, CLEAN).entries != []


def test_line_separators_inside_a_string_do_not_end_the_line(tmp_path):
    assert "heron\u2028\x85artifacts" in texts(read(tmp_path, CLEAN.replace("heron-", "heron\u2028\x85")))[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("# Notes\n", "not a Pi session: line 1"),
        ('{"name": "a package"}', "not a Pi session: line 1"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace('"version": 3', '"version": 4'), "format 4 is unknown"),
        ("\n".join(LINES[:3] + LINES[4:]), "line 4: its parent 'a0000002' is missing"),
        (CLEAN.replace('"parentId": null', '"parentId": "a0000003"'), "line 2: the entries' parents form a cycle"),
        (CLEAN + LINES[1].replace("heron", "egret"), "line 2 already has the id"),
        (CLEAN + '{"type": "message"}', f"line {len(LINES) + 1}: not a session entry"),
    ],
    ids=["empty", "prose", "other json", "utf-16", "newer", "missing parent", "cycle", "id twice", "no id"],
)
def test_a_broken_file_names_the_cause(tmp_path, content, message):
    with pytest.raises(SessionError, match=message):
        read(tmp_path, content)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(reader.MAX_FILE_BYTES + 1)
    with pytest.raises(LimitError, match="2 GiB"):
        read_branch(str(tmp_path / "huge"))


def test_format_1_has_no_ids_and_compacts_by_index(tmp_path):
    lines = [
        {"type": "session", "id": "old"},
        *({"type": "message", "message": {"role": "user", "content": text}} for text in ("gone", "kept")),
        {"type": "compaction", "summary": "summary", "firstKeptEntryIndex": 2},
    ]
    branch = read(tmp_path, "\n".join(map(json.dumps, lines)))
    assert [entry.text for entry in branch.entries if branch.in_context(entry)] == ["kept", "summary"]


def test_format_2_calls_an_extensions_message_a_hook_message(tmp_path):
    session = Session()
    session.header["version"] = 2
    session.message("hookMessage", customType="other", content="from a hook")
    assert texts(read(tmp_path, "\n".join(session.lines()))) == ["from a hook"]


def test_only_what_the_model_saw_is_kept():
    session = Session()
    session.message("system", content="hidden system prompt")
    session.message("user", content=[{"type": "image", "data": "hidden"}, {"type": "text", "text": "prompt"}])
    session.assistant("reply", {"type": "thinking", "thinking": "hidden"})
    session.message("bashExecution", command="hidden", output="hidden", excludeFromContext=True)
    session.message("bashExecution", command="ls", output="a.txt", exitCode=0)
    session.tool("search_session_memory", "hidden", query="hidden")
    session.add("custom", customType="other", data="hidden")
    session.add("custom_message", customType="other", content="a neighbour")
    session.add("custom_message", customType="pi-session-memory.block", content="hidden")
    session.add("hologram", text="hidden")
    session.add("message", message="hidden")
    session.add("branch_summary", summary="the other branch", fromId="x")
    session.edit(session.user("hidden"))
    session.edit(session.user("hidden"), "edited")
    assert texts(session.branch()) == ["prompt", "reply", "ls\na.txt", "a neighbour", "the other branch", "edited"]


def test_an_edit_holds_only_on_its_branch():
    session = Session()
    target = session.user("original")
    session.edit(target)
    branch = session.branch()
    assert texts(branch) == []
    branch.move(target)
    assert texts(branch) == ["original"]
