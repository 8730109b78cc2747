"""Writing the answers beside their rows, and the rows that were set aside. A file appears whole or not at all."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rackrail.batch.prompts import kind_of, parquet
from rackrail.errors import InputError


def rejects_file(output: Path) -> Path:
    return output.with_name(f"{output.stem}.rejected.jsonl")


def write_rows(file: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    draft, kind = file.with_name(f".{file.name}.new"), kind_of(file)
    columns = list(dict.fromkeys(name for row in rows for name in row))
    try:
        if kind == "parquet":
            arrow = parquet()
            arrow.parquet.write_table(arrow.table({name: [row.get(name) for row in rows] for name in columns}), draft)
        else:
            text = _csv(rows, columns, file) if kind == "csv" else "".join(_json(row) + "\n" for row in rows)
            # A stray byte of a row that was set aside becomes an escape, which JSON can hold.
            draft.write_bytes(text.encode(errors="backslashreplace"))
        draft.replace(file)
    except (OSError, TypeError, ValueError) as error:
        fix = "The answers are kept on the cluster: run again with another output."
        raise InputError(f"Cannot write {file}: {error}. {fix}") from error


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _csv(rows: Sequence[Mapping[str, Any]], columns: Sequence[str], file: Path) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, delimiter="\t" if file.suffix.lower() == ".tsv" else ",")
    writer.writeheader()
    for row in rows:
        writer.writerow({name: _json(own) if isinstance(own, (dict, list)) else own for name, own in row.items()})
    return text.getvalue()
