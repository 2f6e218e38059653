"""Commands that read a session."""

import time
from pathlib import Path
from typing import Literal

import click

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

    Prints nothing when nothing out of context is relevant. For a folder, PROMPT is the first of a new session.
    """
    if batch == (prompt is not None):
        raise click.UsageError("give either PROMPT or --batch")
    if batch and session == "-":
        raise click.UsageError("--batch reads its prompts from stdin, so SESSION must be a file")
    import msgspec

    from pi_session_memory.cli.lines import read_lines, write_line
    from pi_session_memory.cli.opening import embed_all, opened
    from pi_session_memory.history.records import sources_of, text_of
    from pi_session_memory.memory.additions import preview
    from pi_session_memory.recall.pipeline import prepare

    class Asked(msgspec.Struct):
        prompt: str

    with opened(session, ranking=True) as library:
        if prompt is not None:
            prepare(library, prompt, None, rounds=2)
            if pieces := preview(library, prompt, everything=everything).pieces:
                _print(text_of(pieces))
            elif library.branch.compaction is None and not everything and not library.archive:
                click.echo("Nothing has been compacted away yet; --all recalls from the whole session.", err=True)
            return
        embed_all(library)
        for asked in read_lines(Asked):
            start = time.perf_counter()
            pieces = preview(library, asked.prompt, everything=everything).pieces
            ms = round((time.perf_counter() - start) * 1000, 2)
            write_line({"text": text_of(pieces), "sources": sources_of(pieces), "ms": ms})


@click.command()
@_session
@click.argument("query")
@_json
def search(session: str, query: str, as_json: bool) -> None:
    """Search all of SESSION for QUERY, as plain text."""
    from pi_session_memory.cli.opening import opened
    from pi_session_memory.memory.limits import FULL
    from pi_session_memory.memory.search import search
    from pi_session_memory.recall.pipeline import prepare

    with opened(session, ranking=True) as library:
        prepare(library, query, None, rounds=2)
        found = search(library, query, FULL.tool_reply)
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
    """Follow a note or an entry down to its exact text. A session's id gives its working set."""
    from pi_session_memory.cli.opening import opened
    from pi_session_memory.memory.hydration import hydrate
    from pi_session_memory.memory.limits import FULL

    with opened(session) as library:
        page = hydrate(library, entry_id, depth, offset, FULL.tool_reply)
    _print(page if as_json else page.text)


@click.command()
@_session
@_json
def notes(session: str, as_json: bool) -> None:
    """List the project's pins, and the notes on each active branch."""
    from pi_session_memory.cli.opening import each_session, opened
    from pi_session_memory.memory.listing import list_notes, notes_text

    with opened(session) as library:
        listed = list(dict.fromkeys(note for _ in each_session(library) for note in list_notes(library.visibility)))
    _print(listed if as_json else notes_text(listed))


@click.command()
@_session
@click.option("--text", "with_text", is_flag=True, help="Include the session's text, with credentials masked.")
def trace(session: str, with_text: bool) -> None:
    """Print SESSION as OTLP/JSON traces. Sends nothing."""
    from pi_session_memory.cli.opening import each_session, opened
    from pi_session_memory.cli.spans import export

    with opened(session) as library:
        _print({"resourceSpans": [export(library, with_text=with_text) for _ in each_session(library)]})


@click.command()
@_session
@click.option(
    "--json",
    "as_json",
    is_flag=True,
    help='Print a line of {"session", "anchor", "kind", "text", "sources", "ms"} for each.',
)
def replay(session: str, as_json: bool) -> None:
    """Print all that memory would have added to SESSION, in time order.

    Each addition comes from what was known by then. Without --json, a summary follows.
    """
    from pi_session_memory.cli.opening import opened
    from pi_session_memory.cli.replaying import replay_all, transcript

    with opened(session, ranking=True) as library:
        run = replay_all(library)
    for line in run.additions if as_json else transcript(run):
        _print(line)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def clear(folder: Path) -> None:
    """Delete the cache that the other commands keep for FOLDER."""
    import shutil

    from pi_session_memory.cli.opening import cache_of, spare_cache_of

    held = [str(cache) for cache in (cache_of(folder), spare_cache_of(folder)) if cache.exists()]
    for cache in held:
        shutil.rmtree(cache)
    click.echo(f"Deleted {' and '.join(held)}" if held else f"There is no cache for {folder}")


def _print(value: object) -> None:
    from pi_session_memory.cli.lines import write_line

    if isinstance(value, str):
        click.echo(value.encode())  # as bytes, so that a pipe gets exactly what Pi would
    else:
        write_line(value)


COMMANDS = [recall, search, hydrate, notes, trace, replay, clear]
