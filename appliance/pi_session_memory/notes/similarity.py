"""How alike two statements are."""

import math
from collections.abc import Callable, Sequence

from pi_session_memory.models.embedder import Vector
from pi_session_memory.text.terms import terms


class Similarity:
    def __init__(self, embed: Callable[[str], Vector | None]) -> None:
        self._embed = embed

    def scores(self, text: str, others: Sequence[str]) -> list[float]:
        """From 0 to 1: by meaning where both texts have a vector, else by shared terms."""
        vector, own = self._embed(text), set(terms(text))

        def compare(other: str) -> float:
            if vector is not None and (theirs := self._embed(other)) is not None:
                return min(1.0, max(0.0, float(vector @ theirs)))
            their_terms = set(terms(other))
            return len(own & their_terms) / math.sqrt(max(1, len(own) * len(their_terms)))

        return [compare(other) for other in others]
