"""Which text later work has overtaken: a file or a value that was changed since, or a command that was run again."""

import re
from collections import defaultdict
from functools import lru_cache

from pi_session_memory.recall.statements import distinctive_values
from pi_session_memory.session.entries import Entry, Part

MAX_COMMAND_CHARS = 600  # read of a command; the rest is usually a script or a message
MAX_EDIT_CHARS = 4_000

_WRITING_TOOLS = ("edit", "write")
_CHANGE_OF_FOLDER = re.compile(r"\A\s*cd \S+ *(?:&&|;|\n)")
_TRIMMING = re.compile(r" 2>(?:&1|/dev/null)| \| (?:head|tail)\b[^|&;]*")
_FILE = re.compile(r"(?<![\w./~-])[\w./~-]*\w\.[A-Za-z]\w{0,7}(?![\w./-])")
_WRITING = re.compile(r"(?:\b(?:sed -\w*i|perl -\w*i|tee|mv|rm|git (?:checkout|restore))\b[^|&\n]*|(?<![=-])>>? ?\S+)")


def gist(command: str) -> str:
    """What a command runs, wherever it ran and however its output was trimmed."""
    return _TRIMMING.sub("", " ".join(_CHANGE_OF_FOLDER.sub("", command[:MAX_COMMAND_CHARS]).split()))


class Changes:
    """Takes a branch's entries in order."""

    def __init__(self) -> None:
        self._written: dict[str, dict[str, tuple[int, str]]] = defaultdict(dict)  # name, path: position, call id
        self._ran: dict[str, tuple[int, Part]] = {}
        self._refused: set[tuple[int, str]] = set()
        self._edited_out: dict[str, int] = {}  # values, by the position of the edit
        self._asked = 0  # the position of the newest calls
        self._calls: tuple[Part, ...] = ()

    def add(self, position: int, entry: Entry) -> None:
        if entry.role == "assistant":
            self._asked, self._calls = position, entry.parts
        for part in entry.parts:
            if part.role != "result":
                continue
            if part.command:
                self._ran[_identity(part.command)] = position, part
            if not part.failed:
                for path in _written_by(part):
                    self._written[_name(path)][path] = position, part.call_id
                if part.tool == "edit":
                    self._note_values(position, part.call_id)
            elif part.tool in _WRITING_TOOLS:
                self._refused.add((self._asked, part.call_id))

    def mark(self, position: int, part: Part, text: str) -> str:
        """The mark for `text`, a passage of `part`; empty if nothing has overtaken it."""
        if part.role == "call" and (position, part.call_id) in self._refused:
            return "not applied"
        if part.role == "call" and part.argument != "path":
            changed = part.argument == "oldText" or self._written_after(position, part, part.path)
            return "outdated" if changed else ""
        if part.role == "assistant":
            if any(self._edited_out.get(value, 0) > position for value in distinctive_values(text)):
                return "outdated"
            return (
                "file edited since" if any(self._written_after(position, part, path) for path in _files(text)) else ""
            )
        if part.role != "result":
            return ""
        if part.command:
            last_run, last = self._ran[_identity(part.command)]
            if last_run > position and part.failed and not last.failed:
                return "outdated, later succeeded"
            if last_run > position and text not in last.text:
                return "outdated"
        # A search prints the path of each file that it quotes.
        paths = [part.path, *_files(gist(part.command)), *_files(text.partition(":")[0])]
        return "outdated" if any(self._written_after(position, part, path) for path in paths) else ""

    def _note_values(self, position: int, call_id: str) -> None:
        def values(argument: str) -> set[str]:
            texts = (part.text for part in self._calls if part.call_id == call_id and part.argument == argument)
            return distinctive_values("\n".join(texts)[:MAX_EDIT_CHARS])

        if old := values("oldText"):
            self._edited_out |= dict.fromkeys(old - values("newText"), position)

    def _written_after(self, position: int, part: Part, path: str) -> bool:
        return any(
            at > position and (not call_id or call_id != part.call_id) and _same_file(path, other)
            for other, (at, call_id) in self._written.get(_name(path), {}).items()
        )


@lru_cache(maxsize=4096)
def _identity(command: str) -> str:
    return f"{gist(command)} {hash(command[MAX_COMMAND_CHARS:])}"


def _written_by(result: Part) -> list[str]:
    if result.tool in _WRITING_TOOLS:
        return [result.path] if result.path else []
    return [path for step in _WRITING.findall(gist(result.command)) for path in _files(step)]


def _files(text: str) -> list[str]:
    return _FILE.findall(text)


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _same_file(one: str, other: str) -> bool:
    """Either may be relative to a folder that we do not know."""
    one, other = ("/" + path.lstrip("./~") for path in (one, other))
    return one.endswith(other) or other.endswith(one)
