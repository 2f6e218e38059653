"""Real Pi, through the container: from a turn to a note, a compaction, a block, hydration and a new session."""

from pathlib import Path

from deploy.image import HARDENED
from pi_session_memory.notes.gates.defaults import default_verdict
from pi_session_memory.notes.gates.questions import Keep
from verify.checks.report import Report
from verify.harness import container, example
from verify.harness.pi import Pi, until
from verify.harness.provider import Provider, Reply

LAYA_SECONDS = 600.0
LAST_PROMPT = "That is all for today."
# Lasting, but not worded as rules, so that no default can be why one is kept. One must clear Laya's bar.
SOFT_RULES = [
    "Our customers are all on Postgres 14, so newer SQL features are out for this project.",
    "Commit messages in this repo are written in the imperative, with no ticket numbers.",
    "The staging database lives on port 5544 and is read-only.",
    "I prefer small pull requests in this repo, each with a test for what it changes.",
    "We use pnpm in this project, so please keep npm out of the scripts and the docs.",
]


def check(report: Report, image: str, home: Path, *, installed: bool = False) -> None:
    with Provider() as provider, Pi(provider, container.pi_options(image, home, installed=installed)) as pi:
        status = pi.command("/memory status")
        hardened = f"podman {' '.join(HARDENED)} --name"
        runs = hardened in status and image in status
        report.check(runs, f"Pi runs {image}, and /memory status prints the hardened command", status)
        if not runs:
            return

        soft = [rule for rule in SOFT_RULES if not default_verdict(Keep(rule)).accepted]
        example.play(pi)
        for prompt in (*soft, LAST_PROMPT):
            pi.prompt(prompt)
        rules, error = {pi.entry_id(rule): rule for rule in soft}, pi.entry_id(example.ANSWER)
        pi.compact()
        last = pi.entry_id(LAST_PROMPT)
        until(lambda: _formed(pi, last) or pi.warnings, "formation to read the session", LAYA_SECONDS)
        notes = {source: note for note in pi.entries("observation") for source in note["data"]["sourceEntryIds"]}
        judges = {
            source: notes[source]["data"].get("by")
            for source in rules
            if source in notes and notes[source]["data"]["standing"]
        }
        by_laya = set(judges.values()) == {"laya"}
        accepts = f"Laya, and no default, accepts {len(judges)} of the user's {len(soft)} rules as standing notes"
        report.check(by_laya, accepts, [judges, *pi.warnings])
        if not by_laya:
            return
        source = [*judges][-1]

        request = example.ask(pi).text
        report.check(rules[source] in request, "after a compaction, the rule is in the provider's request")
        report.check(example.ANSWER in request and error in request, "so is a block with the error and its id")

        call = Reply(calls=[("hydrate_session_memory", {"entryId": notes[source]["id"], "depth": "raw"})])
        provider.script = lambda request: call if request.last.endswith("Open it.") else None
        opened = pi.prompt("Open it.").last
        report.check(source in opened and rules[source] in opened, "the note hydrates to its raw entry", opened)
        _check_new_session(report, pi, rules[source], error)
        report.check(not provider.side_calls, "memory makes no provider call")
        report.check(not pi.warnings and not pi.errors, "Pi shows no warning", [*pi.warnings, *pi.errors])


def _check_new_session(report: Report, pi: Pi, rule: str, error: str) -> None:
    pi.new()
    status = example.indexed(pi)
    report.check("MB in the podman volume" in status, "a new session's cache is in the project's volume", status)
    opening = pi.prompt("Good morning.").text
    report.check(rule in opening, "its first request holds the rule that Laya was sure of", opening[-2000:])
    request = example.ask(pi).text
    crosses = example.ANSWER in request and f":{error} " in request
    report.check(crosses, "and its block holds the other session's error, with that id", request[-4000:])


def _formed(pi: Pi, entry_id: str) -> bool:
    ids = [entry["id"] for entry in pi.entries()]
    return any(ids.index(mark["data"]["throughEntryId"]) >= ids.index(entry_id) for mark in pi.entries("progress"))
