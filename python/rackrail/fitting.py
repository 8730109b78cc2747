"""Whether a model runs on some hardware, and how, with no inventory and no node."""

import dataclasses
import os
import re
from typing import Any, cast

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import Task
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base import parsers
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.argv import Flags
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import Refusal, did_you_mean, refusal
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.typed_paths import expanded
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.ranks import Layout, read_layout
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.arguments import translate
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.capabilities import (
    capabilities_of,
    newest_version,
)
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.flags import read_args
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.tasks import found_task
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.workload import read_workload
from ansible_collections.rackrail.vllm.plugins.plugin_utils.hardware.gpus import GpuKind, listed_gpus, named_gpu
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.service import Service
from ansible_collections.rackrail.vllm.plugins.plugin_utils.sizing import fit as sizing
from ansible_collections.rackrail.vllm.plugins.plugin_utils.sizing.cases import Case
from ansible_collections.rackrail.vllm.plugins.plugin_utils.sizing.configs import ModelConfig, read_config
from ansible_collections.rackrail.vllm.plugins.plugin_utils.sizing.layouts import GOALS
from rackrail.errors import InputError
from rackrail.hub import config_from_hub
from rackrail.results import Fit

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.json)")


def fit(
    config: str | os.PathLike[str],
    *,
    gpu: str,
    gpu_memory: float | None = None,
    nodes: int | None = None,
    gpus_per_node: int = 8,
    tensor: int | None = None,
    pipeline: int | None = None,
    data: int | None = None,
    expert: bool = False,
    goal: str = GOALS[0],
    engine_version: str | None = None,
    all2all: str | None = None,
    aiter: bool = False,
    draft: str | os.PathLike[str] | None = None,
    **args: Any,
) -> Fit:
    """`config` is a config.json, a model's folder or a Hub id. `args` are vLLM's flags, such as `max_model_len`.

    `draft` is a draft model, given as `config` is.
    With no sizes, a layout is chosen for the goal. With sizes and no `nodes`, there are as many nodes as they take.
    """
    try:
        sizes = {"tensor": tensor, "pipeline": pipeline, "data": data}
        layout = _layout({name: size for name, size in sizes.items() if size is not None}, expert=expert)
        gpus_per_node, wanted = parsers.integer(1, 1024)(gpus_per_node), layout.gpus if layout else 0
        nodes = parsers.integer(1, 4096)(max(-(-wanted // gpus_per_node), 1) if nodes is None else nodes)
        kind = _gpu(gpu, gpu_memory)
        # Here the newest release is not a guess at some image's version, but the one that is asked about.
        engine = capabilities_of(version=parsers.version(engine_version or newest_version()))
        env = {"VLLM_ROCM_USE_AITER": "1"} if aiter else {}
        arguments = translate(Service(args=read_args(args), env=env, all2all=all2all).requested, engine, kind, {})
        workload = read_workload(arguments.args, arguments.env, all2all)
        model = _config(config)
        shape, unknown = sizing.shape_of(model, arguments.args)
        used = min(wanted or gpus_per_node, gpus_per_node) if nodes == 1 else gpus_per_node
        outline, drafter = sizing.outline_of(model, arguments.args), _config(draft) if draft else None
        case = Case(shape, workload, engine, kind, nodes, used, unknown, outline=outline, draft=drafter)
        found = sizing.fit(case, layout, parsers.one_of(*GOALS)(goal))
        return _result(found, _task(model, arguments.args), arguments.notices)
    except Refusal as refused:
        raise InputError(re.sub(r"^args\.", "--", str(refused), flags=re.MULTILINE)) from None


def _layout(sizes: dict[str, int], *, expert: bool) -> Layout | None:
    return read_layout({**(sizes or {"data": "auto"}), "expert": expert}) if sizes or expert else None


def _gpu(name: str, memory: float | None) -> GpuKind:
    kind = named_gpu(name, None if memory is None else parsers.number(1, 4096)(memory))
    if kind.memory_gib is None:
        longer = [listed for listed in listed_gpus() if listed.lower().startswith(kind.name.lower())]
        hint = f"Did you mean {longer[0]}?" if longer else did_you_mean(kind.name, listed_gpus())
        fix = f"{hint} For another GPU, give its GiB with --gpu-memory."
        raise refusal(f"the memory of {name!r} is not known", fix, "--gpu")
    return kind


def _config(named: str | os.PathLike[str]) -> ModelConfig:
    given, path = os.fspath(named), expanded(named)
    return config_from_hub(given) if _HUB_ID.fullmatch(given) and not os.path.lexists(path) else read_config(path)


def _task(model: ModelConfig, args: Flags) -> Task | None:
    """None for a model that Rackrail can size and not serve."""
    try:
        return found_task(args, model.fields, has_pooling=False)
    except Refusal:
        return None


def _result(found: sizing.Fit, task: Task | None, notices: list[str]) -> Fit:
    summary, more = found.summary(), found.more_nodes
    result = {
        "fits": found.fits,
        "task": task,
        "layout": dataclasses.asdict(found.verdict.layout),
        "nodes": found.case.nodes,
        "engine_version": found.case.engine.version,
        **summary,
        "problems": [f"{problem.what}. {problem.fix}" for problem in found.problems()],
        "warnings": [*notices, *found.warnings],
        "alternatives": [dataclasses.asdict(layout) for layout in found.alternatives],
        "nodes_needed": more[0] if more else None,
    }
    return cast("Fit", result)
