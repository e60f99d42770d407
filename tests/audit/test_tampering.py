"""What someone with full access to the database does, and what `verify` then says."""

import asyncio
import hashlib
import json

import pytest

from hopchain.jose import Signer
from hopchain_audit import checkpoints, upkeep
from hopchain_audit.checkpoints import Head, seal_block
from hopchain_audit.json_lines import blocks_in
from hopchain_audit.sealer import HEARTBEAT_SECONDS
from hopchain_audit.verification import Verifier
from tests.audit.trails import AUDITOR, call, open_replica

TABLES = ("audit_records", "audit_index", "audit_routes", "audit_checkpoints")
LOWEST = -(2**63)
TO_PAYROLL = "SELECT route FROM audit_routes WHERE term = 'target:payroll'"


def swap(one, other):
    return [
        f"UPDATE audit_records SET seq = -1 WHERE seq = {one}",
        f"UPDATE audit_records SET seq = {one} WHERE seq = {other}",
        f"UPDATE audit_records SET seq = {other} WHERE seq = -1",
    ]


def remove_blocks(first, last):
    return [
        f"DELETE FROM audit_records WHERE seq BETWEEN {first} AND {last}",
        f"DELETE FROM audit_index WHERE first_seq BETWEEN {first} AND {last}",
        f"DELETE FROM audit_checkpoints WHERE first_seq BETWEEN {first} AND {last}",
    ]


def shift(start, by):
    return [
        f"UPDATE audit_records SET seq = -(seq + {by}) WHERE seq >= {start}",
        "UPDATE audit_records SET seq = -seq WHERE seq < 0",
    ]


def copy_record(source, to):
    forged = f"SELECT {to}, replace(body, 'user', 'evil') FROM audit_records WHERE seq = {source}"
    return f"INSERT INTO audit_records {forged}"


# The blocks are records 1, 2 to 11, 12 to 21 and 22 to 31. Record n is a call by `user<n>`.
# Record 17 alone goes to `payroll`.
TAMPERING = {
    "a field is changed": (
        ["UPDATE audit_records SET body = replace(body, 'user15', 'user99')"],
        "changed",
        15,
    ),
    "a space is added": (["UPDATE audit_records SET body = body || ' ' WHERE seq = 31"], "changed", 31),
    "a record is made unreadable": (["UPDATE audit_records SET body = 'x' WHERE seq = 12"], "changed", 12),
    "the first of two is named": (
        ["UPDATE audit_records SET body = '{}' WHERE seq IN (25, 7)"],
        "changed",
        7,
    ),
    "a record is removed": (["DELETE FROM audit_records WHERE seq = 15"], "removed", 15),
    "a block's last record is removed": (["DELETE FROM audit_records WHERE seq = 21"], "removed", 21),
    "the gap is closed": (["DELETE FROM audit_records WHERE seq = 15", *shift(16, -1)], "removed", 15),
    "a whole block is removed": (remove_blocks(12, 21), "removed", 12),
    "the oldest blocks are removed": (remove_blocks(1, 11), "removed", 1),
    "a record is inserted": ([*shift(15, 1), copy_record(3, 15)], "inserted", 15),
    "a record is appended": ([copy_record(3, 32)], "inserted", 32),
    "a record is put first": ([copy_record(3, 0)], "inserted", 0),
    "two records are swapped": (swap(14, 17), "reordered", 14),
    "two are swapped across blocks": (swap(5, 25), "reordered", 5),
    "a record is hidden from search": (["DELETE FROM audit_index WHERE term = 'user:user15'"], "index", 15),
    "a record is filed under another": (
        ["UPDATE audit_index SET term = 'user:other' WHERE term = 'user:user15'"],
        "index",
        15,
    ),
    "a record's time in the index is moved": (
        ["UPDATE audit_index SET second = 5 WHERE term = 'user:user24'"],
        "index",
        24,
    ),
    "a record is added to a search": (
        [
            "INSERT INTO audit_index SELECT 'user:x', second, first_seq, members "
            "FROM audit_index WHERE term = 'user:user8'"
        ],
        "index",
        8,
    ),
    "a record is put at the lowest number there is": ([copy_record(3, LOWEST)], "inserted", LOWEST),
    "an index row is put at the lowest number there is": (
        [
            f"INSERT INTO audit_index SELECT term, 1, {LOWEST}, members "
            "FROM audit_index WHERE term = 'user:user8'"
        ],
        "index",
        1,
    ),
    "an empty index row is added, to use up an answer's allowance": (
        [
            "INSERT INTO audit_index SELECT term, 1, first_seq, substr(members, 1, 0) "
            "FROM audit_index WHERE term = 'user:user15'"
        ],
        "index",
        12,
    ),
    "a common term loses its members": (
        [
            "UPDATE audit_index SET members = (SELECT members FROM audit_index WHERE term = 'user:user12') "
            "WHERE term = 'tool:open' AND first_seq = 12"
        ],
        "index",
        13,
    ),
    "a record is hidden from searches for a user and a tool": (
        ["DELETE FROM audit_index WHERE term LIKE 'by:user15 %'"],
        "index",
        15,
    ),
    "records are hidden from searches for an agent and a tool": (
        ["DELETE FROM audit_index WHERE term LIKE 'route:%' AND first_seq = 22"],
        "index",
        22,
    ),
    "a route loses a term": (["DELETE FROM audit_routes WHERE term = 'target:payroll'"], "index", 17),
    "a route is removed": ([f"DELETE FROM audit_routes WHERE route IN ({TO_PAYROLL})"], "index", 17),
    "a route gains a term": (
        [f"INSERT INTO audit_routes SELECT 'agent:x', route FROM ({TO_PAYROLL}) AS routes"],
        "index",
        17,
    ),
    "a route is filed under another server": (
        ["UPDATE audit_routes SET term = 'target:logs' WHERE term = 'target:payroll'"],
        "index",
        17,
    ),
    "a checkpoint is removed": (["DELETE FROM audit_checkpoints WHERE first_seq = 12"], "checkpoint", 12),
    "a checkpoint is edited": (
        ["UPDATE audit_checkpoints SET jws = replace(jws, '.eyJ', '.eyK') WHERE first_seq = 12"],
        "checkpoint",
        12,
    ),
    "a checkpoint's span is edited": (
        ["UPDATE audit_checkpoints SET last_seq = 19 WHERE first_seq = 12"],
        "checkpoint",
        12,
    ),
    "the keys are swapped": (["UPDATE audit_checkpoints SET jws = 'x'"], "checkpoint", 1),
}


