"""Which GPU each RDMA device belongs to: the one with which it shares the longest chain of PCIe bridges."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence

from ...module_utils.discovery import Facts
from ...module_utils.hardware.rdma import Device
from ..base.addressing import natural_order

# The root complex, a root port, and the upstream port of a switch.
_ONE_SWITCH = 3


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def _deal(nics: Mapping[str, Sequence[str]], gpus: Sequence[Sequence[str]]) -> dict[str, int | None]:
    """Give each NIC its nearest GPU. Equally near GPUs, as in a guest with a flat bus, are given out in turn."""
    # The partitions of a GPU have one path, and the first stands for them all.
    firsts = [number for number, path in enumerate(gpus) if path not in gpus[:number] or not path]
    load, paired = Counter[int | None](), dict[str, int | None]()
    for name, path in nics.items():
        ranked = ((-_shared(path, gpus[gpu]), load[gpu], gpu) for gpu in firsts)
        paired[name] = min(ranked)[2] if firsts else None
        load[paired[name]] += 1
    return paired


def gpus_of(devices: Sequence[str], facts: Facts) -> dict[str, int | None]:
    """Each device's GPU, by the runtime's number for it and in that order."""
    paths = {name: facts["rdma"][name]["path"] for name in devices}
    in_pci_order = sorted(paths, key=lambda name: (paths[name][-1:], natural_order(name)))
    paired = _deal({name: paths[name] for name in in_pci_order}, _gpu_paths(facts))
    return dict(sorted(paired.items(), key=lambda item: item[1] or 0))


def backend_devices(devices: Sequence[str], facts: Facts) -> list[str]:
    """The devices that serve GPUs, in the GPUs' order. The others are for storage, or the spare ports of a card."""
    gpus, found = _gpu_paths(facts), facts["rdma"]
    beside_a_gpu = {
        name: found[name] for name in devices if any(_shared(found[name]["path"], gpu) >= _ONE_SWITCH for gpu in gpus)
    }
    return list(gpus_of(_without_spares(beside_a_gpu, gpus) or devices, facts))


def _without_spares(devices: Mapping[str, Device], gpus: Sequence[Sequence[str]]) -> list[str]:
    """Keep a live port unless its GPU has a faster one. Keep a GPU's only card even if down, for a test to report."""
    rates = {name: device["rate_gbps"] or 0 for name, device in devices.items() if device["state"] == "ACTIVE"}
    cards = {name: device["path"][-1].rpartition(".")[0] for name, device in devices.items()}
    functions = {name: device["path"][-1].rpartition(".")[2] for name, device in devices.items()}
    best_first = sorted(devices, key=lambda name: (-rates.get(name, -1), functions[name], cards[name]))
    paired = _deal({name: devices[name]["path"] for name in best_first}, gpus)
    # Ethernet ports are down until they are configured, so on a fresh node that says nothing of a card.
    is_fresh = 2 * len({cards[name] for name in rates}) < len(set(cards.values()))
    best_of_gpu = {paired[name]: name for name in reversed(best_first)}
    best_of_card = {cards[name]: name for name in reversed(best_first)}

    def stays(name: str) -> bool:
        if name in rates:
            return rates[name] == rates[best_of_gpu[paired[name]]]
        return best_of_card[cards[name]] == name and (is_fresh or best_of_gpu[paired[name]] == name)

    return list(filter(stays, best_first))


def _gpu_paths(facts: Facts) -> list[list[str]]:
    return [facts["gpu_paths"].get(gpu["pci"], []) for gpu in facts["hardware"]["gpus"]]
