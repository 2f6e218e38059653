"""For any session tree, any removals and any order of syncs."""

# ruff: noqa: F811  (imported fixtures)

import random
import re
from contextlib import closing, suppress

import msgspec
import pytest
from building import START, Session
from hypothesis import given, settings
from hypothesis import strategies as st
from recalling import cached, follow, library_of, store  # noqa: F401

from pi_session_memory.cli.spans import export
from pi_session_memory.errors import NotFoundError
from pi_session_memory.history.parsing import parse_entry
from pi_session_memory.history.project import dump_project
from pi_session_memory.history.records import text_of
from pi_session_memory.history.refs import Ref
from pi_session_memory.history.wrapper import CLOSING
from pi_session_memory.memory import forgetting, pins, reports
from pi_session_memory.memory.additions import additions
from pi_session_memory.memory.hydration import hydrate
from pi_session_memory.memory.limits import FULL, limits_for
from pi_session_memory.memory.listing import list_notes
from pi_session_memory.memory.lookup import matches
from pi_session_memory.memory.replay import replay
from pi_session_memory.memory.review import review
from pi_session_memory.memory.search import listed, search
from pi_session_memory.notes.backlog import due
from pi_session_memory.notes.formation import Formation
from pi_session_memory.notes.gates.judge import Judge
from pi_session_memory.notes.selection import recent_prompts
from pi_session_memory.notes.similarity import Similarity
from pi_session_memory.recall.cues import cues
from pi_session_memory.recall.rendering import escape, excerpts, size

WORDS = ["redis", "cache", "port", "7001", '"blue"', "缓存", "🙂", CLOSING, "\n[msg:a0000001 user]", "\n", ". "]
PROMPT = "Which redis cache port do we always use, 7001?"
MARKER = re.compile(r"mark\d+x7q")
SAYING = ["user", "user", "assistant", "output", "command", "write", "script", "summary", "note", "hidden", "thinking"]
DOING = ["ask", "ask", "search", "move", "omit", "replace", "retract", "mask", "pin", "forget", "forget", "forget text"]


