"""Reading prompts as people save them. A row that cannot be used is set aside with the reason, and stops nothing."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.csv_rows import Quotes, Row, Unreadable
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import did_you_mean
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.text_rows import (
    JSON_SUFFIXES,
    TABLE_SUFFIXES,
    Undecodable,
    matching,
    parsed,
    read_rows,
)
from rackrail.errors import InputError

_DEFAULT_COLUMNS = ("prompt", "messages")


def kind_of(file: Path) -> str:
    kinds = {**dict.fromkeys(JSON_SUFFIXES, "jsonl"), **dict.fromkeys(TABLE_SUFFIXES, "csv"), ".parquet": "parquet"}
    if file.suffix.lower() not in kinds:
        raise InputError(f"{file} has no known file extension. End its name in .jsonl, .csv, .tsv (tabs) or .parquet.")
    return kinds[file.suffix.lower()]


def parquet() -> Any:
    try:
        import pyarrow.parquet  # noqa: PLC0415 - It is large, and only this format needs it.
    except ImportError:
        raise InputError("Parquet needs pyarrow on this machine. Run: pip install pyarrow") from None
    return pyarrow


def read_prompts(
    file: Path, column: str | None = None, *, encoding: str | None = None, quotes: Quotes = "auto"
) -> list[Row]:
    if quotes not in get_args(Quotes):
        raise InputError(f"--quotes cannot be {quotes!r}. {did_you_mean(quotes, get_args(Quotes))}")
    kind, wanted = kind_of(file), (column,) if column else _DEFAULT_COLUMNS
    try:
        if kind == "parquet":
            table = parquet().parquet.read_table(file)
            rows = [Row(number, fields) for number, fields in enumerate(table.to_pylist(), 1)]
        else:
            rows = read_rows(file, wanted, encoding, quotes)
    except LookupError:
        raise InputError(f"--encoding {encoding} is not known. Give one such as cp1252, cp1251 or gbk.") from None
    except Undecodable as error:
        raise InputError(f"{error}{error.with_options}.") from None
    except Unreadable as error:
        raise InputError(f"Cannot read {file}: {error}{error.with_options}.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {file}: {error}.") from error
    columns = {name for row in rows if isinstance(row.fields, dict) for name in row.fields}
    if not columns:
        why = f"line {rows[0].number} {rows[0].fault}" if rows else "it is empty"
        raise InputError(f"{file} has no row to read: {why}. Give each row a `{wanted[0]}`.")
    if not matching(columns, wanted):
        raise InputError(
            f"{file} has no column {wanted[0]}. Name the right one with --column. {did_you_mean(wanted[0], columns)}"
        )
    return [_with_prompt(row, wanted) for row in rows]


def _with_prompt(row: Row, wanted: tuple[str, ...]) -> Row:
    if isinstance(row.fields, str):
        return row
    column = next((name for name in matching(row.fields, wanted) if row.fields[name] is not None), None)
    prompt = None if column is None else row.fields[column]
    # A table's cell can hold a chat only as JSON.
    if matching([column or ""], ("messages",)) and isinstance(prompt, str) and re.match(r"\s*\[\s*\{", prompt):
        try:
            prompt = parsed(prompt)
        except ValueError:
            return replace(row, fault="has messages that are not JSON")
    if isinstance(prompt, list):
        prompt = list(map(_with_plain_content, prompt))
    fault = _fault_of(prompt)
    return replace(row, prompt=None if fault else prompt, fault=fault)


def _with_plain_content(message: Any) -> Any:
    """Most chat templates take only a string, so text parts are joined as vLLM's server joins them."""
    parts = _parts(message)
    return {**message, "content": "\n".join(part["text"] for part in parts)} if _are_text(parts) else message


def _parts(message: Any) -> list[Any]:
    content = message.get("content") if isinstance(message, Mapping) else None
    return content if isinstance(content, list) else []


def _are_text(parts: list[Any]) -> bool:
    return bool(parts) and all(
        isinstance(part, Mapping) and part.get("type") in ("text", "input_text") and isinstance(part.get("text"), str)
        for part in parts
    )


def _fault_of(prompt: Any) -> str | None:
    if prompt in (None, []) or (isinstance(prompt, str) and not prompt.strip()):
        return "has no prompt"
    if isinstance(prompt, list) and any(map(_parts, prompt)):
        return "has a message with a part that is not text, and a batch takes only text"
    is_chat = isinstance(prompt, list) and all(
        isinstance(turn, Mapping) and isinstance(turn.get("role"), str) and isinstance(turn.get("content"), str)
        for turn in prompt
    )
    if not (is_chat or isinstance(prompt, str)):
        return "has a prompt that is neither text nor a list of messages with a role and text"
    try:
        json.dumps(prompt, ensure_ascii=False, default=str).encode()
    except UnicodeEncodeError:
        return "has half of a surrogate pair, which is not valid Unicode"
    return None
