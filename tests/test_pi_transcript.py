"""What real Pi draws in a terminal."""

import os
import pty
import select
import subprocess
from contextlib import contextmanager

from building import Session, ready

from verify.harness.pi import until

EXPAND = b"\x0f"  # ctrl+o


@contextmanager
def terminal(pi):
    """Gives a function that types `keys`, and returns what is drawn from then until `awaited` is."""
    screen, side = pty.openpty()
    env = pi.env | {"COLUMNS": "200", "LINES": "100"}
    process = subprocess.Popen(pi.argv(), cwd=pi.project, env=env, stdin=side, stdout=side, stderr=side)

    def typed(keys, awaited):
        drawn = bytearray()

        def has_come():
            while select.select([screen], [], [], 0.1)[0]:
                drawn.extend(os.read(screen, 65_536))
            return awaited.encode() in drawn

        os.write(screen, keys)
        until(has_come, awaited)
        return drawn.decode()

    try:
        yield typed
    finally:
        process.kill()
        process.wait()
        os.close(side)
        os.close(screen)


def test_the_transcript_stops_drawing_forgotten_text(pi, home):
    session = Session(cwd=home / "project")
    source = session.turn("The vault is behind the heron door.")
    session.compact()
    session.record("observation", text="The vault is behind the heron door.", sourceEntryIds=[source])
    file = session.save(home / ".pi/agent/sessions/project")
    running = ready(pi(session=file))
    assert "heron door" in running.prompt("hello").text
    running.close()

    with terminal(pi(session=file, start=False)) as typed:
        assert "heron door" in typed(b"", "memory: 1 note")
        assert "heron door" in typed(EXPAND, "</session-memory>")
        typed(b"/memory forget heron door\r", "To undo this")
        redrawn = typed(EXPAND, "characters)") + typed(EXPAND, "behind the [forgotten]")
        assert "heron" not in redrawn
    with terminal(pi(session=file, start=False)) as typed:
        resumed = typed(b"", "memory: 1 note") + typed(EXPAND, "Tool output: expanded")
        assert ("heron" in resumed, "not shown" in resumed) == (False, True)
