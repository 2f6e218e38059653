"""Masking credentials. Text is masked once, as it is parsed, so nothing downstream ever holds one.

A credential is known by its name (`named`), by its place (`places`, `commands`) or by its look (`shapes`). Every byte
of every session passes through here, so each rule starts from a cheap search and reads a bounded stretch around a hit.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate, chain

from pi_session_memory.text.masking.commands import command_secrets
from pi_session_memory.text.masking.named import is_secret_argument, named_secrets
from pi_session_memory.text.masking.places import placed_secrets
from pi_session_memory.text.masking.shapes import shaped_secrets
from pi_session_memory.text.masking.values import MASK
from pi_session_memory.text.sentences import Span

__all__ = ["MASK", "mask", "mask_argument", "masked_at", "secret_spans"]

_SHORTEST_TEXT = 6
_MAX_REREADS = 4


def mask(text: str) -> str:
    """`text` with each credential replaced by MASK. Commit hashes and UUIDs stay, unless a name marks them secret."""
    return masked_at(text, secret_spans(text))


def mask_argument(name: str, value: str) -> str:
    """Mask a tool argument, whose name may be all that marks it as a credential."""
    return MASK if is_secret_argument(name, value) else mask(value)


def secret_spans(text: str) -> list[Span]:
    """The start and end of each credential in `text`, sorted and disjoint."""
    spans = _find(text)
    # Masking shortens a line, which can bring another value within a rule's reach. Reading the result again finds
    # that value now, so that masking twice changes nothing.
    for _ in range(_MAX_REREADS):
        more = spans and _find(masked_at(text, spans))
        if not more:
            break
        spans = _merge(spans + _before_masking(more, spans))
    return spans


def _find(text: str) -> list[Span]:
    if len(text) < _SHORTEST_TEXT:
        return []
    raw = text.encode("ascii", "replace")  # one byte a character, so every offset holds
    lowered = raw.lower().decode()
    found = chain(
        named_secrets(text, lowered), placed_secrets(text, lowered), command_secrets(text), shaped_secrets(text, raw)
    )
    return _merge((start, end) for start, end in found if start < end and text[start:end] not in MASK)


def _merge(found: Iterable[Span]) -> list[Span]:
    spans: list[Span] = []
    for start, end in sorted(found):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def masked_at(text: str, spans: list[Span]) -> str:
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], MASK]
        done = end
    return "".join(pieces) + text[done:]


def _before_masking(found: list[Span], masked: list[Span]) -> list[Span]:
    """Where spans that were `found` in the masked text lie in the original."""
    removed = [0, *accumulate(end - start - len(MASK) for start, end in masked)]
    mask_ends = [end - removed[index + 1] for index, (_, end) in enumerate(masked)]
    mask_starts = [end - len(MASK) for end in mask_ends]
    return [
        (start + removed[bisect_right(mask_ends, start)], end + removed[bisect_left(mask_starts, end)])
        for start, end in found
    ]
