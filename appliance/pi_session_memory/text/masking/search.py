"""Patterns that are run only on text which holds a given word. `in` is several times as fast as `re` at saying no."""

import re
from collections.abc import Iterator


class Patterns:
    """Verbose patterns, each under a word that every match holds. A pattern is compiled when its word is first seen."""

    def __init__(self, patterns: dict[str, str]) -> None:
        self._sources = patterns
        self._compiled: dict[str, re.Pattern[str]] = {}

    def find(self, text: str) -> Iterator[re.Match[str]]:
        """The matches of one pattern after another."""
        for word in filter(text.__contains__, self._sources):
            if word not in self._compiled:
                self._compiled[word] = re.compile(self._sources[word], re.VERBOSE)
            yield from self._compiled[word].finditer(text)
