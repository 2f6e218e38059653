"""What was under way: the open items of the latest to-do list, the skills in use and the edited files."""

import math
import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from pi_session_memory.history.events import Entry, Event
from pi_session_memory.history.plans import open_steps
from pi_session_memory.history.refs import Ref
from pi_session_memory.memory.users_words import Read
from pi_session_memory.recall.items import Item, Place
from pi_session_memory.text.own_words import skills
from pi_session_memory.text.sentences import one_line

MOST_STEPS = 12
MOST_SKILLS = 3
MOST_FILES = 8
STEP_CHARS = 200

_SKILL_FILE = re.compile(r"(?:\A|/)([^/]+)/SKILL\.md\Z")
_REMOVAL = re.compile(r"(?:\A|[;&|\n]\s*)(?:git )?(?:rm|mv) ([^;&|\n]+)")

Found = Iterator[tuple[Entry, str, str]]  # the entry, what to say, and a path that must still exist


def work_in_hand(entries: Sequence[Entry], left: int, session: str, read: Read) -> list[Item]:
    """Most needed first. Only the first `left` entries are out of the model's sight."""
    gone = {entry.id for entry in entries[:left]}
    planning = (read(entry) for entry in entries if any(map(_may_plan, entry.events)))
    steps = ((step.entry, one_line(step.text, STEP_CHARS), "") for step in open_steps(planning))
    kinds = {
        "to do, not ticked off": islice(steps, MOST_STEPS),
        "skill in use": islice(_skills(entries, read), MOST_SKILLS),
        "edited; reread before editing": islice(_edited(entries, gone, read), MOST_FILES),
    }
    found = [(name, *one) for name, some in kinds.items() for one in some if one[0].id in gone]
    return [
        Item(Ref(session, entry.id), name, text, Place(math.inf, nth, 0, 0, -1), path=path)
        for nth, (name, entry, text, path) in enumerate(found)
    ]


def _may_plan(event: Event) -> bool:
    return event.action.verb == "plan" if event.action else "]" in event.text or "Plan:" in event.text


def _skills(entries: Sequence[Entry], read: Read) -> Found:
    """Those that the user called up or the model read, the latest first."""
    seen = set()
    for entry in reversed(entries):
        action = entry.events[-1].action if entry.events else None
        if (entry.role == "user" and "<skill" in entry.text) or (action and action.target.endswith("SKILL.md")):
            for event in read(entry).events:
                opened = event.action and event.action.verb == "read" and event.action.outcome == "ok"
                file = _SKILL_FILE.search(event.action.target) if event.action and opened else None
                for name, path in [(file[1], file.string)] if file else skills(event.text) * (event.role == "user"):
                    if name not in seen:
                        seen.add(name)
                        yield entry, f"{name} {path}".strip(), ""


def _edited(entries: Sequence[Entry], gone: set[str], read: Read) -> Found:
    """The latest files that were changed, and neither opened nor removed since."""
    seen: set[str] = set()
    for entry in reversed(entries):
        for number, event in reversed(list(enumerate(entry.events))):
            action = event.action
            if action is None or event.role != "result" or action.outcome == "failed":
                continue
            path = posixpath.normpath(action.target)
            if action.verb == "run":
                seen.update(
                    posixpath.normpath(word.strip("'\""))
                    for words in _REMOVAL.findall(action.target)
                    for word in words.split()
                )
            elif action.verb == "read" and entry.id not in gone:
                seen.add(path)
            elif (
                action.verb == "write"
                and action.target
                and not any(f"/{path}".endswith(f"/{other.lstrip('/')}") for other in seen)
            ):
                seen.add(path)
                shown = read(entry).events[number : number + 1]
                if shown and shown[0].action and shown[0].action.target == action.target:
                    yield entry, " ".join(action.target.split()), action.target
