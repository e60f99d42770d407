"""Proves the trail whole, block by block, or names the first record at which it is not."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import reduce
from operator import or_
from typing import Any, Literal, NamedTuple

import msgspec

from hopchain.jose import KeySet, UnverifiedJwt, decode_segment
from hopchain.refusals import Refusal
from hopchain_audit.checkpoints import (
    CHECKPOINT_TYP,
    MARK_BYTES,
    Block,
    Checkpoint,
    digest_of,
    digest_of_index,
    marks_of,
)
from hopchain_audit.terms import IndexRows, bits_of, index_of, read_indexed

Fault = Literal["changed", "removed", "inserted", "reordered", "index", "checkpoint", "cut", "rewritten"]

MAX_ANCHORS = 10_000
"""In one request to the API."""

_SEQ = re.compile(r'\{"seq":([0-9]{1,18}),')


class Problem(msgspec.Struct, frozen=True):
    fault: Fault
    seq: int
    description: str


class Verdict(msgspec.Struct, kw_only=True):
    """What was proved. After a problem, the figures are of the records before its block."""

    ok: bool = False
    problem: Problem | None = None
    records: int = 0
    checkpoints: int = 0
    first_seq: int | None = None
    last_seq: int | None = None
    first_sealed_at: datetime | None = None
    """When the first checkpoint was signed. After a pruning, hold it against the retention."""
    sealed_at: datetime | None = None
    """When the last checkpoint was signed."""
    anchored_to: int | None = None
    """The last record that an outside checkpoint vouches for."""
    sealed_by_revoked_keys: int = 0


class Anchor(NamedTuple):
    """All that is compared of an outside checkpoint, so that one request can carry years of them."""

    last_seq: int
    digest: str


class Broken(Exception):
    def __init__(self, fault: Fault, seq: int, description: str) -> None:
        super().__init__(description)
        self.problem = Problem(fault, seq, description)


def _seq_in(body: str) -> int | None:
    match = _SEQ.match(body)
    return int(match[1]) if match else None


class CheckpointKeys:
    """The signing keys there have been. A rotation ends a key's tokens, but not its checkpoints."""

    def __init__(self, jwks: Sequence[dict[str, Any]]) -> None:
        self._keys = KeySet(jwks)
        self._revoked = [jwk.get("kid") for jwk in jwks if jwk.get("revoked_at")]

    def verify(self, jws: str, seq: int) -> tuple[Checkpoint, bool]:
        """The claims, and whether their key has since been revoked. `seq` is where a failure is reported."""
        try:
            token = UnverifiedJwt.parse(jws)
            checkpoint = self._keys.verify(token, Checkpoint)
        except Refusal as refusal:
            cause = refusal.reason.value.replace("_", " ").replace("token invalid", "bad signature or form")
            raise Broken(
                "checkpoint", seq, f"the checkpoint at record {seq} does not verify: {cause}"
            ) from None
        if token.header.typ != CHECKPOINT_TYP or token.header.kid is None:
            raise Broken("checkpoint", seq, f"the checkpoint at record {seq} is another sort of token")
        return checkpoint, token.header.kid in self._revoked

    def anchor_of(self, outside: str) -> Anchor:
        try:
            return Anchor(self.verify(outside, 1)[0].last_seq, digest_of(outside))
        except Broken:
            cause = "it is damaged, or its key is not among these"
            raise Broken("checkpoint", 1, f"an outside checkpoint does not verify: {cause}") from None


