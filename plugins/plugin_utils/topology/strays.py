"""Copies of a replica on nodes that it has been moved away from, which were not there to be told."""

from collections.abc import Mapping

from ...module_utils.contracts.membership import Place
from ...module_utils.discovery import Facts

# By host, the replicas.
Strays = dict[str, list[str]]


def strays_in(facts: Mapping[str, Facts], places: Mapping[str, Place], hosts: set[str]) -> Strays:
    """On these `hosts`. Such a copy has release numbers of its own, so it must not be taken for the replica."""
    found = {
        host: [name for name in facts[host]["services"] if name in places and host not in places[name]["gpus"]]
        for host in facts
        if host in hosts
    }
    return {host: replicas for host, replicas in found.items() if replicas}


def without(facts: Mapping[str, Facts], strays: Strays) -> dict[str, Facts]:
    def kept(host: str, found: Facts) -> Facts:
        services = {name: state for name, state in found["services"].items() if name not in strays[host]}
        return {**found, "services": services}

    return {host: kept(host, found) if host in strays else found for host, found in facts.items()}
