"""Checks that each part of the worker really runs here. A miss names the command that mends it."""

from typing import Literal

import msgspec

from pi_session_memory.errors import ModelError
from pi_session_memory.history.branch import Branch
from pi_session_memory.history.entries import Compaction, Entry, Part
from pi_session_memory.history.records import text_of
from pi_session_memory.index.index import Index
from pi_session_memory.memory.projection import project
from pi_session_memory.models.embedder import load_embedder
from pi_session_memory.models.pins import PINS
from pi_session_memory.notes.gates.judge import KEEP_UNTRUSTED, Judge
from pi_session_memory.notes.gates.questions import Keep

_RULE = "Never edit the generated folder by hand."
_FACT = "The nightly import failed with error E4417 because the ledger table was locked."
_SAMPLE = [
    Entry("rule", None, role="user", parts=(Part("user", _RULE),)),
    Entry("fact", "rule", role="assistant", parts=(Part("assistant", _FACT),)),
    Entry("compaction", "fact", effect=Compaction("compaction")),
    Entry("prompt", "compaction", role="user", parts=(Part("user", "Why did the nightly import fail?"),)),
]


class Check(msgspec.Struct, frozen=True):
    name: str
    state: Literal["ok", "note", "FAIL"]
    detail: str


def doctor(judge: Judge) -> list[Check]:
    index = Index(Branch())
    try:
        return [_embedder(index), *_laya(judge), _projection(index)]
    finally:
        index.close()


def doctor_text(checks: list[Check]) -> str:
    return "\n".join(f"{check.state:4} {check.name}: {check.detail}" for check in checks)


def _embedder(index: Index) -> Check:
    try:
        index.use(load_embedder("english"))
    except ModelError as error:
        return Check("embedder", "FAIL", f"{error}, or `/memory setup` in Pi")
    return Check("embedder", "ok", f"{PINS.embedder.repository} matches its pins")


def _laya(judge: Judge) -> list[Check]:
    """The child checks Laya's code and checkpoint against the pins before it gives any verdict."""
    verdict = judge.judge(Keep(_RULE))
    laya = judge.status()
    if laya.state == "absent":
        return [Check("laya", "note", f"not in use, so the defaults decide; {laya.detail}")]
    if laya.state not in ("ready", "running"):
        return [Check("laya", "FAIL", f"{laya.state}; {laya.detail}")]
    found, trusted = Check("laya", "ok", f"{laya.checkpoint}; {laya.code}"), ", ".join(laya.trusted) or "none"
    if "keep" not in laya.trusted:
        return [found, Check("verdict", "note", f"{KEEP_UNTRUSTED} Trusted gates: {trusted}")]
    return [found, Check("verdict", "ok", f"Laya gave a sample rule p = {verdict.p:.2f}; trusted gates: {trusted}")]


def _projection(index: Index) -> Check:
    index.branch.receive(_SAMPLE)
    index.apply(index.branch.move("prompt"))
    index.complete()
    text = "".join(text_of(sent.pieces) for sent in project(index, None, {}).projections)
    if _RULE in text and _FACT in text:
        return Check("projection", "ok", "a sample rule and fact came back after a compaction")
    return Check("projection", "FAIL", "a sample did not come back; install again with `/memory setup`")
