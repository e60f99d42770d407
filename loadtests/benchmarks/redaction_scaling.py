"""Whether masking takes linear time on awkward input, and how long a large result holds the event loop.

Usage: python -m loadtests.benchmarks.redaction_scaling [MEGABYTES]
Each input is masked at a sixteenth of that size and at the whole (by default 1; the gateway passes 16).
"""

import asyncio
import json
import os
import random
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from loadtests.benchmarks.redaction import crowded_rows, open_masking


def repeated(unit: str) -> Callable[[int], str]:
    return lambda size: unit * (size // len(unit.encode()))


def inputs() -> dict[str, Callable[[int], object]]:
    chance, rows = random.Random(0), list(crowded_rows())
    mean_row = sum(map(len, rows)) // len(rows)

    def customer() -> dict[str, str]:
        name = "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=8)).title()
        return {"last_name": name, "email": f"{name}@example.com"}

    return {
        "log text": lambda size: "\n".join(chance.choices(rows, k=size // mean_row)),
        "log objects": lambda size: [json.loads(row) for row in chance.choices(rows, k=size // mean_row)],
        "customers, all different": lambda size: [customer() for _ in range(size // 56)],
        "Chinese prose": repeated("系统已于今日完成升级，如有问题请联系值班同事。"),
        "one run of digits": repeated("4"),
        "random groups of digits": lambda size: "".join(chance.choices("0123456789 -", k=size)),
        "all cards": repeated("4111111111111111, "),
        "all email addresses": repeated("a@example.com "),
        "labels without values": repeated("SSN 1 "),
        "values that overlap": repeated("token=["),
        "punctuation after labels": repeated("ssn" + "'''', old= " * 8 + "x 123456\n"),
        "all escapes": repeated("\\u0041%20\\n"),
    }


async def show_varied_text(mask: Callable[[object], Awaitable[object]]) -> None:
    """The second pass is as slow as the first if the automaton has outgrown its memory."""
    files = sorted(Path(os.__file__).parent.glob("*.py"))
    texts = [file.read_text(errors="replace") for file in files]
    for which in ("first", "second"):
        started = time.process_time()
        for text in texts:
            await mask(text)
        cost = (time.process_time() - started) * 1e3 * 2**20 / sum(map(len, texts))
        print(f"Python's own library as varied text, {which} pass: {cost:.0f} CPU ms per MB")


async def longest_pause(work: asyncio.Task) -> float:
    longest = 0.0
    while not work.done():
        started = time.perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, time.perf_counter() - started)
    await work
    return longest


async def main() -> None:
    size = int(float(sys.argv[1] if sys.argv[1:] else 1) * 2**20)
    print(f"{'':26} {'CPU ms per MB: small':>20} {'large':>8} {'longest pause of the loop':>26}")
    async with open_masking() as mask:
        for name, make in inputs().items():
            await mask(make(size // 16))
            costs = []
            for part in (size // 16, size):
                output, started = make(part), time.process_time()
                pause = await longest_pause(asyncio.create_task(mask(output)))
                costs.append((time.process_time() - started) * 1e3 * 2**20 / part)
            print(f"{name:26} {costs[0]:20.0f} {costs[1]:8.0f} {pause * 1e3:23.0f} ms")
        await show_varied_text(mask)


if __name__ == "__main__":
    asyncio.run(main())
