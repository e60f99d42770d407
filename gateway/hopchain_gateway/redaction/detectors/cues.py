"""Numbers and dates that a word near them gives away: "SSN 078051120", "phone": "2125550123"."""

import re

from hopchain_gateway.redaction.automata import spotter
from hopchain_gateway.redaction.detectors import number_labels as labels
from hopchain_gateway.redaction.detectors import number_shapes as shapes
from hopchain_gateway.redaction.detectors.numbers import evident_kind
from hopchain_gateway.redaction.detectors.passages import Passages, has_digits_near
from hopchain_gateway.redaction.detectors.phones import DATE
from hopchain_gateway.redaction.detectors.setting import Setting, setting_of
from hopchain_gateway.redaction.detectors.values import ASSIGNMENT, Value, read_values
from hopchain_gateway.redaction.detectors.words import label_pattern
from hopchain_gateway.redaction.placeholders import is_within_placeholder
from hopchain_gateway.redaction.sweep import Detector, Scan, Span

# What may stand between a cue and its value: "phone_number2", "Phone (home)", "電話號碼".
_NOUN = r"(?i:[ _.-]?(?:number(?:ed)?|num|nbr|no|nr|card|home|work|mobile|cell|office|primary|e164|value))"
_PLURAL = "'?[sS]"
_SUFFIX = (
    rf"(?:{_NOUN}){{0,2}}(?:{_PLURAL}|/[A-Z]{{2,4}}|__c)?"
    "(?:(?:卡)?(?:号码|號碼|字號|字号|编号|編號|号|號|碼))?"
    r"""(?:_?\d[\\"']*[:=]| \([A-Za-z/ -]+\)|\([^\x00-\x7f]{1,9}\))?"""
)
# The NR of NR123456C and the S of S1234567D are the value's. RE2 cannot look ahead, but a trigger need not.
_EXACT_SUFFIX = _SUFFIX.replace(_NOUN, f"(?! ?{shapes.NATIONAL_INSURANCE}){_NOUN}").replace(
    _PLURAL, rf"{_PLURAL}(?!(?<!es)(?:[A-Za-z]?\d{{6}}|[A-Z] \d))"
)
# In a record of a change: field=ssn old=… new=…
_OLD_OR_NEW = r"""(?:[\\"']*, ?[\\"']*| )(?:old|new)(?:_?[Vv]alue)?[\\"']*[:=] *[\\"']*"""
# Python's `re` repeats this, so no text may fit it in two ways: that would take exponential time.
_PUNCTUATION = (
    r"""(?:[\s\\"'`*:=>#|.()\[-]|\]=|, |：|，|】|「|“|→"""
    r"""|[\\"'](?:, ?[\\"']+| )(?:document_?|id_?)?(?i:value|number))"""
)
_AS_IN_JSON = '(?:": ?"?)?'  # Passed in one step, where other punctuation takes one for each character.
_WORDS = r"""(?: [A-Za-z'-]+){1,6}?,?[:*]*\s[\s\\"'`*#(]*?"""
# phone_of_spouse, but not callerIp.
_REST_OF_KEY = r"""(?:[_.-][A-Za-z]+|[A-HJ-Z][a-z]+|I[a-oq-z][a-z]*){1,3}[\\"']* ?[:=>] ?[\\"']*"""
_REACH = 200
_LONGEST_VALUE = 200
_LINE_FEED, _OPENING, _CLOSING = b"\n()"
_FULL_STOP = "。".encode()
_NEXT_IN_LIST = (
    rf"""(?>(?:{_OLD_OR_NEW}|[\\"']*(?:,? or |,? and | ?[,/;] ?|\r?\n *- |、|，|或者|或|和))[\\"']*)"""
)
_VALUE_WORDS = "num|value|home|work|mobile|cell|fax|e164|raw|primary|personal|office|iso|text"
_VALUE_KEYS = re.compile(rf"(?i){_VALUE_WORDS}|(?<![\[_])date|(?<!\[)(?:phone|national)".encode())
_may_name_value = spotter(f'(?i)"[sn]"|{_VALUE_WORDS}|date|year|phone|national')
_OPENS_CONTAINER = re.compile(rf"{ASSIGNMENT}(?=[\[{{])".encode())
_OPENS_ROW = re.compile(rb"(?<=\n)\d++,\S")  # The cue was the last word of the row above.
_FLAT_OBJECT = re.compile(rb'\{(?:[^"{}\\]++|"[^"\\]*+"){0,40}+\}')

