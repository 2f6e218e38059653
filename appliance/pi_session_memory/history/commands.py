"""What a shell command does: whether it only looks, and whether it is another try at an earlier one."""

import re
from functools import lru_cache
from itertools import pairwise, takewhile

from pi_session_memory.history.shell import gist

COMMAND_CHARS = 400
NAME_WORDS = 3  # as in `npm run build`

_HERE_DOCUMENT = re.compile(r"<<-? ?['\"]?(\w+)['\"]?([^\n]*)\n.*?(?:\n\1\b|\Z)", re.DOTALL)
_QUOTED = re.compile(r"""'[^']*(?:'|\Z)|"(?:[^"\\]|\\.)*(?:"|\\?\Z)|(?<!\S)#[^\n]*|\\\n|\d?>[&>]? ?\S+""", re.DOTALL)
_PREFIX = re.compile(r"\A(?:[\s({]|(?:\w+=\S*|do|then|else|if|sudo|env|time|xargs|timeout \d\w*)\s)*")
_LOOKS = re.compile(
    r"(?:ls|cat|head|tail|[ef]?grep|rg|find|fd|wc|sort|uniq|cut|tr|awk|jq|od|diff|stat|file|tree|which|type|pwd|cd|echo"
    r"|printf|printenv|env|ps|lsof|sleep|true|test|tee|for|while|done|fi|sed(?! -i)"
    r"|git(?: -C \S+| --no-pager)* (?:status|log|diff|show|grep|blame|ls-files|rev-parse)|gh \w+ diff)(?!\S)"
    r"|.* --(?:help|version)\b"
)
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]*")
_SILENCER = re.compile(r"2> ?/dev/null|&> ?/dev/null|/dev/null 2>&1|\| ?e?grep\b")


def only_looks(command: str) -> bool:
    return not _doing(command)


def programs(command: str) -> list[str]:
    return [words[0] for words in _parts(command)]


def name_of(command: str) -> str:
    """The program and subcommands of the last thing that it does. Those before it mostly prepare for that."""
    words = (_doing(command) or _parts(command) or [[""]])[-1]
    return " ".join([words[0], *takewhile(_SUBCOMMAND.fullmatch, _without_options(words)[1:NAME_WORDS])])


def tries_again(command: str, failed: str, error: str) -> bool:
    """Whether `command` sets out to do what `failed` did, and would show the same `error` if it met it."""
    if gist(command) == gist(failed):
        return True
    if len(_SILENCER.findall(command)) > len(_SILENCER.findall(failed)):
        return False
    if only_looks(failed):
        return _keeps(_parts(command), {word for words in _parts(failed) for word in _operands(words)})
    program, *rest = name_of(failed).split()
    operands = set(_operands(_doing(failed)[-1])) - {program, *rest}
    # A program that is missing may be replaced by another.
    missing = (rest or operands) and re.search(rf"\b{re.escape(program)}: (?:command )?not found|found: ", error)
    name = {*rest} if missing else {program, *rest}
    return any(name <= {*_operands(words)} and _keeps([words], operands) for words in _doing(command))


def _keeps(parts: list[list[str]], operands: set[str]) -> bool:
    held = {step for words in parts for word in words for step in word.split("/")}
    return 2 * len(operands & held) >= len(operands)


def _operands(words: list[str]) -> list[str]:
    """Of a path, only its last step."""
    return [word.rstrip("/").rpartition("/")[2] for word in _without_options(words)]


def _without_options(words: list[str]) -> list[str]:
    """Nor the folder that `-C` takes, which comes before a subcommand."""
    return [word for before, word in pairwise(["", *words]) if word[:1] != "-" and before != "-C"]


def _doing(command: str) -> list[list[str]]:
    return [words for words in _parts(command) if not _LOOKS.match(" ".join(words))]


@lru_cache(maxsize=1024)
def _parts(command: str) -> list[list[str]]:
    """The words of each simple command, from its program on, without quoted text."""
    bare = _QUOTED.sub(" ", _HERE_DOCUMENT.sub(r"\2", command[:COMMAND_CHARS]))
    parts = (_PREFIX.sub("", part).strip(")} ").split() for part in re.split(r"[|;&\n]", bare))
    return [[words[0].rpartition("/")[2] or words[0], *words[1:]] for words in parts if words]
