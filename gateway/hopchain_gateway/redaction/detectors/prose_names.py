"""People's names with no label: common names, and others where only a name would stand."""

import re

from hopchain_gateway.redaction.detectors import lexicon, people
from hopchain_gateway.redaction.detectors.fields import Field, field
from hopchain_gateway.redaction.detectors.people import CAPITAL, HAN
from hopchain_gateway.redaction.placeholders import PLACEHOLDER
from hopchain_gateway.redaction.sweep import Detector, Scan

_LONGEST = 100
_GIVEN_NAME = lexicon.capitalised(lexicon.GIVEN_NAMES - lexicon.ALSO_WORDS)
_SURNAME = lexicon.capitalised(lexicon.SURNAMES - lexicon.ALSO_WORDS)
# "Jan" and "Max" are in many lines of a log.
_WORD_AND_SURNAME = (
    f"(?:{lexicon.capitalised(lexicon.GIVEN_NAMES & lexicon.ALSO_WORDS)})"
    rf"(?:, [{CAPITAL}]|(?: (?:[{CAPITAL}]\S*|{people.PARTICLES})){{0,3}}"
    f" (?:{lexicon.capitalised(lexicon.SURNAMES)}|[{CAPITAL}]{{2}}))"
)
_PLACE_WORDS = r"San|Santa|São|St\.?|Saint|Port|Fort|Lake|Mount|Hurricane|North|South|East|West|New|[Tt]he"
# Part of a place's name, a path or an identifier. What a placeholder hides may have been any of these.
_NOT_BEFORE_NAME = re.compile(
    rb"(?:\b(?:%s) |[/@_\\-]|\w\.|(?:%s)\.? )\Z" % (_PLACE_WORDS.encode(), PLACEHOLDER.pattern)
)
_JOINED_PLACEHOLDER = re.compile(rb"['-]?(?:%s)" % PLACEHOLDER.pattern)
_IN_SENTENCE = re.compile(r"(?:'|’)s |,? [a-z(]|[,:] |[!?]|[,.](?:\s|$)| *(?:\r?\n|$)")
_WORD = rf"(?<![\w@/.'’-])[{CAPITAL}][^\W\d_{CAPITAL}]+(?:-[^\W\d_]+)?(?: [{CAPITAL}]\.?)?"
_WORD_BEFORE = re.compile(rf"{_WORD}\Z")
_NAME_BEFORE = re.compile(rf"{_WORD} {_WORD}\Z")

_ENDS_CLAUSE = re.compile(r"[,.!]| *$| [-(]")
_GREETING = r"\b(?:Dear|Hi|Hello|Hey|Greetings|Good (?:[Mm]orning|[Aa]fternoon|[Ee]vening|[Dd]ay))"
_SIGN_OFF = r"\b(?:[Rr]egards|[Ss]incerely|faithfully|truly|[Ww]ishes|Cheers|Best|Warmly|Thanks|Thank you),"
_ROLE = (
    r"\b(?:patient|customer|client|employee|student|applicant|tenant|passenger|policyholder|plaintiff|defendant"
    r"|witness|doctor|physician|nurse|attorney|colleague|friend|wife|husband|son|daughter|mother|father|I,"
    r"|(?:signed|written|prepared|reviewed|approved|submitted|directed|conducted|attended) by|behalf of"
    r"|(?:spoke|speak|talked|met|meet) (?:with|to))"
)
_TWO_CAPITALS = rf"[{CAPITAL}][a-z]+ [{CAPITAL}]"

_CHINESE_ROLE = (
    "(?:客户|客戶|用户|用戶|会员|會員|旅客|乘客|员工|員工|同事|学生|學生|患者|病人|车主|車主|业主|業主|住戶|医生|医师|醫師|律师|律師"
    "|经理|經理|本人|我是|名字|联系|聯絡|聯繫|转告|轉告|(?:件|货|貨|系|絡|责|責|请|請|户|戶|记|卡|款|保)人)"
)
# With no spaces, only what comes next shows where a name ends: a title, an age, or the person's details.
_PAUSE = "[,(/ ，]"
_CHINESE_SEQUEL = (
    f"医生|医师|醫生|醫師|老师|老師|律师|律師|经理|經理|主任|教授|同学|同學|是一[位名]|{_PAUSE}(?:\\d\\d[岁歲]|[男女][,，性])"
    f"|(?:的|{_PAUSE})(?:联系|聯絡)?"
    "(?:电话|電話|手机|手機|身[份分][证證]|证件|證件|护照|護照|[邮郵信]箱|[银銀]行卡|信用卡|住址|地址|生日)"
    "|的(?:号|號|账户|帳戶)|现居|現居|住在"
)
_CHINESE_PHONE_NEXT = rf"[{HAN}]{_PAUSE}?(?:1[3-9]\d[- ]?\d{{4}}|09\d\d-?\d{{3}})"


