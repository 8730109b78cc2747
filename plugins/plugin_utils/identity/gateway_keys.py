"""The values of the gateway's secrets, and the controller's copies of its keys."""

import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path

from ...module_utils.base.system import digest, replacing
from ...module_utils.contracts.gateway import Secrets
from ..components.gateway.work import GatewayWork
from ..serving.authority import issue
from ..settings.cluster import Cluster
from ..settings.credentials import GATEWAY_KEY, SET_ASIDE
from ..settings.gateway import GatewaySettings


def settle(work: GatewayWork, cluster: Cluster, held: Iterable[str], authority: str | None) -> Secrets:
    """Each digest of the plan's is looked up among the keys that are `held`, and those that the inventory gives."""
    named = cluster.gateway.keys.values() if isinstance(cluster.gateway, GatewaySettings) else ()
    given = (*(key.key for key in named if key.key), *(service.api_key for service in cluster.endpoints.values()))
    values = {digest(value): value for value in (*held, *(value for keys in given for value in keys.given))}
    tls = {"certificate": cluster.gateway_secrets["certificate"], "key": cluster.gateway_secrets["key"]}
    if work["needs_certificate"] and authority:
        tls = issue(authority, work["planned"]["names"])
    return {
        "keys": {
            name: [values[one] if one else _new_key() for one in digests] for name, digests in work["keys"].items()
        },
        "door_keys": {
            name: [values[one] if one else _new_key() for one in digests] for name, digests in work["door_keys"].items()
        },
        "certificate": tls["certificate"],
        "key": tls["key"],
    }


def _new_key() -> str:
    return secrets.token_hex(24)


def read_copies(folder: Path) -> dict[str, str]:
    files = folder.glob(f"{GATEWAY_KEY}*.key")
    return {file.stem.removeprefix(GATEWAY_KEY): file.read_text(errors="replace").strip() for file in files}


def keep_copies(folder: Path, keys: Mapping[str, list[str]]) -> None:
    """The copy of a key that has been revoked or replaced is set aside."""
    copies, wanted = read_copies(folder), {name: values[0] for name, values in keys.items()}
    for name in (name for name in {*copies, *wanted} if copies.get(name) != wanted.get(name)):
        file = folder / f"{GATEWAY_KEY}{name}.key"
        if name in copies:
            (folder / SET_ASIDE).mkdir(mode=0o700, exist_ok=True)
            file.replace(folder / SET_ASIDE / file.name)
        if name in wanted:
            write_copy(file, wanted[name])


def write_copy(file: Path, key: str) -> None:
    with replacing(file) as draft:
        draft.touch(0o600)
        draft.write_text(f"{key}\n")
