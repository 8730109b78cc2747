"""From a service and its places to what each replica runs, checked against the model, the engine and the GPUs."""

import dataclasses
from collections.abc import Mapping, Sequence

from ...module_utils.base.names import replica_number, role_of
from ..base.problems import Problems, Refusal, listing, refusal
from ..engines.ranks import assign_ranks
from ..engines.vllm import kv_transfer
from ..engines.vllm.arguments import Arguments, translate
from ..engines.vllm.capabilities import Capabilities, capabilities_of
from ..engines.vllm.workload import read_workload
from ..hardware.gpus import GpuKind, runtime_fault
from ..settings.cluster import Cluster
from ..settings.service import Service
from ..sizing.cases import Case
from ..sizing.configs import ModelConfig, config_on_node
from ..sizing.fit import Fit, fit, shape_of
from ..sizing.rules import needs_ray
from ..topology.nodes import Node
from ..topology.placement import Placement
from . import artifacts
from .node_group import NodeGroup
from .replica import Replica

_DEVICE_VARIABLES = ("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
_NO_CONFIG = "no node has shown its config.json, and `model_config` does not give it"
_OVERRULE_MEMORY = "Memory is an estimate: overrule: [memory] goes ahead."


def plan_replicas(
    name: str, cluster: Cluster, nodes: Mapping[str, Node], placements: Mapping[str, Placement]
) -> tuple[list[Replica], list[str]]:
    """The service's replicas, and notices about them. All replicas have one layout."""
    service, path = cluster.services[name], cluster.model_path(name)
    members = [nodes[host] for host in cluster.service_hosts[name]]
    present = [(node, node.facts) for node in members if node.facts]
    report, gpu = artifacts.engine_report(service, present), weakest_gpu(members)
    if report and report["vllm"] is None:
        raise refusal(f"{service.engine.name} has no vLLM", "Use an engine that has.", "engine")
    engine = capabilities_of(
        image=service.engine.image, version=service.engine.version, profile=service.profile, report=report
    )
    host_env = {key: value for node in members for key, value in node.settings.engine_env.items() if value is not None}
    on_nodes = (config_on_node(service.model, facts["models"][path]) for __, facts in present)
    config = next(filter(None, on_nodes), None) or cluster.model_configs.get(name)

    problems, arguments = Problems(), Arguments(service.args, dict(service.env), service.all2all, [], [])
    with problems.collect():
        arguments = translate(service.requested, engine, gpu, host_env)
    _check_build(service, engine, members, problems)
    shares_with_itself = sum(len(placed.hosts) for placed in placements.values()) > len(members)
    is_shared = shares_with_itself or any(len(cluster.services_on(node.name)) > 1 for node in members)
    check_device_variables(service, members, problems, is_shared=is_shared)
    with problems.collect():
        case = _case(service, config, arguments, host_env, engine, members, next(iter(placements.values())))
        fitted = fit(case, service.layout, service.goal)
        _require_fit(fitted, service)
    problems.raise_any()

    layout = fitted.verdict.layout
    executor = service.executor or ("ray" if needs_ray(fitted.case, layout) else "native")
    connector, vendor = None, gpu.vendor if gpu else None
    if role := role_of(name):
        connector = kv_transfer.connector_of(service.connector, vendor)
        kv_transfer.check(role, connector, engine, layout, vendor, arguments.args)
    replicas = [
        Replica(
            name=placed_name,
            service=service,
            placement=placement,
            nodes=nodes,
            model_path=path,
            models=cluster.models(name),
            report=report,
            engine=engine,
            arguments=arguments,
            fit=fitted,
            executor=executor,
            ranks=assign_ranks(placement.hosts, layout, placement.gpus_per_node),
            connector=connector,
        )
        for placed_name, placement in sorted(placements.items(), key=lambda item: replica_number(item[0]))
    ]
    _check_ray(replicas[0], members)
    notices = [f"services.{name}.{notice}" for notice in arguments.notices]
    notices += [f"services.{name}: {notice}" for notice in _notices(replicas[0], has_config=config is not None)]
    return replicas, notices


def check_device_variables(service: Service, nodes: Sequence[Node], problems: Problems, *, is_shared: bool) -> None:
    for variable in _DEVICE_VARIABLES:
        is_set = service.env.get(variable) or any(node.settings.engine_env.get(variable) for node in nodes)
        if is_set and is_shared:
            problems.add("on shared nodes, the plan chooses the GPUs", "Leave it out.", f"env.{variable}")


def weakest_gpu(nodes: Sequence[Node]) -> GpuKind | None:
    """The GPU with the least memory. If any node has facts, those that are known only from settings are ignored."""
    asked = [node for node in nodes if node.facts] or nodes
    kinds = {node.gpu: node.name for node in asked if node.gpu}
    if len({kind.vendor for kind in kinds}) > 1:
        found = ", ".join(f"{host} has {kind.name}" for kind, host in kinds.items())
        raise refusal(f"no engine runs on all of its nodes: {found}", "Give each kind a service.", "hosts")
    return min(kinds, key=lambda kind: kind.memory_gib or 0, default=None)


def _case(
    service: Service,
    config: ModelConfig | None,
    arguments: Arguments,
    host_env: Mapping[str, str | None],
    engine: Capabilities,
    nodes: Sequence[Node],
    placement: Placement,
) -> Case:
    workload = read_workload(arguments.args, {**arguments.env, **host_env}, arguments.all2all)
    shape, unknown = shape_of(config, arguments.args) if config else (None, _NO_CONFIG)
    return Case(
        shape=shape,
        workload=workload,
        engine=engine,
        gpu=weakest_gpu(nodes),
        nodes=len(placement.hosts),
        gpus_per_node=placement.gpus_per_node,
        unknown=unknown,
        executor="ray" if service.executor == "ray_serve" else service.executor,
        # With no facts, assume that discovery will find rails.
        has_rails=all(node.ports or (not node.facts and node.settings.rail_interfaces is None) for node in nodes),
        overrule_memory="memory" in service.overrule,
    )


def _require_fit(fitted: Fit, service: Service) -> None:
    problems = []
    for finding, problem in zip(fitted.verdict.refusals, fitted.problems(_OVERRULE_MEMORY), strict=True):
        is_short = finding.rule == "GPU count" and fitted.verdict.layout.gpus < fitted.case.gpus
        fewer = " To use fewer, set `hosts`, `gpus_per_node` or `replicas`." if is_short else ""
        setting = "layout" if service.layout and not finding.fix else ""
        # With no shape, only the inventory can be at fault; with one, it is the model that fails the check.
        bad_input = fitted.case.shape is None or finding.rule == "GPU count"
        problems.append(dataclasses.replace(problem, fix=problem.fix + fewer, setting=setting, bad_input=bad_input))
    if problems:
        raise Refusal(*problems)


def _pythons(service: Service, nodes: Sequence[Node]) -> set[str]:
    """The versions with which the venv would be made. A venv that is there has shown its own."""
    if service.engine.python != "python3":
        return {service.engine.python.removeprefix("python")}
    lacking = [node.facts for node in nodes if node.facts and not node.facts["engines"][service.engine.name]]
    return {facts["host"]["python"] for facts in lacking}


def _check_build(service: Service, engine: Capabilities, nodes: Sequence[Node], problems: Problems) -> None:
    if service.engine.venv and not (engine.is_guess or engine.report):
        for python in sorted(_pythons(service, nodes) & {"3.9", "3.10", "3.13"}):
            if not engine.has(f"python_{python}"):
                problems.add(f"{engine} does not run on Python {python}", "Use python3.12.", "engine.python")
    if not engine.runtime or "driver" in service.overrule:
        return
    for node in nodes:
        if (
            node.gpu
            and node.gpu.vendor != "cpu"
            and (found := runtime_fault(engine.runtime, node.gpu, node.gpu_driver))
        ):
            problems.add(found[0], f"{found[1]} overrule: [driver] goes ahead.", "engine", node.name)


def _may_lack_ray(replica: Replica) -> bool:
    engine, given = replica.engine, replica.service.engine
    return replica.on_ray and bool(given.image) and not (engine.report or given.ray_version or engine.has("ships_ray"))


def _check_ray(replica: Replica, nodes: Sequence[Node]) -> None:
    if not replica.on_ray:
        return
    engine, given = replica.engine, replica.service.engine
    fix = "Leave `executor` out, or use an engine with Ray." if replica.service.executor else "Use a newer engine."
    if engine.report and engine.report["ray"] is None:
        raise refusal(f"{given.name} has no Ray", fix, "executor")
    if _may_lack_ray(replica) and not engine.is_guess:
        raise refusal(
            f"{engine} does not bring Ray along", f"{fix} If the image has it, give its `ray_version`.", "executor"
        )
    if replica.under_serve and given.venv and not replica.ray_version:
        fix = "Give the `ray_version` that goes with this vLLM; docs/ray.md lists the pairs."
        raise refusal("Ray Serve LLM works with only a few releases of vLLM", fix, "engine")
    check_ray_is_guarded(replica, nodes)


def check_ray_is_guarded(group: NodeGroup, nodes: Sequence[Node]) -> None:
    if not group.ray_has_tokens and (unguarded := [node.name for node in nodes if not node.settings.firewall]):
        what = f"Ray before 2.52 has no authentication: anyone who reaches {listing(unguarded)} can run code as root"
        raise refusal(what, "Set rackrail_firewall: true, or use a newer Ray.")


def _notices(replica: Replica, *, has_config: bool) -> list[str]:
    notices, fitted = list(replica.fit.warnings), replica.fit
    if replica.on_ray and replica.service.executor is None:
        notices.append(f"{replica.engine} cannot span nodes by itself, so Ray is used.")
    if replica.connector == "moriio" and replica.service.replicas > 1:
        notices.append("under MoRI-IO a replica gets requests as soon as it is up, and is not drained.")
    if replica.has_early_mori and replica.nodes[replica.placement.head].settings.roce_qos:
        notices.append("this engine's MoRI ignores rackrail_roce_qos, so the experts' traffic is not lossless.")
    if _may_lack_ray(replica):
        notices.append(f"{replica.engine} does not bring Ray along. The image will be asked whether it has it.")
    if has_config and fitted.unknown and fitted.case.gpu and fitted.case.gpu.vendor != "cpu":
        notices.append(f"{fitted.unknown} The layout goes ahead with that unchecked.")
    return notices
