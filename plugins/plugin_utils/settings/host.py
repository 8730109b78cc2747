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
    """The host number of the node's address in every rail's subnet. Default: the node's current index, or the lowest
    free one from 2."""
    adopt: tuple[str, ...] = setting(parsers.list_of(parsers.text), ())
    """Hosts that a deployment may take over from [another cluster](#a-clusters-identity). That cluster's services are
    removed from them."""
    rail_interfaces: tuple[str, ...] | None = setting(parsers.list_of(parsers.interface))
    """The backend NICs in rail order, or `[]` for none. A NIC listed here is reconfigured even if it already has a
    configuration. Default: [discovered](../guides/fabric.md#finding-the-rails)."""
    rail_subnet: tuple[IPv4Network, ...] = setting(parsers.list_of(parsers.subnet), (DEFAULT_SUBNET,))
    """The first rail's subnet; the other rails get the following subnets of the same size. You can also list one subnet
    for each rail."""
    rail_mtu: int | None = setting(parsers.integer(576, 65520))
    """The MTU of the rail NICs. 4200 fits a 4096-byte payload plus RoCE's headers. Default: 4200; 2044 on
    InfiniBand."""
    rail_revert_after: int = setting(parsers.integer(10, 3600), 120)
    """If the controller cannot reach a node for this many seconds after a change to its rails, the node reverts the
    change."""
    cluster_address: IPv4Address | None = setting(parsers.address)
    """The address that engines on other nodes use to reach this node. Default: the first rail's address, or the
    management NIC's if that rail is routed."""
    cluster_interface: str | None = setting(parsers.interface)
    """The NIC whose address is used as the cluster address. Default: the NIC that has the cluster address."""
    gpu_count: int | None = setting(parsers.integer(1, 1024))
    """The number of GPUs for offline plans, or with `rackrail_gpu_model: cpu` the number of ranks on each node. A node
    that reports a different number is rejected. Default: discovered."""
    gpu_memory: float | None = setting(parsers.number(1, 4096))
    """The memory of each GPU in GiB, for offline plans with a `rackrail_gpu_model` that is not listed above. Default:
    discovered, or known from the GPU model."""
    gpu_driver: str | None = setting(parsers.matching(r"\d+(\.\d+)*", "a driver's version", "575.57.08"))
    """The version of the `amdgpu` module or of NVIDIA's driver, for offline plans. Default: discovered."""
    hosts_file: bool = setting(parsers.boolean, True)
    """Map the nodes' names to their cluster addresses in `/etc/hosts`. `false` removes those entries."""
    firewall: bool = setting(parsers.boolean, True)
    """Close the [internal ports](../reference/ports.md) to hosts outside the cluster, and open ufw or firewalld
    to the cluster's nodes. Required with Ray before 2.52."""
    firewall_open_ports: tuple[int, ...] = setting(parsers.list_of(parsers.port), ())
    """Ports within the closed ranges to leave open for other programs."""
    storage_path: str = setting(parsers.absolute_path, "/srv/rackrail")
    """The storage folder on the nodes. Models are stored under it, in `models/ORG/NAME` or
    `models/ORG/NAME@REVISION`."""
    storage_shared: bool | None = setting(parsers.boolean)
    """Whether the nodes share the storage folder, so that only one of them has to download a model. Default: true on a
    network file system."""
    copy_between_nodes: bool = setting(parsers.boolean, False)
    """Download each image and model once, and [copy it to the other
    nodes](../guides/storage.md#without-shared-storage)."""
    nfs_source: str | None = setting(parsers.matching(r"[^\s/]+:/.*", "an NFS export", "nfs.example.com:/shared"))
    """The NFS export to mount on `rackrail_storage_path`."""
    nfs_options: tuple[str, ...] | None = setting(
        parsers.list_of(parsers.matching(r"[\w.:=/@+-]+", "a mount option", "vers=4.2"))
    )
    """The NFS mount options, which replace all of the defaults. A change takes effect when the share is next mounted.
    Default: `_netdev,nofail,x-systemd.automount,x-systemd.idle-timeout=600,vers=4.2`."""
    nfs_server: bool = setting(parsers.boolean, False)
    """Set this on one host to make it the NFS server. It exports the path in `rackrail_nfs_source`."""
    hub_token: str | None = setting(parsers.text, secret=True)
    """A Hugging Face token, for gated and private models."""
    hub_env: Mapping[str, str | None] = setting(parsers.environment, {}, secret=True)
    """Environment variables for model downloads, such as `HF_ENDPOINT`, or the `AWS_` variables for
    [S3](../guides/storage.md#models-from-s3)."""
    engine_env: Mapping[str, str | None] = setting(engine_environment, {}, secret=True)
    """Environment variables for every engine on this host. They override a service's `env`."""
    ray_args: Flags = setting(read_ray_args, {})
    """Extra options for `ray start` on this host, such as `{object-store-memory: 8000000000}`."""
    credentials_path: str | None = setting(parsers.absolute_path)
    """The folder in which the controller keeps its copy of each key. A second cluster that uses the same folder gets a
    subfolder. Default: `credentials/` in the inventory's folder."""
    depot: str | None = setting(parsers.text)
    """The folder that `rackrail gather` made, as a path on the controller (absolute, or relative to the inventory's
    folder). If you unset it, the nodes' copy of the depot's software is removed."""
    recipes_path: str | None = setting(parsers.text)
    """A checkout of vLLM's recipe catalogue, as a path on the controller (absolute, or relative to the inventory's
    folder)."""

    @property
    def gpu(self) -> GpuKind | None:
        return named_gpu(self.gpu_model, self.gpu_memory) if self.gpu_model else None
