"""Commands that fetch, check and ask the models."""

from contextlib import closing
from functools import partial

import click

from pi_session_memory.errors import LimitError, ModelError

# Each piece of `old` meets each piece of `new`, so the first has the tighter limit.
MOST_CHARS = {"text": 100_000, "old": 2_000, "new": 100_000}


@click.command()
@click.option("--languages", is_flag=True, help="Add the embedder for languages other than English (223 MB to fetch).")
def setup(languages: bool) -> None:
    """Fetch, check and calibrate the models for a local worker.

    Work that is already done is skipped. If Laya cannot be had, recall is set up without it.
    """
    from pi_session_memory.models.embedder import embedder_folder
    from pi_session_memory.models.files import UnavailableError
    from pi_session_memory.models.pins import PINS
    from pi_session_memory.notes.gates.calibration import table
    from pi_session_memory.notes.gates.judge import KEEP_UNTRUSTED
    from pi_session_memory.notes.gates.setup import set_up_laya

    no_embedder = None
    try:
        embedder_folder("english", download=True)
        click.echo(f"Recall is ready, with {PINS.embedder.repository}.")
        if languages:
            embedder_folder("multilingual", download=True)
            click.echo(f"Recall in other languages is ready, with {PINS.multilingual.repository}.")
    except UnavailableError as error:
        no_embedder = error  # Laya's files may be here all the same
    try:
        checkpoint, calibration = set_up_laya(partial(click.echo, err=True))
        click.echo(f"Laya is ready: {checkpoint.label}\n{table(calibration)}")
        if "keep" not in calibration.trusted:
            click.echo(KEEP_UNTRUSTED)
    except UnavailableError as error:
        click.echo(f"Laya is not set up, so the gates' defaults decide: {error}")
    except OSError as error:
        raise ModelError(f"cannot set up Laya: {error}") from error
    if no_embedder:
        raise no_embedder


@click.command()
@click.argument("gate", type=click.Choice(["keep", "supersede"]), metavar="GATE")
def decide(gate: str) -> None:
    """Give the verdict of GATE on each line of stdin.

    For keep a line is {"text"}, and for supersede {"old", "new"}. Prints a line of {"p", "accepted", "by"} for each.
    """
    import msgspec

    from pi_session_memory.cli.lines import read_lines, write_line
    from pi_session_memory.history.cleaning import clean
    from pi_session_memory.notes.gates.judge import Judge
    from pi_session_memory.notes.gates.questions import GATES

    with closing(Judge()) as judge:
        for question in read_lines(GATES[gate]):
            fields = msgspec.structs.asdict(question)
            for name, text in fields.items():
                if len(text) > MOST_CHARS[name]:
                    raise LimitError(f"`{name}` is at most {MOST_CHARS[name]:,} characters")
            masked = {name: clean(text) for name, text in fields.items()}
            write_line(judge.judge(msgspec.structs.replace(question, **masked)))
        status = judge.status()
    if status.state not in ("absent", "ready", "running"):
        click.echo(f"pi-session-memory: Laya's state is {status.state}, so defaults decided: {status.detail}", err=True)


COMMANDS = [setup, decide]
