"""What may pass from a third party's recipe to an engine that runs as root. The inventory can add the rest."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from ...module_utils.engine.screening import HIDDEN
from ..base.argv import shown_flags
from ..base.secrecy import shown
from ..base.tables import table
from ..engines.vllm.flags import VLLM_OWNED

_TEMPLATE = re.compile(r"(?:\./)?examples/((?:\w[\w-]*/)*\w[\w.-]*\.jinja)")
# No path, URL, shell variable, template or dotted Python name fits this. A tag such as </think> does.
_PLAIN = re.compile(r"(?:[\w +,:=-]|(?<=\d)\.(?=\d)|</?\w+>){0,200}", re.ASCII)
_DEEPEST = 8
# Rackrail sets these for each node, from what it finds there.
_PER_NODE = ("*_IFNAME", "*_IF_NAME", "*_if_include", "*_VISIBLE_DEVICES", "*_SIDE_CHANNEL_*", "NCCL_IB_*", "UCX_NET_*")


def screen_flags(
    args: Mapping[str, Any], given: Collection[str], examples: str | None
) -> tuple[dict[str, Any], list[str]]:
    """The flags that are taken, and the others as the recipe has them. `given` are those of the inventory."""
    taken, withheld = {}, {}
    for name, value in args.items():
        if name in given or name.partition(".")[0] in given or name in VLLM_OWNED:
            continue
        if name == "chat-template" and examples and (template := _TEMPLATE.fullmatch(str(value))):
            taken[name] = f"{examples}/{template[1]}"
        elif _is_safe_flag(name, value):
            taken[name] = value
        else:
            withheld[name] = value
    # A flag with dotted fields is taken whole or not at all.
    flags = {name.partition(".")[0] for name in withheld}
    flags |= {needing for flag in flags for needing in table("catalogue")["needed_by"].get(flag, ())}
    withheld |= {name: taken.pop(name) for name in list(taken) if name.partition(".")[0] in flags}
    return taken, [f"--{name}" if value is True else f"--{name} {_brief(value)}" for name, value in withheld.items()]


def screen_variables(env: Mapping[str, Any], given: Collection[str]) -> tuple[dict[str, Any], list[str]]:
    taken, withheld = {}, []
    for name, value in env.items():
        if name in given or value is None or _matches(name, _PER_NODE):
            continue
        is_listed = _matches(name, table("catalogue")["variables"]) and not isinstance(value, dict | list)
        if is_listed and _is_plain(name, value) and HIDDEN not in shown({name: str(value)}).values():
            taken[name] = value
        else:
            withheld.append(f"{name}={_brief(value)}")
    return taken, withheld


def _is_safe_flag(name: str, value: Any) -> bool:
    flag, rules = name.partition(".")[0], table("catalogue")
    is_listed = flag in rules["values"] or _matches(flag, rules["flags"])
    # Each item of a list is a word of the command line, where vLLM would take one such as -cc for another flag.
    hides_a_flag = isinstance(value, list) and any(isinstance(word, str) and word.startswith("-") for word in value)
    # The nodes get secrets from the inventory alone, so nothing that counts as one can come from here.
    is_secret = HIDDEN in shown_flags({name: value}).values()
    # A name that ends in + adds to the field that it names.
    return is_listed and _is_plain(name.removesuffix("+"), value) and not (hides_a_flag or is_secret)


def _is_plain(path: str, value: Any, depth: int = 0) -> bool:
    """`path` is a variable, or a flag and its fields with dots between them."""
    rules = table("catalogue")
    if depth > _DEEPEST or not re.fullmatch(r"[\w.+-]+", path, re.ASCII):
        return False
    if any(_matches(key.lower().replace("-", "_"), rules["never"]) for key in path.split(".")):
        return False
    if isinstance(value, list):
        return all(_is_plain(path, item, depth + 1) for item in value)
    if pattern := rules["values"].get(path):
        return bool(re.fullmatch(pattern, str(value), re.ASCII))
    if isinstance(value, dict):
        return all(_is_plain(f"{path}.{key}", item, depth + 1) for key, item in value.items())
    return not isinstance(value, str) or (not value.startswith("--") and bool(_PLAIN.fullmatch(value)))


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _brief(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= 120 else f"{text[:117]}..."
