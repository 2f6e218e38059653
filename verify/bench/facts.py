"""Small invented histories for the fit. Real sessions are long and wordy, but a first one may be a few terse lines."""

import random
from collections.abc import Iterator
from pathlib import Path

import msgspec

from pi_session_memory.history.branch import Branch
from verify.bench.histories import Question
from verify.checks.conversations import chores
from verify.harness.session import Session

FACTS = Path(__file__).with_name("facts.jsonl")
HISTORIES = 200
ASKED = 3  # of the facts in a history, and as many of those that it lacks


class Fact(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The user says it, unless it is the reply to a `request` or the output of a `command`."""

    text: str
    answer: str
    prompts: list[str]
    request: str = ""
    command: str = ""
    update: tuple[str, str] | None = None  # what the user says later, and the answer from then on

    @property
    def wordings(self) -> list[str]:
        """Its prompts, and just those words of the first that it holds itself."""
        held = (word for word in self.prompts[0].rstrip("?").split() if word.lower() in self.text.lower().split())
        return [*self.prompts, " ".join(held)]


def invented() -> Iterator[tuple[Branch, list[Question]]]:
    chance, facts = random.Random(0), msgspec.json.Decoder(Fact).decode_lines(FACTS.read_bytes())
    for _ in range(HISTORIES):
        chance.shuffle(facts)
        session, told = Session(), facts[: chance.choice([1, 2, 4, 8, 16])]
        for fact in told:
            _tell(session, fact)
        chores(session, chance.choice([0, 0, 5, 30]))
        questions = [Question("none", chance.choice(fact.wordings), []) for fact in facts[-min(ASKED, len(told)) :]]
        for fact in chance.sample(told, min(ASKED, len(told))):
            if fact.update and chance.random() < 0.5:
                session.turn(fact.update[0], "Understood.")
                questions.append(Question("update", chance.choice(fact.wordings), [fact.update[1]], [fact.answer]))
            else:
                questions.append(Question("value", chance.choice(fact.wordings), [fact.answer]))
        yield session.branch(), questions


def _tell(session: Session, fact: Fact) -> None:
    if fact.command:
        session.user("Have a look")
        session.tool("bash", fact.text, command=fact.command)
        session.assistant("That is what it printed.")
    else:
        session.turn(fact.request or fact.text, fact.text if fact.request else "Understood.")
