"""Sessions written the way Pi writes them, and finding what memory added to a request."""

import json
import re
import zlib
from datetime import UTC, datetime
from pathlib import Path

from pi_session_memory.history.branch import Branch
from pi_session_memory.history.parsing import parse_entry
from pi_session_memory.history.refs import session_tag
from verify.harness.provider import Json, Request, text_of

START = 1_780_000_000
WRAPPED = re.compile(r"<session-memory>\n.*?</session-memory>", re.DOTALL)
FILLER = [
    ("Tidy the imports in the billing module", "The imports in billing are sorted now."),
    ("Rename the avatar helper", "The avatar helper is now called portraitFor."),
    ("Add a docstring to the invoice printer", "The invoice printer has its docstring."),
]


class Session:
    """Sessions with different ids share no entry id. `provider` and `clock` may be changed between entries."""

    def __init__(
        self, id: str = "s1", *, start: float = START, cwd: Path | str | None = None, provider: str = "mock"
    ) -> None:
        self.header: Json = {
            "type": "session",
            "version": 3,
            "id": id,
            "timestamp": _iso(start),
            "cwd": str(cwd or "/"),
        }
        self.id, self.cwd, self.provider, self.clock = id, cwd, provider, start
        self.entries: list[Json] = []
        self.leaf: str | None = None

    @property
    def next_id(self) -> str:
        first = 0xA0000000 if self.id == "s1" else zlib.crc32(self.id.encode()) & 0xFFFF0000
        return f"{first + len(self.entries):08x}"

    def ref(self, entry_id: str) -> str:
        """How other sessions name this entry."""
        return f"{session_tag(self.id)}:{entry_id}"

    def fork(self, id: str, at: str | None = None) -> "Session":
        """A new session with the entries from the root to `at`, or to the leaf."""
        fork = Session(id, start=self.clock, cwd=self.cwd, provider=self.provider)
        fork.leaf = step = at or self.leaf
        by_id = {entry["id"]: entry for entry in self.entries}
        while step:
            fork.entries.insert(0, by_id[step])
            step = by_id[step]["parentId"]
        return fork

    def add(self, kind: str, **fields: object) -> str:
        id = self.next_id
        self.entries.append({"type": kind, "id": id, "parentId": self.leaf, "timestamp": _iso(self.clock), **fields})
        self.leaf, self.clock = id, self.clock + 10
        return id

    def message(self, role: str, **fields: object) -> str:
        return self.add("message", message={"role": role, "timestamp": int(self.clock * 1000), **fields})

    def user(self, text: str, *, images: int = 0) -> str:
        image = {"type": "image", "mimeType": "image/png", "data": ""}
        return self.message("user", content=[{"type": "text", "text": text}, *[image] * images])

    def assistant(self, text: str, *content: Json, tokens: int = 100) -> str:
        cost = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0.25}
        usage = {"input": tokens, "output": 5, "cacheRead": 0, "cacheWrite": 0, "totalTokens": tokens + 5, "cost": cost}
        model = {"api": "openai-completions", "provider": self.provider, "model": "m", "stopReason": "stop"}
        return self.message("assistant", content=[{"type": "text", "text": text}, *content], usage=usage, **model)

    def turn(self, prompt: str, reply: str = "ok", *, tokens: int = 100) -> str:
        id = self.user(prompt)
        self.assistant(reply, tokens=tokens)
        return id

    def tool(self, name: str, output: str, failed: bool = False, **arguments: object) -> str:
        call = f"call{len(self.entries)}"
        self.assistant("", {"type": "toolCall", "id": call, "name": name, "arguments": arguments})
        content = [{"type": "text", "text": output}]
        return self.message("toolResult", toolCallId=call, toolName=name, content=content, isError=failed)

    def filler(self) -> None:
        for prompt, reply in FILLER:
            self.turn(prompt, reply)

    def compact(self, keep: str | None = None, summary: str = "Work was done.") -> str:
        return self.add("compaction", summary=summary, firstKeptEntryId=keep or self.next_id, tokensBefore=1000)

    def edit(self, target: str, content: object = None) -> str:
        return self.add("context_edit", targetId=target, replacement=content and {"content": content})

    def record(self, kind: str, /, **data: object) -> str:
        return self.add("custom", customType=f"pi-session-memory.{kind}", data={"schemaVersion": 1, **data})

    def lines(self) -> list[str]:
        return [json.dumps(line) for line in (self.header, *self.entries)]

    def save(self, folder: Path, name: str | None = None) -> Path:
        """Without a `cwd` of its own, the session ran in `folder`."""
        path = folder / (name or ("session.jsonl" if self.id == "s1" else f"{self.id}.jsonl"))
        self.header["cwd"] = str(self.cwd or folder)
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(self.lines()) + "\n")
        return path

    def branch(self) -> Branch:
        branch = Branch()
        branch.session_id, branch.folder = self.id, self.header["cwd"]
        branch.receive(map(parse_entry, self.entries))
        branch.move(self.leaf)
        return branch


def _iso(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat()


def memory_texts(request: Request) -> list[str]:
    """All that memory put into a request, tool replies included."""
    return [text for message in request.messages for text in WRAPPED.findall(text_of(message))]
