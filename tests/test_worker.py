"""The worker's protocol, spoken to a real worker process."""

import json
import random
import signal
import subprocess

import pytest
from building import CLI, Session, project_facts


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
        return self.line(json.dumps({"v": 1, "id": 7, "method": method, "leaf": leaf, **params}).encode())

    def sync(self, session):
        return self.call("sync", session.leaf, entries=session.entries, after=None)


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
        worker.write(
            json.dumps({"v": 1, "id": 1, "method": "project", "leaf": session.leaf, "waitMs": 10_000}).encode()
        )
    worker.process.stdin.close() if how == "stdin" else worker.process.send_signal(signal.SIGTERM)
    assert worker.process.wait(5) == 0


def test_without_the_embedder_it_runs_on_bm25_and_fetches_nothing(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    session, _ = project_facts()
    session.compact()
    session.user("Which column was missing when the migration failed?")
    calls = [
        {"method": "sync", "entries": session.entries, "after": None},
        {"method": "project", "waitMs": 1000},
        {"method": "report", "topic": "status"},
    ]
    lines = "".join(json.dumps({"v": 1, "id": 1, "leaf": session.leaf, **call}) + "\n" for call in calls)
    output = subprocess.run([*CLI, "worker"], input=lines, capture_output=True, text=True, check=True).stdout
    assert "ledger_ref" in output
    assert "BM25 alone" in output
    assert list(tmp_path.iterdir()) == []
