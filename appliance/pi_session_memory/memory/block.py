"""The block for a prompt: the passages that bear on it and that the model cannot see."""

from collections.abc import Sequence

import msgspec
import numpy as np

from pi_session_memory.history.events import Entry
from pi_session_memory.history.records import Piece
from pi_session_memory.index.library import Library
from pi_session_memory.index.passages import Kind
from pi_session_memory.memory.chores import is_routine, is_stray, without_old_chores
from pi_session_memory.recall.exchanges import pointed_at
from pi_session_memory.recall.features import Candidates
from pi_session_memory.recall.items import Item, item_of
from pi_session_memory.recall.packing import Pack, by_worth
from pi_session_memory.recall.pipeline import Ranking, rank, scopes
from pi_session_memory.recall.query import parse
from pi_session_memory.recall.ranker import Ranker, fitted
from pi_session_memory.recall.rendering import label
from pi_session_memory.text.conversation import subject, values
from pi_session_memory.text.sentences import one_line
from pi_session_memory.text.traits import looks_for_a_fact

THRIFT = 10  # the price rises by this multiple as the allowance is spent, so that it lasts the session
SAME = 0.85  # a cosine between two passages
ROUTINE_CHARS = 500
NEAR_MISSES = 5
MISS_CHARS = 50


class Scored(msgspec.Struct, frozen=True):
    label: str
    probability: float


class Recall(msgspec.Struct, frozen=True):
    pieces: list[Piece]
    reason: str = ""  # why it stayed quiet
    chosen: list[Scored] = []
    near_misses: list[Scored] = []


def block(
    library: Library,
    prompt: str,
    limit: int,
    *,
    cue: Sequence[Entry] = (),
    lead: Sequence[Item] = (),
    shown: Sequence[Piece] = (),
    spent: float = 0.0,
    everything: bool = False,
    ranker: Ranker | None = None,
) -> Recall:
    """`lead` goes in first. `spent` is the share of the allowance that is used, and raises the price and the bar.

    With `everything`, the whole session counts as compacted away.
    """
    ranker, now, within = ranker or fitted(), library.now, scopes(library, cue, everything=everything)
    pack = Pack(limit, now, shown)
    for item in [*lead, *(it for it in pointed_at(within[-1].view, within[-1].end, prompt) if not pack.is_shown(it))]:
        pack.add([item])
    if not subject(prompt[:4_000]):
        return _result(pack, now, "the prompt names no subject")
    if not any((scope.view.counted & ~scope.in_context)[: scope.end].any() for scope in within):
        return _result(pack, now, "nothing has been compacted away yet, and no other session may be read")

    query = parse(prompt, library.embedding)
    ranking = rank(query, within, ranker, strict=True)
    found, model, probabilities = ranking.candidates, ranking.model, ranking.probabilities
    if not found.passages:
        return _result(pack, now, "nothing out of context matches the prompt")
    price = model.price * (1 + THRIFT * spent)
    # What the model can already see keeps its share of the probability, so asking again digs up nothing worse.
    worthy = by_worth(probabilities, found.features["chars"], price)
    if is_routine(prompt, found):  # how it went the other times says nothing of this time; how they want it done may
        worthy = [nth for nth in worthy if found.passages[nth].kind == Kind.USER]
        pack.room = min(pack.room, ROUTINE_CHARS)
    worthy = [nth for nth in worthy if not is_stray(found, nth)]
    if not looks_for_a_fact(query.text):
        worthy = without_old_chores(query.text, found, worthy)
    context = "\0".join(found.passages[nth].text for nth in worthy if found.in_context[nth])
    unseen = (nth for nth in worthy if not found.in_context[nth])
    new = [nth for nth in unseen if not pack.is_shown(item_of(found.passages[nth]), context)]
    chance, bar = float(probabilities[new].sum()), 1 - (1 - model.bar) / (1 + THRIFT * spent / 4)
    if chance < bar:
        seen = float(probabilities[worthy].sum()) - chance > chance
        cause = "the model can already see the best matches" if seen else "the history is unlikely to help"
        best = [nth for nth in np.argsort(-probabilities).tolist() if not found.in_context[nth]]
        return _result(pack, now, f"{cause} (probability {chance:.2f}, needs {bar:.2f})", _misses(ranking, best, now))

    taken: list[int] = []

    def group(nth: int) -> list[Item]:
        if pack.repeats(item_of(found.passages[nth])) or any(_says_the_same(found, nth, other) for other in taken):
            return []
        taken.append(nth)
        return ranking.group(nth)

    left = pack.fill(new, probabilities, group, price)
    weak = [nth for nth in np.argsort(-probabilities).tolist() if nth not in worthy and not found.in_context[nth]]
    return _result(pack, now, "no match fits", _misses(ranking, left + weak, now))


def _says_the_same(found: Candidates, nth: int, other: int) -> bool:
    """Another number makes another statement. The user's words are exempt: there, one "not" can be all that differs."""
    alike = found.passages[nth].kind != Kind.USER and found.vectors[nth] @ found.vectors[other] >= SAME
    return bool(alike) and values(found.passages[nth].text) <= values(found.passages[other].text)


def _misses(ranking: Ranking, order: list[int], now: float) -> list[Scored]:
    passages, probabilities = ranking.candidates.passages, ranking.probabilities
    items = {item_of(passages[nth]): float(probabilities[nth]) for nth in order[:NEAR_MISSES]}
    return [Scored(f"{label(item, now)}: {one_line(item.text, MISS_CHARS)}", chance) for item, chance in items.items()]


def _result(pack: Pack, now: float, reason: str, misses: list[Scored] | None = None) -> Recall:
    pieces = pack.pieces()
    chosen = [Scored(label(item, now), probability) for item, probability in pack.items.items()]
    return Recall(pieces, "" if pieces else reason, chosen, misses or [])
