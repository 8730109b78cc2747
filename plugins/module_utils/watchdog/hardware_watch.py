"""Watching this node's hardware. A fatal fault drains it, if others serve and few of them say the same."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterator, Mapping, Sequence

from ..base import history, run_lock
from ..base.names import role_of, service_of
from ..contracts.door import supervisor_of
from ..contracts.maintenance import BY_THE_WATCH
from ..contracts.release import api_servers, hosts_of
from ..contracts.roster import StoredRoster, Watch, other_hosts
from ..door import front_door
from ..engine.launcher import say
from ..hardware import findings, kernel_log
from ..hardware.findings import Finding
from ..hardware.health import Health, read_health
from ..hardware.machine import Machine, read_machine
from ..roster.wire import News, Wire
from ..service import faults, maintenance, releases, verification

INTERVAL_SECONDS = 15
# Faults that began this close together count as one event.
_AT_ONCE_SECONDS = 600
_BREAKER_SHARE = 0.25
_FLAPS, _FLAP_SECONDS = 3, 3600


def findings_in(machine: Machine, health: Health, expected: Collection[str]) -> Iterator[Finding]:
    """A GPU that was moved to another slot is not lost, so the numbers must differ too. A guest's bus is emulated."""
    is_guest, makers = machine["guest"], ("amd", "nvidia")
    on_the_bus = [function["pci"] for function in machine["functions"] if function["kind"] in makers]
    states = {pci: state for pci, state in health["gpus"].items() if pci in expected}
    for pci in expected:
        if pci not in on_the_bus and len(on_the_bus) < len(expected):
            yield Finding("gpu_count", pci, "it has left the bus", True)
        elif error := states.get(pci, {}).get("error"):
            yield Finding("gpu_driver", pci, error, True)
        elif (route := health["routes"].get(pci)) and pci in (route["fatal"] or ()) and not is_guest:
            yield Finding("pcie_errors", pci, "a fatal error", True)
    yield from (*findings.memory(states), *findings.gpu_links(states), *findings.heat(states))
    for counted in findings.bus_errors(health.get("bus_errors", {})):
        yield counted._replace(is_fatal=counted.is_fatal and counted.device in expected and not is_guest)
    if complaint := health["nvidia_smi"]:
        yield Finding("gpu_driver", "nvidia-smi", complaint)
    for event in health["kernel_log"] or ():
        is_grave = kernel_log.is_grave(event)
        # The line names the device, and tells a new event from one that an operator has accepted.
        yield Finding("kernel_log", "the kernel's log", event["kind"] + f" ({event['line']})" * is_grave, is_grave)


def tripping(own: Mapping[str, float], answers: Mapping[str, News], nodes: int) -> str | None:
    """The breaker. When many nodes find the same at once, the cause is more likely a driver, a switch or the room."""
    alike = {
        check: 1 + sum(abs(news["faults"].get(check, math.inf) - age) <= _AT_ONCE_SECONDS for news in answers.values())
        for check, age in own.items()
    }
    least = min(alike.values())
    return f"{least} of {nodes} nodes say the same" if least >= max(2, nodes * _BREAKER_SHARE) else None


def own_engines() -> list[str]:
    return [
        server for name in _running() if (one := releases.read_proven(name)) for server in api_servers(one["probe"])
    ]


def _running() -> list[str]:
    return [name for name in releases.replica_names() if releases.read_service(name)["engine"]["active"]]


def uncovered(at_risk: Collection[str]) -> str | None:
    """A replica here for which no other would serve. One on another faulty node is no cover: both might drain."""
    for name in _running():
        door = front_door.read_description(service_of(name))
        pool = door["prefill" if role_of(name) == "prefill" else "engines"] if door else []
        supervisors = ["{}:{}".format(*supervisor_of(engine)) for engine in pool if engine not in at_risk]
        if not verification.await_cover(service_of(name), supervisors, 0):
            return f"{faults.UNCOVERED} of {name} serves on healthy nodes"
    return None


class HardwareWatch:
    def __init__(self, wire: Wire) -> None:
        self._wire, self._drops = wire, dict[str, list[tuple[float, int]]]()

    def look(self, roster: StoredRoster) -> None:
        watch, record = roster["watch"], faults.read()
        found = [one for one in self._findings(watch) if one.check not in watch["waived"]]
        # A fault must last from one look to the next, by when the peers have had a look too.
        fatal = {(one.check, one.device) for one in found if one.is_fatal}
        lasting = [one for one in faults.unacknowledged(record) if (one["check"], one["device"]) in fatal]
        for finding in (one for one in found if one not in map(faults.finding_of, record["found"])):
            say(f"{'error: ' * finding.is_fatal}{finding.check}: {finding.what} on {finding.device}")
            history.observe("hardware", finding.device, f"{finding.check}: {finding.what}")
        obstacle = record["obstacle"] if lasting else None
        if lasting and not maintenance.read():
            obstacle = self._obstacle(roster, lasting)
            if not obstacle:
                reason = faults.told(lasting)
                maintenance.mark(BY_THE_WATCH, reason)
                history.observe("maintenance", "", f"drained for {reason}")
            elif obstacle != record["obstacle"]:
                history.observe("hardware", "", f"not drained, since {obstacle}")
        faults.write(found, obstacle)

    def _obstacle(self, roster: StoredRoster, lasting: Sequence[faults.Fault]) -> str | None:
        if roster["watch"]["mode"] != "drain":
            return "rackrail_hardware_watch only records"
        peers = other_hosts(roster)
        answers = self._wire.ask(roster["node"], peers, 2)
        at_risk = [*own_engines(), *(engine for news in answers.values() for engine in news["engines"])]
        obstacle = tripping(faults.ages(lasting), answers, len(roster["peers"])) or uncovered(at_risk)
        # Last, since a repair holds the lock while it reads whether a replica here needs a spare.
        return obstacle or ("a run has the node" if run_lock.is_held() else None)

    def _findings(self, watch: Watch) -> list[Finding]:
        if watch["mode"] == "none":
            return []
        machine = read_machine()
        health = read_health(machine)
        return [*findings_in(machine, health, watch["gpus"]), *self._flaps(health)]

    def _flaps(self, health: Health) -> Iterator[Finding]:
        """Fatal only beneath a replica that spans nodes. A run may reset links, so the count begins anew after it."""
        now, states = time.monotonic(), map(releases.read_service, releases.replica_names())
        specs = (
            one["spec"] for one in states if one["spec"] and one["proven"] and hosts_of(one["proven"]["probe"])[1:]
        )
        rails = {interface for spec in specs for interface, __, __ in spec["group"]["rails"]}
        for port in health.get("ports", {}).values():
            earlier = [] if run_lock.is_held() else self._drops.get(port["device"], [])
            counts = [*(pair for pair in earlier if now - pair[0] < _FLAP_SECONDS), (now, port["drops"] or 0)]
            self._drops[port["device"]] = counts
            if (drops := counts[-1][1] - counts[0][1]) >= _FLAPS:
                what = f"its link was lost {_FLAPS} times or more within an hour"
                yield Finding("link_flaps", port["device"], what, not rails.isdisjoint(port["interfaces"]))
            elif drops > 0:
                yield Finding(
                    "link_flaps", port["device"], "its link was lost" if port["is_up"] else "its link is down"
                )
