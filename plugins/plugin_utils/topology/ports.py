"""Who has which TCP port of a node: front doors, replicas' internal ports, components, and other programs."""

import itertools
from collections.abc import Collection, Mapping, Sequence

from ...module_utils.contracts.door import LOOPBACK_PORTS
from ...module_utils.contracts.membership import Place
from ...module_utils.discovery import Facts
from ..base.problems import refusal
from ..settings.cluster import Cluster

# Below Linux's ephemeral ports, so that no outgoing connection can take one first.
PORTS_PER_SERVICE = 1000
_PORT_BLOCKS = range(20000, 32000, PORTS_PER_SERVICE)


def free_block(used: Collection[int], spoken_for: Collection[int], doors: Sequence[int]) -> int:
    for first in sorted(_PORT_BLOCKS, key=lambda first: first in spoken_for):
        if first not in used and not any(first <= door < first + PORTS_PER_SERVICE for door in doors):
            return first
    raise refusal(f"a node has internal ports for {len(_PORT_BLOCKS)} replicas at most", "Give this one more `hosts`.")


def check_door_port(
    name: str, cluster: Cluster, doors: Mapping[str, Sequence[str]], taken: Mapping[str, Place]
) -> None:
    """`doors` has the hosts on which each service must have one, and `taken` the place of every replica."""
    port, hosts = cluster.endpoints[name].port, doors[name]
    ports = {service.port for service in cluster.endpoints.values()}
    earlier, used = list(itertools.takewhile(name.__ne__, cluster.endpoints)), set[int]()
    # Each earlier service that repeats a port is told of a free one too, so pass over those.
    for other in earlier:
        used.add(_free_port({*used, *ports}) if (own := cluster.endpoints[other].port) in used else own)
    fix = f"Use {_free_port({*used, *ports})}."
    for other in earlier:
        shared = [host for host in doors[other] if host in hosts]
        if shared and cluster.endpoints[other].port == port:
            fix += " Give that port to whichever service has no clients yet."
            raise refusal(f"{other} has port {port} on {shared[0]} too", fix, "port")
    if port in LOOPBACK_PORTS:
        raise refusal(f"{port} is one of the front door's internal ports", fix, "port")
    for other, place in taken.items():
        if not place["gpus"].keys().isdisjoint(hosts) and 0 <= port - place["first_port"] < PORTS_PER_SERVICE:
            raise refusal(f"{port} is one of the internal ports of {other}", fix, "port")


def claimants(cluster: Cluster, host: str, port: int) -> list[str]:
    """The services whose door may come to have that port, and then the components that are to listen on it."""
    services = [
        name
        for name, service in cluster.endpoints.items()
        if service.port == port and host in (cluster.door_hosts.get(name) or cluster.endpoint_hosts(name))
    ]
    return services + [f"the {name} component" for name, needs in cluster.needs_of(host).items() if port in needs.ports]


def require_unclaimed(cluster: Cluster, host: str, port: int, component: str, setting: str = "port") -> None:
    first = next(iter(claimants(cluster, host, port)), None)
    if first not in (None, f"the {component} component"):
        raise refusal(f"port {port} of {host} is taken by {first}", "Give one of them another `port`.", setting)


def is_listening(facts: Facts, port: int) -> bool:
    return port in facts["network"]["listening_ports"]


def require_unused(host: str, facts: Facts, port: int, setting: str = "port") -> None:
    """Refuse a port on which another program listens. An empty `setting` means that the port cannot be changed."""
    if is_listening(facts, port):
        other = f", or use {_free_port(facts['network']['listening_ports'])}" if setting else ""
        raise refusal(f"another program listens on port {port} of {host}", f"Stop it{other}.", setting)


def _free_port(used: Collection[int]) -> int:
    return next(port for port in range(8000, _PORT_BLOCKS.start) if port not in used)
