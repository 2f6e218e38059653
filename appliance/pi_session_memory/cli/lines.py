"""JSON lines on stdin and stdout, for the commands that work in batches."""

import io
import json
import sys
from collections.abc import Iterator
from typing import TypeVar

import click
import msgspec

from pi_session_memory.errors import RequestError
from pi_session_memory.history.cleaning import well_formed_json

T = TypeVar("T")


def read_lines(kind: type[T]) -> Iterator[T]:
    if sys.stdin is None:
        raise RequestError("cannot read stdin: it is closed")
    for number, line in enumerate(io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig", errors="replace"), 1):
        if line.isspace():
            continue
        try:
            yield msgspec.json.decode(well_formed_json(json.loads(line)), type=kind)
        except (ValueError, RecursionError) as error:
            raise RequestError(f"stdin, line {number}: {error}") from error


def write_line(value: object) -> None:
    click.echo(msgspec.json.encode(value))
