"""The NFS share: its export on the server, and its mount on every node."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from ipaddress import IPv4Address, IPv4Interface
from pathlib import PurePosixPath
from typing import TypedDict

from ...module_utils.discovery import Facts
from ...module_utils.service.releases import UNIT_TEMPLATE
from ...module_utils.storage import fstab, nfs_client, nfs_exports
from ...module_utils.storage.mounts import split_source
from ...module_utils.storage.nfs_client import Obstacle, Share
from ..base.problems import fault, listing, refusal
from ..rollout.states import running_on
from ..settings.cluster import Cluster, Needs
from ..topology.nodes import Node, ip_literal
from .api import Component, Context, Part, Work, on_each_host


class Export(TypedDict):
    path: str
    clients: list[str]


def _export(cluster: Cluster, nodes: Mapping[str, Node], node: Node, facts: Facts) -> Export | None:
    settings, path, clients = node.settings, "", []
    if settings.nfs_server:
        path = _exported_path(node)
        clients = _clients(cluster, nodes, node, nfs_exports.parse(facts["nfs_server"]["file"] or "").get(path, []))
    elif facts["nfs_server"]["file"]:
        _require_unused(nodes, node, list(nfs_exports.parse(facts["nfs_server"]["file"])))
    return {"path": path, "clients": clients} if nfs_exports.differs(path, clients, facts["nfs_server"]) else None


def _require_unused(nodes: Mapping[str, Node], server: Node, exported: Collection[str]) -> None:
    names = {server.name, server.hostname, *server.addresses}
    for node in (node for node in nodes.values() if node.facts and node.settings.nfs_source):
        host, path = split_source(node.settings.nfs_source or "")
        if host in names and path in exported and (running := running_on(node)):
            what = f"withdrawing {path} would take the storage from {listing(running)} on {node.name}"
            raise refusal(what, "Move the models to other storage first, or `rackrail stop`.", "rackrail_nfs_server")


def _exported_path(server: Node) -> str:
    source, storage = server.settings.nfs_source, PurePosixPath(server.settings.storage_path)
    example = f"{server.name}:{'/export' if storage.is_relative_to('/srv') else '/srv'}/shared"
    if not source:
        raise refusal("there is nothing to export", f"Set rackrail_nfs_source, as in {example}.", "rackrail_nfs_server")
    path = split_source(source)[1]
    # The server mounts the share as all others do, so that what it downloads has the same owner.
    if storage.is_relative_to(path) or PurePosixPath(path).is_relative_to(storage):
        what = f"the server would mount {path} on {storage}, and these are the same folder or one is inside the other"
        raise refusal(what, f"Export a folder of its own, as in {example}.", "rackrail_nfs_source")
    return path


def _clients(cluster: Cluster, nodes: Mapping[str, Node], server: Node, before: list[str]) -> list[str]:
    """Every address from which a member may come."""
    found = {address for node in nodes.values() for address in node.addresses}
    for node in nodes.values():
        if not node.facts:
            # Not all addresses of a node outside --limit are known, and it must not lose its share.
            found.update(before)
            continue
        target = ip_literal(split_source(node.settings.nfs_source or "")[0])
        network = node.facts["network"]
        for_ssh = (network["ssh_address"], cluster.ssh_hosts[node.name])
        for address in (IPv4Interface(text) for link in network["links"].values() for text in link["addresses"]):
            on_the_way = target and IPv4Address(target) in address.network
            if not address.is_loopback and (on_the_way or str(address.ip) in for_ssh):
                found.add(str(address.ip))
    if not server.settings.hosts_file:
        # Debian puts a host's own name on the loopback.
        found.add("127.0.0.1")
    return sorted(found)


def _mount(cluster: Cluster, nodes: Mapping[str, Node], node: Node, facts: Facts) -> Share | None:
    settings = node.settings
    if not settings.nfs_source:
        return None
    share: Share = {
        "source": settings.nfs_source,
        "path": settings.storage_path,
        "options": list(settings.nfs_options or nfs_client.DEFAULT_OPTIONS),
        "needed_by": [UNIT_TEMPLATE],
    }
    folder = facts["folders"][share["path"]]
    steps = nfs_client.steps_for(share, facts["mounts"][share["path"]], folder, facts["nfs_client"])
    if folder["silence"]:
        if not ((steps.mount and str(fstab.FILE) in steps.files) or _server_will_change(cluster, nodes, node)):
            raise fault(folder["silence"], nfs_client.server_fix(share["source"]))
        return share
    if any(steps):
        return share
    _require_one_share(nodes, node, folder["identity"])
    return None


def _server_will_change(cluster: Cluster, nodes: Mapping[str, Node], client: Node) -> bool:
    """A share that is silent now may answer once this run has mended its server, or the rails to it."""
    servers = [(node, node.facts) for node in nodes.values() if node.facts and node.settings.nfs_server]
    mended = (_export(cluster, nodes, node, facts) or node.lacks_rails for node, facts in servers)
    return client.lacks_rails or any(mended)


def _require_one_share(nodes: Mapping[str, Node], node: Node, identity: str | None) -> None:
    """The server's name may resolve to different servers on different nodes."""
    source, others = node.settings.nfs_source, []
    for other in nodes.values():
        if source and other.facts and other.settings.nfs_source == source:
            path = other.settings.storage_path
            mount, folder = other.facts["mounts"][path], other.facts["folders"][path]
            awaits_mark = folder["writable"] and not folder["marked"]
            settled = nfs_client.is_mounted(source, mount, folder) and not (folder["silence"] or awaits_mark)
            if settled and folder["identity"] != identity:
                others.append(other.name)
    if others:
        fix = f"Compare `getent hosts {split_source(source or '')[0]}` and `findmnt -t nfs,nfs4` on these nodes."
        raise fault(f"it does not see the same files under {source} as {listing(others)}", fix)


