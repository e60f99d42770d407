"""Reading the trail ahead of its reader."""

import asyncio
from contextlib import aclosing

import anyio

from hopchain_audit import blocks
from hopchain_audit.blocks import read_blocks
from tests.audit.trails import call


def working_tasks():
    """Without the runtime's pauses between polls, each of which is a new task."""
    return {task for task in asyncio.all_tasks() if task.get_coro().__qualname__ != "Event.wait"}


async def test_a_reader_that_hangs_up_leaves_no_task_or_connection(replica, monkeypatch):
    monkeypatch.setattr(blocks, "_WINDOW_RECORDS", 2)
    for _ in range(6):
        await replica.seal([call(), call()])
    database = replica.runtime.database

    async def read():
        async with aclosing(read_blocks(database, None, None, with_index=True)) as found:
            return [seq async for block in found for seq in block.seqs]

    async def hang_up(scope, turns):
        for _ in range(turns):
            await asyncio.sleep(0)
        scope.cancel()

    tasks, connections = working_tasks(), database.engine.pool.checkedout()
    for turns in range(0, 120, 4):
        with anyio.CancelScope() as scope:  # as Starlette ends a response whose client has gone
            hanging_up = asyncio.create_task(hang_up(scope, turns))
            await read()
        await hanging_up
        async with asyncio.timeout(10):
            while working_tasks() - tasks or database.engine.pool.checkedout() > connections:
                await asyncio.sleep(0.01)
    assert await read() == list(range(1, 14))
