"""Tables, where a column's heading labels the cells below it, or a row's first cell labels its second."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from hopchain_gateway.redaction.detectors.table_rows import LONGEST_HEADER, Row, rows_from
from hopchain_gateway.redaction.sweep import Detector, Scan, Sweep

Record = list[tuple[bytes, tuple[int, int]]]
"""Cells, each with its heading."""


_MOST_ODD_ROWS = 3
_UNQUOTE = bytes.maketrans(b'"\\', b"'/")
_KEY = re.compile(rb"[a-z_]+")
_WORDS_ONLY = re.compile(rb"[A-Za-z_ *\x80-\xff]+")
_HEADING = re.compile(rb"(?:[\w .#/'*\x80-\xff-]|\([^()]{0,40}\)){0,60}")
# In JSON, a value such as "phone" has a comma after it too, but then a key.
_NO_KEY_NEXT = r'\s*(?:[^\s\\"]|\\*"[^"]*"[^:])'
_REST_OF_HEADING = (
    r"(?i:[ _-]?(?:number|num|no\.?|#|\d)|号码|號碼|号|號|字號|码|碼)?"
    rf'[\\"`* ]*(?:[;|\t\r\n]|  \w|,{_NO_KEY_NEXT}|"\]|\)\s*(?i:values|from stdin))'
)


def table_detector(labels: Sequence[str], labelled: Sweep) -> Detector:
    """Rewrites each row as an object, so that `labelled` judges a cell exactly as it would a field."""
    label = f"(?:{'|'.join(labels)})"
    is_label = re.compile(label.encode()).search

    def read(scan: Scan, position: int) -> int:
        if position < scan.read_until.get("table", 0):
            return 0
        rows = rows_from(scan, position)
        if len(header := next(rows, [])) < 2:
            return 0
        text, body = scan.text, _body(scan, rows, len(header), is_label)
        headings = [text[start:end] for start, end in header]
        if _is_pair(text, header, is_label):
            first_rows = list(islice(body, 1))
            body = chain(first_rows, body)
            below = (text[slice(*_filled(row)[0])] for row in first_rows)
            has_label_below = any(
                _KEY.fullmatch(key) and is_label(key) and key not in headings for key in below
            )
            if has_label_below or _has_row_above(text, header):
                _read_records(scan, [_pairs(text, chain([header], body))], labelled)
                return 0
        if all(map(_HEADING.fullmatch, headings)):
            columns = [(index, name) for index, name in enumerate(headings) if is_label(name)]
            _read_records(scan, ([(name, row[index]) for index, name in columns] for row in body), labelled)
        return 0

    return Detector(label + _REST_OF_HEADING, read)


def _body(scan: Scan, rows: Iterator[Row], width: int, is_label: Callable[[bytes], object]) -> Iterator[Row]:
    """A few blank or ragged rows do not end a table, unless another header follows them."""
    text, odd_rows = scan.text, 0
    for row in rows:
        if len(row) != width:
            odd_rows += 1
            if odd_rows > _MOST_ODD_ROWS:
                return
            continue
        cells = (text[start:end] for start, end in row)
        if odd_rows and any(_HEADING.fullmatch(cell) and is_label(cell) for cell in cells):
            return
        odd_rows = 0
        yield row
        scan.read_until["table"] = row[-1][1]


def _filled(row: Row) -> Row:
    """Markdown's outer bars leave an empty cell on each side."""
    return row[1:-1] if len(row) == 4 and all(start == end for start, end in (row[0], row[-1])) else row


def _is_pair(text: bytes, row: Row, is_label: Callable[[bytes], object]) -> bool:
    """`label | value`, as in a table that has a row for each field."""
    if len(cells := _filled(row)) != 2 or b"|" not in text[cells[0][1] : cells[1][0]]:
        return False
    key, value = (text[start:end] for start, end in cells)
    return bool(_HEADING.fullmatch(key) and is_label(key) and not _is_heading_too(value, is_label))


def _is_heading_too(cell: bytes, is_label: Callable[[bytes], object]) -> bool:
    return bool(_WORDS_ONLY.fullmatch(cell) and is_label(cell))


def _has_row_above(text: bytes, row: Row) -> bool:
    """Then this row is no header."""
    *earlier, own = text[max(0, row[0][0] - LONGEST_HEADER) : row[-1][1]].rsplit(b"\n", 2)
    return bool(earlier) and (earlier[-1].count(b"|") == own.count(b"|") or b"-[ RECORD" in earlier[-1])


def _pairs(text: bytes, rows: Iterator[Row]) -> Record:
    pairs = ((text[slice(*cells[0])], cells[1]) for cells in map(_filled, rows) if len(cells) == 2)
    return [(key, cell) for key, cell in pairs if _HEADING.fullmatch(key)]


def _read_records(scan: Scan, records: Iterable[Record], labelled: Sweep) -> None:
    objects = bytearray()
    starts, cells = [], []
    for record in records:
        objects += b"{"
        for heading, cell in record:
            objects += b'"%s":"' % heading.strip(b"*")
            starts.append(len(objects))
            cells.append(cell)
            objects += scan.text[slice(*cell)].translate(_UNQUOTE) + b'",'
        objects += b"}\n"
    rewritten = Scan(bytes(objects))
    labelled.run(rewritten)
    for start, end, kind, _ in rewritten.spans:
        index = bisect_right(starts, start) - 1
        shift = cells[index][0] - starts[index]
        if index >= 0 and end + shift <= cells[index][1]:
            scan.spans.append((start + shift, end + shift, kind, start + shift))