async def fill(replica):
    await replica.seal()
    for first in (2, 12, 22):
        await replica.commit(
            call(user=f"user{n}", target="payroll" if n == 17 else "repo") for n in range(first, first + 10)
        )
        await replica.seal()


@pytest.fixture
async def filled(database_url, clock, start_replica):
    """A replica that has sealed nothing itself, and so remembers no head."""
    now = clock()
    async with open_replica(database_url, lambda: now) as filling:  # so that all are in one second
        await fill(filling)
    return await start_replica(database_url)


async def test_each_kind_of_tampering_is_named_at_its_first_record(filled):
    await filled.sql(*(f"CREATE TABLE saved_{table} AS SELECT * FROM {table}" for table in TABLES))
    found = {}
    for name, (statements, _, _) in TAMPERING.items():
        await filled.sql(*statements)
        verdict = await filled.verify()
        found[name] = verdict.problem and (verdict.problem.fault, verdict.problem.seq)
        assert not verdict.ok, name

        for table in TABLES:
            await filled.sql(f"DELETE FROM {table}", f"INSERT INTO {table} SELECT * FROM saved_{table}")
        filled.trail.upkeep.sealer._own_head = Head(0, None)
    assert found == {name: (fault, seq) for name, (_, fault, seq) in TAMPERING.items()}
    assert (await filled.verify()).ok


