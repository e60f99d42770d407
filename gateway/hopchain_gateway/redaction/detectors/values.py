"""The value that follows a field's name, in JSON at any level of escaping, YAML, XML, logs or prose."""

import re
from collections.abc import Iterator

import msgspec

from hopchain_gateway.redaction.sweep import Scan

_QUOTE = r"""\\*["']"""
_VALUE = "(?:Parameter)?[Vv]alue"
_TYPES = (b"stringValue", b"S", b"N", b"M", b"L")
ASSIGNMENT = (
    # LDIF doubles the colon before base64.
    # The second form is {"name": "DB_PASSWORD", "value": ...}, its YAML, and an HTML form's field.
    rf"(?:(?:{_QUOTE}|\*\*|\]|\))? *(?:=>|:=|:: |[:=]|：)|(?:{_QUOTE})? *>|】"
    rf"|(?:{_QUOTE},)?\s+(?:{_QUOTE})?{_VALUE}(?:{_QUOTE})?:"
    rf"|{_QUOTE},{_QUOTE}{_VALUE}{_QUOTE}:|{_QUOTE} value="
    # An element with attributes, XML's <name> and <value>, and a field and its value as redis-cli lists them.
    rf"|(?: [\w:]+={_QUOTE}[\w:.-]*{_QUOTE})+>|</\w+>\s*<value>|{_QUOTE}\r?\n *\d*[02468]\) )(?:\*\*)?[ \t]*"
    # OpenTelemetry, Firestore and DynamoDB wrap each value in its type.
    rf"(?:\{{\s*{_QUOTE}(?:stringValue|S){_QUOTE}: ?)?"
)
OPENING = rf"(?:[\[{{]\s*)?(?:{_QUOTE})?"
"""What may stand between an assignment and the first letter of its value."""

_LONGEST_QUOTED = 1 << 16
_OPENING_QUOTE = re.compile(rb"""(\\*+)(["'])""")
_QUOTED_VALUE = re.compile(rb"[bfr]?" + _OPENING_QUOTE.pattern)  # Python prints bytes as b'...'.
_ENDS_A_STRING = re.compile(rb"\s*(?:[,:}\]]|$)")
_CONTAINER = re.compile(rb"""\[\s*[\\"'{\d-]|\{\s*[\\"']""")
_TOKEN = re.compile(rb"""[\[\]{}]|\\*+["']|-?\d[\d.eE+-]*+""")
_COLON = re.compile(rb"\s*:")
_NUMBER = re.compile(rb"-?\d[\d.eE+-]*+(?=\s*[,}\]])")
# XML's CDATA, and the indented lines of a YAML block.
_BLOCK = re.compile(
    rb'<!\[CDATA\[(?P<data>[^"\]]{1,4096}+)\]\]>'
    rb'|[|>][+-]?\r?\n( {1,80}+)(?P<lines>[^\n"]*+(?:\n\2[^\n"]*+){0,200}+)'
)
_REST_OF_LINE = re.compile(rb'[^\n\r"<]{0,240}[\x80-\xbf]{0,3}')  # It ends with a whole character.


class Value(msgspec.Struct, gc=False):
    start: int
    end: int
    is_delimited: bool
    """Otherwise it runs to the end of the line, and its own form must say where it stops."""
    key: bytes | None = None
    """Inside an object, the name of its own field."""


def read_values(scan: Scan, label: str, label_end: int, start: int) -> list[Value]:
    """The value at `start`; if it is an array or an object, every string and number in it."""
    text = scan.text
    if text.startswith((b'"""', b"'''"), start):
        start += 2
    if quote := _QUOTED_VALUE.match(text, start):
        # In "Enter password:", the quote after the colon opens nothing.
        if not text.startswith(quote[0], label_end) and _ENDS_A_STRING.match(text, quote.end()):
            return []
        if (end := _closing(text, quote)) is not None:
            return [Value(quote.end(), end, True)]
        start = quote.end()
    elif _CONTAINER.match(text, start):
        return [] if start < scan.read_until.get(label, 0) else list(_leaves(scan, label, start))
    elif _OPENING_QUOTE.match(text, label_end):
        number = _NUMBER.match(text, start)
        if number or text.startswith((b"null", b"true", b"false", b"[", b"{"), start):
            return [Value(start, number.end(), True)] if number else []
    if block := _BLOCK.match(text, start):
        start, end = block.span("data" if block["data"] else "lines")
        return [Value(start, start + len(text[start:end].rstrip(b"\\\r\n ")), True)]
    line = _REST_OF_LINE.match(text, start)
    assert line
    end = start + len(line[0].rstrip(b"\\ \t"))
    return [Value(start, end, text.startswith(b"</", line.end()))] if end > start else []


def _closing(text: bytes, opening: re.Match[bytes]) -> int | None:
    """Where a quoted value ends. Each level of JSON inside a string doubles the backslashes and adds one."""
    level, position = len(opening[1]), opening.end()
    while (found := text.find(opening[2], position, opening.end() + _LONGEST_QUOTED)) >= 0:
        backslashes = found - position - len(text[position:found].rstrip(b"\\"))
        if opening[2] == b"'" and (b'"' in text[position:found] or b"\n" in text[position:found]):
            return None
        if backslashes % (2 * level + 2) == level:
            return found - level
        if (backslashes + 1) % (level + 1):  # The string around this one ends first.
            return None
        position = found + 1
    return None


def _leaves(scan: Scan, label: str, position: int) -> Iterator[Value]:
    text, key = scan.text, None
    outer_keys: list[bytes | None] = []
    while token := _TOKEN.search(text, position):
        position = scan.read_until[label] = token.end()
        if token[0] in (b"[", b"{"):
            outer_keys.append(key)
        elif token[0] in (b"]", b"}"):
            key = outer_keys.pop()
            if not outer_keys:
                return
        elif quote := _OPENING_QUOTE.match(text, token.start()):
            # A bracket in prose may stand just before the end of the string that holds the prose.
            if _ENDS_A_STRING.match(text, quote.end()) or (end := _closing(text, quote)) is None:
                return
            position = end + len(quote[0])
            if _COLON.match(text, position):
                key, outer = text[quote.end() : end], outer_keys[-1]
                if key in _TYPES or (key == b"value" and outer is None):
                    key = outer
            else:
                yield Value(quote.end(), end, True, key)
        else:
            yield Value(*token.span(), True, key)
