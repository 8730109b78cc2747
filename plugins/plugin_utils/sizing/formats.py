"""How many bytes a weight takes, and which weights a quantisation leaves alone."""

import fnmatch
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_FP8_METHODS = ("fp8", "fbgemm_fp8", "ptpc_fp8")
_SKIP_LISTS = ("modules_to_not_convert", "ignored_layers", "ignore", "exclude_modules", "exclude")
_TOWER = re.compile(r"vision|visual|audio|multi_modal")
_OTHER_NAMES = {"feed_forward": "mlp", "block_sparse_moe": "mlp", "shared_expert.": "shared_experts."}


@dataclass(frozen=True)
class Format:
    """`weight_bytes` includes the scales, and is None for a format that is not known here.

    One scale covers a `block` of FP8 weights, or a `group` of integer ones, so a shard cannot end inside it.
    """

    name: str
    weight_bytes: float | None
    block: int | None = None
    group: int | None = None
    experts_only: bool = False
    skipped: tuple[str, ...] = ()
    fp8_cache: bool = False

    def covers(self, module: str) -> bool:
        """`module` is a name such as layers.3.self_attn.o_proj."""
        if self.experts_only and ".experts." not in module:
            return False
        return not any(_matches(pattern, module) for pattern in self.skipped)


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
        return read_format({"quant_algo": "NVFP4", "ignore": ["self_attn"]}) or Format(method, None)
    return read_format({"quant_method": method}) or Format(method, None)


def _described_format(described: Mapping[str, Any]) -> Format:
    method = str(described.get("quant_method", "")).lower()
    skipped = tuple(
        _plain(pattern) for key in _SKIP_LISTS for pattern in described.get(key) or () if not _TOWER.search(pattern)
    )
    kind, bits, unit = _scheme(method, described)
    if kind == "float" and bits == 8:
        cache = described.get("kv_cache_quant_algo") or ("quant_algo" in described and described.get("kv_cache_scheme"))
        return Format("FP8", 1 + (4 / unit**2 if unit else 0), block=unit, skipped=skipped, fp8_cache=bool(cache))
    if kind == "float" and bits == 4 and unit:
        cache = described.get("kv_cache_quant_algo") or described.get("kv_cache_scheme")
        name = "NVFP4" if unit == 16 else "MXFP4"
        return Format(name, 0.5 + 1 / unit, experts_only=method == "mxfp4", skipped=skipped, fp8_cache=bool(cache))
    if kind == "int":
        is_packed = method in ("awq", "gptq")
        # A 16-bit scale for each group, and in AWQ and GPTQ a zero point.
        extra = (2 + (bits / 8 if is_packed else 0)) / unit if unit else 0
        return Format(method.upper() if is_packed else f"INT{bits}", bits / 8 + extra, group=unit, skipped=skipped)
    return Format(method or "an unnamed quantisation", None)


def _scheme(method: str, described: Mapping[str, Any]) -> tuple[str, int, int | None]:
    """The weights' number type, their bits, and the side of a block or the length of a group."""
    algorithm = str(described.get("quant_algo") or "").upper()
    if method in _FP8_METHODS or algorithm == "FP8":
        return "float", 8, _unit((described.get("weight_block_size") or [None])[0])
    if method == "mxfp4" or algorithm == "NVFP4":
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


def _plain(pattern: str) -> str:
    for other, usual in _OTHER_NAMES.items():
        pattern = pattern.replace(other, usual)
    if pattern.startswith("re:"):
        re.compile(pattern[3:])
        return pattern
    return pattern[pattern.index("layers.") :] if "layers." in pattern else pattern


def _matches(pattern: str, module: str) -> bool:
    if pattern.startswith("re:"):
        prefixes = ("model.", "language_model.model.", "model.language_model.")
        return any(re.match(pattern[3:], prefix + module) for prefix in prefixes)
    if "*" in pattern:
        return fnmatch.fnmatchcase(module, pattern) or fnmatch.fnmatchcase(module, f"{pattern}.*")
    return f".{pattern}." in f".{module}."
