"""What can be told of any model, however unfamiliar its layers are."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..base.tables import table
from .configs import ModelConfig
from .fields import Fields, language_fields
from .formats import Format, named_format, read_format, with_experts_apart, with_fp4_experts

# The other methods can quantise 16-bit weights as they load.
_ONLY_FROM_FILES = ("awq", "gptq", "mxfp4", "nvfp4", "modelopt_fp4")
_FORMAT_IN_NAME = re.compile(r"(?<![a-z0-9])(nvfp4|mxfp4|fp8|fp4|awq|gptq|int4|int8)(?![a-z0-9])", re.IGNORECASE)
_POOLING_HEAD = re.compile(r"For(Sequence|Token)Classification|RewardModel")


@dataclass(frozen=True)
class Outline:
    """`stored_bytes` is the size of a number that is not quantised, if the config says. An encoder has no KV cache."""

    checkpoint_bytes: int | None = None
    stored_format: Format | None = None
    stored_bytes: int | None = None
    has_experts: bool = False
    is_encoder: bool = False
    pools: bool = False


def read_outline(config: ModelConfig, quantization: str | None = None) -> Outline:
    fields = language_fields(config.fields)
    stored = read_format(fields.get("quantization_config")) or _unstated_format(config, quantization)
    if stored and stored.method == "fp8" and fields.get("expert_dtype") == "fp4":
        stored = with_fp4_experts(stored, Fields(fields.get("quantization_config")).get("moe_quant_algo"))
    elif stored and fields.get("enable_moe_block"):
        stored = with_experts_apart(stored)
    is_encoder = _is_encoder(fields)
    return Outline(
        # vLLM does not load an omni model's talker, so its files say too much.
        checkpoint_bytes=None if fields.get("talker_config") else config.checkpoint_bytes,
        stored_format=stored,
        stored_bytes=None if fields.get("dtype") is None else 4 if fields.get("dtype") == "float32" else 2,
        has_experts=_counts_experts(config.fields),
        is_encoder=is_encoder,
        pools=is_encoder or bool(_POOLING_HEAD.search(str(config.fields.get("architectures")))),
    )


def _is_encoder(fields: Fields) -> bool:
    if fields.get("is_decoder") or fields.get("is_encoder_decoder"):
        return False
    sees_ahead = fields.get("is_causal") is False or fields.get("use_bidirectional_attention") is True
    is_bert = fields.get("type_vocab_size") is not None or fields.get("model_type") in table("model_types")["encoders"]
    return sees_ahead or is_bert


def _counts_experts(config: Mapping[str, Any], depth: int = 3) -> bool:
    return any(
        depth > 0 and _counts_experts(value, depth - 1)
        if isinstance(value, Mapping)
        else "expert" in str(name) and isinstance(value, int) and value > 1
        for name, value in config.items()
    )


def _unstated_format(config: ModelConfig, quantization: str | None) -> Format | None:
    """A name is no evidence of a format, but it is enough to doubt that the weights take 16 bits."""
    hint = _FORMAT_IN_NAME.search(config.name.removesuffix("/config.json").rpartition("/")[2])
    if quantization and (hint or quantization in _ONLY_FROM_FILES):
        return named_format(quantization)
    return Format(hint[1].upper(), None, is_guess=True) if hint else None
