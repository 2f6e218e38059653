"""Running the image as the extension does, alone or under real Pi."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from deploy.image import HARDENED
from deploy.shell import Stop, attempt
from verify.harness.pi import Options, home_variables


def inside(image: str, *args: str, options: Sequence[str] = (), input: str = "") -> subprocess.CompletedProcess[str]:
    return attempt("podman", *HARDENED, *options, image, *args, input=input)


def write_podman(folder: Path, script: str) -> dict[str, str]:
    """Put a `podman` that runs `script` into `folder`, and return the PATH that finds it first."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "podman").write_text(f"#!/bin/sh\n{script}\n", "utf-8")
    (folder / "podman").chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


def podman_path() -> str:
    if not (path := shutil.which("podman")):
        raise Stop("podman is not installed")
    return path


def pi_options(image: str, home: Path, *, installed: bool = False) -> Options:
    """Options under which the extension picks `image` by itself, and forms notes after every turn.

    Pi gets `home`; podman keeps the user's, where a rootless store is, and logs its arguments for `started`.
    """
    names = home_variables(home)
    restore = [word for name in names for word in ("-u", name)]
    restore += [f"{name}={os.environ[name]}" for name in names if name in os.environ]
    log, real = shlex.quote(str(home / "podman.log")), shlex.join(["env", *restore, podman_path()])
    path = write_podman(home / "bin", f'echo "$*" >>{log}\nexec {real} "$@"')
    env = {**path, "PI_SESSION_MEMORY_IMAGE": image, "PI_SESSION_MEMORY_PYTHON": ""}
    config = {"observeAfterTokens": 1}
    return Options(home=home, python=None, env=env, config=config, memory=not installed, discover=installed)


def started(home: Path) -> list[str]:
    """The names of the containers that Pi has asked for under `home`."""
    return _asked(home, "--name")


def volumes(home: Path) -> set[str]:
    """The names of the volumes that those containers were given."""
    return {mount.partition(":")[0] for mount in _asked(home, "--volume")}


def remove_volumes(folder: Path) -> None:
    """Those of every home in `folder`: a volume outlives its containers."""
    homes = {log.parent for pattern in ("podman.log", "*/podman.log", "*/*/podman.log") for log in folder.glob(pattern)}
    if names := {name for home in homes for name in volumes(home)}:
        attempt("podman", "volume", "rm", "--force", "--time=0", *names)


def _asked(home: Path, option: str) -> list[str]:
    log = home / "podman.log"
    calls = map(str.split, log.read_text("utf-8").splitlines() if log.exists() else [])
    return [call[call.index(option) + 1] for call in calls if option in call]
