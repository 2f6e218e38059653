"""Which tool results bring a reminder, and what it says."""

# ruff: noqa: F811  (imported fixtures)

import json
import random
import re

import pytest
from building import START, Session, cli
from recalling import added, embedder, follow, indexed, library_of  # noqa: F401

from pi_session_memory.memory.forgetting import forget
from pi_session_memory.memory.replay import replay
from verify.bench import reminders as bench
from verify.bench.histories import pointer

ERROR = "E4107 ledger handle is not initialised"
FIX = "LEDGER_INIT=1 ./ledger sync"
WHY = "The handle is only opened when LEDGER_INIT is set."
DAY = 86_400


def run(session, command, output, code=0):
    footer = f"\n\nCommand exited with code {code}" if code else ""
    return session.tool("bash", output + footer, bool(code), command=command)


def say(session, text):
    """Words that come with the last call."""
    session.entries[-2]["message"]["content"][0]["text"] = text


def solve(session, fix=FIX, why=WHY):
    session.user("Sync the books")
    failure = run(session, "./ledger sync", ERROR, 1)
    run(session, "cat ledger", "#!/bin/sh")
    success = run(session, fix, "synced 14 rows")
    say(session, why)
    session.assistant("All done.")
    return failure, session.entries[-3]["id"], success


def earlier(id="old", days=3, **options):
    return Session(id, start=START - days * DAY, **options)


def working():
    session = Session()
    session.user("Carry on")
    return session


def reminder(library):
    return added(library).get("reminder", "")


@pytest.fixture
def after(library_of):
    """The reminder for a command's result in a new session."""

    def of(command, output, code, *stored, **options):
        session = working()
        run(session, command, output, code)
        return reminder(library_of(session, *stored, **options))

    return of


def test_a_fix_comes_back_after_a_compaction(indexed):
    session = Session()
    failure, call, _ = solve(session)
    session.compact()
    session.user("Once more")
    run(session, "./ledger sync", ERROR, 1)
    text = reminder(indexed(session))
    assert all(part in text for part in (f"msg:{failure}", f"msg:{call}", ERROR, WHY, f"then succeeded] {FIX}"))


@pytest.mark.parametrize("compacted", [False, True])
def test_a_fix_that_the_model_can_see_is_not_repeated(library_of, compacted):
    session = Session()
    if compacted:
        solve(session)
        session.compact()
    solve(session)
    session.user("Once more")
    run(session, "./ledger sync", ERROR, 1)
    assert reminder(library_of(session)) == ""


@pytest.mark.parametrize(
    ("command", "output", "code"),
    [
        ("./ledger sync", ERROR, 1),
        ("./ledger sync 2>&1 | tail -5", ERROR, 0),
        ("./nightly.sh", f"starting\n\x1b[31mError: {ERROR}\x1b[0m\nfinished", 0),
        ("make books", "row copied\n" * 4_000 + f"12:00:03 {ERROR}\nmake: *** [books] Error 1", 2),
    ],
    ids=["plain", "pipe", "zero exit", "long log"],
)
def test_another_sessions_fix_comes_with_its_id_and_date(after, command, output, code):
    old = earlier()
    _, call, _ = solve(old)
    assert f"[{old.ref(call)} call: bash 2026-05-25; then succeeded] {FIX}" in after(command, output, code, old)


@pytest.mark.parametrize(
    ("command", "before", "now"),
    [
        ("./ledger sync", ERROR, "E2210 journal is not balanced"),
        ("grep -r ledger src", "", ""),
        ("ls docs", "ls: docs: No such file or directory", "ls: docs: No such file or directory"),
        ("cargo build", *(f"error[E0308]: mismatched types\n --> src/{it}.rs:1:1" for it in "ab")),
        ("tsc", *(f"a.ts(1,2): error TS2304: Cannot find name '{it}'." for it in ("left", "right"))),
        ("go build", *(f"./a.go:3:1: undefined: {it}" for it in ("parseLedgerRow", "openLedgerFile"))),
        ("pytest", *(f"FAILED tests/test_a.py::test_sum - assert {it} == 2\n1 failed in 0.1s" for it in "13")),
        ("python a.py", *(f"ModuleNotFoundError: No module named '{it}'" for it in ("yaml", "numpy"))),
        ("rm -r build", "Blocked by user", "Blocked by user"),
    ],
)
def test_an_ordinary_or_new_failure_brings_nothing(after, command, before, now):
    old = earlier()
    run(old, command, before, 1)
    old.tool("edit", "done", path="a.go", oldText="left", newText="right")
    say(old, "That needs a change in the source.")
    run(old, command, "fine")
    assert after(command, now, 1, old) == ""


