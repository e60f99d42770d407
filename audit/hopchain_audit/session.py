"""Transactions on the driver's own connection: the trail moves too many rows to wrap each one."""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import chain, repeat
from typing import Any

import msgspec
from sqlalchemy import Table

from hopchain.refusals import Reason, Refusal
from hopchain_audit.terms import IndexRows
from hopchain_runtime.database import Database

logger = logging.getLogger(__name__)

Row = Sequence[Any]
Columns = Sequence[Sequence[object] | int]
"""A bare number stands for itself in every row. The driver takes far longer over an array of numbers."""

_SQLITE_ROWS_A_STATEMENT = 256
_SEALING_LOCK = 0x686F_7061_7564_6974

# Every statement walks one index in its order. Terms are too skewed, and the inbox changes too
# fast, for the planner's statistics to be believed.
_PLAN_BY_INDEX = (
    "SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true), "
    "set_config('enable_sort', 'off', true), set_config('jit', 'off', true)"
)
# A replica that freezes while it holds the lock must not stop the others from sealing.
_TAKE_TURN = (
    f"{_PLAN_BY_INDEX}, set_config('idle_in_transaction_session_timeout', '5s', true), "
    f"set_config('lock_timeout', '8s', true), pg_advisory_xact_lock({_SEALING_LOCK})"
)
_ARRAY_TYPES = {int: "bigint[]", str: "text[]", bytes: "bytea[]"}


class PostgresSession:
    def __init__(self, driver: Any) -> None:
        self._driver = driver

    async def fetch(self, statement: str, *arguments: object) -> list[Row]:
        rows: list[Row] = await self._driver.fetch(statement, *arguments)
        return rows

    async def insert(self, table: Table, columns: Columns) -> None:
        selected = (
            f"${n}::bigint" if isinstance(column, int) else f"unnest(${n}::{_ARRAY_TYPES[type(column[0])]})"
            for n, column in enumerate(columns, 1)
        )
        await self.fetch(f"INSERT INTO {table.name} SELECT {', '.join(selected)}", *columns)

    async def fetch_index(self, statement: str, *arguments: object) -> list[IndexRows]:
        """Groups rows of `audit_index`. Arrays cost far less to receive than rows."""
        groups = await self.fetch(
            f"SELECT array_agg(term), second, first_seq, array_agg(members) FROM ({statement}) AS rows "
            "GROUP BY first_seq, second",
            *arguments,
        )
        return list(map(IndexRows._make, groups))

    def among(self, parameter: str) -> str:
        return f"= ANY({parameter})"

    def each(self, parameter: str) -> str:
        return f"unnest({parameter}::text[]) AS value"

    def is_integer(self, column: str) -> str:
        return "TRUE"


class SqliteSession:
    def __init__(self, driver: Any) -> None:
        self._driver = driver

    async def fetch(self, statement: str, *arguments: object) -> list[Row]:
        values = [msgspec.json.encode(one).decode() if isinstance(one, list) else one for one in arguments]
        return list(await self._driver.execute_fetchall(statement.replace("$", "?"), values))

    async def insert(self, table: Table, columns: Columns) -> None:
        # `executemany` would wait for the interpreter's lock after every row, holding the database's.
        row = f"({','.join('?' * len(columns))})"
        in_full = (repeat(column) if isinstance(column, int) else column for column in columns)
        values = list(chain.from_iterable(zip(*in_full, strict=False)))
        step = _SQLITE_ROWS_A_STATEMENT * len(columns)
        for start in range(0, len(values), step):
            some = values[start : start + step]
            rows = ",".join([row] * (len(some) // len(columns)))
            await self._driver.execute_fetchall(f"INSERT INTO {table.name} VALUES {rows}", some)

    async def fetch_index(self, statement: str, *arguments: object) -> list[IndexRows]:
        groups: defaultdict[tuple[int, int], tuple[list[str], list[bytes]]] = defaultdict(lambda: ([], []))
        for term, second, first_seq, members in await self.fetch(statement, *arguments):
            terms, all_members = groups[second, first_seq]
            terms.append(term if type(term) is str else "")  # SQLite stores any type
            all_members.append(members if type(members) is bytes else b"")
        return [IndexRows(terms, *key, members) for key, (terms, members) in groups.items()]

    def among(self, parameter: str) -> str:
        return f"IN (SELECT value FROM json_each({parameter}))"

    def each(self, parameter: str) -> str:
        return f"json_each({parameter})"

    def is_integer(self, column: str) -> str:
        return f"(typeof({column}) = 'integer')"


Session = PostgresSession | SqliteSession
"""Statements take `$1` parameters. A list is tested with `among`, or made a table of `value` by `each`."""


@asynccontextmanager
async def open_session(database: Database, *, write: bool = False) -> AsyncIterator[Session]:
    """A reader sees one moment. Writers, in whatever process, take turns."""
    async with database.write() if write else database.read() as connection:
        driver: Any = (await connection.get_raw_connection()).driver_connection
        if not database.is_sqlite:
            await connection.exec_driver_sql(_TAKE_TURN if write else _PLAN_BY_INDEX)
            yield PostgresSession(driver)
            return
        try:
            driver.text_factory = _text_of
            yield SqliteSession(driver)
        except sqlite3.Error as error:
            logger.warning("The database failed: %s", type(error).__name__)
            raise Refusal(Reason.UNAVAILABLE, "the database is unavailable") from error
        finally:
            driver.text_factory = str


def _text_of(stored: bytes) -> str:
    """SQLite stores any bytes as text. No record or term has a NUL, so these can never pass for one."""
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return "\0" + stored.decode(errors="replace")
