"""A service's part of the plan's public format."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from typing import cast

from ...module_utils.base.names import service_of
from ...module_utils.contracts.door import Door
from ...module_utils.contracts.release import GENERATE
from ...module_utils.door import router
from ..base.problems import listing
from ..base.secrecy import shown
from ..contracts.plan import ChangePlan, EndpointPlan, NodePlan, PoolPlan, RayClusterPlan, RayNode, ServicePlan
from ..engines.ranks import Layout, NodeRanks
from ..engines.vllm.flags import trusts_remote_code
from ..rollout.model import Change, ServiceChange
from ..serving.containers import container_options
from ..serving.door import door_url
from ..serving.node_group import NodeGroup, ray_argv
from ..serving.ray_cluster import RayGroup
from ..serving.replica import Replica
from ..settings.cluster import Cluster
from ..sizing import memory


def describe_service(
    replicas: Sequence[Replica], door: Door, cluster: Cluster, down: Collection[str] = ()
) -> ServicePlan:
    """With prefill and decode, `layout` and `sizing` are the decode pool's."""
    name, last = service_of(replicas[0].name), replicas[-1]
    service, engine = last.service, last.engine
    return {
        "model": last.served_name,
        "model_path": last.model_path,
        "task": last.task,
        "engine": {
            "image": service.engine.image,
            "venv": service.engine.venv,
            "version": engine.version,
            "planned_for": ".".join(map(str, engine.planned_for)),
        },
        "privileged": service.engine.privileged,
        "trust_remote_code": any(trusts_remote_code(replica.arguments.args) for replica in replicas),
        "unpinned": service.is_unpinned,
        "proof": service.proof.terms() if service.proof else None,
        **_describe_pool(last),
        "pools": {replica.role: _describe_pool(replica) for replica in replicas if replica.role},
        **_describe_door(name, door, cluster, "/v1", down),
        "router": router.argv(name, door) or None,
        "replicas": [
            {
                "name": replica.name,
                "pool": replica.role,
                "nodes": [_describe_rank(replica, node) for node in replica.ranks],
            }
            for replica in replicas
        ],
    }


def describe_parked(name: str, cluster: Cluster) -> ServicePlan:
    """Nothing runs, so neither its model nor its engine is looked at."""
    service = cluster.endpoints[name]
    engine = service.engine
    return {
        "model": service.served_names(name)[0],
        "model_path": cluster.model_path(cluster.pools(name)[0]),
        "task": service.task or GENERATE,
        "engine": {"image": engine.image, "venv": engine.venv, "version": engine.version, "planned_for": ""},
        "privileged": engine.privileged,
        "trust_remote_code": False,
        "unpinned": False,
        "proof": None,
        "executor": service.executor or "native",
        "layout": Layout().summary(),
        "sizing": {"gpu": None, **memory.UNKNOWN, "reasons": [], "unknown": None, "unchecked": []},
        "pools": {},
        "url": "",
        "doors": [],
        "api_key_file": None,
        "certificate_file": None,
        "router": None,
        "replicas": [],
    }


def describe_ray_cluster(group: RayGroup, door: Door, cluster: Cluster) -> RayClusterPlan:
    engine, endpoint = group.service.engine, _describe_door(group.name, door, cluster, "")
    return {
        "engine": {"image": engine.image, "venv": engine.venv, "ray_version": group.ray_version},
        "privileged": engine.privileged,
        **endpoint,
        "apps": {name: endpoint["url"] + app.route for name, app in group.service.apps.items()},
        "work_folder": group.work_folder,
        "nodes": [_describe_node(group, host, group.argv(host)) for host in group.placement.hosts],
    }


def describe_change(change: ServiceChange, first_replica: str) -> ChangePlan:
    turns = change.turns
    starts = any(turn.change >= Change.START for turn in turns)
    edits = [*(edit for turn in turns for edit in turn.edits), *(change.door.edits if change.door else ())]
    release = next(turn.release for turn in turns if turn.replica == first_replica)
    return {
        "release": release if change.door and change.door.hosts else None,
        "change": "restart" if any(turn.stops_any for turn in turns) else "start" if starts else "none",
        "reasons": list(dict.fromkeys(reason for turn in turns for reason in turn.reasons)),
        "pending": list(change.pending),
        "edits": list({edit["setting"]: edit for edit in edits}.values()),
        "updates": list(_updates(change)),
        "refusal": change.blocker.message if change.blocker else None,
    }


def _updates(change: ServiceChange) -> Iterator[str]:
    turns, door = change.turns, change.door
    if door and door.secrets_change:
        yield "its keys or its certificate change"
    elif door and door.changes and all(turn.change < Change.START for turn in turns):
        yield "its front door is reconfigured"
    if any(turn.change == Change.ACCEPT for turn in turns):
        yield "its checks or timeouts change"
    if any(turn.change == Change.PROVE for turn in turns):
        yield "the release that an interrupted run left is verified"
    leaving = (replica for turn in turns for replicas in turn.retires.values() for replica in replicas)
    if retired := [replica for replica in leaving if not (turns[0].is_surge and replica == turns[0].replica)]:
        yield f"{listing(retired)} finishes its requests and is removed"


def _describe_door(name: str, door: Door, cluster: Cluster, path: str, down: Collection[str] = ()) -> EndpointPlan:
    return {
        "url": door_url(door, min(dict(door["hosts"]), key=down.__contains__), cluster) + path,
        "doors": [host for host, __ in door["hosts"]],
        "api_key_file": cluster.key_copy(name) if door["keyed"] else None,
        "certificate_file": cluster.authority_copy if "names" in door else cluster.certificate_file(name),
    }


def _describe_pool(replica: Replica) -> PoolPlan:
    return {"executor": replica.executor, "layout": replica.layout.summary(), "sizing": replica.fit.summary()}


def _describe_rank(replica: Replica, node: NodeRanks) -> NodePlan:
    ray = ray_argv(replica, node.host) if replica.on_ray else []
    shown_node = _describe_node(replica, node.host, replica.argv(node.host) or ray)
    return cast("NodePlan", {**asdict(node), **shown_node, **({"ray_argv": ray} if ray else {})})


def _describe_node(group: NodeGroup, host: str, argv: list[str]) -> RayNode:
    engine = group.service.engine
    node: RayNode = {
        "host": host,
        "gpus": group.placement.gpus[host],
        "argv": argv,
        "env": shown(group.environment(host)),
    }
    if engine.image:
        node["container_options"] = container_options(group.nodes[host], privileged=engine.privileged)
    return node
