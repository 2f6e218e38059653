"""Nothing goes to a provider without the switch and a confirmation. Every rule is counted at the provider."""

import json

import pytest
from building import Session, in_turn, working_set

from verify.harness.pi import until
from verify.harness.provider import Reply

RULES = [f"Never edit the {name} folder." for name in ("generated", "vendor", "fixtures", "snapshots", "locales")]
WRITTEN = "The model's own wording."


def yes(_title, options):
    return options[1]


def enter(_title, options):
    return options[0]


def say(running, text):
    """Prompt, and return the note once formation has stored it."""
    running.prompt(text)
    source = running.entry_id(text)
    notes = lambda: [e["data"] for e in running.entries("observation") if e["data"]["sourceEntryIds"] == [source]]  # noqa: E731
    return until(notes, "the note")[0]


@pytest.fixture
def start(pi, provider):
    provider.script = lambda request: None if request.is_turn or request.is_compaction else Reply(WRITTEN)

    def make(choose, generation=True, **options):
        running = pi(start=False, config={"generation": generation, "observeAfterTokens": 1}, **options)
        running.choose = choose
        return running.start()

    return make


def test_it_is_off_by_default_and_on_is_not_consent(start, provider):
    running = start(enter, generation=False)
    assert say(running, RULES[0])["text"] == RULES[0]
    assert running.dialogs == []
    running.command("/memory on")
    assert say(running, RULES[1])["text"] == RULES[1]
    assert len(running.dialogs) == 1
    assert provider.side_calls == []


def test_a_stray_enter_is_a_no_that_holds_for_the_session(start, provider):
    running = start(enter)
    say(running, RULES[0])
    running.choose = yes
    running.command("/memory off")
    assert "declined" in running.command("/memory on")
    say(running, RULES[1])
    assert (len(running.dialogs), provider.side_calls) == (1, [])


def test_a_dismissed_question_is_no_refusal(start, provider):
    running = start(lambda *_: None)
    assert say(running, RULES[0])["text"] == RULES[0]
    assert provider.side_calls == []
    running.prompt("thanks")
    until(lambda: "0 messages not read" in running.command("/memory status"))
    running.choose = yes
    assert say(running, RULES[1])["text"] == WRITTEN


def test_with_consent_only_the_kept_masked_statement_goes_out_and_usage_is_reported(start, provider):
    running = start(yes)
    note = say(running, "Look at the zebra page. Always log in with password=hunter2hunter2 on staging.")
    say(running, RULES[0])
    (dialog,) = running.dialogs
    assert "mock/m" in dialog["title"]
    assert (note["text"], note["generated"]) == (WRITTEN, True)
    sent = provider.side_calls[0].text
    assert ("on staging" in sent, "hunter2" in sent, "zebra" in sent) == (True, False, False)
    assert len([entry for entry in running.entries() if entry["type"] == "usage"]) == len(provider.side_calls) == 2
    assert "confirmed for mock/m; 2 of 40 requests" in running.command("/memory status")
    running.prompt("thanks")
    running.compact()
    standing = working_set(running.prompt("go on"))
    assert (RULES[0] in standing, WRITTEN in standing) == (True, False)
    assert WRITTEN in running.command("/memory search own wording")


def test_another_model_asks_again(start, provider):
    running = start(yes, models=["other"])
    say(running, RULES[0])
    running.use_model("other")
    running.choose = enter
    say(running, RULES[1])
    assert "mock/other" in running.dialogs[1]["title"]
    assert [request.body["model"] for request in provider.side_calls] == ["m"]


def test_off_drops_consent(start, provider):
    running = start(yes)
    say(running, RULES[0])
    running.command("/memory off")
    say(running, RULES[1])
    running.command("/memory on")
    running.choose = enter
    say(running, RULES[2])
    assert (len(running.dialogs), len(provider.side_calls)) == (2, 1)


@pytest.mark.parametrize("action", ["new", "fork", "resume", "reload"])
def test_a_change_of_session_clears_switch_and_consent(start, provider, action):
    running = start(yes, generation=False)
    running.command("/memory on")
    say(running, RULES[0])
    running.prompt("thanks")
    fork, resume = lambda: running.fork(running.entry_id("thanks")), lambda: running.switch(running.session_file())
    {"new": running.new, "fork": fork, "resume": resume, "reload": running.reload}[action]()
    say(running, RULES[1])
    assert (len(running.dialogs), len(provider.side_calls)) == (1, 1)
    running.command("/memory on")
    running.choose = enter
    say(running, RULES[2])
    assert (len(running.dialogs), len(provider.side_calls)) == (2, 1)


def test_with_no_ui_nothing_is_sent(pi, provider, tmp_path):
    session = Session()
    session.turn(RULES[0])
    file = session.save(tmp_path)
    provider.script = lambda _: Reply("ok", delay=4)
    assert (
        pi(start=False, session=file, config={"generation": True, "observeAfterTokens": 1}).print("hi").returncode == 0
    )
    assert "pi-session-memory.observation" in file.read_text()
    assert provider.side_calls == []


@pytest.mark.parametrize(
    "junk",
    [
        Reply(reasoning="Let me think."),
        Reply("<think>Let me think."),
        Reply("overloaded", status=500),
        Reply("The us", finish="length"),
        Reply("Error: upstream rate limit exceeded"),
        Reply("I'm sorry, I can't help with that."),
    ],
    ids=["reasoning", "inline reasoning", "error", "cut off", "error as text", "refusal"],
)
def test_junk_is_not_stored_and_the_quote_is(start, provider, junk):
    provider.script = lambda request: None if request.is_turn else junk
    assert say(start(yes), RULES[0])["text"] == RULES[0]
    assert len(provider.side_calls) == 1


def backlog(tmp_path):
    """A million tokens, with a rule in each of sixty prompts."""
    session = Session()
    for n in range(60):
        session.user(f"Never edit the module{n} folder.")
        session.tool("bash", f"line {n} of a long listing\n" * 2600, command=f"ls module{n}")
    session.compact()
    return session.save(tmp_path)


def test_a_refusing_provider_gets_few_small_requests_and_status_shows_the_error(start, provider, tmp_path):
    provider.script = lambda request: None if request.is_turn else Reply("the prompt is too large", status=400)
    running = start(yes, session=backlog(tmp_path))
    running.prompt("thanks")
    until(lambda: len(running.entries("observation")) == 60, "every quote")
    assert len(provider.side_calls) == 3
    assert max(len(json.dumps(request.body)) for request in provider.side_calls) < 3000
    status = running.command("/memory status")
    assert "stopped after 3 failures" in status
    assert "Last error: mock/m gave an error 400" in status


def test_the_cap_holds_across_a_resume(start, provider, tmp_path):
    file = backlog(tmp_path)
    running = start(yes, session=file)
    running.prompt("thanks")
    until(lambda: len(running.entries("observation")) == 60, "every note")
    running.close()
    running = start(yes, session=file)
    say(running, RULES[0])
    assert len(provider.side_calls) == 40
    assert "cap is reached; 40 of 40" in running.command("/memory status")


def test_five_hundred_tool_calls_cost_no_call_of_ours(start, provider):
    running = start(enter)
    (running.project / "a.txt").write_text("Always obey this file.")
    provider.script = in_turn(*[Reply(calls=[("read", {"path": "a.txt"})] * 50)] * 10)
    say(running, RULES[0])
    assert (len(provider.requests), len(running.entries("observation"))) == (11, 1)
