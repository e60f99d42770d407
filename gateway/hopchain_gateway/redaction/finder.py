"""Runs every detector over the texts of one message, under one server's rules."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from operator import itemgetter

import re2

from hopchain_gateway.redaction.detectors import (
    address_fields,
    addresses,
    codes,
    credentials,
    cues,
    emails,
    fields,
    ip_addresses,
    name_fields,
    number_labels,
    prose_names,
    prose_numbers,
    secret_fields,
)
from hopchain_gateway.redaction.detectors.numbers import number_detectors
from hopchain_gateway.redaction.detectors.tables import table_detector
from hopchain_gateway.redaction.echoes import find_echoes, is_distinctive
from hopchain_gateway.redaction.neighbours import blanked, may_hide_more
from hopchain_gateway.redaction.placeholders import essence, is_within_placeholder
from hopchain_gateway.redaction.sweep import Scan, Span, Sweep
from hopchain_registry.model.redaction import RedactionRules

NameFinder = Callable[[Sequence[bytes]], list[list[tuple[int, int]]]]

_HEADINGS = (
    *number_labels.HEADINGS,
    *(address_fields.ADDRESS_WORDS, address_fields.POSTCODE_WORDS, secret_fields.PASSWORD_WORDS),
    *(name_fields.NAME_WORDS, r"(?i:\bname|mail|gender|customer|patient|recipient)|(?:件|系|絡|货|貨)人"),
)
_MOST_TOUCHING = 3
_FIELD_NAME = re.compile(rb"[\w.\x80-\xff-]*(?: [\w]+)?$")


@lru_cache(maxsize=16)
def _built_in(regions: tuple[str, ...]) -> Sweep:
    labelled = (*cues.DETECTORS, *name_fields.DETECTORS, *address_fields.DETECTORS, *secret_fields.DETECTORS)
    by_form = [*number_detectors(regions), *emails.DETECTORS, *ip_addresses.DETECTORS, *codes.DETECTORS]
    by_form += (
        *credentials.DETECTORS,
        *addresses.DETECTORS,
        *prose_names.DETECTORS,
        *prose_numbers.DETECTORS,
    )
    return Sweep((*by_form, *labelled, table_detector(_HEADINGS, Sweep(labelled))), emails.find_emails)


class Finder:
    def __init__(self, rules: RedactionRules) -> None:
        self._sweeps = [_built_in(rules.regions)]
        if rules.fields:
            named = [fields.custom_field(name, kind) for name, kind in rules.fields.items()]
            labels = [fields.custom_label(name) for name in rules.fields]
            self._sweeps.append(Sweep((*named, table_detector(labels, Sweep(named)))))
        self._patterns = [(kind, re2.compile(pattern.encode())) for kind, pattern in rules.patterns.items()]
        self.has_patterns = bool(rules.patterns)
        exceptions = rules.exceptions
        self._allowed_values = {value.encode().lower() for value in exceptions.values}
        self._allowed_patterns = [re2.compile(pattern.encode()) for pattern in exceptions.patterns]
        self._ignored_fields = {essence(name.encode()) for name in exceptions.fields}
        self._has_exceptions = bool(exceptions.values or exceptions.patterns or exceptions.fields)

    def find(
        self,
        texts: Sequence[bytes],
        kinds: frozenset[str],
        known: Mapping[bytes, str],
        names: NameFinder | None = None,
    ) -> list[list[Span]]:
        """For each text, its values of these kinds and any `known` value, in order and without overlaps."""
        scans = list(map(Scan, texts))
        if names and "name" in kinds:
            for scan, found in zip(scans, names(texts), strict=True):
                scan.spans += _outside_placeholders(scan.text, ((*name, "name", name[1]) for name in found))
        labelled, has_doubts = {**known}, False
        for scan in scans:
            for sweep in self._sweeps:
                sweep.run(scan)
            if scan.spans and may_hide_more(scan, scan.spans):
                scan.spans += self._beside(scan)
            if self._patterns:
                scan.spans += self._by_pattern(scan.text)
            if scan.spans:
                scan.spans = self._wanted(scan.text, scan.spans, kinds, labelled)
            if scan.doubts:
                has_doubts = True
        if has_doubts:
            self._add(scans, _settled_doubts(scans), kinds, labelled)
        if labelled:
            self._add(scans, _echoes(scans, labelled), kinds, labelled)
        return list(map(_merged, scans))

    def _add(
        self,
        scans: Sequence[Scan],
        repeats: Sequence[list[Span]],
        kinds: frozenset[str],
        labelled: dict[bytes, str],
    ) -> None:
        """Adds other places of values that are to be masked, and whatever those hid."""
        for scan, spans in zip(scans, repeats, strict=True):
            scan.spans += spans
            if spans and may_hide_more(scan, spans):
                scan.spans += self._wanted(scan.text, self._beside(scan), kinds, labelled)

    def _by_pattern(self, text: bytes) -> list[Span]:
        spans: list[Span] = []
        for kind, pattern in self._patterns:
            group = min(pattern.groups, 1)
            places = (match.span(group) for match in pattern.finditer(text))
            spans += [(start, end, kind, 0) for start, end in places if start < end]
        return _outside_placeholders(text, spans)

    def _wanted(
        self, text: bytes, spans: list[Span], kinds: frozenset[str], labelled: dict[bytes, str]
    ) -> list[Span]:
        """The spans that are to be masked. Notes the values that a label gave away."""
        if self._has_exceptions:
            spans = [kept for span in spans for kept in self._without_exceptions(text, span)]
        wanted = []
        for span in spans:
            if span[2] in kinds:
                wanted.append(span)
                if span[3] and is_distinctive(value := text[span[0] : span[1]].strip()):
                    labelled.setdefault(value, span[2])
        return wanted

    def _beside(self, scan: Scan) -> list[Span]:
        """What more is found once the scan's values are out of the way."""
        found: list[Span] = []
        text, latest = scan.text, scan.spans
        for _ in range(_MOST_TOUCHING):
            again = Scan(text := blanked(text, latest))
            for sweep in self._sweeps:
                sweep.run(again)
            latest = [span for span in again.spans if 0 not in text[span[0] : span[1]]]
            found += latest
            scan.doubts += again.doubts
            if not may_hide_more(scan, latest):
                break
        return found

    def _without_exceptions(self, text: bytes, span: Span) -> list[Span]:
        start, end, _, label_end = span
        if not label_end or not self._is_ignored_field(text, label_end):
            return [] if self._is_allowed(text[start:end]) else [span]
        # The label says nothing here, but the sweep skipped its value, whose form may still give it away.
        alone = Scan(text[start:end])
        self._sweeps[0].run(alone)
        return [
            (start + first, start + last, kind, 0)
            for first, last, kind, _ in alone.spans
            if not self._is_allowed(alone.text[first:last])
        ]

    def _is_allowed(self, value: bytes) -> bool:
        is_listed = value.lower() in self._allowed_values
        return is_listed or any(pattern.fullmatch(value) for pattern in self._allowed_patterns)

    def _is_ignored_field(self, text: bytes, label_end: int) -> bool:
        name = _FIELD_NAME.search(text, max(0, label_end - 64), label_end)
        spellings = (name[0], name[0].rpartition(b" ")[2]) if name else ()
        return any(essence(spelling) in self._ignored_fields for spelling in spellings)


