"""The first part of the plan: the drivers, firmware and tuning that each machine needs, and its facts afterwards."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TypedDict

from ...module_utils.base.names import pool_of, role_of
from ...module_utils.discovery import Facts
from ...module_utils.network.links import Link
from ...module_utils.software import docker_daemon, proxy
from ..base.problems import Problems, fault, listing
from ..engines.vllm.all2all import uses_mori
from ..hardware.baselines import gpu_model
from ..hardware.gpus import GIB, named_gpu
from ..settings.cluster import Cluster
from ..settings.proxy import BYPASSED_HOST, proxy_for
from . import amd, connectx, nvidia, tuning
from .connectx import doca_nics
from .docker import docker, serves_nvidia
from .work import MachineWork, Server

# The plan, and each role when it runs, call the same functions, in the order of site.yml.
# NVIDIA's driver builds its peer-memory module against DOCA's.
ROLES: dict[str, Callable[[Server], MachineWork]] = {
    "amdgpu": amd.amdgpu,
    "rocm": amd.rocm,
    "doca": connectx.doca,
    "nvidia": nvidia.nvidia,
    "nic_firmware": connectx.nic_firmware,
    "tuning": tuning.tuning,
}


def plan_metal(server: Server) -> dict[str, MachineWork]:
    problems, works = Problems(), {}
    for role, decide in ROLES.items():
        with problems.collect():
            works[role] = decide(server)
    problems.raise_any()
    return works


def reboot_reasons(server: Server, *, foreseen: bool = False) -> list[str]:
    """A reboot is of no use until the driver is built, the card flashed or GRUB set. `foreseen` takes that as done."""
    reasons = []
    for work in plan_metal(server).values():
        waits = work.module or work.flash or any("grub" in argv[0] for argv in work.commands)
        if work.reboot and (foreseen or not waits):
            reasons.append(work.reboot)
    return reasons


_UNSEEN: Link = {
    "up": False,
    "mtu": 0,
    "addresses": [],
    "has_ipv6": False,
    "master": None,
    "lower": [],
    "rdma_device": None,
    "pci": None,
    "gateway": None,
}


class MachineVariables(TypedDict):
    containers: bool
    no_proxy: list[str]
    peer_memory: bool | None
    rocm_packages: tuple[str, ...] | None


@dataclass(frozen=True)
class MetalPlan:
    """`facts` are those that the rest of the plan goes by: the node's, with the GPUs that a driver is yet to offer."""

    todo: list[str]
    variables: MachineVariables
    proxy_differs: bool
    docker_differs: bool
    lacks_nics: bool
    facts: Facts
    notices: list[str]
    reboots: list[str]


def cluster_names(cluster: Cluster) -> list[str]:
    """The names and addresses that bypass the proxy. They come from the settings, so --limit does not change them."""
    addresses = (str(settings.cluster_address) for settings in cluster.hosts.values() if settings.cluster_address)
    return sorted(filter(BYPASSED_HOST.fullmatch, {*cluster.hosts, *cluster.ssh_hosts.values(), *addresses}))


def runs_containers(cluster: Cluster, host: str) -> bool:
    has_image = any(service.engine.image for service in cluster.services_on(host).values())
    return has_image or any(needs.runs_containers for needs in cluster.needs_of(host).values())


def plan_machines(
    cluster: Cluster, facts: Mapping[str, Facts], purpose: str, focus: Collection[str] = ()
) -> dict[str, MetalPlan]:
    """Only an upgrade changes the drivers of a node with replicas in service, and with a `focus` only of those nodes.

    A repair leaves them as they are.
    """
    problems, plans = Problems(), {}
    names = cluster_names(cluster) if any(cluster.hosts[host].proxy for host in facts) else []
    for host in facts:
        with problems.collect(host=host):
            is_left = purpose == "repair" or bool(focus and host not in focus)
            plans[host] = _plan_machine(cluster, host, facts[host], names, None if is_left else purpose)
    problems.raise_any()
    return plans


