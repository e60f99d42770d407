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
        "| Name | Value |\n|---|---|\n| **Password:** | {secret} |",
        "+--+--+\n| k | v |\n+--+--+\n| a | b |\n| password | {secret} |\n+--+--+\n1 row",
        "Report for ACME | Q3\nfirst_name|city\n{name}|Leeds",
        "| Customers | |\n|---|---|\n| first_name | city |\n| {name} | Leeds |",
        "┌──┬──┐\n│ first_name │ city │\n├──┼──┤\n│ {name} │ Leeds │\n└──┴──┘",
        'id | prefs | first_name\n1 | {{"a": 1, "b": "c"}} | {name}\n2 | 27" screen | {name}',
        '{{"out":"item,first_name\\n27\\" screen,{name}\\nx,{name}","a":"b,c"}}',
        '[["id","first_name","password"],[1,"{name}"],[2,"{name}","{secret}"]]',
        '{{"columns":[{{"name":"id","type":"int"}},{{"name":"surname","type":"text"}}],"rows":[[1,"{name}"]]}}',
        "COPY a (id, surname) FROM stdin;\n1\t{name}\n\\.\nCOPY b (id, status) FROM stdin;\n1\tpaid\n\\.\n",
        '{{"password":"{secret}","empty":["password,a\\n", 1], ",": 2}}',
        '[["a,password\\n1,{secret}\\n2,", 1], ",", 2]',
        "password | host\n{secret} | db1\n",
        "COPY people (id, first_name, password) FROM stdin;\n1\t{name}\t{secret}\n2\t\\N\t\\N\n\\.\n",
    ],
)
@pytest.mark.parametrize("secret", ["hunter2", "password123"])
def test_a_table_is_read_by_its_rows_or_its_columns_whichever_has_the_labels(masked, table, secret):
    assert masked(table.format(name="Zork", secret=secret)) == table.format(name="[NAME]", secret="[SECRET]")


def test_a_table_that_could_be_read_either_way_is_read_both_ways(masked):
    assert masked("password|role\nsecret|admin\nTr0ub4dor|user").endswith(
        "\n[SECRET]|[SECRET]\n[SECRET]|user"
    )


@pytest.mark.parametrize(
    "text",
    [
        "SECRET_KEY_BASE=VALUE\nDB_PASSWORD_PROD=VALUE\nAPI_KEY_2=VALUE\nJWT_SIGNING_KEY=VALUE\nPORT=80",
        "password: |\n  VALUE\nport: 80",
        'password = """VALUE"""',
        "<password><![CDATA[VALUE]]></password>",
        '<password type="plain">VALUE</password>',
        "<name>db.password</name>\n<value>VALUE</value>",
        '5) "password"\n6) "VALUE"\n7) "port"',
        "curl https://example.com \\\n  --user=admin:VALUE",
    ],
)
def test_a_secret_is_found_in_settings_files_and_commands(masked, text):
    assert masked(text.replace("VALUE", "hunter22")) == text.replace("VALUE", "[SECRET]")


@pytest.mark.parametrize(
    "text",
    [
        "| Task | Status |\n|--|--|\n| Fix login | Done |\n| Reset password | Done |",
        " column_name | data_type\n---+---\n first_name | text\n city | text",
        "| Field | Type | Null |\n+--+--+--+\n| first_name | varchar(20) | YES |\n| city | varchar(9) | NO |",
        "0|id|INTEGER|0\n1|first_name|TEXT|0\n2|city|TEXT|0",
        "+ password = (sensitive value)\n+ api_key = (known after apply)",
        "RUN apt-get install curl\nRUN docker run --user node:node image",
        '{"dob": {"day": "Monday", "year": "unknown"}, "Secret__c": false}',
    ],
)
def test_schemas_and_plans_are_left_alone(masked, text):
    assert masked(text) == text


def test_a_number_in_a_custom_field_becomes_a_string(masked):
    assert masked('{"CVV__c":123}') == '{"CVV__c":"[SECRET]"}'


@pytest.mark.parametrize(
    "text", ["INSERT INTO t (id, phone) VALUES (1, " + "'" * 4100 + ")", "ssn" + "'''', old= " * 18 + "x 123"]
)
def test_runs_of_quotes_that_could_be_read_in_very_many_ways_are_read_in_one(masked, text):
    """A pattern that tried each way would never return."""
    assert masked(text) == text
