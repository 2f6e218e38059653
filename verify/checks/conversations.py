"""Small conversations, each compacted away in real Pi, against what memory must then add and must not.

A case is a line of JSON with a `name`, what is `right`, `turns`, whether `filler` follows them, and a `prompt`. Every
pattern in `has` must match and none in `lacks` may. Of two that are `paired`, the first never comes without the second.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path

import msgspec

from deploy.shell import say
from verify.checks.report import Report
from verify.harness.pi import Options, Pi, until
from verify.harness.provider import Provider
from verify.harness.session import Session, memory_texts

FORMATION_SECONDS = 120.0
FILLER_TURNS = 20

_CHORES = ["Tidy the imports in", "Add type hints to", "Sort the constants of", "Fix the spelling in", "Reformat"]
_PARTS = ["avatar", "calendar", "glossary", "tooltip", "breadcrumb", "carousel", "sitemap", "favicon", "wishlist"]


class Turn(msgspec.Struct, forbid_unknown_fields=True):
    user: str | None = None
    image: bool = False
    assistant: str | None = None
    tool: str | None = None
    arguments: dict[str, object] = {}
    output: str = ""
    failed: bool = False


class Case(msgspec.Struct):
    name: str
    right: str
    turns: list[Turn]
    prompt: str
    filler: bool = True
    has: list[str] = []
    lacks: list[str] = []
    paired: list[tuple[str, str]] = []

    def session(self, id: str = "s1", filler: int = FILLER_TURNS) -> Session:
        session = Session(id)
        for turn in self.turns:
            if turn.tool is not None:
                session.tool(turn.tool, turn.output, turn.failed, **turn.arguments)
            elif turn.user is not None:
                session.user(turn.user, images=turn.image)
            else:
                session.assistant(turn.assistant or "")
        chores(session, filler * self.filler)
        return session

    def misses(self, added: str) -> Iterator[str]:
        def holds(pattern: str) -> bool:
            return re.search(pattern, added, re.IGNORECASE) is not None

        yield from (f"lacks {pattern!r}" for pattern in self.has if not holds(pattern))
        yield from (f"has {pattern!r}" for pattern in self.lacks if holds(pattern))
        yield from (f"has {one!r} without {other!r}" for one, other in self.paired if holds(one) and not holds(other))


def read_cases(path: Path) -> list[Case]:
    return msgspec.json.Decoder(Case).decode_lines(path.read_bytes())


def chores(session: Session, turns: int) -> None:
    """Turns that no case is about."""
    jobs = list(product(_PARTS, _CHORES))
    for number in range(turns):
        part, chore = jobs[number % len(jobs)]
        name = f"{part}_{chr(ord('a') + number // len(jobs) % 26)}.py"
        session.turn(f"{chore} {name}", f"Done with {name}.")


def check(report: Report, cases: list[Case], home: Path, env: Mapping[str, str]) -> None:
    """`env` may choose a Laya checkpoint. No case sees another's session."""
    with Provider() as provider, Pi(provider, Options(home=home, env=env, config={"scope": "session"})) as pi:
        for number, case in enumerate(cases):
            pi.switch(case.session(f"case{number}").save(home / f"case{number}"))
            pi.compact()
            until(lambda: " 0 messages not read" in pi.command("/memory status"), "formation", FORMATION_SECONDS)
            added = "\n".join(memory_texts(pi.prompt(case.prompt)))
            misses = "; ".join(case.misses(added))
            report.check(not misses, f"{case.name}: {case.right}", f"{misses}\n{added}")
        say("\n".join(re.findall(r"^(?:Laya|Trusted gates): .*", pi.command("/memory status"), re.MULTILINE)))
        report.check(not pi.warnings and not pi.errors, "Pi shows no warning", [*pi.warnings, *pi.errors])
