"""Wanted against actual, for the roles that prepare a host."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils.base.system import NodeError
from ...module_utils.discovery import Facts
from ...module_utils.network import hosts_file, rails
from ...module_utils.network.links import Rail
from ...module_utils.software.resolve import native_names
from ..base.problems import fault
from ..metal.work import SYSTEMS
from ..rollout.model_files import named_paths
from ..serving.artifacts import venv_packages
from ..settings.cluster import Cluster
from ..topology.nodes import Node, ip_literal

_HOST_NAME = re.compile(r"(?!\d+$|localhost\b)[A-Za-z0-9_][\w.-]*", re.ASCII)


def watch_list(cluster: Cluster, host: str) -> dict[str, list[str]]:
    """What discovery must look at on a host, beyond what it always reads."""
    services = cluster.services_on(host)
    engines = [service.engine for service in services.values()]
    models = sorted({path for name in services for path in cluster.models(name)})
    named = sorted(
        {path for name in services for folder, own in cluster.models(name).items() for path in named_paths(own, folder)}
    )
    packages = {"docker.io", "python3-requests", "python3-venv", "nftables", "haproxy"}
    packages.update(name for engine in engines if engine.venv for name in venv_packages(engine))
    return {
        "images": sorted({engine.image for engine in engines if engine.image}),
        "venvs": sorted({engine.venv for engine in engines if engine.venv}),
        "models": models,
        "named": named,
        "folders": [cluster.hosts[host].storage_path, *models, *named],
        "packages": sorted(packages),
    }


def hosts_entries(nodes: Iterable[Node]) -> dict[str, list[str]]:
    """Each node's inventory name and real name, on its cluster address. A name that two share is left out."""
    names = {node.address: dict.fromkeys([node.name, node.hostname or node.name]) for node in nodes if node.address}
    uses: dict[str, int] = {}
    for name in (name for own in names.values() for name in own):
        uses[name] = uses.get(name, 0) + 1
    entries = {
        address: [name for name in own if uses[name] == 1 and _HOST_NAME.fullmatch(name) and not ip_literal(name)]
        for address, own in names.items()
    }
    return {address: own for address, own in entries.items() if own}


def hosts_file_differs(facts: Facts, entries: Mapping[str, list[str]]) -> bool:
    try:
        return any(hosts_file.with_entries(text, entries) != text for text in facts["hosts_files"].values())
    except NodeError as error:
        raise fault("its hosts file cannot be edited safely", str(error)) from error


def rails_differ(facts: Facts, wanted: list[Rail]) -> bool:
    saved = facts["rail_files"]
    return saved["files"] != rails.files_for(saved["manager"], wanted) or bool(
        rails.differences(wanted, facts["network"]["links"])
    )


def missing_packages(
    cluster: Cluster, host: str, facts: Facts, work: Mapping[str, Any], *, has_door: bool
) -> list[str]:
    """All that the roles will need, so that apt or dnf runs once, and before any outage."""
    engines = [service.engine for service in cluster.services_on(host).values()]
    wanted = {name for engine in engines if engine.venv for name in venv_packages(engine)}
    installed, system = facts["host"]["packages"], facts["host"]["machine"]["system"]
    is_apt = system["manager"] == "apt"
    needs = {
        "docker.io": is_apt and any(engine.image for engine in engines) and not facts["docker"]["installed"],
        "python3-requests": any(engine["image"] and engine["install"] for engine in work["engines"].values()),
        "python3-venv": any(model["download"] for model in work["models"].values()),
        "nftables": bool(work["firewall"]["closed"]),
        "haproxy": has_door,
    }
    wanted.update(name for name, needed in needs.items() if needed)
    missing = sorted(own for own in wanted if any(n not in installed for n in native_names([own], system["manager"])))
    if missing and not system["manager"]:
        raise fault(f"packages are installed with apt or dnf, and it runs {system['name']}", f"Use {SYSTEMS}.")
    return missing
