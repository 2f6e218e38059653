"""Putting the extension and a worker into the user's own Pi."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from deploy import ROOT, node, venvs
from deploy.shell import Stop, attempt, say

ADD_TO_PI = ROOT / "deploy" / "add-to-pi.sh"


def own_folder() -> Path:
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser().absolute() / "pi-session-memory"


def copy_extension(folder: Path) -> Path:
    """Make `folder` a Pi package that holds the extension alone."""
    shutil.copytree(ROOT / "pi-extension", folder / "pi-extension")
    manifest = json.loads((ROOT / "package.json").read_bytes())
    del manifest["devDependencies"]
    (folder / "package.json").write_text(json.dumps(manifest, indent="\t") + "\n", "utf-8")
    if (ROOT / "CHANGELOG.md").exists():
        shutil.copy(ROOT / "CHANGELOG.md", folder)
    return folder


def check_pi() -> None:
    """Stop, before anything slow, if Pi would not start or would not run the worker that we install."""
    if not shutil.which("pi"):
        say("pi is not on the PATH. Installing all the same, for the Pi that you get later.")
    _add_to_pi()
    if os.environ.get("PI_SESSION_MEMORY_PYTHON"):
        raise Stop("PI_SESSION_MEMORY_PYTHON is set, and outranks any worker that is installed; unset it first")
    if "worker" in _read_config():
        raise Stop(f'"worker" in {own_folder() / "config.json"} outranks any worker that is installed; remove it first')


def local_worker(*, laya: bool) -> Path:
    """The interpreter of an environment that holds the package."""
    say(f"Installing the worker into {own_folder() / 'venv'}")
    python = venvs.create(own_folder() / "venv")
    venvs.install(python, ROOT)  # pip replaces a package from a folder even at the same version
    if laya:
        say("Installing Laya and torch for the CPU")
        try:
            venvs.install_torch(python)
            venvs.install(python, f"{ROOT}[laya]")
        except Stop as error:
            say(f"{error}\nGoing on without Laya: recall works, and notes follow the gates' defaults.")
    return python


def set_up(python: Path) -> None:
    """Last, since it is slow and needs the network: without it the worker still recalls, on BM25."""
    command = python.with_name("pi-session-memory")
    if attempt(command, "setup", capture=False).returncode:
        raise Stop(f"The extension and the worker are installed, but not the models. To go on, run: {command} setup")
    say(f"The command line is {command}")


def connect(python: Path | None) -> None:
    """Install the extension, and have it run `python`, or else the image. Other keys of the config stay."""
    with tempfile.TemporaryDirectory() as folder:
        _add_to_pi(copy_extension(Path(folder, "extension")))
    path, config = own_folder() / "config.json", _read_config()
    wanted = {key: value for key, value in config.items() if key != "python"}
    wanted |= {"python": str(python)} if python else {}
    if wanted != config:
        if "python" in config:
            say(f'"python" in {path} was {config["python"]}; the old file is {shutil.copy(path, f"{path}.bak")}')
        path.write_text(json.dumps(wanted, indent=2, ensure_ascii=False) + "\n", "utf-8")


def _add_to_pi(*extension: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = os.pathsep.join([os.environ["PATH"], str(node.write_commands(Path(folder)))])
        env = {**os.environ, "PATH": path, "PI_CODING_AGENT_DIR": str(own_folder().parent)}
        done = attempt("sh", ADD_TO_PI, *extension, env=env, cwd=Path(folder))
    if done.returncode:
        raise Stop(done.stderr.strip())


def _read_config() -> dict[str, object]:
    path = own_folder() / "config.json"
    try:
        config = json.loads(path.read_text("utf-8-sig").strip() or "{}") if path.exists() else {}
    except (OSError, ValueError) as error:
        raise Stop(f"cannot read {path} ({error}); mend it or move it away first") from None
    if not isinstance(config, dict):
        raise Stop(f"{path} is not a JSON object; mend it or move it away first")
    return config
