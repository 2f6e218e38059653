"""The command-line options of everything that builds an image."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from deploy.image import TAGS
from deploy.inputs import Build

_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
profile = click.option("--profile", type=click.Choice(list(TAGS)), default="release", show_default=True)
tag = click.option("--tag", metavar="NAME", help=f"The image's name.  [default: {' or '.join(TAGS.values())}]")
_OTHERS = [
    click.option("--base", metavar="IMAGE", help="A Debian 12 image with Python 3.11, or `mmdebstrap` to make one."),
    click.option("--checkpoint", type=_FOLDER, help="A folder that already holds the checkpoint."),
    click.option("--laya-repository", metavar="URL", help="A git URL or folder that holds Laya's pinned commit."),
    click.option("--inputs", type=_FOLDER, help="Where to gather.  [default: build/inputs/PROFILE]"),
]


def builds(fixed: str | None = None) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command these options, as one `Build` in its first argument. `fixed` sets the profile."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            given.setdefault("profile", fixed)
            chosen = {
                name: given.pop(name) for name in ("profile", "tag", "base", "checkpoint", "laya_repository", "inputs")
            }
            command(Build.of(**chosen), **given)

        decorated: Callable[..., None] = wrapper
        for option in reversed([*[profile] * (fixed is None), tag, *_OTHERS]):
            decorated = option(decorated)
        return decorated

    return decorate
