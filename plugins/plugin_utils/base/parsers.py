"""Reading inventory values. INI files and `-e` give every one of them as a string."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterable, Mapping
from ipaddress import IPv4Address, IPv4Network
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, TypeVar

import yaml

from .problems import Problems, did_you_mean, refusal
from .vaulted import marked_like

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

T = TypeVar("T")
Record = TypeVar("Record", bound="DataclassInstance")
# Linux's MAX_ARG_STRLEN, less room for the name before it.
LONGEST_WORD = 127 * 1024


def setting(read: Callable[[Any], T], default: Any = None, *, secret: bool = False, reads_null: bool = False) -> T:
    """Declare a field of a record that `read_settings` can fill."""
    metadata = {"read": read, "reads_null": reads_null}
    # pylint: disable-next=invalid-field-call
    field: T = dataclasses.field(default_factory=lambda: default, repr=not secret, metadata=metadata)
    return field


def read_settings(record: type[Record], raw: Any, prefix: str = "", beside: Iterable[str] = ()) -> Record:
    """A null value counts as unset, unless its setting has `reads_null`. The names `beside` are read elsewhere."""
    readers = {prefix + field.name: field.metadata for field in dataclasses.fields(record)}
    problems, values = Problems(), {}
    for key, value in mapping(raw).items():
        # YAML reads `{token:abc}` as one key, and its value may be a secret.
        name, colon, __ = key.partition(":")
        with problems.collect(name):
            if colon:
                raise refusal("its value was read as a part of its name", "Put a space after the colon.")
            if key not in readers:
                raise refusal("there is no such setting", did_you_mean(key.lower(), [*readers, *beside]))
            if value is not None or readers[key].get("reads_null"):
                values[key.removeprefix(prefix)] = readers[key]["read"](value)
    problems.raise_any()
    return record(**values)


def _structure(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return marked_like(value, yaml.safe_load(str(value)))
        except yaml.YAMLError:
            raise refusal("this is not a valid list or mapping", "Check its brackets and quotes.") from None
    return value


def mapping(value: Any) -> dict[str, Any]:
    value = _structure(value)
    if not isinstance(value, Mapping):
        raise refusal(f"this must be a mapping, not {type(value).__name__}", "Write it as {key: value}.")
    return {str(key): item for key, item in value.items()}


def list_of(read: Callable[[Any], T], *, split: bool = True) -> Callable[[Any], tuple[T, ...]]:
    def read_list(value: Any) -> tuple[T, ...]:
        value = _structure(value) if split else value
        if isinstance(value, str) and split:
            value = marked_like(value, value.replace(",", " ").split())
        return tuple(map(read, value if isinstance(value, (list, tuple)) else [value]))

    return read_list


def text(value: Any) -> str:
    """Never shows the value, which may be a secret."""
    if isinstance(value, (list, tuple, Mapping)):
        kind = "a mapping" if isinstance(value, Mapping) else "a list"
        raise refusal(
            f"this must be text, not {kind}", "Give one value. If the brackets belong to it, put it in quotes."
        )
    if isinstance(value, bool) or not isinstance(value, (str, int, float)):
        raise refusal(f"this must be text, not {type(value).__name__}", "Put the value in quotes.")
    if "\0" in str(value):
        raise refusal("no program can be given a NUL character", "Remove it.")
    return str(value)


def word(value: Any) -> str:
    """An argument or a variable's value."""
    if len(text(value).encode(errors="replace")) > LONGEST_WORD:
        what = f"Linux gives no program an argument or a variable of more than {LONGEST_WORD // 1024 + 1} KiB"
        raise refusal(what, "Put the text in a file on the nodes, and give its path.")
    return text(value)


