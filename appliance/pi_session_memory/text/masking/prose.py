"""A value that only spaces or words join to its name: flags, directives and sentences."""

import re
from collections.abc import Iterator

from pi_session_memory.text.masking.names import (
    FOREIGN_PASSWORDS,
    FOREIGN_TOKENS,
    Kind,
    Name,
    is_credential,
    kind_of,
)
from pi_session_memory.text.masking.values import (
    CLOSE,
    LINE_LEAD,
    STYLE,
    TYPE_NAME,
    Value,
    is_code,
    is_commit_or_uuid,
    is_slug,
    line_after,
    line_before,
    looks_chosen,
    looks_generated,
    reads_as_words,
    span_of,
    value_at,
)
from pi_session_memory.text.sentences import Span

_SPACED = re.compile(rf"{STYLE}{CLOSE}(?:[ \t]{{0,80}}+[|│][ \t]{{0,80}}+|[ \t]{{1,80}}+(?:[-–—][ ])?)")
_STATED = re.compile(
    rf"""{STYLE}{CLOSE}(?:(?:[ ](?:for|of|to|on|in|i|we|you|that|should|will|has|was|got|du|für|de|para
      |do)(?:[ ][^\s:]{{1,40}}){{0,5}}?)??
    (?:[ ](?:is|was|are|be|to|as|ist|lautet|est|es|é)(?:[ ](?:now|still|just|set[ ]to|actually|currently))?:?|:|[ ]=|'s)
    |,[ ]it'?s|\?[ ][Ii]t'?s)\s{{1,4}}(?:```\w*\n)?{STYLE}""",
    re.VERBOSE,
)
_NEARBY = re.compile(
    r"""[^\n]{1,60}?(?:(?<=[ =(])(?=["']?(?=[^\s"']{0,9}[^\s"'][A-Z])[^\s"']{8,40}(?![^\s"']))|:[ ](?=\w{24}))"""
)
_OTHER_NAME = re.compile(r"id\b|sha|md5|hash|sum|digest|commit|trace|etag|request", re.IGNORECASE)
_FOREIGN = re.compile("|".join(FOREIGN_PASSWORDS + FOREIGN_TOKENS))
_STATED_FOREIGN = re.compile(r"[ ]?(?:是|为|為|改成|改为|は|는|은|[ ]es|[-—])?[ ]?[:：=]?[ ]?")
_STATED_BEFORE = re.compile(r"(?<!\S)(\S{6,80}) (?:as|is|for) (?:the|my|our|your|a|its) (?:\w+ ){0,2}\Z")
_ARTICLE = re.compile(r" (?:as|is|for) (?:the|my|our|your|a|its) ")
_SETTING_LEAD = re.compile(
    r"(?:\b(?:set|setx|setenv|config|ENV|define|enable|login \S+|user(?:name)? \S+)(?: --?\w+)* +)\Z"
)
_PREDICATE = re.compile(
    r"[a-z-]*(?:ed|ing|ly|ble|ive|[ea]nt|al|ous|ic|[oa]ry|ion|ful|less|where|thing|text|correct|valid|secure"
    r"|known|written|ate|ess"
    r"|only|password|secret|hidden|enough|complex|fresh|out|over|forgotten|chosen|standard|ty|ce|ure|s)",
)


def nearby_values(text: str, name: Name) -> Iterator[Value]:
    """In a syntax that no rule knows, a value soon after the name counts if it is plainly random."""
    link = _NEARBY.match(text, name.end) if name.kind is not Kind.KEY else None
    value = link and value_at(text, link.end())
    if not link or not value or not is_credential(name.kind, name.text, value) or not looks_chosen(value.text):
        return
    if name.kind in (Kind.PASSWORD, Kind.SECRET, Kind.CREDENTIAL) and _is_scrambled(value.text):
        yield value
    elif link[0].endswith(": ") and len(value.text) >= 24 and looks_generated(value.text):
        yield from () if is_commit_or_uuid(value.text) or _OTHER_NAME.search(link[0]) else (value,)


def _is_scrambled(word: str) -> bool:
    changes = len(re.findall(r"[a-z][A-Z\d]|\d[A-Za-z]", word))
    return changes >= 2 and not (word.islower() or word.isupper() or reads_as_words(word, 0.7))


