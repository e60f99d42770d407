"""Cards, phones and identity numbers that their own digits give away, with no label."""

import re
import string
from collections.abc import Iterator
from functools import partial

from hopchain_gateway.redaction.detectors import checksums
from hopchain_gateway.redaction.detectors.phones import (
    EXTENSION,
    Layout,
    NationalPlans,
    has_international_length,
)
from hopchain_gateway.redaction.detectors.setting import Setting, is_in_uuid, setting_of
from hopchain_gateway.redaction.detectors.words import not_after
from hopchain_gateway.redaction.sweep import Detector, Scan

# Visa, Mastercard, American Express, Diners, Discover, JCB, Mir, UnionPay, Elo and Maestro, as most are.
_MAJOR_CARDS = (
    r"4\d{15}|(?:5[1-5]\d|2[3-6]\d|22[02-9]|27[0-2])\d{13}|3[47]\d{13}|3(?:0[0-59]|[689]\d)\d{11}"
    r"|(?:6011|64[4-9]\d|65\d\d|35\d\d|5018|5020|5038|5893|6759|676[1-3]|636[23])\d{12}|62\d{14}(?:\d{3})?"
)
# Their other lengths and ranges, RuPay and Troy. Many other numbers start like these too.
_OTHER_CARDS = (
    r"4\d{12}(?:\d{5,6})?|(?:5[06-8]|6\d)\d{10,17}|0604\d{8}|(?:1800|2131)\d{11}|(?:3[05689]|22)\d{14,17}"
    r"|(?:8[12]\d\d|9792)\d{12}"
)
_CHINESE_ID = r"[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])\d{3}[\dXx]"

# Dates, times, epoch times and versions match none of these, so they cost nothing beyond the search.
_DISTINCTIVE = rf"(?:{_MAJOR_CARDS}|{_CHINESE_ID})(?:\b|[_x])"
_ORDINARY = rf"(?:[1-9]\d{{10}}|{_OTHER_CARDS})(?:\b|[_x])"
# RE2 cannot look behind, so a trigger takes in what comes before, to pass over fractions and fields' values.
_NOT_IN_FRACTION = r"(?:^|[^0-9A-Za-z.]|\D\.)"
_JOINERS = ('": ', '":', '":"', '": "', "=")
# Most long numbers in a log are ids or sizes. `setting_of` would let only a distinctive form count there, so
# the search passes over the others.
_ID_KEYS = ("Id", *(edge + word for edge in '_"' for word in ("id", "account", "bytes", "offset")))
_NOT_AN_ID = not_after(
    [key + joiner for key in _ID_KEYS for joiner in _JOINERS]
    + [last + joint for last in string.ascii_letters + string.digits for joint in "-_./"]
    + [last + ":" for last in (*string.digits, "iam:", "sts:")],
    otherwise="0-9A-Za-z",
)
_NOT_IN_FIELD = r"""(?:^"?|(?:^|\b):? |[^\w=/:." -]|[^\w:] |[^":= ] ?"|[^":]: |[^":\d]:|\D\.)"""
_NOT_IN_CODE = r"(?:^|[^\w.:-]|\W[.-]|\D:)"
# Chinese needs no space before a Latin word either.
_BEFORE_WORD = r"[^\x00-\x7f] ?\d{11,19}[A-Za-z]{2}"
_WORD_AFTER = re.compile(rb"(?![a-fA-F]+\b)[A-Za-z]{2,12}\b")
_CHINESE_BEFORE = re.compile(rb"(?<=[\x80-\xff])|(?<=[\x80-\xff] )")
# Any twelve digits may be an Aadhaar number, but only in prose.
_AADHAAR = rf"{_NOT_IN_FIELD}[2-9]\d{{11}}\b"
_BARE_TRIGGER = f"{_NOT_IN_FRACTION}{_DISTINCTIVE}|{_NOT_AN_ID}{_ORDINARY}|{_AADHAAR}|{_BEFORE_WORD}"
_NO_NUMBER_NEXT = r"(?: {0,2}(?:[^\d ]|$)|   )"
_GROUPED = (
    r"[2-9]\d{3}[-. +]{1,3}\d{4}[-. +]{1,3}\d{4}|\d{4}[- +]{1,3}\d{6}[- +]{1,3}\d{4}"
    r"|(?:0604|1800)[- ]\d{4}[- ]\d{4}|86-1[3-9]\d[- ]?\d{4}[- ]?\d{4}\b"
    r"|(?:1[-. ])?\d{3}(?:[-./ ]| - )\d{3}(?:[-. ]| - )\d{4}|1[-. ]?\(\d{3}\)|\d{3}[-. ]\d\d[-. ]\d{4}"
    r"|\d{3}\.?\d{3}\.?\d{3}-\d\d|\d{6}[- ](?:19|20)\d\d[- ]?\d{4}[- ]\d{3}"
    r"|[2-6]\d{5,7}[- +]\d{8}(?:\d\d|\d{5})?\b"
)
_ZERO_FIRST = (
    r"0[1-9]\d{7,10}(?:\b|[_x])|0[1-9]\d{0,3}[-/ ]\d(?:[-. ]?\d){4}|0[1-9]\d{0,4}\.\d{2,4}[-. ]\d\d[-. ]?\d"
    rf"|0[1-9]\d{{4}}[-/ ]\d{{2,7}}{_NO_NUMBER_NEXT}|0[1-9]\d{{4}}[-/ ]\d{{2,4}} \d|0[1-9]\d{{1,3}}\.\d{{6}}"
    r"|(?:00|011[- ])[1-9]\d{0,2}[-. ]\(?\d"
)
_OPENED = r"\(?\+ ?\(?[1-9](?:[-. ()/+]{0,3}\d){6}|\(\d{2,5}\)[-. ]?\d(?:[-. ]?\d){4}"

