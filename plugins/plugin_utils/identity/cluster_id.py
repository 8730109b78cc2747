"""Which cluster an inventory stands for, and the refusal of any node that is in another."""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import cast

from ...module_utils.base.names import service_of
from ...module_utils.base.system import digest
from ...module_utils.contracts.membership import StoredMap
from ..base.problems import Problems, listing
from ..settings.cluster import Cluster
from ..settings.credentials import CLAIM, Claim
from .sightings import Peers, Sighting, peer_groups

Sightings = Mapping[str, Sighting]


def identify(cluster: Cluster, sightings: Sightings, *, new_id: str, adopts: bool) -> Cluster:
    """Return the cluster with its id, its own folder of credentials, and the hosts that it takes from others.

    `new_id` is for a cluster of which nothing is known. Without `adopts`, a host is refused even if it is named.
    """
    evidence, groups = _Evidence(cluster, sightings), peer_groups(sightings, cluster.hosts)
    ours = evidence.choose(groups)
    problems, adopted = Problems(), []
    for peers in (peers for peers in groups if peers is not ours):
        for host in peers.maps:
            if host not in cluster.adopt:
                fix = evidence.fix(host, peers, is_alone=len(groups) == 1)
                problems.add(f"this is {describe_node(sightings[host])}. Nothing was changed", fix, host=host)
            elif not adopts:
                what = f"this is still {describe_node(sightings[host])}. Nothing was changed"
                problems.add(what, "Only `rackrail deploy`, or site.yml, adopts a node. Run that first.", host=host)
            adopted.append(host)
    problems.raise_any()
    cluster_id = (ours and ours.id) or evidence.first_id(ours, new_id)
    folder = cluster.credentials.folder_for(cluster_id, evidence.digests(ours.maps if ours else ()))
    return dataclasses.replace(cluster, id=cluster_id, adopted=tuple(adopted), credentials_folder=folder)


def describe_node(seen: Sighting) -> str:
    stored = cast(StoredMap, seen.map)
    others = [host for host in stored["hosts"] if host != stored["node"]]
    services = sorted(set(map(service_of, stored["services"])))
    origin = f", deployed from {stored['inventory']}" if stored.get("inventory") else ""
    return (
        f"{stored['node']} of another cluster{origin} "
        f"(other nodes: {listing(others) or 'none'}; services: {listing(services) or 'none'})"
    )


def adoption_notices(cluster: Cluster, sightings: Sightings) -> list[str]:
    notices = [
        f"{host} is {describe_node(sightings[host])}, and is adopted. That cluster's services are taken off it, "
        "with their keys and releases. Delete it from that cluster's inventory."
        for host in cluster.adopted
    ]
    joined = [host for host in cluster.adopt if host in sightings and host not in cluster.adopted]
    if joined:
        notices.append(f"There is nothing to adopt on {listing(joined)}. Take that out of rackrail_adopt.")
    return notices


