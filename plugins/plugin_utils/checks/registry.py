"""Every check, by the name under which it is reported and waived. Inventories hold these names, so they stay."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from . import firmware, gpus, host, pcie, peers, software, wear
from .subject import Subject
from .verdicts import Verdict, not_applicable

# `hardware` is any node whose rackrail_gpu_model is not cpu. `gpu` is a node on which a GPU was found.
Scope = Literal["any", "hardware", "gpu", "amd", "nvidia"]


@dataclass(frozen=True)
class HealthCheck:
    """`judge` is given a node, and all the nodes of the run."""

    scope: Scope
    judge: Callable[[Subject, Sequence[Subject]], Verdict]

    def run(self, node: Subject, nodes: Sequence[Subject]) -> Verdict:
        if self.scope != "any" and node.cpu_only:
            return not_applicable("rackrail_gpu_model is cpu")
        if self.scope not in ("any", "hardware") and not node.gpus:
            return not_applicable("the node has no GPU")
        if self.scope in ("amd", "nvidia") and self.scope != node.vendor:
            return not_applicable(f"it is for {self.scope.upper()} GPUs")
        return self.judge(node, nodes)


def _alone(scope: Scope, judge: Callable[[Subject], Verdict]) -> HealthCheck:
    return HealthCheck(scope, lambda node, __: judge(node))


CHECKS = {
    "os": _alone("gpu", software.operating_system),
    "kernel": _alone("gpu", software.kernel),
    "rocm": _alone("amd", software.rocm),
    "driver_version": _alone("gpu", software.driver_version),
    "doca": _alone("gpu", software.doca),
    "nic_driver": _alone("gpu", software.nic_driver),
    "nic_firmware": _alone("gpu", software.nic_firmware),
    "dkms": _alone("gpu", software.dkms),
    "bkc": _alone("amd", firmware.bkc),
    "ifwi": _alone("amd", firmware.ifwi),
    "boot_arguments": _alone("gpu", host.boot_arguments),
    "memory": _alone("gpu", host.memory),
    "numa_balancing": _alone("amd", host.numa_balancing),
    "kernel_log": _alone("gpu", host.kernel_log),
    "pcie_links": _alone("gpu", pcie.links),
    "pcie_errors": _alone("gpu", pcie.errors),
    "acs": _alone("gpu", pcie.acs),
    "gpu_count": _alone("hardware", gpus.count),
    "gpu_driver": _alone("gpu", gpus.driver),
    "idle_gpus": _alone("gpu", gpus.idle),
    "partitions": _alone("amd", gpus.partitions),
    "mig": _alone("nvidia", gpus.mig),
    "ecc": _alone("gpu", wear.ecc),
    "gpu_links": _alone("gpu", wear.gpu_links),
    "temperature": _alone("gpu", wear.temperature),
    "link_flaps": _alone("gpu", wear.link_flaps),
    "infiniband_mtu": _alone("gpu", wear.infiniband_mtu),
    "fabric_manager": _alone("nvidia", gpus.fabric_manager),
    "clock": HealthCheck("any", peers.clock),
    "peers": HealthCheck("gpu", peers.sameness),
}
