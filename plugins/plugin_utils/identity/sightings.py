"""What nodes say of the cluster that they are in, and which of them are in the same one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from ...module_utils.base import paths
from ...module_utils.contracts.membership import StoredMap
from ...module_utils.discovery import Facts
from ...module_utils.service.node_report import NodeReport
from ..settings.credentials import PASSWORD
from ..topology.membership import Membership, recall


@dataclass(frozen=True)
class Sighting:
    """`secrets` has digests, by the name of the controller's file for each. The chat UI's password has none."""

    hostname: str | None
    map: StoredMap | None
    secrets: Mapping[str, str | None]


def sighting(found: Facts | NodeReport) -> Sighting:
    """From Ansible's result for a node: its facts, or its answer to the status module, which has fewer keys."""
    keys = {f"{name}.key": door.get("key") for name, door in found["doors"].items() if door}
    states = cast("Facts", found)["services"]
    tokens = {f"{name}.ray-token": state.get("secrets", {}).get(paths.RAY_TOKEN) for name, state in states.items()}
    secrets: dict[str, str | None] = {name: value for name, value in (keys | tokens).items() if value}
    if found.get("webui"):
        secrets[PASSWORD] = None
    return Sighting(found.get("hostname"), found.get("membership"), secrets)


@dataclass
class Peers:
    """The hosts of an inventory that are in one cluster, with their maps. `id` is None until one of them has it."""

    id: str | None
    inventory_hosts: Collection[str]
    maps: dict[str, StoredMap] = field(default_factory=dict)

    @cached_property
    def membership(self) -> Membership:
        return recall(self.maps, self.inventory_hosts)

    @property
    def namesakes(self) -> list[str]:
        """The hosts that have the same name in the inventory as in their cluster's map."""
        return [host for host, stored in self.maps.items() if stored["node"] == host]

    @property
    def serving(self) -> set[str]:
        """The hosts that have a service. This leaves out departed hosts, which a map still lists."""
        return {host for place in self.membership.services.values() for host in place["gpus"]}


def peer_groups(sightings: Mapping[str, Sighting], inventory_hosts: Collection[str]) -> list[Peers]:
    """Group the hosts by cluster id. A map without one joins the maps that list its node, or whose nodes it lists."""
    maps = {host: seen.map for host, seen in sightings.items() if seen.map}
    by_id: dict[str, Peers] = {}
    for host, stored in maps.items():
        if cluster_id := stored.get("cluster"):
            by_id.setdefault(cluster_id, Peers(cluster_id, inventory_hosts)).maps[host] = stored
    groups = list(by_id.values())
    for host, stored in maps.items():
        if not stored.get("cluster"):
            kin = [peers for peers in groups if any(_know_each_other(stored, other) for other in peers.maps.values())]
            if not kin:
                groups.append(Peers(None, inventory_hosts, {host: stored}))
                continue
            kin[0].maps[host] = stored
            for peers in (peers for peers in kin[1:] if peers.id is None):
                kin[0].maps |= peers.maps
                groups.remove(peers)
    return groups


def _know_each_other(first: StoredMap, second: StoredMap) -> bool:
    return _lists(first, second) or _lists(second, first)


def _lists(stored: StoredMap, other: StoredMap) -> bool:
    """Names and indexes repeat from one cluster to the next, so the machine's own name must agree too."""
    listed, itself = stored["hosts"].get(other["node"]), other["hosts"].get(other["node"])
    return bool(listed and itself and (listed["index"], listed["hostname"]) == (itself["index"], itself["hostname"]))
