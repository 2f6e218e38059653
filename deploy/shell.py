"""Running other programs, and stopping with a message."""

import subprocess
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT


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


def relay(*argv: str | Path, showing: tuple[str, ...]) -> None:
    """Like `run`, and passes on each line that starts with one of `showing` as it comes."""
    last = deque[str](maxlen=3)
    with subprocess.Popen(argv, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, text=True) as process:
        for line in filter(None, map(str.strip, process.stdout or ())):
            last.append(line)
            if line.startswith(showing):
                say(line[:100])
    if process.returncode:
        raise _failure(argv, "\n".join(last))


def run(*argv: str | Path, capture: bool = True, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """The program's output, if it is captured. A failure stops us, with the end of what the program said."""
    done = attempt(*argv, capture=capture, cwd=cwd, env=env)
    if done.returncode:
        raise _failure(argv, done.stderr or done.stdout or "see above")
    return (done.stdout or "").strip()


def _failure(argv: Sequence[str | Path], said: str) -> Stop:
    name = " ".join(Path(word).name for word in argv[:4])
    return Stop(f"`{name}` failed: {' '.join(said.strip().splitlines()[-3:])}")
