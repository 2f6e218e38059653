"""The release profile's code, where its inputs are out of reach.

A copy of the checkout gets pins that name a local git repository and the stand-in's files. `verify_laya` then runs
there, on a base that is laid out like the official one, and so does `/memory setup appliance`. This says nothing about
the real pins, and the images that it makes are removed.
"""

import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from deploy import ROOT, base, inputs, models
from deploy.shell import attempt, run, say
from pi_session_memory.models.pins import PINS
from pi_session_memory.notes.gates.judge import KEEP_UNTRUSTED
from verify.checks import official_base
from verify.checks.install import commit_all, copy_checkout
from verify.checks.report import Report
from verify.checks.weights import SITE
from verify.harness import container, example
from verify.harness.pi import Pi
from verify.harness.provider import Provider
from verify.harness.setup import set_up

TAG = "localhost/pi-session-memory:release-path-rehearsal"


def check(report: Report, scratch: Path, stand_in: inputs.Build) -> None:
    if stand_in.base == base.MMDEBSTRAP:
        stand_in = replace(stand_in, base=official_base.make(scratch / "base"))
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
    _repin(copy, commit_all(upstream), checkpoint.files, stand_in.base)

    # What both profiles share is taken over, to spare the downloads and the fit.
    shutil.copytree(stand_in.inputs, gathered)
    for own in ("laya", "checkpoint"):
        shutil.rmtree(gathered / own)
    (gathered / "profile").write_text("release", "utf-8")
    options = [f"--tag={TAG}", f"--inputs={gathered}"]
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
        run("podman", "rmi", TAG)
        _set_up_with_keep_untrusted(report, copy, gathered, scratch / "home")
        unfit = attempt(sys.executable, "-m", "verify", "weights", f"--tag={TAG}", cwd=copy, env=env)
        report.refuses(
            unfit, "  verify_weights, and so verify_laya, fails on it", naming="FAIL `doctor` passes, with a"
        )
    finally:
        attempt("podman", "rmi", TAG)


def _set_up_with_keep_untrusted(report: Report, checkout: Path, gathered: Path, home: Path) -> None:
    """The real weights may not earn `keep` its trust. Here the stored readouts are changed to say so."""
    for path in gathered.glob("home/readouts/*.json"):
        calibration = json.loads(path.read_bytes())
        calibration["readouts"]["keep"]["trusted"] = False
        path.write_text(json.dumps(calibration), "utf-8")
    options = replace(container.pi_options(TAG, home), memory=False, extensions=[checkout / "pi-extension/index.ts"])
    with Provider() as provider, Pi(provider, options) as pi:
        gathered.rename(pi.agent_folder / "pi-session-memory" / "inputs")
        example.play(pi)
        ended = set_up(pi, "appliance")
        stated = ended.level == "info" and KEEP_UNTRUSTED in ended.message
        report.check(stated, "with `keep` not trusted, /memory setup appliance finishes and says so", ended.message)
        pi.compact()
        report.check(example.ANSWER in example.ask(pi).text, "  recall works, with no restart", pi.warnings)
        doctor = pi.command("/memory doctor")
        report.check(f"ok   image: {TAG}" in doctor and "FAIL" not in doctor, "  /memory doctor passes", doctor)
        (checkout / "deploy" / "locks" / "changed.txt").touch()
        pi.reload()
        named = "`/memory setup appliance` replaces it" in pi.command("/memory status")
        report.check(named, "  after an update, the image is named as outdated", pi.warnings)


def _repin(checkout: Path, commit: str, files: dict[str, str], base_image: str) -> None:
    path = checkout / "appliance/pi_session_memory/models/pins.toml"
    text = path.read_text("utf-8").replace(PINS.laya.commit, commit).replace(PINS.base_image, base_image)
    text = text.replace(PINS.checkpoint.repository, "rehearsal/stand-in")
    for name, digest in PINS.checkpoint.files.items():
        text = text.replace(digest, files[name])
    path.write_text(text, "utf-8")
