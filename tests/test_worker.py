"""The worker's protocol, spoken to a real worker process."""

import base64
import json
import random
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from building import CLI, Session, project_facts

from pi_session_memory.memory.limits import FULL


class Worker:
    def __init__(self, process):
        self.process = process

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def line(self, line):
        self.write(line)
        return json.loads(self.process.stdout.readline())

    def call(self, method, leaf, **params):
        return self.line(request(method, leaf, **params))

    def sync(self, session):
        return self.call("sync", session.leaf, entries=session.entries, after=None)

    def scan(self, cache, *paths):
        self.call("open", None, sessionId="s1", folder="/", project="", cache=str(cache))
        files = [{"path": str(path), "size": path.stat().st_size, "modified": 1} for path in paths]
        return self.call("scan", None, files=files)["result"]["paths"]

    def store(self, path, data, last=True):
        return self.call("store", None, path=str(path), data=base64.b64encode(data).decode(), last=last)

    def fill(self, cache, *paths):
        for path in self.scan(cache, *paths):
            assert self.store(path, Path(path).read_bytes())["result"] == {}

    def found(self, query, leaf=None):
        return self.call("search", leaf, query=query)["result"]["text"]


def request(method, leaf=None, id=7, **params):
    return json.dumps({"v": 1, "id": id, "method": method, "leaf": leaf, **params}).encode()


def long_session(id):
    session = Session(id)
    for n in range(40):
        session.tool("bash", "".join(f"line {n} {k} of output {k * 7919}\n" for k in range(4_000)), command="make")
    return session


