"""Writing the answers beside their rows, and the rows that were set aside. A file appears whole or not at all."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import replacing
from rackrail.batch.prompts import kind_of, parquet
from rackrail.errors import InputError

# Spreadsheets pass over white space before the sign, and East Asian ones take its full-width form too.
_FORMULA = re.compile(r"[\s\x00-\x1f]*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"\s*[+-]\d+([.,]\d+)*([eE][+-]?\d+)?%?\s*")


def rejects_file(output: Path) -> Path:
    return output.with_name(f"{output.stem}.rejected.jsonl")


def write_rows(file: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    kind, columns = kind_of(file), list(dict.fromkeys(name for row in rows for name in row))
    try:
        with replacing(file) as draft:
            if kind == "parquet":
                arrow, by_column = parquet(), {name: [row.get(name) for row in rows] for name in columns}
                arrow.parquet.write_table(arrow.table(by_column), draft)
            else:
                text = _csv(rows, columns, file) if kind == "csv" else "".join(_json(row) + "\n" for row in rows)
                # Without a byte-order mark, Excel assumes its code page. Half a surrogate pair is written as an escape.
                draft.write_bytes(text.encode("utf-8-sig" if kind == "csv" else "utf-8", "backslashreplace"))
    except (OSError, OverflowError, TypeError, ValueError) as error:
        fix = "The answers are kept on the cluster: run again with another output."
        raise InputError(f"Cannot write {file}: {error}. {fix}") from error


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _csv(rows: Sequence[Mapping[str, Any]], columns: Sequence[str], file: Path) -> str:
    text = io.StringIO()
    # Some spreadsheets also split at a semicolon, and a formula could begin after one that is not inside quotes.
    is_tsv = file.suffix.lower() == ".tsv"
    writer = csv.writer(text, csv.excel_tab) if is_tsv else csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> str:
    """An apostrophe in front makes a spreadsheet show a formula, and not run it."""
    text = _json(value) if isinstance(value, (dict, list)) else "" if value is None else str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
