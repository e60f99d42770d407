"""People's names under labels. The less a label says, the more the value must look like a name."""

import re

from hopchain_gateway.redaction.automata import spotter
from hopchain_gateway.redaction.detectors import lexicon, people
from hopchain_gateway.redaction.detectors.fields import Field, field
from hopchain_gateway.redaction.detectors.people import CAPITAL, HAN
from hopchain_gateway.redaction.detectors.values import OPENING
from hopchain_gateway.redaction.detectors.words import label_pattern
from hopchain_gateway.redaction.placeholders import PLACEHOLDER
from hopchain_gateway.redaction.sweep import Detector, Scan

_PEOPLE = (
    "customer|patient|employee|student|passenger|applicant|candidate|recipient|receiver|beneficiary|payee"
    "|payer|buyer|holder|person|guardian|spouse|father|mother|doctor|physician|insured|borrower|travell?er"
    "|consignee|plaintiff|defendant|attorney|nurse|instructor|teacher|claimant|subscriber"
)
_PEOPLE_OR_THINGS = (
    "author|owner|sender|contact|client|user|member|guest|tenant|driver|manager|assignee|reporter|reviewer"
    "|requester|committer|billing|shipping|display|account|profile|child|parent|witness"
    "|creditor|debtor"
)
_CHINESE_ROLES = (
    "(?:收件|寄件|收货|收貨|发件|联系|聯絡|連絡|负责|負責|申请|申請|持卡|收款|付款|经办|經辦|投保|被保|监护|監護"
    "|訂購|代表|契約書|承租|出租|借款)人"
)
NAME_WORDS = label_pattern(
    f"(?:first|last|full|given|family|middle|maiden|legal|real|birth|nick|fore|{_PEOPLE})(?:'s)? names?"
    "|surname|card holder|name on card|vorname|nachname|prénom|apellidos?|姓名|姓氏|户名|戶名",
    "fname|lname",
)
ROLE_WORDS = label_pattern(
    f"(?:{_PEOPLE}|{_PEOPLE_OR_THINGS})s?|(?:{_PEOPLE_OR_THINGS})(?:'s)? name|attendees?|participants?"
    "|signature|(?:signed|created|updated|approved|submitted|prepared|requested) by"
    f"|(?:bill|ship|sold|assigned) to|next of kin|{_CHINESE_ROLES}"
    "|客户|客戶|顾客|顧客|患者|病患|员工|員工|学生|學生|旅客|乘客|作者|名字|甲方|乙方",
    "attn",
)
_GREETINGS = ("Dear", "Hi", "Hello", "I am", "I'm")
_INTRODUCTIONS = (
    rf"\b(?:(?i:(?:my|his|her|your|first|last|full|maiden|(?:{_PEOPLE}|client|user)(?:'s)?) name) (?:is|was)"
    rf"|(?:Mr|Mrs|Ms|Mx|Dr|Prof)\.?|Miss|Mister|Madam|Sir|Professor|Rev\.|Hon\.|{'|'.join(_GREETINGS)})"
)
_CHINESE_INTRODUCTIONS = f"(?:我叫|名叫|名字叫|(?:姓名|名字|{_CHINESE_ROLES})(?:是|为|為))"
_BEGINS = f"{OPENING}[{CAPITAL}{HAN}ぁ-ヿ가-힣]"
# One capitalised word counts only if it is a given name. Most lines of a Java log have another after a role.
_GIVEN_NAME = lexicon.capitalised(lexicon.GIVEN_NAMES)
_BEGINS_AS_PERSON = (
    rf"{OPENING}(?:[{CAPITAL}][^\s\":=>：】]*[ +](?:[{CAPITAL}]|(?:{people.PARTICLES}) |d'|al-)"
    rf"|[{CAPITAL}][^a-z]|{_GIVEN_NAME}|[{HAN}ぁ-ヿ가-힣])"
)
# Spans and steps have names too, such as "GET /orders". In quotes, no such thing may follow the first word.
_BEGINS_AS_BARE_NAME = (
    rf"""[{CAPITAL}]|(?:\[\s*)?\{{\s*\\*["'](?:[^s]|s[^t]|st[^r])|\[\s*\\*["'][{CAPITAL}]"""
    rf"""|{OPENING}(?:[{HAN}ぁ-ヿ가-힣]|[a-z]+ [a-z]+[\\"'])"""
    rf"""|\\*["'][{CAPITAL}][^\s\d"'/_]*(?:["',]| (?:[^a-z\d/]|(?:{people.PARTICLES}) |d'|al-))"""
)
# A form's layout: a label and its value in two cells, or on two lines.
_LAYOUT = r"\**:? *(?:[|\t]|\r?\n)[ \t]*"

