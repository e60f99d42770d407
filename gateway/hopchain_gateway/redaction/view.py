"""Text as a reader would see it, with escapes undone, and the way back to where each part really stands."""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

_SHORT_ESCAPES = dict(zip(b"nrtbf/", (b"\n", b"\r", b"\t", b" ", b" ", b"/"), strict=True))
_BACKSLASH, _PERCENT_SIGN, _AMPERSAND, _LESS_THAN, _ESCAPE = b"\\%&<\x1b"
_SURROGATES = re.compile("[\ud800-\udfff]")


class _Encoding(NamedTuple):
    """One way of writing characters. A match holds units of equal width, at most 64 of them."""

    pattern: re.Pattern[bytes]
    decode: Callable[[bytes], bytes]
    unit_is_byte: bool = False


def _decode_backslashes(run: bytes) -> bytes:
    escape = run.lstrip(b"\\")
    if len(escape) == 1:
        return _SHORT_ESCAPES[escape[0]]
    units = escape.replace(b"\\", b"").replace(b"u", b"\\u").replace(b"x", b"\\x")
    return _SURROGATES.sub("\ufffd", units.decode("unicode_escape")).encode()


def _decode_typography(run: bytes) -> bytes:
    text = run.decode()
    category = unicodedata.category(text[0])
    if category == "Cf":
        return b""
    if text == "\u2502":  # The bar between the cells of a drawn table.
        return b"|"
    if (category == "Pd" and len(text) == 1) or text == "\u2212":
        return b"-"
    return unicodedata.normalize("NFKC", text).encode()


def _decode_tags(run: bytes) -> bytes:
    if b"<tr" in run or b"</tr" in run or run.startswith(b"</dd"):
        return b"\n"
    return b"\t" if run.lstrip(b"</").startswith((b"t", b"d")) else b" "


# Any number of backslashes is one escape, since each level of JSON inside a string doubles them.
_BACKSLASHES = _Encoding(
    re.compile(
        rb"\\(?<!\\\\)(\\*+)(?:[nrtbf/]|u[0-9a-fA-F]{4}(?:\\\1u[0-9a-fA-F]{4}){0,63}|x[0-7][0-9a-fA-F])"
    ),
    _decode_backslashes,
)
# No encoder escapes a lone letter or digit, so the `%41` of `LIKE '%4111…'` is left alone.
_PERCENT = _Encoding(
    re.compile(rb"%(?i:[0-9a-f]{2}(?:%[0-9a-f]{2}){1,63}|[02][0-9a-f]|[357][b-f]|3a|[46]0)"),
    lambda run: bytes.fromhex(run.replace(b"%", b"").decode()),
    unit_is_byte=True,
)
_ENTITIES = _Encoding(
    re.compile(rb"&(?:#\d{2,6}|#[xX][0-9a-fA-F]{2,5}|quot|apos|nbsp|commat|lt|gt);"),
    lambda entity: html.unescape(entity.decode()).encode(),
)
_COLOURS = _Encoding(re.compile(rb"\x1b\[[\d;]{0,20}m"), lambda _: b" ")
# Only tags that say nothing are read through: a class such as "phone" is a label. A table's tags become TSV.
_LABEL_CLASS = (
    rb"[\w -]{0,120}?(?i:name|phone|tel|mobile|fax|card|ssn|dob|birth|addr|street|zip|pass|secret|token|key)"
)
_STYLING = (
    rb"""(?: (?:class|style|scope|align|width|colspan)=\\*+["'](?!%s)\w[\w :;#%%.-]{0,120}+\\*+["']){0,4}+>"""
    % _LABEL_CLASS
)
_TABLE_TAG = rb"</?(?:t[dhr]|thead|tbody|table|d[dt])" + _STYLING
_HTML = _Encoding(
    re.compile(
        _TABLE_TAG + rb"(?:\s{0,80}+" + _TABLE_TAG + rb"){0,8}|</?(?:b|strong|em|span|label|code)" + _STYLING
    ),
    _decode_tags,
)
# Full-width forms, other than the punctuation of ordinary Chinese prose; then spaces, dashes and invisibles.
_FULL_WIDTH = rb"(?:\xbc[\x83-\x8b\x8d-\x99\x9c-\x9e\xa0-\xbf]|\xbd[\x80-\x9e])"
_TYPOGRAPHY_STARTS = b"\xef\xe3\xe2\xc2"
_TYPOGRAPHY = _Encoding(
    re.compile(
        rb"\xef" + _FULL_WIDTH + rb"(?:(?:\xef\xbc\x9a){0,2}\xef" + _FULL_WIDTH + rb"){0,63}"
        rb"|\xe3\x80\x80|\xe2\x80[\x80-\x93\xaa-\xaf]|\xe2\x88\x92|\xe2\x81\xa0|\xc2[\xa0\xad]|\xef\xbb\xbf"
        rb"|\xe2\x94\x82"
    ),
    _decode_typography,
)


