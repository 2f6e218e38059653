"""What the user wrote, as against what only arrived inside their message: skills, files, code, logs and quotations."""

import re
from collections.abc import Iterator

from pi_session_memory.session.records import NOTE_CHARS

_ATTACHMENT = re.compile(r"<(skill|file|session-memory)(?:\s[^<>\n]*)?>")
_FENCE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|```[^\n]*?```", re.DOTALL | re.MULTILINE)
_PASTED = re.compile(
    r"""[ ]{4}(?![-*]\s|\d+[.)]\s)|\t  # indented, and no list item
    |\s*(?:[>$|│┃─┌└├✓✗×❯⚠]|//|/\*|\#[!\[]|\#[ ]|@@|\+\+\+|---|[{}]|</?\w+[ >]  # quotation, shell, table, comment, diff
      |\[?\d{4}-\d\d-\d\d|\[?\d\d:\d\d|\[\w[^\]\n]{0,30}\]|at[ ]\S+[ ]?[(:]|File[ ]"|npm[ ](?:ERR|WARN|warn|error)
      |(?:ERROR|WARN|WARNING|INFO|DEBUG|FATAL|TRACE|FAIL|FAILED|Traceback)\b
      |(?:\w*(?:Error|Exception|Warning)|error|warning|fatal|hint|remote|panic)(?:\[\w+\])?:
      |\S{1,200}\.\w{1,5}[:(]\d+)
    |.*(?:[{}]|\);|=>)\s*\Z""",
    re.VERBOSE,
)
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
    lines = _FENCE.sub("\n", without_attachments(text)).splitlines()
    own = (line for line in lines if not _PASTED.match(line))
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


def _is_prose(sentence: str) -> bool:
    return sum(map(str.isalpha, sentence)) * 5 > len(sentence) * 2
