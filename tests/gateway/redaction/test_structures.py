"""Labels as APIs and database tools write them."""

import json

import pytest


@pytest.mark.parametrize(
    ("document", "kind", "value"),
    [
        ({"key": "db.password", "value": {"stringValue": "VALUE"}}, "SECRET", "hunter2"),
        ({"key": "first_name", "value": {"stringValue": "VALUE"}}, "NAME", "Zork"),
        ({"key": "phone", "value": {"stringValue": "VALUE"}}, "PHONE", "2125550123"),
        ({"password": {"S": "VALUE"}}, "SECRET", "hunter2"),
        ({"ssn": {"N": "VALUE"}}, "SSN", "078051120"),
        ({"address": {"M": {"city": {"S": "VALUE"}}}}, "ADDRESS", "Leeds"),
        ({"firstname": {"value": "VALUE", "source": "form"}}, "NAME", "Zork"),
        ({"name": [{"use": "official", "family": "VALUE"}]}, "NAME", "Blatt"),
        ({"Name": "family_name", "Value": "VALUE"}, "NAME", "Blatt"),
        ({"ParameterKey": "DbPassword", "ParameterValue": "VALUE"}, "SECRET", "hunter2"),
        ({"Type": "SecureString", "Value": "VALUE"}, "SECRET", "hunter2"),
        ({"SecretString": "VALUE"}, "SECRET", "hunter2"),
        ({"client-key-data": "VALUE"}, "SECRET", "LS0tLS1CRUdJTg=="),
        ({"primaryKey": "VALUE"}, "SECRET", "aB3/" * 11 + "=="),
        ({"Password__c": "VALUE"}, "SECRET", "hunter2"),
        ({"dob": {"year": "VALUE", "calendar": "iso"}}, "BIRTH_DATE", "1983"),
    ],
)
def test_a_label_reaches_a_value_that_an_api_has_wrapped(masked, document, kind, value):
    def holding(text):
        return json.loads(json.dumps(document).replace("VALUE", text))

    assert masked(holding(value)) == holding(f"[{kind}]")


@pytest.mark.parametrize(
    "table",
    [
        "first_name | {name}\npassword   | {secret}\nstatus     | active\n",
        "-[ RECORD 1 ]---\nfirst_name | {name}\nstatus | ok\n-[ RECORD 2 ]---\nid | 2\npassword | {secret}\n",
        "| Field | Value |\n|--|--|\n| **First name** | {name} |\n| Status | ok |\n| Password | {secret} |",
        "first_name | password\n{name} | {secret}\n",
        "first_name | city\n-----+-----\n{name} | Leeds\n",
        "password | host\n{secret} | db1\n",
        "COPY people (id, first_name, password) FROM stdin;\n1\t{name}\t{secret}\n2\t\\N\t\\N\n\\.\n",
    ],
)
@pytest.mark.parametrize("secret", ["hunter2", "password123"])
def test_a_table_is_read_by_its_rows_or_its_columns_whichever_has_the_labels(masked, table, secret):
    assert masked(table.format(name="Zork", secret=secret)) == table.format(name="[NAME]", secret="[SECRET]")
