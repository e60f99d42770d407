"""What the gateway calls: one `Redactor` for the process, and from it one `CallMasker` for each request."""

import asyncio
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import msgspec

from hopchain.refusals import Reason, Refusal
from hopchain_gateway.redaction import placeholders
from hopchain_gateway.redaction.finder import Finder
from hopchain_gateway.redaction.messages import Contents
from hopchain_gateway.redaction.names import NamesModel
from hopchain_gateway.redaction.pieces import Piece, mask_pieces, piece_of
from hopchain_gateway.redaction.screening import Screening
from hopchain_gateway.redaction.sent import SentValues
from hopchain_gateway.redaction.splice import StandIn
from hopchain_gateway.redaction.sweep import Unmaskable
from hopchain_gateway.redaction.vault import Vault
from hopchain_registry.model.names import PERSONAL_DATA_PREFIX
from hopchain_registry.model.redaction import RedactionRules
from hopchain_registry.model.server import Server
from hopchain_runtime.runtime import Runtime

logger = logging.getLogger(__name__)

MOST_RESTORABLE = 10_000
"""Values stored from one message, and placeholders restored in one call."""

# Below this size, even text that is all matches is done in tens of milliseconds.
_MOST_BYTES_ON_THE_LOOP = 16 * 1024


def kinds_to_mask(
    rules: RedactionRules, scopes: Collection[str], extra_kinds: Iterable[str] = ()
) -> frozenset[str]:
    """Every kind that the token is not cleared for and the server does not except, and those of policies."""
    uncleared = {kind for kind in rules.kinds if PERSONAL_DATA_PREFIX + kind not in scopes}
    return frozenset(uncleared.difference(rules.exceptions.kinds).union(extra_kinds))


