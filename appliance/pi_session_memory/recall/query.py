"""Recall for a prompt, and search for a query."""

import math
from collections import Counter
from collections.abc import Sequence

import msgspec

from pi_session_memory.recall.block import Item, heading, quote, render, size
from pi_session_memory.recall.corrections import with_corrections
from pi_session_memory.recall.index import Index
from pi_session_memory.recall.terms import terms
from pi_session_memory.session.own_words import without_attachments
from pi_session_memory.session.parsing import clean
from pi_session_memory.session.records import Piece


class Scored(msgspec.Struct, frozen=True):
    id: str
    label: str
    score: float


class Why(msgspec.Struct, frozen=True):
    reason: str  # why it stayed quiet, or ""
    chosen: list[Scored] = []
    near_misses: list[Scored] = []


class Recall(msgspec.Struct, frozen=True):
    pieces: list[Piece]
    why: Why


class Hit(msgspec.Struct, frozen=True):
    id: str
    label: str
    text: str
    score: float


class Found(msgspec.Struct, frozen=True):
    text: str
    hits: list[Hit]
    sources: list[str]  # every entry that `text` draws on


def recall(
    index: Index,
    prompt: str,
    *,
    limit: int = 4000,
    spent: float = 0.0,
    everything: bool = False,
    lead: Sequence[Item] = (),
    shown: Sequence[Piece] | None = None,
) -> Recall:
    branch = index.branch
    seen = "" if everything else "".join(p.text for p in (branch.ledger.shown() if shown is None else shown))
    ranked = [
        (item, score)
        for item, score in _ranked(index, clean(without_attachments(prompt)[:2000]), everything)
        if item.text not in seen
    ]
    chosen = _fill(index, [*((item, 0.0) for item in lead), *ranked], limit)
    scored = [Scored(item.entry_id, heading(item), score) for item, score in chosen.items()]
    return Recall(render(branch, list(chosen)), Why("" if ranked else "nothing matches the prompt", scored))


def recall_once(index: Index, prompt: str, *, limit: int = 4000, everything: bool = False) -> Recall:
    """`recall` for a process that has one prompt: finishes the lexical work, and embeds only what the prompt needs."""
    index.complete()
    return recall(index, prompt, limit=limit, everything=everything)


def search(index: Index, query: str, *, limit: int = 16000) -> Found:
    chosen = _fill(index, _ranked(index, clean(query[:2000]), True), limit)
    pieces = render(index.branch, list(chosen))
    hits = [Hit(item.entry_id, heading(item), item.text, score) for item, score in chosen.items()]
    sources = list(dict.fromkeys(id for piece in pieces for id in piece.sources))
    return Found("".join(piece.text for piece in pieces) or "Nothing in this session matches.", hits, sources)


def _ranked(index: Index, query: str, everything: bool) -> list[tuple[Item, float]]:
    branch, wanted = index.branch, set(terms(query))
    entries = [entry for entry in branch.entries if everything or not branch.in_context(entry)]
    rows = [(entry, text, own & wanted) for entry in entries for text, own in index.passages.get(entry.id, ())]
    counts = Counter(term for _, _, own in rows for term in own)
    scored = [
        (sum(math.log(1 + len(rows) / counts[term]) for term in own), entry, text) for entry, text, own in rows if own
    ]
    return [(quote(branch, entry, text), score) for score, entry, text in sorted(scored, key=lambda row: -row[0])[:60]]


def _fill(index: Index, ranked: Sequence[tuple[Item, float]], limit: int) -> dict[Item, float]:
    chosen: dict[Item, float] = {}
    for item, score in ranked:
        more = dict.fromkeys(with_corrections(index, item), score) | chosen
        if size(render(index.branch, list(more))) <= limit:
            chosen = more
    return chosen
