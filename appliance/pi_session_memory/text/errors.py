"""The lines of a program's output that report an error, and keys that are equal when an error comes again."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from pi_session_memory.text.terms import term_id, terms

END_CHARS = 12_000  # read at each end of an output
END_LINES = 10  # of those with a telling word, at each end
LINE_CHARS = 400  # a longer line is data
FEWEST_TERMS = 2  # "build failed" says nothing of what is wrong
FEWEST_PLAIN_TERMS = 3  # that tell an error without the names in it
FEWEST_CODE_TERMS = 4  # "mismatched types" is another mistake each time

# Troubles of the machine, which have one cure whichever program meets them.
_CAUSE = re.compile(
    r"operation not permitted|permission denied|read-only file system|no space left|too many open files"
    r"|connection refused|could not resolve host|network is unreachable|address already in use|no matches found:"
    r"|failed to verify certificate|certificate verify failed|externally-managed-environment"
)
# A line is only read if it holds one of these, an error's code or a place in a source file.
_TELLING = """error|err!|fail|fatal|panic|exception|abort|not |n't |cannot|no |unable|denied|refused|reject|invalid
|illegal|unknown|unrecogni|unsupported|unreachable|unauthori|forbidden|missing|deprecated|timed out|already|too many
|read-only|✗|✖""".replace("\n", "").split("|")
_CODE = r"[A-Z]{1,5}\d{3,5}\b"
_CODED = re.compile(rf"(?:\A\W*|: |(?i:error)\W+)({_CODE})")
_PLACE = r"[\w./-]+\.\w+(?::\d+|\(\d+,\d+\))"
_SIGNS = re.compile(rf"\n{_CODE}"), re.compile(r":\d+:\d+: ")
_FINDING = re.compile(rf"{_PLACE}:\d+: ")
_WRONG = re.compile(
    r"(?<![\w/-])(?:errors?|fail(?:s|ed|ure)?|fatal|panic|abort(?:ed|ing)|can(?:not|'t)|(?:could|does|did|is) ?n[o']t"
    r"|unable to|denied|refused|rejected|invalid|illegal|unknown \w+|unrecogni[sz]ed|unsupported|unauthori[sz]ed"
    r"|forbidden|missing|deprecated|timed out|no such|already|not (?:an?|found|set|\w+ed|\w+able))(?![\w/-])"
)
# How an error looks where the exit status does not give it away.
_REPORT = re.compile(
    rf"\W{{0,8}}(?:{_CODE}|(?i:error|fatal|panic|npm err(?:or)?)(?:[:!\[\]]| [A-Z])|[\w.]+(?:Error|Exception)\b"
    r"|(?:ERROR|FATAL)\b|(?i:failed to|unable to|cannot|could not) )"
)
_FROM_A_PROGRAM = re.compile(r"[\w./()-]+(?::\d+| \S+)?: ")
_DIAGNOSTIC = re.compile(rf"\s*{_PLACE}|\W*(?:Type|Attribute|Name|Key|Index|Value|Syntax|Reference)Error")
_PLACE_BELOW = re.compile(r".*\n *--> ")
_LINT_RULE = re.compile(r"(?<= \()(?!typecheck)[a-z][\w-]+(?=\)\Z)|(?<=\d: )[A-Z]{1,4}\d{3,4}(?= )")
_FIX = re.compile(
    r"\b(?:fix|add|remov|replac|renam|wrap|us|switch|mov|extract|want|need)(?:e|e?s|p?ed|p?ing)?\b|→", re.I
)
# A test's or a build's verdict, which is the same whatever the cause.
_VERDICT = re.compile(
    r"\A\W*FAIL|\bFAILED\b|\.\.\.Failed|[✗✖]|(?i:\b[1-9]\d* (?:failed|failing|errors?|issues?|problems?)\b"
    r"|\Amake\S*: \*\*\*.* error \d|assert|panicked at|\b(?:expected|want)\b.*\b(?:got|actual|received)\b"
    r"|\bgot\b.*\bwant\b|could not compile|(?:test|build)s? failed|\Atraceback|_test\.go:\d+: )"
)
# No trouble to mend: all went well, a look found nothing, or a person or a guard said no.
_NO_TROUBLE = re.compile(
    r"\b(?:0|no) (?:failed|failures?|errors?)\b|\A\W*(?:warning|hint|help|note|usage|for more|ok|pass)\b"
    r"|\A(?:ls|cat|head|tail|e?grep|rg|find|wc|sed|stat): .*no such file|\A(?:command (?:exited|aborted)|\(no output)"
    r"|skipped due to|cancell?ed|\bblocked\b|the user\b|by user|permission (?:to use|for this)"
    r"|\A *\d* *\||\A *\d+ [+-] "  # or it is source code that a compiler quotes
)
_TIMEOUT = "command timed out"
_COLOUR = re.compile(r"(?:\x1b|\^\[)[\[(][\d;]*[A-Za-z]")
# What a log or a task runner puts before each line.
_MARGIN = re.compile(r"\A(?:.{0,80}?\d\d:\d\d:\d\d\S* +(?:##\[\w+\])?)?(?:\[[a-z][\w:.-]*\] )?")
_FOLDERS = re.compile(r"(?<![\w.~@-])[\w.~@-]*/(?:[\w.~@-]+/)*(?=[\w.])")
_VARYING = re.compile(rf"(?<![\w-])(?!{_CODE})(?=[\w-]*\d)[\w-]+")
_NAME = re.compile(r"""(?<!\w)(["'`]).*?\1|(?<!\S)\S*(?:[_/=*-]|\.\w|[a-z][A-Z])\S*""")
_COMMONPLACE = frozenset(
    terms(
        """error err fatal failed failure exit exited status code command process completed task job step script run
        running build test lint check npm line bash zsh sh eval file directory issue problem occurred finished"""
    )
)


class ErrorLine(NamedTuple):
    """A key is 0 where the line says too little to have it. A test's verdict has none."""

    text: str
    same: int = 0  # but for numbers and folders
    alike: int = 0  # but for the names in it
    cause: int = 0  # a trouble of the machine, an error's code or a linter's rule
    in_code: bool = False  # a compiler's or a linter's finding
    rule: str = ""

    @property
    def message(self) -> str:
        return _message(self.text)

    @property
    def keys(self) -> list[int]:
        return [key for key in (self.same, self.alike, self.cause) if key]


def error_lines(output: str, *, failed: bool, program: str = "") -> list[ErrorLine]:
    """An output that is known to have `failed` is read with less doubt. A timeout is told by its `program`."""
    if len(output) > 2 * END_CHARS:
        output = f"{output[:END_CHARS]}\n{output[-END_CHARS:]}"
    if failed and _TIMEOUT in (end := output.rstrip().rpartition("\n")[2]).lower():
        return [ErrorLine(end, _key("same", {_TIMEOUT, program}, 0))]
    output = _COLOUR.sub("", output)
    found = [error for line, in_code in dict(_telling(output)).items() if (error := _read(line, failed, in_code))]
    if failed and not found:  # in words that we do not know, its last ones are the best guess
        lines = (line[:LINE_CHARS] for line in reversed(output.splitlines()) if line.strip())
        last = islice((line for line in lines if not _NO_TROUBLE.search(line.lower())), 2)
        found = [_keyed(line.rstrip(), in_code=False) for line in last if not line[0].isspace()]
    return found


def tells_of_a_fix(text: str) -> bool:
    return _FIX.search(text) is not None


def _telling(output: str) -> Iterator[tuple[str, bool]]:
    """The lines worth reading, each with whether the next one points into a source file."""
    lower = output.lower()
    lower = lower if len(lower) == len(output) else output
    places = [found.end() - 2 for sign in _SIGNS for found in islice(sign.finditer(f"\n{output}"), 2 * END_LINES)]
    for word in _TELLING:
        at = -1
        for _ in range(END_LINES):
            if (at := lower.find(word, at + 1)) < 0:
                break
            places.append(at)
        else:
            places.append(lower.rfind(word))
    starts = sorted({output.rfind("\n", 0, at) + 1 for at in places})
    for start in starts[:END_LINES] + starts[END_LINES:][-END_LINES:]:
        if len(line := output[start : start + LINE_CHARS + 1].partition("\n")[0]) <= LINE_CHARS:
            yield line.rstrip(), _PLACE_BELOW.match(output, start) is not None


@lru_cache(maxsize=1024)
def _read(line: str, failed: bool, in_code: bool) -> ErrorLine | None:
    line = _MARGIN.sub("", line)
    lower = line.lower()
    if not _CAUSE.search(lower) and not (_FINDING.match(line) and _LINT_RULE.search(line)):
        if _VERDICT.search(line):
            return ErrorLine(line.strip())
        if _NO_TROUBLE.search(lower):
            return None
        worded = (failed or _FROM_A_PROGRAM.match(line)) and _WRONG.search(lower)
        if not (worded or _REPORT.match(line) or _FINDING.match(line)):
            return None
    return _keyed(line.strip(), in_code=in_code or _DIAGNOSTIC.match(line) is not None)


def _keyed(line: str, *, in_code: bool) -> ErrorLine:
    trouble, message = _CAUSE.search(line.lower()), _message(line)
    rule = found[0] if in_code and (found := _LINT_RULE.search(line)) else ""
    code = None if in_code else _CODED.search(line)
    cause = trouble[0] if trouble else code[1] if code else rule
    same = _key("same", _telling_terms(_FOLDERS.sub("", message)), FEWEST_CODE_TERMS if in_code else FEWEST_TERMS)
    if not same and not in_code and _FOLDERS.search(message):  # the words say too little, but the whole path tells
        same = _key("same", set(terms(message)), FEWEST_TERMS)
    return ErrorLine(
        line,
        same=same,
        alike=0 if in_code else _key("alike", _telling_terms(_NAME.sub("", message)), FEWEST_PLAIN_TERMS),
        cause=_key("cause", {cause}, 0) if cause else 0,
        in_code=in_code and not trouble,
        rule=rule,
    )


def _message(line: str) -> str:
    """Each layer of a program puts its own words before an error, so only the last two clauses count."""
    return ": ".join(re.sub(rf"\A{_PLACE}\S*", "", line).split(": ")[-2:])


def _telling_terms(message: str) -> set[str]:
    return set(terms(_VARYING.sub("", message))) - _COMMONPLACE


def _key(kind: str, words: set[str], fewest: int) -> int:
    """It holds spaces, so it is the id of no term."""
    enough = sum(word.isalpha() and len(word) > 1 for word in words) >= fewest
    return term_id(" ".join([kind, *sorted(words)])) if enough else 0
