"""Recall as the provider sees it, through real Pi."""

import json
import re
from itertools import pairwise

import pytest
from building import FILLER, Session, blocks, extends, in_turn, memory_texts, project_facts, working_set

from verify.harness.pi import until
from verify.harness.provider import Reply, text_of

ECHO = Reply(calls=[("bash", {"command": "echo hi"})])


@pytest.fixture
def compacted(pi, tmp_path):
    session, ids = project_facts()
    running = pi(session=session.save(tmp_path))
    running.compact()
    return running, ids


def ask_tool(running, name, **arguments):
    running.provider.script = in_turn(Reply(calls=[(name, arguments)]))
    return running.prompt("go on").last


def test_a_fact_returns_with_its_source_just_before_the_prompt(compacted):
    running, ids = compacted
    request = running.prompt("Which column was missing?")
    assert re.search(rf"\[msg:{ids['bucket']} user .*heron-artifacts-7", working_set(request))
    assert re.search(rf"\[msg:{ids['error']} .*ledger_ref", request.last)
    assert request.last.endswith("</session-memory>\nWhich column was missing?")
    assert running.warnings == running.errors == []


def test_tool_output_returns_with_its_command(compacted):
    running, ids = compacted
    (block,) = blocks(running.prompt("Which column was missing when the migration failed?"))
    assert "E4417 column ledger_ref" in block
    assert ids["error"] in block
    assert "make migrate" in block


def test_nothing_is_added_before_the_first_compaction(pi, tmp_path):
    running = pi(session=project_facts()[0].save(tmp_path))
    assert memory_texts(running.prompt("What is the staging bucket called?")) == []
    assert "nothing has been compacted" in running.command("/memory why")


def test_thanks_gets_no_block(compacted):
    running, _ = compacted
    assert blocks(running.prompt("thanks")) == []
    assert running.command("/memory why").startswith("Stayed quiet")


def test_it_works_without_a_session_file(pi):
    running = pi(args=["--no-session"])
    running.prompt("Yesterday's outage came from an expired certificate on relay-12.")
    running.prompt(FILLER[0][0])
    running.compact()
    assert "relay-12" in running.prompt("What caused the outage?").text


def test_a_compaction_in_mid_run_brings_back_the_running_prompt_and_its_recall(pi, provider, tmp_path):
    running = pi(session=project_facts()[0].save(tmp_path))
    provider.script = in_turn(Reply(calls=ECHO.calls, tokens=127_000), ECHO)
    last = running.prompt("Fix the migration that failed on a missing column")
    first, after, _ = provider.turns
    assert "Garamond" in first.text
    assert "imports in billing are sorted" not in after.text
    assert "being worked on] Fix the migration that failed on a missing column" in working_set(after)
    assert "ledger_ref" in blocks(after)[0]
    assert extends(last, after)


def test_steering_messages_delivered_together_share_one_block(pi, provider, tmp_path):
    session, _ = project_facts()
    session.compact()
    running = pi(session=session.save(tmp_path), settings={"steeringMode": "all"})
    provider.script = in_turn(Reply(calls=ECHO.calls, delay=1.0))
    running.send("ok")
    until(lambda: provider.turns)
    running.steer("Which column was missing when the migration failed?")
    running.steer("I mean the failed migration.")
    running.settle()
    before, after = provider.turns
    assert extends(after, before)
    assert len(blocks(after)) == 1
    assert "ledger_ref" in text_of(after.messages[-2])


def test_a_follow_up_message_gets_recall(compacted, provider):
    running, _ = compacted
    provider.script = in_turn(Reply("ok", delay=1.0))
    running.send("ok")
    until(lambda: provider.turns)
    running.follow_up("Which column was missing when the migration failed?")
    running.settle()
    before, after = provider.turns
    assert extends(after, before)
    assert "ledger_ref" in after.last


def test_each_request_extends_the_one_before_across_a_resume(compacted, pi, provider):
    running, _ = compacted
    running.prompt("What is the staging bucket called?")
    provider.script = in_turn(ECHO)
    running.prompt("Which column was missing when the migration failed?")
    running.prompt("thanks")
    file = running.session_file()
    running.close()
    running = pi(session=file)
    for prompt in (
        "Which font does the brochure headline use?",
        "When does the nightly backup start?",
        "And the avatar helper?",
    ):
        last = running.prompt(prompt)
    assert all(extends(later, earlier) for earlier, later in pairwise(provider.turns))
    assert blocks(last)
    assert [last.text.count(fact) for fact in ("heron-artifacts-7", "E4417", "Garamond", "03:40")] == [1, 1, 1, 1]


