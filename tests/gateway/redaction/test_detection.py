import json

import pytest
from pydantic import ValidationError

from hopchain.refusals import Refusal
from hopchain_registry.model.redaction import RedactionRules
from loadtests.benchmarks.redaction_accuracy import is_caught, masked_ranges
from loadtests.benchmarks.redaction_samples import log_rows, samples
from tests.gateway.redaction.calls import begin, response, text_block

# Put together here, so that no scanner takes this file for a leak.
AWS_KEY = "AKIA" + "Q7EXAMPLE2345678"
GITHUB_TOKEN = "ghp_" + "a1B2c3D4e5" * 4
PRIVATE_KEY = "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIEow+IBAAK/CAQ==\n-----END RSA PRIVATE KEY-----"

BY_FORM = {
    "EMAIL": ["ann.o'neil+tag@mail.example.co.uk", "josé@münchen.de", "ann [at] example [dot] com"],
    "PHONE": [
        *("+44 20 7946 0958", "+886912345678", "+1 (212) 555-0123 ext. 45", "0044 20 7946 0958"),
        *("(212) 555-0123", "212.555.0123x89", "020 7946 0958", "0912-345-678", "(02)2345-6789分機12"),
        *("13812345678", "86-13812345678", "138 1234 5678", "9123 4567", "98765 43210", "(11) 91234-5678"),
    ],
    "CARD": [
        *("4111111111111111", "4111 1111 1111 1111", "5500-0055-5555-5559", "2223003122003222"),
        *("3782 822463 10005", "30569309025904", "6011111111111117", "3530111333300000"),
        *("6205500000000000004", "501800000009", "4222222222222", "411111 1111111111"),
    ],
    "IBAN": [
        "GB29NWBK60161331926819",
        "DE89 3704 0044 0532 0130 00",
        "no93 8601 1117 947",
        "no93-8601-1117-947",
    ],
    "SSN": ["078-05-1120", "078 05 1120"],
    "NATIONAL_ID": [
        *("A123456789", "A800000014", "AC01234567", "11010519491231002X", "110105 19491231 002X"),
        "110105 1949 1231 002X",
        *("A123456(3)", "S1234567D", "AB 12 34 56 C", "2345 6789 0124", "ABCPE1234F", "111.444.777-35"),
    ],
    "IP": ["8.8.8.8", "203.0.113.7", "172.32.0.1", "2606:4700::1111", "2001:db8:0:1:2:3:4:5"],
    "SECRET": [AWS_KEY, GITHUB_TOKEN, PRIVATE_KEY, "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhIn0.c2ln"],
    "ADDRESS": [
        *("742 Evergreen Terrace, Springfield, IL 62704", "Flat 3, 221B Baker Street, London NW1 6XE"),
        *("12 rue de la Paix, 75002 Paris", "Hauptstraße 5", "PO Box 1234"),
        *("台北市大安區忠孝東路四段100號5樓", "北京市朝阳区建国路88号"),
    ],
}


