"""Each gate's verdict without Laya."""

from pi_session_memory.notes.gates.questions import Keep, Question, Select, Verdict
from pi_session_memory.text.lasting import has_lasting_cue


def default_verdict(question: Question) -> Verdict:
    if isinstance(question, Keep):
        # A cue is never sure: it may be pasted, or meant for one task.
        return Verdict(0.7, True, "default") if has_lasting_cue(question.text) else Verdict(0.2, False, "default")
    # Every note stays eligible for selection; nothing is hidden or inferred.
    return Verdict(0.5, True, "default") if isinstance(question, Select) else Verdict(0.0, False, "default")
