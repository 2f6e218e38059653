"""What a verification session checked, line by line."""

import subprocess
from typing import Self

import click

from deploy.shell import Stop


class Report:
    """As a context manager, it ends with the count, and stops the program on any miss."""

    def __init__(self) -> None:
        self.passed = self.failed = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        if error is None:
            click.echo(f"{self.passed} passed, {self.failed} failed")
            if self.failed:
                raise Stop(1)

    def check(self, holds: object, what: str, otherwise: object = "") -> None:
        self.passed += bool(holds)
        self.failed += not holds
        click.echo(f"ok   {what}" if holds else f"FAIL {what}: {otherwise}".removesuffix(": "))

    def succeeds(self, done: subprocess.CompletedProcess[str], what: str, *, saying: str = "") -> None:
        self.check(done.returncode == 0 and saying in done.stdout, what, _said(done))

    def refuses(self, done: subprocess.CompletedProcess[str], what: str, *, naming: str) -> None:
        self.check(done.returncode != 0 and naming in done.stdout + done.stderr, what, _said(done))


def _said(done: subprocess.CompletedProcess[str]) -> str:
    return f"exit {done.returncode}\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
