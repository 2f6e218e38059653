"""The four questions that notes depend on, and the verdict that answers each."""

from typing import Literal

import msgspec


class Keep(msgspec.Struct, frozen=True):
    """Does this still matter much later? `text` is one statement or a whole message."""

    text: str


class Supersede(msgspec.Struct, frozen=True):
    """Does `new` replace `old`?"""

    old: str
    new: str


class Reflect(msgspec.Struct, frozen=True):
    """Do these 2 to 6 observations add up to something that none says alone?"""

    observations: tuple[str, ...]


class Select(msgspec.Struct, frozen=True):
    """Will coming turns need `note`, given the latest prompts?"""

    note: str
    recent: str


Question = Keep | Supersede | Reflect | Select

GATES: dict[str, type[Question]] = {"keep": Keep, "supersede": Supersede, "reflect": Reflect, "select": Select}


class Verdict(msgspec.Struct, frozen=True):
    p: float
    accepted: bool
    by: Literal["laya", "default"]


def gate_of(question: Question) -> str:
    return type(question).__name__.lower()
