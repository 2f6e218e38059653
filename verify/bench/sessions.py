"""Sessions of any size for the speed benchmark, made from real ones."""

import itertools
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from pi_session_memory.history.reader import Raw, read_lines

_TEXT_KEYS = ("text", "command", "content", "newText", "oldText")
_WORD = re.compile(r"[a-z]{4,}")


def write_session(path: Path, sources: Sequence[Path], entries: int | None = None, copies: int = 1) -> Path:
    """The sources, repeated `copies` times or up to `entries`, all compacted away. No copy repeats another's text."""
    rounds = itertools.count() if entries else range(copies)
    copied = (_varied(raw, copy) for copy in rounds for source in sources for raw in _entries(source))
    compaction = {"type": "compaction", "summary": "Work was done.", "tokensBefore": 1}
    with path.open("w", encoding="utf-8") as file:
        print(json.dumps({"type": "session", "version": 3, "id": path.stem, "cwd": str(path.parent)}), file=file)
        for number, raw in enumerate(itertools.chain(itertools.islice(copied, entries), [compaction]), 1):
            assert isinstance(raw, dict)
            link = {"id": f"{number:08x}", "parentId": f"{number - 1:08x}" if number > 1 else None}
            kept = {"firstKeptEntryId": link["id"]} if raw["type"] == "compaction" else {}
            print(json.dumps({"timestamp": "2027-01-01T00:00:00Z"} | raw | link | kept), file=file)
    return path


def _entries(source: Path) -> Iterator[Raw]:
    return (raw for _, raw in read_lines(str(source)) if raw["type"] not in ("session", "model_change"))


def _varied(value: object, copy: int, key: str = "") -> object:
    """`value` with a third of its words respelled for this copy, so that nothing is gained from repeats."""
    if isinstance(value, dict):
        return {name: _varied(item, copy, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_varied(item, copy, key) for item in value]
    if isinstance(value, str) and copy and key in _TEXT_KEYS:
        ending = "".join(chr(ord("p") + int(digit)) for digit in str(copy))
        return _WORD.sub(lambda word: word[0] + ending * (zlib.crc32(word[0].encode(), copy) % 3 == 0), value)
    return value
