"""The controller's secret files: which may go to nodes, which another cluster has too, and claiming their folder."""

import contextlib
import fcntl
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...module_utils.base.names import service_of
from ...module_utils.base.system import read_text, record_text, replacing
from ...module_utils.contracts.membership import StoredMap
from ..base.problems import fault
from ..components.webui.settings import WEBUI
from ..settings.cluster import Cluster
from ..settings.credentials import CLAIM, PASSWORD, SET_ASIDE, lost_mark, read_folder
from ..topology.membership import recall
from .sightings import Sighting


@dataclass(frozen=True)
class SecretFiles:
    """`usable` has digests by path. The `stale` files are to be set aside, and the `lost` given back to wiped nodes."""

    usable: dict[str, str]
    stale: list[str]
    lost: list[str]


def judge_secret_files(cluster: Cluster, sightings: Mapping[str, Sighting]) -> SecretFiles:
    """A file is usable if a node has its secret, or had it and is now wiped or outside this run. Else it is stale."""
    folder, members = cluster.credentials_folder, _members(cluster, sightings)
    # Joining the hosts too would take a large cluster seconds.
    maps: dict[str, StoredMap] = {host: {**seen.map, "hosts": {}} for host, seen in members.items() if seen.map}
    is_own = folder.claim.cluster == cluster.id if folder.claim else bool(maps)
    held, placed = _held(members), defaultdict[str, set[str]](set)
    for replica, place in recall(maps, cluster.hosts).services.items():
        placed[service_of(replica)].update(place["gpus"])
    stale, lost, webui = [], [], cluster.value_of(WEBUI)
    for name, value in folder.digests.items():
        service = _service_of(name)
        is_wanted = bool(webui and webui.host) if name == PASSWORD else service in cluster.endpoints
        if value in held[name] or (is_own and (None in held[name] or not is_wanted)):
            continue
        holders = {str(webui.host)} if name == PASSWORD and webui else placed[service]
        silent = holders - maps.keys()
        is_wiped = not maps or name in folder.lost or not silent.isdisjoint(members)
        if not is_own or held[name] or not (is_wiped or silent):
            stale.append(name)
        elif is_wiped:
            lost.append(name)
    usable = {str(folder.path / name): value for name, value in folder.digests.items() if name not in stale}
    return SecretFiles(usable, stale, lost)


def shared_secret_notices(cluster: Cluster, sightings: Mapping[str, Sighting]) -> list[str]:
    credentials, ours = cluster.credentials, cluster.credentials_folder
    folders = (credentials.top, *credentials.below, *credentials.neighbours)
    others = {
        value: folder.claim.file
        for folder in folders
        if folder.claim and folder.claim.cluster != cluster.id and folder.path.resolve() != ours.path.resolve()
        for value in folder.digests.values()
    }
    notices = []
    for name, values in sorted(_held(_members(cluster, sightings)).items()):
        service = cluster.endpoints.get(_service_of(name))
        # A key that the inventory gives is shared on purpose.
        if name.endswith(".key") and service and service.api_key.first is not True:
            continue
        digests = [ours.digests.get(name)] if name == PASSWORD else values
        if other := next((others[value] for value in digests if value in others), None):
            notices.append(_shared(name, other))
    return notices


def _shared(name: str, other: Path) -> str:
    service, same = _service_of(name), f"is also that of the cluster of {other}."
    if name == PASSWORD:
        return f"Open WebUI's first password {same} Change the administrator's password in its settings."
    renew = f"`rackrail remove {service}` and deploy"
    if name.endswith(".key"):
        return f"The key of {service} {same} Rotate it with `api_key: [true, NEW]` and then `api_key: NEW`, or {renew}."
    return f"Ray's token of {service} {same} For a new one, {renew}."


def _members(cluster: Cluster, sightings: Mapping[str, Sighting]) -> dict[str, Sighting]:
    return {host: seen for host, seen in sightings.items() if host not in cluster.adopted}


def _held(members: Mapping[str, Sighting]) -> defaultdict[str, set[str | None]]:
    held = defaultdict[str, set[str | None]](set)
    for seen in members.values():
        for name, value in seen.secrets.items():
            held[name].add(value)
    return held


def _service_of(copy: str) -> str:
    return service_of(copy.rpartition(".")[0])


def claim(cluster: Cluster, sightings: Mapping[str, Sighting], files: SecretFiles) -> bool:
    """Mark the folder as this cluster's, before any node is changed. False if another run has just claimed it.

    Stale files are moved aside, where the secret role does not find them.
    """
    folder, inventory, top = cluster.credentials_folder, cluster.credentials.inventory, cluster.credentials.top.path
    unmarked = [host for host, seen in sightings.items() if seen.map and not seen.map.get("cluster")]
    text = record_text(
        {
            "cluster": cluster.id,
            "inventory": str(inventory.files[0]),
            "relative": os.path.relpath(inventory.files[0], folder.path.resolve()),
            "addresses": dict(inventory.addresses),
            "unmarked": sorted(set(unmarked) - set(cluster.adopted)),
        }
    )
    try:
        with _guarded(top):
            if read_folder(folder.path).claim != folder.claim:
                return False
            if not (top / ".gitignore").exists():
                (top / ".gitignore").write_text("*\n")
            folder.path.mkdir(mode=0o700, exist_ok=True)
            for name in files.stale:
                (folder.path / SET_ASIDE).mkdir(mode=0o700, exist_ok=True)
                (folder.path / name).replace(folder.path / SET_ASIDE / name)
            for name in set(folder.lost) - set(files.lost):
                lost_mark(folder.path, name).unlink(missing_ok=True)
            for name in files.lost:
                lost_mark(folder.path, name).touch()
            if read_text(folder.path / CLAIM) != text:
                with replacing(folder.path / CLAIM) as draft:
                    draft.write_text(text)
    except OSError as error:
        # From a read-only checkout, a cluster that needs no new copy can be deployed all the same.
        if files.stale:
            fix = "Fix the permissions, or set rackrail_credentials_path."
            raise fault(f"cannot write to the credentials ({error})", fix) from error
    return True


@contextlib.contextmanager
def _guarded(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    guard = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(guard, fcntl.LOCK_EX)
        yield
    finally:
        os.close(guard)
