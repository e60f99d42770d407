"""Patterns for labels, in any letter case or style."""

import re
from collections.abc import Collection


def label_pattern(long_words: str, short_words: str = "") -> str:
    """Both arguments are alternatives, where a space stands for a space, `_`, `-`, `.` or nothing.

    A long word counts at the end of any other (`homephone`). A short one must stand alone or start a hump
    (`homeTel`, but not `hotel`).
    """
    alternatives = [f"(?i:{_any_style(long_words)})"] if long_words else []
    if short_words:
        humps = "|".join(f"{word[0].upper()}(?i:{word[1:]})" for word in short_words.split("|"))
        alternatives += [rf"(?:\b|_)(?i:{_any_style(short_words)})", f"[a-z](?:{_any_style(humps)})"]
    return f"(?:{'|'.join(alternatives)})"


def not_after(endings: Collection[str], otherwise: str = "") -> str:
    """RE2 cannot look behind, so this takes in just enough to show that none of the endings comes before.

    `otherwise` holds more characters that may not come last, as a class would.
    """
    lasts = sorted({ending[-1] for ending in endings})
    alternatives = ["^", f"[^{otherwise}{''.join(map(re.escape, lasts))}]"]
    for last in lasts:
        if all(rests := [ending[:-1] for ending in endings if ending.endswith(last)]):
            alternatives.append(not_after(rests) + re.escape(last))
    return f"(?:{'|'.join(alternatives)})"


def _any_style(words: str) -> str:
    return words.replace(" ", r"[\x20_.-]?")
