"""Building the image from an inputs folder, and from nothing else."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from deploy import ROOT, base
from deploy.shell import Stop, run

Profile = Literal["release", "stand-in"]

DEFAULT_IMAGE = "localhost/pi-session-memory:latest"
TAGS: dict[Profile, str] = {"release": DEFAULT_IMAGE, "stand-in": "localhost/pi-session-memory:stand-in"}
HARDENED = (ROOT / "pi-extension" / "podman-run.args").read_text("utf-8").split()
INSIDE = "/opt/pi-session-memory"
LABEL = "pi-session-memory."


class Recipe(msgspec.Struct):
    """recipe.json in an inputs folder: what the build takes that is not a file."""

    base: str
    arguments: dict[str, str]


@dataclass(frozen=True)
class Facts:
    id: str
    architecture: str
    size: int
    labels: dict[str, str]


def inspect(image: str) -> Facts:
    if not base.held(image):
        raise Stop(f"podman does not hold {image}; build it with `./nox -s image`, or add `-- --profile stand-in`")
    [facts] = json.loads(run("podman", "image", "inspect", image))
    return Facts(facts["Id"], facts["Architecture"], facts["Size"], facts["Labels"] or {})


def build(inputs: Path, *options: str) -> str:
    """The id of the image."""
    recipe = msgspec.json.decode((inputs / "recipe.json").read_bytes(), type=Recipe)
    arguments = [f"--build-arg={name}={value}" for name, value in recipe.arguments.items()]
    return build_stage("appliance", inputs, recipe.base, *arguments, *options)


def build_stage(stage: str, inputs: Path, base_image: str, *options: str) -> str:
    offline = ["--network=none", "--pull=never", "--http-proxy=false"]
    repeatable = ["--timestamp=0", "--layers", "--identity-label=false"]
    unlabelled = "--security-opt=label=disable"  # SELinux would deny the bind mounts, on macOS's machine too
    what = [
        f"--target={stage}",
        f"--build-arg=BASE={base.load(base_image, inputs)}",
        f"--file={inputs / 'Containerfile'}",
    ]
    with tempfile.TemporaryDirectory() as folder:
        written = Path(folder, "id")
        run("podman", "build", *offline, *repeatable, unlabelled, *what, f"--iidfile={written}", *options, inputs)
        return written.read_text("utf-8").strip().removeprefix("sha256:")
