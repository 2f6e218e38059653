"""The value after `name = ` or `name: `, in config files, shells and code."""

import re
from collections.abc import Iterator

from pi_session_memory.text.masking.names import (
    Kind,
    Name,
    is_credential,
    kind_of,
)
from pi_session_memory.text.masking.values import (
    CLOSE,
    JUDGED_CHARS,
    LINE_LEAD,
    STYLE,
    TYPE_NAME,
    Value,
    is_code,
    is_placeholder,
    line_after,
    line_before,
    looks_chosen,
    looks_generated,
    quoted_at,
    reads_as_words,
    value_at,
)

_TYPE = (
    r"(?::[ ]?&?(?:'static[ ])?[A-Za-z][\w.\[\]<>?]{1,30}(?:[ ]\|[ ]\w+)?[ ]|[ ](?:string|String|text"
    r"|\[\]byte)[ ]|\[\d{0,4}\]|[ ]\{[ \w;]{3,20}\})"
)
ASSIGNMENT = re.compile(
    rf"""{STYLE}{CLOSE}[\])]?(?:[ ]\([\w ,-]{{1,30}}\)|[ ]\d(?=:))?(?:{_TYPE}(?=[ ]*=))?[ \t.]{{0,80}}+
    (?P<sign>(?:[:?]=|=>|->|<-|[=!]==?|\|\|=?|\?\?=?|\?:)(?=[ "'])|[:=：]|or(?=[ ]["'])|→
      |%3[Dd]){STYLE}[ \t]{{0,80}}+{STYLE}""",
    re.VERBOSE,
)
_BELOW = re.compile(
    r"(?P<block>[|>][+-]?|<<-?['\"]?\w+['\"]?|\\)?[ \t]*\r?\n(?:\s{0,4}```\w*\n)?\s{0,40}+(?P<item>- )?"
)
_BLOCK_LINES = re.compile(r"([ \t]+)\S.*(?:\n\1.*){0,200}")
_SCHEME = re.compile(
    r"(?i:bearer|basic|token|ssws|api-?key|key|bot|oauth|negotiate|ntlm|splunk|[a-z]+-?(?:key|token)) +(?=\S)"
)
_PLAIN_CODE = re.compile(r"[a-z_.]{1,40}+(?:[,;)]?\n|, |\(\))")
_JOINED_TO_SCHEME = re.compile(r"""[A-Za-z]{3,9} ["'] ?[+.] ?(?=["'])""")
_WRAPPER = re.compile(
    r"""(?:new )?(?:[\w.:!\[\]]{0,40}[(\[{]\s{0,20}){1,3}(?=b?["'])|ConvertTo-SecureString (?:-String )?"""
)
_NEXT_ITEM = re.compile(r"""["'],\s{0,40}(?=["'])|[ \t]*\r?\n[ \t]*- """)
_MORE_WORDS = re.compile(r"(?: [\w'!?&@$*-]+){1,23}?(?=[ \t]*(?:\r?\n|\Z| #))")
_NOT_A_PASSPHRASE = re.compile(
    r" (?:-|(?:psql|pg_\w+|mysql\w*|npm|npx|pnpm|yarn|node|python3?|pytest|make|go|cargo|docker|bash|sh|bundle"
    r"|rails|for|and|or|in"
    r"|on|then|with|as)\b)"
)


def assigned_values(text: str, name: Name, link: re.Match[str]) -> Iterator[Value]:
    """The values after `name = `, `name: ` and their like."""
    sign, start, before = link["sign"], link.end(), line_before(text, name.start)
    if (name.text == "PASS" and sign != "=") or before.endswith("/etc/"):  # a test's result, or a file
        return
    if sign == ":" and re.match(r":|\d+[:-]", text[link.end("sign") : start + 9]) and start == link.end("sign"):
        return  # a path in Rust or C++, or a line of grep's
    if before.endswith("${") and sign == ":":
        default = re.match(r"[-=]?(?!\?)(.+?)\}(?![^\s\"'@:/,;])", line_after(text, link.end("sign")))
        if default:
            start = link.end("sign") + default.start(1)
            yield from literals(text, name, Value(start, start + len(default[1]), default[1], True))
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
            yield from literals(text, name, value, listed=wrapper[0].strip() == "[")
        elif not value or len(wrapper[0]) < 3 or not reads_as_words(wrapper[0]):
            yield from _bare(text, name, link, before)
    elif value := quoted_at(text, start):
        if sign[:2] not in ("==", "!=") or value.text not in ("string", "object"):
            yield from literals(text, name, value)
    elif sign in (":", "=", "：", "=>", "->", "→", ":=", "?=", "%3D", "%3d"):
        yield from _bare(text, name, link, before)


