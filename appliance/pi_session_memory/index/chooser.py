"""Choosing the embedder by the language of the user's prose, and loading it off the main thread."""

import threading
from collections.abc import Callable
from functools import lru_cache

from pi_session_memory.errors import ModelError
from pi_session_memory.models.embedder import Embedder, Language, Vector, understands

CACHED_TEXTS = 2_048
FOREIGN_SHARE = 0.2  # of the user's prose; the multilingual model reads English too, though less well
FOREIGN_LETTERS = 20

Load = Callable[[Language], Embedder]


class Reading:
    """An embedder that remembers its latest texts, and gives None for one that it cannot read."""

    def __init__(self, embedder: Embedder) -> None:
        self.language, self.name = embedder.language, embedder.name
        self._embed = lru_cache(CACHED_TEXTS)(embedder.embed)

    def vector(self, text: str) -> Vector | None:
        return self._embed(text) if self.language != "english" or understands(text) else None


class Chooser:
    """Holds the best embedder that can be had. `_changed` guards all of its state, and tells of each change."""

    def __init__(self, load: Load) -> None:
        self.embedder: Reading | None = None
        self.problem = ""
        self.wanted: Language = "english"
        self._load = load
        self._loaded_for: Language | None = None
        self._changed = threading.Condition()
        self._closed = False

    @property
    def is_loaded(self) -> bool:
        """Whether the wanted embedder is there, or is known not to be."""
        return self._loaded_for == self.wanted

    def choose(self, foreign: int, known: int) -> None:
        """By the letters of the user's prose."""
        with self._changed:
            self.wanted = "multilingual" if foreign >= max(FOREIGN_LETTERS, FOREIGN_SHARE * known) else "english"
            if not self.is_loaded:
                self._changed.notify_all()

    def vector(self, text: str) -> Vector | None:
        embedder = self.embedder
        return embedder.vector(text) if embedder else None

    def _follow_language(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or not self.is_loaded)
                if self._closed:
                    return
                wanted = self.wanted
            embedder, problem = self._best(wanted)
            with self._changed:
                self.embedder, self.problem, self._loaded_for = embedder, problem, wanted
                self._changed.notify_all()

    def _best(self, wanted: Language) -> tuple[Reading | None, str]:
        held, problem = self.embedder, ""
        for language in dict.fromkeys((wanted, "english")):
            try:
                return held if held and held.language == language else Reading(self._load(language)), problem
            except ModelError as error:
                problem = problem or str(error)
            except Exception as error:  # ONNX Runtime's failures share no base class, and callers wait for an answer
                problem = problem or f"it failed to load ({type(error).__name__})"
        return held, problem
