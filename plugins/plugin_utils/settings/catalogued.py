"""A service whose recipe is in vLLM's catalogue, which depends on the GPUs of its hosts."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ...module_utils.base.names import POOLS
from ..base import parsers
from ..base.argv import Flags
from ..base.parsers import read_settings
from ..base.problems import Problems, listing, refusal
from ..base.typed_paths import expanded
from ..catalogue.checkout import HOW_TO_GET
from ..catalogue.defaults import Defaults, Given, defaults_of
from ..catalogue.hardware import Hardware, named_hardware
from ..catalogue.lookup import find_recipe
from ..catalogue.selection import Wanted, read_wanted
from ..engines.ranks import read_layout
from ..engines.vllm.capabilities import read_version
from ..engines.vllm.flags import read_args, trusts_remote_code
from .host import HostSettings
from .recipes import over_defaults, recipe_names
from .service import Service


def catalogue_defaults(given: Mapping[str, Any], hosts: Mapping[str, HostSettings], inventory: Path) -> Defaults:
    """`hosts` are the service's."""
    problems, read = Problems(), dict[str, Any]()
    readers: dict[str, Callable[[Any], object]] = {
        "model": parsers.text,
        "layout": lambda raw: None if raw == "auto" else read_layout(raw),
        "engine": _engine,
        "args": read_args,
        "env": parsers.environment,
        "gpus_per_node": parsers.integer(1, 1024),
    }
    for key in (key for key in readers if given.get(key) is not None):
        with problems.collect(key):
            read[key] = readers[key](given[key])
    all_args = [read.get("args", {})]
    for pool in POOLS:
        with problems.collect(pool):
            all_args.append(_pool_args(given.get(pool)))
    problems.raise_any()
    replicas = int(count) if (count := str(given.get("replicas"))).isdecimal() else 1
    with problems.collect("recipe"):
        wanted = read_wanted(given["recipe"])
        recipe = find_recipe(_checkout(hosts, inventory), wanted.name, recipe_names())
        hardware = _hardware(wanted, hosts, read.get("gpus_per_node"))
        nodes = max(len(hosts) // max(replicas, 1), 1)
        trusts = any(map(trusts_remote_code, all_args))
        of_inventory = Given(nodes, has_layout="layout" in read, trusts_remote_code=trusts, **read)
        defaults = defaults_of(recipe, wanted, hardware, of_inventory)
    problems.raise_any()
    return defaults


def over_catalogue(given: Mapping[str, Any], defaults: Defaults | None) -> dict[str, Any]:
    """With no defaults, stand-ins complete the service. That is enough to find its secrets, which no recipe has."""
    keys: dict[str, Any] = {"model": "stand-in", "engine": {"image": "stand-in"}}
    if defaults:
        keys = defaults.keys
    elif any(given.get(key) is not None for key in (*POOLS, "connector")):
        keys |= {pool: {} for pool in POOLS}
    if given.get("all2all"):
        keys = keys | {pool: {**keys[pool], "all2all": None} for pool in POOLS if pool in keys}
    return over_defaults({**given, "recipe": None}, keys)


def _pool_args(raw: Any) -> Flags:
    return read_settings(Service, {"args": parsers.mapping(raw or {}).get("args")}).args


def _engine(raw: Any) -> dict[str, Any]:
    engine = parsers.mapping(raw)
    readers = {"image": parsers.image, "venv": parsers.absolute_path, "version": read_version}
    return {key: read(engine[key]) for key, read in readers.items() if engine.get(key) is not None}


def _checkout(hosts: Mapping[str, HostSettings], inventory: Path) -> Path:
    given = {settings.recipes_path or None for settings in hosts.values()}
    if len(given) > 1:
        raise refusal("rackrail_recipes_path differs between its nodes", "Set it once, for all of them.")
    if not (folder := given.pop()):
        raise refusal("a name with / is in vLLM's catalogue, but rackrail_recipes_path is not set", HOW_TO_GET)
    return inventory / expanded(folder)


def _hardware(wanted: Wanted, hosts: Mapping[str, HostSettings], gpus_per_node: int | None) -> Hardware:
    gpus = gpus_per_node or min((host.gpu_count for host in hosts.values() if host.gpu_count), default=None)
    if wanted.hardware:
        return named_hardware(wanted.hardware, gpus)
    if unnamed := [name for name, host in hosts.items() if not host.gpu]:
        fix = f"Set rackrail_gpu_model, or write recipe: {{name: {wanted.name}, hardware: GPU}}."
        raise refusal(f"its flags depend on the GPU, which is not named for {listing(unnamed)}", fix)
    kinds = {host.gpu.name: name for name, host in hosts.items() if host.gpu}
    if len(kinds) > 1:
        found = ", ".join(f"{host} has {kind}" for kind, host in kinds.items())
        raise refusal(f"its flags depend on the GPU, but {found}", "Give each kind a service, with its own `hosts`.")
    return named_hardware(next(iter(kinds)), gpus)
