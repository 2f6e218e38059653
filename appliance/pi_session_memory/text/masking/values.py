"""Where a value ends, and what it looks like: a placeholder, code, a message, a name, or something kept secret."""

import re
from typing import NamedTuple

from pi_session_memory.text.sentences import Span

MASK = "[masked]"

JUDGED_CHARS = 200  # only the start of a value is judged, so that hostile text stays cheap; all of it is masked

# What may stand between a name and its value: a colour or bold, and the quote that closes the name.
STYLE = r"(?:\x1b\[[\d;]{0,12}m|\*\*)?"
CLOSE = r"""(?:\\{0,3}["'`])?"""
LINE_LEAD = re.compile(r"(?:[\w./-]+:)?[\s\d:→|+#>*-]*(?:(?:export|ENV|ARG|set|setx|setenv|define) +)?")
TYPE_NAME = re.compile(
    r"(?i:\w*str|\w*string|text|varchar|char|bytes|int|number|bool(?:ean)?|any|unknown|object|await|new|self"
    r"|this|function|lambda"
    r"|async|typeof|if|match|md5|bcrypt|scrypt|prompt|input|passed|failed|changed|updated|set|missing|files|compat)"
)

_QUOTED = re.compile(
    r"""(?:[bruf@LN]|\$(?='))?(?:("{3}|'{3}|\\{1,3}["'])(.{0,4096}?)\1|(["'`])((?:\\.|\3\3(?=\w)
      |(?!\3).){0,4096})\3(?!\w)
    |([“‘「«])([^\n”’」»]{1,200})[”’」»])""",
    re.VERBOSE,
)
_BARE = re.compile(r"[^\s\x1b\u3000-\u9fff\uff00-\uffef]+")
_NEXT_FIELD = re.compile(
    r"[;&,](?:amp;)?(?:[A-Za-z](?=[a-z]{0,3}[aeiouy]|sl|wd)[a-z]{2,}(?:[ _.-]?[A-Za-z][a-z]+){0,3}"
    r"|[A-Z]{3,}(?:[_-]\w+)*|id|db)="
    r"|,[a-z]{3,}(?:[A-Z][a-z]+)*:|</[\w:.-]+>|\\[nr](?![a-z])|\\n(?=[a-z]{3})"
)
_OPENER = {")": "(", "]": "[", "}": "{", ">": "<"}

