"""The working set: the user's standing rules and decisions, sent once after each compaction."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice

import msgspec

from pi_session_memory.errors import LimitError, RequestError
from pi_session_memory.history.branch import Branch
from pi_session_memory.history.entries import Entry
from pi_session_memory.history.ledger import Note
from pi_session_memory.history.parsing import clean
from pi_session_memory.history.records import NOTE_CHARS, Piece, Pin
from pi_session_memory.index.index import Index
from pi_session_memory.memory.limits import FULL
from pi_session_memory.notes.backlog import read_up_to
from pi_session_memory.notes.candidates import normal, user_statements
from pi_session_memory.notes.gates.defaults import default_verdict
from pi_session_memory.notes.gates.judge import Judge
from pi_session_memory.notes.gates.questions import Keep, Select
from pi_session_memory.recall.block import Item, escape, piece, quote, render, size
from pi_session_memory.recall.corrections import with_corrections
from pi_session_memory.text.own_words import without_attachments

INTRO = "The user's standing rules and decisions; the later one holds:"
TOOLS = "For anything else from before the summary, call search_session_memory; hydrate_session_memory opens any id."
EDITED = "Edited before the summary; reread before editing: "
PIN_CHARS = 2_400  # with their labels, so that all pins fit in a working set
EDITED_PATHS = 8
END_CHARS = 10_000
MOST_WEIGHED = 48  # more than ever fit


class Rule(msgspec.Struct, frozen=True):
    """A standing note, or a statement that formation has not reached and the default would keep."""

    entry: Entry
    text: str
    said: str  # the user's own words for it
    position: int
    pinned: bool = False


def noted_rules(branch: Branch) -> list[Rule]:
    """The standing notes that the model cannot see the source of."""
    rules = []
    for note in branch.ledger.current():
        sources = [entry for id in note.sources if (entry := branch.get(id))]
        if note.standing and not any(branch.in_context(source) for source in sources):
            entry = branch.entries[branch.position[note.id]]
            position = branch.position[sources[0].id if sources else note.id]
            rules.append(Rule(entry, note.text, note.quote or note.text, position, note.kind == "pin"))
    return rules


def working_set(index: Index, limit: int, selected: Mapping[str, float], beside: str = "") -> list[Piece]:
    """Built at once, from `selected` verdicts by note id where there are any. Leaves out what `beside` says."""
    branch = index.branch
    rules = sorted([*noted_rules(branch), *_unread_rules(branch)], key=lambda rule: rule.position)
    latest = {(normal(rule.said), rule.pinned): rule for rule in rules if rule.pinned or rule.said not in beside}
    ranked = _ranked(list(latest.values()), recent_prompts(branch), selected)
    paths = _edited_paths(branch, limit // 6)
    room = limit - size(paths) - size(render(branch, [], outro=TOOLS)) - len(INTRO) - 1
    items = fitting(index, ranked, room)
    pieces = render(branch, items, intro=INTRO if items else "", outro=TOOLS)
    return [*pieces[:-1], *paths, pieces[-1]]


def fitting(index: Index, rules: Sequence[Rule], room: int) -> list[Item]:
    """Every pin, then as many of the other rules as fit in `room` characters, each with its corrections.

    A rule stands in the user's own words. Where a model has reworded it, that follows if there is room left.
    """
    branch = index.branch
    items = [quote(branch, rule.entry, rule.text) for rule in rules if rule.pinned]

    def fits(item: Item) -> bool:
        left = room - size([piece(branch, other) for other in items])
        group = [it for it in with_corrections(index, item) if it not in items] if len(item.text) < left else []
        if not group or size([piece(branch, other) for other in group]) > left:
            return False
        items.extend(group)
        return True

    reworded = []
    for rule in islice((rule for rule in rules if not rule.pinned), MOST_WEIGHED):
        if rule.said == rule.text:
            fits(quote(branch, rule.entry, rule.text))
        elif fits(quote(branch, branch.entries[rule.position], rule.said, also=[rule.entry.id])):
            reworded.append(rule)
    for rule in reworded:
        fits(quote(branch, rule.entry, rule.text))
    return items


def new_pin(branch: Branch, text: str) -> Pin:
    text = clean(text.strip())
    if not text:
        raise RequestError("a pin needs some text")
    if len(text) > NOTE_CHARS:
        raise LimitError(f"a pin is at most {NOTE_CHARS:,} characters")
    pins = [piece(branch, quote(branch, rule.entry, rule.text)) for rule in noted_rules(branch) if rule.pinned]
    if size([*pins, Piece(escape(text), [])]) > PIN_CHARS:
        raise LimitError(f"pins take at most {PIN_CHARS:,} characters together; forget one first")
    return Pin(text, schema_version=1)


def select(notes: Sequence[Note], recent: str, judge: Judge) -> dict[str, float]:
    """Ask the `select` gate about the newest standing notes, if there are too many for a working set. Slow."""
    standing = [note for note in notes if note.standing and note.kind != "pin"]
    if not judge.trusts("select") or sum(len(note.text) for note in standing) < FULL.working_set // 2:
        return {}
    verdicts = {note.id: judge.judge(Select(note.text, recent)) for note in standing[-MOST_WEIGHED:]}
    return {id: verdict.p for id, verdict in verdicts.items() if verdict.by == "laya"}


def recent_prompts(branch: Branch) -> str:
    prompts = list(islice((entry for entry in reversed(branch.entries) if entry.role == "user"), 3))
    return "\n".join(without_attachments(entry.text)[:300] for entry in reversed(prompts))


def _unread_rules(branch: Branch) -> Iterable[Rule]:
    ledger = branch.ledger
    noted = ledger.quoted()
    for position in range(read_up_to(branch), branch.context_start):
        entry = branch.entries[position]
        if entry.role == "user" and entry.id not in ledger.forgotten and (entry.id, None) not in noted:
            for text in _default_rules(entry.text):
                if (entry.id, text) not in noted:
                    yield Rule(entry, text, text, position)


@lru_cache(maxsize=4096)
def _default_rules(message: str) -> list[str]:
    """A prompt is waiting, so of a huge paste only the ends are read: that is where people type."""
    own = without_attachments(message)
    if len(own) > 2 * END_CHARS:
        own = own[:END_CHARS].rpartition("\n")[0] + "\n\n" + own[-END_CHARS:].partition("\n")[2] * ("```" not in own)
    return [text for text in user_statements(own) if default_verdict(Keep(text)).accepted]


def _ranked(rules: list[Rule], recent: str, selected: Mapping[str, float]) -> list[Rule]:
    """Most needed first: by Laya's verdict where there is one, else by recency and words shared with `recent`."""
    subject, last = _words(recent), max((rule.position for rule in rules), default=0) + 1

    def need(rule: Rule) -> float:
        words = _words(rule.text)
        return selected.get(rule.entry.id, (len(words & subject) / max(1, len(words)) + rule.position / last) / 2)

    return sorted(rules, key=need, reverse=True)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))


def _edited_paths(branch: Branch, room: int) -> list[Piece]:
    """The latest files that were changed out of context and not opened since."""
    seen: set[str] = set()
    paths: dict[str, list[str]] = {}
    for position in range(len(branch.entries) - 1, -1, -1):
        entry = branch.entries[position]
        part = entry.parts[0] if entry.role == "toolResult" and entry.parts else None
        if part is None or not part.path or part.failed or part.path in seen:
            continue
        if branch.in_context(entry):
            seen.add(part.path)
        elif part.tool in ("edit", "write") and entry.id not in branch.ledger.forgotten:
            seen.add(part.path)
            room -= len(part.path) + 2
            if room < len(EDITED) or len(paths) == EDITED_PATHS:
                break
            call = next(
                earlier
                for earlier in map(branch.entries.__getitem__, range(position, -1, -1))
                if earlier.role == "assistant"
            )
            paths[part.path] = [call.id, entry.id]
    line = escape(EDITED + ", ".join(" ".join(path.split()) for path in paths)) + "\n"
    return [Piece(line, list(dict.fromkeys(id for ids in paths.values() for id in ids)))] if paths else []
