"""Turns the multilingual model's published files into those that the worker loads, with NumPy alone.

Every step is exactly rounded arithmetic on single values, so each machine writes the same bytes.
"""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pi_session_memory.errors import ModelError
from pi_session_memory.models.files import check
from pi_session_memory.models.pins import PINS

FOLDER = "pi-session-memory"  # beside the published files, so that removing the model from the cache removes it too
GRAPH, WEIGHTS = f"{FOLDER}/encoder.onnx", f"{FOLDER}/encoder.bin"
VOCABULARY, TABLE = f"{FOLDER}/vocabulary.json", f"{FOLDER}/table.bin"
TABLE_ROW = np.dtype([("values", "i1", 384), ("scale", "<f4", (1,))])  # one token's embedding
WEIGHTLESS_GRAPH = Path(__file__).with_name("multilingual.onnx")
LAYERS = 6

_FIRST_POSITION = 2  # XLM-RoBERTa counts from after its padding id
_MATRIX_RANGE = 64  # with larger weights, the 16-bit sums of an x86 CPU without VNNI overflow
_TABLE_RANGE = 127

Tensor = tuple[str, NDArray[Any]]


def convert(folder: Path) -> None:
    """Add the converted files to the published ones in `folder`. Each appears whole and checked, or not at all."""
    try:
        (folder / FOLDER).mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as temporary:
            draft = Path(temporary)
            write(folder, draft)
            try:
                check(draft, PINS.multilingual.converted)
            except ModelError as error:
                raise ModelError(f"converting {folder} did not give the pinned files") from error
            for name in PINS.multilingual.converted:
                (draft / name).replace(folder / name)
    except OSError as error:
        raise ModelError(f"cannot convert {folder}: {error}") from error


def write(source: Path, target: Path) -> None:
    (target / FOLDER).mkdir()
    (target / GRAPH).write_bytes(WEIGHTLESS_GRAPH.read_bytes())
    with (target / WEIGHTS).open("wb") as file:
        for _, values in tensors(source):
            file.write(values.tobytes())
    values, scale = _quantized(_read(source, "embeddings.word_embeddings.weight"), _TABLE_RANGE)
    np.rec.fromarrays([values, scale], dtype=TABLE_ROW).tofile(target / TABLE)
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    pieces, scores = zip(*tokenizer["model"]["vocab"], strict=True)
    charsmap = tokenizer["normalizer"]["normalizers"][0]["precompiled_charsmap"]
    vocabulary = {"charsmap": charsmap, "pieces": pieces, "scores": scores}
    (target / VOCABULARY).write_bytes(json.dumps(vocabulary, ensure_ascii=False, separators=(",", ":")).encode())


def tensors(source: Path) -> Iterator[Tensor]:
    """The graph's weights, in the order in which they lie in the file."""
    joined = partial(_read, source)

    def norm(name: str, published: str) -> Iterator[Tensor]:
        for part in ("weight", "bias"):
            yield f"{name}.{part}", joined(f"{published}.LayerNorm.{part}")

    def dense(name: str, *published: str) -> Iterator[Tensor]:
        weight, scale = _quantized(joined(*(f"{each}.weight" for each in published)), _MATRIX_RANGE)
        yield f"{name}.weight", weight.T
        yield f"{name}.scale", scale[:, 0]
        yield f"{name}.bias", joined(*(f"{each}.bias" for each in published))

    positions = joined("embeddings.position_embeddings.weight")[_FIRST_POSITION:]
    yield "positions", positions + joined("embeddings.token_type_embeddings.weight")[0]
    yield from norm("input_norm", "embeddings")
    for nth in range(LAYERS):
        layer = f"encoder.layer.{nth}"
        yield from dense(f"{nth}.qkv", *(f"{layer}.attention.self.{part}" for part in ("query", "key", "value")))
        yield from dense(f"{nth}.attended", f"{layer}.attention.output.dense")
        yield from norm(f"{nth}.attended_norm", f"{layer}.attention.output")
        yield from dense(f"{nth}.up", f"{layer}.intermediate.dense")
        yield from dense(f"{nth}.down", f"{layer}.output.dense")
        yield from norm(f"{nth}.down_norm", f"{layer}.output")


def _quantized(rows: NDArray[np.float32], largest: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """With one scale a row. Overwrites `rows`, which may be hundreds of megabytes."""
    peak = np.maximum(rows.max(axis=1, keepdims=True), -rows.min(axis=1, keepdims=True))
    peak[peak == 0] = 1
    scale = peak / np.float32(largest)
    rows /= scale
    return np.rint(rows, out=rows).astype(np.int8), scale


def _read(source: Path, *names: str) -> NDArray[np.float32]:
    """The named tensors, one under another. They are bfloat16, which the safetensors library cannot give NumPy."""
    raw = np.memmap(source / "model.safetensors", np.uint8, "r")
    start = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    header = json.loads(raw[8:start].tobytes())
    parts = [
        raw[start:][slice(*header[name]["data_offsets"])].view("<u2").reshape(header[name]["shape"]) for name in names
    ]
    bits = np.concatenate(parts, dtype="<u4")
    bits <<= 16
    return bits.view("<f4")
