"""Tables, where a column's heading labels the cells below it, or a row's first cell labels its second."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from hopchain_gateway.redaction.detectors.table_layout import IsLabel, Layout, layout_of, without_edges
from hopchain_gateway.redaction.detectors.table_rows import Row, rows_from
from hopchain_gateway.redaction.sweep import Detector, Scan, Sweep

Record = list[tuple[bytes, tuple[int, int]]]
"""Cells, each with its heading."""


_MOST_ODD_ROWS = 3
_UNQUOTE = bytes.maketrans(b'"\\', b"'/")
_ROWS_TO_JUDGE_BY = 8
_ENDS_ARRAY = re.compile(rb'\\*+"?\s*\]')
_NO_VALUE = re.compile(rb"(?i)values?|\xe5\x80\xbc")
_HEADING = re.compile(rb"(?:[\w .#/'*\x80-\xff-]|\([^()]{0,40}\)){0,60}")
# In JSON, a value such as "phone" has a comma after it too, but then a key.
_NO_KEY_NEXT = r'\s*(?:[^\s\\"]|\\*"[^"]*"[^:])'
_REST_OF_HEADING = (
    r"(?i:[ _-]?(?:number|num|no\.?|#|\d)|号码|號碼|号|號|字號|码|碼)?"
    rf'(?:[\\"`* ]*(?:[;|\t\r\n]|  \w|,{_NO_KEY_NEXT}|"\]|\)\s*(?i:values|from stdin))'
    r'|:\** *\||\\*",\s*\\*"(?:data_?)?[Tt]ype\\*":)'
)


def table_detector(labels: Sequence[str], labelled: Sweep) -> Detector:
    """Rewrites each row as an object, so that `labelled` judges a cell exactly as it would a field."""
    label = f"(?:{'|'.join(labels)})"
    is_label, is_whole_label = re.compile(label.encode()).search, re.compile(label.encode()).fullmatch
    ends_in_label = re.compile(f"{label}[*:]*$".encode()).search

    def read(scan: Scan, position: int) -> int:
        if position < scan.read_until.get("table", 0):
            return 0
        rows = rows_from(scan, position)
        if len(header := next(rows, [])) < 2:
            return 0
        text, body = scan.text, _body(scan.text, rows, len(header), is_label)
        first_rows = list(islice(body, _ROWS_TO_JUDGE_BY))
        layout = layout_of(text, header, first_rows, ends_in_label)
        headings = [text[start:end] for start, end in header]
        if not all(map(_HEADING.fullmatch, headings)):
            layout &= ~Layout.ABOVE
        if not layout:
            return 0
        table: Iterable[Row] = _noted_as_read(scan, chain(first_rows, body))
        if Layout.BESIDE in layout:
            table = list(table)
        if Layout.ABOVE in layout:
            columns = [(index, name) for index, name in enumerate(headings) if is_label(name)]
            records = ([(name, row[index]) for index, name in columns if index < len(row)] for row in table)
            _read_records(scan, records, labelled)
        if Layout.BESIDE in layout:
            has_two_headings = is_whole_label(text[slice(*without_edges(header)[1])])
            _read_records(scan, [_pairs(text, table if has_two_headings else [header, *table])], labelled)
        return 0

    return Detector(label + _REST_OF_HEADING, read)


def _body(text: bytes, rows: Iterator[Row], width: int, is_label: IsLabel) -> Iterator[Row]:
    """A few blank or ragged rows do not end a table, unless another header follows them."""
    odd_rows = 0
    for row in rows:
        # A spreadsheet's API leaves out the empty cells at the end of a row.
        if len(row) > width or (len(row) < width and not _ENDS_ARRAY.match(text, row[-1][1])):
            odd_rows += 1
            if odd_rows > _MOST_ODD_ROWS:
                return
            continue
        cells = (text[start:end] for start, end in row)
        if odd_rows and any(_HEADING.fullmatch(cell) and is_label(cell) for cell in cells):
            return
        odd_rows = 0
        yield row


def _noted_as_read(scan: Scan, rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        scan.read_until["table"] = row[-1][1]
        yield row


def _pairs(text: bytes, rows: Iterable[Row]) -> Record:
    pairs = [
        (text[slice(*cells[0])].strip(b"*:"), cells[1])
        for cells in map(without_edges, rows)
        if len(cells) == 2
    ]
    return [pair for pair in pairs if _HEADING.fullmatch(pair[0]) and not _NO_VALUE.fullmatch(text, *pair[1])]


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
