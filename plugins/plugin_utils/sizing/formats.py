"""How many bytes a weight takes, and which weights a quantisation leaves alone."""

from __future__ import annotations

import dataclasses
import fnmatch
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

EXPERTS = "mlp.experts.0.up_proj"

_FP8_METHODS = ("fp8", "fbgemm_fp8", "ptpc_fp8")
_FP8_SKIP_LISTS = ("modules_to_not_convert", "ignored_layers")
_SKIP_LISTS = (*_FP8_SKIP_LISTS, "ignore", "exclude_modules", "exclude")
_OUTSIDE_THE_LAYERS = re.compile(r"vision|visual|audio|multi_modal|^(model\.)?mtp")
_OTHER_NAMES = {
    r"feed_forward|block_sparse_moe|\bffn\b|mixer(?=\.(experts|shared_expert|up_proj|down_proj))": "mlp",
    r"share_expert\b": "mlp.shared_experts",
    r"shared_expert\b": "shared_experts",
    r"\battn\b|mixer(?=\.[qkvo]_proj)": "self_attn",
    r"qkv_proj": "q_proj",
    r"linear_attn|\bmamba\b": "mixer",
    r"(?<=\d\.)(moe\.)?experts": "mlp.experts",
}
_PART = re.compile(r"layers\.\d+\.(mlp\.experts|mlp\.shared_experts|\w+)")


@dataclass(frozen=True)
class Format:
    """`weight_bytes` includes the scales, and is None for a format that is not known here.

    One scale covers a `block` of FP8 weights, or a `group` of integer ones, so a shard cannot end inside it.
    `experts` is their format where it differs. A checkpoint of mixed precision quantises only its `parts`.
    """

    name: str
    weight_bytes: float | None
    method: str = ""
    block: int | None = None
    group: int | None = None
    experts_only: bool = False
    skipped: tuple[str, ...] = ()
    fp8_cache: bool = False
    experts: Format | None = None
    parts: tuple[tuple[str, Format], ...] = ()
    is_guess: bool = False

    def __str__(self) -> str:
        return f"{self.name} by its name, though its config does not say so" if self.is_guess else self.name

    def of(self, layer: int, module: str) -> Format | None:
        """The format of a module such as self_attn.o_proj, or None if it is not quantised."""
        name = f"layers.{layer}.{module}"
        if self.experts and module == EXPERTS:
            return self.experts
        if self.parts:
            return self._by_part.get(_part(name))
        if (self.experts_only and module != EXPERTS) or any(_matches(pattern, name) for pattern in self.skipped):
            return None
        return self

    @functools.cached_property
    def _by_part(self) -> dict[str, Format]:
        return dict(self.parts)


def read_format(described: Any) -> Format | None:
    """From a config's `quantization_config`."""
    if not described:
        return None
    try:
        return _described_format(described)
    except (AttributeError, LookupError, TypeError, ValueError, ArithmeticError, re.error):
        return Format("a quantisation that cannot be read", None)


def named_format(method: str) -> Format:
    """From --quantization, for a config that names none. ModelOpt's FP4 usually spares the attention."""
    if method in ("nvfp4", "modelopt_fp4"):
        return _described_format({"quant_algo": "NVFP4", "ignore": ["self_attn"]})
    return read_format({"quant_method": method}) or Format(method, None)


def with_fp4_experts(stored: Format, algorithm: Any) -> Format:
    return dataclasses.replace(stored, experts=named_format("nvfp4" if algorithm == "NVFP4" else "mxfp4"))


def with_experts_apart(stored: Format) -> Format:
    """For experts that stand beside a layer's MLP, and so are not skipped with it."""
    if stored.parts or any("experts" in pattern for pattern in stored.skipped):
        return stored
    return dataclasses.replace(stored, experts=dataclasses.replace(stored, skipped=()))


def _described_format(described: Mapping[str, Any]) -> Format:
    method = str(described.get("quant_method") or ("modelopt" if "quant_algo" in described else "")).lower()
    method = "modelopt" if method.startswith("modelopt") and "quant_algo" in described else method
    skipped = tuple(
        _plain(pattern)
        for key in (_FP8_SKIP_LISTS if method == "fp8" and "quant_algo" in described else _SKIP_LISTS)
        for pattern in described.get(key) or ()
        if not _OUTSIDE_THE_LAYERS.search(pattern)
    )
    is_mixed = method == "modelopt" and described.get("quantized_layers")
    found = _mixed(described["quantized_layers"]) if is_mixed else _uniform(method, described)
    reads_scheme = "quant_algo" in described or found.name.endswith("FP4")
    cache = described.get("kv_cache_quant_algo") or (reads_scheme and described.get("kv_cache_scheme"))
    return dataclasses.replace(found, method=found.method or method, skipped=skipped, fp8_cache=bool(cache))


