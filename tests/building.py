"""Sessions for tests, and ways to put them through the product."""

import subprocess
import sys
from itertools import pairwise

from verify.harness.provider import text_of
from verify.harness.session import FILLER, START, WRAPPED, Session, memory_texts  # noqa: F401

CLI = [sys.executable, "-m", "pi_session_memory"]


def project_facts(session=None):
    """A short session with a few unrelated facts, and the id of each."""
    session = session or Session()
    ids = {"bucket": session.turn("The staging bucket is called heron-artifacts-7.")}
    session.user("Run the migration")
    ids["error"] = session.tool(
        "bash", "migration failed: E4417 column ledger_ref is missing", True, command="make migrate"
    )
    session.assistant("That did not work.")
    ids["font"] = session.turn("The brochure headline font is Garamond Premier.")
    ids["cron"] = session.turn("The nightly backup job starts at 03:40 UTC.")
    session.filler()
    return session, ids


def cli(*args, stdin=None):
    return subprocess.run([*CLI, *map(str, args)], input=stdin, capture_output=True, text=True, timeout=120)


def additions(request):
    """The kind and the text of each addition. A start's working set that holds only pins reads as a block."""
    found = []
    for before, message in pairwise([{"role": "system"}, *request.messages]):
        whole = text_of(message) if message.get("role") == "user" else ""
        alone = before.get("role") == "tool" and not WRAPPED.sub("", whole).strip()
        for text in WRAPPED.findall(whole):
            names_tools = "search_session_memory" in text.splitlines()[-2]
            found.append(("workingSet" if names_tools else "reminder" if alone else "block", text))
    return found


def blocks(request):
    return [text for kind, text in additions(request) if kind == "block"]


def reminders(request):
    return [text for kind, text in additions(request) if kind == "reminder"]


def working_sets(request):
    return [text for kind, text in additions(request) if kind == "workingSet"]


def working_set(request):
    (text,) = working_sets(request)
    return text


def alternates(request):
    """Whether no message of ours stands next to one of the user's. Pi itself puts a prompt right after a summary."""
    pairs = (pair for pair in pairwise(request.messages) if pair[0].get("role") == pair[1].get("role") == "user")
    return all(WRAPPED.sub("", text_of(message)).strip() for pair in pairs for message in pair)


def extends(later, earlier):
    return later.messages[: len(earlier.messages)] == earlier.messages


def ready(running):
    """A Pi whose worker has answered, so that a busy machine does not cost the first request its memory."""
    running.command("/memory notes")
    return running


def in_turn(*replies):
    """A provider script that gives these replies to the agent's next requests."""
    queue = list(replies)
    return lambda request: queue.pop(0) if queue and request.is_turn else None