@pytest.mark.parametrize(("kind", "value"), [(kind, v) for kind, values in BY_FORM.items() for v in values])
def test_a_value_is_found_by_its_form_in_english_and_between_chinese_characters(masked, kind, value):
    assert masked(f"I saw {value}, sadly") == f"I saw [{kind}], sadly"
    assert masked(f"看到{value}了") == f"看到[{kind}]了"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("phone: 2125550123", "phone: [PHONE]"),
        ("homeTel=2125550123", "homeTel=[PHONE]"),
        ("you can reach her on 555-0123 or 555-0124.", "you can reach her on [PHONE] or [PHONE]."),
        ("555 0124 (mobile)", "[PHONE] (mobile)"),
        ("聯絡電話：23456789", "聯絡電話：[PHONE]"),
        ("His SSN is 078051120.", "His SSN is [SSN]."),
        ("card number 1234 5678 9012 3456", "card number [CARD]"),
        ("NHS number 943 476 5919", "NHS number [NATIONAL_ID]"),
        ("Passport No. C01X00T47", "Passport No. [NATIONAL_ID]"),
        ("born on March 3, 1990 in Ohio", "born on [BIRTH_DATE] in Ohio"),
        ("Date of birth (DD/MM/YYYY): 03/04/1990", "Date of birth (DD/MM/YYYY): [BIRTH_DATE]"),
        ("出生日期：民國79年3月4日", "出生日期：[BIRTH_DATE]"),
        ("Name: Xavi van der Qorr Phone: none", "Name: [NAME] Phone: none"),
        ("**Full Name:** Thaddeus Quill", "**Full Name:** [NAME]"),
        ("<FirstName>Zed</FirstName>", "<FirstName>[NAME]</FirstName>"),
        ("Ask Dr. Okonkwo about it", "Ask Dr. [NAME] about it"),
        ("收件人：王小明电话：13812345678", "收件人：[NAME]电话：[PHONE]"),
        ("请转告王小明先生", "请转告[NAME]先生"),
        ("server 8.8.8.8 over 8.8.4.4, ver 8.8.1.1", "server [IP] over [IP], ver 8.8.1.1"),
        ("Name: Jose\u0301 Qux", "Name: [NAME]"),
        ('note,phone\n"a ""b"", c",2125550123', 'note,phone\n"a ""b"", c",[PHONE]'),
        ("pan=5500005555555559", "pan=[CARD]"),
        ("Address: Old Mill 4, Upper Wick Phone: none", "Address: [ADDRESS] Phone: none"),
        ("postgres://app:s3cr3t!@db.internal/x", "postgres://app:[SECRET]@db.internal/x"),
        ("postgres://app:p@ss!word@db.example.com/x", "postgres://app:[SECRET]@db.example.com/x"),
        ("http://db:80\njosé@example.com", "http://db:80\n[EMAIL]"),
        ("http://db:80?to=ann@example.com", "http://db:[EMAIL]"),
        ("Authorization: Bearer abcDEF123456", "Authorization: Bearer [SECRET]"),
        ("user=app&password=hunter2&x=1", "user=app&password=[SECRET]&x=1"),
        ("api_key=" + "k3" * 400, "api_key=[SECRET]"),
        ("<護照號碼>N33931264</護照號碼>", "<護照號碼>[NATIONAL_ID]</護照號碼>"),
        ("出生年月：1990年3月", "出生年月：[BIRTH_DATE]"),
        ("電話：23456789或23456780", "電話：[PHONE]或[PHONE]"),
        ("患者姜冬梅，男", "患者[NAME]，男"),
        ("phones:\n  - 2125550123\n  - 2125550124", "phones:\n  - [PHONE]\n  - [PHONE]"),
        ('<b>Phone:</b> <span class="x">2125550123</span>', '<b>Phone:</b> <span class="x">[PHONE]</span>'),
        ('<td class="password">hunter2</td>', '<td class="password">[SECRET]</td>'),
        ('<input name="phone" value="2125550123">', '<input name="phone" value="[PHONE]">'),
        ("<th>Date of birth</th><td>1990-03-04</td>", "<th>Date of birth</th><td>[BIRTH_DATE]</td>"),
        ("| Full name | Jane Roe |", "| Full name | [NAME] |"),
        ("Full Name ..... Zork Blatt", "Full Name ..... [NAME]"),
        ("-----\nName: Zork Blatt", "-----\nName: [NAME]"),
        ("Reply by email\nAddress: Old Mill 4", "Reply by email\nAddress: [ADDRESS]"),
        ("AccountManager: Zork Blatt", "AccountManager: [NAME]"),
        ("took 5 ms 4111111111111111", "took 5 ms [CARD]"),
        ("FN:Zork Blatt", "FN:[NAME]"),
        ("13812345678/13912345678", "[PHONE]/[PHONE]"),
        ('{"display_name": "Zork Blatt"}', '{"display_name": "[NAME]"}'),
        ("bot> Please enter your SSN\nuser> 078051120", "bot> Please enter your SSN\nuser> [SSN]"),
        ("客服：请提供电话哦\n买家：好的23456789", "客服：请提供电话哦\n买家：好的[PHONE]"),
        ("?ssn=078+05+1120&nino=ab+12+34+56+c", "?ssn=[SSN]&nino=[NATIONAL_ID]"),
        ("card: 1234 - 5678 - 9012 - 3456", "card: [CARD]"),
        ("auth ok 4111111111111111 USD 41.20", "auth ok [CARD] USD 41.20"),
        ("account: de89370400440532013000", "account: [IBAN]"),
        ("ssn,social security no.\n,078051120", "ssn,social security no.\n,[SSN]"),
        ("身份证S123456789，居留证la37502504", "身份证[NATIONAL_ID]，居留证[NATIONAL_ID]"),
        ("NI numberSR 77 86 43 A", "NI number[NATIONAL_ID]"),
        ("field=ssn old=078051120 new=078 05 1121", "field=ssn old=[SSN] new=[SSN]"),
        (
            '{"field":"phone","old":"2125550123","new":"2125550124"}',
            '{"field":"phone","old":"[PHONE]","new":"[PHONE]"}',
        ),
        ("?phone=0161+459+0285+Ext.+8543&x=1", "?phone=[PHONE]&x=1"),
        ("Callback: 2125550123", "Callback: [PHONE]"),
        ("homePhone=2125550123 iPhone 2125550199", "homePhone=[PHONE] iPhone 2125550199"),
        ("disputes a charge on 4111 1111 1111 1111", "disputes a charge on [CARD]"),
        ('{"creditor_name": "Zork Blatt"}', '{"creditor_name": "[NAME]"}'),
        ("send it to 3587 Levy Light instead", "send it to [ADDRESS] instead"),
        ("hashed_password=" + "k3" * 20, "hashed_password=[SECRET]"),
        ("National Insurance NR946629C", "National Insurance [NATIONAL_ID]"),
        ("国民保险号ab 92 55 33 b", "国民保险号[NATIONAL_ID]"),
        ("IBAN fr22 2004 1702 29b2 7942 5047 275 then", "IBAN [IBAN] then"),
        ('{"SSN__c":"078051120"}', '{"SSN__c":"[SSN]"}'),
        ('{"id_card":"440305199003041234"}', '{"id_card":"[NATIONAL_ID]"}'),
        ("主叫63508759", "主叫[PHONE]"),
        ("Taiwan ID a116655754", "Taiwan ID [NATIONAL_ID]"),
        ("Zork Blatt, ID 11144477735", "Zork Blatt, ID [NATIONAL_ID]"),
        ("Julia NGUYEN joined", "[NAME] joined"),
        ('{"contact":"TSANG Ka Wai Kelvin"}', '{"contact":"[NAME]"}'),
        ("身份证号码是370102800101103", "身份证号码是[NATIONAL_ID]"),
        ('{"customerIdentity":"E12345678"}', '{"customerIdentity":"[NATIONAL_ID]"}'),
        ("2125550123 Mobile Sue", "[PHONE] Mobile Sue"),
        ("13812345678 opened /users/13812345678/orders", "[PHONE] opened /users/[PHONE]/orders"),
        ("password=12:34:56 (not 12:34:56)", "password=[SECRET] (not [SECRET])"),
        ("userPassword:: e1NTSEF9YWJj", "userPassword:: [SECRET]"),
        ("curl -u admin:hunter2 https://example.com", "curl -u admin:[SECRET] https://example.com"),
        ("SSN 078-05-1120, IBAN DE89 3704 0044 0532 0130 00", "SSN [SSN], IBAN [IBAN]"),
        ("taken by phone from a guest, 378282246310005", "taken by phone from a guest, [CARD]"),
        ("555 0124 mobile", "[PHONE] mobile"),
        ("Caller: 5500 0055 5555 5559", "Caller: [CARD]"),
        ("UK NI NR557755D.", "UK NI [NATIONAL_ID]."),
        ("applicant[ssn]=078051120", "applicant[ssn]=[SSN]"),
        ("Cookie: locale=en; sid=020d4e25b20d09dd", "Cookie: [SECRET]"),
        ("line1=470 Fox Glen, city=x", "line1=[ADDRESS], city=x"),
        ("acct=de89+3704+0044+0532+0130+00&x=1", "acct=[IBAN]&x=1"),
        ("Geburtsdatum: 04.03.1990", "Geburtsdatum: [BIRTH_DATE]"),
        ("Tax number 16-2651177", "Tax number [NATIONAL_ID]"),
        ("she lives at 97 Carrie Shoal now", "she lives at [ADDRESS] now"),
        ("the charge on 3188514203598575 failed", "the charge on [CARD] failed"),
        ("use 4111 1111 1111 1112 instead", "use [CARD] instead"),
        ("password=Abc(123xyz", "password=[SECRET]"),
        ("log in with password d3*jos(y+DC today", "log in with password [SECRET] today"),
        ("- name: DB_PASSWORD\n  value: hunter2", "- name: DB_PASSWORD\n  value: [SECRET]"),
    ],
)
def test_a_label_gives_away_a_value_that_its_form_does_not(masked, text, expected):
    assert masked(text) == expected


