"""The PCIe bus between the processors, the GPUs and the RDMA NICs."""

from collections.abc import Iterator, Sequence

from ...module_utils.hardware import findings
from ...module_utils.hardware.pci import Function
from ...module_utils.hardware.pci_links import PciLink
from ..base.problems import listing
from .subject import Subject
from .verdicts import Verdict, by_value, failed, not_applicable, passed, unknown, warned

_AS_ROOT = "Run as root, and outside a container."


def links(node: Subject) -> Verdict:
    if node.machine["guest"]:
        return not_applicable("a virtual machine sees emulated links")
    wanted = node.baseline.link
    expected = f"{_rate(wanted)} to every GPU" if wanted else "every link as fast as its ends allow"
    degraded, limited, unread = {}, {}, []
    for device in _devices(node):
        pci, route = device["pci"], node.health["routes"][device["pci"]]["links"]
        if not route or not all(link["now"] and link["best"] for link in route):
            unread.append(pci)
        for link, now, best in _rates(node, device, route):
            where = "" if link["to"] == pci else f" at the bridge {link['to']}"
            if _is_below(now, best):
                degraded[pci] = f"{_rate(now)} instead of {_rate(best)}{where}"
            elif wanted and device in node.gpus and _is_below(best, wanted):
                limited[pci] = f"a port that allows {_rate(best)}{where}"
    if degraded:
        fix = "Power-cycle the node. If the link stays slow, reseat the device and its riser, or have them replaced."
        return (warned if _vital(node).isdisjoint(degraded) else failed)(expected, by_value(degraded), fix)
    if limited:
        return warned(expected, by_value(limited), "Check the slot, and the PCIe generation set in the BIOS.")
    if unread:
        return unknown(expected, f"sysfs shows no link to {listing(unread)}", "Look at `LnkSta:` in `lspci -vv`.")
    return passed(expected, f"{len(node.gpus)} GPUs and {len(_devices(node)) - len(node.gpus)} NICs at full rate")


def errors(node: Subject) -> Verdict:
    expected = "no fatal error"
    fatal = {device["pci"]: node.health["routes"][device["pci"]]["fatal"] for device in _devices(node)}
    if found := sorted({pci for devices in fatal.values() for pci in devices or ()}):
        # A bridge's flag can date from the training of its link at power-on, and a guest's is emulated.
        grave = not node.machine["guest"] and not _vital(node).isdisjoint(found)
        fix = "Power-cycle the node. If `lspci -vv` shows FatalErr+ under DevSta again, have the device replaced."
        return (failed if grave else warned)(expected, f"a fatal error on {listing(found)}", fix)
    if counted := list(findings.bus_errors(node.health.get("bus_errors", {}))):
        grave = not node.machine["guest"] and any(one.is_fatal and one.device in _vital(node) for one in counted)
        fix = "Power-cycle the node. If the count rises again, reseat the device and its riser, or have them replaced."
        return (failed if grave else warned)(expected, by_value({one.device: one.what for one in counted}), fix)
    if None in fatal.values() or not fatal:
        return unknown(expected, "PCI configuration space cannot be read", _AS_ROOT)
    return passed(expected, "none")


def acs(node: Subject) -> Verdict:
    if node.machine["guest"]:
        return not_applicable("on a virtual machine, the host sets it")
    expected, bridges = "off above the GPUs and RDMA NICs", node.health["acs_bridges"]
    if bridges is None:
        return unknown(expected, "PCI configuration space cannot be read", _AS_ROOT)
    routes = [node.health["routes"][device["pci"]] for device in _devices(node)]
    above = {pci for route in routes for link in route["links"] for pci in (link["port"], link["to"])}
    if found := [bridge for bridge in bridges if bridge in above]:
        fix = "It sends GPU-to-NIC traffic through the processor. Set rackrail_disable_acs: true, unless VMs run here."
        return warned(expected, f"on at {listing(found)}", fix)
    return passed(expected, "off")


def _devices(node: Subject) -> list[Function]:
    return [device for device in (*node.gpus, *node.nics) if device["pci"] in node.health["routes"]]


def _vital(node: Subject) -> set[str]:
    """Data-centre GPUs, and the rails: the NICs that are named as such, else those on a GPU's own switch."""
    ports = {pci: {link["port"] for link in route["links"]} for pci, route in node.health["routes"].items()}
    above_gpus = {port for gpu in node.gpus for port in ports.get(gpu["pci"], ())}
    named = node.settings.rail_interfaces
    if named is None:
        rails = [nic for nic in node.nics if above_gpus & ports.get(nic["pci"], set())]
    else:
        rails = [nic for nic in node.nics if set(named) & set(nic["interfaces"])]
    return {device["pci"] for device in (*rails, *(gpu for gpu in node.gpus if gpu["id"] in node.baseline.ids))}


def _rates(
    node: Subject, device: Function, route: Sequence[PciLink]
) -> Iterator[tuple[PciLink, Sequence[float], Sequence[float]]]:
    """An idle NVIDIA GPU or Radeon slows its own link to save power, but keeps its lanes."""
    is_instinct = device["kind"] == "amd" and device["id"] in node.baseline.ids
    # A Radeon's own link ends at the switch inside it.
    idle_links = 0 if device["kind"] == "nic" or is_instinct else 1 if device["kind"] == "nvidia" else 2
    for from_device, link in enumerate(reversed(route)):
        if (now := link["now"]) and (best := link["best"]):
            yield link, [best[0], now[1]] if from_device < idle_links else now, best


def _is_below(rate: Sequence[float], other: Sequence[float]) -> bool:
    return rate[0] < other[0] or rate[1] < other[1]


def _rate(rate: Sequence[float]) -> str:
    return f"{rate[0]:g} GT/s x{rate[1]:g}"
