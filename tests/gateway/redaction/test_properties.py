import json
from decimal import Decimal
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hopchain_gateway.redaction.codec import MAX_DEPTH, MalformedJson, decode, encode
from tests.gateway.redaction.calls import begin, response, text_block

PLANTED = (
    *("planted.person@example.com", "4111111111111111", "5500 0055 5555 5559", "GB29NWBK60161331926819"),
    *("+44 20 7946 0958", "078-05-1120", "11010519491231002X", "A123456789", "203.0.113.77"),
)
LABELS = ("name", "first_name", "phone", "address", "password", "dob", "card", "姓名", "msg", "id", "token")
FRAGMENTS = (
    *PLANTED,
    *LABELS,
    *(
        "Jane Roe",
        "王小明",
        "2125550123",
        "1990-03-04",
        "1 Elm Street",
        "建国路88号",
        "先生",
        "%E7",
        "hunter2",
        "１２",
        "é",
        "😀",
        "u0040",
    ),
    *(
        '"',
        "'",
        "\\",
        "\n",
        "\t",
        ":",
        "：",
        "=",
        ",",
        " ",
        "[",
        "]",
        "{",
        "}",
        "|",
        "%22",
        "%5C",
        "&quot;",
        "n",
    ),
)

texts = st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join) | st.text(max_size=8)
numbers = st.sampled_from((4111111111111111, -4111111111111111, 13812345678, 2125550123, 10**30, 1.5, 0))
keys = st.sampled_from(LABELS) | texts
values = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(keys, inner, max_size=4) | inner.map(json.dumps)
    ),
    max_leaves=10,
)
documents = st.lists(values, max_size=3) | st.dictionaries(keys, values, max_size=4)
thorough = settings(max_examples=300)


def outline(value):
    """The shape of a value, without its leaves and keys."""
    if isinstance(value, dict):
        return {"object": [outline(each) for each in value.values()]}
    return [outline(each) for each in value] if isinstance(value, list) else None


@thorough
@given(documents)
def test_masked_structures_keep_their_shape(masked, document):
    assert outline(masked(document)) == outline(document)


@thorough
@given(documents, st.booleans(), st.sampled_from((None, 2)))
def test_json_in_text_stays_valid(masked, document, ensure_ascii, indent):
    json.loads(masked(json.dumps(document, ensure_ascii=ensure_ascii, indent=indent)))


@pytest.mark.parametrize("password", [" 123456", "123456, 7", "7], ", "true, null", ": [true"])
def test_json_stays_valid_when_a_password_reads_as_part_of_it(masked, password):
    document = {"password": password, "a": 123456, "b": [123456, 7], "c": [True, None]}
    assert json.loads(masked(json.dumps(document)))["password"] == "[SECRET]"


@thorough
@given(documents)
def test_json_in_a_string_of_a_structure_stays_valid(masked, document):
    json.loads(masked({"body": json.dumps(document)})["body"])


@thorough
@given(documents | texts)
def test_masking_twice_changes_nothing_more(run, redactor, value):
    message = response(content=[text_block(json.dumps(value))], structuredContent=value)
    run(begin(redactor).mask(message, "tools/call"))
    once = encode(message)
    run(begin(redactor).mask(message, "tools/call"))
    assert encode(message) == once


@pytest.mark.parametrize("between", ["\n", "%E7", "%FF%FE"])
@pytest.mark.parametrize("value", ["建国路88号", "路88号", "王小明先生", "王小明的电话", "Zoë Smith"])
def test_a_placeholder_never_cuts_a_character(masked, between, value):
    for place in range(len(value)):
        assert "\ufffd" not in masked(f"北京市朝阳区{value[:place]}{between}{value[place:]}")


@pytest.mark.parametrize("lead", ["a", "ab", "abc"])
def test_a_long_unquoted_value_is_not_cut_inside_a_character(masked, lead):
    assert masked([f"password={lead}{'王' * 100}"])[0].startswith("password=[SECRET]")


