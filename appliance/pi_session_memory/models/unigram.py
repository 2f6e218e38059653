"""The multilingual model's tokenizer. `tokenizers` gives the same ids, but holds this vocabulary in 280 MB."""

import math
import re
from array import array
from pathlib import Path

import msgspec

START, END, UNKNOWN = 0, 2, 3
_UNKNOWN_PENALTY = 10
_WORD = re.compile("[^ ▁]+")


class Vocabulary(msgspec.Struct):
    charsmap: bytes  # SentencePiece's table for normalising text
    pieces: list[str]
    scores: list[float]  # log probabilities


class Unigram:
    def __init__(self, path: Path) -> None:
        from tokenizers.normalizers import Precompiled

        vocabulary = msgspec.json.decode(path.read_bytes(), type=Vocabulary)
        self._normalizer = Precompiled(vocabulary.charsmap)
        # Control tokens are left out, so that a `<s>` in a text is only text.
        self._ids = {piece: nth for nth, piece in enumerate(vocabulary.pieces) if nth > UNKNOWN}
        self._scores = array("d", vocabulary.scores)
        self._scores[UNKNOWN] = min(self._scores) - _UNKNOWN_PENALTY
        self._longest = max(map(len, self._ids))

    def encode(self, text: str, most: int) -> list[int]:
        """At most `most` ids, counting those that mark the start and the end."""
        ids = [START]
        for word in _WORD.findall(self._normalizer.normalize_str(text)):
            if len(ids) >= most:
                break
            ids += self._likeliest(f"▁{word}")  # the vocabulary's mark for the start of a word
        return [*ids[: most - 1], END]

    def _likeliest(self, word: str) -> list[int]:
        """Viterbi's search over the ways to cut `word`. A run of unknown characters is one token."""
        best = [0.0] + [-math.inf] * len(word)
        last = [(0, UNKNOWN)] * len(best)  # the start and the id of the piece that ends here
        for start in range(len(word)):
            for end in range(start + 1, min(start + self._longest, len(word)) + 1):
                piece = self._ids.get(word[start:end], UNKNOWN)
                if (piece != UNKNOWN or end == start + 1) and (score := best[start] + self._scores[piece]) > best[end]:
                    best[end], last[end] = score, (start, piece)
        ids: list[int] = []
        end = len(word)
        while end:
            end, piece = last[end]
            if piece != UNKNOWN or ids[-1:] != [UNKNOWN]:
                ids.append(piece)
        return ids[::-1]
