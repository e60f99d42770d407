"""The loose shapes that a value may have once a label has said what it is."""

from hopchain_gateway.redaction.detectors.phones import EXTENSION

SHORTEST = 6
_END = r"(?![A-Za-z0-9@]|[-.:]\d)"

PHONE = rf"(?:\(?\+ ?)?\(?\d(?:(?:\)[-. +]{{0,2}}\(?|[-. +]?\(| - |[-. /+])?\d){{6,14}}{EXTENSION}?{_END}"
_NO_EXPIRY_MONTH = r"(?!(?<=\D\d\d)/\d\d\b)"
CARD = rf"\d(?:(?:[-. +]|(?<=\d{{4}})(?: - |  )(?=\d{{3}}))?\d){{11,18}}{_NO_EXPIRY_MONTH}{_END}"
_IBAN_GROUP = r"[- ](?:[A-Z0-9]{4}|(?=[a-z]{0,3}\d)[a-z0-9]{4})"
IBAN = rf"[A-Za-z]{{2}} ?\d\d(?:[A-Za-z0-9]{{10,30}}|(?:{_IBAN_GROUP}){{2,7}}(?:[- ][A-Z0-9]{{1,3}})?){_END}"

PAN = rf"[A-Za-z]{{5}}\d{{4}}[A-Za-z]{_END}"
# In a query string a plus stands for a space.
NATIONAL_INSURANCE = rf"[A-Za-z]{{2}}(?:[ +]?\d\d){{3}}[ +]?[A-Da-d]{_END}"
FURTHER_LABEL = "(?:ID|NO|NR|IS|NUM|[ET]IN|SSN|NHS|CPF|IBAN) "
IDENTITY = (
    rf"{PAN}|{NATIONAL_INSURANCE}|"
    # No further label, unless a string opens with it. Five digits, or a passport's mix of letters and digits.
    rf"(?!(?<![\"']){FURTHER_LABEL})"
    r"(?=(?:[-./ +A-Z]{0,12}+[a-z]{0,2}\d){5}|[A-Z]{1,2}\d[A-Z\d]{6,7}\b)"
    # Leading letters, groups, and a check character.
    r"(?:[A-Z]{1,9}[-.]|[A-Z]{1,5} |[a-z]{1,2}){0,2}"
    r"[A-Z]{0,9}\d[A-Z\d]{0,19}(?:[-./][A-Z\d]{1,18}|[ +][A-Z]{0,2}\d[A-Z\d]{0,11}){0,7}"
    rf"(?:[ +]?\([\dAa]\)| (?!I |A [a-z])[A-Z]{{1,2}}{_END}|[a-z]?{_END})"
)
AADHAAR = rf"[2-9]\d{{3}}[- ]?\d{{4}}[- ]?\d{{4}}{_END}"
US_SSN = rf"\d{{3}} ?[-.+]? ?\d\d ?[-.+]? ?\d{{4}}{_END}"
# Scanned text has letters for some digits, and other countries have social security numbers too.
SSN = rf"{US_SSN}|(?:[\dOlISB]{{2,4}}-){{2}}[\dOlISB]{{4}}{_END}|{IDENTITY}"

MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_YEAR = r"(?:\d\d){1,2}"
DATE = (
    r"(?:\d{4}[-./ ]\d\d?[-./ ]\d\d?(?:T\d\d:[\d:.]{2,15}(?:Z|[+-]\d\d:?\d\d)?)?"
    rf"|\d{{1,3}}[-./ ]\d\d?[-./ ]{_YEAR}|\d\d?/\d{{4}}|(?:19|20)\d{{6}}|\d{{4}}(?:19|20)\d\d"
    rf"|{_DAY}(?: day)?(?: of)?[-./ ]?{MONTH}(?:[-,./ ]{{0,2}}{_YEAR})?"
    rf"|{MONTH}[-/ ](?:\d{{4}}|{_DAY}(?:[-,/ ]{{1,2}}{_YEAR})?)"
    r"|(?:民國|民国)? ?\d{2,4} ?年 ?\d\d? ?月(?: ?\d\d? ?(?:日|号|號))?)(?!\d)"
)
