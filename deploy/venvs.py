"""Virtual environments. This runs before anything is installed, so it needs only the standard library."""

import hashlib
import sys
import tomllib
import venv
from pathlib import Path

from deploy import LOCKS, ROOT, host
from deploy.shell import attempt, relay, run, say

TORCH = "torch==2.13.0"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def create(folder: Path) -> Path:
    """The interpreter of the environment in `folder`, which is made unless it is there and runs."""
    python = folder / "bin" / "python"
    if not python.exists() or not (folder / "bin" / "pip").exists():
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
    return python


def pip(python: str | Path, *args: str | Path) -> list[str | Path]:
    return [python, "-m", "pip", "--no-input", "--disable-pip-version-check", *args]


def install(python: Path, *args: str | Path, show: bool = False) -> None:
    """Install at the versions that the project is tested with."""
    # Not compiling saves most of the time: Python compiles the few modules that we import, once.
    options = ["--no-compile", "--only-binary=:all:", f"--constraint={LOCKS / 'dev.txt'}"]
    relay(*pip(python, "install", *options, *args), showing=("Downloading", "Installing collected") if show else ())


def get_cpu_torch(command: list[str | Path]) -> None:
    """Run a pip command that asks for a `+cpu` build alone: where pip's settings offer none, at PyTorch's index."""
    if attempt(*command).returncode:
        run(*command, "--index-url", CPU_INDEX)


def install_torch(python: Path) -> None:
    """Call this before installing the `laya` extra, which on Linux would take gigabytes of CUDA."""
    if sys.platform == "linux":
        get_cpu_torch(pip(python, "install", "--no-compile", "--no-deps", f"{TORCH}+cpu"))


def development(*, laya: bool) -> Path:
    """The interpreter of one of the two environments that all nox sessions share: with Laya and torch, or without."""
    host.check_wheels()
    folder = ROOT / ".nox" / ("with-laya" if laya else "without-laya")
    project = (ROOT / "pyproject.toml").read_text("utf-8")
    wanted = hashlib.sha256(f"{ROOT}{project}{(LOCKS / 'dev.txt').read_text('utf-8')}".encode()).hexdigest()
    python, stamp = create(folder), folder / "installed"
    if not stamp.exists() or stamp.read_text("utf-8") != wanted:
        say(f"Installing the project and its tools into {folder.relative_to(ROOT)}")
        if laya:
            install_torch(python)
        tools = tomllib.loads(project)["dependency-groups"]["dev"]
        install(python, "--editable", f"{ROOT}[laya]" if laya else ROOT, *tools)
        stamp.write_text(wanted, "utf-8")
    run(python, "-m", "deploy.node", capture=False, cwd=ROOT)
    return python


def swap(python: Path, requirement: str) -> None:
    """Put another version of one package into a development environment, until `development` is next asked for it."""
    (python.parent.parent / "installed").unlink()
    run(*pip(python, "install", "--no-deps", requirement))
