"""Sessions and projects of any size for the speed benchmark, made from real ones."""

import itertools
import json
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from pi_session_memory.history.reader import Raw, read_lines

PROJECTS = ("git-sync", "mdriver", "meow")  # the fourth is held out, and is never opened here
PROVIDER = "mock"
COPY_AGE = timedelta(days=100)

_TEXT_KEYS = ("text", "command", "content", "newText", "oldText")
_ID_KEYS = ("id", "parentId", "firstKeptEntryId", "targetId", "fromId")
_WORD = re.compile(r"([a-z]{4,}|[\u30a1-\u30fc\u4e00-\u9fff]{2,})")


def write_session(path: Path, sources: Sequence[Path], entries: int | None = None, copies: int = 1) -> Path:
    """The sources, repeated `copies` times or up to `entries`, all compacted away. No copy repeats another's text."""
    spellings = map(Spelling, itertools.count() if entries else range(copies))
    copied = (spelling.of(raw) for spelling in spellings for source in sources for raw in _entries(source))
    compaction = {"type": "compaction", "summary": "Work was done.", "tokensBefore": 1}
    with path.open("w", encoding="utf-8") as file:
        print(json.dumps({"type": "session", "version": 3, "id": path.stem, "cwd": str(path.parent)}), file=file)
        for number, raw in enumerate(itertools.chain(itertools.islice(copied, entries), [compaction]), 1):
            link = {"id": f"{number:08x}", "parentId": f"{number - 1:08x}" if number > 1 else None}
            kept = {"firstKeptEntryId": link["id"]} if raw["type"] == "compaction" else {}
            print(json.dumps({"timestamp": "2027-01-01T00:00:00Z"} | raw | link | kept), file=file)
    return path


def real_sessions(projects: Path, names: Sequence[str] = PROJECTS) -> list[Path]:
    """In an order in which any first few are a fair sample of the sizes."""
    paths = [path for name in names for path in (projects / name / "sessions").glob("*.jsonl")]
    by_size = sorted(paths, key=lambda path: (path.stat().st_size, path.name))
    golden = (5**0.5 - 1) / 2
    return [path for _, path in sorted(enumerate(by_size), key=lambda pair: pair[0] * golden % 1)]


def write_project(folder: Path, cwd: Path, sources: Sequence[Path], count: int) -> None:
    """`count` sessions that ran in `cwd`. Each round of copies is older, has its own ids, and is respelled."""
    folder.mkdir(parents=True)
    copies = ((spelling, source) for spelling in map(Spelling, itertools.count()) for source in sources)
    for number, (spelling, source) in enumerate(itertools.islice(copies, count)):
        header, *entries = (_moved(spelling.of(raw), spelling.number) for _, raw in read_lines(str(source)))
        lines = [header | {"version": 3, "cwd": str(cwd)}, *entries]
        path = folder / f"{number:04}.jsonl"
        text = "".join(json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n" for line in lines)
        path.write_text(text, "utf-8", "backslashreplace")
        os.utime(path, (0, int(datetime.fromisoformat(header["timestamp"]).timestamp())))


class Spelling(dict[str, str]):
    """Respells a third of the words, each copy in its own way, so that nothing is gained from repeats."""

    def __init__(self, number: int) -> None:
        self.number = number

    def __missing__(self, word: str) -> str:
        first = ord("p" if word.isascii() else "ナ")
        changed = self.number and zlib.crc32(word.encode(), self.number) % 3 == 0
        self[word] = word + "".join(chr(first + int(digit)) for digit in str(self.number) if changed)
        return self[word]

    def of(self, raw: Raw) -> Raw:
        return {key: self._value(value, key) for key, value in raw.items()}

    def _value(self, value: object, key: str) -> object:
        if isinstance(value, dict):
            return self.of(value)
        if isinstance(value, list):
            return [self._value(item, key) for item in value]
        if isinstance(value, str) and key in _TEXT_KEYS:
            pieces = _WORD.split(value)
            pieces[1::2] = map(self.__getitem__, pieces[1::2])
            return "".join(pieces)
        return value


def _entries(source: Path) -> Iterator[Raw]:
    return (raw for _, raw in read_lines(str(source)) if raw["type"] not in ("session", "model_change"))


def _moved(raw: Raw, copy: int) -> Raw:
    """As if it had been said earlier, to the scripted provider."""
    raw |= {key: f"{zlib.crc32(raw[key].encode(), copy):08x}" for key in _ID_KEYS if raw.get(key)}
    raw["timestamp"] = (datetime.fromisoformat(raw["timestamp"]) - copy * COPY_AGE).isoformat()
    if "provider" in raw.get("message", ()):
        raw["message"]["provider"] = PROVIDER
    return raw