def test_an_error_that_is_only_quoted_brings_nothing(after):
    old = earlier()
    solve(old)
    assert after("cat old.log | head", ERROR, 0, old) == ""


@pytest.mark.parametrize(
    ("failed", "error", "steps", "shown"),
    [
        ("python a.py", "bash: python: command not found", ["python3 a.py"], "python3 a.py"),
        ("pytest -q", "ModuleNotFoundError: No module named 'yaml'", ["uv run pytest -q"], "uv run pytest"),
        ("npm test", "sh: 1: vitest: not found", ["ls", "npm ci", "npm test"], "done before that] npm ci"),
        ("cat -A a.txt", "cat: illegal option -- A", ["cat -e a.txt"], "cat -e"),
        ("cat tasks/lint", "cat: tasks/lint: Is a directory", ["ls tasks/lint"], "ls tasks/lint"),
        ("./build", "Fehler: Lizenzdatei abgelaufen", ["./renew", "./build"], "./renew"),
        ("make", "make: Entering\nerror: the toolchain file is missing", ["cd api && make"], "cd api && make"),
        ("gh pr edit 7", "GraphQL: Projects are deprecated", ["gh api -X PATCH pulls/7"], "no error] gh api"),
    ],
)
def test_each_kind_of_remedy_is_told(after, failed, error, steps, shown):
    old = earlier()
    run(old, failed, error, 1)
    for step in steps:
        run(old, step, "fine")
    assert shown in after(failed, error, 1, old)


def test_a_timeout_belongs_to_its_command(library_of):
    old, found = earlier(), []
    old.tool("bash", "Command timed out after 60 seconds", True, command="npm test")
    run(old, "npm test -- --run", "fine")
    for command in ("npm test", "npm run build"):
        session = working()
        session.tool("bash", "Command timed out after 120 seconds", True, command=command)
        found.append("--run" in reminder(library_of(session, old)))
    assert found == [True, False]


def test_a_trouble_of_the_machine_is_known_in_another_program(after):
    old = earlier()
    run(old, "go vet", "open /var/cache/go/a1: read-only file system", 1)
    run(old, "XDG_CACHE_HOME=/tmp go vet", "fine")
    text = after("pip download six", "OSError: [Errno 30] Read-only file system: 'wheels'", 1, old)
    assert ("a like error" in text, "XDG_CACHE_HOME" in text) == (True, True)


def test_a_lint_rule_brings_the_edit_that_met_it_and_the_words_on_it(after):
    old = earlier()
    run(old, "lint", "a.go:3:9: string `tcp` has 4 occurrences (goconst)\n\tdial(`tcp`, peer)", 1)
    old.tool("edit", "done", path="a.go", oldText="// dail", newText="// dial")
    old.tool("edit", "done", path="a.go", oldText="\tdial(`tcp`, peer)", newText="\tdial(network, peer)")
    run(old, "lint", "0 issues")
    old.assistant("Added a constant in names.go, where goconst wants them.")
    text = after("lint | head", "[lint] b.go:80:2: string `udp` has 3 occurrences (goconst)", 0, old)
    assert ("dial(network" in text, "names.go" in text, "// dial" in text) == (True, True, False)
    assert after("lint", "b.go:80:2: result is never read (ineffassign)", 1, old) == ""


def test_a_lint_rule_brings_the_changed_line_for_the_finding_most_like_this_one(after):
    old, same = earlier(), "\n\tcount++" * 30
    for finding, was, now in [
        ("redefinition of the built-in function max", "max := 3", "widest := 3"),
        ("parameter ctx is unused", "func f(ctx Context) {", "func f(_ Context) {"),
    ]:
        run(old, "lint", f"a.go:3:9: {finding} (revive)\n{was}", 1)
        old.tool("edit", "done", path="a.go", oldText=f"// dail{same}\n{was}", newText=f"// dial{same}\n{now}")
        run(old, "lint", "0 issues")
    text = after("lint", "b.go:8:2: redefinition of the built-in function clear (revive)", 1, old)
    assert "after which revive was silent] widest := 3\n</" in text


