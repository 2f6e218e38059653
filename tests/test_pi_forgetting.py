"""Forgetting, pins and context edits through real Pi."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from building import Session, alternates, extends, in_turn, memory_texts, project_facts, ready, working_set

from verify.harness.pi import until
from verify.harness.provider import Reply, text_of

SAID = 'The vault is behind the "blue door" in room 214.'
NO_WORKER = {"worker": ["false"]}
CODEMODE = {"settings": {"defaultTools": ["+codemode"]}, "args": ["-e", "builtin:codemode"]}
PRUNER = """
export default function (pi) {
	const done = new Set();
	pi.on("turn_end", (_event, ctx) => {
		const old = ctx.sessionManager.getBranch().filter((it) => it.message?.toolName === "bash" && !done.has(it.id));
		for (const { id } of old) done.add(id);
		const replacement = { content: [{ type: "text", text: "[pruned]" }] };
		return { entries: old.map(({ id }) => ({ type: "context_edit", targetId: id, replacement })) };
	});
}
"""


@pytest.fixture
def pi(pi):
    return lambda **options: ready(pi(**options))


@pytest.fixture
def vault(home):
    """A compacted session of the project with a fact, a repeat of it and other facts; and the fact's id."""
    session, _ = project_facts(Session(cwd=home / "project"))
    source = session.turn(SAID, f"Understood. {SAID}")
    session.compact()
    return session.save(home / ".pi" / "agent" / "sessions" / "project"), source


def called(running, name, **arguments):
    running.provider.script = in_turn(Reply(calls=[(name, arguments)]))
    request = running.prompt("Look it up")
    return text_of(next(message for message in reversed(request.messages) if message["role"] == "tool"))


def project_file(running):
    (path,) = running.agent_folder.glob("pi-session-memory/projects/*.json")
    return path


def test_a_forget_leaves_the_next_request_and_the_prefix_then_holds_with_no_worker(pi, vault):
    file, source = vault
    running = pi(session=file)
    assert "214" in called(running, "search_session_memory", query="vault room")
    assert f"withholds msg:{source}" in running.command(f"/memory forget {source}")
    first = running.prompt("Which room is the vault in?")
    assert ("214" in first.text, "Garamond" in working_set(first)) == (False, True)
    assert "214" not in running.command("/memory why") + running.command("/memory search vault")
    running.close()
    for config in (NO_WORKER, {}):
        running = pi(session=file, config=config)
        later = running.prompt("Carry on")
        assert (extends(later, first), "214" in later.text) == (True, False)
        first = later
        running.close()
    running = pi(session=file)
    running.choose = lambda _, options: options[0]
    assert f"bring back msg:{source}" in running.command("/memory unforget")
    assert "214" in working_set(running.prompt("Carry on"))


def test_a_forget_and_a_pin_hold_after_a_tree_move_a_fork_and_in_a_new_session(pi, vault):
    running = pi(session=vault[0])
    for prompt in ("First errand", "Second errand", "Third errand"):
        assert "214" in running.prompt(prompt).text
    running.command("/memory forget room 214")
    assert "A credential was masked" in running.command("/memory pin Ship on Thursdays with API_KEY=Zq7wk93LmP2xT")
    second, first = running.entry_id("Second errand"), running.entry_id("First errand")
    for go in (lambda: running.move(second), lambda: running.fork(first), running.new):
        go()
        assert "in [forgotten]" in called(running, "search_session_memory", query="vault room")
        text = running.provider.turns[-1].text
        assert ("room 214" in text, "Zq7wk93" in text, "Ship on Thursdays" in text) == (False, False, True)
    assert [word for word in ("room 214", "Zq7wk93") if word in project_file(running).read_text()] == []


@pytest.mark.parametrize("config", [{}, NO_WORKER], ids=["worker", "no worker"])
def test_a_forget_in_one_pi_leaves_the_saved_text_of_another(pi, vault, config):
    first = pi(session=vault[0])
    assert "214" in called(first, "hydrate_session_memory", entryId=vault[1])
    first.close()
    first, second = pi(session=vault[0], config=config), pi(config={})
    assert "room 214" in first.prompt("Carry on").text
    second.command("/memory forget room 214")
    text = first.prompt("Carry on").text
    assert ("room 214" in text, "Garamond" in text) == (False, not config)


def test_with_no_worker_an_entry_is_forgotten_on_its_branch_and_a_text_is_refused(pi, vault):
    file, source = vault
    running = pi(session=file)
    running.prompt("Carry on")
    running.close()
    running = pi(session=file, config=NO_WORKER)
    assert "nothing was forgotten" in running.command("/memory forget room 214")
    assert "on this branch only" in running.command(f"/memory forget msg:{source}")
    assert "room 214" not in running.prompt("Carry on").text
    running.close()
    request = pi(session=file, config={}).prompt("Which room is the vault in?")
    assert ("room 214" in request.text, "Garamond" in working_set(request)) == (False, True)


