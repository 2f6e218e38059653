"""The processes under a Pi that a test started, and workers that misbehave."""

import json
import sys
from contextlib import suppress
from pathlib import Path

import psutil

HUNG = [sys.executable, "-c", "import time; time.sleep(600)"]


def under(pid, marker=""):
    """The live descendants of `pid` whose command line holds `marker`."""
    found = []
    for child in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            found += [child] if marker in " ".join(child.cmdline()) and alive(child) else []
    return found


def alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Faults:
    """Orders for faulty_worker.py, by method: "garbage", "noise", "half", "wrong" or a delay in seconds."""

    def __init__(self, folder):
        self._file = folder / "faults.json"
        self.worker = [sys.executable, str(Path(__file__).with_name("faulty_worker.py")), str(self._file)]
        self.set()

    def set(self, **orders):
        self._file.write_text(json.dumps(orders))
