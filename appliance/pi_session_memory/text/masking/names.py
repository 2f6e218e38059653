"""Which names say that their value is a credential, and how surely."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from pi_session_memory.text.masking.search import Patterns
from pi_session_memory.text.masking.values import (
    Value,
    is_code,
    is_commit_or_uuid,
    is_message,
    is_placeholder,
    is_slug,
    is_term,
    looks_chosen,
    looks_generated,
)


class Kind(Enum):
    """The surer the name, the less its value has to look like a credential."""

    PASSWORD = auto()  # any literal, in prose too
    CREDENTIAL = auto()  # any literal that is assigned to it
    SECRET = auto()  # the same, but for the name of a stored secret, such as `tls-cert`
    TOKEN = auto()  # what looks like a password or a token
    KEY = auto()  # only what looks generated, and is no commit hash or UUID
    PIN = auto()  # digits


class Name(NamedTuple):
    start: int
    end: int
    text: str
    kind: Kind


_REST = r"[a-z0-9_-]{0,40}+"
# Each name holds one of these, in lower case. A match runs to the name's end.
STEMS = Patterns(
    {
        **{stem: stem + _REST for stem in ("secret", "token", "key", "auth", "cred", "cookie", "bearer", "salt")},
        **{stem: stem + _REST for stem in ("senha", "mnemonic", "identified")},
        "p": rf"p(?:ass|w|sk|in(?![a-z])|at(?<=_pat)(?![a-z])|hrase(?<=seed.phrase)){_REST}",
        "sess": r"sess(?:ion)?(?:[_-]?id)?(?=[\"']?[ ]?[:=])",
        "id=": r"id(?:(?<=sid)|(?<=appid))(?==)",
        "sig": r"sig(?:nature)?(?==)",
    }
)
FOREIGN_PASSWORDS = ("密码", "密碼", "口令", "パスワード", "비밀번호", "ароль", "ontraseña")
FOREIGN_TOKENS = ("密钥", "秘钥", "令牌", "トークン", "APIキー", "토큰", "токен")

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+s?(?![a-z])|\d+")
_HEAD = re.compile(
    r"(?P<before>.*)(?P<head>pass(?:_?word|wd|_?phrase|code|wort|e)?|pwd?|psk|pin|pat|secret|senha|token|key"
    r"|salt|mnemonic"
    r"|seed_phrase|auth(?:orization)?|bearer|cred(?:ential)?|cookie|appid|sess(?:ion)?(?:_?id)?|sid"
    r"|sig(?:nature)?)s?(?P<after>_.*)?"
)
_VARIANT = re.compile(  # DB_PASSWORD_PROD is as much a password as DB_PASSWORD
    r"(?:_(?:\d+|v|b|prod(?:uction)?|dev|stag(?:e|ing)|test|qa|uat|live|local|ci|old|new|current|previous"
    r"|primary|secondary"
    r"|admin|root|ro|rw|value|val|base|hex|raw|plain(?:text)?|text|string|str|data|confirm(?:ation)?|default|code|wo))*"
)
_ABOUT_IT = re.compile(  # API_KEY_FILE holds no key
    r"_(?:file|path|dir|ur[li]|endpoint|name|type|id|len(?:gth)?|size|ttl|prefix|limit|count|env|var|field"
    r"|policy|ref|arn|sha"
    r"|(?:expir|enabl|requir|timeout|min|max|re(?:gex|set)|pattern|label|mode|method|provider|version|finger"
    r"|stdin|alg)[a-z]*)s?(?:_|\Z)"
)
_SECRET_KEY = re.compile(
    r"(?:api|access|secret|priv(?:ate)?|sign(?:ing)?|enc(?:ryption)?|crypto?|master|licen[sc]e|auth|app|client"
    r"|account|shared"
    r"|subscription|consumer|admin|service|role|hmac|jwt|aes|fernet|webhook|deploy|unseal|recovery|activation"
    r"|product|stripe|openai)_?\Z"
)
_OPEN_KEY = re.compile(
    r"(?:\A|_)(?:cache|partition|sort|primary|foreign|pub(?:lic|lishable)?|idempotency|s_3|object|row|routing"
    r"|dedupe?|lookup|host|gpg"
    r"|site|hash|shard|storage|lock|project|issue|restore)_?\Z"
)
_OPEN_TOKEN = re.compile(
    r"(?:\A|_)(?:[be]os|pad|unk|sep|cls|mask|stop|start|end|special|max|min|num|total|input|output|next|prev"
    r"|page|continuation"
    r"|sync|cancel(?:lation)?|(?:un)?expected|invalid)_\Z"
)
_ACTION = re.compile(r"(?:\A|_)(?:show|hide|toggle|change|forgot|reset|has|is|use|requires?|validate|check|ask)_\Z")
_STORED_SECRET = re.compile(r"(?:existing|pull|tls|cert|external|use|has|is)_\Z")
_OWN_SECRET = re.compile(r"(?:client|jwt|app|api|session|cookie|webhook|signing|shared|auth|consumer|token|otp)_?\Z")
_SERVICE = re.compile(
    r"(?:db|database|sql|pg|postgres|redis|mongo|smtp|mail|ftp|ssh|ldap|admin|root|user|proxy|wifi|vpn|auth"
    r"|require|store|key|become"
    r"|sudo|bind|default)_?\Z"
)


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind | None:
    """What `name`, in any case style, says of its value."""
    found = _HEAD.fullmatch("_".join(_WORD.findall(name)).lower())
    if not found:
        return None
    after = found["after"] or ""
    kind = _kind_of_head(found["before"], found["head"], name.isupper())
    if _VARIANT.fullmatch(after) or kind is None:
        return kind
    if _ABOUT_IT.search(after) or kind is Kind.PIN:
        return None
    return Kind.TOKEN if kind is Kind.PASSWORD else Kind.KEY


def _kind_of_head(before: str, head: str, capitals: bool) -> Kind | None:
    own_word = not before or before.endswith("_")
    match head:
        case "pass" | "pw" | "pwd":
            if _SERVICE.search(before) or (own_word and (capitals or head != "pass")):
                return Kind.PASSWORD
            return Kind.TOKEN if own_word else None
        case "passe":
            return Kind.PASSWORD if before.endswith("de_") else None
        case "secret":
            if _STORED_SECRET.search(before):
                return None
            return Kind.CREDENTIAL if capitals or _OWN_SECRET.search(before) else Kind.SECRET
        case "key":
            if _SECRET_KEY.search(before):
                return Kind.CREDENTIAL if capitals or "secret" not in before else Kind.SECRET
            if _OPEN_KEY.search(before) or not own_word:
                return None
            return Kind.TOKEN if capitals and before else Kind.KEY
        case "token":
            if _OPEN_TOKEN.search(before):
                return None
            return Kind.CREDENTIAL if (capitals and before) or re.search(r"(?:api|auth)_?\Z", before) else Kind.TOKEN
        case "pat":
            if re.search(r"(?:gh|git_?(?:hub|lab)?|azure|devops|ado|docker)_\Z", before):
                return Kind.CREDENTIAL
            return Kind.KEY if own_word else None  # most others are patterns
        case "pin":
            return Kind.PIN if own_word and not re.search(r"(?:gpio|led)_", before) else None
        case "auth" | "authorization" | "bearer" | "cred" | "credential" | "salt" | "cookie":
            if before.endswith(("master", "rediscli_")):
                return Kind.PASSWORD
            return Kind.TOKEN if own_word or head == "auth" else None
        case _ if head.startswith(("sess", "si", "appid")):
            return Kind.KEY
        case "mnemonic" | "seed_phrase":
            return Kind.SECRET
    return Kind.TOKEN if _ACTION.search(before) else Kind.PASSWORD


def is_credential(kind: Kind, name: str, value: Value) -> bool:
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
        is_class = re.fullmatch(r"[A-Z]{1,2}[a-z]+\d[A-Z][a-z]{3,}", secret)
        return len(secret) >= (6 if "pass" in name.lower() else 8) and looks_chosen(secret) and not is_class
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
