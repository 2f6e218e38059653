"""Which Laya code is accepted. Each test works on a copy of the installed package."""

import base64
import json
import shutil
import sys
from importlib.metadata import distribution, version

import pytest

from pi_session_memory.errors import ModelError
from pi_session_memory.models.code import check_laya_code
from pi_session_memory.models.files import sha256
from pi_session_memory.models.pins import PINS

pytestmark = pytest.mark.laya


@pytest.fixture
def site(tmp_path, monkeypatch):
    shutil.copytree(distribution("laya").locate_file("laya"), tmp_path / "laya")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "laya", raising=False)
    return tmp_path


def hashes(site):
    return {path.relative_to(site).as_posix(): sha256(path) for path in site.glob("laya/**/*.py")}


def test_a_listed_wheel_is_accepted_by_name(site):
    assert check_laya_code() == f"Laya {version('laya')}"


@pytest.mark.parametrize("name", ["common.py", "added.py", "common.so"])
def test_a_changed_or_added_module_is_named(site, name):
    (site / "laya" / name).write_text("# changed")
    with pytest.raises(ModelError, match=f"laya/{name}"):
        check_laya_code()


def test_with_a_record_only_the_pinned_commits_files_are_accepted(site, monkeypatch):
    record, wheel = site / "code.json", hashes(site)
    monkeypatch.setenv("PI_SESSION_MEMORY_LAYA_CODE", str(record))
    with pytest.raises(ModelError, match=r"code\.json is missing"):
        check_laya_code()
    record.write_text(json.dumps({"commit": "0" * 40, "files": wheel}))
    with pytest.raises(ModelError, match="not the pinned"):
        check_laya_code()
    record.write_text(json.dumps({"commit": PINS.laya.commit, "files": wheel | {"laya/agent.py": "0" * 64}}))
    with pytest.raises(ModelError, match=r"laya/agent\.py"):
        check_laya_code()
    record.write_text(json.dumps({"commit": PINS.laya.commit, "files": wheel}))
    assert PINS.laya.commit[:8] in check_laya_code()


def test_an_install_from_git_is_accepted_at_the_pinned_commit_while_it_is_unchanged(site):
    (site / "laya" / "email.py").write_text("# in no wheel")
    (info := site / "laya-0.3.7.dist-info").mkdir()
    rows = [(name, base64.urlsafe_b64encode(bytes.fromhex(digest)).decode()) for name, digest in hashes(site).items()]
    (info / "RECORD").write_text("".join(f"{name},sha256={digest.rstrip('=')},1\n" for name, digest in rows))
    (info / "direct_url.json").write_text(json.dumps({"vcs_info": {"commit_id": "0" * 40}}))
    with pytest.raises(ModelError, match=r"email\.py"):
        check_laya_code()
    (info / "direct_url.json").write_text(json.dumps({"vcs_info": {"commit_id": PINS.laya.commit}}))
    assert PINS.laya.commit[:8] in check_laya_code()
    (site / "laya" / "lang.py").write_text("# changed")
    with pytest.raises(ModelError, match=r"lang\.py"):
        check_laya_code()
