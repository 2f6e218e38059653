"""How many labelled failures get their earlier fix in `replay`, and how many other results get a reminder."""

import json
from pathlib import Path
from typing import NamedTuple

from pi_session_memory.cli.opening import each_session, opened
from pi_session_memory.memory.replay import Replayed, replay


class Score(NamedTuple):
    solved: int
    fixed: int  # of those, with a reminder that holds an answer
    others: int
    disturbed: int  # of those, with any reminder
    results: int
    reminders: int
    chars: int

    def __str__(self) -> str:
        shares = ((self.fixed, self.solved), (self.disturbed, self.others), (self.reminders, self.results))
        columns = "".join(f"{f'{part} of {whole}':>14}{part / max(1, whole):7.1%}" for part, whole in shares)
        return f"{columns}{self.chars // max(1, self.reminders):12}"


def main(folder: Path) -> None:
    """Each project in `folder` has `sessions/`, and a `failures.jsonl`. One without labels is not opened."""
    print(f"{'project':12}{'solved, with the fix':>21}{'others, with any':>21}{'all results':>21}{'characters':>12}")
    scores = []
    for project in sorted(path.parent for path in folder.glob("*/failures.jsonl")):
        scores.append(score(project, *replayed(project / "sessions")))
        print(f"{project.name:12}{scores[-1]}", flush=True)
    if not scores:
        print(f"No project in {folder} has a failures.jsonl.")
        return
    print(f"{'all':12}{Score(*map(sum, zip(*scores, strict=True)))}")
    print("The failures are model-labelled. The replay ranks by terms alone.")


def replayed(sessions: Path) -> tuple[dict[str, Replayed], int]:
    """The reminders by anchor, and the number of tool results. An entry that a fork repeats counts once."""
    reminders, results = dict[str, Replayed](), set[str]()
    with opened(str(sessions)) as library:
        library.embedding.close()  # reminders need no vectors, so nothing is to wait for them
        for branch in each_session(library):
            own = {entry.id: entry.key for entry in branch.entries if entry.role == "toolResult"}
            own = {id: key for id, key in own.items() if key not in results}
            results.update(own.values())
            reminders |= {
                it.anchor: it for _, it in replay(library, branch) if it.kind == "reminder" and it.anchor in own
            }
    return reminders, len(results)


def score(project: Path, reminders: dict[str, Replayed], results: int) -> Score:
    labels = [json.loads(line) for line in (project / "failures.jsonl").read_bytes().splitlines()]
    texts = {anchor: reminder.text for anchor, reminder in reminders.items()}
    solved = [label for label in labels if label["solved_before"]]
    others = [label for label in labels if not label["solved_before"]]
    fixed = sum(any(answer in texts.get(label["entry"], "") for answer in label["answer"]) for label in solved)
    disturbed = sum(label["entry"] in texts for label in others)
    return Score(len(solved), fixed, len(others), disturbed, results, len(texts), sum(map(len, texts.values())))
