"""The installer's dealings with a user's Pi: real `pi install`, in a temporary home."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from deploy import bundle, install, node
from deploy.image import DEFAULT_IMAGE
from deploy.shell import Stop, attempt
from verify.checks.air_gap import flip
from verify.harness.container import write_podman


@pytest.fixture
def config():
    install.own_folder().mkdir()
    return install.own_folder() / "config.json"


def installed_pi(pi):
    return pi(memory=False, discover=True, python=None)


def other_package(folder, name):
    folder.mkdir(parents=True)
    (folder / "package.json").write_text(json.dumps({"name": name, "pi": {"extensions": []}}))
    subprocess.run([*node.PI, "install", folder], check=True, capture_output=True)
    return folder


def test_pi_runs_the_installed_worker_even_after_installing_twice(pi):
    for _ in range(2):
        install.check_pi()
        install.connect(Path(sys.executable))
    assert f"Worker: {sys.executable} -m pi_session_memory worker" in installed_pi(pi).command("/memory status")


def test_the_users_other_keys_stay_in_a_linked_config_with_a_bom(config, tmp_path):
    (tmp_path / "dotfile.json").write_text('{"generation": true,\r\n "note": "é"}', "utf-8-sig")
    config.symlink_to(tmp_path / "dotfile.json")
    install.connect(Path("/new/python"))
    assert config.is_symlink()
    assert json.loads(config.read_bytes()) == {"generation": True, "note": "é", "python": "/new/python"}


def test_the_appliance_takes_over_from_an_interpreter_and_the_old_config_is_kept(config):
    config.write_text(old := '{"python": "/old/python", "recall": false}')
    install.connect(None)
    assert json.loads(config.read_bytes()) == {"recall": False}
    assert config.with_suffix(".json.bak").read_text() == old


@pytest.mark.parametrize(
    ("text", "cause"), [('{"worker": ["docker"]}', "outranks"), ("{oops", "cannot read"), ("[]", "not a JSON object")]
)
def test_a_config_that_is_in_the_way_stops_the_install_untouched(config, text, cause):
    config.write_text(text)
    with pytest.raises(Stop, match=cause):
        install.check_pi()
    assert config.read_text() == text


@pytest.mark.parametrize("name", ["@sovorn/pi-session-memory", "pi-session-memory"])
def test_another_copy_stops_the_install_with_a_command_that_removes_it(tmp_path, name):
    other_package(tmp_path / "unrelated", "pi-session-memory-themes")
    other_package(tmp_path / "my packages" / "memory", name)
    with pytest.raises(Stop, match="pi remove") as stopped:
        install.check_pi()
    env = {**os.environ, "PATH": f"{node.write_commands(tmp_path / 'bin')}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(str(stopped.value).split("run: ")[1], shell=True, env=env, check=True, capture_output=True)
    install.check_pi()


def test_the_earlier_extension_is_found_by_its_npm_source_before_it_is_downloaded():
    source = "npm:@sovorn/pi-session-memory@0.1.0"
    (install.own_folder().parent / "settings.json").write_text(json.dumps({"packages": [{"source": source}]}))
    with pytest.raises(Stop, match=f"pi remove {source}$"):
        install.check_pi()


@pytest.fixture
def far_side(tmp_path, monkeypatch):
    """A tiny bundle, and a podman that answers from variables. verify_bundle has the real ones."""
    podman = """
    case "$1 $2" in
    "info "*) echo "${HOST:-arm64 overlay}" ;;
    "image inspect") [ "$3" = --format ] && echo "${LOADED:-1d}" || echo "$FACTS" ;;
    "save "*) echo layers >"${3#--output=}" ;;
    "run "*) exit "${DOCTOR:-0}" ;;
    esac"""
    node.write_commands(tmp_path / "bin")
    monkeypatch.setenv("PATH", write_podman(tmp_path / "bin", podman)["PATH"])
    monkeypatch.setenv("FACTS", json.dumps([{"Id": "1d", "Architecture": "arm64", "Size": 7, "Labels": None}]))
    return bundle.write(DEFAULT_IMAGE, tmp_path / "my stick")


def test_the_bundles_extension_still_loads_once_the_bundle_is_gone(far_side, pi):
    assert attempt("sh", far_side / "install.sh").returncode == 0
    shutil.rmtree(far_side)
    assert "Recall: on" in pi(memory=False, discover=True).command("/memory status")


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [("HOST", "amd64 overlay", "is for arm64"), ("HOST", "arm64 vfs", "vfs"), ("LOADED", "2e", "with the id 1d")],
)
def test_the_bundle_installs_nothing_on_an_unfit_host(far_side, variable, value, cause):
    done = attempt("sh", far_side / "install.sh", env={**os.environ, variable: value})
    assert done.returncode == 1
    assert cause in done.stderr
    assert not install.own_folder().exists()


@pytest.mark.parametrize("damage", [flip, Path.unlink])
def test_a_damaged_bundle_is_refused_by_the_files_name(far_side, damage):
    damage(far_side / "image.tar")
    done = attempt("sh", far_side / "install.sh")
    assert done.returncode == 1
    assert "image.tar" in done.stderr


def test_the_bundle_fails_when_doctor_does(far_side):
    assert attempt("sh", far_side / "install.sh", env={**os.environ, "DOCTOR": "1"}).returncode == 1
