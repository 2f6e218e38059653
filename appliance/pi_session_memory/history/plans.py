"""The open items of the latest to-do list, whether a tool keeps it or the assistant writes and ticks it."""

import json
import re
from collections.abc import Iterable
from typing import Any

import msgspec

from pi_session_memory.history.events import Entry

_BOX = re.compile(r"^[ \t]*(?:[-*]|\d+\.) \[([ xX])\] (.+)", re.MULTILINE)
_PLAN = re.compile(r"Plan:\**\s*\n((?:[ \t]*\d+[.)] .+\n*)+)")
_DONE = re.compile(r"\[DONE[: ]*(\d+)\]", re.IGNORECASE)
_NUMBER = re.compile(r"#(\d+)")
_CLOSED = ("completed", "done", "cancelled", "deleted")


class Step(msgspec.Struct):
    entry: Entry  # where it was written down
    text: str
    done: bool = False


def open_steps(entries: Iterable[Entry]) -> list[Step]:
    steps: dict[str, Step] = {}
    calls: dict[str, tuple[Entry, str]] = {}
    plan: dict[str, Step] = {}  # as in Pi's plan mode; with no step ever ticked off, nobody knows which are open
    for entry in entries:
        for event in entry.events:
            if event.role == "assistant" and "] " in event.text and len(boxes := _BOX.findall(event.text)) > 1:
                steps = {text: Step(entry, text, mark != " ") for mark, text in boxes}
            elif event.role == "assistant":
                for lines in _PLAN.findall(event.text)[-1:]:
                    plan = {str(nth): Step(entry, line) for nth, line in enumerate(filter(None, lines.split("\n")), 1)}
                for number in filter(plan.__contains__, _DONE.findall(event.text)):
                    steps, plan[number].done = plan, True
            elif event.action and event.action.verb == "plan":
                if event.role == "call":
                    calls[event.action.call_id] = entry, event.text
                elif event.action.outcome == "ok" and event.action.call_id in calls:
                    _apply(steps, *calls[event.action.call_id], event.text)
    return [step for step in steps.values() if not step.done]


def _apply(steps: dict[str, Step], entry: Entry, call: str, result: str) -> None:
    try:
        arguments = msgspec.convert(json.loads(call), dict[str, Any])
    except (ValueError, RecursionError):
        return
    whole = arguments.get("todos", arguments.get("plan"))
    if isinstance(whole, list) or arguments.get("action") == "clear":
        steps.clear()
        for item in whole if isinstance(whole, list) else ():
            if isinstance(item, dict) and (text := _title(item)):
                steps[str(item.get("id", text))] = Step(entry, text, item.get("status") in _CLOSED)
    elif step := steps.get(str(arguments.get("id", arguments.get("taskId")))):
        toggled = arguments.get("action") == "toggle"
        step.done = not step.done if toggled else arguments.get("status", arguments.get("action")) in _CLOSED
    elif text := _title(arguments):
        steps[number[1] if (number := _NUMBER.search(result)) else text] = Step(entry, text)


def _title(item: dict[str, Any]) -> str:
    return next((str(item[key]) for key in ("text", "content", "subject", "step", "title") if item.get(key)), "")
