"""Whether the Laya code that would be imported is code that we accept. Imports none of it."""

import base64
import os
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

import msgspec

from pi_session_memory.errors import ModelError
from pi_session_memory.models.files import sha256
from pi_session_memory.models.pins import PINS

INSTALL = "`/memory setup laya`"
_IMPORTABLE = (".py", ".pyc", ".so")


class _Record(msgspec.Struct):
    commit: str
    files: dict[str, str]


class _Commit(msgspec.Struct):
    commit_id: str = ""


class _Origin(msgspec.Struct):
    """An installer's direct_url.json."""

    vcs_info: _Commit = msgspec.field(default_factory=_Commit)


def laya_is_installed() -> bool:
    return all(find_spec(name) for name in ("laya", "torch"))


def check_laya_code() -> str:
    """Name the installed Laya code, once its modules are exactly those of the pinned commit or of a listed wheel."""
    spec = find_spec("laya")
    if spec is None or spec.origin is None:
        raise ModelError(f"Laya is not installed; run {INSTALL}")
    site = Path(spec.origin).parent.parent
    found = {
        path.relative_to(site).as_posix(): sha256(path)
        for path in (site / "laya").rglob("*")
        if path.suffix in _IMPORTABLE and path.parent.name != "__pycache__"
    }
    differences = {
        name: sorted(file for file in found.keys() | files.keys() if found.get(file) != files.get(file))
        for name, files in _accepted(site).items()
    }
    nearest = min(differences, key=lambda name: len(differences[name]))
    if differences[nearest]:
        raise ModelError(f"{site / differences[nearest][0]} does not match {nearest}; install again")
    return nearest


def _accepted(site: Path) -> dict[str, dict[str, str]]:
    commit = f"Laya commit {PINS.laya.commit[:8]}"
    if named := os.environ.get("PI_SESSION_MEMORY_LAYA_CODE"):
        return {commit: _recorded(Path(named))}
    if files := _installed_from_commit(site):
        return {commit: files}
    return {f"Laya {wheel.version}": wheel.files for wheel in PINS.laya.wheels}


def _recorded(path: Path) -> dict[str, str]:
    try:
        record = msgspec.json.decode(path.read_bytes(), type=_Record)
    except (OSError, ValueError) as error:
        raise ModelError(f"{path} is missing or is no record of Laya's code; install again") from error
    if record.commit != PINS.laya.commit:
        raise ModelError(f"{path} records commit {record.commit[:8]}, not the pinned {PINS.laya.commit[:8]}")
    return record.files


def _installed_from_commit(site: Path) -> dict[str, str]:
    """The hashes that pip noted, if it says that it checked out the pinned commit."""
    for installed in distributions(name="laya", path=[str(site)]):
        origin = msgspec.json.decode(installed.read_text("direct_url.json") or "{}", type=_Origin)
        if origin.vcs_info.commit_id == PINS.laya.commit:
            return {
                file.as_posix(): base64.urlsafe_b64decode(f"{file.hash.value}==").hex()
                for file in installed.files or []
                if file.hash and file.parts[0] == "laya" and file.suffix == ".py"
            }
    return {}
