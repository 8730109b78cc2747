"""The rules that a layout must meet, and the choice of one."""

import json
import re

import models
import pytest
from clusters import MODEL_PATH, Site, model, nodes_of, offline, option, refused, service
from hypothesis import given
from hypothesis import strategies as st
from models import GPT_OSS_120B, LLAMA_8B, LLAMA_70B, QWEN_14B, QWEN_235B, QWEN_235B_FP8, R1

import rackrail
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.ranks import Layout
from ansible_collections.rackrail.vllm.plugins.plugin_utils.engines.vllm.workload import Workload
from ansible_collections.rackrail.vllm.plugins.plugin_utils.sizing.cases import stages

EP = {"expert": True}
AMD = {"gpu": "MI300X"}
YARN = {**LLAMA_70B, "rope_scaling": {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 8192}}
CHUNKED = {**LLAMA_8B, "model_type": "llama4_text", "attention_chunk_size": 8192}
PER_CHANNEL = {**QWEN_235B, "quantization_config": {"quant_method": "fp8"}}


def sizes(found):
    return str(Layout(**found["layout"]))


@pytest.mark.parametrize(
    ("rule", "config", "refused_options", "accepted_options"),
    [
        ("GPU count", LLAMA_70B, {"nodes": 2, "tensor": 8}, {"data": 2}),
        ("data-parallel ranks", LLAMA_70B, {"gpus_per_node": 6, "tensor": 4, "data": 3}, {"tensor": 2, "data": 6}),
        ("attention heads", {**models.HYBRIDS["granite"], "mamba_n_heads": 12}, {"tensor": 8}, {"tensor": 4}),
        ("attention heads", QWEN_14B, {"tensor": 16}, {"tensor": 8}),
        ("KV heads", QWEN_14B, {"tensor": 5}, {"tensor": 4}),
        ("KV heads", GPT_OSS_120B, {"tensor": 16}, {"tensor": 8}),
        (
            "AITER MLA",
            R1,
            {**AMD, "tensor": 16, "aiter": True, "engine_version": "0.17.0"},
            {"engine_version": "0.18.0"},
        ),
        ("AITER MLA", R1, {**AMD, "tensor": 8, "aiter": True, "engine_version": "0.11.0"}, {"block_size": 1}),
        ("FP8 blocks", R1, {"tensor": 32, **EP}, {"tensor": 16}),
        ("FP8 blocks", QWEN_235B_FP8, {"tensor": 8, "engine_version": "0.28.0"}, EP),
        ("FP8 blocks", QWEN_235B_FP8, {"tensor": 2, "data": 4, "engine_version": "0.28.0"}, {"data": 2}),
        ("FP8 blocks", {**QWEN_235B_FP8, "shared_expert_intermediate_size": 512}, {"tensor": 8, **EP}, {"tensor": 4}),
        ("context length", YARN, {"tensor": 8, "max_model_len": 32768}, {"engine_version": "0.29.0"}),
        (
            "context length",
            YARN,
            {"tensor": 8, "max_model_len": 32768},
            {"hf_overrides.max_position_embeddings": 32768},
        ),
        ("memory", CHUNKED, {"tensor": 1, "gpu_memory": 34, "engine_version": "0.13.0"}, {"engine_version": "0.14.0"}),
        ("memory", LLAMA_70B, {"tensor": 1, "gpu": "H200"}, {"quantization": "ptpc_fp8"}),
        ("pipeline split", LLAMA_8B, {"pipeline": 40}, {"pipeline": 32}),
        ("pipeline support", GPT_OSS_120B, {"pipeline": 2, "engine_version": "0.10.1"}, {"engine_version": "0.10.2"}),
        ("expert parallelism", LLAMA_70B, {"tensor": 8, **EP}, {"expert": False}),
        ("expert parallelism", GPT_OSS_120B, {"pipeline": 2, **EP}, {"tensor": 2}),
        ("expert parallelism", R1, {**AMD, "data": 24, "all2all": "mori", **EP}, {"all2all": None}),
        ("EPLB", R1, {**AMD, "tensor": 8, "enable_eplb": True}, EP),
        (
            "EPLB",
            R1,
            {**AMD, "data": 24, "enable_eplb": True, "engine_version": "0.33.0", **EP},
            {"engine_version": "0.34.0"},
        ),
        ("EPLB", R1, {**AMD, "data": 16, "eplb_config": {"num_redundant_experts": 32}, **EP}, {"enable_eplb": True}),
        ("DCP", R1, {**AMD, "tensor": 8, "decode_context_parallel_size": 3}, {"decode_context_parallel_size": 4}),
        ("DCP", QWEN_235B, {**AMD, "tensor": 8, "decode_context_parallel_size": 4}, {"tensor": 16}),
        ("executor", LLAMA_8B, {"data": 8, "engine_version": "0.8.3"}, {"engine_version": "0.9.0"}),
        ("context length", LLAMA_70B, {"tensor": 8, "max_model_len": "32K"}, {"max_model_len": "8K"}),
        ("weight format", R1, {"gpu": "A100-80", "tensor": 16, "engine_version": "0.8.5"}, {"engine_version": "0.9.0"}),
        ("memory", LLAMA_70B, {"gpu": "L40", "tensor": 2}, {"tensor": 4}),
        ("memory", LLAMA_8B, {"gpu_memory": 24, "tensor": 1}, {"max_model_len": 8192}),
    ],
)
def test_each_rule_refuses_one_layout_and_not_its_neighbour(fit, rule, config, refused_options, accepted_options):
    found = fit(config, **refused_options)
    assert found["fits"] is False
    assert any(f"(rule: {rule})" in problem for problem in found["problems"])
    assert fit(config, **{**refused_options, **accepted_options})["problems"] == []


