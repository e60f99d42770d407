"""One pass over a text that calls each detector only where it may find something."""

import time
from collections.abc import Callable, Sequence
from itertools import count
from threading import current_thread, main_thread
from typing import NamedTuple

import msgspec

from hopchain_gateway.redaction.automata import classifier, searcher

Span = tuple[int, int, str, int]
"""Start, end, kind, and 0 if the value's own form gives it away wherever it stands.

Otherwise the value is looked for in the rest of the message, and the last item is the end of its label, or
any offset of the value but 0 if it has none.
"""

# RE2 lets go of the interpreter's lock too briefly for the event loop to take it, yet that restarts the wait
# after which the loop would demand it. So a thread that stops often must step aside now and then.
_STOPS_PER_TURN = 128
_stops = count()

_MOST_CONTEXT = 3
"""How far a trigger that takes in what precedes its value may start within the value before."""


class Unmaskable(Exception):
    """A text cannot be checked, and so must be withheld. The message never quotes it."""


class Scan(msgspec.Struct, gc=False):
    """One text being read, and what has been found in it."""

    text: bytes
    spans: list[Span] = []
    doubts: list[tuple[int, int]] = []
    """Numbers that pass their checks, but stand where an order id or an amount would."""
    read_until: dict[str, int] = {}
    """Detectors that look far ahead note how far, so that none reads the same stretch twice."""


class Detector(NamedTuple):
    """`trigger` is an RE2 pattern that ordinary text seldom matches.

    It must also match the piece that it found, cut out of the text: write `(?:^|\\b) ` rather than `\\b `.

    `read` looks closely at the place where it matched, adds to the scan's spans, and returns the offset up
    to which no other detector need look (0 for none).
    """

    trigger: str
    read: Callable[[Scan, int], int]
    takes_context: bool = False
    """Its trigger takes in a key before its value, and that key may be the value that was found last."""


class Sweep:
    """Detectors whose triggers are searched for together."""

    def __init__(self, detectors: Sequence[Detector], last: Callable[[Scan], None] | None = None) -> None:
        """`last` is a detector that needs no trigger."""
        self._last = last
        self._takes_context = [detector.takes_context for detector in detectors]
        triggers = [detector.trigger for detector in detectors]
        self._readers = [detector.read for detector in detectors]
        self._search = searcher("|".join(f"(?:{trigger})" for trigger in triggers))
        self._which = classifier(triggers)

    def run(self, scan: Scan) -> None:
        text, search = scan.text, self._search
        size, taken = len(text), 0
        start, end = search(text, 0, size)[0]
        while start >= 0:
            if not next(_stops) % _STOPS_PER_TURN and current_thread() is not main_thread():
                time.sleep(0)
            is_free = start >= taken
            # A candidate that fails its checksum must not hide one that overlaps it, so every trigger that
            # matches here gets its turn, and the search goes on from the next byte.
            for index in self._which(text[start : end + 1]):
                may_read = is_free or self._takes_context[index]
                if may_read and (read_until := self._readers[index](scan, start)) > taken:
                    taken = read_until
            position = taken - _MOST_CONTEXT
            start, end = search(text, position if position > start else start + 1, size)[0]
        if self._last:
            self._last(scan)
