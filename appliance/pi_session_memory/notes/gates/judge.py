"""The one way to a verdict: Laya's where a gate is trusted and the child answers, else the default."""

import threading
import time
from typing import Literal

import msgspec

from pi_session_memory.errors import ModelError
from pi_session_memory.models.checkpoint import check_checkpoint, selected
from pi_session_memory.models.code import INSTALL, check_laya_code, laya_is_installed
from pi_session_memory.notes.gates import readouts
from pi_session_memory.notes.gates.defaults import default_verdict
from pi_session_memory.notes.gates.process import COMMAND, Answer, Child, ChildError
from pi_session_memory.notes.gates.questions import Question, Verdict, gate_of
from pi_session_memory.notes.gates.wording import pieces, pooled

KEEP_UNTRUSTED = (
    "With this checkpoint the keep gate does not beat its default, so the default decides what becomes a note. "
    "Recall does not depend on it."
)
NO_EXTRA = f"the `laya` extra is not installed; {INSTALL} adds it"
_SETUP = f"run `pi-session-memory setup`, or {INSTALL} in Pi"


class LayaStatus(msgspec.Struct, frozen=True):
    state: Literal["absent", "uncalibrated", "ready", "running", "refused", "failed"]
    detail: str = ""
    checkpoint: str = ""
    code: str = ""
    trusted: list[str] = []


class Supervision(msgspec.Struct, frozen=True):
    command: tuple[str, ...] = COMMAND
    idle_seconds: float = 60
    answer_seconds: float = 180  # room for a cold load at low priority on a busy machine
    tries: int = 3
    back_off_seconds: float = 60
    survey_seconds: float = 30  # how soon a `setup` run beside us is noticed


class Judge:
    def __init__(self, supervision: Supervision | None = None) -> None:
        self._rules = supervision or Supervision()
        self._selection = selected()
        self._surveyed = (float("-inf"), LayaStatus("absent"))
        self._trouble: LayaStatus | None = None
        self._resting_until = float("-inf")
        self._child: Child | None = None
        self._closed = False
        self._asking, self._starting = threading.Lock(), threading.Lock()

    def judge(self, question: Question) -> Verdict:
        """Blocks. Of a text in several pieces, the piece with the highest p decides."""
        with self._asking:
            verdicts = []
            for piece in pieces(question) if self.trusts(gate_of(question)) else []:
                if (answer := self._ask(piece)) is None:
                    return default_verdict(question)
                verdicts.append(answer.verdict)
        return pooled(question, verdicts) if verdicts else default_verdict(question)

    def trusts(self, gate: str) -> bool:
        return gate in self.status().trusted

    def status(self) -> LayaStatus:
        until, found = self._surveyed
        if time.monotonic() > until:
            found = self._survey()
            self._surveyed = (time.monotonic() + self._rules.survey_seconds, found)
        trouble, child = self._trouble, self._child
        if found.state != "ready":
            return found
        if trouble:  # shown until an answer comes, though we try again after the back-off
            trusted = found.trusted if time.monotonic() > self._resting_until else []
            return msgspec.structs.replace(found, state=trouble.state, detail=trouble.detail, trusted=trusted)
        return msgspec.structs.replace(found, state="running") if child and child.is_alive else found

    def close(self) -> None:
        """From any thread. A `judge` that is under way returns the default."""
        with self._starting:
            self._closed = True
            if self._child:
                self._child.stop()

    def _survey(self) -> LayaStatus:
        """Every check but the hash of the weights, which is the child's to make."""
        if not laya_is_installed():
            return LayaStatus("absent", NO_EXTRA)
        try:
            if not self._selection.is_present:
                return LayaStatus("absent", f"no checkpoint in {self._selection.folder}; {_SETUP}")
            code, checkpoint = check_laya_code(), check_checkpoint(self._selection, weights=False)
        except (ModelError, OSError) as error:
            return LayaStatus("refused", str(error))
        if calibration := readouts.load(checkpoint):
            return LayaStatus("ready", "", checkpoint.label, code, calibration.trusted)
        return LayaStatus("uncalibrated", _SETUP, checkpoint.label, code)

    def _ask(self, piece: Question) -> Answer | None:
        for _ in range(self._rules.tries):
            child = None
            try:
                if (child := self._running()) is None:
                    return None
                answer = child.ask(gate_of(piece), piece, self._rules.answer_seconds)
            except (ChildError, ModelError) as error:
                if child:
                    child.stop()
                if isinstance(error, ModelError):
                    trouble = LayaStatus("refused", str(error))
                    break
                trouble = LayaStatus("failed", f"Laya's process {error}; run `pi-session-memory doctor`")
            else:
                self._trouble = None
                return answer
        self._resting_until = time.monotonic() + self._rules.back_off_seconds
        self._trouble = trouble
        return None

    def _running(self) -> Child | None:
        with self._starting:
            if self._closed:
                return None
            if not (self._child and self._child.is_alive):
                self._child = Child([*self._rules.command, str(self._rules.idle_seconds)])
            return self._child
