"""The draft model and the LoRA adapters that a service's flags name. They are models as the main one is."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ...base.argv import Flags, fields_in, shown_flags
from ...base.problems import refusal

_ADAPTERS, _SPECULATION = "lora-modules", "speculative-config"
_DRAFT_FLAGS = (f"{_SPECULATION}.model", "spec-model")
# A word with no slash is a method, such as ngram.
_LOCATION = re.compile(r"/[^\n]+|s3://[^\n]+|\w[\w.-]*/\w[\w.-]*(@\w[\w./-]*)?")
_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)
_DEFAULT_RANK = 16


@dataclass(frozen=True)
class Companion:
    """`adapter` is the name under which clients ask for it, and None for a draft model."""

    model: str
    revision: str | None
    adapter: str | None


# Gives a companion's folder on the nodes, or None to leave it as it was given.
Locate = Callable[[Companion], str | None]


def companions_in(args: Flags) -> list[Companion]:
    found = list[Companion]()
    with_folders(args, found.append)
    return found


def with_folders(args: Flags, locate: Locate) -> Flags:
    """A value with a secret in it is left alone, since the node fills that in from the inventory's own words."""
    located = dict(args)
    for flag, value in args.items():
        if flag == _ADAPTERS and isinstance(value, list | tuple):
            located[flag] = [entry if _is_hidden(flag, entry) else _adapter(entry, locate) for entry in value]
        elif value is None or _is_hidden(flag, value):
            continue
        elif flag == _ADAPTERS:
            located[flag] = _adapter(value, locate)
        elif flag == _SPECULATION:
            located[flag] = _with_field(value, "model", None, locate)
        elif flag in _DRAFT_FLAGS:
            located[flag] = _folder(value, args.get(f"{_SPECULATION}.revision"), None, locate)
    return located


def _is_hidden(flag: str, value: Any) -> bool:
    return bool(shown_flags({flag: value})[flag] != value)


def _adapter(entry: Any, locate: Locate) -> Any:
    if (fields := fields_in(entry)) and fields.get("name") and fields.get("path"):
        return _with_field(entry, "path", str(fields["name"]), locate)
    name, __, place = str(entry).partition("=")
    if fields is not None or not (name and _LOCATION.fullmatch(place)) or re.search(r" [\w.-]+=", place):
        fix = "Write each as NAME=ORG/ADAPTER or NAME=/PATH/ON/THE/NODES, in a list."
        raise refusal("an adapter needs a name, and a Hub id or a path", fix, f"args.{_ADAPTERS}")
    return f"{name}={_folder(place, None, name, locate)}"


def _with_field(value: Any, key: str, adapter: str | None, locate: Locate) -> Any:
    """Text stays as it was typed unless the field changes, so that no service restarts for its spelling."""
    fields = fields_in(value) or {}
    folder = _folder(fields.get(key), fields.get("revision"), adapter, locate)
    if folder == fields.get(key):
        return value
    return {**fields, key: folder} if isinstance(value, Mapping) else json.dumps({**fields, key: folder})


def _folder(given: Any, revision: Any, adapter: str | None, locate: Locate) -> Any:
    if not isinstance(given, str) or "/" not in given:
        return given
    if not _LOCATION.fullmatch(given):
        raise refusal(f"{given} is not a Hub id or a path on the nodes", "Write it like ORG/NAME or /PATH.", "args")
    if given.startswith(("/", "s3://")):
        return locate(Companion(given, None, adapter)) or given
    model, __, pinned = given.partition("@")
    return locate(Companion(model, pinned or (str(revision) if revision else None), adapter)) or given


def adapter_flags(args: Flags, configs: Mapping[str, Mapping[str, Any]]) -> Flags:
    """What vLLM needs before it loads these adapters. `configs` has the adapter_config.json of each that is known."""
    if not args.get(_ADAPTERS):
        return {}
    if args.get("enable-lora") is False:
        raise refusal("adapters cannot be loaded while this is off", "Leave it out.", "args.enable-lora")
    flags: dict[str, object] = {"enable-lora": True}
    for name, config in configs.items():
        if config.get("peft_type") != "LORA" or config.get("use_dora") or not isinstance(config.get("r"), int):
            fix = "Give a folder that PEFT has saved, with adapter_config.json, and without DoRA."
            raise refusal(f"{name} is not a LoRA adapter that vLLM can load", fix, f"args.{_ADAPTERS}")
    rank, name = max(((config["r"], name) for name, config in configs.items()), default=(0, ""))
    enough, given = next((size for size in _RANKS if size >= rank), rank), args.get("max-lora-rank")
    if str(given).isdecimal() and int(str(given)) < rank:
        raise refusal(f"the adapter {name} has rank {rank}", f"Use {enough}, or leave it out.", "args.max-lora-rank")
    if given is None and rank > _DEFAULT_RANK:
        flags["max-lora-rank"] = enough
    return flags
