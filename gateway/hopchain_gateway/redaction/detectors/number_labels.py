"""What people call phone numbers, cards, identity numbers and birth dates."""

from hopchain_gateway.redaction.detectors.words import label_pattern

_CHINESE_PHONES = (
    "电话|電話|手机|手機|传真|傳真|座机|座機|市話|热线|熱線|專線|門號|(?:联系|聯繫|联络|聯絡|連絡)方式"
)
_PHONE_BUT_NO_IPHONE = r"(?-i:p|\bP|[^\Wi]P)hone"
PHONE_WORDS = label_pattern(
    f"{_PHONE_BUT_NO_IPHONE}|msisdn|whatsapp|hotline|helpline|landline|telefo?on(?:[eo]|nummer)?|teléfono|téléphone"
    f"|celular|cellulare|voicemail|facsimile|callback n(?:o|umber)|emergency contact"
    f"|contact n(?:o|umber)|{_CHINESE_PHONES}"
    "|致电|致電|拨打|撥打|来电|來電|請撥|请拨|☎|📞|📱",
    "tel|mobile|mob|cell|fax|ph|caller|caller id|pager|dnis",
)
_LINES = "work|home|office|direct|private|daytime|evening|emergency|callback|call-back|alternate|alternative"
# These also stand before numbers that are no phones, so no other words may come between.
PHONE_PHRASES = (
    r"(?:\b(?:[Cc]all|[Cc]ontact:?)(?: [A-Z][a-z]+){1,3}(?: at| on)?"
    r"|\b(?i:(?:call|dial|ring|rang|rung|ping|text|contact|reach|message|answer|sms|in touch|available"
    r"|speak|talk|hold of|back to)(?:ed|ing|s|able|back)?(?: [a-z'-]+){0,5}"
    r" (?:at|on|via|me|us|him|her|them|back|from|to)(?: is)?"
    r"|callback[\\\x22']*[:=]|call(?:ed|ing)?|dial(?:l?ed|l?ing)?|ring|sms|contact|text|wa\.me/|(?:to|from)_number"
    rf"|(?:my|his|her|your|their|our|new|old|best|registered|'s|{_LINES}) (?:number|line|no)(?: is|'s)?"
    r"|(?:code|otp)(?: was| is)? (?:sent|goes) to|us at|number for (?:me|him|her|them|us) is"
    r"|mich unter|uns unter|joindre au|(?:en|in|)quiries|queries)"
    r"|\b(?:Desk|Office|Home|Work|T|M|P|H/?P):|\bhp|\bDirect"
    "|(?:联系|聯絡|聯繫|联络|連絡)(?:人)?|打给|打給|打|拨|撥|回电|回電|洽詢|請洽|電洽|客服|找我|(?:短信|簡訊)(?:通知)?|行動"
    "|手提|主叫|被叫|(?:的|新|留)(?:号码|號碼))"
)
# No log says these of anything but a phone, so a whole passage may follow them.
PHONE_TOPICS = (
    rf"(?:\b(?i:(?:tele|cell)?phone|landline|hotline|whatsapp|(?:mobile|cell|fax|contact|{_LINES}) number"
    rf"|(?:my|his|her|your|their) (?:(?:new )?number|mobile|cell))|{_CHINESE_PHONES})"
)

_CHINESE_CARDS = "信用卡|银行卡|銀行卡|借记卡|借記卡|储蓄卡|儲蓄卡|金融卡|簽帳卡|提款卡|卡号|卡號|卡片"
CARD_WORDS = label_pattern(
    "credit card|debit card|mastercard|maestro|unionpay|american express|diners(?: club)?|tarjeta"
    f"|carte bancaire|carta di credito|kreditkarte|{_CHINESE_CARDS}",
    "card|cc|ccn|pan|visa|amex|jcb|rupay",
)
CARD_TOPICS = (
    r"(?:\b(?i:(?:credit|debit|bank|payment|corporate|my|his|her|your|their) card|card number)"
    rf"|{_CHINESE_CARDS})"
)

SSN_WORDS = label_pattern(
    r"social security|social (?:number|no)|soc\.? sec|s\.s\.n"
    "|社会安全|社會安全|社安|美国社保|美國社保|社会保障|社會保障",
    "ssn/?|itin|ss#|ss no|ss number|ss card|my social|his social|her social|your social",
)

