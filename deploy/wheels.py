"""The image's Python packages: the locked wheels, Laya, and our own."""

import hashlib
import json
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from deploy import LOCKS, ROOT, venvs
from deploy.shell import Stop, attempt, run, say
from pi_session_memory.models.files import sha256
from pi_session_memory.models.pins import Wheel

MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_GLIBC_MINORS = range(36, 16, -1)  # from bookworm's down to manylinux2014's


def download(lock: Path, arch: str, folder: Path) -> list[str | Path]:
    """The pip command that fetches the wheels of `lock` for Linux on `arch`, whatever the host is."""
    tags = [f"manylinux_2_{minor}" for minor in _GLIBC_MINORS] + ["manylinux2014"]
    target = ["--python-version=3.11", *(f"--platform={tag}_{MACHINES[arch]}" for tag in tags)]
    exact = ["--only-binary=:all:", "--no-deps", "--require-hashes"]
    return venvs.pip(sys.executable, "download", *target, *exact, f"--dest={folder}", "-r", lock)


def gather_locked(folder: Path, arch: str) -> None:
    locks = [LOCKS / "image.txt", LOCKS / "torch.txt"]
    wanted, gathered = f"# {arch}\n" + "".join(lock.read_text("utf-8") for lock in locks), folder / "requirements.txt"
    if not gathered.exists() or gathered.read_text("utf-8") != wanted:
        say(f"Downloading the locked wheels for {arch}")
        shutil.rmtree(folder, ignore_errors=True)
        run(*download(locks[0], arch, folder))
        venvs.get_cpu_torch(download(locks[1], arch, folder))
        gathered.write_text(wanted, "utf-8")
    for wheel in folder.glob("*.whl"):
        if f"--hash=sha256:{sha256(wheel)}" not in wanted:
            raise Stop(f"{wheel} does not match its locked SHA-256; delete {folder} to gather it again")


def gather_laya_wheel(folder: Path, wheel: Wheel) -> None:
    """A published Laya wheel, by its hash."""
    if wheel.sha256 not in map(sha256, folder.glob("*.whl")):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        _lock_laya(folder, wheel.version, wheel.sha256)
        run(*download(folder / "requirements.txt", "amd64", folder))


def gather_laya_commit(folder: Path, repository: str, commit: str) -> None:
    """A wheel built from exactly `commit`, and code.json, which holds the hashes of its files as git has them."""
    record, lock = folder / "code.json", folder / "requirements.txt"
    built = record.exists() and json.loads(record.read_bytes())["commit"] == commit
    if built and any(sha256(wheel) in lock.read_text("utf-8") for wheel in folder.glob("*.whl")):
        return
    shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory() as temporary:
        source = Path(temporary)
        _check_out(repository, commit, source)
        hashes = {path.relative_to(source).as_posix(): sha256(path) for path in source.glob("laya/**/*.py")}
        build = venvs.pip(sys.executable, "wheel", "--no-deps", "--no-build-isolation", f"--wheel-dir={folder}", source)
        run(*build, env={**os.environ, "SOURCE_DATE_EPOCH": run("git", "log", "-1", "--format=%ct", cwd=source)})
    [wheel] = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".py"))
        files = {name: hashlib.sha256(archive.read(name)).hexdigest() for name in names}
    if strays := [name for name in files if hashes.get(name) != files[name]]:
        raise Stop(f"{strays[0]} in Laya's wheel is not the file of commit {commit}")
    _lock_laya(folder, wheel.name.split("-")[1], sha256(wheel))
    record.write_text(json.dumps({"commit": commit, "files": files}, indent=2), "utf-8")


def _check_out(repository: str, commit: str, folder: Path) -> None:
    say(f"Fetching Laya {commit} from {repository}")
    source = str(Path(repository).resolve()) if Path(repository).exists() else repository
    git = ["git", "-c", "core.autocrlf=false", "-c", "fetch.fsckObjects=true"]
    run(*git, "init", cwd=folder)
    env = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
    if attempt(*git, "fetch", "--depth=1", "--", source, commit, cwd=folder, env=env, timeout=600).returncode:
        raise Stop(f"cannot fetch Laya's commit {commit} from {repository}; name a clone with --laya-repository")
    run(*git, "checkout", "FETCH_HEAD", cwd=folder)
    if (found := run(*git, "rev-parse", "HEAD", cwd=folder)) != commit:
        raise Stop(f"{repository} gave commit {found}, not the pinned {commit}")


def _lock_laya(folder: Path, version: str, digest: str) -> None:
    (folder / "requirements.txt").write_text(f"laya=={version} --hash=sha256:{digest}\n", "utf-8")


def build_own(folder: Path) -> Path:
    """Our wheel, built with no network."""
    run(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}", cwd=ROOT)
    [wheel] = folder.glob("*.whl")
    return wheel
