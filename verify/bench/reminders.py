"""How many labelled failures get their earlier fix in `replay`, and how many other results get a reminder."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from pi_session_memory.cli.opening import each_session, opened
from pi_session_memory.history.branch import Branch
from pi_session_memory.history.events import Compaction, Entry
from pi_session_memory.index.library import Library
from pi_session_memory.memory.replay import replay
from verify.bench.histories import pointed_at

HELD_OUT = Path(__file__).with_name("failures")


class Label(msgspec.Struct):
    entry: str
    solved_before: bool
    answer: list[str]


class _Pointing(msgspec.Struct):
    """One of our labels. It holds no outside text: each string is an entry's id, a length and a hash."""

    entry: str
    solved_before: bool
    answer: list[tuple[str, int, str]]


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
    """`folder` has `projects/` and `recall/`. A project or a session without labels is not opened."""
    print(f"{'':12}{'solved, with the fix':>21}{'others, with any':>21}{'all results':>21}{'characters':>12}")
    projects = sorted(path.parent for path in folder.glob("projects/*/failures.jsonl"))
    sessions = [path for path in sorted(folder.glob("recall/sessions/*.jsonl")) if (HELD_OUT / path.name).exists()]
    for title, paths, score_of in (("not blind", projects, of_project), ("held out", sessions, of_session)):
        scores = []
        for path in paths:
            scores.append(score_of(path))
            print(f"{path.stem:12}{scores[-1]}", flush=True)
        if scores:
            print(f"{title:12}{Score(*map(sum, zip(*scores, strict=True)))}\n")
    if not projects and not sessions:
        print(f"{folder} has no labelled failures.")
        return
    print("The failures are model-labelled. The replay ranks by terms alone. The rules were written on the projects.")
    print("A held-out session is compacted at each labelled failure, so that all earlier text is out of sight.")


def of_project(project: Path) -> Score:
    labels = msgspec.json.Decoder(Label).decode_lines((project / "failures.jsonl").read_bytes())
    with opened(str(project / "sessions")) as library:
        return _score(labels, *replayed(library, each_session(library)))


def of_session(session: Path) -> Score:
    ours = msgspec.json.Decoder(_Pointing).decode_lines((HELD_OUT / session.name).read_bytes())
    with opened(str(session)) as library:
        texts = {entry.id: entry.text for entry in library.branch.entries}
        labels = [Label(it.entry, it.solved_before, pointed_at(texts, it.answer)) for it in ours]
        return _score(labels, *replayed(library, [_compacted(library.branch, {it.entry for it in labels})]))


def replayed(library: Library, branches: Iterable[Branch]) -> tuple[dict[str, str], int]:
    """The reminders by anchor, and the number of tool results. An entry that a fork repeats counts once."""
    reminders, results = dict[str, str](), set[str]()
    library.embedding.close()  # reminders need no vectors, so nothing is to wait for them
    for branch in branches:
        own = {entry.id: entry.key for entry in branch.entries if entry.role == "toolResult"}
        own = {id: key for id, key in own.items() if key not in results}
        results.update(own.values())
        made = (it for _, it in replay(library, branch))
        reminders |= {it.anchor: it.text for it in made if it.kind == "reminder" and it.anchor in own}
    return reminders, len(results)


def _compacted(recorded: Branch, results: set[str]) -> Branch:
    """With all before its call compacted at each of these results. Any earlier, a block might bring the fix first."""
    calls, call = set(), ""
    for entry in recorded.entries:
        call = entry.id if entry.role == "assistant" else call
        calls |= {call} if entry.id in results else set()
    branch = Branch()
    branch.session_id, branch.folder = recorded.session_id, recorded.folder
    for entry in recorded.entries:
        compaction = Entry(f"after-{entry.id}", None, entry.time, effect=Compaction(entry.id))
        for added in [entry, compaction] if entry.id in calls else [entry]:
            branch.receive([replace(added, parent_id=branch.leaf)])
            branch.move(added.id)
    return branch


def _score(labels: list[Label], reminders: dict[str, str], results: int) -> Score:
    solved, others = ([it for it in labels if it.solved_before is wanted] for wanted in (True, False))
    fixed = sum(any(answer in reminders.get(it.entry, "") for answer in it.answer) for it in solved)
    disturbed, chars = sum(it.entry in reminders for it in others), sum(map(len, reminders.values()))
    return Score(len(solved), fixed, len(others), disturbed, results, len(reminders), chars)
