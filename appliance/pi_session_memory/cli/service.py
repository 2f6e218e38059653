"""Commands that run the worker, and check that it can run."""

import sys

import click


@click.command()
def worker() -> None:
    """Serve the Pi extension: JSON lines on stdin and stdout."""
    from pi_session_memory.worker.lifetime import Stdio, load_numpy

    if sys.stdin is None:
        raise click.ClickException("cannot read stdin: it is closed")
    stdio = Stdio()
    load_numpy()
    from pi_session_memory.worker.server import Server

    Server(stdio).run()


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def doctor(as_json: bool) -> None:
    """Check the pins, a real Laya verdict and a projection.

    Names the command that mends each miss, and exits with 1 if there is one.
    """
    from contextlib import closing

    from pi_session_memory.cli.lines import write_line
    from pi_session_memory.notes.gates.judge import Judge
    from pi_session_memory.worker.doctor import doctor, doctor_text

    with closing(Judge()) as judge:
        checks = doctor(judge)
    misses = [check.name for check in checks if check.state == "FAIL"]
    if as_json:
        write_line({"ok": not misses, "checks": checks})
    else:
        click.echo(doctor_text(checks))
    if misses:
        raise click.ClickException(f"failed: {', '.join(misses)}")


COMMANDS = [worker, doctor]
