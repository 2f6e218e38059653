"""What the user wrote, as against what only arrived inside their message: skills, files, code, logs and quotations."""

import re
from collections.abc import Iterator

from pi_session_memory.text.sentences import sentence_spans, split_long

NOTE_CHARS = 1000
MOST_NAMED = 5

_TAGS = ("skill", "file", "session-memory")
_ATTACHMENT = re.compile(rf"<({'|'.join(_TAGS)})(?:\s[^<>\n]*)?>")
_FENCE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|```[^\n]*?```", re.DOTALL | re.MULTILINE)
_SHELL_RUN = re.compile(r"^[ \t]*(?:[$➜❯]|\S{1,80}@\S{1,200}[$%#]) .*(?:\n(?![ \t]*$).*)*", re.MULTILINE)
_ITEM = r"(?:[-*]|\d{1,3}[.)])[ ]"
_PASTED = re.compile(
    rf"""[ \t]++(?!{_ITEM})  # people indent lists; other margins come from a terminal or from code
    |.*+(?<=[ ]{{8}})  # padded to a terminal's width
    |\s*+(?:[>|│┃─┌└├✓✗×⚠]|//|/\*|\#[!\[ ]|@@|\+\+\+|---|[{{}}]|</?\w+[ >]  # quotation, table, comment, diff, markup
      |\[?\d{{4}}-\d\d-\d\d|\[?\d\d:\d\d|\[(?!(?i:important|note|rule)\])\w[^\]\n]{{0,30}}\]
      |at[ ]\S+[ ]?[(:]|npm[ ](?:ERR|WARN|warn|error)
      |(?:ERROR|WARN|INFO|DEBUG|FATAL|TRACE|FAIL|FAILED|Traceback)\b
      |(?:\w*(?:Error|Exception|Warning)|WARNING|error|warning|fatal|hint|remote|panic)(?:\[\w+\])?:
      |\S{{1,200}}\.\w{{1,5}}[:(]\d+)
    |.*(?:[{{]|\W[}}]|\);|=>)\s*\Z""",
    re.VERBOSE,
)
_ITEM_START = re.compile(_ITEM)
_HANGING = re.compile(rf"[ ]{{1,3}}(?!{_ITEM})\S")
_WRAPPED = re.compile(r"[^\n]{59,119}[\w,`]\r?")
# A heading that gives its list its meaning: under "Never:", "use npm" alone would say the opposite.
_GOVERNS = re.compile(
    r"(?i)n'?t\b|\b(?:never|not?|avoid|stop|reject\w*|bad|ban\w*|forbid\w*|wrong|always|only|from now on"
    r"|going forward)\b"
)
_RULES = re.compile(r"(?i)\b(?:rules?|conventions?|constraints?|remember|never|always|from now on):\s*\Z")
_NAMED = re.compile(r'<(skill|file) name="([^"\n]{1,200})"')
_SKILL = re.compile(r'<skill name="([^"\n]{1,100})"(?: location="([^"\n]{1,500})")?')


def without_attachments(text: str) -> str:
    """`text` without the `<skill>` and `<file>` spans that Pi expands into a message, or a pasted block of ours."""
    kept, start = [], 0
    # To the last closing tag: an attached file may itself hold one, and what follows that is not the user's.
    closings = {tag: text.rfind(f"</{tag}>") for tag in _TAGS}
    while opening := _ATTACHMENT.search(text, start):
        kept.append(text[start : opening.start()])
        closing = closings[opening[1]] if closings[opening[1]] >= opening.end() else -1
        if 'name="' in opening[0] or closing >= 0:
            kept.append("\n")
            start = len(text) if closing < 0 else closing + len(opening[1]) + 3
            start += text.startswith(" ", start)  # not a margin
        else:  # a placeholder, as in "cat <file>"
            kept.append(opening[0])
            start = opening.end()
    return "".join([*kept, text[start:]]).strip()


def statements(text: str) -> list[str]:
    """The user's own sentences in a message, each verbatim and short enough to be a note."""
    typed = _typed(_SHELL_RUN.sub("", _FENCE.sub("\n", without_attachments(text))))
    found = (sentence.strip() for run in _with_lists(list(typed), text) for sentence in run)
    return [part for sentence in found if _is_prose(sentence) for part in split_long(sentence, NOTE_CHARS)]


def attachments(text: str) -> list[str]:
    """What Pi expanded into a message, such as "skill db-change attached"."""
    return [f"{kind} {name} attached" for kind, name in _NAMED.findall(text)[:MOST_NAMED]]


def skills(text: str) -> list[tuple[str, str]]:
    """The name and the file of each skill that Pi expanded into a message."""
    return _SKILL.findall(text)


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
    under_rules = False
    for run in runs:
        indented = run[0].startswith((" ", "\t"))
        # An item that is both indented and wrapped was laid out by a program.
        if not _PASTED.match(run[0].lstrip() if under_rules else run[0]) and not (indented and len(run) > 1):
            yield "\n".join(run)
        under_rules = under_rules if indented else bool(_RULES.search(run[0][-40:]))


def _with_lists(lines: list[str], text: str) -> Iterator[list[str]]:
    """The sentences of each line. A list that means nothing without its heading is one statement with it."""
    at = 0
    while at < len(lines):
        unwrapped = sentence_spans(lines[at].replace("\n", " "))
        said = [sentence for start, end in unwrapped if (sentence := lines[at][start:end].strip())] or [""]
        heading, end = said[-1], at + 1
        while heading.endswith(":") and end < len(lines) and _is_item(lines[end], first=end == at + 1):
            end += 1
        items = [line for line in lines[at + 1 : end] if line.strip()]
        if not (items and (_GOVERNS.search(heading) or all(len(item.split()) <= 3 for item in items))):
            yield said
            at += 1
            continue
        # Items past a note's length are left to recall, rather than stand without their heading.
        whole = heading
        for line in lines[at + 1 : end]:
            longer = f"{whole}{lines[at][len(lines[at].rstrip()) :] * (whole == heading)}\n{line}"
            if len(longer) > NOTE_CHARS or longer not in text:
                break
            whole = longer
        yield [*said[:-1], whole]
        at = end


def _is_item(line: str, *, first: bool) -> bool:
    return bool(_ITEM_START.match(line.lstrip()) or (line.startswith((" ", "\t")) if line.strip() else first))


def _is_prose(sentence: str) -> bool:
    return sum(map(str.isalpha, sentence)) * 5 > len(sentence) * 2
