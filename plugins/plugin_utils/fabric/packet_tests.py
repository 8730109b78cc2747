"""The light stage: the ports, full-size packets along and across the rails, and TCP both ways."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from ...module_utils.probes.jobs import PacketJob, Route
from ...module_utils.probes.packets import PortState
from ...module_utils.probes.wire import BURST
from .blame import Attempt, Symptom, blame
from .measurements import ArpAnswers, Connection, Measured, Ping, Round
from .model import LIGHT_TESTS, Fabric, Port
from .pairs import both_ways, rail_pairings
from .port_test import judge_ports
from .report import FabricReport, Finding, conclude, finding, omit, result_of, traced, worded

Pair = tuple[Port, Port]
# A 400G link can take half a minute to train.
_SETTLE_SECONDS = 60
_LOST_BY_CHANCE = 1
_ALONE = "no two nodes of this run share a rail"


def _pairs(fabric: Fabric, ports: Sequence[Port]) -> list[Pair]:
    return both_ways(pair for pairs in rail_pairings(ports, mesh=fabric.mesh) for pair in pairs)


def _addressed(fabric: Fabric, test: str) -> list[Port]:
    return [port for member in fabric.taking(test) for port in member.ports if port.address]


def _cross_pairs(fabric: Fabric) -> list[Pair]:
    """Each port tries its partners' next rail."""
    ports = [port for port in _addressed(fabric, "cross_rail") if not fabric.members[port.host].rail_only]
    of_host = defaultdict(list)
    for port in ports:
        of_host[port.host].append(port)
    following = {
        port: host_ports[(n + 1) % len(host_ports)]
        for host_ports in of_host.values()
        for n, port in enumerate(host_ports)
    }
    return [(source, following[target]) for source, target in _pairs(fabric, ports) if following[target] != target]


def _tcp_pairs(fabric: Fabric) -> list[Pair]:
    members, ports = fabric.taking("tcp"), _addressed(fabric, "tcp")
    carriers = {
        next((port.rail for port in member.ports if port.address == member.address), None) for member in members
    }
    on_one_rail = len(carriers) == 1 and None not in carriers
    return _pairs(fabric, ports + ([] if on_one_rail else [member.cluster_port for member in members]))


def rounds(fabric: Fabric) -> list[Round]:
    """The kernel answers these, and they load no link, so all of a node's partners are tried in one call."""
    jobs: dict[str, PacketJob] = {
        member.name: {
            "ports": [port.record() for port in member.ports],
            "settle": _SETTLE_SECONDS if member.rails_are_new and not fabric.requested else 0,
            "timeout": member.timeout,
            "pings": [],
            "tcp": [],
            "peers": [],
        }
        for member in fabric.members.values()
        if set(member.tests) & set(LIGHT_TESTS)
    }
    tests = {
        "packets": _pairs(fabric, _addressed(fabric, "packets")),
        "cross_rail": _cross_pairs(fabric),
        "tcp": _tcp_pairs(fabric),
    }
    for test, pairs in tests.items():
        for source, target in pairs:
            route: Route = {
                "test": test,
                "rail": source.rail,
                "peer": target.host,
                "peer_rail": target.rail,
                "interface": source.interface or "",
                "source": source.address or "",
                "target": target.address or "",
                "size": min(source.mtu or 0, target.mtu or 0),
            }
            job = jobs[source.host]
            (job["tcp"] if test == "tcp" else job["pings"]).append(route)
    for job in jobs.values():
        job["peers"] = sorted({route["peer"] for route in job["pings"] + job["tcp"]})
    jobs = {host: job for host, job in jobs.items() if job["ports"] or job["peers"]}
    return [jobs] if jobs else []


