"""What goes into a node's release folder. A service restarts exactly when its outline changes on one of its nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils.base import paths
from ...module_utils.base.names import service_of
from ...module_utils.base.system import digest
from ...module_utils.discovery import Facts
from ...module_utils.engine.screening import outline
from ...module_utils.firewall import nftables
from ...module_utils.service.verification import Probe
from ..base.flags import to_argv
from ..base.secrecy import is_plainly_secret, shown
from ..engines.vllm.workload import DEFAULT_UTILIZATION
from ..topology.nodes import Node
from .containers import bind_mount, container_options
from .node_group import Group, Port, ray_argv, ray_home_files
from .ray_cluster import RayGroup
from .release_secrets import release_secrets, secret_args
from .replica import Launch, environment, vllm_argv


def release_spec(group: Launch | RayGroup, host: str, facts: Facts) -> dict[str, Any]:
    spec = _engine_spec(group, host, facts) if isinstance(group, Launch) else _cluster_spec(group, host, facts)
    if names := secret_args(group, host, [*(spec["serve"] or ()), *(spec["ray"]["argv"] if spec["ray"] else ())]):
        spec["secret_args"] = names
    return spec | {"secret_env": digest(_secrets(group, host, spec))}


def release_outline(group: Launch | RayGroup, host: str, spec: Mapping[str, Any]) -> dict[str, Any]:
    """What discovery reports of a release that runs the same as `spec`, whichever values that release hides."""
    return outline(spec, _secrets(group, host, spec))


def _secrets(group: Group, host: str, spec: Mapping[str, Any]) -> dict[str, str]:
    settings = group.nodes[host].settings
    return release_secrets(spec, group.service, settings.engine_env, settings.ray_args)


def _engine_spec(launch: Launch, host: str, facts: Facts) -> dict[str, Any]:
    engine, model = launch.service.engine, facts["models"][launch.model_path]
    mounts = [bind_mount(path) for path in dict.fromkeys((launch.model_path, *engine.mounts))]
    mounts += [
        bind_mount(target, source=source)
        for target, source in model["linked_folders"].items()
        if target not in engine.mounts
    ]
    ray = {"argv": ray_argv(launch, host), **({"serve_llm": True} if launch.under_serve else {})}
    spec = _spec(launch, host, facts, environment(launch, host), launch.model_path, mounts, ray)
    return spec | {
        "serve": vllm_argv(launch, launch.ranks[launch.placement.hosts.index(host)]),
        "model": {"commit": model["commit"], "fingerprint": model["fingerprint"]},
        "gpu_memory": _gpu_memory(launch, launch.nodes[host], facts, launch.fit.case.workload.utilization),
    }


def _cluster_spec(group: RayGroup, host: str, facts: Facts) -> dict[str, Any]:
    """Neither its models nor its applications are part of it, so a change to them ends no job."""
    extra = (path for path in group.service.engine.mounts if path != group.storage)
    mounts = [bind_mount(group.storage, writable=True), *map(bind_mount, extra)]
    ray = {"argv": group.argv(host), "dashboard_port": group.port(Port.RAY_DASHBOARD)}
    spec = _spec(group, host, facts, group.environment(host), group.work_folder, mounts, ray)
    memory = _gpu_memory(group, group.nodes[host], facts, DEFAULT_UTILIZATION)
    return spec | {"serve": None, "model": None, "gpu_memory": memory}


def _spec(
    group: Group,
    name: str,
    facts: Facts,
    env: Mapping[str, str],
    folder: str,
    mounts: Sequence[str],
    ray: Mapping[str, Any],
) -> dict[str, Any]:
    """`folder` is that of the storage which it waits for."""
    host, engine = group.nodes[name], group.service.engine
    installed = facts["engines"][engine.name]
    spec: dict[str, Any] = {
        "env": shown(env),
        "engine": {"name": engine.name, "fingerprint": installed["fingerprint"] if installed else None},
        "address": host.address,
        # A processor is nobody's alone.
        "gpus": [] if host.gpu_vendor == "cpu" else group.placement.gpus[name],
        "watch_port": group.port(Port.WATCH),
        # RDMA connections do not survive a change to the links beneath them.
        "rails": [rail.record() for rail in host.rails],
        "group": {
            "service": service_of(group.name),
            "nodes": _addresses(group),
            "engine_port": group.port(Port.ENGINE),
            "rails": _paths_to_head(group, host),
        },
        "needs": [f"{folder}/.", *engine.mounts, *([f"{engine.venv}/bin/python"] if engine.venv else [])],
        "firewall": str(nftables.RULES_FILE),
        "home": group.home,
        "home_files": ray_home_files(env) if group.on_ray else {},
        "venv": engine.venv,
        "container": None,
        "ray": None,
    }
    mounts = [*mounts, bind_mount(group.home, writable=True)]
    if group.on_ray:
        spec["ray"] = {
            **ray,
            "head": [group.head_address, group.port(Port.RAY_HEAD)],
            "nodes": len(group.placement.hosts),
            "gpus": group.gpu_count,
            "folder": group.ray_folder,
        }
        mounts.append(bind_mount(group.ray_folder, writable=True))
        if group.ray_has_tokens:
            mounts.append(bind_mount(str(paths.secret_file(group.name, paths.RAY_TOKEN))))
    if engine.image:
        spec["container"] = {
            "name": f"rackrail-{group.name}",
            "image_id": installed["image_id"] if installed else None,
            "options": container_options(host, privileged=engine.privileged) + mounts,
        }
    return spec


def _addresses(group: Group) -> list[list[str]]:
    return [[host, str(group.nodes[host].address)] for host in group.placement.hosts]


def _paths_to_head(group: Group, node: Node) -> list[list[str]]:
    """Each NIC that the engine needs, its address, and the head's address to try from it."""
    head = group.nodes[group.placement.head]
    ways = {str(node.interface): [str(node.address), group.head_address]}
    if len(group.placement.hosts) > 1 or group.role:
        for rail in node.rails:
            # The head may be outside --limit, where an adopted rail is not known.
            same = (own for own in head.rails if own.address.network == rail.address.network and not rail.adopted)
            ways.setdefault(rail.interface, [str(rail.address.ip), str(next(same, rail).address.ip)])
    return [[interface, *ends] for interface, ends in ways.items()]


