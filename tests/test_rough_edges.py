"""Streams that are closed or full, odd paths, and what the worker may import."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from building import CLI, project_facts


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("trace session.jsonl >/dev/full", "No space left on device"),
        ("notes session.jsonl >&-", "stdout is closed"),
        ("notes - <&-", "cannot read stdin"),
        ("worker <&-", "cannot read stdin"),
    ],
)
def test_a_stream_that_cannot_be_used_gets_one_line(tmp_path, command, cause):
    if "/dev/full" in command and not Path("/dev/full").exists():
        pytest.skip("this system has no /dev/full")
    project_facts()[0].save(tmp_path)
    argv = ["sh", "-c", f'"$@" {command}', "sh", *CLI]
    result = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (result.returncode, [cause in line for line in result.stderr.splitlines()]) == (1, [True])


def test_a_home_with_a_replacement_pattern_in_its_name_works(pi, tmp_path):
    home = tmp_path / "a $& b"
    home.mkdir()
    (home / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (home / "python").chmod(0o755)
    running = pi(home=home, config={"python": "~/python"})
    assert "Pinned" in running.command("/memory pin Ship on Thursdays")
    assert f"Worker: {home}/python" in running.command("/memory status")


def test_the_worker_imports_neither_torch_nor_a_fitting_library(tmp_path, embedder_folder):
    session, _ = project_facts()
    session.compact()
    session.user("Which column was missing?")
    calls = [
        {"method": "sync", "entries": session.entries, "after": None},
        {"method": "project", "waitMs": 5_000},
        {"method": "form", "observeAfterTokens": 1, "reflectAfterTokens": 1, "force": True, "generate": False},
    ]
    argv, log = [sys.executable, "-X", "importtime", *CLI[1:], "worker"], tmp_path / "imports"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with log.open("w") as errors, subprocess.Popen(argv, stderr=errors, text=True, **pipes) as worker:
        for id, call in enumerate(calls):
            print(json.dumps({"v": 1, "id": id, "leaf": session.leaf, **call}), file=worker.stdin, flush=True)
            assert "result" in json.loads(worker.stdout.readline())
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.read_text().splitlines()}
    assert imported & {"onnxruntime", "scipy", "sklearn", "lightgbm", "torch"} == {"onnxruntime"}
