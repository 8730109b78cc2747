"""What goes into a node's release folder. A service restarts exactly when its outline changes on one of its nodes."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ...module_utils.base import paths
from ...module_utils.base.names import service_of
from ...module_utils.base.system import digest
from ...module_utils.contracts.release import GpuMemory, ModelVersion, Outline, Probe, RaySpec, ReleaseSpec
from ...module_utils.discovery import Facts
from ...module_utils.engine.launcher import PLACEHOLDER
from ...module_utils.engine.screening import hidden_names, outline
from ...module_utils.firewall import nftables
from ..base.argv import RAY_PREFIX, VLLM_PREFIX, Flags, named_values
from ..base.secrecy import is_plainly_secret, shown
from ..settings.service import Service
from ..topology.nodes import Node
from .containers import bind_mount, container_options
from .node_group import NodeGroup, PortOffset, ray_home_files


def release_spec(
    group: NodeGroup,
    host: str,
    facts: Facts,
    *,
    folder: str,
    mounts: Sequence[str],
    ray: RaySpec | None,
    memory_fraction: float,
    serve: list[str] | None = None,
    model: ModelVersion | None = None,
) -> ReleaseSpec:
    """`folder` is on the storage that the node must wait for before it starts the engine."""
    node, engine, env = group.nodes[host], group.service.engine, group.environment(host)
    installed = facts["engines"][engine.name]
    spec: ReleaseSpec = {
        "serve": serve,
        "model": model,
        "ray": ray,
        "env": shown(env),
        "engine": {"name": engine.name, "fingerprint": installed["fingerprint"] if installed else None},
        "address": str(node.address),
        # Replicas can share a processor, so none of them claims it.
        "gpus": [] if node.gpu_vendor == "cpu" else group.placement.gpus[host],
        "gpu_memory": _gpu_memory(group, node, facts, memory_fraction),
        "watch_port": group.port(PortOffset.SUPERVISOR),
        # RDMA connections do not survive a change to the links beneath them.
        "rails": [rail.record() for rail in node.rails],
        "group": {
            "service": service_of(group.name),
            "nodes": group.addresses,
            "engine_port": group.port(PortOffset.ENGINE),
            "rails": _paths_to_head(group, node),
        },
        "needs": [f"{folder}/.", *engine.mounts, *([f"{engine.venv}/bin/python"] if engine.venv else [])],
        "firewall": str(nftables.RULES_FILE),
        "home": group.home,
        "home_files": ray_home_files(env) if group.on_ray else {},
        "venv": engine.venv,
        "container": None,
    }
    if engine.image:
        spec["container"] = {
            "name": f"rackrail-{group.name}",
            "image_id": installed["image_id"] if installed else None,
            "options": [*container_options(node, privileged=engine.privileged), *mounts, *_state_mounts(group)],
        }
    if names := secret_args(group, host, [*(serve or ()), *(ray["argv"] if ray else ())]):
        spec["secret_args"] = names
    spec["secret_env"] = digest(_secrets(group, host, spec))
    return spec


def ray_spec(group: NodeGroup, argv: list[str]) -> RaySpec:
    return {
        "argv": argv,
        "head": [group.head_address, group.port(PortOffset.RAY_HEAD)],
        "nodes": len(group.placement.hosts),
        "gpus": group.gpu_count,
        "folder": group.ray_folder,
    }


def release_outline(group: NodeGroup, host: str, spec: ReleaseSpec) -> Outline:
    """What discovery reports of a release that runs the same as `spec`, whichever values that release hides."""
    return outline(spec, _secrets(group, host, spec))


def _secrets(group: NodeGroup, host: str, spec: ReleaseSpec) -> dict[str, str]:
    settings = group.nodes[host].settings
    return release_secrets(hidden_names(spec), group.service, settings.engine_env, settings.ray_args)


def _state_mounts(group: NodeGroup) -> Iterator[str]:
    yield bind_mount(group.home, writable=True)
    if group.on_ray:
        yield bind_mount(group.ray_folder, writable=True)
    if group.ray_has_tokens:
        yield bind_mount(str(paths.secret_file(group.name, paths.RAY_TOKEN)))


def _paths_to_head(group: NodeGroup, node: Node) -> list[list[str]]:
    """Each NIC that the engine needs, its address, and the head's address to try from it."""
    head = group.nodes[group.placement.head]
    ways = {str(node.interface): [str(node.address), group.head_address]}
    if len(group.placement.hosts) > 1 or group.role:
        for rail in node.rails:
            # The head may be outside --limit, where an adopted rail is not known.
            same = (other for other in head.rails if other.address.network == rail.address.network and not rail.adopted)
            ways.setdefault(rail.interface, [str(rail.address.ip), str(next(same, rail).address.ip)])
    return [[interface, *ends] for interface, ends in ways.items()]


def _gpu_memory(group: NodeGroup, node: Node, facts: Facts, fraction: float) -> GpuMemory | None:
    """None for partitions, whose memory is counted only for the whole GPU."""
    addresses = [gpu["pci"] for gpu in facts["hardware"]["gpus"]]
    if node.gpu_vendor == "cpu" or len(set(addresses)) < len(addresses):
        return None
    gpus = [pci for number, pci in enumerate(addresses) if number in group.placement.gpus[node.name]]
    return {"vendor": node.gpu_vendor, "gpus": gpus, "share": fraction}


def plain_variables(service: Service) -> dict[str, str | None]:
    """The variables that may go into the config hash. Secrets may not: a weak one could be guessed from the hash."""
    return {name: value for name, value in service.env.items() if not is_plainly_secret(name, str(value or ""))}


def probe_of(group: NodeGroup, model: str, hashed_settings: Sequence[object]) -> Probe:
    service = group.service
    return {
        "model": model,
        "edition": digest(hashed_settings),
        "nodes": group.addresses,
        "watch_port": group.port(PortOffset.SUPERVISOR),
        "engine_port": group.port(PortOffset.ENGINE),
        "ranks": 1,
        "checks": [],
        "start_timeout": service.start_timeout,
        "hang_timeout": service.hang_timeout,
        "drain_timeout": service.drain_timeout,
        "max_failed_starts": service.max_failed_starts,
    }


def release_secrets(
    names: Collection[str], service: Service, host_env: Mapping[str, str | None], ray_args: Flags
) -> dict[str, str]:
    """The values that a spec leaves out, found again in the settings. They reach the node apart from the plan.

    The `names` come from the spec, since a filter's input no longer shows which values came from a vault.
    """
    if not names:
        return {}
    given = {**service.env, **host_env, **_flag_values(service, ray_args)}
    return {name: str(given[name]) for name in names}


def secret_args(group: NodeGroup, host: str, words: Iterable[str]) -> list[str]:
    """The names of the placeholders in a node's commands. A user's text that only looks like one stays text."""
    names = dict.fromkeys(name for word in words for name in PLACEHOLDER.findall(word))
    given = _flag_values(group.service, group.nodes[host].settings.ray_args) if names else {}
    return [name for name in names if name in given]


def _flag_values(service: Service, ray_args: Flags) -> dict[str, str]:
    return named_values(service.args, VLLM_PREFIX) | named_values(ray_args, RAY_PREFIX)