def said_value(text: str, name: Name) -> Value | None:
    """A value that only spaces or words join to its name: a flag, a directive, a row of a table, or prose."""
    stated = None if text.startswith("pass to ", name.start) else _STATED.match(text, name.end)
    value = stated and value_at(text, stated.end())
    if value and _is_stated(text, name.kind, name.text, value):
        return value
    spaced = _SPACED.match(text, name.end)
    value = spaced and value_at(text, spaced.end(), whole_word=len(spaced[0].expandtabs()) > 2)
    if spaced and value and _is_spaced(text, name, spaced[0], value):
        return value
    if name.kind in (Kind.PASSWORD, Kind.CREDENTIAL, Kind.TOKEN):
        found = (
            _STATED_BEFORE.search(line_before(text, name.start)[-110:]) if follows_article(text, name.start) else None
        )
        value = found and value_at(text, name.start - len(found[0]))
        if value and looks_chosen(value.text) and _is_stated(text, name.kind, name.text, value):
            return value
    return None


def follows_article(text: str, start: int) -> bool:
    return _ARTICLE.search(text, max(0, start - 40), start) is not None


def _is_stated(text: str, kind: Kind, name: str, value: Value) -> bool:
    secret = value.text
    if not is_credential(kind, name, value) or is_code(secret):
        return False
    if kind is not Kind.PASSWORD:
        is_commit = kind is Kind.KEY and is_commit_or_uuid(secret)
        return kind is Kind.PIN or (len(secret) >= 8 and looks_chosen(secret) and not is_commit)
    if looks_chosen(secret) or (secret.isdigit() and len(secret) >= 6):
        return True
    if kind_of(secret) or secret.isupper() or secret.startswith("-"):
        return False
    if value.quoted:
        return "_" not in secret and len(secret) >= 5
    if is_slug(secret) and re.search(r"\d|-.+-", secret):
        return not _PREDICATE.fullmatch(secret)
    ends_clause = line_after(text, value.end)[:2].strip() in ("", ".", ",")
    return ends_clause and len(secret) >= 8 and secret.isalpha() and not _PREDICATE.fullmatch(secret.lower())


def _is_spaced(text: str, name: Name, gap: str, value: Value) -> bool:
    secret = value.text
    if secret.isalpha() and secret.islower() and not value.quoted and name.kind is not Kind.PASSWORD:
        return False
    if name.text == "PASS" or not is_credential(name.kind, name.text, value) or (not value.quoted and is_code(secret)):
        return False
    if gap[0] in "\"'" and value.quoted and gap[0] != text[name.start - 1 : name.start]:
        return False
    before = line_before(text, name.start)
    if name.kind is Kind.PIN:
        return name.text.endswith(("PIN", "-pin"))
    if name.text.startswith("-"):
        described = (
            len(gap) > 1
            or secret.isupper()
            or TYPE_NAME.fullmatch(secret)
            or re.match(r"--?[a-z-]+\Z|[|<>&]\W", secret)
        )
        is_prose = _PREDICATE.fullmatch(secret) or re.fullmatch(r"flag|and|the|for|with|are|instead|[A-Z]+=.*", secret)
        return value.quoted or looks_chosen(secret) or not (described or is_prose or gap != " ")
    if name.kind is Kind.PASSWORD:
        if looks_chosen(secret) or (
            value.quoted and (name.text.isupper() or text[value.start - 1] == "'") and not kind_of(secret)
        ):
            return True
        is_setting = _SETTING_LEAD.search(before[-60:]) or (
            not before.strip()
            and not name.text.istitle()
            and (name.text != "password" or secret[1:] != secret[1:].lower())
        )
        is_last = not line_after(text, value.end).strip("\"'; \r")
        return bool(is_setting and is_last and not TYPE_NAME.fullmatch(secret) and not kind_of(secret))
    if not looks_chosen(secret):
        return False
    is_setting = LINE_LEAD.fullmatch(before) or _SETTING_LEAD.search(before[-60:]) or name.text.lower() == "bearer"
    if is_setting and (name.kind is not Kind.TOKEN or len(secret) >= 12 or name.text == "AUTH" or "pass" in name.text):
        return True
    is_id = name.kind is Kind.TOKEN and is_commit_or_uuid(secret)
    follows_user = name.text == "pass" and re.search(r"user|login", before, re.IGNORECASE)
    return bool(follows_user) or (len(secret) >= 16 and looks_generated(secret) and not is_id)


def foreign_secrets(text: str) -> Iterator[Span]:
    done = 0
    for name in _FOREIGN.finditer(text):
        kind = Kind.PASSWORD if name[0] in FOREIGN_PASSWORDS else Kind.TOKEN
        link = _STATED_FOREIGN.match(text, name.end()) if name.start() >= done else None
        value = link and value_at(text, link.end())
        if value and value.text.isascii() and _is_stated(text, kind, name[0], value):
            start, done = span_of(text, value)
            yield start, done
