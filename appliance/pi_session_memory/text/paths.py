"""The files and folders that a text names."""

import re
from functools import lru_cache

from pi_session_memory.text.own_words import statements
from pi_session_memory.text.terms import term_id

TYPED_CHARS = 2_000
MOST_PATHS = 8
MOST_STEPS = 8  # of a path, from its end

_NAMED = re.compile(
    r"(?<![\w./:~-])(?!\.\./)(?>~?[\w.-]*/[\w./-]*|[\w.-]*\.[A-Za-z]\w*|[A-Z]\w+file|[A-Z]{6,})"
    r"(?![\w-]|:\d|://|\]\(|(?<=/)\n )",
    re.ASCII,
)


def named_paths(text: str) -> list[str]:
    """Without those outside the project, or as a review or an error has them: linked, wrapped or with a line."""
    return [path for found in _NAMED.findall(text) if _steps(path := found.rstrip("."))]


@lru_cache(maxsize=256)
def typed_paths(message: str) -> list[str]:
    """Those in the user's own sentences. A long message, or one that names many, is a plan or a paste."""
    if len(message) > TYPED_CHARS or not 0 < len({*named_paths(message)}) <= MOST_PATHS:
        return []
    return [path for sentence in statements(message) for path in named_paths(sentence)]


def key_of(named: str) -> int:
    return term_id(f"path {_steps(named)[-1]}")


def keys_for(path: str) -> list[int]:
    """The keys of all that may name `path`, or a folder that it is in."""
    steps = _steps(path)[-MOST_STEPS:]
    return [key_of(step) for step in dict.fromkeys([*steps, *_steps(steps[-1].partition(".")[0])])] if steps else []


def names(named: str, path: str) -> bool:
    """`path` is from the project's folder. A name in capitals, such as README, needs no ending."""
    said, steps = _steps(named), _steps(path)
    if said[-len(steps) :] == steps or steps[-len(said) :] == said:
        return True
    if "/" not in named or path.startswith("/") or (named.startswith("./") and not named.endswith("/")):
        return named.isupper() and [steps[-1].partition(".")[0]] == said
    return any(steps[start : start + len(said)] == said for start in range(len(steps)))


def _steps(path: str) -> list[str]:
    return [step for step in path.split("/") if step.strip(".~")]
