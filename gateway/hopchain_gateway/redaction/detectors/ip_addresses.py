"""Public IP addresses."""

import re
from socket import AF_INET6, inet_pton

from hopchain_gateway.redaction.sweep import Detector, Scan

_OCTET = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_NOT_PRIVATE = (
    rf"(?:[1-9]|1[1-9]|[2-9]\d|1[013458]\d|12[0-689]|16[0-8]|1[79][013-9]|2[0-4]\d|25[0-4])\.{_OCTET}"
    r"|169\.(?:25[0-35]|2[0-4]\d|1?\d?\d)|172\.(?:\d|1[0-5]|3[2-9]|[4-9]\d|[12]\d\d)"
    r"|192\.(?:\d?\d|1[0-57-9]\d|16[0-79]|2\d\d)"
)
_NOT_ZERO = r"(?:25[0-5]|2[0-4]\d|1\d\d|0?[1-9]\d|0{0,2}[1-9])"
# What ends in .0.0 is a network, or the browser's version that every line of a web log has.
_PUBLIC_IPV4 = rf"(?:{_NOT_PRIVATE})\.(?:{_NOT_ZERO}\.{_OCTET}|0{{1,3}}\.{_NOT_ZERO})"
# The trigger has judged the numbers already. What may follow them shows a version.
_IPV4 = re.compile(
    rb"_?+(?<!\d\.)(\d++\.\d++\.\d++\.\d++)(?![A-Za-z]|\.\d{1,3}(?!\d)|-\d{1,2}(?![\d.])"
    rb"|[-.+](?:alpha|beta|rc|dev|SNAPSHOT|RELEASE|Final|jar|tar|zip|whl|dfsg|(?:el|py|cp|deb|\d*ubuntu)\d))"
)
# Matching backwards from the address tries one place, where a search would try each.
_VERSION_WORDS = b"v|ver|rev|release|build|firmware|kernel|sdk|oid|section"
_VERSION_BEFORE_REVERSED = re.compile(
    rb"""(?: si)?[\\"' :=.-]*+(?i:noisrev|(?:%s)(?![a-z]))|/[A-Za-z]+[A-Z]| ?=[=>~]|~~| ?\xa7\xc2|\W*%s"""
    % (_VERSION_WORDS[::-1], "版本".encode()[::-1])
)


def _read_ipv4(scan: Scan, position: int) -> int:
    match = _IPV4.match(scan.text, position)
    if not match:
        return 0
    start, end = match.span(1)
    if _VERSION_BEFORE_REVERSED.match(scan.text[start - 16 if start > 16 else 0 : start][::-1]):
        scan.doubts.append((start, end))
    else:
        scan.spans.append((start, end, "ip", 0))
    return end


_HEX = "[0-9a-fA-F]"
_IPV6_TRIGGER = rf"\b(?:{_HEX}{{1,4}}(?::{_HEX}{{1,4}}){{7}}|[23]{_HEX}{{3}}(?::{_HEX}{{1,4}}){{0,6}}::)"
_IPV6 = re.compile(
    rf"(?:{_HEX}{{1,4}}:){{7}}{_HEX}{{1,4}}|[0-9a-fA-F:]{{0,34}}::(?:{_HEX}{{1,4}}:?){{0,7}}".encode()
)
# Reserved (with loopback), unique local, link-local, and a netmask.
_NOT_PUBLIC = re.compile(rb"[\x00\xfc\xfd]|\xfe[\x80-\xbf]|\xff{3}")
_FINGERPRINT = re.compile(rb"(?:\w\w:){7}\w\w")


def _read_ipv6(scan: Scan, start: int) -> int:
    match = _IPV6.match(scan.text, start)
    if not match:
        return 0
    written = match[0] if match[0].endswith(b"::") else match[0].rstrip(b":")
    try:
        address = inet_pton(AF_INET6, written.decode())
    except OSError:
        return 0
    if not _NOT_PUBLIC.match(address) and not _FINGERPRINT.fullmatch(written):
        scan.spans.append((start, start + len(written), "ip", 0))
    return start + len(written)


DETECTORS = (
    Detector(rf"(?:\b|_){_PUBLIC_IPV4}(?:\b|_)", _read_ipv4),
    Detector(_IPV6_TRIGGER, _read_ipv6),
)
