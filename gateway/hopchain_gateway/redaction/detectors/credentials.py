"""Keys and tokens that their own form gives away. Those known only by a label are in `secret_fields`."""

import re

from hopchain_gateway.redaction.placeholders import PLACEHOLDER
from hopchain_gateway.redaction.sweep import Detector, Scan

# Prefix, the characters that follow, and the least number of them.
_TOKENS = (
    ("AKIA|ASIA|ABIA|ACCA", "[A-Z0-9]", 16),  # AWS
    ("AIza|GOCSPX-|ya29\\.", r"[\w-]", 24),  # Google
    ("LTAI|AKID", "[A-Za-z0-9]", 12),  # Alibaba, Tencent
    ("gh[pousr]_|github_pat_", r"\w", 20),
    ("gl(?:pat|rt|dt|ptt)-|glsa_|hv[sb]\\.|pypi-AgE|dckr_pat_|PMAK-|ATATT", r"[\w=-]", 20),
    ("xox[abeoprs]-|xapp-", r"[\w-]", 10),  # Slack
    ("[sr]k_(?:live|test)_|whsec_", r"\w", 10),  # Stripe
    ("sk-|xai-|pplx-|sq0(?:atp|csp)-", r"[\w-]", 20),
    ("hf_|npm_|gsk_|r8_|ntn_|lin_api_|do[opr]_v1_|shp(?:at|ca|pa|ss)_", "[A-Za-z0-9]", 30),
    ("dapi|SK|key-", "[0-9a-f]", 32),  # Databricks, Twilio, Mailgun
    ("AGE-SECRET-KEY-1", "[A-Z0-9]", 50),
    (r"SG\.[\w-]{16,32}\.", r"[\w-]", 16),  # SendGrid
    (r"\d{8,10}:AA", r"[\w-]", 30),  # Telegram
    (r"hooks\.slack\.com/services/|discord\.com/api/webhooks/", r"[\w/-]", 20),
)
_TOKEN = re.compile("|".join(f"(?:{prefix}){body}{{{least},}}" for prefix, body, least in _TOKENS).encode())
_TOKEN_TRIGGER = "|".join(f"(?:{prefix}){body}{{8}}" for prefix, body, _ in _TOKENS)
_ORDINARY_WORDS = re.compile(rb"[a-z]+(?:-[a-z]{1,12}|-\d{1,4})+")
_JWT = re.compile(rb"eyJ[\w-]{6,}+(?:=*\.[\w-]*+){2}(?:\.[\w-]++\.[\w-]++)?")
_JWT_HEADER = re.compile(rb"[\w-]*+")
_KEY_TITLE = r"[A-Z0-9 ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
_PRIVATE_KEY = re.compile(
    rf"-----BEGIN{_KEY_TITLE}(?:[\w\s+/=:,.]++|-(?!--))*+(?:-----END{_KEY_TITLE})?".encode()
)
_URL_PASSWORD = re.compile(rb"://[^\s/:@\"\\]{0,128}+:([^\s/\"\\]{1,256})@")
# A generated password may start with a bracket or a dollar sign too, so the whole of it must fit.
_STANDS_FOR_PASSWORD = re.compile(rb"\*{3,}|\$[A-Z][A-Z\d_]*|\$\{.*\}|(?:\$\(|[\[<{]+)[A-Za-z_.-]+[\])>}]+")
_USER_OPTION = re.compile(rb""" (?:-u ?|--user[ =])[\\"']*+[\w.@$/{}+-]{1,128}+:([^\s\\"']{1,256})""")
_LONGEST_COMMAND = 400
_ENDS_COMMAND = re.compile(rb" && | \| |(?<![\\\r ])\r?\n")
_CREDENTIALS = re.compile(rb"(?i:bearer|basic) ([\w.~+/-]{8,}+=*)")
_WORD = re.compile(rb"[A-Z]?[a-z_./-]+|[A-Z_.]+")


def _add(scan: Scan, start: int, end: int) -> int:
    scan.spans.append((start, end, "secret", 0))
    return end


def _read_token(scan: Scan, start: int) -> int:
    start += scan.text[start] == ord("_")
    match = _TOKEN.match(scan.text, start)
    if not match:
        return 0
    return match.end() if _ORDINARY_WORDS.fullmatch(match[0]) else _add(scan, *match.span())


def _read_jwt(scan: Scan, start: int) -> int:
    if start < scan.read_until.get("jwt", 0):
        return 0
    if match := _JWT.match(scan.text, start):
        return _add(scan, *match.span())
    header = _JWT_HEADER.match(scan.text, start)
    scan.read_until["jwt"] = header.end() if header else 0
    return 0


def _read_private_key(scan: Scan, start: int) -> int:
    match = _PRIVATE_KEY.match(scan.text, start)
    return _add(scan, start, start + len(match[0].rstrip())) if match else 0


def _read_url_password(scan: Scan, start: int) -> int:
    match = _URL_PASSWORD.match(scan.text, start)
    if not match or _STANDS_FOR_PASSWORD.fullmatch(match[1]):
        return 0
    scan.spans.append((*match.span(1), "secret", start))
    return match.end()


def _read_curl_password(scan: Scan, start: int) -> int:
    """Other commands take a user and a group in this form."""
    match = _USER_OPTION.match(scan.text, start)
    command = scan.text.rfind(b"curl", max(0, start - _LONGEST_COMMAND), start)
    if not match or command < 0 or _ENDS_COMMAND.search(scan.text, command, start):
        return 0
    if _STANDS_FOR_PASSWORD.fullmatch(match[1]) or PLACEHOLDER.search(match[1]):
        return 0
    scan.spans.append((*match.span(1), "secret", match.start(1)))
    return match.end()


def _read_authorization(scan: Scan, start: int) -> int:
    match = _CREDENTIALS.match(scan.text, start)
    if not match or _WORD.fullmatch(match[1]):
        return 0
    if match[0].startswith((b"Bearer", b"bearer")) or len(match[1]) >= 16 or match[1].endswith(b"="):
        return _add(scan, match.start(1), match.start(1) + len(match[1].rstrip(b".")))
    return 0


DETECTORS = (
    Detector(rf"(?:\b|_)(?:{_TOKEN_TRIGGER})", _read_token),
    Detector(r"eyJ[\w-]{6}", _read_jwt),
    Detector(rf"-----BEGIN{_KEY_TITLE}", _read_private_key),
    Detector(r"://[^\s/:@\"\\]*:[^\s/\"\\]+@", _read_url_password),
    Detector(r""" (?:-u ?|--user[ =])[\\"']*[\w.@$/{}+-]+:""", _read_curl_password),
    Detector(r"\b(?:[Bb]earer|Basic) [\w.~+/-]{8}", _read_authorization),
)