class _Layer(NamedTuple):
    """The runs that one decoding replaced: where each stood, what it became, and where that now starts."""

    sources: list[tuple[int, int]]
    decoded: list[bytes]
    starts: list[int]
    unit_is_byte: bool

    def source_offset(self, offset: int) -> int:
        index = bisect_right(self.starts, offset) - 1
        if index < 0:
            return offset
        (source_start, source_end), decoded = self.sources[index], self.decoded[index]
        inside = offset - self.starts[index]
        if inside >= len(decoded):
            return source_end + inside - len(decoded)
        if self.unit_is_byte:
            before, units = inside, len(decoded)
        else:
            before, units = len(decoded[:inside].decode(errors="ignore")), len(decoded.decode())
        return source_start + before * (source_end - source_start) // units


class View:
    """`text` is what detectors read; `source` is what was written. Both are UTF-8."""

    __slots__ = ("layers", "source", "text")

    def __init__(self, source: bytes) -> None:
        self.source = self.text = source
        self.layers: list[_Layer] = []
        # Looking for one byte is many times quicker than running a pattern.
        if _BACKSLASH in source:
            self._undo(_BACKSLASHES)
        if _PERCENT_SIGN in self.text and self._undo(_PERCENT):
            if _PERCENT_SIGN in self.text:
                self._undo(_PERCENT)  # A URL inside a URL is encoded twice.
            if _BACKSLASH in self.text:
                self._undo(_BACKSLASHES)
        if _AMPERSAND in self.text:
            self._undo(_ENTITIES)
        if _LESS_THAN in self.text:
            self._undo(_HTML)
        if _ESCAPE in self.text:
            self._undo(_COLOURS)
        if not self.text.isascii() and any(map(self.text.__contains__, _TYPOGRAPHY_STARTS)):
            self._undo(_TYPOGRAPHY)

    def source_offset(self, offset: int) -> int:
        """Where an offset of `text` lies in `source`. It never falls inside an escape."""
        for layer in reversed(self.layers):
            offset = layer.source_offset(offset)
        return offset

    def _undo(self, encoding: _Encoding) -> bool:
        text = self.text
        sources: list[tuple[int, int]] = []
        parts: list[bytes] = []
        starts: list[int] = []
        known: dict[bytes, bytes] = {}
        position = shrunk = 0
        for match in encoding.pattern.finditer(text):
            start, end = source = match.span()
            if (decoded := known.get(run := match[0])) is None:
                # A decoded quote must not pass for one that ends a JSON string, nor a backslash escape one.
                decoded = encoding.decode(run).replace(b'"', b"'")
                if not decoded.endswith(b"\\"):
                    known[run] = decoded
                elif not text[end : end + 1].isalnum():
                    decoded = decoded[:-1] + b"/"
            sources.append(source)
            starts.append(start - shrunk)
            parts += (text[position:start], decoded)
            shrunk += end - start - len(decoded)
            position = end
        if not parts:
            return False
        self.layers.append(_Layer(sources, parts[1::2], starts, encoding.unit_is_byte))
        parts.append(text[position:])
        self.text = b"".join(parts)
        return True
