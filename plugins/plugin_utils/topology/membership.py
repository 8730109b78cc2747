"""Joining the nodes' copies of the membership map, and updating it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from ...module_utils.contracts.membership import Member, MembershipMap, Place, StoredMap
from ...module_utils.discovery import Facts


@dataclass(frozen=True)
class Membership:
    """`inventory` names the one that last changed the map, and `planned_from` the one of this run."""

    generation: int = 0
    hosts: dict[str, Member] = field(default_factory=dict)
    services: dict[str, Place] = field(default_factory=dict)
    cluster: str | None = None
    inventory: str | None = None
    planned_from: str | None = None

    def record(self) -> MembershipMap:
        return {
            "generation": self.generation,
            "hosts": self.hosts,
            "services": self.services,
            "cluster": self.cluster,
            "inventory": self.inventory or self.planned_from,
        }


def recall(
    stored: Mapping[str, StoredMap | None], inventory: Collection[str], returned: Collection[str] = ()
) -> Membership:
    """Join the nodes' copies, which differ after a run with --limit.

    If two disagree about a node, that node's own copy is used, since it has those addresses. Otherwise the newest is.
    A node that has `returned` does not bring back the replicas that were removed while it was away.
    """
    maps = sorted(filter(None, stored.values()), key=lambda copy: -copy["generation"])
    # Each copy names the host that it is on, so a host that was renamed in the inventory is still known.
    renamed = {copy["node"]: host for host, copy in stored.items() if copy and copy["node"] not in inventory}
    claims = [(copy["node"], copy["hosts"][copy["node"]]) for copy in maps if copy["node"] in copy["hosts"]]
    claims += [claim for copy in maps for claim in copy["hosts"].items()]
    hosts: dict[str, Member] = {}
    taken: set[int] = set()
    for old_name, member in claims:
        name = renamed.get(old_name, old_name)
        if name not in hosts and member["index"] not in taken:
            hosts[name] = member
            taken.add(member["index"])
    services: dict[str, Place] = {}
    current = (copy for copy in maps if copy["node"] not in returned or copy["generation"] == maps[0]["generation"])
    for name, place in (entry for copy in current for entry in copy["services"].items()):
        gpus = {renamed.get(host, host): ids for host, ids in place["gpus"].items()}
        head = renamed.get(place["head"], place["head"])
        services.setdefault(name, {**place, "head": head, "gpus": gpus})
    origin = next(filter(None, (copy.get("inventory") for copy in maps)), None)
    return Membership(maps[0]["generation"] if maps else 0, hosts, services, inventory=origin)


def updated(before: Membership, hosts: Mapping[str, Member], services: Mapping[str, Place]) -> Membership:
    """Hosts that have left stay in the map until a pin takes their index."""
    taken = {member["index"] for member in hosts.values()}
    departed = {name: member for name, member in before.hosts.items() if member["index"] not in taken}
    after = replace(before, hosts={**departed, **hosts}, services=dict(services))
    return after if after == before else replace(after, generation=before.generation + 1, inventory=before.planned_from)


def is_stored(membership: Membership, host: str, facts: Facts) -> bool:
    stored: Mapping[str, object] = facts["membership"] or {}
    return all(stored.get(key) == value for key, value in {**membership.record(), "node": host}.items())
