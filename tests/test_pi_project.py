"""Memory across a project's sessions, and its boundaries, through real Pi."""

import os
import random
import re
import shutil
import subprocess
import sys
import time
from contextlib import closing

import pytest
from building import START, Session, blocks, extends, in_turn, memory_texts, project_facts, working_set

from pi_session_memory.index.archive import MOST_SESSIONS
from pi_session_memory.index.store import Store
from verify.harness.pi import until
from verify.harness.provider import Reply

FACT, VALUE = "The staging bucket is called heron-artifacts-7.", "heron-artifacts-7"
QUESTION = "What is the staging bucket called?"
DAY = 86_400


@pytest.fixture
def earlier(home):
    """Saves a session where Pi would have, as if it had run in `folder`. Each text is a prompt."""

    def save(*said, id="old", folder="project", **options):
        session = Session(id, cwd=home / folder, **options)
        for text in said:
            session.turn(text)
        return session.save(sessions_of(home, folder))

    return save


def sessions_of(home, folder="project"):
    return home / ".pi/agent/sessions" / f"-{str(home / folder).replace('/', '-')}--"


def indexed(running, count):
    """Waits until status counts that many other sessions, and returns it."""

    def status():
        text = running.command("/memory status")
        return f"Sessions: {count} of" in text and " MB" in text and "loading" not in text and text

    return until(status, f"{count} sessions to be indexed")


def found(running, query="staging bucket"):
    return running.command(f"/memory search {query}")


def tool(running, name, **arguments):
    running.provider.script = in_turn(Reply(calls=[(f"{name}_session_memory", arguments)]))
    return running.prompt("go on").last


def cache_files(home):
    return list(home.glob(".pi/agent/pi-session-memory/cache/*/index-*"))


def git(folder, *args):
    folder.mkdir(parents=True, exist_ok=True)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *map(str, args)], cwd=folder, check=True, capture_output=True)


def repository(folder):
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "start")


def test_a_new_session_gets_what_was_said_in_the_last_and_later_requests_extend_the_first(pi):
    running = pi()
    running.prompt("Tidy the imports in the billing module")
    running.prompt(FACT)
    running.new()
    indexed(running, 1)
    first = running.prompt(QUESTION)
    assert "Tidy the imports" in working_set(first)
    assert re.search(rf"\[\w{{4}}:\w{{8}} user \d{{4}}-\d\d-\d\d\] {FACT}", blocks(first)[0])
    assert extends(running.prompt("thanks"), first)
    assert (running.warnings, running.dialogs) == ([], [])


def test_the_model_searches_other_sessions_and_opens_them_by_any_form_of_id(pi, home):
    old, ids = project_facts(Session("0199aaaa-old", cwd=home / "project"))
    old.save(sessions_of(home))
    running = pi()
    indexed(running, 1)
    ref = old.ref(ids["error"])
    assert ref in tool(running, "search", query="ledger_ref")
    for id in (ref, ids["error"]):
        assert "E4417 column ledger_ref" in tool(running, "hydrate", entryId=id)
    for id in (old.id, old.id[:8], ref[:4]):
        assert "Garamond Premier" in tool(running, "hydrate", entryId=id)
    assert "could be any of" in tool(running, "hydrate", entryId=ref[:-2])


@pytest.mark.parametrize(("theirs", "ours"), [("work/app", "home/app"), ("x/a-b", "x/a/b"), ("app", "app/inner")])
def test_another_project_stays_out_even_where_pi_keeps_both_in_one_folder(pi, earlier, home, theirs, ours):
    for folder in (theirs, ours):
        repository(home / folder)
    earlier(FACT, folder=theirs)
    earlier("The staging bucket needs a new policy.", id="own", folder=ours)
    running = pi(folder=ours)
    assert "1 of 1 others" in indexed(running, 1)
    assert "new policy" in found(running)
    assert VALUE not in found(running) + running.prompt(QUESTION).text


def test_worktrees_and_subfolders_share_memory_also_once_removed_but_not_their_task(pi, earlier, home):
    repository(home / "project")
    for name in ("fix", "feature"):
        git(home / "project", "worktree", "add", home / name)
    earlier(FACT, folder="project/docs")
    busy = Session("busy", cwd=home / "fix", start=START + DAY)
    busy.user("Rewrite the tariff importer in Zig")
    busy.tool("write", "written", path="importer.zig", content="const tariff = 1;")
    busy.save(sessions_of(home, "fix"))
    running = pi(folder="feature")
    indexed(running, 2)
    opening = working_set(running.prompt("hello"))
    assert "in another folder] Rewrite the tariff importer" in opening
    assert not re.search("being worked on|importer.zig", opening)
    running.close()
    git(home / "project", "worktree", "remove", home / "fix")
    running = pi()
    indexed(running, 3)
    assert VALUE in found(running)
    assert "Zig" in found(running, "tariff importer")


