"""Steps that every task has, such as "commit it". How they went in another session says nothing of this one."""

from pi_session_memory.index.passages import PROSE, Kind
from pi_session_memory.recall.features import Candidates
from pi_session_memory.text.conversation import asks, subject, values
from pi_session_memory.text.traits import particulars
from pi_session_memory.text.wishing import is_order, says_how

ECHO = 0.7  # a cosine with the prompt, or a share of its terms
ROUTINE_PROMPT_CHARS = 160
COMMAND_CHARS = 160


def is_routine(prompt: str, found: Candidates) -> bool:
    """Whether it is a short order that the user has given, in much the same words, at least twice before."""
    if len(prompt) > ROUTINE_PROMPT_CHARS or not is_order(prompt):
        return False
    features = found.features
    alike = (features["cosine"] >= ECHO) | (features["terms"] >= ECHO)
    echoes = (features["kind"] == Kind.USER) & alike & (features["chars"] <= 3 * len(prompt))
    return bool(features["repeats"][echoes].sum() >= 2)


def is_stray(found: Candidates, nth: int) -> bool:
    """Whether it is another session's bare "commit it" or "@task.md", and holds no term of the prompt."""
    passage = found.passages[nth]
    if passage.kind != Kind.USER or passage.view.shelf.live or found.features["terms"][nth]:
        return False
    return not (particulars(passage.text) or says_how(passage.text))


def without_old_chores(prompt: str, found: Candidates, worthy: list[int]) -> list[int]:
    """Another session's "commit it" says nothing new, and its "all pushed" would pass for the state of today's work.

    Its "shall I push?" would come with the "yes", which was for that task alone.
    """
    named, numbers, features = particulars(prompt), values(prompt), found.features
    order, under_way = is_order(prompt), found.in_context.any()
    # In the middle of a task, a step with one word to it is still about that task: "commit the migration".
    about_today = (order or under_way) if not named else order and under_way and len(named) == 1 < len(subject(prompt))

    def helps(nth: int) -> bool:
        passage = found.passages[nth]
        if passage.view.shelf.live or (numbers and numbers & values(passage.text)):
            return True
        if passage.kind > PROSE:  # a short command shows how it is done here
            return not about_today or (passage.kind == Kind.COMMAND and features["event_chars"][nth] <= COMMAND_CHARS)
        text = passage.text
        if passage.kind != Kind.USER:
            return not about_today and (not asks(text) or says_how(text))
        return says_how(text) or not (asks(text) or particulars(text) <= named)

    return list(filter(helps, worthy))
