"""The image's models: the embedders, a checkpoint, and the readouts that are fitted for it."""

import shutil
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from huggingface_hub.constants import HF_HUB_CACHE

from deploy.image import HARDENED, INSIDE
from deploy.shell import Stop, run, say
from pi_session_memory.errors import ModelError
from pi_session_memory.models.checkpoint import MANIFEST, Checkpoint, Selection, check_checkpoint
from pi_session_memory.models.embedder import embedder_folder
from pi_session_memory.models.files import check, fetch, snapshot
from pi_session_memory.models.pins import PINS

EMBEDDER, MULTILINGUAL = ("hub" / snapshot(pin).relative_to(HF_HUB_CACHE) for pin in (PINS.embedder, PINS.multilingual))


def gather_embedders(inputs: Path) -> None:
    """Only the files that a worker loads."""
    try:
        check(inputs / EMBEDDER, PINS.embedder.files)
        check(inputs / MULTILINGUAL, PINS.multilingual.converted)
    except ModelError:
        english, multilingual = fetch(PINS.embedder), embedder_folder("multilingual", download=True)
        shutil.rmtree(inputs / "hub", ignore_errors=True)
        _copy(english, PINS.embedder.files, inputs / EMBEDDER)
        _copy(multilingual, PINS.multilingual.converted, inputs / MULTILINGUAL)


def gather_checkpoint(inputs: Path, given: Path | None, *, stand_in: bool) -> None:
    """Take the user's folder, or keep the one that is gathered, or fetch. `fit` builds a stand-in that is missing."""
    folder, held = inputs / "checkpoint", None
    with suppress(ModelError):
        held = checked(folder, stand_in=stand_in)
    if held and not given:
        return
    if stand_in and not given:
        fetch(PINS.stand_in_encoder)
        shutil.rmtree(folder, ignore_errors=True)
        return
    try:
        wanted = checked(given or fetch(PINS.checkpoint), stand_in=stand_in)
    except ModelError as error:
        cause, pinned = str(error).partition("; run")[0], PINS.checkpoint
        whole = "a stand-in" if stand_in else f"{pinned.repository} at {pinned.revision}"
        raise Stop(f"{cause}; name a folder that holds {whole} with --checkpoint") from None
    if not held or held.digest != wanted.digest:
        shutil.rmtree(folder, ignore_errors=True)
        _copy(wanted.folder, [*wanted.files, *[MANIFEST] * stand_in], folder)


def checked(folder: Path, *, stand_in: bool) -> Checkpoint:
    return check_checkpoint(Selection(folder, stand_in, named=True))


def fit(inputs: Path, runtime: str, env: Mapping[str, str]) -> None:
    """Run `setup` in the image's `runtime` stage, so that the host needs no torch. Current readouts are kept."""
    say("Checking the gates' readouts, and fitting them if they are missing; that takes minutes")
    (inputs / "home").mkdir(exist_ok=True)
    mounts = {name: inputs / name for name in ("app", "hub", "checkpoint", "home")}
    options = [f"--env={name}={value}" for name, value in env.items()]
    if building := not mounts["checkpoint"].exists():
        del mounts["checkpoint"]
        mounts["hub"] = Path(HF_HUB_CACHE).resolve()
        options.append("--env=PI_SESSION_MEMORY_LAYA_CHECKPOINT=")
    options += [f"--volume={path}:{INSIDE}/{name}:{'rw' if name == 'home' else 'ro'}" for name, path in mounts.items()]
    # SELinux would otherwise need the user's folders relabelled. A terminal shows progress.
    options += ["--security-opt=label=disable", *["--tty"] * sys.stderr.isatty()]
    run("podman", *(word for word in HARDENED if word != "-i"), *options, runtime, "setup", capture=False)
    if building:
        (inputs / "home" / "stand-in").rename(inputs / "checkpoint")


def _copy(source: Path, names: Iterable[str], folder: Path) -> None:
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, folder / name)
