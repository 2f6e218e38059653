"""How often a block holds the answer, and how often none is added when none should be, beside the baselines."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from statistics import mean

import click
import msgspec

from pi_session_memory.history.records import text_of
from pi_session_memory.index.index import Index
from pi_session_memory.memory.limits import FULL
from pi_session_memory.models.embedder import Embedder, Vector, load_embedder
from pi_session_memory.recall.query import TUNING, Tuning, recall
from verify.bench.recall_baselines import Baselines
from verify.bench.recall_chart import draw
from verify.bench.recall_data import Asked, Question, load
from verify.bench.recall_fit import examples, fit
from verify.bench.recall_replay import Turn, replay

SIZES = (1_000, 2_000, 4_000, 8_000, 16_000)
SHORT_PROMPT_WORDS = 8

Method = Callable[[Asked, str, int], str]


class Outcome(msgspec.Struct, frozen=True):
    session: str
    question: Question
    block: str


class _Remembering:
    """The replay meets the same texts again."""

    def __init__(self, embedder: Embedder) -> None:
        self.language, self.name = embedder.language, embedder.name
        self._cached = cache(embedder.embed)

    def embed(self, text: str) -> Vector:
        return self._cached(text)


def main(folder: Path, chart: Sequence[Path] = (), blocks: Path | None = None) -> None:
    embedder = _Remembering(load_embedder("english", download=True))
    sessions = load(folder, embedder)
    methods = _methods(sessions, embedder)
    click.echo(f"Recall and quiet in {FULL.block:,} characters, with each whole session out of context")
    _print_quality({name: _ask(sessions, method, FULL.block) for name, method in methods.items()})

    turns = {path.stem: list(replay(path, embedder)) for path in sorted(folder.glob("sessions/*.jsonl"))}
    click.echo("\nThe sessions' own prompts, from the first compaction on")
    _print_replay(turns)
    if blocks:
        blocks.write_bytes(msgspec.json.format(msgspec.json.encode(turns)))

    if chart:
        held_out = "held out" if "held out" in methods else "ours"
        shown = {
            "pi-session-memory": held_out,
            "pi-session-memory, no embedder": "no embedder",
            "Plain hybrid, never quiet": "plain hybrid",
            "BM25, never quiet": "BM25 alone",
        }
        curves = {
            title: [_recall(_ask(sessions, methods[name], size)) for size in SIZES] for title, name in shown.items()
        }
        click.echo("\nRecall by block size")
        _print_table(
            ["", *(f"{size:,}" for size in SIZES)], [[name, *(f"{x:.1%}" for x in curves[name])] for name in curves]
        )
        for path in chart:
            draw(path, SIZES, curves, FULL.block)


def _methods(sessions: Sequence[Asked], embedder: Embedder) -> dict[str, Method]:
    """`ours` has the shipped weights. `held out` and `no embedder` fit them again, without the session being asked."""
    baselines = {session.name: Baselines(session.index.branch, embedder) for session in sessions}
    methods: dict[str, Method] = {"ours": lambda session, prompt, limit: _block(session.index, prompt, limit, TUNING)}
    folds: dict[str, Tuning] = {}
    if len(sessions) > 1:
        found = {session.name: examples(session) for session in sessions}
        folds = {name: fit([found[other] for other in found if other != name]) for name in found}
        methods["held out"] = lambda session, prompt, limit: _block(session.index, prompt, limit, folds[session.name])
    return methods | {
        "no embedder": lambda session, prompt, limit: _block(
            session.terms_only, prompt, limit, folds.get(session.name, TUNING)
        ),
        "plain hybrid": lambda session, prompt, limit: baselines[session.name].hybrid(prompt, limit),
        "BM25 alone": lambda session, prompt, limit: baselines[session.name].bm25(prompt, limit),
    }


def _block(index: Index, prompt: str, limit: int, tuning: Tuning) -> str:
    return text_of(recall(index, prompt, limit=limit, everything=True, tuning=tuning).pieces)


def _ask(sessions: Sequence[Asked], method: Method, limit: int) -> list[Outcome]:
    return [Outcome(one.name, asked, method(one, asked.prompt, limit)) for one in sessions for asked in one.questions]


def _recall(outcomes: Sequence[Outcome]) -> float:
    return mean(one.question.answered_by(one.block) for one in outcomes if one.question.answer)


def _print_quality(results: Mapping[str, Sequence[Outcome]]) -> None:
    first = next(iter(results.values()))
    rows: list[list[str]] = []

    def row(name: str, among: Callable[[Outcome], object], counts: Callable[[Outcome], bool]) -> None:
        if total := sum(1 for one in first if among(one)):
            shares = (sum(counts(one) for one in outcomes if among(one)) / total for outcomes in results.values())
            rows.append([name, str(total), *(f"{share:.1%}" for share in shares)])

    def recall_row(name: str, kind: str = "", session: str = "") -> None:
        row(
            name,
            lambda one: one.question.answer and kind in ("", one.question.kind) and session in ("", one.session),
            lambda one: one.question.answered_by(one.block),
        )

    recall_row("recall")
    for kind in sorted({one.question.kind for one in first}):
        recall_row(f"  {kind}", kind=kind)
    for session in dict.fromkeys(one.session for one in first):
        recall_row(f"  in {session}", session=session)
    row("quiet", lambda one: not one.question.answer, lambda one: not one.block)
    row("stale value, no answer", lambda one: one.question.stale, lambda one: one.question.misled_by(one.block))
    _print_table(["", "questions", *results], rows)
    click.echo("`ours` has the shipped weights; the next two are fitted without the session that they are asked about.")


def _print_replay(turns: Mapping[str, Sequence[Turn]]) -> None:
    every = [turn for some in turns.values() for turn in some]
    short = [turn for turn in every if len(turn.prompt.split()) <= SHORT_PROMPT_WORDS]
    groups = {**turns, "all": every, f"all of up to {SHORT_PROMPT_WORDS} words": short}
    _print_table(
        ["", "prompts", "with a block", "characters a prompt"],
        [
            [
                name,
                str(len(some)),
                f"{mean(bool(t.block) for t in some):.0%}",
                f"{mean(len(t.block) for t in some):,.0f}",
            ]
            for name, some in groups.items()
            if some
        ],
    )


def _print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for name, *cells in (header, *rows):
        click.echo("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--chart", type=Path, multiple=True, help="Draw recall against block size, as SVG or PNG.")
@click.option("--blocks", type=Path, help="Save the replayed prompts and their blocks as JSON, to read and label.")
def command(folder: Path, chart: Sequence[Path], blocks: Path | None) -> None:
    """Measure recall on the question set in FOLDER."""
    main(folder, chart, blocks)


if __name__ == "__main__":
    command()
