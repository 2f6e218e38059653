"""Masking credentials. Text is masked once, as it is parsed, so nothing downstream ever holds one.

Vendors' token shapes come from detect-secrets. It reports lines rather than spans and knows neither `.env` values nor
prose, so a credential that only its name or its randomness gives away is found here.
"""

import importlib
import re
from functools import cache
from itertools import pairwise

MASK = "[masked]"

_VENDOR_PLUGINS = {
    "aws": "AWSKeyDetector",
    "azure_storage_key": "AzureStorageKeyDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "jwt": "JwtTokenDetector",
    "mailchimp": "MailchimpDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
    "twilio": "TwilioKeyDetector",
}
_NEWER_SHAPES = (
    r"sk-(?:ant|proj|or|live|test)-[\w-]{12}|sk-[^\W_]{20}|[sr]k_(?:live|test)_\w{12}|gh[pousr]_\w{16}|github_pat_\w{12}"
    r"|(?:hf|npm|gsk|whsec)_[^\W_]{20}|AIza[\w-]{30}|xox[abeprs]-[\w-]{12}"
)

_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----)(?:(?!-----END )[\w\s+/=:,\\-]){16,}+"
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,100}+:)(?![$<{%])[^\s/]{1,200}(?=@[\w\[])")
_LONG_WORD = re.compile(r"(?<![\w+-])[\w+-][\w+.:-]{18,}[\w+-]", re.ASCII)
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{24,}+=?=?")
_DIGEST_PREFIXES = ("sha1-", "sha256-", "sha384-", "sha512-", "h1:")

_NAMES = (
    r"pass(?:word|wd|phrase)|pass|pwd|secret|token|credentials?|authorization|bearer|cookie|auth|key(?:_base)?|salt|dsn"
)
# Searched in lower-cased text: a case-blind search for these names costs several times as much.
_NAME = re.compile(rf"(?:{_NAMES})(?![a-z0-9_])")
_VALUE = re.compile(
    r"""(?P<link>\\?["'`]?\]?(?:[ \t]{0,20}(?::=|=>|[:=])[ \t]{0,20}
      |[ ](?:(?:for|of|to)[ ](?:\S{1,30}[ ]){1,4}?is:?[ ]|is:?[ ]|to[ ])?))
    (?:(?P<quote>\\?["'`])(?:(?:Bearer|Basic)[ ])?(?P<quoted>[^\n]{1,4096}?)(?P=quote)
      |(?:(?:Bearer|Basic|token)[ ])?(?P<bare>[^\s"'`]{1,128})(?P<more>(?=[^\s"'`]))?)""",
    re.VERBOSE,
)
_BARE_REST = re.compile(r"""[^\s"'`]+""")  # only a value's start is judged, so that hostile text stays cheap
_MIXED = re.compile(r"(?=\D*+\d)(?=[^A-Za-z]*+[A-Za-z])[^ ]+")
_NAME_START = re.compile(r"(?i:(?:api|access|secret|private|license) )?[\w-]{0,60}\Z", re.ASCII)
_SURE_NAME = re.compile(
    r"(?:pass(?:word|wd|phrase)|[_-]pass|[_-]pwd|secret|(?:api|access|secret|private|signing|encryption|master|license)"
    r"[ _-]?key(?:_base)?|(?:api|auth)[_-]?token)\Z",
    re.IGNORECASE,
)
_ENV_NAME = re.compile(r"(?:[A-Z0-9_]*(?:TOKEN|CREDENTIALS?)|[A-Z0-9_]+_(?:KEY|AUTH|SALT|DSN))\Z")
_NOT_A_LITERAL = re.compile(
    r"\$[{(A-Za-z_]|[<{\[(=]|%[(sv]|~?\.{0,2}/\w+[/.]|\*+\Z|\.\.\.|[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+\W*\Z"
    r"|(?i:true|false|null|none|nil|undefined|str|string|required|optional)\W*\Z"
)
_OPAQUE = re.compile(r"(?![0-9a-f]+\Z)[A-Za-z0-9_]+")
_CURL_USER = re.compile(
    r"""((?:curl\b[^\n]{0,200}? (?:-u|--user)[ =]["']?[^\s:]{1,100}:)|mysql\b[^\n]{0,200}? -p)(?!\$)[^\s"']+"""
)


def mask(text: str) -> str:
    """`text` with each credential replaced by MASK. Commit hashes and UUIDs stay, unless a name marks them secret."""
    text = _PRIVATE_KEY.sub(rf"\1{MASK}", text)
    text = _URL_PASSWORD.sub(rf"\1{MASK}", text)
    text = _CURL_USER.sub(rf"\1{MASK}", text)
    text = _mask_named(text)
    text = _LONG_WORD.sub(_mask_vendor_token, text)
    return _BASE64.sub(_mask_random, text)


def mask_argument(name: str, value: str) -> str:
    """Mask a tool argument, whose name may be all that marks it as a credential."""
    named = f'{name}="{value}"' if len(value) < 200 else ""
    return MASK if _mask_named(named) == f'{name}="{MASK}"' else mask(value)


@cache
def _vendor_shapes() -> re.Pattern[str]:
    patterns = [
        pattern.pattern
        for module, name in _VENDOR_PLUGINS.items()
        for pattern in getattr(importlib.import_module(f"detect_secrets.plugins.{module}"), name).denylist
    ]
    return re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(patterns)}|{_NEWER_SHAPES})[\w+.-]*")


