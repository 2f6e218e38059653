"""Which Laya checkpoint is selected, and whether its files are the ones that it may have."""

import hashlib
import os
from pathlib import Path

import msgspec

from pi_session_memory.errors import ModelError
from pi_session_memory.models.files import check, snapshot
from pi_session_memory.models.home import home
from pi_session_memory.models.pins import PINS

WEIGHTS = "model.safetensors"
MANIFEST = "stand-in.json"


class Manifest(msgspec.Struct, frozen=True):
    """What a stand-in is checked against, in place of the pins."""

    encoder: str
    files: dict[str, str]


class Checkpoint(msgspec.Struct, frozen=True):
    folder: Path
    name: str
    files: dict[str, str]

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self.files, order="sorted")).hexdigest()

    @property
    def label(self) -> str:
        return f"{self.name} ({self.digest[:8]})"


class Selection(msgspec.Struct, frozen=True):
    """What the environment asks for, present or not."""

    folder: Path
    stand_in: bool
    named: bool

    @property
    def is_present(self) -> bool:
        return (self.folder / WEIGHTS).exists()

    def expected(self) -> Checkpoint:
        """What the folder has to hold. Hashes nothing."""
        if not self.stand_in:
            pinned = PINS.checkpoint
            return Checkpoint(self.folder, f"{pinned.repository} at {pinned.revision[:8]}", pinned.files)
        path = self.folder / MANIFEST
        try:
            manifest = msgspec.json.decode(path.read_bytes(), type=Manifest)
        except (OSError, ValueError) as error:
            raise ModelError(f"{path} is missing or damaged; run `pi-session-memory setup`") from error
        if manifest.files.keys() != PINS.checkpoint.files.keys():
            raise ModelError(f"{path} does not list a checkpoint's files; run `pi-session-memory setup`")
        return Checkpoint(self.folder, f"stand-in over {manifest.encoder}, not Laya's weights", manifest.files)


def selected() -> Selection:
    stand_in = os.environ.get("PI_SESSION_MEMORY_STAND_IN") == "1"
    if named := os.environ.get("PI_SESSION_MEMORY_LAYA_CHECKPOINT"):
        return Selection(Path(named).expanduser(), stand_in, named=True)
    return Selection(home() / "stand-in" if stand_in else snapshot(PINS.checkpoint), stand_in, named=False)


def check_checkpoint(selection: Selection | None = None, *, weights: bool = True) -> Checkpoint:
    """The selected checkpoint, once each file has its hash. Leaving out the weights makes this quick."""
    checkpoint = (selection or selected()).expected()
    check(checkpoint.folder, {name: digest for name, digest in checkpoint.files.items() if weights or name != WEIGHTS})
    return checkpoint