NUMBERS = (*PLANTED, "13812345678", "9123 4567", "020 7946 0958", "(212) 555-0123", "234567890124", "12")


@thorough
@given(st.lists(st.tuples(st.sampled_from(NUMBERS), st.sampled_from(("", " ", "-", "/", ":"))), max_size=3))
def test_masking_twice_changes_nothing_more_in_numbers_that_touch(masked, parts):
    once = masked("".join(number + separator for number, separator in parts))
    assert masked(once) == once


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value)


WRAPPERS = (
    json.dumps,
    lambda value: [1, value],
    lambda value: f"before\n{as_text(value)}\tafter",
    lambda value: f"請看{as_text(value)}謝謝",
    lambda value: {as_text(value): 1},
    *(lambda value, key=key: {key: value} for key in LABELS),
)
PLACES = (
    lambda value: response(content=[text_block(as_text(value))]),
    lambda value: response(content=[], structuredContent=value),
    lambda value: response(content=[{"type": "resource", "resource": {"uri": "x:", "text": as_text(value)}}]),
    lambda value: response(content=[{"type": "resource_link", "uri": f"x:?q={quote(as_text(value))}"}]),
    lambda value: response(content=[{"type": "novel", "payload": value}]),
    lambda value: response(content=value, _meta={"extra": value}, novel=value, status=value),
    lambda value: {"id": 1, "error": {"code": -1, "message": as_text(value), "data": value}},
    lambda value: {"method": "notifications/message", "params": {"level": "info", "data": value}},
    lambda value: {"method": "novel/notification", "params": value},
)


@settings(max_examples=600)
@given(st.sampled_from(PLANTED), st.lists(st.sampled_from(WRAPPERS), max_size=4), st.sampled_from(PLACES))
def test_a_planted_value_never_survives(run, redactor, planted, wrappers, place):
    value = planted
    for wrap in wrappers:
        value = wrap(value)
    message = place(value)
    run(begin(redactor).mask(message))
    assert planted[-6:] not in encode(message).decode().replace("%20", " ")


def test_large_integers_and_decimals_survive_beside_a_masked_value(masked):
    numbers = b"123456789012345678901234567890,0.10000000000000000000001,1.10,1e400,0.0000001,-0.0"
    assert encode(masked(decode(b'[%s,"a@example.com"]' % numbers))) == b'[%s,"[EMAIL]"]' % numbers
    assert decode(b"100.50") == Decimal("100.50")


def test_nesting_is_limited_and_brackets_in_strings_do_not_count(masked):
    deepest = b"[" * MAX_DEPTH + b'"a@example.com \\"[[["' + b"]" * MAX_DEPTH
    assert b"[EMAIL]" in encode(masked(decode(deepest)))
    with pytest.raises(MalformedJson, match=f"{MAX_DEPTH} levels"):
        decode(b"[" + deepest + b"]")
    for endless in (b"[" * 5_000_000, b'{"a":' * 1_000_000):
        with pytest.raises(MalformedJson, match=f"{MAX_DEPTH} levels"):
            decode(endless)


@pytest.mark.parametrize(
    "text", [r"\ud83d", r"\ude00", r"\ud83dx", r"\ud83d\n", r"\ud83d\u0041", r"\uDE00\uD83D"]
)
def test_half_a_surrogate_pair_becomes_a_replacement_character_wherever_it_stands(text):
    assert decode(f'["{text}"]'.encode())[0].startswith("\ufffd")


def test_half_a_surrogate_pair_does_not_lose_the_message():
    assert decode(rb'"\ud83d \ud83d\ude00 \\ud83d"') == "\ufffd 😀 \\ud83d"


@pytest.mark.parametrize("data", [b"", b"{", b'"\xff"', b"1e99999999999999999999", b"1" * 5000, b"NaN"])
def test_malformed_json_raises_one_error(data):
    with pytest.raises(MalformedJson):
        decode(data)
