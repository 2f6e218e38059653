"""Finding a text again without holding it.

A fingerprint is the text's length, a few bits of its first bytes and a hash of all of it. Spacing, ASCII case,
backslashes and Markdown's emphasis do not count, so a repeat is also found when it was wrapped, quoted or escaped.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pi_session_memory.text.sentences import Span, sentences

SHORTEST = 4  # bytes that count
SHORTEST_WHOLE = 6
SHORTEST_SENTENCE = 12  # a shorter one recurs by chance
MOST_SENTENCES = 2_000  # of one text: half from its start, and half from its end
SHORT_TEXT_CHARS = 1_000

_IGNORED = b" \t\r\n\\*`"
_LOWER = bytes(range(256)).lower()
_COUNTS = ~np.isin(np.arange(256), list(_IGNORED))
_HINT_BITS = {4: 10, 8: 18}  # by the bytes that a hint covers; far too few to give those away
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_VALUE = re.compile(r"(?<![\w-])(?=[\w-]{0,99}\d)(?=[\w-]{0,99}[a-z])[\w-]{6,100}", re.IGNORECASE | re.ASCII)


def fingerprint(text: str, shortest: int = SHORTEST) -> str | None:
    data = _essence(text)
    if len(data) < shortest:
        return None
    width = _width(len(data))
    return f"{len(data)}-{_hints(data[:width], width)[0]}-{_digest(data)}"


def fingerprints(text: str, *, unless_in: str = "") -> list[str]:
    """Of all that would be a verbatim repeat of `text`: the whole, each sentence or line, and a short text's values."""
    parts = [sentence.strip(".!?。-#> ") for sentence in sentences(text)]
    if len(parts) > MOST_SENTENCES:
        parts = parts[: MOST_SENTENCES // 2] + parts[-MOST_SENTENCES // 2 :]
    wanted = dict.fromkeys(parts, SHORTEST_SENTENCE)
    if len(text) <= SHORT_TEXT_CHARS:
        wanted |= dict.fromkeys([text.strip(), *_VALUE.findall(text)], SHORTEST_WHOLE)
    found = (fingerprint(part, shortest) for part, shortest in wanted.items() if part not in unless_in)
    return list(dict.fromkeys(filter(None, found)))


class Finder:
    """Finds the texts behind some fingerprints."""

    def __init__(self, prints: Iterable[str]) -> None:
        self._digests: set[str] = set()
        self._lengths: dict[tuple[int, int], set[int]] = defaultdict(set)
        self._hinted: dict[int, NDArray[np.bool_]] = {}
        self.longest = 0
        for length, hint, digest in (text.split("-") for text in prints):
            width = _width(int(length))
            if width not in self._hinted:
                self._hinted[width] = np.zeros(1 << _HINT_BITS[width], np.bool_)
            self._hinted[width][int(hint) % len(self._hinted[width])] = True
            self._lengths[width, int(hint)].add(int(length))
            self._digests.add(digest)
            self.longest = max(self.longest, int(length))

    def spans(self, text: str) -> list[Span]:
        """Where they are in `text`, in order of their starts. They may overlap."""
        if not self._digests:
            return []
        data, found = _essence(text), []
        for width, hinted in self._hinted.items():
            hints = _hints(data, width)
            for at in np.flatnonzero(hinted[hints]).tolist():
                for length in self._lengths[width, int(hints[at])]:
                    if _digest(data[at : at + length]) in self._digests:
                        found.append((at, min(at + length, len(data))))
        if not found:
            return []
        raw = np.frombuffer(text.encode(), np.uint8)
        place = (np.cumsum((raw & 0xC0) != 0x80) - 1)[_COUNTS[raw]]  # the character of each byte that counts
        return sorted((int(place[start]), int(place[end - 1]) + 1) for start, end in found)


def _essence(text: str) -> bytes:
    return text.encode().translate(_LOWER, _IGNORED)


def _width(length: int) -> int:
    return 8 if length >= 8 else 4


def _hints(data: bytes, width: int) -> NDArray[np.int64]:
    windows: NDArray[np.uint64] = np.ndarray(max(0, len(data) - width + 1), f"<u{width}", data, strides=(1,))
    return ((windows * _MIXER) >> np.uint64(64 - _HINT_BITS[width])).view(np.int64)


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()
