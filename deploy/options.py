"""The command-line options of everything that builds or checks an image."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from deploy.image import TAGS, Profile
from deploy.inputs import Build

_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
_PROFILE = click.option("--profile", type=click.Choice(list(TAGS)), default="release", show_default=True)
_TAG_HELP = f"The image's name.  [default: {' or '.join(TAGS.values())}]"
_OTHERS = [
    click.option("--tag", metavar="NAME", help=_TAG_HELP),
    click.option("--base", metavar="IMAGE", help="A Debian 12 image with Python 3.11, or `mmdebstrap` to make one."),
    click.option("--checkpoint", type=_FOLDER, help="A folder that already holds the checkpoint."),
    click.option("--laya-repository", metavar="URL", help="A git URL or folder that holds Laya's pinned commit."),
    click.option("--inputs", type=_FOLDER, help="Where to gather.  [default: build/inputs/PROFILE]"),
]


def builds(fixed: Profile | None = None) -> Callable[[Callable[..., None]], Callable[..., None]]:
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
        for option in reversed(_OTHERS if fixed else [_PROFILE, *_OTHERS]):
            decorated = option(decorated)
        return decorated

    return decorate


def held(command: Callable[[str, Profile], None]) -> Callable[..., None]:
    """Gives a command the name and the expected profile of an image that is built already."""

    @_PROFILE
    @click.option("--tag", metavar="NAME", envvar="PI_SESSION_MEMORY_IMAGE", show_envvar=True, help=_TAG_HELP)
    @functools.wraps(command)
    def wrapper(profile: Profile, tag: str | None) -> None:
        command(tag or TAGS[profile], profile)

    return wrapper
