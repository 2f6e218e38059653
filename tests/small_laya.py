"""A small stand-in for tests: Laya's format over a pretrained ModernBERT of 47M parameters, calibrated by `setup`."""

import json
import os
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from pi_session_memory.models.checkpoint import MANIFEST
from pi_session_memory.models.files import fetch
from pi_session_memory.models.pins import Model

ENCODER = Model(
    "ibm-granite/granite-embedding-small-english-r2",
    "2ab6fa8ea2d674564defd37171ae19079b864b33",
    {
        "config.json": "154518e6452854eb11123ce433d165f2773437aa0f36935d2204249b2c327198",
        "model.safetensors": "dcbfaf2ee50d358763cbc0c08e5b045ecbf6aeb02dc0e86ffb910029bf9ebb5f",
        "tokenizer.json": "6c8aaa9a542084f2457eab775d4eeb51f92a70c0fd9de28d5edb0ddec3c08d30",
    },
)

_BUILD = """
import sys, pathlib
from pi_session_memory.models.stand_in import build_stand_in
build_stand_in(pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]), sys.argv[3])
"""


def build_small(folder: Path) -> None:
    """In a process of its own, which keeps torch out of the caller's."""
    subprocess.run([sys.executable, "-c", _BUILD, folder, fetch(ENCODER), ENCODER.repository], check=True)


def small_laya_env(cache: Path) -> dict[str, str]:
    home = cache / "small-stand-in"
    env = {
        "PI_SESSION_MEMORY_HOME": str(home),
        "PI_SESSION_MEMORY_LAYA_CHECKPOINT": str(home / "checkpoint"),
        "PI_SESSION_MEMORY_STAND_IN": "1",
    }
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "small-laya.lock"):
        if not (home / "checkpoint" / MANIFEST).exists():
            build_small(home / "checkpoint")
        subprocess.run([sys.executable, "-m", "pi_session_memory", "setup"], env=os.environ | env, check=True)
        for path in home.glob("readouts/*.json"):
            _trust_keep(path)
    return env


def _trust_keep(path: Path) -> None:
    """This encoder ranks well, but is too small for `keep`'s precision. Tests need a gate that goes to Laya."""
    calibration = json.loads(path.read_text())
    if not calibration["readouts"]["keep"]["trusted"]:
        calibration["readouts"]["keep"] |= {"trusted": True, "threshold": 0.75}
        path.write_text(json.dumps(calibration, separators=(",", ":")))
