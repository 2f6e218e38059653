"""A replay during which the worker and the Laya child are killed, and replies are spoiled, at seeded moments."""

import json
import os
import random
import threading
import time
from collections import Counter
from contextlib import closing, suppress

import psutil
from building import Session
from processes import Faults, under

from pi_session_memory.history.reader import read_branch
from pi_session_memory.notes.gates.judge import Judge
from pi_session_memory.notes.gates.questions import Keep
from verify.harness.pi import until

KILLS = int(os.environ.get("KILLS", "8"))  # `./nox -s chaos` asks for 200
THINGS = ["vendor", "fixtures", "snapshots", "locales", "migrations", "assets", "schemas", "licences"]
RULES = [f"Never touch the {thing} folder." for thing in THINGS]
EVERY = 12 if KILLS >= 100 else 2  # prompts from one rule to the next


def wreak(running, faults, killed, stop):
    """Waits for a victim each time, so that every kill hits. Reloading ends the back-off that so many kills earn."""
    chance = random.Random(200)
    while sum(killed.values()) < KILLS and not stop.is_set():
        spoil = chance.choice([None, None, None, "garbage", "half", 0.5])
        faults.set(**{chance.choice(["sync", "project", "form", "store"]): spoil})
        # Mostly during start-up and indexing; now and then late enough to catch Laya at work.
        time.sleep(chance.choices([0.05, 0.3, 1.0, 8.0], [10, 8, 3, 1])[0] * chance.random())
        with suppress(psutil.Error):
            for worker in under(running.pid, "pi_session_memory worker")[:1]:
                victim = chance.choice([worker, *under(worker.pid) * 3])
                victim.kill()
                killed["worker" if victim is worker else "laya"] += 1
    faults.set()


def test_pi_finishes_every_prompt_and_no_note_is_doubled_orphaned_or_lost(pi, laya, home, tmp_path, monkeypatch):
    for thing in THINGS:  # so that the cache is being filled too
        earlier = Session(thing, cwd=home / "project")
        for n in range(100):
            earlier.turn(f"Count batch {n} of the {thing}", f"Batch {n} of the {thing} holds {n * 37} files.")
        earlier.save(home / ".pi/agent/sessions/earlier")
    faults, killed, stop = Faults(tmp_path), Counter(), threading.Event()
    running = pi(env=laya, config={"worker": faults.worker, "observeAfterTokens": 1})
    chaos = threading.Thread(target=wreak, args=(running, faults, killed, stop))
    chaos.start()
    prompts = 0
    try:
        while chaos.is_alive() or prompts < EVERY * len(RULES):
            rule = RULES[prompts // EVERY] if prompts % EVERY == 0 and prompts < EVERY * len(RULES) else None
            running.prompt(rule or f"What is in the {THINGS[prompts % len(THINGS)]} folder?")
            prompts += 1
            if prompts % 7 == 0:
                running.compact()
            if running.statuses[-1:] == ["memory: no worker"]:
                running.reload()
            time.sleep(0.1)
    finally:
        stop.set()
        chaos.join()

    running.reload()
    running.prompt("That is all.")
    until(lambda: " 0 messages not read" in running.command("/memory status"), "formation", 600)
    until(lambda: "8 of 8 others indexed" in running.command("/memory status"), "the cache")
    assert "2849 files" in running.command("/memory search batch 77 of the locales")
    assert sum(killed.values()) == KILLS
    assert set(killed) >= ({"worker", "laya"} if KILLS >= 100 else {"worker"})
    assert (len(running.provider.turns), running.errors) == (prompts + 1, [])

    file = running.session_file()
    branch = read_branch(str(file))
    assert len(branch.entries) + 1 == len([json.loads(line) for line in file.read_text().splitlines()])
    assert branch.ledger.skipped == 0
    notes = list(branch.ledger.notes.values())
    assert all(note.quote in branch.get(note.sources[0]).text for note in notes)
    for name, value in laya.items():
        monkeypatch.setenv(name, value)
    with closing(Judge()) as undisturbed:
        kept = [rule for rule in RULES if undisturbed.judge(Keep(rule)).accepted]
    assert len(kept) >= 3
    assert [note.text for note in notes if note.text in RULES] == kept
    assert len({(note.sources, note.quote) for note in notes}) == len(notes)
