"""Whether a value is a person's name, and where it ends."""

import re
from itertools import takewhile

from hopchain_gateway.redaction.detectors import lexicon

CAPITAL = "A-ZÀ-ÞĀ-ɏΑ-ΩЀ-ЯḀ-ỿ"
HAN = "一-鿿㐀-䶿"
PARTICLES = "van|von|der|den|de|del|della|da|das|do|dos|di|du|la|le|bin|binti|al|el|ter|ten|y"

_PARTICLE = f"(?:{PARTICLES}) "
_LETTER = rf"(?:[a-z]++|[^\W\d_{HAN}]|[\u0300-\u036f])"  # With the accents of decomposed text.
_ABBREVIATION = rf"[{CAPITAL}]\.(?![a-z])|(?:Mr|Mrs|Ms|Dr|Prof|Jr|Sr|St)\."
_WORD = rf"{_ABBREVIATION}|(?:d'|al-)?[{CAPITAL}]{_LETTER}*+(?:['’-](?!s\b){_LETTER}++)*+"
_NEXT_WORD = re.compile(
    rf"(?:^|(?<=\.)|[ +])(?:{_PARTICLE}){{0,2}}({_WORD})(?![\d_@/=]|:(?! *$)|-\d|\.[a-z])"
)
_CHINESE = re.compile(
    rf"[{HAN}]{{1,8}}(?:[·•‧][{HAN}]{{1,8}}){{1,2}}|[{HAN}] [{HAN}]{{1,2}}(?![{HAN}:：])|[{HAN}ぁ-ヿ가-힣]+"
)
_CHINESE_NEXT = re.compile(
    "电话|電話|手机|手機|地址|住址|性别|性別|先生|女士|小姐|身份|身分|联系|聯絡|邮箱|信箱|出生|年龄|年齡|的|已|是"
)
_CHINESE_THING = re.compile(lexicon.CHINESE_THING_WORDS)
_TWO_CHARACTER_SURNAMES = (
    "欧阳",
    "歐陽",
    "司马",
    "司馬",
    "上官",
    "诸葛",
    "諸葛",
    "司徒",
    "东方",
    "張簡",
    "范姜",
)
CHINESE_SURNAME = f"[{''.join(sorted(lexicon.CHINESE_SURNAMES))}]"
_CHINESE_NAME = re.compile(
    f"(?:{'|'.join(_TWO_CHARACTER_SURNAMES)}|{CHINESE_SURNAME})[{lexicon.CHINESE_GIVEN_CHARACTERS}]{{1,2}}"
)
_MOST_WORDS = 5


def leading_name(text: str) -> str:
    """The start of the text that has a name's form: capitalised words, or a few Chinese characters."""
    if chinese := _CHINESE.match(text):
        name = chinese[0]
        if following := _CHINESE_NEXT.search(name, 1):
            name = name[: following.start()]
        if len(name) <= 4 or not name.isalpha() or not "一" <= name[0] <= "鿿":
            return name
        return name[: 4 if name.startswith(_TWO_CHARACTER_SURNAMES) else 3]
    end = 0
    for count in range(_MOST_WORDS):
        word = _NEXT_WORD.match(text, end)
        if not word and count == 1 and text.startswith(", ", end):  # Smith, John
            word = _NEXT_WORD.match(text, end + 1)
            word = word if word and word[1].lower() in lexicon.GIVEN_NAMES else None
        if not word or word[1].lower() in lexicon.NEXT_LABELS:
            break
        if (end := word.end()) == len(text):
            break
    return text[:end]


def name_in_prose(text: str) -> str:
    """Like `leading_name`, but it stops at any word that is no name, and is empty if it names a thing."""
    words = leading_name(text.partition(": ")[0]).split(" ")
    name = " ".join(takewhile(lambda word: word.lower() not in lexicon.NO_NAMES, words))
    return name.rstrip(",") if could_be_person(name) and not name.isupper() else ""


def chinese_name(text: str) -> str:
    """A surname, and characters that are common in given names, at the start of the text."""
    match = _CHINESE_NAME.match(text)
    return match[0] if match and match[0] not in lexicon.CHINESE_NO_NAMES else ""


def chinese_name_ending(text: str) -> str:
    return next((end for end in (text[-4:], text[-3:], text[-2:]) if end and chinese_name(end) == end), "")


def could_be_person(name: str) -> bool:
    """No word of it names a thing."""
    if _CHINESE.match(name):
        return len(name) > 1 and not _CHINESE_THING.search(name)
    return len(name) > 1 and lexicon.THING_WORDS.isdisjoint(_words(name))


def is_full_name(name: str) -> bool:
    return len(name) <= 3 if _CHINESE.match(name) else len(_words(name)) > 1


def is_familiar(name: str) -> bool:
    """It has a common given name or surname in it."""
    if _CHINESE.match(name):
        is_usual = name[0] in lexicon.CHINESE_SURNAMES and len(name.replace(" ", "")) <= 3
        return is_usual or name.startswith(_TWO_CHARACTER_SURNAMES)
    words = _words(name)
    if len(words) == 1:
        return words[0] in lexicon.GIVEN_NAMES
    is_titled = words[0] in ("mr", "mrs", "ms", "miss", "dr")
    return is_titled or words[0] in lexicon.GIVEN_NAMES or not lexicon.SURNAMES.isdisjoint(words)


def _words(name: str) -> list[str]:
    return name.lower().replace(".", " ").replace(",", " ").replace("+", " ").split()