class Verifier:
    """Give it each block in order, until `check` says to stop, and then ask for the `verdict`.

    `outside` are checkpoints that were copied out earlier. `from_seq` is the first record expected.
    """

    def __init__(
        self, jwks: Sequence[dict[str, Any]], outside: Iterable[str | Anchor] = (), from_seq: int = 1
    ) -> None:
        self.progress = Verdict()
        self._keys = CheckpointKeys(jwks)
        self._may_start_at = from_seq
        self._previous: str | None = None
        self._ends_on_a_revoked_key = False
        self._outside: list[Anchor] = []
        """Those not yet reached, last first."""
        try:
            self._outside = [self._keys.anchor_of(one) if isinstance(one, str) else one for one in outside]
        except Broken as broken:
            self.progress.problem = broken.problem
        self._outside.sort(reverse=True)
        self._needs_an_anchor = bool(self._outside)

    def check(self, block: Block) -> bool:
        if self.progress.problem is None:
            try:
                self._check(block)
            except Broken as broken:
                self.progress.problem = broken.problem
        return self.progress.problem is None

    def note_unnumbered_index_row(self) -> None:
        """For one that lies beyond every block. An earlier problem is still named first."""
        if self.progress.problem is None:
            self.progress.problem = _unnumbered(self.progress.last_seq or 0).problem

    def verdict(self) -> Verdict:
        if self.progress.problem is None:
            try:
                self._check_ends()
            except Broken as broken:
                self.progress.problem = broken.problem
        self.progress.ok = self.progress.problem is None
        return self.progress

    def _check(self, block: Block) -> None:
        last_seq = self.progress.last_seq
        next_seq = last_seq + 1 if last_seq else _first_seq_in(block) or 1
        if block.jws is None:
            raise _unsigned(block, next_seq)
        checkpoint, is_revoked = self._keys.verify(block.jws, next_seq)
        self._check_link(checkpoint, block)
        _check_records(checkpoint, block)
        if block.index_rows is not None:
            _check_index(checkpoint, block, block.index_rows)
        self._previous = digest_of(block.jws)
        self._check_against_outside(checkpoint)
        self._count(checkpoint, is_revoked)

    def _check_link(self, checkpoint: Checkpoint, block: Block) -> None:
        first, last_seq = checkpoint.first_seq, self.progress.last_seq
        if block.span not in (None, (first, checkpoint.last_seq)):
            seq = first if last_seq is None else last_seq + 1
            raise Broken("checkpoint", seq, f"the checkpoint at record {seq} is filed under other numbers")
        follows = checkpoint.previous == self._previous
        if block.span and block.seqs and (stray := block.seqs[0]) < first:
            if follows:
                raise Broken("inserted", stray, f"record {stray} was inserted: no checkpoint covers it")
            raise Broken("checkpoint", stray, f"the checkpoint at record {stray} was removed")
        if last_seq is None:
            return
        if first > last_seq + 1:
            raise _removed(last_seq + 1, first - 1)
        if first <= last_seq:
            raise Broken(
                "inserted", last_seq + 1, f"record {first} was inserted again after record {last_seq}"
            )
        if not follows:
            raise Broken("rewritten", first, f"the checkpoint at record {first} follows another history")

    def _check_against_outside(self, checkpoint: Checkpoint) -> None:
        while self._outside and self._outside[-1].last_seq <= checkpoint.last_seq:
            outside = self._outside.pop()
            if outside.last_seq + 1 < checkpoint.first_seq:
                continue  # its records are before the start
            if outside.digest not in (self._previous, checkpoint.previous):
                description = f"the trail was rewritten at or before record {outside.last_seq}"
                raise Broken("rewritten", outside.last_seq, f"{description}: an outside checkpoint differs")
            self.progress.anchored_to = outside.last_seq

    def _count(self, checkpoint: Checkpoint, is_revoked: bool) -> None:
        progress, count = self.progress, checkpoint.last_seq - checkpoint.first_seq + 1
        progress.records += count
        progress.checkpoints += 1
        progress.first_seq = progress.first_seq or checkpoint.first_seq
        progress.last_seq = checkpoint.last_seq
        progress.sealed_at = datetime.fromtimestamp(checkpoint.iat, UTC)
        progress.first_sealed_at = progress.first_sealed_at or progress.sealed_at
        progress.sealed_by_revoked_keys += count if is_revoked else 0
        self._ends_on_a_revoked_key = is_revoked
        self._may_start_at = max(self._may_start_at, checkpoint.kept_from or 0)

    def _check_ends(self) -> None:
        first, last = self.progress.first_seq, self.progress.last_seq or 0
        if first is not None and first > self._may_start_at:
            raise _removed(self._may_start_at, first - 1)
        if self._outside:
            reached = self._outside[0].last_seq
            raise Broken("cut", last + 1, f"records {last + 1} to {reached} were cut off the end")
        if first is None:
            raise Broken("removed", self._may_start_at, "there is no sealed record to verify")
        if last < self._may_start_at:
            raise Broken(
                "cut", last + 1, f"the trail ends at record {last}, before the first that was asked for"
            )
        if self._needs_an_anchor and self.progress.anchored_to is None:
            description = f"every outside checkpoint is older than record {first}, and so proves nothing here"
            raise Broken("checkpoint", first, description)
        if self._ends_on_a_revoked_key and self.progress.anchored_to != last:
            raise Broken("checkpoint", last, f"record {last} is vouched for only by a key that was revoked")


