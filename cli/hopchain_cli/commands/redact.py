"""`hopchain redact`: masks a file or standard input, with no server running."""

import os
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from hopchain_cli.failures import CommandFailed, failure_from
from hopchain_cli.output import JsonOption, print_json
from hopchain_gateway.redaction import placeholders
from hopchain_gateway.redaction.codec import MalformedJson, decode, encode
from hopchain_gateway.redaction.finder import Finder
from hopchain_gateway.redaction.names import NamesModel
from hopchain_gateway.redaction.splice import splice
from hopchain_gateway.redaction.sweep import Span, Unmaskable
from hopchain_gateway.redaction.view import View
from hopchain_registry.model.redaction import RedactionRules

_BOM = "\ufeff".encode()


class _Reader:
    def __init__(self, rules: RedactionRules, model: str) -> None:
        self._finder = Finder(rules)
        self._kinds = rules.kinds.difference(rules.exceptions.kinds)
        self._names = NamesModel(model).find if rules.names_model else None

    def find(self, view: View) -> list[Span]:
        try:
            return self._finder.find([view.text], self._kinds, {}, self._names)[0]
        except Unmaskable as error:
            raise CommandFailed(f"personal data could not be masked: {error}") from None


def redact(
    file: Annotated[Path | None, typer.Argument(help="UTF-8 text. The default is standard input.")] = None,
    spans: Annotated[
        bool, typer.Option("--spans", help='Read JSON Lines with "text"; write each line\'s "spans".')
    ] = False,
    rules: Annotated[
        Path | None, typer.Option(help="A YAML file that holds what a server's `redaction` key would.")
    ] = None,
    model: Annotated[
        str,
        typer.Option(envvar="HOPCHAIN_NAMES_MODEL", help="For `names_model: true`: a hub name or a folder."),
    ] = "dslim/bert-base-NER",
    as_json: JsonOption = False,
) -> None:
    """Mask personal data in a file or standard input."""
    reader = _Reader(_load_rules(rules) if rules else RedactionRules(), model)
    source = _read(file)
    if spans:
        _write_spans(reader, source.removeprefix(_BOM))
    else:
        _write_masked(reader, source, as_json)


def _load_rules(path: Path) -> RedactionRules:
    # Imported here because most runs name no rules, and start-up is most of a small run's time.
    from hopchain_runtime import yaml_files

    try:
        return yaml_files.load(path, RedactionRules)
    except yaml_files.FileError as error:
        raise failure_from(error) from None


def _read(file: Path | None) -> bytes:
    is_stdin = file is None or str(file) == "-"
    name = "standard input" if is_stdin else file
    try:
        source = sys.stdin.buffer.read() if file is None or is_stdin else file.read_bytes()
        source.decode()
    except OSError as error:
        raise CommandFailed(f"cannot read {name}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise CommandFailed(f"{name} is not UTF-8 (at byte {error.start}); save it as UTF-8") from None
    if b"\0" in source:
        raise CommandFailed(f"{name} holds NUL bytes, so it is binary or UTF-16; save it as UTF-8")
    return source


def _write_masked(reader: _Reader, source: bytes, as_json: bool) -> None:
    key = os.urandom(32)
    counts: Counter[str] = Counter()

    def stand_in(kind: str, value: bytes) -> bytes:
        counts[kind] += 1
        return placeholders.keyed(key, "", kind, value)

    view = View(source)
    masked = splice(view, reader.find(view), stand_in)
    if as_json:
        print_json({"text": masked.decode(errors="replace"), "counts": counts})
    else:
        sys.stdout.buffer.write(masked)


def _write_spans(reader: _Reader, source: bytes) -> None:
    for number, line in enumerate(source.splitlines(), 1):
        if not line.strip():
            continue
        try:
            row = decode(line)
        except MalformedJson as error:
            raise CommandFailed(f"line {number}: {error}") from None
        if not isinstance(row, dict) or not isinstance(row.get("text"), str):
            raise CommandFailed(f'line {number}: expected an object with a string under "text"')
        view = View(row["text"].encode())
        sys.stdout.buffer.write(encode({"spans": _in_code_points(view, reader.find(view))}) + b"\n")


def _in_code_points(view: View, spans: list[Span]) -> list[dict[str, int | str]]:
    position = count = 0

    def code_points(offset: int) -> int:
        nonlocal position, count
        offset = view.source_offset(offset)
        count += len(view.source[position:offset].decode(errors="ignore"))
        position = offset
        return count

    return [
        {"start": code_points(start), "end": code_points(end), "type": kind} for start, end, kind, _ in spans
    ]