@dataclass(frozen=True)
class _Evidence:
    """The nodes' maps, set against the inventory and against what this controller remembers of it."""

    cluster: Cluster
    sightings: Sightings

    @property
    def our_claims(self) -> list[Claim]:
        return list(filter(self.cluster.credentials.is_own, self.cluster.credentials.claims))

    def digests(self, hosts: Collection[str]) -> set[str]:
        return {value for host in hosts for value in self.sightings[host].secrets.values() if value}

    def choose(self, groups: list[Peers]) -> Peers | None:
        """The group that is this inventory's cluster. None if it has none yet, or if two rank equally."""
        ranked = sorted(groups, key=self._rank, reverse=True) if len(groups) > 1 else groups
        if not ranked or (len(ranked) > 1 and self._rank(ranked[0]) == self._rank(ranked[1])):
            return None
        best, strangers = ranked[0], {host for peers in ranked[1:] for host in peers.maps}
        # If another cluster's node will be refused, name only that node. Any other problem shows once it is gone.
        if not strangers <= set(self.cluster.adopt) and best.namesakes:
            return best
        return best if self._is_ours(best) or (self._is_named(best) and self._is_renamed(best)) else None

    def first_id(self, ours: Peers | None, new_id: str) -> str:
        inventory = self.cluster.credentials.inventory
        if claim := next((claim for claim in self.our_claims if claim.shares_an_address(inventory)), None):
            return claim.cluster
        # Another controller may reach the nodes that this run does not, and has to come to the same id.
        is_partial = self.sightings.keys() != self.cluster.hosts.keys()
        if is_partial and ours:
            members = ours.membership.hosts
            eldest = min(members.keys() & self.cluster.hosts.keys(), key=lambda host: members[host]["index"])
            return digest([members[eldest]["hostname"], inventory.addresses[eldest]])
        return digest(dict(inventory.addresses)) if is_partial else new_id

    def fix(self, host: str, peers: Peers, *, is_alone: bool) -> str:
        is_renamed = is_alone and self._is_renamed(peers)
        names = list(peers.maps) if is_renamed else [host]
        adopt = f"`rackrail_adopt: [{', '.join(names)}]`, or `-e rackrail_adopt={','.join(names)}`"
        fix = f"Correct its address, {self.cluster.credentials.inventory.addresses[host]}. "
        if is_renamed:
            return f"{fix}If this is that cluster with its hosts renamed, adopt it with {adopt}. It keeps its keys."
        fix += f"Or adopt it with {adopt}: a deployment then takes that cluster's services and keys off it."
        if rival := self.cluster.credentials.rival_for(peers.id):
            return f"{fix} That cluster's inventory is {rival}. If this one is a copy of it, run from there instead."
        if is_alone and self.our_claims and peers.namesakes:
            claim = self.cluster.credentials_folder.path / CLAIM
            return f"{fix} If this inventory now describes that whole cluster, delete {claim} instead."
        if is_alone and self._gaps(peers):
            return f"{fix} If this is that cluster's inventory, deploy once with only the hosts that it had instead."
        return fix

    def _rank(self, peers: Peers) -> tuple[int, ...]:
        is_claimed = any(self._is_for(claim, peers) for claim in self.our_claims)
        has_our_name, is_named = self._has_our_name(peers), self._is_named(peers)
        return is_claimed, has_our_name, not is_named, self._has_our_key(peers), len(peers.namesakes)

    def _is_ours(self, peers: Peers) -> bool:
        inventory, claims = self.cluster.credentials.inventory, self.our_claims
        for claim in (claim for claim in claims if self._is_for(claim, peers)):
            keeps_a_name = not claim.addresses.keys().isdisjoint(inventory.addresses)
            if keeps_a_name or set(claim.addresses.values()) <= set(inventory.addresses.values()):
                return True
        if not peers.namesakes or self.cluster.credentials.rival_for(peers.id):
            return False
        gaps = self._gaps(peers)
        if claims:
            if self._is_named(peers) and not self._has_our_name(peers):
                return False
            # The same machines were reinstalled and deployed from elsewhere, or have not been given the id yet.
            known = {address for claim in claims for address in claim.addresses.values()}
            has_stayed = all(inventory.addresses[host] in known for host in peers.maps)
            is_whole = not gaps and (peers.id is None or len(peers.maps) > 1)
            return has_stayed and (self._has_our_name(peers) or is_whole)
        # If a serving node's name now leads to another machine, this may be a second cluster with one wrong address.
        has_only_lost_hosts = gaps.isdisjoint(self.cluster.hosts)
        return not gaps or (has_only_lost_hosts and (self._has_our_name(peers) or self._has_our_key(peers)))

    def _gaps(self, peers: Peers) -> set[str]:
        """That cluster's serving nodes that the inventory lacks, or has another machine for."""

        def is_another_machine(host: str) -> bool:
            seen, member = self.sightings.get(host), peers.membership.hosts.get(host)
            if seen is None or host in peers.maps or (seen.map and host in self.cluster.adopt):
                return False
            return bool(seen.map or (member and member["hostname"] != seen.hostname))

        return {host for host in peers.serving if host not in self.cluster.hosts or is_another_machine(host)}

    def _is_renamed(self, peers: Peers) -> bool:
        """Whether the inventory has that whole cluster under new host names, so that it may keep the keys.

        A single node is no evidence by itself: the inventory's name or a key must match too.
        """
        has_another = not all(self._is_for(claim, peers) for claim in self.our_claims)
        if has_another or self._gaps(peers) or self.cluster.credentials.rival_for(peers.id):
            return False
        return len(peers.maps) > 1 or self._has_our_name(peers) or self._has_our_key(peers)

    def _is_for(self, claim: Claim, peers: Peers) -> bool:
        if peers.id:
            return claim.cluster == peers.id
        addresses = self.cluster.credentials.inventory.addresses
        return any(claim.addresses.get(host) == addresses[host] for host in claim.unmarked if host in peers.maps)

    def _is_named(self, peers: Peers) -> bool:
        return peers.maps.keys() <= set(self.cluster.adopt)

    def _has_our_name(self, peers: Peers) -> bool:
        return peers.membership.inventory == self.cluster.credentials.inventory.name

    def _has_our_key(self, peers: Peers) -> bool:
        """Whether the nodes hold a secret from our unclaimed folder, unless another inventory may have put it there."""
        credentials = self.cluster.credentials
        is_ours = not (credentials.top.claim or credentials.is_shared)
        return is_ours and not self.digests(peers.maps).isdisjoint(credentials.top.digests.values())
