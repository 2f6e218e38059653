"""Sessions for tests, written the way Pi writes them, and ways to put them through the product."""

import json
import subprocess
import sys
from datetime import UTC, datetime

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.parsing import parse_entry
from verify.harness.provider import text_of

CLI = [sys.executable, "-m", "pi_session_memory"]
START = 1_780_000_000
FILLER = [
    ("Tidy the imports in the billing module", "The imports in billing are sorted now."),
    ("Rename the avatar helper", "The avatar helper is now called portraitFor."),
    ("Add a docstring to the invoice printer", "The invoice printer has its docstring."),
]


class Session:
    def __init__(self):
        self.header = {"type": "session", "version": 3, "id": "s1", "timestamp": "2026-05-28T20:00:00Z", "cwd": "/"}
        self.entries = []
        self.leaf = None

    def add(self, kind, **fields):
        id = f"{0xA0000000 + len(self.entries):08x}"
        time = datetime.fromtimestamp(START + 10 * len(self.entries), UTC).isoformat()
        self.entries.append({"type": kind, "id": id, "parentId": self.leaf, "timestamp": time, **fields})
        self.leaf = id
        return id

    def message(self, role, **fields):
        return self.add(
            "message", message={"role": role, "timestamp": (START + 10 * len(self.entries)) * 1000, **fields}
        )

    def user(self, text):
        return self.message("user", content=[{"type": "text", "text": text}])

    def assistant(self, text, *content, tokens=100):
        cost = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0.25}
        usage = {"input": tokens, "output": 5, "cacheRead": 0, "cacheWrite": 0, "totalTokens": tokens + 5, "cost": cost}
        model = {"api": "openai-completions", "provider": "mock", "model": "m", "stopReason": "stop"}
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

    def compact(self, keep=None):
        kept = keep or f"{0xA0000000 + len(self.entries):08x}"
        return self.add("compaction", summary="Work was done.", firstKeptEntryId=kept, tokensBefore=1000)

    def edit(self, target, content=None):
        return self.add("context_edit", targetId=target, replacement=content and {"content": content})

    def record(self, kind, /, **data):
        return self.add("custom", customType=f"pi-session-memory.{kind}", data={"schemaVersion": 1, **data})

    def lines(self):
        return [json.dumps(line) for line in (self.header, *self.entries)]

    def save(self, folder, name="session.jsonl"):
        self.header["cwd"] = str(folder)
        (folder / name).write_text("\n".join(self.lines()) + "\n")
        return folder / name

    def branch(self):
        branch = Branch()
        branch.receive(map(parse_entry, self.entries))
        branch.move(self.leaf)
        return branch


def project_facts():
    """A short session with a few unrelated facts, and the id of each."""
    session = Session()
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
    return [text for message in request.messages if (text := text_of(message)).startswith("<session-memory>")]


def blocks(request):
    """The blocks in a request, without the working set and tool replies."""
    texts = [text_of(message) for message in request.messages if message["role"] == "user"]
    return [text for text in texts if text.startswith("<session-memory>") and "search_session_memory" not in text]


def working_set(request):
    (text,) = [text for text in memory_texts(request) if "search_session_memory" in text]
    return text


def extends(later, earlier):
    return later.messages[: len(earlier.messages)] == earlier.messages


def in_turn(*replies):
    """A provider script that gives these replies to the agent's next requests."""
    queue = list(replies)
    return lambda request: queue.pop(0) if queue and request.is_turn else None
