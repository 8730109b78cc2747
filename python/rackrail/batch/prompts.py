"""Reading prompts as people save them. A row that cannot be used is set aside with the reason, and stops nothing."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ansible_collections.rackrail.vllm.plugins.plugin_utils.problems import did_you_mean
from rackrail.errors import InputError

_DELIMITERS = ",;\t|"
_DEFAULT_COLUMNS = ("prompt", "messages")


@dataclass(frozen=True)
class Row:
    """`number` is the line on which it begins, or in Parquet its place. An unreadable one has its text as `fields`."""

    number: int
    fields: dict[str, Any] | str
    prompt: str | list[dict[str, Any]] | None = None
    fault: str | None = None


def kind_of(file: Path) -> str:
    kinds = {".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".tsv": "csv", ".parquet": "parquet"}
    if file.suffix.lower() not in kinds:
        raise InputError(f"{file} does not say what it is. End its name in .jsonl, .csv, .tsv or .parquet.")
    return kinds[file.suffix.lower()]


def parquet() -> Any:
    try:
        import pyarrow.parquet  # noqa: PLC0415 - It is large, and only this format needs it.
    except ImportError:
        raise InputError("Parquet needs pyarrow on this machine. Run: pip install pyarrow") from None
    return pyarrow


def read_prompts(file: Path, column: str | None = None) -> list[Row]:
    kind, wanted = kind_of(file), (column,) if column else _DEFAULT_COLUMNS
    try:
        if kind == "parquet":
            rows = [Row(number, own) for number, own in enumerate(parquet().parquet.read_table(file).to_pylist(), 1)]
        elif kind == "csv":
            rows = list(_csv_rows(_decoded(file.read_bytes(), "cp1252"), wanted))
        else:
            rows = list(_json_rows(_decoded(file.read_bytes(), None)))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {file}: {error}.") from error
    columns = {name for row in rows if isinstance(row.fields, dict) for name in row.fields}
    if not columns:
        why = f"line {rows[0].number} {rows[0].fault}" if rows else "it is empty"
        raise InputError(f"{file} has no row to read: {why}. Give each row a `{wanted[0]}`.")
    if not _matching(columns, wanted):
        raise InputError(
            f"{file} has no column {wanted[0]}. Name the prompts' with --column. {did_you_mean(wanted[0], columns)}"
        )
    return [_with_prompt(row, wanted) for row in rows]


def _decoded(content: bytes, otherwise: str | None) -> str:
    """Spreadsheets save UTF-16, or the code page of Windows. With no `otherwise`, stray bytes stay for their row."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    text = content.decode("utf-8-sig", "surrogateescape")
    # One bad row in a file that is otherwise UTF-8 is only that.
    is_utf8 = text.isascii() or re.search(r"[^\x00-\x7f\udc80-\udcff]", text)
    return text if is_utf8 or not otherwise else content.decode(otherwise, "surrogateescape")


def _json_rows(text: str) -> Iterator[Row]:
    # Not splitlines(), which also breaks at characters that JSON allows inside a string.
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                fields = json.loads(line)
            except ValueError as error:
                yield Row(number, line.rstrip("\r"), fault=f"is not JSON ({error.args[0].partition(':')[0]})")
                continue
            yield (
                Row(number, fields)
                if isinstance(fields, dict)
                else Row(number, line.rstrip("\r"), fault="is not a JSON object")
            )


def _csv_rows(text: str, wanted: tuple[str, ...]) -> Iterator[Row]:
    lines = list(io.StringIO(text, newline=""))
    used = (place for place, line in enumerate(lines) if line.strip(f"{_DELIMITERS} \r\n") and line[:4] != "sep=")
    first = next(used, len(lines))
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(lines[first:], delimiter=_delimiter("".join(lines[first : first + 1]), wanted), strict=True)
    header: list[str] | None = None
    while (start := first + reader.line_num) < len(lines):
        fault, cells = None, []
        try:
            cells = next(reader)
        except csv.Error as error:
            if first + reader.line_num > start + 1 or header is None:
                raise ValueError(
                    f"a quote on line {start + 1} is not closed at the end of a field ({error}). Close it, or double it"
                ) from None
            fault = f"has a stray quote ({error})"
        if header is None:
            header = [name.strip() or f"column {place}" for place, name in enumerate(cells, 1)]
            if len(set(header)) < len(header):
                raise ValueError("two columns have one name. Rename one")
        elif fault or any(cell.strip() for cell in cells[len(header) :]):
            fault = fault or f"has {len(cells)} fields, and the header {len(header)}"
            yield Row(start + 1, "".join(lines[start : first + reader.line_num]).rstrip("\r\n"), fault=fault)
        elif any(cell.strip() for cell in cells):
            yield Row(start + 1, dict(zip(header, [*cells, *[""] * len(header)], strict=False)))


def _delimiter(header: str, wanted: tuple[str, ...]) -> str:
    """The one that gives the header its column. With a single column, a comma is part of the prompt."""
    splits = {own: next(csv.reader([header], delimiter=own), []) for own in _DELIMITERS}
    best = max(splits, key=lambda own: (bool(_matching(splits[own], wanted)), len(splits[own])))
    return best if len(splits[best]) > 1 else "\x1f"


def _matching(columns: Any, wanted: tuple[str, ...]) -> list[str]:
    return [name for own in wanted for name in columns if name.strip().lower() == own.lower()]


def _with_prompt(row: Row, wanted: tuple[str, ...]) -> Row:
    if isinstance(row.fields, str):
        return row
    column = next((name for name in _matching(row.fields, wanted) if row.fields[name] is not None), None)
    prompt = None if column is None else row.fields[column]
    # A table's cell can hold a chat only as JSON.
    if _matching([column or ""], ("messages",)) and isinstance(prompt, str) and re.match(r"\s*\[\s*\{", prompt):
        try:
            prompt = json.loads(prompt)
        except ValueError:
            return Row(row.number, row.fields, None, "has messages that are not JSON")
    fault = _fault_of(prompt)
    return Row(row.number, row.fields, None if fault else prompt, fault)


def _fault_of(prompt: Any) -> str | None:
    if prompt in (None, []) or (isinstance(prompt, str) and not prompt.strip()):
        return "has no prompt"
    is_chat = isinstance(prompt, list) and all(
        isinstance(one, Mapping) and isinstance(one.get("role"), str) and isinstance(one.get("content"), str)
        for one in prompt
    )
    if not (is_chat or isinstance(prompt, str)):
        return "has a prompt that is neither text nor a list of messages with a role and text"
    try:
        json.dumps(prompt, ensure_ascii=False, default=str).encode()
    except UnicodeEncodeError:
        return "is not valid UTF-8"
    return None