def _decoded(text: bytes, start: int, end: int) -> str:
    return text[max(0, start) : end].decode(errors="surrogateescape")


def _add(scan: Scan, start: int, name: str) -> int:
    end = start + len(name.encode())
    # Before a value that touches it was masked, this was no whole word.
    if not _JOINED_PLACEHOLDER.match(scan.text, end):
        scan.spans.append((start, end, "name", 0))
    return 0


def _is_found(scan: Scan, position: int) -> bool:
    return bool(scan.spans) and scan.spans[-1][0] <= position < scan.spans[-1][1]


def _read_given_name(scan: Scan, start: int) -> int:
    if _is_found(scan, start) or _NOT_BEFORE_NAME.search(scan.text, max(0, start - 32), start):
        return 0
    following = _decoded(scan.text, start, start + _LONGEST)
    name = people.name_in_prose(following)
    if not name:
        return 0
    first, _, rest = name.lower().partition(" ")
    if first in lexicon.ALSO_WORDS:
        is_person = not lexicon.SURNAMES.isdisjoint(rest.split())
    else:
        is_person = bool(rest or _IN_SENTENCE.match(following, len(name)))
    return _add(scan, start, name) if is_person else 0


def _read_surname(scan: Scan, space: int) -> int:
    if _is_found(scan, space):
        return 0
    first = _WORD_BEFORE.search(_decoded(scan.text, space - 32, space))
    if not first or first[0].lower() in lexicon.NO_NAMES:
        return 0
    start = space - len(first[0].encode())
    name = people.name_in_prose(_decoded(scan.text, start, start + _LONGEST))
    return _add(scan, start, name) if len(name) > len(first[0]) else 0


def _read_mailbox(scan: Scan, space: int) -> int:
    """Ann Example <ann@example.com>"""
    name = _NAME_BEFORE.search(_decoded(scan.text, space - 48, space))
    if not name or people.name_in_prose(name[0]) != name[0]:
        return 0
    return _add(scan, space - len(name[0].encode()), name[0])


def _addressed(found: Field) -> str:
    """After a greeting or above a signature, a name ends its clause."""
    name = people.name_in_prose(found.value)
    return name if _ENDS_CLAUSE.match(found.value, len(name)) else ""


def _full_name(found: Field) -> str:
    name = people.name_in_prose(found.value)
    return name if " " in name and people.could_be_person(people.leading_name(found.value)) else ""


def _chinese_name(found: Field) -> str:
    return people.chinese_name(found.value)


def _read_before_sequel(scan: Scan, end: int) -> int:
    if name := people.chinese_name_ending(_decoded(scan.text, end - 12, end)):
        scan.spans.append((end - len(name.encode()), end, "name", end))
    return 0


def _read_before_phone(scan: Scan, last_character: int) -> int:
    return _read_before_sequel(scan, last_character + 3)


DETECTORS = (
    Detector(rf"\b(?:(?:{_GIVEN_NAME})(?:[ ,.:!?'\r\n]|’|$)|{_WORD_AND_SURNAME})", _read_given_name),
    Detector(rf" (?:{_SURNAME})\b", _read_surname),
    Detector(r" <[\w.+-]+@", _read_mailbox),
    field("name", _GREETING, _addressed, f"[{CAPITAL}]", joiner=",? "),
    field("name", _SIGN_OFF, _addressed, f"[{CAPITAL}]", joiner=r"\s+"),
    field("name", _ROLE, _full_name, _TWO_CAPITALS, joiner=",? (?:is )?"),
    field("name", _CHINESE_ROLE, _chinese_name, people.CHINESE_SURNAME, joiner="是|为|為| |"),
    Detector(_CHINESE_SEQUEL, _read_before_sequel),
    Detector(_CHINESE_PHONE_NEXT, _read_before_phone),
)