@pytest.mark.parametrize(
    "key", ["first_name", "firstName", "FirstName", "FIRST-NAME", "firstname", "first name", "姓名"]
)
def test_a_field_counts_in_any_case_or_style(masked, key):
    assert masked({key: "zork"}) == {key: "[NAME]"}


@pytest.mark.parametrize(
    ("label", "cleared", "value"),
    [("phone", "phone", "3782 822463 10005"), ("tax id", "national_id", "078-05-1120")],
)
def test_clearance_for_a_labels_kind_does_not_reveal_a_value_of_another(run, redactor, label, cleared, value):
    message = response(content=[text_block(f"{label}: {value}")])
    run(begin(redactor, scopes=[f"pii.{cleared}"]).mask(message, "tools/call"))
    assert value not in message["result"]["content"][0]["text"]


def test_the_parts_of_an_address_a_name_and_a_phone_are_masked(masked):
    assert masked(
        {
            "address": {"line1": "1 Elm", "city": "Leeds", "zip": 12345, "country": "UK"},
            "name": {"given": ["Zork"], "use": "official"},
            "phones": [{"type": "home", "number": "2125550123", "id": 12345678}],
        }
    ) == {
        "address": {"line1": "[ADDRESS]", "city": "[ADDRESS]", "zip": "[ADDRESS]", "country": "UK"},
        "name": {"given": ["[NAME]"], "use": "official"},
        "phones": [{"type": "home", "number": "[PHONE]", "id": 12345678}],
    }


