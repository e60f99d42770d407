"""Reads the whole trail in order, a few blocks at a time, as it is stored."""

import asyncio
from bisect import bisect_right
from collections import deque
from collections.abc import AsyncGenerator
from operator import attrgetter
from typing import NamedTuple

from hopchain.refusals import Reason, Refusal
from hopchain_audit.checkpoints import BLOCK_RECORDS, Block
from hopchain_audit.routes import RouteChecker
from hopchain_audit.session import Row, Session, open_session
from hopchain_audit.terms import IndexRows
from hopchain_runtime.database import Database

_WINDOW_RECORDS = 8 * BLOCK_RECORDS
_HIGHEST = 2**63 - 1
_WINDOWS_AHEAD = 2  # so that the database works on one while the other is decoded


class _Part(NamedTuple):
    source: str
    key: str
    limit: int

    def between(self, after: int | None, end: int) -> tuple[str, *tuple[int, ...]]:
        """A statement and its arguments. The trail's start has no bound: a row could be planted on it."""
        select, order = (
            f"SELECT {self.source} WHERE {self.key} <= $1",
            f"ORDER BY {self.key} LIMIT {self.limit}",
        )
        if after is None:
            return f"{select} {order}", end
        return f"{select} AND {self.key} > $2 {order}", end, after


_CHECKPOINTS = _Part("first_seq, last_seq, CAST(jws AS TEXT) FROM audit_checkpoints", "first_seq", 64)
_RECORDS = _Part("seq, CAST(body AS TEXT) FROM audit_records", "seq", 2 * _WINDOW_RECORDS)
_INDEX = _Part("term, second, first_seq, members FROM audit_index", "first_seq", 1_000_000)


class Extent(NamedTuple):
    first_seq: int
    last_seq: int


async def extent(session: Session, from_seq: int = 1) -> Extent:
    """From the start of the block that holds `from_seq`, or of the oldest that is left."""
    [(first, oldest, last)] = await session.fetch(
        """SELECT (SELECT max(first_seq) FROM audit_checkpoints WHERE first_seq <= $1),
                  (SELECT min(first_seq) FROM audit_checkpoints),
                  (SELECT last_seq FROM audit_checkpoints ORDER BY first_seq DESC LIMIT 1)""",
        from_seq,
    )
    return Extent(first or oldest or 1, last or 0)


async def has_unnumbered_index_row(session: Session, after: int) -> bool:
    """SQLite stores any type, and sorts text and bytes after every number, where no block reaches them."""
    statement = f"SELECT 1 FROM audit_index WHERE first_seq > $1 AND NOT {session.is_integer('first_seq')}"
    return bool(await session.fetch(f"{statement} LIMIT 1", after))


async def read_blocks(
    database: Database, first_seq: int | None, last_seq: int | None, *, with_index: bool = False
) -> AsyncGenerator[Block, None]:
    """From the block that starts at `first_seq`, to the one that holds `last_seq`. None sets no bound.

    Each window is a short transaction, and the next two are fetched while this one is worked on.
    """
    routes = RouteChecker() if with_index else None
    windows = deque([_Window(database, None if first_seq is None else first_seq - 1, routes, is_first=True)])
    try:
        while windows:
            while len(windows) <= _WINDOWS_AHEAD and (end := await windows[-1].end) is not None:
                windows.append(_Window(database, end, routes))
            for block in await asyncio.shield(windows[0].blocks):
                if last_seq is not None and block.span and block.span[0] > last_seq:
                    return
                yield block
                await asyncio.sleep(0)  # requests go first
            windows.popleft()
    finally:
        # Starlette cancels over and over once a client has gone. The shields see that a window is
        # cancelled just once: a second time breaks off the closing of its connection.
        for window in windows:
            window.blocks.cancel()
        await asyncio.shield(asyncio.gather(*(window.blocks for window in windows), return_exceptions=True))


class _Window:
    """The blocks that follow `after`, being read."""

    def __init__(
        self, database: Database, after: int | None, routes: RouteChecker | None, *, is_first: bool = False
    ) -> None:
        self.end: asyncio.Future[int | None] = asyncio.get_running_loop().create_future()
        """Known long before the blocks are. None if no window follows, or if `blocks` is to raise."""
        self.blocks = asyncio.create_task(self._read(database, after, routes, is_first))
        self.blocks.add_done_callback(lambda _: self._ends_at(None))

    def _ends_at(self, end: int | None) -> None:
        if not self.end.done():
            self.end.set_result(end)

    async def _read(
        self, database: Database, after: int | None, routes: RouteChecker | None, is_first: bool
    ) -> list[Block]:
        async with open_session(database) as session:
            if not is_first and after is not None and (await extent(session)).first_seq > after + 1:
                raise Refusal(
                    Reason.CONFLICT, "the oldest records were pruned while they were being read: try again"
                )
            following: list[Row] = [
                (first, last if type(last) is int else 0, jws)  # SQLite stores any type
                for first, last, jws in await session.fetch(*_CHECKPOINTS.between(after, _HIGHEST))
            ]
            in_window = [one for one in following[1:] if one[0] < following[0][0] + _WINDOW_RECORDS]
            checkpoints = following[:1] + in_window
            is_last = len(checkpoints) == len(following) < _CHECKPOINTS.limit
            end = _HIGHEST if is_last else max(checkpoints[-1][:2])
            self._ends_at(None if is_last else end)
            records = await session.fetch(*_RECORDS.between(after, end))
            index, misfiled_routes = None, set()
            if routes is not None:
                index = await session.fetch_index(*_INDEX.between(after, end))
                misfiled_routes = await routes.misfiled_among(session, index)
        return _split(checkpoints, records, index, misfiled_routes)


def _split(
    checkpoints: list[Row], records: list[Row], index: list[IndexRows] | None, misfiled_routes: set[str]
) -> list[Block]:
    seqs, bodies = [row[0] for row in records], [row[1] for row in records]
    index = index and sorted(index, key=attrgetter("first_seq"))
    blocks, start, index_start = [], 0, 0
    for first, last, jws in checkpoints:
        end = bisect_right(seqs, last, start)
        index_end = bisect_right(index or (), last, index_start, key=attrgetter("first_seq"))
        rows = None if index is None else index[index_start:index_end]
        blocks.append(Block(jws, (first, last), seqs[start:end], bodies[start:end], rows, misfiled_routes))
        start, index_start = end, index_end
    stray_rows = index[index_start:] if index else None
    if seqs[start:] or stray_rows:
        blocks.append(Block(None, None, seqs[start:], bodies[start:], stray_rows))
    return blocks
