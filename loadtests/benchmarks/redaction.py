"""Masking speed on JSON logs beside cpex-pii-filter and Presidio's patterns, in CPU time.

Usage: uv run --with cpex-pii-filter --with presidio-analyzer python -m loadtests.benchmarks.redaction
Add the names of log files, of at least 1 MB each, to measure those instead of the generated ones.

`hopchain` is text in and masked text out, as the peers are. `hopchain, whole step` is what the gateway does
with a tool result that holds the text. Peers that are not installed are left out.
"""

import asyncio
import inspect
import json
import os
import random
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from hopchain_gateway.redaction import placeholders
from hopchain_gateway.redaction.finder import Finder
from hopchain_gateway.redaction.redactor import Redactor
from hopchain_gateway.redaction.splice import splice
from hopchain_gateway.redaction.view import View
from hopchain_migrations.schema import upgrade
from hopchain_registry.model.redaction import RedactionRules
from hopchain_runtime.runtime import Runtime
from hopchain_runtime.settings import Settings
from loadtests.benchmarks.redaction_samples import Values, log_rows
from loadtests.upstream import log_lines

SIZES = {"1 KB": 1 << 10, "32 KB": 32 << 10, "1 MB": 1 << 20}
RULES = RedactionRules()
SERVERS: dict = {}
ARGUMENTS = {"query": "checkout errors", "lines": 10}


def ordinary_rows() -> Iterator[str]:
    """A UUID, a hash, an epoch time, an order id and a version in each row; an email in one of ten."""
    chance = random.Random(0)
    for index in range(6000):
        row = {"time": f"2027-01-02T06:{index % 60:02}:11.482Z", "epoch": 1798870000 + index, "level": "info"}
        row |= {"request": str(uuid.UUID(int=chance.getrandbits(128))), "sha": chance.randbytes(20).hex()}
        row |= {"order": f"ORD-{chance.randrange(10**8)}", "version": "1.42.3", "message": "payment taken"}
        yield json.dumps(row | ({} if index % 10 else {"user": f"buyer{index}@example.com"}))


