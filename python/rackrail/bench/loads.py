"""The loads that suit each task: their presets, and the options that apply."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NotRequired, TypedDict, cast

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import (
    EMBED,
    GENERATE,
    RERANK,
    TRANSCRIBE,
    Task,
)
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import did_you_mean
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.tables import table
from rackrail.errors import InputError

_LEAST_PROMPTS = 8


@dataclass(frozen=True)
class Workload:
    """`unit` is that of the sustained rate. `sizes` shape a request, and a target may limit the `latencies`."""

    preset: str
    unit: str
    sizes: tuple[str, ...]
    latencies: tuple[str, ...] = ("latency_ms",)


WORKLOADS: dict[Task, Workload] = {
    GENERATE: Workload("default", "tokens/s", ("input_tokens", "output_tokens"), ("ttft_ms", "tpot_ms")),
    EMBED: Workload("embed", "inputs/s", ("input_tokens", "batch")),
    RERANK: Workload("rerank", "documents/s", ("input_tokens", "batch")),
    TRANSCRIBE: Workload("transcribe", "audio seconds/s", ()),
}


class Sizes(TypedDict, total=False):
    """A load has those of its task. `batch` counts the inputs or documents of one request."""

    input_tokens: int
    output_tokens: int
    batch: int


class Load(Sizes):
    concurrency: int
    prompts: int
    seed: int


class Reference(TypedDict):
    peak_per_node: float
    source: str


class Preset(Sizes):
    """An entry of data/loads.yml. Unless `prompts` is given, a load has `rounds` times its concurrency."""

    task: NotRequired[Task]
    concurrency: list[int]
    rounds: int
    prompts: NotRequired[int]
    seed: NotRequired[int]
    reference: NotRequired[Reference]


def given(**options: float | None) -> dict[str, float]:
    return {name: value for name, value in options.items() if value}


def require_known(preset: str | None) -> None:
    if preset and preset not in table("loads"):
        raise InputError(f"There is no preset {preset}. {did_you_mean(preset, table('loads'))}")


def require_applicable(service: str, task: Task, options: Mapping[str, float]) -> None:
    own = (*WORKLOADS[task].sizes, "prompts", *WORKLOADS[task].latencies)
    if others := [name for name in options if name not in own]:
        raise InputError(f"The task of {service} is {task}, so leave out {_flags(*others)}. It takes {_flags(*own)}.")


def _flags(*names: str) -> str:
    return ", ".join(f"--{name.replace('_', '-')}" for name in names)


def read_preset(task: Task, name: str | None, sizes: Mapping[str, object]) -> Preset:
    """The `sizes` replace the preset's."""
    preset = table("loads")[name or WORKLOADS[task].preset]
    if (its_task := preset.get("task", GENERATE)) != task:
        raise InputError(f"The preset {name} is for the task {its_task}, not {task}. Leave out --preset.")
    return cast("Preset", {**preset, **sizes})


def sizes_in(sized: Sizes) -> Sizes:
    return cast("Sizes", {name: size for name, size in sized.items() if name in Sizes.__annotations__})


def load_of(preset: Preset, concurrency: int, earlier: int) -> Load:
    """`earlier` counts the loads before it. Each gets a new seed, or its prompts would be in the prefix cache."""
    return {
        **sizes_in(preset),
        "concurrency": concurrency,
        "prompts": preset.get("prompts") or max(concurrency * preset["rounds"], _LEAST_PROMPTS),
        "seed": preset["seed"] + earlier if "seed" in preset else secrets.randbelow(2**31),
    }
