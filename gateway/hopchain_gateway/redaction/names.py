"""Names in running prose, found by a BERT model. Needs the `names` extra."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from hopchain_gateway.redaction.sweep import Unmaskable

if TYPE_CHECKING:
    from hopchain_gateway.redaction.bert import TokenClassifier

MOST_PROSE_BYTES = 32 * 1024
"""The model reads slowly, so more than this in one message is refused rather than left to run for minutes."""

# Runs of words between JSON's punctuation. One without a capital or a non-ASCII letter holds no name.
_PASSAGE = re.compile(rb'[^"\\{}\[\]\n]+')
_MAY_HOLD_NAME = re.compile(rb"\b[A-Z][a-z]|\b[A-Z]{2,} [A-Z]{2,}\b|[\xc3-\xed]")
_BETWEEN = " . "
_INVALID_BYTE = re.compile("[\udc80-\udcff]")


class NamesModel:
    """Loads on first use. Use it from one thread."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._classifier: TokenClassifier | None = None

    def find(self, texts: Sequence[bytes]) -> list[list[tuple[int, int]]]:
        """The names in each text of a message. A passage that is repeated is read once."""
        places: dict[bytes, list[tuple[int, int]]] = {}
        for index, text in enumerate(texts):
            for match in _PASSAGE.finditer(text):
                if _MAY_HOLD_NAME.search(match[0]):
                    places.setdefault(match[0], []).append((index, match.start()))
        if sum(map(len, places)) > MOST_PROSE_BYTES:
            raise Unmaskable(f"the names model reads at most {MOST_PROSE_BYTES // 1024} KB of prose")
        found: list[list[tuple[int, int]]] = [[] for _ in texts]
        for passage, start, end in self._read(list(places)):
            for index, offset in places[passage]:
                found[index].append((offset + start, offset + end))
        return found

    def _read(self, passages: list[bytes]) -> Iterator[tuple[bytes, int, int]]:
        """Reads short passages together, since a run of the model costs much however little it is given."""
        if not passages:
            return
        texts = [_INVALID_BYTE.sub("?", passage.decode(errors="surrogateescape")) for passage in passages]
        starts = list(accumulate((len(text) + len(_BETWEEN) for text in texts), initial=0))
        for start, end in self._load().people(_BETWEEN.join(texts)):
            for index in range(bisect_right(starts, start) - 1, bisect_left(starts, end)):
                offsets = (max(0, offset - starts[index]) for offset in (start, end))
                first, last = (len(texts[index][:offset].encode()) for offset in offsets)
                if first < last:
                    yield passages[index], first, last

    def _load(self) -> "TokenClassifier":
        if self._classifier is None:
            try:
                from hopchain_gateway.redaction.bert import TokenClassifier

                self._classifier = TokenClassifier(self._source)
            except ImportError:
                raise Unmaskable("install Hopchain with its `names` extra") from None
            except Exception as error:
                cause = f"{type(error).__name__}; it must be a BERT token classifier in safetensors"
                raise Unmaskable(f"cannot load the model {self._source!r} ({cause})") from error
        return self._classifier
