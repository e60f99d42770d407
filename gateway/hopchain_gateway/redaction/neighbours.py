"""Whether a value hides another beside it: one with no edge to be found by, until the first is masked."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

from hopchain_gateway.redaction.sweep import Scan, Span

# Joined to other characters, or beside more digits: a weak form counts only where it stands alone.
_TOUCHES_BEFORE = re.compile(
    rb"(?<=\w)[\w+]|(?<=\w[-.@])[\w+]|(?<=\d[/:])[\dA-Z+]|(?:(?<=\d{4} )|(?<=\d{4}  ))\d"
)
_TOUCHES_AFTER = re.compile(
    rb"(?<=\w)(?:[-.]?[\w+]|@[\d+]|(?:  ?|[/:])(?!\d{4}-\d\d-|(?:\d{1,3}\.){3})\+?\d(?:[-. ]?\d){7})"
    rb"|(?<=\w[-.@])[\w+]"
)
_NEVER_TOUCHING = frozenset(b'"\\\n,=')
_MOST_PUNCTUATION = 4


def may_hide_more(scan: Scan, spans: Sequence[Span]) -> bool:
    text = scan.text
    for start, end, _, _ in spans:
        if text[start - 1] not in _NEVER_TOUCHING and _TOUCHES_BEFORE.match(text, start):
            return True
        if end < len(text) and text[end] not in _NEVER_TOUCHING and _TOUCHES_AFTER.match(text, end):
            return True
    return bool(scan.doubts) and _casts_doubt(spans, scan.doubts)


def _casts_doubt(spans: Sequence[Span], doubts: Iterable[tuple[int, int]]) -> bool:
    """A value may have passed for a number's label, as a password ending in "Key" does, or for more of it."""
    edges = sorted([span[1] for span in spans] + [span[0] for span in spans])
    return any(
        bisect_left(edges, start - _MOST_PUNCTUATION) < bisect_right(edges, end + 1) for start, end in doubts
    )


def blanked(text: bytes, spans: Iterable[Span]) -> bytes:
    blank = bytearray(text)
    for start, end, _, _ in spans:
        blank[start:end] = bytes(end - start)
    return bytes(blank)