def test_two_pi_processes_lose_none_of_each_others_changes(pi):
    both = {"red": pi(), "blue": pi()}

    def change(name):
        for number in range(6):
            assert "Pinned" in both[name].command(f"/memory pin Rule {name} {number}")
            assert "withholds" in both[name].command(f"/memory forget secret {name} {number}")

    with ThreadPoolExecutor() as pool:
        list(pool.map(change, both))
    path = project_file(both["red"])
    stored = json.loads(path.read_bytes())
    assert (len(stored["pins"]), len(stored["forgotten"]), list(path.parent.iterdir())) == (12, 12, [path])
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("damage", ["cut off", "empty", "newer"])
def test_a_damaged_project_file_stops_memory_until_it_is_mended(pi, vault, damage):
    running = pi(session=vault[0])
    running.prompt("Carry on")
    running.command("/memory forget room 214")
    path = project_file(running)
    whole = path.read_text()
    newer = whole.replace('"schemaVersion": 1', '"schemaVersion": 2')
    path.write_text(damaged := {"cut off": whole[:-40], "empty": "", "newer": newer}[damage])
    assert "damaged or of a newer release" in called(running, "search_session_memory", query="vault room")
    assert "damaged or of a newer release" in running.command("/memory pin Ship on Thursdays")
    assert ("room 214" in running.provider.turns[-1].text, path.read_text()) == (False, damaged)
    assert (len(running.warnings), running.errors) == (1, [])
    path.write_text(whole)
    assert "in [forgotten]" in called(running, "search_session_memory", query="vault room")


def test_a_project_file_that_cannot_be_read_lets_no_forgotten_text_back(pi, vault):
    running = pi(session=vault[0])
    assert "room 214" in called(running, "search_session_memory", query="vault room")
    running.command("/memory forget room 214")
    path = project_file(running)
    path.unlink()
    path.mkdir()
    assert ("room 214" in running.prompt("Carry on").text, running.errors) == (False, [])


def test_a_pruning_extension_takes_its_results_out_and_leaves_the_rest(pi, home, tmp_path):
    session, _ = project_facts(Session(cwd=home / "project"))
    for number in range(300):
        session.tool("bash", f"the size of shard {number} is odd", command=f"du {number}")
    session.compact()
    (tmp_path / "pruner.ts").write_text(PRUNER)
    running = pi(session=session.save(tmp_path), extensions=[tmp_path / "pruner.ts"])
    assert "size of shard" in running.command("/memory search shard")
    called(running, "search_session_memory", query="shard")
    assert sum(entry["type"] == "context_edit" for entry in running.entries()) == 301
    until(lambda: ", 0 queued" in running.command("/memory status"))
    first, second = running.prompt("How big is each shard?"), running.prompt("Carry on")
    assert ("size of shard" in first.text, "Garamond" in working_set(first)) == (False, True)
    assert extends(second, first)


def test_a_scripts_retelling_of_our_tools_stays_until_its_source_is_forgotten(pi, vault):
    file, source = vault
    code = f"""
        const found = await tools.search_session_memory({{ query: "vault room" }});
        const opened = await tools.hydrate_session_memory({{ entryId: "{source}" }});
        return [found, opened].map((text) => "No. " + /room (\\d+)/.exec(text)[1]).join();
    """
    running = pi(session=file, **CODEMODE)
    assert "No. 214,No. 214" in called(running, "codemode", code=code)
    before = running.provider.turns[-1]
    running.close()
    running = pi(session=file, **CODEMODE, config=NO_WORKER)
    assert extends(running.prompt("Carry on"), before)
    running.close()
    running = pi(session=file, **CODEMODE, config={})
    running.command("/memory forget room 214")
    fresh = called(running, "codemode", code="return await tools.search_session_memory({ query: 'vault room' })")
    assert ("in [forgotten]" in fresh, "No. 214" in running.provider.turns[-1].text) == (True, False)


def test_a_scripts_edits_and_commands_count_as_direct_ones(pi):
    running = pi(**CODEMODE)
    (running.project / "app.toml").write_text("retries = 3\n")
    called(running, "read", path="app.toml")
    code = """
        await tools.bash({ command: "grep -q 'retries = 5' app.toml" }).catch(() => {});
        await tools.edit({ path: "app.toml", edits: [{ oldText: "retries = 3", newText: "retries = 5" }] });
    """
    called(running, "codemode", code=code)
    running.prompt("Thanks")
    running.compact()
    assert "reread before editing] app.toml" in working_set(running.prompt("Carry on"))
    assert "; outdated] retries = 3" in running.command("/memory search retries")


def test_no_addition_makes_two_user_messages_in_a_row(pi, vault):
    """Also where the reply after a reminder failed, which Pi then leaves out."""
    session, _ = project_facts(Session(cwd=vault[0].parent))
    result = session.tool("bash", "E41 too few retries", True, command="make check")
    pieces = [{"text": "<session-memory>\nTry again.\n</session-memory>", "sources": [result]}]
    session.record("projection", kind="reminder", anchorId=result, pieces=pieces)
    session.assistant("")
    session.entries[-1]["message"]["stopReason"] = "aborted"
    for file in (vault[0], session.save(vault[0].parent, "aborted.jsonl")):
        running = pi(session=file)
        running.command("/memory pin Ship on Thursdays")
        request = running.prompt("Which room is the vault in?")
        assert (len(memory_texts(request)) > 1, alternates(request)) == (True, True)
        running.close()
