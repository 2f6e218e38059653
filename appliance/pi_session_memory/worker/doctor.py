"""Checks that each part of the worker really runs here. A miss names the command that mends it."""

from collections.abc import Iterator
from contextlib import closing
from typing import Literal

import msgspec

from pi_session_memory.errors import ModelError
from pi_session_memory.history.branch import Branch
from pi_session_memory.history.events import Compaction, Entry, Event
from pi_session_memory.history.records import text_of
from pi_session_memory.index.library import Library
from pi_session_memory.memory.additions import additions
from pi_session_memory.models.embedder import embedder_folder, load_embedder
from pi_session_memory.models.files import snapshot
from pi_session_memory.models.pins import PINS
from pi_session_memory.notes.gates.judge import KEEP_UNTRUSTED, Judge
from pi_session_memory.notes.gates.questions import Keep
from pi_session_memory.recall.cues import cues

_RULE = "Never edit the generated folder by hand."
_FACT = "The nightly import failed with error E4417 because the ledger table was locked."
_SAMPLE = [
    Entry("rule", None, role="user", events=(Event("user", _RULE),)),
    Entry("fact", "rule", role="assistant", events=(Event("assistant", _FACT),)),
    Entry("compaction", "fact", effect=Compaction("compaction")),
    Entry("prompt", "compaction", role="user", events=(Event("user", "Why did the nightly import fail?"),)),
]


class Check(msgspec.Struct, frozen=True):
    name: str
    state: Literal["ok", "note", "FAIL"]
    detail: str


def doctor(judge: Judge) -> list[Check]:
    return [*_embedders(), *_laya(judge), _projection()]


def doctor_text(checks: list[Check]) -> str:
    return "\n".join(f"{check.state:4} {check.name}: {check.detail}" for check in checks)


def _embedders() -> Iterator[Check]:
    """The multilingual one is optional, so it is checked only where it was fetched."""
    try:
        load_embedder("english")
        yield Check("embedder", "ok", f"{PINS.embedder.repository} matches its pins")
    except ModelError as error:
        yield Check("embedder", "FAIL", f"{error}, or `/memory setup` in Pi")
    if snapshot(PINS.multilingual).exists():
        try:
            embedder_folder("multilingual")
            yield Check("languages", "ok", f"{PINS.multilingual.repository} matches its pins")
        except ModelError as error:
            yield Check("languages", "FAIL", f"{error}, or `/memory setup languages` in Pi")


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


def _projection() -> Check:
    branch = Branch()
    branch.receive(_SAMPLE)
    branch.move("prompt")
    with closing(Library(load_embedder, branch)) as library:
        library.embedding.start()
        library.complete()
        text = "".join(text_of(it.recall.pieces) for it in additions(library, cues(branch), None, {}))
    if _RULE in text and _FACT in text:
        return Check("projection", "ok", "a sample rule and fact came back after a compaction")
    return Check("projection", "FAIL", "a sample did not come back; install again with `/memory setup`")
