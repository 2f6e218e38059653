"""`replay`: a project's sessions one after the other, and a summary of what memory would have done."""

from collections.abc import Iterator

import msgspec

from pi_session_memory.cli.opening import each_session, embed_all, progress
from pi_session_memory.history.refs import session_tag
from pi_session_memory.index.library import Library
from pi_session_memory.memory.replay import Replayed, replay
from pi_session_memory.text.own_words import without_attachments
from pi_session_memory.text.sentences import one_line

CUE_CHARS = 100
_NAMES = {"workingSet": "working set", "block": "block", "reminder": "reminder"}


class Run(msgspec.Struct):
    additions: list[Replayed] = []
    cues: dict[tuple[str, str], str] = {}  # what each anchor says, by session and id
    sessions: int = 0
    prompts: int = 0
    results: int = 0


def replay_all(library: Library) -> Run:
    """The entries that a fork has from its parent count once."""
    run, timed, done = Run(), [], set[str]()
    count = len(library.archive.files) if library.archive else 1
    if library.archive:
        embed_all(library)
    with progress(each_session(library), "Replaying", count) as sessions:
        for branch in sessions:
            own = {entry.id: entry for entry in branch.entries if entry.key not in done}
            done.update(entry.key for entry in own.values())
            run.sessions += 1
            run.prompts += sum(entry.role == "user" for entry in own.values())
            run.results += sum(entry.role == "toolResult" for entry in own.values())
            visibility = library.visibility
            for time, addition in replay(library, branch):
                if anchor := own.get(addition.anchor):
                    timed.append((time, addition))
                    said = without_attachments(visibility.entry(anchor).text)
                    run.cues[addition.session, addition.anchor] = one_line(said, CUE_CHARS)
    run.additions = [addition for _, addition in sorted(timed, key=lambda pair: pair[0])]
    return run


def transcript(run: Run) -> Iterator[str]:
    for it in run.additions:
        cue = run.cues[it.session, it.anchor]
        yield f"── {_NAMES[it.kind]} in session {session_tag(it.session)}, at: {cue}\n{it.text}\n"
    prompts, results = _count(run.prompts, "prompt"), _count(run.results, "tool result")
    yield f"{_count(run.sessions, 'session')}, with {prompts} and {results}. Memory would have added:"
    for kind, name in _NAMES.items():
        sizes = [len(it.text) for it in run.additions if it.kind == kind]
        average = f", of {sum(sizes) // len(sizes):,} characters on average" if sizes else ""
        yield f"  {_count(len(sizes), name)}{average}"
    total = sum(len(it.text) for it in run.additions)
    yield f"That is {total // max(1, run.prompts):,} characters for each prompt."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