def _uniform(method: str, described: Mapping[str, Any]) -> Format:
    kind, bits, unit = _scheme(method, described)
    if kind == "mx":
        return Format("MXFP8", 1 + 1 / 32)
    if kind == "float" and bits == 8:
        return Format("FP8", 1 + (4 / unit**2 if unit else 0), block=unit)
    if kind == "float" and bits == 4 and unit:
        return Format("NVFP4" if unit == 16 else "MXFP4", 0.5 + 1 / unit, experts_only=method == "mxfp4")
    if kind == "int":
        is_packed = method in ("awq", "gptq")
        # A 16-bit scale for each group, and in AWQ and GPTQ a zero point.
        extra = (2 + (bits / 8 if is_packed else 0)) / unit if unit else 0
        return Format(method.upper() if is_packed else f"INT{bits}", bits / 8 + extra, group=unit)
    return Format(method or "an unnamed quantisation", None)


def _mixed(layers: Mapping[str, Any]) -> Format:
    """It goes by the name of its narrowest format, which is the one that a GPU may lack."""
    algorithms = {
        _part(_plain(name)): entry["quant_algo"]
        for name, entry in layers.items()
        if "layers." in name and not _OUTSIDE_THE_LAYERS.search(name)
    }
    parts = tuple((part, _uniform("modelopt", {"quant_algo": algorithm})) for part, algorithm in algorithms.items())
    narrowest = min((found for __, found in parts), key=lambda found: found.weight_bytes or 0)
    return Format(narrowest.name, narrowest.weight_bytes, "modelopt_mixed", parts=parts)


def _scheme(method: str, described: Mapping[str, Any]) -> tuple[str, int, int | None]:
    """The weights' number type, their bits, and the side of a block or the length of a group."""
    algorithm = str(described.get("quant_algo") or "").upper()
    if "MXFP8" in (algorithm, method.upper()):
        return "mx", 8, 32
    if method in _FP8_METHODS or algorithm.startswith("FP8"):
        return "float", 8, _unit((described.get("weight_block_size") or [None])[0])
    if method == "mxfp4" or algorithm.endswith("NVFP4"):
        return "float", 4, 32 if method == "mxfp4" else 16
    if method in ("awq", "gptq"):
        return "int", int(described.get("bits", 4)), _unit(described.get("group_size", 128))
    if method == "quark":
        weight = described["global_quant_config"]["weight"]
        number = re.match(r"(fp|u?int)(\d+)", weight["dtype"])
        if number:
            return "float" if number[1] == "fp" else "int", int(number[2]), _unit(weight.get("group_size"))
    schemes = {
        (weights["type"], int(weights["num_bits"]), _unit((weights.get("block_structure") or [None])[0] or group))
        for weights in (entry["weights"] for entry in (described.get("config_groups") or {}).values())
        for group in [weights.get("group_size")]
    }
    return schemes.pop() if len(schemes) == 1 else ("", 0, None)


def _unit(size: Any) -> int | None:
    return int(size) if size and int(size) > 0 else None


def _part(module: str) -> str:
    found = _PART.match(module)
    return found[0] if found else module


def _plain(pattern: str) -> str:
    for other, usual in _OTHER_NAMES.items():
        pattern = re.sub(other, usual, pattern)
    if pattern.startswith("re:"):
        re.compile(pattern[3:])
        return pattern
    return pattern[pattern.index("layers.") :] if "layers." in pattern else pattern


def _matches(pattern: str, module: str) -> bool:
    if pattern.startswith("re:"):
        prefixes = ("", "model.", "language_model.model.", "model.language_model.")
        return any(re.match(pattern[3:], prefix + module) for prefix in prefixes)
    if "*" in pattern:
        return fnmatch.fnmatchcase(module, pattern) or fnmatch.fnmatchcase(module, f"{pattern}.*")
    return f".{pattern}." in f".{module}."
