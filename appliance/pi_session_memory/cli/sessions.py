"""Commands that read a session."""

import click

COMMANDS: list[click.Command] = []