@pytest.mark.parametrize(
    "person",
    [
        {"name": "Jane Roe"},
        {"name": "jane roe"},
        {"name": "王小明"},
        {"name": "Zork Blatt", "age": 41},
        {"customer": {"name": "Zork"}},
        {"user_id": 7, "profile_id": 1, "name": "Zork"},
        {"user": {"name": "Zork", "team_id": 1}},
        {"name": "Victoria Blatt"},
        {"name": "Victoria Blatt", "phone": None, "price": 4},
        {"name": {"status": "verified", "first": "Zork"}},
        {"name": {"S": "Zork Blatt"}, "phone": {"S": ""}},
        {"team_id": 7, "name": "Zork", "phone": None},
    ],
)
def test_a_bare_name_key_counts_when_the_value_or_its_neighbours_are_a_persons(masked, person):
    assert "[NAME]" in json.dumps(masked(person))


@pytest.mark.parametrize(
    "ordinary",
    [
        {"kind": "Pod", "metadata": {"name": "checkout-7d9f", "owner": "sre"}},
        {"name": "Quarterly Report.pdf", "size": 4111111111111111},
        {"name": "Payment Gateway", "email": "none"},
        {"full_name": "octocat/hello-world", "hostname": "Alice", "Company Name": "Jones Brothers"},
        {"address": "10.0.0.1:80", "addresses": [{"ip": "10.0.0.2"}], "mac_address": "00:1A:2B:3C:4D:5E"},
        {"order_id": 4111111111111111, "traceId": "212-555-0123", "user": 2125550123},
        {"next_page_token": "9f8e7d6c5b4a39281707", "max_tokens": 100, "password": None},
        {"last_name = [": 1, "first_name: {": 2},
        {"prompt": "Enter password:", "then": "continue"},
        "2027-01-02 06:00:11.482 01-02-2027 06:00 +0800 1700000000 1700000000123 2020-2024",
        "12345678-4111-1111-1111-111111111117 0.4111111111111111 4111111111111112 A123456788",
        "10.1.2.3 172.16.0.1 192.168.1.1 127.0.0.1 169.254.1.1 0.0.0.0 255.255.255.0 ::1 fe80::1 fd00::1",
        "version 1.2.3.4 v5.6.7.8 Chrome/120.0.0.0 lodash@4.17.21 logo@2x.png git@example.org:a/b.git",
        "06:00:11 -0800 123456 INFO; root 4211 0.0 91234 56789 12 9123 4567 8",
        "aGVsbG84111111111111111d29ybGQ+12125550123Zm9v",
        "081110 022226 6281 INFO dfs.DataNode: Receiving block blk_-6952295868487656571",
        "V WindowManager: Skipping AppWindowToken{df0798e token=Token{78af589 ActivityRecord",
        "Fan speeds ( 3552 3534 3375 4530 3515 3479 ) ( 3375 **** 3515 3479 )",
        "Package_for_KB3121255~31bf3856ad364e35~amd64~~6.1.1.0",
        "id,note\n1,Cake for a birthday party.\n19900304,Rent",
        'fields = [\n    "password",\n    "created_at",\n]',
        "INSERT INTO t (first_name, last_name) VALUES (:first_name, :last_name)",
        "First Name | Home Town",
        "password = getpass() and password Policy",
        {"card": {"brand": "visa", "last4": "4242"}, "next": "page"},
        "shard sizes: 6236 7033 9201 7776; latency buckets 520 882 3723 9805 6723",
        "PO 3663-7851-5529, tid=567158493480231, 交易序號：520926705273",
        '"GET / HTTP/1.1" 201 - 729 2144 326 69; 0/0/3/41/229 200 1214 - -',
        "opencv_python-4.10.0.84-py3-none-any.whl and 8:6.9.11.60+dfsg-1.6",
        {"gtin": "5012240962555", "rows": 18772080409, "TradeNo": "2701025358700636"},
        {"hashed_token": "441c3WEAEF6OWmXjjD89IfxLhjo0Cf8=", "client_token": "hmac-sha256:" + "c8" * 32},
        {"signature": "ET SCAN Potential SSH Scan", "flow_id": 4111111111111111},
        "deploy : PWD=/srv ; USER=root; Max Memory Used: 180 MB",
        "be94c388-8967-4071-b564-af50c1d2e3f4",
        "fe80::c6b3:1ff:fecd:4 fe80:0:0:0:c6b3:1ff:fecd:4 fd00:1:2:3:4:5:6:7 aa:bb:cc:dd:ee:ff:00:11",
        {"appDisplayName": "Contoso Payroll", "target": {"displayName": "Google Workspace"}},
        {"key": "k8s.pod.name", "value": {"stringValue": "orders-7d9f"}},
        "node rabbit@mq-0.mq.prod.svc runs as arn:aws:iam::501800000009:role/mq",
        {"project_id": 7, "name": "Backlog", "user_id": 778162},
        "Workflow run (ID: 13812345678), callback 140234567890432, docker run -u 1000:1000",
        {"collaborator_ids": [13912345673, 15012345674], "primaryKey": "customer_identifier"},
        {"headers": [{"name": "User-Agent", "value": "Mobile Safari"}], "cookie": "theme=dark; locale=en"},
        {"item": {"name": "Victoria Sponge Tin", "price": 4}, "rrn": "501800000009"},
        {"product": {"display_name": "Aero Desk Chair"}},
        "the tool call took 12345678 ns; 502 Bad Gateway; the password is required",
    ],
)
def test_ordinary_data_is_left_alone(masked, ordinary):
    assert masked(ordinary) == ordinary


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("手機０９１２－３４５－６７８。", "手機[PHONE]。"),
        ("ａｎｎ＠ｅｘａｍｐｌｅ．ｃｏｍ", "[EMAIL]"),
        ("4111\u00a01111\u00a01111\u200b\u00a01111", "[CARD]"),
        (r"line\nann\u0040example.com\tend", r"line\n[EMAIL]\tend"),
        (r'{"\u59d3\u540d": "\u738b\u5c0f\u660e"}', r'{"\u59d3\u540d": "[NAME]"}'),
        ("?to=ann%40example.com&tel=%2B1+212+555+0123", "?to=[EMAIL]&tel=[PHONE]"),
        ("?next=%2Fa%3Fto%3Dann%2540example.com", "?next=%2Fa%3Fto%3D[EMAIL]"),
        ("LIKE '%4111111111111111%'", "LIKE '%[CARD]%'"),
        ("ann&#64;example.com", "[EMAIL]"),
        ("\x1b[31m4111111111111111\x1b[0m", "\x1b[31m[CARD]\x1b[0m"),
        ('{"cards": [4111111111111111]}', '{"cards": ["[CARD]"]}'),
        (r'{"body": "{\"phone\": 2125550123}"}', r'{"body": "{\"phone\": \"[PHONE]\"}"}'),
        ("7,4111111111111111,paid", "7,[CARD],paid"),
    ],
)
def test_text_is_read_as_it_really_comes_and_the_rest_stays_as_it_was(masked, text, expected):
    assert masked(text) == expected