# What follows a topic: the end of its word, or more strictly, the rest of a sentence.
_WORD_END = r"[^a-z]|$|s\b|n[oru]|id|card|code|[a-z]{1,2} ?\d\d"
_IN_PROSE = r"s?(?:[,.?!:]? [^\d+\[]|[?)]|\.(?:\W|$)|$)|[^\x00-\x7f]"
_ENDS_KEY = re.compile(rb"""[\\"']* ?[:=>_]|[A-Za-z]""")
_NOT_IN_PROSE = re.compile(rb"""[\\"'] ?[:=]|[=>_A-Za-z]|[,./-]\w|: (?:null|None|true|false)""")

_LONG_ENOUGH_IF_UNSURE = re.compile(rb"(?:\D*+\d){6}|\w{9}$")  # Not "ISO 27001" or "NY 10001".
_WRITTEN_AS = re.compile(
    rb"(?P<phone>\d{3}[-.]\d{3}[-.]\d{4}|1[3-9]\d{9}|09\d\d-?\d{3}-?\d{3})|(?P<ssn>\d{3}-\d\d-\d{4})"
)
# A label's loose shape may have taken an SSN, the start of a card, or the end of NR123456C.
_SSN_FORM = rb"\d{3}-\d\d-\d{4}(?!\d)"
_OTHER_VALUES = {
    "phone": re.compile(_SSN_FORM + rb"|[2-6]\d{3}(?:[- ]?\d){10}"),
    "national_id": re.compile(_SSN_FORM + rb"|(?:\d\d ?){3}[A-D]\b"),
}
_EPOCH_AND_DATE = re.compile(rb"1\d{9} (?:19|20)\d\d[-./]")
_OTHER_NUMBER = re.compile(
    rb"1[5-9]\d{8}(?:\d{3}){0,3}|\d{1,3}(?:\.\d{1,3}){3}|(?!0\d)\d+\.\d+|(?:19|20)\d\d ?- ?(?:19|20)\d\d"
    rb"|[1-9]\d{3,5}000|20[0-3]\d[01]\d[0-3]\d"
)  # An epoch time, an IP address, a decimal, years, a round sum, a date.

_PHONE_BEGINS = r"[+(]{0,2} ?\d(?:[-. ()/+]{0,3}\d){4}"
_PHONE_REVERSED = re.compile(rb"\d(?:[-. ()]{0,2}\d){6,13}\(?\+?(?![\w.:=-])")


