"""Matrix products over 16-bit weights, by each kernel that this CPU has."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

Linear = Callable[[Tensor], Tensor]
# `mixed` is `fp16` in the encoder's first layers, whose rounding the later ones amplify, and `bf16` after them.
Kernel = Literal["bf16", "mixed", "fp16", "plain"]
EXACT: tuple[Kernel, ...] = ("fp16", "plain")  # these compute in fp32


def kernels() -> list[Kernel]:
    """This CPU's, fastest first: `bf16` needs hardware for it, `fp16` needs AVX2, and `plain` runs anywhere."""
    cpu = torch.cpu.get_capabilities()
    # oneDNN also claims bf16 on CPUs where it only emulates it, which is slower than fp32.
    bf16 = cpu.get("avx512_bf16") and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    fp16 = cpu.get("avx2") and "fbgemm" in torch.backends.quantized.supported_engines
    runs: dict[Kernel, object] = {"bf16": bf16, "mixed": bf16 and fp16, "fp16": fp16, "plain": True}
    return [kernel for kernel in runs if runs[kernel]]


def pack(kind: Kernel, weight: Tensor, bias: Tensor | None, scratch: Tensor) -> Linear:
    """`x @ weight.T + bias`, in bf16 for that kernel and in fp32 for the others. Keeps no reference to `weight`.

    Weights are converted in `scratch`: a buffer of their own for each would leave holes all over the heap.
    """

    def converted(dtype: torch.dtype) -> Tensor:
        return scratch.resize_(weight.numel() * dtype.itemsize).view(dtype).view(weight.shape).copy_(weight)

    if kind == "bf16":
        blocked = torch.ops.mkldnn._reorder_linear_weight(converted(torch.bfloat16), 128)
        offset = None if bias is None else bias.bfloat16()
        return lambda x: torch.ops.mkldnn._linear_pointwise(x.bfloat16(), blocked, offset, "none", [], "")
    offset = None if bias is None else bias.float()
    if kind == "fp16":
        packed = torch.ops.quantized.linear_prepack_fp16(converted(torch.float32), offset)
        return lambda x: torch.ops.quantized.linear_dynamic_fp16(x, packed)
    half = weight.clone()
    return lambda x: torch.nn.functional.linear(x, half.float(), offset)
