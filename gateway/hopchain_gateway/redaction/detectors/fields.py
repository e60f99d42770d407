"""Values that a field's name or a label gives away."""

import re
from collections.abc import Callable

import msgspec

from hopchain_gateway.redaction.detectors.source_code import is_code
from hopchain_gateway.redaction.detectors.values import ASSIGNMENT, read_values
from hopchain_gateway.redaction.detectors.words import label_pattern
from hopchain_gateway.redaction.placeholders import PLACEHOLDER, is_within_placeholder
from hopchain_gateway.redaction.sweep import Detector, Scan

_NOTHING = re.compile(
    r"(?i)null|none|nil|n/?a|/n|unknown|undefined|true|false|string|redacted|无|無|未知|[\W_]*"
)
_END_OF_FIELD = re.compile(r"[,;|&\t，。；]| +[\w-]+[:=]")
_REST_OF_KEY = re.compile(rb"(?:[\w+/=-]|\.(?=\w))++")
_WORDS_OF_NAME = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\x00-\x7f]+")


class Field(msgspec.Struct, gc=False):
    value: str
    is_delimited: bool
    """Otherwise the value runs to the end of the line, and its own form must say where it stops."""
    key: bytes | None
    """If the label's value is an object, the name of this field in it."""
    text: bytes
    label_start: int
    value_end: int

    def follows(self, words: re.Pattern[bytes]) -> bool:
        """Whether a pattern that ends in `$` matches just before the label, in its line and string."""
        if self.text.endswith(b'"', 0, self.label_start):
            return False
        match = words.search(self.text, max(0, self.label_start - 20), self.label_start)
        return match is not None and match.end() == self.label_start


Measure = Callable[[Field], str]
"""Gives the part to mask, from the value's start: all of it, some or none."""


def field(kind: str, words: str, measure: Measure, begins: str = "", joiner: str = ASSIGNMENT) -> Detector:
    """`begins` is a cheap pattern for the start of a value, which keeps common labels from triggering."""
    written_label = f"{words}(?:__c)?"  # Salesforce ends the names of custom fields so.
    label = re.compile(f"({written_label})(?:{joiner})".encode())

    def read(scan: Scan, start: int) -> int:
        text = scan.text
        if not (labelled := label.match(text, start)):
            return 0
        label_end = read_until = labelled.end(1)
        if text.startswith(b"]", label_end) and is_within_placeholder(text, start, label_end):
            return 0
        for value in read_values(scan, words, label_end, labelled.end()):
            written = text[value.start : value.end].decode(errors="surrogateescape")
            part = measure(Field(written, value.is_delimited, value.key, text, start, value.end))
            if not part or (not value.is_delimited and is_code(written, text, start, value.start)):
                continue
            end = value.start + len(part.encode(errors="surrogateescape"))
            if not _NOTHING.fullmatch(part) and not PLACEHOLDER.search(text, value.start, end):
                if kind == "secret" and end == value.end and (rest := _REST_OF_KEY.match(text, end)):
                    end = rest.end()  # A key may be longer than the part of the line that was read.
                scan.spans.append((value.start, end, kind, label_end))
                # An address may hold a phone number, which has a scope of its own. A secret is opaque.
                if kind == "secret" and not text.startswith((b"[", b"{"), labelled.end()):
                    read_until = end
        return read_until

    return Detector(f"{written_label}(?:{joiner})(?:{begins})", read)


def custom_label(name: str) -> str:
    """The pattern for a field that a server's entry names."""
    words = _WORDS_OF_NAME.findall(name)
    return (r"\b" if words[0].isascii() else "") + label_pattern(" ".join(words))


def custom_field(name: str, kind: str) -> Detector:
    return field(kind, custom_label(name), _anything)


def _anything(found: Field) -> str:
    end = None if found.is_delimited else _END_OF_FIELD.search(found.value)
    return found.value[: end.start()] if end else found.value
