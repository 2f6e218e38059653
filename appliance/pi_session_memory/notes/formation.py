"""Formation: from a backlog to drafts of notes.

A pass is a series of short steps. Each is stored whole with its progress before the next begins, so the session alone
says where to go on. Where a statement can replace a note, a step ends with the first entry that yields one.
"""

import time
from collections.abc import Sequence

import msgspec

from pi_session_memory.history.events import Entry
from pi_session_memory.history.ledger import Note
from pi_session_memory.history.records import MAX_SUPPORTS, Decision, Observation, Progress
from pi_session_memory.notes.backlog import Backlog
from pi_session_memory.notes.candidates import findings, normal, user_statements
from pi_session_memory.notes.drafts import Draft, Replaces, observation_prompt, reflection_draft
from pi_session_memory.notes.gates.defaults import default_verdict
from pi_session_memory.notes.gates.judge import Judge
from pi_session_memory.notes.gates.questions import Keep, Reflect, Supersede, Verdict
from pi_session_memory.notes.similarity import Similarity

STEP_SECONDS = 10.0  # the most work that a restart loses, one entry aside
STEP_DRAFTS = 50
RELATED = 0.3
SAME = 0.85
RIVALS = 3
STANDING = 0.9  # a note that Laya is less sure of can be recalled, but is not brought into other sessions
END_STATEMENTS = 12  # judged at each end of a message: people type before a paste, and after it
NOTES_PER_MESSAGE = 6
FINDINGS_PER_REPLY = 2
REFLECTION_TRIES = 3


class Step(msgspec.Struct, frozen=True):
    drafts: list[Draft]
    progress: Progress


class Formation:
    def __init__(self, backlog: Backlog, judge: Judge, similarity: Similarity) -> None:
        self._backlog, self._judge, self._similarity = backlog, judge, similarity
        self._observations = [note for note in backlog.notes if note.kind == "observation"]
        self._formed: list[Note] = []  # in this step, so not stored yet

    def step(self) -> Step:
        backlog = self._backlog
        deadline, drafts = time.monotonic() + STEP_SECONDS, list[Draft]()
        most = 1 if self._judge.trusts("supersede") else STEP_DRAFTS
        for entry in backlog.unread:
            drafts += self._from_user(entry) if entry.role == "user" else self._from_assistant(entry)
            is_last = entry is backlog.unread[-1] and (drafts or not backlog.whole)
            if len(drafts) >= most or is_last or time.monotonic() > deadline:
                return Step(drafts, Progress(entry.id, done=False, schema_version=1))
        progress = Progress(backlog.through, done=True, reflected=backlog.reflect, schema_version=1)
        return Step(self._reflections() if backlog.reflect else [], progress)

    def _from_user(self, entry: Entry) -> list[Draft]:
        drafts: list[Draft] = []
        replaced: set[str] = set()
        said = user_statements(entry.text)
        for text in self._untaken(entry, list(dict.fromkeys(said[:END_STATEMENTS] + said[-END_STATEMENTS:]))):
            if len(drafts) == NOTES_PER_MESSAGE or self._repeats(text):
                continue
            keep = self._judge.judge(Keep(text))
            losers = [(note, verdict) for note, verdict in self._replaced_by(text) if note.id not in replaced]
            replaced.update(note.id for note, _ in losers)
            if keep.accepted or losers:
                # What replaces a rule takes its place, even if it would not have been kept alone.
                sure = keep.accepted and (keep.p >= STANDING or keep.by == "default")
                standing = sure or any(note.standing for note, _ in losers)
                drafts.append(_draft(entry, text, keep if keep.accepted else losers[0][1], standing, losers))
        new = (draft.observation for draft in drafts if draft.observation)
        self._formed += [Note("", "observation", it.text, (entry.id,), standing=bool(it.standing)) for it in new]
        return drafts

    def _from_assistant(self, entry: Entry) -> list[Draft]:
        if not self._judge.trusts("keep"):
            return []
        # The wording of a rule says much about a user's sentence, and nothing about an assistant's.
        plain = (text for text in findings(entry) if not default_verdict(Keep(text)).accepted)
        new = [text for text in self._untaken(entry, list(plain)) if not self._echoes(text)]
        judged = [(text, self._judge.judge(Keep(text))) for text in new]
        kept = [(text, verdict) for text, verdict in judged if verdict.accepted and verdict.by == "laya"]
        best = sorted(kept, key=lambda pair: -pair[1].p)[:FINDINGS_PER_REPLY]
        return [_draft(entry, text, verdict, False, []) for text, verdict in kept if (text, verdict) in best]

    def _untaken(self, entry: Entry, texts: list[str]) -> list[str]:
        taken = self._backlog.taken
        return [] if (entry.id, None) in taken else [text for text in texts if (entry.id, text) not in taken]

    def _repeats(self, text: str) -> bool:
        """Whether a note says just this and is still the last word on it."""
        notes = self._observations + self._formed
        said = [normal(note.quote or note.text) for note in notes]
        if normal(text) not in said:
            return False
        later = notes[len(said) - said[::-1].index(normal(text)) :]
        sources = notes[-len(later) - 1].sources
        return not self._nearest(text, [note for note in later if note.standing and note.sources != sources], RELATED)

    def _echoes(self, text: str) -> bool:
        """Whether the assistant only repeats a note, as it does when memory has just shown it one."""
        notes = self._backlog.notes
        return any(normal(note.text) in normal(text) for note in notes) or bool(self._nearest(text, notes, SAME))

    def _replaced_by(self, text: str) -> list[tuple[Note, Verdict]]:
        if not self._judge.trusts("supersede"):
            return []
        # A change to one item of a list must not hide the others.
        single = (note for note in self._observations if ":\n" not in (note.quote or "").replace("\r", ""))
        others = [note for note in single if normal(note.quote or note.text) != normal(text)]
        rivals = self._nearest(text, others, RELATED)[:RIVALS]
        judged = [(note, self._judge.judge(Supersede(note.quote or note.text, text))) for note in rivals]
        return [(note, verdict) for note, verdict in judged if verdict.accepted]

    def _reflections(self) -> list[Draft]:
        used = {id for note in self._backlog.notes for id in note.supports}
        for seed in [note for note in self._observations if note.id not in used][::-1][:REFLECTION_TRIES]:
            related = {note.id for note in self._nearest(seed.text, self._observations, RELATED)[:MAX_SUPPORTS]}
            group = [note for note in self._observations if note.id in related]
            if len(group) > 1 and self._judge.judge(Reflect(tuple(note.text for note in group))).accepted:
                return [reflection_draft(group)]
        return []

    def _nearest(self, text: str, notes: Sequence[Note], floor: float) -> list[Note]:
        scores = self._similarity.scores(text, [note.text for note in notes]) if notes else []
        ranked = sorted(zip(scores, notes, strict=True), key=lambda pair: -pair[0])
        return [note for score, note in ranked if score >= floor]


def _draft(entry: Entry, text: str, verdict: Verdict, standing: bool, losers: list[tuple[Note, Verdict]]) -> Draft:
    return Draft(
        [entry.id],
        Observation(text, [entry.id], quote=text, standing=standing, by=verdict.by, schema_version=1),
        replaces=[Replaces(note.id, Decision(True, won.p, max(won.p, 1 - won.p))) for note, won in losers],
        prompt=observation_prompt(entry.role, text),
    )
