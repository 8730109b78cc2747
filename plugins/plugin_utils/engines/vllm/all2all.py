"""Selecting an all-to-all backend on any engine, and what MoRI needs besides."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...base import parsers
from ...base.problems import Problems, did_you_mean
from ...hardware.gpus import GpuKind
from .capabilities import lifetimes
from .validation import ALL2ALL_VARIABLE, Requested, Validation

_MORI_NEEDS = {
    "VLLM_ROCM_USE_AITER": "1",
    "VLLM_ROCM_USE_AITER_MOE": "1",
    "VLLM_ROCM_USE_AITER_FUSION_SHARED_EXPERTS": "0",
}
_MORI_IN_THE_LOG = r"Using mori\w* all2all manager|Using mori\w*PrepareAndFinalize"


@dataclass(frozen=True)
class Selection:
    backend: str | None = None
    args: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    log_patterns: tuple[str, ...] = ()


def uses_mori(all2all: str | None) -> bool:
    return (all2all or "").startswith("mori")


def select(service: Requested, env: Mapping[str, str | None], gpu: GpuKind | None, validation: Validation) -> Selection:
    """The variable, on an engine that reads it, gets the same checks as `all2all`."""
    by_variable = env.get(ALL2ALL_VARIABLE) if ALL2ALL_VARIABLE in validation.engine.variables else None
    backend = service.all2all or by_variable
    if backend is None:
        return Selection()
    if by_variable not in (None, backend):
        validation.problems.add(f"`all2all` asks for {backend}", "Leave it out.", f"env.{ALL2ALL_VARIABLE}")
    args, selector_env = _selector(backend, validation)
    if not uses_mori(backend):
        return Selection(backend, args, selector_env)
    _check_mori({**_MORI_NEEDS, **env}, gpu, service, validation.problems)
    return Selection(backend, args, {**_MORI_NEEDS, **selector_env}, (_MORI_IN_THE_LOG,))


def _selector(wanted: str, validation: Validation) -> tuple[dict[str, str], dict[str, str]]:
    """The flag, or else the variable, that selects the backend."""
    engine, backends = validation.engine, validation.engine.all2all_backends
    if engine.profile and wanted in engine.profile.all2all_by_variable:
        return {}, {ALL2ALL_VARIABLE: wanted}
    name = "mori_high_throughput" if wanted == "mori" and "mori" not in backends else wanted
    if name not in backends:
        name, lifetime = wanted, lifetimes("all2all_backends").get(wanted)
        fix = did_you_mean(wanted, backends, f"It has: {', '.join(sorted(backends)) or 'none'}.")
        if lifetime and parsers.version_numbers(lifetime[0]) > engine.planned_for:
            fix = f"It was added in {lifetime[0]}. For a vendor's build that has it, give an `engine_profile`."
        is_sure = bool(engine.report or not engine.is_guess or not lifetime)
        validation.add(f"{engine} has no all-to-all backend {wanted}", fix, "all2all", is_sure=is_sure)
    return ({"all2all-backend": name}, {}) if "all2all-backend" in engine.flags else ({}, {ALL2ALL_VARIABLE: name})


def _check_mori(env: Mapping[str, str | None], gpu: GpuKind | None, service: Requested, problems: Problems) -> None:
    if gpu and gpu.lacks("aiter"):
        problems.add(f"MoRI does not run on {gpu.name}", "It needs an MI300X or later. Leave it out.", "all2all")
    for name, needed in _MORI_NEEDS.items():
        if env.get(name) not in (needed, "true" if needed == "1" else "false"):
            problems.add(f"MoRI needs this to be {needed}", "Leave it out, and Rackrail sets it.", f"env.{name}")
    if service.verify_log is None and (env.get("VLLM_LOGGING_LEVEL") or "INFO").upper() not in ("INFO", "DEBUG"):
        fix = "Use INFO, or skip that check with verify_log: []."
        problems.add("this would hide the line that proves that MoRI is in use", fix, "env.VLLM_LOGGING_LEVEL")