@pytest.mark.parametrize("later", ["./ledger sync 2>/dev/null || true", "./ledger --help", "./ledger status", "ls"])
def test_no_fix_is_claimed_without_a_try_that_would_show_the_error(after, later):
    old = earlier()
    run(old, "./ledger sync", ERROR, 1)
    run(old, later, "fine")
    text = after("./ledger sync", ERROR, 1, old)
    assert "; then " not in text
    assert "in vain" not in text


def test_what_was_tried_in_vain_is_said_as_such_until_a_fix_is_known(after):
    old, newer = earlier(), earlier("newer", 1)
    run(old, "./ledger sync", ERROR, 1)
    run(old, "./ledger sync --force", ERROR, 1)
    run(old, "rm -r .ledger", "")
    run(old, "./ledger sync --force", ERROR, 1)
    text = after("./ledger sync", ERROR, 1, old)
    assert "no fix was seen" in text
    assert all(f"in vain: the same error followed] {it}" in text for it in ("./ledger sync --force", "rm -r .ledger"))
    solve(newer)
    text = after("./ledger sync", ERROR, 1, old, newer)
    assert (FIX in text, "in vain" in text) == (True, False)


def test_a_guess_that_failed_is_not_the_explanation(after):
    old = earlier()
    run(old, "./ledger sync", ERROR, 1)
    run(old, "./ledger sync --unlock", ERROR, 1)
    say(old, "The ledger handle is held by a stale lock.")
    run(old, FIX, "synced")
    old.assistant(WHY)
    text = after("./ledger sync", ERROR, 1, old)
    assert (FIX in text, WHY in text, "stale" in text) == (True, True, False)


def test_the_latest_fix_comes_however_long_the_texts_are(after):
    first, second = earlier("first", 90), earlier("second", 1)
    solve(first, why=f"{WHY} " * 200)
    solve(
        second, "./ledger sync --init " + "--verbose " * 200, "The variable is gone, and the handle needs a flag. " * 50
    )
    text = after("./ledger sync", ERROR, 1, first, second)
    assert "--init" in text
    assert len(text) <= 1_000


def test_a_fix_is_found_among_many_failures(after):
    old = earlier()
    for stretch in range(2):
        for _ in range(100):
            run(old, "./ledger sync", ERROR, 1)
            run(old, "date", "Monday")
        if not stretch:
            solve(old)
    assert FIX in after("./ledger sync", ERROR, 1, old)


def test_500_identical_failures_get_one_reminder_and_one_more_after_a_compaction(tmp_path):
    old, session = earlier(), working()
    solve(old)
    results = [run(session, "./ledger sync", f"{ERROR} (pid {nth})", 1) for nth in range(500)]
    session.compact()
    last = run(session, "./ledger sync", ERROR, 1)
    old.save(tmp_path), session.save(tmp_path)
    lines = map(json.loads, cli("replay", tmp_path, "--json").stdout.splitlines())
    found = [line for line in lines if line["kind"] == "reminder"]
    assert [line["anchor"][-8:] for line in found] == [results[0], last]
    assert all(FIX in line["text"] for line in found)


@pytest.mark.parametrize("part", range(3), ids=["failure", "fix", "success"])
def test_an_episode_with_a_forgotten_part_is_not_told(library_of, part):
    old, session = earlier(), working()
    ids = solve(old)
    run(session, "./ledger sync", ERROR, 1)
    library = library_of(session, old)
    assert FIX in reminder(library)
    library.project = forget(library, old.ref(ids[part]), START)[1].project
    assert reminder(library) == ""


def test_a_fix_on_another_branch_or_for_another_provider_stays_out(after):
    old = earlier(provider="local")
    failure, *_ = solve(old)
    assert FIX in after("./ledger sync", ERROR, 1, old, provider="local")
    assert after("./ledger sync", ERROR, 1, old, provider="cloud") == ""
    old.leaf = failure
    old.user("Leave it")
    assert after("./ledger sync", ERROR, 1, old, provider="local") == ""


def test_a_credential_in_a_fix_is_masked(after):
    old, token = earlier(), "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    solve(old, f"LEDGER_TOKEN={token} ./ledger sync")
    text = after("./ledger sync", ERROR, 1, old)
    assert ("LEDGER_TOKEN" in text, token in text) == (True, False)


