"""What sort of thing a passage holds, and what sort a prompt asks for. The words are English."""

import re
from collections.abc import Callable
from enum import IntFlag, auto

from pi_session_memory.text.conversation import is_tentative, narrates, subject
from pi_session_memory.text.wishing import ROUTINE


class Trait(IntFlag):
    NUMBER = auto()
    LINK = auto()
    HASH = auto()  # or a colour
    PATH = auto()
    # Only prose has these.
    CODE = auto()
    NARRATION = auto()
    TENTATIVE = auto()
    CONTRAST = auto()  # a finding or a decision mostly says what is not so, too
    WISH = auto()
    # Only a command's output has this.
    LOOKED_UP = auto()


_Tests = dict[int, Callable[[str], object]]

_IN_ANY_TEXT: _Tests = {
    int(Trait.NUMBER): re.compile(r"\d").search,
    int(Trait.LINK): re.compile("://").search,
    int(Trait.HASH): re.compile(r"[0-9a-f](?<!\w.)[0-9a-f]{5,39}\b").search,
    int(Trait.PATH): re.compile(r"[/.](?<=\w.)(?:(?<=/)\w|[a-z]{2,4}\b)").search,
}
_CONTRAST = re.compile(r"\b(?:not|no|never|without|only|instead|rather|but)\b|n['’]t\b", re.IGNORECASE)
_WISH = re.compile(
    r"\b(?:i want|i['’]d like|should|must|always|never|prefer|don['’]?t|do not|make sure|keep|please)\b", re.IGNORECASE
)
_IN_PROSE: _Tests = {
    **_IN_ANY_TEXT,
    int(Trait.CODE): re.compile("`").search,
    int(Trait.NARRATION): narrates,
    int(Trait.TENTATIVE): is_tentative,
    int(Trait.CONTRAST): _CONTRAST.search,
    int(Trait.WISH): _WISH.search,
}
_LOOKING = re.compile(r"(?:grep|rg|cat|sed|awk|head|tail|ls|find|wc|git (?:diff|show|grep))\b")

_WANTS = {
    "number": r"\bhow (?:many|much|big|long|large|often|fast)\b|\b(?:version|size|number|limit|count|port)s?\b",
    "link": r"\b(?:url|link|address|endpoint)s?\b|\b(?:which|what) (?:pr|pull request|issue)\b",
    "hash": r"\b(?:hash|sha|commit|hex|colou?r|id)s?\b",
    "command": r"\bcommand|\bhow d(?:id|o)\b",
    "reason": r"\b(?:why|reason|cause)",
    "own_words": r"\b(?:did i|my|i (?:said|told|asked|gave|wanted|made))\b",
    "deed": r"(?<!can )(?<!could )(?<!would )(?<!will )(?<!thank )\byou\b",
    "answer": r"[?？]",
}
_OPEN_QUESTION = re.compile(r"\b(?:what|which|where|who|why|how|remind|earlier|last|previous|again)\b", re.IGNORECASE)
_POINTER = re.compile(r"#\d+|\A\s*@\S+\s*\Z")  # an issue, or a file that holds the whole request
_ASKING = {name: re.compile(pattern) for name, pattern in _WANTS.items()}


def traits(text: str, *, prose: bool) -> int:
    return sum(bit for bit, holds in (_IN_PROSE if prose else _IN_ANY_TEXT).items() if holds(text))


def prints_files(command: str) -> bool:
    """Whether it starts by printing files, which the model can as well read again."""
    return _LOOKING.match(command) is not None


def looks_for_a_fact(prompt: str) -> bool:
    return _OPEN_QUESTION.search(prompt) is not None


def particulars(text: str) -> set[str]:
    """The terms of its subject, but for the steps of any task and what only points at one."""
    return set(subject(_POINTER.sub("", text))) - ROUTINE


def wants(prompt: str) -> dict[str, bool]:
    """For each sort of answer, whether the prompt may be after one."""
    lowered = prompt.lower()
    return {name: pattern.search(lowered) is not None for name, pattern in _ASKING.items()}
