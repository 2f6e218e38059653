"""The errors that a tool's result reports, whatever its exit status says."""

import re

from pi_session_memory.history.commands import name_of, only_looks, programs
from pi_session_memory.history.events import Entry, Event
from pi_session_memory.text.errors import END_CHARS, ErrorLine, error_lines

_SHELLS = ("bash", "/bin/bash", "/usr/bin/bash", "sh", "/bin/sh", "zsh", "(eval)")
# A script that prints a command's result prints it as JSON.
_LINE_IN_JSON = re.compile(r'\\[nr]|"output": ?"|", ?"truncated"')
_COMPLAINT = re.compile(r"\n[a-z/()]+:.*")


def errors_of(entry: Entry) -> list[ErrorLine]:
    """A tool that we do not know may quote any text, so it must have failed, or be a script that ran commands."""
    results = [(event, event.action) for event in entry.events if event.role == "result" and event.action]
    runs = any(action.verb == "run" for _, action in results)
    return [error for event, action in results if runs or action.outcome == "failed" for error in errors_in(event)]


def errors_in(event: Event) -> list[ErrorLine]:
    """A read or an edit that fails is a slip, which its own message puts right."""
    action = event.action
    if event.role != "result" or action is None or action.verb not in ("run", "other"):
        return []
    failed = action.outcome == "failed"
    if action.verb == "other":
        return error_lines(_LINE_IN_JSON.sub("\n", event.text), failed=failed, program=action.tool)
    if not only_looks(action.target):
        return error_lines(event.text, failed=failed, program=name_of(action.target))
    # What such a command prints is some file's text, but for the complaints of its own programs.
    speakers = tuple(f"{name}:" for name in (*programs(action.target), *_SHELLS))
    said = (line[0] for line in _COMPLAINT.finditer(f"\n{event.text[:END_CHARS]}"))
    return error_lines("".join(line for line in said if line.startswith(speakers, 1)), failed=True)
