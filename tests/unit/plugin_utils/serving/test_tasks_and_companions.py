"""A service's task, what comes with its model, and what is refused before anything stops."""

import base64
import json

import pytest
from clusters import (
    IMAGE,
    MODEL_PATH,
    Site,
    artifacts_of,
    content,
    engine,
    final_door,
    model,
    nodes_of,
    offline,
    option,
    refused,
    service,
    steps_of,
)
from models import BERT, LLAMA_8B, WHISPER

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.local_files import with_local_files
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.service_entry import read_service

ADAPTER, DRAFT = "/srv/rackrail/models/org/sql@v2", "/srv/rackrail/models/org/draft"


def named(architecture, config=BERT, **fields):
    return {**config, "architectures": [architecture], **fields}


def one(gpu_model="H100", **keys):
    return offline(hosts=["gpu01"], gpu_model=gpu_model, gpu_count=1, services={"llm": service(**keys)})


def probe_of(plan):
    return steps_of(plan, steps.Prove)[0].probe


@pytest.mark.parametrize(
    ("keys", "task", "runner"),
    [
        ({"model_config": named("LlamaForCausalLM", LLAMA_8B)}, "generate", None),
        ({"model_config": named("ChatGLMModel", LLAMA_8B)}, "generate", None),
        ({"model_config": named("BertModel")}, "embed", None),
        ({"model_config": named("BertForSequenceClassification", id2label={"0": "x"})}, "rerank", None),
        ({"model_config": named("HF_ColBERT")}, "rerank", None),
        ({"model_config": named("WhisperForConditionalGeneration", WHISPER)}, "transcribe", None),
        ({"args": {"runner": "pooling"}}, "embed", "pooling"),
        ({"model_config": named("LlamaForCausalLM", LLAMA_8B), "task": "embed"}, "embed", "pooling"),
        ({"task": "rerank"}, "rerank", None),
        ({"model_config": named("BertModel"), "task": "rerank"}, "rerank", None),
        (
            {"model_config": named("Phi4MMForCausalLM", LLAMA_8B, audio_processor={}), "task": "transcribe"},
            "transcribe",
            None,
        ),
    ],
)
def test_the_task_is_found_or_given(keys, task, runner):
    plan = one(**keys)
    assert (plan["services"]["llm"]["task"], option(nodes_of(plan)[0], "--runner")) == (task, runner)


def test_a_language_model_with_a_pooling_module_embeds_and_is_asked_searches():
    site = Site(["gpu01"])
    site.facts["gpu01"]["models"][MODEL_PATH] = model(config=json.dumps(LLAMA_8B), has_pooling=True)
    probe = probe_of(site.plan())
    assert (probe["task"], all(check["others"] for check in probe["checks"])) == ("embed", True)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model_config": named("BertForSequenceClassification", num_labels=3)}, "a classifier with 3 labels"),
        ({"model_config": named("BertForTokenClassification")}, "neither prove nor serve"),
        ({"model_config": named("BertModel"), "task": "generate"}, "llm.task: a BertModel cannot generate"),
        ({"model_config": named("BertModel"), "task": "transcribe"}, "Leave `task` out, or use embed."),
        ({"model_config": named("BertForSequenceClassification"), "task": "embed"}, "or use rerank."),
        ({"model_config": named("WhisperForConditionalGeneration", WHISPER), "task": "generate"}, "or use transcribe."),
        ({"model_config": named("LlamaForCausalLM", LLAMA_8B), "task": "transcribe"}, "cannot transcribe"),
        ({"task": "embed", "args": {"runner": "generate"}}, "--runner in `args` makes the engine generate"),
        ({"task": "embed", "verify": [{"prompt": "a", "expect": "b"}]}, "task is embed, which this check does not"),
        ({"task": "embed", "executor": "ray_serve"}, "this is for a model that generates text"),
        ({"verify": [{"query": "a", "expect": "b"}]}, "a search needs"),
        ({"verify": [{"prompt": "a", "expect": "b", "adapter": "sql"}]}, "there is no adapter 'sql'"),
        ({"args": {"lora-modules": ["org/sql"]}}, "an adapter needs a name"),
        ({"args": {"lora-modules": "a=org/a b=org/b"}}, "in a list"),
        ({"args": {"lora-modules": ["a=./adapters/a"]}}, "an adapter needs a name"),
        ({"args": {"speculative-config.model": "https://example.com/org/draft"}}, "not a Hub id or a path"),
        ({"args": {"tool-call-parser": "hermez"}, "engine": {"image": "x", "version": "0.32.0"}}, "hermes?"),
        ({"replicas": "Auto"}, "2, auto or 0"),
        ({"args": {"lora-modules": ["llm=/x"]}}, "two models would be served as llm"),
        ({"args": {"lora-modules": ["a=/x", "a=/y"]}}, "two models would be served as a"),
        ({"args": {"tokenizer": "org/other"}}, "the engine runs offline"),
        ({"args": {"enable-auto-tool-choice": True}}, "automatic tool choice needs a parser"),
        ({"args": {"reasoning-parser": "deepsek_r1"}, "engine": {"image": "x", "version": "0.32.0"}}, "deepseek_r1?"),
        ({"args": {"reasoning-parser": "kimi_k2"}, "engine": {"image": "x", "version": "0.9.2"}}, "was added in"),
        ({"engine": {"image": "lmsysorg/sglang:v0.5.4"}}, "has sglang and no vLLM"),
        ({"engine": {"image": "vllm/vllm-openai-rocm:v0.32.0"}}, "built for ROCm, but H100 needs CUDA"),
        ({"engine": {"image": "vllm/vllm-openai:v0.32.0"}, "gpu_model": "MI300X"}, "built for CUDA, but MI300X"),
    ],
)
def test_what_can_be_known_is_refused(keys, message):
    assert message in refused(one, **keys)


