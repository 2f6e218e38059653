"""The installer's dealings with a user's Pi: real `pi install`, in a temporary home."""

import json
import os
import platform
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from deploy import ROOT, agent, bundle, host, local, node
from deploy.image import DEFAULT_IMAGE
from deploy.shell import Stop, attempt
from verify.checks.air_gap import flip
from verify.harness.container import write_podman


@pytest.fixture
def config():
    agent.own_folder().mkdir()
    return agent.own_folder() / "config.json"


def installed_pi(pi):
    return pi(memory=False, discover=True, python=None)


def other_package(folder, name):
    folder.mkdir(parents=True)
    (folder / "package.json").write_text(json.dumps({"name": name, "pi": {"extensions": []}}))
    subprocess.run([*node.PI, "install", folder], check=True, capture_output=True)
    return folder


@pytest.fixture(params=["with pi", "without pi"])
def path(request, tmp_path, monkeypatch):
    commands = [str(node.write_commands(tmp_path / "bin"))] * (request.param == "with pi")
    monkeypatch.setenv("PATH", os.pathsep.join([*commands, os.defpath]))


@pytest.mark.usefixtures("path")
def test_pi_runs_the_installed_worker_even_after_installing_twice(pi):
    for _ in range(2):
        agent.check_extension()
        agent.add_extension()
        agent.choose_worker(Path(sys.executable))
    assert f"Worker: {sys.executable} -m pi_session_memory worker" in installed_pi(pi).command("/memory status")


def test_the_users_other_keys_stay_in_a_linked_config_with_a_bom(config, tmp_path):
    (tmp_path / "dotfile.json").write_text('{"generation": true,\r\n "note": "é"}', "utf-8-sig")
    config.symlink_to(tmp_path / "dotfile.json")
    agent.choose_worker(Path("/new/python"))
    assert config.is_symlink()
    assert json.loads(config.read_bytes()) == {"generation": True, "note": "é", "python": "/new/python"}


def test_the_appliance_takes_over_from_an_interpreter_and_the_old_config_is_kept(config):
    config.write_text(old := '{"python": "/old/python", "recall": false}')
    agent.choose_worker(None)
    assert json.loads(config.read_bytes()) == {"recall": False}
    assert config.with_suffix(".json.bak").read_text() == old


@pytest.mark.parametrize(
    ("text", "cause"), [('{"worker": ["docker"]}', "outranks"), ("{oops", "cannot read"), ("[]", "not a JSON object")]
)
def test_a_config_that_is_in_the_way_stops_the_install_untouched(config, text, cause):
    config.write_text(text)
    with pytest.raises(Stop, match=cause):
        agent.check_worker_choice(local.python())
    assert config.read_text() == text


def test_the_variable_stops_the_install_only_if_its_python_would_run(monkeypatch, tmp_path, capsys):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "laya-only")
    monkeypatch.setenv("PI_SESSION_MEMORY_PYTHON", str(tmp_path / "laya-only/bin/python"))
    agent.check_worker_choice(local.python())
    assert "Unset it" in capsys.readouterr().out
    monkeypatch.setenv("PI_SESSION_MEMORY_PYTHON", sys.executable)
    with pytest.raises(Stop, match="outranks"):
        agent.check_worker_choice(local.python())


@pytest.mark.parametrize(
    ("pythons", "status", "said"),
    [
        ({}, 1, "No Python"),
        ({"python3": ("3.9", 0)}, 1, "python3 is Python 3.9"),
        ({"python3": ("3.15", 0)}, 1, "python3 is Python 3.15"),
        ({"python3.12": ("3.12", 1), "python3": ("3.15", 0)}, 1, "install python3.12-venv"),
        ({"python3.11": ("3.11", 1), "python3.13": ("3.13", 0), "python3": ("3.15", 0)}, 0, "python3.13"),
    ],
)
def test_a_python_without_wheels_or_venv_is_refused_by_name(tmp_path, pythons, status, said):
    for name, (version, venv_status) in pythons.items():
        (tmp_path / name).write_text(f"#!/bin/sh\ncase $2 in *ensurepip*) exit {venv_status} ;; esac\necho {version}\n")
        (tmp_path / name).chmod(0o755)
    done = attempt("/bin/sh", ROOT / "deploy" / "find-python.sh", env={"PATH": str(tmp_path)})
    assert done.returncode == status
    assert said in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("system", "machine", "release", "named"),
    [
        ("Darwin", "arm64", "13.6.1", "macOS 13.6.1"),
        ("Darwin", "x86_64", "15.2", "Intel Mac"),
        ("Linux", "x86_64", "2.17", "glibc 2.17"),
        ("Linux", "riscv64", "2.36", "Linux on riscv64"),
        ("Darwin", "arm64", "14.0", None),
        ("Linux", "aarch64", "2.28", None),
    ],
)
def test_a_system_without_wheels_is_refused_before_anything_is_made(monkeypatch, system, machine, release, named):
    answers = {"system": system, "machine": machine, "mac_ver": (release,), "libc_ver": ("glibc", release)}
    for name, answer in answers.items():
        monkeypatch.setattr(platform, name, lambda answer=answer: answer)
    if named:
        with pytest.raises(Stop, match=named):
            local.install(laya=False)
    else:
        host.check_wheels()
    assert not agent.own_folder().exists()


@pytest.mark.parametrize("name", ["@sovorn/pi-session-memory", "pi-session-memory"])
def test_another_copy_stops_the_install_with_a_command_that_removes_it(tmp_path, monkeypatch, name):
    monkeypatch.setenv("PATH", f"{node.write_commands(tmp_path / 'bin')}{os.pathsep}{os.environ['PATH']}")
    other_package(tmp_path / "unrelated", "pi-session-memory-themes")
    other_package(tmp_path / "my packages" / "memory", name)
    with pytest.raises(Stop, match="pi remove") as stopped:
        agent.check_extension()
    subprocess.run(str(stopped.value).split("run: ")[1], shell=True, check=True, capture_output=True)
    agent.check_extension()


@pytest.mark.usefixtures("path")
def test_the_earlier_extension_is_found_by_its_npm_source_before_it_is_downloaded():
    source = "npm:@sovorn/pi-session-memory@0.1.0"
    (agent.own_folder().parent / "settings.json").write_text(json.dumps({"packages": [{"source": source}]}))
    with pytest.raises(Stop, match=f"pi remove {source}$"):
        agent.check_extension()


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
    assert not agent.own_folder().exists()


@pytest.mark.parametrize("damage", [flip, Path.unlink])
def test_a_damaged_bundle_is_refused_by_the_files_name(far_side, damage):
    damage(far_side / "image.tar")
    done = attempt("sh", far_side / "install.sh")
    assert done.returncode == 1
    assert "image.tar" in done.stderr


def test_the_bundle_fails_when_doctor_does(far_side):
    assert attempt("sh", far_side / "install.sh", env={**os.environ, "DOCTOR": "1"}).returncode == 1
