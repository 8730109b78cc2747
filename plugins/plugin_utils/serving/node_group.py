"""Nodes that start and stop together, as a replica of vLLM or a Ray cluster: their ports, Ray and environment."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

from ...module_utils.base import paths
from ...module_utils.base.names import role_of
from ...module_utils.contracts.door import SUPERVISOR_OFFSET
from ...module_utils.contracts.release import Probe, ReleaseSpec
from ...module_utils.discovery import Facts
from ...module_utils.engine.builds import Report
from ..base.argv import RAY_PREFIX, Flags, to_argv
from ..base.parsers import version_numbers
from ..settings.service import Service
from ..topology.nodes import Node
from ..topology.placement import Placement
from ..topology.ports import PORTS_PER_SERVICE
from .network_env import network_variables

RAY_TOKENS_SINCE = (2, 52)
_RAY_SERVICE_PORTS = (
    *("node-manager-port", "object-manager-port", "runtime-env-agent-port"),
    *("dashboard-agent-grpc-port", "dashboard-agent-listen-port", "metrics-export-port"),
)


class PortOffset(IntEnum):
    """Offsets into a group's block of internal ports."""

    ENGINE = 0
    SUPERVISOR = SUPERVISOR_OFFSET
    MASTER = 2
    DATA_PARALLEL = 3
    ALL_REDUCE = 4
    MORI_TEST = 5
    KV_DISCOVERY = 6
    RAY_HEAD = 10
    RAY_DASHBOARD = 11
    RAY_CLIENT = 12
    RAY_SERVICES = 20
    RAY_METRICS = RAY_SERVICES + _RAY_SERVICE_PORTS.index("metrics-export-port")
    RAY_WORKERS = 100
    # Only a pool has these, in place of Ray's higher ones.
    KV_HANDSHAKE = 400
    KV_NOTIFY = 700


@dataclass(frozen=True, kw_only=True)
class NodeGroup(ABC):
    """A replica of a pool has a `connector`, and the router's address for `discovery`."""

    name: str
    service: Service
    placement: Placement
    nodes: Mapping[str, Node]
    report: Report | None
    executor: str
    connector: str | None = None
    discovery: str | None = None

    @abstractmethod
    def environment(self, host: str) -> dict[str, str]: ...

    @abstractmethod
    def spec(self, host: str, facts: Facts) -> ReleaseSpec: ...

    @abstractmethod
    def probe(self) -> Probe: ...

    @property
    def model_roots(self) -> list[str]:
        """The files and folders whose content is part of a release."""
        return []

    @property
    def log_patterns(self) -> list[str]:
        return []

    @property
    def compared_settings(self) -> dict[str, str] | None:
        """By name, a digest of each setting that could change an answer. None if it gives no answers to prove."""
        return None

    @property
    def vocabulary(self) -> int | None:
        return None

    @property
    def routes(self) -> list[str] | None:
        """The routes that its front door passes. None for the inference API."""
        return None

    @property
    def folders(self) -> list[str]:
        """The folders that must be made before it starts."""
        return []

    @property
    def first_supervisors_fault(self) -> str | None:
        """What a supervisor of revision 1 would get wrong for this group, which is a reason to restart it."""
        return None

    @property
    def addresses(self) -> list[list[str]]:
        return [[host, str(self.nodes[host].address)] for host in self.placement.hosts]

    @property
    def role(self) -> str | None:
        return role_of(self.name)

    @property
    def on_ray(self) -> bool:
        return self.executor != "native"

    @property
    def ray_version(self) -> str | None:
        return self.report["ray"] if self.report else self.service.engine.ray_version

    @property
    def ray_has_tokens(self) -> bool:
        return self.on_ray and (self.ray_version is None or version_numbers(self.ray_version) >= RAY_TOKENS_SINCE)

    @property
    def head_address(self) -> str:
        return str(self.nodes[self.placement.head].address)

    @property
    def gpu_count(self) -> int:
        return sum(map(len, self.placement.gpus.values()))

    @property
    def home(self) -> str:
        return str(paths.CACHES / self.name)

    @property
    def ray_folder(self) -> str:
        # Named after the ports, not the service: Ray's socket paths must stay under 108 bytes.
        return str(paths.RAY_LOGS / f"ray{self.placement.first_port}")

    def port(self, offset: int) -> int:
        return self.placement.first_port + offset


