"""Values that stand in the same passage as a word for their kind, however the sentence is put."""

import re
from collections.abc import Iterator

from hopchain_gateway.redaction.detectors.number_shapes import SHORTEST
from hopchain_gateway.redaction.placeholders import PLACEHOLDER

_REACH = 140
_LONGEST_VALUE = 40
_LONGEST_LINK = 48
_SPEAKERS = "user|customer|client|caller|patient|visitor|human|用户|用戶|客户|客戶|客人|买家|買家|顾客|顧客"
_REPLY = f"(?i:{_SPEAKERS})(?:[:>]|：)".encode()
# The end of a JSON string, a cell or a line, unless the line asks for what the next one gives. A passage also
# ends at a placeholder: it may be shorter than its value, and would bring more within reach of a second pass.
_END = re.compile(
    rb'"\s*[,:}\]]|[|\t\0{}]|;\S|\w   |(?<![?:\s])(?<!\xef\xbc\x9a) *+[\r\n](?!\n?%s)|\n\s*\n|%s'
    % (_REPLY, PLACEHOLDER.pattern)
)
# Not within a word, a path, a time or an amount. The first test is the one that most places fail.
_STARTS_ALONE = (
    r"(?=[A-Z\d+(]|[a-z]{1,2}\d|民)(?<![A-Za-z0-9$@/=+])(?<![A-Za-z0-9][-._])(?<!\d[,:])(?<!£|¥)(?<!€)"
)
# A value's end, and then "... is my new", "... (", ". That was her" or "是我的".
_LINK_TO_LABEL = re.compile(
    (
        r"""([0-9][A-Z]{0,2}\)?)[\\"'`*]*(?: ?\(| - """
        r"|(?:[,.]| -)? (?i:is|was|as|being|which|that|this|it)(?:'s|’s)?(?: [A-Za-z'’-]+){0,4} "
        r"|(?:[, ]|，)?(?:这|這|那|就)*(?:是|为|為)[^\x00-\x7f]{0,21})(?:(?:my|his|her|your|their|the) )?$"
    ).encode()
)
_DIGIT = re.compile(rb"[0-9]")


def has_digits_near(text: bytes, position: int) -> bool:
    """Most passages have none, and this is far quicker than reading one."""
    lower = position - _LONGEST_LINK - _LONGEST_VALUE
    return _DIGIT.search(text, max(0, lower), position + _REACH + _LONGEST_VALUE) is not None


class Passages:
    def __init__(self, value: str) -> None:
        self._value = re.compile(f"{_STARTS_ALONE}(?:{value})".encode())
        self._last_value = re.compile(self._value.pattern + b"$")

    def after(self, text: bytes, label_end: int) -> Iterator[int]:
        """Where values start in the rest of a label's passage."""
        position = label_end
        for value in self._value.finditer(text, label_end, label_end + _REACH + _LONGEST_VALUE):
            if len(value[0]) < SHORTEST:
                continue
            if value.start() > label_end + _REACH or _END.search(text, position, value.start()):
                return
            position = value.start()
            yield position

    def before(self, text: bytes, label_start: int) -> tuple[int, int] | None:
        """The span of a value that the label explains afterwards."""
        link = _LINK_TO_LABEL.search(text, max(0, label_start - _LONGEST_LINK), label_start)
        if not link:
            return None
        value = self._last_value.search(text, max(0, link.end(1) - _LONGEST_VALUE), link.end(1))
        return value.span() if value else None
