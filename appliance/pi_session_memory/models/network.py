"""Laya's network, for inference on a CPU: its own `DecisionModel` around our ModernBERT encoder and head layers.

Sequences in a batch have one length, so nothing is padded. Residuals and norms stay in fp32.
"""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import msgspec
import torch
from laya.common import DecisionModel
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from pi_session_memory.models.checkpoint import WEIGHTS
from pi_session_memory.models.linear import Kernel, Linear, pack

_WINDOW_BLOCK = 128
_EARLY_SHARE = 0.25  # of the encoder's layers, for the `mixed` kernel


class _Rope(msgspec.Struct):
    rope_theta: float
    rope_type: Literal["default"] = "default"


class Architecture(msgspec.Struct):
    """encoder/config.json, as transformers 4 or 5 writes it. The literals refuse what we do not implement."""

    model_type: Literal["modernbert"]
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    local_attention: int
    norm_eps: float
    hidden_activation: Literal["gelu"]
    global_attn_every_n_layers: int = 3
    global_rope_theta: float = 160_000.0
    local_rope_theta: float = 10_000.0
    layer_types: list[str] = []
    rope_parameters: dict[str, _Rope] = {}

    def is_global(self, layer: int) -> bool:
        if self.layer_types:
            return self.layer_types[layer] == "full_attention"
        return layer % self.global_attn_every_n_layers == 0

    def theta(self, is_global: bool) -> float:
        if rope := self.rope_parameters.get("full_attention" if is_global else "sliding_attention"):
            return rope.rope_theta
        return self.global_rope_theta if is_global else self.local_rope_theta


class _Weights:
    """Maps the file anew for each tensor, so that its pages are never resident beside their packed copies."""

    def __init__(self, path: Path, kernel: Kernel) -> None:
        self._path, self._kernel = path, kernel
        self.scratch = torch.empty(0, dtype=torch.uint8)
        with safe_open(path, "pt") as file:
            self.names = set(file.keys())

    def tensor(self, name: str) -> Tensor:
        with safe_open(self._path, "pt") as file:
            found: Tensor = file.get_tensor(name)
        return found

    def rows(self, name: str, ids: Tensor) -> Tensor:
        return self.tensor(name)[ids].float()

    def linear(self, prefix: str, *, early: bool = False) -> Linear:
        kernel = ("fp16" if early else "bf16") if self._kernel == "mixed" else self._kernel
        return pack(kernel, self.tensor(f"{prefix}weight"), self._bias(prefix), self.scratch)

    def norm(self, prefix: str, eps: float = 1e-5) -> Linear:
        weight = self.tensor(f"{prefix}weight").float()
        return partial(
            functional.layer_norm, normalized_shape=weight.shape, weight=weight, bias=self._bias(prefix), eps=eps
        )

    def _bias(self, prefix: str) -> Tensor | None:
        return self.tensor(f"{prefix}bias").float() if f"{prefix}bias" in self.names else None


def _heads(qkv: Tensor, heads: int) -> Tensor:
    """(batch, tokens, 3 x width) as (3, batch, heads, tokens, head width)."""
    return torch.unflatten(qkv, -1, (3, heads, -1)).permute(2, 0, 3, 1, 4)


def _attend(q: Tensor, k: Tensor, v: Tensor, reach: int | None = None) -> Tensor:
    """With `reach`, a token sees that many on either side; blocks keep the cost linear in the length."""
    length = q.shape[2]
    if reach is None or length <= reach + 1:
        return functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
    at, blocks = torch.arange(length), []
    for start in range(0, length, _WINDOW_BLOCK):
        rows, seen = slice(start, start + _WINDOW_BLOCK), slice(max(0, start - reach), start + _WINDOW_BLOCK + reach)
        near = (at[rows, None] - at[None, seen]).abs() <= reach
        block = functional.scaled_dot_product_attention(q[:, :, rows], k[:, :, seen], v[:, :, seen], near)
        blocks.append(block.transpose(1, 2))
    return torch.cat(blocks, 1).flatten(2)