_PLACEHOLDER = re.compile(
    r"""\$?\{\{(?:[ ].*|.*\}\}.*|\.?[A-Za-z_.]*)|\{%[ ].*|<%[= ].*|\\(?:u001b|x1b|033)\[.*
    |[$#%]\{[A-Za-z_][\w.]*(?:\}.*|:[-=?+]?.*|[\[#%/(].*\})?|\$\((?:[a-z][a-z_-]+|[A-Z_]{3,}|<)(?:[ )].*)?
    |\$[A-Z_]{2}[A-Z0-9_]*(?:[/:.@-][a-z0-9./:@_-]*+|[/:@]?\$[A-Z_]{3,})*
    |\([\d.]+m?s\)|(?:required|nullable)\|.*|(?:~|\.\.?)/[\w./-]+|\$\d|\$env:\w+|%[A-Z_]{2}\w*%
      |%(?:\(\w+\))?[svqdr]|\{\d?\}|__[A-Z_]+__
    |.{0,12}(?:\*{3}|[xX]{4}|•{3}|\.{3}|…)[\w*•.]{0,40}|\W{1,5}|(.)\1+|!(?:vault|secret|Ref|Sub|GetAtt|env|ENV)
    |(?:\w+[ ])?\[masked\].*|ENC[\[(].*|arn:aws.*|(?:op|vault|env|file|ref\+\w+):[/\w].*
    |(?i:true|false|yes|no|on|off|null|none|nil|undefined|required|optional|n/a|tbd|todo|ok|unset|not[ ]set|empty
      |(?:en|dis)abled?|redacted|hidden|masked|filtered|include|omit|same-origin|inherit
      |(?:[a-z]+[_-]){0,2}(?:your|insert|replace|paste)[_ -][a-z_ -]+|[a-z_-]+[_-]here|placeholder)""",
    re.VERBOSE | re.DOTALL,
)
_BRACKETED = re.compile(
    r"[<\[{(]+[A-Za-z|/][\w .|/:'-]*[>\]})]+|[$*&@:](?:[a-z_][a-z_.-]*(?:[A-Z][a-z]{2,})*\d?"
    r"|[A-Z][a-z]+(?:[A-Z][a-z]{2,})*|[A-Z_]+)"
)
_CODE = re.compile(
    r"""(?:[(&*!$@{<]|\[\]?){0,3}[A-Za-z_]\w*+(?:(?:[?!]?\.|::|->)[A-Za-z_]\w*+)*+
    (?:!?[(\[<{](?:[\w.,:&*$/=\[(<{-]*+(?:["'`].*|[)\]>}]++(?:[.,;?!(\[].*)?)?))?[?!,;:)\]}]*""",
    re.VERBOSE,
)
# Starts that only code has, whatever follows.
_CALL = re.compile(r"[&*]?[a-z_][A-Za-z_]+(?:\d\d)?(?:(?:\.[A-Za-z_]\w{2,})+[(\[{]|\.\([a-z*]|\)[.\[](?![A-Z]))")
_SURELY_CODE = re.compile(
    r"""[(\[{]+[fr]?["'`].*|[a-z_]+\[[\w:+-]{1,5}\]|[A-Za-z][a-z_]+(?:[A-Z][a-z]{2,})*[(\[][a-z_]+|<[a-z]+>[<{].*"""
)
_PATH = re.compile(
    r"(?:~|\.\.?)?(?:/[\w.@-]+)+/?|[A-Za-z]:\\.*|[\w.+-]+@[a-z0-9-]+\.[a-z.]{2,}"
    r"|[\w./-]+\.(?:pem|key|crt|p12|pfx|jks|json|ya?ml|toml|txt|env|csv|md|py|[jt]sx?|go|rs|rb|sh|png|jpg|pdf"
    r"|gz|zip|log)(?::\d+)*"
)
_CHUNK = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_WORD = re.compile(
    r"(?=.*[aeiouy])(?!.*(?:[^aeiouy]{5}|q[^ul]|[jv][^aeiouys]))[a-z]{3,}|cfg|ctx|str|std|pwd|src|db|os|id|https?"
)
_SLUG_PIECE = re.compile(r"(?:[A-Z]?[a-z]+(?:[A-Z][a-z]+)*|[A-Z]+)?(?:\d+[a-z]{0,2}\d?)?")
_TERM = re.compile(
    r"(?<![a-z])(?:base|sha|md|utf|aes|rsa|argon|pbkdf|oauth|hs|rs|es|ed|u?int|u|i|float|x|v|ipv|http|tls|rfc"
    r"|iso|pkcs|bytes|latin)"
    r"-?\d+(?:id|url)?(?![a-z0-9])|\A\d+-?(?:bits?|bytes?|chars?|characters?|digits?|days?|hours?|min|ms)\b",
    re.IGNORECASE,
)
_MESSAGE = re.compile(
    r"\b(?:must|should|cannot|can't|required?|optional|invalid|incorrect|wrong|enter|please|least|characters?"
    r"|missing|match(?:es)?"
    r"|forgot|reset|confirm|your|too|not|failed|error|expired|denied|sorry|used|uses|empty|blank|unchanged|same"
    r"|see|ask|stored"
    r"|string|str|user|will|if|when|from|authentication|password|token|key|value)\b|\A(?:the|an?|to) |[a-z][.:?] *\Z",
    re.IGNORECASE,
)
_OPAQUE = re.compile(r"[A-Za-z0-9+]{10,}")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_COMMIT = re.compile(r"[0-9a-f]{7,12}|[0-9a-f]{40}")
_PLAIN = re.compile(r"[A-Z]?[a-z_./-]+")
_LONE_LETTER = re.compile(
    r"\A[a-z][A-Z]|[a-z][A-Z]\W*\Z|[a-z][A-Z]{2}[a-z]|[a-z][A-Z]{7}"
    r"|[a-z][A-Z][a-z][A-Z].*[a-z][A-Z]"
)
_WORDS_AND_SIGNS = re.compile(r"[A-Za-z_.:-]{3,}(?:[=|+<>/]++[A-Za-z_.:-]*+)+\d?|<\w+>:")
_NAME_NUMBER_OR_FLAG = re.compile(
    r"[a-z]+(?:\d?[A-Z][a-z]{2,}){2,}\d?|[A-Z][a-z]{2,}(?:\d?[A-Z][a-z]{2,}){2,}"
    r"|[\d\W]+|\d+x\d+|-{1,2}[a-z][a-z-]*(?:=.*)?"
)
_SIGN_OF_CHOICE = re.compile(r"\A(?=\D*+\d)[^A-Za-z]*+[A-Za-z]|[!#$%&*+;=?@^~|(\[{<>)\]}]")


class Value(NamedTuple):
    start: int
    end: int
    text: str  # at most JUDGED_CHARS of it
    quoted: bool


def quoted_at(text: str, start: int) -> Value | None:
    found = _QUOTED.match(text, start)
    if not found or not found.lastindex:
        return None
    return Value(*found.span(found.lastindex), found[found.lastindex][:JUDGED_CHARS], True)


def value_at(text: str, start: int, *, whole_word: bool = False) -> Value | None:
    """The quoted or bare value at `start`. Unless `whole_word`, a bare one ends where the syntax around it resumes.

    The end of a bare value longer than JUDGED_CHARS is left for `span_of` to find.
    """
    if quoted := quoted_at(text, start):
        return quoted
    found = _BARE.match(text, start, start + JUDGED_CHARS)
    if not found:
        return None
    word = found[0]
    if not whole_word:
        if field := _NEXT_FIELD.search(text, start, found.end() + 30):
            word = word[: field.start() - start]
        for quote in "\"'`":
            if quote in word and line_before(text, start).count(quote) % 2:
                word = word[: word.index(quote)].rstrip("\\")
        word = _without_punctuation(word)
    return Value(start, start + len(word), word, False) if word else None


