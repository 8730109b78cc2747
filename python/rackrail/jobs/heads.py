"""Finding a Ray cluster's head. The nodes say what runs, which the inventory may no longer."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths
from rackrail import ssh
from rackrail.errors import ClusterError, InputError
from rackrail.playbooks import Run
from rackrail.ssh.logins import Login, read_access
from rackrail.ssh.root import lines_as_root

_READ = 'cd "$0" 2>/dev/null || exit 0; echo "$1$(cat ray.token 2>/dev/null)"; cat current/release.json || true'
# A login script may print something first.
_MARK = "rackrail-token:"


@dataclass(frozen=True)
class Head:
    cluster: str
    login: Login
    spec: dict[str, Any]
    token: str = field(repr=False)

    def lines(self, argv: Sequence[str]) -> Iterator[bytes]:
        with ssh.connect(self.login) as connection:
            yield from lines_as_root(connection, argv)


def find_head(run: Callable[..., Run], cluster: str | None) -> Head:
    """`run` takes a playbook's name, options and variables, and runs it on the inventory."""
    access = read_access(run)
    if not access.ray_clusters:
        raise InputError("The inventory has no Ray cluster. Add one to rackrail_ray_clusters, and deploy.")
    if cluster is None and len(access.ray_clusters) == 1:
        cluster = next(iter(access.ray_clusters))
    if cluster not in access.ray_clusters:
        problem = "Name a Ray cluster with --cluster" if cluster is None else f"There is no Ray cluster {cluster!r}"
        raise InputError(f"{problem}. There are: {', '.join(access.ray_clusters)}.")
    for host in access.ray_clusters[cluster]:
        asked = Head(cluster, access.logins[host], {}, "")
        said = b"\n".join(asked.lines(["sh", "-c", _READ, str(paths.SERVICES / cluster), _MARK])).decode(
            errors="replace"
        )
        token, _, release = said.partition(_MARK)[2].partition("\n")
        if release and "dashboard_port" in ((spec := json.loads(release)["spec"])["ray"] or {}):
            head = spec["group"]["nodes"][0][0]
            if head in access.logins:
                return Head(cluster, access.logins[head], spec, token.strip())
    raise ClusterError(f"The Ray cluster {cluster} is not deployed.\n  `rackrail deploy` starts it.")
