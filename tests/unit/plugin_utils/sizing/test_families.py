"""Kinds of layer beyond plain attention. docs/guides/sizing.md names the public logs that the figures come from."""

import pytest
from models import BERT, COMPRESSED, HYBRIDS, LLAMA_8B, R1, SMALL, WHISPER, write_model

import rackrail

GIB, MIB = 2**30, 2**20
FP8 = {"kv_cache_dtype": "fp8"}
DP_8 = {"data": 8, "expert": True}
V4_AS_LOGGED = {
    **DP_8,
    **FP8,
    "engine_version": "0.20.0",
    "gpu_memory_utilization": 0.95,
    "max_model_len": 9472,
    "max_num_batched_tokens": 512,
    "speculative_config": {"method": "mtp", "num_speculative_tokens": 1},
}


def published(samples, name, gpu, **options):
    return rackrail.fit(next((samples / "recent-models").glob(f"*{name}*")), gpu=gpu, **options)


@pytest.mark.parametrize(
    ("name", "gpu", "options", "weights", "per_token"),
    [
        ("GLM-5.2", "MI355X", {**DP_8, **FP8}, 107.8, 47691),
        ("GLM-5.2", "MI355X", {"tensor": 8}, 89, None),
        ("GLM-5.2", "H200", {"tensor": 8, "engine_version": "0.28.0", **FP8}, 94.46, 53894),
        ("MiniMax-M2.5", "MI300X", {"tensor": 2}, 109, None),
        ("Kimi-K2.5", "H200", {"tensor": 8}, 554 / 8, None),
        ("Qwen3-Next", "H200", {"tensor": 4}, 149 / 4, None),
        ("DeepSeek-V4", "H200", V4_AS_LOGGED, 125.15, None),
        ("gemma-4", "A100-80", {"tensor": 1}, 48.5, None),
        ("whisper", "L40", {"tensor": 1}, 0.45, None),
    ],
)
def test_against_real_logs(samples, name, gpu, options, weights, per_token):
    found = published(samples, name, gpu, **options)
    assert found["weights_gib"] == pytest.approx(weights, rel=0.03)
    assert per_token is None or found["kv_bytes_per_token"] == pytest.approx(per_token, rel=0.001)


@pytest.mark.parametrize(("name", "gpu"), [("Kimi-K3", "MI355X"), ("DeepSeek-V4", "H200")])
def test_the_largest_models_fit_where_they_were_seen_to_and_not_on_eight_h100(samples, name, gpu):
    assert [published(samples, name, each)["fits"] for each in (gpu, "H100")] == [True, False]


def test_a_request_to_compressed_attention_costs_about_what_was_logged(samples):
    found = published(samples, "DeepSeek-V4", "H200", **V4_AS_LOGGED)
    assert found["fits"]
    assert found["kv_gib"] / found["concurrency"] == pytest.approx(2.5 / 7.33, rel=0.07)


def test_minimax_has_its_logged_cache_on_a_gpu_that_reports_252_gib(samples):
    options = {"tensor": 8, "expert": True, "engine_version": "0.21.0", "gpu_memory_utilization": 0.92, **FP8}
    found = published(samples, "MiniMax-M2.5", "MI350X", gpu_memory=251.98, **options)
    assert found["kv_gib"] == pytest.approx(191.72, rel=0.03)


def request_bytes(fit, config, **options):
    return 64 * GIB / fit(config, tensor=1, kv_cache_memory_bytes=64 * GIB, **options)["concurrency"]


@pytest.mark.parametrize(
    ("version", "batch", "length", "gib"), [("0.22.0", 16384, 30000, 6.66), ("0.26.0", 8192, 121344, 7.71 / 1.244)]
)
def test_the_compressors_states_take_whole_blocks_as_logged_for_deepseek_v4_flash(fit, version, batch, length, gib):
    config = {**COMPRESSED, "num_hidden_layers": 43, "compress_ratios": [0, 0, *[4, 128] * 20, 4]}
    options = {"engine_version": version, "max_num_batched_tokens": batch, "max_model_len": length}
    assert request_bytes(fit, config, **options) / GIB == pytest.approx(gib, rel=0.07)


@pytest.mark.parametrize(
    ("options", "in_flight"),
    [
        ({"engine_version": "0.25.0"}, 8192),
        ({"engine_version": "0.26.0"}, 2 * 8192),
        ({"pipeline": 2}, 3 * 8192),
        ({"runner": "pooling"}, 8192),
        ({"async_scheduling": False}, 8192),
        ({"gpu": "L40"}, 2 * 2048),
        ({"gpu": "A100-80"}, 2 * 2048),
    ],
)
def test_a_window_also_holds_every_batch_that_is_in_flight(fit, options, in_flight):
    found = fit({**SMALL, "sliding_window": 1024}, tensor=1, kv_cache_memory_bytes=8 * GIB, **options)
    assert found["kv_tokens"] / found["concurrency"] == pytest.approx(1024 + in_flight, rel=0.01)


