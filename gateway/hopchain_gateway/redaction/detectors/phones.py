"""Which groups of digits are phone numbers, by libphonenumber's numbering plans."""

import re
from functools import cache

import phonenumbers
from phonenumbers import PhoneMetadata, PhoneNumberFormat, PhoneNumberType

from hopchain_gateway.redaction.detectors.setting import Setting

Layout = tuple[int, ...]
"""The number of digits in each group."""

EXTENSION = r"(?:,?[ +]?(?i:x|ext\.?|extension|ramal|#|转|轉|分机|分機)(?:[:=]|：)?[ +]?\d{1,6}|;ext=\d{1,6})"
DATE = re.compile(rb"(?:(?:19|20)\d\d([-./])[01]?\d\1[0-3]?\d|[0-3]?\d([-./])[0-3]?\d\2(?:19|20)\d\d)(?!\d)")

_NORTH_AMERICAN = re.compile(rb"(?:1[-. ])?\d{3}(?:[-./ ]| - )\d{3}(?:[-.]| - )\d{4}|1[-. ]\d{3} \d{3} \d{4}")
_AREA_CODE_IN_BRACKETS = re.compile(rb"(?:1[-. ]?)?\(\d{2,5}\)[-. ]?\d{1,5}(?:[-. ]?\d{2,5}){1,3}")
_TRUNK_PREFIXED = re.compile(
    rb"0[1-9]\d{0,4}(?:[-/ ]\d{2,8}|\.\d{2,4}[-. ]\d{2,6})(?:[-. ]\d{2,6}){0,3}|0[1-9]\d{1,3}\.\d{5,8}"
)
_CHINESE_MOBILE = re.compile(rb"1[3-9]\d{9}")  # Also with a prefix that is newer than the plan.
_YEARS_OR_ROUND = re.compile(rb"(?:19|20)\d\d\D(?:19|20)\d\d|\d+00\D\d+00")


@cache
def _national_lengths(country_code: int) -> frozenset[int]:
    regions = phonenumbers.COUNTRY_CODE_TO_REGION_CODE[country_code]
    plans = (PhoneMetadata.metadata_for_region_or_calling_code(country_code, region) for region in regions)
    lengths = {length for plan in plans if plan for length in plan.general_desc.possible_length}  # type: ignore[union-attr]
    return frozenset({10} if country_code == 1 else lengths)


def has_international_length(digits: bytes) -> bool:
    """Whether a country code leads, and a number of that country's length follows."""
    for size in (1, 2, 3):
        if (code := int(digits[:size])) in phonenumbers.COUNTRY_CODE_TO_REGION_CODE:
            national, lengths = digits[size:], _national_lengths(code)
            return len(national) in lengths or len(national.removeprefix(b"0")) in lengths
    return False


class NationalPlans:
    """The phone numbers of some regions, as they are written without a country code."""

    def __init__(self, regions: tuple[str, ...]) -> None:
        self._has_north_america = False
        self._has_china = "CN" in regions
        self._by_layout: dict[Layout, list[re.Pattern[bytes]]] = {}
        trunk_prefixed, mobile = [], []
        for region in regions:
            plan = PhoneMetadata.metadata_for_region(region)
            assert plan and plan.mobile and plan.fixed_line
            self._has_north_america |= plan.country_code == 1
            mobiles = plan.mobile.national_number_pattern or "(?!)"
            numbers = f"{mobiles}|{plan.fixed_line.national_number_pattern}"
            for layout in _layouts_without_trunk_prefix(region):
                self._by_layout.setdefault(layout, []).append(re.compile(numbers.encode()))
            if plan.national_prefix == "0":
                trunk_prefixed.append(f"0(?:{numbers})")
                mobile.append(f"0(?:{mobiles})")
            if region == "CN":  # The one plan whose prefixes are narrow enough to go without a 0 or a cue.
                mobile.append(mobiles)
                for layout in ((3, 4, 4), (3, 8)):
                    self._by_layout.setdefault(layout, []).append(_CHINESE_MOBILE)
        self._trunk_prefixed = re.compile(("|".join(trunk_prefixed) or "(?!)").encode())
        self._mobile = re.compile(("|".join(mobile) or "(?!)").encode())

    @property
    def layouts(self) -> list[Layout]:
        return list(self._by_layout)

    def bare_tolerance(self, digits: bytes) -> Setting | None:
        """The least likely setting in which this is still a phone number, or None if it is none."""
        if len(digits) >= 10 and self._mobile.fullmatch(digits):
            return Setting.FIELD
        if self._has_china and _CHINESE_MOBILE.fullmatch(digits):
            return Setting.PROSE
        return Setting.PROSE if digits[0] == ord("0") and self._trunk_prefixed.fullmatch(digits) else None

    def grouped_tolerance(self, written: bytes, digits: bytes, layout: Layout) -> Setting | None:
        if _AREA_CODE_IN_BRACKETS.fullmatch(written):
            return Setting.TECHNICAL if len(digits) >= 9 else Setting.PROSE if len(digits) == 8 else None
        if self._has_north_america and _NORTH_AMERICAN.fullmatch(written):
            return Setting.IDENTIFIER
        if written.startswith(b"86-1") and self._mobile.fullmatch(digits, 2):  # China's code, with no plus.
            return Setting.FIELD
        if 9 <= len(digits) <= 13 and _TRUNK_PREFIXED.fullmatch(written) and not DATE.match(written):
            # Ids have hyphens too, but seldom spaces. Six digits may be a time of day.
            is_spaced = len(layout) > 2 and b" " in written
            is_sure = layout[0] < 6 and (is_spaced or self._trunk_prefixed.fullmatch(digits))
            return Setting.FIELD if is_sure else Setting.PROSE
        if _YEARS_OR_ROUND.fullmatch(written):
            return None
        is_decimal = len(layout) == 2 and b"." in written
        if not is_decimal and any(numbers.fullmatch(digits) for numbers in self._by_layout.get(layout, ())):
            is_ragged = 0 < written.count(b" - ") < len(layout) - 1  # As an access log's "200 - 729 2144".
            return Setting.FIELD if len(layout) > 2 and not is_ragged else Setting.PROSE
        is_loosely_american = self._has_north_america and layout == (3, 3, 4) and digits[0] != ord("1")
        return Setting.PROSE if is_loosely_american else None


def _layouts_without_trunk_prefix(region: str) -> set[Layout]:
    layouts = set()
    for line in (PhoneNumberType.MOBILE, PhoneNumberType.FIXED_LINE):
        if example := phonenumbers.example_number_for_type(region, line):
            national = phonenumbers.format_number(example, PhoneNumberFormat.NATIONAL)
            # India's plan writes mobiles with a leading 0, but people do not.
            groups = re.findall(r"\d+", national.removeprefix("0") if region == "IN" else national)
            if not groups[0].startswith("0") and len(groups) > 1:
                layouts.add(tuple(map(len, groups)))
    return layouts
