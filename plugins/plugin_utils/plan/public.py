"""A service's part of the plan's public format."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from ...module_utils.base.names import service_of
from ...module_utils.contracts.door import Door
from ...module_utils.door import router
from ..base.secrecy import shown
from ..engines.ranks import NodeRanks
from ..serving.containers import container_options
from ..serving.node_group import Group, ray_argv
from ..serving.ray_cluster import RayGroup
from ..serving.replica import Launch, environment, vllm_argv
from ..settings.cluster import Cluster


def describe_service(launches: Sequence[Launch], door: Door, cluster: Cluster) -> dict[str, Any]:
    """With prefill and decode, `layout` and `sizing` are the decode pool's."""
    name, last = service_of(launches[0].name), launches[-1]
    service, engine = last.service, last.engine
    return {
        "model": last.served_name,
        "model_path": last.model_path,
        "engine": {
            "image": service.engine.image,
            "venv": service.engine.venv,
            "version": engine.version,
            "planned_for": ".".join(map(str, engine.release)),
        },
        "privileged": service.engine.privileged,
        "trust_remote_code": any(launch.spelt.args.get("trust-remote-code") for launch in launches),
        "unpinned": service.is_unpinned,
        **_describe_pool(last),
        "pools": {launch.role: _describe_pool(launch) for launch in launches if launch.role},
        **_describe_door(name, door, cluster, "/v1"),
        "router": router.argv(name, door) or None,
        "replicas": [
            {"name": launch.name, "pool": launch.role, "nodes": [_describe_node(launch, own) for own in launch.ranks]}
            for launch in launches
        ],
    }


def describe_ray_cluster(group: RayGroup, door: Door, cluster: Cluster) -> dict[str, Any]:
    engine, shown_door = group.service.engine, _describe_door(group.name, door, cluster, "")
    return {
        "engine": {"image": engine.image, "venv": engine.venv, "ray_version": group.ray_version},
        "privileged": engine.privileged,
        **shown_door,
        "apps": {name: shown_door["url"] + app.route for name, app in group.service.apps.items()},
        "work_folder": group.work_folder,
        "nodes": [
            {"host": host, "argv": group.argv(host), "env": shown(group.environment(host)), **_hardware(group, host)}
            for host in group.placement.hosts
        ],
    }


def _describe_door(name: str, door: Door, cluster: Cluster, path: str) -> dict[str, Any]:
    doors = [host for host, __ in door["hosts"]]
    return {
        "url": f"http{'s' * door['tls']}://{cluster.url_host(doors[0])}:{door['port']}{path}",
        "doors": doors,
        "api_key_file": cluster.key_copy(name) if door["keyed"] else None,
        "certificate_file": cluster.authority_copy if "names" in door else cluster.certificate_file(name),
    }


def _describe_pool(launch: Launch) -> dict[str, Any]:
    return {"executor": launch.executor, "layout": dataclasses.asdict(launch.layout), "sizing": launch.fit.summary()}


def _describe_node(launch: Launch, node: NodeRanks) -> dict[str, Any]:
    serve, ray = vllm_argv(launch, node), ray_argv(launch, node.host) if launch.on_ray else None
    return {
        **dataclasses.asdict(node),
        **_hardware(launch, node.host),
        "argv": serve or ray,
        **({"ray_argv": ray} if ray else {}),
        "env": shown(environment(launch, node.host)),
    }


def _hardware(group: Group, host: str) -> dict[str, Any]:
    engine = group.service.engine
    options = container_options(group.nodes[host], privileged=engine.privileged)
    return {"gpus": group.placement.gpus[host], **({"container_options": options} if engine.image else {})}
