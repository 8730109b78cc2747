"""From a mapping of flags to an argv, and the flags that are Rackrail's to set."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from . import values
from .problems import Problems, refusal

_SHORT = {
    "tp": "tensor-parallel-size",
    "pp": "pipeline-parallel-size",
    "dp": "data-parallel-size",
    "ep": "enable-expert-parallel",
    "cc": "compilation-config",
    "dcp": "decode-context-parallel-size",
    "pcp": "prefill-context-parallel-size",
    "sc": "speculative-config",
    "q": "quantization",
}
_LAYOUT = "Use the service's `layout`."
_DERIVED = "Leave it out: the plan works it out for each node."
VLLM_OWNED = {
    **dict.fromkeys(("tensor-parallel-size", "pipeline-parallel-size", "data-parallel-size"), _LAYOUT),
    "enable-expert-parallel": _LAYOUT,
    **dict.fromkeys(("host", "uds", "nnodes", "node-rank", "master-addr", "master-port", "headless"), _DERIVED),
    **{f"data-parallel-{name}": _DERIVED for name in ("size-local", "start-rank", "rank", "address", "rpc-port")},
    **{f"data-parallel-{name}": _DERIVED for name in ("backend", "hybrid-lb", "external-lb")},
    **{name: f"Use the service's `{name.replace('-', '_')}`." for name in ("model", "port", "revision", "api-key")},
    "served-model-name": "Use the service's `served_name`.",
    "distributed-executor-backend": "Use the service's `executor`.",
    "all2all-backend": "Use the service's `all2all`.",
    "prefill-context-parallel-size": "It takes more GPUs than the layout has. Leave it out.",
    "hf-token": "Use rackrail_hub_token, which stays out of every command line.",
    **dict.fromkeys(("ssl-keyfile", "ssl-certfile"), "The front door speaks plain HTTP to the engine. Leave it out."),
}
# One setting, in its old spelling and its new.
GRAPH_SIZES = ("cuda-graph-sizes", "cudagraph-capture-sizes")
RAY_OWNED = dict.fromkeys(("head", "address", "port", "node-ip-address", "num-gpus", "temp-dir", "block"), _DERIVED)


def long_name(key: str) -> str:
    """`max_model_len`, `--max-model-len` and `-cc.mode` as vLLM's help spells them, less the dashes."""
    name, dot, field = key.lstrip("-").partition(".")
    return _SHORT.get(name, name).replace("_", "-") + dot + field


def read_flags(raw: Any, owned: Mapping[str, str]) -> dict[str, Any]:
    """`no-x: true` becomes `x: false`, so that either spelling overrides a recipe's."""
    problems, flags = Problems(), {}
    for key, given in values.mapping(raw).items():
        with problems.collect(key):
            name = long_name(key)
            if not re.fullmatch(r"[A-Za-z0-9][\w.+-]*", name):
                raise refusal("this is not a flag's name", "Write flags as {max-model-len: 8192}.")
            value = given.lower() == "true" if isinstance(given, str) and given.lower() in ("true", "false") else given
            if name.startswith("no-") and isinstance(value, bool):
                name, value = name.removeprefix("no-"), not value
            if name in owned:
                raise refusal("Rackrail sets this flag", owned[name])
            if name in flags:
                raise refusal(f"--{name} is given twice", "Keep one spelling.")
            flags[name] = value
            to_argv({name: value})
    problems.raise_any()
    return flags


def fields_in(value: Any) -> Mapping[str, Any] | None:
    """The value of a flag that takes JSON, whether it is given as a mapping or as text. None for anything else."""
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return None
    return value if isinstance(value, Mapping) else None


def to_argv(flags: Mapping[str, Any], known: Collection[str] | None = None) -> list[str]:
    argv: list[str] = []
    for name, value in flags.items():
        flag = f"--{name}"
        if value is None:
            continue
        if isinstance(value, bool) and "." in name:
            argv += [flag, json.dumps(value)]
        elif value is True:
            argv.append(flag)
        elif value is False:
            # A switch with no negative form is off unless it is given.
            if known is None or f"no-{name}" in known or name not in known:
                argv.append(f"--no-{name}")
        elif isinstance(value, (list, tuple)):
            argv += [flag, *map(_word, value)]
        else:
            word = _word(value)
            argv += [f"{flag}={word}"] if word.startswith("-") else [flag, word]
    return argv


def _word(value: Any) -> str:
    return values.word(json.dumps(value, default=str) if isinstance(value, Mapping) else value)
