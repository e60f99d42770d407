"""Email addresses."""

import re
import string

from hopchain_gateway.redaction.sweep import Detector, Scan

_LOCAL_CHARACTERS = (string.ascii_lowercase + string.digits + "._%+-'" + string.ascii_uppercase).encode()
# Latin, Greek and Cyrillic letters count. Chinese is left out, since no space would part it from the prose.
_LOCAL_PART_REVERSED = re.compile(rb"(?:[\w.%+'-]|[\x80-\xbf][\xc3-\xd3]|[\x80-\xbf][\xb8-\xbb]\xe1)+")
_OTHER_SCRIPT_REVERSED = re.compile(
    rb"\d*+(?:(?:[\x80-\xbf]{2}[\xe4-\xe9]){1,2}\.(?:[\x80-\xbf]{2}[\xe4-\xe9]){1,2})"
    rb"|(?:[\x80-\xbf]{2}[\xe0\xe4-\xed]|[\x80-\xbf][\xd4-\xdb]){1,12}"
)
_DOMAIN = re.compile(
    rb"@(?:[\w\x80-\xd3\xe1-]{1,189}+\.){1,8}"
    rb"(xn--[a-z0-9-]{2,59}|[A-Za-z]{2,24}+(?![\xd0\xd1])|(?:[\xd0\xd1][\x80-\xbf]|[A-Za-z]){2,24}+)"
    rb"|@(?:[\xe4-\xe9][\x80-\xbf]{2}){1,20}\.(?:[a-z]{2,24}(?:\.[a-z]{2})?|(?:[\xe4-\xe9][\x80-\xbf]{2}){2})"
)
_SPELLED_DOMAIN = re.compile(rb"(?i) ?[\[(]at[\])] ?(?:[\w-]{1,63}(?:\.| ?[\[(]dot[\])] ?)){1,4}[a-z]{2,24}")
# logo@2x.png, getty@tty1.service, rabbit@mq.prod.svc and the like.
_FILE_ENDINGS = frozenset(b"png jpg jpeg gif svg webp js css json service socket tgz slice svc".split())
# What follows a colon in a URL is a password, unless it starts as a port does.
_URL_USER = re.compile(rb"://[^\s/:@\"\\?#,\[]*:(?!\d+[?#,;|&])[^\s/\"\\]*\Z")
_PLAIN_EDGES = frozenset(b' "\n\t')
_AT, _QUOTE = b'@"'


def find_emails(scan: Scan) -> None:
    """These are the commonest finds, and looking for one byte costs a fraction of stopping the sweep."""
    text = scan.text
    at = text.find(_AT)
    while at >= 0:
        # Many logs have keys such as "@timestamp".
        domain = _DOMAIN.match(text, at) if text[at - 1] != _QUOTE else None
        if domain and domain[1] not in _FILE_ENDINGS:
            _add_address(scan, at, domain.end())
        at = text.find(_AT, at + 1)


def _read_spelled(scan: Scan, at: int) -> int:
    if domain := _SPELLED_DOMAIN.match(scan.text, at):
        _add_address(scan, at, domain.end())
    return 0


def _add_address(scan: Scan, at: int, end: int) -> None:
    before = scan.text[at - 128 if at > 128 else 0 : at]
    rest = before.rstrip(_LOCAL_CHARACTERS)
    if rest and rest[-1] not in _PLAIN_EDGES:
        if rest[-1] > 0x7F:
            backwards = before[::-1]
            match = _OTHER_SCRIPT_REVERSED.match(backwards) or _LOCAL_PART_REVERSED.match(backwards)
            rest = before[: -match.end()] if match else before
        if _URL_USER.search(rest):
            return
    local = before[len(rest) :].lstrip(b".'%+-")
    if local and local != b"git":
        scan.spans.append((at - len(local), end, "email", 0))


DETECTORS = (Detector(r" ?[\[(](?i:at)[\])]", _read_spelled),)
