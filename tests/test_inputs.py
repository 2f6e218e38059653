"""Gathering the image's inputs. The release path runs on a local git repository and a model that is in reach."""

import json
import os
import shutil
import sys
import tomllib
import zipfile
from importlib.metadata import PathDistribution

import msgspec
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from deploy import LOCKS, ROOT, bundle, image, inputs, manifest, models, venvs, wheels
from deploy.image import HARDENED
from deploy.shell import Stop, attempt
from pi_session_memory.models import checkpoint, conversion
from pi_session_memory.models.files import sha256
from pi_session_memory.models.pins import PINS
from verify.checks.air_gap import flip
from verify.checks.install import commit_all
from verify.harness.container import write_podman


@pytest.fixture
def repository(tmp_path):
    """A repository shaped like Laya's, and a commit that is no longer its tip."""
    folder = tmp_path / "upstream"
    (folder / "laya").mkdir(parents=True)
    (folder / "pyproject.toml").write_text('[project]\nname = "laya"\nversion = "0.3.7"\n')
    (folder / "laya" / "__init__.py").write_text("PINNED = True\n")
    commit = commit_all(folder)
    (folder / "laya" / "__init__.py").write_text("PINNED = False\n")
    commit_all(folder)
    return folder, commit


@pytest.fixture
def reachable(monkeypatch, embedder_folder):
    """Pins whose checkpoint is a model that the hub does serve."""
    pins = msgspec.structs.replace(PINS, checkpoint=PINS.embedder)
    for module in (models, checkpoint):
        monkeypatch.setattr(module, "PINS", pins)


def test_laya_is_built_from_the_pinned_commit_and_then_needs_no_repository(repository, tmp_path):
    (source, commit), folder = repository, tmp_path / "laya"
    wheels.gather_laya_commit(folder, str(source), commit)
    shutil.rmtree(source)
    wheels.gather_laya_commit(folder, str(source), commit)
    [wheel] = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        module = tmp_path / archive.extract("laya/__init__.py", tmp_path / "unpacked")
    assert module.read_text() == "PINNED = True\n"
    record = json.loads((folder / "code.json").read_bytes())
    assert record == {"commit": commit, "files": {"laya/__init__.py": sha256(module)}}
    assert sha256(wheel) in (folder / "requirements.txt").read_text()


def test_one_commit_always_gives_the_same_wheel(repository, tmp_path):
    for name in "ab":
        wheels.gather_laya_commit(tmp_path / name, str(repository[0]), repository[1])
    assert (tmp_path / "a/requirements.txt").read_text() == (tmp_path / "b/requirements.txt").read_text()


def test_a_repository_without_the_commit_is_refused(repository, tmp_path):
    with pytest.raises(Stop, match=f"cannot fetch Laya's commit {PINS.laya.commit}"):
        wheels.gather_laya_commit(tmp_path / "laya", str(repository[0]), PINS.laya.commit)


def test_the_checkpoint_is_fetched_and_a_damaged_copy_is_replaced(reachable, tmp_path):
    file = tmp_path / "checkpoint" / "tokenizer.json"
    models.gather_checkpoint(tmp_path, None, stand_in=False)
    flip(file)
    models.gather_checkpoint(tmp_path, None, stand_in=False)
    assert sha256(file) == PINS.embedder.files["tokenizer.json"]


def test_only_the_embedders_run_time_files_are_gathered_and_damage_is_mended(tmp_path):
    models.gather_embedders(tmp_path)
    flip(tmp_path / models.MULTILINGUAL / conversion.TABLE)
    models.gather_embedders(tmp_path)
    found = {sha256(path) for path in tmp_path.rglob("*") if path.is_file()}
    assert found == {*PINS.embedder.files.values(), *PINS.multilingual.converted.values()}


def test_a_users_checkpoint_folder_is_taken_only_if_it_matches(reachable, embedder_folder, tmp_path):
    own = shutil.copytree(embedder_folder, tmp_path / "own")
    models.gather_checkpoint(tmp_path, own, stand_in=False)
    assert (tmp_path / "checkpoint" / "tokenizer.json").exists()
    flip(own / "tokenizer.json")
    with pytest.raises(Stop, match=r"own/tokenizer\.json does not match"):
        models.gather_checkpoint(tmp_path, own, stand_in=False)


@pytest.mark.parametrize(
    ("command", "hint"), [("deploy.install", "install -- --local"), ("verify laya", "--checkpoint")]
)
def test_without_the_release_inputs_one_message_names_them_all(repository, embedder_folder, tmp_path, command, hint):
    podman = write_podman(tmp_path / "bin", 'test "$1" = info && echo amd64')  # it holds nothing, and cannot pull
    options = ["--laya-repository", repository[0], "--inputs", tmp_path / "inputs"]
    done = attempt(
        sys.executable, "-m", *command.split(), *options, env={**os.environ, **podman, "HF_HUB_OFFLINE": "1"}, cwd=ROOT
    )
    assert done.returncode == 1
    for expected in (PINS.base_image, PINS.laya.commit, PINS.checkpoint.revision, hint):
        assert expected in done.stderr


def test_a_folder_of_the_users_is_never_overwritten(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", write_podman(tmp_path / "app", "echo amd64")["PATH"])
    with pytest.raises(Stop, match="--inputs"):
        inputs.gather(inputs.Build.of("release", inputs=tmp_path))
    with pytest.raises(Stop, match="--output"):
        bundle.write("any", tmp_path)
    assert (tmp_path / "app" / "podman").exists()


@pytest.mark.parametrize(
    ("fields", "stated"),
    [("License: MIT\nLicense-File: LICENSE", "MIT"), ("License-File: LICENSE", "see its text"), ("", "not stated")],
)
def test_a_licence_is_named_or_pointed_to_but_never_guessed(tmp_path, fields, stated):
    (tmp_path / "METADATA").write_text(f"Name: tool\n{fields}\n")
    assert manifest.licence(PathDistribution(tmp_path).metadata) == stated


def test_the_build_is_offline_and_exempt_from_selinux_labels(tmp_path, monkeypatch):
    script = f'echo "$@" >{tmp_path}/asked; for it; do case $it in --iidfile=*) echo 1d >"${{it#*=}}" ;; esac; done'
    monkeypatch.setenv("PATH", write_podman(tmp_path / "bin", script)["PATH"])
    image.build_stage("runtime", tmp_path, "any")
    assert {"--network=none", "--security-opt=label=disable"} <= set((tmp_path / "asked").read_text().split())


def test_the_images_lock_meets_the_packages_requirements_without_cuda():
    lines = (LOCKS / "image.txt").read_text().splitlines() + (LOCKS / "torch.txt").read_text().splitlines()
    locked = dict(line.split()[0].split("==") for line in lines if line[0].isalpha())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["laya"]]):
        if wanted.name != "laya":
            assert locked.get(canonicalize_name(wanted.name), "0") in wanted.specifier, f"{wanted}: run ./nox -s lock"
    assert f"torch=={locked['torch']}" == f"{venvs.TORCH}+cpu"
    assert not [name for name in locked if "nvidia" in name or "cuda" in name]


def test_the_documented_docker_command_is_as_closed_as_podmans():
    config = (ROOT / "docs" / "install.md").read_text().split("```json")[1].split("```")[0]
    assert set(HARDENED) - set(json.loads(config)["worker"]) == {"--http-proxy=false"}  # podman's alone
