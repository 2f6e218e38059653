"""One folder that holds all that an offline machine needs."""

import shlex
import shutil
from pathlib import Path

from deploy import ROOT, source
from deploy.agent import ADD_TO_PI
from deploy.image import DEFAULT_IMAGE, inspect
from deploy.shell import Stop, run, say
from pi_session_memory.models.files import sha256


def write(image: str, folder: Path) -> Path:
    if (folder / "image.env").exists():
        shutil.rmtree(folder)
    elif folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise Stop(f"{folder} is neither empty nor a bundle; name another with --output")
    folder.mkdir(parents=True, exist_ok=True)
    facts = inspect(image)
    variables = {"IMAGE": image, "ID": facts.id, "ARCH": facts.architecture, "DEFAULT": DEFAULT_IMAGE}
    lines = (f"{name}={shlex.quote(value)}\n" for name, value in variables.items())
    (folder / "image.env").write_text("".join(lines), "utf-8")
    say(f"Saving {image}")
    run("podman", "save", "--format=docker-archive", f"--output={folder / 'image.tar'}", image)
    source.copy_package(folder / "extension")
    for script in (ROOT / "deploy" / "install.sh", ADD_TO_PI):
        shutil.copy(script, folder)
    write_sums(folder)
    return folder


def write_sums(folder: Path) -> None:
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != "SHA256SUMS")
    lines = [f"{sha256(path)}  {path.relative_to(folder)}\n" for path in files]
    (folder / "SHA256SUMS").write_text("".join(lines), "utf-8")
