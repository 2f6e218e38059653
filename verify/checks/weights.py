"""The models and the Laya code in an image: against the checkout's pins, and against the image's own checks."""

import json
from collections.abc import Mapping

from deploy.image import HARDENED, INSIDE, LABEL, Profile, inspect
from deploy.inputs import ENV, STAND_IN_LAYA
from deploy.manifest import SEE_TEXT
from deploy.models import EMBEDDER, MULTILINGUAL
from deploy.shell import Stop, run
from pi_session_memory.models.checkpoint import MANIFEST, WEIGHTS
from pi_session_memory.models.conversion import TABLE
from pi_session_memory.models.pins import PINS
from verify.checks.report import Report
from verify.harness import container
from verify.harness.provider import Json

SITE = "/opt/venv/lib/python3.11/site-packages"
_FLIP_THEN_DOCTOR = """
import os, sys
file = os.open(sys.argv[1], os.O_RDWR)
middle = os.fstat(file).st_size // 2
os.pwrite(file, bytes([os.pread(file, 1, middle)[0] ^ 1]), middle)
os.execvp("python", ["python", "-m", "pi_session_memory", "doctor"])
"""


def check(report: Report, image: str, profile: Profile) -> None:
    labels = inspect(image).labels
    if (found := labels.get(LABEL + "profile")) != profile:
        raise Stop(f"{image} is not a {profile} image: its label says {found}")
    variables = dict(
        line.split("=", 1) for line in container.inside(image, options=["--entrypoint=env"]).stdout.splitlines()
    )
    chosen = {name: variables[name] for env in ENV.values() for name in env if variables.get(name)}
    report.check(chosen == ENV[profile], f"the image's variables select the {profile} profile alone", chosen)
    _compare(report, image, f"{INSIDE}/{EMBEDDER}", PINS.embedder.files, "the embedder's pin")
    _compare(report, image, f"{INSIDE}/{MULTILINGUAL}", PINS.multilingual.converted, "the multilingual embedder's pin")
    if profile == "release":
        _compare(report, image, f"{INSIDE}/checkpoint", PINS.checkpoint.files, "the checkpoint's pin")
        record = _read(image, "laya/code.json")
        report.check(record["commit"] == PINS.laya.commit, f"Laya is commit {PINS.laya.commit}", record["commit"])
        code, name = record["files"], "that commit"
    else:
        stated = _read(image, f"checkpoint/{MANIFEST}")["files"]
        _compare(report, image, f"{INSIDE}/checkpoint", stated, "the stand-in's manifest (not Laya's weights)")
        code, name = STAND_IN_LAYA.files, f"the {STAND_IN_LAYA.version} wheel (not the pinned commit)"
    modules = {
        f"laya/{file}": digest for file, digest in _hashes(image, f"{SITE}/laya").items() if file.endswith(".py")
    }
    odd = sorted({file for file, _ in modules.items() ^ code.items()})
    report.check(not odd, f"Laya's {len(modules)} modules are those of {name}", odd)

    manifest = _read(image, "manifest.json")
    listed = {f"{package['name']}=={package['version']}": package["licence"] for package in manifest["python"]}
    labelled = json.loads(labels[LABEL + "packages"])
    odd = [*(labelled.items() - listed.items()), *(name for name in listed if listed[name] == "not stated")]
    odd += [it["name"] for it in manifest["python"] if it["licence"] == SEE_TEXT and not it["texts"]]
    counts = f"{len(listed)} Python and {len(manifest['debian'])} Debian packages"
    report.check(listed and not odd, f"the manifest lists {counts}, as labelled and with licences", odd)
    report.check(not any("nvidia" in name or "cuda" in name for name in listed), "none of them is CUDA")
    report.succeeds(
        container.inside(image, "doctor"), "`doctor` passes, with a verdict of Laya's", saying="ok   verdict"
    )


def check_tampering(report: Report, image: str) -> None:
    """Each change is made in a container's own writable layer, which goes with it."""
    writable = ["--read-only=false", "--user=0", "--entrypoint=python"]
    models = (f"checkpoint/{WEIGHTS}", f"{EMBEDDER}/tokenizer.json", f"{MULTILINGUAL}/{TABLE}")
    for path in (f"{SITE}/laya/agent.py", *(f"{INSIDE}/{name}" for name in models)):
        done = container.inside(image, "-c", _FLIP_THEN_DOCTOR, path, options=writable)
        report.refuses(
            done, f"one flipped byte in {path.rpartition('/')[2]} is refused by name", naming=f"{path} does not match"
        )


def _compare(report: Report, image: str, folder: str, expected: Mapping[str, str], source: str) -> None:
    found = _hashes(image, folder)
    for name, digest in expected.items():
        report.check(found.get(name) == digest, f"{name} matches {source}", found.get(name, "it is missing"))


def _hashes(image: str, folder: str) -> dict[str, str]:
    """From coreutils, so that the answer does not rest on the code that is being checked."""
    done = container.inside(image, folder, "-type", "f", "-exec", "sha256sum", "{}", "+", options=["--entrypoint=find"])
    lines = (line.split(maxsplit=1) for line in done.stdout.splitlines())
    return {path.removeprefix(f"{folder}/"): digest for digest, path in lines}


def _read(image: str, name: str) -> Json:
    return dict(json.loads(run("podman", *HARDENED, "--entrypoint=cat", image, f"{INSIDE}/{name}")))
