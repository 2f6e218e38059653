"""Sessions for tests, written the way Pi writes them, and ways to put them through the product."""

import json
import re
import subprocess
import sys
import zlib
from datetime import UTC, datetime
from itertools import pairwise

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.parsing import parse_entry
from pi_session_memory.history.refs import session_tag
from verify.harness.provider import text_of

CLI = [sys.executable, "-m", "pi_session_memory"]
START = 1_780_000_000
WRAPPED = re.compile(r"<session-memory>\n.*?</session-memory>", re.DOTALL)
FILLER = [
    ("Tidy the imports in the billing module", "The imports in billing are sorted now."),
    ("Rename the avatar helper", "The avatar helper is now called portraitFor."),
    ("Add a docstring to the invoice printer", "The invoice printer has its docstring."),
]


class Session:
    """Sessions with different ids share no entry id. `provider` and `clock` may be changed between entries."""

    def __init__(self, id="s1", *, start=START, cwd=None, provider="mock"):
        self.header = {"type": "session", "version": 3, "id": id, "timestamp": _iso(start), "cwd": str(cwd or "/")}
        self.id, self.cwd, self.provider, self.clock = id, cwd, provider, start
        self.entries = []
        self.leaf = None

    @property
    def next_id(self):
        first = 0xA0000000 if self.id == "s1" else zlib.crc32(self.id.encode()) & 0xFFFF0000
        return f"{first + len(self.entries):08x}"

    def ref(self, entry_id):
        """How other sessions name this entry."""
        return f"{session_tag(self.id)}:{entry_id}"

    def fork(self, id, at=None):
        """A new session with the entries from the root to `at`, or to the leaf."""
        fork = Session(id, start=self.clock, cwd=self.cwd, provider=self.provider)
        fork.leaf = step = at or self.leaf
        by_id = {entry["id"]: entry for entry in self.entries}
        while step:
            fork.entries.insert(0, by_id[step])
            step = by_id[step]["parentId"]
        return fork

    def add(self, kind, **fields):
        id = self.next_id
        self.entries.append({"type": kind, "id": id, "parentId": self.leaf, "timestamp": _iso(self.clock), **fields})
        self.leaf, self.clock = id, self.clock + 10
        return id

    def message(self, role, **fields):
        return self.add("message", message={"role": role, "timestamp": int(self.clock * 1000), **fields})

    def user(self, text):
        return self.message("user", content=[{"type": "text", "text": text}])

    def assistant(self, text, *content, tokens=100):
        cost = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0.25}
        usage = {"input": tokens, "output": 5, "cacheRead": 0, "cacheWrite": 0, "totalTokens": tokens + 5, "cost": cost}
        model = {"api": "openai-completions", "provider": self.provider, "model": "m", "stopReason": "stop"}
        return self.message("assistant", content=[{"type": "text", "text": text}, *content], usage=usage, **model)

    def turn(self, prompt, reply="ok", **fields):
        id = self.user(prompt)
        self.assistant(reply, **fields)
        return id

    def tool(self, name, output, failed=False, **arguments):
        call = f"call{len(self.entries)}"
        self.assistant("", {"type": "toolCall", "id": call, "name": name, "arguments": arguments})
        content = [{"type": "text", "text": output}]
        return self.message("toolResult", toolCallId=call, toolName=name, content=content, isError=failed)

    def filler(self):
        for prompt, reply in FILLER:
            self.turn(prompt, reply)

    def compact(self, keep=None, summary="Work was done."):
        return self.add("compaction", summary=summary, firstKeptEntryId=keep or self.next_id, tokensBefore=1000)

    def edit(self, target, content=None):
        return self.add("context_edit", targetId=target, replacement=content and {"content": content})

    def record(self, kind, /, **data):
        return self.add("custom", customType=f"pi-session-memory.{kind}", data={"schemaVersion": 1, **data})

    def lines(self):
        return [json.dumps(line) for line in (self.header, *self.entries)]

    def save(self, folder, name=None):
        """Without a `cwd` of its own, the session ran in `folder`."""
        path = folder / (name or ("session.jsonl" if self.id == "s1" else f"{self.id}.jsonl"))
        self.header["cwd"] = str(self.cwd or folder)
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(self.lines()) + "\n")
        return path

    def branch(self):
        branch = Branch()
        branch.session_id, branch.folder = self.id, self.header["cwd"]
        branch.receive(map(parse_entry, self.entries))
        branch.move(self.leaf)
        return branch


def _iso(time):
    return datetime.fromtimestamp(time, UTC).isoformat()


def project_facts(session=None):
    """A short session with a few unrelated facts, and the id of each."""
    session = session or Session()
    ids = {"bucket": session.turn("The staging bucket is called heron-artifacts-7.")}
    session.user("Run the migration")
    ids["error"] = session.tool(
        "bash", "migration failed: E4417 column ledger_ref is missing", True, command="make migrate"
    )
    session.assistant("That did not work.")
    ids["font"] = session.turn("The brochure headline font is Garamond Premier.")
    ids["cron"] = session.turn("The nightly backup job starts at 03:40 UTC.")
    session.filler()
    return session, ids


def cli(*args, stdin=None):
    return subprocess.run([*CLI, *map(str, args)], input=stdin, capture_output=True, text=True, timeout=120)


def memory_texts(request):
    """All that memory put into a request, tool replies included."""
    return [text for message in request.messages for text in WRAPPED.findall(text_of(message))]


def additions(request):
    """The kind and the text of each addition. A start's working set that holds only pins reads as a block."""
    found = []
    for before, message in pairwise([{"role": "system"}, *request.messages]):
        whole = text_of(message) if message.get("role") == "user" else ""
        alone = before.get("role") == "tool" and not WRAPPED.sub("", whole).strip()
        for text in WRAPPED.findall(whole):
            names_tools = "search_session_memory" in text.splitlines()[-2]
            found.append(("workingSet" if names_tools else "reminder" if alone else "block", text))
    return found


def blocks(request):
    return [text for kind, text in additions(request) if kind == "block"]


def reminders(request):
    return [text for kind, text in additions(request) if kind == "reminder"]


def working_sets(request):
    return [text for kind, text in additions(request) if kind == "workingSet"]


def working_set(request):
    (text,) = working_sets(request)
    return text


def alternates(request):
    """Whether no message of ours stands next to one of the user's. Pi itself puts a prompt right after a summary."""
    pairs = (pair for pair in pairwise(request.messages) if pair[0].get("role") == pair[1].get("role") == "user")
    return all(WRAPPED.sub("", text_of(message)).strip() for pair in pairs for message in pair)


def extends(later, earlier):
    return later.messages[: len(earlier.messages)] == earlier.messages


def in_turn(*replies):
    """A provider script that gives these replies to the agent's next requests."""
    queue = list(replies)
    return lambda request: queue.pop(0) if queue and request.is_turn else None
