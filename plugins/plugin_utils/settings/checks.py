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
    """Checks, by name, that are still reported but neither stop a run nor change the exit status."""
    hardware_watch: str = setting(parsers.one_of("drain", "record", "none"), "drain")
    """What a node does when [its own watch](../guides/hardware.md) finds a fatal fault: `drain`, only `record` it, or
    `none` for no watch."""
    burn_seconds: int = setting(parsers.integer(1, 86400), 60)
    """How long `check --burn` multiplies matrices. Also `--burn-seconds`."""
    burn_evenness: float = setting(parsers.number(0, 1), 0.85)
    """The least fraction of its peers' median speed that a GPU must reach in `check --burn`."""
    bmc_address: str | None = setting(_bmc_address)
    """The node's BMC, as a host with an optional port. Without it, `bkc` takes the driver's word, and `ifwi` does not
    apply."""
    bmc_user: str | None = setting(parsers.text)
    """A Redfish account that may read."""
    bmc_password: str | None = setting(parsers.text, secret=True)
    """Its password. Keep it in a vault."""
    bmc_ca_file: str | None = setting(parsers.absolute_path)
    """A PEM file on the controller, with the BMC's CA or its own certificate. Default: the controller's trusted CAs."""
    bmc_certificate_name: str | None = setting(parsers.matching(r"\w[\w.:-]*", "a host's name", "bmc01.example.com"))
    """The name on the BMC's certificate, if that is another. Default: the address."""
