"""Credentials that their place gives away: in URLs, key files and cookies, and next to a user's name."""

import re
from collections.abc import Iterator

from pi_session_memory.text.masking.names import kind_of
from pi_session_memory.text.masking.search import Patterns
from pi_session_memory.text.masking.values import (
    is_placeholder,
    is_slug,
    line_after,
    line_before,
    looks_chosen,
    looks_generated,
    quoted_at,
    value_at,
)
from pi_session_memory.text.sentences import Span

_FIXED_FORMS = Patterns(  # the group of each is the credential
    {
        "PRIVATE KEY": r"""PRIVATE[ ]KEY(?:[ ]BLOCK)?-----(?<!END[ ]PRIVATE[ ]KEY-----)(?:\s|\\[nr]|["'+,]){0,40}+
            (?:\d+[\t→:]\s{0,9})?(?:(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]{0,80}(?:\s|\\n){1,40}+){0,4}
            ([A-Za-z0-9+/]{12}(?:[A-Za-z0-9+/=]++|(?:\s|\\[nr]|["',]){1,40}+(?:\d+[\t→:]\s{0,9})?
              (?=[A-Za-z0-9+/=]{12}|[A-Za-z0-9+/=]++(?:\s|\\n|"|\d){0,40}+-----))*+)""",
        "$": r"\$(?:2[abxy]\$\d\d|[156y]|apr1|argon2(?:id|i|d))\$([\w./$=,+]{20,200})",
        "/services/T": r"/services/T[A-Z0-9]{2,20}/B[A-Z0-9]{2,20}/(\w{16,})",
        "/api/webhooks/": r"/api/webhooks/\d{6,24}/([\w-]{20,})",
    }
)
_URL = re.compile(
    r"""://(?P<web>(?<=http://)|(?<=https://)|(?<=ws://)|(?<=wss://))?+(?:[^\s/:@"'<>]{0,100}+(?:@[\w.-]{1,60})?:
    (?!\d{1,5}(?(web)[/?\#,"')\]](?![^\s/@]*@[\w.-]+:\d)|(?:/[\w-]*)?(?:[?;]\w+=|[,"']|/@)))
    (?P<password>[^\s"`]{1,200}?)@(?=[\w\[$\{%-][\w.:,\[\]$\{\}%-]*+(?:[/?\s"'`;)<>\\]|\Z)
      (?![^\s/@"'=]{0,40}@\w)|/\w*+\?)(?![^\s"',]{0,30}@[\w.-]{1,60}:\d)
    |(?P<token>[\w-]{20,200})(?::(?:x-oauth-basic)?)?@\w)""",
    re.VERBOSE,
)
_AT_HOST = re.compile(r"@(?<=[^\s\"'`]@)(?:(?P<go>(?:tcp|unix)\(|/\w)|[\w/(])")
_GO_DSN = re.compile(r"""(?:\A|[\s"'`=(])[\w.-]+:(?!//)([^\s"`]+)\Z""")
_ORACLE = re.compile(r"(?:\b(?:sqlplus|sqlcl|sqlldr|expdp|impdp|rman|connect|conn)\b.{0,40}?[ =\"']|:thin:)\w+/(\S+)\Z")
_SCHEMELESS = re.compile(r"""(?:\A|[\s"'`=])[\w.-]+:([^\s"`/:]{6,})\Z""")
_PORT_FIELD = re.compile(r":(?:\d{4,5}|\*):[\w*-]{1,63}:[\w*.@-]{1,63}:([^\s\"']{1,200})(?=[\"']|\r?\n|\Z)")
_COOKIES = re.compile(r"""cookies?["']?[ ]?[:=,][ ]?["']?(?=[\w.-]{1,60}=)""")
_COOKIE = re.compile(r"""([\w.-]{1,60})=([^\s;"']{0,4096})(?:; ?)?""")
_SESSION_COOKIE = re.compile(r"sess|sid|auth|token|jwt|remember|login|[cx]srf", re.IGNORECASE)