NOT_UTF_8 = "CAST(x'ff' AS TEXT)"
NOT_TEXT = [
    ("UPDATE audit_records SET body = CAST('x' || body AS BLOB) WHERE seq = 15", "changed", 15),
    (f"UPDATE audit_records SET body = replace(body, 'user15', {NOT_UTF_8})", "changed", 15),
    (f"UPDATE audit_records SET body = replace(body, '\ufffd', {NOT_UTF_8})", "changed", 32),
    (f"UPDATE audit_index SET term = replace(term, '\ufffd', {NOT_UTF_8})", "index", 32),
    (f"UPDATE audit_routes SET term = replace(term, '\ufffd', {NOT_UTF_8})", "index", 32),
    ("UPDATE audit_index SET term = CAST(term AS BLOB) WHERE term = 'user:user15'", "index", 15),
    ("UPDATE audit_routes SET term = CAST(term AS BLOB) WHERE term = 'target:payroll'", "index", 17),
    (f"UPDATE audit_checkpoints SET jws = jws || {NOT_UTF_8} WHERE first_seq = 12", "checkpoint", 12),
]


@pytest.mark.parametrize(("statement", "fault", "seq"), NOT_TEXT)
async def test_what_is_no_longer_text_is_named_and_stops_no_reader(sqlite_replica, statement, fault, seq):
    await fill(sqlite_replica)
    await sqlite_replica.seal([call(tool="\ufffd")])
    await sqlite_replica.sql(statement)

    problem = (await sqlite_replica.verify()).problem
    assert (problem.fault, problem.seq) == (fault, seq)
    assert len(await sqlite_replica.search(kind="call")) == 31
    assert len((await sqlite_replica.export()).encode().splitlines()) == 35


def plant_index_row(second="second", first_seq="first_seq", members="members"):
    columns = f"'user:x', {second}, {first_seq}, {members}"
    return f"INSERT INTO audit_index SELECT {columns} FROM audit_index WHERE term = 'user:user15'"


# A row that is filed under no number is named at the end: record 33 is the verification's own.
WRONG_TYPES = [
    *((plant_index_row(first_seq=value), "index", 33) for value in ("'x'", "x'00'", "1000.5", "9e999")),
    (plant_index_row(first_seq="12.5"), "index", 12),
    (plant_index_row(second="'x'"), "index", 15),
    (plant_index_row(members="'x'"), "index", 12),
    ("UPDATE audit_index SET first_seq = 'x' WHERE term = 'user:user15'", "index", 15),
    (
        "INSERT INTO audit_routes SELECT x'00', route FROM audit_routes WHERE term = 'target:payroll'",
        "index",
        17,
    ),
    ("UPDATE audit_checkpoints SET last_seq = 'x' WHERE first_seq = 22", "checkpoint", 22),
    ("UPDATE audit_checkpoints SET last_seq = 31.5 WHERE first_seq = 22", "checkpoint", 22),
    ("UPDATE audit_checkpoints SET jws = x'00' WHERE first_seq = 22", "checkpoint", 22),
]


@pytest.mark.parametrize(("statement", "fault", "seq"), WRONG_TYPES)
async def test_a_value_of_the_wrong_type_is_named_and_stops_no_sealing(sqlite_replica, statement, fault, seq):
    await fill(sqlite_replica)
    await sqlite_replica.sql(statement)
    await sqlite_replica.seal([call()])
    assert await sqlite_replica.sql("SELECT count(*), max(seq) FROM audit_records") == [(32, 32)]

    problem = (await sqlite_replica.verify()).problem
    assert (problem.fault, problem.seq) == (fault, seq)
    assert f"record {seq}" in problem.description


@pytest.mark.parametrize("first_seq", ["'x'", "1000.5"])
async def test_sealing_that_goes_on_hides_no_index_row_without_a_number(sqlite_replica, first_seq):
    await fill(sqlite_replica)
    await sqlite_replica.sql(plant_index_row(first_seq=first_seq))
    reports = await sqlite_replica.trail.verify(AUDITOR)
    await sqlite_replica.seal([call()])
    assert [report.problem.fault async for report in reports] == ["index"]

    await sqlite_replica.sql("DELETE FROM audit_index WHERE term = 'user:x'")
    assert (await sqlite_replica.verify()).ok


async def test_bytes_in_the_inbox_stop_nothing(sqlite_replica):
    await sqlite_replica.sql("INSERT INTO audit_inbox (body) VALUES (x'ff')")
    await sqlite_replica.seal([call()])
    assert [entry.reason for entry in await sqlite_replica.search(kind="trail")] == ["unreadable_record"]


async def newest_checkpoint(replica):
    return (await replica.sql("SELECT jws FROM audit_checkpoints ORDER BY first_seq DESC LIMIT 1"))[0][0]


