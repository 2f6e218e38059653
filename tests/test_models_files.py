"""A checkpoint is checked before it is parsed, and only a stand-in that was asked for may differ from the pins."""

import json

import pytest

from pi_session_memory.errors import ModelError
from pi_session_memory.models.checkpoint import MANIFEST, check_checkpoint
from pi_session_memory.models.files import sha256
from pi_session_memory.models.pins import PINS


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in PINS.checkpoint.files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    files = {name: sha256(tmp_path / name) for name in PINS.checkpoint.files}
    (tmp_path / MANIFEST).write_text(json.dumps({"encoder": "tiny", "files": files}))
    monkeypatch.setenv("PI_SESSION_MEMORY_LAYA_CHECKPOINT", str(tmp_path))
    monkeypatch.setenv("PI_SESSION_MEMORY_STAND_IN", "1")
    return tmp_path


def test_a_stand_in_is_named_as_one(folder):
    assert check_checkpoint().label.startswith("stand-in over tiny")


def test_a_stand_in_is_refused_unless_asked_for(folder, monkeypatch):
    monkeypatch.delenv("PI_SESSION_MEMORY_STAND_IN")
    with pytest.raises(ModelError, match="does not match its pinned SHA-256"):
        check_checkpoint()


@pytest.mark.parametrize("name", [*PINS.checkpoint.files, MANIFEST])
@pytest.mark.parametrize("harm", [lambda path: path.write_text("changed"), lambda path: path.unlink()])
def test_a_changed_or_missing_file_is_named(folder, name, harm):
    harm(folder / name)
    with pytest.raises(ModelError, match=name):
        check_checkpoint()


def test_a_manifest_cannot_leave_a_file_unchecked(folder):
    manifest = json.loads((folder / MANIFEST).read_text())
    del manifest["files"]["model.safetensors"]
    (folder / MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(ModelError, match=MANIFEST):
        check_checkpoint()
