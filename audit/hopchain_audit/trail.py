"""The audit trail as people read it. Each read is authorized and recorded here, whatever asked for it."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any, Literal, NamedTuple, Self

import msgspec

from hopchain.refusals import Reason, Refusal
from hopchain_audit.blocks import Extent, extent, has_unnumbered_index_row, read_blocks
from hopchain_audit.checkpoints import Sign
from hopchain_audit.entries import Entry, complete, to_entry
from hopchain_audit.json_lines import lines_of
from hopchain_audit.own_keys import renew_vouchers
from hopchain_audit.record import Outcome, Record
from hopchain_audit.references import Lookup
from hopchain_audit.search import Filters, Page, search
from hopchain_audit.session import open_session
from hopchain_audit.spreadsheet import CSV_HEADING, csv_rows
from hopchain_audit.tree import Tree, tree
from hopchain_audit.upkeep import Upkeep
from hopchain_audit.verification import Anchor, Verdict, Verifier
from hopchain_audit.who import who
from hopchain_audit.writer import AuditWriter
from hopchain_runtime.identity.operators import Operator
from hopchain_runtime.published_keys import KEYS_TOPIC, PublishedKeys
from hopchain_runtime.runtime import Runtime

Format = Literal["jsonl", "csv"]

_EXPORT_PAGE = 500
_RECORDS_BETWEEN_REPORTS = 50_000


class Export(NamedTuple):
    text: AsyncGenerator[str, None]
    records: int | None
    """How many there will be, unless the export is filtered."""


class Trail:
    """Auditors see everything. Any other operator sees the tasks that they asked for."""

    def __init__(self, runtime: Runtime, audit: AuditWriter, keys: PublishedKeys, upkeep: Upkeep) -> None:
        self._database = runtime.database
        self._changes = runtime.changes
        self._keys = keys
        self.audit = audit
        self.upkeep = upkeep

    @classmethod
    async def start(cls, runtime: Runtime, audit: AuditWriter, keys: PublishedKeys, sign: Sign) -> Self:
        await renew_vouchers(runtime)
        return cls(runtime, audit, keys, Upkeep.start(runtime, audit, keys, sign))

    async def who(self, reader: Operator, reference: str) -> list[Entry]:
        await self.upkeep.catch_up()
        async with open_session(self._database) as session:
            entries = await who(session, reference, _owner(reader))
        await self._record_read(reader, "who", {"reference": Lookup.of(reference).value}, entries)
        return entries

    async def search(
        self, reader: Operator, filters: Filters, cursor: str | None = None, limit: int = 50
    ) -> Page:
        await self.upkeep.catch_up()
        async with open_session(self._database) as session:
            page = await search(session, filters, cursor, limit, _owner(reader))
            await complete(session, page.records)
        await self._record_read(reader, "search", filters.given(), page.records)
        return page

    async def tree(self, reader: Operator, txn: str) -> Tree:
        await self.upkeep.catch_up()
        async with open_session(self._database) as session:
            found = await tree(session, txn.strip())
        if found is None or _owner(reader) not in (None, found.user):
            await self._record_read(reader, "tree", {"txn": txn}, outcome="failed", reason=Reason.NOT_FOUND)
            raise Refusal(Reason.NOT_FOUND, "there is no such task among those that you may see")
        await self._record_read(reader, "tree", {}, known={"txn": found.txn})
        return found

    async def export(self, reader: Operator, filters: Filters, form: Format, from_seq: int = 1) -> Export:
        """The trail from `from_seq`, oldest first. With filters, the matches alone, newest first."""
        if filters.given() and from_seq > 1:
            raise Refusal(Reason.MALFORMED_REQUEST, "an export takes filters or a first record, not both")
        await self._admit_auditor(reader, "export", filters.given(), {"format": form, "from_seq": from_seq})
        if filters.given():
            return Export(self._export_matches(filters, form), None)
        span = await self._extent(from_seq)
        return Export(self._export_blocks(span, form), span.last_seq - span.first_seq + 1)

    async def verify(
        self,
        reader: Operator,
        outside: Sequence[str | Anchor] = (),
        jwks: Sequence[dict[str, Any]] | None = None,
        from_seq: int = 1,
    ) -> AsyncGenerator[Verdict, None]:
        """Gives reports of progress, and last the verdict. `jwks` replaces the keys in the database."""
        await self._admit_auditor(reader, "verify", {}, {"from_seq": from_seq})
        first_seq, last_seq = await self._extent(from_seq)
        await self._changes.refresh(KEYS_TOPIC)  # every key that signed up to that end is now known here
        verifier = Verifier(self._keys.history if jwks is None else jwks, outside, from_seq)
        return self._verify(verifier, None if from_seq == 1 else first_seq, last_seq)

    async def checkpoint(self, reader: Operator) -> str:
        """The newest checkpoint, to be kept where the database's administrator cannot reach it."""
        await self._admit_auditor(reader, "checkpoint", {})
        async with open_session(self._database) as session:
            rows = await session.fetch("SELECT jws FROM audit_checkpoints ORDER BY first_seq DESC LIMIT 1")
        return str(rows[0][0])

    def public_keys(self) -> list[dict[str, Any]]:
        """Every key that may have signed a checkpoint."""
        return self._keys.history

    async def records(self) -> list[Entry]:
        """The whole of a small trail, for code in this process. No person reads it, so it is not recorded."""
        await self.upkeep.catch_up()
        blocks = read_blocks(self._database, None, None)
        return [entry async for block in blocks for entry in map(to_entry, block.seqs, block.bodies)]

    async def _extent(self, from_seq: int) -> Extent:
        async with open_session(self._database) as session:
            return await extent(session, from_seq)

    async def _verify(
        self, verifier: Verifier, first_seq: int | None, last_seq: int
    ) -> AsyncGenerator[Verdict, None]:
        reported = 0
        async with aclosing(read_blocks(self._database, first_seq, last_seq, with_index=True)) as blocks:
            async for block in blocks:
                if not verifier.check(block):
                    break
                if verifier.progress.records >= reported + _RECORDS_BETWEEN_REPORTS:
                    reported = verifier.progress.records
                    yield verifier.progress
        async with open_session(self._database) as session:
            if await has_unnumbered_index_row(session, last_seq):
                verifier.note_unnumbered_index_row()
        yield verifier.verdict()

    async def _export_blocks(self, span: Extent, form: Format) -> AsyncGenerator[str, None]:
        if form == "csv":
            yield CSV_HEADING
        async with aclosing(read_blocks(self._database, *span)) as blocks:
            async for block in blocks:
                if form == "csv":
                    yield csv_rows(block.seqs, block.bodies)
                elif block.bodies:
                    yield "\n".join(lines_of(block)) + "\n"

    async def _export_matches(self, filters: Filters, form: Format) -> AsyncGenerator[str, None]:
        if form == "csv":
            yield CSV_HEADING
        cursor = None
        while True:
            async with open_session(self._database) as session:
                page = await search(session, filters, cursor, _EXPORT_PAGE)
            bodies = [msgspec.json.encode(entry).decode() for entry in page.records]
            if form == "csv":
                yield csv_rows([entry.seq for entry in page.records], bodies)
            else:
                yield "".join(f"{body}\n" for body in bodies)
            if (cursor := page.next) is None:
                return

    async def _admit_auditor(
        self, reader: Operator, action: str, asked: dict[str, str], known: dict[str, Any] | None = None
    ) -> None:
        try:
            reader.require("auditor")
        except Refusal as refusal:
            await self._record_read(reader, action, {}, outcome="refused", reason=refusal.reason)
            raise
        await self._record_read(reader, action, asked, known=known)
        await self.upkeep.catch_up()

    async def _record_read(
        self,
        reader: Operator,
        action: str,
        asked: dict[str, str],
        returned: Sequence[Entry] | None = None,
        *,
        known: dict[str, Any] | None = None,
        outcome: Outcome = "allowed",
        reason: Reason | None = None,
    ) -> None:
        """Commits before the answer leaves. What was typed is masked, and the numbers say what was seen."""
        details = {"action": action} | (known or {})
        if asked:
            details["query"] = await self.audit.mask(asked)
        if returned is not None:
            details["returned"] = [entry.seq for entry in returned]
        record = Record(kind="read", outcome=outcome, reason=reason, details=details)
        record.user, record.user_name = reader.name, reader.user_name
        await self.audit.commit(record)


def _owner(reader: Operator) -> str | None:
    if "auditor" in reader.roles:
        return None
    if not reader.is_person:  # a machine account may have been given a person's name
        raise Refusal(Reason.FORBIDDEN, "a machine needs the auditor role to read the trail")
    return reader.name
