"""What follows from a gate's yes, through real Pi and real Laya code.

The small checkpoint is too weak to be trusted with these gates, so the tests lower its stored thresholds until it
accepts whatever it is asked. How well a gate judges is measured elsewhere.
"""

import json
from pathlib import Path

import pytest
from building import Session, in_turn, working_set

from verify.harness.pi import until
from verify.harness.provider import Reply

pytestmark = pytest.mark.laya

INSIGHT = "Build output is never edited by hand."


@pytest.fixture
def accepting(laya, tmp_path):
    def env(*gates):
        (tmp_path / "readouts").mkdir()
        for path in Path(laya["PI_SESSION_MEMORY_HOME"], "readouts").glob("*.json"):
            calibration = json.loads(path.read_text())
            for gate, readout in calibration["readouts"].items():
                readout |= {"trusted": gate in gates, "threshold": 0.0}
            (tmp_path / "readouts" / path.name).write_text(json.dumps(calibration))
        return laya | {"PI_SESSION_MEMORY_HOME": str(tmp_path)}

    return env


def compacted(tmp_path, *prompts):
    session = Session()
    for prompt in prompts:
        session.turn(prompt)
    session.compact()
    return session.save(tmp_path)


def test_a_message_that_is_not_kept_still_replaces_the_rule_that_it_is_about(pi, accepting, tmp_path):
    old, other, new = "Always indent with tabs.", "Never push to main.", "eh, spaces indent better than tabs"
    running = pi(env=accepting("supersede"), session=compacted(tmp_path, old, other, new))
    standing = working_set(running.prompt("thanks"))
    (supersession,) = (entry["data"] for entry in until(lambda: running.entries("supersession"), seconds=120))
    texts = {entry["id"]: entry["data"]["text"] for entry in running.entries("observation")}
    assert (texts[supersession["supersededEntryId"]], texts[supersession["replacementEntryId"]]) == (old, new)
    assert set(supersession["decision"]) == {"accepted", "p_true", "confidence"}

    assert standing.index(old) < standing.index(new)
    found = running.command("/memory search indent with tabs")
    assert (old in found, new in found, "replaced" in found) == (True, True, False)


def test_a_reflection_is_written_with_consent_and_hydrates_down_to_the_raw_entries(pi, provider, accepting, tmp_path):
    rules = ["Never edit the generated client by hand.", "Never edit the generated schema by hand."]
    provider.script = lambda request: (
        Reply(INSIGHT) if '"notes"' in request.last else Reply("A note on generated code.")
    )
    config = {"generation": True, "reflectAfterTokens": 1}
    running = pi(start=False, env=accepting("reflect"), config=config, session=compacted(tmp_path, *rules))
    running.choose = lambda _title, options: options[1]
    running.start().prompt("thanks")
    (reflection,) = until(lambda: running.entries("reflection"), seconds=120)
    assert reflection["data"]["supportingObservationIds"] == [entry["id"] for entry in running.entries("observation")]

    def hydrated(depth):
        provider.script = in_turn(
            Reply(calls=[("hydrate_session_memory", {"reflectionId": reflection["id"], "depth": depth})])
        )
        reply = running.prompt("go on").last
        return [text in reply for text in (INSIGHT, "A note on generated code.", *rules)]

    assert hydrated("reflection") == [True, False, False, False]
    assert hydrated("observation") == [True, True, False, False]
    assert hydrated("raw") == [True, True, True, True]


def test_without_generation_there_is_no_reflection(pi, provider, accepting, tmp_path):
    rules = ["Never edit the generated client by hand.", "Never edit the generated schema by hand."]
    running = pi(env=accepting("reflect"), config={"reflectAfterTokens": 1}, session=compacted(tmp_path, *rules))
    running.prompt("thanks")
    until(lambda: any(entry["data"]["done"] for entry in running.entries("progress")))
    assert (len(running.entries("observation")), running.entries("reflection"), provider.side_calls) == (2, [], [])