async def test_a_cut_tail_shows_only_against_an_outside_checkpoint(filled):
    outside = await newest_checkpoint(filled)
    await filled.sql(*remove_blocks(12, 31))

    assert (await filled.verify()).ok
    problem = (await filled.verify(outside=[outside])).problem
    assert (problem.fault, problem.seq) == ("cut", 14)  # the two verifications are records 12 and 13

    await filled.seal(call() for _ in range(40))
    assert (await filled.verify(outside=[outside])).problem.fault == "rewritten"


async def test_a_running_sealer_keeps_the_evidence_of_a_cut_tail(replica):
    await fill(replica)
    await replica.sql(*remove_blocks(22, 31))
    assert (await replica.verify()).problem.description == "records 22 to 31 were removed"
    assert (await replica.verify(from_seq=32)).ok


async def test_a_key_that_is_replaced_during_a_verification_raises_no_alarm(sqlite_replica):
    reports = await sqlite_replica.trail.verify(AUDITOR)
    await sqlite_replica.signing.revoke(sqlite_replica.trail.public_keys()[0]["kid"], "admin1")
    await sqlite_replica.seal()
    assert [report.ok async for report in reports] == [True]


async def test_history_signed_again_with_a_planted_key_fails_against_pinned_keys_or_an_outside_checkpoint(
    filled,
):
    keys, outside, planted = filled.trail.public_keys(), await newest_checkpoint(filled), Signer.generate()
    [(previous,)] = await filled.sql("SELECT jws FROM audit_checkpoints WHERE first_seq = 12")
    bodies = await filled.sql("SELECT body FROM audit_records WHERE seq >= 22 ORDER BY seq")
    lines = ["{" + body.partition(",")[2].replace("user25", "user99") for (body,) in bodies]
    forged = seal_block(lines, Head(21, previous), 0, planted.sign)
    await filled.sql(
        "UPDATE audit_records SET body = replace(body, 'user25', 'user99')",
        "UPDATE audit_index SET term = replace(term, 'user25', 'user99')",
        f"UPDATE audit_checkpoints SET jws = '{forged.jws}' WHERE first_seq = 22",
    )
    with_planted = [*keys, planted.public_jwk]

    assert (await filled.verify(jwks=with_planted)).ok
    assert (await filled.verify(jwks=keys)).problem.seq == 22
    assert (await filled.verify(jwks=with_planted, outside=[outside])).problem.fault == "rewritten"


async def test_rubbish_in_the_inbox_stops_nothing(replica):
    await replica.sql("INSERT INTO audit_inbox (body) VALUES ('rubbish'), ('{\"time\":\"x\"}')")
    await replica.seal([call()])
    assert [entry.reason for entry in await replica.search(kind="trail")] == ["unreadable_record"] * 2
    assert (await replica.verify()).ok


async def test_many_replicas_seal_each_record_once(replica, database_url, start_replica):
    async def work(one, name):
        for turn in range(5):
            await one.seal(call(jti=f"{name}-{turn}-{n}") for n in range(150))

    replicas = [replica, await start_replica(database_url), await start_replica(database_url)]
    await asyncio.gather(*(work(one, name) for name, one in enumerate(replicas)))

    assert len({entry.jti for entry in await replica.calls()}) == 2250
    verdict = await replica.verify()
    assert (verdict.ok, verdict.records) == (True, 2252)


async def test_a_record_that_commits_late_is_still_sealed(postgres_url, start_replica):
    replica = await start_replica(postgres_url)
    async with replica.runtime.database.write() as connection:
        await replica.audit.write_in(connection, call(jti="slow"))
        await replica.seal([call(jti="quick")])
    assert [entry.jti for entry in await replica.calls()] == ["quick", "slow"]


async def test_the_sealer_runs_unasked(sqlite_url, start_replica, monkeypatch):
    monkeypatch.setattr(upkeep, "SEALING_SECONDS", 0.01)
    replica = await start_replica(sqlite_url)
    await replica.commit([call()])
    async with asyncio.timeout(60):
        while await replica.sql("SELECT count(*) FROM audit_records") != [(2,)]:
            await asyncio.sleep(0.05)