def literals(text: str, name: Name, value: Value | None, *, listed: bool = False) -> Iterator[Value]:
    while value:
        if joined := _JOINED_TO_SCHEME.match(text, value.start):
            yield from _after_scheme(text, joined.end())
        elif (scheme := _SCHEME.match(value.text)) and name.kind is not Kind.PASSWORD:
            yield from _after_scheme(text, value.start + scheme.end())
        elif is_credential(name.kind, name.text, value) or _is_beside_user(text, name, value):
            yield value
        item = _NEXT_ITEM.match(text, value.end) if listed else None
        value = item and value_at(text, item.end())
        if value and kind_of(value.text):
            return


def _is_beside_user(text: str, name: Name, value: Value) -> bool:
    """`pass` is a password where a user is named just before it."""
    if name.text.lower() != "pass" or "user" not in text[max(0, name.start - 80) : name.start].lower():
        return False
    return is_credential(Kind.PASSWORD, name.text, value)


def _after_scheme(text: str, start: int) -> Iterator[Value]:
    value = value_at(text, start)
    if value and len(value.text) >= 8 and (looks_chosen(value.text) or looks_generated(value.text)):
        yield value


def _below(text: str, name: Name, below: re.Match[str]) -> Iterator[Value]:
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
            yield from literals(text, name, value, listed=bool(below["item"]))


def _bare(text: str, name: Name, link: re.Match[str], before: str) -> Iterator[Value]:
    """An unquoted value: a literal in a config file or a shell, but an expression in code."""
    start = link.end()
    if name.kind in (Kind.TOKEN, Kind.KEY) and _PLAIN_CODE.match(text, start):
        return
    if name.kind is not Kind.PASSWORD and (scheme := _SCHEME.match(text, start, start + 40)):
        yield from _after_scheme(text, start + len(scheme[0]))
        return
    own_line = LINE_LEAD.fullmatch(before) is not None
    tight = link[0] == "="
    if link[0] == "= " or (name.text.endswith("PWD") and text.startswith("/", start)):
        own_line = False
    in_env = tight and name.text.isupper()
    value = value_at(text, start, whole_word=in_env and own_line and "\\n" not in line_after(text, start))
    if not value or (name.text in ("PWD", "pwd") and value.text.startswith("/")):
        return
    secret, rest = value.text, line_after(text, value.end)
    if len(secret) == JUDGED_CHARS and name.kind is not Kind.KEY and re.fullmatch(r"[\w+/=.%-]+", secret):
        yield value
        return
    if is_placeholder(secret) or (is_placeholder(secret + rest.rstrip()) and secret[0] in "<[({$"):
        return
    if is_code(secret) and not (in_env and "(" not in secret and "[" not in secret and "env" not in secret):
        if own_line and link["sign"] == ":" and not rest.strip() and _is_dotted_phrase(name, secret):
            yield value
        return
    sure = name.kind in (Kind.PASSWORD, Kind.CREDENTIAL) or name.text.lower() == "mnemonic"
    more = (
        _MORE_WORDS.match(rest) if own_line and sure and (tight or link["sign"] == ":" or name.text.islower()) else None
    )
    if more and not _NOT_A_PASSPHRASE.search(more[0]) and not TYPE_NAME.fullmatch(secret):
        phrase = Value(start, value.end + more.end(), secret + more[0], True)
        if is_credential(name.kind, name.text, phrase):
            yield phrase
            return
    if not (is_credential(name.kind, name.text, value) or _is_beside_user(text, name, value)):
        return
    if in_env or name.text.startswith("-") or name.kind is Kind.PIN:
        yield value
    elif looks_chosen(secret):
        if not (secret.isidentifier() and kind_of(secret) and rest.startswith((",", ")", ";"))):
            yield value
    elif not _is_variable(name, value, rest, link[0], before):
        yield value


def _is_dotted_phrase(name: Name, secret: str) -> bool:
    """`blue.horse.staple` has the form of a member, but a member that holds a password says so."""
    is_phrase = re.fullmatch(r"[a-z]+(?:\.[a-z]+){2,}", secret) and not secret.endswith(("value", "text", "string"))
    return bool(is_phrase) and name.kind is Kind.PASSWORD and not kind_of(secret)


def _is_variable(name: Name, value: Value, rest: str, link: str, before: str) -> bool:
    """Whether a plain word after a name is a variable, a type or prose."""
    word, tight, own_line = value.text, link == "=", LINE_LEAD.fullmatch(before)
    in_code = not own_line or before.startswith("    ") or name.text.startswith(("self.", "this."))
    if (link.endswith("= ") and in_code) or TYPE_NAME.fullmatch(word.rstrip("?!")) or not re.search(r"\w{3}", word):
        return True
    if tight and before.endswith((";", "&", "?", ":", "--from-literal=", " ")) and not rest.startswith((",", ")")):
        return False
    if rest.strip() and not rest.startswith((" #", "  #", '"', "'", "`")):
        return True
    if word.isidentifier() and kind_of(word) and word.lower() != "secret":
        return True
    is_identifier = re.fullmatch(r"_?[a-z]+(?:[A-Z][a-z]+)+|[A-Z]+(?:_[A-Z]+)+", word)
    return bool(is_identifier and reads_as_words(word, 0.8)) or not (own_line or tight or name.kind is Kind.PASSWORD)
