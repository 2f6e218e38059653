"""The local worker. Each is built in a folder of its own under `workers`, and the link `venv` names the one in use."""

import json
import shutil
import tempfile
from pathlib import Path

from deploy import ROOT, host, source, venvs
from deploy.agent import own_folder
from deploy.shell import Stop, attempt, say


def python() -> Path:
    return own_folder() / "venv" / "bin" / "python"


def install(*, laya: bool, languages: bool = False) -> bool:
    """Whether the new worker has its models. One that falls short never replaces another."""
    host.check_wheels()
    workers, first = own_folder() / "workers", not python().exists()
    record = {"worker": "laya" if laya else "recall", "source": source.digest()}
    if languages and not first and record == _record():
        if not _set_up(python(), languages=True):
            raise Stop("The models could not be set up.")
        return True
    workers.mkdir(parents=True, exist_ok=True)
    _sweep(workers)
    try:
        folder = Path(tempfile.mkdtemp(prefix="", dir=workers))
        say("Installing the worker's packages")
        new = venvs.create(folder)
        venvs.install(new, "--no-cache-dir", ROOT, show=True)  # a cache would add a quarter to its size
        if laya:
            _add_laya(new, optional=first)
        whole = _set_up(new, languages=languages)
        if whole:
            _check(new)
        elif not first:
            raise Stop("The models could not be set up.")
        (folder / "installed.json").write_text(json.dumps(record), "utf-8")
        _link(folder)
        return whole
    finally:
        _sweep(workers)


def _record() -> object:
    try:
        return json.loads((own_folder() / "venv" / "installed.json").read_bytes())
    except (OSError, ValueError):
        return None


def _set_up(worker: Path, *, languages: bool) -> bool:
    say("Fetching and checking the models")
    command: list[str | Path] = [worker, "-P", "-m", "pi_session_memory", "setup", *["--languages"] * languages]
    return attempt(*command, capture=False).returncode == 0


def _add_laya(new: Path, *, optional: bool) -> None:
    say("Installing Laya, and torch for the CPU")
    try:
        venvs.install_torch(new)
        venvs.install(new, f"{ROOT}[laya]", show=True)
    except Stop as error:
        if not optional:
            raise
        print(f"{error}\nGoing on without Laya: recall works, and notes follow the gates' defaults.")


def _check(new: Path) -> None:
    say("Trying the new worker")
    done = attempt(new, "-P", "-m", "pi_session_memory", "doctor")
    if done.returncode:
        raise Stop(f"`doctor` fails in the new worker:\n{done.stdout}{done.stderr[-500:]}".strip())


def _link(folder: Path) -> None:
    """One rename, so that at every moment `venv` is a whole worker."""
    link, fresh = own_folder() / "venv", folder.with_name("link")
    fresh.symlink_to(folder.relative_to(own_folder()))
    if link.is_dir() and not link.is_symlink():
        link.rename(folder.with_name("replaced"))
    fresh.replace(link)


def _sweep(workers: Path) -> None:
    """Remove all but the worker in use: the one that it replaced, and any that was left half built."""
    (workers / "link").unlink(missing_ok=True)
    for folder in workers.iterdir():
        if folder.resolve() != (own_folder() / "venv").resolve():
            shutil.rmtree(folder, ignore_errors=True)