def _require_other_storage(cluster: Cluster, node: Node, facts: Facts) -> None:
    """Check the storage that Rackrail does not mount itself."""
    settings, folders = node.settings, facts["folders"]
    ours = folders[settings.storage_path]["silence"] if settings.nfs_source else None
    for folder in folders.values():
        if folder["silence"] not in (None, ours):
            raise fault(str(folder["silence"]), "Check that its server is up, and that this node reaches it.")
    writes = any(service.from_hub or service.engine.venv for service in cluster.services_on(node.name).values())
    on_root = facts["mounts"][settings.storage_path]["mount_point"] == "/"
    if writes and on_root and settings.storage_shared and not settings.nfs_source:
        fix = "Mount the shared storage there, set rackrail_nfs_source, or set rackrail_storage_shared: false."
        raise fault(f"{settings.storage_path} is on the root file system, so it is not shared", fix)


def _part(context: Context, decide: Callable[[Cluster, Mapping[str, Node], Node, Facts], object]) -> Part:
    def plan_host(node: Node, facts: Facts) -> Work:
        try:
            variables = decide(context.cluster, context.topology.nodes, node, facts)
        except Obstacle as obstacle:
            raise fault(obstacle.what, obstacle.fix) from obstacle
        return Work(variables is not None, variables)

    return on_each_host(context, plan_host)


def _checked_mount(cluster: Cluster, nodes: Mapping[str, Node], node: Node, facts: Facts) -> Share | None:
    share = _mount(cluster, nodes, node, facts)
    _require_other_storage(cluster, node, facts)
    return share


SERVER = Component(
    name="nfs_server",
    phase="storage",
    needs=lambda cluster, host, __: Needs(packages=["nfs-kernel-server"] if cluster.hosts[host].nfs_server else ()),
    plan=partial(_part, decide=_export),
)
CLIENT = Component(
    name="nfs",
    phase="storage",
    needs=lambda cluster, host, __: Needs(packages=["nfs-common"] if cluster.hosts[host].nfs_source else ()),
    plan=partial(_part, decide=_checked_mount),
)