@pytest.fixture
def worker(embedder_folder):
    with subprocess.Popen([*CLI, "worker"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Worker(process)
        process.kill()


def test_a_call_for_entries_that_it_lacks_asks_for_a_resync(worker):
    session, _ = project_facts()
    assert worker.call("search", session.leaf, query="bucket")["error"]["code"] == "resync"
    rest = {"entries": session.entries[1:], "after": session.entries[0]["id"]}
    assert worker.call("sync", session.leaf, **rest)["error"]["code"] == "resync"
    worker.sync(session)
    assert "heron" in worker.call("search", session.leaf, query="bucket")["result"]["text"]


def test_a_bad_line_gets_a_typed_error_and_the_worker_lives(worker):
    cycle = [{"type": "label", "id": "a", "parentId": "b"}, {"type": "label", "id": "b", "parentId": "a"}]
    lines = [b"{", b"\xff\xfe\x00", b"[1]", b"[" * 100_000, b'{"v": 2, "id": 1}', b'{"v": 1, "id": 1, "method": "x"}']
    replies = [worker.line(line) for line in lines]
    replies += [worker.call("sync", None, entries=[7], after=None), worker.call("sync", "a", entries=cycle, after=None)]
    replies += [
        worker.call("hydrate", None),
        worker.call("hydrate", None, entryId="x"),
        worker.call("pin", None, text="x" * 1001),
    ]
    assert [reply["error"]["code"] for reply in replies] == [
        *["bad_request"] * 4,
        *["bad_version", "bad_request", "bad_session", "bad_session", "bad_request", "not_found", "too_large"],
    ]
    assert "result" in worker.call("report", None, topic="status")


def test_damaged_entries_and_calls_never_reach_an_internal_error(worker):
    odd = [None, True, -1, 1e400, 10**30, "", "\ud800", "a0000001", [], [[]], {}, {"type": "text"}]
    chance = random.Random(6)

    def damaged(value):
        if chance.random() < 0.02:
            return chance.choice(odd)
        if isinstance(value, dict):
            return {key: damaged(item) for key, item in value.items() if chance.random() > 0.01}
        return [damaged(item) for item in value] if isinstance(value, list) else value

    for attempt in range(150):
        session, ids = project_facts()
        session.tool("edit", "done", path="a.py", edits=[{"oldText": "a", "newText": "b"}])
        note = session.record("observation", text="The bucket", sourceEntryIds=[ids["bucket"]], quote="bucket")
        session.record("supersession", status="superseded", supersededEntryId=note, replacementEntryId=ids["font"])
        session.record("reflection", text="All of it", supportingObservationIds=[note])
        session.edit(ids["cron"], "edited")
        session.compact()
        session.user("Which bucket is staging?")
        links = [{key: entry[key] for key in ("type", "id", "parentId")} for entry in session.entries]
        entries = [
            {key: damaged(item) for key, item in entry.items()} | link
            for entry, link in zip(session.entries, links, strict=True)
        ]
        entries, leaf, note = json.loads(json.dumps([entries, session.leaf, note]).replace('"a000', f'"{attempt:04x}'))
        calls = {
            "sync": {"entries": entries, "after": None},
            "project": damaged({"window": 9000, "waitMs": 1000}),
            "search": damaged({"query": "bucket"}),
            "hydrate": damaged({"entryId": note, "offset": 0}),
            "form": {"observeAfterTokens": 1, "reflectAfterTokens": 1, "force": True, "generate": True},
            "report": {"topic": chance.choice(["status", "notes", "why"])},
        }
        for method, params in calls.items():
            reply = worker.call(method, leaf, **(params if isinstance(params, dict) else {}))
            assert reply.get("error", {}).get("code") != "internal", (attempt, method)


@pytest.mark.parametrize("how", ["stdin", "sigterm"])
def test_it_exits_even_when_busy(worker, how):
    session = Session()
    session.tool("bash", "".join(f"line {n} of output {n * 7919}\n" for n in range(800_000)), command="make")
    worker.sync(session)
    for _ in range(20):
        worker.write(request("project", session.leaf, waitMs=10_000))
    worker.process.stdin.close() if how == "stdin" else worker.process.send_signal(signal.SIGTERM)
    assert worker.process.wait(5) == 0


def test_without_the_embedder_it_ranks_by_terms_and_fetches_nothing(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    session, _ = project_facts()
    session.compact()
    session.user("Which column was missing when the migration failed?")
    with subprocess.Popen([*CLI, "worker"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        worker = Worker(process)
        worker.sync(session)
        assert "ledger_ref" in str(worker.call("project", session.leaf, waitMs=10_000))
        assert "terms alone" in worker.call("report", session.leaf, topic="status")["result"]["text"]
    assert list(tmp_path.iterdir()) == []


def test_calls_are_answered_while_a_session_is_being_stored(worker, tmp_path):
    session, _ = project_facts()
    path = long_session("long").save(tmp_path)
    worker.sync(session)
    worker.scan(tmp_path / "cache", path)
    worker.write(request("store", id=8, path=str(path), data=base64.b64encode(path.read_bytes()).decode(), last=True))
    reply = worker.call("hydrate", session.leaf, entryId=session.entries[0]["id"])
    assert (reply["id"], "heron" in reply["result"]["text"]) == (7, True)
    assert json.loads(worker.process.stdout.readline()) == {"v": 1, "id": 8, "result": {}}


def test_a_file_may_be_cut_anywhere_and_one_that_was_left_half_sent_starts_anew(worker, tmp_path):
    session = Session("other")
    session.turn("缓存目录改到 /srv/tmp")
    path = session.save(tmp_path)
    data = path.read_text().encode().decode("unicode_escape").encode()
    middle = data.index("存".encode()) + 1
    worker.scan(tmp_path / "cache", path)
    worker.store(path, data[:middle], last=False)
    assert worker.call("store", None, path=str(path), data="é", last=False)["error"]["code"] == "bad_request"
    worker.store(path, data[:middle], last=False)
    assert worker.scan(tmp_path / "cache", path) == [str(path)]
    worker.store(path, data[:middle], last=False)
    worker.store(path, data[middle:])
    assert "缓存目录改到 /srv/tmp" in worker.found("缓存目录在哪")


@pytest.mark.parametrize("where", ["open", "stored"])
def test_a_huge_result_and_broken_unicode_hide_nothing(worker, tmp_path, where):
    session = Session("other" if where == "stored" else "s1")
    session.turn("We chose the pelican queue \ud83d for billing.")
    lines = [f"step {n} of the build went well \x00\udc00🙂" for n in range(110_000)]
    lines[55_000] = "fatal: E7731 the linker ran out of memory"
    session.tool("bash", "\n".join(lines), command="make")
    session.turn("We chose the walrus cache for sessions.")
    leaf = session.leaf if where == "open" else None
    worker.sync(session) if leaf else worker.fill(tmp_path / "cache", session.save(tmp_path))
    for query, answer in (("billing queue", "pelican"), ("E7731", "out of memory"), ("sessions cache", "walrus")):
        found = worker.found(query, leaf)
        assert answer in found
        assert len(found.encode()) < 3 * FULL.tool_reply  # which also fails on half of a surrogate pair


def test_a_cache_that_breaks_under_a_call_costs_only_the_other_sessions_and_is_rebuilt(worker, tmp_path):
    session, _ = project_facts()
    other = Session("other")
    other.turn("The production bucket is called osprey-live-2.")
    path, cache = other.save(tmp_path), tmp_path / "cache"
    worker.sync(session)
    worker.fill(cache, path)
    with closing(sqlite3.connect(*cache.glob("*.sqlite"))) as db, db:
        db.execute("UPDATE pages SET body = substr(body, 1, 20)")
    reply = worker.call("search", session.leaf, query="bucket")
    assert ("heron" in reply["result"]["text"], reply["rescan"]) == (True, True)
    worker.fill(cache, path)
    assert "osprey" in worker.found("bucket", session.leaf)


@pytest.mark.parametrize("part", ["index.pages.passages", "worker.memory.Memory.get_ready"])
def test_it_outlives_a_failure_between_two_calls(embedder_folder, part):
    main = "from pi_session_memory.cli import main; import pi_session_memory.worker.memory"
    argv = [sys.executable, "-c", f"{main}; pi_session_memory.{part} = None; main()", "worker"]
    session, _ = project_facts()
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        worker = Worker(process)
        worker.sync(session)
        assert any(line.startswith(b"TypeError") for line in process.stderr)
        assert worker.call("report", session.leaf, topic="notes")["result"]["text"] == "No notes yet."
