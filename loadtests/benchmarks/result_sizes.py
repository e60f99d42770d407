"""CPU for results of 1 KB to 16 MB over JSON, SSE and stdio, and how long other calls wait meanwhile."""

import asyncio
import sys
import tempfile
import time
from pathlib import Path

import aiohttp

from loadtests.local import running
from loadtests.upstream import PERSONAL_VALUE
from tests.support.processes import Deployment, open_deployment
from tests.support.programs import ROOT
from tests.support.servers import free_port

UPSTREAM = (sys.executable, "-m", "loadtests.benchmarks.sized_upstream")
VERSION = "2026-07-28"
ROWS_AND_CALLS = ((10, 400), (300, 400), (10_000, 10), (165_000, 1))
WAYS = (("json", "text"), ("sse", "text"), ("stdio", "text"), ("json", "structured"))


class Client:
    def __init__(self, http: aiohttp.ClientSession, stack: Deployment, tokens: dict[str, str]) -> None:
        self._http, self._url, self._tokens = http, stack.url, tokens

    async def call(self, server: str, shape: str, rows: int) -> int:
        """Returns the size of the answer, which must be a masked result."""
        headers = {"authorization": f"Bearer {self._tokens[server]}", "mcp-protocol-version": VERSION}
        headers |= {"mcp-method": "tools/call", "mcp-name": "search"}
        params = {"name": "search", "arguments": {"shape": shape, "rows": rows}}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        async with self._http.post(f"{self._url}/mcp/{server}", json=message, headers=headers) as response:
            body = await response.read()
        if b'"result"' not in body[:100] or PERSONAL_VALUE.encode() in body[:1000]:
            sys.exit(f"{server} gave a wrong answer: {body[:300]!r}")
        return len(body)

    async def longest_wait_beside(self, server: str, shape: str, rows: int) -> float:
        large, longest = asyncio.create_task(self.call(server, shape, rows)), 0.0
        while not large.done():
            began = time.perf_counter()
            await self.call("bystander", "text", 10)
            longest = max(longest, time.perf_counter() - began)
            await asyncio.sleep(0.005)
        await large
        return longest


async def measure(stack: Deployment, client: Client) -> None:
    gateway = stack.server.processes()[0]
    print(f"{'transport':10}{'shape':12}{'bytes':>10}{'CPU ms a call':>15}{'longest other call, ms':>24}")
    for server, shape in WAYS:
        for rows, calls in ROWS_AND_CALLS:
            size = await client.call(server, shape, rows)
            before = sum(gateway.cpu_times()[:2])
            for _ in range(calls):
                await client.call(server, shape, rows)
            cpu = (sum(gateway.cpu_times()[:2]) - before) / calls
            wait = await client.longest_wait_beside(server, shape, rows)
            print(f"{server:10}{shape:12}{size:10}{cpu * 1000:15.2f}{wait * 1000:24.0f}", flush=True)


async def main(folder: Path) -> None:
    port, bystander_port = free_port(), free_port()
    urls = {way: f"http://127.0.0.1:{port}/{way}" for way in ("json", "sse")}
    urls |= {"stdio": "stdio://sized", "bystander": f"http://127.0.0.1:{bystander_port}/json"}
    settings = {"stdio": {"sized": {"command": UPSTREAM, "cwd": str(ROOT)}}}
    with running(*UPSTREAM, port, port=port), running(*UPSTREAM, bystander_port, port=bystander_port):
        async with open_deployment(folder, gateway=settings) as stack, aiohttp.ClientSession() as http:
            for name, url in urls.items():
                stack.registry["servers"][name] = {"url": url, "tools": {"search": "logs.read"}}
            await stack.change("investigation-agent", calls=list(urls))
            tokens = {
                name: await stack.token_for("oncall-agent", "investigation-agent", name) for name in urls
            }
            await measure(stack, Client(http, stack, tokens))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary)))
