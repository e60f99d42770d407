"""Numbers that fail every check, but that a sentence would not hold in that form for any other reason."""

import re

from hopchain_gateway.redaction.detectors.setting import Setting, setting_of
from hopchain_gateway.redaction.placeholders import PLACEHOLDER
from hopchain_gateway.redaction.sweep import Detector, Scan

_NUMBER = re.compile(rb"\d(?:[-. ]?\d){6,18}")
_JOINED = re.compile(rb"[\w@%]|[-.,:/ ]\d")
_ROUND = re.compile(rb"\d\d0-\d\d00|\d+-\d000|\d+-(?:19|20)\d\d|(?:256|512)-\d+")  # A range, or a year.
_CARD_IN_FOURS = re.compile(rb"[1-9]\d{3}(?:[- ]\d{4}){2}[- ]\d")
_PAYMENT_TALK = re.compile(
    (
        r"(?i)(?<![a-z])(?:card|credit|debit|cvv|cvc|ccv|charge|refund|pay(?!load)|paid|purchas|bill(?:ed|ing)"
        r"|fees?\b|expens|fraud|bank|financ|issue[dr]|exp(?:ir|\b)|maestro|visa|mastercard|amex|jcb|diners|tarjeta|cart[ea])"
        r"|karte|卡|账|帳|银行|銀行|支付|付款|扣款|退款|(?<![a-z])(?:use|using|via|utili[sz]e) (?=\d{16})"
    ).encode()
)
_TALK_REACH = 100
_STRING_EDGE = re.compile(rb'["\n\0]|' + PLACEHOLDER.pattern)


def _alone_in_prose(text: bytes, position: int) -> re.Match[bytes] | None:
    number = _NUMBER.search(text, position + 1, position + 60)
    if not number or _JOINED.match(text, number.end()):
        return None
    return number if setting_of(text, *number.span()) is Setting.PROSE else None


def _read_mistyped_card(scan: Scan, position: int) -> int:
    """It still gives most of a real one away."""
    text = scan.text
    if number := _alone_in_prose(text, position):
        start, end = number.span()
        before = _STRING_EDGE.split(text[max(0, start - _TALK_REACH) : start])[-1]
        after = _STRING_EDGE.split(text[end : end + _TALK_REACH], maxsplit=1)[0]
        if _PAYMENT_TALK.search(before + number[0] + after):
            scan.spans.append((start, end, "card", end))
    return 0


def _read_own_number(scan: Scan, position: int) -> int:
    """What someone calls theirs, as in "quote your 484742703", identifies them."""
    if number := _alone_in_prose(scan.text, position):
        scan.spans.append((*number.span(), "card" if len(number[0]) > 13 else "national_id", number.start()))
    return 0


def _read_phone(scan: Scan, position: int) -> int:
    number = _alone_in_prose(scan.text, position)
    if number and not _ROUND.fullmatch(number[0]) and not _CARD_IN_FOURS.match(number[0]):
        scan.spans.append((*number.span(), "phone", number.start()))
    return 0


DETECTORS = (
    Detector(r"(?:[a-z] \(?|\w[,.?!] | - |[^\x00-\x7f])(?:\d{16}|62\d{17})\b", _read_mistyped_card),
    Detector(r"\b(?:[Yy]our|[Mm]y|[Hh]is|[Hh]er) \d{9}", _read_own_number),
    # A local North American number, and three groups where one is reached.
    Detector(
        r"\b(?:at|on|is|[Ii]t(?:'|’)s|try|now|still) [2-9]\d\d-\d{4}\b"
        r"|\b(?:at|on|to|via|try|with) \d{3,4}[-. ]\d{3,4}[-. ]\d{4}\b",
        _read_phone,
    ),
)