def ray_argv(group: NodeGroup, host: str, fixed: Flags | None = None) -> list[str]:
    """`fixed` are the head's options that rackrail_ray_args cannot change."""
    node, is_head = group.nodes[host], host == group.placement.head
    if is_head:
        role: Flags = {
            "head": True,
            "port": group.port(PortOffset.RAY_HEAD),
            "temp-dir": group.ray_folder,
            "include-dashboard": "false",
            "dashboard-port": group.port(PortOffset.RAY_DASHBOARD),
            "ray-client-server-port": group.port(PortOffset.RAY_CLIENT),
        }
    else:
        role = {"address": f"{group.head_address}:{group.port(PortOffset.RAY_HEAD)}"}
    planned = {
        **role,
        "node-ip-address": node.address,
        "num-gpus": len(group.placement.gpus[host]),
        **{name: group.port(PortOffset.RAY_SERVICES + number) for number, name in enumerate(_RAY_SERVICE_PORTS)},
        "min-worker-port": group.port(PortOffset.RAY_WORKERS),
        "max-worker-port": group.port((PortOffset.KV_HANDSHAKE if group.role else PORTS_PER_SERVICE) - 1),
        "disable-usage-stats": True,
        "block": True,
    }
    # Ray's switches have no negative form, and its one option that takes a boolean takes it as a word.
    given = {
        name: str(value).lower() if name == "include-dashboard" else value
        for name, value in node.settings.ray_args.items()
    }
    options = {**planned, **given, **(fixed if fixed and is_head else {})}
    options = {name: value for name, value in options.items() if value is not False}
    return ["ray", "start", *to_argv(options, hide_as=RAY_PREFIX)]


def group_environment(
    group: NodeGroup, host: str, added: Mapping[str, str | None], *, with_mori: bool = False
) -> dict[str, str]:
    """The host's rackrail_engine_env overrides `added`, which overrides what every group has."""
    node = group.nodes[host]
    env: dict[str, str | None] = {
        **network_variables(node, with_mori=with_mori, with_mori_io=group.connector == "moriio"),
        # Compile caches on shared storage break a multi-node start, so all of them go to a local home.
        "HOME": group.home,
        "VLLM_CACHE_ROOT": f"{group.home}/.cache/vllm",
        "TRITON_CACHE_DIR": f"{group.home}/.cache/triton",
        "TORCHINDUCTOR_CACHE_DIR": f"{group.home}/.cache/torchinductor",
        "VLLM_NO_USAGE_STATS": "1",
        "PYTHONUNBUFFERED": "1",
        "VLLM_ENGINE_READY_TIMEOUT_S": str(group.service.start_timeout),
    }
    gpus = group.placement.gpus[host]
    if node.gpu_vendor in ("amd", "nvidia") and len(gpus) != node.gpu_count:
        env["HIP_VISIBLE_DEVICES" if node.gpu_vendor == "amd" else "CUDA_VISIBLE_DEVICES"] = ",".join(map(str, gpus))
    if group.on_ray:
        env |= {
            "RAY_ADDRESS": f"{group.head_address}:{group.port(PortOffset.RAY_HEAD)}",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ROTATION_MAX_BYTES": str(32 * 2**20),
            "RAY_ROTATION_BACKUP_COUNT": "2",
            "VLLM_CONFIG_ROOT": f"{group.home}/.config/vllm",
        }
    if group.ray_has_tokens:
        env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(paths.secret_file(group.name, paths.RAY_TOKEN))}
    env |= {**added, **node.settings.engine_env}
    return {name: value for name, value in env.items() if value is not None}


def ray_home_files(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        # vLLM would lay the head's values over the workers' own addresses, NICs and HCAs.
        ".config/vllm/ray_non_carry_over_env_vars.json": json.dumps(sorted(variables)),
        # Without this file Ray's head looks up cloud metadata addresses, even with usage statistics off.
        "ray_bootstrap_config.yaml": "{}\n",
    }
