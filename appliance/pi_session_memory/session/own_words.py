"""What the user wrote, as against what only arrived inside their message: skills, files, code, logs and quotations."""

import re
from collections.abc import Iterator

from pi_session_memory.session.records import NOTE_CHARS

_ATTACHMENT = re.compile(r"<(skill|file|session-memory)(?:\s[^<>\n]*)?>")
_FENCE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|```[^\n]*?```", re.DOTALL | re.MULTILINE)
_SHELL_RUN = re.compile(r"^[ \t]*(?:[$➜❯]|\S{1,80}@\S{1,200}[$%#]) .*(?:\n(?![ \t]*$).*)*", re.MULTILINE)
_ITEM = r"(?:[-*]|\d{1,3}[.)])[ ]"
_PASTED = re.compile(
    rf"""[ \t]++(?!{_ITEM})  # people indent lists; other margins come from a terminal or from code
    |.*+(?<=[ ]{{8}})  # padded to a terminal's width
    |\s*+(?:[>|│┃─┌└├✓✗×⚠]|//|/\*|\#[!\[ ]|@@|\+\+\+|---|[{{}}]|</?\w+[ >]  # quotation, table, comment, diff, markup
      |\[?\d{{4}}-\d\d-\d\d|\[?\d\d:\d\d|\[\w[^\]\n]{{0,30}}\]|at[ ]\S+[ ]?[(:]|npm[ ](?:ERR|WARN|warn|error)
      |(?:ERROR|WARN|INFO|DEBUG|FATAL|TRACE|FAIL|FAILED|Traceback)\b
      |(?:\w*(?:Error|Exception|Warning)|WARNING|error|warning|fatal|hint|remote|panic)(?:\[\w+\])?:
      |\S{{1,200}}\.\w{{1,5}}[:(]\d+)
    |.*(?:[{{}}]|\);|=>)\s*\Z""",
    re.VERBOSE,
)
_ITEM_START = re.compile(_ITEM)
_HANGING = re.compile(rf"[ ]{{1,3}}(?!{_ITEM})\S")
_WRAPPED = re.compile(r"[^\n]{59,119}[\w,`]")
_SENTENCE_END = re.compile(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\d\.)(?<=[.!?])\s+|(?<=\w\d\.)\s+|(?<=[。！？])")


def without_attachments(text: str) -> str:
    """`text` without the `<skill>` and `<file>` spans that Pi expands into a message, or a pasted block of ours."""
    kept, start = [], 0
    while opening := _ATTACHMENT.search(text, start):
        kept.append(text[start : opening.start()])
        # To the last closing tag: an attached file may itself hold one, and what follows that is not the user's.
        closing = text.rfind(f"</{opening[1]}>", opening.end())
        if closing < 0 and opening[0] == f"<{opening[1]}>":  # a placeholder, as in "cat <file>"
            kept[-1] += opening[0] + text[opening.end() :]
        start = len(text) if closing < 0 else closing + len(opening[1]) + 3
    return "\n".join([*kept, text[start:]]).strip()


def statements(text: str) -> list[str]:
    """The user's own sentences in a message, each verbatim and short enough to be a note."""
    own = _typed(_SHELL_RUN.sub("", _FENCE.sub("\n", without_attachments(text))))
    sentences = (sentence.strip() for line in own for sentence in _SENTENCE_END.split(line))
    return [part for sentence in sentences if _is_prose(sentence) for part in split_long(sentence)]


def split_long(text: str, limit: int = NOTE_CHARS) -> Iterator[str]:
    """`text` in runs of at most `limit` characters, broken at a space where there is one."""
    start = 0
    while len(text) - start > limit:
        space = text.rfind(" ", start + limit // 2, start + limit)
        end = space if space > 0 else start + limit
        yield text[start:end].strip()
        start = end
    yield text[start:].strip()


def _typed(text: str) -> Iterator[str]:
    """The lines that were not pasted, with wrapped ones kept together: half a rule can mean its opposite."""
    runs: list[list[str]] = []
    for line in text.split("\n"):
        first, last = (runs[-1][0], runs[-1][-1]) if runs else ("", "")
        hangs = _HANGING.match(line) and _ITEM_START.match(first.lstrip())
        wraps = line[:1].isalpha() and _WRAPPED.fullmatch(last) and not (_PASTED.match(last) or _PASTED.match(line))
        if hangs or wraps:
            runs[-1].append(line)
        else:
            runs.append([line])
    for run in runs:
        # An item that is both indented and wrapped was laid out by a program.
        if not _PASTED.match(run[0]) and not (run[0].startswith(" ") and len(run) > 1):
            yield "\n".join(run)


def _is_prose(sentence: str) -> bool:
    return sum(map(str.isalpha, sentence)) * 5 > len(sentence) * 2