def test_a_candidate_that_fails_its_checksum_does_not_hide_one_that_overlaps_it(masked):
    assert masked("4998 4111 1111 1111 1111 12/28") == "4998 [CARD] 12/28"
    # The first three groups pass as an Aadhaar number by chance, but more groups follow them.
    assert masked("4999 4111 1111 1111 1111 12/28") == "4999 [CARD] 12/28"


def test_what_passes_for_an_address_does_not_hide_a_number_that_it_cuts(masked):
    assert "1120" not in masked("insured: Estrada Soc. Sec. No. 078-05-1120")


def test_a_match_does_not_run_across_two_values(masked):
    assert masked(["4111 1111", "1111 1111", "ann@", "example.com"]) == [
        "4111 1111",
        "1111 1111",
        "ann@",
        "example.com",
    ]


def test_keys_that_are_masked_alike_all_keep_their_entries(masked):
    assert masked({"a@example.com": 1, "b@example.com": 2}) == {"[EMAIL]": 1, "[EMAIL] (2)": 2}


@pytest.mark.parametrize("count", [1, 100])
def test_a_value_found_in_one_field_is_masked_wherever_else_it_stands(masked, count):
    names = [f"Zork{'abcdefghij'[index // 10]}{'abcdefghij'[index % 10]}" for index in range(count)]
    result = masked(
        {"note": f"ask {names[-1]}, not {names[-1]}son", "rows": [{"surname": name} for name in names]}
    )
    assert result["note"] == f"ask [NAME], not {names[-1]}son"


