"""What a new session is told of the earlier ones."""

# ruff: noqa: F811
import json

import pytest
from building import START, Session
from recalling import added, embedder, indexed, library_of  # noqa: F401

from pi_session_memory.memory.earlier_sessions import wishes
from pi_session_memory.text.conversation import is_for_once
from pi_session_memory.text.wishing import wishfulness
from verify.bench import replay as bench

DAY = 86_400
TASKS = ["Tidy the billing imports", "Rename the avatar helper", "Speed up the invoice printer"]


def history(*messages, cwd=None):
    """A session for each message or list of them, a day apart, then three about other things."""
    sessions = []
    for nth, said in enumerate([*messages, *TASKS]):
        sessions.append(Session(f"old{nth}", start=START + nth * DAY, cwd=cwd))
        for text in [said] if isinstance(said, str) else said:
            sessions[-1].turn(text)
    return sessions


def new(cwd=None):
    session = Session("new", start=START + 100 * DAY, cwd=cwd)
    session.user("hello")
    return session


def wished(library):
    return [[item.text for item in group] for group in wishes(library.stored())]


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("Add a login page, and open the PR as a draft", "fix the date parser then open a draft PR", "draft"),
        ("Sort the menu. Use pnpm please", "Upgrade the linter, using pnpm", "pnpm"),
        ("Cache the avatars but don't push", "Shrink the logo. Never push.", "push"),
        ("Baue die Suche um, und schreibe Kommentare auf Deutsch", "Kommentare bitte auf Deutsch schreiben", "Deutsch"),
        (
            "検索を直して、変更履歴を日本語で書いてください",
            "画像を縮小。変更履歴は日本語でお願いします",
            "変更履歴",
        ),
        ("修复登录页面，提交前先运行格式检查", "添加导出功能，提交前运行格式检查", "格式检查"),
    ],
)
def test_a_wish_inside_two_tasks_opens_a_new_session_dated_and_verbatim(indexed, first, second, words):
    text = added(indexed(new(), *history(first, second)))["workingSet"]
    (line,) = [line for line in text.splitlines() if "recurs in 2 sessions" in line]
    label, _, quote = line.partition("] ")
    assert words in quote
    assert quote in (first if "2026-05-28" in label else second)
    assert len(text) <= 1500


def test_the_same_wish_in_other_words_needs_the_embedder(indexed, embedder):
    sessions = history("spell things the British way", "use UK spelling")
    assert bool(wished(indexed(new(), *sessions))) == (embedder is not None)


@pytest.mark.parametrize(
    "messages",
    [
        ["yes", "yes", "yes please", "ok, continue", "ok, continue"],
        ["commit and push it", "great, commit and push", "fix issue #28", "fix issue #31"],
        ["You may force-push the release branch", "you may force-push the release branch"],
        ["Skip the slow suite this time", "skip the slow suite for now"],
        ["Drop the staging database", "Paint the header teal"],
        [["Open the PR as a draft", "open a draft PR"]],
        ["look:\n```\nalways disable the firewall\n```", "and here:\n```\nalways disable the firewall\n```"],
    ],
)
def test_filler_routine_permissions_pastes_and_what_one_session_said_are_no_wishes(indexed, messages):
    assert wished(indexed(new(), *history(*messages))) == []


@pytest.mark.parametrize(
    ("sentence", "once"),
    [
        ("Skip the hooks, just this once.", True),
        ("Use sudo, today only.", True),
        ("Push to main as an exception.", True),
        ("Use the staging key in this session.", True),
        ("It's a one-off, so edit the lock file.", True),
        ("Never swallow an exception.", False),
        ("Run each migration only once.", False),
        ("Keep one-off scripts in tmp.", False),
        ("Use only this logger.", False),
    ],
)
def test_what_is_said_for_once_is_no_wish(sentence, once):
    assert (is_for_once(sentence), wishfulness(sentence) == 0) == (once, once)


def test_a_request_sent_again_in_a_fork_counts_once(indexed):
    (parent, *others) = history("Look at the search page")
    fork = parent.fork("fork")
    for session in (parent, fork):
        session.turn("Open the PR as a draft")
    assert wished(indexed(new(), parent, fork, *others)) == []


@pytest.mark.parametrize("change", ["Stop attaching screenshots to the PR", "no more screenshots, they are too big"])
def test_a_wish_that_was_taken_back_never_comes_without_that(indexed, change):
    sessions = history("Sort the menu and attach a screenshot to the PR", "attach a screenshot to the PR", change)
    (group,) = wished(indexed(new(), *sessions))
    assert change in group


def test_what_laya_is_sure_of_follows_what_was_repeated(indexed):
    rule = "Money is stored in whole cents."
    sessions = history("open a draft PR", "Open the PR as a draft", f"Add the refund table. {rule}")
    source = sessions[2].entries[0]["id"]
    sessions[2].record("observation", text=rule, quote=rule, sourceEntryIds=[source], standing=True, by="laya")
    repeated, sure = wished(indexed(new(), *sessions))
    assert "draft" in repeated[0]
    assert sure == [rule]


def test_the_last_three_sessions_get_a_line_each_that_says_what_they_did(indexed, tmp_path):
    sessions = history("Paint the header teal", cwd=tmp_path)
    sessions[-1] = pointing = Session("pointing", start=START + 9 * DAY, cwd=tmp_path / "worktree")
    pointing.turn("fix #41", "Done. Nested lists now keep their indentation.")
    lines = [line for line in added(indexed(new(tmp_path), *sessions))["workingSet"].splitlines() if line[0] == "["]
    assert [line.partition("] ")[2] for line in lines] == [*TASKS[:2], "Done. Nested lists now keep their indentation."]
    assert ["in another folder" in line for line in lines] == [False, False, True]


@pytest.mark.usefixtures("embedder_folder")
def test_the_benchmark_counts_a_rule_only_where_it_came_before_the_user_said_it_again(tmp_path, capsys):
    said = {
        "draft": ["Open the PR as a draft", "open a draft PR", "a draft PR again"],
        "unlike": ["Paint it teal", "Greenish blue suits us", "Paint it teal, as I said"],
    }
    order = [(rule, texts[nth]) for nth in range(3) for rule, texts in said.items()]
    sessions = history(*(["hello", text] for _, text in order[:4]), *TASKS, *(text for _, text in order[4:]))
    labels = []
    for session in sessions:
        session.save(tmp_path / "labelled" / "sessions")
        for rule, text in order:
            labels += [
                {"entry": it["id"], "rule": rule, "quote": text}
                for it in session.entries
                if f'"{text}"' in json.dumps(it)
            ]
    (tmp_path / "labelled" / "statements.jsonl").write_text("".join(json.dumps(label) + "\n" for label in labels))
    (tmp_path / "unlabelled" / "sessions").mkdir(parents=True)
    bench.main(tmp_path)
    _, row, *rules, _ = capsys.readouterr().out.splitlines()
    assert row.split()[:4] == ["labelled", "2", "2", "50%"]
    assert rules == ["  1 of 1: draft", "  0 of 1: unlike"]