def test_fp8_blocks_of_experts_only_warn_from_0_29_and_per_channel_has_no_rule(fit):
    newer = fit(QWEN_235B_FP8, tensor=8, engine_version="0.29.0")
    assert newer["fits"]
    assert "expert width of 192" in newer["warnings"][0]
    assert fit(PER_CHANNEL, tensor=8, engine_version="0.28.0")["warnings"] == []


@pytest.mark.parametrize(("layers", "split"), [(61, [31, 30]), (61, [15, 15, 16, 15]), (94, [23, 24, 24, 23])])
def test_layers_are_split_as_vllm_does(layers, split):
    assert list(map(len, stages(layers, Layout(pipeline=len(split)), Workload()))) == split


def planned(config, gpu_model="H100", hosts=("gpu01", "gpu02"), **keys):
    return offline(hosts=hosts, gpu_model=gpu_model, services={"llm": service(model_config=config, **keys)})


def test_a_partition_of_ones_own_is_checked_and_counted():
    def partitioned(text):
        return planned(LLAMA_70B, layout={"tensor": 8, "pipeline": 2}, env={"VLLM_PP_LAYER_PARTITION": text})

    assert partitioned("60,20")["services"]["llm"]["sizing"]["kv_bytes_per_token"] == 60 * 512
    assert "has 79 layers, but the model has 80" in refused(partitioned, "60,19")
    assert "has 3 stages, not 2" in refused(partitioned, "40,20,20")


def test_the_forums_deepseek_on_16_l40_is_refused_with_the_numbers_and_can_be_overruled(fit):
    message = refused(planned, R1, "L40", layout={"tensor": 16})
    assert message.startswith(
        "services.llm.layout: each GPU would hold 40.2 GiB of weights in 40.0 GiB (44.4 GiB at utilisation 0.9)"
    )
    assert "No layout works on your 16 GPUs. 3 nodes of 8 would, as {tensor: 8, pipeline: 3}." in message
    assert "40.2 GiB" in planned(R1, "L40", layout={"tensor": 16}, overrule=["memory"])["notices"][0]
    found = fit(R1, "L40", nodes=2)
    assert (found["fits"], found["alternatives"], found["nodes_needed"]) == (False, [], 3)


def test_a_backend_that_has_no_effect_is_a_warning_and_a_chosen_layout_uses_it(fit):
    found = fit(R1, **AMD, tensor=8, all2all="mori", block_size=1, **EP)
    assert found["fits"]
    assert "vLLM would ignore all2all: mori" in found["warnings"][0]
    assert fit(R1, **AMD, all2all="mori", block_size=1)["layout"]["data"] > 1


