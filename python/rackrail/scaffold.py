"""Starting a new inventory."""

import os
import shutil
from collections.abc import Sequence
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any, TypedDict

import yaml

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import Refusal
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.typed_paths import expanded
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.flags import trusts_remote_code
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.recipes import over_recipe
from rackrail.cautions import cautions
from rackrail.collection import collection_folder
from rackrail.errors import InputError
from rackrail.starters import service_name, starter_for

_EXAMPLE_ADDRESSES = IPv4Address("192.0.2.10")
_HUB_TOKEN = """
# For a gated model:
# rackrail_hub_token: "{{ lookup('ansible.builtin.env', 'HF_TOKEN') }}"
"""


class NewInventory(TypedDict):
    inventory: str
    files: list[str]
    cautions: list[str]


def examples() -> dict[str, Path]:
    inventories = (collection_folder() / "meta").resolve().with_name("inventories")
    return {path.parent.name: path.parent for path in sorted(inventories.glob("*/hosts.yml"))}


def cautions_of(example: str) -> list[str]:
    """Warnings about the example's services that run privileged, or run the model's code."""
    settings = yaml.safe_load((examples()[example] / "group_vars/gpu_nodes.yml").read_text())
    return [line for name, given in settings["rackrail_services"].items() for line in _cautions(name, given)]


def _cautions(name: str, given: dict[str, Any]) -> list[str]:
    # An engine that is a template takes the place of the recipe's, and only Ansible can read it.
    service = over_recipe({**given, "engine": None} if isinstance(given.get("engine"), str) else given)
    engine = service["engine"]
    lines = cautions(
        privileged=engine.get("privileged", False),
        trust_remote_code=trusts_remote_code(service["args"]),
        unpinned=not service.get("revision"),
    )
    return [f"{name} runs {service['model']} in {engine['image']}.", *(f"  {line}" for line in lines)] if lines else []


def init(folder: str | os.PathLike[str], hosts: Sequence[str] = (), *, example: str = "prod") -> list[Path]:
    """Write an example inventory, with the hosts given in place of its own, and return the files."""
    if example not in examples():
        raise InputError(f"There is no example {example!r}. Choose from: {', '.join(examples())}.")
    return _write(Path(folder), hosts, {}, examples()[example])


def init_for_model(
    folder: str | os.PathLike[str],
    hosts: Sequence[str] = (),
    *,
    model: str,
    gpu: str,
    gpus_per_node: int | None = None,
    catalogue: str | os.PathLike[str] | None = None,
) -> NewInventory:
    """Write an inventory that serves one model. Without `hosts`, it has as many placeholders as the model takes."""
    checkout = expanded(catalogue).absolute() if catalogue else None
    try:
        starter = starter_for(model, gpu, len(set(hosts)) or None, gpus_per_node, checkout)
    except Refusal as refused:
        raise InputError(str(refused)) from None
    name, service = service_name(model), starter.service
    settings: dict[str, Any] = {"rackrail_gpu_model": gpu, "rackrail_gpu_count": starter.gpus_per_node}
    if starter.catalogue:
        settings["rackrail_recipes_path"] = str(starter.catalogue)
    placeholders = {
        f"gpu{number:02}": {
            "ansible_host": f"gpu{number:02}.example.com",
            "rackrail_cluster_address": str(_EXAMPLE_ADDRESSES + number),
        }
        for number in range(1, starter.nodes + 1)
    }
    texts = {
        "hosts.yml": _as_yaml({"gpu_nodes": {"hosts": placeholders}}),
        "group_vars/gpu_nodes.yml": _as_yaml(settings | {"rackrail_services": {name: service}}) + _HUB_TOKEN,
    }
    files = _write(Path(folder), hosts, texts)
    lines = starter.notices + (_cautions(name, service) if "recipe" in service and not starter.catalogue else [])
    if hosts:
        lines.append("To plan with --offline, give each host its rackrail_cluster_address.")
    return {"inventory": str(folder), "files": [str(path) for path in files], "cautions": lines}


def _write(target: Path, hosts: Sequence[str], texts: dict[str, str], example: Path | None = None) -> list[Path]:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists and is not an empty folder. Choose another path; nothing was overwritten.")
    for host in hosts:
        if host.split() != [host]:
            raise InputError(f"{host!r} is not a host's name. Give --host once for each node.")
    if hosts:
        texts = texts | {"hosts.yml": _as_yaml({"gpu_nodes": {"hosts": dict.fromkeys(hosts)}})}
    try:
        if example:
            shutil.copytree(example, target, ignore=shutil.ignore_patterns("credentials"), dirs_exist_ok=True)
        for name, text in (texts | {".gitignore": "credentials/\n"}).items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_text(text)
    except OSError as error:
        raise InputError(f"Cannot write the inventory: {error}. Choose another path.") from error
    return sorted(path for path in target.rglob("*") if path.is_file())


def _as_yaml(value: object) -> str:
    """Text with a brace is marked, so that Ansible does not take it for a template."""

    class Dumper(yaml.SafeDumper):
        def represent_text(self, text: str) -> yaml.Node:
            return self.represent_scalar("!unsafe", text) if "{" in text else self.represent_str(text)

    Dumper.add_representer(str, Dumper.represent_text)
    return yaml.dump(value, Dumper=Dumper, explicit_start=True, sort_keys=False)
