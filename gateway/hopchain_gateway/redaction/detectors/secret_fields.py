"""Passwords, keys and tokens under labels."""

import re

from hopchain_gateway.redaction.detectors.fields import Field, field
from hopchain_gateway.redaction.detectors.values import OPENING
from hopchain_gateway.redaction.detectors.words import label_pattern

PASSWORD_WORDS = label_pattern(
    "password|passwd|passphrase|passcode|secret"
    "|(?:api|access|secret|private|account|auth|encryption|signing) key"
    "|secret (?:string|value|text)|secure string|client key data"
    "|(?:access|refresh|auth|api|bearer|session|bot|security|private) token|密码|密碼|口令|密钥|金鑰",
    "pwd|cvv|cvc|pin code|db pass|smtp pass|admin pass|user pass",
)
_VARIANT = r"(?i:_?\d|_(?:base|prod|production|staging|dev|test|old|new))?"  # API_KEY_2, DB_PASSWORD_PROD
_TOKEN_WORDS = label_pattern("authorization|cookie|credentials?|token|app key", "sig")
_SPOKEN_WORDS = "(?i:password|api key|(?:access|api|auth|security) token)"
_NO_CREDENTIAL = re.compile(
    rb"(?i)(?:page|next|continuation|cursor|sync|progress|resume|idempotency|paging|hashed)[ _.-]?$"
)
_UNQUOTED = re.compile(r"(?:(?![,;&] ?[\w-]+[:=]|\)\]\()[^\s\"<\\，。；]|\\++(?=[^\s\"]))+")
_STANDS_FOR_SECRET = re.compile(
    r"\$\{.*|\$[A-Z_]+|\{\{.*|<.*>\]?|\{[a-z_]+\}|[*x•]+|\[[A-Za-z]+\]"
    r"|/(?:home|root|usr|var|etc|run|srv|opt|tmp|mnt|app|data|Users)(?:/.*)?"
    r"|.{,2}|[\w-]{,8}\.{3}|(?i:your[-_ ][a-z_ -]*(?:key|token|secret|password|here))"
)
_PROSE = re.compile(
    r"(?i)required|optional|missing|invalid|incorrect|expired|not|yes|must|new|reset|changed|permission"
    r"|\(sensitive|\(known|the|an|your|this|when|if"
)
_OBJECT = re.compile(r"\w*[Tt]oken\{.*|(?:[a-z]+\.){2}[A-Za-z.]+(?:[@/].*)?")  # As Java prints one.
_DIGEST = re.compile(r"(?:hmac-)?sha\d{1,3}:[0-9a-f]+")  # What a log holds in a token's place.
_BASE64 = re.compile(r"(?=.*[A-Z])(?=.*[a-z])[A-Za-z\d+/]{40,}={0,2}")
_COOKIES = re.compile(r"(?=.*=[^\s;]{12})[\w.-]+=[^\s;]*; ")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Z])(?!\w+[=:])[!-~]{8,}")
# Letters and digits that follow no word's or identifier's pattern.
_JUMBLED = re.compile(
    r"(?=.*[a-z])(?=.*[a-z\d][A-Z].*(?:[A-Z]{2}|[a-z\d][A-Z][a-z]?[A-Z\d]|\d[a-z]))[\w!@#$%^&*+-]{8,}"
)
_WORD = re.compile(r"[A-Z]?[a-z-]+|[^\x00-\x7f].*")


def _secret(found: Field) -> str:
    value = found.value
    if not found.is_delimited:
        word = _UNQUOTED.match(value)
        value = word[0].rstrip(".,;)'`") if word else ""
        if _PROSE.fullmatch(value):
            return ""
    return "" if found.key is not None or _STANDS_FOR_SECRET.fullmatch(value) else value


def _token(found: Field) -> str:
    """`token` also names cursors, hashes and words, so its value must look random."""
    if _DIGEST.fullmatch(found.value) or found.follows(_NO_CREDENTIAL):
        return ""
    secret = _secret(found)
    is_random = len(secret) >= 12 and " " not in secret and not _WORD.fullmatch(secret)
    return secret if is_random and not _OBJECT.fullmatch(secret) else ""


def _cookies(found: Field) -> str:
    """Any of several may be the session's."""
    return found.value if _COOKIES.match(found.value) else ""


def _spoken_password(found: Field) -> str:
    secret = _secret(found)
    return secret if found.is_delimited or not _WORD.fullmatch(secret) else ""


def _random_word(found: Field) -> str:
    """Only a space parts it from the label, so it could be the next word of a sentence."""
    secret = _secret(found)
    return secret if _RANDOM.fullmatch(secret) or _JUMBLED.fullmatch(secret) else ""


def _jumbled_word(found: Field) -> str:
    secret = _secret(found)
    return secret if _JUMBLED.fullmatch(secret) else ""


def _access_key(found: Field) -> str:
    """A table has a primary key too."""
    secret = _secret(found)
    return secret if _BASE64.fullmatch(secret) else ""


def _pass(found: Field) -> str:
    """`pass` also counts rounds and gives the results of tests."""
    secret = _secret(found)
    return secret if len(secret) >= 6 and not secret.isdigit() and not _WORD.fullmatch(secret) else ""


DETECTORS = (
    field("secret", PASSWORD_WORDS + _VARIANT, _secret),
    field("secret", _TOKEN_WORDS, _token, rf'{OPENING}[^\s"]{{12}}'),
    field("secret", "(?i:cookie)", _cookies, rf"{OPENING}[\w.-]+="),
    field("secret", "(?i:password|passphrase|api key)", _spoken_password, joiner=" is:? | was "),
    field("secret", _SPOKEN_WORDS, _random_word, r"[!-~]{0,12}[\dA-Z]", joiner=" "),
    field(
        "secret", "(?i:password)", _jumbled_word, r"\S*[a-z\d][A-Z]", joiner="(?:,| [a-z]+(?: [a-z]+)?:?) "
    ),
    field("secret", label_pattern("", "pass|pw"), _pass, rf'{OPENING}[^\s"]{{6}}'),
    field("secret", "(?:IDENTIFIED BY|PASSWORD)", _secret, "'", joiner=" "),
    field(
        "secret",
        label_pattern("(?:primary|secondary)(?: readonly)?(?: master)? key"),
        _access_key,
        rf"{OPENING}\S{{12}}",
    ),
    field("secret", "--password", _secret, "[^ -]", joiner=" "),
    field("secret", "(?:密码|密碼)", _spoken_password, joiner="是|为|為"),
)
