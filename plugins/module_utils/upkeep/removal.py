"""Taking Rackrail off a node, in three stages that every node ends before any begins the next.

A stage may return what it has left, in words. One that is cut off can be run again.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path

from ..base import paths, run_lock, systemd
from ..base.changes import Changes
from ..door import front_door, haproxy_parts
from ..firewall import nftables
from ..gateway import accounts, installation, ledger
from ..hardware.machine import read_system
from ..monitoring import files as monitoring_files
from ..monitoring import rollout as monitoring
from ..network import hosts_file, rails, roce
from ..service import releases
from ..software import boot, depot_cache, fetched, holds, proxy
from ..software.installed import read_packages
from ..storage import nfs_client, nfs_exports
from ..watchdog import unit as watchdog
from ..webui import files as webui_files
from ..webui import rollout as webui
from . import stock

# What people have made by using the cluster, and cannot fetch again.
_RECORDS = {
    webui_files.DATA: "The chats",
    webui_files.PASSWORD: "The chat UI's password",
    monitoring_files.DATA: "The metrics",
    ledger.FOLDER: "The gateway's usage",
    accounts.LOGS: "The gateway's access logs",
}
_FOLDERS = (paths.CONFIG, paths.CACHES, paths.RAY_LOGS, depot_cache.FOLDER, depot_cache.ARCHIVE)
# People put their own things there too.
_PROGRAMS = Path("/opt/rackrail")


def end_services(changes: Changes) -> None:
    """The watchdog goes first, or it would start what is stopped."""
    watchdog.remove(changes)
    webui.remove(changes)
    installation.forget(changes)
    for service in front_door.door_names():
        front_door.remove(changes, service)
    for replica in releases.replica_names():
        releases.leave(changes, replica)
    monitoring.configure(changes, {"exporter": None, "gpu_exporter": None, "prometheus": None})


def release_storage(changes: Changes, storage_path: str, *, with_models: bool, is_whole: bool) -> list[str]:
    """A shared model goes only if the cluster `is_whole`, since a node that is down may still serve it."""
    left = []
    for image in fetched.read_images():
        if image["claim"]:
            left.append(f"The image {image['name']} stays, since {image['claim']}.")
        else:
            fetched.remove_image(changes, image["id"])
    for model in stock.read_models(storage_path) if with_models else ():
        if not model["share"] or (is_whole and not model["is_foreign"]):
            stock.remove_model(changes, Path(model["path"]))
        else:
            left.append(
                f"{storage_path} is shared. "
                "Its models were deleted only if one of the nodes exports it and every node answered."
            )
    nfs_client.withdraw(changes)
    return left


def restore_host(changes: Changes, kept: Collection[str]) -> list[str]:
    """`kept` are the folders that the inventory names, which stay even inside one of Rackrail's."""
    manager = read_system()["manager"]
    nfs_exports.provide(changes, "/", [])
    nftables.remove(changes)
    for name, text in hosts_file.read_all().items():
        changes.write(Path(name), hosts_file.with_entries(text, {}))
    roce.configure(changes, [], None)
    rails.release(changes)
    holds.hold_only(changes, manager, [], read_packages(manager))
    proxy.configure(changes, None, manager)
    _end_tuning(changes)
    programs = [*_PROGRAMS.glob("perftest"), *_PROGRAMS.glob("vllm-router-*")]
    # The map goes last: until then, another run of this knows the node for its cluster's.
    state = sorted(paths.STATE.glob("*"), key=lambda path: path == paths.MEMBERSHIP)
    sockets = Path("/run").glob(haproxy_parts.SOCKET.format("*"))
    for path in (*_own_units(), *_FOLDERS, *programs, *state, *sockets, paths.RUNTIME, run_lock.KEPT):
        _remove_around(changes, path, [*_RECORDS, *map(Path, kept), *(Path(folder, "models") for folder in kept)])
    if not changes.check_mode:
        for folder in (webui_files.FOLDER, paths.STATE, _PROGRAMS, paths.UNITS / "docker.service.d"):
            with contextlib.suppress(OSError):
                folder.rmdir()
    if changes.changed:
        changes.run("systemctl", "daemon-reload")
        changes.run("systemctl", "reset-failed", "rackrail-*")
    return [f"{what}: {path} stays." for path, what in _RECORDS.items() if path.exists()]


def _end_tuning(changes: Changes) -> None:
    systemd.shut_down(changes, boot.ACS_UNIT)
    for name in (boot.SYSCTL_FILE, boot.LIMITS_FILE, boot.NEEDRESTART_FILE):
        changes.remove(Path(name))
    if changes.remove(Path(boot.GRUB_FILE)):
        changes.run("update-grub")


def _own_units() -> Iterator[Path]:
    """The unit that loads AMD's driver stays with the driver."""
    found = [*paths.UNITS.glob("rackrail-*"), *paths.UNITS.glob("*.wants/rackrail-*")]
    return (path for path in found if path.name != boot.AMDGPU_UNIT)


def _remove_around(changes: Changes, path: Path, kept: Collection[Path]) -> None:
    if not any(one.is_relative_to(path) and one.exists() for one in kept):
        changes.remove(path)
    elif path not in kept:
        for inner in list(path.iterdir()):
            _remove_around(changes, inner, kept)