def test_one_command_relinks_a_renamed_project_with_its_pins_and_forgetting(pi, earlier, home):
    earlier(FACT, "The door code is kestrel-9981.", folder="before")
    running = pi(folder="before")
    indexed(running, 1)
    running.command("/memory pin Indent with tabs")
    running.command("/memory forget kestrel-9981")
    running.close()
    (old_cache,) = {file.parent for file in cache_files(home)}
    (home / "before").rename(home / "after")
    running = pi(folder="after")
    assert VALUE not in found(running)
    assert "no session" in running.command("/memory relink ../befor")
    assert "now belong" in running.command("/memory relink ../before")
    indexed(running, 1)
    assert VALUE in found(running)
    assert "kestrel" not in found(running, "door code")
    assert "Indent with tabs" in running.prompt("hello").text
    assert not old_cache.exists()


def test_parallel_pis_that_are_killed_at_random_lose_no_pin_and_leave_a_cache_that_works(pi, earlier):
    for nth in range(40):
        earlier(*(f"Crate {nth} holds {count} lanterns." for count in range(30)), id=f"old{nth}", start=START + nth)
    earlier(FACT)
    chance, four = random.Random(37), [pi() for _ in range(4)]
    for nth, running in enumerate(four):
        assert "Pinned" in running.command(f"/memory pin Rule {nth}")
        time.sleep(chance.random() / 4)
        running.process.kill()
    running = pi()
    indexed(running, 41)
    assert VALUE in found(running)
    assert all(f"Rule {nth}" in running.command("/memory notes") for nth in range(4))


def test_a_cache_with_no_room_to_grow_is_named_in_status_and_the_next_start_fills_it(pi, earlier):
    earlier(FACT)
    earlier(*(os.urandom(2000).hex() for _ in range(200)), id="large", start=START + DAY)
    cramped = ["sh", "-c", 'ulimit -f 200; exec "$0" -m pi_session_memory worker', sys.executable]
    running = pi(config={"worker": cramped})
    until(lambda: "the cache failed" in running.command("/memory status"))
    assert "Pinned" in running.command("/memory pin Indent with tabs")
    assert "Indent with tabs" in running.prompt("hello").text
    running.close()
    running = pi(config={})
    indexed(running, 3)
    assert VALUE in found(running)


def test_fifty_forks_give_one_hit_and_hardly_grow_the_cache(pi, home):
    parent = Session("parent", cwd=home / "project")
    parent.turn(FACT)
    for _ in range(60):
        parent.tool("bash", os.urandom(2000).hex(" ", 4), command="make")
    parent.save(sessions_of(home))
    sizes = []
    for forks in (0, 50):
        for nth in range(forks):
            parent.fork(f"fork{nth}").save(sessions_of(home))
        running = pi(args=["--no-session"])
        indexed(running, 1 + forks)
        assert found(running).count(VALUE) == 1
        running.close()
        sizes.append(sum(file.stat().st_size for file in cache_files(home)))
    assert sizes[1] < 1.5 * sizes[0]


@pytest.mark.parametrize("restart", [True, False])
def test_a_deleted_session_leaves_every_new_reply_and_the_cache(pi, earlier, home, restart):
    file = earlier(FACT)
    earlier("Tidy the imports in the billing module", id="other")
    running = pi()
    indexed(running, 2)
    entry_id = re.search(rf"\[\w+:(\w+) .*{VALUE}", found(running))[1]

    def traces():
        return [file for file in cache_files(home) if re.search(f"{entry_id}|old.jsonl".encode(), file.read_bytes())]

    assert traces()
    file.unlink()
    if restart:
        running.close()
        running = pi()
    assert VALUE not in running.prompt(QUESTION).text + found(running)
    assert "missing" in running.command(f"/memory show {entry_id}")
    until(lambda: not traces(), "the cache to be purged")


def test_a_password_that_the_open_session_names_leaves_the_cache(pi, earlier, home):
    def pages():
        (file,) = (file for file in cache_files(home) if file.suffix == ".sqlite")
        with closing(Store(file)) as store:
            return repr(store.bodies([page for page, _ in store.named("")]))

    earlier("The database took Zq7wk93LmP2x at last.")
    running = pi()
    indexed(running, 1)
    assert "took Zq7wk93LmP2x at last" in pages()
    running.prompt("Set DB_PASSWORD=Zq7wk93LmP2x")
    until(lambda: "took [masked] at last" in pages(), "the cache to be masked")
    assert "Zq7wk93LmP2x" not in pages()
    until(lambda: "took [masked] at last" in found(running, "database took"), "the session to be shelved again")


