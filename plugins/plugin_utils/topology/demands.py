"""What a service asks of its GPUs, as far as that can be known before it has a place: its task, flags and memory."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...module_utils.contracts.release import GENERATE, Task
from ...module_utils.engine.builds import Report
from ..base.argv import Flags
from ..base.problems import Problem, Problems, refusal
from ..engines.ranks import Layout
from ..engines.vllm import companions, tasks
from ..engines.vllm.arguments import Arguments, translate
from ..engines.vllm.capabilities import capabilities_of
from ..engines.vllm.workload import Workload, read_workload
from ..hardware.gpus import GpuKind
from ..settings.cluster import Cluster
from ..settings.service import Service
from ..sizing.cases import Case
from ..sizing.configs import ModelConfig, config_on_node, with_overrides
from ..sizing.fit import outline_of, shape_of
from ..sizing.shares import least_utilization
from .nodes import Node

_NO_CONFIG = "no node has shown its config.json, and `model_config` does not give it"
_UTILIZATION, _CACHE_BYTES = "gpu-memory-utilization", "kv-cache-memory-bytes"
_SMALL_SHARE = 0.5


@dataclass(frozen=True, kw_only=True)
class Demand:
    """`case` is for one GPU. `mistakes` are those in its flags, which are reported with the rest of its plan.

    A service that `is_small` does not generate text, and needs at most half of one GPU.
    One that `awaits_config` cannot be sized until a deployment has downloaded its config, and is placed again then.
    """

    task: Task
    arguments: Arguments
    case: Case
    has_config: bool
    is_small: bool
    awaits_config: bool
    mistakes: Sequence[Problem]

    @functools.cached_property
    def share(self) -> float:
        """Of a GPU's memory. With a fixed KV cache, vLLM may take more than its utilisation."""
        workload = self.case.workload
        if _UTILIZATION not in self.arguments.args:
            return 1
        needed = (least_utilization(self.case, Layout()) or 1) if workload.kv_cache_bytes else 0
        return min(max(workload.utilization, needed), 1)


def demand_of(name: str, cluster: Cluster, nodes: Mapping[str, Node]) -> Demand:
    service, path = cluster.services[name], cluster.model_path(name)
    members = [nodes[host] for host in cluster.service_hosts[name]]
    report, gpu = engine_report(service, members), weakest_gpu(members)
    if report and report["vllm"] is None:
        raise refusal(f"{service.engine.name} has no vLLM", "Use an engine that has vLLM.", "engine")
    engine = capabilities_of(
        image=service.engine.image, version=service.engine.version, profile=service.profile, report=report
    )
    host_env = {key: value for node in members for key, value in node.settings.engine_env.items() if value is not None}
    states = [node.facts["models"][path] for node in members if node.facts]
    config = _config_in(path, service.model, members) or cluster.model_configs.get(name)
    args, adapters, draft = _with_companions(service, cluster.storage_path(name), members)

    problems, task = Problems(), service.task or GENERATE
    with problems.collect():
        fields = with_overrides(config, args).fields if config else {}
        found = tasks.found_task(args, fields, has_pooling=any(state["has_pooling"] for state in states))
        if service.task:
            tasks.require_able(service.task, fields)
        task = service.task or found
        args = {**args, **tasks.task_flags(task, found, args, engine, is_known=config is not None)}
    with problems.collect():
        args = {**args, **companions.adapter_flags(args, adapters)}
    arguments, workload = Arguments(args, dict(service.env), service.all2all, [], []), Workload()
    with problems.collect():
        arguments = translate(dataclasses.replace(service.requested, args=args), engine, gpu, host_env)
    with problems.collect():
        workload = read_workload(arguments.args, {**arguments.env, **host_env}, arguments.all2all)
    shape, unknown = shape_of(config, arguments.args) if config else (None, _NO_CONFIG)
    case = Case(
        shape=shape,
        workload=workload,
        engine=engine,
        gpu=gpu,
        nodes=1,
        gpus_per_node=1,
        unknown=unknown,
        executor="ray" if service.executor == "ray_serve" else service.executor,
        # With no facts, assume that discovery will find rails.
        has_rails=all(node.ports or (not node.facts and node.settings.rail_interfaces is None) for node in members),
        overrule_memory="memory" in service.overrule,
        outline=outline_of(config, arguments.args) if config else None,
        draft=draft,
        pools=task in tasks.POOLING,
    )
    least = least_utilization(case, Layout()) if task != GENERATE else None
    is_small = task != GENERATE and (least or 0) <= _SMALL_SHARE and (service.layout or Layout()).gpus == 1
    is_unsized = is_small and service.args.keys().isdisjoint((_UTILIZATION, _CACHE_BYTES))
    if is_unsized and least:
        arguments = dataclasses.replace(arguments, args={**arguments.args, _UTILIZATION: least})
        case = dataclasses.replace(case, workload=dataclasses.replace(workload, utilization=least))
    return Demand(
        task=task,
        arguments=arguments,
        case=case,
        has_config=config is not None,
        is_small=is_small,
        awaits_config=config is None and (any(state["missing"] for state in states) or (is_unsized and not states)),
        mistakes=problems.found,
    )


def weakest_gpu(nodes: Sequence[Node]) -> GpuKind | None:
    """The GPU with the least memory. If any node has facts, those that are known only from settings are ignored."""
    asked = [node for node in nodes if node.facts] or nodes
    kinds = {node.gpu: node.name for node in asked if node.gpu}
    if len({kind.vendor for kind in kinds}) > 1:
        found = ", ".join(f"{host} has {kind.name}" for kind, host in kinds.items())
        raise refusal(f"no engine runs on all of its nodes: {found}", "Give each kind a service.", "hosts")
    return min(kinds, key=lambda kind: kind.memory_gib or 0, default=None)


def engine_report(service: Service, nodes: Sequence[Node]) -> Report | None:
    states = (node.facts["engines"][service.engine.name] for node in nodes if node.facts)
    return next((state["report"] for state in states if state and state["report"]), None)


def _config_in(folder: str, model: str, nodes: Sequence[Node]) -> ModelConfig | None:
    configs = (config_on_node(model, node.facts["models"][folder]) for node in nodes if node.facts)
    return next(filter(None, configs), None)


def _with_companions(
    service: Service, storage: str, nodes: Sequence[Node]
) -> tuple[Flags, dict[str, Mapping[str, object]], ModelConfig | None]:
    """The flags with each companion's folder in place of its id; the adapters' configs; and the draft model's."""
    adapters, draft = dict[str, Mapping[str, object]](), None
    folders = {companion: source.model_path(storage) for companion, source in service.companions.items()}
    for companion, folder in folders.items():
        config = _config_in(folder, companion.model, nodes)
        if not companion.adapter:
            draft = config
        elif config:
            adapters[companion.adapter] = config.fields
    return companions.with_folders(service.args, folders.get), adapters, draft
