"""Which hosts each replica gets, at given sizes. A replica keeps the hosts that it had if it can."""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from ...module_utils.base.names import pool_of, replica_name, replica_number
from ...module_utils.contracts.membership import Place
from .needs import Need

# Each replica's hosts, the head first.
Replicas = dict[str, list[str]]


class Deal:
    """`free` has each host's GPUs that no replica has been dealt. It is infinite where they cannot run out."""

    def __init__(self, needs: Mapping[str, Need], free: Mapping[str, float], before: Mapping[str, Place]) -> None:
        self.free = dict(free)
        self.replicas: dict[str, Replicas] = {name: {} for name in needs}
        self._needs, self._before = needs, before
        self._load = {name: Counter[str]() for name in needs}
        self._on_host = defaultdict[str, list[tuple[str, str]]](list)
        self._totals, self._busy = Counter[str](), Counter[str]()
        # The replicas of the last plan that have yet to be dealt, and the GPUs that they hold meanwhile.
        self._waiting = {name: self._former_replicas(name) for name in needs}
        self._held = Counter[str]()
        for name, replicas in self._waiting.items():
            for replica in replicas:
                self._held.update(self._holding(name, replica))

    def keep_counted(self) -> None:
        """A service with a number of replicas keeps those that are as they should be, whatever others need."""
        for name, need in self._needs.items():
            for replica in list(self._waiting[name]) if need.count else []:
                hosts = self._former_hosts(name, replica)
                if self._is_unchanged(name, replica) and (need.stays or not self._is_uneven(name, hosts)):
                    self._seat(name, replica, hosts)

    def seat_until_crowded(self, names: Sequence[str]) -> str:
        """Returns the first service that finds no room for its least, or an empty name."""
        for name in names:
            if not self.seat_least(name):
                return name
        return ""

    def seat_least(self, name: str) -> bool:
        """All of its replicas, or one if it fills its hosts. False if some of them got hosts that lack the room."""
        need, has_room = self._needs[name], True
        while len(self.replicas[name]) < (need.count or 1):
            staying = (replica for replica in self._waiting[name] if not need.count and self._can_stay(name, replica))
            replica = next(staying, None) or self._next_name(name)
            hosts = self._best_hosts(name, replica, need.hosts)
            has_room &= all(self._fits(name, host) for host in hosts)
            self._seat(name, replica, hosts)
        return has_room

    def fill(self) -> None:
        """Share what is left between the services with no number of replicas, as equally as their sizes allow."""
        names = [name for name, need in self._needs.items() if not need.count]
        waiting = [(name, replica) for name in names for replica in self._waiting[name]]
        # Those that change their size restart anyway, so they choose last.
        for name, replica in sorted(waiting, key=lambda pair: not self._is_unchanged(*pair)):
            if self._can_stay(name, replica):
                self._seat(name, replica, self._former_hosts(name, replica))
        self._held.clear()
        while True:
            names.sort(key=lambda name: (self._totals[name], -self._needs[name].size.gpus, name))
            if not (any(map(self._add, names)) or any(map(self._take_from_richer, names))):
                return

    def is_on(self, name: str, hosts: Collection[str]) -> bool:
        """Whether it has a replica on one of them, or is waiting with one there."""
        waiting = (host for replica in self._waiting[name] for host in self._before[replica]["gpus"])
        return any(host in hosts for host in itertools.chain(+self._load[name], waiting))

    def _add(self, name: str) -> bool:
        hosts = [host for host in self._in_service(name) if self._fits(name, host) and self._is_open(name, host)]
        if len(hosts) < self._needs[name].size.nodes:
            return False
        replica = self._next_name(name)
        self._seat(name, replica, self._best_hosts(name, replica, hosts))
        return True

    def _take_from_richer(self, name: str) -> bool:
        """Make room for one more replica, if those that give way still have more GPUs than it has now."""
        need, hosts = self._needs[name], list[str]()
        firsts = {min(replicas, key=replica_number) for replicas in self.replicas.values()}
        leaving: dict[str, str] = {}
        for host in sorted(self._in_service(name), key=lambda host: (-self._load[name][host], self.free[host]))[::-1]:
            if self._is_open(name, host) and (found := self._giving_way(name, host, leaving, firsts)) is not None:
                leaving, hosts = found, [*hosts, host]
            if len(hosts) == need.size.nodes:
                for replica, other in leaving.items():
                    self._unseat(other, replica)
                replica = self._next_name(name)
                self._seat(name, replica, self._best_hosts(name, replica, hosts))
                return True
        return False

    def _giving_way(
        self, name: str, host: str, leaving: Mapping[str, str], firsts: Collection[str]
    ) -> dict[str, str] | None:
        """`leaving` maps replicas to their services. Add those that must leave this host too; None if that cannot do.

        A service's first replica stays, since its front door is there.
        """
        here, leaving = self._on_host[host], dict(leaving)
        room = self.free[host] + sum(self._needs[other].claim for other, replica in here if replica in leaving)
        for other, replica in reversed(here):
            theirs = self._needs[other]
            if room >= self._needs[name].claim:
                break
            if other == name or theirs.count or replica in firsts or replica in leaving:
                continue
            lost = theirs.size.gpus * (1 + list(leaving.values()).count(other))
            if self._totals[other] - lost > self._totals[name]:
                leaving[replica], room = other, room + theirs.claim
        return leaving if room >= self._needs[name].claim else None

    def _best_hosts(self, name: str, replica: str, among: Sequence[str]) -> list[str]:
        need, load, had = self._needs[name], self._load[name], self._former_hosts(name, replica)
        doors, packs = self._doors_beside(name), self._leaves_whole_nodes(name)

        def cost(position: int) -> tuple[float, ...]:
            host = among[position]
            displaces = host not in had and self._would_displace(name, host, self._held)
            return (
                # What it must have.
                not self._is_open(name, host),
                not self._fits(name, host),
                host in need.out and host not in had,
                # It leaves its own place only to be spread evenly, and then takes no other replica's.
                displaces and bool(had),
                self._has_its_part(name, host),
                host not in had,
                # A number of replicas is given so that one node can fail.
                load[host] if need.count else 0,
                # What it costs the neighbours.
                self._would_displace(name, host, doors),
                displaces,
                -self._busy[host] if packs else 0,
                # Otherwise the idlest host.
                load[host],
                self._busy[host] + self._held[host],
                # A neighbour's second front door is on one of the first hosts.
                -position if displaces else position,
            )

        count = need.size.nodes
        if need.spans:
            count = sum(self._fits(name, host) for host in among) or count
        chosen = {among[position] for position in heapq.nsmallest(count, range(len(among)), key=cost)}
        head = next((host for host in had if host in chosen), None)
        return sorted((host for host in need.hosts if host in chosen), key=lambda host: host != head)

    def _doors_beside(self, name: str) -> Counter[str]:
        """The GPUs that other services need on each host to keep their first replica, and so their front door."""
        doors = Counter[str]()
        for other, waiting in self._waiting.items():
            if other != name and waiting and not self.replicas[other]:
                doors.update(self._holding(other, waiting[0]))
        return doors

    def _leaves_whole_nodes(self, name: str) -> bool:
        """Whether a neighbour that fills its hosts has no room on a node with one of its replicas."""
        need = self._needs[name]
        others = [other for key, other in self._needs.items() if key != name and (other.spans or not other.count)]
        hosts = set(need.hosts) if others else set()
        return any(
            need.claim + other.claim > self.free[host] + self._busy[host]
            for other in others
            for host in other.hosts
            if host in hosts
        )

    def _fits(self, name: str, host: str) -> bool:
        return self._needs[name].claim <= max(self.free[host], 0)

    def _would_displace(self, name: str, host: str, held: Counter[str]) -> bool:
        return held[host] > 0 and self._needs[name].claim > max(self.free[host] - held[host], 0)

    def _is_open(self, name: str, host: str) -> bool:
        need = self._needs[name]
        # Filling the hosts with replicas that cross nodes would put several on one node's NICs.
        most = 1 if need.size.nodes > 1 and not need.count else need.most_on_a_host
        return most is None or self._load[name][host] < most

    def _in_service(self, name: str) -> list[str]:
        return [host for host in self._needs[name].hosts if host not in self._needs[name].out]

    def _is_uneven(self, name: str, hosts: Sequence[str]) -> bool:
        return any(self._has_its_part(name, host) for host in hosts)

    def _has_its_part(self, name: str, host: str) -> bool:
        """Of a number of replicas that are spread evenly."""
        need = self._needs[name]
        return bool(need.count and self._load[name][host] * len(need.hosts) >= need.count * need.size.nodes)

    def _is_whole(self, name: str, replica: str) -> bool:
        """Whether it had as many nodes as it needs, and may still have them all."""
        had = self._before[replica]["gpus"]
        return len(had) == len(self._former_hosts(name, replica)) == self._needs[name].size.nodes

    def _can_stay(self, name: str, replica: str) -> bool:
        hosts = self._former_hosts(name, replica)
        has_room = all(self._fits(name, host) and self._is_open(name, host) for host in hosts)
        return has_room and len(hosts) == self._needs[name].size.nodes

    def _is_unchanged(self, name: str, replica: str) -> bool:
        counts = {len(gpus) for gpus in self._before[replica]["gpus"].values()}
        return self._is_whole(name, replica) and counts == {self._needs[name].size.gpus_per_node}

    def _former_replicas(self, name: str) -> list[str]:
        """When `replicas` is lowered, first drop those whose nodes have left or are out, then the highest-numbered."""
        had, out = [replica for replica in self._before if pool_of(replica) == name], self._needs[name].out

        def rank(replica: str) -> tuple[bool, bool, int]:
            is_out = not out.isdisjoint(self._before[replica]["gpus"])
            return not self._is_whole(name, replica), is_out, replica_number(replica)

        had.sort(key=rank)
        had = had[: self._needs[name].count]
        return sorted(had, key=lambda replica: (not self._is_whole(name, replica), replica_number(replica)))

    def _former_hosts(self, name: str, replica: str) -> list[str]:
        """Those that it may still have, the head first."""
        place = self._before.get(replica)
        hosts = [host for host in self._needs[name].hosts if host in place["gpus"]] if place else []
        return sorted(hosts, key=lambda host: place is None or host != place["head"])

    def _holding(self, name: str, replica: str) -> dict[str, int]:
        gpus, claim = self._before[replica]["gpus"], self._needs[name].claim
        return {host: min(len(gpus[host]), claim) for host in self._former_hosts(name, replica)}

    def _next_name(self, name: str) -> str:
        names = itertools.chain(self._waiting[name], (replica_name(name, number) for number in itertools.count(1)))
        return next(replica for replica in names if replica not in self.replicas[name])

    def _seat(self, name: str, replica: str, hosts: list[str]) -> None:
        if replica in self._waiting[name]:
            self._waiting[name].remove(replica)
            self._held -= Counter(self._holding(name, replica))
        self.replicas[name][replica] = hosts
        for host in hosts:
            self._on_host[host].append((name, replica))
        self._count(name, hosts, 1)

    def _unseat(self, name: str, replica: str) -> None:
        hosts = self.replicas[name].pop(replica)
        for host in hosts:
            self._on_host[host].remove((name, replica))
        self._count(name, hosts, -1)

    def _count(self, name: str, hosts: Sequence[str], sign: int) -> None:
        need = self._needs[name]
        for host in hosts:
            self.free[host] -= sign * need.claim
            self._load[name][host] += sign
            self._busy[host] += sign * need.size.gpus_per_node
            self._totals[name] += sign * need.size.gpus_per_node
