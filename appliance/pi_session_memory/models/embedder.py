"""The one seam around the embedding models."""

import mmap
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from pi_session_memory.errors import ModelError
from pi_session_memory.models import conversion
from pi_session_memory.models.files import check, fetch, snapshot
from pi_session_memory.models.pins import PINS
from pi_session_memory.models.unigram import Unigram

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

DIMENSIONS = 384
MAX_TOKENS = 128
MAX_CHARS = 1000

Vector = NDArray[np.float32]
Language = Literal["english", "multilingual"]

_LEADING_FOLDERS = re.compile(r"(?:/[\w.-]++){3,}(?=/[\w.-]+/)")
_NOT_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|[^\w.,?!':-]+|_")
_LATIN_END = "\u024f"
_UNRELATED = (
    "The river froze early that year.",
    "Could you check it once more?",
    "Mañana compraremos pan y naranjas.",
    "Der Zug hält nicht an jedem Bahnhof.",
    "Le résultat est écrit dans un tableau.",
    "庭の花が咲きました。",
    "内容を確認してください。",
    "会议改到下周举行。",
    "값이 두 배로 늘었다.",
    "Os detalhes seguem abaixo.",
)


def understands(text: str) -> bool:
    """To the English model, any two texts in the same non-Latin script look alike."""
    return text.isascii() or sum(char > _LATIN_END for char in text if char.isalpha()) * 5 <= len(text)


class Embedder(Protocol):
    """Safe to share between threads: each call runs on the thread that makes it, at that thread's priority."""

    language: Language
    name: str  # the repository and short revision

    def embed(self, text: str) -> Vector:
        """A unit vector. One text a call: the int8 models scale by batch, so batching would change the result."""


def load_embedder(language: Language, *, download: bool = False) -> Embedder:
    """The pinned embedder if the cache holds it intact, else a ModelError. Only `download` uses the network."""
    folder = embedder_folder(language, download=download)
    return _English(folder) if language == "english" else _Multilingual(folder)


def embedder_folder(language: Language, *, download: bool = False) -> Path:
    """Where the checked files are. `download` first fetches, and converts, any that are missing or damaged."""
    if language == "english":
        return fetch(PINS.embedder) if download else check(snapshot(PINS.embedder), PINS.embedder.files)
    mend = "setup --languages"
    try:
        return check(snapshot(PINS.multilingual), PINS.multilingual.converted, mend)
    except ModelError:
        if not download:
            raise
    folder = fetch(PINS.multilingual, mend)
    conversion.convert(folder)
    return folder


class _English:
    language: Language = "english"
    name = PINS.embedder.name

    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        self._session = _session(folder / "onnx" / "model_quantized.onnx")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)

    def embed(self, text: str) -> Vector:
        words = _NOT_WORDS.sub(" ", _shortened(text))  # code's punctuation only costs time
        ids = np.array([self._tokenizer.encode(words).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return _unit(self._session.run(None, inputs)[0][0].mean(axis=0))


class _Multilingual:
    language: Language = "multilingual"
    name = PINS.multilingual.name

    def __init__(self, folder: Path) -> None:
        self._tokenizer = Unigram(folder / conversion.VOCABULARY)
        self._session = _session(folder / conversion.GRAPH)
        with (folder / conversion.TABLE).open("rb") as file:
            self._table = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._common = _unit(np.mean([self.uncentred(text) for text in _UNRELATED], axis=0))

    def embed(self, text: str) -> Vector:
        """All of this model's vectors lean one way. Without that, its cosines spread as the English model's do."""
        vector = self.uncentred(text)
        return _unit(vector - (vector @ self._common) * self._common)

    def uncentred(self, text: str) -> Vector:
        whole = _shortened(text).encode(errors="replace").decode()  # the normaliser refuses half a surrogate pair
        rows = np.frombuffer(self._table, conversion.TABLE_ROW)[self._tokenizer.encode(whole, MAX_TOKENS)]
        if sys.platform == "linux":  # it maps a row's neighbours too, so all 97 MB would soon be resident
            self._table.madvise(mmap.MADV_DONTNEED)
        words = rows["values"] * rows["scale"]
        return _unit(self._session.run(None, {"words": words[np.newaxis]})[0][0, 0])


def _session(model: Path) -> "InferenceSession":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read as the library loads
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def _shortened(text: str) -> str:
    return _LEADING_FOLDERS.sub("", text[:MAX_CHARS])


def _unit(vector: Vector) -> Vector:
    return vector / np.float32(np.linalg.norm(vector))