_PART_OF_NAME = re.compile("(?i)first|last|given|family|middle|full|sur|text|姓|名".encode())
# GitHub's full_name is owner/repository, and a prepared SQL statement has :name.
_NO_NAME = re.compile(r"[\w.-]+/[\w./-]+|\d+|[:$%?]\S*")
_LOWER_CASE_NAME = re.compile(r"[a-z][a-z'+-]+(?: [a-z'-]+(?=$|[,;]))?(?![\w/(.])")
_AFTER_NAME = re.compile(r"$|,| <| \(|先生|女士|小姐")
_speaks_of_person = spotter(
    rf"mail|phone|mobile|birth|\bdob\b|\bssn\b|gender|\bage\b|passport|street|{_PEOPLE}|author|contact"
    "|user|people|member|(?:first|last|sur)_?name|电话|電話|手机|手機|性别|性別|邮箱|地址"
)
_speaks_of_goods = spotter(r"product|brand|price|\bsku\b")
_has_id_of_thing = spotter("(?:project|workspace|team|board|repo|channel|dashboard|folder)_?id")
_VALUE_NEXT = re.compile(rb'\\*",\s*\\*"[Vv]alue\\*":')  # {"name": "User-Agent", "value": …}
_CLASS_BEFORE = re.compile(rb"(?:\w\.|\b[VDIWE] |[A-Z]{4} +)[A-Z][A-Za-z]*$")  # INFO WindowManager:
_ACRONYM_FIRST = re.compile(r"[A-Z]{2,} [A-Z_-]{2,} .*[a-z]")
_THING_IN_KEY = re.compile(rb"(?i)(?:app|application|resource|service|device|group|policy|role)[_.-]?$")
_THING_BEFORE = re.compile(
    rb"(?i)(?:[.-]|\b(?:file|host|company|business|product|project|bank|service|server|table|column|item|event"
    rb"|organi[sz]ation|team|plan|policy|domain|app|application|device|model|brand|school|hotel|city|country"
    rb"|test)[ .-])(?<!\w\.)$"
)


def _surely_a_name(found: Field) -> str:
    value = found.value
    if found.key is not None and not _PART_OF_NAME.match(found.key):
        return ""
    if found.is_delimited:
        return value if len(value) <= 200 and not _NO_NAME.fullmatch(value) else ""
    lower_case = _LOWER_CASE_NAME.match(value)
    return people.leading_name(value) or (lower_case[0] if lower_case else "")


def _possible_name(found: Field) -> str:
    name = people.leading_name(found.value)
    if found.is_delimited and not _AFTER_NAME.match(found.value, len(name)):
        return ""
    return name if people.could_be_person(name) else ""


def _name_of_role(found: Field) -> str:
    name = _possible_name(found) if found.key is None else ""
    if not name or people.is_familiar(name):
        return name
    is_thing = _is_display_name_of_thing(found) if found.is_delimited else found.follows(_CLASS_BEFORE)
    return name if people.is_full_name(name) and not is_thing and not _is_title_of_rule(found) else ""


def _is_title_of_rule(found: Field) -> bool:
    """An intrusion detector's `signature`, such as "ET SCAN Potential SSH Scan"."""
    return found.text.startswith(b"signature", found.label_start) and bool(_ACRONYM_FIRST.match(found.value))


def _is_display_name_of_thing(found: Field) -> bool:
    if found.text[found.label_start : found.label_start + 7].lower() != b"display":
        return False
    if found.follows(_THING_IN_KEY):
        return True
    around = _object_around(found)
    return _speaks_of_goods(around) and not _speaks_of_person(around)


