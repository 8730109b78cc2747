"""A bundle of nodes' facts: their hardware and system, without names, secrets or what Rackrail has put there.

It lets someone who cannot reach the nodes plan for them.
"""

import json
import re
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from ipaddress import IPv4Address, IPv4Interface
from pathlib import Path
from typing import Any, TypedDict, cast

from ...module_utils.base.system import digest
from ...module_utils.contracts.roster import blank_state
from ...module_utils.discovery import Facts
from ...module_utils.engine.builds import Docker
from ...module_utils.hardware import rdma
from ...module_utils.hardware.gpus import Hardware
from ...module_utils.hardware.health import Health
from ...module_utils.models.hashes import unread_content
from ...module_utils.models.integrity import unread_model
from ...module_utils.network.links import Network
from ...module_utils.service import releases
from ...module_utils.software.host_state import HostState
from ...module_utils.storage import fstab
from ...module_utils.storage.folders import unread_folder
from ...module_utils.storage.mounts import Mount
from ..base.addressing import natural_order
from ..base.problems import refusal
from ..settings.cluster import Cluster
from .watch_list import watch_list

FORMAT = 1
_ADDRESS = re.compile(r'(?<=")\d+\.\d+\.\d+\.\d+(?:/\d+)?(?=")')
_NAMED_AFTER_A_MAC = re.compile(r"\b(enx|wlx|ibx)[0-9a-f]{12,}\b")
_HARDWARE_ARGUMENT = re.compile(r"(\w+_)?iommu\b|pci|numa|modprobe\.|amdgpu\.|nvidia|nouveau|mlx5|\w*hugepage")
_MAKE_ONE = "`rackrail check --bundle FILE` writes one."


class BundledNode(TypedDict):
    host: HostState
    health: Health
    network: Network
    network_manager: str | None
    hardware: Hardware
    gpu_paths: dict[str, list[str]]
    rdma: dict[str, rdma.Device]
    perftest_runtimes: list[str]
    docker: Docker


def bundle_text(facts: Mapping[str, Facts]) -> str:
    """The nodes are in the natural order of their names."""
    networks: dict[int, int] = {}

    def without_owner(address: IPv4Interface) -> IPv4Interface:
        """A public address moves into 100.64.0.0/10. Those that shared a subnet still do."""
        if not address.ip.is_global:
            return address
        number = networks.setdefault(int(address.ip) >> 16, len(networks)) % 64
        moved = int(IPv4Address("100.64.0.0")) + (number << 16) + (int(address.ip) & 0xFFFF)
        return IPv4Interface((moved, max(address.network.prefixlen, 16)))

    nodes = [_bundled(facts[host]) for host in sorted(facts, key=natural_order)]
    for node in nodes:
        node["network"] = _readdressed(node["network"], without_owner)
    text = json.dumps({"format": FORMAT, "nodes": nodes}, indent=1)
    names = list(dict.fromkeys(found[0] for found in _NAMED_AFTER_A_MAC.finditer(text)))
    return _NAMED_AFTER_A_MAC.sub(lambda found: f"{found[1]}{names.index(found[0]):012x}", text) + "\n"


def _readdressed(network: Network, change: Callable[[IPv4Interface], IPv4Interface]) -> Network:
    def changed(found: re.Match[str]) -> str:
        address = change(IPv4Interface(found[0]))
        return str(address if "/" in found[0] else address.ip)

    return cast("Network", json.loads(_ADDRESS.sub(changed, json.dumps(network))))


def _bundled(facts: Facts) -> BundledNode:
    host, health, daemon = facts["host"], facts["health"], facts["host"]["docker"]
    boot, network = host["boot"], facts["network"]
    ssh_address = None if ":" in (network["ssh_address"] or "") else network["ssh_address"]
    private = {
        "machine": {
            **host["machine"],
            "kernel_arguments": list(filter(_HARDWARE_ARGUMENT.match, host["machine"]["kernel_arguments"])),
            "boot_id": "",
        },
        "boot": {**boot, "arguments": list(filter(_HARDWARE_ARGUMENT.match, boot["arguments"])), "files": {}},
        "holds": {"held": host["holds"]["ours"], "ours": host["holds"]["ours"]},
        "docker": daemon and {**daemon, "containers": 0, "proxy_stamp": None, "data_roots": {}},
        "room_for_images": {**host["room_for_images"], "folder": "/var/lib"},
        "login": None,
        "gpu_groups": {group: [] for group in host["gpu_groups"]},
        "proxy": {},
    }
    events = health["kernel_log"]
    return {
        "host": cast("HostState", {**host, **private}),
        # A line of the kernel's log can name a user's program.
        "health": {**health, "kernel_log": events and [{**event, "line": ""} for event in events]},
        "network": {**network, "ssh_address": ssh_address, "listening_ports": network["ssh_ports"]},
        "network_manager": facts["rail_files"]["manager"],
        "hardware": facts["hardware"],
        "gpu_paths": facts["gpu_paths"],
        "rdma": facts["rdma"],
        "perftest_runtimes": facts["perftest"]["runtimes"],
        "docker": facts["docker"],
    }


