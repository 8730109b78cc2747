"""The recipes in a checkout of vLLM's catalogue. They are a third party's files, so nothing about them is assumed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ..base.problems import Refusal, refusal

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
HOW_TO_GET = "Give the folder of a clone of https://github.com/vllm-project/vllm."
_MOST_BYTES, _MOST_VALUES, _MOST_DEPTH = 2**20, 100_000, 32
# A long text counts as one value for each so many characters.
_CHARACTERS_PER_VALUE = 32
_SAFE_LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Block:
    """A mapping in a recipe. A key that is missing reads as empty, and one of the wrong type is refused."""

    file: Path
    fields: Mapping[str, Any]
    place: str = ""

    def __bool__(self) -> bool:
        return bool(self.fields)

    def block(self, key: str) -> Block:
        return Block(self.file, self._typed(key, dict, "a mapping") or {}, f"{self.place}{key}.")

    def blocks(self, key: str) -> dict[str, Block]:
        inner = self.block(key)
        return {name: inner.block(name) for name in inner.fields}

    def items(self, key: str) -> list[Any]:
        return self._typed(key, list, "a list") or []

    def words(self, key: str) -> list[str]:
        if any(isinstance(item, dict | list) for item in self.items(key)):
            raise self.mistake(key, "a list of words")
        return [str(item) for item in self.items(key) if item not in (None, "")]

    def text(self, key: str) -> str:
        found = self._typed(key, str | int | float, "text")
        return "" if found is None else str(found)

    def number(self, key: str) -> float:
        found = self._typed(key, int | float, "a number") or 0
        if not 0 <= found <= 2**20:
            raise self.mistake(key, "a number from 0 to 2^20")
        return float(found)

    def mistake(self, key: str, wanted: str) -> Refusal:
        return _unreadable(self.file, f"{self.place}{key} is not {wanted}")

    def _typed(self, key: str, kind: Any, wanted: str) -> Any:
        found = self.fields.get(key)
        if not (found is None or isinstance(found, kind)):
            raise self.mistake(key, wanted)
        return found


class _Loader(_SAFE_LOADER):
    """PyYAML lets the last of two equal keys win, and fails with no line on a value such as the date 2026-13-01."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if isinstance(node, yaml.MappingNode):
            seen = set[str]()
            for key in (key for key, __ in node.value if isinstance(key, yaml.ScalarNode)):
                if key.value in seen:
                    raise _RepeatedKey(problem=key.value, problem_mark=key.start_mark)
                seen.add(key.value)
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):
            raise yaml.MarkedYAMLError(problem_mark=node.start_mark) from None


class _RepeatedKey(yaml.MarkedYAMLError):
    """`problem` is the key."""


def recipe_files(checkout: Path) -> dict[str, Path]:
    """Each recipe's file, by its name. They are in recipes/models, or in models in an older catalogue."""
    try:
        if not checkout.is_dir():
            raise refusal(f"there is no folder {checkout}", HOW_TO_GET)
        for folder in (checkout / "recipes/models", checkout / "models"):
            found = {f"{file.parent.name}/{file.stem}": file for file in sorted(folder.glob("*/*.yaml"))}
            if found := {name: file for name, file in found.items() if HUB_ID.fullmatch(name)}:
                return found
    except OSError as error:
        raise refusal(f"cannot read {checkout}: {error.strerror}", HOW_TO_GET) from None
    raise refusal(f"{checkout} has no recipes in recipes/models or in models", HOW_TO_GET)


def read_recipe(file: Path) -> Block:
    try:
        if not (file.is_file() and file.resolve().is_relative_to(file.parents[1].resolve())):
            raise _unreadable(file, "it is not a plain file inside the catalogue")
        if file.stat().st_size > _MOST_BYTES:
            raise _unreadable(file, "it is larger than 1 MiB")
        content = file.read_bytes()
        _check_size(file, content)
        found = _printable(yaml.load(content, _Loader))
    except OSError as error:
        raise _unreadable(file, str(error.strerror)) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise _unreadable(file, _damage(error)) from None
    if found is None:
        raise _unreadable(file, "it is empty")
    recipe = Block(file, found if isinstance(found, dict) else {})
    if not recipe.block("model").text("model_id"):
        raise _unreadable(file, "it has no model.model_id")
    return recipe


def _damage(error: Exception) -> str:
    if isinstance(error, yaml.reader.ReaderError):
        return "it is not UTF-8 text"
    mark = getattr(error, "problem_mark", None)
    line = f" at line {mark.line + 1}" if mark else ""
    if isinstance(error, _RepeatedKey):
        return f"it gives {_printable(error.problem)} a second time{line}"
    return f"it is not valid YAML{line}"


def _unreadable(file: Path, why: str) -> Refusal:
    return refusal(f"cannot read the recipe {file}: {why}", "Restore the file, or check out another commit.")


def _check_size(file: Path, content: bytes) -> None:
    """Before it is loaded: aliases can make a small file vast, and deep nesting overflows libyaml's stack."""
    total, sizes, opened = 0, dict[str | None, int](), list[tuple[str | None, int]]()
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // _CHARACTERS_PER_VALUE
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent | yaml.ScalarEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        if total > _MOST_VALUES or len(opened) > _MOST_DEPTH:
            raise _unreadable(file, "it has too many values, or nests them too deeply")


def _printable(value: Any) -> Any:
    """Any of its text may end up in a notice on a terminal."""
    if isinstance(value, dict):
        return {_printable(str(key)): _printable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_printable(item) for item in value]
    # This raises ValueError for a number that is too long to print.
    text = _CONTROL.sub(" ", str(value)).strip()
    return value if value is None or isinstance(value, int | float) else text
