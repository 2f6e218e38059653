"""Credentials that only their name gives away: in `.env` files, code, config, flags, headers and prose."""

import re
from collections.abc import Iterator

# Searched in lower-cased text: a case-blind search for these names costs several times as much.
_NAME = re.compile(
    r"(?:pass(?:word|wd|phrase)?|pwd|_pw|_pat|secret|token(?<!expected token)|credentials?|authorization|bearer"
    r"|cookie|session_?id|auth|key|salt|dsn|identified by)(?P<suffix>(?:_[a-z0-9]{1,12}){0,3})(?![a-z0-9_])"
)
_NAME_START = re.compile(r"(?i:(?:api|access|secret|private|license) )?[\w-]{0,60}\Z", re.ASCII)
_SURE = re.compile(
    r"(?:pass(?:word|wd|phrase)|[_-]pass|pwd|_pw|secret|identified by|(?:api|auth)[_-]?token"
    r"|(?:api|access|secret|private|signing|encryption|master|license)[ _-]?key)\Z(?<!\bpwd)|\A(?-i:Pwd)\Z",
    re.IGNORECASE,
)
_ABOUT_IT = re.compile(  # API_KEY_FILE holds no key
    r"_(?:file|path|dir|ur[li]|endpoint|name|type|id|len(?:gth)?|size|ttl|header|prefix|limit|count|env|var|field|policy"
    r"|(?:expir|enabl|requir|timeout|min|max|re(?:gex|set)|pattern|label|mode|method|provider)[a-z]*)(?:_|\Z)",
    re.IGNORECASE,
)
_VALUE = re.compile(
    r"""(?:\x1b\[[\d;]{0,12}m|\*\*)?(?P<link>
      \\?["'`]?\]?(?::[ ](?:str|string))?[ \t]{0,20}(?::=|=>|[:=：](?:\*\*|\x1b\[[\d;]{0,12}m)?)[ \t]{0,20}
        (?P<below>\r?\n[ \t]{0,20}(?=\S+[ \t]*(?:\r?\n|\Z)))?
      |(?P<paired>["'],[ ]?(?=["'])|>(?=[^<\n]{1,200}</)|["']?\r?\n[ ]{1,30}value:[ ])
      |[ ](?P<prose>(?:(?:for|of|to)(?:[ ][^\s:]{1,30}){1,4}?(?:[ ](?:is|was):?|:)|is:?|was|to)[ ])?)
    (?:(?P<quote>\\?["'`])(?P<quoted_scheme>(?:Bearer|Basic)[ ])?(?P<quoted>[^\n]{1,4096}?)(?P=quote)
      |(?P<scheme>(?:Bearer|Basic|token)[ ])?(?P<bare>[^\s"'`]\S{0,127}))""",
    re.VERBOSE,
)
# Only the start of a bare value is judged, so that hostile text stays cheap; all of it is masked.
_BARE = re.compile(r"""(?:(?![;&]\w[\w ]{0,30}=|</|\x1b|["'`](?!\w)|\\n)\S)*""")
_MIXED = re.compile(r"(?=\D*+\d)(?=[^A-Za-z]*+[A-Za-z])[^ ]+")
_OPAQUE = re.compile(r"(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])(?<![A-Za-z0-9])[A-Za-z0-9]{10}")
_HASH_OR_UUID = re.compile(r"[0-9a-f]{7,12}|[0-9a-f]{40}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PLACEHOLDER = re.compile(
    r"\$[{(]|\$[A-Z_][A-Z0-9_]*\Z|\{\{|<[^>]*(?:>|\Z)|\[masked\]|%[(sv]|~?\.{0,2}/\w+[/.]|\*+\Z|\.\.\.|[{\[(=]+\Z"
    r"|(?:os|process)\.(?:env|getenv)|(?i:true|false|yes|no|on|off|null|none|nil|undefined|required|optional)\Z"
)
_CODE = re.compile(
    r"[<{\[(=]|\$\w+\Z|[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+\W*\Z|\w*(?:[sS]tr|[sS]tring)\Z"
)


def named_secrets(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each, in order."""
    done = 0
    lowered = text.encode("ascii", "replace").lower().decode()  # unlike str.lower, this keeps every offset
    for found in _NAME.finditer(lowered):
        value = _VALUE.match(text, found.end()) if found.start() >= done else None
        if value is None or _ABOUT_IT.search(found["suffix"]):
            continue
        before = _NAME_START.search(text, max(0, found.start() - 60), found.start())
        name = text[before.start() if before else found.start() : found.end()]
        start = value.start("quoted" if value["quoted"] else "bare")
        if _is_secret(name, len(found["suffix"]), value, value["quoted"] or _bare(value["bare"], 0)):
            done = start + len(value["quoted"] or _bare(text, start))
            yield start, done


def _bare(text: str, start: int) -> str:
    found = _BARE.match(text, start)
    return found[0].rstrip(",;.)}") if found else ""


def _is_secret(whole_name: str, suffix_chars: int, value: re.Match[str], secret: str) -> bool:
    """The surer the name, the less the value has to look like a credential."""
    if not secret or _PLACEHOLDER.match(secret):
        return False
    name = whole_name[: len(whole_name) - suffix_chars]
    lower = name.lower()
    assigned = not (value["link"][0] == " " and value["link"].strip() in ("", (value["prose"] or "").strip()))
    assigned = (assigned and not value["below"]) or name.startswith("--") or lower == "identified by"
    in_env = whole_name.isupper() and assigned and not (value["paired"] or "").startswith(">")
    if not value["quoted"] and not (in_env and value["link"] == "=") and _CODE.match(secret):
        return False
    sure = _SURE.search(name) or _SURE.search(whole_name) or (in_env and name.endswith("PASS"))
    if in_env and (sure or (name.endswith(("TOKEN", "CREDENTIALS", "_PAT", "SALT")) and not secret.isdigit())):
        return secret != whole_name
    if in_env and name.endswith(("_KEY", "_AUTH", "_DSN")):  # but not SORT_KEY=created_at
        return len(secret) >= 20 or (len(secret) >= 8 and _MIXED.fullmatch(secret) is not None)
    if sure and (not suffix_chars or _SURE.search(whole_name)):
        return _is_password(lower, value, secret, assigned)
    if lower.endswith(("authorization", "bearer")):
        scheme = value["scheme"] or value["quoted_scheme"]
        return len(secret) >= 8 and " " not in secret and bool(scheme or _MIXED.fullmatch(secret))
    stated = assigned or bool(value["prose"])
    if not sure and _HASH_OR_UUID.fullmatch(secret) and (lower.endswith(("key", "id")) or not stated):
        return False
    looks_it = _MIXED.fullmatch(secret) if lower.endswith("token") else _OPAQUE.search(secret)
    return bool(looks_it) and len(secret) >= (12 if stated else 16) and not {" ", ":"} & set(secret)


def _is_password(name: str, value: re.Match[str], secret: str, assigned: bool) -> bool:
    if _MIXED.fullmatch(secret) and len(secret) >= 6:
        return True
    if not assigned or (value["paired"] and value["paired"][0] in "\"'"):
        return bool(value["prose"]) and not secret.replace("-", "").isalpha() and len(secret) >= 6
    if value["quoted"] or value["paired"]:
        return True
    # A bare word is a value in a config file, but in code it is a variable.
    after = value.string[(end := value.start("bare") + len(secret)) : end + 3]
    is_variable = secret.lower() in name or after.startswith((",", ")")) or after.rstrip("\r\n ") == ";"
    return not is_variable and (value["link"] == "=" or name.startswith("--") or after.lstrip(" ")[:1] in "\r\n#")
