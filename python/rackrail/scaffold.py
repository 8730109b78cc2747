"""Starting a new inventory."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import yaml

from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.flags import trusts_remote_code
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.recipes import over_recipe
from rackrail.cautions import cautions
from rackrail.collection import collection_folder
from rackrail.errors import InputError


def examples() -> dict[str, Path]:
    inventories = (collection_folder() / "meta").resolve().with_name("inventories")
    return {path.parent.name: path.parent for path in sorted(inventories.glob("*/hosts.yml"))}


def cautions_of(example: str) -> list[str]:
    """Warnings about the example's services that run privileged, or run the model's code."""
    settings, found = yaml.safe_load((examples()[example] / "group_vars/gpu_nodes.yml").read_text()), []
    for name, given in settings["rackrail_services"].items():
        # An engine that is a template takes the place of the recipe's, and only Ansible can read it.
        service = over_recipe({**given, "engine": None} if isinstance(given.get("engine"), str) else given)
        engine = service["engine"]
        if lines := cautions(
            privileged=engine.get("privileged", False),
            trust_remote_code=trusts_remote_code(service["args"]),
            unpinned=not service.get("revision"),
        ):
            found += [f"{name} runs {service['model']} in {engine['image']}.", *(f"  {line}" for line in lines)]
    return found


def init(folder: str | os.PathLike[str], hosts: Sequence[str] = (), *, example: str = "prod") -> list[Path]:
    """Write an example inventory, with the hosts given in place of its own, and return the files."""
    target = Path(folder)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists and is not an empty folder. Choose another path; nothing was overwritten.")
    for host in hosts:
        if host.split() != [host]:
            raise InputError(f"{host!r} is not a host's name. Give --host once for each node.")
    if example not in examples():
        raise InputError(f"There is no example {example!r}. Choose from: {', '.join(examples())}.")
    try:
        shutil.copytree(examples()[example], target, ignore=shutil.ignore_patterns("credentials"), dirs_exist_ok=True)
        (target / ".gitignore").write_text("credentials/\n")
        if hosts:
            nodes = {"gpu_nodes": {"hosts": dict.fromkeys(hosts)}}
            (target / "hosts.yml").write_text(yaml.safe_dump(nodes, explicit_start=True, sort_keys=False))
    except OSError as error:
        raise InputError(f"Cannot write the inventory: {error}. Choose another path.") from error
    return sorted(path for path in target.rglob("*") if path.is_file())
