"""A question set: `sessions/NAME.jsonl`, and for some of them `questions/NAME.jsonl`."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from pi_session_memory.errors import RequestError
from pi_session_memory.history.branch import Change
from pi_session_memory.history.reader import read_branch
from pi_session_memory.index.index import Index
from pi_session_memory.models.embedder import Embedder


class Question(msgspec.Struct, frozen=True):
    kind: str
    prompt: str
    answer: list[str]  # empty where nothing should be recalled
    stale: list[str] = []

    def answered_by(self, text: str) -> bool:
        return _holds(text, self.answer)

    def misled_by(self, text: str) -> bool:
        return _holds(text, self.stale) and not self.answered_by(text)


class Asked(msgspec.Struct, frozen=True):
    """A session that has questions."""

    name: str
    questions: list[Question]
    index: Index
    terms_only: Index  # with no embedder


def load(folder: Path, embedder: Embedder) -> list[Asked]:
    files = sorted(folder.glob("questions/*.jsonl"))
    if not files:
        raise RequestError(f"{folder} has no questions/*.jsonl")
    decoder, sessions = msgspec.json.Decoder(Question), []
    for file in files:
        branch = read_branch(str(folder / "sessions" / file.name))
        asked = Asked(file.stem, decoder.decode_lines(file.read_bytes()), Index(branch), Index(branch))
        asked.index.use(embedder)
        for index in (asked.index, asked.terms_only):
            index.apply(Change([], branch.entries))
            index.complete()
        sessions.append(asked)
    return sessions


def _holds(text: str, strings: Iterable[str]) -> bool:
    lowered = text.lower()
    return any(string.lower() in lowered for string in strings)