def read_bundle(content: bytes, name: str) -> list[BundledNode]:
    try:
        bundle = json.loads(content)
        version, nodes = bundle["format"], bundle["nodes"]
        is_newer = version > FORMAT
    except (ValueError, LookupError, TypeError, RecursionError):
        raise refusal(f"{name} is not a bundle of facts", _MAKE_ONE) from None
    if is_newer:
        raise refusal(f"{name} has format {version}, from a newer Rackrail", "Upgrade Rackrail.")
    if wrong := next(_misfits(nodes, list[BundledNode], "nodes"), None if nodes else "nodes"):
        raise refusal(f"{name} is damaged at {wrong}", _MAKE_ONE)
    return cast("list[BundledNode]", nodes)


def _misfits(value: Any, kind: Any, place: str) -> Iterator[str]:
    """The places at which a value lacks its declared type."""
    origin, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
    plain: Any = dict if typing.is_typeddict(kind) else (int, float) if kind is float else origin
    if origin in (typing.Union, types.UnionType):
        yield from _misfits(value, parts[0], place) if value is not None else ()
    elif not isinstance(value, plain):
        yield place
    elif typing.is_typeddict(kind):
        for key, of_key in typing.get_type_hints(kind).items():
            if key in value:
                yield from _misfits(value[key], of_key, f"{place}.{key}")
            elif key in kind.__required_keys__:
                yield f"{place}.{key}"
    elif parts:
        for at, item in value.items() if origin is dict else enumerate(value):
            yield from _misfits(item, parts[-1], f"{place}.{at}")


def facts_from(nodes: list[BundledNode], cluster: Cluster) -> dict[str, Facts]:
    """The inventory's hosts as those nodes, before a first deployment. Hosts beyond them are copies of the last."""
    facts = {}
    for number, host in enumerate(sorted(cluster.hosts, key=natural_order)):
        node, beyond = nodes[min(number, len(nodes) - 1)], max(number + 1 - len(nodes), 0)
        facts[host] = _undeployed({**node, "network": _shifted(node["network"], beyond)}, cluster, host)
    return facts


def _shifted(network: Network, by: int) -> Network:
    """With the node's own addresses raised, so that a copy has its own."""
    mine = {IPv4Interface(address).ip for link in network["links"].values() for address in link["addresses"]}

    def shift(address: IPv4Interface) -> IPv4Interface:
        return IPv4Interface((int(address.ip) + by, address.network.prefixlen)) if address.ip in mine else address

    return _readdressed(network, shift)


def _undeployed(node: BundledNode, cluster: Cluster, host: str) -> Facts:
    watched, settings = watch_list(cluster, host), cluster.hosts[host]
    folders = [*watched["folders"], *watched["venvs"]]
    local = Mount(mount_point="/", source="a local disk", networked=False)
    # A bundle has no mounts, so storage is taken to be shared where the inventory says that it is.
    share = Mount(mount_point=settings.storage_path, source="the shared storage", networked=True)
    shared = [path for path in folders if settings.storage_shared and Path(path).is_relative_to(settings.storage_path)]
    return {
        "hostname": host,
        "host": node["host"],
        "health": node["health"],
        "network": node["network"],
        "hardware": node["hardware"],
        "gpu_paths": node["gpu_paths"],
        "rdma": node["rdma"],
        "docker": node["docker"],
        "rail_files": {"manager": node["network_manager"], "files": {}},
        "perftest": {"runtimes": node["perftest_runtimes"], "programs": []},
        "spare_addresses": {},
        "roce": {"sysctl_file": None, "sysctls": {}, "unit": None, "unit_runs": False, "lossless": {}, "tos": {}},
        "files": dict.fromkeys((str(releases.UNIT_FILE), *watched["files"])),
        "hosts_files": {"/etc/hosts": ""},
        "firewall_rules": None,
        "firewall_kept": False,
        "site_firewalls": {},
        "mounts": {path: share if path in shared else local for path in folders},
        "folders": {
            path: {**unread_folder(path), "identity": digest(path) if path in shared else None} for path in folders
        },
        "nfs_client": {"files": {str(fstab.FILE): ""}, "mount_units": []},
        "nfs_server": {"file": None, "active": {}, "others": {}, "running": False},
        "engines": dict.fromkeys((*watched["images"], *watched["venvs"])),
        "models": {path: unread_model() for path in watched["models"]},
        "contents": {path: unread_content() for path in (*watched["models"], *watched["named"])},
        "membership": None,
        "services": {},
        "settings": {},
        "doors": {},
        "authority": None,
        "watchdog_is_current": False,
        "roster": blank_state(),
        "faults": [],
        "needs_a_spare": False,
        "is_being_upgraded": False,
        "maintenance": False,
        "maintenance_record": None,
        "depot": None,
        "gateway": None,
        "webui": None,
        "monitoring": {},
    }
