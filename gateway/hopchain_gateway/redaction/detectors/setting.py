"""What the words around a number say about it: that it is an order id, say, or part of a UUID."""

import re
from enum import IntEnum
from itertools import product


class Setting(IntEnum):
    """From the likeliest place for personal data to the least likely."""

    PROSE = 0
    FIELD = 1
    """The value of a key that says nothing either way."""
    IDENTIFIER = 2
    """After `id`, `ref` or `order`, or joined to other characters."""
    TECHNICAL = 3
    """Named as an order id, a trace id, a time or an amount."""


_RECORDS = (
    "order|ord|invoice|inv|trace|span|txn|tx|tracking|shipment|ticket|sku|isbn|ean|upc|imei|serial|hash|sha"
    "|commit|checksum|etag|uuid|guid|version|rev|revision|build|batch|port|range|block|blk|run|job|parcel"
    "|po|lot|gtin|barcode|cursor|snapshot|rrn|consignment|订单|訂單|发票|發票"
)
# These also name fields that hold free text, so they count only with "id" or the like after them.
_EVENTS = (
    "transaction|trade|request|req|session|event|msg|message|correlation|flow|sequence|exec|交易|流水|单|單"
)
_OWNERS = "id|uid|ref|reference|key|account|acct|tenant|project|item|product|merchant|mid|claim"
_MEASURES = (
    "ts|timestamp|time|epoch|duration|latency|elapsed|took|uptime|bytes|size|length|count|total"
    "|amount|balance|price|seq|sequence|offset|nonce|seed|crc|pid|tid|inode|cursor|lsn|rss|memory|lag"
    "|hash|字节数|时间戳|金额|金額|大小|偏移量"
)
_NUMBER_WORDS = "id|ids|no|nr|num|number|ref|reference|code|号|號|编号|編號|号码|號碼|序号|序號"
_SERIES = (
    "tokens|sizes|lengths|counts|totals|buckets|samples|latencies|durations|timings|offsets|ports|pids|rows"
)


def _word_set(*alternatives: str) -> frozenset[bytes]:
    return frozenset("|".join(alternatives).encode().split(b"|"))


_NUMBERED = frozenset(map(b"".join, product(_word_set(_RECORDS, _EVENTS), _word_set(_NUMBER_WORDS))))
_MEASURE_WORDS = _word_set(_MEASURES)
_SERIES_WORDS = _word_set(_SERIES)
_UNITS_IN_KEYS = _word_set("ms|ns")
_IDENTIFIER_WORDS = frozenset(map(b"".join, product(_word_set(_RECORDS, _OWNERS), (b"", b"s"))))
_CHINESE_WORDS = re.compile(
    b"(?:%s)$" % b"|".join(word for word in _NUMBERED | _MEASURE_WORDS | _IDENTIFIER_WORDS if word[:1] > b"z")
)
# Read backwards from the number: punctuation, perhaps "is" or a Chinese colon, and two words in any style.
_WORDS_REVERSED = re.compile(
    rb"""([ \t\\"':=#_/.(\[-]*+)(?:si |saw |\x9a\xbc\xef)?"""
    rb"""([a-z]++[A-Z]?|[A-Z]*+)[ _.-]?([a-z]++[A-Z]?|[A-Z]*+)"""
)
_CHINESE_CONNECTOR = re.compile("(?:：|为|為|是)$".encode())
# No price is as long as a card, whose payment's currency may follow it.
_UNIT = re.compile(
    r"(?: ?(?:[nmu]s|[kKMG]i?B|bytes|rows|records|items|tokens|seconds|字节|位元組|条记录|筆資料)"
    r"|(?<!\d{13}) ?(?:USD|EUR))(?![A-Za-z0-9])".encode()
)
_JOINED_AFTER = re.compile(rb"[-_.:][0-9A-Za-z]|/[A-Za-z]")
_JOINED_BEFORE = re.compile(rb"[0-9A-Za-z][-_.#/]|\d:|_-")
_ASSIGNS = re.compile(rb'=|":|#$')
_UUID_AROUND = re.compile(rb"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ID_OF_PERSON = re.compile(rb"[A-Z][a-z]+ [A-Z][a-z]+, ID:? \Z")
_LONGEST_LIST = 2000
_FRACTION = re.compile(rb"\.\d*[1-9]")


def setting_of(text: bytes, start: int, end: int) -> Setting:
    """The setting of the number at text[start:end]."""
    is_bare = text[start:end].isdigit()
    if is_bare and (_UNIT.match(text, end) or _FRACTION.match(text, end, end + 20)):
        return Setting.TECHNICAL
    before = text[max(0, start - 40) : start]
    gap, word, two_words = _last_words(before)
    if word == b"id" and _ID_OF_PERSON.search(before):
        return Setting.FIELD
    # A full stop and a space end a sentence, and with it what "order" had to say; not so after "no.".
    if not gap.startswith(b". ") or word == b"no":
        is_measure = word in _MEASURE_WORDS or (word in _UNITS_IN_KEYS and _ASSIGNS.search(gap))
        if word in _NUMBERED or two_words in _NUMBERED or (is_bare and is_measure):
            return Setting.TECHNICAL
        # A list under such a key may hold anything, as the rows of a query's result do.
        if word in _IDENTIFIER_WORDS or (word in _SERIES_WORDS and b"[" not in gap):
            return Setting.IDENTIFIER
    if not word and _last_words(before.rstrip(b"0123456789 "))[1] in _SERIES_WORDS:
        return Setting.IDENTIFIER
    if not word and _is_in_list_of_ids(text, start):
        return Setting.IDENTIFIER
    if _JOINED_BEFORE.fullmatch(before[-2:]) or _JOINED_AFTER.match(text, end):
        return Setting.IDENTIFIER
    return Setting.FIELD if _ASSIGNS.search(gap) else Setting.PROSE


def _is_in_list_of_ids(text: bytes, start: int) -> bool:
    head = text[max(0, start - _LONGEST_LIST) : start].rstrip(b'0123456789, "\\\n')
    return head.endswith(b"[") and _last_words(head[-40:])[1] == b"ids"


def is_in_uuid(text: bytes, start: int) -> bool:
    if text[start - 1 : start] != b"-" and text[start + 8 : start + 9] != b"-":
        return False
    uuid = _UUID_AROUND.search(text, max(0, start - 24), start + 36)
    return uuid is not None and uuid.start() <= start


def _last_words(before: bytes) -> tuple[bytes, bytes, bytes]:
    """The punctuation at the end, the word before it, and the last two words joined, in lower case."""
    backwards = _WORDS_REVERSED.match(before[::-1])
    assert backwards
    gap, last, previous = backwards.groups()
    if not before.isascii():
        words = _CHINESE_CONNECTOR.sub(b"", before[: len(before) - len(gap)][-18:])
        if chinese := _CHINESE_WORDS.search(words.replace(b" ", b"").lower()):
            return gap[::-1], chinese[0], b""
    return gap[::-1], last[::-1].lower(), (last + previous)[::-1].lower()
