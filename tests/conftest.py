"""Every test runs in a home of its own. Models are fetched once, into a cache inside the checkout."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from deploy import ROOT
from verify.harness.pi import Options, Pi, home_variables
from verify.harness.provider import Provider

CACHE = ROOT / ".cache" / "tests"


def pytest_configure(config):
    """Leave the user's home before any fixture runs: huggingface_hub reads its variables once, on import."""
    config.addinivalue_line("markers", "laya: needs the laya extra, and runs on each supported Laya wheel")
    patch = pytest.MonkeyPatch()
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    config.add_cleanup(patch.undo)
    for name in list(os.environ):
        if name.startswith("PI_SESSION_MEMORY_") or name == "HF_HOME":
            patch.delenv(name)
    for name, value in {**home_variables(Path(folder.name)), "HF_HUB_CACHE": str(CACHE / "hub")}.items():
        patch.setenv(name, value)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    for name, value in home_variables(folder).items():
        monkeypatch.setenv(name, value)
    Path(os.environ["PI_CODING_AGENT_DIR"]).mkdir(parents=True)
    return folder


@pytest.fixture(scope="session")
def cache():
    """A folder that outlives the run, shared by all test processes."""
    CACHE.mkdir(parents=True, exist_ok=True)
    return CACHE


@pytest.fixture(scope="session")
def embedder_folder(cache):
    from pi_session_memory.models.files import fetch
    from pi_session_memory.models.pins import PINS

    return fetch(PINS.embedder)


@pytest.fixture
def provider():
    with Provider() as running:
        yield running


@pytest.fixture
def pi(provider, home, embedder_folder):
    """Starts Pi in RPC mode, in this test's home; the keywords are those of `Options`.

    With `start=False` it is only configured, for `print`, `spawn` or `start`.
    """
    with ExitStack() as stack:

        def make(*, start=True, **options):
            made = Pi(provider, Options(**{"home": home, **options}))
            stack.callback(made.close)
            return made.start() if start else made

        yield make


@pytest.fixture(scope="session")
def laya(cache, embedder_folder):
    """The variables that select a small, calibrated checkpoint in Laya's format."""
    from small_laya import small_laya_env

    return small_laya_env(cache)