_RUN = re.compile(rb"(?:\(?\+ ?)?\(?\d{1,20}+(?:(?:\)[-. ]?\(?|[-. ]?\(| - |  |[-. /+])\d{1,20}+){0,7}")
_DIGITS = re.compile(rb"\d+")
_LONG_NUMBER = re.compile(rb"\d{11,}")
_EXTENSION = re.compile(EXTENSION.encode())
_CARD = re.compile(f"(?P<major>{_MAJOR_CARDS})|{_OTHER_CARDS}".encode())
_CARD_LAYOUTS = {(4, 6, 4), (4, 6, 5), (4, 4, 4), (4, 4, 5), (6, 13), (8, 8), (6, 10), (4, 4, 4, 7)}
_CARD_LAYOUTS |= {(4, 4, 4, last) for last in (1, 2, 3, 4)} | {(4, 4, 4, 4, last) for last in (1, 2, 3)}
_WRITTEN_AS_CARD = re.compile(rb"[3-6]\d{3}([- ])\d{4}\1\d{4}\1\d{4}")
_WRITTEN_AS_CPF = re.compile(rb"\d{3}\.\d{3}\.\d{3}-\d\d")
_EVIDENT = re.compile(
    rb"(?P<card>\d{14,19}|\d{4}(?:[- ]\d{4}){3}|\d{4}[- ]\d{6}[- ]\d{4,5})"
    rb"|(?P<bracketed>\(\d{3}\) ?\d{3}-\d{4})|\+[1-9](?:[- ]?\d){7,14}"
)
_CHINA = re.compile(_CHINESE_ID.encode())
_SSN = re.compile(rb"(?!000|666)\d{3}([-. ])(?!00)\d\d\1(?!0000)\d{4}")
_NHS = re.compile(rb"[467]\d\d \d{3} \d{4}")
_TIME_ZONE = re.compile(rb" ?[+-]0\d[03]0 ")
_AFTER_KEY = tuple(joiner.encode() for joiner in _JOINERS)
_NUMBER_BEFORE = re.compile(rb"(?<=\d)|(?<=\d )|(?<=\d  )|(?<=\d \*{4} )")
_NUMBER_AFTER = re.compile(rb" {1,2}\d")
_GROUP_BEFORE = re.compile(rb"(?<=[ (]\d{4} )|(?<=^\d{4} )")
_GROUP_AFTER = re.compile(rb" \d{4}(?![^ )])")

Reading = tuple[int, str, Setting]
"""An end, a kind, and the least likely setting in which the number is still taken for it."""


