"""A model's shape, from the fields of its config."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ..base.tables import table
from .configs import ModelConfig, UnknownShape
from .formats import Format, named_format, read_format

Mixer = Literal["full", "sliding", "state"]

_MOST_LAYERS = 4096
_NESTED = ("text_config", "llm_config", "language_config")
_MIXERS: dict[str, Mixer] = {
    "full_attention": "full",
    "attention": "full",
    "chunked_attention": "sliding",
    "sliding_attention": "sliding",
    "linear_attention": "state",
}
# The other methods can quantise 16-bit weights as they load.
_ONLY_FROM_FILES = ("awq", "gptq", "mxfp4", "nvfp4", "modelopt_fp4")
_FORMAT_IN_NAME = re.compile(r"(?<![a-z0-9])(nvfp4|mxfp4|fp8|fp4|awq|gptq|int4|int8)(?![a-z0-9])", re.IGNORECASE)


@dataclass(frozen=True)
class Layer:
    """A "state" mixer is Mamba or linear attention, which keeps a fixed state in place of a KV cache."""

    mixer: Mixer | None
    mlp: Literal["dense", "experts"] | None


@dataclass(frozen=True)
class Experts:
    count: int
    width: int
    shared_width: int


@dataclass(frozen=True)
class Latent:
    """Multi-head latent attention. The sparse kind has an indexer."""

    kv_rank: int
    query_rank: int
    plain_dim: int
    rope_dim: int
    value_dim: int
    index_dim: int
    index_heads: int


@dataclass(frozen=True)
class Shape:
    """`context` is the default of --max-model-len. `draft_layers` are in the files, but load only for speculation."""

    architecture: str | None
    layers: tuple[Layer, ...]
    draft_layers: int
    hidden: int
    vocabulary: int
    tied: bool
    heads: int
    kv_heads: int
    head_dim: int
    gated_attention: bool
    latent: Latent | None
    window: int
    is_chunked: bool
    state_weights: int
    width: int
    mlp_matrices: int
    experts: Experts | None
    tower_weights: int
    context: int | None
    longest: int
    rope_longest: int
    has_yarn: bool
    stored_bytes: int
    stored_format: Format | None
    checkpoint_bytes: int | None

    def has(self, kind: str) -> bool:
        return any(kind in (layer.mixer, layer.mlp) for layer in self.layers)


class _Fields:
    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._fields = fields

    def get(self, name: str) -> Any:
        names = (name, *table("model_types")["aliases"].get(name, ()))
        return next((self._fields[key] for key in names if self._fields.get(key) is not None), None)

    def number(self, name: str, default: int | None = None) -> int:
        value = self.get(name)
        if value is None and default is None:
            raise UnknownShape(f"its config has no {name}")
        if value is None or (value == 0 and default is not None):
            return default or 0
        if isinstance(value, bool) or not isinstance(value, int) or not 0 < value < 2**40:
            raise UnknownShape(f"its config's {name} is not one positive whole number")
        return int(value)

    def listed(self, name: str) -> list[Any]:
        value = self.get(name) or []
        if not isinstance(value, (list, str)):
            raise UnknownShape(f"its config's {name} is not a list")
        return list(value)


def read_shape(config: ModelConfig, quantization: str | None = None) -> Shape:
    """`quantization` is vLLM's flag. It says what the files hold if their config does not."""
    top = config.fields
    nested: Mapping[str, Any] = next((top[key] for key in _NESTED if isinstance(top.get(key), Mapping)), {})
    merged = {**top, **{key: value for key, value in nested.items() if value is not None}}
    merged = {**table("model_types")["defaults"].get(str(merged.get("model_type")), {}), **merged}
    for name in table("model_types")["unfamiliar"]:
        if merged.get(name):
            raise UnknownShape(f"its config has {name}, for which there is no formula")
    fields = _Fields(merged)
    if 0 in fields.listed("attn_type_list"):
        raise UnknownShape("its config's attn_type_list has linear attention of a kind for which there is no formula")
    hidden, heads = fields.number("hidden_size"), fields.number("num_attention_heads")
    experts, layers = _experts(fields), _layers(fields)
    is_plain_mlp = "activation_function" in merged or merged.get("mlp_hidden_act") == "relu2"
    architectures, context = top.get("architectures"), fields.number("max_position_embeddings", 0)
    rope_longest, has_yarn = _scaled_context(merged.get("rope_scaling") or merged.get("rope_parameters"), context)
    return Shape(
        architecture=str(architectures[0]) if isinstance(architectures, list) and architectures else None,
        layers=layers,
        draft_layers=fields.number("num_nextn_predict_layers", 0),
        hidden=hidden,
        vocabulary=fields.number("vocab_size"),
        # transformers leaves out what equals the default: true at the top, and the class's own in a nested config.
        tied=bool(merged.get("tie_word_embeddings", not nested)),
        heads=heads,
        kv_heads=1 if merged.get("multi_query") else fields.number("num_key_value_heads", heads),
        head_dim=fields.number("head_dim", max(hidden // heads, 1)),
        gated_attention=bool(merged.get("attn_output_gate")),
        latent=_latent(fields),
        window=_window(fields) if any(layer.mixer == "sliding" for layer in layers) else 0,
        is_chunked=bool(fields.get("attention_chunk_size")),
        state_weights=_state_weights(fields) if any(layer.mixer == "state" for layer in layers) else 0,
        width=fields.number("intermediate_size_mlp", fields.number("intermediate_size", 4 * hidden)),
        mlp_matrices=3 if merged.get("gated_mlp", not is_plain_mlp) else 2,
        experts=experts if any(layer.mlp == "experts" for layer in layers) else None,
        tower_weights=_tower_weights(top.get("vision_config")),
        context=context or None,
        longest=max(context, stated) if isinstance(stated := merged.get("model_max_length"), int) else context,
        rope_longest=rope_longest,
        has_yarn=has_yarn,
        stored_bytes=4 if fields.get("dtype") == "float32" else 2,
        stored_format=read_format(merged.get("quantization_config")) or _unstated_format(config, quantization),
        checkpoint_bytes=config.checkpoint_bytes,
    )


def _unstated_format(config: ModelConfig, quantization: str | None) -> Format | None:
    """A name is no evidence of a format, but it is enough to doubt that the weights take 16 bits."""
    hint = _FORMAT_IN_NAME.search(config.name.removesuffix("/config.json").rpartition("/")[2])
    if quantization and (hint or quantization in _ONLY_FROM_FILES):
        return named_format(quantization)
    return Format(f"{hint[1].upper()} by its name, though its config does not say so", None) if hint else None


def _scaled_context(rope: Any, context: int) -> tuple[int, bool]:
    """The length that RoPE's factor reaches, and whether it is YaRN's."""
    if not isinstance(rope, Mapping) or not isinstance(rope.get("factor"), (int, float)):
        return context, False
    kind, original = str(rope.get("rope_type") or rope.get("type")), rope.get("original_max_position_embeddings")
    if kind in ("llama3", "longrope", "su") or not 1 < rope["factor"] < 2**20:
        return context, False
    return int(rope["factor"] * (original if "yarn" in kind and isinstance(original, int) else context)), "yarn" in kind


def _window(fields: _Fields) -> int:
    """A chunk of attention bounds a request's cache as a window does."""
    size = fields.number("attention_chunk_size", 0)
    return size or (fields.number("sliding_window", 0) if fields.get("use_sliding_window") is not False else 0)


def _experts(fields: _Fields) -> Experts | None:
    count = fields.number("num_experts", 0)
    if count < 2:
        return None
    width = fields.number("moe_intermediate_size", 0) or fields.number("intermediate_size")
    shared = fields.number("shared_expert_intermediate_size", fields.number("num_shared_experts", 0) * width)
    return Experts(count, width, shared)


def _latent(fields: _Fields) -> Latent | None:
    if not fields.number("kv_lora_rank", 0):
        return None
    return Latent(
        kv_rank=fields.number("kv_lora_rank"),
        query_rank=fields.number("q_lora_rank", 0),
        plain_dim=fields.number("qk_nope_head_dim"),
        rope_dim=fields.number("qk_rope_head_dim"),
        value_dim=fields.number("v_head_dim", fields.number("qk_nope_head_dim")),
        index_dim=fields.number("index_head_dim", 0),
        index_heads=fields.number("index_n_heads", 0),
    )


def _layers(fields: _Fields) -> tuple[Layer, ...]:
    count = fields.number("num_hidden_layers")
    if count > _MOST_LAYERS:
        raise UnknownShape(f"its config claims {count} layers")
    if pattern := fields.listed("hybrid_override_pattern"):
        kinds = {"M": Layer("state", None), "*": Layer("full", None), "-": Layer(None, "dense")}
        if _experts(fields):
            kinds["E"] = Layer(None, "experts")
        if not all(str(letter) in kinds for letter in pattern):
            raise UnknownShape("its config's hybrid_override_pattern has a layer for which there is no formula")
        return tuple(kinds[letter] for letter in pattern)

    dense_layers, first = fields.listed("mlp_only_layers"), fields.number("first_k_dense_replace", 0)
    step = fields.number("decoder_sparse_step", fields.number("interleave_moe_layer_step", 1))
    frequency, has_experts = fields.number("moe_layer_freq", 1), _experts(fields) is not None

    def is_sparse(number: int) -> bool:
        in_step = (number + 1) % step == 0 and number % frequency == 0
        return has_experts and in_step and number >= first and number not in dense_layers

    mixers = _mixers(fields, count)
    return tuple(Layer(mixer, "experts" if is_sparse(number) else "dense") for number, mixer in enumerate(mixers))


def _mixers(fields: _Fields, count: int) -> list[Mixer]:
    has_window = _window(fields)
    if named := [str(name) for name in fields.listed("layer_types")[:count]]:
        if len(named) < count or not set(named) <= set(_MIXERS):
            raise UnknownShape(f"there is no formula for its layer_types ({', '.join(sorted(set(named)))})")
        return ["full" if _MIXERS[name] == "sliding" and not has_window else _MIXERS[name] for name in named]
    if interval := fields.number("full_attention_interval", 0):
        return ["state" if (number + 1) % interval else "full" for number in range(count)]
    if not has_window:
        return ["full"] * count
    period = fields.number("sliding_window_pattern", count + 1)
    return ["sliding" if (number + 1) % period else "full" for number in range(count)]


def _state_weights(fields: _Fields) -> int:
    """The projections into and out of one layer, which are nearly all of it."""
    if fields.get("linear_num_value_heads"):
        inner = fields.number("linear_num_value_heads") * fields.number("linear_value_head_dim")
        keys = fields.number("linear_num_key_heads") * fields.number("linear_key_head_dim")
    else:
        inner = fields.number("mamba_num_heads") * fields.number("mamba_head_dim")
        keys = fields.number("n_groups") * fields.number("ssm_state_size")
    return fields.number("hidden_size") * (3 * inner + 2 * keys)


def _tower_weights(vision: Any) -> int:
    """A vision tower is a small part of its model, so one that cannot be read is left to the files' size."""
    try:
        fields = _Fields(vision if isinstance(vision, Mapping) else {})
        hidden = fields.number("embed_dim", 0) or fields.number("hidden_size")
        depth = fields.number("depth", 0) or fields.number("num_hidden_layers")
        matrices = 3 if fields.get("hidden_act") == "silu" else 2
        return depth * hidden * (4 * hidden + matrices * fields.number("intermediate_size", 4 * hidden))
    except UnknownShape:
        return 0