_STRING = r"""(?:"[^"\n]{0,200}"|'[^'\n]{0,200}')"""
_GIVES_MORE = r"""(?=[(:="']|\.basic|[ ](?:[=:]|for|to|on|is|are|with|as|using))"""
_SIGN_IN = Patterns(
    {
        "auth": r"auth(?:entic\w{1,20})?" + _GIVES_MORE,
        "account": "account" + _GIVES_MORE,
        "cred": "cred(?:ential)?s?" + _GIVES_MORE,
        "log": "log(?:ged)?[ _]?[io]n" + _GIVES_MORE,
        "sign": r"sign[ _]?in\w{0,24}" + _GIVES_MORE,
        "/pass": "/pass(?:word)?" + _GIVES_MORE,
        "connect": r"connect(?:ion)?(?=\()",
        "new pdo(": r"pdo(?=\()",
        "wifi.begin(": r"wifi\.begin",
    }
)
_THEN_KEY = r"""\((?:\{[^\n]{0,100}?\}|[^,\n]{1,60}),[ ]?(?=["'])"""
_SIGNING = Patterns({"jwt.": r"jwt\.(?:sign|verify|encode|decode)" + _THEN_KEY, "createhmac(": "hmac" + _THEN_KEY})
_USER_THEN_PASSWORD = re.compile(
    rf"""(?:\.basic|[ ]?[=:][ ]?)?[(\[](?:(?:{_STRING}|[\w.$]{{1,40}}),[ ]?){{1,2}}?(?=["'])""", re.VERBOSE
)
_PAIR = re.compile(
    r"""(?:[ ](?:for|to|on)(?:[ ][\w.-]{1,30}){1,3}?)?(?:["']?[ ]?[:=]|[ ](?:is|are|with|as|using):?)\s{0,2}["'`]?
    [\w.@+-]{2,60}`?(?::|[ ]?/[ ]?|[ ]and[ ])(?!/)""",
    re.VERBOSE,
)


def placed_secrets(text: str, lowered: str) -> Iterator[Span]:
    for found in _FIXED_FORMS.find(text):
        yield found.span(1)
    if "@" in text:
        yield from _in_addresses(text)
    for found in _PORT_FIELD.finditer(text):
        is_pgpass = re.fullmatch(r":(?:[56]4\d\d|\*)", found[0][: found[0].index(":", 1)]) or looks_chosen(found[1])
        if is_pgpass and re.search(r"""(?:\A|[\s"'])[\w*.-]+\Z""", line_before(text, found.start())[-80:]):
            yield from _unless_placeholder(found, 1)
    done = 0
    for found in _COOKIES.finditer(lowered) if "cookie" in lowered else ():
        if found.start() >= done:
            done, spans = cookie_secrets(text, found.end())
            yield from spans
    for found in _SIGN_IN.find(lowered):
        yield from _after_user(text, found.end())
    for found in _SIGNING.find(lowered):
        if (key := quoted_at(text, found.end())) and not is_placeholder(key.text):
            yield key.start, key.end


def cookie_secrets(text: str, at: int) -> tuple[int, list[Span]]:
    """Where the list of cookies at `at` ends, and those of its values that can sign a user in."""
    spans = []
    while found := _COOKIE.match(text, at):
        value, at = found[2][:100], found.end()
        is_session = _SESSION_COOKIE.search(found[1]) and looks_chosen(value)
        if is_session or (len(value) >= 16 and looks_generated(value)):
            spans.append(found.span(2))
    return at, spans


def _unless_placeholder(found: re.Match[str], group: int | str, offset: int = 0) -> Iterator[Span]:
    if not is_placeholder(found[group]):
        yield offset + found.start(group), offset + found.end(group)


def _in_addresses(text: str) -> Iterator[Span]:
    for url in _URL.finditer(text):
        if url["token"]:
            if looks_generated(url["token"]) and not text.endswith("ssh", 0, url.start()):
                yield url.span("token")
        elif url["password"].lower() not in ("password", "pass", "token", "x-oauth-basic"):
            yield from _unless_placeholder(url, "password")
    for host in _AT_HOST.finditer(text):
        before = text[max(0, host.start() - 120) : host.start()].rpartition("\n")[2]
        word = before.rpartition(" ")[2]
        found = None
        if "/" in word and "://" not in word:
            found = _ORACLE.search(before)
        if not found and ":" in word and "://" not in word:
            found = (_GO_DSN if host["go"] else _SCHEMELESS).search(before)
            is_host = re.match(
                r"@[\w-]+(?:(?:\.[\w-]+)*\.[a-z]{2,}|(?:\.\d+){3}|:\d{2,5})", line_after(text, host.start())
            )
            if found and not host["go"] and not (is_host and looks_chosen(found[1]) and "mailto" not in word):
                found = None
        if found:
            yield from _unless_placeholder(found, 1, host.start() - len(before))


def _after_user(text: str, at: int) -> Iterator[Span]:
    """The password in `login("bob", "...")` or `credentials: bob / ...`."""
    if call := _USER_THEN_PASSWORD.match(text, at):
        value = value_at(text, call.end())
        if value and not looks_chosen(value.text) and text.startswith((', "', ",'", ", '", ',"'), value.end + 1):
            value = value_at(text, value.end + 2 + (text[value.end + 2] == " ")) or value  # a host came first
        is_auth = text[max(0, at - 4) : at].lower() == "auth" and call[0].count(",") == 1
        if value and value.quoted and (looks_chosen(value.text) or (is_auth and _is_plain_password(value.text))):
            yield value.start, value.end
    elif pair := _PAIR.match(text, at):
        value = value_at(text, pair.end())
        if value and looks_chosen(value.text):
            yield value.start, value.end


def _is_plain_password(value: str) -> bool:
    return len(value) >= 6 and not (is_placeholder(value) or kind_of(value) or is_slug(value) or " " in value)