_PAPERS = (
    "passport|passeport|pasaporte|passaporto|reisepass|paspoort|personalausweis|führerschein|travel document"
    "|driv(?:er(?:'|’)?s?'?|ing) (?:licen[cs]e|lic|permit)|(?:work|residence|residency) permit|green card"
    "|national insurance|social insurance|permanent account|aadhaa?r|codice fiscale|personnummer|steuer id"
    "|cedula|cédula|iqama|mykad|(?:identity|health) (?:card|document|code)"
    "|(?:身份|身分)(?:证|證|号|號|字號|编号|編號|识别|識別)|公民身份|居留證|居留证|居住证|统一证号|統一證號"
    "|证件|證件|id號|id号|证号|證號|护照|護照|驾照|駕照|驾驶证|駕駛執照|通行证|通行證|台胞证|台胞證|回乡证|回鄉證"
    "|駕駛證|居住證|臺胞證|軍官證|醫保卡"
    "|军官证|社保|医保卡|健保卡|统一编号|統一編號|統編|保险号|保險號|税号|稅號|稅籍編號|纳税人识别号"
)
_SHORT_NAMES = (
    "nric|hkid|nino|nhs|cpf|uidai|dni|curp|pesel|bsn|cnic|ppsn|dln|uscis|sfzh?|zjhm|id card|id document"
)
# Other labels are put together from who issues the number or what for, and a word for "id" or "number".
_ISSUERS = (
    "national|citizenship|citizen|resident|residence|residency|government issued|government|govt|gov|federal"
    "|state issued|personal|civil|voter|electoral|military|alien|foreigner|immigration|taxpayer|tax payer|tax"
    "|fiscal|insurance|medicare|medicaid|pension|emirates"
)
_ID = "identity|identification|identifier|id|card|reference|certificate"
_NUMBER = "number|num|nbr|no|nr|#"
# In lower case these are also words or units, and the second lot are common in logs even in capitals.
_ACRONYMS = "TIN|SIN|NIN|NID|NIE|NIF|NIP|NIK|EIN|UTR|TFN|AHV|CNP|DL"
_AMBIGUOUS_ACRONYMS = "NIC|FIN|NIR|IRD|PPS|AVS|RRN|ARC|NI|IC|RG"
_NUMBERED = rf"identity|identification|id|i\.d\.|licen[cs]e|lic|visa|{_ACRONYMS}|{_AMBIGUOUS_ACRONYMS}"
_WHOSE = "state|photo|my|his|her|your|their|taiwan|roc|china|chinese|prc|hong kong|hk|singapore"
_AND = r"\.?[ _-]?"
IDENTITY_WORDS = (
    f"(?:{label_pattern(_PAPERS, _SHORT_NAMES)}"
    f"|{label_pattern('', _ISSUERS)}{_AND}(?i:{_ID}|(?:(?:registration|file|service){_AND})?(?:{_NUMBER}))"
    f"|{label_pattern('', _NUMBERED)}{_AND}(?i:{_NUMBER})"
    rf"|\b(?:{_ACRONYMS}|(?i:{_WHOSE}) ID|(?i:(?:my|his|her|your) licen[cs]e))\b)"
)
# These count only right before the number.
WEAK_IDENTITY_WORDS = (
    rf"(?:{label_pattern('', 'tin|ein|nin|licence|license|identification')}"
    r"|(?:\b|_)(?i:identity)|(?:[a-qs-z]|[^e]r|[^s]er)Identity)"  # Cloud logs are full of userIdentity.
)

BIRTH_WORDS = label_pattern(
    r"date of birth|birth date|birthday|d\.o\.b"
    "|geburtsdatum|geboortedatum|date de naissance"
    "|fecha de nacimiento|data di nascita|data de nascimento"
    "|出生年月日|出生年月|出生日期|出生|生日|生于|生於",
    "dob|born|bday|birth",
)
BIRTH_TOPICS = r"(?:\b(?i:date of birth|birth ?date|dob)|出生日期)"

HEADINGS = (PHONE_WORDS, CARD_WORDS, SSN_WORDS, IDENTITY_WORDS, WEAK_IDENTITY_WORDS, BIRTH_WORDS)