def test_less_than_one_request_does_not_fit_but_the_plan_lets_vllm_try(fit):
    layout = {"tensor": 2}
    found = fit(LLAMA_8B, gpu_memory=20, **layout)
    assert (found["fits"], found["problems"], found["concurrency"] < 1) == (None, [], True)
    length = int(re.search(r"A max-model-len of (\d+) would fit", found["warnings"][0])[1])
    verdicts = [fit(LLAMA_8B, gpu_memory=20, max_model_len=size, **layout)["fits"] for size in (length, length + 1024)]
    assert verdicts == [True, None]
    llm = service(model_config=LLAMA_8B, layout=layout)
    plan = offline(hosts=["gpu01"], gpu_model="H100", gpu_memory=20, gpu_count=2, services={"llm": llm})
    assert any("vLLM may not start" in notice for notice in plan["notices"])


def test_near_the_margin_is_a_warning(fit):
    found = fit(LLAMA_70B, tensor=2)
    assert found["fits"]
    assert "near the margin" in found["warnings"][0]


@pytest.mark.parametrize(
    ("config", "options", "for_latency", "for_throughput"),
    [
        (R1, {**AMD, "nodes": 2}, "{tensor: 8, pipeline: 2}", "{data: 16, expert: true}"),
        (LLAMA_70B, {"nodes": 2}, "{tensor: 8, data: 2}", "{tensor: 4, data: 4}"),
        (LLAMA_70B, {"nodes": 2, "engine_version": "0.8.3"}, "{tensor: 8, pipeline: 2}", "{tensor: 8, pipeline: 2}"),
        (QWEN_14B, {"gpus_per_node": 6}, "{tensor: 2, data: 3}", "{data: 6}"),
        (QWEN_235B_FP8, {}, "{tensor: 8, expert: true}", "{data: 8, expert: true}"),
        (
            R1,
            {"gpu": "A100-80", "nodes": 4, "gpus_per_node": 4},
            "{tensor: 4, pipeline: 4}",
            "{tensor: 2, data: 8, expert: true}",
        ),
    ],
)
def test_the_chosen_layout(fit, config, options, for_latency, for_throughput):
    latency, throughput = (fit(config, goal=goal, **options) for goal in ("latency", "throughput"))
    assert (sizes(latency), sizes(throughput)) == (for_latency, for_throughput)
    assert latency["reasons"][0].startswith("For latency")
    assert len(throughput["reasons"]) == 2


def test_experts_do_not_talk_across_plain_ethernet():
    llm = service(model_config=R1, goal="throughput")
    hosts = {"gpu01": {"cluster_address": "10.0.0.1"}, "gpu02": {"cluster_address": "10.0.0.2"}}
    plan = offline(gpu_model="H100", rail_interfaces=[], host_vars=hosts, services={"llm": llm})
    assert sizes(plan["services"]["llm"]) == "{tensor: 8, pipeline: 2}"


def test_with_an_unknown_shape_a_given_layout_goes_ahead_and_the_plan_says_so():
    plan = planned({"model_type": "novel"}, layout={"tensor": 16})
    assert option(nodes_of(plan)[0], "--tensor-parallel-size") == "16"
    assert "shape is unknown: its config has no hidden_size" in plan["notices"][0]


def site_with(config, memory_gib, **state):
    site = Site()
    for facts in site.facts.values():
        facts["models"][MODEL_PATH] = model(config=json.dumps(config), **state)
        for gpu in facts["hardware"]["gpus"]:
            gpu.update(architecture="gfx942", memory_bytes=int(memory_gib * 2**30))
    return site


def test_what_the_nodes_show_wins_over_the_settings():
    llm = service(model_config=LLAMA_8B, layout={"data": 16, "expert": True})
    plan = site_with(R1, 255.98).plan(gpu_model="MI300X", services={"llm": llm})
    found = plan["services"]["llm"]["sizing"]
    assert (found["gpu"], found["memory_gib"], found["kv_bytes_per_token"]) == ("MI325X", 255.98, 70272)
    assert "(rule: memory)" in refused(site_with(R1, 24).plan, gpu_model="MI300X", services={"llm": llm})


