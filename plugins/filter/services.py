"""What the service role and the status playbook need worked out. Each filter's documentation lies beside this file."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..module_utils.base.names import pool_of, service_of
from ..module_utils.engine.screening import HIDDEN, hidden_names
from ..plugin_utils.actions.vault_tracing import plain
from ..plugin_utils.base import parsers
from ..plugin_utils.base.secrecy import shown
from ..plugin_utils.rollout import failure_message as failures
from ..plugin_utils.rollout import history
from ..plugin_utils.rollout import status as statuses
from ..plugin_utils.serving.ray_cluster import applications_of
from ..plugin_utils.serving.release_spec import release_secrets
from ..plugin_utils.settings.front_door import door_secrets
from ..plugin_utils.settings.host import read_ray_args
from ..plugin_utils.settings.ray_cluster import RayCluster, read_endpoints
from ..plugin_utils.settings.tune_trial import on_trial


def service_secrets(
    services: Any,
    replica: str,
    host_env: Any = None,
    inventory_dir: str = ".",
    ray_clusters: Any = None,
    *,
    spec: Any = None,
    ray_args: Any = None,
    trial: Any = None,
) -> dict[str, str]:
    name, endpoints = service_of(replica), read_endpoints(plain(services), plain(ray_clusters))
    service = (endpoints | on_trial(plain(trial), endpoints))[name]
    pool, of_host = service.pools(name).get(pool_of(replica), service), parsers.environment(plain(host_env) or {})
    of_ray = read_ray_args(plain(ray_args) or {})
    env = shown({key: value for key, value in {**pool.env, **of_host}.items() if value is not None})
    names = hidden_names(plain(spec)) if spec else [key for key, value in env.items() if value == HIDDEN]
    return {
        "api_key": service.api_key.first if isinstance(service.api_key.first, str) else "",
        "env": json.dumps(release_secrets(names, pool, of_host, of_ray)),
        "apps": json.dumps(applications_of(service.apps if isinstance(service, RayCluster) else {})),
        "door": json.dumps(door_secrets(service.api_key, service.tls, Path(inventory_dir))),
    }


def service_status(described: Any, node_reports: Any) -> Mapping[str, object]:
    return statuses.service_status(plain(described), plain(node_reports))


def left_without(status: Any, hosts: Any) -> list[str]:
    return statuses.left_without(plain(status), plain(hosts))


def joined_history(reports: Any) -> Mapping[str, object]:
    return history.joined(plain(reports))


def failure_message(verdict: Any, service: str, logs: Any = None) -> str:
    if logs is None:
        return failures.endpoint_failure(service, plain(verdict))
    return failures.failure_message(service, plain(verdict), plain(logs))


def by_host(hostvars: Any, hosts: Any, variable: str) -> dict[str, object]:
    return {host: hostvars[host].get(variable, {}) for host in hosts}


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        functions = (service_secrets, service_status, left_without, joined_history, failure_message, by_host)
        return {function.__name__: function for function in functions}
