"""Moves records from the inbox to their place in the trail, under signed checkpoints.

It takes whatever has been committed, and follows no watermark: PostgreSQL commits out of order.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any

from hopchain.jose import UnverifiedJwt
from hopchain.refusals import Refusal
from hopchain_audit.checkpoints import BLOCK_RECORDS, Checkpoint, Head, Sign, seal_block
from hopchain_audit.record import Record, to_line
from hopchain_audit.routes import add_routes
from hopchain_audit.session import Session, open_session
from hopchain_audit.tables import audit_checkpoints, audit_index, audit_records
from hopchain_audit.writer import AuditWriter
from hopchain_runtime.runtime import Runtime

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 3600
_BLOCKS_A_TRANSACTION = 16  # on SQLite, one: there, the requests' commits wait for it

_TAKE_OLDEST = f"""
    DELETE FROM audit_inbox
    WHERE id <= (SELECT max(id) FROM (SELECT id FROM audit_inbox ORDER BY id LIMIT {BLOCK_RECORDS}) AS oldest)
    RETURNING id, CAST(body AS TEXT)
"""
_HEAD = """
    SELECT (SELECT CAST(jws AS TEXT) FROM audit_checkpoints ORDER BY first_seq DESC LIMIT 1),
           (SELECT last_seq FROM audit_checkpoints ORDER BY first_seq DESC LIMIT 1),
           (SELECT max(first_seq) FROM audit_checkpoints),
           (SELECT max(first_seq) FROM audit_index WHERE {is_numbered}),
           (SELECT max(seq) FROM audit_records)
"""


class Sealer:
    def __init__(self, runtime: Runtime, audit: AuditWriter, sign: Sign) -> None:
        self._database = runtime.database
        self._clock = runtime.clock
        self._sign = sign
        self._commits_paused = audit.inbox.paused
        self._own_head = Head(0, None)
        self._turn = asyncio.Lock()
        self._caught_up_at = time.monotonic()

    def lag(self) -> float:
        """No record has waited for its seal for more seconds than this."""
        return time.monotonic() - self._caught_up_at

    async def seal(self) -> None:
        """Returns once every record that was committed before the call is sealed."""
        async with self._turn:  # readers wait here, and not each on a connection of the pool
            began = time.monotonic()
            await self._empty_inbox()
            self._caught_up_at = began

    async def _empty_inbox(self) -> None:
        async with open_session(self._database) as session:
            [(newest,)] = await session.fetch("SELECT max(id) FROM audit_inbox")
        while newest is not None:
            async with self._writing() as session:
                head = await self._head(session)
                for _ in range(1 if self._database.is_sqlite else _BLOCKS_A_TRANSACTION):
                    taken = sorted(map(tuple, await session.fetch(_TAKE_OLDEST)))
                    if taken:
                        head = await self._append(session, head, [body for _, body in taken])
                    if len(taken) < BLOCK_RECORDS or taken[-1][0] >= newest:
                        newest = None
                        break
            self._remember(head)

    async def beat(self) -> None:
        """Signs a quiet hour too, so that silence can be told from a tail that was cut off."""
        async with self._writing() as session:
            head = await self._head(session)
            if self._clock() - _sealed_at(head) < HEARTBEAT_SECONDS:
                return
            head = await self._append(session, head, [self._note({"action": "heartbeat"})])
        self._remember(head)

    async def announce_pruning(self, kept_from: int) -> None:
        note = self._note({"action": "prune", "kept_from": kept_from})
        async with self._writing() as session:
            head = await self._append(session, await self._head(session), [note], kept_from)
        self._remember(head)

    @asynccontextmanager
    async def _writing(self) -> AsyncIterator[Session]:
        async with self._commits_paused(), open_session(self._database, write=True) as session:
            yield session

    def _note(self, details: dict[str, Any]) -> str:
        record = Record(kind="trail", outcome="succeeded", details=details)
        return to_line(record, datetime.fromtimestamp(self._clock(), UTC))

    def _remember(self, head: Head) -> None:
        if head.last_seq > self._own_head.last_seq:
            self._own_head = head

    async def _head(self, session: Session) -> Head:
        """Goes on after anything stray, and leaves it for `verify` to report."""
        [(jws, *numbers)] = await session.fetch(_HEAD.format(is_numbered=session.is_integer("first_seq")))
        stored = Head(max(n if type(n) is int else 0 for n in numbers), jws)  # SQLite stores any type
        if stored.last_seq >= self._own_head.last_seq:
            return stored
        logger.error("The audit trail has lost its records after number %d", stored.last_seq)
        return self._own_head  # so that the loss stays in the chain for anyone to see

    async def _append(
        self, session: Session, head: Head, lines: list[str], kept_from: int | None = None
    ) -> Head:
        block = seal_block(lines, head, self._clock(), self._sign, kept_from)
        await session.insert(audit_records, [range(block.first_seq, block.last_seq + 1), block.bodies])
        for rows in block.index_rows:
            await session.insert(audit_index, rows)
        await add_routes(session, block.routes)
        await session.insert(audit_checkpoints, [block.first_seq, block.last_seq, [block.jws]])
        return Head(block.last_seq, block.jws)


def _sealed_at(head: Head) -> int:
    try:
        return UnverifiedJwt.parse(head.jws or "").unverified_claims(Checkpoint).iat
    except Refusal:
        return 0