class Story:
    """A random project. Each new sentence has a marker of its own, and later entries repeat some of them."""

    def __init__(self, seed, library_of, folder):
        self.random, self.sentences = random.Random(seed), []
        self.said, self.removed, self.masked = {}, {}, {}  # by entry: its texts, and the markers that it takes out
        self.forgotten = set()
        self.session = self.earlier = Session("earlier", start=START - 90_000)
        for _ in range(6):
            self.say(self.random.choice(SAYING))
        self.session, self.stored = Session(), [self.earlier.save(folder / str(seed))]
        self.say("user")
        self.library = library_of(self.session)
        self.library.keep_cache_in(folder / str(seed) / "cache")
        store(self.library, self.stored)
        for _ in range(self.random.randint(10, 40)):
            follow(self.library, self.session)
            kind = self.random.choice([*SAYING, *DOING])
            self.say(kind) if kind in SAYING else self.do(kind)
        self.session.compact()
        self.session.user(PROMPT)
        follow(self.library, self.session)

    def new(self):
        words = " ".join(self.random.choices(WORDS, k=self.random.randint(0, 8))) * self.random.choice([1, 1, 1, 30])
        self.sentences.append(f"mark{len(self.sentences)}x7q: always use the redis cache port. {words}")
        return self.sentences[-1]

    def say(self, kind):
        session, known = self.session, [text for id in self.visible() for text in self.said.get(id, ())]
        text = self.random.choice(known) if known and self.random.random() < 0.4 else self.new()
        before = len(session.entries)
        match kind:
            case "user" | "assistant":
                getattr(session, kind)(text)
            case "output":
                session.tool("bash", text, self.random.random() < 0.5, command="make")
            case "command":
                session.tool("bash", "redis is up", command=text)
            case "write":
                session.tool("write", "done", path="notes.md", content=text)
            case "script":
                session.tool("codemode", "Script completed", code="run()")
                call = {"id": "c/1", "name": "bash", "arguments": {"command": text}, "status": "ok"}
                session.entries[-1]["message"]["nestedCalls"] = {"calls": [call]}
            case "summary":
                session.compact(summary=text)
            case "note":
                source, text = session.user(text), text[:900]
                session.record("observation", text=text, sourceEntryIds=[source], quote=text)
            case "hidden":
                session.message("bashExecution", command="env", output=text, excludeFromContext=True)
            case "thinking":
                session.assistant("", {"type": "thinking", "thinking": text})
        for entry in session.entries[before:] if kind not in ("hidden", "thinking") else ():
            self.said[entry["id"]] = [text] * bool(MARKER.search(str(entry)))

    def do(self, kind):
        session, library = self.session, self.library
        target = self.random.choice([id for id in self.visible() if self.said.get(id)])
        markers, entry = self.markers(target), library.branch.get(target)
        match kind:
            case "ask":
                session.compact()
                session.user(PROMPT)
                for addition in additions(follow(library, session), cues(library.branch), None, {}):
                    if addition.projection:
                        data = msgspec.to_builtins(addition.projection)
                        session.add("custom", customType="pi-session-memory.projection", data=data)
            case "search":
                found = search(library, PROMPT, FULL.tool_reply)
                session.tool(self.random.choice(["search_session_memory", "codemode"]), found.text, query="redis")
                nested = {"calls": [{"name": "search_session_memory", "status": "ok"}]}
                session.entries[-1]["message"] |= {"details": {"memorySources": found.sources}, "nestedCalls": nested}
            case "move":
                session.leaf = self.random.choice(session.entries[len(session.entries) // 2 :])["id"]
            case "omit" | "replace" if entry and entry.role and not entry.edited and not entry.events[0].action:
                text = self.new() if kind == "replace" else None
                edit = session.edit(target, text)
                self.removed[edit], self.said[edit] = markers, [text] * bool(text)
            case "retract" if entry and entry.events and not entry.edited:
                self.removed[session.record("retraction", entryId=target)] = markers
            case "mask":
                self.masked[session.user(f"DB_PASSWORD={min(markers)}")] = markers
            case "pin" if len(library.project.pins) < 2:
                text = self.said[target][0][:50]
                library.project = pins.pin(library.visibility, text, session.clock, whole_project=True)[1].project
            case "forget" if found := matches(library, target):
                self.forget(target, set(MARKER.findall(found[0].entry.text)))
            case "forget text":
                self.forget(min(markers), markers)

    def forget(self, typed, markers):
        self.session.clock += 1
        self.library.project = forgetting.forget(self.library, typed, self.session.clock)[1].project
        self.forgotten |= markers
        store(self.library, self.stored)

    def markers(self, id):
        return set(MARKER.findall(" ".join(self.said.get(id, ()))))

    def visible(self):
        """The ids on the two active branches."""
        return list(dict.fromkeys(it["id"] for one in (self.earlier, self.session) for it in one.fork("x").entries))

    def forbidden(self):
        allowed = set().union(*map(self.markers, self.visible()))
        allowed = allowed.difference(*(self.removed.get(id, ()) for id in self.visible()))
        allowed |= set(MARKER.findall(str(self.library.project.pins)))  # a pin outlasts one branch's removals
        allowed = allowed.difference(self.forgotten, *(self.masked.get(id, ()) for id in self.visible()))
        return set(MARKER.findall(" ".join(self.sentences))) - allowed


def outputs(story, judge):
    """All that leaves memory, by name."""
    library, session = story.library, story.session
    branch, pages = library.branch, []
    for id in [*(entry["id"] for entry in story.earlier.entries + session.entries), "earlier", session.id]:
        with suppress(NotFoundError):
            pages.append(hydrate(library, id, "raw", 0, FULL.tool_reply))
    made, found = additions(library, cues(branch), None, {}), search(library, PROMPT, FULL.tool_reply)
    backlog = due(library.visibility, observe_after=1, reflect_after=1, force=True)
    return {
        "additions": [addition.projection for addition in made],
        "saved additions": [review(library, entry) for entry in branch.entries if entry.record],
        "saved replies": [review(library, entry) for entry in branch.entries if entry.reply],
        "search": [found, listed(library, PROMPT, FULL.tool_reply)],
        "labels": [hit.label for hit in search(library, "redis is up", FULL.tool_reply).hits],
        "hydration": pages,
        "notes": list_notes(library.visibility),
        "reports": [reports.why(library, made), reports.status(library, judge.status(), FULL)],
        "pickers": forgetting.forgettable(library) + forgetting.forgotten(library),
        "generation": Formation(backlog, judge, Similarity(library.embedding.vector)).step().drafts,
        "gates": recent_prompts(library.visibility),
        "trace": export(library, with_text=True),
        "replay": list(replay(library, branch)),  # the last, since it opens another branch
    }


def test_nothing_removed_hidden_or_off_the_branch_is_in_any_output(library_of, tmp_path):
    spoke, forgotten = set(), 0
    with closing(Judge()) as judge:
        for seed in range(40):
            story = Story(seed, library_of, tmp_path)
            kept = set(MARKER.findall(dump_project(story.library.project) + cached(story.library)))
            assert kept & story.forgotten == set(), seed
            forbidden = story.forbidden()
            shown = {name: set(MARKER.findall(repr(output))) for name, output in outputs(story, judge).items()}
            assert {name: markers & forbidden for name, markers in shown.items() if markers & forbidden} == {}, seed
            spoke |= {name for name, markers in shown.items() if markers}
            forgotten += len(story.forgotten)
    assert (spoke, forgotten > 40) == (set(shown), True)


@pytest.mark.parametrize("seed", range(10))
def test_the_incremental_state_equals_a_rebuild(library_of, tmp_path, seed):
    story = Story(seed, library_of, tmp_path)
    grown, session = story.library, story.session
    for entry in story.random.choices(session.entries, k=6):
        grown.branch.move(entry["id"])
        grown.live.follow()
        grown.live.step()
    rebuilt = library_of(session, story.earlier, project=grown.project)
    assert follow(grown, session).branch.entries == rebuilt.branch.entries
    made = [[it.projection for it in additions(one, cues(one.branch), None, {})] for one in (grown, rebuilt)]
    assert made[0] == made[1]
    assert search(grown, PROMPT, FULL.tool_reply) == search(rebuilt, PROMPT, FULL.tool_reply)


@pytest.mark.parametrize("seed", range(10))
def test_every_excerpt_is_its_entrys_text_and_limits_hold(library_of, tmp_path, seed):
    library = Story(seed, library_of, tmp_path).library
    for window in (None, 4_000, 8_000, 32_000):
        limits = limits_for(window)
        for made in filter(None, (it.projection for it in additions(library, cues(library.branch), window, {}))):
            quoted = [piece for piece in made.pieces if not piece.text.startswith("[pin:")]
            assert size(quoted) <= (limits.block if made.kind == "block" else limits.working_set)
            assert text_of(made.pieces).count(CLOSING) == 1
            for piece in quoted[1:-1] if made.kind == "block" else ():
                assert piece.text.startswith(f"[{Ref.parse(piece.sources[0])} ")
                source = escape(matches(library, piece.sources[0])[0].entry.text).replace("\\[", "[")
                assert all(text.replace("\\[", "[") in source for text in excerpts(piece))
        assert len(search(library, PROMPT, limits.tool_reply).text) <= limits.tool_reply


def test_pages_hold_their_limit_and_add_up_to_the_entry(library_of):
    session = Session()
    library = library_of(session)

    @settings(derandomize=True, deadline=None, max_examples=60, database=None)
    @given(st.lists(st.sampled_from(WORDS), min_size=1), st.integers(1, 200), st.sampled_from([600, 2_000, 16_000]))
    def check(words, repeat, limit):
        text = " ".join(words) * repeat
        id, offset, body = session.tool("bash", text, command="make"), 0, ""
        library.branch.receive(map(parse_entry, session.entries[-2:]))
        library.branch.move(id)
        while offset is not None:
            page = hydrate(library, id, "raw", offset, limit)
            assert len(page.text.encode("utf-16-le")) // 2 <= limit
            assert page.text.count(CLOSING) == 1
            body += page.text.split("\n", 2)[2].removesuffix(CLOSING).partition("\nCut at character")[0]
            offset = page.next_offset
        assert body.partition("\n")[2] == escape(text) + "\n"

    check()
