"""The `rackrail_` settings that can differ from host to host."""

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from typing import Any

from ..base import parsers
from ..base.addressing import DEFAULT_SUBNET
from ..base.argv import DERIVED, Flags, read_flags
from ..base.parsers import setting
from ..hardware.gpus import GpuKind, named_gpu
from .checks import CheckSettings
from .fabric import FabricSettings
from .machine import MetalSettings
from .service import engine_environment

_RAY_OWNED = dict.fromkeys(("head", "address", "port", "node-ip-address", "num-gpus", "temp-dir", "block"), DERIVED)


def read_ray_args(raw: Any) -> Flags:
    return read_flags(raw, _RAY_OWNED, {})


@dataclass(frozen=True)
class HostSettings(MetalSettings, CheckSettings, FabricSettings):
    node_index: int | None = setting(parsers.integer(1, 2**24))
    """The node's host number in every rail's subnet. Default: see below."""
    adopt: tuple[str, ...] = setting(parsers.list_of(parsers.text), ())
    """Hosts that a deployment may take from [another cluster](#a-clusters-identity), whose services leave them."""
    rail_interfaces: tuple[str, ...] | None = setting(parsers.list_of(parsers.interface))
    """The backend NICs, in rail order; `[]` for none. A NIC named here is reconfigured whatever it had. Default:
    [discovered](../guides/fabric.md#finding-the-rails)."""
    rail_subnet: tuple[IPv4Network, ...] = setting(parsers.list_of(parsers.subnet), (DEFAULT_SUBNET,))
    """The first rail's subnet; each next rail takes the next of that size. Or a list, one for each rail."""
    rail_mtu: int | None = setting(parsers.integer(576, 65520))
    """Leaves room for RoCE's headers around 4096 bytes. Default: 4200; 2044 on InfiniBand."""
    rail_revert_after: int = setting(parsers.integer(10, 3600), 120)
    """Seconds after which a node that the controller cannot reach undoes a change to its rails."""
    cluster_address: IPv4Address | None = setting(parsers.address)
    """The address by which engines find each other. Default: the first rail's unless it is routed, else the management
    NIC's."""
    cluster_interface: str | None = setting(parsers.interface)
    """Picks the address by its NIC. Default: the NIC with that address."""
    gpu_count: int | None = setting(parsers.integer(1, 1024))
    """For offline plans; a node that shows another number is refused. With `cpu`, the ranks on each node. Default:
    discovered."""
    gpu_memory: float | None = setting(parsers.number(1, 4096))
    """GiB of each GPU, for offline plans with a `rackrail_gpu_model` that is not in that list. Default: discovered,
    else the model's."""
    gpu_driver: str | None = setting(parsers.matching(r"\d+(\.\d+)*", "a driver's version", "575.57.08"))
    """The version of the `amdgpu` module or of NVIDIA's driver, for offline plans. Default: discovered."""
    hosts_file: bool = setting(parsers.boolean, True)
    """Put the nodes' names on their cluster addresses in `/etc/hosts`. False undoes it."""
    firewall: bool = setting(parsers.boolean, True)
    """Close the [internal ports](../guides/operations.md#ports), and open ufw or firewalld to members. Required with
    Ray before 2.52."""
    firewall_open_ports: tuple[int, ...] = setting(parsers.list_of(parsers.port), ())
    """Other programs' ports, within the closed ranges, that stay open."""
    storage_path: str = setting(parsers.absolute_path, "/srv/rackrail")
    """Models go in `models/ORG/NAME` under it, or `models/ORG/NAME@REVISION`."""
    storage_shared: bool | None = setting(parsers.boolean)
    """Whether the nodes see the same storage, so that one downloads for all. Default: true on a network file system."""
    copy_between_nodes: bool = setting(parsers.boolean, False)
    """Whether images and models are fetched once and [copied on](../guides/storage.md#without-shared-storage)."""
    nfs_source: str | None = setting(parsers.matching(r"[^\s/]+:/.*", "an NFS export", "nfs.example.com:/shared"))
    """The export to mount on `rackrail_storage_path`."""
    nfs_options: tuple[str, ...] | None = setting(
        parsers.list_of(parsers.matching(r"[\w.:=/@+-]+", "a mount option", "vers=4.2"))
    )
    """Replaces all mount options. A change takes effect when the share is next mounted. Default:
    `_netdev,nofail,x-systemd.automount,x-systemd.idle-timeout=600,vers=4.2`."""
    nfs_server: bool = setting(parsers.boolean, False)
    """Set for one host, which then exports the path in `rackrail_nfs_source`."""
    hub_token: str | None = setting(parsers.text, secret=True)
    """For gated and private models."""
    hub_env: Mapping[str, str | None] = setting(parsers.environment, {}, secret=True)
    """Variables for the download, such as `HF_ENDPOINT`, or the `AWS_` ones for
    [S3](../guides/storage.md#models-from-s3)."""
    engine_env: Mapping[str, str | None] = setting(engine_environment, {}, secret=True)
    """Variables for every engine on this host. They override a service's `env`."""
    ray_args: Flags = setting(read_ray_args, {})
    """More options for `ray start` on this host, such as `{object-store-memory: 8000000000}`."""
    credentials_path: str | None = setting(parsers.absolute_path)
    """Where the controller keeps its copy of each key. A second cluster gets a folder inside it. Default:
    `credentials/` in the inventory's folder."""
    depot: str | None = setting(parsers.text)
    """The folder from `rackrail gather`, on the controller: absolute, or from the inventory's folder. Unset, the nodes'
    copy of its software is removed."""
    recipes_path: str | None = setting(parsers.text)
    """A checkout of vLLM's catalogue, on the controller: absolute, or from the inventory's folder."""

    @property
    def gpu(self) -> GpuKind | None:
        return named_gpu(self.gpu_model, self.gpu_memory) if self.gpu_model else None