class _Cue:
    """A label, then punctuation or a few words, then a value or a list of them."""

    def __init__(self, kind: str, words: str, value: str, begins: str, *, is_phrase: bool = False) -> None:
        """`begins` is a cheap pattern for the start of a value."""
        self._kind = kind
        self._other_values = _OTHER_VALUES.get(kind)
        self._is_phrase = is_phrase
        self._label = re.compile((words + _EXACT_SUFFIX).encode())
        self._value = re.compile(value.encode())
        self._next = re.compile(f"{_NEXT_IN_LIST}(?P<value>{value})".encode())
        # RE2 counts Chinese in characters, and Python's `re` in bytes.
        prose, prose_in_bytes = (
            "是|为|為" if is_phrase else rf"{_WORDS}|{_REST_OF_KEY}|[^\x00-\x7f]{{1,{most}}}?[ :(]*?"
            for most in (8, 24)
        )
        direct = rf"{_AS_IN_JSON}{_PUNCTUATION}{{0,24}}?(?:{shapes.FURTHER_LABEL})??|(?>{_OLD_OR_NEW})"
        gap = rf"(?:{direct}|(?P<prose>{prose_in_bytes}))(?P<value>{value})"
        self._gap = re.compile(gap.encode())
        any_gap = f"{_PUNCTUATION}*|{_OLD_OR_NEW}|{prose}"
        trigger = rf"{words}{_SUFFIX}(?:(?:{any_gap})(?:{begins})|{ASSIGNMENT}[\[{{])"
        self.detector = Detector(trigger, self._read)

    def _read(self, scan: Scan, start: int) -> int:
        text, label = scan.text, self._label.match(scan.text, start)
        if not label or is_within_placeholder(text, start, start + 1):
            return 0
        return self._read_after(scan, label.end())

    def _read_after(self, scan: Scan, label_end: int) -> int:
        text = scan.text
        if container := _OPENS_CONTAINER.match(text, label_end):
            self._read_container(scan, label_end, container.end())
        reached = self._gap.match(text, label_end, label_end + _REACH + _LONGEST_VALUE)
        if not reached or reached.start("value") > label_end + _REACH:
            return 0
        start, end = reached.span("value")
        gap = text[label_end:start]
        if _FULL_STOP in gap or (_LINE_FEED in gap and _OPENS_ROW.match(text, start)):
            return 0
        is_sure = not self._is_phrase and not reached["prose"]
        is_found = self._read_list(scan, label_end, start, end, is_sure)
        # A card must not be cleared along with phones just because it stands after "contact" or "phone".
        may_be_other = self._other_values and self._other_values.match(text, start)
        return end if is_found and is_sure and not may_be_other else 0

    def _read_container(self, scan: Scan, label_end: int, start: int) -> None:
        flat = _FLAT_OBJECT.match(scan.text, start)
        if flat and not _may_name_value(flat[0]):
            return
        for leaf in read_values(scan, self._kind, label_end, start):
            if self._value.fullmatch(scan.text, leaf.start, leaf.end):
                is_value = leaf.key is None or bool(_VALUE_KEYS.search(leaf.key))
            else:
                is_value = self._kind == "birth_date" and _is_part_of_date(scan.text, leaf)
            if is_value:
                scan.spans.append((leaf.start, leaf.end, self._kind, label_end))

    def _read_list(self, scan: Scan, label_end: int, start: int, end: int, is_sure: bool) -> bool:
        """Reads on from a first value, and says whether that was plausible."""
        text, is_found = scan.text, False
        while True:
            start += text[start] == _OPENING and _CLOSING not in text[start:end]
            if self._kind != "birth_date" and not _is_plausible(text, label_end, start, end, is_sure):
                break
            evident = evident_kind(text[start:end])
            if not is_sure and self._kind == "phone" and evident == "card":
                break
            # Looking for a value again costs a pass over the message, and its form may make that needless.
            _add_first(scan.spans, (start, end, self._kind, 0 if evident == self._kind else label_end))
            is_found = True
            if self._kind == "birth_date" or not (following := self._next.match(text, end)):
                break
            (start, end), is_sure = following.span("value"), False
        return is_found


class _Topic(_Cue):
    """A label that ordinary text seldom has. It triggers alone, and speaks for its whole passage."""

    def __init__(self, kind: str, words: str, value: str, follower: str = _WORD_END) -> None:
        super().__init__(kind, words, value, "")
        self._passages = Passages(value)
        self.detector = Detector(f"{words}(?:{follower})", self._read_around)

    def _read_around(self, scan: Scan, start: int) -> int:
        text = scan.text
        label = self._label.match(text, start) if has_digits_near(text, start) else None
        if not label or is_within_placeholder(text, start, start + 1):
            return 0
        if not _ENDS_KEY.match(text, label.end()):
            explained = self._passages.before(text, start)
            if explained is not None:
                self._read_list(scan, 0, *explained, is_sure=False)
        found = len(scan.spans)
        end = self._read_after(scan, label.end())
        if len(scan.spans) == found and not _NOT_IN_PROSE.match(text, label.end()):
            for position in self._passages.after(text, label.end()):
                if self._read_in_passage(scan, label.end(), position):
                    break
        return end

    def _read_in_passage(self, scan: Scan, label_end: int, position: int) -> bool:
        value = self._value.match(scan.text, position)
        if not value:
            return False
        # The passage may have moved on to a value of another kind, which has a scope of its own.
        form = _WRITTEN_AS.fullmatch(value[0])
        if (form.lastgroup if form else evident_kind(value[0])) not in (None, self._kind):
            return False
        return self._read_list(scan, label_end, *value.span(), is_sure=False)


