"""Commands that read a session."""

import time
from typing import TYPE_CHECKING, Literal

import click

from pi_session_memory.errors import ModelError

if TYPE_CHECKING:
    from pi_session_memory.history.branch import Branch
    from pi_session_memory.index.index import Index

_session = click.argument("session")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.command()
@_session
@click.argument("prompt", required=False)
@click.option("--all", "everything", is_flag=True, help="Treat the whole session as compacted away.")
@click.option(
    "--batch",
    is_flag=True,
    help='Read lines of {"prompt"} from stdin, and print a line of {"text", "sources", "ms"} for each.',
)
def recall(session: str, prompt: str | None, everything: bool, batch: bool) -> None:
    """Print the block that Pi would get for PROMPT.

    Prints nothing when nothing out of context is relevant.
    """
    if batch == (prompt is not None):
        raise click.UsageError("give either PROMPT or --batch")
    if batch and session == "-":
        raise click.UsageError("--batch reads its prompts from stdin, so SESSION must be a file")
    import msgspec

    from pi_session_memory.cli.lines import read_lines, write_line
    from pi_session_memory.history.records import sources_of, text_of
    from pi_session_memory.memory.projection import preview
    from pi_session_memory.recall.query import prepare

    class Asked(msgspec.Struct):
        prompt: str

    index = _index(session)
    if prompt is not None:
        prepare(index, prompt, everything=everything)
        found = preview(index, prompt, everything=everything)
        if found.pieces:
            _print(text_of(found.pieces))
        elif index.branch.compaction is None and not everything:
            click.echo("Nothing has been compacted away yet; --all recalls from the whole session.", err=True)
        return
    index.complete()
    for asked in read_lines(Asked):
        start = time.perf_counter()
        pieces = preview(index, asked.prompt, everything=everything).pieces
        ms = round((time.perf_counter() - start) * 1000, 2)
        write_line({"text": text_of(pieces), "sources": sources_of(pieces), "ms": ms})


@click.command()
@_session
@click.argument("query")
@_json
def search(session: str, query: str, as_json: bool) -> None:
    """Search the whole active branch for QUERY, as plain text."""
    from pi_session_memory.recall.query import prepare, search

    index = _index(session)
    prepare(index, query, everything=True)
    found = search(index, query)
    _print(found if as_json else found.text)


@click.command()
@_session
@click.argument("entry_id", metavar="ID")
@click.option(
    "--depth",
    type=click.Choice(["reflection", "observation", "raw"]),
    default="raw",
    show_default=True,
    help="How far down to follow a note.",
)
@click.option("--offset", type=click.IntRange(min=0), default=0, help="Where a cut page said to go on.")
@_json
def hydrate(
    session: str, entry_id: str, depth: Literal["reflection", "observation", "raw"], offset: int, as_json: bool
) -> None:
    """Follow a note or an entry down to its exact text."""
    from pi_session_memory.memory.hydration import hydrate
    from pi_session_memory.memory.limits import FULL

    page = hydrate(_branch(session), entry_id, depth, offset, FULL.tool_reply)
    _print(page if as_json else page.text)


@click.command()
@_session
@_json
def notes(session: str, as_json: bool) -> None:
    """List the notes on the active branch."""
    from pi_session_memory.memory.listing import list_notes, notes_text

    branch = _branch(session)
    _print(list_notes(branch) if as_json else notes_text(branch))


@click.command()
@_session
@click.option("--text", "with_text", is_flag=True, help="Include the session's text, with credentials masked.")
def trace(session: str, with_text: bool) -> None:
    """Print the session as OTLP/JSON traces. Sends nothing."""
    from pi_session_memory.cli.spans import export

    _print(export(_branch(session), with_text=with_text))


def _branch(session: str) -> "Branch":
    from pi_session_memory.history.reader import read_branch

    skipped: list[int] = []
    branch = read_branch(session, skipped.append)
    if skipped:
        more = f" and {len(skipped) - 1} more" if skipped[1:] else ""
        click.echo(f"pi-session-memory: {session}: skipped line {skipped[0]}{more}, as damaged or newer", err=True)
    return branch


def _index(session: str) -> "Index":
    from pi_session_memory.history.branch import Change
    from pi_session_memory.index.index import Index
    from pi_session_memory.models.embedder import load_embedder

    index = Index(_branch(session))
    index.apply(Change([], index.branch.entries))
    try:
        index.use(load_embedder("english", download=True))
    except ModelError as error:
        click.echo(f"pi-session-memory: {error}; ranking by BM25 alone", err=True)
    return index


def _print(value: object) -> None:
    from pi_session_memory.cli.lines import write_line

    if isinstance(value, str):
        click.echo(value.encode())  # as bytes, so that a pipe gets exactly what Pi would
    else:
        write_line(value)


COMMANDS = [recall, search, hydrate, notes, trace]
