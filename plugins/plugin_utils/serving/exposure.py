"""Whether a node can be reached from the internet, and what the cluster's own authority must then do."""

import re
from collections.abc import Collection, Iterable, Mapping
from ipaddress import IPv4Address, IPv4Network
from typing import TypedDict

from ...module_utils.base.system import digest
from ...module_utils.discovery import Facts
from ..base.problems import refusal
from ..settings.cluster import Cluster
from ..settings.front_door import Tls
from ..topology.nodes import Node, ip_literal

# Private, shared, loopback, link-local, for benchmarks, and multicast or reserved.
_NOT_PUBLIC = [
    IPv4Network(network)
    for network in (
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"),
        *("127.0.0.0/8", "169.254.0.0/16", "198.18.0.0/15", "224.0.0.0/3"),
    )
]
_NAME = re.compile(r"[\w.:-]{1,253}", re.ASCII)
_NONE = digest(None)


def is_public(address: str) -> bool:
    return not any(IPv4Address(address) in network for network in _NOT_PUBLIC)


def public_addresses(node: Node, cluster: Cluster) -> list[str]:
    """Those of its NICs, and the one that SSH uses, which a cloud may map by NAT. Rails are never public."""
    return public_among(node.facts, {rail.interface for rail in node.rails}, cluster.ssh_hosts[node.name])


def public_among(facts: Facts | None, rails: Collection[str], ssh_host: str) -> list[str]:
    links = facts["network"]["links"] if facts else {}
    found = [
        address.partition("/")[0] for name, link in links.items() if name not in rails for address in link["addresses"]
    ]
    return [address for address in dict.fromkeys([*found, ip_literal(ssh_host)]) if address and is_public(address)]


def certified_names(tls: Tls | bool | None, nodes: Iterable[Node], cluster: Cluster) -> list[str]:
    """The names that a certificate from the cluster's authority must have. Empty if no such certificate is needed."""
    public = {node.name: (node, public_addresses(node, cluster)) for node in nodes}
    if not (tls is True or (tls is None and any(addresses for __, addresses in public.values()))):
        return []
    return certificate_names(
        name
        for node, addresses in public.values()
        for name in (cluster.ssh_hosts[node.name], node.name, node.hostname, node.address, *addresses)
    )


def certificate_names(names: Iterable[str | None]) -> list[str]:
    """The loopback names are for `rackrail tunnel`."""
    return sorted(filter(_NAME.fullmatch, {"localhost", "127.0.0.1", *filter(None, names)}))


def authority_of(facts: Mapping[str, Facts]) -> str | None:
    """The certificate of the authority that all nodes are to have, from the first node that has one."""
    return next(filter(None, (found["authority"] for found in facts.values())), None)


class AuthorityWork(TypedDict):
    is_new: bool
    hosts: list[str]
    certificate_copy: str


def authority_work(
    cluster: Cluster, facts: Mapping[str, Facts], credentials: Mapping[str, str], *, issues: bool
) -> AuthorityWork | None:
    """The secret role's variables for the authority. None if there is nothing to do."""
    authority = authority_of(facts)
    has_copy = credentials.get(cluster.authority_copy, _NONE) != _NONE
    if not authority and has_copy and facts.keys() != cluster.hosts.keys():
        # A second authority would replace the copy that clients trust.
        if issues:
            what = "a certificate must be issued, but no node of this run has the cluster's certificate authority"
            raise refusal(what, "Run again without --limit.")
        return None
    is_settled = all(found["authority"] == authority for found in facts.values())
    if authority and is_settled and credentials.get(cluster.authority_copy) == digest(authority) and not issues:
        return None
    return {"is_new": authority is None, "hosts": list(facts), "certificate_copy": cluster.authority_copy}