def test_an_unchanged_session_is_not_read_again_and_a_changed_one_is(pi, earlier):
    files = [earlier(f"Crate {nth} holds amber.", id=f"old{nth}", start=START + nth) for nth in range(1000)]
    running = pi(args=["--no-session"])
    indexed(running, 1000)
    running.close()
    for file in files:  # only reading a file again would show the new word
        stat = file.stat()
        file.write_text(file.read_text().replace("amber", "topaz"))
        os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns + 10**9 * (file is files[7])))
    running = pi(args=["--no-session"])
    indexed(running, 1000)
    assert re.findall(r"Crate (\d+) holds topaz", found(running, "topaz")) == ["7"]


def test_an_old_fact_never_comes_alone_or_undated(pi, earlier):
    earlier("Use npm to install the packages.", start=START - 90 * DAY)
    earlier("Tidy the imports", "We install the packages with pnpm now.", id="newer", start=START - DAY)
    running = pi()
    indexed(running, 2)
    texts = [*memory_texts(running.prompt("How do I install the packages?")), tool(running, "search", query="npm")]
    assert "2026-02-27" in texts[-1]
    assert "pnpm" in texts[0]
    for text in texts:
        assert "pnpm" in text or "Use npm" not in text
        assert all(re.search(r" \d{4}-\d\d-\d\d", line) for line in text.splitlines() if "Use npm" in line)


def test_another_provider_is_asked_about_once_with_no_first_and_share_changes_the_answer(pi, earlier):
    file = earlier(FACT, provider="local")
    running = pi()
    running.choose = lambda _title, options: options[0]
    assert "Not shared with mock" in indexed(running, 1)
    assert VALUE not in running.prompt(QUESTION).text
    (dialog,) = until(lambda: running.dialogs)
    assert (dialog["options"][0], "local" in dialog["title"]) == ("No", True)
    until(lambda: list(running.agent_folder.glob("pi-session-memory/projects/*.json")))
    running.new()
    indexed(running, 2)
    assert VALUE not in tool(running, "search", query="staging bucket") + tool(running, "hydrate", entryId=file.stem)
    assert len(running.dialogs) == 1
    assert VALUE in found(running)  # the user may read it
    running.command("/memory share on")
    assert VALUE in tool(running, "search", query="staging bucket")
    running.command("/memory share off")
    assert VALUE not in running.prompt("thanks").text


def test_yes_lets_the_next_request_have_it(pi, earlier):
    earlier(FACT, provider="local")
    running = pi()
    running.choose = lambda _title, options: options[1]
    indexed(running, 1)
    assert VALUE not in running.prompt("hello").text
    until(lambda: "Not shared" not in running.command("/memory status"))
    assert VALUE in running.prompt(QUESTION).text


def test_print_mode_recalls_and_with_no_one_to_ask_keeps_other_providers_text_out(pi, earlier, provider):
    earlier(FACT)
    earlier("The staging bucket is owned by the wombat team.", id="private", provider="local")
    running = pi(start=False, args=["--no-session"])

    def recalled():  # a busy machine may miss the first deadline
        done = running.print(QUESTION)
        assert (done.returncode, done.stdout) == (0, "ok\n")
        return VALUE in provider.turns[-1].text

    until(recalled)
    assert not any("wombat" in request.text for request in provider.requests)


def test_a_switch_of_provider_takes_other_sessions_text_out_of_the_request_and_the_summary(pi, earlier, provider):
    earlier("Tidy the imports in the billing module", FACT)
    running = pi(providers=["mock", "cloud"])
    indexed(running, 1)
    running.prompt(QUESTION)
    assert VALUE in tool(running, "search", query="staging bucket")
    before = provider.turns[-1]
    running.use_model("m", "cloud")
    assert not re.search(f"{VALUE}|billing", running.prompt("thanks").text)
    running.use_model("m")
    assert extends(running.prompt("thanks again"), before)
    running.use_model("m", "cloud")
    sent = len(provider.requests)
    running.compact()
    running.prompt(QUESTION)
    assert not any(VALUE in request.text for request in provider.requests[sent:])


def test_what_one_session_forgets_leaves_another_that_is_running(pi, earlier):
    earlier(FACT)
    first, second = pi(), pi()
    indexed(first, 1)
    indexed(second, 1)
    assert VALUE in tool(second, "search", query="staging bucket")
    first.command(f"/memory forget {VALUE}")
    assert VALUE not in second.prompt(QUESTION).text + found(second)
    first.command(f"/memory unforget {VALUE}")
    until(lambda: VALUE in found(second))