@pytest.mark.parametrize(
    ("said", "path", "expected"),
    [
        ("Never edit db/schema.sql by hand.", "db/schema.sql", True),
        ("Keep `schema.sql` sorted.", "/work/app/db/schema.sql", True),
        ("Leave vendor/ alone.", "vendor/zlib/crc.c", True),
        ("All of src/gen is rebuilt at night.", "./src/gen/api.ts", True),
        ("The README stays under a page.", "README.md", True),
        ("schema.sqlは手で編集しないで", "db/schema.sql", True),
        ("Never edit db/schema.sql by hand.", "test/schema.sql", False),
        ("The vendor is slow to answer.", "vendor/zlib/crc.c", False),
        ("Why?\n$ psql -f db/schema.sql\nERROR: no such role", "db/schema.sql", False),
        ("It breaks at db/schema.sql:40 now.", "db/schema.sql", False),
    ],
)
def test_a_path_brings_what_the_user_typed_about_it(library_of, said, path, expected):
    old, session = earlier(), Session(cwd="/work/app")
    old.turn(said)
    session.user("Carry on")
    session.tool("read", "some text", path=path)
    assert reminder(library_of(session, old)).count(said.splitlines()[0]) == expected


def test_words_about_a_path_come_once_and_with_the_later_word(indexed):
    old, newer, session = earlier(), earlier("newer", 1), working()
    old.turn("Keep the pool size in db.toml at 20.")
    newer.turn("Raise the pool size from 20 to 64.")
    session.tool("edit", "done", path="db.toml", oldText="a", newText="b")
    library = indexed(session, old, newer)
    text = reminder(library)
    assert 0 < text.index("at 20") < text.index("to 64")
    session.tool("read", "b", path="db.toml")
    assert reminder(follow(library, session)) == ""


def test_no_command_output_or_path_is_too_odd_to_read(library_of):
    bits = [
        *" \n\t'\"`\\/.~:;|&#(){}<-=*İ",
        "<<EOF",
        "a",
        "cat",
        "cd",
        "-C",
        "2>",
        "error: ",
        "a.go:1:2: ",
        "x y z",
        ERROR,
    ]
    choose, old, session = random.Random(1), earlier(), working()

    def odd():
        return "".join(choose.choices(bits, k=choose.randrange(7)))

    old.turn("Leave a/ and a.go alone.")
    for it in (old, session):
        for _ in range(300):
            tool = choose.choice(["bash", "bash", "bash", "edit", "read", "fetch"])
            it.tool(tool, odd(), choose.random() < 0.5, command=odd(), path=odd())
    library = library_of(session, old)
    texts = [it.text for _, it in replay(library, library.branch) if it.kind == "reminder"]
    assert 0 < max(map(len, texts)) <= 1_000


def test_the_benchmark_scores_labelled_projects_and_opens_no_other(tmp_path, capsys):
    old, session = earlier(), working()
    first, *_ = solve(old)
    met, repeated = (run(session, "./ledger sync", ERROR, 1) for _ in range(2))
    for it in (old, session):
        it.save(tmp_path / "projects/books/sessions")
    labels = [{"entry": id, "solved_before": id != first, "answer": [WHY]} for id in (first, met, repeated)]
    (tmp_path / "projects/books/failures.jsonl").write_text("\n".join(map(json.dumps, labels)))
    (tmp_path / "projects/unlabelled/sessions").mkdir(parents=True)  # opening it would fail
    bench.main(tmp_path)
    assert re.findall(r"\d+ of \d+", capsys.readouterr().out) == ["1 of 2", "0 of 1", "1 of 5"] * 2


def test_the_benchmark_scores_a_single_session_with_its_past_out_of_sight(tmp_path, monkeypatch, capsys):
    session = Session()
    first, call, _ = solve(session)
    again = run(session, "./ledger sync", ERROR, 1)
    path, answer = session.save(tmp_path / "recall/sessions"), [[call, len(WHY), pointer(WHY)]]
    labels = [{"entry": id, "solved_before": id == again, "answer": answer} for id in (first, again)]
    (tmp_path / path.name).write_text("\n".join(map(json.dumps, labels)))
    monkeypatch.setattr(bench, "HELD_OUT", tmp_path)
    bench.main(tmp_path)
    assert re.search(r"held out +1 of 1 .* 0 of 1 .* 1 of 4 ", capsys.readouterr().out)
