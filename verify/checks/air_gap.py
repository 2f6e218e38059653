"""The bundle's far side: an empty rootless store, in a network namespace that has only loopback."""

import json
import os
import pwd
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

from deploy import bundle, node
from deploy.shell import Stop, attempt, run
from verify.checks import isolation, projection
from verify.checks.report import Report
from verify.harness import container
from verify.harness.pi import home_variables


def enter(*argv: str | Path) -> int:
    """Run `python -m verify ARGV` in a new network namespace."""
    script = 'ip link set lo up && exec "$@"'
    command: list[str | Path] = ["unshare", "--net", "sh", "-c", script, "sh", sys.executable, "-m", "verify", *argv]
    return attempt(*command, capture=False).returncode


def account(user: str | None) -> pwd.struct_passwd:
    if sys.platform != "linux" or os.getuid() != 0:
        raise Stop("this check makes a network namespace, so it needs root on Linux")
    try:
        return pwd.getpwnam(user or "")
    except KeyError:
        raise Stop("name a user with a range in /etc/subuid, for rootless podman, with --user") from None


def check(report: Report, image: str, folder: Path, user: pwd.struct_passwd) -> None:
    """`folder` holds the bundle, which this damages on purpose, and takes the store."""
    carried, home = folder / "bundle", folder / "home"
    interfaces = [name for _, name in socket.if_nameindex()]
    report.check(interfaces == ["lo"], "the only interface is loopback", interfaces)
    os.environ["PATH"] = f"{node.write_commands(folder / 'commands')}{os.pathsep}{os.environ['PATH']}"
    env = home_variables(home)

    def install(driver: str = "overlay") -> subprocess.CompletedProcess[str]:
        os.environ.update(_rootless_podman(folder / driver, driver, user))
        return attempt("sh", carried / "install.sh", env={**os.environ, **env})

    try:
        report.refuses(install("vfs"), "the vfs driver is refused", naming="vfs")
        for name in ("image.tar", "extension/pi-extension/index.ts"):
            flip(carried / name)
            report.refuses(install(), f"one flipped byte in {name} is refused by name", naming=name)
            flip(carried / name)
        info = json.loads(run("podman", "info", "--format=json"))
        report.check(info["host"]["security"]["rootless"], f"podman runs rootless, as {user.pw_name}")
        report.check(info["store"]["imageStore"]["number"] == 0, "its store is empty")

        report.succeeds(install(), "the bundle installs, and `doctor` passes in the image", saying="Installed. Start")
        with (carried / "image.env").open("a", encoding="utf-8") as variables:
            variables.write("ARCH=riscv64\n")
        bundle.write_sums(carried)
        report.refuses(install(), "a bundle for another architecture is refused", naming="riscv64")
        shutil.rmtree(carried)  # as when the stick is pulled

        projection.check(report, image, home, installed=True)
        isolation.check_traces(report, image, folder)
        isolation.check_orphans(report, image, folder)
    finally:
        for pid_file in folder.glob("*/run/libpod/tmp/pause.pid"):  # rootless podman keeps its namespace alive
            os.kill(int(pid_file.read_text("utf-8")), signal.SIGKILL)


def flip(path: Path) -> None:
    with path.open("r+b") as file:
        middle = path.stat().st_size // 2
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, middle)[0] ^ 1]), middle)


def _rootless_podman(home: Path, driver: str, user: pwd.struct_passwd) -> dict[str, str]:
    """A PATH whose podman runs as `user`, with a store of its own in `home`."""
    if not home.exists():
        (home / "run").mkdir(parents=True)
        for path in (home, home / "run"):
            os.chown(path, user.pw_uid, user.pw_gid)
    become = ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
    variables = {
        "PATH": os.defpath + ":/usr/sbin",
        "HOME": home,
        "XDG_RUNTIME_DIR": home / "run",
        "STORAGE_DRIVER": driver,
    }
    argv = [*become, "env", "-i", *(f"{name}={value}" for name, value in variables.items()), "podman"]
    return container.write_podman(home / "bin", f'cd / && exec {shlex.join(argv)} "$@"')