def quoted(read: Callable[[Any], T]) -> Callable[[Any], T]:
    """For text whose zeros matter: YAML reads 550.120 as 550.12, and 0123456 as an octal number."""

    def read_quoted(value: Any) -> T:
        if isinstance(value, (int, float)):
            raise refusal("this was read as a number, which may have changed its digits", "Put it in quotes.")
        return read(value)

    return read_quoted


def matching(pattern: str, meaning: str, example: str) -> Callable[[Any], str]:
    def read_matching(value: Any) -> str:
        if not re.fullmatch(pattern, text(value)):
            raise refusal(f"{value!r} is not {meaning}", f"Write it like {example}.")
        return text(value)

    return read_matching


def one_of(*choices: str) -> Callable[[Any], str]:
    def read_choice(value: Any) -> str:
        choice = text(value).lower()
        if choice not in choices:
            raise refusal(f"{value!r} is not known", did_you_mean(choice, choices))
        return choice

    return read_choice


def boolean(value: Any) -> bool:
    said = str(value).strip().lower()
    if said not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise refusal(f"{value!r} is neither true nor false", "Write true or false.")
    return said in ("true", "yes", "on", "1")


def integer(lowest: int, highest: int) -> Callable[[Any], int]:
    def read_integer(value: Any) -> int:
        if not re.fullmatch(r"[0-9]{1,12}", str(value).strip()) or not lowest <= int(value) <= highest:
            raise refusal(f"{value!r} is not allowed", f"Give a whole number from {lowest} to {highest}.")
        return int(value)

    return read_integer


def number(lowest: float, highest: float) -> Callable[[Any], float]:
    def read_number(value: Any) -> float:
        if not re.fullmatch(r"\d+\.?\d*|\.\d+", str(value).strip()) or not lowest <= float(value) <= highest:
            raise refusal(f"{value!r} is not allowed", f"Give a number from {lowest:g} to {highest:g}.")
        return float(value)

    return read_number


def absolute_path(value: Any) -> str:
    path = text(value)
    if not path.startswith("/") or ".." in path.split("/") or re.search(r"[\x00-\x1f]", path):
        raise refusal(f"{value!r} is not a plain absolute path", "Start it with /, with no .. or control characters.")
    return str(PurePosixPath("/", path.lstrip("/")))


def address(value: Any) -> IPv4Address:
    try:
        return IPv4Address(text(value))
    except ValueError:
        raise refusal(f"{value!r} is not an IPv4 address", "Write it like 192.168.50.2.") from None


def subnet(value: Any) -> IPv4Network:
    try:
        network = IPv4Network(text(value), strict=False)
    except ValueError:
        raise refusal(f"{value!r} is not an IPv4 subnet", "Write it like 192.168.50.0/24.") from None
    if "/" not in text(value):
        raise refusal(f"{value!r} has no prefix length", f"Write it like {value}/24.")
    if network.network_address != IPv4Address(text(value).partition("/")[0]):
        raise refusal(f"{value!r} is a host's address", f"Its subnet is {network}.")
    return network


def environment(value: Any) -> dict[str, str | None]:
    """A null value takes away a variable that a recipe or Rackrail would set."""
    problems, variables = Problems(), {}
    for name, item in mapping(value).items():
        with problems.collect(name):
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise refusal("this is not a variable's name", "Use letters, digits and underscores.")
            # vLLM reads most of its switches with int().
            given = int(item) if isinstance(item, bool) else item
            variables[name] = None if given is None else marked_like(given, word(given))
    problems.raise_any()
    return variables


port = integer(1, 65535)
interface = matching(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,14}", "a NIC's name", "eth2")
image = matching(r"[A-Za-z0-9][\w.:/@-]*", "an image's name", "vllm/vllm-openai:v0.17.1")
version = matching(r"\d+\.\d+\.\d+[\w.+-]*", "a full version", "0.11.0")


def version_numbers(full: str) -> tuple[int, ...]:
    found = re.match(r"\d+(?:\.\d+)*", full)
    return tuple(map(int, found[0].split("."))) if found else ()
