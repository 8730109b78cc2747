"""Weights and KV cache. docs/guides/sizing.md names the public logs that the figures come from."""

import json

import models
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import GEMMA_27B, GPT_OSS_120B, LLAMA_8B, LLAMA_70B, QWEN_14B, R1, write_model

import rackrail
from ansible_collections.rackrail.vllm.plugins.plugin_utils.sizing.configs import ModelConfig
from ansible_collections.rackrail.vllm.plugins.plugin_utils.sizing.shapes import read_shape
from ansible_collections.rackrail.vllm.plugins.plugin_utils.sizing.weights import checkpoint_bytes

GIB = 2**30
SHORT = {"engine_version": "0.19.0", "max_model_len": 8192}
FULL = {**SHORT, "gpu_memory_utilization": 0.95}

LOGS = [
    # config, options, then as logged: weights in GiB, bytes a token, KV cache in GiB
    (QWEN_14B, {"gpu": "MI300X", "tensor": 2, "engine_version": "0.11.1", "max_model_len": 4096}, 14.00, 98304, 152.07),
    (GEMMA_27B, {"tensor": 1, **FULL}, 51.45, 573440, 19.53),
    (models.GPT_OSS_20B, {"tensor": 2, **SHORT}, 7.01, 24576, 59.32),
    (LLAMA_8B, {"pipeline": 4, **FULL}, 4.26, 32768, 69.80),
    (models.QWEN_235B_FP8, {"tensor": 4}, None, 48128, 8.11),
    (models.KIMI_THINKING, {"gpu": "H200", "tensor": 8}, None, 70272, 46.80),
    (models.KIMI_THINKING, {"gpu": "H200", "tensor": 8, "decode_context_parallel_size": 8}, None, 8784, 46.80),
    (R1, {"gpu": "H200", "tensor": 8}, 79.7, 70272, None),
    (R1, {"gpu": "MI300X", "tensor": 8}, 81.3, 70272, None),
]


@pytest.mark.parametrize(("config", "options", "weights", "per_token", "cache"), LOGS)
def test_against_real_logs(fit, config, options, weights, per_token, cache):
    found = fit(config, **options)
    assert (found["fits"], found["kv_bytes_per_token"]) == (True, per_token)
    if weights:
        assert found["weights_gib"] == pytest.approx(weights, rel=0.03)
    if cache:
        assert found["kv_tokens"] * per_token / GIB == pytest.approx(cache, rel=0.1, abs=5)


def test_a_start_that_really_failed_is_refused(fit):
    found = fit(GPT_OSS_120B, tensor=1, max_model_len=1024)
    assert (found["fits"], found["weights_gib"]) == (False, pytest.approx(65.97, rel=0.03))


@pytest.mark.parametrize(
    ("config", "published"),
    [
        (R1, 688_586_727_753),
        (models.QWEN_235B, 470_187_269_120),
        (LLAMA_70B, 141_107_412_992),
        (GEMMA_27B, 54_864_813_280),
        (GPT_OSS_120B, 65_248_815_744),
        (QWEN_14B, 29_540_067_328),
    ],
)
def test_a_config_gives_the_published_size_of_its_files(config, published):
    assert checkpoint_bytes(read_shape(ModelConfig("model", config))) == pytest.approx(published, rel=0.002)


@pytest.mark.parametrize(
    ("layout", "gib"),
    [({"tensor": 16}, 40.2), ({"data": 8, "expert": True}, 93.9), ({"data": 32, "expert": True}, 36.8)],
)
def test_only_the_experts_are_spread_over_data_parallel_ranks(fit, layout, gib):
    assert fit(R1, "H200", **layout)["weights_gib"] == pytest.approx(gib, abs=0.1)


def groups(**weights):
    return {"quant_method": "compressed-tensors", "config_groups": {"all": {"weights": weights}}}


@pytest.mark.parametrize(
    ("described", "bits"),
    [
        ({"quant_method": "fp8", "weight_block_size": [128, 128]}, 8),
        (groups(type="float", num_bits=8, strategy="channel"), 8),
        ({"quant_method": "quark", "global_quant_config": {"weight": {"dtype": "fp4", "group_size": 32}}}, 4.25),
        (groups(type="float", num_bits=4, group_size=16), 4.5),
        ({"quant_method": "modelopt", "quant_algo": "NVFP4"}, 4.5),
        ({"quant_method": "awq", "bits": 4, "group_size": 128}, 4.156),
        ({"quant_method": "gptq", "bits": 8, "group_size": -1}, 8),
        ({"quant_method": "fp8", "ignored_layers": ["model.layers.*"]}, 16),
    ],
)
def test_each_format_has_its_size_and_leaves_the_cache_alone(fit, described, bits):
    found = fit({**LLAMA_70B, "quantization_config": described}, "H200", tensor=1)
    in_layers, in_embeddings = 68_451_041_280, 2_101_346_304
    assert found["weights_gib"] == pytest.approx((in_layers * bits / 8 + in_embeddings * 2) / GIB, rel=0.001)
    assert found["kv_bytes_per_token"] == 327680


