"""Puts placeholders into a text such that any JSON in it, at any level of escaping, stays valid."""

import re
from collections.abc import Callable, Iterator, Sequence

from hopchain_gateway.redaction.sweep import Span
from hopchain_gateway.redaction.view import View

StandIn = Callable[[str, bytes], bytes]
"""Gives the placeholder for a kind and a value."""

_NUMBER_CHARACTERS = b"0123456789.eE+-"
_QUOTATION_MARK = ord('"')
_NUMBER = re.compile(rb"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
_AFTER_NUMBER = re.compile(rb"[\d.eE+-]*+(?=(?:\s|\\+[nrt])*+[,}\]])")
_BEFORE_NUMBER_REVERSED = re.compile(rb'(?:\s|[nrt]\\+)*+(?:(?P<in_array>[\[,])|:\s*["])')
_QUOTE = re.compile(rb'"|\\(?<!\\\\)\\*+"')
_OPENS_JSON = re.compile(
    rb'\s*(?:\{\s*\\*["n]|\[\s*(?:[\[{"\\]|(?:true|false|null|-?\d[\d.eE+-]*+)\s*[,\]\\]))'
)
_JSON_TOKEN = re.compile(rb'"((?:[^"\\]++|\\.)*+)"|(-?\d[\d.eE+-]*+)', re.DOTALL)


def splice(view: View, spans: Sequence[Span], stand_in: StandIn) -> bytes:
    """The view's source with each span replaced. A masked JSON number becomes a string."""
    source, text, position = view.source, view.text, 0
    if not spans:
        return source
    parts: list[bytes] = []
    strings = None
    for start, end, kind, _ in spans:
        placeholder = stand_in(kind, text[start:end])
        if view.layers:
            start, end = view.source_offset(start), view.source_offset(end)
        may_be_number = source[end - 1] in _NUMBER_CHARACTERS and source[start - 1] != _QUOTATION_MARK
        if may_be_number and (number := _json_number(source, start, end)):
            strings = strings or _OpenStrings(source)
            if (quote := strings.quote_for(number[0], number[2])) is not None:
                start, end, placeholder = number[0], number[1], quote + placeholder + quote
        if start >= position:
            parts += (source[position:start], placeholder)
        if end > position:
            position = end
    parts.append(source[position:])
    return b"".join(parts)


def _json_number(source: bytes, start: int, end: int) -> tuple[int, int, bool] | None:
    """The whole number around a span, if it stands as a JSON value would, and whether in an array."""
    after = _AFTER_NUMBER.match(source, end, end + 4096)
    if not after:
        return None
    before = source[max(0, start - 400) : start]
    rest = before.rstrip(_NUMBER_CHARACTERS)
    start -= len(before) - len(rest)
    opener = _BEFORE_NUMBER_REVERSED.match(rest[::-1])
    if not opener or not _NUMBER.fullmatch(source, start, after.end()):
        return None
    return start, after.end(), opener["in_array"] is not None


class _OpenStrings:
    """Follows quotes through a text, to tell how deep in strings each of some rising offsets lies."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._position = self._line_start = 0
        self._starts: list[int] = []

    def quote_for(self, start: int, is_in_array: bool) -> bytes | None:
        """The quote that would open a string here, or None if no JSON surrounds this place."""
        self._advance(start)
        containers = self._starts[-1:] or (0, self._line_start)
        if is_in_array and not any(_OPENS_JSON.match(self._source, place) for place in containers):
            return None
        if not is_in_array and self._starts and self._source[self._starts[-1] : start].strip() == b":":
            return None
        return b"\\" * ((1 << len(self._starts)) - 1) + b'"'

    def _advance(self, offset: int) -> None:
        # No JSON string holds a line break, so only the current line matters.
        if (line_break := self._source.rfind(b"\n", self._position, offset)) >= 0:
            self._position = self._line_start = line_break + 1
            self._starts.clear()
        for quote in _QUOTE.finditer(self._source, self._position, offset):
            length = quote.end() - quote.start()
            depth = (length & -length).bit_length() - 1  # 0, 1, 3 or 7 backslashes: depth 0, 1, 2 or 3
            if depth < len(self._starts):
                del self._starts[depth:]
            elif depth == len(self._starts):
                self._starts.append(quote.end())
        self._position = max(self._position, offset)


def within_json_values(view: View, spans: Sequence[Span]) -> Iterator[Span]:
    """Cuts spans down to the strings and numbers of a JSON text, for patterns that know nothing of JSON."""
    tokens = (token.span(token.lastindex or 0) for token in _JSON_TOKEN.finditer(view.text))
    token = next(tokens, None)
    for start, end, kind, label_end in spans:
        while token and token[0] < end:
            if max(start, token[0]) < min(end, token[1]):
                yield *_whole_escapes(view.text, max(start, token[0]), min(end, token[1])), kind, label_end
            if token[1] > end:
                break
            token = next(tokens, None)


def _whole_escapes(text: bytes, start: int, end: int) -> tuple[int, int]:
    return start - _splits_escape(text, start), end + _splits_escape(text, end)


def _splits_escape(text: bytes, offset: int) -> bool:
    first = offset
    while text[first - 1] == ord("\\"):
        first -= 1
    return (offset - first) % 2 == 1
