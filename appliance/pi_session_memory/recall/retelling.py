"""An episode as items: the error, what was done about it, and what the assistant said of it."""

from difflib import SequenceMatcher

import numpy as np

from pi_session_memory.index.passages import Kind
from pi_session_memory.index.view import Passage
from pi_session_memory.recall.episodes import Episode, Step, is_clean
from pi_session_memory.recall.items import Item, excerpt, item_of, marked
from pi_session_memory.text.conversation import subject
from pi_session_memory.text.sentences import common_start
from pi_session_memory.text.traits import Trait

ERROR_CHARS = 110
COMMAND_CHARS = 160
LEAD_CHARS = 40  # shown before the first change in a long command
MOST_SHOWN = 3  # steps, or passages of an explanation
MOST_READ = 3  # pages of prose, at each end of an episode
ANNOUNCEMENT_TERMS = 5  # as in "Let me fix the lint issues:"
FEWEST_SHARED = 2  # terms, for words to be about an error when their place does not show it


def error_item(episode: Episode, mark: str) -> Item:
    """The model has the whole line before it, so its end is enough."""
    line = episode.error.text
    text = line if len(line) <= ERROR_CHARS else f"…{line[-ERROR_CHARS:]}"
    return marked(excerpt(episode.view, episode.row, text, 0, 0), mark)


def remedy(episode: Episode) -> list[list[Item]]:
    """What made the difference, then the other steps."""
    view, ending = episode.view, episode.ending
    assert ending is not None
    clean = "then succeeded" if ending.action.outcome == "ok" else "then showed no error"
    mark = clean if is_clean(view, ending) else "then met another error instead"
    last, about = step_item(episode, ending, mark), _about(episode)
    steps = [
        step_item(episode, step, "done before that" if is_clean(view, step) else "done before that; met another error")
        for step in episode.edits[:MOST_SHOWN] or episode.steps[:MOST_SHOWN] + episode.steps[MOST_SHOWN:][-MOST_SHOWN:]
    ]
    steps.sort(key=lambda item: len(about.intersection(subject(f"{item.origin} {item.text}"))), reverse=True)
    needed = int(episode.is_repeat or episode.error.in_code)
    return [[last, *steps[:needed]], *([item] for item in steps[needed:MOST_SHOWN])]


def code_fix(episode: Episode) -> Item | None:
    """The step that met a linter's finding: the edit of the line that it quoted, or the only one that can have."""
    view, error, ending = episode.view, episode.error, episode.ending
    assert ending is not None
    quoted = view.text(episode.row).partition(error.text)[2].lstrip().partition("\n")[0][-LEAD_CHARS:].strip()
    steps = episode.edits or episode.steps
    found = [step for step in steps if len(steps) == 1 or (quoted and quoted in view.text(_call(episode, step) - 1))]
    return step_item(episode, found[0], f"after which {error.rule} was silent", ending, quoted) if found else None


def step_item(episode: Episode, step: Step, mark: str, witness: Step | None = None, quoted: str = "") -> Item:
    """The result of the `witness`, or else the step's own, is what the mark rests on. See `_changed` for `quoted`."""
    view, action, failed = episode.view, step.action, episode.failure.action
    call = _call(episode, step)
    text = action.target if action.verb == "run" or call == step.row else view.text(call)
    if action.verb == "run" and (same := common_start(text, failed.target)) > COMMAND_CHARS - LEAD_CHARS:
        text = f"{text[:LEAD_CHARS]} … {text[same - LEAD_CHARS :]}" if text != failed.target else text
    if view.heading(call).side == "new" and view.heading(call - 1).side == "old":
        text = _changed(view.text(call - 1), text, quoted) or text
    if action.folder not in ("", failed.folder):
        text = f"cd {action.folder} && {text}"
    text = text if len(text) <= COMMAND_CHARS else f"{text[:COMMAND_CHARS]}…"
    return marked(excerpt(view, call, text.strip(), 0, 0), mark, [view.ref((witness or step).row).source])


def explanation(episode: Episode, *, strictly: bool = False) -> list[Item]:
    """The best first. Words count by their terms, and unless `strictly`, by coming just before or after a try."""
    view, shelf = episode.view, episode.view.shelf
    end = episode.ending.row if episode.ending else episode.row
    rows = np.arange(episode.row, shelf.rows_in_turn(int(shelf.turn[end])).stop)
    rows = rows[(shelf.kind[rows] == Kind.REPLY) | (shelf.kind[rows] == Kind.INTERIM)]
    during, after = rows[rows < end].tolist(), rows[rows > end][: not episode.error.in_code].tolist()
    # With no other try, only the very next words are known to be about the failure.
    next_entry = view.entry_rows(episode.row).stop
    beside = [] if strictly else during[:1] + during[-1:] if episode.ending else [next_entry]
    about = _about(episode)
    if episode.ending and not episode.is_repeat:
        about |= set(subject(episode.ending.action.target)) - set(subject(episode.failure.action.target))

    def worth(passage: Passage) -> float:
        own, traits = subject(passage.text), int(view.page(passage.row).passages[passage.number]["traits"])
        shared = len(about.intersection(own))
        says_more = shared or not traits & Trait.NARRATION or len(own) > ANNOUNCEMENT_TERMS
        near = says_more and passage.row in beside
        doubt = (bool(traits & Trait.NARRATION) + bool(traits & Trait.TENTATIVE)) / 2
        return shared + FEWEST_SHARED * near - doubt if near or shared >= FEWEST_SHARED else 0

    read = view.passages(during[:MOST_READ] + during[MOST_READ:][-MOST_READ:] + after)
    scored = sorted(((worth(passage), passage) for passage in read), key=lambda pair: -pair[0])
    return [item_of(passage) for score, passage in scored[:MOST_SHOWN] if score]


def _changed(old: str, new: str, quoted: str) -> str:
    """The lines that an edit put in the place of the one that holds `quoted`, or else all that it added."""
    before, after = old.splitlines(), new.splitlines()
    hunks = [hunk[1:] for hunk in SequenceMatcher(None, before, after).get_opcodes() if hunk[0] != "equal"]
    meant = [hunk for hunk in hunks if quoted and quoted in "\n".join(before[hunk[0] : hunk[1]])]
    return "\n".join(line for *_, start, end in meant or hunks for line in after[start:end]).strip()


def _about(episode: Episode) -> set[str]:
    """The terms of the error, without those that it has from the command."""
    return set(subject(episode.error.message)) - set(subject(episode.failure.action.target))


def _call(episode: Episode, step: Step) -> int:
    """The first row of what a step's call ran or wrote, or else its result's."""
    view, shelf = episode.view, episode.view.shelf
    rows = np.arange(int(shelf.turn_starts[shelf.turn[step.row]]), step.row)
    calls = (shelf.kind[rows] >= Kind.COMMAND) & (shelf.kind[rows] <= Kind.CALL) & (shelf.offset[rows] == 0)
    for row in rows[calls & (shelf.target[rows] == shelf.target[step.row]) & view.allowed[rows]][::-1][:MOST_READ]:
        if (action := view.heading(int(row)).action) and action.call_id == step.action.call_id:
            return int(row)
    return step.row