def number_detectors(regions: tuple[str, ...]) -> tuple[Detector, Detector]:
    plans = NationalPlans(regions)
    # Two groups make a phone number only where no other number follows.
    layouts = (
        "[- ]".join(rf"\d{{{size}}}" for size in layout) + (r"\b" + _NO_NUMBER_NEXT * (len(layout) < 3))
        for layout in plans.layouts
    )
    grouped = rf"(?:\b|_)(?:{_GROUPED})|{_OPENED}|{_NOT_IN_CODE}(?:{'|'.join((_ZERO_FIRST, *layouts))})"
    bare = Detector(_BARE_TRIGGER, partial(_read_bare, plans), takes_context=True)
    return Detector(grouped, partial(_read_groups, plans)), bare


def evident_kind(value: bytes) -> str | None:
    """The kind of a number in one of the commonest forms that are found wherever they stand."""
    if not (form := _EVIDENT.fullmatch(value)):
        return None
    digits = value.translate(None, b"+- ")
    if form["card"]:
        network = _CARD.fullmatch(digits)
        return "card" if network and network["major"] and checksums.luhn(digits) else None
    return "phone" if form["bracketed"] or has_international_length(digits) else None


def _read_bare(plans: NationalPlans, scan: Scan, position: int) -> int:
    number = _LONG_NUMBER.search(scan.text, position)
    assert number
    start = number.start()
    if scan.spans and scan.spans[-1][0] < start < scan.spans[-1][1] and scan.text[start - 1] == ord("+"):
        return 0
    for reading in _bare_readings(scan.text, start, number[0], plans):
        if end := _accept(scan, start, *reading):
            return end
    return 0


def _read_groups(plans: NationalPlans, scan: Scan, position: int) -> int:
    text = scan.text
    run = _RUN.search(text, position, position + 200)
    if not run or _TIME_ZONE.match(text, position):
        return 0
    start, run_end = run.span()
    start += text[start] == ord("(") and b")" not in run[0]
    for reading in _readings(text, start, run_end, plans):
        if end := _accept(scan, start, *reading):
            # In a longer run these groups may have passed by chance, and the real value start later.
            return end if end >= run_end else start + 1
    return start + 1


def _accept(scan: Scan, start: int, end: int, kind: str, tolerance: Setting) -> int:
    """The value's end, or 0 if what surrounds the number speaks against this reading."""
    text = scan.text
    if kind == "phone" and (extension := _EXTENSION.match(text, end)):
        end = extension.end()
    following = text[end : end + 1]
    if following.isalnum() and not (_WORD_AFTER.match(text, end) and _CHINESE_BEFORE.match(text, start)):
        return 0
    if (kind == "phone" and following == b"@") or is_in_uuid(text, start):
        return 0
    if tolerance is Setting.PROSE and _is_in_row_of_numbers(text, start, end):
        return 0
    if tolerance is not Setting.TECHNICAL and setting_of(text, start, end) > tolerance:
        scan.doubts.append((start, end))
        return 0
    # Under an id's key the trigger passes over these, so they are looked for again like a labelled value.
    is_ordinary = tolerance <= Setting.FIELD and text[start:end].isdigit()
    scan.spans.append((start, end, kind, end if is_ordinary else 0))
    return end


def _is_in_row_of_numbers(text: bytes, start: int, end: int) -> bool:
    return bool(_NUMBER_BEFORE.match(text, start) or _NUMBER_AFTER.match(text, end))


def _bare_readings(text: bytes, start: int, digits: bytes, plans: NationalPlans) -> list[Reading]:
    if len(digits) == 17 and text[start + 17 : start + 18] in (b"X", b"x"):
        digits += b"X"
    size, end = len(digits), start + len(digits)
    readings: list[Reading] = []
    if size == 18 and _is_chinese_id(digits):
        readings.append((end, "national_id", Setting.TECHNICAL))
    if size >= 12 and checksums.luhn(digits) and (network := _CARD.fullmatch(digits)):
        readings.append((end, "card", Setting.IDENTIFIER if network["major"] else Setting.FIELD))
    if size > 12:
        return readings
    if size == 12 and not text.endswith(_AFTER_KEY, 0, start) and _is_aadhaar(digits):
        readings.append((end, "national_id", Setting.PROSE))
    if (as_phone := plans.bare_tolerance(digits)) is not None:
        readings.append((end, "phone", as_phone))
    if size == 11 and checksums.cpf(digits):
        readings.append((end, "national_id", Setting.FIELD))
    return readings


