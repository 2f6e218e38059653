"""One pass of Laya over a question, with Laya's own token sequence: its answer, and the hidden state of the text."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from pathlib import Path

import msgspec
import torch
from laya.common import QTYPES, build_sequence
from tokenizers import Tokenizer
from torch import Tensor

from pi_session_memory.errors import LimitError
from pi_session_memory.models.linear import Kernel, kernels
from pi_session_memory.models.network import load_network
from pi_session_memory.notes.gates.features import Reading, tapped_layers
from pi_session_memory.notes.gates.questions import Question, gate_of
from pi_session_memory.notes.gates.wording import WORDINGS, spans

_BATCH_TOKENS = 512


class _Config(msgspec.Struct):
    """rl_agent_config.json, with Laya's defaults."""

    head_layers: int
    max_len: int = 512
    head_max_len: int = 192
    act_costs: dict[str, float] = {}


class Tokens(msgspec.Struct, frozen=True):
    ids: list[int]
    markers: list[int]  # where "no" and "yes" are scored
    edges: list[int]  # where each span starts, and where the last ends


class Sequencer:
    """Gives `build_sequence` the little that it needs of a transformers tokenizer, which takes seconds to import."""

    mask_token = "[MASK]"

    def __init__(self, folder: Path) -> None:
        self.config = msgspec.json.decode((folder / "rl_agent_config.json").read_bytes(), type=_Config)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer" / "tokenizer.json"))
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self.cls_token_id, self.sep_token_id, self.mask_token_id = (
            self.tokenizer.token_to_id(token) for token in ("[CLS]", "[SEP]", self.mask_token)
        )

    def __call__(self, text: str, add_special_tokens: bool) -> dict[str, list[int]]:
        return {"input_ids": self.tokenizer.encode(text, add_special_tokens=add_special_tokens).ids}

    def tokens(self, question: Question) -> Tokens:
        wording = WORDINGS[gate_of(question)]
        asked = {"t": "noul", "ins": wording.instructions, "crit": {"false": wording.no, "true": wording.yes}}
        parts = spans(question)
        ids, markers = build_sequence(self, "".join(parts), asked, self.config.max_len, self.config.head_max_len)
        if len(ids) == self.config.max_len:
            raise LimitError("the text is too long for one pass of Laya")
        lengths = [len(self(text.replace(self.mask_token, " "), False)["input_ids"]) for text in accumulate(parts)]
        start = len(ids) - 1 - lengths[-1]
        return Tokens(ids, markers, [start + length for length in (0, *lengths)])


class Engine:
    def __init__(self, folder: Path, kernel: Kernel | None = None) -> None:
        """`folder` holds a checkpoint that has been checked. Verdicts take `kernels.chosen`; None is the fastest."""
        self._sequencer = Sequencer(folder)
        config = self._sequencer.config
        kernel = kernel or kernels()[0]
        self.model, self._encoder = load_network(folder, kernel, config.head_layers, len(config.act_costs) + 1)
        self._encoder.taps = tapped_layers(self._encoder.config.num_hidden_layers)

    def read(self, question: Question) -> Reading:
        return self._pass([self._sequencer.tokens(question)])[0]

    def read_all(self, questions: Sequence[Question]) -> Iterator[tuple[int, Reading]]:
        """Each reading with its question's place, in any order. Short sequences of one length share a pass."""
        tokens = [self._sequencer.tokens(question) for question in questions]
        by_length = sorted((len(sequence.ids), place) for place, sequence in enumerate(tokens))
        for length, group in groupby(by_length, key=lambda pair: pair[0]):
            places, step = [place for _, place in group], max(1, _BATCH_TOKENS // length)
            for start in range(0, len(places), step):
                batch = places[start : start + step]
                yield from zip(batch, self._pass([tokens[place] for place in batch]), strict=True)

    def _pass(self, batch: list[Tokens]) -> list[Reading]:
        with torch.inference_mode():
            ids, markers = torch.tensor([one.ids for one in batch]), torch.tensor([one.markers for one in batch])
            kinds = torch.full((len(batch),), QTYPES["noul"])
            logits, _ = self.model(ids, torch.ones_like(ids), markers, torch.ones_like(markers).bool(), kinds)
            layers = self._encoder.tapped
            return [reading(one, logits[row], [layer[row] for layer in layers]) for row, one in enumerate(batch)]


def reading(tokens: Tokens, logits: Tensor, layers: Sequence[Tensor]) -> Reading:
    """Tokens are normalised before they are averaged, since a few have states that would drown all others."""
    hidden = torch.stack([torch.layer_norm(layer.float(), layer.shape[-1:]) for layer in layers]).mean(0)
    means = [hidden[start : max(end, start + 1)].mean(0) for start, end in pairwise(tokens.edges)]
    return Reading(float(logits[1] - logits[0]), torch.cat(means).numpy())
