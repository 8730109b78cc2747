"""A service's flags and variables translated for one engine. What that engine would ignore is refused."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...base import parsers
from ...base.argv import Flags, fields_in
from ...base.problems import Problems, did_you_mean, refusal
from ...hardware.gpus import GpuKind
from . import all2all
from .capabilities import Capabilities, lifetimes
from .flags import GRAPH_SIZES, field_of
from .output_parsers import check_parsers
from .validation import Requested, Validation
from .workload import DEFAULT_UTILIZATION

_AITER = "VLLM_ROCM_USE_AITER"
# An engine that does not know one of these already behaves as it asks, so it is dropped and not refused.
_MOOT = {"VLLM_USE_V1": "1", "VLLM_ROCM_USE_AITER_FUSION_SHARED_EXPERTS": "0", "disable-log-requests": True}
# The front door reads these from `args`, so they are also accepted for an engine that is too old to have them.
_DOOR_SWITCHES = ("trust-request-chat-template", "trust-request-mm-kwargs", "enable-mm-embeds")


@dataclass(frozen=True)
class Arguments:
    """`env` has the service's variables, with None for one that is to be left out."""

    args: Flags
    env: dict[str, str | None]
    all2all: str | None
    log_patterns: list[str]
    notices: list[str]


def translate(
    service: Requested, engine: Capabilities, gpu: GpuKind | None, host_env: Mapping[str, str | None]
) -> Arguments:
    """`host_env` has the variables that any of the service's hosts lays over the service's own."""
    validation = Validation(engine, service.keys)
    args: Flags = {name: value for name, value in service.args.items() if value is not None}
    # On the CPU the flag is a fraction of the host's memory.
    is_sized = "gpu-memory-utilization" in service.args or "kv-cache-memory-bytes" in args
    if not (is_sized or (gpu and gpu.vendor == "cpu")):
        args = {"gpu-memory-utilization": DEFAULT_UTILIZATION, **args}
    with validation.problems.collect("args"):
        args = _graph_sizes(args, engine)
    selection = all2all.select(service, {**service.env, **host_env}, gpu, validation)
    env: dict[str, str | None] = {**selection.env, **service.env}
    args = {name: _flag_value(name, value, validation) for name, value in args.items()}
    args = {**selection.args, **{name: value for name, value in args.items() if value is not None}}
    for name, value in {**env, **host_env}.items():
        if value is not None and not _keep_variable(name, value, validation):
            env[name] = None
    check_parsers(args, validation)
    _check_aiter({**env, **host_env}, gpu, validation.problems)
    validation.problems.raise_any()
    patterns = selection.log_patterns if service.verify_log is None else service.verify_log
    return Arguments(args, env, selection.backend, list(patterns), validation.notices)


def _flag_value(name: str, value: Any, validation: Validation) -> Any:
    """None for a flag that is to be left out."""
    engine, setting = validation.engine, f"args.{name}"
    flag, is_dotted, __ = name.partition(".")
    if flag not in engine.flags and f"no-{flag}" not in engine.flags:
        if _MOOT.get(name) is value or (name in _DOOR_SWITCHES and isinstance(value, bool)):
            return None
        validation.about_a_name("flags", flag, engine.flags, setting)
    choices = engine.choices(name)
    if choices and isinstance(value, str) and value.lower() not in map(str.lower, choices):
        validation.problems.add(f"{engine} does not take {value!r}", did_you_mean(value, choices), setting)
    needs = {
        "dotted_flags": is_dotted and "a flag with a dot in it",
        "cudagraph_mode": field_of({name: value}, "compilation-config", "cudagraph_mode") and "cudagraph_mode",
    }
    for trait, needed in needs.items():
        if needed and not engine.has(trait):
            fix = f"That was added in {lifetimes('traits')[trait][0]}. Use a newer engine, or leave it out."
            validation.add(f"{engine} does not take {needed}", fix, setting, is_sure=not engine.is_guess)
    return value if is_dotted else _with_arity(name, value, validation)


def _with_arity(name: str, value: Any, validation: Validation) -> Any:
    engine = validation.engine
    if engine.report:
        takes = engine.report["arity"].get(f"--{name}")
    else:
        takes = "none" if f"no-{name}" in engine.flags else None
    if takes == "none" and not isinstance(value, bool):
        with validation.problems.collect(f"args.{name}"):
            return parsers.boolean(value)
    # Before 0.9, some switches were turned off by a word.
    if takes == "optional" and value is False:
        return "False"
    if takes == "value" and isinstance(value, bool):
        validation.problems.add(
            "this flag takes a value", "Give one; a null value leaves the flag out.", f"args.{name}"
        )
    return value


def _keep_variable(name: str, value: str, validation: Validation) -> bool:
    engine = validation.engine
    if name.startswith("VLLM_") and name not in engine.variables:
        if _MOOT.get(name) == value:
            # It does no harm, so it stays unless the engine is known.
            return engine.is_guess and not engine.report
        validation.about_a_name("variables", name, engine.variables, f"env.{name}")
    return True


def _check_aiter(env: Mapping[str, str | None], gpu: GpuKind | None, problems: Problems) -> None:
    on = [name for name, value in env.items() if name.startswith(_AITER) and (value or "").lower() in ("1", "true")]
    if _AITER in on and gpu and gpu.lacks("aiter"):
        problems.add(f"AITER does not run on {gpu.name}, so vLLM would ignore this", "Leave it out.", f"env.{_AITER}")
    if _AITER in on or env.get(_AITER):
        return
    for name in on:
        problems.add(
            f"vLLM would ignore this while {_AITER} is off", "Set that to 1 too, or leave this out.", f"env.{name}"
        )


def _graph_sizes(args: Flags, engine: Capabilities) -> Flags:
    """In the old flag, one number is the largest size and several are the sizes. The new flags tell those apart."""
    old, new = GRAPH_SIZES
    given = [name for name in GRAPH_SIZES if name in args]
    if len(given) > 1:
        raise refusal(f"--{old} and --{new} are one setting", "Keep one.")
    if not given:
        return args
    rest = {name: value for name, value in args.items() if name not in given}
    sizes = list(parsers.list_of(parsers.integer(1, 2**20))(args[given[0]]))
    is_maximum = given == [old] and len(sizes) == 1
    # Where both flags exist, the old one is only another name for the new.
    if is_maximum and new in engine.flags:
        return {**rest, "max-cudagraph-capture-size": sizes[0]}
    if given[0] in engine.flags:
        return args
    if new in engine.flags:
        return {**rest, new: sizes}
    if old in engine.flags and len(sizes) > 1:
        return {**rest, old: sizes}
    if is_maximum:
        sizes = [size for size in (1, 2, 4, *range(8, sizes[0] + 1, 8)) if size <= sizes[0]]
    config = fields_in(rest.get("compilation-config", {}))
    if config is None:
        raise refusal(f"{engine} takes graph sizes only in compilation-config", "Write that as a mapping.")
    return {**rest, "compilation-config": {**config, "cudagraph_capture_sizes": sizes}}
