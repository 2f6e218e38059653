"""What a shell command's text tells: where it runs, what it runs, and whether its exit status can be believed."""

import re
from functools import lru_cache

_CHANGE_OF_FOLDER = re.compile(r"""\s*cd\s+("[^"\n]*"|'[^'\n]*'|[^\s;&|]+)[ \t]*(?:&&|;|\n)\s*""")
_TRIMMING = re.compile(r" 2>(?:&1|/dev/null)| ?\| ?(?:head|tail)\b[^|&;]*\Z")
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\\n|\d?>&\d|&>|&&\s*""", re.DOTALL)
_SEPARATOR = re.compile(r"[|;&\n]")
_INNER_SHELL = re.compile(r"sh -\w*c\b|\b(?:ssh|eval)\b")  # runs what is in quotes


def split_folder(command: str) -> tuple[str, str]:
    """The folder that a leading `cd` names, and the rest of the command."""
    change = _CHANGE_OF_FOLDER.match(command)
    return (change[1].strip("\"'"), command[change.end() :]) if change else ("", command)


@lru_cache(maxsize=1024)
def gist(command: str) -> str:
    """What a command runs, however its output was trimmed."""
    return _TRIMMING.sub("", " ".join(command.split()))


def hides_status(command: str) -> bool:
    """Whether a part of it could fail and the whole still exit with 0."""
    plain = _QUOTED.sub("", command.strip())
    return _SEPARATOR.search(command.strip() if _INNER_SHELL.search(plain) else plain) is not None