def test_a_config_is_fetched_first_and_is_enough_to_refuse():
    site = Site()
    for facts in site.facts.values():
        facts["models"][MODEL_PATH] = model(missing=["config.json"], commit=None)
    assert [work["configs"] for work in site.plan()["work"]["hosts"].values()] == [[MODEL_PATH], [MODEL_PATH]]
    begun = site_with(QWEN_14B, 192, missing=["model.safetensors"])
    assert begun.plan()["work"]["awaits"] == ["model"]
    assert "the 40 attention heads" in refused(begun.plan, services={"llm": service(layout={"tensor": 16})})


@given(
    st.sampled_from([R1, QWEN_235B_FP8, QWEN_14B, LLAMA_70B, GPT_OSS_120B, models.GEMMA_27B]),
    st.sampled_from(["L40", "H100", "MI300X"]),
    st.integers(1, 4),
    st.sampled_from([1, 4, 6, 8]),
    st.sampled_from(["0.10.2", "0.17.0", "0.35.0"]),
)
def test_whatever_is_chosen_or_offered_works(fit, config, gpu, nodes, gpus, version):
    common = {"nodes": nodes, "gpus_per_node": gpus, "engine_version": version}
    chosen, given = fit(config, gpu, **common), fit(config, gpu, tensor=nodes * gpus, **common)
    assert chosen["fits"] is not False or given["fits"] is False
    for layout in [*given["alternatives"], *([chosen["layout"]] if chosen["fits"] else [])]:
        assert layout["tensor"] * layout["pipeline"] * layout["data"] == nodes * gpus
        assert fit(config, gpu, **common, **layout)["fits"]
    if chosen["nodes_needed"]:
        assert fit(config, gpu, **{**common, "nodes": chosen["nodes_needed"]})["fits"]


EXTENDED = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 131072}
LONGROPE = {"rope_scaling": {"type": "longrope"}, "original_max_position_embeddings": 4096}
LINEAR = {"rope_scaling": {"rope_type": "linear", "factor": 8.0}}


@pytest.mark.parametrize(
    ("fields", "version", "length"),
    [
        ({"rope_scaling": EXTENDED}, "0.29.0", 4 * 131072),
        ({"rope_scaling": EXTENDED}, "0.30.0", 131072),
        (LINEAR, "0.36.0", 8 * 131072),
        ({**LINEAR, "model_type": "gemma3_text"}, "0.36.0", 131072),
        ({**LINEAR, "is_causal": False}, "0.36.0", 131072),
        (LONGROPE, "0.11.0", 131072),
        (LONGROPE, "0.11.1", 4096),
        ({"max_position_embeddings": 8192, "model_max_length": 131072}, "0.36.0", 131072),
        ({"max_position_embeddings": None, "model_max_length": 131072}, "0.36.0", 131072),
    ],
)
def test_a_full_request_is_as_long_as_vllm_makes_it_by_default(fit, fields, version, length):
    assert fit({**LLAMA_8B, **fields}, tensor=1, engine_version=version)["max_model_len"] == length


def test_gemma_3s_positions_are_already_scaled(fit):
    found = fit({**LLAMA_8B, **LINEAR, "model_type": "gemma3_text"}, tensor=8, max_model_len=262144)
    assert "exceeds the model's 131072 positions" in found["problems"][0]
    assert fit(models.GEMMA_27B, tensor=1)["weights_gib"] == pytest.approx(51.45, abs=0.2)


def test_a_layout_that_holds_a_request_is_chosen_over_a_faster_one_that_may_not_start(samples):
    config, hardware = samples / "models/moonshotai--Kimi-K2-Instruct.json", {"gpu": "H100", "nodes": 2}
    assert rackrail.fit(config, tensor=8, pipeline=2, **hardware)["fits"] is None
    chosen = rackrail.fit(config, **hardware)
    assert (chosen["fits"], sizes(chosen)) == (True, "{pipeline: 16}")
    assert "A lower max-model-len" in chosen["reasons"][0]
    assert sizes(rackrail.fit(config, max_model_len=32768, **hardware)) == "{tensor: 8, pipeline: 2}"
