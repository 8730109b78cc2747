"""A model's shape, from the fields of its config."""

from dataclasses import dataclass

from ..base.tables import table
from .attention import Attention
from .configs import ModelConfig, UnknownShape
from .fields import Fields, language_fields, whole_number
from .layers import Layer, read_layers, unfamiliar_cache, usual_attention
from .outlines import Outline, read_outline
from .positions import Positions, read_positions
from .states import State, read_state


@dataclass(frozen=True)
class Experts:
    """Latent experts work on a `hidden` size below the model's, between two projections."""

    count: int
    hidden: int
    width: int
    shared_width: int


@dataclass(frozen=True)
class Shape:
    """`draft_layers` are in the files, but load only for speculation.

    `side_weights` are outside the layers: vision and audio towers, an encoder before a decoder, further embeddings.
    `ngram_weights` are tables of embeddings, which can be a third of the files and need not be on a GPU.
    """

    architecture: str | None
    outline: Outline
    layers: tuple[Layer, ...]
    draft_layers: int
    hidden: int
    vocabulary: int
    tied: bool
    attention: Attention
    is_chunked: bool
    state: State | None
    mlp_matrices: int
    experts: Experts | None
    side_weights: int
    ngram_weights: int
    unfamiliar_cache: str | None
    positions: Positions

    @property
    def attentions(self) -> list[Attention]:
        return [layer.attention for layer in self.layers if layer.attention]


def read_shape(config: ModelConfig, quantization: str | None = None) -> Shape:
    """`quantization` is vLLM's flag. It says what the files hold if their config does not."""
    fields = language_fields(config.fields)
    for name in table("model_types")["unfamiliar"]:
        if fields.get(name):
            raise UnknownShape(f"its config has {name}, for which there is no formula")
    if 0 in fields.listed("attn_type_list"):
        raise UnknownShape("its config's attn_type_list has linear attention of a kind for which there is no formula")
    hidden, layers, outline = fields.number("hidden_size"), read_layers(fields), read_outline(config, quantization)
    architectures = config.fields.get("architectures")
    return Shape(
        architecture=str(architectures[0]) if isinstance(architectures, list) and architectures else None,
        outline=outline,
        layers=layers,
        draft_layers=min(fields.number("num_nextn_predict_layers", 0), len(layers)),
        hidden=hidden,
        vocabulary=fields.number("vocab_size"),
        tied=bool(fields.get("tie_word_embeddings")),
        attention=usual_attention(fields),
        is_chunked=bool(fields.get("attention_chunk_size")),
        state=read_state(fields) if any(layer.has_state for layer in layers) else None,
        mlp_matrices=3 if fields.get("gated_mlp", not _has_plain_mlp(fields)) else 2,
        experts=_experts(fields) if any(layer.has_experts for layer in layers) else None,
        side_weights=_side_weights(fields, len(layers)),
        ngram_weights=_ngram_weights(fields),
        unfamiliar_cache=unfamiliar_cache(fields),
        positions=read_positions(fields),
    )


def _has_plain_mlp(fields: Fields) -> bool:
    if activation := fields.get("activation_function"):
        return "glu" not in str(activation)
    activation = fields.get("mlp_hidden_act") or fields.get("hidden_act")
    return activation in ("relu2", "xielu") or fields.get("type_vocab_size") is not None


def _experts(fields: Fields) -> Experts:
    width = fields.number("moe_intermediate_size", 0) or fields.number("intermediate_size")
    return Experts(
        count=fields.number("num_experts"),
        hidden=fields.number("moe_latent_size", fields.number("hidden_size")),
        width=width,
        shared_width=fields.number("shared_expert_intermediate_size", fields.number("num_shared_experts", 0) * width),
    )


def _side_weights(fields: Fields, layers: int) -> int:
    hidden = fields.number("hidden_size")
    count = sum(_tower_weights(Fields(fields.get(name))) for name in ("vision_config", "audio_config"))
    if each_layer := fields.number("hidden_size_per_layer_input", 0):
        count += layers * each_layer * (fields.number("vocab_size_per_layer_input") + 3 * hidden)
    if fields.get("is_encoder_decoder"):
        count += fields.number("encoder_layers") * hidden * (4 * hidden + 2 * fields.number("encoder_ffn_dim"))
        count += hidden * fields.number("max_source_positions")
    if fields.get("position_embedding_type") == "absolute":
        count += hidden * fields.number("max_position_embeddings", 0)
    return count


def _ngram_weights(fields: Fields) -> int:
    if rows := fields.listed("engram_num_embeddings"):
        return sum(whole_number("engram_num_embeddings", each) for each in rows) * fields.number("engram_head_dim")
    tables = len(fields.listed("ple_layer_ids"))
    return tables and tables * fields.number("ngram_vocab_size_base") * fields.number("ple_embed_dim")


def _tower_weights(fields: Fields) -> int:
    """A tower is a small part of its model, so one that cannot be read is left to the files' size."""
    try:
        hidden = fields.number("embed_dim", 0) or fields.number("hidden_size")
        depth = fields.number("depth", 0) or fields.number("encoder_layers", 0) or fields.number("num_hidden_layers")
        width = fields.number("encoder_ffn_dim", fields.number("intermediate_size", 4 * hidden))
        # In GLM-4V, intermediate_size is that of the projector after the tower.
        if str(fields.get("model_type")).startswith("glm4v"):
            width = fields.number("out_hidden_size", width)
        return depth * hidden * (4 * hidden + (3 if fields.get("hidden_act") == "silu" else 2) * width)
    except UnknownShape:
        return 0