def _first_seq_in(block: Block) -> int | None:
    if block.seqs:
        return block.seqs[0]
    return _seq_in(block.bodies[0]) if block.bodies else None


def _removed(first: int, last: int) -> Broken:
    description = (
        f"record {first} was removed" if first == last else f"records {first} to {last} were removed"
    )
    return Broken("removed", first, description)


def _unsigned(block: Block, next_seq: int) -> Broken:
    if block.bodies:
        seq = _first_seq_in(block) or next_seq
        return Broken(
            "inserted", seq, f"record {seq} was inserted, or its checkpoint removed: none covers it"
        )
    if any(type(rows.first_seq) is not int for rows in block.index_rows or ()):
        return _unnumbered(next_seq - 1)
    return Broken("cut", next_seq, f"the index lists records from {next_seq} on, which are gone")


def _unnumbered(last_seq: int) -> Broken:
    cause = "a row of audit_index has a first_seq that is not an integer"
    return Broken("index", last_seq, f"the search index was changed after record {last_seq}: {cause}")


def _check_records(checkpoint: Checkpoint, block: Block) -> None:
    first, last = checkpoint.first_seq, checkpoint.last_seq
    if len(block.bodies) != last - first + 1 or digest_of("\n".join(block.bodies)) != checkpoint.digest:
        raise _first_difference(checkpoint, block.bodies)
    if block.span is not None and block.seqs != list(range(first, last + 1)):
        seq = next(seq for seq, stored in enumerate(block.seqs, first) if seq != stored)
        raise Broken("changed", seq, f"the number of record {seq} was changed")


def _first_difference(checkpoint: Checkpoint, bodies: Sequence[str]) -> Broken:
    packed, found = decode_segment(checkpoint.marks.encode()), marks_of(bodies)
    sealed = [packed[at : at + MARK_BYTES] for at in range(0, len(packed), MARK_BYTES)]
    if found == sealed:  # a forged mark hides which record it was, but not that there was one
        first, last = checkpoint.first_seq, checkpoint.last_seq
        return Broken("changed", first, f"one of records {first} to {last} was changed")
    place = next(n for n in range(len(sealed) + 1) if found[n : n + 1] != sealed[n : n + 1])
    seq = checkpoint.first_seq + place
    if place == len(found):
        return _removed(seq, seq)
    other = _seq_in(bodies[place]) or seq
    if place == len(sealed):
        if other > seq:  # in an export, a block's first record takes its checkpoint with it
            return _removed(seq, other - 1)
        return Broken("inserted", seq, f"a record was inserted after record {seq - 1}")
    is_further_on, stands_in = sealed[place] in found[place:], found[place] in sealed[place:]
    if is_further_on and not stands_in:
        return Broken("inserted", seq, f"a record was inserted before record {seq}")
    if stands_in and not is_further_on:
        return _removed(seq, seq)
    if other != seq:
        return Broken("reordered", seq, f"record {seq} was reordered: record {other} is in its place")
    return Broken("changed", seq, f"record {seq} was changed")


def _check_index(checkpoint: Checkpoint, block: Block, stored: Sequence[IndexRows]) -> None:
    """A record that searches cannot find is as good as removed."""
    if not block.misfiled_routes and digest_of_index(stored) == checkpoint.index:
        return
    first, expected = checkpoint.first_seq, index_of(map(read_indexed, block.bodies)).members
    misfiled = 0
    for terms, second, first_seq, members in stored:
        found = dict(zip(terms, map(bits_of, members), strict=True))
        misfiled |= reduce(or_, (found.get(route, 0) for route in block.misfiled_routes), 0)
        if first_seq != first or len(found) != len(terms):
            misfiled |= 1  # they belong to no record, so the block's first is named
        else:
            misfiled |= _differing(expected.pop(second, {}), found)
    for missing in expected.values():
        misfiled |= _differing(missing, {})
    if misfiled:
        seq = min(first + (misfiled & -misfiled).bit_length() - 1, checkpoint.last_seq)
        raise Broken("index", seq, f"the search index of record {seq} was changed")


def _differing(sealed: dict[str, int], found: dict[str, int]) -> int:
    """Even a row with no members counts: it would use up an answer's allowance."""
    if sealed == found:
        return 0
    return reduce(or_, (sealed.get(text, 0) ^ found.get(text, 0) for text in sealed | found)) or 1