def judge(fabric: Fabric, report: FabricReport, measured: Measured) -> None:
    readings: dict[Port, PortState] = {}
    arp: list[tuple[Port, ArpAnswers]] = []
    of_test: dict[str, list[tuple[Port, Ping | Connection]]] = defaultdict(list)
    for host, measurements in measured.items():
        for result in measurements:
            if result["test"] == "ports":
                readings[fabric.port(host, result["rail"])] = result
            elif result["test"] == "arp":
                arp.append((fabric.port(host, result["rail"]), result))
            elif result["test"] in ("packets", "cross_rail", "tcp"):
                of_test[result["test"]].append((fabric.port(host, result["rail"]), result))
    broken = judge_ports(fabric, report, readings)
    owners = {reading["mac"]: port for port, reading in readings.items() if reading["mac"]}
    duplicates, plugged_into = _duplicate_addresses(arp, owners), _rails_heard(arp, owners)

    def attempts(test: str, findings: Sequence[Finding] = ()) -> list[Attempt]:
        """Pairs with a port that has been named already would only repeat that."""
        named = {fabric.port(culprit["host"], culprit["rail"]) for found in findings for culprit in found["culprits"]}
        at_fault = {(port.host, port.address) for port in broken | named}
        pairs = [(port, fabric.port(result["peer"], result["peer_rail"]), result) for port, result in of_test[test]]
        return [
            Attempt(source, target, _symptom(result, plugged_into.get(source)))
            for source, target, result in pairs
            if at_fault.isdisjoint((port.host, port.address) for port in (source, target))
        ]

    def close(test: str, tried: Sequence[Attempt], findings: Sequence[Finding], detail: str, otherwise: str) -> None:
        if tried or findings:
            pairs = len({frozenset((attempt.source, attempt.target)) for attempt in tried})
            conclude(report, test, findings, f"{detail}; pairs of ports: {pairs}", (p.host for p, __ in of_test[test]))
        elif of_test[test]:
            omit(report, test, "skipped", "every pair has a port that failed an earlier test")
        elif fabric.taking(test):
            omit(report, test, "not_applicable", otherwise)

    along = attempts("packets", duplicates)
    for attempt in (attempt for attempt in along if not attempt.symptom):
        result_of(report, attempt.source)["proven"] = True
    found = duplicates + traced("packets", along)
    close("packets", along, found, f"{BURST} full-size packets each way", _ALONE)

    across, connections = attempts("cross_rail", found), attempts("tcp", found)
    keeps_to_rails = any(member.rail_only for member in fabric.members.values())
    why = "no route joins the rails, and the engines are told so" if keeps_to_rails else "no two nodes have two rails"
    close("cross_rail", across, _across(across), "each rail to the next", why)
    close("tcp", connections, traced("tcp", connections, directed=True), "each way", "there is only one node")


def _symptom(measured: Ping | Connection, plugged_into: int | None) -> Symptom | None:
    if measured["test"] == "tcp":
        fix = "open its firewall (ufw, firewalld, nftables or the cloud's) to the other nodes"
        what, incoming = (f"{text} ({measured['error']})" for text in ("cannot open TCP connections", "takes no TCP"))
        return Symptom(what, fix, incoming) if measured["error"] else None
    if not measured["reached"] and measured["test"] == "cross_rail":
        return Symptom("does not reach other rails", "check its routes and gateway, or set rackrail_rail_only: true")
    if not measured["reached"] and plugged_into is not None:
        return Symptom(f"is plugged into rail {plugged_into}", f"move its cable to rail {measured['rail']}")
    if not measured["reached"]:
        return Symptom("gets no answer", "check its cable, the switch port's VLAN, and that ICMP may pass")
    if measured["largest"]:
        return Symptom(f"drops packets over {measured['largest']} bytes", "check the switch port's MTU")
    if measured["lost"] > _LOST_BY_CHANCE:
        return Symptom(f"loses {measured['lost'] / BURST:.0%} of its packets", "check its cable and both transceivers")
    return None


def _across(attempts: Sequence[Attempt]) -> list[Finding]:
    if attempts and all(attempt.symptom for attempt in attempts):
        hosts = list(dict.fromkeys(attempt.source.host for attempt in attempts))
        fix = "route between them with the rails' MTU, or set rackrail_rail_only: true"
        return [finding("cross_rail", hosts, "full-size packets do not pass from one rail to another", fix)]
    return [worded("cross_rail", verdict) for verdict in blame(attempts)]


def _duplicate_addresses(answers: Collection[tuple[Port, ArpAnswers]], owners: Mapping[str, Port]) -> list[Finding]:
    claims = {(port, mac): None for port, answer in answers for mac in answer["holders"].get(port.address or "", ())}
    # A switch that proxies ARP answers for everyone.
    answered = Counter(mac for __, mac in claims)
    findings: dict[frozenset[Port], Finding] = {}
    for port, mac in claims:
        if (owner := owners.get(mac)) and owner.host != port.host:
            what = f"also has {port.address}, the address of {port}"
            fix = "take it off one of them"
            findings[frozenset((port, owner))] = finding("packets", [owner, port], what, fix, subject=str(owner))
        elif not owner and answered[mac] == 1:
            what = f"its address {port.address} is also in use by {mac}"
            findings[frozenset((port,))] = finding("packets", [port], what, "find that machine, or use another address")
    return list(findings.values())


def _rails_heard(answers: Collection[tuple[Port, ArpAnswers]], owners: Mapping[str, Port]) -> dict[Port, int]:
    """The ports that are plugged into another rail, each with that rail. ARP answers from its ports give it away."""
    heard = {}
    for port, answer in answers:
        macs = [mac for address, macs in answer["holders"].items() if address != port.address for mac in macs]
        rails = {owners[mac].rail for mac in macs if mac in owners}
        if len(rails) == 1 and (rail := rails.pop()) is not None and rail != port.rail:
            heard[port] = rail
    return heard
