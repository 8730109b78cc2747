"""The flags that are Rackrail's to set, and what the rest of the plan must know of a service's own."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from ...base.argv import DERIVED, Flags, fields_in, read_flags
from ...base.vaulted import Vaulted

SHORT_NAMES = {
    "tp": "tensor-parallel-size",
    "pp": "pipeline-parallel-size",
    "dp": "data-parallel-size",
    "ep": "enable-expert-parallel",
    "cc": "compilation-config",
    "dcp": "decode-context-parallel-size",
    "pcp": "prefill-context-parallel-size",
    "sc": "speculative-config",
    "dph": "data-parallel-hybrid-lb",
    "q": "quantization",
}
HYBRID, CHAT_TEMPLATE = "data-parallel-hybrid-lb", "chat-template"
_LAYOUT = "Use the service's `layout`."
VLLM_OWNED = {
    **dict.fromkeys(("tensor-parallel-size", "pipeline-parallel-size", "data-parallel-size"), _LAYOUT),
    "enable-expert-parallel": _LAYOUT,
    **dict.fromkeys(("host", "uds", "nnodes", "node-rank", "master-addr", "master-port", "headless"), DERIVED),
    **{f"data-parallel-{name}": DERIVED for name in ("size-local", "start-rank", "rank", "address", "rpc-port")},
    "data-parallel-backend": "Use the service's `executor`.",
    **dict.fromkeys(
        ("data-parallel-external-lb", "data-parallel-multi-port-external-lb"),
        f"Use {HYBRID}, under which the front door balances between the nodes.",
    ),
    **{name: f"Use the service's `{name.replace('-', '_')}`." for name in ("model", "port", "revision", "api-key")},
    "served-model-name": "Use the service's `served_name`, which takes a list too.",
    "distributed-executor-backend": "Use the service's `executor`.",
    "all2all-backend": "Use the service's `all2all`.",
    "prefill-context-parallel-size": "It takes more GPUs than the layout has. Leave it out.",
    "hf-token": "Use rackrail_hub_token, which stays out of every command line.",
    **dict.fromkeys(("ssl-keyfile", "ssl-certfile"), "The front door speaks plain HTTP to the engine. Leave it out."),
}
# `rackrail batch` has options in place of a layout.
BATCH_OWNED = VLLM_OWNED | {
    "tensor-parallel-size": "Use --tensor.",
    "pipeline-parallel-size": "Use --pipeline.",
    "data-parallel-size": "Use --copies.",
    HYBRID: "Use --copies.",
}
# The most sequences, and the most tokens, in one step of the engine.
SEQUENCES, TOKENS = "max-num-seqs", "max-num-batched-tokens"
# vLLM's defaults depend on its version and the GPU. These are its smallest for sequences, and its usual for tokens.
DEFAULT_SEQUENCES, DEFAULT_TOKENS = 128, 8192
# The old and the new name of one flag.
GRAPH_SIZES = ("cuda-graph-sizes", "cudagraph-capture-sizes")
# Other flags have paths too, but the engine writes to those, or they hold the media that clients refer to.
_FLAGS_THAT_NAME_FILES = (
    CHAT_TEMPLATE,
    "tokenizer",
    "generation-config",
    "hf-config-path",
    "lora-modules",
    "speculative-config",
    "spec-model",
    "tool-parser-plugin",
    "reasoning-parser-plugin",
)


def read_args(raw: Any) -> Flags:
    return read_flags(raw, VLLM_OWNED, SHORT_NAMES)


def field_of(args: Flags, flag: str, name: str) -> Any:
    """One field of a flag that takes JSON, whether it is given as a mapping, as text, or with a dot."""
    for dotted in (f"{flag}.{name}", f"{flag}.{name.replace('_', '-')}"):
        if args.get(dotted) is not None:
            return args[dotted]
    return (fields_in(args.get(flag)) or {}).get(name)


def values_naming_files(args: Flags) -> list[object]:
    return [value for flag, value in args.items() if flag.partition(".")[0] in _FLAGS_THAT_NAME_FILES]


def relative_template(args: Flags) -> str | None:
    """The chat template's path, if it is neither absolute nor the template itself."""
    given = args.get(CHAT_TEMPLATE)
    is_path = isinstance(given, str) and not isinstance(given, Vaulted) and re.fullmatch(r"[^{}\n]{1,255}", given)
    return str(given) if is_path and not str(given).startswith("/") else None


def trusts_remote_code(args: Flags) -> bool:
    return bool(args.get("trust-remote-code"))


def keeps_statistics(args: Flags) -> bool:
    return not args.get("disable-log-stats")


def batch_size(args: Flags) -> int | None:
    """None if it is not given, or if it came from a vault and so must not be shown."""
    given = args.get(SEQUENCES)
    return int(str(given)) if str(given).isdecimal() and not isinstance(given, Vaulted) else None


def media_domains(args: Flags) -> tuple[str, ...]:
    allowed = args.get("allowed-media-domains") or ()
    return tuple(allowed) if isinstance(allowed, list | tuple) else (allowed,)


def config_overrides(args: Flags) -> list[Mapping[str, Any]]:
    """What is laid over the model's config.json, in order."""
    overrides = [fields_in(args.get("hf-overrides")) or {}]
    for name, value in args.items():
        flag, *path = name.split(".")
        if flag == "hf-overrides" and path:
            overrides.append(functools.reduce(lambda inner, key: {key: inner}, reversed(path), value))
    return overrides


def quantization(args: Flags) -> str | None:
    return args.get("quantization")
