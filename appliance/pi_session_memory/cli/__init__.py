"""The command line. Commands import what they need as they run, so that `--help` stays quick."""

import os
import sys

import click

from pi_session_memory.cli import models, service, sessions
from pi_session_memory.errors import Error


@click.group(
    commands=[*sessions.COMMANDS, *models.COMMANDS, *service.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="pi-session-memory")
def cli() -> None:
    """Session memory for the Pi coding agent.

    SESSION is a Pi session file, - for stdin, or a folder of session files that is taken as one project. No command
    changes it.
    """


def main() -> None:
    if sys.stdout is None:
        _fail("cannot write the output: stdout is closed", 1)
    try:
        sys.exit(cli.main(prog_name="pi-session-memory", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except Error as error:
        _fail(str(error), 1)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try to write the rest as it exits
        _fail(f"{error.filename or 'cannot write the output'}: {error.strerror}", 1)
    except click.Abort:
        _fail("interrupted", 130)


def _fail(message: str, status: int) -> None:
    click.echo(f"pi-session-memory: {' '.join(message.split())}", err=True)
    sys.exit(status)
