"""What a statement is made of, as far as its words show: its terms, its values, and whether it announces a change."""

import re
from functools import lru_cache

import msgspec

from pi_session_memory.text.own_words import statements
from pi_session_memory.text.terms import terms

SHORT_MESSAGE_CHARS = 160

_VALUE = re.compile(r"(?<![\w.#])(?:#[0-9a-f]{6}|v?\d+(?:[.:]\d+)+|\d+)(?![\w]|\.\d)", re.IGNORECASE | re.ASCII)
_BEFORE_NEW_VALUE = re.compile(
    r"(?:(?<!not )(?<!n't )\b(?:to|use|now|with|try)|→|->|到|为|成)(?: port| version)?\W*\Z", re.IGNORECASE
)
_LIST_NUMBER = re.compile(r"^\s*\d+[.)] ", re.MULTILINE)
_FOLDERS = re.compile(r"(?<![\w.-])(?:[\w.-]++/){3,}")
_DONE = (
    r"instead|rather than|no longer|any ?more|after all|correction|(?:is|are) now|now (?:is|are|uses?)"
    r"|(?:switch|chang|mov|renam|replac|revert|remov|bump|rais|lower|updat|dropp|migrat)ed"
)
_ASKED = (
    r"actually|rather|second thought|scratch that|never ?mind|from now|make (?:it|that)|go(?:ing)? (?:back|with)|taken"
    r"|wrong|forget|undo|drop|revert|switch(?:ing)?|bump|(?:chang|mov|renam|replac|rais|migrat)(?:e|ing)"
)
_REPORTS_CHANGE = re.compile(rf"\b(?:{_DONE})\b|改|换|变更|変更", re.IGNORECASE)
_ASKS_CHANGE = re.compile(rf"\b(?:{_ASKED})\b", re.IGNORECASE)
_DENIAL = re.compile(r"\b(?:no|not|never|dont|stop|avoid|without)\b|n['’]t\b|不|别", re.IGNORECASE)
_REJECTED = re.compile(
    r"\b(?:instead of|rather than|(?:away|switch\w*) from|drop|ditch|replace|forget|no more"
    r"|(?:stop|not|longer|don['’]?t) us\w+) (?:the |about )?(\S+)",
    re.IGNORECASE,
)
_HYPOTHETICAL = re.compile(r"\?\W*\Z|\be\.g\.|\bfor example\b", re.IGNORECASE)


class Statement(msgspec.Struct, frozen=True):
    terms: frozenset[str]
    values: frozenset[str]  # numbers, versions, times and colours
    targets: frozenset[str]  # those that it changes something to
    rejected: frozenset[str]  # the terms of what it gives up
    reports_change: bool
    asks_change: bool
    denies: bool


@lru_cache(maxsize=4096)
def statement(text: str) -> Statement:
    text = _FOLDERS.sub("", _LIST_NUMBER.sub("", text))
    found = [(_plain(value[0]), text[max(0, value.start() - 20) : value.start()]) for value in _VALUE.finditer(text)]
    return Statement(
        frozenset(terms(text)),
        frozenset(value for value, _ in found),
        frozenset(value for value, before in found if _BEFORE_NEW_VALUE.search(before)),
        frozenset(terms(" ".join(_REJECTED.findall(text)))),
        *(pattern.search(text) is not None for pattern in (_REPORTS_CHANGE, _ASKS_CHANGE, _DENIAL)),
    )


@lru_cache(maxsize=4096)
def assertions(text: str) -> list[Statement]:
    """Each sentence of prose that is no question or example. A few short ones are also read as one."""
    sentences = statements(text)
    if len(text) < SHORT_MESSAGE_CHARS and text not in sentences and "```" not in text and "\n" not in text:
        sentences = [*sentences, text]
    return [statement(sentence) for sentence in sentences if not _HYPOTHETICAL.search(sentence)]


def distinctive_values(text: str) -> set[str]:
    """The values that are too long to recur by chance."""
    return {_plain(value) for value in _VALUE.findall(text) if len(value) > 3}


def forms(values: frozenset[str]) -> set[str]:
    return set(map(form, values))


def form(value: str) -> str:
    """Equal for two values that could stand in the same place."""
    return "#" if value.startswith("#") else re.sub(r"\d+", "0", value)


def _plain(value: str) -> str:
    return value.lower().removeprefix("v")
