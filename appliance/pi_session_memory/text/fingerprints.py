"""Finding a text again without holding it.

A fingerprint is the text's length, a few bits of its first bytes and a hash of all of it. Spacing, ASCII case,
backslashes and Markdown's emphasis do not count, so a repeat is also found when it was wrapped, quoted or escaped.
Fingerprints are stored in users' files: a change to how one is made would bring forgotten text back.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pi_session_memory.text.sentences import Span, sentences

SHORTEST = 4  # bytes that count
SHORTEST_WHOLE = 6
SHORTEST_SENTENCE = 12  # a shorter one recurs by chance
PART_CHARS = 200  # a longer text is also known by its parts, since an excerpt may not hold all of it
MOST_PARTS = 2_000  # of one text: half from its start, and half from its end
SHORT_TEXT_CHARS = 1_000

_IGNORED = b" \t\r\n\\*`"
_LOWER = bytes(range(256)).lower()
_COUNTS = ~np.isin(np.arange(256), list(_IGNORED))
_HINT_BITS = {4: 10, 8: 18, 16: 22, 32: 22}  # by the bytes that a hint covers; far too few to give those away
_MIXER = 0x9E3779B97F4A7C15
_LETTER = re.compile(r"[^\W_]")
_VALUE = re.compile(r"(?<![\w-])(?=[\w-]{0,99}\d)(?=[\w-]{0,99}[a-z])[\w-]{6,100}", re.IGNORECASE | re.ASCII)


def fingerprint(text: str, shortest: int = SHORTEST) -> str | None:
    data = _essence(text)
    if len(data) < shortest:
        return None
    width, mixed = _width(len(data)), 0
    for at in range(0, width, 8):
        mixed = (mixed ^ int.from_bytes(data[at : min(at + 8, width)], "little")) * _MIXER % 2**64
    return f"{len(data)}-{mixed >> 64 - _HINT_BITS[width]}-{_digest(data)}"


def exact_fingerprints(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(fingerprint, [text, *_parts(text)]))))


def fingerprints(text: str, *, unless_in: str = "", values: bool = True) -> list[str]:
    """Of all that would be a verbatim repeat of `text`: each sentence or line, and a short text's whole and values.

    A value is a word of both letters and digits.
    """
    lines = dict.fromkeys(sentence.strip(".!?。-#> ") for sentence in sentences(text))
    parts = [part for line in lines for part in _parts(line)]
    if len(parts) > MOST_PARTS:
        parts = parts[: MOST_PARTS // 2] + parts[-MOST_PARTS // 2 :]
    parts = [part for part in parts if part not in unless_in]
    wanted = dict.fromkeys(parts, SHORTEST_SENTENCE)
    if len(text) <= SHORT_TEXT_CHARS:
        wanted[text.strip()] = SHORTEST_WHOLE
    if values and sum(map(len, parts)) <= SHORT_TEXT_CHARS:
        wanted |= dict.fromkeys(_VALUE.findall(" ".join(parts)), SHORTEST_WHOLE)
    gone = (part for part in wanted if part not in unless_in and _LETTER.search(part))
    return list(dict.fromkeys(filter(None, (fingerprint(part, wanted[part]) for part in gone))))


class Finder:
    """Finds the texts behind some fingerprints."""

    def __init__(self, prints: Iterable[str] = ()) -> None:
        self._prints: Counter[str] = Counter()
        self._lengths: dict[int, dict[int, tuple[int, ...]]] = {}  # by width and hint
        self._hinted: dict[int, NDArray[np.bool_]] = {}
        self.longest = 0
        self.add(prints)

    def add(self, prints: Iterable[str]) -> None:
        for found in prints:
            self._prints[found] += 1
            length, hint = map(int, found.split("-")[:2])
            width = _width(length)
            if width not in self._hinted:
                self._hinted[width], self._lengths[width] = np.zeros(1 << _HINT_BITS[width], np.bool_), {}
            hint %= len(self._hinted[width])
            self._hinted[width][hint] = True
            if length not in (lengths := self._lengths[width].get(hint, ())):
                self._lengths[width][hint] = (*lengths, length)
            self.longest = max(self.longest, length)

    def remove(self, prints: Iterable[str]) -> None:
        """Undo an `add`."""
        self._prints.subtract(prints)

    def spans(self, text: str) -> list[Span]:
        """Where they are in `text`, in order of their starts. They may overlap."""
        if not self._prints or not text:
            return []
        data, found = _essence(text), []
        for width, hinted in self._hinted.items():
            hints = _hints(data, width)
            places = np.flatnonzero(hinted[hints])
            for at, hint in zip(places.tolist(), hints[places].tolist(), strict=True):
                for length in self._lengths[width][hint]:
                    if self._prints.get(f"{length}-{hint}-{_digest(data[at : at + length])}"):
                        found.append((at, min(at + length, len(data))))
        if not found:
            return []
        raw = np.frombuffer(text.encode(), np.uint8)
        place = (np.cumsum((raw & 0xC0) != 0x80) - 1)[_COUNTS[raw]]  # the character of each byte that counts
        return sorted((int(place[start]), int(place[end - 1]) + 1) for start, end in found)


def _parts(text: str) -> list[str]:
    """The last one overlaps the one before, so that it is not too short to tell."""
    starts = range(0, len(text) - PART_CHARS, PART_CHARS)
    return [*(text[start : start + PART_CHARS] for start in starts), text[-PART_CHARS:]]


def _essence(text: str) -> bytes:
    return text.encode().translate(_LOWER, _IGNORED)


def _width(length: int) -> int:
    return 32 if length >= 32 else 16 if length >= 16 else 8 if length >= 8 else 4


def _hints(data: bytes, width: int) -> NDArray[np.int64]:
    """The hint that `fingerprint` would give a text that starts at each byte."""
    mixed = np.zeros(max(0, len(data) - width + 1), np.uint64)
    for at in range(0, width if len(mixed) else 0, 8):
        mixed ^= np.ndarray(len(mixed), f"<u{min(width, 8)}", data, at, strides=(1,))
        mixed *= np.uint64(_MIXER)
    return (mixed >> np.uint64(64 - _HINT_BITS[width])).view(np.int64)


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()
