"""Postal addresses that their own form gives away."""

import re

from hopchain_gateway.redaction.automata import searcher
from hopchain_gateway.redaction.detectors.people import CAPITAL, HAN
from hopchain_gateway.redaction.sweep import Detector, Scan

_LETTERS = "[A-Za-zÀ-ɏ'’-]"
_WORD = rf"[{CAPITAL}]{_LETTERS}*\.?"
_NUMBER = r"\d{1,6}[A-Za-z]?(?:[-/]\d{1,4})?"
_STREET_WORD = rf"(?:{_WORD}|\d{{1,3}}(?:st|nd|rd|th))"
_STREET_TYPES = (
    "Street|St|Avenue|Ave|Road|Rd|Boulevard|Blvd|Lane|Ln|Drive|Dr|Court|Ct|Place|Pl|Square|Sq|Terrace|Way|Parkway"
    "|Pkwy|Highway|Hwy|Circle|Cir|Crescent|Close|Trail|Plaza|Alley|Gardens|Grove|Mews|Heights|Turnpike|Expressway"
    "|Freeway|Broadway|Parade|Quay|Marg|Nagar|Str"
)
_STREET_TYPE = f"(?:{_STREET_TYPES}|{_STREET_TYPES.upper()}|street|avenue|road|boulevard|lane)"
# These end the names of other things too, so they count only after "at".
_OTHER_STREET_TYPES = (
    "Path|Run|Parks?|Ridges?|Loop|Row|Walk|Hills?|Crossing|Pike|Point|Cove|Creek|Estates?|Landing|Manors?|Meadows?"
    "|Springs?|Vista|Village|Green|Glen|Harbou?r|Hollow|Commons?|Valley|Wharf|Circus|Rise|Gate|Bridge|Fields?"
)
_UNIT_WORDS = "(?i:apt|apartment|suite|ste|unit|flat|floor|room|bldg|studio)"
_UNIT = rf"(?:{_UNIT_WORDS}\.? #?[A-Z]?\d+[A-Za-z]?|#\d+(?:-\d+)?)"
_DWELLING = r"(?:Apt\.?|Apartment|Suite) #?\d+[A-Z]?\b"
_STATES = (
    "A[BKLRSZ]|BC|C[AOT]|D[CE]|F[LM]|G[AU]|HI|I[ADLN]|K[SY]|LA|M[ABDEHINOPST]|N[BCDEHJLMSVY]|O[HKNR]|P[AERW]|QC|RI"
    "|S[CDK]|T[NX]|UT|V[AIT]|W[AIVY]|NSW|VIC|QLD|ACT|TAS"
)
_UK_POSTCODE = r"[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}"
_POSTCODE = rf"(?:\d{{4,6}}(?:-\d{{3,4}})?|{_UK_POSTCODE}|[A-Z]\d[A-Z] ?\d[A-Z]\d)"
_BREAK = r"(?:,? ?\r?\n[ >]*(?:, )?|,? )"
_PLACE = rf"{_WORD}(?: {_WORD}){{0,2}}"
_BARE_PLACE = rf"[{CAPITAL}]{_LETTERS}+(?: [{CAPITAL}]{_LETTERS}+){{0,2}}"
_TOWN = (
    rf"(?:(?:{_BREAK}{_PLACE}){{1,4}}{_BREAK}{_POSTCODE}|{_BREAK}\d{{4,5}} {_PLACE}"
    rf"|, {_PLACE}, (?:{_STATES})|(?:, {_BARE_PLACE}){{1,2}})\b"
)
_ENDING = rf"(?:\.?{_BREAK}{_UNIT})?(?:\.?{_TOWN})?"

_STREET_FIRST = (
    "[Rr]ue|Avenue|avenue|[Bb]oulevard|[Cc]hemin|[Aa]llée|[Ii]mpasse|Via|Viale|Piazza|Corso|Vicolo|Calle|Avenida|Avda\\."
    r"|Av\.|Paseo|Plaza|Camino|Carrer|Rua|Rúa|Travessa|Praça|Alameda|Estrada|Rodovia|ul\.|Ul\.|Jalan|Lorong"
)
_JOINED_TYPES = (
    r"stra(?:ss|ß)e|str\.|weg|gasse|platz|allee|straat|laan|plein|gracht|gatan|vägen|gade|vej|veien|vegen|gata|katu"
    "|kuja|stræti|braut|-Stra(?:ss|ß)e|-Platz|-Weg|-Allee|-Ring"
)
_NAMED_STREET = rf"(?:{_STREET_FIRST})(?: (?:d[aeiou]s?|del|della|la|las|los|l'|d')){{0,2}} ?{_WORD}"
_MORE_NAME = rf"(?: (?:d[aeiou]s? |del |la )?{_WORD}){{0,3}}"

