"""Credentials that their name gives away: finds each such name, and tries every syntax that may give it a value."""

import re
from collections.abc import Iterator

from pi_session_memory.text.masking.assignments import ASSIGNMENT, assigned_values
from pi_session_memory.text.masking.names import (
    STEMS,
    Kind,
    Name,
    is_credential,
    kind_of,
)
from pi_session_memory.text.masking.prose import follows_article, foreign_secrets, nearby_values, said_value
from pi_session_memory.text.masking.records import passed_value, record_values
from pi_session_memory.text.masking.tables import column_values
from pi_session_memory.text.masking.values import (
    JUDGED_CHARS,
    Value,
    looks_chosen,
    span_of,
)
from pi_session_memory.text.sentences import Span

# The words of prose that belong to the name after them, as in "access token" and "mot de passe".
_QUALIFIERS = """api access secret private license client signing encryption master unseal shared cache public host
idempotency seed expected unexpected page de"""
# Matched against the reversed text before a stem: the rest of the name, and its qualifier.
_NAME_BACKWARDS = re.compile(
    rf"[\w.-]*+(?: (?:{'|'.join(_QUALIFIERS[::-1].split())})(?![a-z]))?", re.ASCII | re.IGNORECASE
)
# How most mentions of a token or a key go on: a method, the end of a call, or words up to the end of the clause.
_NOTHING_FOLLOWS = re.compile(
    r"""[./][A-Za-z]|\((?![ b]?["'])|\)[\s,;.)]|[.;]?\n(?![^\n]{0,200}(?:alue|efault|,))|\[[a-z]
    |[ ](?!(?:for|of|to|on|in|i|we|you|that|should|will|has|was|got|is|are|as|or|string)\b)[a-z]{2,}[ .,]""",
    re.VERBOSE,
)


def named_secrets(text: str, lowered: str) -> Iterator[Span]:
    masked = range(0)
    for stem in STEMS.find(lowered):
        start, end = stem.span()
        if start in masked or _is_passing_mention(text, start, end):
            continue
        if name := _name_around(text, start, end):
            for span in _values_of(text, name):
                masked = range(*span)
                yield span
    if not text.isascii():
        yield from foreign_secrets(text)


def is_secret_argument(name: str, value: str) -> bool:
    kind = kind_of(name[-JUDGED_CHARS:])
    return bool(kind and "\n" not in value and is_credential(kind, name, Value(0, 0, value[:JUDGED_CHARS], True)))


def _is_passing_mention(text: str, start: int, end: int) -> bool:
    """The quick test that most mentions of a token or a key end at."""
    if text[start] in "pPiI" or not _NOTHING_FOLLOWS.match(text, end):
        return False
    return not (text[end] in " ." and follows_article(text, start))


def _name_around(text: str, start: int, end: int) -> Name | None:
    if text[start : start + 11].lower() == "identified ":
        by = re.compile(r"(?:with \w+ )?by\b", re.IGNORECASE).match(text, start + 11, start + 60)
        return by and Name(start, by.end(), text[start : by.end()], Kind.PASSWORD)
    before = _NAME_BACKWARDS.match(text[max(0, start - 60) : start][::-1])
    start -= before.end() if before else 0
    kind = kind_of(text[start:end])
    return kind and Name(start, end, text[start:end], kind)


def _values_of(text: str, name: Name) -> Iterator[Span]:
    if link := ASSIGNMENT.match(text, name.end):
        values = list(assigned_values(text, name, link))
    else:
        values = [value] if (value := passed_value(text, name) or said_value(text, name)) else []
    if not values and name.kind is not Kind.KEY and (not link or link["sign"] == ":"):
        values = list(record_values(text, name)) or [
            cell for cell in column_values(text, name.start, name.end) if _is_cell(name, cell)
        ]
    if not values and not link:
        values = list(nearby_values(text, name))
    return (span_of(text, value) for value in values)


def _is_cell(name: Name, cell: Value) -> bool:
    is_known = looks_chosen(cell.text) or (cell.quoted and name.kind is Kind.PASSWORD and not kind_of(cell.text))
    return is_known and is_credential(name.kind, name.text, cell)
