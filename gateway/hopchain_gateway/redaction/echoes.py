"""Finds values that are already known wherever else they stand."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial

from hopchain_gateway.redaction.automata import literal_searcher
from hopchain_gateway.redaction.sweep import Span, Unmaskable

_SHORTEST = 3
# Up to this many bytes compared, looking for each value in turn is quicker than compiling a search.
_MOST_BYTES_ONE_BY_ONE = 1 << 20
_MOST_PREFIXES = 5000
# Values of many lengths that all start alike would cost more than linear time. Effort counts bytes compared.
_EFFORT_OF_LOOKUP = 100
_MOST_EFFORT_PER_BYTE = 4000
# Where the password is "password", the key must keep its name, or the result no longer fits its schema.
_KEY = re.compile(rb'"[a-z_]+\\*":')
_JSON_SYNTAX = re.compile(rb"(?!\d+(?::\d+)+\Z)(?=[^\[\]{},:]*+.)(?:[\s\[\]{},:\d.eE+-]++|true|false|null)*+")


def find_echoes(texts: Sequence[bytes], kinds: Mapping[bytes, str]) -> list[list[Span]]:
    """`kinds` gives the kind of each known value."""
    size = sum(map(len, texts))
    is_small = len(kinds) < 3 or len(kinds) * size <= _MOST_BYTES_ONE_BY_ONE
    occurrences = partial(_one_by_one, kinds) if is_small else _ByPrefix(kinds, size).occurrences
    return [[(start, end, kinds[text[start:end]], 0) for start, end in occurrences(text)] for text in texts]


def _one_by_one(values: Iterable[bytes], text: bytes) -> Iterator[tuple[int, int]]:
    for value in values:
        start = text.find(value)
        while start >= 0:
            end = start + len(value)
            if _is_edge(text, start) and _ends_value(text, start, end):
                yield start, end
            start = text.find(value, end)


class _ByPrefix:
    """One pass however many values there are, so that a list of customers costs linear time."""

    def __init__(self, values: Collection[bytes], size: int) -> None:
        self._values = values
        self._effort_left = size * _MOST_EFFORT_PER_BYTE
        for prefix_size in (8, 5, 3, 2):
            lengths: dict[bytes, set[int]] = {}
            for value in values:
                lengths.setdefault(value[:prefix_size], set()).add(len(value))
            if len(lengths) <= _MOST_PREFIXES:
                break
        self._lengths = {prefix: sorted(each, reverse=True) for prefix, each in lengths.items()}
        self._search = literal_searcher(sorted(lengths))
        self._prefix_sizes = {len(prefix) for prefix in lengths}

    def occurrences(self, text: bytes) -> Iterator[tuple[int, int]]:
        start = -1
        while (start := self._search(text, start + 1, len(text))[0][0]) >= 0:
            if _is_edge(text, start):
                for size in self._prefix_sizes:
                    if end := self._longest(text, start, self._lengths.get(text[start : start + size], ())):
                        yield start, end

    def _longest(self, text: bytes, start: int, lengths: Iterable[int]) -> int:
        for length in lengths:
            candidate = text[start : start + length]
            self._effort_left -= _EFFORT_OF_LOOKUP + len(candidate)
            if self._effort_left < 0:
                raise Unmaskable("the text repeats the start of too many similar values")
            if candidate in self._values and _ends_value(text, start, end := start + len(candidate)):
                return end
        return 0


def is_distinctive(value: bytes) -> bool:
    """Whether a value is unlikely to stand elsewhere by chance, as "Li", 王, 123 or "1, 2" would."""
    if value.isdigit():
        return len(value) >= 5
    if _JSON_SYNTAX.fullmatch(value):
        return False
    return len(value) > _SHORTEST or (len(value) == _SHORTEST and value.isascii())


def _is_edge(text: bytes, offset: int) -> bool:
    return not (0 < offset < len(text) and text[offset - 1 : offset + 1].isalnum())


def _ends_value(text: bytes, start: int, end: int) -> bool:
    return _is_edge(text, end) and not _KEY.match(text, start - 1)
