"""Pi resumes at a file's last line, so one entry of ours on a stale leaf would hide another process's work."""

import pytest
from building import Session, ready

from verify.harness.pi import until

RULE = "Never touch the generated folder."


@pytest.fixture
def file(home, tmp_path):
    """A session with a note still to be formed, as soon as memory may write."""
    session = Session(cwd=home / "project")
    session.add("thinking_level_change", thinkingLevel="off")
    session.turn(RULE)
    session.compact()
    return session.save(tmp_path)


def ours(file):
    return file.read_text().count('"pi-session-memory.')


def test_a_session_that_was_only_opened_is_left_as_it_was(pi, file):
    before, running = file.read_bytes(), pi(session=file)
    assert RULE in running.command("/memory search generated")
    for command in ("pin Ship on Thursdays", "forget room 214", "status", "why", "notes"):
        running.command(f"/memory {command}")
    running.reload()
    running.command("/memory status")
    running.close()
    assert file.read_bytes() == before


def test_an_idle_pi_does_not_hide_the_turns_of_another(pi, file):
    idle = ready(pi(session=file))
    idle.prompt("Hello")
    until(lambda: any(entry["data"]["done"] for entry in idle.entries("progress")))
    busy = pi(session=file)
    for prompt in ("First errand", "Second errand"):
        busy.prompt(prompt)
    busy.close()
    before = file.read_bytes()
    assert "withholds" in idle.command("/memory forget room 214")
    idle.close()
    assert (file.read_bytes(), ["another process" in warning for warning in idle.warnings]) == (before, [True])
    assert "Second errand" in pi(session=file).prompt("Carry on").text


@pytest.mark.parametrize(
    "tail", ['{"type":"message","id":"0badf00d","parentId":', '{"type":"label","id":"0badf00d"}\n']
)
def test_nothing_is_added_after_a_torn_or_foreign_line(pi, file, tail):
    running = ready(pi(session=file))
    with file.open("a") as lines:
        lines.write(tail)
    running.prompt("Carry on")
    running.command("/memory status")
    running.close()
    assert (ours(file), ["another process" in warning for warning in running.warnings]) == (0, [True])


def test_a_line_that_a_crash_cut_off_before_pi_opened_the_file_is_no_obstacle(pi, file):
    with file.open("a") as lines:
        lines.write('{"type":"message","id":"0badf00d","parentId":')
    running = ready(pi(session=file))
    assert (RULE in running.prompt("Carry on").text, running.warnings) == (True, [])
    assert ours(file) > 0
