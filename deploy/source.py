"""The files that a worker is built from."""

import hashlib
import json
import shutil
import tomllib
from pathlib import Path

from deploy import ROOT

# Hatch would otherwise take a .gitignore from a folder further up.
_PACKAGE = ("pi-extension", "appliance", "deploy", "Containerfile", "pyproject.toml", ".gitignore", "CHANGELOG.md")


def version() -> str:
    return str(tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"])


def digest() -> str:
    """Names the worker's code and locks. pi-extension/installed.ts computes the same, to notice an outdated worker."""
    paths = (path for folder in ("appliance/pi_session_memory", "deploy/locks") for path in (ROOT / folder).rglob("*"))
    names = sorted(path.relative_to(ROOT).as_posix() for path in paths if path.is_file())
    total = hashlib.sha256()
    for name in names:
        if "/." not in name and "/__pycache__/" not in name:
            total.update(f"{name}\0".encode() + (ROOT / name).read_bytes())
    return total.hexdigest()


def copy_package(folder: Path) -> Path:
    """Make `folder` a Pi package: the extension, and all that `/memory setup` needs."""
    folder.mkdir(parents=True)
    for name in _PACKAGE:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder)
    manifest = json.loads((ROOT / "package.json").read_bytes())
    del manifest["devDependencies"]
    (folder / "package.json").write_text(json.dumps(manifest, indent="\t") + "\n", "utf-8")
    return folder
