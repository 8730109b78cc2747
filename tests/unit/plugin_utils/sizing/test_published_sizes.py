"""Families whose configs have fields of their own. Each is held to the number of weights that its files have."""

import pytest
from models import COMPRESSED, LLAMA_8B, R1, SMALL, write_model

import rackrail

GIB = 2**30


def sizes(layers, hidden, heads, kv_heads, vocabulary, **others):
    return {
        "num_hidden_layers": layers,
        "hidden_size": hidden,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "vocab_size": vocabulary,
        "head_dim": 128,
        "max_position_embeddings": 131072,
        "tie_word_embeddings": False,
        **others,
    }


MINIMAX_M3 = {
    **sizes(60, 6144, 64, 4, 200064, intermediate_size=3072, dense_intermediate_size=12288),
    "num_local_experts": 128,
    "n_shared_experts": 1,
    "moe_layer_freq": [0] * 3 + [1] * 57,
    "sparse_attention_config": {
        "sparse_attention_freq": [0] * 3 + [1] * 57,
        "sparse_index_dim": 128,
        "sparse_num_index_heads": 4,
    },
}
STEP_FLASH = {
    **sizes(45, 4096, 64, None, 128896, intermediate_size=11264, num_attention_groups=8, sliding_window=512),
    "layer_types": ["full_attention", *["sliding_attention"] * 3] * 12,
    "attention_other_setting": {"attention_type": "sliding_attention", "num_attention_heads": 96},
    "moe_layers_enum": ",".join(map(str, range(3, 45))),
    "moe_num_experts": 288,
    "moe_intermediate_size": 1280,
    "share_expert_dim": 1280,
}
LATENT = {"kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "num_shared_experts": 1}
LING_1T = {
    **sizes(80, 8192, 64, 64, 157184, intermediate_size=18432, layer_group_size=8, q_lora_rank=1536, **LATENT),
    "num_experts": 256,
    "moe_intermediate_size": 2048,
    "first_k_dense_replace": 4,
}
LING_FLASH = {
    **sizes(42, 2560, 32, 32, 157184, intermediate_size=6144, layer_group_size=6, short_conv_kernel_size=4, **LATENT),
    "num_experts": 512,
    "moe_intermediate_size": 768,
    "first_k_dense_replace": 2,
}
GLM_FLASH = {
    **sizes(45, 4096, 64, 64, 154880, intermediate_size=12288, q_lora_rank=1536, **LATENT),
    "qk_nope_head_dim": 256,
    "qk_rope_head_dim": 0,
    "layer_types": [*["linear_attention"] * 3, "deepseek_sparse_attention"] * 12,
    "linear_attn_config": {"num_heads": 64, "head_dim": 128},
    "index_head_dim": 128,
    "index_n_heads": 32,
    "index_kpool": 4,
    "num_experts": 288,
    "moe_intermediate_size": 2048,
    "first_k_dense_replace": 3,
}
QWEN_FLASH = {
    **sizes(48, 2560, 24, 2, 248320, head_dim=256, model_type="qwen4_exp_text", full_attention_interval=4),
    "linear_num_key_heads": 16,
    "linear_key_head_dim": 128,
    "linear_num_value_heads": 48,
    "linear_value_head_dim": 128,
    "indexer_head_dim": 128,
    "indexer_n_heads": 4,
    "indexer_compress_ratio": 4,
    "num_experts": 512,
    "moe_intermediate_size": 640,
    "shared_expert_intermediate_size": 640,
    "ple_layer_ids": [2],
    "ple_embed_dim": 2560,
    "ngram_vocab_size_base": 20_000_000,
}
DEEPSEEK_V41 = {
    **sizes(40, 5120, 64, 1, 129280, head_dim=512, model_type="deepseek_v41_text", sliding_window=128),
    "quantization_config": {"quant_method": "fp8", "weight_block_size": [32, 32]},
    "compress_ratios": [0] * 2 + [2] * 18 + [1] * 20,
    "kv_source_layer_ids": [2, 8, 14, 20],
    "q_lora_rank": 1280,
    "o_lora_rank": 1024,
    "o_groups": 8,
    "num_experts": 384,
    "num_shared_experts": 1,
    "moe_intermediate_size": 2304,
    "engram_num_embeddings": [384_006_168, 384_016_682],
    "engram_head_dim": 256,
}
INKLING = {
    **sizes(66, 6144, 64, 8, 201024, intermediate_size=3072, dense_intermediate_size=24576, use_sconv=True),
    "dense_mlp_idx": 2,
    "num_experts": 256,
    "num_shared_experts": 2,
}


def weights(fit, config, **options):
    return fit(config, "H200", **{"tensor": 1, **options})["weights_gib"] * GIB / 2


# The published counts include draft layers and towers, which are up to 3 % and are left out of these configs.
@pytest.mark.parametrize(
    ("config", "billions", "per_token"),
    [
        (MINIMAX_M3, 427.0, 60 * 2048 + 57 * 256),
        (STEP_FLASH, 199.4, (12 + 36) * 4096),
        (LING_1T, 1025.4, 10 * 1152),
        (LING_FLASH, 127.5, 7 * 1152),
        (GLM_FLASH, 321.3, 11 * (1024 + 132 // 4)),
        (QWEN_FLASH, 180.0, 12 * (2048 + 256 // 4)),
        (INKLING, 952.4, None),
    ],
    ids=["MiniMax-M3", "Step-3.5-Flash", "Ling-2.6", "Ling-3.0", "GLM-5.3-Flash", "Qwen3.8-Flash-Next", "Inkling"],
)
def test_weights_are_as_published_and_the_cache_is_as_vllm_lays_it_out(fit, config, billions, per_token):
    assert weights(fit, config, engine_version="0.29.0") == pytest.approx(billions * 1e9, rel=0.03)
    assert fit(config, tensor=1)["kv_bytes_per_token"] == per_token


def test_the_keys_of_minimax_m3s_indexer_stay_whole_and_in_16_bits(fit):
    assert fit(MINIMAX_M3, tensor=8, kv_cache_dtype="fp8")["kv_bytes_per_token"] == 60 * 256 + 57 * 256


@pytest.mark.parametrize(
    "more_heads",
    [
        {"attention_other_setting": {"attention_type": "sliding_attention", "num_attention_heads": 64}},
        {"num_attention_heads_per_layer": [32, 64] * 4},
    ],
)
def test_some_layers_can_have_more_heads(fit, more_heads):
    config = {**SMALL, "layer_types": ["full_attention", "sliding_attention"] * 4, "sliding_window": 512}
    added = weights(fit, {**config, **more_heads}) - weights(fit, config)
    assert added == pytest.approx(4 * 2 * 4096 * 32 * 128, rel=0.05)


def test_a_pruned_model_has_only_the_parts_that_its_blocks_list(fit):
    whole = {"attention": {"n_heads_in_group": 4}, "ffn": {"ffn_mult": 5.25}}
    empty = {"attention": {"no_op": True}, "ffn": {"no_op": True}}
    pruned = {**LLAMA_8B, "num_key_value_heads": None, "intermediate_size": None}
    pruned["block_configs"] = [whole, empty, empty, empty] * 8
    assert weights(fit, pruned) == pytest.approx(weights(fit, SMALL), rel=0.005)
    assert fit(pruned, tensor=1)["kv_bytes_per_token"] == 8 * 4096
    assert "block_configs" in fit({**LLAMA_8B, "block_configs": [{"block_type": "moe"}] * 32})["unknown"]


@pytest.mark.parametrize("config", [DEEPSEEK_V41, INKLING], ids=["DeepSeek-V4.1", "Inkling"])
def test_a_cache_without_a_formula_is_unknown_but_the_weights_are_still_judged(fit, config):
    found = fit(config, "MI355X", tensor=8)
    assert (found["fits"], found["kv_bytes_per_token"]) == (None, None)
    assert found["unknown"].startswith("The KV capacity is unknown")
    assert fit(config, "H100", tensor=4)["fits"] is False


@pytest.mark.parametrize(("config", "files", "tables"), [(QWEN_FLASH, 360.0, 102.4), (DEEPSEEK_V41, 504.2, 196.6)])
def test_tables_of_n_grams_stay_in_the_hosts_memory(tmp_path, config, files, tables):
    found = rackrail.fit(write_model(tmp_path, config, model=int(files * 1e9)), gpu="B300", tensor=2)
    assert found["problems"] == []
    assert 2 * found["weights_gib"] * GIB == pytest.approx((files - tables) * 1e9, rel=0.02)
    on_the_gpus = rackrail.fit(tmp_path, gpu="B300", tensor=2, engram_config={"cpu_offload": False})
    assert on_the_gpus["weights_gib"] > found["weights_gib"] + 10


def test_compressed_attention_can_be_named_by_layer_type(fit):
    names = {0: "sliding_attention", 4: "compressed_sparse_attention", 128: "heavily_compressed_attention"}
    saved_again = {**COMPRESSED, "layer_types": [names[ratio] for ratio in COMPRESSED["compress_ratios"]]}
    assert fit(saved_again) == fit(COMPRESSED)
    rates = {"compressed_sparse_attention": 4, "heavily_compressed_attention": 128}
    assert fit({**saved_again, "compress_ratios": None, "compress_rates": rates}) == fit(COMPRESSED)


@pytest.mark.parametrize("fields", [{"hidden_act": "xielu"}, {"hidden_act": "relu2"}, {"model_type": "falcon"}])
def test_an_mlp_without_a_gate_has_two_matrices(fit, fields):
    assert weights(fit, SMALL) - weights(fit, {**SMALL, **fields}) == pytest.approx(8 * 4096 * 14336, rel=0.02)


def test_the_later_falcons_have_several_kv_heads_though_they_say_multi_query(fit):
    config = {**SMALL, "multi_query": True, "new_decoder_architecture": True}
    assert fit(config, tensor=1)["kv_bytes_per_token"] == 8 * 4096


def test_a_model_of_mamba_alone_is_not_taken_for_attention(fit):
    config = {"num_hidden_layers": 64, "hidden_size": 4096, "num_heads": 128, "vocab_size": 32768, "state_size": 128}
    assert "state_size" in fit(config)["unknown"]


@pytest.mark.parametrize(
    ("tower", "count"),
    [
        ({"audio_config": {"d_model": 1024, "encoder_layers": 24, "encoder_ffn_dim": 2048}}, 24 * 8 * 1024**2),
        (
            {
                "vision_config": {
                    "model_type": "glm4v",
                    "hidden_act": "silu",
                    "hidden_size": 1024,
                    "depth": 24,
                    "out_hidden_size": 4096,
                    "intermediate_size": 13696,
                }
            },
            24 * 16 * 1024**2,
        ),
    ],
)
def test_a_tower_is_counted(fit, tower, count):
    assert weights(fit, {"text_config": SMALL, **tower}) - weights(fit, SMALL) == pytest.approx(count, rel=0.03)


def test_only_the_thinker_of_an_omni_model_is_loaded(fit, tmp_path):
    config = {"thinker_config": {"text_config": SMALL}, "talker_config": {"num_experts": 128}}
    found = rackrail.fit(write_model(tmp_path, config, model=8 * GIB), gpu="H100")
    assert found == fit(SMALL)


def test_a_quantisation_can_take_attentions_output_and_skip_the_rest(fit):
    def quantised(*skipped):
        described = {"quant_algo": "NVFP4", "ignore": [f"model.layers.*.self_attn.{name}" for name in skipped]}
        return weights(fit, {**R1, "quantization_config": described})

    inputs = quantised("q_a_proj", "q_b_proj", "kv_a_proj_with_mqa", "kv_b_proj") - quantised()
    assert inputs == pytest.approx(61 * 69.7e6 * (1 - 0.5625 / 2), rel=0.01)
    assert quantised("o_proj") - quantised() == pytest.approx(61 * 7168 * 16384 * (1 - 0.5625 / 2), rel=0.01)
