"""A value that is given beside its name: in calls, XML elements, and records with a name and a value."""

import re
from collections.abc import Iterator

from pi_session_memory.text.masking.assignments import literals
from pi_session_memory.text.masking.names import (
    Name,
    is_credential,
)
from pi_session_memory.text.masking.values import (
    CLOSE,
    JUDGED_CHARS,
    Value,
    is_code,
    line_before,
    looks_chosen,
    quoted_at,
    value_at,
)

_ARGUMENT = re.compile(
    rf"""(?P<call>\([ ]?)(?=b?["'])|["']\]?{CLOSE}(?:,[ ]{{0,9}}(?:(?P<default>default(?:Value)?)[=:][ ]?)?
    |\){{1,2}}\.(?P<typed>fill|type|send_?[kK]eys|setValue|unwrap_or\w*|orElse)\((?:\|_?\|[ ])?)(?=\\?["'])""",
    re.VERBOSE,
)
_TAGGED = re.compile(
    r"""(?:["'][^<>\n]{0,60}|[ ]\w+="[^<>\n]{0,60})?>\s{0,40}(?:<!\[CDATA\[)?([^\n]{1,200}?)(?:\]\]>)?\s{0,40}</"""
)
_RECORD = re.compile(
    r"""(?:["'<,}]|\\"|[ ]*\r?\n|[ ]-)(?:(?!\b(?:name|key|variable)\b["']?[ ]*[:="]|\}|/>|\n[ ]*-[ ]|\n\n).){0,160}?
    (?:(?<![a-z])(?:(?:parameter)?value|default|secret_?string)\\?["']?[ ]{0,30}[:=][ ]{0,9}|<(?:value|string)>
      |-(?:value|body|secret-string|b)[ =])""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_RECORD_END = re.compile(r'"\s{0,40}\}')
_VALUE_FIRST = re.compile(r'"[Vv]alue": ?("[^\n]+"),\s*"(?:[Nn]ame|[Kk]ey)": ?"[\w/.-]*\Z')
_RECORD_HINT = re.compile(r"alue|efault|tring|-b")
_RECORD_NAME = re.compile(
    r"""(?:(?:name|key|id|variable|set)\\?["']?[ :=>]{1,30}\\?["']?[\w/:.-]*|^\s*)\Z""", re.IGNORECASE
)


def passed_value(text: str, name: Name) -> Value | None:
    """The value in `setName("value")`, `get("name", "value")` or `<name>value</name>`."""
    if (tag := _TAGGED.match(text, name.end)) and "<" in line_before(text, name.start)[-80:]:
        value = Value(*tag.span(1), tag[1], True)
        is_element = text[name.end] == ">" or re.search(r'(?:<[\w:]*|(?:name|key)=")\Z', line_before(text, name.start))
        if is_element and not re.match(r"<\w+[ >]", tag[1]) and is_credential(name.kind, name.text, value):
            return value
    link = _ARGUMENT.match(text, name.end)
    given = link and quoted_at(text, link.end())
    if not link or not given or not is_credential(name.kind, name.text, given):
        return None
    if link["call"]:
        is_sure = bool(re.search(r"(?:\A|\.)(?:set|with)|\.password\Z", name.text, re.IGNORECASE))
    else:  # but not a list of names
        in_call = re.search(r"""\(\s*["'][#\w\[=.]*\Z""", line_before(text, name.start))
        is_sure = bool(link["default"] or link["typed"]) or name.text.startswith("--")
        is_sure = is_sure or bool(in_call and (name.text.isupper() or "." in name.text) and not given.text.isupper())
    return given if is_sure or looks_chosen(given.text) else None


def record_values(text: str, name: Name) -> Iterator[Value]:
    """The value of a record in which the name is itself a field: `{"name": "DB_PASSWORD", "value": ...}`."""
    link = _RECORD_HINT.search(text, name.end, name.end + JUDGED_CHARS) and _RECORD.match(text, name.end)
    if link and _RECORD_NAME.search(line_before(text, name.start)[-80:]):
        in_yaml = "\n" in link[0] and link[0].endswith("value: ")
        value = value_at(text, link.end(), whole_word=in_yaml)
        if value and (value.quoted or in_yaml or not is_code(value.text)):
            yield from literals(text, name, value)
    elif _RECORD_END.match(text, name.end):
        first = _VALUE_FIRST.search(text, max(0, name.start - JUDGED_CHARS), name.start)
        if first:
            yield from literals(text, name, quoted_at(text, first.start(1)))
