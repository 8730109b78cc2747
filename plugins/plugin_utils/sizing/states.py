"""Mamba, linear attention and short convolutions: layers that keep a fixed state for a request, not a KV cache."""

import math
from dataclasses import dataclass

from .fields import Fields


@dataclass(frozen=True)
class State:
    """Counts of numbers in one layer, all of which tensor parallelism divides by head.

    `weights` are the projections in and out, which are nearly all. `module` is how a quantisation names them.
    """

    heads: int
    weights: int
    convolution: int
    recurrent: int
    is_32_bit: bool
    module: str = "mixer.out_proj"


def read_state(fields: Fields) -> State:
    hidden = fields.number("hidden_size")
    if fields.get("linear_attn_config"):
        return _kimi_delta(Fields(fields.get("linear_attn_config")), hidden)
    if fields.get("conv_L_cache"):
        inner = fields.number("conv_dim", hidden)
        return State(inner, 4 * hidden * inner, inner * (fields.number("conv_L_cache") - 1), 0, is_32_bit=False)
    if fields.get("layer_group_size"):
        return _ling(fields, hidden)
    is_32_bit = fields.get("mamba_ssm_cache_dtype") == "float32"
    if heads := fields.number("linear_num_value_heads", 0):
        inner, size = heads * fields.number("linear_value_head_dim"), fields.number("linear_key_head_dim")
        keys, kernel = fields.number("linear_num_key_heads") * size, fields.number("linear_conv_kernel_dim", 4)
    elif heads := fields.number("mamba_num_heads", 0):
        inner = fields.number("mamba_d_ssm", 0) or _mamba_width(fields, heads)
        size, kernel = fields.number("ssm_state_size"), fields.number("conv_kernel", 4)
        keys = fields.number("n_groups", 1) * size
    else:
        return _first_mamba(fields, hidden, is_32_bit=is_32_bit)
    return State(heads, hidden * (3 * inner + 2 * keys), (inner + 2 * keys) * (kernel - 1), inner * size, is_32_bit)


def _mamba_width(fields: Fields, heads: int) -> int:
    if isinstance(fields.get("mamba_head_dim"), int):
        return heads * fields.number("mamba_head_dim")
    return fields.number("mamba_expand") * fields.number("hidden_size")


def _first_mamba(fields: Fields, hidden: int, *, is_32_bit: bool) -> State:
    inner, size = fields.number("mamba_expand") * hidden, fields.number("ssm_state_size")
    rank = math.ceil(hidden / 16) if fields.get("mamba_dt_rank", "auto") == "auto" else fields.number("mamba_dt_rank")
    weights = inner * (3 * hidden + 2 * rank + 3 * size)
    return State(inner, weights, inner * (fields.number("conv_kernel", 4) - 1), inner * size, is_32_bit)


def _kimi_delta(fields: Fields, hidden: int) -> State:
    heads, size = fields.number("num_heads"), fields.number("head_dim")
    inner, kernel = heads * size, fields.number("short_conv_kernel_size", 4)
    low_rank = size * (hidden + inner)
    gate = hidden * inner if fields.get("use_full_rank_gate") else low_rank
    weights = 4 * hidden * inner + low_rank + gate
    return State(heads, weights, 3 * inner * (kernel - 1), inner * size, is_32_bit=True, module="self_attn.o_proj")


def _ling(fields: Fields, hidden: int) -> State:
    """Ling 2 has lightning attention. Ling 3 has Kimi's, with a convolution and a second gate of full rank."""
    heads, size = fields.number("num_attention_heads"), fields.number("head_dim")
    inner, kernel = heads * size, fields.number("short_conv_kernel_size", 1)
    weights, convolution = (6 if kernel > 1 else 5) * hidden * inner, 3 * inner * (kernel - 1)
    return State(heads, weights, convolution, inner * size, is_32_bit=kernel > 1, module="self_attn.o_proj")