class _EncoderLayer:
    def __init__(self, weights: _Weights, config: Architecture, number: int) -> None:
        prefix = f"encoder.layers.{number}."
        self.is_global = config.is_global(number)
        self._reach = None if self.is_global else config.local_attention // 2
        self._heads = config.num_attention_heads
        self._attention_norm = weights.norm(f"{prefix}attn_norm.", config.norm_eps) if number else nn.Identity()
        self._mlp_norm = weights.norm(f"{prefix}mlp_norm.", config.norm_eps)
        early = number < config.num_hidden_layers * _EARLY_SHARE
        self._qkv, self._out, self._up, self._down = (
            weights.linear(f"{prefix}{name}.", early=early) for name in ("attn.Wqkv", "attn.Wo", "mlp.Wi", "mlp.Wo")
        )

    def __call__(self, hidden: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        qkv = _heads(self._qkv(self._attention_norm(hidden)), self._heads)
        q, k, v = (_rotate(qkv[0], cos, sin), _rotate(qkv[1], cos, sin), qkv[2])
        hidden = hidden + self._out(_attend(q, k, v, self._reach))
        value, gate = self._up(self._mlp_norm(hidden)).chunk(2, -1)
        return hidden.add_(self._down(functional.gelu(value).mul_(gate)))


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    wide = x.float()
    first, second = wide.chunk(2, -1)
    turned = wide * cos
    low, high = turned.chunk(2, -1)
    low.addcmul_(second, sin, value=-1)
    high.addcmul_(first, sin)
    return turned.to(x.dtype)


class Encoder(nn.Module):
    """After a pass, `tapped` holds the output of each layer that `taps` names, counted from 1."""

    def __init__(self, weights: _Weights, config: Architecture) -> None:
        super().__init__()
        self.config = config
        self.taps: list[int] = []
        self.tapped: list[Tensor] = []
        # A pass needs few of the embedding's rows, so the table stays on disk.
        self._embed = partial(weights.rows, "encoder.embeddings.tok_embeddings.weight")
        self._first_norm = weights.norm("encoder.embeddings.norm.", config.norm_eps)
        self._layers = [_EncoderLayer(weights, config, number) for number in range(config.num_hidden_layers)]
        self._last_norm = weights.norm("encoder.final_norm.", config.norm_eps)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> SimpleNamespace:
        hidden = self._first_norm(self._embed(input_ids))
        turns = {is_global: self._turns(input_ids.shape[1], is_global) for is_global in (False, True)}
        self.tapped = []
        for number, layer in enumerate(self._layers, 1):
            hidden = layer(hidden, *turns[layer.is_global])
            if number in self.taps:
                self.tapped.append(hidden)
        return SimpleNamespace(last_hidden_state=self._last_norm(hidden))

    def _turns(self, length: int, is_global: bool) -> tuple[Tensor, Tensor]:
        width = self.config.hidden_size // self.config.num_attention_heads
        speeds = self.config.theta(is_global) ** (-torch.arange(0, width, 2) / width)
        angles = torch.outer(torch.arange(length), speeds)
        return angles.cos().repeat(1, 2), angles.sin()


class _HeadLayer(nn.Module):
    """What Laya's pre-norm `nn.TransformerEncoderLayer` computes."""

    def __init__(self, weights: _Weights, width: int, number: int) -> None:
        super().__init__()
        prefix = f"head.layers.{number}."
        self._heads = max(1, width // 64)
        self._attention_norm, self._mlp_norm = weights.norm(f"{prefix}norm1."), weights.norm(f"{prefix}norm2.")
        self._qkv, self._out, self._up, self._down = (
            weights.linear(prefix + name)
            for name in ("self_attn.in_proj_", "self_attn.out_proj.", "linear1.", "linear2.")
        )

    def forward(self, hidden: Tensor, src_key_padding_mask: Tensor) -> Tensor:
        q, k, v = _heads(self._qkv(self._attention_norm(hidden)), self._heads)
        hidden = hidden + self._out(_attend(q, k, v))
        return hidden + self._down(self._up(self._mlp_norm(hidden)).relu_())


def load_network(folder: Path, kernel: Kernel, head_layers: int, actions: int) -> tuple[nn.Module, Encoder]:
    config = msgspec.json.decode((folder / "encoder" / "config.json").read_bytes(), type=Architecture)
    weights = _Weights(folder / WEIGHTS, kernel)
    encoder = Encoder(weights, config)
    model = DecisionModel(encoder, head_layers=0, n_act=actions)
    model.load_state_dict({name: weights.tensor(name) for name in model.state_dict()})
    layers = nn.ModuleList(_HeadLayer(weights, config.hidden_size, number) for number in range(head_layers))
    model.head = nn.ModuleDict({"layers": layers})
    del weights.scratch
    return model.eval(), encoder
