"""Masking credentials. Text is masked once, as it is parsed, so nothing downstream ever holds one.

Vendors' token shapes come from detect-secrets. It reports lines rather than spans and knows neither `.env` values nor
prose, so the rest is found by its place, its name or its randomness.
"""

import importlib
import re
from functools import cache
from itertools import pairwise

from pi_session_memory.text.named_secrets import named_secrets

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
    r"sk-(?:ant|proj|svcacct|admin|or|live|test)-[\w-]{12}|sk-[^\W_]{20}|[sr]k_(?:live|test)_\w{12}|gh[pousr]_\w{16}|github_pat_\w{12}"
    r"|(?:hf|npm|gsk|whsec|dop_v1|shpat|lin_api|sbp)_[^\W_]{20}|AIza[\w-]{30}|xox[abeprs]-[\w-]{12}"
)

_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----)(?:(?!-----END )[\w\s+/=:,\\-]){16,}+"
)
_URL_PASSWORD = re.compile(r"(://(?:[^\s/:@]{0,100}+:(?![$<{]|%[sv]@|\d+[?#])|(?=\w{20})))[^\s/]{1,200}(?=@[\w\[])")
_LONG_WORD = re.compile(r"(?<![\w+-])[\w+-][\w+.:-]{18,}[\w+-]", re.ASCII)
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{24,}+=?=?")
_DIGEST_PREFIXES = ("sha1-", "sha256-", "sha384-", "sha512-", "h1:")

_IN_COMMAND = re.compile(
    r"""(curl\b(?:[^\n;|&]|\\\n){0,300}?\s(?:-u|--user)[ =]["']?[^\s:]{1,100}:|mysql\b[^\n;|&]{0,200}?[ ]-p["']?
    |(?:sshpass|docker[ ]login|podman[ ]login)\b[^\n;|&]{0,200}?(?<=[ ])-p[ ]?["']?
    |redis-cli\b[^\n;|&]{0,200}?[ ]-a[ ]["']?)
    (?!\$)[^\s"']+""",
    re.VERBOSE,
)


def mask(text: str) -> str:
    """`text` with each credential replaced by MASK. Commit hashes and UUIDs stay, unless a name marks them secret."""
    pieces, done = [], 0
    for start, end in secret_spans(text):
        pieces += [text[done:start], MASK]
        done = end
    return "".join(pieces) + text[done:]


def secret_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each credential in `text`, sorted and disjoint."""
    found = [(m.end(1), m.end()) for rule in (_PRIVATE_KEY, _URL_PASSWORD, _IN_COMMAND) for m in rule.finditer(text)]
    found += named_secrets(text)
    for word in _LONG_WORD.finditer(text):
        if len(word[0]) < 8192:
            found += [token.span() for token in _vendor_shapes().finditer(text, *word.span())]
    found += [run.span() for run in _BASE64.finditer(text) if _mask_random(run) != run[0]]
    spans: list[tuple[int, int]] = []
    for start, end in sorted(found):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        elif text[start:end] != MASK:
            spans.append((start, end))
    return spans


def mask_argument(name: str, value: str) -> str:
    """Mask a tool argument, whose name may be all that marks it as a credential."""
    named = f'{name}="{value}"' if len(value) < 200 else ""
    return MASK if mask(named) == f'{name}="{MASK}"' else mask(value)


@cache
def _vendor_shapes() -> re.Pattern[str]:
    patterns = [
        pattern.pattern
        for module, name in _VENDOR_PLUGINS.items()
        for pattern in getattr(importlib.import_module(f"detect_secrets.plugins.{module}"), name).denylist
    ]
    return re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(patterns)}|{_NEWER_SHAPES})[\w+.-]*")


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