async def test_a_quiet_hour_is_signed_once(sqlite_replica, clock):
    sealer = sqlite_replica.trail.upkeep.sealer
    await sqlite_replica.seal()
    await sealer.beat()
    clock.advance(HEARTBEAT_SECONDS + 1)
    await sealer.beat()
    await sealer.beat()
    assert [entry.details for entry in await sqlite_replica.search(kind="trail")] == [{"action": "heartbeat"}]


def verify_offline(lines, keys, **options):
    verifier = Verifier(keys, **options)
    all(map(verifier.check, blocks_in(lines)))
    return verifier.verdict()


@pytest.fixture
async def exported(sqlite_replica):
    await fill(sqlite_replica)
    return (await sqlite_replica.export()).splitlines(), sqlite_replica.trail.public_keys()


async def test_any_line_of_an_export_that_is_changed_dropped_repeated_or_swapped_is_named(exported):
    lines, keys = exported
    assert verify_offline(lines, keys).records == len(lines) == 32
    for n in range(1, 31):
        before, line, following, after = lines[:n], lines[n], lines[n + 1], lines[n + 2 :]
        edits = {
            "changed": ([line.replace("allowed", "refused"), following], n + 1),
            "removed": ([following], n + 1),
            "repeated": ([line, line, following], n + 2),
            "swapped": ([following, line], n + 1),
        }
        for name, (edited, seq) in edits.items():
            problem = verify_offline([*before, *edited, *after], keys).problem
            assert problem.seq == seq, (name, n, problem)


async def test_an_export_must_start_and_end_where_it_should(exported):
    lines, keys = exported
    outside = [json.loads(lines[21])["checkpoint"]]
    assert verify_offline(lines, keys, outside=outside).anchored_to == 31
    assert verify_offline(lines[:21], keys, outside=outside).problem.description == (
        "records 22 to 31 were cut off the end"
    )
    assert verify_offline(lines[11:], keys).problem.description == "records 1 to 11 were removed"
    assert verify_offline(lines[11:], keys, from_seq=15).ok
    assert verify_offline(lines, keys, from_seq=33).problem.fault == "cut"
    assert not verify_offline([], keys).ok
    assert not verify_offline(lines, [Signer.generate().public_jwk]).ok


async def test_an_outside_checkpoint_that_reaches_nothing_is_no_proof(exported):
    lines, keys = exported
    first, second = (json.loads(lines[n])["checkpoint"] for n in (1, 11))
    assert (
        "proves nothing" in verify_offline(lines[21:], keys, outside=[first], from_seq=22).problem.description
    )
    assert verify_offline(lines[21:], keys, outside=[second], from_seq=22).anchored_to == 21


async def test_a_forged_mark_does_not_hide_a_change(exported, monkeypatch):
    lines, keys = exported
    genuine, sha256 = lines[14].encode(), hashlib.sha256
    lines[14] = lines[14].replace("user15", "user99")
    colliding = lambda data: sha256(genuine if data == lines[14].encode() else data)  # noqa: E731
    monkeypatch.setattr(checkpoints, "hashlib", type("Colliding", (), {"sha256": colliding}))
    assert verify_offline(lines, keys).problem.description == "one of records 12 to 21 was changed"


async def test_an_export_verifies_across_rotated_and_revoked_keys(sqlite_replica, clock):
    replica = sqlite_replica
    await replica.seal([call()])
    await replica.signing.rotate("admin1")
    second = replica.trail.public_keys()[1]["kid"]
    for _ in range(2):  # the second key takes over, and then the first is withdrawn
        clock.advance(86_400)
        await replica.signing.keep_schedule()
    await replica.seal([call()])
    before_revocation = (await replica.export()).splitlines()
    await replica.signing.revoke(second, "admin1")

    lines, keys = (await replica.export()).splitlines(), replica.trail.public_keys()
    verdict = verify_offline(lines, keys)
    assert (len(keys), verdict.ok, verdict.records) == (3, True, len(lines))
    assert 0 < verdict.sealed_by_revoked_keys < len(lines)
    assert not verify_offline(lines, keys[1:]).ok
    assert "revoked" in verify_offline(before_revocation, keys).problem.description
    assert (await replica.verify(outside=[await replica.trail.checkpoint(AUDITOR)])).ok