@pytest.mark.parametrize("value", ["13812345678", "501800000009", "11144477735"])
def test_a_number_found_in_prose_is_masked_where_it_is_also_an_id(masked, value):
    ids = {"user_id": value, "path": f"/users/{value}/orders"}
    assert masked(ids) == ids
    assert value not in json.dumps(masked(ids | {"note": f"I saw {value}, sadly"}))


@pytest.mark.parametrize("key", ["8.8.8.8", "2606:4700::abcd", GITHUB_TOKEN + "id"])
def test_a_number_is_found_under_a_key_that_is_masked_itself(masked, key):
    assert list(masked({key: 13812345678}).values()) == ["[PHONE]"]


def test_values_that_would_take_more_than_linear_time_to_look_for_are_refused(masked):
    passwords = [{"password": "a-" * 4 + "b" * length} for length in range(1, 500)]
    assert masked(passwords) == [{"password": "[SECRET]"}] * len(passwords)
    with pytest.raises(Refusal, match="too many similar values"):
        masked([passwords, "a-" * 20_000])


def test_a_password_that_is_also_a_key_leaves_the_key_alone(masked):
    assert masked({"password": "password"}) == {"password": "[SECRET]"}


def test_a_card_found_for_certain_is_masked_where_it_passes_for_an_order_id(masked):
    assert masked({"order_id": 4111111111111111, "note": "4111111111111111"})["order_id"] == "[CARD]"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\n\n", "\nragged\n"])
