"""Large projects and their caches, made once and kept. Vectors are remembered by text, so none is embedded twice."""

import shutil
import sqlite3
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from deploy.shell import Stop
from pi_session_memory.history.events import digest
from pi_session_memory.index.archive import SessionFile
from pi_session_memory.index.library import Library
from pi_session_memory.models.embedder import Embedder, Language, Vector, load_embedder
from verify.bench.sessions import write_project

TELL_SECONDS = 30
PROBE = "The parseHeader() test in /usr/local/src/app/main.go failed."


class Kept:
    """A home for Pi with a project's sessions in it. A cache names their paths, so the home never moves."""

    def __init__(self, home: Path, sources: Sequence[Path], count: int) -> None:
        self.home, self.count, self.cache = home, count, home / "built"
        self.agent_folder = home / ".pi" / "agent"
        self.sessions = self.agent_folder / "sessions" / "bench"
        if not (home / "project").exists():
            shutil.rmtree(home, ignore_errors=True)
            write_project(self.sessions, home / "project", sources, count)
            subprocess.run(["git", "init", "--quiet", home / "project"], check=True)  # or the checkout is its project
        stats = {path: path.stat() for path in self.sessions.iterdir()}
        self._files = [SessionFile(str(path), it.st_size, it.st_mtime_ns // 10**6) for path, it in stats.items()]
        self.megabytes = sum(file.size for file in self._files) / 1e6

    def tidy(self) -> None:
        """Remove what earlier runs of Pi left."""
        for folder in [self.agent_folder / "pi-session-memory", *self.sessions.parent.iterdir()]:
            if folder != self.sessions:
                shutil.rmtree(folder, ignore_errors=True)

    def build(self, vectors: Path, *, borrow: bool) -> str:
        """Complete the cache with the product's own code, and say how. See `Remembering` for `borrow`."""
        mark, counts, start = self.cache / "borrowed", Counter[str](), time.thread_time()
        if mark.exists() and not borrow:
            shutil.rmtree(self.cache)

        def load(language: Language) -> Embedder:
            return Remembering(load_embedder(language, download=True), vectors, counts, mark if borrow else None)

        with closing(Library(load)) as library:
            archive = library.keep_cache_in(self.cache)
            for path in (wanted := archive.scan(self._files, library.project)):
                archive.put(path, Path(path).read_bytes())
            terms = f"{len(wanted):,} indexed now in {time.thread_time() - start:.1f} s of CPU" if wanted else "reused"
            library.announce_stored()
            while library.mask_stored():
                pass
            library.embedding.start()
            while not library.embedding.wait(TELL_SECONDS):
                print(f"    {library.embedding.backlog():,} pages left to embed", flush=True)
            if problem := archive.problem or library.embedding.problem:
                raise Stop(problem)
        made = ", ".join(f"{count:,} {how}" for how, count in counts.items()) or "reused"
        origin = "SOME ARE BORROWED from other passages" if mark.exists() else "each is its own text's"
        return f"terms {terms}; {library.embedding.wanted} vectors {made}; {origin}"


class Remembering:
    """An embedder that can be stopped at any moment, and later goes on where it was.

    With `borrowing`, it embeds nothing: a new text gets another's remembered vector, and that file is made to say so.
    """

    def __init__(self, embedder: Embedder, file: Path, counts: Counter[str], borrowing: Path | None = None) -> None:
        self.language, self.name, self._embedder = embedder.language, embedder.name, embedder
        self._version = digest(embedder.embed(PROBE).round(2).tobytes())  # changes when the embedder's code does
        self._counts, self._borrowing, self._lock = counts, borrowing, threading.Lock()
        self._db = sqlite3.connect(file.with_stem(f"{file.stem}-{self.language}"), 60, 0, None, False)
        self._db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS vectors (digest INTEGER PRIMARY KEY, data);"
        )

    def embed(self, text: str) -> Vector:
        key = digest(f"{self._version} {text}")
        with self._lock:
            for found, data in self._db.execute("SELECT * FROM vectors WHERE digest >= ? LIMIT 1", [key]).fetchall():
                if found != key and self._borrowing:
                    self._borrowing.touch()
                if found == key or self._borrowing:
                    self._counts["remembered" if found == key else "borrowed"] += 1
                    return np.frombuffer(data, np.float16).astype(np.float32)
        vector = self._embedder.embed(text)
        with self._lock:
            self._counts["embedded now"] += 1
            self._db.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", [key, vector.astype(np.float16).tobytes()])
        return vector
