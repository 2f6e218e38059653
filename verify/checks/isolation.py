"""What a container can reach, and what it leaves behind."""

import json
import os
import re
import shutil
import time
import uuid
from contextlib import suppress
from pathlib import Path

from deploy.image import HARDENED, inspect
from deploy.shell import attempt, run, say
from verify.checks.report import Report
from verify.harness import container, example
from verify.harness.pi import Pi, PiError, until
from verify.harness.provider import Provider

MAX_BYTES = 2_300_000_000
GONE_SECONDS = 5.0
# Seconds from the extension's `podman run` to the kill: podman takes about 0.2 s to start, and Python as long again.
START_UP_KILLS = (0.0, 0.05, 0.1, 0.2, 0.5)
LOADED_KILLS = (0.0, 0.3, 1.0, 2.0, 4.0)

_PROBE = """
import json, os, shutil, socket
print(json.dumps({
    "uid": os.getuid(),
    "status": dict(line.split()[:2] for line in open("/proc/self/status") if len(line.split()) > 1),
    "interfaces": [name for _, name in socket.if_nameindex()],
    "read_only": bool(os.statvfs("/").f_flag & os.ST_RDONLY),
    "proxies": [name for name in os.environ if name.lower().endswith("_proxy")],
    "compilers": [name for name in ("cc", "gcc", "g++", "clang", "ld", "as") if shutil.which(name)],
}))
"""
_CACHES = "find / -xdev -type f ( -path */.cache/* -o -name *.deb -o -path /var/lib/apt/lists/*Packages* )"


def check_contents(report: Report, image: str) -> None:
    size = inspect(image).size
    report.check(size <= MAX_BYTES, f"the image is {size / 1e9:.2f} GB, of at most {MAX_BYTES / 1e9} GB")
    with_proxy = {**os.environ, "ftp_proxy": "http://127.0.0.1:9"}
    seen = json.loads(run("podman", *HARDENED, "--entrypoint=python", image, "-c", _PROBE, env=with_proxy))
    report.check(seen["uid"] != 0, "it runs as a user that is not root")
    report.check(seen["interfaces"] == ["lo"], "with loopback alone", seen["interfaces"])
    report.check(seen["read_only"], "on a read-only root")
    report.check(int(seen["status"]["CapBnd:"], 16) == 0, "with no capabilities")
    report.check(seen["status"]["NoNewPrivs:"] == "1", "and no new privileges")
    report.check(not seen["proxies"], "the host's proxy variables stay out", seen["proxies"])
    report.check(not seen["compilers"], "it holds no compiler", seen["compilers"])
    caches = container.inside(image, *_CACHES.split()[1:], options=["--entrypoint=find", "--user=0"]).stdout
    report.check(not caches, "and no package cache", caches[:500])


def check_traces(report: Report, image: str, scratch: Path) -> None:
    """A marker goes in with a prompt and comes out in a reply. On podman's side only the cache may then hold it."""
    store = json.loads(run("podman", "info", "--format=json"))
    if store["host"]["serviceIsRemote"]:
        return say("skipped: podman's storage is on another machine, so it is not searched for session text")
    marker, start, home = f"marker{uuid.uuid4().hex[:10]}", time.time() - 2, scratch / "traces"

    def holders() -> list[str]:
        enter = ["podman", "unshare"] if store["host"]["security"]["rootless"] else []
        roots = [store["store"]["graphRoot"], store["store"]["runRoot"], "/run/libpod", "/var/log"]
        changed = ["-type", "f", "-newermt", f"@{start:.0f}"]
        found = attempt(*enter, "find", *roots, *changed, "-exec", "grep", "-lsF", marker, "{}", "+").stdout.split()
        found = [path for path in found if not any(f"/volumes/{name}/" in path for name in container.volumes(home))]
        journal = shutil.which("journalctl") and marker in attempt("journalctl", f"--since=@{start:.0f}").stdout
        return found + ["the journal"] * bool(journal)

    with Provider() as provider, Pi(provider, container.pi_options(image, home)) as pi:
        pi.prompt(f"Always deploy to the host {marker} first.")
        pi.prompt("Go on.")
        pi.compact()
        until(lambda: marker in pi.command("/memory search deploy host"), "the worker to quote the marker")
        pi.new()
        until(lambda: marker in pi.command("/memory search deploy host"), "the cache to hold the marker")
        running = holders()
        _check_volume(report, image, pi)
    report.check(not running, "session text is nowhere else in podman's storage or logs while the worker runs", running)
    own = [str(path) for path in pi.agent_folder.glob("pi-session-memory/*.*") if marker.encode() in path.read_bytes()]
    report.check(not (after := holders() + own), "nor afterwards, nor in our diagnostics", after)

    logged = run("podman", "create", "--network=none", "--log-driver=k8s-file", "--entrypoint=cat", "-i", image)
    try:
        attempt("podman", "start", "-ai", logged, input=marker + "\n")
        report.check(holders(), "the same search does find it once a log driver is on")
    finally:
        run("podman", "rm", "-f", logged)


def _check_volume(report: Report, image: str, pi: Pi) -> None:
    (volume,) = container.volumes(pi.home)
    (seen,) = json.loads(run("podman", "inspect", container.started(pi.home)[-1]))
    mounts = [(mount["Type"], mount.get("Name"), mount["Destination"]) for mount in seen["Mounts"]]
    report.check(mounts == [("volume", volume, "/cache")], "the worker's one mount is the project's volume", mounts)
    report.check(
        seen["HostConfig"]["NetworkMode"] == "none", "and it has no network", seen["HostConfig"]["NetworkMode"]
    )

    def files() -> set[str]:
        options = [f"--volume={volume}:/cache", "--entrypoint=find"]
        return set(container.inside(image, "/cache", "-printf", "%y %U %m\\n", options=options).stdout.splitlines())

    report.check((held := files()) == {"d 65532 700", "f 65532 600"}, "the cache there is the worker's alone", held)
    pi.command("/memory clear")
    report.check((held := files()) == {"d 65532 700"}, "and /memory clear empties the volume", held)


def check_orphans(report: Report, image: str, scratch: Path) -> None:
    kills = [(delay, False) for delay in START_UP_KILLS] + [(delay, True) for delay in LOADED_KILLS]
    left = [leftover for n, kill in enumerate(kills) for leftover in _kill_pi(image, scratch / f"kill-{n}", *kill)]
    report.check(not left, f"{len(kills)} SIGKILLs of Pi leave no process or container after {GONE_SECONDS:g} s", left)


def _kill_pi(image: str, home: Path, delay: float, loaded: bool) -> list[str]:
    with Provider() as provider, Pi(provider, container.pi_options(image, home)) as pi:
        until(lambda: container.started(home), "Pi to start a container")
        if loaded:
            example.play(pi)  # each turn starts a formation pass, so Laya is loading or judging
            until(lambda: _leftovers(home), "the container to show")
        time.sleep(delay)
        pi.process.kill()
    with suppress(PiError):
        until(lambda: not _leftovers(home), seconds=GONE_SECONDS)
    left = _leftovers(home)
    attempt("podman", "rm", "-f", "-i", "-t", "0", *container.started(home))
    return left


def _leftovers(home: Path) -> list[str]:
    """podman's client and conmon carry the container's name in their arguments; all else dies with the container."""
    ours = re.compile("|".join(container.started(home)))
    listed = run("ps", "-ww", "-eo", "pid,args") + "\n" + run("podman", "ps", "-a", "--format={{.Names}} {{.State}}")
    return [line[:100] for line in listed.splitlines() if ours.search(line)]