@pytest.mark.parametrize(
    "row", ["{},{},{},{}", '"{}";"{}";"{}";"{}"', "{}\t{}\t{}\t{}", "| {} | {} | {} | {} |"]
)
def test_a_heading_is_the_label_of_its_column(masked, row, line_end):
    def table(*cells):
        return row.format("id", "name", "phone", "total") + line_end + row.format(7, *cells, 5551234567)

    assert masked(table("Zork Blatt", 2125550123)) == table("[NAME]", "[PHONE]")
    assert masked({"result": table("Zork Blatt", 2125550123)}) == {"result": table("[NAME]", "[PHONE]")}


@pytest.mark.parametrize(
    "table",
    [
        "<table>\n<tr><th>Surname</th><th>Phone</th></tr>\n<tr>\n <td>{}</td>\n <td>{}</td>\n</tr></table>",
        "INSERT INTO t (id, `surname`, phone) VALUES (1, 'a, b', NULL), (now(), '{}', '{}');",
        "ID   SURNAME      PHONE\n1    {}   {}\n",
    ],
)
def test_html_sql_and_lined_up_columns_are_tables_too(masked, table):
    expected = table.format("[NAME]", "[PHONE]").replace("'a, b'", "'[NAME]'")
    assert masked(table.format("Zork Blatt", 2125550123)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("13812345678 9123 4567", "[PHONE] [PHONE]"),
        ("9123 4567 020 7946 0958", "[PHONE] [PHONE]"),
        ("ann@example.com 234567890124", "[EMAIL] [NATIONAL_ID]"),
        ("4111111111111111 GB29NWBK60161331926819", "[CARD] [IBAN]"),
        ("234567890124/A123456789", "[NATIONAL_ID]/[NATIONAL_ID]"),
        ("password=MySecretKey 0412345678", "password=[SECRET] [PHONE]"),
        ("NW1 6XE/203.0.113.7", "[ADDRESS]/[IP]"),
        ("0412345678 784-1985, phone: 784-1985", "[PHONE] [PHONE], phone: [PHONE]"),
    ],
)
def test_a_value_beside_another_is_found_in_the_first_pass(masked, text, expected):
    assert masked(text) == expected


