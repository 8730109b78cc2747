"""What a depot must hold for a cluster, from its settings alone: the connected machine cannot reach the nodes."""

from collections.abc import Iterable, Iterator
from typing import TypedDict, TypeVar

from ...module_utils.base.system import digest
from ...module_utils.contracts.gateway import REQUIREMENTS
from ...module_utils.depot.debs import Order
from ...module_utils.depot.gathering import Software, Venv
from ...module_utils.door import router
from ...module_utils.hardware.pci import Function
from ...module_utils.models.intake import WeightSet
from ...module_utils.software.host_state import HostState
from ...module_utils.software.resolve import package
from ..base.problems import Problems, listing
from ..components.perftest import may_build_perftest, perftest_source
from ..hardware.baselines import named_baseline
from ..metal import amd, connectx, nvidia
from ..metal.docker import docker
from ..metal.plan import spanning_over_mori
from ..metal.work import Server
from ..serving.artifacts import venv_packages, venv_requirements
from ..serving.weight_sets import weights_in
from ..settings.cluster import Cluster
from ..settings.host import HostSettings
from ..settings.service import Service

T = TypeVar("T")


class HubModel(TypedDict):
    id: str
    revision: str | None
    folder: str
    weights: WeightSet


class Contents(TypedDict):
    """`tools` are the packages that the connected machine needs in order to gather the rest."""

    tools: list[str]
    software: Software
    images: list[str]
    models: list[HubModel]
    notices: list[str]


def contents(cluster: Cluster, connected: HostState, kernel: str | None) -> Contents:
    """The nodes are assumed to run the connected machine's OS, and its kernel unless another is named."""
    problems, has_apt = Problems(), connected["machine"]["system"]["manager"] == "apt"
    images, orders = _distinct(_images(cluster)), list[Order]()
    for image in (image for image in images if "@" in image):
        problems.add(f"{image} would lose its digest in a depot", "Name it by a tag. The depot keeps one build of it.")
    if has_apt:
        for host in cluster.hosts:
            with problems.collect(host=host):
                orders += _orders(cluster, host, connected, kernel or connected["machine"]["kernel"])
    problems.raise_any()

    built = [
        service
        for service in cluster.services.values()
        if service.engine.venv and (service.engine.version or service.package == "ray")
    ]
    venvs = [Venv(python="python3", requirements=[f"vllm-router=={router.VERSION}"]), *map(_venv, built)]
    venvs += [Venv(python="python3", requirements=REQUIREMENTS)] if cluster.gateway else []
    builders = (settings for settings in cluster.hosts.values() if may_build_perftest(cluster, settings))
    perftest = next((perftest_source(settings)["repository"] for settings in builders), None)
    tools = ["python3-venv", *(name for service in built for name in venv_packages(service.engine))]
    tools += [name for name, needed in {"apt-utils": has_apt, "skopeo": images, "git": perftest}.items() if needed]
    models = (
        HubModel(id=hub.model, revision=hub.revision, folder=folder_of(hub), weights=weights_in(cluster, path))
        for name in cluster.services
        for path, hub in cluster.models(name).items()
        if hub.from_hub
    )
    notices = [] if has_apt else ["System packages are gathered only for apt. These nodes need repositories."]
    if unknown := [host for host, settings in cluster.hosts.items() if not settings.gpu_model]:
        notices.append(f"No drivers are gathered for {listing(unknown)}: rackrail_gpu_model does not name their GPUs.")
    return {
        "tools": _distinct(tools),
        "software": Software(orders=_distinct(orders), venvs=_distinct(venvs), perftest=perftest),
        "images": images,
        "models": _distinct(models),
        "notices": notices,
    }


def folder_of(model: Service) -> str:
    """Within the depot, which is laid out as the nodes' storage is."""
    return model.model_path("").lstrip("/")


def _distinct(items: Iterable[T]) -> list[T]:
    return list({digest(item): item for item in items}.values())


def _venv(service: Service) -> Venv:
    return {"python": service.engine.python, "requirements": venv_requirements(service, [])}


def _images(cluster: Cluster) -> Iterator[str]:
    """Not those that the inventory loads from a file on the node."""
    yield from (
        service.engine.image
        for service in cluster.services.values()
        if service.engine.image and not service.engine.file
    )
    for host in cluster.hosts:
        yield from (image for needs in cluster.needs_of(host).values() for image in needs.images)


def _orders(cluster: Cluster, host: str, connected: HostState, kernel: str) -> list[Order]:
    settings = cluster.hosts[host]
    tools = {"apparmor": True, "mstflint": settings.nic_firmware, "pciutils": settings.disable_acs}
    names = [name for needs in cluster.needs_of(host).values() for name in needs.packages]
    names += (name for name, needed in tools.items() if needed)
    peer_memory = spanning_over_mori(cluster, host) if settings.peer_memory is None else settings.peer_memory
    with_doca = bool(settings.doca_version or (peer_memory and settings.gpu and settings.gpu.vendor == "amd"))
    server = Server(settings, _bare(connected, settings, kernel, with_doca=with_doca))
    works = (decide(server) for decide in (docker, amd.amdgpu, amd.rocm, connectx.doca, nvidia.nvidia))
    return [
        {"packages": [package(name) for name in sorted(set(names))], "repositories": []},
        *(Order(packages=work.packages, repositories=work.repositories) for work in works if work.packages),
    ]


def _bare(connected: HostState, settings: HostSettings, kernel: str, *, with_doca: bool) -> HostState:
    """A node that has the hardware which its settings name, and no driver."""
    devices = {connectx.CONNECTX_7: "nic"} if with_doca else {}
    if settings.gpu and settings.gpu.vendor != "cpu":
        devices[next(iter(named_baseline(settings.gpu.name).ids), "gpu")] = settings.gpu.vendor
        devices["switch"] = "nvswitch"
    functions = [
        Function(pci="", id=pci_id, kind=kind, driver=None, interfaces=[], rdma_device=None, firmware=None, psid=None)
        for pci_id, kind in devices.items()
    ]
    return {
        **connected,
        "machine": {**connected["machine"], "kernel": kernel, "functions": functions, "modules": {}, "rocm": None},
        "packages": {},
        "repositories": [],
        "programs": [],
        "builds": [],
        "on_disk": {},
        "offering": [],
        "may_load_builds": True,
        "docker_is_snap": False,
    }
