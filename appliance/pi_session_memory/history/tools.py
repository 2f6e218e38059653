"""From tools' names and arguments to actions. No other module knows a tool by name."""

import json
import re
from collections.abc import Iterator
from itertools import zip_longest

from msgspec.structs import replace

from pi_session_memory.history.cleaning import Cleaner, well_formed
from pi_session_memory.history.events import Action, Event, Side, Verb
from pi_session_memory.history.shell import hides_status, split_folder

OWN_TOOLS = ("search_session_memory", "hydrate_session_memory")
SHELL = "bash"

# Pi's own tools, those of its example extensions, and the names under which other extensions offer the same.
_VERBS: dict[str, Verb] = {
    "read": "read",
    "edit": "write",
    "write": "write",
    "bash": "run",
    "powershell": "run",
    **dict.fromkeys(("todo", "todowrite", "updateplan", "taskcreate", "taskupdate"), "plan"),
    **dict.fromkeys(("question", "questionnaire", "askuser", "askuserquestion"), "ask"),
}
_SIDES = {"old": ("oldText", "old_string"), "new": ("newText", "new_string"), "whole": ("content",)}
_CANCELLED = re.compile(r"User cancelled|Error: ")


def call_events(name: str, call_id: str, arguments: object, cleaner: Cleaner) -> Iterator[Event]:
    leaves = [(key, cleaner.argument(key, value)) for key, value in _leaves("", arguments)]
    named = dict(reversed(leaves))
    action = Action(_VERBS.get(re.sub("[_-]", "", name.lower()), "other"), cleaner.text(name), call_id)
    if action.verb == "run" and (command := named.get("command")):
        folder, rest = split_folder(command)
        yield Event("call", command, replace(action, target=rest, folder=folder))
        return
    target = named.get("question") or named.get("prompt") if action.verb == "ask" else None
    action = replace(action, target=target or named.get("path") or named.get("file_path", ""))
    if action.verb == "write" and (sides := list(_sides(leaves))):
        yield from (Event("call", text, action, side) for side, text in sides)
    elif action.verb == "plan":
        yield Event("call", cleaner.text(json.dumps(arguments, ensure_ascii=False)), action)
    else:
        lines = (f"{cleaner.text(key)}: {value}" if key else value for key, value in leaves)
        yield Event("call", "\n".join(lines), action)


def result_event(text: str, call: Action, *, failed: bool | None, images: int = 0) -> Event:
    """What the user answers through a question tool is their own word. `failed` is None where that is not known."""
    believed = failed is not None and (call.verb != "run" or not hides_status(call.target))
    action = replace(call, outcome="failed" if failed else "ok" if believed else "unknown")
    answered = call.verb == "ask" and not failed and not _CANCELLED.match(text)
    return Event("user" if answered else "result", text, action, images=images)


def _sides(leaves: list[tuple[str, str]]) -> Iterator[tuple[Side, str]]:
    """A whole file, or each replacement as what goes and then what comes, in whichever order the call gave those."""
    texts = {side: [value for key, value in leaves if key in names] for side, names in _SIDES.items()}
    yield from (("whole", text) for text in texts["whole"])
    for old, new in zip_longest(texts["old"], texts["new"], fillvalue=""):
        yield from (("old", old), ("new", new))


def _leaves(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(well_formed(key), item)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(name, item)
    elif value is not None and (value != "" or any(name in names for names in _SIDES.values())):
        yield name, value if isinstance(value, str) else json.dumps(value)