# Each form has the part that it needs, and what may follow.
_FORMS = (
    (
        rf"{_NUMBER},? (?:{_STREET_WORD} ){{1,4}}{_STREET_TYPE}\b",
        r"(?: (?:[NS][EW]?|[EW]|(?:North|South)(?:[ew][ae]st)?|East|West)\b)?",
    ),
    (rf"{_NUMBER} {_WORD}(?: {_LETTERS}+){{1,2}}{_BREAK}{_UNIT}", ""),
    (
        rf"{_NUMBER} {_WORD}(?: {_LETTERS}+){{1,2}}(?:, |\r?\n){_PLACE}"
        rf"(?:,? (?:{_STATES}) \d{{4,5}}|, {_PLACE},? \d{{5}}\b|{_BREAK}{_UK_POSTCODE})",
        r"(?:-\d{4})?",
    ),
    (rf"(?:{_NUMBER} )?{_WORD}(?: {_LETTERS}+){{0,2}} {_NUMBER}\.?{_BREAK}{_DWELLING}", ""),
    (rf"(?:{_NUMBER},? )?{_DWELLING}", ""),
    (rf"{_NUMBER},? {_NAMED_STREET}", _MORE_NAME),
    (rf"{_NAMED_STREET}{_MORE_NAME},? (?:n[º°.] ?)?\d", r"\d{0,4}[A-Za-z]?\b"),
    (
        rf"[{CAPITAL}]{_LETTERS}{{2,24}}(?:{_JOINED_TYPES}| Stra(?:ss|ß)e| Str\.| utca| u\.) \d",
        r"\d{0,3}[a-z]?(?:[-/]\d+)?\b",
    ),
    (r"(?i:p\.? ?o\.? box|post office box|postbus|postfach) \d", r"\d*"),
    (
        r"(?:PSC|Unit) \d{4},? Box \d{4}|(?:USS|USNS|USNV|USCGC) [A-Z][a-z]+,?\s[AFD]PO",
        r"(?:,?\s[AFD]PO)?(?: A[AEP] \d{5})?",
    ),
    (rf"{_PLACE}, (?:{_STATES}) \d{{5}}\b", r"(?:-\d{4})?"),
    (rf"{_UK_POSTCODE}\b", ""),
)
_ADDRESS = searcher(r"\b(?:" + "|".join(f"(?:{first}){rest}" for first, rest in _FORMS) + ")" + _ENDING)
# Every form has one of these. The forms themselves start at any number or capital, and would multiply the
# states of the sweep's automaton.
_LANDMARK = "|".join(
    (
        rf" {_STREET_TYPE}\b",
        rf"\b{_UNIT_WORDS}\.? #?[A-Z]?\d|[A-Za-z],?\s+#\d",
        rf" (?:{_STATES}) \d{{4}}|, [A-Z][a-z]+(?: [A-Z][a-z]+)?,? \d{{5}}\b",
        r"\d[A-Z]? \d[A-Z]{2}\b",
        rf"\b(?:{_STREET_FIRST}) ?(?:[{CAPITAL}]|d[aeiou']|l[ao'])",
        rf"(?:{_JOINED_TYPES}| Stra(?:ss|ß)e| Str\.| utca| u\.) \d",
        r"(?i:box|postbus|postfach) \d|\s[AFD]PO",
    )
)
_OTHER_STREET = re.compile(rf"at (\d{{1,6}},? (?:[A-Z][a-z']+ ){{1,2}}(?:{_OTHER_STREET_TYPES}))\b".encode())
_MORE_DIGITS = re.compile(rb"[-. ]\d")
_REACH = 160
_UNIT_BEFORE = re.compile(rf"(?:{_UNIT}|Blk)(?:,? |\r?\n)$".encode())
_TIME_OR_DECIMAL_BEFORE = re.compile(rb"(?<![\d.])\d\d?[:.]$")
_NO_STREET = re.compile(
    rb"(?:Hard|Google|Flash|Disk|Shared|Test|USB|Wheel|One|Two|Connections?) (?:Drive|Way|Close)"
)
_NO_DWELLING = re.compile(rb"(?:(?<=Test )|(?<=Cipher )|(?<=Office ))Suite")


