"""Wanted against actual, for the shared storage."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from ipaddress import IPv4Address, IPv4Interface
from pathlib import PurePosixPath
from typing import Any

from ...module_utils.discovery import Facts
from ...module_utils.service.releases import UNIT_TEMPLATE
from ...module_utils.storage import fstab, nfs_client, nfs_exports
from ...module_utils.storage.mounts import split_source
from ...module_utils.storage.nfs_client import Obstacle, Share
from ..base.problems import fault, listing, refusal
from ..rollout.turns import is_running
from ..settings.cluster import Cluster
from ..topology.nodes import Node, ip_literal
from .packages import rails_differ


def storage_work(cluster: Cluster, nodes: Mapping[str, Node], node: Node, facts: Facts) -> dict[str, dict[str, Any]]:
    """The variables of each storage role that has work on the node."""
    try:
        work = {"nfs_server": _export(cluster, nodes, node, facts), "nfs": _mount(cluster, nodes, node, facts)}
    except Obstacle as obstacle:
        raise fault(obstacle.what, obstacle.fix) from obstacle
    _require_other_storage(cluster, node, facts)
    return {role: dict(variables) for role, variables in work.items() if variables}


def _export(cluster: Cluster, nodes: Mapping[str, Node], node: Node, facts: Facts) -> dict[str, Any] | None:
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
        if host in names and path in exported and (running := _running_on(node)):
            what = f"withdrawing {path} would take the storage from {listing(running)} on {node.name}"
            raise refusal(what, "Move the models to other storage first, or `rackrail stop`.", "rackrail_nfs_server")


def require_reachable_share(nodes: Mapping[str, Node], leaving: Collection[str]) -> None:
    """A mount keeps the addresses with which it was made, so it hangs once one of them is `leaving` the rails."""
    subnets = {IPv4Interface(address).network for address in leaving}
    servers = [node.facts["network"]["links"] for node in nodes.values() if node.facts and node.settings.nfs_server]
    has_moving_server = any(own in leaving for links in servers for link in links.values() for own in link["addresses"])
    for node in (node for node in nodes.values() if node.settings.nfs_source and _running_on(node)):
        literal = ip_literal(split_source(node.settings.nfs_source or "")[0])
        if any(IPv4Address(literal) in subnet for subnet in subnets) if literal else has_moving_server:
            what = f"new addresses on the rails would cut {listing(_running_on(node))} off from the share"
            raise refusal(what, f"Run `rackrail stop`, and unmount {node.settings.storage_path} on the nodes first.")


def _running_on(node: Node) -> list[str]:
    return [name for name, state in (node.facts["services"] if node.facts else {}).items() if is_running(state)]


def _exported_path(server: Node) -> str:
    source, storage = server.settings.nfs_source, PurePosixPath(server.settings.storage_path)
    example = f"{server.name}:{'/export' if storage.is_relative_to('/srv') else '/srv'}/shared"
    if not source:
        raise refusal("there is nothing to export", f"Set rackrail_nfs_source, as in {example}.", "rackrail_nfs_server")
    path = split_source(source)[1]
    # The server mounts the share as all others do, so that what it downloads has the same owner.
    if storage.is_relative_to(path) or PurePosixPath(path).is_relative_to(storage):
        what = f"the server would mount {path} on {storage}, and one of them is or holds the other"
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
        for own in (IPv4Interface(own) for link in network["links"].values() for own in link["addresses"]):
            on_the_way = target and IPv4Address(target) in own.network
            if not own.is_loopback and (on_the_way or str(own.ip) in for_ssh):
                found.add(str(own.ip))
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
    mended = (_export(cluster, nodes, node, facts) or _lacks_rails(node) for node, facts in servers)
    return _lacks_rails(client) or any(mended)


def _lacks_rails(node: Node) -> bool:
    return bool(node.facts and rails_differ(node.facts, [rail.record() for rail in node.rails if not rail.adopted]))


def _require_one_share(nodes: Mapping[str, Node], node: Node, identity: str | None) -> None:
    """One name may lead to two servers."""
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
    """For storage that is someone else's to mount."""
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
