"""Masks, in the sessions that are already stored, the bare repeats of credentials that became known elsewhere.

A credential is known only by its fingerprint, so no term leads to it and each page has to be read. The store notes how
far each one has been looked for: a session is read once, and again only for a new credential.
"""

from collections.abc import Callable, Collection, Iterator
from itertools import groupby, pairwise

import numpy as np
from msgspec.structs import replace

from pi_session_memory.history.events import Entry, rewritten
from pi_session_memory.history.visibility import withhold
from pi_session_memory.index.pages import cut
from pi_session_memory.index.passages import Kind
from pi_session_memory.index.segment import Kept, Rows, Segment, target_of
from pi_session_memory.index.store import Store
from pi_session_memory.text.fingerprints import Finder
from pi_session_memory.text.masking import MASK

ROWS_AT_A_TIME = 64
SESSIONS_AT_A_TIME = 32  # between notes of progress, from which a later process goes on


def sweep(store: Store, secrets: Collection[str], pause: Callable[[], object]) -> Iterator[bool]:
    """Yields after each session whether it was stored anew. `pause` is called between small steps."""
    noted = store.swept()
    through = min((noted.get(secret, 0) for secret in secrets), default=0)
    due = sorted(id for id in store.session_ids().values() if id > through) if secrets else []
    finder, clean = Finder(secrets if due else ()), set[int]()
    for nth, through in enumerate(due, 1):
        positions = _positions(store, store.session(through)[1], finder, clean, pause)
        yield bool(positions) and _mask(store, through, positions, finder)
        if nth % SESSIONS_AT_A_TIME == 0:
            store.note_swept(secrets, through)
    if due or noted.keys() != set(secrets):
        store.note_swept(secrets, through)


def _positions(store: Store, rows: Rows, finder: Finder, clean: set[int], pause: Callable[[], object]) -> set[int]:
    """Of the entries that may hold a credential. The pages in `clean`, which forks share, are passed over."""
    rows, found = rows[[page not in clean for page in rows["page"].tolist()]], set()
    for start in range(0, len(rows), ROWS_AT_A_TIME):
        pause()
        some = rows[max(0, start - 1) : start + ROWS_AT_A_TIME]  # a credential may lie across two pages
        events = [body.event for body in store.bodies(some["page"].tolist())]
        texts = [event.text for event in events]
        texts += [f"\0{it.action.target}\0{it.action.folder}" if it.action else "" for it in events]
        ends = np.cumsum([len(text) for text in texts])
        for first, _ in finder.spans("".join(texts)):
            found.add(int(some["position"][np.searchsorted(ends, first, "right") % len(some)]))
    clean.update(rows["page"][~np.isin(rows["position"], list(found))].tolist())
    return found


def _mask(store: Store, id: int, positions: set[int], finder: Finder) -> bool:
    def masked(text: str) -> str:
        return withhold(text, [(MASK, finder)])

    def quoted(kept: Kept) -> Kept:
        successor = kept.successor and (kept.successor[0], masked(kept.successor[1]))
        return replace(kept, quote=masked(kept.quote), successor=successor)

    with store.writing():
        segment, rows = store.session(id)
        if not len(rows):  # another process has replaced it
            return False
        edges = [0, *np.flatnonzero(np.diff(rows["position"])) + 1, len(rows)]
        entries = (rows[start:end] for start, end in pairwise(edges))
        new = [_cut_anew(store, it, segment, masked) if it["position"][0] in positions else it for it in entries]
        store.replace([segment.path], (replace(segment, kept=[*map(quoted, segment.kept)]), np.concatenate(new)))
    return True


def _cut_anew(store: Store, rows: Rows, segment: Segment, masked: Callable[[str], str]) -> Rows:
    """The rows of one entry, as if it had been masked before it was cut."""
    bodies, events, firsts = store.bodies(rows["page"].tolist()), [], []
    for _, run in groupby(range(len(rows)), key=lambda nth: rows["event"][nth]):
        own = list(run)
        events.append(replace(bodies[own[0]].event, text="".join(bodies[nth].event.text for nth in own)))
        firsts.append(own[0])
    role = "assistant" if Kind.REPLY in rows["kind"] else ""
    entry = Entry(bodies[0].entry_id, None, float(rows["time"][0]), role, tuple(rewritten(it, masked) for it in events))
    new = []
    for number, event in enumerate(entry.events):
        for page in cut(entry, number):
            row = rows[[firsts[number]]]
            row["page"], row["offset"], row["chars"] = store.add(page), page.offset, len(event.text)
            row["passages"], row["kind"] = len(page.spans), page.kind
            if event.action != events[number].action:
                row["target"] = target_of(event.action, segment.folder)
            new.append(row)
    return np.concatenate(new)
