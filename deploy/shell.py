"""Running other programs, and stopping with a message."""

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path


class Stop(SystemExit):
    """Uncaught, it prints its message and exits with 1."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def attempt(
    *argv: str | Path,
    capture: bool = True,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    input: str = "",
    timeout: float = 3 * 3600,  # fitting the gates takes longest
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(argv, capture_output=capture, text=True, cwd=cwd, env=env, input=input, timeout=timeout)
    except FileNotFoundError:
        raise Stop(f"{argv[0]} is not installed") from None
    except subprocess.TimeoutExpired:
        raise Stop(f"{argv[0]} did not finish in {timeout:g} s") from None


def run(*argv: str | Path, capture: bool = True, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """The program's output, if it is captured. A failure stops us, with the end of what the program said."""
    done = attempt(*argv, capture=capture, cwd=cwd, env=env)
    if done.returncode:
        name = " ".join(Path(word).name for word in argv[:4])
        said = " ".join((done.stderr or done.stdout or "see above").strip().splitlines()[-3:])
        raise Stop(f"`{name}` failed: {said}")
    return (done.stdout or "").strip()