@pytest.mark.parametrize(
    ("config", "options", "per_token"),
    [
        (LLAMA_70B, {"tensor": 16}, 40960),
        (LLAMA_70B, {"tensor": 8, "kv_cache_dtype": "fp8"}, 20480),
        ({**LLAMA_8B, "num_key_value_heads": None}, {"tensor": 2}, 262144),
        (R1, {"tensor": 8, "pipeline": 2}, 35712),
        (R1, {"tensor": 4, "pipeline": 4}, 16 * 1152),
        ({**R1, "index_head_dim": 128}, {"tensor": 16}, 61 * (1152 + 132)),
        ({**R1, "index_head_dim": 128}, {"tensor": 16, "kv_cache_dtype": "fp8"}, 61 * (656 + 132)),
        (GEMMA_27B, {"tensor": 1, "engine_version": "0.8.3"}, 62 * 8192),
    ],
)
def test_bytes_a_token(fit, config, options, per_token):
    assert fit(config, **options)["kv_bytes_per_token"] == per_token


def test_a_window_raises_the_concurrency_unless_it_is_switched_off(fit):
    def concurrency(**fields):
        return fit({**LLAMA_8B, **fields}, tensor=1, max_num_batched_tokens=1024)["concurrency"]

    assert concurrency(sliding_window=1024) == pytest.approx(concurrency() * 131072 / (1024 + 2 * 1024 + 16), rel=0.01)
    assert concurrency(sliding_window=1024, use_sliding_window=False) == concurrency()


def test_the_files_tell_what_the_config_does_not(tmp_path):
    config = {**LLAMA_8B, "quantization_config": {"quant_method": "brand-new"}}
    without = rackrail.fit(write_model(tmp_path, config), gpu="H100", tensor=2)
    assert (without["fits"], without["weights_gib"], without["kv_bytes_per_token"]) == (None, None, 65536)
    assert "brand-new" in without["unknown"]
    write_model(tmp_path, config, a=3 * GIB, b=2 * GIB, consolidated=5 * GIB)
    index = {"metadata": {"total_size": 99 * GIB}, "weight_map": {"a": "a.safetensors", "b": "b.safetensors"}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    assert rackrail.fit(tmp_path, gpu="H100", tensor=2)["weights_gib"] == pytest.approx(2.5, abs=0.05)


def test_a_format_that_only_the_name_gives_is_doubted_until_a_file_confirms_it(tmp_path):
    folder = write_model(tmp_path / "Llama-NVFP4", LLAMA_70B)
    assert "NVFP4 by its name" in rackrail.fit(folder, gpu="H100", tensor=1)["unknown"]
    described = {"quantization": {"quant_algo": "NVFP4", "kv_cache_quant_algo": "FP8"}}
    (folder / "hf_quant_config.json").write_text(json.dumps(described))
    found = rackrail.fit(folder, gpu="H100", tensor=1)
    assert (found["fits"], round(found["weights_gib"]), found["kv_bytes_per_token"]) == (True, 40, 163840)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(R1)[:200], "is cut off"),
        ("", "is cut off"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1660\n", "is a Git LFS pointer"),
        ("[1]", "is not a JSON object"),
    ],
)
def test_a_damaged_config_is_named_as_such(tmp_path, content, message):
    (tmp_path / "config.json").write_text(content)
    with pytest.raises(rackrail.InputError, match=f"config.json {message}"):
        rackrail.fit(tmp_path, gpu="H100")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it_is_the_same_config(tmp_path, encoding):
    (path := tmp_path / "config.json").write_text(json.dumps(LLAMA_8B, indent=2))
    plain = rackrail.fit(tmp_path, gpu="H100")
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert rackrail.fit(tmp_path, gpu="H100") == plain


def test_weights_that_are_given_as_a_config_are_not_read(tmp_path):
    with (tmp_path / "model.safetensors").open("wb") as weights:
        weights.truncate(5 * 10**9)
    with pytest.raises(rackrail.InputError, match="is too large for a config"):
        rackrail.fit(weights.name, gpu="H100")


def test_every_published_config_gives_an_answer_or_says_what_is_unknown(samples):
    unknown = set()
    for path in (samples / "models").glob("*.json"):
        for goal in ("latency", "throughput"):
            found = rackrail.fit(path, gpu="MI300X", nodes=2, goal=goal)
            assert found["kv_bytes_per_token"] > 0
            assert (found["fits"] and found["kv_tokens"] > 0) or found["unknown"]
            unknown.update([path.stem.partition("--")[2]] if found["unknown"] else [])
    assert unknown == {"DeepSeek-V3.1-NVFP4"}


@pytest.mark.parametrize(
    ("name", "config"),
    [
        ("deepseek-ai--DeepSeek-R1", R1),
        ("openai--gpt-oss-120b", GPT_OSS_120B),
        ("Qwen--Qwen3-235B-A22B", models.QWEN_235B),
    ],
)
def test_the_recipes_shapes_size_as_the_published_configs_do(samples, fit, name, config):
    assert rackrail.fit(samples / f"models/{name}.json", gpu="H100", nodes=2) == fit(config, nodes=2)


ODD = st.sampled_from([None, 0, -1, 3, 2.5, 10**15, True, "x", [], [1, "x"], {}, {"quant_method": [1], "ignore": 1}])
CONFIGS = [R1, GPT_OSS_120B, LLAMA_8B, models.BERT, models.WHISPER, *models.HYBRIDS.values(), models.COMPRESSED]
OPTIONAL = {"text_config", "vision_config", "dtype", "indexer_types", "per_layer_config", "num_kv_shared_layers"}


@settings(max_examples=300)
@given(st.sampled_from(CONFIGS), st.data())
def test_no_field_of_a_config_causes_a_traceback(fit, config, data):
    odd = data.draw(st.dictionaries(st.sampled_from(sorted({*config, *OPTIONAL})), ODD, max_size=3))
    found = fit({**config, **odd}, "MI355X", tensor=8)
    assert found["fits"] or found["problems"] or found["unknown"] or found["warnings"]
