"""Models that share a GPU, and what comes with a model."""

import dataclasses

import pytest
from models import BERT, LLAMA_8B, LLAMA_70B, R1, SMALL, WHISPER, write_model

from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.ranks import Layout
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.capabilities import capabilities_of
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.workload import Workload
from ansible_collections.rackrail.vllm.plugins.plugin_utils.hardware.gpus import named_gpu
from ansible_collections.rackrail.vllm.plugins.plugin_utils.sizing import layouts
from ansible_collections.rackrail.vllm.plugins.plugin_utils.sizing.cases import Case
from ansible_collections.rackrail.vllm.plugins.plugin_utils.sizing.configs import ModelConfig
from ansible_collections.rackrail.vllm.plugins.plugin_utils.sizing.fit import shape_of
from ansible_collections.rackrail.vllm.plugins.plugin_utils.sizing.shares import least_utilization

GIB = 2**30


def case_of(config, gpu="L40", gpus=1, **others):
    shape, unknown = shape_of(ModelConfig("model", config), {})
    return Case(shape, Workload(), capabilities_of(version="0.36.0"), named_gpu(gpu), 1, gpus, unknown, **others)


@pytest.mark.parametrize(("config", "pools", "most"), [(BERT, False, 0.05), (WHISPER, False, 0.12), (SMALL, True, 0.3)])
def test_the_least_share_serves_well_and_a_smaller_one_does_not(config, pools, most):
    case = case_of(config, pools=pools)
    share = least_utilization(case, Layout())
    assert share <= most
    with_shares = (dataclasses.replace(case, workload=Workload(utilization=each)) for each in (share, share - 0.01))
    assert [layouts.judge(each, Layout()).serves_well for each in with_shares] == [True, False]


def test_no_share_is_given_for_an_unknown_model_or_gpu():
    assert least_utilization(case_of({}), Layout()) is None
    assert least_utilization(case_of(BERT, "novel"), Layout()) is None


@pytest.mark.parametrize(("gpu", "tensor", "serves_well"), [("H100", 2, False), ("H100", 4, True), ("H200", 2, True)])
def test_one_request_is_not_enough_to_serve_well(gpu, tensor, serves_well):
    verdict = layouts.judge(case_of(LLAMA_70B, gpu, tensor), Layout(tensor))
    assert (verdict.layout_works, verdict.serves_well) == (True, serves_well)


@pytest.mark.parametrize(
    ("config", "options", "tensor"),
    [
        (BERT, {}, 1),
        (WHISPER, {}, 1),
        (LLAMA_8B, {}, 8),
        (LLAMA_8B, {"runner": "pooling"}, 1),
        (LLAMA_8B, {"task": "embed", "engine_version": "0.9.2"}, 1),
        ({**LLAMA_8B, "architectures": ["LlamaForSequenceClassification"]}, {}, 1),
        (LLAMA_70B, {"convert": "embed"}, 2),
    ],
)
def test_a_model_that_writes_no_text_is_split_only_if_it_must_be(fit, config, options, tensor):
    assert fit(config, **options)["layout"] == {"tensor": tensor, "pipeline": 1, "data": 8 // tensor, "expert": False}


def test_a_pooling_decoder_loads_no_head(fit):
    saved = fit(LLAMA_8B, tensor=1)["weights_gib"] - fit(LLAMA_8B, tensor=1, runner="pooling")["weights_gib"]
    assert saved == pytest.approx(128256 * 4096 * 2 / GIB, abs=0.01)


def test_a_draft_model_adds_its_weights_and_its_cache(fit, tmp_path):
    both, *each = fit(LLAMA_70B, tensor=8, draft=write_model(tmp_path, SMALL)), fit(LLAMA_70B, tensor=8), fit(SMALL)
    for figure in ("weights_gib", "kv_bytes_per_token"):
        assert both[figure] == pytest.approx(sum(found[figure] for found in each), abs=0.05)


def test_a_draft_that_is_only_named_is_said_to_be_missing(fit):
    named = fit(LLAMA_8B, speculative_config={"model": "org/draft", "num_speculative_tokens": 3})
    assert "org/draft is not counted" in named["unknown"]
    own = fit(R1, "H200", speculative_config={"method": "mtp", "model": "org/itself"})
    assert (own["unknown"], own["kv_bytes_per_token"]) == (None, 62 * 1152)


def test_lora_slots_count_only_when_lora_is_on(fit):
    def weights(**flags):
        return fit(LLAMA_8B, tensor=1, max_loras=8, max_lora_rank=64, **flags)["weights_gib"]

    # An adapter of rank 64 on every projection of Llama-3-8B has this many weights.
    assert weights(enable_lora=True) - weights() == pytest.approx(8 * 167_772_160 * 2 / GIB, abs=0.02)