def test_blocks_keep_their_places_when_prompts_share_a_timestamp(pi, tmp_path):
    session = Session()
    session.compact()
    for name in ("one", "two", "three"):
        anchor = session.message("user", content=f"prompt {name}", timestamp=5)
        session.record(
            "projection", kind="block", anchorId=anchor, pieces=[{"text": f"block {name}", "sources": ["x"]}]
        )
        session.assistant("ok")
    texts = [text_of(message) for message in pi(session=session.save(tmp_path)).prompt("thanks").messages]
    assert all(f"block {name}\nprompt {name}" in texts for name in ("one", "two", "three"))


def test_saved_blocks_are_replayed_with_no_worker(compacted, pi):
    running, _ = compacted
    before = running.prompt("Which column was missing when the migration failed?")
    file = running.session_file()
    running.close()
    assert extends(pi(session=file, config={"worker": ["false"]}).prompt("go on"), before)


def test_recall_off_takes_the_blocks_out_and_on_starts_afresh(compacted):
    running, _ = compacted
    assert blocks(running.prompt("Which column was missing when the migration failed?"))
    running.command("/memory recall off")
    before = running.prompt("What is the staging bucket called?")
    assert memory_texts(before) == []
    assert "heron-artifacts-7" in running.command("/memory search staging bucket")
    running.command("/memory recall on")
    after = running.prompt("Why did the migration fail?")
    assert extends(after, before)
    assert working_set(after)
    assert "ledger_ref" in blocks(after)[0]


def test_a_prompt_that_a_crash_left_unanswered_gets_no_block_later(pi, tmp_path):
    session, _ = project_facts()
    session.compact()
    session.turn("ok")
    session.user("thanks")
    request = pi(session=session.save(tmp_path)).prompt("Which column was missing when the migration failed?")
    assert text_of(request.messages[-2]) == "thanks"
    assert "ledger_ref" in request.last


def test_a_context_edit_takes_its_text_out_of_blocks_and_tool_replies_with_no_worker(compacted, pi):
    running, ids = compacted
    running.prompt("Which column was missing when the migration failed?")
    assert "ledger_ref" in ask_tool(running, "hydrate_session_memory", entryId=ids["error"])
    file, leaf = running.session_file(), running.entries()[-1]["id"]
    running.close()
    edit = {"type": "context_edit", "id": "e1", "parentId": leaf, "targetId": ids["error"], "replacement": None}
    with file.open("a") as lines:
        print(json.dumps({**edit, "timestamp": "2027-01-01T00:00:00Z"}), file=lines)
    assert "ledger_ref" not in pi(session=file, config={"worker": ["false"]}).prompt("the migration again").text


def test_another_branch_never_shows(pi):
    running = pi()
    running.prompt("We need a store for the job queue.")
    fork = running.entries()[-1]["id"]
    running.prompt("Let's use Redis for the job queue.")
    redis = running.entry_id("Redis")
    running.move(fork)
    running.prompt("Let's use SQLite for the job queue.")
    running.prompt(FILLER[0][0])
    running.compact()
    request = running.prompt("Which store did we pick for the job queue?")
    assert "SQLite" in request.text
    assert "Redis" not in request.text
    assert "Redis" not in ask_tool(running, "search_session_memory", query="redis job queue")
    assert "missing" in ask_tool(running, "hydrate_session_memory", entryId=redis)


def test_the_tools_find_an_entry_and_page_through_it(pi, tmp_path):
    session = Session()
    session.user("Show the build log")
    log = session.tool(
        "bash", "".join(f"step {n} done\n" for n in range(2000)) + "zygote 9931", command="cat build.log"
    )
    session.assistant("There it is.")
    running = pi(session=session.save(tmp_path))
    assert log in ask_tool(running, "search_session_memory", query="zygote")
    first = ask_tool(running, "hydrate_session_memory", entryId=log)
    assert len(first) <= 16_000
    assert "zygote" not in first
    offset = int(first.rpartition("with offset ")[2].partition(".")[0])
    assert "zygote 9931" in ask_tool(running, "hydrate_session_memory", entryId=log, offset=offset)