def _is_part_of_date(text: bytes, leaf: Value) -> bool:
    value = text[leaf.start : leaf.end]
    return leaf.key in (b"day", b"month", b"year") and value.isdigit() and len(value) <= 4


def _add_first(spans: list[Span], span: Span) -> None:
    """If earlier labels reached this value too, the nearest one names it."""
    index = len(spans)
    while index and spans[index - 1][0] == span[0]:
        index -= 1
    spans.insert(index, span)


def _is_plausible(text: bytes, label_end: int, start: int, end: int, is_sure: bool) -> bool:
    if end - start < shapes.SHORTEST or DATE.match(text, start):
        return False
    if _EPOCH_AND_DATE.match(text, start):  # It opens a row of a log, unless its label is on the same line.
        return is_sure and b"\n" not in text[label_end:start]
    if is_sure:
        return True
    if not _LONG_ENOUGH_IF_UNSURE.match(text, start, end):
        return False
    if _OTHER_NUMBER.fullmatch(text, start, end) or DATE.search(text, start, end):
        return False
    first = max(label_end, start - 40)  # The "id" of "national id" is the cue, and no sign of an order id.
    return setting_of(text[first : end + 20], start - first, end - first) < Setting.IDENTIFIER


def _read_phone_before_cue(scan: Scan, last_two_digits: int) -> int:
    end = last_two_digits + 2
    if backwards := _PHONE_REVERSED.match(scan.text[max(0, end - 48) : end][::-1]):
        start = end - backwards.end()
        if _is_plausible(scan.text, 0, start, end, is_sure=False):
            scan.spans.append((start, end, "phone", end))
    return 0


# A browser's version is followed by "Mobile Safari".
_CUE_AFTER = (
    r"\d\d(?:[- ]\(?| - | is (?:my|his|her|our|the) )"
    r"(?:(?i:cell|phone|office|fax|home|work)\b|(?i:mobile)(?:[^\w ]| (?:[^S]|S[^a]|Sa[^f])| ?$))"
)

DETECTORS = (
    _Cue("phone", labels.PHONE_WORDS, shapes.PHONE, _PHONE_BEGINS).detector,
    _Cue("phone", labels.PHONE_PHRASES, shapes.PHONE, _PHONE_BEGINS, is_phrase=True).detector,
    _Topic("phone", labels.PHONE_TOPICS, shapes.PHONE, _IN_PROSE).detector,
    _Cue("card", labels.CARD_WORDS, shapes.CARD, r"\d{4}[-. +]{0,3}\d{4}").detector,
    _Topic("card", labels.CARD_TOPICS, shapes.CARD, _IN_PROSE).detector,
    _Topic("ssn", labels.SSN_WORDS, shapes.SSN).detector,
    _Cue("ssn", label_pattern("", "social"), shapes.US_SSN, r"\d{3}", is_phrase=True).detector,
    _Cue("national_id", r"\b(?:UID|(?i:kyc))", shapes.AADHAAR, r"\d{4}[- ]?\d{4}", is_phrase=True).detector,
    _Topic("iban", label_pattern("", "iban"), shapes.IBAN).detector,
    _Topic("national_id", labels.IDENTITY_WORDS, shapes.IDENTITY).detector,
    _Cue(
        "national_id", labels.WEAK_IDENTITY_WORDS, shapes.IDENTITY, r"[A-Z-]{0,4}\d{3}", is_phrase=True
    ).detector,
    _Cue("national_id", label_pattern("", "pan"), shapes.PAN, r"[A-Za-z]{5}\d").detector,
    _Cue("birth_date", labels.BIRTH_WORDS, shapes.DATE, rf"\d|{shapes.MONTH}|民").detector,
    _Topic("birth_date", labels.BIRTH_TOPICS, shapes.DATE, _IN_PROSE).detector,
    Detector(_CUE_AFTER, _read_phone_before_cue),
)
