"""Which text later work has overtaken: a file or a value that was changed since, or a command that was run again."""

import re
from collections import defaultdict
from functools import lru_cache

from pi_session_memory.history.entries import Entry, Part
from pi_session_memory.index.statements import distinctive_values

MAX_COMMAND_CHARS = 600  # read of a command; the rest is usually a script or a message
MAX_TEXT_CHARS = 8_000  # read of an edit or a reply

OUTDATED = "outdated"
EDITED = "before edits"  # it may still hold

_WRITING_TOOLS = ("edit", "write")
_CHANGE_OF_FOLDER = re.compile(r"\A\s*cd \S+ *(?:&&|;|\n)")
_TRIMMING = re.compile(r" 2>(?:&1|/dev/null)| \| (?:head|tail)\b[^|&;]*")
_FILE = re.compile(r"(?<![\w./~-])[\w./~-]*\w\.[A-Za-z]\w{0,7}(?![\w./-])")
_TREE_STATE = re.compile(r"git (?:status|diff)\b")
_TO_DO = re.compile(r"\b(?:next steps?|remaining|still (?:needs?|to do|missing)|to-?do|not yet)\b", re.IGNORECASE)
_SURVEY = re.compile(r"(?<![\w./-])(?:ls|find|tree|rg|grep -\w*r\w*)\b")
_RESHAPING = re.compile(r"\b(?:mv|rm|sed -\w*i|git (?:restore|reset|clean|stash))\b")
_WRITING = re.compile(r"(?:\b(?:sed -\w*i|perl -\w*i|tee|mv|rm|git (?:checkout|restore))\b[^|&\n]*|(?<![=-])>>? ?\S+)")


@lru_cache(maxsize=4096)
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
        self._reported: dict[int, frozenset[str]] = {}  # by a turn's last reply, the files that the turn wrote
        self._turn_wrote: set[str] = set()
        self._last_write = 0  # the position of the newest write
        self._interim: set[int] = set()  # of replies that went on to call a tool
        self._tree_changed = 0  # the position of the newest write or commit
        self._tree_reshaped = 0  # of the newest command that moved, removed or rewrote files that it may not name
        self._asked = 0  # the position of the newest calls
        self._calls: tuple[Part, ...] = ()

    def add(self, position: int, entry: Entry) -> None:
        if entry.role == "assistant":
            self._asked, self._calls = position, entry.parts
            if entry.parts and entry.parts[-1].role == "call":
                self._interim.add(position)
            elif entry.parts:
                self._reported[position], self._turn_wrote = frozenset(self._turn_wrote), set()
        for part in entry.parts:
            if part.role == "result":
                self._add_result(position, part)

    def mark(self, position: int, part: Part, text: str) -> str:
        """The mark for `text`, a passage of `part`; empty if nothing has overtaken it."""
        match part.role:
            case "call":
                return self._call_mark(position, part)
            case "result":
                return self._result_mark(position, part, text)
            case "assistant":
                return self._reply_mark(position, part, text)
        return ""

    def _add_result(self, position: int, part: Part) -> None:
        if part.command:
            self._ran[_identity(part.command)] = position, part
        if part.failed:
            if part.tool in _WRITING_TOOLS:
                self._refused.add((self._asked, part.call_id))
            return
        for path in (written := _written_by(part)):
            self._written[_name(path)][path] = position, part.call_id
        self._turn_wrote.update(written)
        self._last_write = position if written else self._last_write
        if _RESHAPING.search(gist(part.command)):
            self._tree_reshaped = self._tree_changed = position
        if written or "git commit" in part.command:
            self._tree_changed = position
        if part.tool == "edit":
            self._note_values(position, part.call_id)

    def _call_mark(self, position: int, part: Part) -> str:
        if (position, part.call_id) in self._refused:
            return "not applied"
        changed = part.argument != "path" and self._written_after(position, part, part.path)
        if changed or part.argument == "oldText":
            return OUTDATED
        return EDITED if part.argument in ("newText", "content") and self._tree_reshaped > position else ""

    def _result_mark(self, position: int, part: Part, text: str) -> str:
        command = gist(part.command)
        last_run, last = self._ran[_identity(part.command)] if part.command else (position, part)
        if part.failed and not last.failed:
            return f"{OUTDATED}, later succeeded"
        paths = [part.path, *_files(command), *_files(text.partition(":")[0])]  # a search prints each line's path
        if (
            (last_run > position and text not in last.text)
            or (self._tree_changed > last_run and _TREE_STATE.match(command))
            or any(self._written_after(position, part, path) for path in paths)
        ):
            return OUTDATED
        return EDITED if self._tree_reshaped > last_run and _SURVEY.search(command) else ""

    def _reply_mark(self, position: int, part: Part, text: str) -> str:
        if any(self._edited_out.get(value, 0) > position for value in distinctive_values(text)):
            return OUTDATED
        about = _files(part.text[:MAX_TEXT_CHARS]) | self._reported.get(position, frozenset())
        # Work in hand and lists of what is left describe just the things that the next edits change.
        passing = position in self._interim or _TO_DO.search(part.text, 0, MAX_TEXT_CHARS)
        changed = (passing and self._last_write > position) or any(
            self._written_after(position, part, path) for path in about
        )
        return EDITED if changed or (self._tree_changed > position and "committed" in text) else ""

    def _note_values(self, position: int, call_id: str) -> None:
        def values(argument: str) -> set[str]:
            texts = (part.text for part in self._calls if part.call_id == call_id and part.argument == argument)
            return distinctive_values("\n".join(texts)[:MAX_TEXT_CHARS])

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


@lru_cache(maxsize=1024)
def _files(text: str) -> frozenset[str]:
    return frozenset(path for word in text.split() if "." in word for path in _FILE.findall(word))


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _same_file(one: str, other: str) -> bool:
    """Either may be relative to a folder that we do not know."""
    one, other = ("/" + path.lstrip("./~") for path in (one, other))
    return one.endswith(other) or other.endswith(one)
