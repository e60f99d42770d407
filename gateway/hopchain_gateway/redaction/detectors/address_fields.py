"""Postal addresses under labels."""

import re

from hopchain_gateway.redaction.detectors.fields import Field, field
from hopchain_gateway.redaction.detectors.people import CAPITAL, HAN
from hopchain_gateway.redaction.detectors.values import ASSIGNMENT, OPENING
from hopchain_gateway.redaction.detectors.words import label_pattern

ADDRESS_WORDS = label_pattern(
    r"(?:address|addr|street)(?:es)?(?: (?:line|name))?(?: \d)?|residence"
    "|地址|住址|住所|居住地|户籍地|戶籍地|街道"
)
POSTCODE_WORDS = label_pattern("(?:zip|post|postal) code|邮编|邮政编码|郵遞區號", "zip")

_NOT_POSTAL = re.compile(
    (
        r"(?i)(?:(?<![a-z])(?:ip|ipv[46]|mac|web|base|peer|bind)|e-?mail|remote|listen|server|host|wallet|contract"
        "|memory|邮箱|邮件|郵件|服务器|伺服器|链接|下载|接口|网络|仓库|项目)[ _.-]?$"
    ).encode()
)
_PART_OF_ADDRESS = re.compile(
    (
        "(?i)street|line|addr|city|town|locality|zip|post|district|house|building|apt|apartment|unit|suite"
        "|number|formatted|full|text|^lat|^lon|lng|市|区|區|街|路|址|邮|郵"
    ).encode()
)
_END_OF_ADDRESS = re.compile(
    # The next label, a separator, the end of the sentence, or its next clause.
    r"[,.]? +(?:[A-Za-z_-]+|(?:Phone|Date of|Zip|Postal|Email|Contact) [A-Za-z]+)[:=]"
    r"| *(?:联系|聯絡|收件)?(?:电话|電話|手机|手機|邮编|姓名|收件人)"
    r"|[;|&(\t，。；]|(?:(?<=[a-z]{4})|(?<=\d))\.(?: |$)|,? (?:and|or|but|is|was|for) [a-z]"
)
_MACHINE = re.compile(r"(?:\d+\.){3}\d|[\da-fA-F]*:[\da-fA-F]*:|0x|\S*(?:\.[a-z]{2}|:\d|@|://)\S*$")
_POSTAL = re.compile(rf"(?s)(?=.*[^\W\d])(?=.*\d).*[ +]|[{CAPITAL}]\S*[ +][{CAPITAL}]|.*[{HAN}]{{3}}")
# Not "An der Alster 5" or "The old mill, Leeds".
_SENTENCE = re.compile(r"(?:[Aa]n?|The) [a-z\d](?!.*(?:, [A-Z\d]| [A-Z][a-z]+ \d))|\d+ (?:octets|bytes|bits)")
_POSTCODE = re.compile(
    r"(?:[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{3,7}(?:-\d{3,4}| ?[A-Z]{2}\b)?)(?!\w)"
)
_WHEREABOUTS = (
    r"\b(?i:(?:liv|resid|locat)(?:e[sd]?|ing) (?:at|on)|address at"
    r"|(?:(?:ship|deliver|mov)(?:p?e?d)?|(?:ship|deliver|send|post|mail) (?:it|them|this)) to)"
)
_NUMBER_AND_STREET = re.compile(rf"\d{{1,6}}(?: [{CAPITAL}][^\W\d_]+){{2,4}}(?!\w)")
_LONGEST = 400


def _address(found: Field) -> str:
    value = found.value
    if len(value) > _LONGEST or found.follows(_NOT_POSTAL):
        return ""
    if not found.is_delimited and (end := _END_OF_ADDRESS.search(value)):
        value = value[: end.start()].rstrip(" ,")
    if _MACHINE.match(value):
        return ""
    if found.key is not None:
        return value if _PART_OF_ADDRESS.search(found.key) else ""
    is_street = found.text[found.label_start : found.label_start + 6].lower() == b"street"
    if not found.is_delimited and _SENTENCE.match(value):
        return ""
    return value if (is_street and found.is_delimited) or _POSTAL.match(value) else ""


def _street(found: Field) -> str:
    match = _NUMBER_AND_STREET.match(found.value)
    return match[0] if match else ""


def _postcode(found: Field) -> str:
    match = _POSTCODE.match(found.value)
    return match[0] if match else ""


DETECTORS = (
    field("address", ADDRESS_WORDS, _address, rf"[\[{{]|{OPENING}(?:[^\x00-\x7f]|[A-Z]|[\w#/,.-]+[ +])"),
    field(
        "address", "(?:(?i:address) is:?|(?:地址|住址)(?:是|为|為))", _address, rf"\d|[{HAN}]", joiner=" ?"
    ),
    field("address", _WHEREABOUTS, _street, rf"\d+ [{CAPITAL}]", joiner=" "),
    field("address", r"\b(?i:line_?1)", _street, rf"{OPENING}\d+ [{CAPITAL}]"),
    field("address", POSTCODE_WORDS, _postcode, rf"{OPENING}[A-Z]{{0,2}}\d", joiner=f"{ASSIGNMENT}| is | "),
)
