"""A node, as the checks see it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...module_utils.discovery import Facts
from ...module_utils.hardware.gpu_health import GpuState
from ...module_utils.hardware.health import Health
from ...module_utils.hardware.machine import Machine
from ...module_utils.hardware.pci import Function
from ..hardware.baselines import Baseline, baseline_of, gpu_functions
from ..settings.host import HostSettings
from ..settings.service import Service


@dataclass(frozen=True)
class FirmwareItem:
    """An entry of a BMC's firmware inventory. `versions` has each field that may hold it, the most telling first."""

    versions: Sequence[str]
    health: str | None


@dataclass(frozen=True)
class BmcFailure:
    """Why a BMC gave no entry."""

    why: str
    fix: str


@dataclass(frozen=True)
class Firmware:
    bundle: FirmwareItem | BmcFailure
    ifwi: FirmwareItem | BmcFailure


@dataclass(frozen=True)
class Subject:
    """`needed` numbers the GPUs that its services use or will use, as the GPU runtime does.

    `between` is the controller's time before and after discovery. `firmware` is None unless the BMC was asked.
    """

    name: str
    settings: HostSettings
    facts: Facts
    services: Mapping[str, Service]
    needed: Collection[int]
    between: Sequence[float] | None
    firmware: Firmware | None

    @property
    def machine(self) -> Machine:
        return self.facts["host"]["machine"]

    @property
    def health(self) -> Health:
        return self.facts["health"]

    @property
    def cpu_only(self) -> bool:
        return self.settings.gpu is not None and self.settings.gpu.vendor == "cpu"

    @cached_property
    def gpus(self) -> list[Function]:
        return [] if self.cpu_only else gpu_functions(self.machine["functions"])

    @cached_property
    def baseline(self) -> Baseline:
        return baseline_of(self.gpus)

    @property
    def vendor(self) -> str | None:
        return self.gpus[0]["kind"] if self.gpus else None

    @property
    def driver(self) -> str:
        return "amdgpu" if self.vendor == "amd" else "nvidia"

    @property
    def nics(self) -> list[Function]:
        return [function for function in self.machine["functions"] if function["rdma_device"]]

    @property
    def nvswitches(self) -> list[Function]:
        return [function for function in self.machine["functions"] if function["kind"] == "nvswitch"]

    @property
    def offered(self) -> list[str]:
        """The address of each GPU that the runtime numbers. A partitioned GPU is there several times."""
        return [gpu["pci"] for gpu in self.facts["hardware"]["gpus"]]

    @property
    def states(self) -> dict[str, GpuState]:
        """By PCI address, for the GPUs that the driver reports on."""
        return {gpu["pci"]: self.health["gpus"][gpu["pci"]] for gpu in self.gpus if gpu["pci"] in self.health["gpus"]}

    def addresses_of(self, numbers: Collection[int]) -> set[str]:
        return {pci for number, pci in enumerate(self.offered) if number in numbers}
