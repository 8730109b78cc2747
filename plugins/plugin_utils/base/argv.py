"""From a mapping of flags to an argv, with a placeholder for each secret."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from ...module_utils.base.system import digest
from ...module_utils.engine.launcher import placeholder
from ...module_utils.engine.screening import HIDDEN
from . import parsers
from .problems import Problems, refusal
from .secrecy import is_secret_field
from .vaulted import marked_like

# A program's flags as a user gives them, by their long names.
Flags = Mapping[str, Any]
DERIVED = "Leave it out: the plan works it out for each node."
# How the names of the variables start that carry the flags' secrets.
VLLM_PREFIX, RAY_PREFIX = "ARG", "RAY_ARG"


def long_name(key: str, short: Mapping[str, str]) -> str:
    """`max_model_len`, `--max-model-len` and `-cc.mode` in their long form, less the dashes."""
    name, dot, field = key.lstrip("-").partition(".")
    return short.get(name, name).replace("_", "-") + dot + field


def read_flags(raw: Any, owned: Mapping[str, str], short: Mapping[str, str]) -> Flags:
    """`no-x: true` becomes `x: false`, so that either form overrides a recipe's."""
    problems, flags = Problems(), {}
    for key, given in parsers.mapping(raw).items():
        with problems.collect(key):
            name = long_name(key, short)
            if not re.fullmatch(r"[A-Za-z0-9][\w.+-]*", name):
                raise refusal("this is not a flag's name", "Write flags as {max-model-len: 8192}.")
            value = given.lower() == "true" if isinstance(given, str) and given.lower() in ("true", "false") else given
            if name.startswith("no-") and isinstance(value, bool):
                name, value = name.removeprefix("no-"), not value
            if name in owned:
                raise refusal("Rackrail sets this flag", owned[name])
            if name in flags:
                raise refusal(f"--{name} is given twice", "Keep one spelling.")
            flags[name] = value
            to_argv({name: value})
    problems.raise_any()
    return flags


def fields_in(value: Any) -> Mapping[str, Any] | None:
    """The value of a flag that takes JSON, whether it is given as a mapping or as text. None for anything else."""
    try:
        value = marked_like(value, json.loads(value)) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, Mapping) else None


def to_argv(flags: Flags, known: Collection[str] | None = None, *, hide_as: str = "") -> list[str]:
    """With `hide_as`, each secret is replaced by a placeholder whose name has that prefix."""
    argv: list[str] = []
    for name, value in flags.items():
        flag, place = f"--{name}", _flag_place(name, hide_as)
        if value is None:
            continue
        if isinstance(value, bool) and "." in name:
            argv += [flag, json.dumps(value)]
        elif value is True:
            argv.append(flag)
        elif value is False:
            # A switch with no negative form is off unless it is given.
            if known is None or f"no-{name}" in known or name not in known:
                argv.append(f"--no-{name}")
        elif isinstance(value, (list, tuple)):
            argv += [flag, *(_shown_word(item, at) if hide_as else _word(item) for item, at in _parts(value, place))]
        else:
            word = _shown_word(value, place) if hide_as else _word(value)
            argv += [f"{flag}={word}"] if _word(value).startswith("-") else [flag, word]
    return argv


def named_values(flags: Flags, prefix: str) -> dict[str, str]:
    """Every text and number in the flags, by the name that its placeholder would have."""
    leaves = (leaf for name, value in flags.items() for leaf in _leaves(value, _flag_place(name, prefix)))
    return {place.name: str(value) for value, place in leaves}


def shown_flags(flags: Flags) -> Flags:
    return {name: HIDDEN if _is_secret(value, _flag_place(name, "")) else value for name, value in flags.items()}


def _word(value: Any) -> str:
    return parsers.word(json.dumps(value, default=str) if isinstance(value, Mapping) else value)


class _Position(NamedTuple):
    """Where a value is in the flags: the `name` of the variable that would carry it, and the `key` above it."""

    name: str
    key: str


def _flag_place(flag: str, prefix: str) -> _Position:
    first, *fields = flag.split(".")
    return _Position("__".join([f"{prefix}_{_name_part(first.replace('-', '_'))}", *map(_name_part, fields)]), flag)


def _name_part(key: str) -> str:
    """As part of a variable's name. An unusual key gets its digest too, so that no two get one name."""
    if re.fullmatch(r"[a-z0-9]+(_[a-z0-9]+)*", key):
        return key.upper()
    return f"{re.sub(r'[^A-Za-z0-9]', '_', key)}_{digest(key)[:6]}".upper()


def _parts(value: Any, place: _Position) -> list[tuple[Any, _Position]]:
    if isinstance(value, Mapping):
        return [(item, _Position(f"{place.name}__{_name_part(str(key))}", str(key))) for key, item in value.items()]
    return [(item, _Position(f"{place.name}__{number}", place.key)) for number, item in enumerate(value)]


def _leaves(value: Any, place: _Position) -> Iterator[tuple[Any, _Position]]:
    """A JSON string counts as a leaf, and so does each field in it, since the plan may merge those with its own."""
    if not isinstance(value, (Mapping, list, tuple)):
        yield value, place
        value = fields_in(value) or {}
    for item, at in _parts(value, place):
        yield from _leaves(item, at)


def _is_secret(given: Any, place: _Position) -> bool:
    return any(is_secret_field(at.key, value) for value, at in _leaves(given, place))


def _shown_word(value: Any, place: _Position) -> str:
    if not isinstance(value, Mapping):
        return placeholder(place.name) if _is_secret(value, place) else _word(value)
    numbers: list[str] = []

    def hidden(part: Any, at: _Position) -> Any:
        if isinstance(part, (Mapping, list, tuple)):
            items = [hidden(*inner) for inner in _parts(part, at)]
            return dict(zip(part, items, strict=True)) if isinstance(part, Mapping) else items
        if not _is_secret(part, at):
            return part
        if isinstance(part, (int, float)):
            numbers.append(placeholder(at.name))
        return placeholder(at.name)

    text = json.dumps(hidden(value, place), default=str)
    # Quotes tell the launcher to write a JSON string.
    for number in numbers:
        text = text.replace(f'"{number}"', number)
    return text
