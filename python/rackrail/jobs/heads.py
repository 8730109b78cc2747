"""Finding a Ray cluster's head. The nodes are asked, since the inventory may have changed after the deployment."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import ReleaseSpec
from rackrail import ssh
from rackrail.errors import ClusterError, InputError
from rackrail.playbooks import Playbooks
from rackrail.ssh.logins import Login, read_access

_READ = 'cd "$0" 2>/dev/null || exit 0; echo "$1$(cat ray.token 2>/dev/null)"; cat current/release.json || true'
# A login script may print something first.
_MARK = "rackrail-token:"


@dataclass(frozen=True)
class Head:
    cluster: str
    login: Login
    spec: ReleaseSpec
    dashboard_port: int
    token: str = field(repr=False)

    def lines(self, argv: Sequence[str]) -> Iterator[bytes]:
        return ssh.run_as_root(self.login, argv)


def find_head(playbooks: Playbooks, cluster: str | None) -> Head:
    access = read_access(playbooks)
    if not access.ray_clusters:
        raise InputError("The inventory has no Ray cluster. Add one to rackrail_ray_clusters, and deploy.")
    if cluster is None and len(access.ray_clusters) == 1:
        cluster = next(iter(access.ray_clusters))
    if cluster not in access.ray_clusters:
        problem = "Name a Ray cluster with --cluster" if cluster is None else f"There is no Ray cluster {cluster!r}"
        raise InputError(f"{problem}. There are: {', '.join(access.ray_clusters)}.")
    for host in access.ray_clusters[cluster]:
        lines = ssh.run_as_root(access.logins[host], ["sh", "-c", _READ, str(paths.SERVICES / cluster), _MARK])
        token, _, release = b"\n".join(lines).decode(errors="replace").partition(_MARK)[2].partition("\n")
        spec: ReleaseSpec | None = json.loads(release)["spec"] if release else None
        if spec and spec["ray"] and "dashboard_port" in spec["ray"]:
            head, _ = spec["group"]["nodes"][0]
            if head in access.logins:
                return Head(cluster, access.logins[head], spec, spec["ray"]["dashboard_port"], token.strip())
    raise ClusterError(f"The Ray cluster {cluster} is not deployed.\n  `rackrail deploy` starts it.")