def _familiar_name(found: Field) -> str:
    """What follows may as well be the next heading of a table, or the rest of a sentence."""
    name = people.leading_name(found.value)
    is_person = name and people.could_be_person(name) and people.is_familiar(name)
    return name if is_person and not found.follows(_THING_BEFORE) else ""


def _bare_name(found: Field) -> str:
    """Pods, files and products have a `name` too."""
    if found.follows(_THING_BEFORE):
        return ""
    if found.key is not None:
        return _surely_a_name(found)
    if found.is_delimited and found.value.islower():
        return found.value if people.could_be_person(found.value) and people.is_familiar(found.value) else ""
    name = _possible_name(found)
    if not name or (people.is_familiar(name) and not _is_named_after_person(name, found)):
        return name
    if not found.is_delimited:
        return name if people.is_full_name(name) else ""
    if _VALUE_NEXT.match(found.text, found.value_end):
        return ""
    around = _object_around(found)
    if not people.is_full_name(name) and _has_id_of_thing(around):
        around = around.replace(b"user_id", b"").replace(b"userid", b"")  # The user who made it.
    return name if _speaks_of_person(around) else ""


def _is_named_after_person(name: str, found: Field) -> bool:
    """A Victoria Sponge, with its price."""
    first, *others = name.lower().split(" ")
    may_be_word = first in lexicon.ALSO_WORDS and lexicon.SURNAMES.isdisjoint(others)
    return may_be_word and _speaks_of_goods(_object_around(found))


def _object_around(found: Field) -> bytes:
    """A field's neighbours and their object's own name, in lower case: they say what it describes."""
    text, start = found.text, found.label_start
    lower, upper = max(0, start - 200), start + 200
    # Where each value is wrapped in its type, braces say nothing of where the object ends.
    if text.find(b"{", start, min(found.value_end, upper)) < 0:
        opening, closing = text.rfind(b"{", lower, start), text.find(b"}", start, upper)
        if opening >= 0:
            lower = max(0, opening - 20, text.rfind(b"}", lower, opening))
        upper = closing if closing >= 0 else upper
    return PLACEHOLDER.sub(b"", text[lower:upper]).lower()


def _introduced_name(found: Field) -> str:
    name = people.leading_name(found.value)
    if not people.could_be_person(name):
        return ""
    is_greeting = found.text.startswith(tuple(map(str.encode, _GREETINGS)), found.label_start)
    return name if not is_greeting or people.is_familiar(name) else ""


def _read_before_title(scan: Scan, title: int) -> int:
    """王小明先生: with no space before it, the name starts at a surname."""
    before = scan.text[max(0, title - 9) : title].decode(errors="surrogateescape")
    for name in (before[-3:], before[-2:]):
        if (
            len(name) > 1
            and people.leading_name(name) == name
            and name[0] >= "一"
            and people.is_familiar(name)
        ):
            scan.spans.append((title - len(name.encode()), title, "name", title))
            break
    return 0


DETECTORS = (
    Detector("先生|女士|小姐", _read_before_title),
    field("name", NAME_WORDS, _surely_a_name),
    field("name", ROLE_WORDS, _name_of_role, _BEGINS_AS_PERSON),
    field("name", rf"(?:{NAME_WORDS}|\bName)", _familiar_name, f"[{CAPITAL}{HAN}]", joiner=_LAYOUT),
    field("name", rf"(?:{NAME_WORDS}|\bName)", _name_of_role, f"[{CAPITAL}{HAN}]", joiner=r":? *\.{3,} *"),
    field("name", ROLE_WORDS, _familiar_name, f"[{CAPITAL}{HAN}]", joiner=r":? *\r?\n *"),
    field("name", r"\bFN", _possible_name, f"[{CAPITAL}{HAN}]", joiner=":"),  # vCard
    field("name", f"(?:患者|病患|{_CHINESE_ROLES})", _familiar_name, f"[{HAN}]{{2,3}}[，、。(]", joiner=" ?"),
    field("name", r"\b(?i:names?)", _bare_name, _BEGINS_AS_BARE_NAME),
    field("name", _INTRODUCTIONS, _introduced_name, f"[{CAPITAL}]", joiner=" "),
    field("name", _CHINESE_INTRODUCTIONS, _name_of_role, _BEGINS, joiner=" ?"),
)
