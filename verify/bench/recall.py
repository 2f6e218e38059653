"""How often a block holds the answer, and how often none is added when none should be, beside the baselines."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import mean

import click
import msgspec

from pi_session_memory.history.records import text_of
from pi_session_memory.index.library import Library
from pi_session_memory.memory.block import block
from pi_session_memory.memory.limits import FULL
from pi_session_memory.recall.ranker import Ranker
from verify.bench.baselines import Baselines
from verify.bench.fit import examples, fit, invented_examples
from verify.bench.histories import History, Question, histories, remembering

OURS, TERMS = "pi-session-memory", "no embedder"


class Outcome(msgspec.Struct, frozen=True):
    group: str
    question: Question
    blocks: dict[str, str]  # by method


def main(folder: Path) -> None:
    """Each history is asked with a ranker that was fitted without it, and without any other of its repository."""
    every = histories(folder)
    found = [example for history in every for example in examples(history)]
    small = list(invented_examples())
    families = {history.family for history in every}
    rankers = {name: fit(small + ([it for it in found if it.family != name] or found)) for name in families}
    outcomes = [outcome for history in every for outcome in ask(history, rankers[history.family])]
    for title, blind in (("The questions that had no part in choosing features", True), ("The others", False)):
        click.echo(f"\n{title}, in at most {FULL.block:,} characters")
        report([outcome for outcome in outcomes if outcome.question.blind == blind])


def ask(history: History, ranker: Ranker) -> Iterable[Outcome]:
    def ours(library: Library, prompt: str) -> str:
        return text_of(block(library, prompt, FULL.block, everything=True, ranker=ranker).pieces)

    with history.library() as library, history.library(vectors=False) as terms_alone:
        language = library.embedding.wanted
        group = "other languages" if language != "english" else "projects" if history.is_project else "sessions"
        baselines = Baselines(history.files, remembering(language))
        for question in history.questions:
            prompt = question.prompt
            blocks = {OURS: ours(library, prompt), TERMS: ours(terms_alone, prompt)}
            blocks |= {"plain hybrid": baselines.hybrid(prompt, FULL.block), "BM25": baselines.bm25(prompt, FULL.block)}
            yield Outcome(group, question, blocks)


def report(outcomes: Sequence[Outcome]) -> None:
    def row(name: str, among: Iterable[Outcome], score: Callable[[Question, str], float], form: str = ".1%") -> None:
        if some := list(among):
            cells = (
                format(mean(score(it.question, it.blocks[method]) for it in some), form) for method in some[0].blocks
            )
            click.echo(f"{name:34}{len(some):>9}" + "".join(f"{cell:>19}" for cell in cells))

    if outcomes:
        click.echo(f"{'':34}questions" + "".join(f"{method:>19}" for method in outcomes[0].blocks))
    answerable = [it for it in outcomes if it.question.answer]
    for group in dict.fromkeys(it.group for it in outcomes):
        row(f"recall, {group}", (it for it in answerable if it.group == group), Question.answered_by)
        row(
            f"quiet, {group}",
            (it for it in outcomes if it.group == group and not it.question.answer),
            lambda _, text: not text,
        )
    english = [it for it in answerable if it.group != "other languages"]
    for kind in sorted({it.question.kind for it in english}):
        row(f"recall in English, {kind}", (it for it in english if it.question.kind == kind), Question.answered_by)
    row("stale value without its answer", (it for it in answerable if it.question.stale), Question.misled_by)
    row("characters, if answerable", answerable, lambda _, text: len(text), ",.0f")