def _read_western(scan: Scan, landmark: int) -> int:
    text = scan.text
    position = max(landmark - _REACH, scan.read_until.get("address", 0))
    while position <= landmark:
        start, end = _ADDRESS(text, position, min(landmark + 2 * _REACH, len(text)))[0]
        if not 0 <= start <= landmark:
            break
        position = start + 1
        is_thing = _NO_STREET.search(text, start, end) or _NO_DWELLING.match(text, start)
        if not is_thing and not _is_after_time(text, start):
            unit = _UNIT_BEFORE.search(text, max(0, start - 24), start)
            scan.spans.append((unit.start() if unit else start, end, "address", 0))
            position = end
        scan.read_until["address"] = position
    # What passed for a house number may be the start of a longer one.
    return position if position > landmark and not _MORE_DIGITS.match(text, position) else 0


def _is_after_time(text: bytes, start: int) -> bool:
    return _TIME_OR_DECIMAL_BEFORE.search(text, max(0, start - 3), start) is not None


def _read_other_street(scan: Scan, at: int) -> int:
    if street := _OTHER_STREET.match(scan.text, at):
        scan.spans.append((*street.span(1), "address", 0))
    return 0


_COUNT = r"(?:\d{1,5}|[一二三四五六七八九十]{1,3})"
_CHINESE_TRIGGER = (
    rf"(?:路|街|道|巷|弄|村|里|胡同|小[区區]|新[区區]|苑|花[园園]|大厦|大廈)"
    rf"[东西南北中東]? ?(?:{_COUNT} ?段 ?)?"
    rf"(?:{_COUNT}(?:[-之]\d+)? ?[号號巷弄栋棟幢鄰室]|[A-Za-z]座)"
)
_CHINESE_REST = re.compile(
    rf"{_CHINESE_TRIGGER}(?:之\d+|[楼樓院]"
    rf"| ?(?:{_COUNT}|[A-Za-z]\d*)(?:[-之]\d+)? ?(?:[号號巷弄栋棟幢座楼樓层層室F]|单元|單元)"
    rf"|[{HAN}]{{2,8}}?(?:大厦|大廈|大楼|大樓|中心|广场|廣場|小[区區]|花[园園]|公寓)| \d{{6}}(?!\d))*+"
)
_PROVINCES = (
    "北京|上海|天津|重庆|河北|山西|辽宁|吉林|黑龙江|江苏|浙江|安徽|福建|江西|山东|河南|湖北|湖南|广东|海南|四川|贵州|云南|陕西|甘肃|青海"
    "|重慶|遼寧|黑龍江|江蘇|山東|廣東|貴州|雲南|陝西|甘肅|內蒙古|廣西|寧夏"
    "|内蒙古|广西|西藏|宁夏|新疆|香港|澳门|澳門|九龍|新界|[台臺][湾灣北中南東]|新北|桃園|高雄|基隆|新竹|嘉義"
)
# With no spaces, an address starts at its largest named place, or else shortly before the word for "road".
_CHINESE_START = re.compile(
    rf"(?:(?<!\d)\d{{3,6}} ?)?(?:(?:{_PROVINCES})[{HAN}]{{0,26}}"
    rf"|[{HAN}]{{2}}[省市县縣区區镇鎮乡鄉][{HAN}]{{0,20}})\Z"
    rf"|(?:(?![在于於到至往是为為的住址])[{HAN}]){{1,5}}\Z"
)
_NO_ROAD = re.compile("(?:线|線|链|鏈|通|频|頻|知|渠|管|轨|軌|公|这|這|那|网|網|电|電)$")


def _read_chinese(scan: Scan, position: int) -> int:
    before = scan.text[max(0, position - 100) : position].decode(errors="surrogateescape")
    head = _CHINESE_START.search(before)
    rest = _CHINESE_REST.match(scan.text[position : position + 200].decode(errors="surrogateescape"))
    if not head or not rest or (len(head[0]) <= 5 and _NO_ROAD.search(before)):
        return 0
    end = position + len(rest[0].encode())
    scan.spans.append((position - len(head[0].encode()), end, "address", 0))
    return end


DETECTORS = (
    Detector(_LANDMARK, _read_western),
    Detector(r"\bat \d+,? [A-Z][a-z']+ [A-Z]", _read_other_street),
    Detector(_CHINESE_TRIGGER, _read_chinese),
)
