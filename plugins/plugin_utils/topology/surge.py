"""Free GPUs for a surge replica: a temporary one that serves while a service's only replica is updated."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from ...module_utils.base.names import pool_of, replica_name, replica_number
from ...module_utils.contracts.door import SUPERVISOR_OFFSET
from ...module_utils.contracts.membership import Place
from ...module_utils.discovery import Facts
from ...module_utils.hardware.gpu_health import is_in_use
from ..base.problems import Refusal
from ..settings.cluster import Cluster
from . import ports
from .needs import DEVICE_VARIABLES
from .nodes import Node
from .placement import Placement, pick_gpus


class Surge(NamedTuple):
    replica: str
    placement: Placement


class _Claim(NamedTuple):
    """What one replica has, or is to have, on one host."""

    host: str
    gpus: Collection[int]
    first_port: int


def surge_name(replica: str) -> str:
    return replica_name(pool_of(replica), replica_number(replica) + 1)


def place_surges(
    wanted: Mapping[str, str], cluster: Cluster, nodes: Mapping[str, Node], places: Mapping[str, Place]
) -> dict[str, Surge]:
    """`wanted` has each service's only replica, and `places` those of all replicas. Some may find no room."""
    claims, surges = list(_claims_of(places.values())), {}
    for service, replica in wanted.items():
        name = surge_name(replica)
        members = [nodes[host] for host in cluster.service_hosts[service] if host in nodes]
        if placement := _place(service, name, places[replica], members, claims, cluster):
            surges[service] = Surge(name, placement)
            claims += _claims_of([placement.place()])
    return surges


def _claims_of(places: Iterable[Place]) -> Iterator[_Claim]:
    return (_Claim(host, gpus, place["first_port"]) for place in places for host, gpus in place["gpus"].items())


def _place(
    service: str, name: str, like: Place, members: Iterable[Node], planned: Collection[_Claim], cluster: Cluster
) -> Placement | None:
    """Away from the replica's own nodes if possible, since a flag or a variable may name a fixed port."""
    count, gpus, blocks = len(like["gpus"][like["head"]]), dict[str, list[int]](), set[int]()
    for node in sorted(members, key=lambda node: (node.name in like["gpus"], node.index)):
        if len(gpus) == len(like["gpus"]) or not node.facts:
            continue
        claims = [*(claim for claim in planned if claim.host == node.name), *_running(node.name, node.facts, name)]
        if claims and not _can_be_divided(node, cluster.services[service].env):
            continue
        taken = {gpu for claim in claims for gpu in claim.gpus} | _unusable(node.facts, name)
        if len(free := [gpu for gpu in range(node.gpu_count or count) if gpu not in taken]) >= count:
            gpus[node.name] = pick_gpus(free, count)
            blocks |= {claim.first_port for claim in claims}
    if len(gpus) < len(like["gpus"]):
        return None
    try:
        return Placement(gpus, ports.free_block(blocks, (), [other.port for other in cluster.services.values()]))
    except Refusal:
        return None


def _running(host: str, facts: Facts, surge: str) -> Iterator[_Claim]:
    """Until their turns, replicas may run in other places than planned. An interrupted run's surge makes way."""
    for replica, state in facts["services"].items():
        if replica != surge and (spec := state["spec"]):
            yield _Claim(host, spec["gpus"], spec["watch_port"] - SUPERVISOR_OFFSET)


def _can_be_divided(node: Node, env: Mapping[str, str | None]) -> bool:
    """A second engine would compete for a processor, and for GPUs that the inventory chooses by a variable."""
    names_gpus = any(env.get(variable) or node.settings.engine_env.get(variable) for variable in DEVICE_VARIABLES)
    return node.gpu_vendor != "cpu" and not names_gpus


def _unusable(facts: Facts, surge: str) -> set[int]:
    """The GPUs on which someone else's work runs, or that are split by MIG."""
    left = facts["services"].get(surge)
    own = left["spec"]["gpus"] if left and left["spec"] and left["engine"]["active"] else ()
    states = (facts["health"]["gpus"].get(gpu["pci"], {}) for gpu in facts["hardware"]["gpus"])
    busy = {gpu for gpu, state in enumerate(states) if is_in_use(state) or state.get("mig") == "Enabled"}
    return busy.difference(own)
