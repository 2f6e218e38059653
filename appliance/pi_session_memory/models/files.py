"""Finding, fetching and checking a pinned model's files."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from pi_session_memory.errors import ModelError
from pi_session_memory.models.pins import Model


class UnavailableError(ModelError):
    """A model cannot be had here, as against one that is here and refused."""


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check(folder: Path, files: Mapping[str, str], mend: str = "setup") -> Path:
    """Return `folder` once each of `files` in it has its hash. `mend` is the command that puts them there."""
    for name, expected in files.items():
        path = folder / name
        if not path.is_file():
            raise ModelError(f"{path} is missing; run `pi-session-memory {mend}`")
        if sha256(path) != expected:
            raise ModelError(f"{path} does not match its pinned SHA-256; run `pi-session-memory {mend}`")
    return folder


def snapshot(model: Model) -> Path:
    """Where the Hugging Face cache keeps `model`, fetched or not. Never uses the network."""
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE, f"models--{model.repository.replace('/', '--')}", "snapshots", model.revision)


def fetch(model: Model, mend: str = "setup") -> Path:
    """Download the files of `model` that the cache lacks or holds damaged, and return its checked folder."""
    folder = snapshot(model)
    for name, expected in model.files.items():
        path = folder / name
        if path.is_file() and sha256(path) == expected:
            continue
        from huggingface_hub import hf_hub_download

        try:
            hf_hub_download(model.repository, name, revision=model.revision, force_download=path.is_file())
        except Exception as error:  # the hub's failures share no base class
            raise UnavailableError(f"cannot fetch {name} of {model.repository} ({type(error).__name__})") from error
        check(folder, {name: expected}, mend)
    return folder
