"""The values under a column's name: in CSV, in drawn or aligned tables, and in SQL's INSERT."""

import re
from collections.abc import Iterator

from pi_session_memory.text.masking.values import JUDGED_CHARS, Value, line_after, line_before

_HEADER_END = re.compile(r"""["`]?(?:[ ]*[,|│\t;)\r\n]|[ ]{2})""")
_SEPARATORS = tuple(map(re.compile, (r"[|│]", r"\t", ",", ";", r"(?<=\S) {2,}(?=\S)")))
_HEADING = re.compile(r"""[ ]*["`]?[A-Za-z_][\w-]{0,30}(?: \w{1,12}){0,2}["`]?\s*|\s*""")
_INSERT = re.compile(r"""[\w\s,"`]{0,200}\)\s{0,20}VALUES\s{0,20}\(""", re.IGNORECASE)
_SQL_VALUE = re.compile(r"\s{0,20}(?:'((?:[^'\n]|''){0,500})'|[\w$?:.-]{1,40}(?:\(\))?)\s{0,20}(,|\)(?:,\s{0,20}\()?)")


def column_values(text: str, start: int, end: int) -> Iterator[Value]:
    """The cells under the heading at `start:end`, if it is one."""
    if not _HEADER_END.match(text, end, end + 80):
        return
    before, after = line_before(text, start), line_after(text, end)
    if insert := _INSERT.match(text, end):
        columns = text[max(0, start - JUDGED_CHARS) : start].rpartition("(")[2]
        yield from _inserted(text, insert.end(), columns.count(","))
    elif len(before) < JUDGED_CHARS and len(after) < JUDGED_CHARS:
        header = before + text[start:end] + after
        for separator in _SEPARATORS:
            headings = separator.split(header)
            if sum(bool(heading.strip()) for heading in headings) > 1 and all(map(_HEADING.fullmatch, headings)):
                column = len(separator.findall(before + "x"))
                yield from _cells(text, end + len(after) + 1, separator, column, headings)
                return


def _cells(text: str, at: int, separator: re.Pattern[str], column: int, headings: list[str]) -> Iterator[Value]:
    while row := line_after(text, at):
        if row.strip("-+=|:─┼├┤ \r"):
            cells = separator.split(row)
            # A repeated heading starts a table of its own, which is read from there.
            if len(cells) != len(headings) or cells[column] == headings[column] or len(row) == JUDGED_CHARS:
                return
            cell = cells[column].strip().strip('"`')
            starts = [0, *(found.end() for found in separator.finditer(row))]
            start = at + row.index(cell, starts[column])
            yield Value(start, start + len(cell), cell, False)
        at += len(row) + 1


def _inserted(text: str, at: int, column: int) -> Iterator[Value]:
    index = 0
    while found := _SQL_VALUE.match(text, at):
        if index == column and found[1]:
            yield Value(*found.span(1), found[1][:JUDGED_CHARS], True)
        if found[2] == ")":
            return
        index, at = index + 1 if found[2] == "," else 0, found.end()
