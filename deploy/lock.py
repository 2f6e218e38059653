"""Writes the lock files from pyproject.toml. Versions that are locked already stay, unless `--upgrade` is given."""

import sys
import tempfile
from pathlib import Path

from deploy import LOCKS, ROOT
from deploy.shell import run

HEADER = "# Written by `./nox -s lock`.\n"


def main(*options: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        excluded, dev, image = Path(folder, "excluded"), LOCKS / "dev.txt", LOCKS / "image.txt"
        excluded.write_text("torch\n", "utf-8")
        resolve = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", str(LOCKS / "torch-needs.in")]
        resolve += ["--extra=laya", f"--excludes={excluded}", "--python-version=3.11", "--only-binary=:all:"]
        resolve += ["--no-header", "--no-annotate", *options]
        run(*resolve, "--group=dev", "--universal", f"--output-file={dev}", cwd=ROOT)
        # Laya comes with the profile. A version's hashes cover every platform, so one lock serves amd64 and arm64.
        resolve += ["--group=installer", f"--constraints={dev}", "--no-emit-package=laya", "--generate-hashes"]
        run(*resolve, "--python-platform=x86_64-manylinux_2_36", f"--output-file={image}", cwd=ROOT)
    for lock in (dev, image):
        lock.write_text(HEADER + lock.read_text("utf-8"), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
