"""What each layer of a model holds. Every family of configs has its own way to say so."""

import dataclasses
import math
import re
from dataclasses import dataclass
from typing import Any, Literal

from ..base.tables import table
from .attention import Attention, read_compressed, read_indexers, read_latent
from .configs import UnknownShape
from .fields import Fields, whole_number

# "both" is attention and a state side by side. The last two are layers that hold nothing else.
Kind = Literal["full", "sliding", "state", "both", "mlp", "experts"]

_MOST_LAYERS = 4096
_RATIO_OF_TYPE = {"compressed_sparse_attention": 4, "heavily_compressed_attention": 128}
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("full_attention", "attention", "deepseek_sparse_attention", "*", *_RATIO_OF_TYPE), "full"),
    **dict.fromkeys(("sliding_attention", "chunked_attention"), "sliding"),
    **dict.fromkeys(("linear_attention", "mamba", "conv", "M"), "state"),
    **dict.fromkeys(("mlp", "-"), "mlp"),
    **dict.fromkeys(("moe", "E"), "experts"),
}
_INDEXED_RATIO, _RATIOS = 4, (1, 4, 128)


@dataclass(frozen=True)
class Layer:
    """`width` is that of its dense MLP, or 0 if it has none."""

    attention: Attention | None
    has_state: bool
    width: int
    has_experts: bool


def read_layers(fields: Fields) -> tuple[Layer, ...]:
    if blocks := fields.listed("block_configs"):
        return tuple(_pruned_layer(fields, Fields(block)) for block in blocks[:_MOST_LAYERS])
    kinds = _kinds(fields)
    count, width = len(kinds), _dense_width(fields)
    is_one_part_each = bool(fields.get("hybrid_override_pattern")) or "mlp" in kinds or "experts" in kinds
    sparse = [kind == "experts" for kind in kinds] if is_one_part_each else _sparse(fields, count)
    layers = []
    for kind, attention, has_experts in zip(kinds, _attentions(fields, kinds), sparse, strict=True):
        is_dense = kind == "mlp" if is_one_part_each else not has_experts or bool(fields.get("enable_moe_block"))
        is_doubled = attention and attention.borrows_kv and fields.get("use_double_wide_mlp")
        own_width = width * (2 if is_doubled else 1) if is_dense else 0
        layers.append(Layer(attention, kind in ("state", "both"), own_width, has_experts))
    return tuple(layers)


