"""How well `keep` ranks the user's messages that hold a lasting wish above the rest, project by project."""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from sklearn.metrics import roc_auc_score
from tqdm import tqdm

from pi_session_memory.errors import ModelError
from pi_session_memory.notes.gates.defaults import default_verdict
from pi_session_memory.notes.gates.judge import Judge
from pi_session_memory.notes.gates.questions import Keep
from pi_session_memory.text.masking import mask

SURE = 0.9


def main(folder: Path) -> None:
    """Each project in `folder` has `sessions/`, and a `statements.jsonl` that gives each message a scope."""
    with closing(Judge()) as judge:
        status = judge.status()
        if trusted := "keep" in status.trusted:
            print(status.checkpoint)
        else:
            print(f"Skipped Laya, whose state is {status.state}: {status.detail or 'the keep gate is not trusted'}")
        print(f"{'project':20}{'messages':>9}{'lasting':>9}{'default':>9}{'Laya':>9}   lasting at p >= {SURE}")
        for project in sorted(path.parent for path in folder.glob("*/statements.jsonl")):
            questions, labels = zip(*_labelled(project), strict=True)
            default = roc_auc_score(labels, [default_verdict(question).p for question in questions])
            row = f"{project.name:20}{len(labels):9}{sum(labels):9}{default:9.3f}"
            if trusted:
                p = [_by_laya(judge, question) for question in tqdm(questions, project.name, leave=False, disable=None)]
                sure = [label for label, one in zip(labels, p, strict=True) if one >= SURE]
                row += f"{roc_auc_score(labels, p):9.3f}   {sum(sure)} of {len(sure)}"
            print(row, flush=True)
    print("The default's and Laya's figures are AUC for the scope `project`, on model-labelled messages.")


def _by_laya(judge: Judge, question: Keep) -> float:
    verdict = judge.judge(question)
    if verdict.by != "laya" and question.text.strip():
        raise ModelError(f"Laya gave no verdict: {judge.status().detail}")
    return verdict.p


def _labelled(project: Path) -> Iterator[tuple[Keep, bool]]:
    """Each message whole and masked, as `decide keep` takes it. One that a fork repeats counts once."""
    statements = map(json.loads, (project / "statements.jsonl").read_bytes().splitlines())
    scopes = {statement["entry"]: statement["scope"] for statement in statements}
    for path in sorted(project.glob("sessions/*.jsonl")):
        for entry in map(json.loads, path.read_bytes().splitlines()):
            if scope := scopes.pop(entry.get("id"), None):
                content = entry["message"]["content"]
                texts = [content] if isinstance(content, str) else [part["text"] for part in content if "text" in part]
                yield Keep(mask("\n".join(texts))), scope == "project"