def _readings(text: bytes, start: int, run_end: int, plans: NationalPlans) -> Iterator[Reading]:
    """Each way to read the first groups as one value, longest first: a date or an amount may follow."""
    prefixes, digits = [], b""
    layout: Layout = ()
    for group in _DIGITS.finditer(text, start, run_end):
        digits += group[0]
        if len(digits) > 19:
            break
        layout += (len(group[0]),)
        if len(digits) >= 7:
            prefixes.append((group.end(), digits, layout))
    prefixes.reverse()
    if text.startswith((b"+", b"(+", b"00", b"011"), start):
        yield from _international(text, start, prefixes)
        if text[start] != ord("0"):
            return
    for end, digits, layout in prefixes:
        if len(layout) == 1:
            yield from _bare_readings(text, start, digits, plans)
            continue
        if len(digits) == 17 and text[end : end + 1] in (b"X", b"x"):
            end, digits = end + 1, digits + b"X"
        written = text[start:end]
        is_part = bool(_GROUP_BEFORE.match(text, start) or _GROUP_AFTER.match(text, end))
        for kind, tolerance in _grouped_verdicts(written, digits, layout, is_part):
            yield end, kind, tolerance
        if len(digits) <= 14 and (as_phone := plans.grouped_tolerance(written, digits, layout)) is not None:
            yield end, "phone", as_phone


def _international(text: bytes, start: int, prefixes: list[tuple[int, bytes, Layout]]) -> Iterator[Reading]:
    has_plus = text[start] != ord("0")
    if has_plus and text[start - 1 : start].isalnum():  # A version's build, a sum, or base64.
        return
    doubtful = []
    for end, dialled, layout in prefixes:
        digits = dialled if has_plus else dialled.removeprefix(b"011").removeprefix(b"00")
        is_decimal = len(layout) == 2 and b"." in text[start:end]
        if not 8 <= len(digits) <= 16 or (is_decimal and len(digits) < 11):
            continue
        is_whole = text[end : end + 1] not in (b"-", b".") or not text[end + 1 : end + 2].isdigit()
        if is_whole and has_international_length(digits):
            yield end, "phone", Setting.TECHNICAL if has_plus else Setting.FIELD
        elif (len(layout) > 1 or (has_plus and len(digits) in range(10, 14))) and not is_decimal:
            doubtful.append((end, "phone", Setting.FIELD if has_plus else Setting.PROSE))
    yield from doubtful


def _grouped_verdicts(
    written: bytes, digits: bytes, layout: Layout, is_part: bool
) -> Iterator[tuple[str, Setting]]:
    """`is_part` says that more groups of four stand beside these, as in a parcel's number."""
    if layout in _CARD_LAYOUTS:
        if layout == (4, 4, 4) and not is_part and _is_aadhaar(digits):
            yield "national_id", Setting.FIELD
        network = _CARD.fullmatch(digits)
        if network and (network["major"] or not is_part) and checksums.luhn(digits):
            # Twelve digits in three groups may as well be a cloud account.
            otherwise = Setting.IDENTIFIER if len(digits) > 12 else Setting.FIELD
            yield "card", Setting.TECHNICAL if network["major"] else otherwise
        elif _WRITTEN_AS_CARD.fullmatch(written):
            yield "card", Setting.PROSE
    elif layout in ((3, 3, 3, 2), (9, 2)) and checksums.cpf(digits):
        yield "national_id", Setting.TECHNICAL
    elif _WRITTEN_AS_CPF.fullmatch(written):
        yield "national_id", Setting.FIELD
    elif layout == (3, 2, 4) and (ssn := _SSN.fullmatch(written)):
        yield "ssn", Setting.IDENTIFIER if ssn[1] == b"-" else Setting.PROSE
    elif layout == (3, 3, 4) and _NHS.fullmatch(written) and checksums.nhs(digits):
        yield "national_id", Setting.FIELD
    elif len(layout) <= 4 and _is_chinese_id(digits):
        yield "national_id", Setting.TECHNICAL


def _is_chinese_id(code: bytes) -> bool:
    return _CHINA.fullmatch(code) is not None and checksums.china(code)


def _is_aadhaar(digits: bytes) -> bool:
    return digits[0] > ord("1") and checksums.aadhaar(digits)
