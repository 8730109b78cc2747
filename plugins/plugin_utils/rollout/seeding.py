"""Which replica's compile caches another one starts from, so that an engine compiles once for a whole service."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ...module_utils.base.names import pool_of
from ...module_utils.contracts.release import hosts_of
from ...module_utils.discovery import Facts
from ..settings.cluster import Cluster
from ..topology.build import Topology
from .model import Change, Turn
from .states import is_serving, latest_proven, states_by_replica
from .steps import SeedCaches


class _Compiled(NamedTuple):
    """A replica that has been proved, and so has compiled all that its engine and its settings' `edition` need."""

    replica: str
    fingerprint: str | None
    edition: str
    hosts: list[str]


def with_seeds(turns: Iterable[Turn], cluster: Cluster, topology: Topology) -> Iterator[Turn]:
    """A replica that an earlier turn has proved can seed a later one."""
    pools: dict[str, dict[str, _Compiled]] = {}
    for serving in _serving(topology):
        pools.setdefault(pool_of(serving.replica), {})[serving.replica] = serving
    for turn in turns:
        pool, service = pools.setdefault(pool_of(turn.replica), {}), cluster.services[pool_of(turn.replica)]
        if turn.change < Change.PROVE or turn.head not in turn.specs or "ray" in turn.probe or not service.seed_caches:
            yield turn
            continue
        wanted = _Compiled(
            turn.replica, turn.specs[turn.head]["engine"]["fingerprint"], turn.probe["edition"], [*turn.hosts]
        )
        # A replica that moves to other nodes can take its own caches along.
        sources = (one for one in pool.values() if one.replica != turn.replica or set(one.hosts).isdisjoint(turn.hosts))
        is_cold = turn.change >= Change.START and pool.get(turn.replica) != wanted
        step = _seed(wanted, sources, topology) if is_cold else None
        yield replace(turn, preparation=[*turn.preparation, step]) if step else turn
        pool[turn.replica] = wanted


def _serving(topology: Topology) -> Iterator[_Compiled]:
    for replica, states in states_by_replica(topology.facts).items():
        if (proven := latest_proven(states)) and is_serving(states, topology.facts):
            hosts, probe = hosts_of(proven["probe"]), proven["probe"]
            if states.keys() >= set(hosts) and (spec := states[hosts[0]]["spec"]):
                yield _Compiled(replica, spec["engine"]["fingerprint"], probe["edition"], hosts)


def _seed(wanted: _Compiled, others: Iterable[_Compiled], topology: Topology) -> SeedCaches | None:
    """Each node takes from the one with the same ranks. Under other settings many kernels are still the same."""
    facts = topology.facts
    is_new = any(wanted.replica not in facts[host]["services"] for host in wanted.hosts)
    fitting = (
        other
        for other in others
        if other.fingerprint == wanted.fingerprint and (is_new or other.edition == wanted.edition)
        if all(
            _platform(facts[one]) == _platform(facts[two]) for one, two in zip(wanted.hosts, other.hosts, strict=False)
        )
    )
    source = max(fitting, key=lambda other: other.edition == wanted.edition, default=None)
    if not (source and wanted.fingerprint):
        return None
    senders = dict(zip(wanted.hosts, source.hosts, strict=False))
    addresses = {host: str(topology.nodes[host].address) for host in senders.values()}
    hosts = list(dict.fromkeys([*senders, *addresses]))
    return SeedCaches(
        wanted.replica, hosts, source.replica, wanted.fingerprint, senders, addresses, in_check_mode=False
    )


def _platform(facts: Facts) -> object:
    """vLLM's cache keys have neither the GPU nor its driver."""
    hardware = facts["hardware"]
    kinds = {
        (gpu["vendor"], gpu["architecture"], round((gpu["memory_bytes"] or 0) / 2**30)) for gpu in hardware["gpus"]
    }
    return hardware["driver"], kinds