def test_scope_session_reads_no_other_session_keeps_no_cache_and_pins_for_its_forks(pi, earlier, home):
    earlier(FACT)
    indexed(pi(), 1)
    running = pi(config={"scope": "session"})
    assert "Deleted" in running.command("/memory clear")
    assert memory_texts(running.prompt(QUESTION)) == []
    assert VALUE not in found(running)
    running.command("/memory pin Indent with tabs")
    assert "Indent with tabs" in running.prompt("Sort the menu").text
    running.fork(running.entry_id("Sort the menu"))
    assert "Indent with tabs" in running.prompt("hello").text
    running.new()
    assert memory_texts(running.prompt("hello")) == []
    assert cache_files(home) == []


def test_a_run_without_a_session_is_not_remembered(pi):
    running = pi(args=["--no-session"])
    running.prompt(FACT)
    running.close()
    assert VALUE not in found(pi())


def test_a_session_folder_that_mixes_projects_gives_each_its_own(pi, home):
    for id, text in (("project", FACT), ("elsewhere", "The staging bucket is owned by the wombat team.")):
        session = Session(id, cwd=home / id)
        session.turn(text)
        session.save(home / "flat")
    running = pi(args=["--session-dir", str(home / "flat")])
    indexed(running, 1)
    assert (VALUE in found(running), "wombat" in found(running)) == (True, False)


def test_status_names_the_project_the_cache_and_each_file_that_cannot_be_read(pi, earlier, home):
    earlier(FACT)
    newer = earlier("hello", id="newer")
    newer.write_text(newer.read_text().replace('"version": 3', '"version": 99'))
    (sessions_of(home) / "junk.jsonl").write_bytes(b"\xff\x00 no session")
    running = pi()
    until(lambda: "newer.jsonl" in running.command("/memory status"))
    status = indexed(running, 1)
    assert sorted(re.findall(r"^Skipped: (\S+):", status, re.MULTILINE)) == ["junk.jsonl", "newer.jsonl"]
    assert f"Project: {home / 'project'}" in status
    assert f"MB in {cache_files(home)[0].parent}" in status
    assert all(path.stat().st_mode & 0o077 == 0 for file in cache_files(home) for path in (file, file.parent))
    assert VALUE in found(running)


def test_past_the_limit_the_newest_sessions_count_and_status_says_so(pi, earlier):
    os.utime(earlier(FACT), (START, START))
    for nth in range(MOST_SESSIONS):
        earlier(id=f"empty{nth}")
    running = pi()
    until(lambda: "Left out: the 1 oldest" in running.command("/memory status"))
    assert f"of {MOST_SESSIONS} others" in running.command("/memory status")


@pytest.mark.parametrize("mishap", ["overwritten", "truncated", "deleted"])
def test_a_cache_that_is_lost_while_pi_runs_is_rebuilt(pi, earlier, home, mishap):
    earlier(FACT)
    running = pi()
    until(lambda: re.search(r"others indexed, (\d+) of \1 ", indexed(running, 1)))
    for file in cache_files(home):
        if file.suffix == ".sqlite":
            file.write_bytes(b"junk" * (file.stat().st_size // 4) * (mishap == "overwritten"))
    if mishap == "deleted":
        shutil.rmtree(cache_files(home)[0].parent)
    running.prompt(QUESTION)
    earlier("The brochure font is Garamond.", id="later")
    until(lambda: "Garamond" in found(running, "brochure font") and VALUE in found(running))
    assert (bool(cache_files(home)), running.errors) == (True, [])


def test_clear_deletes_the_cache_and_keeps_pins_and_the_next_session_builds_it_again(pi, earlier, home):
    earlier(FACT)
    running = pi()
    indexed(running, 1)
    running.command("/memory pin Indent with tabs")
    assert "Deleted the cache" in running.command("/memory clear")
    assert "Indent with tabs" in running.prompt("hello").text
    assert cache_files(home) == []
    running.new()
    indexed(running, 2)
    assert VALUE in found(running)


@pytest.mark.parametrize("pinned", [False, True])
def test_a_change_of_provider_leaves_no_heading_over_nothing(pi, earlier, pinned):
    earlier(FACT, provider="mock")
    running = pi(providers=("mock", "other"))
    indexed(running, 1)
    if pinned:
        running.command("/memory pin Never push to main.")
    assert "From other sessions" in running.prompt("hello").text
    running.use_model("m", "other")
    sent = running.prompt("hello again").text
    assert "From other sessions" not in sent
    assert ("Earlier text (id" in sent, "Never push to main." in sent) == (pinned, pinned)