def _pruned_layer(fields: Fields, block: Fields) -> Layer:
    """In a model that an architecture search has pruned, each layer has its own sizes and may lack either part."""
    if not (block.get("attention") and block.get("ffn")):
        raise UnknownShape("its config's block_configs has layers for which there is no formula")
    own, mlp, attention, width = Fields(block.get("attention")), Fields(block.get("ffn")), None, 0
    if not own.get("no_op"):
        usual = usual_attention(fields)
        attention = dataclasses.replace(usual, kv_heads=max(usual.heads // own.number("n_heads_in_group"), 1))
    if not mlp.get("no_op"):
        width = mlp.number("intermediate_size", 0) or _gated_width(fields.number("hidden_size"), mlp.get("ffn_mult"))
    return Layer(attention, has_state=False, width=width, has_experts=False)


def _kinds(fields: Fields) -> list[Kind]:
    listed = fields.listed("hybrid_override_pattern") or fields.listed("layers_block_type")
    count = len(listed) or fields.number("decoder_layers", 0) or fields.number("num_hidden_layers")
    if count > _MOST_LAYERS:
        raise UnknownShape(f"its config claims {count} layers")
    if named := [str(name) for name in listed or fields.by_layer("layer_types", count)]:
        if strange := sorted(set(named) - set(_KINDS)):
            raise UnknownShape(f"there is no formula for its layers of type {', '.join(strange)}")
        return [_KINDS[name] for name in named]
    if (attending := _attending_layers(fields, count)) is not None:
        return ["full" if number in attending else "state" for number in range(count)]
    if fields.get("mamba_d_state"):
        return ["both"] * count
    if slides := fields.by_layer("hybrid_layer_pattern", count):
        return ["sliding" if flag else "full" for flag in slides]
    period = fields.number("sliding_window_pattern", count + 1) if _window(fields) else 1
    return ["sliding" if (number + 1) % period else "full" for number in range(count)]


def _attending_layers(fields: Fields, count: int) -> list[int] | None:
    """For a hybrid whose other layers keep a state."""
    if linear := fields.get("linear_attn_config"):
        from_one = Fields(linear).listed("kda_layers")
        if not from_one:
            raise UnknownShape("its config's linear_attn_config has no kda_layers")
        return [number for number in range(count) if number + 1 not in from_one]
    if interval := fields.number("full_attention_interval", 0):
        return list(range(interval - 1, count, interval))
    if period := fields.number("attn_layer_period", 0):
        return list(range(fields.number("attn_layer_offset", 0), count, period))
    return fields.listed("attn_layer_indices") or None


def _window(fields: Fields) -> int:
    """A chunk of attention bounds a request's cache as a window does."""
    size = fields.number("attention_chunk_size", 0)
    return size or (fields.number("sliding_window", 0) if fields.get("use_sliding_window") is not False else 0)


def _attentions(fields: Fields, kinds: list[Kind]) -> list[Attention | None]:
    count, usual = len(kinds), usual_attention(fields)
    ratios, indexers = _compress_ratios(fields, count), read_indexers(fields, count)
    global_kv_heads = fields.number("num_global_key_value_heads", 0) if fields.get("attention_k_eq_v") else 0
    global_dim = fields.number("global_head_dim", 0)
    full = _resized(usual, kv_heads=global_kv_heads, head_dim=global_dim, value_dim=global_dim)
    sliding = _resized(
        usual,
        window=_window(fields),
        heads=Fields(fields.get("attention_other_setting")).number("num_attention_heads", 0),
        kv_heads=fields.number("swa_num_key_value_heads", 0),
        head_dim=fields.number("swa_head_dim", 0),
        value_dim=fields.number("swa_v_head_dim", 0),
    )
    heads = fields.by_layer("num_attention_heads_per_layer", count) or [0] * count
    first_borrower = count - fields.number("num_kv_shared_layers", 0)

    def of_layer(number: int, kind: Kind) -> Attention:
        own = Fields(Fields(fields.get("per_layer_config")).get(str(number)))
        found = _resized(
            sliding if kind == "sliding" else full,
            heads=own.number("num_attention_heads", 0) or whole_number("number of heads", heads[number], 0),
            kv_heads=own.number("num_key_value_heads", 0),
            head_dim=own.number("head_dim", 0),
            value_dim=own.number("head_dim", 0),
        )
        if ratios:
            compressed = read_compressed(fields, ratios[number])
            indexer = indexers[number] if compressed.ratio == _INDEXED_RATIO else None
            return dataclasses.replace(found, window=_window(fields), compressed=compressed, indexer=indexer)
        return dataclasses.replace(found, indexer=indexers[number], borrows_kv=number >= first_borrower > 0)

    return [of_layer(*layer) if layer[1] in ("full", "sliding", "both") else None for layer in enumerate(kinds)]


def usual_attention(fields: Fields) -> Attention:
    """Before what sets some layers apart."""
    heads = fields.number("num_attention_heads")
    head_dim = fields.number("head_dim", max(fields.number("hidden_size") // heads, 1))
    has_one_kv_head = fields.get("multi_query") and not fields.get("new_decoder_architecture")
    return Attention(
        heads=heads,
        kv_heads=1 if has_one_kv_head else fields.number("num_key_value_heads", heads),
        head_dim=head_dim,
        value_dim=fields.number("v_head_dim", head_dim),
        is_gated=bool(fields.get("attn_output_gate")),
        source_length=fields.number("max_source_positions") if fields.get("is_encoder_decoder") else 0,
        latent=read_latent(fields),
    )


def _compress_ratios(fields: Fields, count: int) -> list[int]:
    """Empty for a model without compressed attention."""
    listed = fields.by_layer("compress_ratios", count)
    if not listed and "compressed_sparse_attention" in fields.listed("layer_types"):
        listed = [_RATIO_OF_TYPE.get(str(name)) for name in fields.by_layer("layer_types", count)]
    ratios = [whole_number("compress_ratios", ratio, 1) for ratio in listed]
    if not (set(ratios) <= set(_RATIOS) or unfamiliar_cache(fields)):
        raise UnknownShape("its config's compress_ratios has a ratio for which there is no formula")
    return ratios


def unfamiliar_cache(fields: Fields) -> str | None:
    """A field that announces a cache for which there is no formula, in layers whose weights can be counted."""
    return next((name for name in table("model_types")["unfamiliar_cache"] if fields.get(name)), None)


def _resized(attention: Attention, **sizes: Any) -> Attention:
    """A size of 0 is one that the config does not give."""
    return dataclasses.replace(attention, **{name: size for name, size in sizes.items() if size})


def _sparse(fields: Fields, count: int) -> list[bool]:
    """Which layers have experts."""
    if fields.number("num_experts", 0) < 2:
        return [False] * count
    if named := fields.by_layer("mlp_layer_types", count):
        return [name != "dense" for name in named]
    if numbers := fields.get("moe_layers_enum"):
        named = re.findall(r"\d+", str(numbers))
        return [str(number) in named for number in range(count)]
    if isinstance(fields.get("moe_layer_freq"), list):
        return [bool(flag) for flag in fields.by_layer("moe_layer_freq", count)] or [True] * count
    dense_layers, first = fields.listed("mlp_only_layers"), fields.number("first_k_dense_replace", 0)
    step = fields.number("decoder_sparse_step", fields.number("interleave_moe_layer_step", 1))
    period, offset = fields.number("moe_layer_freq", 1), fields.number("expert_layer_offset", 0)
    return [
        (number + 1) % step == 0 and number % period == offset and number >= first and number not in dense_layers
        for number in range(count)
    ]


def _dense_width(fields: Fields) -> int:
    # Granite's hybrids keep their shared MLP when they have no experts.
    if not fields.get("num_experts") and (shared := fields.number("shared_intermediate_size", 0)):
        return shared
    usual = fields.number("intermediate_size", 4 * fields.number("hidden_size"))
    width = fields.number("block_ff_dim", fields.number("intermediate_size_mlp", usual))
    if not fields.get("block_auto_adjust_ff_dim"):
        return width
    return _gated_width(width, fields.get("block_ffn_dim_multiplier"), fields.number("block_multiple_of", 256))


def _gated_width(width: int, factor: Any, multiple: int = 256) -> int:
    """A gated MLP has three matrices, so two thirds of the width gives it the weights of a plain one."""
    factor = factor if isinstance(factor, (int, float)) and 0 < factor < 2**10 else 1
    return math.ceil(int(factor * (2 * width // 3)) / multiple) * multiple
