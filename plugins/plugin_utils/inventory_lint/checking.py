"""Refusing a run whose inventory, vars files or --limit do not say to Ansible what their author meant."""

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible import constants, context
from ansible.errors import AnsibleError
from ansible.inventory.manager import split_host_pattern
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import lookup_loader
from yaml import MappingNode

from ..base.problems import Problem, Refusal, did_you_mean
from ..settings.cluster import GROUP
from ..settings.gateway import GATEWAY
from . import documents
from .documents import Variables
from .folders import FOLDERS, entries, folder_meant, folders_of
from .unloaded import InventoryFolder, Names, Read

_MOST_SHOWN = 20


def refuse_slips(task_vars: Mapping[str, Any], loader: DataLoader) -> None:
    groups, read = task_vars["groups"], functools.partial(_text, loader)
    sources = [Path(source) for source in task_vars.get("ansible_inventory_sources", ())]
    names, folders = Names(groups), folders_of(sources)
    inventories = [file for source in sources for file in _inventory_files(source)]
    owners = dict(_vars_files([*folders, Path(task_vars["playbook_dir"])], names, loader))
    extra = [Path(option[1:]) for option in context.CLIARGS.get("extra_vars") or () if option.startswith("@")]

    nodes = set(groups.get(GROUP, ()))
    of_nodes = nodes | {group for group, hosts in groups.items() if not nodes.isdisjoint(hosts)}
    vars_files = {file: owner for file, owner in owners.items() if owner in of_nodes} | dict.fromkeys(extra, GROUP)
    loaded = [*inventories, *owners, *extra]
    problems = [
        *(problem for path in folders for problem in InventoryFolder(path, names, loaded, read).unloaded(task_vars)),
        *_in_files(inventories, vars_files, read),
        *_gateway_astray(task_vars),
        *_in_limit(task_vars, loader),
    ]
    if problems:
        raise Refusal(*list(dict.fromkeys(problems))[:_MOST_SHOWN])


def _text(loader: DataLoader, file: Path) -> str | None:
    # Not a pipe, such as -e @/dev/stdin, which Ansible has emptied.
    if not file.is_file():
        return ""
    with contextlib.suppress(AnsibleError, OSError):
        return str(loader.get_text_file_contents(str(file.absolute())))
    return None


def _inventory_files(source: Path) -> Iterator[Path]:
    if source.is_file():
        yield source
    for entry in entries(source):
        is_ignored = entry.name.endswith(tuple(constants.INVENTORY_IGNORE_EXTS)) or any(
            re.search(pattern, entry.name) for pattern in constants.INVENTORY_IGNORE_PATTERNS
        )
        # Ansible does read a misnamed group_vars as an inventory, but that loads no setting.
        if not (is_ignored or folder_meant(entry.name) or entry.name == "vars_plugins"):
            yield from _inventory_files(entry)


def _vars_files(folders: Iterable[Path], names: Names, loader: DataLoader) -> Iterator[tuple[Path, str]]:
    """Each file that Ansible loads, with its group or host."""
    for folder in (base / name for base in folders for name in FOLDERS):
        present = {name.casefold() for entry in entries(folder) for name in (entry.name, entry.stem)}
        for owner in sorted(name for name in names.by_folder[folder.name] if name.casefold() in present):
            yield from ((Path(file), owner) for file in loader.find_vars_files(str(folder), owner))


def _in_files(inventories: Iterable[Path], vars_files: Mapping[Path, str], read: Read) -> Iterator[Problem]:
    mappings = []
    for file in inventories:
        for found in _read_inventory(file, read(file) or ""):
            if isinstance(found, Variables):
                mappings.append(found)
            else:
                yield found
    for file, owner in vars_files.items():
        try:
            root = documents.parse(file, read(file) or "")
        except Refusal as refused:
            yield from refused.problems
            continue
        if isinstance(root, MappingNode):
            mappings.append(Variables(file, root))
            yield from documents.wrapped_settings(mappings[-1], owner)
    yield from documents.repeated_variables(mappings)


def _read_inventory(file: Path, text: str) -> Iterator[Problem | Variables]:
    """A script or a plugin's configuration is not read, and TOML's own parser refuses a repeat."""
    if text.startswith("#!") or file.suffix == ".toml":
        return
    root = None
    if file.suffix in ("", *constants.YAML_FILENAME_EXTENSIONS):
        with contextlib.suppress(Refusal):
            root = documents.parse(file, text)
    if not isinstance(root, MappingNode):
        yield from documents.repeats_in_ini(file, text)
    elif all(key.value != "plugin" for key, __ in root.value):
        yield from documents.read_groups(file, root)


def _gateway_astray(task_vars: Mapping[str, Any]) -> Iterator[Problem]:
    """It is natural to describe the gateway in its own hosts' group, but only the nodes' settings are read."""
    groups, variables_of = task_vars["groups"], task_vars["hostvars"].raw_get
    nodes = set(groups.get(GROUP, ()))
    if not nodes or GATEWAY in task_vars:
        return
    if host := next((host for host in groups["all"] if host not in nodes and GATEWAY in variables_of(host)), None):
        fix = f"Move it to group_vars/all.yml or group_vars/{GROUP}.yml, and name {host} in its `hosts`."
        yield Problem(f"this is set for {host}, and is read only from the hosts of {GROUP}", fix, GATEWAY)


def _in_limit(task_vars: Mapping[str, Any], loader: DataLoader) -> Iterator[Problem]:
    """Ansible only warns of a name that matches nothing, and after `!` that lets in the node that was to be spared."""
    if (limit := task_vars.get("ansible_limit")) is None:
        return
    if not limit.strip():
        yield Problem("this is empty, which Ansible takes for every host", "Name hosts, or leave it out.", "--limit")
    known = {*task_vars["groups"], *task_vars["groups"]["all"]}
    lookup = lookup_loader.get("ansible.builtin.inventory_hostnames", loader=loader)
    for term in _terms(limit):
        name = term.lstrip("!&")
        if name not in known and not lookup.run([name], variables=task_vars):
            yield Problem(f"{term!r} matches no host or group", did_you_mean(name, known, "Check its name."), "--limit")


def _terms(limit: str) -> Iterator[str]:
    for term in split_host_pattern(limit):
        yield from Path(term[1:]).read_text(errors="replace").split() if term.startswith("@") else [term]