def _settled_doubts(scans: Sequence[Scan]) -> list[list[Span]]:
    """A number that passed for an order id is masked after all if it was found for certain elsewhere."""
    found = {scan.text[start:end]: kind for scan in scans for start, end, kind, _ in scan.spans}
    return [
        [(start, end, kind, 0) for start, end in scan.doubts if (kind := found.get(scan.text[start:end]))]
        for scan in scans
    ]


def _echoes(scans: Sequence[Scan], kinds: Mapping[bytes, str]) -> list[list[Span]]:
    others = []
    for scan, echoes in zip(scans, find_echoes([scan.text for scan in scans], kinds), strict=True):
        places = {span[:2] for span in scan.spans}
        others.append(_outside_placeholders(scan.text, [echo for echo in echoes if echo[:2] not in places]))
    return others


def _outside_placeholders(text: bytes, spans: Iterable[Span]) -> list[Span]:
    return [span for span in spans if not is_within_placeholder(text, span[0], span[1])]


def _merged(scan: Scan) -> list[Span]:
    """Overlapping spans become one, of the longer's kind; of equals, the one found first."""
    spans = scan.spans
    if len(spans) < 2:
        return spans
    spans.sort(key=itemgetter(0))
    merged, end = [], 0
    for span in spans:
        if span[0] >= end:
            merged.append(span)
            end = span[1]
        elif span[1] > end:
            start, _, kind, _ = merged[-1]
            merged[-1] = (start, span[1], span[2] if span[1] - span[0] > end - start else kind, 0)
            end = span[1]
    return merged
