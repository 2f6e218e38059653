"""Credentials that their look gives away: vendors' tokens, and long runs of random letters and digits."""

import re
import string
from collections.abc import Iterator

from pi_session_memory.text.masking.values import is_slug, line_before, reads_as_words
from pi_session_memory.text.sentences import Span

_VENDOR = re.compile(
    r"""(?<![A-Za-z0-9])(?:
      (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9]) | AIza[\w-]{30} | GOCSPX-[\w-]{20} | GR1348941[\w-]{20}
    | sk-(?:ant|proj|svcacct|admin|or|live|test)-[\w-]{12} | (?:sk|xai|pplx|key)-[^\W_]{20} | [sr]k_(?:live|test)_\w{12}
    | gh[pousr]_\w{16} | github_pat_\w{12} | gl(?:pat|dt|ft|soat|rt|cbt|imt|ptt|agent|oas)-[\w-]{16}
    | (?:hf|npm|gsk|whsec|do[opr]_v1|shp(?:at|ss|ca|pa)|lin_api|sbp|ntn|r8|glsa|sntry[su])_[^\W_]{20}
      | dckr_pat_[\w-]{16}
    | (?:xox[abeoprs]|xapp)-[\w-]{12} | pypi-AgE[\w-]{20} | sq0(?:csp|atp)-[\w-]{20} | AGE-SECRET-KEY-1\w{20}
    | (?:SK|dapi)[0-9a-f]{32} | [0-9a-f]{32}-us\d | (?:tskey|xkeysib|PMAK|NRAK)-[\w-]{20}
    | (?<=SG\.)[\w-]{22}\.[\w-]{20} | (?<=hv[sb]\.)[\w-]{20} | (?<=ya29\.)[\w-]{20} | (?<=\d{8}:)AA[\w-]{30}
    | eyJ[\w=-]{8,2000}+\.[\w=-]{2} | [MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27}
    )(?:[\w+-]|\.(?=[\w-]))*+""",
    re.VERBOSE | re.ASCII,
)
_ALPHANUMERIC = string.ascii_letters + string.digits
_RANDOM_RUN = re.compile(r"[A-Za-z0-9+]{24,}+={0,2}")
_WORD_PART = re.compile(r"(?<![^_-])[A-Z]?[a-z]{4,}[_-]")
_CHANGE = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[a-z0-9])|[0-9](?=[A-Za-z])")
_LONG_WORD = re.compile(r"[a-z]{12}")
_UNLIKE_A_NAME = re.compile(r"[0-9][a-z]|[A-Z]{2}|[b-df-hj-np-tv-xz]{4}")
# What comes just before a random run that is public: a digest, an id, a public key, inline data, or a URL's path.
_PUBLIC = re.compile(
    r"""(?:sha\d{1,3}[-:=]|h1:|base64,|(?:ssh-\w+|nistp\d+)[ ]|/ipfs/|\b0x
    |(?:(?<![a-z])ids?|(?-i:I[Dd]s?)|hash|digest|checksum|integrity|etag|nonce|cursor|fingerprint|revision
      |address|pub(?:lic)?[ _]?key
       |(?:page|next|continuation)_?token)\\?["']?[ ]?[:= ][ ]?\\?["']?(?:[a-z]+[_-])?
    |\b(?:toolu|srvtoolu|msg|call|req|resp|chatcmpl|run|thread|asst|file|org|user|cus|pi|ch|evt|sub|price|prod
      |acct|pm|in|dpl|prj|pk_live|pk_test)[_-]
    |\[(?=-)|https?://(?![^\s"']*(?:hook|token|secret|key|reset|invite))[^\s?#"']*/)[\w+/-]*\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_MEDIA = ("iVBORw0K", "/9j/", "R0lGOD", "UklGR", "JVBERi")  # how images and PDF files start in base64
_PUBLIC_BLOCK = re.compile(
    r"-----BEGIN (?:CERTIFICATE|(?:\w+ )?PUBLIC KEY|\w+ SIGNATURE)[A-Z ]{0,10}-----[\w\s+/=\\]*+"
)


def _table(members: str) -> bytes:
    return bytes(ord("x") if chr(code) in members else ord(" ") for code in range(256))


_WORDS, _BASE64 = _table(_ALPHANUMERIC + "+_-"), _table(_ALPHANUMERIC + "+/")


def shaped_secrets(text: str, raw: bytes) -> Iterator[Span]:
    random: list[Span] = []
    done = 0
    for start, end in _runs(raw.translate(_WORDS), 16):
        if start < done:
            continue
        if (vendor := _VENDOR.match(text, start)) and not _is_example(vendor[0][:100]):
            done = vendor.end()
            yield vendor.span()
        elif end - start >= 24 and not (word := text[start:end]).islower():
            if end - start >= 32 and _looks_random(word[:100]) and not _WORD_PART.search(word):
                random.append((start, end))
            else:
                random += [run.span() for run in _RANDOM_RUN.finditer(text, start, end) if _looks_random(run[0][:100])]
    for start, end in _runs(raw.translate(_BASE64), 32) if "/" in text else ():
        run = text[start : min(end, start + 100)]
        if run.startswith(_MEDIA) or (0 < run.count("/") * 10 < len(run) and _looks_random(run)):
            random.append((start, end))
    if random:
        yield from _private(text, sorted(random))


def _runs(marks: bytes, shortest: int) -> Iterator[Span]:
    needle = b"x" * shortest
    start = marks.find(needle)
    while start >= 0:
        end = marks.find(b" ", start + shortest)
        if end < 0:
            end = len(marks)
        yield start, end
        start = marks.find(needle, end)


def _is_example(token: str) -> bool:
    """Whether a vendor's prefix starts a name or a blank to fill in."""
    return "xxxxxx" in token.lower() or (is_slug(token) and not any(map(str.isdigit, token)) and reads_as_words(token))


def _looks_random(run: str) -> bool:
    """Random base62 changes between capitals, small letters and digits far more often than names do, and anywhere."""
    if run.islower() or run.isupper() or _LONG_WORD.search(run) or len(_CHANGE.findall(run)) < 0.42 * len(run):
        return False
    return not reads_as_words(run, 0.6 if len(_UNLIKE_A_NAME.findall(run)) * 12 >= len(run) else 0.2)


def _private(text: str, runs: list[Span]) -> Iterator[Span]:
    """The sorted `runs` that nothing around them shows to be public."""
    blocks = (block.span() for block in _PUBLIC_BLOCK.finditer(text))
    block = next(blocks, None)
    public_until = -1
    for start, end in runs:
        while block and block[1] <= start:
            block = next(blocks, None)
        if block and block[0] <= start:
            continue
        before = line_before(text, start)[-120:]
        if (
            start <= public_until + 1
            or text.startswith(_MEDIA, start)
            or _PUBLIC.search(before + text[start : start + 16].rstrip(_ALPHANUMERIC))
            or _is_in_url(before, text[start:end])
        ):
            public_until = max(public_until, end)
        else:
            yield start, end + len(text[end : end + 2]) - len(text[end : end + 2].lstrip("="))


def _is_in_url(before: str, run: str) -> bool:
    """Whether the run starts in a URL's host, so that the rest of it is a path."""
    return "/" in run and re.search(r"(?:https?:|https?://[\w.-]*)\Z", before) is not None
