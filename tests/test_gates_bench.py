"""The benchmark of `keep`, on a project made here."""

import json

from verify.bench import keep


def test_each_labelled_message_counts_once_and_a_project_without_labels_is_skipped(tmp_path, capsys):
    scopes = {"Never push to main.": "project", "we use pnpm": "project", "commit first": "task", "thanks": "none"}
    entries = [{"id": text, "message": {"content": [{"type": "text", "text": text}]}} for text in [*scopes, "other"]]
    for name in ("labelled", "bare"):
        (sessions := tmp_path / name / "sessions").mkdir(parents=True)
        for file in ("parent.jsonl", "fork.jsonl"):
            (sessions / file).write_text("\n".join(map(json.dumps, entries)))
    statements = [json.dumps({"entry": text, "scope": scope}) for text, scope in scopes.items()]
    (tmp_path / "labelled" / "statements.jsonl").write_text("\n".join(statements))
    keep.main(tmp_path)
    skipped, _, row, _ = capsys.readouterr().out.splitlines()
    assert skipped.startswith("Skipped Laya")
    assert row.split() == ["labelled", "4", "2", "0.750"]
