"""The plan's description of the fabric: who takes which test, on which ports, with which engine."""

from collections.abc import Collection, Mapping, Sequence
from statistics import multimode

from ...module_utils.discovery import Facts
from ...module_utils.network.roce import traffic_class
from ...module_utils.supervision.state import WAITING
from ..base.secrecy import is_plainly_secret, is_secret, shown
from ..base.tables import table
from ..components.perftest import perftest_of
from ..engines.vllm.all2all import uses_mori
from ..rollout.states import phase_of
from ..serving.containers import bind_mount, container_options
from ..serving.node_group import PortOffset
from ..serving.replica import Replica
from ..settings.cluster import Cluster
from ..settings.fabric import TESTS, reaches
from ..topology.nodes import Node
from ..topology.rails import unaddressed_nics
from .model import EARLY_MORI, EngineNode, FabricNode, FabricPlan, Port, SpanningReplica

_GID_VARIABLES = ("NCCL_IB_GID_INDEX", "MORI_IB_GID_INDEX")


def describe_fabric(
    cluster: Cluster,
    nodes: Mapping[str, Node],
    replicas: Sequence[Replica],
    new_rails: Collection[str],
    upgraded: Collection[str] = (),
) -> FabricPlan:
    """The replicas on nodes that have just been `upgraded` are tested like new ones."""
    present = {name: node.facts for name, node in nodes.items() if node.facts}
    numbers = rail_numbers([nodes[name] for name in present])
    built_in = {host: one.gid_index for one in replicas if one.gid_index for host in one.placement.hosts}
    members = [
        _member(
            cluster, nodes[name], facts, numbers[name], rails_are_new=name in new_rails, gid_index=built_in.get(name)
        )
        for name, facts in present.items()
    ]
    out = [name for name in present if nodes[name].is_out and name not in upgraded]
    spanning = [
        _spanning(replica, present, upgraded)
        for replica in replicas
        if len(replica.placement.hosts) > 1 and present.keys() >= set(replica.placement.hosts)
    ]
    mesh = any(nodes[name].settings.fabric_mesh for name in present)
    return FabricPlan(members, spanning, mesh, out)


def rail_numbers(nodes: Sequence[Node]) -> dict[str, list[int]]:
    """As in NCCL, a rail's number is its port's position. On a node with a port missing, the subnets decide."""
    usual = max(multimode(len(node.ports) for node in nodes), default=0)
    of_subnet = {
        port.rail.address.network: number
        for node in nodes
        if len(node.ports) == usual
        for number, port in enumerate(node.ports)
        if port.rail
    }
    numbers = {}
    for node in nodes:
        matched = [of_subnet.get(port.rail.address.network, -1) if port.rail else -1 for port in node.ports]
        is_matched = len(matched) < usual and len(set(matched) - {-1}) == len(matched)
        numbers[node.name] = matched if is_matched else list(range(len(matched)))
    return numbers


def _member(
    cluster: Cluster, node: Node, facts: Facts, numbers: Sequence[int], *, rails_are_new: bool, gid_index: int | None
) -> FabricNode:
    settings, (program, runtime), qos = node.settings, perftest_of(node, facts), node.settings.roce_qos
    ports = [
        Port(
            host=node.name,
            rail=number,
            interface=port.rail.interface if port.rail else None,
            address=str(port.rail.address.ip) if port.rail else None,
            mtu=port.rail.mtu if port.rail else None,
            device=port.device,
            driver=facts["rdma"][port.device]["driver"] if port.device else None,
            gpu=port.gpu,
            infiniband=port.infiniband,
        )
        for number, port in zip(numbers, node.ports, strict=True)
    ]
    given = [{**service.env, **settings.engine_env} for service in cluster.services_on(node.name).values()]
    unaddressed = unaddressed_nics(facts) if settings.rail_interfaces is None else {}
    return FabricNode(
        name=node.name,
        address=str(node.address),
        interface=node.interface,
        ports=ports,
        unaddressed={device: name for device, name in unaddressed.items() if device not in node.devices},
        tests=[test for test in TESTS if reaches(settings, test) and test not in settings.waive],
        is_busy=any(state["engine"]["active"] and phase_of(state) != WAITING for state in facts["services"].values()),
        beside_engines=settings.fabric_beside_engines,
        rails_are_new=rails_are_new,
        rail_only=node.rail_only,
        gid_indexes={
            name: value
            for env in given
            for name in _GID_VARIABLES
            if (value := env.get(name)) and not is_secret(name, value)
        }
        | ({EARLY_MORI: str(gid_index)} if gid_index else {}),
        has_gpus=bool(facts["hardware"]["gpus"]),
        perftest={
            "program": program,
            "runtime": runtime,
            "traffic_class": traffic_class(qos.dscp) if qos else None,
            "service_level": qos.priority if qos else None,
        },
        floor=settings.fabric_floor,
        evenness=settings.fabric_evenness,
        timeout=settings.fabric_timeout,
    )


def _spanning(replica: Replica, facts: Mapping[str, Facts], upgraded: Collection[str]) -> SpanningReplica:
    engine, placement, mori = replica.service.engine, replica.placement, table("fabric")["mori"]
    head, states = (
        replica.nodes[placement.head],
        [facts[host]["services"].get(replica.name) for host in placement.hosts],
    )
    references = mori["references"].get(head.gpu.name.rpartition(" or ")[2] if head.gpu else "", {})
    return SpanningReplica(
        name=replica.name,
        is_new=not all(state and state["proven"] for state in states)
        or any(host in upgraded for host in placement.hosts),
        image=engine.image,
        venv=engine.venv,
        backend="gloo" if head.gpu_vendor == "cpu" else "nccl",
        gpus=placement.gpus_per_node,
        ports={"all_reduce": replica.port(PortOffset.ALL_REDUCE), "mori": replica.port(PortOffset.MORI_TEST)},
        mori_test=head.settings.mori_test or (mori["test"] if uses_mori(replica.arguments.all2all) else None),
        mori_reference=references.get(placement.gpus_per_node * len(placement.hosts)),
        nodes=[_engine_on(replica, host) for host in placement.hosts],
    )


def _engine_on(replica: Replica, host: str) -> EngineNode:
    """The service's home folder is not created for a test, so variables that point into it are left out.

    So are tokens, which a test does not need. Other hidden variables may affect it, so the role fills those in.
    """
    engine, env = replica.service.engine, replica.environment(host)
    env = {name: value for name, value in env.items() if not is_plainly_secret(name, value)}
    return {
        "host": host,
        "options": container_options(replica.nodes[host], privileged=engine.privileged)
        + [bind_mount(path) for path in engine.mounts],
        "env": shown({name: value for name, value in env.items() if replica.home not in value}),
    }