@pytest.mark.parametrize(("hub_env", "is_noticed"), [({}, True), ({"AWS_ACCESS_KEY_ID": "a"}, False)])
def test_s3_keys_that_only_the_engine_would_get_are_noticed(hub_env, is_noticed):
    llm = service(model="s3://bucket/qwen", env={"AWS_ACCESS_KEY_ID": "a"})
    notices = offline(services={"llm": llm}, hub_env=hub_env)["notices"]
    assert any("rackrail_hub_env" in notice for notice in notices) == is_noticed


def test_the_engines_own_parsers_and_audio_libraries_count():
    site, auto = Site(["gpu01"]), {"enable-auto-tool-choice": True}
    site.facts["gpu01"]["engines"][IMAGE] = engine(tool_parsers=["from_a_plugin"], decodes_audio=False)
    site.plan(services={"llm": service(args={**auto, "tool-call-parser": "from_a_plugin"})})
    assert "no parser hermes" in refused(
        site.plan, services={"llm": service(args={**auto, "tool-call-parser": "hermes"})}
    )
    assert "no library that reads audio" in refused(site.plan, services={"llm": service(task="transcribe")})


@pytest.mark.parametrize(
    "args",
    [
        {"lora-modules": ["sql=org/sql@v2"], "speculative-config": {"model": "org/draft"}},
        {"lora-modules": '{"name": "sql", "path": "org/sql@v2"}', "speculative-config": '{"model": "org/draft"}'},
        {"lora-modules": [{"name": "sql", "path": "org/sql@v2"}], "speculative-config.model": "org/draft"},
    ],
)
def test_adapters_and_draft_models_are_fetched_mounted_and_proved(args):
    site, wanted = Site(["gpu01"]), {"services": {"llm": service(args=args)}}
    models = site.facts["gpu01"]["models"]
    models.update({ADAPTER: model(missing=["config.json"], commit=None), DRAFT: model(missing=["x"], commit=None)})
    plan = site.plan(**wanted)
    fetched = [artifacts_of(plan, path)["gpu01"] for path in (ADAPTER, DRAFT)]
    assert [(work["id"], work["revision"]) for work in fetched] == [("org/sql", "v2"), ("org/draft", None)]

    models.update({ADAPTER: model(config='{"peft_type": "LORA", "r": 48}'), DRAFT: model()})
    plan = site.deploy(**wanted)
    node, spec = nodes_of(plan)[0], steps_of(plan, steps.Stage)[0].specs["gpu01"]
    assert ("--enable-lora" in node["argv"], option(node, "--max-lora-rank")) == (True, "64")
    for path in (ADAPTER, DRAFT):
        assert path in " ".join(node["argv"])
        assert path in " ".join(spec["container"]["options"])
    assert probe_of(plan)["adapters"] == {"sql": probe_of(plan)["checks"]}
    assert site.plan(**wanted)["services"]["llm"]["change"] == "none"
    site.facts["gpu01"]["contents"][ADAPTER] = content({f"{ADAPTER}/model.safetensors": "retrained"})
    assert site.plan(**wanted)["services"]["llm"]["change"] == "restart"
    too_small = {"llm": service(args={**args, "max-lora-rank": 16})}
    assert "the adapter sql has rank 48" in refused(site.plan, services=too_small)


