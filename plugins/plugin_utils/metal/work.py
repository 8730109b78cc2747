"""The state that each machine role is planned from, and the steps that it is given."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from ...module_utils.hardware.machine import System
from ...module_utils.hardware.pci import Function
from ...module_utils.software.host_state import HostState
from ...module_utils.software.nic_firmware import Image
from ...module_utils.software.repositories import Repository
from ...module_utils.software.resolve import Package, lacking
from ..base.problems import fault
from ..base.tables import table
from ..hardware.baselines import gpu_functions
from ..settings.machine import MetalSettings

SYSTEMS = "Ubuntu 22.04 or 24.04, Debian 12 or 13, or Rocky or RHEL 9"


@dataclass(frozen=True)
class Server:
    settings: MetalSettings
    state: HostState
    runs_containers: bool = True

    @property
    def system(self) -> System:
        return self.state["machine"]["system"]

    @property
    def uses_gpus(self) -> bool:
        return self.settings.gpu_model != "CPU"

    def gpus(self, vendor: str | None = None) -> list[Function]:
        gpus = gpu_functions(self.state["machine"]["functions"]) if self.uses_gpus else []
        return [gpu for gpu in gpus if vendor in (None, gpu["kind"])]

    @property
    def _system_row(self) -> dict[str, Any] | None:
        system = self.system
        family = f"rhel {system['version'].partition('.')[0]}" if system["manager"] == "dnf" else None
        row: dict[str, Any] | None = table("drivers")["systems"].get(family or f"{system['id']} {system['version']}")
        return row

    def default_version(self, product: str) -> str:
        return str({**table("drivers")["defaults"], **(self._system_row or {}).get("defaults", {})}[product])

    def repository(self, name: str, version: str = "", preferences: str = "", *, by_major: bool = False) -> Repository:
        """`by_major` is for a vendor's release that has one repository for all minor releases of the system."""
        system, data, words = self.system, table("drivers"), self._system_row
        if words is None:
            fix = f"Use {SYSTEMS}, or install it yourself: Rackrail keeps an installation that works."
            raise fault(f"Rackrail knows no repository of {name} for {system['name']}", fix)
        source = {**data["sources"][name], **data["sources"][name][system["manager"]]}
        words = {
            **words,
            "version": version,
            "release": system["version"].split(".")[0] if by_major else system["version"],
        }
        return {
            "name": name,
            "url": mirrored(source["url"].format(**words), self.settings.mirrors),
            "keys": [mirrored(key.format(**words), self.settings.mirrors) for key in source["keys"]],
            "suite": source.get("suite", "").format(**words),
            "preferences": preferences,
            "options": source.get("options", []),
        }

    def lacks(self, packages: Sequence[Package]) -> list[Package]:
        return lacking(packages, self.state["packages"])


def mirrored(url: str, mirrors: Mapping[str, str]) -> str:
    """The longest matching prefix wins, so that one version's folder can be sent elsewhere."""
    starts = {start.rstrip("/") + "/": mirror for start, mirror in mirrors.items()}
    start = max((start for start in starts if f"{url}/".startswith(start)), key=len, default=None)
    return url if start is None else f"{starts[start].rstrip('/')}/{url[len(start) :].lstrip('/')}".rstrip("/")


def pin(packages: str, to: str, priority: int) -> str:
    """apt downgrades a package only for a priority above 1000."""
    return f"Package: {packages}\nPin: {to}\nPin-Priority: {priority}\n\n"


class KernelModule(TypedDict):
    name: str
    version: str
    dkms_names: list[str]
    load: list[str]


class Flash(TypedDict):
    image: Image
    cards: list[str]


@dataclass
class MachineWork:
    """`reboot` is why one is needed once the steps are done. Every other field but `notices` is a step.

    `replaces` are patterns of the packages that may be changed at will. `displaces` are those that may only be removed.
    """

    repositories: list[Repository] = field(default_factory=list)
    packages: list[Package] = field(default_factory=list)
    rebuild_with: list[Package] = field(default_factory=list)
    replaces: list[str] = field(default_factory=list)
    displaces: list[str] = field(default_factory=list)
    module: KernelModule | None = None
    files: dict[str, str | None] = field(default_factory=dict)
    commands: list[list[str]] = field(default_factory=list)
    services: list[str] = field(default_factory=list)
    holds: list[str] | None = None
    flash: list[Flash] = field(default_factory=list)
    reboot: str | None = None
    notices: list[str] = field(default_factory=list)

    @property
    def has_steps(self) -> bool:
        steps = (self.packages, self.module, self.files, self.commands, self.services, self.flash)
        return any(steps) or self.holds is not None

    def install(self, packages: Sequence[Package], *repositories: Repository) -> None:
        self.packages += packages
        named = {repository["name"] for repository in self.repositories}
        self.repositories += [repository for repository in repositories if repository["name"] not in named]

    def record(self) -> dict[str, Any]:
        return dataclasses.asdict(self)
