"""The rows and cells of a table: CSV, Markdown, SQL, lined-up columns and JSON rows."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from hopchain_gateway.redaction.sweep import Scan

Row = list[tuple[int, int]]


class _Format(NamedTuple):
    cell: re.Pattern[bytes]
    between_rows: re.Pattern[bytes]


def _format(delimiter: bytes, space: bytes, after_quote: bytes, plain: bytes, between_rows: bytes) -> _Format:
    quoted = rb'(\\{0,15}+")%s(?P<quoted>(?:\1\1|\\\1|[^"])*?)\1(?!\1)' % after_quote
    cell = rb"%s*(?:%s|(?P<plain>%s))%s*(?P<more>%s)?" % (space, quoted, plain, space, re.escape(delimiter))
    return _Format(re.compile(cell), re.compile(between_rows))


def _lines(delimiter: bytes) -> _Format:
    """A cell may hold quotes, as JSON or 27" does, but not the one that ends a string around the table."""
    ordinary = rb'[^"\\\r\n%s]' % delimiter
    inner_quotes = rb'(?P<quote>\\{0,15}+")(?!\s*+(?:[,:}\]]|$))(?:%s*+(?P=quote))?' % ordinary
    plain = rb'(?>(?:%s++|\\++(?!")|%s)*)\\*+' % (ordinary, inner_quotes)
    not_closing = rb'(?![}\]]|, ?[\\"\d{\[])'
    return _format(delimiter, b" ", not_closing, plain, rb"(?:\r\n?+|\n)(?!\\+\.\s)")  # `\.` ends a dump.


_LINES = {delimiter: _lines(delimiter) for delimiter in (b",", b";", b"|", b"\t")}
# Columns lined up with spaces, as command-line tools print them.
_ALIGNED = _Format(
    re.compile(rb' *+(?P<plain>(?:[^"\s]++| (?=[^"\s]))*+)(?P<more>  (?= *[^"\s]))? *+'),
    re.compile(rb"\r\n?|\n"),
)
# [["id", "name"], [1, "Ann"]], and {"columns": ["id", "name"], "rows": [[1, "Ann"]]}
_ARRAYS = _format(b",", rb"\s", b"", rb'[^"\r\n,\[\]]*', rb'\]\s*,\s*(?:\\*"\w+\\*"\s*:\s*\[\s*)?\[')

# INSERT INTO people (id, name) VALUES (1, 'Ann'), (2, 'Bo')
_TUPLES = _Format(
    re.compile(
        rb"""\s*+(?:N?(\\*"|['`])(?P<quoted>(?>\1\1|\\.|[^"\\]){0,2000}?)\1(?!\1)"""
        rb"""|(?P<plain>[^"'(),\r\n]*+(?:\([^"()]{0,200}\))?))\s*(?P<more>,)?"""
    ),
    re.compile(rb"(?i)\)\s*(?:values|,)\s*\("),
)

LONGEST_HEADER = 2000
_ARRAY_OF_HEADINGS = re.compile(rb'\[(?:\s*(\\*")[^"\n,]*?\1\s*[,\]])++(?<=\])')
_SQL_COLUMNS = re.compile(rb"(?i)\([^()]*+\)\s*values\b")
_DUMPED_COLUMNS = re.compile(rb"\([^()]*+\) FROM stdin;\r?\n")
_COLUMN_OBJECTS = re.compile(rb"\[(?:\s*+\{[^{}]*+\}\s*+,?)++\s*+\]([^\[\]]{0,80}+\[\s*+\[)")
_COLUMN_NAME = re.compile(rb'"name\\*+"\s*+:\s*+\\*+"([^"\\]*+)')
_LINE_START = re.compile(rb'(?s:.*)(?:[\r\n]|[:\[] ?(?:"|\\+"(?=[^"]*$)))')
_LINE_OF_CODE = re.compile(rb"  .*,")  # A list or arguments, a few to a line.
# Short headings in one letter case. Prose has double spaces too, and a row may hold a label's word.
_ALIGNED_HEADER = re.compile(
    rb" *+(?:[A-Z#\x80-\xff]\S*+(?: \S++){0,2}+(?:  ++| ?$)){2,}+| *+(?:[a-z_]++(?:  ++| ?$)){2,}+"
)
_LINE_BREAK = re.compile(rb"[\r\n]")


def rows_from(scan: Scan, position: int) -> Iterator[Row]:
    """The row around a position, and those that follow it in the same format."""
    return (
        _bracketed_rows(scan, position, b"[", _ARRAY_OF_HEADINGS, _ARRAYS)
        or _bracketed_rows(scan, position, b"(", _SQL_COLUMNS, _TUPLES)
        or _dumped_rows(scan, position)
        or _described_rows(scan, position)
        or _line_rows(scan, position)
    )


def _bracketed_rows(
    scan: Scan, position: int, bracket: bytes, headings: re.Pattern[bytes], table: _Format
) -> Iterator[Row] | None:
    opening = scan.text.rfind(bracket, max(0, position - LONGEST_HEADER), position)
    header = headings.match(scan.text, opening, position + LONGEST_HEADER) if opening >= 0 else None
    if not header or header.end() < position:
        return None
    scan.read_until["table"] = header.end()
    return _rows(scan.text, opening + 1, table)


def _dumped_rows(scan: Scan, position: int) -> Iterator[Row] | None:
    """pg_dump's COPY people (id, name) FROM stdin, and then lines with tabs."""
    if not (header := _bracketed_rows(scan, position, b"(", _DUMPED_COLUMNS, _TUPLES)):
        return None
    return chain(header, _rows(scan.text, scan.read_until["table"], _LINES[b"\t"]))


def _described_rows(scan: Scan, position: int) -> Iterator[Row] | None:
    """{"columns": [{"name": "id", "type": "int"}, …], "rows": [[1, "Ann"]]}"""
    text = scan.text
    opening = text.rfind(b"[", max(0, position - LONGEST_HEADER), position)
    columns = _COLUMN_OBJECTS.match(text, opening, position + 4 * LONGEST_HEADER) if opening >= 0 else None
    if not columns or columns.start(1) < position:
        return None
    scan.read_until["table"] = columns.end()
    header = [name.span(1) for name in _COLUMN_NAME.finditer(text, opening, columns.start(1))]
    return chain([header], _rows(text, columns.end(), _ARRAYS))


def _line_rows(scan: Scan, position: int) -> Iterator[Row]:
    text, lower = scan.text, max(0, position - LONGEST_HEADER)
    if not (line_break := _LINE_BREAK.search(text, position, position + LONGEST_HEADER)):
        return iter(())
    line_end = line_break.start()
    before = _LINE_START.match(text, lower, position)
    start = before.end() if before else lower
    header = text[start:line_end]
    # In a line of JSON, a later string may be the one that holds the table.
    next_string = text.find(b'":', position, line_end)
    scan.read_until["table"] = line_end if next_string < 0 else next_string
    if (delimiter := max(_LINES, key=header.count)) in header:
        return iter(()) if _LINE_OF_CODE.fullmatch(header) else _rows(text, start, _LINES[delimiter])
    return _rows(text, start, _ALIGNED) if _ALIGNED_HEADER.fullmatch(header) else iter(())


def _rows(text: bytes, position: int, table: _Format) -> Iterator[Row]:
    row = []
    while match := table.cell.match(text, position):
        start, end = match.span("quoted" if match["plain"] is None else "plain")
        row.append((start, start + len(text[start:end].rstrip(b" \\"))))
        position = match.end()
        if not match["more"]:
            yield row
            if not (between := table.between_rows.match(text, position)):
                return
            row, position = [], between.end()