def crowded_rows() -> Iterator[str]:
    """Many numbers as long as a card's, some Chinese, and an email, a phone or a card in one row of five."""
    values = Values("speed")
    for index, row in enumerate(log_rows("speed", 6000, only_json=True)):
        kind = ("email", "email", "phone", "card")[index // 5 % 4]
        personal = {} if index % 5 else {kind: values.of(kind, "en_US")}
        yield json.dumps(json.loads(row) | personal, ensure_ascii=False)


def quiet_rows() -> Iterator[str]:
    """No long numbers, and an email address in one row of ten."""
    for index in range(9000):
        row = {"time": f"2027-01-02T06:{index % 60:02}:11.482Z", "level": "warn", "service": "checkout"}
        row |= {"latency_ms": index % 900, "message": "upstream timed out, retrying"}
        yield json.dumps(row | ({} if index % 10 else {"user": f"buyer{index}@example.com"}))


def texts_of(rows: Iterable[str], size: int) -> list[str]:
    """Different texts of one size: 256 KB in all, or one larger text."""
    texts, text = [], ""
    for row in rows:
        text += row + "\n"
        if len(text) >= size:
            texts.append(text)
            text = ""
    return texts[: max(1, (256 << 10) // size)]


def hopchain() -> Callable[[str], object]:
    finder, kinds = Finder(RULES), RULES.kinds
    stand_in = partial(placeholders.keyed, os.urandom(32), "task")

    def mask(text: str) -> str:
        view = View(text.encode())
        return splice(view, finder.find([view.text], kinds, {})[0], stand_in).decode()

    return mask


@asynccontextmanager
async def open_masking() -> AsyncIterator[Callable[..., Awaitable[dict]]]:
    """Gives a function that does what the gateway does for one call with this text or structure as result."""
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(issuer="http://127.0.0.1", database_url=f"sqlite:///{folder}/hopchain.db")
        async with AsyncExitStack() as exits:
            runtime = Runtime(settings, time.time, exits)
            async with runtime.database.write() as connection:
                await connection.run_sync(upgrade)
            redactor = Redactor(runtime)

            async def mask(output: object, arguments: dict | None = None) -> dict:
                masker = redactor.begin(
                    RULES, servers=SERVERS, txn="task", scopes=(), deadline=0, sent=arguments
                )
                if arguments:
                    await masker.for_audit(await masker.prepare("search", arguments))
                if isinstance(output, str):
                    result = {"content": [{"type": "text", "text": output}], "isError": False}
                else:
                    result = {"content": [], "structuredContent": output}
                await masker.mask({"jsonrpc": "2.0", "id": 1, "result": result}, "tools/call")
                return result

            yield mask


def cpex() -> Callable[[str], object]:
    from cpex_pii_filter import PIIDetectorRust

    detector = PIIDetectorRust({})
    return lambda text: detector.mask(text, detector.detect(text))


def presidio() -> Callable[[str], object]:
    """Its pattern recognizers alone, which only find: no language model, and no masking."""
    import tldextract
    from presidio_analyzer import RecognizerRegistry

    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())  # Otherwise it downloads a list.
    registry = RecognizerRegistry()
    registry.load_predefined_recognizers(languages=["en"])
    recognizers = [each for each in registry.recognizers if each.name != "SpacyRecognizer"]
    return lambda text: [each.analyze(text, each.supported_entities, None) for each in recognizers]


async def cpu_seconds(mask: Callable[..., object], inputs: list) -> float:
    started = time.process_time()
    for each in inputs:
        if inspect.iscoroutine(result := mask(each)):
            await result
    return (time.process_time() - started) / len(inputs)


async def compare(
    title: str, texts: list[str], rivals: dict, slow_rival: Callable[[str], object] | None
) -> dict[str, float]:
    """Gives each one's time as a multiple of ours."""
    # Taking turns spreads the machine's drift over all of them.
    rounds = [{name: await cpu_seconds(mask, texts) for name, mask in rivals.items()} for _ in range(7)]
    best = {name: min(each[name] for each in rounds) for name in rivals}
    if slow_rival:
        slow_rival(texts[0][:1000])
        best["presidio"] = await cpu_seconds(slow_rival, texts[: 1 + len(texts) // 8])
    size = sum(len(text.encode()) for text in texts) / len(texts)
    for name, seconds in best.items():
        speed, ratio = size / seconds / 1e6, seconds / best["hopchain"]
        print(f"{title:26} {name:21} {seconds * 1e6:12.1f} µs {speed:8.2f} MB/s {ratio:8.2f}× our time")
    return {name: seconds / best["hopchain"] for name, seconds in best.items()}


def generated_logs() -> dict[str, list[str]]:
    crowded = list(crowded_rows())
    return {
        "ordinary": list(ordinary_rows()),
        "quiet": list(quiet_rows()),
        "crowded": list(filter(str.isascii, crowded)),
        "with Chinese": crowded,
        "load test": log_lines("checkout errors", 12_000).splitlines(),
    }


def summarise(ratios: dict[str, list[dict[str, float]]]) -> None:
    for label, comparisons in ratios.items():
        for rival in ("cpex-pii-filter", "presidio"):
            if each := sorted(times[rival] for times in comparisons if rival in times):
                ahead = f"ahead on {sum(ratio >= 1 for ratio in each)} of {len(each)}"
                spread = f"least {each[0]:.2f}×, median {statistics.median(each):.2f}×, most {each[-1]:.2f}×"
                print(f"{label:6} against {rival:16} {ahead}; {spread}")


async def main(logs: dict[str, list[str]]) -> None:
    async with open_masking() as whole_step:
        rivals = {"hopchain": hopchain(), "hopchain, whole step": whole_step}
        if find_spec("cpex_pii_filter"):
            rivals["cpex-pii-filter"] = cpex()
        slow_rival = presidio() if find_spec("presidio_analyzer") else None
        ratios: dict[str, list[dict[str, float]]] = {label: [] for label in SIZES}
        for index, (name, rows) in enumerate(logs.items()):
            for label, size in SIZES.items():
                is_worth_the_wait = index == 0 or size < SIZES["1 MB"]
                slow = slow_rival if is_worth_the_wait else None
                if texts := texts_of(rows, size):
                    ratios[label].append(await compare(f"{name}, {label}", texts, rivals, slow))
            texts = texts_of(rows, SIZES["1 KB"])
            call = min([await cpu_seconds(partial(whole_step, arguments=ARGUMENTS), texts) for _ in range(7)])
            print(f"{name}: a call's arguments and its 1 KB result together take {call * 1e6:.1f} µs\n")
        summarise(ratios)


if __name__ == "__main__":
    files = {Path(name).stem: Path(name).read_text("utf-8").splitlines() for name in sys.argv[1:]}
    asyncio.run(main(files or generated_logs()))
