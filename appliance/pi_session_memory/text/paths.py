"""The files and folders that a text names."""

import re

from pi_session_memory.text.terms import term_id

MOST_STEPS = 8  # of a path, from its end

_NAMED = re.compile(
    r"(?<![\w./:~-])(?:~?[\w.-]*/[\w./-]*|[\w.-]*\.[A-Za-z]\w*|[A-Z]\w+file|[A-Z]{6,})(?![\w/-]|:\d|://)", re.ASCII
)


def named_paths(text: str) -> list[str]:
    """Without those that go on with a line's number, as in a pasted error."""
    return [path for found in _NAMED.findall(text) if _steps(path := found.rstrip("."))]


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
    if "/" not in named:
        return named.isupper() and [steps[-1].partition(".")[0]] == said
    return any(steps[start : start + len(said)] == said for start in range(len(steps)))


def _steps(path: str) -> list[str]:
    return [step for step in path.split("/") if step.strip(".~")]
