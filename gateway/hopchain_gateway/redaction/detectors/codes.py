"""IBANs, and the identity numbers that have letters in them."""

import re
from collections.abc import Callable

from hopchain_gateway.redaction.detectors import checksums
from hopchain_gateway.redaction.detectors.setting import Setting, is_in_uuid, setting_of
from hopchain_gateway.redaction.sweep import Detector, Scan

_IBAN_COUNTRIES_BY_LENGTH = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "DZ IR IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB MA NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_IBAN_LENGTHS = {
    country.encode(): length
    for length, countries in _IBAN_COUNTRIES_BY_LENGTH.items()
    for country in countries.split()
}
_IBAN_FORMS = {
    length: re.compile(rb"[A-Za-z]{2} ?\d\d(?:[- +.]?[A-Za-z0-9]){%d}(?![A-Za-z0-9])" % (length - 4))
    for length in _IBAN_COUNTRIES_BY_LENGTH
}
_COUNTRIES = b"|".join(_IBAN_LENGTHS).decode()
_IBAN_TRIGGER = (
    rf"(?:\b|_)(?:(?:{_COUNTRIES})(?:\d\d[- +.]?| \d\d )[A-Z0-9]{{3}}"
    rf"|(?:{_COUNTRIES.lower()})\d\d[- +]?[a-z]{{0,4}}(?:[- +]?\d){{9}})"  # Hashes start like this too.
)
_MISTYPED_IBAN = re.compile(rb"[A-Z]{2}\d\d(?:[A-Z]|[A-Z]{4})?\d+(?:[A-Z]\d+)?")
_SEPARATORS = b" -+.()"


def _read_iban(scan: Scan, start: int) -> int:
    start += scan.text[start] == ord("_")
    length = _IBAN_LENGTHS.get(scan.text[start : start + 2].upper())
    match = _IBAN_FORMS[length].match(scan.text, start) if length else None
    if not match:
        return 0
    code = match[0].translate(None, _SEPARATORS)
    is_valid = checksums.iban(code.upper())
    if not is_valid and not _MISTYPED_IBAN.fullmatch(code):
        return 0
    if is_in_uuid(scan.text, start):
        return 0
    may_be_hash = code.islower() or not is_valid
    tolerance = Setting.IDENTIFIER if is_valid else Setting.FIELD
    if may_be_hash and setting_of(scan.text, start, match.end()) > tolerance:
        scan.doubts.append((start, match.end()))
        return 0
    scan.spans.append((start, match.end(), "iban", 0))
    return match.end()


# Too common to be labels by themselves, but enough for a number of the right form that fails its check.
_CALLED_ID = re.compile(r"\b(?:ID|IC|FIN|NI|[Pp]ass)(?: is|[:# *]|：|是|为|為)+\Z".encode())


def _identity_number(form: str, tolerance: Setting, check: Callable[[bytes], bool] | None = None) -> Detector:
    whole = re.compile(rf"_?({form})(?![A-Za-z0-9])".encode())

    def read(scan: Scan, position: int) -> int:
        match = whole.match(scan.text, position)
        if not match:
            return 0
        start, end = match.span(1)
        is_valid = not check or check(match[1].translate(None, _SEPARATORS).upper())
        if not is_valid and not _CALLED_ID.search(scan.text, max(0, start - 24), start):
            return 0
        if setting_of(scan.text, start, end) > tolerance:
            scan.doubts.append((start, end))
            return 0
        scan.spans.append((start, end, "national_id", 0))
        return end

    return Detector(rf"(?:\b|_)(?:{form})(?:[^A-Za-z0-9]|$)", read)


def _has_british_prefix(code: bytes) -> bool:
    return code[0] not in b"DFIQUV" and code[1] not in b"DFIOQUV"


DETECTORS = (
    Detector(_IBAN_TRIGGER, _read_iban),
    _identity_number(r"[A-Z][1289A-D]\d{8}", Setting.IDENTIFIER, checksums.taiwan),
    _identity_number(r"[a-z][1289]\d{8}", Setting.FIELD, checksums.taiwan),
    _identity_number(r"[A-Za-z]{1,2} ?\d{6} ?\([\dAa]\)", Setting.TECHNICAL, checksums.hong_kong),
    _identity_number(r"[A-Z]{1,2}\d{6}\([\dA]\)", Setting.FIELD),  # Even if mistyped.
    _identity_number(r"[A-Z]{1,2}\d{6}[\dA]", Setting.FIELD, checksums.hong_kong),
    _identity_number(r"[STFGM]\d{7}[A-Z]|[stgm]\d{7}[a-z]", Setting.IDENTIFIER, checksums.singapore),
    # British national insurance numbers and Indian PANs have a strict form, but no public checksum.
    _identity_number(r"[A-Z]{2}\d{6}[A-D]", Setting.IDENTIFIER, _has_british_prefix),
    _identity_number(r"[A-Z]{2}[- ]\d\d[- ]?\d\d[- ]?\d\d[- ][A-DT]", Setting.IDENTIFIER),
    _identity_number(r"[A-Z]{3}[ABCFGHJLPT][A-Z]\d{4}[A-Z]", Setting.IDENTIFIER),
    # Swiss social insurance numbers, Italian tax codes and Mexican CURPs.
    _identity_number(r"756\.\d{4}\.\d{4}(?:\.\d\d)?", Setting.IDENTIFIER),
    _identity_number(r"[A-Z]{6}\d\d[A-EHLMPRST]\d\d[A-Z]\d{3}[A-Z]", Setting.IDENTIFIER),
    _identity_number(r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d", Setting.IDENTIFIER),
)
