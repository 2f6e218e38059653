"""Pi's agent folder: adding the extension to it, and saying in our config which worker to run."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from deploy import ROOT, source
from deploy.shell import Stop, attempt, say

ADD_TO_PI = ROOT / "deploy" / "add-to-pi.sh"
_EXTENSION = "pi-session-memory/extension"


def own_folder() -> Path:
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser().absolute() / "pi-session-memory"


def check_worker_choice(ours: Path) -> None:
    """Stop if Pi would not run the worker that we install. `ours` is the local worker's interpreter."""
    named = os.path.expanduser(os.environ.get("PI_SESSION_MEMORY_PYTHON", ""))  # noqa: PTH111
    if named and named != str(ours):
        if shutil.which(named) and attempt(named, "-P", "-c", "import pi_session_memory").returncode == 0:
            raise Stop("PI_SESSION_MEMORY_PYTHON is set, and outranks any worker that is installed; unset it first")
        print("PI_SESSION_MEMORY_PYTHON names a Python without this worker. Unset it, or each session will warn of it.")
    path = own_folder() / "config.json"
    if "worker" in _read(path):
        raise Stop(f'"worker" in {path} outranks any worker that is installed; remove it first')


def choose_worker(python: Path | None) -> None:
    """Have the extension run `python`, or else the image. Other keys of the config stay."""
    path = own_folder() / "config.json"
    config = _read(path)
    wanted = {key: value for key, value in config.items() if key != "python"}
    wanted |= {"python": str(python)} if python else {}
    if wanted != config:
        if "python" in config:
            print(f'"python" in {path} was {config["python"]}; the old file is {shutil.copy(path, f"{path}.bak")}')
        _write(path, wanted)


def check_extension() -> None:
    """Stop if Pi would not start once our extension is added."""
    if shutil.which("pi"):
        return _add_with_pi()
    say("pi is not on the PATH. Installing all the same, for the Pi that you get later.")
    for package in _read(own_folder().parent / "settings.json").get("packages", []):
        named = package["source"] if isinstance(package, dict) else package
        if named != _EXTENSION and Path(named).name.partition("@")[0].removesuffix(".git") == "pi-session-memory":
            raise Stop(
                f"Pi has another copy of session memory. Your notes and config stay when you run: pi remove {named}"
            )
    return None


def add_extension() -> None:
    """As a copy, so that the clone can go."""
    with tempfile.TemporaryDirectory() as folder:
        package = source.copy_package(Path(folder, "extension"))
        if shutil.which("pi"):
            return _add_with_pi(package)
        agent = own_folder().parent
        shutil.rmtree(agent / _EXTENSION, ignore_errors=True)
        shutil.copytree(package, agent / _EXTENSION)
    settings = _read(agent / "settings.json")
    if _EXTENSION not in (packages := settings.get("packages", [])):
        _write(agent / "settings.json", settings | {"packages": [*packages, _EXTENSION]})
    return None


def _add_with_pi(*package: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        env = {**os.environ, "PI_CODING_AGENT_DIR": str(own_folder().parent)}
        done = attempt("sh", ADD_TO_PI, *package, env=env, cwd=Path(folder))
    if done.returncode:
        raise Stop(done.stderr.strip())


def _read(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text("utf-8-sig").strip() or "{}") if path.exists() else {}
    except (OSError, ValueError) as error:
        raise Stop(f"cannot read {path} ({error}); mend it or move it away first") from None
    if not isinstance(content, dict):
        raise Stop(f"{path} is not a JSON object; mend it or move it away first")
    return content


def _write(path: Path, content: dict[str, Any]) -> None:
    """In place, since the file may be a link into the user's dotfiles."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")
