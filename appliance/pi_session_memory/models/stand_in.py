"""A checkpoint in Laya's format, from a pretrained encoder and a seeded head. Its raw answers mean nothing."""

import json
import shutil
import zlib
from pathlib import Path

import msgspec
import numpy as np
import torch
from laya.common import build_model
from safetensors import safe_open
from safetensors.torch import save_file

from pi_session_memory.models.checkpoint import MANIFEST, WEIGHTS, Manifest
from pi_session_memory.models.files import sha256
from pi_session_memory.models.pins import PINS

_CONFIG = {"head_layers": 2, "max_len": 1024, "head_max_len": 256, "act_costs": {"escalate": 0.5}}
# With this class, stock Laya leaves the file as it is when it loads.
_TOKENIZER = {"tokenizer_class": "PreTrainedTokenizerFast"} | {
    f"{role}_token": f"[{role.upper()}]" for role in ("cls", "mask", "pad", "sep", "unk")
}


def build_stand_in(folder: Path, encoder: Path, name: str) -> None:
    """Write the same bytes on any machine. `encoder` holds a checked ModernBERT, and `name` says which."""
    config = {"encoder": name, **_CONFIG}
    settings = {
        "rl_agent_config.json": config,
        # Stock Laya computes in the type that this names.
        "encoder/config.json": json.loads((encoder / "config.json").read_bytes()) | {"torch_dtype": "float32"},
        "tokenizer/tokenizer_config.json": _TOKENIZER,
    }
    for file, content in settings.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(json.dumps(content, indent=2), "utf-8")
    shutil.copyfile(encoder / "tokenizer.json", folder / "tokenizer" / "tokenizer.json")

    with torch.device("meta"):
        wanted = build_model(config, encoder_dir=str(folder / "encoder")).state_dict()
    with safe_open(encoder / WEIGHTS, "pt") as pretrained:
        names = {f"encoder.{key.removeprefix('model.')}": key for key in pretrained.keys()}  # noqa: SIM118
        weights = {
            key: pretrained.get_tensor(names[key]).half() if key.startswith("encoder.") else _seeded(key, like.shape)
            for key, like in wanted.items()
        }
    save_file(weights, folder / WEIGHTS)
    shutil.copymode(folder / "rl_agent_config.json", folder / WEIGHTS)  # safetensors writes for its owner alone
    manifest = Manifest(name, {file: sha256(folder / file) for file in PINS.checkpoint.files})
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))


def _seeded(key: str, shape: torch.Size) -> torch.Tensor:
    if len(shape) == 1:
        return torch.full(shape, 0.0 if key.endswith("bias") else 1.0, dtype=torch.float16)
    # NumPy's legacy stream is frozen, and these are exact in fp16. Torch's draws depend on the CPU.
    steps = np.random.RandomState(zlib.crc32(key.encode())).randint(-1024, 1025, shape, dtype=np.int16)
    return torch.from_numpy(steps).half() / 2**15