def _plan_machine(cluster: Cluster, host: str, facts: Facts, names: list[str], purpose: str | None) -> MetalPlan:
    settings, server = cluster.hosts[host], _server(cluster, host, facts)
    works = plan_metal(server) if purpose else {role: MachineWork() for role in ROLES}
    bypass = [*settings.no_proxy, *names]
    way_out = proxy_for(settings.proxy, bypass)
    proxy_differs = proxy.wanted_state(way_out, server.system["manager"]) != server.state["proxy"]
    todo = [role for role, work in works.items() if work.has_steps]
    # New packages need holding, and new NICs' firmware can be read only once they have a driver.
    if any(work.packages for work in works.values()):
        todo += ["nic_firmware", "tuning"] if "doca" in todo and settings.nic_firmware else ["tuning"]
    notices = [notice for work in works.values() for notice in work.notices]
    if reasons := [work.reboot for work in works.values() if work.reboot]:
        if purpose != "upgrade":
            _protect_services(facts, works, may_reboot=settings.reboot)
        todo.append("reboot")
        outcome = "will be rebooted" if settings.reboot else "will need a reboot, which rackrail_reboot does not allow"
        notices.append(f"{outcome}: {'; '.join(reasons)}.")

    daemon, docker_differs = server.state["docker"], False
    if server.runs_containers:
        docker_differs = bool(docker(server).packages) or not facts["docker"]["running"]
    if daemon:
        for_nvidia = server.runs_containers and serves_nvidia(server)
        is_stale = docker_daemon.is_stale(daemon, proxy.stamp(way_out), nvidia=for_nvidia)
        docker_differs |= (is_stale and not daemon["containers"]) or (for_nvidia and not daemon["for_nvidia"])
        if is_stale and daemon["containers"]:
            notices.append(docker_daemon.POSTPONED)

    lacks_nics = "doca" in todo and not all(nic["interfaces"] for nic in doca_nics(server))
    expected = _as_expected(facts, server, works)
    if expected is not facts or "doca" in todo:
        notices.append("detection of its devices is pending, so it is planned again once its drivers are loaded.")
    if lacks_nics:
        expected = _with_nics(expected, settings.rail_interfaces or ())
    variables = MachineVariables(
        containers=server.runs_containers,
        no_proxy=bypass,
        peer_memory=server.settings.peer_memory,
        rocm_packages=server.settings.rocm_packages,
    )
    todo = list(dict.fromkeys(todo))
    return MetalPlan(todo, variables, proxy_differs, docker_differs, lacks_nics, expected, notices, reasons)


def _server(cluster: Cluster, host: str, facts: Facts) -> Server:
    """With the defaults that follow from the host's services."""
    settings = cluster.hosts[host]
    if settings.peer_memory is None:
        # Drivers under which a release has answered correctly have shown that they suffice.
        proven = {pool_of(name) for name, state in facts["services"].items() if state["proven"]}
        over_mori = spanning_over_mori(cluster, host)
        settings = dataclasses.replace(settings, peer_memory=bool(over_mori) and proven.isdisjoint(over_mori))
    server = Server(settings, facts["host"], runs_containers(cluster, host))
    if settings.rocm_packages is None and server.gpus("amd"):
        settings = dataclasses.replace(settings, rocm_packages=_rocm_packages(cluster, host, server))
    return dataclasses.replace(server, settings=settings)


def spanning_over_mori(cluster: Cluster, host: str) -> list[str]:
    """The host's services whose experts or KV cache would, on AMD's GPUs, cross the rails through MoRI."""
    return [
        name
        for name, service in cluster.services_on(host).items()
        if (uses_mori(service.all2all) and len(cluster.service_hosts[name]) > (service.fixed_replicas or 1))
        or (role_of(name) and service.connector != "nixl")
    ]


def _rocm_packages(cluster: Cluster, host: str, server: Server) -> tuple[str, ...] | None:
    """Images have their own ROCm, so a node that came with a working driver gets none unless a setting asks."""
    services = cluster.services_on(host).values()
    if any(service.engine.venv for service in services):
        return None
    came_working = amd.keeps_driver(server) and "amdgpu" not in server.state["repositories"]
    if came_working and not (server.settings.rocm_version or server.settings.amdgpu_version):
        return ()
    return amd.packages_beside_images(server) if services else None


def _protect_services(facts: Facts, works: Mapping[str, MachineWork], *, may_reboot: bool) -> None:
    running = listing(sorted({pool_of(name) for name, state in facts["services"].items() if state["engine"]["active"]}))
    if not running or facts["maintenance"]:
        return
    fix = "`rackrail upgrade` does that one replica at a time."
    if any(works[role].packages and works[role].reboot for role in ("amdgpu", "doca", "nvidia")):
        raise fault(f"its driver would be replaced while it runs {running}", fix)
    if may_reboot:
        reasons = "; ".join(work.reboot for work in works.values() if work.reboot)
        raise fault(f"it would be rebooted while it runs {running}: {reasons}", fix)


def _as_expected(facts: Facts, server: Server, works: Mapping[str, MachineWork]) -> Facts:
    """With the GPUs known from the bus, a layout that cannot work is refused before any driver is built."""
    work = works["amdgpu" if server.gpus("amd") else "nvidia"]
    if not (work.module or work.reboot):
        return facts
    expected, model = facts.copy(), gpu_model(server.gpus())
    kind = named_gpu(model) if model else None
    memory = int(kind.memory_gib * GIB) if kind and kind.memory_gib else None
    expected["hardware"] = {**facts["hardware"], "driver": work.module["version"] if work.module else None}
    if not facts["hardware"]["gpus"]:
        expected["hardware"]["gpus"] = [
            {
                "vendor": gpu["kind"],
                "pci": gpu["pci"],
                "architecture": kind.architecture if kind else None,
                "memory_bytes": memory,
            }
            for gpu in server.gpus()
        ]
    return expected


def _with_nics(facts: Facts, names: tuple[str, ...]) -> Facts:
    """A NIC with no driver has no name yet, so assume that the names in the inventory will appear."""
    links = facts["network"]["links"]
    unseen = {name: _UNSEEN for name in names if name not in links}
    return {**facts, "network": {**facts["network"], "links": links | unseen}}
