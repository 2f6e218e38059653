"""Commands that fetch, check and ask the models."""

import click

COMMANDS: list[click.Command] = []