@pytest.mark.parametrize(
    ("family", "attending", "states", "state_bytes"),
    [
        ("jamba", 2, 6, 8192 * (128 + 3) * 2),
        ("granite", 2, 6, (8192 * 128 + 8448 * 3) * 2),
        ("falcon", 8, 8, (4096 * 128 + 4352 * 3) * 2),
        ("nemotron", 1, 4, 8192 * 128 * 4 + 8448 * 3 * 2),
        ("lfm", 2, 6, 4096 * 2 * 2),
        ("kimi", 2, 6, 32 * 128 * 128 * 4 + 3 * 4096 * 3 * 2),
        ("qwen", 2, 6, (32 * 128 * 128 + 8192 * 3) * 2),
    ],
)
def test_a_hybrid_has_a_cache_where_it_attends_and_a_page_for_each_state(fit, family, attending, states, state_bytes):
    assert fit(HYBRIDS[family], tensor=1)["kv_bytes_per_token"] == attending * 4096
    page = -(-state_bytes // 65536) * 65536
    assert request_bytes(fit, HYBRIDS[family], max_model_len=16) == pytest.approx((attending + states) * page, rel=1e-3)


SPARSE = {**R1, "index_head_dim": 128, "indexer_types": ["full"] * 21 + ["shared"] * 40}
GLOBAL_HEADS = {
    **SMALL,
    "layer_types": ["sliding_attention", "full_attention"] * 4,
    "sliding_window": 512,
    "global_head_dim": 256,
    "num_global_key_value_heads": 2,
    "attention_k_eq_v": True,
}


@pytest.mark.parametrize(
    ("config", "options", "per_token"),
    [
        (SPARSE, FP8, 61 * 656 + 21 * 132),
        (SPARSE, {**FP8, "engine_version": "0.23.0"}, 61 * (656 + 132)),
        (SPARSE, {**FP8, "gpu": "B200"}, 61 * 576 + 21 * 132),
        ({**SPARSE, "indexer_types": None, "index_topk_freq": 4}, {}, 61 * 1152 + 16 * 132),
        (COMPRESSED, {}, round(3 * (584 + 132) / 4 + 3 * 584 / 128)),
        (GLOBAL_HEADS, {}, 4 * 4096 + 4 * 2048),
        ({**GLOBAL_HEADS, "num_kv_shared_layers": 4}, {}, 2 * 4096 + 2 * 2048),
        (BERT, {}, 0),
        ({**SMALL, "use_bidirectional_attention": True}, {}, 0),
    ],
)
def test_bytes_a_token(fit, config, options, per_token):
    assert fit(config, tensor=1, **options)["kv_bytes_per_token"] == per_token


def test_whisper_caches_its_decoder_and_the_encoders_output(fit):
    assert fit(WHISPER, tensor=1)["weights_gib"] == pytest.approx(809e6 * 2 / GIB, rel=0.02)
    assert request_bytes(fit, WHISPER) == pytest.approx(4 * 5120 * (448 + 1500), rel=1e-3)


def test_latent_experts_are_as_wide_as_their_latent(fit):
    experts = {**SMALL, "num_experts": 64, "moe_intermediate_size": 1024}
    plain, latent = (fit({**experts, "moe_latent_size": size}, tensor=1)["weights_gib"] for size in (None, 1024))
    assert plain - latent == pytest.approx(8 * 2 * (64 * 3 * 1024 * 3072 - 2 * 4096 * 1024) / GIB, abs=0.02)


def test_mixed_precision_quantises_only_what_it_lists(fit):
    layers = {
        "model.layers.0.mlp.up_proj": {"quant_algo": "NVFP4"},
        "model.layers.1.mlp.up_proj": {"quant_algo": "FP8"},
    }
    mixed = {**SMALL, "quantization_config": {"quant_algo": "MIXED_PRECISION", "quantized_layers": layers}}
    saved = fit(SMALL, tensor=1)["weights_gib"] - fit(mixed, tensor=1)["weights_gib"]
    assert saved == pytest.approx(3 * 4096 * 14336 * (2 - 0.5625 + 1) / GIB, abs=0.01)


def test_32_bit_files_load_as_16_bits_though_the_config_does_not_say(tmp_path):
    assert rackrail.fit(write_model(tmp_path, BERT, model=87 * MIB), gpu="L40")["weights_gib"] == 0.04


NOVEL = {**LLAMA_8B, "layer_types": ["novel"] * 32}


def test_an_unfamiliar_model_is_refused_by_the_size_of_its_files(tmp_path):
    folder = write_model(tmp_path, {**NOVEL, "num_experts": 64}, model=800 * GIB)
    found = rackrail.fit(folder, gpu="H100")
    assert (found["fits"], found["weights_gib"], found["nodes_needed"]) == (False, 100, 2)
    assert rackrail.fit(folder, gpu="MI300X")["fits"] is None


@pytest.mark.parametrize(("gib", "sizes"), [(10, [1, 1, 16]), (120, [4, 1, 4]), (800, [8, 2, 1])])
def test_an_unfamiliar_dense_model_is_split_no_more_than_its_files_need(tmp_path, gib, sizes):
    found = rackrail.fit(write_model(tmp_path, NOVEL, model=gib * GIB), gpu="H100", nodes=2, goal="throughput")
    assert [found["layout"][name] for name in ("tensor", "pipeline", "data")] == sizes
