"""Gathering all that a build takes into one folder, each piece checked against its pin."""

import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import Self

import msgspec

from deploy import ROOT, base, image, manifest, models, source, wheels
from deploy.image import INSIDE, TAGS, Profile, Recipe
from deploy.shell import Stop, attempt, run, say
from pi_session_memory.errors import ModelError
from pi_session_memory.models.checkpoint import Selection
from pi_session_memory.models.pins import PINS

STAND_IN_LAYA = PINS.laya.wheels[-1]
ENV: dict[Profile, dict[str, str]] = {
    "release": {"PI_SESSION_MEMORY_LAYA_CODE": f"{INSIDE}/laya/code.json"},
    "stand-in": {"PI_SESSION_MEMORY_STAND_IN": "1"},
}


@dataclass(frozen=True)
class Build:
    profile: Profile
    tag: str
    base: str
    inputs: Path
    laya_repository: str
    checkpoint: Path | None

    @classmethod
    def of(
        cls,
        profile: Profile,
        tag: str | None = None,
        base: str | None = None,
        inputs: Path | None = None,
        laya_repository: str | None = None,
        checkpoint: Path | None = None,
    ) -> Self:
        """A build with the profile's default for whatever is not given."""
        inputs = inputs or ROOT / "build" / "inputs" / profile
        repository = laya_repository or PINS.laya.repository
        return cls(profile, tag or TAGS[profile], base or _default_base(profile), inputs, repository, checkpoint)


def _default_base(profile: Profile) -> str:
    return base.MMDEBSTRAP if profile == "stand-in" and shutil.which(base.MMDEBSTRAP) else PINS.base_image


def make_image(build: Build) -> str:
    gather(build)
    say(f"Building {build.tag}")
    built = image.build(build.inputs)
    # Pi runs whatever has the name, so an image gets it only once it works.
    if attempt("podman", *image.HARDENED, built, "doctor", capture=False).returncode:
        raise Stop(f"`doctor` fails in the new image {built[:12]}, so it is not named {build.tag}")
    run("podman", "tag", built, build.tag)
    return built


def gather(build: Build) -> None:
    folder, arch = build.inputs, run("podman", "info", "--format={{.Host.Arch}}")
    if arch not in wheels.MACHINES:
        raise Stop(f"the wheels are locked for {' and '.join(wheels.MACHINES)}, and podman runs on {arch}")
    _claim(folder, build.profile)
    _gather_pinned(build)
    wheels.gather_locked(folder / "wheels", arch)
    shutil.copy(ROOT / "Containerfile", folder)
    _unpack_own(folder / "app")
    say("Installing the wheels on the base image, unless podman has that layer")
    models.fit(folder, image.build_stage("runtime", folder, build.base), ENV[build.profile])
    pins = json.dumps(_pins(build))
    (folder / "app" / "pins.json").write_text(pins, "utf-8")
    labels = {"VERSION": source.version(), "SOURCE": source.digest(), "PROFILE": build.profile, "PINS": pins}
    recipe = Recipe(build.base, ENV[build.profile] | labels | {"PACKAGES": json.dumps(_licences(folder))})
    (folder / "recipe.json").write_bytes(msgspec.json.format(msgspec.json.encode(recipe)))


def _claim(folder: Path, profile: Profile) -> None:
    """Gathering deletes what is out of date, so it takes only a folder that is empty or its own."""
    mark = folder / "profile"
    if folder.exists() and any(folder.iterdir()) and not (mark.exists() and mark.read_text("utf-8") == profile):
        raise Stop(f"{folder} is neither empty nor the inputs of the {profile} profile; name another with --inputs")
    folder.mkdir(parents=True, exist_ok=True)
    mark.write_text(profile, "utf-8")


def _gather_pinned(build: Build) -> None:
    """The inputs that a machine may be unable to reach. All are tried, so that one message names all that lack."""
    folder, stand_in = build.inputs, build.profile == "stand-in"
    steps: list[Callable[[], object]] = [
        lambda: base.gather(build.base, folder),
        lambda: (
            wheels.gather_laya_wheel(folder / "laya", STAND_IN_LAYA)
            if stand_in
            else wheels.gather_laya_commit(folder / "laya", build.laya_repository, PINS.laya.commit)
        ),
        lambda: models.gather_checkpoint(folder, build.checkpoint, stand_in=stand_in),
        lambda: models.gather_embedders(folder),
    ]
    missing = []
    for step in steps:
        try:
            step()
        except (Stop, ModelError) as error:
            missing.append(f"\n  - {error}")
    if missing:
        raise Stop(f"The {build.profile} image lacks inputs:{''.join(missing)}")


def _unpack_own(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory() as temporary:
        shutil.unpack_archive(wheels.build_own(Path(temporary)), folder, "zip")
    shutil.copy(manifest.__file__, folder)


def _pins(build: Build) -> dict[str, object]:
    """The head of the image's manifest. The models' licences are as their publishers state them."""
    stand_in = build.profile == "stand-in"
    checkpoint = Selection(build.inputs / "checkpoint", stand_in, named=True).expected()
    origin = f"{PINS.checkpoint.repository}@{PINS.checkpoint.revision}"
    laya = f"{PINS.laya.repository}@{PINS.laya.commit}"
    if stand_in:
        origin, laya = checkpoint.name, f"wheel {STAND_IN_LAYA.version}@sha256:{STAND_IN_LAYA.sha256}"
    embedder = f"{PINS.embedder.repository}@{PINS.embedder.revision}"
    multilingual = f"{PINS.multilingual.repository}@{PINS.multilingual.revision}, converted to int8"
    return {
        "profile": build.profile,
        "base": {"name": build.base, "id": base.load(build.base, build.inputs)},
        "laya": laya,
        "checkpoint": {"source": origin, "licence": "Apache-2.0", "files": checkpoint.files},
        "embedder": {"source": embedder, "licence": "Apache-2.0", "files": PINS.embedder.files},
        "multilingual": {"source": multilingual, "licence": "Apache-2.0", "files": PINS.multilingual.converted},
    }


def _licences(folder: Path) -> dict[str, str]:
    """Of each package that goes into the image."""
    packages = {}
    for wheel in sorted(folder.glob("*/*.whl")):
        with zipfile.ZipFile(wheel) as archive:
            [info] = (path for path in zipfile.Path(archive).iterdir() if path.name.endswith(".dist-info"))
            package = PathDistribution(info).metadata
        if package["Name"] != "pip":
            packages[f"{package['Name']}=={package['Version']}"] = manifest.licence(package)
    return packages