def span_of(text: str, value: Value) -> Span:
    rest = _BARE.match(text, value.end) if not value.quoted and len(value.text) == JUDGED_CHARS else None
    return value.start, value.end + (len(rest[0].partition('"')[0].partition("'")[0]) if rest else 0)


def line_before(text: str, end: int) -> str:
    return text[max(0, end - JUDGED_CHARS) : end].rpartition("\n")[2]


def line_after(text: str, start: int) -> str:
    return text[start : start + JUDGED_CHARS].partition("\n")[0]


def _without_punctuation(word: str) -> str:
    word = word.removesuffix("**")
    for _ in range(4):
        last = word[-1:]
        if last not in (",", ";", ".") and (last not in _OPENER or _OPENER[last] in word):
            break
        word = word[:-1]
    return word


def reads_as_words(value: str, share: float = 0.6) -> bool:
    """Whether `share` of the letters and digits are in pronounceable words, as in a name and not in a random string."""
    chunks = _CHUNK.findall(value)
    return sum(len(chunk) for chunk in chunks if _WORD.fullmatch(chunk.lower())) >= share * sum(map(len, chunks))


def is_placeholder(value: str) -> bool:
    """Whether it stands for a value that is elsewhere, or for none."""
    if not value or _PLACEHOLDER.fullmatch(value):
        return True
    if re.fullmatch(r"<[a-z_ -]+>|\{[a-z_.]{4,}(?:![rs]|\[[\d:-]+\])?\}(?:\W.*)?|[a-z][a-z0-9+]+://.*", value):
        return True
    return bool(_BRACKETED.fullmatch(value) or _PATH.fullmatch(value)) and reads_as_words(value)


def is_code(value: str) -> bool:
    """Whether a bare value is an expression: a call, an index, a member or a type."""
    if _SURELY_CODE.fullmatch(value):
        return True
    if (call := _CALL.match(value)) and reads_as_words(call[0], 0.4 if len(call[0]) > 16 else 0.7):
        return True
    if value.replace("_", "").rstrip("!?").isalnum() or not _CODE.fullmatch(value):
        return False
    if re.search(r"\d[A-Za-z]", value) and not reads_as_words(value, 0.8):
        return False
    unclosed = re.fullmatch(r"[\w.]+[(\[{<][\w-]+", value)
    if unclosed and (re.search(r"\d[a-z]|\d\d", value) or not reads_as_words(value, 0.85)):  # Tr0ub(4dor
        return False
    return reads_as_words(value, 0.55) and not re.fullmatch(r"[A-Z][a-z]+\.[A-Za-z]+\d+!?|\W\w+\d\W*", value)


def is_message(value: str) -> bool:
    return (" " in value or bool(re.fullmatch(r"[A-Z]?[a-z]+:", value))) and _MESSAGE.search(value) is not None


def is_slug(value: str) -> bool:
    """Whether it is a name made of parts, such as `tls-cert-v2` or `exports/report2026.csv`."""
    pieces = re.split(r"[-_./:]+", value)
    if len(pieces) < 2 or not all(map(_SLUG_PIECE.fullmatch, pieces)):
        return False
    return (value.islower() and len(value) <= 40) or reads_as_words(re.sub(r"\d", "", value), 0.5)


def is_term(value: str) -> bool:
    """Whether it names an encoding, an algorithm or a size, such as `base64-encoded` or `32-byte`."""
    if not _TERM.search(value):
        return False
    rest = _TERM.sub("", value)
    return not rest or (is_slug(value) and (rest.islower() or reads_as_words(rest)))


def is_commit_or_uuid(value: str) -> bool:
    return bool(_COMMIT.fullmatch(value) or _UUID.fullmatch(value))


def looks_chosen(value: str) -> bool:
    """Whether it looks like a password or a token, and like nothing that is usually found in text or code."""
    if len(value) < 6 or _PLAIN.fullmatch(value):
        return False
    if " " in value or is_placeholder(value) or is_code(value) or is_term(value):
        return False
    if is_slug(value) and not _UUID.fullmatch(value):
        return False
    if value.rstrip("!?*").isalpha() or not _SIGN_OF_CHOICE.search(value):
        is_name = value.islower() or value.isupper() or (reads_as_words(value, 0.7) and not _LONE_LETTER.search(value))
        return value.isascii() and len(value) >= 8 and not is_name
    if re.match(r"[a-z-]+=[\"']", value) or (_WORDS_AND_SIGNS.fullmatch(value) and reads_as_words(value, 0.8)):
        return False
    return not _NAME_NUMBER_OR_FLAG.fullmatch(value)


def looks_generated(value: str) -> bool:
    """Whether it is a UUID, or holds a run of letters and digits that no person would make up."""
    if _UUID.fullmatch(value):
        return True
    return any(len(_CHUNK.findall(run)) >= 5 and not reads_as_words(run) for run in _OPAQUE.findall(value))
