"""The release profile's code, where its inputs are out of reach.

A copy of the checkout gets pins that name a local git repository and the stand-in's files. `verify_laya` then runs
there. This says nothing about the real pins, and the image that it makes is removed.
"""

import os
import shutil
import sys
from pathlib import Path

from deploy import ROOT, inputs, models
from deploy.shell import attempt, say
from pi_session_memory.models.pins import PINS
from verify.checks.install import commit_all, copy_checkout
from verify.checks.report import Report
from verify.checks.weights import SITE
from verify.harness import container

TAG = "localhost/pi-session-memory:release-path-rehearsal"


def check(report: Report, scratch: Path, stand_in: inputs.Build) -> None:
    inputs.gather(stand_in)
    [wheel] = stand_in.inputs.glob("laya/*.whl")
    published, upstream, gathered = scratch / "published", scratch / "upstream", scratch / "inputs"
    shutil.unpack_archive(wheel, published, "zip")
    shutil.copytree(published / "laya", upstream / "laya")
    (upstream / "laya" / "rehearsal.py").write_text("# No published wheel has this module.\n", "utf-8")
    project = f'[project]\nname = "laya"\nversion = "{PINS.laya.version}"\nlicense = "Apache-2.0"\n'
    (upstream / "pyproject.toml").write_text(project, "utf-8")

    copy = copy_checkout(scratch / "checkout")
    (copy / "node_modules").symlink_to(ROOT / "node_modules")
    checkpoint = models.checked(stand_in.inputs / "checkpoint", stand_in=True)
    _repin(copy, commit_all(upstream), checkpoint.files)

    # What both profiles share is taken over, to spare the downloads and the fit.
    shutil.copytree(stand_in.inputs, gathered)
    for own in ("laya", "checkpoint"):
        shutil.rmtree(gathered / own)
    (gathered / "profile").write_text("release", "utf-8")
    options = [f"--{name}={value}" for name, value in {"tag": TAG, "base": stand_in.base, "inputs": gathered}.items()]
    options += [f"--laya-repository={upstream}", f"--checkpoint={checkpoint.folder}"]
    env = {**os.environ, "PYTHONPATH": str(copy / "appliance")}
    say(f"Rehearsing the release profile. Below, the pinned checkpoint is a {checkpoint.name}.")
    try:
        done = attempt(sys.executable, "-m", "verify", "laya", *options, cwd=copy, env=env, capture=False)
        report.check(done.returncode == 0, "verify_laya passes under the rehearsal's pins")
        swapped = container.inside(TAG, "doctor", options=[f"--volume={published}/laya:{SITE}/laya:ro,z"])
        report.refuses(swapped, "that image refuses even a listed wheel of Laya", naming="does not match Laya commit")
        real = attempt(sys.executable, "-m", "verify", "weights", f"--tag={TAG}", cwd=ROOT)
        report.refuses(real, "under the real pins, verify_weights fails on it", naming="FAIL model.safetensors")
    finally:
        attempt("podman", "rmi", TAG)


def _repin(checkout: Path, commit: str, files: dict[str, str]) -> None:
    path = checkout / "appliance/pi_session_memory/models/pins.toml"
    text = path.read_text("utf-8").replace(PINS.laya.commit, commit)
    text = text.replace(PINS.checkpoint.repository, "rehearsal/stand-in")
    for name, digest in PINS.checkpoint.files.items():
        text = text.replace(digest, files[name])
    path.write_text(text, "utf-8")
