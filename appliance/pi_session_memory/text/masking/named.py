"""Credentials that their name gives away, in any syntax: assignments, calls, records, flags, headers, tables, prose."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pi_session_memory.text.masking.names import FOREIGN_PASSWORDS, FOREIGN_TOKENS, STEMS, Kind, kind_of
from pi_session_memory.text.masking.tables import column_values
from pi_session_memory.text.masking.values import (
    JUDGED_CHARS,
    Span,
    Value,
    is_code,
    is_commit_or_uuid,
    is_message,
    is_placeholder,
    is_slug,
    is_term,
    line_after,
    line_before,
    looks_chosen,
    looks_generated,
    quoted_at,
    reads_as_words,
    span_of,
    value_at,
)

# Matched against the reversed text before a stem: the rest of the name, and a word of prose that belongs to it.
_NAME_BACKWARDS = re.compile(
    r"[\w.-]*+(?: (?:{})(?![a-z]))?".format(
        "|".join(
            word[::-1]
            for word in (
                *(
                    "api",
                    "access",
                    "secret",
                    "private",
                    "license",
                    "client",
                    "signing",
                    "encryption",
                    "master",
                    "unseal",
                ),
                *("shared", "cache", "public", "host", "idempotency", "expected", "unexpected", "page", "de"),
            )
        )
    ),
    re.ASCII | re.IGNORECASE,
)
_STYLE = r"(?:\x1b\[[\d;]{0,12}m|\*\*)?"
_CLOSE = r"""(?:\\{0,3}["'`])?"""
_TYPE = r"(?::[ ]?&?(?:'static[ ])?[A-Za-z][\w.\[\]<>?]{1,30}(?:[ ]\|[ ]\w+)?[ ]|[ ](?:string|String|text|\[\]byte)[ ]|\[\d{0,4}\]|[ ]\{[ \w;]{3,20}\})"
_ASSIGNED = re.compile(
    rf"""{_STYLE}{_CLOSE}[\])]?(?:[ ]\([\w ,-]{{1,30}}\)|[ ]\d(?=:))?(?:{_TYPE}(?=[ ]*=))?[ \t.]{{0,80}}+
    (?P<sign>(?:[:?]=|=>|->|<-|[=!]==?|\|\|=?|\?\?=?|\?:)(?=[ "'])|[:=：]|or(?=[ ]["'])|→|%3[Dd]){_STYLE}[ \t]{{0,80}}+{_STYLE}""",
    re.VERBOSE,
)
# How most mentions of a token or a key go on: a method, the end of a call, or words up to the end of the clause.
_NOTHING_FOLLOWS = re.compile(
    r"""[./][A-Za-z]|\((?![ b]?["'])|\)[\s,;.]|[ ](?!(?:for|of|to|on|in|i|we|you|that|should|will|has|was|got|is|are|as|or|string)\b)[a-z]{2,}[ .,]"""
)
_BELOW = re.compile(
    r"(?P<block>[|>][+-]?|<<-?['\"]?\w+['\"]?|\\)?[ \t]*\r?\n(?:\s{0,4}```\w*\n)?\s{0,40}+(?P<item>- )?"
)
_BLOCK_LINES = re.compile(r"([ \t]+)\S.*(?:\n\1.*){0,200}")
_SCHEME = re.compile(
    r"(?i:bearer|basic|token|ssws|api-?key|key|bot|oauth|negotiate|ntlm|splunk|[a-z]+-?(?:key|token)) +(?=\S)"
)
_WRAPPER = re.compile(
    r"""(?:new )?(?:[\w.:!\[\]]{0,40}[(\[{]\s{0,20}){1,3}(?=b?["'])|ConvertTo-SecureString (?:-String )?"""
)
_NEXT_ITEM = re.compile(r"""["'],\s{0,40}(?=["'])|[ \t]*\r?\n[ \t]*- """)
_ARGUMENT = re.compile(
    rf"""(?P<call>\([ ]?)(?=b?["'])|["']\]?{_CLOSE}(?:,[ ]{{0,9}}(?:(?P<default>default(?:Value)?)[=:][ ]?)?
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
_RECORD_HINT = re.compile(r"alue|efault|tring|-b")
_RECORD_NAME = re.compile(
    r"""(?:(?:name|key|id|variable|set)\\?["']?[ :=>]{1,30}\\?["']?[\w/:.-]*|^\s*)\Z""", re.IGNORECASE
)
_SPACED = re.compile(rf"{_STYLE}{_CLOSE}(?:[ \t]{{0,80}}+[|│][ \t]{{0,80}}+|[ \t]{{1,80}}+(?:[-–—][ ])?)")
_STATED = re.compile(
    rf"""{_STYLE}{_CLOSE}(?:(?:[ ](?:for|of|to|on|in|i|we|you|that|should|will|has|was|got|du|für|de|para|do)(?:[ ][^\s:]{{1,40}}){{0,5}}?)??
    (?:[ ](?:is|was|are|be|to|as|ist|lautet|est|es|é)(?:[ ](?:now|still|just|set[ ]to|actually|currently))?:?|:|[ ]=|'s)
    |,[ ]it'?s|\?[ ][Ii]t'?s)\s{{1,4}}(?:```\w*\n)?{_STYLE}""",
    re.VERBOSE,
)
_STATED_FOREIGN = re.compile(r"[ ]?(?:是|为|為|改成|改为|は|는|은|[ ]es|[-—])?[ ]?[:：=]?[ ]?")
_STATED_BEFORE = re.compile(r"(?<!\S)(\S{6,80}) (?:as|is|for) (?:the|my|our|your|a|its) (?:\w+ ){0,2}\Z")
_LINE_LEAD = re.compile(r"(?:[\w./-]+:)?[\s\d:→|+#>*-]*(?:(?:export|ENV|ARG|set|setx|setenv|define) +)?")
_SETTING_LEAD = re.compile(
    r"(?:\b(?:set|setx|setenv|config|ENV|define|enable|login \S+|user(?:name)? \S+)(?: --?\w+)* +)\Z"
)
_MORE_WORDS = re.compile(r"(?: [\w'!?&@$*-]+){1,23}?(?=[ \t]*(?:\r?\n|\Z| #))")
_NOT_A_PASSPHRASE = re.compile(
    r" (?:-|(?:psql|pg_\w+|mysql\w*|npm|npx|pnpm|yarn|node|python3?|pytest|make|go|cargo|docker|bash|sh|bundle|rails|for|and|or|in"
    r"|on|then|with|as)\b)"
)
_TYPE_NAME = re.compile(
    r"(?i:\w*str|\w*string|text|varchar|char|bytes|int|number|bool(?:ean)?|any|unknown|object|await|new|self|this|function|lambda"
    r"|async|typeof|if|match|md5|bcrypt|scrypt|prompt|input|passed|failed|changed|updated|set|missing|files|compat)"
)
_PREDICATE = re.compile(
    r"[a-z-]*(?:ed|ing|ly|ble|ive|[ea]nt|al|ous|ic|[oa]ry|ion|ful|less|where|thing|text|correct|valid|secure|known|written|ate|ess"
    r"|only|password|secret|hidden|enough|complex|fresh|out|over|forgotten|chosen|standard|ty|ce|ure|s)",
)


class _Name(NamedTuple):
    start: int
    end: int
    text: str
    kind: Kind


def named_secrets(text: str, lowered: str) -> Iterator[Span]:
    for stem in STEMS:
        done = 0
        for found in stem.finditer(lowered):
            if found.start() >= done and (name := _name_around(text, *found.span())):
                for span in _values_of(text, name):
                    done = max(done, span[1]) if span[0] < name.end + 4 else done
                    yield span
    if not text.isascii():
        yield from _foreign_named(text)


def is_secret_argument(name: str, value: str) -> bool:
    kind = kind_of(name[-JUDGED_CHARS:])
    return bool(kind and "\n" not in value and _is_literal(kind, name, Value(0, 0, value[:JUDGED_CHARS], True)))


def _name_around(text: str, start: int, end: int) -> _Name | None:
    if text[start : start + 11].lower() == "identified ":
        by = re.compile(r"(?:with \w+ )?by\b", re.IGNORECASE).match(text, start + 11, start + 60)
        return by and _Name(start, by.end(), text[start : by.end()], Kind.PASSWORD)
    before = _NAME_BACKWARDS.match(text[max(0, start - 60) : start][::-1])
    start -= before.end() if before else 0
    kind = kind_of(text[start:end])
    return kind and _Name(start, end, text[start:end], kind)


def _values_of(text: str, name: _Name) -> Iterator[Span]:
    if name.kind is not Kind.PASSWORD and _NOTHING_FOLLOWS.match(text, name.end) and not _follows_article(text, name):
        return iter(())
    if link := _ASSIGNED.match(text, name.end):
        values = list(_assigned(text, name, link))
    else:
        values = [value] if (value := _passed(text, name) or _said(text, name)) else []
    if not values and name.kind is not Kind.KEY:
        values = list(_in_record(text, name)) or [
            cell for cell in column_values(text, name.start, name.end) if _is_cell(name, cell)
        ]
    return (span_of(text, value) for value in values)


def _is_literal(kind: Kind, name: str, value: Value) -> bool:
    """Whether `value`, plainly given to `name`, is a credential."""
    secret = value.text
    if kind is Kind.PIN:
        return secret.isdigit() and 4 <= len(secret) <= 8
    if kind is Kind.KEY:
        is_id = is_commit_or_uuid(secret) or re.search(
            r"[ :]|[a-z]{4}-[a-z]{4}|\.[a-z]{2,4}\Z|/[a-z]{4,}/|\A[a-z]{3,}/", secret
        )
        return (
            len(secret) >= 16 and looks_generated(secret) and not (is_id or is_code(secret) or is_placeholder(secret))
        )
    if kind is Kind.TOKEN:
        return len(secret) >= (6 if "pass" in name.lower() else 8) and looks_chosen(secret)
    if is_placeholder(secret) or is_message(secret) or is_term(secret) or len(secret) < 3:
        return False
    if not secret.isascii() and not re.search(r"[A-Za-z0-9]", secret):  # a label in another script
        return False
    if kind is not Kind.PASSWORD and secret.isdigit() and len(secret) < 8:
        return False
    if kind is Kind.SECRET and is_slug(secret) and not looks_generated(secret):
        return False
    # `PASSWORD = "Password"` and `api_key: "OPENAI_API_KEY"` give a label, not a value.
    is_label = re.sub(r"[\W_]", "", secret).lower() == re.sub(r"[\W_]", "", name).lower()
    return not is_label and not (re.fullmatch(r"[A-Z]+(?:_[A-Z0-9]+)+|[Xx]-[A-Za-z-]+", secret) and kind_of(secret))


def _assigned(text: str, name: _Name, link: re.Match[str]) -> Iterator[Value]:
    """The values after `name = `, `name: ` and their like."""
    sign, start, before = link["sign"], link.end(), line_before(text, name.start)
    if name.text == "PASS" and sign != "=":  # a test's result
        return
    if sign == ":" and re.match(r":|\d+[:-]", text[link.end("sign") : start + 9]) and start == link.end("sign"):
        return  # a path in Rust or C++, or a line of grep's
    if before.endswith("${") and sign == ":":
        default = re.match(r"[-=]?(?!\?)(.+?)\}(?![^\s\"'@:/,;])", line_after(text, link.end("sign")))
        if default:
            start = link.end("sign") + default.start(1)
            yield from _literals(text, name, Value(start, start + len(default[1]), default[1], True))
    elif below := _BELOW.match(text, start, start + JUDGED_CHARS):
        yield from _below(text, name, below)
    elif wrapper := _WRAPPER.match(text, start):
        value = quoted_at(text, wrapper.end())
        plain = (
            re.search(r"(?i:secret|secure|string|byte|some)\w*(?:::\w+)?[( ]", wrapper[0])
            and "get" not in wrapper[0].lower()
        )
        if value and (
            plain or (looks_chosen(value.text) and not re.fullmatch(r"[A-Z0-9]+(?:_[A-Z0-9]+)+", value.text))
        ):
            yield from _literals(text, name, value, listed=wrapper[0].strip() == "[")
        elif not value or len(wrapper[0]) < 3 or not reads_as_words(wrapper[0]):
            yield from _bare(text, name, link, before)
    elif value := quoted_at(text, start):
        if sign[:2] not in ("==", "!=") or value.text not in ("string", "object"):
            yield from _literals(text, name, value)
    elif sign in (":", "=", "：", "=>", "->", "→", ":=", "?=", "%3D", "%3d"):
        yield from _bare(text, name, link, before)


def _literals(text: str, name: _Name, value: Value | None, *, listed: bool = False) -> Iterator[Value]:
    while value:
        if (scheme := _SCHEME.match(value.text)) and name.kind is not Kind.PASSWORD:
            yield from _after_scheme(text, value.start + scheme.end())
        elif _is_literal(name.kind, name.text, value) or _is_beside_user(text, name, value):
            yield value
        item = _NEXT_ITEM.match(text, value.end) if listed else None
        value = item and value_at(text, item.end())
        if value and kind_of(value.text):
            return


def _is_beside_user(text: str, name: _Name, value: Value) -> bool:
    """`pass` is a password where a user is named just before it."""
    if name.text.lower() != "pass" or "user" not in text[max(0, name.start - 80) : name.start].lower():
        return False
    return _is_literal(Kind.PASSWORD, name.text, value)


def _after_scheme(text: str, start: int) -> Iterator[Value]:
    value = value_at(text, start)
    if value and len(value.text) >= 8 and (looks_chosen(value.text) or looks_generated(value.text)):
        yield value


def _below(text: str, name: _Name, below: re.Match[str]) -> Iterator[Value]:
    """A value on the lines under its name."""
    value = value_at(text, below.end(), whole_word=True)
    if not value or value.text.startswith("-----"):
        return
    if (below["block"] or " ")[0] in "|>" and name.kind in (Kind.PASSWORD, Kind.CREDENTIAL):
        lines = _BLOCK_LINES.match(text, text.rfind("\n", 0, value.start) + 1)
        if lines and not is_placeholder(value.text):
            yield Value(value.start, lines.end(), value.text, True)
    elif not line_after(text, value.end).strip("\"',; \r"):
        is_field = re.match(r"[A-Za-z_]{3,}(?:=|:\Z)", value.text)
        if (value.quoted and not below["item"]) or (looks_chosen(value.text) and not is_field):
            yield from _literals(text, name, value, listed=bool(below["item"]))


def _bare(text: str, name: _Name, link: re.Match[str], before: str) -> Iterator[Value]:
    """An unquoted value: a literal in a config file or a shell, but an expression in code."""
    start = link.end()
    if name.kind is not Kind.PASSWORD and (scheme := _SCHEME.match(text, start, start + 40)):
        yield from _after_scheme(text, start + len(scheme[0]))
        return
    own_line = _LINE_LEAD.fullmatch(before) is not None
    tight = link[0] == "="
    if link[0] == "= " or (name.text.endswith("PWD") and text.startswith("/", start)):
        own_line = False
    in_env = tight and name.text.isupper()
    value = value_at(text, start, whole_word=in_env and own_line and "\\n" not in line_after(text, start))
    if not value or (name.text in ("PWD", "pwd") and value.text.startswith("/")):
        return
    secret, rest = value.text, line_after(text, value.end)
    if is_placeholder(secret) or (is_placeholder(secret + rest.rstrip()) and secret[0] in "<[({$"):
        return
    if is_code(secret) and not (in_env and "(" not in secret and "[" not in secret and "env" not in secret):
        # `blue.horse.staple` has the form of a member, but code starts from a few well-known objects.
        return
    sure = name.kind in (Kind.PASSWORD, Kind.CREDENTIAL) or name.text.lower() == "mnemonic"
    more = (
        _MORE_WORDS.match(rest) if own_line and sure and (tight or link["sign"] == ":" or name.text.islower()) else None
    )
    if more and not _NOT_A_PASSPHRASE.search(more[0]) and not _TYPE_NAME.fullmatch(secret):
        phrase = Value(start, value.end + more.end(), secret + more[0], True)
        if _is_literal(name.kind, name.text, phrase):
            yield phrase
            return
    if not (_is_literal(name.kind, name.text, value) or _is_beside_user(text, name, value)):
        return
    if in_env or name.text.startswith("-") or name.kind is Kind.PIN:
        yield value
    elif looks_chosen(secret):
        if not (secret.isidentifier() and kind_of(secret) and rest.startswith((",", ")", ";"))):
            yield value
    elif not _is_variable(name, value, rest, tight, own_line, before):
        yield value


def _is_variable(name: _Name, value: Value, rest: str, tight: bool, own_line: bool, before: str) -> bool:
    """Whether a plain word after a name is a variable, a type or prose."""
    word = value.text
    if _TYPE_NAME.fullmatch(word.rstrip("?!")) or not re.search(r"\w{3}", word):
        return True
    if tight and before.endswith((";", "&", "?", ":", "--from-literal=", " ")) and not rest.startswith((",", ")")):
        return False
    if rest.strip() and not rest.startswith((" #", "  #", '"', "'", "`")):
        return True
    if word.isidentifier() and kind_of(word) and word.lower() not in ("secret", "changeme"):
        return True
    is_identifier = re.fullmatch(r"_?[a-z]+(?:[A-Z][a-z]*)+|[A-Z]+(?:_[A-Z]+)+", word)
    return bool(is_identifier) or not (own_line or tight or name.kind is Kind.PASSWORD)


def _passed(text: str, name: _Name) -> Value | None:
    """The value in `setName("value")`, `get("name", "value")` or `<name>value</name>`."""
    if (tag := _TAGGED.match(text, name.end)) and "<" in line_before(text, name.start)[-80:]:
        value = Value(*tag.span(1), tag[1], True)
        is_element = text[name.end] == ">" or re.search(r'(?:<[\w:]*|(?:name|key)=")\Z', line_before(text, name.start))
        if is_element and not re.match(r"<\w+[ >]", tag[1]) and _is_literal(name.kind, name.text, value):
            return value
    link = _ARGUMENT.match(text, name.end)
    given = link and quoted_at(text, link.end())
    if not link or not given or not _is_literal(name.kind, name.text, given):
        return None
    if link["call"]:
        is_sure = re.search(r"(?:\A|\.)(?:set|with)|\.password\Z", name.text, re.IGNORECASE)
    else:  # but not a list of names
        in_call = re.search(r"""\(\s*["'][#\w\[=.]*\Z""", line_before(text, name.start))
        is_sure = link["default"] or link["typed"] or name.text.startswith("--")
        is_sure = is_sure or (in_call and (name.text.isupper() or "." in name.text) and not given.text.isupper())
    return given if is_sure or looks_chosen(given.text) else None


def _in_record(text: str, name: _Name) -> Iterator[Value]:
    """The value of a record in which the name is itself a field: `{"name": "DB_PASSWORD", "value": ...}`."""
    link = _RECORD_HINT.search(text, name.end, name.end + JUDGED_CHARS) and _RECORD.match(text, name.end)
    if link and _RECORD_NAME.search(line_before(text, name.start)[-80:]):
        value = value_at(text, link.end())
        if value and (value.quoted or not is_code(value.text)):
            yield from _literals(text, name, value)


def _said(text: str, name: _Name) -> Value | None:
    """A value that only spaces or words join to its name: a flag, a directive, a row of a table, or prose."""
    stated = _STATED.match(text, name.end)
    value = stated and value_at(text, stated.end())
    if value and _is_stated(text, name.kind, name.text, value):
        return value
    spaced = _SPACED.match(text, name.end)
    value = spaced and value_at(text, spaced.end(), whole_word=len(spaced[0].expandtabs()) > 2)
    if spaced and value and _is_spaced(text, name, spaced[0], value):
        return value
    if name.kind in (Kind.PASSWORD, Kind.CREDENTIAL, Kind.TOKEN):
        found = _STATED_BEFORE.search(line_before(text, name.start)[-110:]) if _follows_article(text, name) else None
        value = found and value_at(text, name.start - len(found[0]))
        if value and looks_chosen(value.text) and _is_stated(text, name.kind, name.text, value):
            return value
    return None


def _follows_article(text: str, name: _Name) -> bool:
    near = text[max(0, name.start - 30) : name.start]
    return " as " in near or " is " in near or " for " in near


def _is_stated(text: str, kind: Kind, name: str, value: Value) -> bool:
    secret = value.text
    if not _is_literal(kind, name, value) or is_code(secret):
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


def _is_spaced(text: str, name: _Name, gap: str, value: Value) -> bool:
    secret = value.text
    if secret.isalpha() and secret.islower() and not value.quoted and name.kind is not Kind.PASSWORD:
        return False
    if name.text == "PASS" or not _is_literal(name.kind, name.text, value) or (not value.quoted and is_code(secret)):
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
            or _TYPE_NAME.fullmatch(secret)
            or re.match(r"--?[a-z-]+\Z|[|<>&]\W", secret)
        )
        is_prose = re.fullmatch(r"flag|option|argument|and|the|for|with|was|are|instead", secret)
        return value.quoted or looks_chosen(secret) or not (described or is_prose or gap != " ")
    if name.kind is Kind.PASSWORD:
        if looks_chosen(secret) or (
            value.quoted and (name.text.isupper() or text[value.start - 1] == "'") and not kind_of(secret)
        ):
            return True
        is_setting = _SETTING_LEAD.search(before[-60:]) or (
            not before.strip() and not name.text.istitle() and name.text != "password"
        )
        is_last = not line_after(text, value.end).strip("\"'; \r")
        return bool(is_setting and is_last and not _TYPE_NAME.fullmatch(secret) and not kind_of(secret))
    if not looks_chosen(secret):
        return False
    is_setting = _LINE_LEAD.fullmatch(before) or _SETTING_LEAD.search(before[-60:]) or name.text.lower() == "bearer"
    if is_setting and (name.kind is not Kind.TOKEN or len(secret) >= 12 or name.text == "AUTH" or "pass" in name.text):
        return True
    is_id = name.kind is Kind.TOKEN and is_commit_or_uuid(secret)
    follows_user = name.text == "pass" and re.search(r"user|login", before, re.IGNORECASE)
    return bool(follows_user) or (len(secret) >= 16 and looks_generated(secret) and not is_id)


def _is_cell(name: _Name, cell: Value) -> bool:
    is_known = looks_chosen(cell.text) or (cell.quoted and name.kind is Kind.PASSWORD and not kind_of(cell.text))
    return is_known and _is_literal(name.kind, name.text, cell)


def _foreign_named(text: str) -> Iterator[Span]:
    for words, kind in ((FOREIGN_PASSWORDS, Kind.PASSWORD), (FOREIGN_TOKENS, Kind.TOKEN)):
        for word in words:
            at = text.find(word)
            while at >= 0:
                at += len(word)
                link = _STATED_FOREIGN.match(text, at)
                value = link and value_at(text, link.end())
                if value and value.text.isascii() and _is_stated(text, kind, word, value):
                    start, at = span_of(text, value)
                    yield start, at
                at = text.find(word, at)
