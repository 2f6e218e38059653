"""The one seam around the embedding model."""

import os
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pi_session_memory.models.files import check, snapshot
from pi_session_memory.models.pins import PINS

DIMENSIONS = 384
MAX_TOKENS = 128
MAX_CHARS = 1000

Vector = NDArray[np.float32]

_LEADING_FOLDERS = re.compile(r"(?:/[\w.-]++){3,}(?=/[\w.-]+/)")
_NOT_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|[^\w.,?!':-]+|_")
_LATIN_END = "\u024f"


def understands(text: str) -> bool:
    """To this model, any two texts in the same non-Latin script look alike."""
    return text.isascii() or sum(char > _LATIN_END for char in text if char.isalpha()) * 5 <= len(text)


class Embedder:
    """Safe to share between threads: each call runs on the thread that makes it, at that thread's priority."""

    def __init__(self, folder: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read as the library loads
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        model = str(folder / "onnx" / "model_quantized.onnx")
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)

    def embed(self, text: str) -> Vector:
        """A unit vector. One text a call: the int8 model scales by batch, so batching would change the result."""
        words = _NOT_WORDS.sub(" ", _LEADING_FOLDERS.sub("", text[:MAX_CHARS]))  # code's punctuation only costs time
        ids = np.array([self._tokenizer.encode(words).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector: Vector = self._session.run(None, inputs)[0][0].mean(axis=0)
        return vector / np.float32(np.linalg.norm(vector))


def installed_embedder() -> Embedder:
    """The pinned embedder if the cache holds it intact, else a ModelError. Never uses the network."""
    return Embedder(check(snapshot(PINS.embedder), PINS.embedder.files))
