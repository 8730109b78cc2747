"""What goes wrong with hardware in service: its memory, its links and its cooling."""

from collections.abc import Iterable

from ...module_utils.hardware import findings
from ...module_utils.hardware.findings import Finding
from .gpus import silent
from .subject import Subject
from .verdicts import Verdict, by_value, failed, not_applicable, passed, unknown, warned

# Bringing a link up, and setting its MTU, can each count as one.
_NOTABLE_DROPS = 5


def _verdict(expected: str, found: Iterable[Finding], fix: str) -> Verdict | None:
    """The fatal findings come first."""
    ordered = sorted(found, key=lambda finding: not finding.is_fatal)
    text = by_value({finding.device: finding.what for finding in ordered})
    return (failed if ordered[0].is_fatal else warned)(expected, text, fix) if ordered else None


def ecc(node: Subject) -> Verdict:
    expected, states = "no uncorrected error", node.states
    fix = "Reboot, which resets the GPU and retires its bad memory. Have the GPU replaced if the errors return."
    if verdict := _verdict(expected, findings.memory(states), fix):
        return verdict
    if not states:
        return silent(node, expected)
    if all(state.get("uncorrected") is None for state in states.values()):
        return not_applicable("ECC is off, or these GPUs do not report it")
    retired = {pci: count for pci, state in states.items() if (count := (state.get("bad_pages") or {}).get("R"))}
    return passed(expected, f"none; retired pages: {by_value(retired)}" if retired else "none")


def gpu_links(node: Subject) -> Verdict:
    kind = "XGMI" if node.vendor == "amd" else "NVLink"
    expected = f"the same number of {kind} links up on every GPU"
    fix = "Power-cycle the node. If the link stays down, have the GPU or its baseboard replaced."
    if verdict := _verdict(expected, findings.gpu_links(node.states), fix):
        return verdict
    if up := max((len(state.get("links_up") or ()) for state in node.states.values()), default=0):
        return passed(expected, f"{up} on each")
    return not_applicable(f"these GPUs show no {kind} link") if node.states else silent(node, expected)


def temperature(node: Subject) -> Verdict:
    expected, fix = "no GPU slowed by heat", "Check the fans or the coolant, the airflow and the power supplies."
    hottest = max((state.get("temperature") or 0 for state in node.states.values()), default=0)
    if verdict := _verdict(expected, findings.heat(node.states), fix):
        return {**verdict, "found": f"{verdict['found']}; the hottest is at {hottest} C"}
    if hottest:
        return passed(expected, f"the hottest is at {hottest} C")
    return not_applicable("these GPUs show no temperature") if node.states else silent(node, expected)


def link_flaps(node: Subject) -> Verdict:
    expected, ports = f"fewer than {_NOTABLE_DROPS} drops of a link", node.health.get("ports", {}).values()
    drops = {port["device"]: port["drops"] for port in ports if port["drops"] is not None}
    if flapping := {device: f"{count} drops" for device, count in drops.items() if count >= _NOTABLE_DROPS}:
        fix = "`rackrail history` says when. If it goes on, check the cable, both transceivers and the switch port."
        return warned(expected, f"{by_value(flapping)}, since the driver was loaded", fix)
    return passed(expected, f"at most {max(drops.values())}") if drops else not_applicable("no RDMA NIC counts them")


def infiniband_mtu(node: Subject) -> Verdict:
    expected, ports = "the largest MTU on every InfiniBand port", node.health.get("ports", {}).values()
    mtus = {port["device"]: port["mtus"] for port in ports if port["mtus"] is not None}
    if not mtus:
        return not_applicable("the node has no active InfiniBand port")
    if not all(mtus.values()):
        return unknown(expected, "ibv_devinfo does not answer", "Install ibverbs-utils, or libibverbs-utils on RHEL.")
    if small := {device: f"{now} instead of {most}" for device, (now, most) in mtus.items() if now < most}:
        return warned(expected, by_value(small), "Raise it in the subnet manager, and on the switch ports.")
    return passed(expected, str(min(now for now, __ in mtus.values())))
