"""The folder for what `setup` makes: readouts, and the stand-in."""

import os
from pathlib import Path


def home() -> Path:
    if named := os.environ.get("PI_SESSION_MEMORY_HOME"):
        return Path(named).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "pi-session-memory"
