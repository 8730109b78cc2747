"""From a service and its places to what each replica runs, checked against the model, the engine and the GPUs."""

import dataclasses
from collections.abc import Sequence

from ...module_utils.base.names import replica_number, role_of
from ...module_utils.contracts.release import GENERATE, TRANSCRIBE
from ...module_utils.models.intake import S3
from ..base.problems import Problems, Refusal, listing, refusal
from ..engines import images
from ..engines.ranks import assign_ranks
from ..engines.vllm import kv_transfer, loaders
from ..engines.vllm.capabilities import Capabilities
from ..engines.vllm.flags import HYBRID, relative_template
from ..hardware.gpus import runtime_fault
from ..settings.cluster import Cluster
from ..settings.service import Service
from ..settings.verify import require_suited
from ..sizing.cases import Case
from ..sizing.fit import Fit, fit
from ..sizing.layouts import GOALS
from ..sizing.rules import needs_ray
from ..topology.build import Topology
from ..topology.demands import Demand
from ..topology.needs import DEVICE_VARIABLES
from ..topology.nodes import Node
from .node_group import NodeGroup
from .replica import Replica

_S3_KEY = "AWS_ACCESS_KEY_ID"
_OVERRULE_MEMORY = "Memory is an estimate. To deploy anyway, set overrule: [memory]."


def plan_replicas(name: str, cluster: Cluster, topology: Topology) -> tuple[list[Replica], list[str]]:
    """The service's replicas, and notices about them. All replicas have one layout."""
    service, nodes, placements = cluster.services[name], topology.nodes, topology.of_pool(name)
    if not (demand := topology.standings[name].demand):
        raise Refusal(*topology.standings[name].refused)
    members, first = [nodes[host] for host in cluster.service_hosts[name]], next(iter(placements.values()))
    engine, gpu, arguments, problems = demand.case.engine, demand.case.gpu, demand.arguments, Problems(demand.mistakes)
    _check_image(service, demand.case, problems)
    _check_build(service, engine, members, problems)
    _check_task(service, demand, problems)
    with problems.collect():
        loaders.require_usable(arguments.args, engine, gpu)
    names = [*service.served_names(name), *service.adapters]
    for twice in sorted({adapter for adapter in service.adapters if names.count(adapter) > 1}):
        problems.add(f"two models would be served as {twice}", "Rename one.", "args.lora-modules")
    hosts = [host for placed in placements.values() for host in placed.hosts]
    is_shared = len(hosts) > len(set(hosts)) or any(len(cluster.services_on(host)) > 1 for host in hosts)
    check_device_variables(service, members, problems, is_shared=is_shared)
    with problems.collect():
        case = dataclasses.replace(demand.case, nodes=len(first.hosts), gpus_per_node=first.gpus_per_node)
        fitted = fit(case, service.layout, service.goal or GOALS[0])
        neighbours = [
            other for other in cluster.services_on(first.head) if other != name and not cluster.is_parked(other)
        ]
        is_cramped = (
            not (service.gpus_per_node or service.layout) and first.gpus_per_node != nodes[first.head].gpu_count
        )
        _require_fit(fitted, service, neighbours if is_cramped else [])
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
            model_path=cluster.model_path(name),
            models=cluster.models(name),
            task=demand.task,
            has_siblings=len(placements) > 1,
            report=engine.report,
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
    _check_hybrid(replicas[0])
    _check_local_copy(replicas[0])
    notices = [f"services.{name}.{notice}" for notice in arguments.notices]
    notices += [f"services.{name}: {notice}" for notice in _notices(replicas[0], has_config=demand.has_config)]
    return replicas, notices


def check_device_variables(service: Service, nodes: Sequence[Node], problems: Problems, *, is_shared: bool) -> None:
    for variable in DEVICE_VARIABLES:
        is_set = service.env.get(variable) or any(node.settings.engine_env.get(variable) for node in nodes)
        if is_set and is_shared:
            problems.add("on shared nodes, the plan chooses the GPUs", "Leave it out.", f"env.{variable}")


def _check_task(service: Service, demand: Demand, problems: Problems) -> None:
    task, report = demand.task, demand.case.engine.report
    with problems.collect():
        is_known = demand.has_config or service.task or task != GENERATE
        require_suited(service.verify, task if is_known else None, service.adapters)
    if task == GENERATE:
        return
    only_for_text = {
        "prefill": service.prefill is not None,
        "executor": service.executor == "ray_serve",
        "proof.questions": service.proof and service.proof.questions,
    }
    for setting in (setting for setting, is_set in only_for_text.items() if is_set):
        problems.add(f"this is for a model that generates text, and the task is {task}", "Leave it out.", setting)
    if task == TRANSCRIBE and report and report.get("decodes_audio") is False:
        fix = "Use an image with vllm[audio] installed, or a venv with soundfile and av among its `packages`."
        problems.add(f"{service.engine.name} has no library that reads audio", fix, "engine")


