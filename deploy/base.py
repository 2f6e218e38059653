"""The image to build on: one from a registry, or a Debian system made here where no registry is in reach."""

import os
from pathlib import Path

from deploy.shell import Stop, attempt, run, say
from pi_session_memory.models.files import sha256

MMDEBSTRAP = "mmdebstrap"
_EPOCH = 1_700_000_000


def held(image: str) -> bool:
    return attempt("podman", "image", "exists", image).returncode == 0


def _id(image: str) -> str:
    return run("podman", "image", "inspect", "--format={{.Id}}", image)


def gather(base: str, inputs: Path) -> None:
    if base == MMDEBSTRAP:
        _bootstrap(inputs / "base.tar")
    elif not held(base):
        say(f"Pulling {base}")
        if attempt("podman", "pull", base, capture=False).returncode:
            raise Stop(f"cannot pull the base image {base}; name another with --base IMAGE or --base {MMDEBSTRAP}")


def load(base: str, inputs: Path) -> str:
    """The id of the gathered base, which podman then holds."""
    if base != MMDEBSTRAP:
        return _id(base)
    tar = inputs / "base.tar"
    name = f"localhost/pi-session-memory-base:{sha256(tar)[:12]}"
    if not held(name):
        os.utime(tar, (_EPOCH, _EPOCH))  # podman dates the image by this, and the date is part of its id
        run("podman", "import", "--message=Debian bookworm, from mmdebstrap", tar, name)
    return _id(name)


def _bootstrap(tar: Path) -> None:
    if tar.exists():
        return
    say("Making a Debian base with mmdebstrap")
    unwanted = ("doc/*", "info/*", "locale/*", "man/*")
    partial = tar.with_name("partial.tar")
    run(
        MMDEBSTRAP,
        "--variant=essential",
        "--include=python3,libstdc++6",
        *(f"--dpkgopt=path-exclude=/usr/share/{pattern}" for pattern in unwanted),
        "--dpkgopt=path-include=/usr/share/doc/*/copyright",
        '--customize-hook=cd "$1" && rm -f etc/hostname etc/resolv.conf && rm -rf var/cache/debconf/*-old',
        "bookworm",
        partial,
        env={**os.environ, "SOURCE_DATE_EPOCH": str(_EPOCH)},
    )
    partial.rename(tar)