def _gpu_memory(group: Group, node: Node, facts: Facts, share: float) -> dict[str, Any] | None:
    """None for partitions, whose memory is counted only for the whole GPU."""
    addresses = [gpu["pci"] for gpu in facts["hardware"]["gpus"]]
    if node.gpu_vendor == "cpu" or len(set(addresses)) < len(addresses):
        return None
    own = [pci for number, pci in enumerate(addresses) if number in group.placement.gpus[node.name]]
    return {"vendor": node.gpu_vendor, "gpus": own, "share": share}


def probe_of(group: Launch | RayGroup) -> Probe:
    service = group.service
    env = {name: value for name, value in service.env.items() if not is_plainly_secret(name, str(value or ""))}
    probe: Probe = {
        "model": group.name,
        "edition": digest([service.engine.name, env]),
        "nodes": _addresses(group),
        "watch_port": group.port(Port.WATCH),
        "engine_port": group.port(Port.ENGINE),
        "ranks": 1,
        "checks": [],
        "start_timeout": service.start_timeout,
        "hang_timeout": service.hang_timeout,
        "drain_timeout": service.drain_timeout,
        "max_failed_starts": service.max_failed_starts,
    }
    if isinstance(group, RayGroup):
        probe["ray"] = {"dashboard_port": group.port(Port.RAY_DASHBOARD), "gpus": group.gpu_count}
        return probe
    described = [group.model_path, service.engine.name, to_argv(group.spelt.args), env, str(group.layout)]
    probe["model"], probe["edition"] = group.served_name, digest(described)
    probe["ranks"], probe["checks"] = group.layout.data, list(service.verify)
    if group.under_serve:
        probe["ready_path"] = "/v1/models"
    return probe


def engine_of(probe: Mapping[str, Any]) -> str:
    """The address and port to which a front door leads for this release."""
    return f"{probe['nodes'][0][1]}:{probe['engine_port']}"
