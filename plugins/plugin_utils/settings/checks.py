"""The settings of the health checks."""

import re
from dataclasses import dataclass
from typing import Any

from ..base import parsers
from ..base.parsers import setting
from ..base.problems import refusal
from .fabric import TESTS

# Those of checks/registry.py, which cannot be imported from here.
CHECK_NAMES = (
    *("os", "kernel", "rocm", "driver_version", "doca", "nic_driver", "nic_firmware", "dkms"),
    *("bkc", "ifwi", "boot_arguments", "memory", "numa_balancing", "kernel_log"),
    *("pcie_links", "pcie_errors", "acs", "gpu_count", "gpu_driver", "idle_gpus"),
    *("partitions", "mig", "ecc", "gpu_links", "temperature", "link_flaps", "infiniband_mtu"),
    *("fabric_manager", "clock", "peers"),
)
BURN_CHECKS = ("burn_results", "burn_speed", "burn_vendor")


def _bmc_address(value: Any) -> str:
    """Never shows the value, which may be a URL with the password in it."""
    found = re.fullmatch(r"(?:[A-Za-z0-9][A-Za-z0-9_.-]*|\[[0-9A-Fa-f:.]+\])(?::([0-9]{1,5}))?", parsers.text(value))
    if not found or not 0 < int(found[1] or 443) < 2**16:
        raise refusal("this is not a host's name or address", "Write it like bmc01.example.com or 10.0.0.5:8443.")
    return found[0]


@dataclass(frozen=True)
class CheckSettings:
    waive: tuple[str, ...] = setting(parsers.list_of(parsers.one_of(*CHECK_NAMES, *BURN_CHECKS, *TESTS)), ())
    """The names of checks to waive. They are still reported, but do not stop a run or change the exit status."""
    hardware_watch: str = setting(parsers.one_of("drain", "record", "none"), "drain")
    """What a node does when its [hardware watch](../guides/hardware.md) finds a fatal fault: `drain` itself, or only
    `record` the fault. `none` turns the watch off."""
    burn_seconds: int = setting(parsers.integer(1, 86400), 60)
    """Seconds for which `check --burn` multiplies matrices on the GPUs. Also set by `--burn-seconds`."""
    burn_evenness: float = setting(parsers.number(0, 1), 0.85)
    """The lowest speed at which a GPU passes `check --burn`, as a fraction of its peers' median."""
    bmc_address: str | None = setting(_bmc_address)
    """The host name or address of the node's BMC, with an optional port. Without it, the `bkc` check uses the firmware
    version that the GPU driver reports, and the `ifwi` check does not apply."""
    bmc_user: str | None = setting(parsers.text)
    """A Redfish account on the BMC with read access."""
    bmc_password: str | None = setting(parsers.text, secret=True)
    """The Redfish account's password. Keep it in an Ansible vault."""
    bmc_ca_file: str | None = setting(parsers.absolute_path)
    """A PEM file on the controller that contains the BMC's certificate or that of its CA. Default: the controller's
    trusted CAs."""
    bmc_certificate_name: str | None = setting(parsers.matching(r"\w[\w.:-]*", "a host's name", "bmc01.example.com"))
    """The host name on the BMC's certificate, if it differs from the address. Default: the BMC's address."""
