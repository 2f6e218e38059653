"""What `replay` adds for each prompt, and how often it holds a rule that the user is about to give a third time."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from pi_session_memory.cli.opening import each_session, opened
from pi_session_memory.cli.replaying import replay_all
from pi_session_memory.history.events import Compaction
from pi_session_memory.history.refs import Ref
from pi_session_memory.index.library import Library
from pi_session_memory.memory.replay import Replayed


class Given(NamedTuple):
    time: float
    session: str
    entry: str
    quote: str
    before: set[str]  # the entries of its session that came before it, since the last compaction


def main(folder: Path) -> None:
    """`folder` is a project, or holds some. Each has `sessions/`, and a `statements.jsonl` that names the rules."""
    print("project         rules  repeats  by rule  working set alone  its size  all, a prompt  with a block")
    for labels in sorted([*folder.glob("statements.jsonl"), *folder.glob("*/statements.jsonl")]):
        with opened(str(labels.parent / "sessions"), ranking=True) as library:
            rules, run = _rules(library, labels), replay_all(library)
        sets = [it for it in run.additions if it.kind == "workingSet"]
        hits, alone = _scores(rules, run.additions), _scores(rules, sets)
        shares = [f"{mean(map(mean, some.values())):.0%}" if some else "-" for some in (hits, alone)]
        size = sum(len(it.text) for it in sets) / max(1, len(sets))
        count = sum(map(len, hits.values()))
        added, blocks = sum(len(it.text) for it in run.additions), sum(it.kind == "block" for it in run.additions)
        cost = f"{size:10,.0f}{added / max(1, run.prompts):15,.0f}{blocks / max(1, run.prompts):14.0%}"
        print(f"{labels.parent.name:14}{len(hits):7}{count:9}{shares[0]:>9}{shares[1]:>19}{cost}")
        for rule, some in hits.items():
            print(f"  {sum(some)} of {len(some)}: {rule}", flush=True)
    print("Model-labelled rules. A hit needs the labelled words of an earlier session's statement, with its id.")


def _rules(library: Library, labels: Path) -> dict[str, list[Given]]:
    """Each rule's statements in time order. One that a fork repeats counts once."""
    labelled = {it["entry"]: it for it in map(json.loads, labels.read_bytes().splitlines()) if it.get("rule")}
    rules = defaultdict(list)
    for branch in each_session(library):
        before: set[str] = set()
        for entry in branch.entries:
            before = set() if isinstance(entry.effect, Compaction) else before
            if label := labelled.pop(entry.id, None):
                rules[label["rule"]].append(Given(entry.time, branch.session_id, entry.id, label["quote"], set(before)))
            before.add(entry.id)
    return {rule: sorted(given, key=lambda it: it.time) for rule, given in rules.items()}


def _scores(rules: dict[str, list[Given]], additions: list[Replayed]) -> dict[str, list[bool]]:
    scores = {rule: list(_hits(given, additions)) for rule, given in rules.items()}
    return {rule: hits for rule, hits in scores.items() if hits}


def _hits(given: list[Given], additions: list[Replayed]) -> Iterator[bool]:
    """For its first statement in each session after the second. The block for that very prompt comes too late."""
    for nth, again in enumerate(given):
        sessions = {it.session for it in given[:nth]}
        if len(sessions) >= 2 and again.session not in sessions:
            own = (it for it in additions if it.session == again.session)
            sent = [
                it for it in own if it.anchor in again.before or (it.anchor, it.kind) == (again.entry, "workingSet")
            ]
            yield any(_holds(addition, earlier) for addition in sent for earlier in given[:nth])


def _holds(addition: Replayed, given: Given) -> bool:
    named = any(Ref.parse(source).entry == given.entry for source in addition.sources)
    return named and " ".join(given.quote.split()) in " ".join(addition.text.split())