def _mask_vendor_token(word: re.Match[str]) -> str:
    return _vendor_shapes().sub(MASK, word[0]) if len(word[0]) < 8192 else word[0]


def _mask_random(run: re.Match[str]) -> str:
    if run.string.endswith(_DIGEST_PREFIXES, 0, run.start()):
        return run[0]
    if _looks_random(run[0]) and run[0].count("/") * 12 < len(run[0]):
        return MASK
    return "/".join(MASK if len(step) >= 24 and _looks_random(step) else step for step in run[0].split("/"))


def _looks_random(run: str) -> bool:
    """Random base62 changes between capitals, small letters and digits far more often than names or hex do."""
    kinds = [char.isupper() + 2 * char.isdigit() for char in run[:64] if char.isalnum()]
    return len(set(kinds)) == 3 and sum(a != b for a, b in pairwise(kinds)) >= 0.45 * len(kinds)


def _mask_named(text: str) -> str:
    pieces, done = [], 0
    lowered = text.encode("ascii", "replace").lower().decode()  # unlike str.lower, this keeps every offset
    for name in _NAME.finditer(lowered):
        value = _VALUE.match(text, name.end()) if name.start() >= done else None
        if value is None:
            continue
        start = _NAME_START.search(text, max(0, name.start() - 60), name.start())
        group = "quoted" if value["quoted"] else "bare"
        secret = value[group] if value["quoted"] else value[group].rstrip(",;.)}")
        if _is_secret((start[0] if start else "") + text[name.start() : name.end()], value, secret):
            pieces += [text[done : value.start(group)], MASK]
            rest = None if value["more"] is None else _BARE_REST.match(text, value.end())
            done = rest.end() if rest else value.start(group) + len(secret)
    return "".join(pieces) + text[done:]


def _is_secret(name: str, value: re.Match[str], secret: str) -> bool:
    """The surer the name, the less the value has to look like a credential."""
    if not secret or _NOT_A_LITERAL.match(secret):
        return False
    assigned = value["link"].rstrip().endswith((":", "=", "=>")) or name.startswith("--")
    in_env = name.isupper() and assigned
    mixed = _MIXED.fullmatch(secret) is not None
    if _SURE_NAME.search(name):
        literal = bool(value["quoted"]) or value["link"] == "=" or value.string[value.end() : value.end() + 1] in "\r\n"
        stated = value["link"].endswith("is ") and not secret.isalpha()
        return (
            in_env
            or (assigned and literal and not value[0].endswith((",", ";")))
            or stated
            or (mixed and len(secret) >= 6)
        )
    if in_env and _ENV_NAME.match(name):
        return len(secret) >= 6
    if name.lower() in ("authorization", "bearer"):
        return len(secret) >= 8 and " " not in secret and (mixed or secret.endswith("="))
    if name.lower().endswith(("key", "pass", "auth", "salt")) and not _OPAQUE.fullmatch(secret):
        return False  # cache keys, key bindings and the like
    return mixed and len(secret) >= (12 if assigned else 16) and ":" not in secret