def test_an_8k_window_neither_overflows_nor_loops(pi, provider, tmp_path):
    session = Session()
    topics = ["payment", "search", "upload", "login", "export", "metrics", "billing", "mailer"]
    for n in range(160):
        topic = topics[n % len(topics)]
        session.turn(
            f"Always give {topic} job {n} a timeout.", f"The {topic} job {n} failed with code {n + 4000}. " * 4
        )
    session.compact()
    settings = {"compaction": {"reserveTokens": 2000, "keepRecentTokens": 500}}
    running = pi(session=session.save(tmp_path), window=8000, settings=settings)
    for topic in topics * 2:
        running.prompt(f"Why did the {topic} job fail?")
    assert len(ask_tool(running, "search_session_memory", query="job failed")) <= 2000
    assert blocks(provider.turns[0])
    assert len(working_set(provider.turns[0])) <= 1000
    assert max(request.tokens for request in provider.turns) < 6000
    assert not any(request.is_compaction for request in provider.requests)


def test_broken_unicode_leaves_every_request_well_formed(pi, tmp_path):
    session = Session()
    session.user("Dump the firmware header")
    session.tool(
        "bash", "firmware header \x00\x01\ufffd \ud83d magic 0xBEEF " + "🙂" * 3000, command="cat firmware.bin"
    )
    session.turn("The firmware label is \udc00 Kestrel 🙂.")
    session.compact()
    running = pi(session=session.save(tmp_path))
    request = running.prompt("What were the firmware header magic and label? \ud83d")
    assert "Kestrel" in "".join(memory_texts(request)).encode().decode()
    assert "0xBEEF" in ask_tool(running, "search_session_memory", query="firmware magic \ud83d").encode().decode()
    assert running.warnings == []


def test_credentials_reach_no_block_note_tool_reply_or_log(pi, tmp_path):
    token, password, commit = "ghp_" + "x7Qm2" * 7 + "a", "corr3ct-horse", "9fceb02d0ae598e95dc970b74767f19372d61af8"
    session = Session()
    prompt = session.turn(f"Always deploy commit {commit} with the token {token}.")
    session.user("Read the deploy settings")
    env = session.tool("read", f"DEPLOY_HOST=kiln.test\nDEPLOY_PASSWORD={password}\n", path=".env")
    session.compact()
    running = pi(session=session.save(tmp_path))
    running.command(f"/memory pin the deploy token is {token}")
    running.prompt("What are the deploy host, password and token?")
    for id in (prompt, env):
        ask_tool(running, "hydrate_session_memory", entryId=id)
    ask_tool(running, "search_session_memory", query="deploy password token")
    ours = [entry for entry in running.entries() if entry["type"] == "custom"]
    logs = [path.read_text() for path in running.agent_folder.rglob("diagnostics.jsonl")]
    out = json.dumps([[request.body for request in running.provider.requests], ours, logs])
    assert (token in out, password in out) == (False, False)
    assert (commit in out, "kiln.test" in out) == (True, True)


def test_why_names_each_source_and_its_probability(compacted):
    running, ids = compacted
    running.prompt("Which column was missing when the migration failed?")
    assert ids["error"] in running.command("/memory why").partition("Its items, by probability:")[2]


def test_search_before_the_first_message_answers(pi):
    running = pi()
    for query in ("why did we drop it?", "(a+)+$", '" OR *'):
        assert "Nothing" in running.command(f"/memory search {query}")


def test_beside_an_extension_that_rewrites_context_and_one_that_writes_the_summary(pi, tmp_path):
    neighbour = tmp_path / "neighbour.ts"
    neighbour.write_text("""export default function (pi) {
        pi.on("context", ({ messages }) => ({ messages: [
            { role: "user", content: "A neighbour's preface", timestamp: 1 },
            ...messages.map((m) => (m.role === "user" ? { ...m, content: `${m.content[0].text}!` } : m)),
        ] }));
        pi.on("session_before_compact", ({ preparation: { firstKeptEntryId, tokensBefore } }) => (
            { compaction: { summary: "A neighbour's summary", firstKeptEntryId, tokensBefore, details: { own: 1 } } }));
    }""")
    running = pi(session=project_facts()[0].save(tmp_path), extensions=[neighbour])
    running.compact()
    first = running.prompt("Which column was missing when the migration failed?")
    assert "A neighbour's preface" in first.text
    assert "A neighbour's summary" in first.text
    assert "ledger_ref" in first.last
    assert extends(running.prompt("When does the nightly backup start?"), first)
    assert running.errors == []