def test_an_engine_with_its_own_access_to_the_hub_keeps_its_ids():
    plan = one(args={"speculative-config.model": "org/draft"}, env={"HF_HUB_OFFLINE": None})
    assert option(nodes_of(plan)[0], "--speculative-config.model") == "org/draft"


def test_a_named_file_is_mounted_if_the_nodes_have_it_and_missed_if_they_must():
    site = Site(["gpu01"])
    plan = site.plan(services={"llm": service(args={"chat-template": "/etc/it.jinja"})})
    assert "/etc/it.jinja" in " ".join(steps_of(plan, steps.Stage)[0].specs["gpu01"]["container"]["options"])
    site.facts["gpu01"]["contents"]["/srv/rackrail/typo.jinja"] = content({})
    wrong = {"llm": service(args={"chat-template": "/srv/rackrail/typo.jinja"})}
    assert "names /srv/rackrail/typo.jinja, which gpu01 does not have" in refused(site.plan, services=wrong)


def test_a_template_and_a_recording_are_read_from_beside_the_inventory(tmp_path):
    (tmp_path / "it.jinja").write_bytes("\ufeff{{ é }}\r\n".encode())
    (tmp_path / "it.ogg").write_bytes(b"OggS")
    given = read_service(service(args={"chat-template": "it.jinja"}, verify=[{"audio": "it.ogg", "expect": "x"}]))
    found = with_local_files(given, tmp_path)
    assert (found.args["chat-template"], base64.b64decode(found.verify[0].audio)) == ("{{ é }}\n", b"OggS")
    assert "cannot read" in refused(with_local_files, given, tmp_path / "elsewhere")


def test_a_service_can_have_several_names():
    argv = nodes_of(one(served_name=["a", "b"]))[0]["argv"]
    assert argv[3:6] == ["--served-model-name", "a", "b"]


def test_under_hybrid_balancing_every_node_has_a_server_behind_the_door():
    keys = {"layout": {"data": 16}, "args": {"data-parallel-hybrid-lb": True}}
    plan = Site().plan(services={"llm": service(**keys)})
    shown = [(option(node, "--host"), option(node, "--data-parallel-start-rank")) for node in nodes_of(plan)]
    assert shown == [("192.168.50.2", "0"), ("192.168.50.3", "8")]
    assert all(
        "--data-parallel-hybrid-lb" in node["argv"] and "--headless" not in node["argv"] for node in nodes_of(plan)
    )
    assert (final_door(plan)["engines"], probe_of(plan)["hybrid"]) == (
        ["192.168.50.2:20000", "192.168.50.3:20000"],
        True,
    )


def test_a_data_parallel_rank_can_span_nodes():
    hosts = [f"gpu0{number}" for number in range(1, 5)]
    nodes = nodes_of(offline(hosts=hosts, services={"llm": service(layout={"tensor": 16, "data": 2})}))
    assert [(option(node, "--nnodes"), option(node, "--node-rank"), node["data_ranks"]) for node in nodes] == [
        ("4", str(rank), [rank // 2]) for rank in range(4)
    ]
    assert not any("--data-parallel-size-local" in node["argv"] for node in nodes)


def test_a_backend_with_no_effect_is_a_notice_and_is_not_looked_for_in_the_log():
    plan = Site().plan(services={"llm": service(layout={"tensor": 16, "expert": True}, all2all="mori")})
    assert any("all2all" in notice for notice in plan["notices"])
    assert not steps_of(plan, steps.Prove)[0].log_patterns


@pytest.mark.parametrize(
    ("count", "keys"),
    [
        (4, {"layout": {"tensor": 16, "data": 2}}),
        (2, {"layout": {"tensor": 8, "data": 2}, "args": {"data-parallel-hybrid-lb": True}}),
    ],
)
def test_what_vllm_does_only_for_experts_is_refused_for_a_dense_model(count, keys):
    hosts, services = [f"gpu0{number}" for number in range(count)], {"llm": service(model_config=LLAMA_8B, **keys)}
    assert "`replicas`" in refused(offline, hosts=hosts, services=services)


def test_an_adapter_that_is_not_there_is_named():
    site = Site(["gpu01"])
    site.facts["gpu01"]["models"]["/srv/sql"] = model(missing=["config.json"])
    message = refused(site.plan, services={"llm": service(args={"lora-modules": ["sql=/srv/sql"]})})
    assert "/srv/sql does not hold the adapter sql of lora-modules" in message
