"""JSON in and out, such that large integers and decimals survive exactly."""

import re
from decimal import Decimal, InvalidOperation
from typing import Any

import msgspec

MAX_DEPTH = 200

_TOO_DEEP = f"JSON is nested more than {MAX_DEPTH} levels deep"
_CONTAINERS = frozenset((list, dict))
_ESCAPE_OR_HALF_PAIR = re.compile(rb"(?i)\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f][0-9a-f]{2}))")


class MalformedJson(ValueError):
    """The bytes are not JSON within the limits. The message never quotes them."""


class _SpelledDecimal(Decimal):
    """A number that `Decimal` would write another way, such as 1e5 or 0.0000001."""

    literal: str


def _read_decimal(literal: str) -> Decimal:
    number = Decimal(literal)
    if str(number) == literal:
        return number
    spelled = _SpelledDecimal(literal)
    spelled.literal = literal
    return spelled


def _write_spelled(value: object) -> msgspec.Raw:
    if not isinstance(value, _SpelledDecimal):
        raise TypeError(f"{type(value).__name__} is not a JSON value")
    return msgspec.Raw(value.literal)


_decoder = msgspec.json.Decoder(float_hook=_read_decimal)
decode_trusted = _decoder.decode
"""Parse what `encode` wrote, without checking the limits again."""

encode = msgspec.json.Encoder(decimal_format="number", enc_hook=_write_spelled).encode
"""Write a parsed value as compact UTF-8 JSON."""


def decode(data: bytes) -> Any:
    """Parse JSON. Integers become `int` and other numbers `Decimal`; of two equal keys the last counts."""
    try:
        value = _parse(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeDecodeError) else str(error)
        raise MalformedJson(f"invalid JSON: {cause}") from None
    except InvalidOperation:
        raise MalformedJson("invalid JSON: a number's exponent is out of range") from None
    except RecursionError:
        raise MalformedJson(_TOO_DEEP) from None
    if len(data) > 2 * MAX_DEPTH and _is_too_deep(value):
        raise MalformedJson(_TOO_DEEP)
    return value


def _parse(data: bytes) -> Any:
    try:
        return _decoder.decode(data)
    except msgspec.DecodeError:
        # JavaScript writes half a surrogate pair when it cuts a string inside an emoji. UTF-8 has no such
        # character, and refusing it would lose the whole result.
        if b"\\ud" not in data and b"\\uD" not in data:
            raise
    return _decoder.decode(
        _ESCAPE_OR_HALF_PAIR.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], data)
    )


def _is_too_deep(value: object) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            inner
            for container in level
            for inner in (container.values() if type(container) is dict else container)
            if type(inner) in _CONTAINERS
        ]
        if not level:
            return False
    return True