def _check_image(service: Service, case: Case, problems: Problems) -> None:
    """Until the image has been asked, its name is all there is to go by."""
    image = service.engine.image
    if not image or case.engine.report:
        return
    with problems.collect():
        if not service.engine.version:
            images.require_vllm(image)
        if case.gpu and not case.engine.runtime and "driver" not in service.overrule:
            images.require_runtime(image, case.gpu)


def _check_hybrid(replica: Replica) -> None:
    setting = f"args.{HYBRID}"
    if replica.arguments.args.get(HYBRID) is True and len(replica.ranks) > replica.layout.data > 1:
        raise refusal("hybrid balancing needs whole data-parallel ranks on each node", "Leave it out.", setting)
    shape = replica.fit.case.shape
    if replica.is_hybrid and replica.layout.data == len(replica.ranks) and shape and not shape.experts:
        what = "with one rank on each node, vLLM supports hybrid balancing only for a mixture of experts"
        raise refusal(what, "Use `replicas` in place of `data`, which does the same for a dense model.", setting)
    if replica.is_hybrid and replica.connector == "moriio":
        raise refusal("MoRI-IO finds a pool's ranks through its head alone", "Leave it out, or use nixl.", setting)


def _check_local_copy(replica: Replica) -> None:
    if replica.service.local_copy and replica.on_ray and len(replica.ranks) > 1:
        what = (
            "under Ray the head names the model's folder for all nodes, so one that had lost its copy could not start"
        )
        raise refusal(what, "Leave it out, or use the native executor.", "local_copy")


def _require_fit(fitted: Fit, service: Service, neighbours: Sequence[str]) -> None:
    """The `neighbours` have the rest of its nodes' GPUs."""
    problems = []
    for finding, problem in zip(fitted.verdict.refusals, fitted.problems(_OVERRULE_MEMORY), strict=True):
        is_short = finding.rule == "GPU count" and fitted.verdict.layout.gpus < fitted.case.gpus
        fewer = " To use fewer on each node, set `gpus_per_node`." if is_short else ""
        fewer += f" The node's other GPUs go to {listing(neighbours)}; `hosts` keeps them apart." if neighbours else ""
        setting = "layout" if service.layout and not finding.fix else ""
        # With no shape, only the inventory can be at fault; with one, it is the model that fails the check.
        bad_input = finding.rule == "GPU count" or not (
            fitted.case.shape or finding.rule in ("memory", "weight format")
        )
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
            problems.add(found[0], f"{found[1]} To deploy anyway, set overrule: [driver].", "engine", node.name)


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
        fix = "Give the `ray_version` that goes with this vLLM; docs/guides/ray.md lists the pairs."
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
    if replica.connector == "moriio" and replica.has_siblings:
        notices.append("under MoRI-IO a replica gets requests as soon as it is up, and is not drained.")
    if replica.has_early_mori and replica.nodes[replica.placement.head].settings.roce_qos:
        notices.append("this engine's MoRI ignores rackrail_roce_qos, so the experts' traffic is not lossless.")
    if replica.arguments.args.get(HYBRID) is True and not replica.is_hybrid:
        notices.append(f"--{HYBRID} has no effect without data-parallel ranks on several nodes.")
    if _has_misplaced_s3_keys(replica):
        notices.append("the download from S3 does not get the keys in `env`. Put them in rackrail_hub_env.")
    if template := relative_template(replica.arguments.args):
        notices.append(f"{template} is not beside the inventory, so the engine must bring that chat template itself.")
    if _may_lack_ray(replica):
        notices.append(f"{replica.engine} does not bring Ray along. The image will be asked whether it has it.")
    if has_config and fitted.unknown and fitted.case.gpu and fitted.case.gpu.vendor != "cpu":
        notices.append(f"{fitted.unknown} The layout goes ahead with that unchecked.")
    return notices


def _has_misplaced_s3_keys(replica: Replica) -> bool:
    is_from_s3 = any(source.model.startswith(S3) for source in replica.models.values())
    hub_env = replica.nodes[replica.placement.head].settings.hub_env
    return is_from_s3 and _S3_KEY in replica.service.env and _S3_KEY not in hub_env
