"""Where a tunnel leads: to a service's front door, to its Ray dashboard, to the gateway, or to any port of a node."""

import json
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import cast
from urllib.parse import urlsplit

from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths
from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import ReleaseSpec
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.status import GatewayStatus, ServiceStatus
from ansible_collections.rackrail.vllm.plugins.plugin_utils.serving.node_group import PortOffset
from rackrail import ssh
from rackrail.choosing import deployed_gateway, require_unparked
from rackrail.errors import ClusterError, InputError
from rackrail.playbooks import Playbooks
from rackrail.results import Status
from rackrail.ssh.logins import Login, read_access
from rackrail.tunnel import Target


def find_target(playbooks: Playbooks, service: str | None, *, dashboard: bool, gateway: bool, to: str | None) -> Target:
    if gateway and (service is not None or dashboard or to is not None):
        raise InputError("--gateway leads to every service. Give it without a service, --dashboard or --to.")
    if to is not None and (service is not None or dashboard):
        raise InputError("--to names a node's port. Give it without a service and without --dashboard.")
    place = None if to is None else _host_and_port(to)
    access = read_access(playbooks)
    if place:
        return Target([_login_of(place[0], access.logins)], place[1])
    faults = _login_faults(access.logins)
    reachable = [host for host in access.logins if host not in faults]
    if not reachable:
        if service is not None:
            _chosen(service, access.services)
        raise ClusterError("\n".join(faults.values()))
    # Ansible goes only to the nodes whose host keys have just passed. It asks no engine anything, since one may hang.
    run = playbooks.run("status", limit=",".join(reachable), survey_timeout=0)
    status = cast("Status", run.facts["survey"])
    if gateway:
        return gateway_target(deployed_gateway(status), playbooks)
    services = status["services"]
    active = [name for name, found in services.items() if not found["parked"]]
    name = _chosen(service, active if service is None and active else list(services))
    require_unparked(name, services[name])
    if dashboard:
        first = services[name]["replicas"][0]
        return dashboard_target(first["name"], _login_of(first["hosts"][0], access.logins))
    return door_target(services[name], access.logins)


def door_target(status: ServiceStatus, logins: Mapping[str, Login]) -> Target:
    url, doors = urlsplit(status["url"]), status["doors"] or status["hosts"][:1]
    return Target(
        [logins[host] for host in doors if host in logins] or [_login_of(doors[0], logins)],
        url.port or (443 if url.scheme == "https" else 80),
        url.scheme,
        url.path,
        "`rackrail status` says why, and `rackrail deploy` starts the service.",
        status["model"],
        status["api_key_file"],
    )


def gateway_target(status: GatewayStatus, playbooks: Playbooks) -> Target:
    url, logins = urlsplit(status["url"]), read_access(playbooks, hosts=status["hosts"]).logins
    if_closed = "`rackrail status` says why, and `rackrail deploy` starts the gateway."
    return Target(list(logins.values()), url.port or 0, url.scheme, url.path, if_closed)


def dashboard_target(replica: str, head: Login) -> Target:
    """The port is read from the node, since the inventory may have changed after the deployment."""
    release = str(paths.SERVICES / replica / "current" / "release.json")
    text = b"\n".join(ssh.run_as_root(head, ["sh", "-c", '[ -e "$0" ] || exit 0; cat "$0"', release]))
    if b"{" not in text:
        raise ClusterError(f"{head.name}: {replica} is not deployed.\n  `rackrail deploy` starts it.")
    port = dashboard_port(replica, json.loads(text[text.index(b"{") :])["spec"])
    return Target([head], port, if_closed=f"`rackrail logs` shows whether Ray has started for {replica}.")


def dashboard_port(replica: str, spec: ReleaseSpec) -> int:
    if not spec["ray"]:
        raise InputError(f"{replica} does not run on Ray, so it has no dashboard. That needs `executor: ray`.")
    if not re.search(r"--include-dashboard[= ]true\b", " ".join(spec["ray"]["argv"])):
        fix = "Set `include-dashboard: true` in rackrail_ray_args, and deploy. That restarts the service."
        raise ClusterError(f"The Ray dashboard of {replica} is closed.\n  {fix}")
    return int(spec["ray"]["head"][1]) - PortOffset.RAY_HEAD + PortOffset.RAY_DASHBOARD


def _host_and_port(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(.+):([0-9]{1,5})", text)
    if not found or not 0 < int(found[2]) < 65536:
        raise InputError(f"{text!r} is not a node and a port. Write it as HOST:PORT, such as gpu01:9100.")
    return found[1].strip("[]"), int(found[2])


def _login_of(host: str, logins: Mapping[str, Login]) -> Login:
    if host not in logins:
        raise InputError(f"The inventory has no node {host!r}. It has: {', '.join(logins)}.")
    return logins[host]


def _chosen(service: str | None, names: Sequence[str]) -> str:
    if service is None and len(names) == 1:
        return names[0]
    if service is None or service not in names:
        problem = "Name a service" if service is None else f"There is no service {service!r}"
        raise InputError(f"{problem}. There are: {', '.join(names) or 'none'}.")
    return service


def _login_faults(logins: Mapping[str, Login]) -> dict[str, str]:
    def fault(login: Login) -> str:
        try:
            ssh.connect(login).close()
        except ClusterError as error:
            return str(error)
        return ""

    with ThreadPoolExecutor(64) as pool:
        return {host: found for host, found in zip(logins, pool.map(fault, logins.values()), strict=True) if found}
