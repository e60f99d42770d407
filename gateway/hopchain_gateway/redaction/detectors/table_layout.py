"""Whether a row that holds a label is a table's header, a field with its value, or a line of a schema."""

import re
from collections.abc import Callable, Sequence
from enum import Flag, auto

from hopchain_gateway.redaction.detectors.table_rows import LONGEST_HEADER, Row

IsLabel = Callable[[bytes], object]

_RULE = rb"[ |+:]*+(?:-|\xe2[\x94\x95])[-|+: \x80-\xbf\xe2]{2,}+\r?"
_IS_RULE = re.compile(_RULE).fullmatch
_RULE_AND_ROW_BELOW = re.compile(rb"[ |]*+\r?\n%s\n(?!%s(?:\n|$))[^\n|]{0,400}+\|" % (_RULE, _RULE))
# A spreadsheet's title, which has the real header below it.
_TITLE = re.compile(rb"\| *\||Unnamed")
_DESCRIBES_FIELDS = re.compile(rb"(?i)\| *(?:(?:data.)?type|description|status|required|count)[ |]*\r?$")
_SQL_TYPE = re.compile(rb"(?i)(?:n?varchar|char|character varying|text|date|string)(?:\(\d+\))?")


class Layout(Flag):
    """Where the labels stand. In doubt it is both, which masks too much rather than too little."""

    NEITHER = 0
    ABOVE = auto()
    BESIDE = auto()


def layout_of(text: bytes, row: Row, below: Sequence[Row], ends_in_label: IsLabel) -> Layout:
    """`below` holds the next few rows."""
    cells = [text[start:end] for start, end in without_edges(row)]
    if b"|" not in text[row[0][1] : row[1][0]]:
        return Layout.ABOVE
    is_ruled = bool(_RULE_AND_ROW_BELOW.match(text, row[-1][1]))
    header = None if is_ruled else _header_above(text, row)
    if (header or cells[0].isdigit()) and any(map(_SQL_TYPE.fullmatch, cells[1:])):
        return Layout.NEITHER
    if len(cells) != 2:
        return Layout.ABOVE
    if header:
        return Layout.NEITHER if _DESCRIBES_FIELDS.search(header) else Layout.BESIDE
    keys = {text[slice(*without_edges(each)[0])] for each in below}
    if not (labels_below := sum(1 for key in keys if ends_in_label(key))):
        return Layout.ABOVE if below or is_ruled else Layout.BESIDE
    could_be_header = labels_below == 1 and cells[0][:1].isupper() == cells[1][:1].isupper()
    return Layout.ABOVE | Layout.BESIDE if could_be_header else Layout.BESIDE


def without_edges(row: Row) -> Row:
    """Markdown's outer bars leave an empty cell on each side."""
    return row[1:-1] if len(row) > 3 and all(start == end for start, end in (row[0], row[-1])) else row


def _header_above(text: bytes, row: Row) -> bytes | None:
    """The header or record mark of the table in whose body this row stands."""
    lines = text[max(0, row[0][0] - LONGEST_HEADER) : row[0][0]].split(b"\n")[:-1]
    is_under_rule = False
    for line in reversed(lines):
        if b"-[ RECORD" in line:
            return line
        if _IS_RULE(line):
            is_under_rule = True
        elif b"|" not in line:
            return None
        elif is_under_rule:
            return None if _TITLE.search(line) else line
    return None
