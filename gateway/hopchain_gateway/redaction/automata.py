"""RE2, called through its binding.

The `re2` module's wrappers cost more per match than the match itself. They also keep recent patterns in a
cache, and some patterns here are made of personal values.
"""

from collections.abc import Callable, Sequence
from functools import partial

from re2 import _re2

Matcher = Callable[[bytes, int, int], list[tuple[int, int]]]
"""Takes a text, a start and an end. Its result's first item is the longest match's span, or (-1, -1)."""

# RE2 builds its automaton as texts need it, and slows down fortyfold if that outgrows a third of this bound.
# Varied logs, prose and code need about half of that third; `redaction_scaling` shows when they need more.
_MOST_BYTES = 256 << 20


def _options(encoding: object = _re2.RE2.Options.Encoding.UTF8) -> object:
    options = _re2.RE2.Options()
    options.encoding = encoding
    options.longest_match = True
    options.never_capture = True
    options.log_errors = False
    options.max_mem = _MOST_BYTES
    return options


def _matcher(pattern: bytes, options: object) -> Matcher:
    compiled = _re2.RE2(pattern, options)
    if not compiled.ok():
        raise ValueError("RE2 cannot compile a pattern")
    return partial(compiled.Match, _re2.RE2.Anchor.UNANCHORED)


def searcher(pattern: str) -> Matcher:
    return _matcher(pattern.encode(), _options())


def spotter(pattern: str) -> Callable[[bytes], bool]:
    """Whether a text holds a match. Python's `re` would try each of many alternatives at each place."""
    search = searcher(pattern)
    return lambda text: search(text, 0, len(text))[0][0] >= 0


def literal_searcher(literals: Sequence[bytes]) -> Matcher:
    pattern = b"|".join(map(_re2.RE2.QuoteMeta, literals))
    return _matcher(pattern, _options(_re2.RE2.Options.Encoding.LATIN1))


def classifier(patterns: Sequence[str]) -> Callable[[bytes], list[int]]:
    """Gives the indexes of the patterns that match at the start of a text."""
    together = _re2.Set(_re2.RE2.Anchor.ANCHOR_START, _options())
    if -1 in [together.Add(pattern.encode()) for pattern in patterns] or not together.Compile():
        raise ValueError("RE2 cannot compile a set of patterns")
    classify: Callable[[bytes], list[int]] = together.Match
    return classify
