"""The installer behind `./nox -s install` and `/memory setup`. It needs only the standard library.

Progress goes to stderr, and what the user should still know afterwards to stdout.
"""

import argparse
import fcntl
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from deploy import ROOT, agent, local, venvs
from deploy.shell import Stop, attempt, say

# What gathering the image's inputs imports, and what builds our wheel and Laya's.
_BUILDER = ("click", "hatchling", "huggingface_hub", "msgspec", "numpy", "setuptools")


def main() -> None:
    parser = argparse.ArgumentParser(
        "./nox -s install --",
        description="Build the image, or a local worker, and install the extension into your Pi.",
        epilog="Without --local, it also takes the options of `./nox -s image`.",
        allow_abbrev=False,
    )
    parser.add_argument("--local", action="store_true", help="run the worker from a Python environment, with no podman")
    parser.add_argument("--no-laya", action="store_true", help="with --local: leave out Laya and torch")
    parser.add_argument("--languages", action="store_true", help="with --local: add the multilingual embedder")
    parser.add_argument("--from-pi", action="store_true", help=argparse.SUPPRESS)
    asked, image_options = parser.parse_known_args()
    if (asked.no_laya or asked.languages) and not asked.local:
        raise Stop("--no-laya and --languages go with --local")
    if asked.local and image_options:
        raise Stop(f"--local builds no image, so it does not take {image_options[0]}")
    with _reporting(from_pi=asked.from_pi):
        agent.check_worker_choice(local.python())
        if not asked.from_pi:
            agent.check_extension()
        with _alone():
            whole = True
            if asked.local:
                whole = local.install(laya=not asked.no_laya, languages=asked.languages)
            else:
                _build_image(image_options)
            if not asked.from_pi:
                agent.add_extension()
            if not whole:
                raise Stop("The worker is installed without all of its models. Install again to fetch them.")
            agent.choose_worker(local.python() if asked.local else None)
    if asked.local:
        print(f"The command line is {local.python().with_name('pi-session-memory')}")
    if not asked.from_pi:
        print("Installed. Start Pi, or /reload, and try /memory.")


def _build_image(options: Sequence[str]) -> None:
    """From an environment that is thrown away afterwards."""
    instead = "To install without the image: `/memory setup laya` in Pi, or ./nox -s install -- --local"
    if not shutil.which("podman"):
        raise Stop(f"podman is not installed. {instead}")
    with tempfile.TemporaryDirectory() as folder:
        say("Installing what gathers the image's inputs")
        python = venvs.create(Path(folder))
        venvs.install(python, *_BUILDER)
        env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "appliance")])}
        if attempt(python, "-P", "-m", "deploy", "image", *options, env=env, capture=False).returncode:
            raise Stop(f"The image was not built. {instead}")


@contextmanager
def _alone() -> Iterator[None]:
    agent.own_folder().mkdir(parents=True, exist_ok=True)
    with (agent.own_folder() / "setup.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Stop("Another setup is running; wait for it to end.") from None
        yield


@contextmanager
def _reporting(*, from_pi: bool) -> Iterator[None]:
    """Pi holds our stdin and gave us a process group, so all that we started ends with Pi, however that ends."""

    def follow() -> None:
        os.read(0, 1)
        os.killpg(os.getpid(), signal.SIGINT)

    if from_pi:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=follow, daemon=True).start()
    try:
        yield
    except KeyboardInterrupt:
        raise Stop("Interrupted.") from None
    except OSError as error:
        raise Stop(str(error)) from None


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    main()
