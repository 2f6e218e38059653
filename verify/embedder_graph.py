"""Writes the multilingual embedder's ONNX graph, which holds no weights, and prints the converted files' pins.

Run `python -m verify.embedder_graph`, with the `graph` dependency group, after a change here or in the conversion.
"""

import tempfile
from pathlib import Path

from onnx import NodeProto, TensorProto, helper

from pi_session_memory.models import conversion
from pi_session_memory.models.embedder import DIMENSIONS
from pi_session_memory.models.files import fetch, sha256
from pi_session_memory.models.pins import PINS

HEADS = 12
EPSILON = 1e-12
RUNTIME = "com.microsoft"  # ONNX Runtime's own fused operators


class Encoder:
    """XLM-RoBERTa on one unpadded text: from its tokens' embeddings to the last state of the first token."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        zero, one = (self.node("Constant", value_ints=[value]) for value in (0, 1))
        positions = self.node("Slice", "positions", zero, self.node("Shape", "words", start=1, end=2))
        state = self.norm("input_norm", "words", positions)
        for nth in range(conversion.LAYERS):
            parts = [f"{nth}.{part}" for part in ("query", "key", "value")]
            self.nodes.append(helper.make_node("Split", [self.dense(f"{nth}.qkv", state)], parts, axis=2))
            if nth == conversion.LAYERS - 1:  # nothing reads the other tokens' last states
                parts[0], state = (self.node("Slice", rows, zero, one, one) for rows in (parts[0], state))
            attended = self.node("MultiHeadAttention", *parts, domain=RUNTIME, num_heads=HEADS)
            state = self.norm(f"{nth}.attended_norm", state, self.dense(f"{nth}.attended", attended))
            wide = self.node("Gelu", self.dense(f"{nth}.up", state), domain=RUNTIME)
            state = self.norm(f"{nth}.down_norm", state, self.dense(f"{nth}.down", wide))
        self.nodes.append(helper.make_node("Identity", [state], ["state"]))

    def node(self, operator: str, *inputs: str, domain: str = "", **attributes: float | list[int]) -> str:
        output = f"v{len(self.nodes)}"
        node = helper.make_node(operator, inputs, [output], domain=domain)
        node.attribute.extend(helper.make_attribute(name, value) for name, value in attributes.items())
        self.nodes.append(node)
        return output

    def dense(self, name: str, rows: str) -> str:
        inputs = (rows, f"{name}.weight", f"{name}.scale", "", f"{name}.bias")
        return self.node("DynamicQuantizeMatMul", *inputs, domain=RUNTIME)

    def norm(self, name: str, first: str, second: str) -> str:
        total = self.node("Add", first, second)
        return self.node("LayerNormalization", total, f"{name}.weight", f"{name}.bias", epsilon=EPSILON)


def graph(source: Path) -> bytes:
    weights, offset = [], 0
    for name, values in conversion.tensors(source):
        kind = helper.np_dtype_to_tensor_dtype(values.dtype)
        tensor = TensorProto(name=name, data_type=kind, dims=values.shape, data_location=TensorProto.EXTERNAL)
        place = {"location": Path(conversion.WEIGHTS).name, "offset": offset, "length": values.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        weights.append(tensor)
        offset += values.nbytes
    words = helper.make_tensor_value_info("words", TensorProto.FLOAT, [1, "tokens", DIMENSIONS])
    state = helper.make_tensor_value_info("state", TensorProto.FLOAT, [1, 1, DIMENSIONS])
    model = helper.make_model(
        helper.make_graph(Encoder().nodes, "embedder", [words], [state], weights),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME, 1)],
        ir_version=8,
    )
    return bytes(model.SerializeToString(deterministic=True))


def main() -> None:
    source = fetch(PINS.multilingual)
    conversion.WEIGHTLESS_GRAPH.write_bytes(graph(source))
    with tempfile.TemporaryDirectory() as folder:
        conversion.write(source, Path(folder))
        for name in (conversion.GRAPH, conversion.WEIGHTS, conversion.VOCABULARY, conversion.TABLE):
            print(f'"{name}" = "{sha256(Path(folder, name))}"')


if __name__ == "__main__":
    main()
