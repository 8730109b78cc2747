"""The shapes of well-known models, with only the fields that matter here."""

import json

import yaml
from running import ROOT

import rackrail

RECIPES = ROOT / "plugins/plugin_utils/recipes"


def of_recipe(name):
    return yaml.safe_load((RECIPES / f"{name}.yml").read_text())["model_config"]


R1 = of_recipe("deepseek-r1-ray")
QWEN_235B = {**of_recipe("qwen3-235b-ray"), "max_position_embeddings": 40960}
QWEN_235B_FP8 = {**QWEN_235B, "quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}}
QWEN_14B = of_recipe("r1-distill-qwen-14b-ray")
LLAMA_70B = of_recipe("llama-3-70b")
LLAMA_8B = {
    **LLAMA_70B,
    "num_hidden_layers": 32,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_attention_heads": 32,
    "max_position_embeddings": 131072,
}
GEMMA_27B = of_recipe("gemma-3-27b")
GPT_OSS_120B = of_recipe("gpt-oss-120b")
GPT_OSS_20B = {**GPT_OSS_120B, "num_hidden_layers": 24, "num_local_experts": 32}
KIMI_THINKING = {
    **R1,
    "num_attention_heads": 64,
    "n_routed_experts": 384,
    "first_k_dense_replace": 1,
    "vocab_size": 163840,
    "num_nextn_predict_layers": 0,
    "max_position_embeddings": 262144,
    "quantization_config": {
        "quant_method": "compressed-tensors",
        "config_groups": {"experts": {"weights": {"type": "int", "num_bits": 4, "group_size": 32}}},
        "ignore": ["lm_head", "re:.*self_attn.*", "re:.*shared_experts.*", r"re:.*mlp\.(gate|up|down)_proj.*"],
    },
}

BERT = {
    "architectures": ["BertModel"],
    "model_type": "bert",
    "hidden_size": 384,
    "intermediate_size": 1536,
    "num_attention_heads": 12,
    "num_hidden_layers": 6,
    "max_position_embeddings": 512,
    "position_embedding_type": "absolute",
    "type_vocab_size": 2,
    "vocab_size": 30522,
}
WHISPER = {
    "architectures": ["WhisperForConditionalGeneration"],
    "is_encoder_decoder": True,
    "activation_function": "gelu",
    "d_model": 1280,
    "num_hidden_layers": 32,
    "encoder_layers": 32,
    "encoder_ffn_dim": 5120,
    "decoder_layers": 4,
    "decoder_attention_heads": 20,
    "decoder_ffn_dim": 5120,
    "max_source_positions": 1500,
    "max_target_positions": 448,
    "vocab_size": 51866,
}

# Made-up models of 8 layers, each in the fields of one family. A layer of attention takes 4,096 bytes a token.
SMALL = {**LLAMA_8B, "num_hidden_layers": 8}
_MAMBA = {"mamba_expand": 2, "mamba_d_state": 128, "mamba_d_conv": 4}
_MAMBA_2 = {**_MAMBA, "mamba_n_heads": 128, "mamba_d_head": 64, "mamba_n_groups": 1}
HYBRIDS = {
    "jamba": {**SMALL, **_MAMBA, "attn_layer_period": 4, "attn_layer_offset": 2},
    "granite": {**SMALL, **_MAMBA_2, "layer_types": ["mamba", "mamba", "attention", "mamba"] * 2},
    "falcon": {**SMALL, **_MAMBA_2, "mamba_d_ssm": 4096},
    "nemotron": {**SMALL, **_MAMBA_2, "hybrid_override_pattern": "M-M*M-M-", "mamba_ssm_cache_dtype": "float32"},
    "lfm": {**SMALL, "conv_L_cache": 3, "full_attn_idxs": [2, 5]},
    "kimi": {**SMALL, "linear_attn_config": {"kda_layers": [1, 2, 3, 5, 6, 7], "num_heads": 32, "head_dim": 128}},
    "qwen": {
        **SMALL,
        "full_attention_interval": 4,
        "linear_num_key_heads": 16,
        "linear_key_head_dim": 128,
        "linear_num_value_heads": 32,
        "linear_value_head_dim": 128,
    },
}
COMPRESSED = {
    **SMALL,
    "compress_ratios": [0, 0, 4, 128, 4, 128, 4, 128],
    "head_dim": 512,
    "num_key_value_heads": 1,
    "sliding_window": 128,
    "index_head_dim": 128,
    "q_lora_rank": 1024,
    "o_lora_rank": 1024,
    "o_groups": 8,
}


def write_model(folder, config, **files):
    """Safetensors shards with real headers. Their bodies are sparse."""
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    for name, size in files.items():
        header = json.dumps({name: {"data_offsets": [0, size]}}).encode()
        with (folder / f"{name}.safetensors").open("wb") as stream:
            stream.write(len(header).to_bytes(8, "little") + header)
            stream.truncate(8 + len(header) + size)
    return folder


def fitter(folder):
    def fit(config, gpu="H100", **options):
        (folder / "model.json").write_text(json.dumps(config))
        return rackrail.fit(folder / "model.json", gpu=gpu, **options)

    return fit
