"""A node against the others: its clock, and whatever should be the same on all."""

from collections import Counter
from collections.abc import Iterable, Sequence

from ..hardware.baselines import single_options
from .subject import FirmwareItem, Subject
from .verdicts import Verdict, failed, not_applicable, passed, unknown, warned

_WARN_SECONDS, _FAIL_SECONDS = 1, 60
_TUNING = ("pci=", "iommu", "amd_iommu=", "intel_iommu=", "numa_balancing=")
# What the kernel reserves differs a little between equal machines. A memory module is at least 3%.
_SAME_MEMORY = 0.015

Span = tuple[float, float]


def clock(node: Subject, nodes: Sequence[Subject]) -> Verdict:
    """A node read its clock at some moment of its discovery, so only a gap between such spans is skew."""
    expected, spans = "the same time as the other nodes", {other.name: _offset(other) for other in nodes}
    if len(nodes) < 2:
        return not_applicable("no other node is in this run")
    known = {name: span for name, span in spans.items() if span and span[1] - span[0] < _FAIL_SECONDS}
    if node.name not in known or len(known) < 2:
        return unknown(expected, "discovery was too slow to time the clocks", "Compare `chronyc tracking` by hand.")
    offset = known.pop(node.name)
    gaps = sorted((_gap(offset, span) for span in known.values()), key=abs)
    agreeing, skew = 1 + sum(abs(gap) <= _WARN_SECONDS for gap in gaps), gaps[len(gaps) // 2]
    # In a tie the controller's clock decides.
    if 2 * agreeing > len(gaps) + 1 or (2 * agreeing == len(gaps) + 1 and _nearest_controller(offset, known.values())):
        return passed(expected, f"the same, to within the {offset[1] - offset[0]:.1f} s that discovery took")
    found = f"at least {abs(skew):.0f} s {'ahead' if skew > 0 else 'behind'}"
    fix = "Have chrony or systemd-timesyncd follow the same servers on every node."
    return (failed if abs(skew) > _FAIL_SECONDS else warned)(expected, found, fix)


def _offset(node: Subject) -> Span | None:
    """The least and the most by which it is ahead of the controller."""
    if not node.between or node.between[1] < node.between[0]:
        return None
    return node.health["clock"] - node.between[1], node.health["clock"] - node.between[0]


def _gap(offset: Span, other: Span) -> float:
    return max(offset[0] - other[1], 0) + min(offset[1] - other[0], 0)


def _nearest_controller(offset: Span, others: Iterable[Span]) -> bool:
    apart = [span for span in others if abs(_gap(offset, span)) > _WARN_SECONDS]
    return all(abs(_gap(offset, (0, 0))) < abs(_gap(span, (0, 0))) for span in apart)


def sameness(node: Subject, nodes: Sequence[Subject]) -> Verdict:
    """Compare a node with those that have the same GPU. In a tie, both sides get a warning."""
    peers = [other for other in nodes if other is not node and _gpu(other) == _gpu(node)]
    if not peers:
        return not_applicable("no other node in this run has this GPU")
    theirs, expected, found = [_traits(peer, node) for peer in peers], [], []
    for trait, value in _traits(node, node).items():
        values = Counter(traits[trait] for traits in theirs if traits[trait])
        same = 1 + values.pop(value, 0)
        if value and values and (usual := values.most_common(1)[0])[1] >= same:
            expected.append(f"{trait} {usual[0]}")
            found.append(f"{trait} {value}")
    if found:
        fix = "Make it like its peers: a replica is as slow as its slowest node, and mixed versions can hang."
        return warned("; ".join(expected), "; ".join(found), fix)
    return passed("the same as most nodes with this GPU", "the same")


def _gpu(node: Subject) -> str | None:
    return node.baseline.name or (node.gpus[0]["id"] if node.gpus else None)


def _traits(node: Subject, beside: Subject) -> dict[str, str | None]:
    """None is unknown, and is not compared."""
    machine, states = node.machine, node.states.values()
    memory, other_memory = node.health["memory_bytes"], beside.health["memory_bytes"]
    if memory and other_memory and abs(memory / other_memory - 1) < _SAME_MEMORY:
        memory = other_memory
    tuning = [option for option in single_options(machine["kernel_arguments"]) if option.startswith(_TUNING)]
    items = {"BKC": node.firmware.bundle, "IFWI": node.firmware.ifwi} if node.firmware else {}
    firmware = {name: item.versions[0] for name, item in items.items() if isinstance(item, FirmwareItem)}
    return {
        "OS": machine["system"]["name"],
        "kernel": machine["kernel"],
        "boot arguments": _joined(tuning) or "none",
        "BIOS": node.health["bios"],
        "memory": f"{memory / 2**30:.0f} GiB" if memory else None,
        "GPUs": str(len(node.gpus)),
        "driver": machine["modules"].get(node.driver, "none") or "the kernel's own",
        "ROCm": machine["rocm"] or "none",
        "VBIOS": _joined(state.get("vbios") for state in states),
        "partitions": _joined(state.get("partition") for state in states),
        "RDMA NICs": str(len(node.nics)),
        "NIC driver": machine["modules"].get("mlx5_core", "none") or "the kernel's own",
        "NIC firmware": _joined(nic["firmware"] for nic in node.nics),
        "BKC": firmware.get("BKC"),
        "IFWI": firmware.get("IFWI"),
    }


def _joined(values: Iterable[str | None]) -> str | None:
    return " ".join(sorted(set(filter(None, values)))) or None
