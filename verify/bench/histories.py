"""The benchmark's histories and their questions: `recall/` holds single sessions, and `projects/` whole projects."""

import hashlib
import sqlite3
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache, partial
from pathlib import Path

import msgspec
import numpy as np

from deploy import ROOT
from pi_session_memory.errors import ModelError, RequestError
from pi_session_memory.history.reader import read_branch
from pi_session_memory.index.archive import SessionFile
from pi_session_memory.index.chooser import Load
from pi_session_memory.index.library import Library
from pi_session_memory.models.embedder import Embedder, Language, Vector, load_embedder

OURS = Path(__file__).with_name("questions")
VECTORS = ROOT / "build" / "bench-vectors.sqlite"


class Question(msgspec.Struct, frozen=True):
    kind: str
    prompt: str
    answer: list[str]  # empty where nothing should be recalled
    stale: list[str] = []
    blind: bool = False  # one of ours, which had no part in choosing features

    def answered_by(self, text: str) -> bool:
        return _holds(text, self.answer)

    def misled_by(self, text: str) -> bool:
        return _holds(text, self.stale) and not self.answered_by(text)


class _Pointing(msgspec.Struct):
    """One of our questions. It holds no outside text: each string is an entry's id, a length and a hash."""

    kind: str
    prompt: str
    answer: list[tuple[str, int, str]]
    stale: list[tuple[str, int, str]] = []


class History(msgspec.Struct, frozen=True):
    name: str
    path: Path  # a session's file, or a project's folder of them
    questions: list[Question]

    @property
    def is_project(self) -> bool:
        return self.path.is_dir()

    @property
    def files(self) -> list[Path]:
        return sorted(self.path.glob("*.jsonl")) if self.is_project else [self.path]

    @property
    def family(self) -> str:
        """Histories of one repository are left out of a fit together. Their names start alike."""
        return self.name.partition("-")[0]

    @contextmanager
    def library(self, *, vectors: bool = True) -> Iterator[Library]:
        """With its index complete."""
        branch = None if self.is_project else read_branch(str(self.path))
        with tempfile.TemporaryDirectory() as cache, closing(Library(loader(vectors=vectors), branch)) as library:
            if self.is_project:
                archive = library.keep_cache_in(Path(cache))
                for path in archive.scan([SessionFile(str(file), 0, 0) for file in self.files], library.project):
                    archive.put(path, Path(path).read_bytes())
                library.announce_stored()
            library.catch_up()
            library.embedding.start()
            library.complete()
            yield library


def histories(folder: Path, *, blind: bool = True) -> list[History]:
    """Those that have questions; no other is opened. With `blind`, they have our own questions too."""
    given = {file.parent.name: file for file in sorted(folder.glob("projects/*/questions.jsonl"))}
    places = {name: file.with_name("sessions") for name, file in given.items()}
    given |= {file.stem: file for file in folder.glob("recall/questions/*.jsonl")}
    places |= {file.stem: file for file in sorted(folder.glob("recall/sessions/*.jsonl"))}
    found = []
    for name, path in places.items():
        questions = msgspec.json.Decoder(Question).decode_lines(given[name].read_bytes()) if name in given else []
        history = History(name, path, questions)
        if blind and (ours := OURS / f"{name}.jsonl").exists():
            questions += _resolved(ours, history.files)
        found += [history] if questions else []
    if not found:
        raise RequestError(f"{folder} has no recall/questions/*.jsonl and no projects/*/questions.jsonl")
    return found


def pointer(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=4).hexdigest()


def loader(language: Language | None = None, *, vectors: bool = True) -> Load:
    """With `language`, that embedder is used whatever the user writes."""

    def load(wanted: Language) -> Embedder:
        if not vectors:
            raise ModelError("terms alone")
        return remembering(language or wanted)

    return load


@cache
def remembering(language: Language) -> Embedder:
    return _Remembering(load_embedder(language, download=True))


class _Remembering:
    """Keeps every vector under build/, since each run meets the same texts."""

    def __init__(self, embedder: Embedder) -> None:
        self.language, self.name, self._embedder = embedder.language, embedder.name, embedder
        VECTORS.parent.mkdir(exist_ok=True)
        self._lock = threading.Lock()
        self._db = sqlite3.connect(VECTORS, 60, isolation_level=None, check_same_thread=False)
        self._db.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF; CREATE TABLE IF NOT EXISTS v (k PRIMARY KEY, v)"
        )
        self._salt = embedder.embed("This changes with the embedder.").tobytes()

    def embed(self, text: str) -> Vector:
        key = hashlib.blake2b(self._salt + text.encode(), digest_size=12).digest()
        with self._lock:
            known = self._db.execute("SELECT v FROM v WHERE k = ?", [key]).fetchone()
        if known:
            return np.frombuffer(known[0], np.float32)
        vector = self._embedder.embed(text)
        with self._lock:
            self._db.execute("INSERT OR IGNORE INTO v VALUES (?, ?)", [key, vector.tobytes()])
        return vector


def pointed_at(texts: dict[str, str], pointers: list[tuple[str, int, str]]) -> list[str]:
    """The strings that `pointers` stand for, given the entries' `texts` by id."""
    found = []
    for id, length, hashed in pointers:
        text = texts.get(id, "")
        candidates = (text[at : at + length] for at in range(len(text) - length + 1))
        # A string that has been masked since can be in no block, so its question counts as missed.
        found.append(next((string for string in candidates if pointer(string) == hashed), "\0"))
    return found


def _resolved(file: Path, sessions: list[Path]) -> list[Question]:
    texts = {entry.id: entry.text for session in sessions for entry in read_branch(str(session)).entries}
    strings = partial(pointed_at, texts)
    lines = msgspec.json.Decoder(_Pointing).decode_lines(file.read_bytes())
    return [Question(it.kind, it.prompt, strings(it.answer), strings(it.stale), blind=True) for it in lines]


def _holds(text: str, strings: Iterable[str]) -> bool:
    lowered = text.lower()
    return any(string.lower() in lowered for string in strings)