@pytest.mark.parametrize("phone", ["+1 212 555 0123", "(212) 555-0123", "2125550123"])
def test_a_labelled_phone_is_masked_where_it_passes_for_an_order_id(masked, phone):
    assert masked({"phone": phone, "order_id": phone}) == {"phone": "[PHONE]", "order_id": "[PHONE]"}


def test_the_value_of_an_excepted_field_is_still_scanned(masked):
    record = {"phone": "212-555-0123", "fax": "2125550124", "secret": "for ann@example.com"}
    expected = record | {"phone": "[PHONE]", "secret": "for [EMAIL]"}
    assert masked(record, exceptions={"fields": list(record)}) == expected


@pytest.mark.parametrize("indent", [None, 2])
def test_a_list_of_columns_labels_the_rows_after_it(masked, indent):
    def table(name, phone):
        return {"columns": ["id", "surname", "phone"], "rows": [[1, name, phone], [2, None, phone]]}

    assert masked(table("Zork", 2125550123)) == table("[NAME]", "[PHONE]")
    assert json.loads(masked(json.dumps(table("Zork", 2125550123), indent=indent))) == table(
        "[NAME]", "[PHONE]"
    )


def test_regions_decide_which_national_forms_are_phones(masked):
    assert masked("612 34 56 78 / 212-555-0123") == "612 34 56 78 / [PHONE]"
    assert masked("612 34 56 78 / 212-555-0123", regions=["es"]) == "[PHONE] / 212-555-0123"


def test_a_server_adds_patterns_and_fields(masked):
    rules = {"patterns": {"badge": r"badge (\d+)"}, "fields": {"caseWorker": "name"}}
    assert masked({"note": "badge 4471", "CASE_WORKER": "zb"}, **rules) == {
        "note": "badge [BADGE]",
        "CASE_WORKER": "[NAME]",
    }
    assert masked("id,case worker\n1,zb", **rules) == "id,case worker\n1,[NAME]"


def test_a_careless_pattern_cannot_break_json(masked):
    assert masked({"a": 'x"y', "b": [True, 17]}, patterns={"rest": "x.*"}) == {
        "a": "[REST]",
        "[REST]": [True, "[REST]"],
    }


def test_exceptions_leave_values_and_fields_alone(masked):
    exceptions = {
        "values": ["Help@example.com"],
        "patterns": [r".*@bots\.example"],
        "fields": ["customerName"],
    }
    record = {
        "a": "help@example.com",
        "b": "ci@bots.example",
        "customer_name": "Acme",
        "c": "ann@example.com",
    }
    assert masked(record, exceptions=exceptions) == record | {"c": "[EMAIL]"}


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"patterns": {"badge": "(?=x)"}}, "not an RE2 pattern"),
        ({"patterns": {"badge": "x*"}}, "matches empty text"),
        ({"regions": ["UK"]}, "unknown region 'UK'"),
        ({"fields": {"who": "person"}}, "fields.who names the unknown kind 'person'"),
        ({"fields": {"(": "name"}}, "should match pattern"),
        ({"restore": {"send": {"to": "mail"}}}, "restore.send.to names the unknown kind"),
    ],
)
def test_a_mistake_in_the_rules_is_named(rules, cause):
    with pytest.raises(ValidationError, match=cause):
        RedactionRules(**rules)


def test_recall_on_generated_samples_meets_its_targets():
    targets = {"email": 0.99, "card": 0.97, "iban": 0.97, "ssn": 0.97, "national_id": 0.97, "phone": 0.9}
    generated = list(samples("held-out", 100))
    for kind, target in targets.items():
        caught = [is_caught(sample) for sample in generated if sample.kind == kind]
        assert sum(caught) / len(caught) >= target, kind


def test_at_most_one_ordinary_log_row_in_a_hundred_has_anything_masked():
    assert sum(bool(masked_ranges(row)) for row in log_rows("held-out", 2000)) <= 20