class Recollection(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What masking must know of a call when a later request fetches its result. Store it sealed."""

    masked_kinds: frozenset[str]
    sent: bytes | None
    has_restored: bool


class _Compiled(NamedTuple):
    rules: RedactionRules
    finder: Finder
    all_kinds: frozenset[str]
    uncleared_kinds: frozenset[str]
    clearances: frozenset[str]


def _compile(rules: RedactionRules) -> _Compiled:
    clearances = frozenset(PERSONAL_DATA_PREFIX + kind for kind in rules.kinds)
    return _Compiled(rules, Finder(rules), rules.kinds, kinds_to_mask(rules, ()), clearances)


class Redactor:
    def __init__(self, runtime: Runtime) -> None:
        self.key = runtime.gateway_secrets.derive("placeholders").mac_key
        self.vault = Vault(runtime)
        self.names = NamesModel(runtime.settings.names_model)
        # The model has a thread to itself, so that servers that use it cannot hold up those that do not.
        self.threads = ThreadPoolExecutor(4, "redaction")
        self.model_thread = ThreadPoolExecutor(1, "names-model")
        for executor in (self.threads, self.model_thread):
            runtime.exits.callback(executor.shutdown, wait=False, cancel_futures=True)
        self.restorable_kinds: frozenset[str] = frozenset()
        self._servers: Mapping[str, Server] | None = None
        self._compiled: dict[int, _Compiled] = {}
        defaults = _compile(RedactionRules())
        self.for_audit = CallMasker(self, defaults, defaults.all_kinds, "", 0, None).for_audit
        """Masks what belongs to no tool server, such as an approver's comment."""

    def begin(
        self,
        rules: RedactionRules,
        *,
        servers: Mapping[str, Server],
        txn: str,
        scopes: Collection[str],
        deadline: float,
        sent: object = None,
    ) -> "CallMasker":
        """`servers` is the registry's current mapping, and `sent` the caller's parameters as they came."""
        if servers is not self._servers:
            self._adopt(servers)
        if (compiled := self._compiled.get(id(rules))) is None:
            compiled = self._compiled[id(rules)] = _compile(rules)
        is_cleared = not compiled.clearances.isdisjoint(scopes)
        kinds = kinds_to_mask(rules, scopes) if is_cleared else compiled.uncleared_kinds
        return CallMasker(self, compiled, kinds, txn, deadline, sent)

    def _adopt(self, servers: Mapping[str, Server]) -> None:
        self._servers, self._compiled = servers, {}
        # A value read from one server is often restored for another.
        tools = (tool for server in servers.values() for tool in server.redaction.restore.values())
        self.restorable_kinds = frozenset(kind for arguments in tools for kind in arguments.values())


class CallMasker:
    def __init__(
        self,
        redactor: Redactor,
        compiled: _Compiled,
        kinds: frozenset[str],
        txn: str,
        deadline: float,
        sent: object,
    ) -> None:
        self.masked_kinds = kinds
        self.counts: dict[str, int] = {}
        self._redactor = redactor
        self._compiled = compiled
        self._txn = txn
        self._deadline = deadline
        self._sent = SentValues(sent)
        self._restored: dict[bytes, str] = {}
        self._must_recall_restored = False

    def also_mask(self, kinds: Iterable[str]) -> None:
        if kinds:
            self.masked_kinds = self.masked_kinds.union(kinds)

    def remember(self) -> Recollection:
        has_restored = bool(self._restored) or self._must_recall_restored
        return Recollection(self.masked_kinds, self._sent.summary(), has_restored)

    def recall(self, earlier: Recollection) -> None:
        """From now on, masks at least as the earlier call would have."""
        self.also_mask(earlier.masked_kinds)
        self._sent.add(earlier.sent)
        self._must_recall_restored |= earlier.has_restored

    async def prepare(self, tool: str | None, arguments: Any) -> Any:
        """The arguments to decide on and forward: the same object if nothing in them changes."""
        rules = self._compiled.rules
        if rules.arguments != "pass" and arguments:
            arguments = await self._screen(arguments)
        if tool in rules.restore and isinstance(arguments, dict):
            arguments = await self._restore(rules.restore[tool], arguments)
        return arguments

    async def for_audit(self, value: Any) -> Any:
        """A copy with every kind masked, whatever the clearance. Its placeholders are plain."""
        return await self._masked_copy(value, self._compiled.all_kinds, _plain)

    async def mask(self, message: dict[str, Any], method: str | None = None) -> bool:
        """Masks a message from the upstream in place, and says whether it changed.

        `method` is that of the request which the message answers, if that is known.
        """
        if self._must_recall_restored:
            self._restored |= await self._redactor.vault.restored_in(self._txn)
            self._must_recall_restored = False
        contents = Contents(message, method, allows_binary=self._compiled.rules.binary == "allow")
        known = self._restored
        if contents.withheld:
            self.counts["binary"] = self.counts.get("binary", 0) + len(contents.withheld)
            # Structured content may hold a copy of a withheld image.
            copies = (data.encode() for data in contents.withheld if data and isinstance(data, str))
            known = known | dict.fromkeys(copies, "binary")
        if not contents.pieces or not (self.masked_kinds or known):
            return contents.is_changed
        chosen: dict[tuple[str, bytes], bytes] = {}
        restorable: dict[bytes, bytes] = {}

        def stand_in(kind: str, value: bytes) -> bytes:
            self.counts[kind] = self.counts.get(kind, 0) + 1
            if (placeholder := chosen.get((kind, value))) is None:
                placeholder = chosen[kind, value] = self._choose(kind, value, restorable)
            return placeholder

        is_masked = await self._run(contents.pieces, self.masked_kinds, known, stand_in)
        if restorable:
            await self._redactor.vault.store(self._txn, self._deadline, restorable)
        return is_masked or contents.is_changed

    def _choose(self, kind: str, value: bytes, restorable: dict[bytes, bytes]) -> bytes:
        if value not in self._restored and value in self._sent:
            return placeholders.plain(kind)
        placeholder = placeholders.keyed(self._redactor.key, self._txn, kind, value)
        if kind in self._redactor.restorable_kinds and len(restorable) < MOST_RESTORABLE:
            restorable.setdefault(placeholder, value)
        return placeholder

    async def _screen(self, arguments: Any) -> Any:
        screening = Screening(self._compiled.rules)
        masked = await self._masked_copy(arguments, self._compiled.uncleared_kinds, screening.stand_in)
        screening.conclude()
        return masked

    async def _restore(self, declared: Mapping[str, str], arguments: dict[str, Any]) -> dict[str, Any]:
        wanted = {
            item: kind
            for name, kind in declared.items()
            for item in _items(arguments.get(name))
            if placeholders.kind_of(item) == kind
        }
        if not wanted:
            return arguments
        if len(wanted) > MOST_RESTORABLE:
            raise Refusal(Reason.REQUEST_TOO_LARGE, f"a call may restore at most {MOST_RESTORABLE} values")
        values = await self._redactor.vault.restore(self._txn, list(wanted))
        if unknown := wanted.keys() - values.keys():
            raise Refusal(Reason.UNKNOWN_PLACEHOLDER, f"{min(unknown)} was not given out in this task")
        self._restored |= {value.encode(): wanted[placeholder] for placeholder, value in values.items()}

        def real(item: Any, kind: str) -> Any:
            return values[item] if placeholders.kind_of(item) == kind else item

        restored = dict(arguments)
        for name in declared.keys() & arguments.keys():
            items = [real(item, declared[name]) for item in _items(arguments[name])]
            restored[name] = items if isinstance(arguments[name], list) else items[0]
        return restored

    async def _masked_copy(self, value: Any, kinds: frozenset[str], stand_in: StandIn) -> Any:
        versions = [value]
        if value:
            await self._run([piece_of(value, versions.append)], kinds, self._restored, stand_in)
        return versions[-1]

    async def _run(
        self, pieces: Sequence[Piece], kinds: frozenset[str], known: Mapping[bytes, str], stand_in: StandIn
    ) -> bool:
        redactor, finder = self._redactor, self._compiled.finder
        job = partial(mask_pieces, pieces, finder, kinds, known, stand_in)
        try:
            if self._compiled.rules.names_model and "name" in kinds:
                return await asyncio.wrap_future(redactor.model_thread.submit(job, redactor.names.find))
            if sum([len(piece.source) for piece in pieces]) > _MOST_BYTES_ON_THE_LOOP:
                return await asyncio.wrap_future(redactor.threads.submit(job))
            return job()
        except Exception as error:
            # Another error's message could quote the text, so only its type is told.
            cause = str(error) if isinstance(error, Unmaskable) else type(error).__name__
            logger.warning("Masking failed: %s", cause)
            raise Refusal(Reason.REDACTION_FAILED, f"personal data could not be masked: {cause}") from None


def _plain(kind: str, _value: bytes) -> bytes:
    return placeholders.plain(kind)


def _items(argument: Any) -> list[Any]:
    return argument if isinstance(argument, list) else [argument]
