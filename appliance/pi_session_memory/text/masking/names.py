"""Which names say that their value is a credential, and how surely."""

import re
from enum import Enum, auto
from functools import lru_cache


class Kind(Enum):
    """The surer the name, the less its value has to look like a credential."""

    PASSWORD = auto()  # any literal, in prose too
    CREDENTIAL = auto()  # any literal that is assigned to it
    SECRET = auto()  # the same, but for the name of a stored secret, such as `tls-cert`
    TOKEN = auto()  # what looks like a password or a token
    KEY = auto()  # only what looks generated, and is no commit hash or UUID
    PIN = auto()  # digits


# Each name holds one of these. They are searched for one at a time, which is far faster than one alternation.
STEMS = tuple(
    re.compile(rf"{stem}[a-z0-9_-]{{0,40}}+")
    for stem in (
        r"p(?:ass|w|sk|in(?![a-z])|at(?<=_pat)(?![a-z]))",
        r"se(?:cret|ss|nha|ed.phrase)",
        "token",
        "key",
        "auth",
        "cred",
        "cookie",
        "bearer",
        r"s(?:alt|ig(?:nature)?(?==)|id(?==))",
        "identified ",
        "mnemonic",
    )
)
FOREIGN_PASSWORDS = ("密码", "密碼", "口令", "パスワード", "비밀번호", "ароль", "ontraseña")
FOREIGN_TOKENS = ("密钥", "秘钥", "令牌", "トークン", "APIキー", "토큰", "токен")

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+s?(?![a-z])|\d+")
_HEAD = re.compile(
    r"(?P<before>.*)(?P<head>pass(?:_?word|wd|_?phrase|code|wort|e)?|pwd?|psk|pin|pat|secret|senha|token|key|salt|mnemonic"
    r"|seed_phrase|auth(?:orization)?|bearer|cred(?:ential)?|cookie|sess(?:ion)?(?:_?id)?|sid|sig(?:nature)?)s?(?P<after>_.*)?"
)
_VARIANT = re.compile(  # DB_PASSWORD_PROD is as much a password as DB_PASSWORD
    r"(?:_(?:\d+|v|b|prod(?:uction)?|dev|stag(?:e|ing)|test|qa|uat|live|local|ci|old|new|current|previous|primary|secondary"
    r"|admin|root|ro|rw|value|val|base|hex|raw|plain(?:text)?|text|string|str|data|confirm(?:ation)?|default|code|wo))*"
)
_ABOUT_IT = re.compile(  # API_KEY_FILE holds no key
    r"_(?:file|path|dir|ur[li]|endpoint|name|type|id|len(?:gth)?|size|ttl|prefix|limit|count|env|var|field|policy|ref|arn|sha"
    r"|(?:expir|enabl|requir|timeout|min|max|re(?:gex|set)|pattern|label|mode|method|provider|version|finger|stdin|alg)[a-z]*)s?(?:_|\Z)"
)
_SECRET_KEY = re.compile(
    r"(?:api|access|secret|priv(?:ate)?|sign(?:ing)?|enc(?:ryption)?|crypto?|master|licen[sc]e|auth|app|client|account|shared"
    r"|subscription|consumer|admin|service|role|hmac|jwt|aes|fernet|webhook|deploy|unseal|recovery|activation|product|stripe|openai)_?\Z"
)
_OPEN_KEY = re.compile(
    r"(?:\A|_)(?:cache|partition|sort|primary|foreign|pub(?:lic|lishable)?|idempotency|s_3|object|row|routing|dedupe?|lookup|host|gpg"
    r"|site|hash|shard|storage|lock|project|issue|restore)_?\Z"
)
_OPEN_TOKEN = re.compile(
    r"(?:\A|_)(?:[be]os|pad|unk|sep|cls|mask|stop|start|end|special|max|min|num|total|input|output|next|prev|page|continuation"
    r"|sync|cancel(?:lation)?|(?:un)?expected|invalid)_\Z"
)
_STORED_SECRET = re.compile(r"(?:existing|pull|tls|cert|external|use|has|is)_\Z")
_OWN_SECRET = re.compile(r"(?:client|jwt|app|api|session|cookie|webhook|signing|shared|auth|consumer|token|otp)_?\Z")
_SERVICE = re.compile(
    r"(?:db|database|sql|pg|postgres|redis|mongo|smtp|mail|ftp|ssh|ldap|admin|root|user|proxy|wifi|vpn|auth|require|store|key|become"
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
            return Kind.CREDENTIAL if own_word else None
        case "pin":
            return Kind.PIN if own_word and not re.search(r"(?:gpio|led)_", before) else None
        case "auth" | "authorization" | "bearer" | "cred" | "credential" | "salt" | "cookie":
            if before.endswith(("master", "rediscli_")):
                return Kind.PASSWORD
            return Kind.TOKEN if own_word or head == "auth" else None
        case _ if head.startswith(("sess", "si")):
            return Kind.KEY
        case "mnemonic" | "seed_phrase":
            return Kind.SECRET
    return Kind.PASSWORD
