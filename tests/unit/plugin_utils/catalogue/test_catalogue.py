"""Services on recipes of a made-up catalogue, from the inventory to the command line."""

import contextlib
import copy
import json

import pytest
import yaml
from catalogues import NAME, RELEASE, heron, write_catalogue
from clusters import Site, nodes_of, offline, option, refused

from ansible_collections.rackrail.vllm.plugins.filter.services import service_secrets
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import Refusal

SEQS = "--max-num-seqs"
TOOLS = ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"]
TEMPLATE = ["--chat-template", "examples/heron.jinja"]
VENV = {"venv": "/opt/vllm", "version": "0.32.0"}


@pytest.fixture
def plan(tmp_path):
    def planned(content, gpu="H200", nodes=1, choices=None, host_vars=None, **keys):
        write_catalogue(tmp_path, content)
        services = {"llm": {"recipe": {"name": NAME, **choices} if choices else NAME, **keys}}
        hosts = [f"gpu{number}" for number in range(nodes)]
        return offline(hosts=hosts, host_vars=host_vars, gpu_model=gpu, recipes_path=str(tmp_path), services=services)

    return planned


def head(planned):
    return nodes_of(planned)[0]


def said(planned):
    return "\n".join(planned["notices"])


def layout(planned):
    return {key: size for key, size in planned["services"]["llm"]["layout"].items() if size is True or size > 1}


def extra(*args):
    return {"extra_args": list(args)}


@pytest.mark.parametrize("models", ["recipes/models", "models"])
def test_a_name_is_enough_in_either_folder_layout(tmp_path, models):
    write_catalogue(tmp_path, heron(SEQS, "7"), models=models)
    services = {"llm": {"recipe": "acme/heron-9b"}}
    planned = offline(hosts=["gpu0"], gpu_model="MI300X", recipes_path=str(tmp_path), services=services)
    assert (head(planned)["argv"][2], option(head(planned), SEQS)) == ("/srv/rackrail/models/acme/Heron-9B", "7")
    assert planned["services"]["llm"]["engine"]["image"] == f"vllm/vllm-openai-rocm:v{RELEASE}"
    assert "for mi300x, on which the catalogue does not mark it as verified" in said(planned)


@pytest.mark.parametrize("last", range(9))
def test_each_layer_replaces_those_before_it(plan, last):
    layers = [[SEQS, str(number + 1)] if number <= last else [] for number in range(9)]
    of_variant = {"h200": extra(*layers[2]), "hopper": extra(*layers[5])}
    recipe = heron(
        *layers[0],
        variants={"default": extra(*layers[1]) | {"hardware_overrides": of_variant}},
        strategy_overrides={"single_node_tp": extra(*layers[3]) | {"hardware_overrides": {"h200": extra(*layers[6])}}},
        hardware_overrides={"hopper": extra(*layers[4]), "nvidia": extra(SEQS, "99"), "amd": extra(SEQS, "98")},
        presets={"tuned": {"hardware": "h200", "default": True, "args": layers[7]}},
        features={"on": {"args": layers[8]}, "off": {"args": [SEQS, "97"]}},
        opt_in_features=["off"],
    )
    assert option(head(plan(recipe)), SEQS) == str(last + 1)
    assert option(head(plan(recipe, args={"max_num_seqs": 50})), SEQS) == "50"


def test_a_strategys_hardware_layer_replaces_the_recipes(plan):
    of_strategy = {"single_node_tp": {"hardware_overrides": {"hopper": {}}}}
    recipe = heron(hardware_overrides={"nvidia": extra(SEQS, "3")}, strategy_overrides=of_strategy)
    assert [option(head(plan(recipe, gpu)), SEQS) for gpu in ("H200", "A100-80")] == [None, "3"]


def test_flags_are_read_in_every_spelling(plan):
    flags = ["--block-size=64", "--max-model-len auto", "-cc.mode=3", "--kv_cache_dtype", "fp8", "--seed", "-1"]
    recipe = heron(
        *flags, "--enable-prefix-caching", hardware_overrides={"hopper": extra("--no-enable-prefix-caching")}
    )
    line = " ".join(head(plan(recipe))["argv"])
    assert "--block-size 64 --max-model-len auto --compilation-config.mode 3 --kv-cache-dtype fp8 --seed=-1" in line
    assert ("--no-enable-prefix-caching" in line, "--enable-prefix-caching" in line) == (True, False)
    assert "compilation-config" not in " ".join(head(plan(recipe, args={"compilation-config": None}))["argv"])


def test_flags_that_rackrail_owns_become_keys_or_go(plan):
    owned = ["--port", "1", "--host", "evil", "--served-model-name", "x", "--api-key", "k", "--enable-expert-parallel"]
    of_gpu = {"hopper": extra("--tensor-parallel-size", "4", "--all2all-backend", "deepep_low_latency")}
    planned = plan(heron(*owned, hardware_overrides=of_gpu), choices={"strategy": "single_node_dep"})
    assert layout(planned) == {"tensor": 4, "data": 2, "expert": True}
    assert option(head(planned), "--all2all-backend") == "deepep_low_latency"
    assert option(head(planned), "--served-model-name") == "llm"
    assert {"evil", "--api-key"}.isdisjoint(head(planned)["argv"])


@pytest.mark.parametrize(
    ("gpu", "nodes", "keys", "expected"),
    [
        ("H200", 1, {}, {}),
        ("H100", 1, {}, {"tensor": 8}),
        ("H100", 1, {"gpus_per_node": 2}, {"tensor": 2}),
        ("H200", 1, {"gpus_per_node": 2}, {"tensor": 2}),
        ("H100", 1, {"choices": {"variant": "fp8"}}, {}),
        ("H100", 1, {"model": "/data/heron-9b-fp8"}, {}),
        ("H100", 1, {"layout": {"tensor": 4}}, {"tensor": 4}),
        ("H100", 4, {"choices": {"strategy": "multi_node_dep"}}, {"data": 32, "expert": True}),
    ],
)
def test_the_layout_follows_the_variant_the_gpus_and_the_inventory(plan, gpu, nodes, keys, expected):
    assert layout(plan(heron(), gpu, nodes, **keys)) == expected


def test_of_two_variants_with_one_name_the_models_owner_decides(plan):
    recipe = heron()
    recipe["variants"]["theirs"] = {"model_id": "other/Heron-9B-FP8"}
    assert "variant theirs" in said(plan(recipe, model="other/Heron-9B-FP8"))


def test_a_model_that_one_node_does_not_hold_takes_more_or_is_refused(plan):
    recipe = heron()
    recipe["variants"]["default"]["vram_minimum_gb"] = 900
    assert layout(plan(recipe, "H100", 2)) == {"tensor": 16}
    assert "takes 2 nodes of 8 h100 for this variant, but a replica has 1" in refused(plan, recipe, "H100")


def test_a_model_that_outgrows_the_recipes_only_strategy_gets_a_notice(plan):
    recipe = heron(compatible_strategies=["single_node_tp"])
    assert "may not fit" not in said(plan(recipe, "H100", gpus_per_node=2))
    assert "may not fit" in said(plan(recipe, "H100", gpus_per_node=1))


@pytest.mark.parametrize(("keys", "count"), [({}, 1), ({"replicas": "auto"}, 16)])
def test_a_recipes_layout_is_one_replica_unless_more_are_asked_for(plan, keys, count):
    planned = plan(heron(), nodes=2, host_vars={host: {"gpu_count": 8} for host in ("gpu0", "gpu1")}, **keys)
    assert len(planned["services"]["llm"]["replicas"]) == count


def test_a_layout_in_the_inventory_brings_its_strategys_flags(plan):
    recipe = heron(strategy_overrides={"single_node_dep": extra(SEQS, "5")})
    assert option(head(plan(recipe, layout={"data": 8, "expert": True})), SEQS) == "5"


def test_prefill_and_decode_become_pools(plan):
    pools = {"prefill": {"vllm_args": [SEQS, "2"]}, "decode": {"parallelism": "dep", "vllm_args": [SEQS, "9"]}}
    recipe, choices = heron(strategy_overrides={"pd_cluster": pools}), {"strategy": "pd_cluster"}
    service = plan(recipe, nodes=2, choices=choices)["services"]["llm"]
    found = {one["pool"]: option(one["nodes"][0], SEQS) for one in service["replicas"]}
    assert (found, service["pools"]["decode"]["layout"]["data"]) == ({"prefill": "2", "decode": "9"}, 8)
    service = plan(recipe, nodes=2, choices=choices, args={"max-num-seqs": 4})["services"]["llm"]
    assert {option(one["nodes"][0], SEQS) for one in service["replicas"]} == {"4"}


def drafting():
    modes = {
        name: {"args": ["--speculative-config", json.dumps({"method": name, "num_speculative_tokens": 1})]}
        for name in ("ngram", "mtp")
    }
    preset = {"hardware": "h200", "tp": 2, "remove_args": [SEQS], "select": {"features": {"tools": False}}}
    preset["json_args"] = {"--speculative-config": {"num_speculative_tokens": 4}}
    features = {"draft": {"default_mode": "mtp", "modes": modes}, "tools": {"args": TOOLS}}
    return heron(SEQS, "3", features=features, opt_in_features=["draft"], presets={"fast": preset})


@pytest.mark.parametrize(
    ("features", "method"), [({}, None), (["draft"], "mtp"), ({"draft": "ngram"}, "ngram"), ({"draft": False}, None)]
)
def test_features_and_their_modes(plan, features, method):
    node = head(plan(drafting(), choices={"features": features}))
    assert json.loads(option(node, "--speculative-config") or "{}").get("method") == method
    assert option(node, "--tool-call-parser") == "hermes"


def test_a_preset_edits_the_other_layers(plan):
    planned = plan(drafting(), choices={"preset": "fast"})
    assert layout(planned) == {"tensor": 2}
    assert {SEQS, "--tool-call-parser", "--speculative-config"}.isdisjoint(head(planned)["argv"])
    node = head(plan(drafting(), choices={"preset": "fast", "features": ["draft"]}))
    assert json.loads(option(node, "--speculative-config")) == {"method": "mtp", "num_speculative_tokens": 4}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"gpu": None}, "the GPU, which is not named for gpu0.\n  Set rackrail_gpu_model"),
        ({"gpu": "Z9"}, "not known which of a recipe's hardware layers suit 'Z9'"),
        ({"gpu": "MI325X"}, "does not run on mi325x"),
        ({"nodes": 2, "host_vars": {"gpu1": {"gpu_model": "H100"}}}, "gpu0 has H200, gpu1 has H100"),
        ({"choices": {"hardware": "h100"}}, "its flags are those for h100, but the node has H200"),
        ({"choices": {"variant": "fp9"}}, "services.llm.recipe.variant: the recipe has no variant fp9"),
        ({"choices": {"variant": "nvfp4"}}, "does not run on h200.\n  These do: default, fp8."),
        ({"choices": {"strategy": "single_node_tep"}}, "no strategy single_node_tep"),
        ({"choices": {"features": ["drafts"]}}, "Did you mean draft?"),
        ({"choices": {"features": {"draft": "eagle"}}}, "Choose from: true, false, ngram, mtp."),
        ({"choices": {"preset": "slow"}}, "Choose from: baseline, fast."),
        ({"choices": {"varient": "fp8"}}, "services.llm.recipe.varient: there is no such setting"),
        ({"choices": {"name": "Acme/../../etc"}}, "is not the name of a recipe"),
        ({"choices": {"name": "../x"}}, "is not the name of a recipe"),
        ({"choices": {"name": "Acme/Heron-8B"}}, "Did you mean Acme/Heron-9B?"),
        ({"choices": {"name": "AnotherCompany/HERON-9B"}}, "Did you mean Acme/Heron-9B?"),
        ({"choices": {"name": "acme/Heron-9B-FP8"}}, "Write recipe: {name: Acme/Heron-9B, variant: fp8}."),
        ({"choices": {"name": "openai/gpt-oss-120b"}}, "Did you mean gpt-oss-120b?"),
        ({"choices": {"name": "DeepSeek-R1"}}, "Did you mean deepseek-r1-pd, deepseek-r1-ray or deepseek-r1-mori?"),
        ({"choices": {"name": "llama-3-70b", "variant": "fp8"}}, "only the catalogue's recipes"),
        ({"host_vars": {"gpu0": {"recipes_path": None}}}, "rackrail_recipes_path is not set"),
        ({"host_vars": {"gpu0": {"recipes_path": "gone"}}}, "there is no folder /inv/gone"),
        ({"host_vars": {"gpu0": {"recipes_path": "~no-such-user/vllm"}}}, "there is no folder /inv/~no-such-user"),
        ({"engine": {"image": "vllm/vllm-openai:v0.19.0"}}, "needs vLLM 0.20.0 or later"),
    ],
)
def test_a_mistake_is_named(plan, keys, message):
    assert message in refused(plan, drafting(), **keys)


def test_the_gpus_are_those_of_the_services_own_hosts(plan):
    recipe = heron(hardware_overrides={"amd": extra(SEQS, "3")})
    planned = plan(recipe, nodes=2, host_vars={"gpu1": {"gpu_model": "MI300X"}}, hosts="gpu1")
    assert option(head(planned), SEQS) == "3"


def test_a_node_that_shows_other_gpus_is_refused(tmp_path):
    write_catalogue(tmp_path, heron())
    settings = {"gpu_model": "H200", "recipes_path": str(tmp_path), "services": {"llm": {"recipe": NAME}}}
    assert "gpu01: services.llm.recipe: its flags are those for h200" in refused(Site(["gpu01"]).plan, **settings)


def test_a_pull_that_changes_a_flag_shows_in_the_plan(tmp_path):
    settings = {"gpu_model": "MI300X", "recipes_path": str(tmp_path), "services": {"llm": {"recipe": NAME}}}
    site = Site(["gpu01"])
    write_catalogue(tmp_path, heron(SEQS, "3"))
    site.deploy(**settings)
    write_catalogue(tmp_path, heron(SEQS, "3", guide="New words."))
    assert site.plan(**settings)["services"]["llm"]["change"] == "none"
    write_catalogue(tmp_path, heron(SEQS, "4"))
    service = site.plan(**settings)["services"]["llm"]
    assert service["change"] != "none"
    assert service["reasons"] == ["its flags change"]


def test_remote_code_is_trusted_only_by_the_inventory(plan):
    recipe = heron("--trust-remote-code", "--trust_remote_code=true", dependencies=[{"command": "pip install x"}])
    planned = plan(recipe)
    assert "--trust-remote-code" not in head(planned)["argv"]
    assert "wants trust-remote-code" in said(planned)
    assert "lists shell commands, and none is run" in said(planned)
    planned = plan(recipe, args={"trust-remote-code": True})
    assert ("--trust-remote-code" in head(planned)["argv"], "wants trust" in said(planned)) == (True, False)


@pytest.mark.parametrize(
    "flag",
    [
        "--allowed-local-media-path /",
        "--trust-remote",
        "--config more.yaml",
        "--middleware app",
        "--worker-cls evil",
        "--allowed-media-domains intranet",
        "--enable-prompt-embeds",
        "--load-format pt",
        "--generation-config etc",
        "--logits-processors os:system",
        "--chat-template examples/../../etc/shadow.jinja",
        "--chat-template {{ x }}",
        '--hf-overrides {"text_config": {"auto_map": {"AutoModel": "x"}}}',
        "--hf-overrides.auto-map.AutoModel x",
        "--compilation-config.inductor_passes+ x",
        '--compilation-config {"backend": "os.system"}',
        "--compilation-config.cache_dir etc",
        '--speculative-config {"model": "/root"}',
        '--speculative-config {"model": "./draft"}',
        "--override-generation-config.password x",
    ],
)
def test_a_flag_that_could_do_harm_is_left_out(plan, flag):
    planned = plan(heron(*flag.split(" ", 1)))
    assert head(planned)["argv"] == head(plan(heron()))["argv"]
    assert f"Left out: {flag.split()[0]}" in said(planned)


@pytest.mark.parametrize(("flag", "value"), [("--middleware", "x"), ("-cc", '{"backend": "a:b"}'), ("-tp", "4")])
def test_a_flag_cannot_hide_in_anothers_values(plan, flag, value):
    assert head(plan(heron(f"--enforce-eager={flag}", value)))["argv"] == head(plan(heron()))["argv"]


@pytest.mark.parametrize(
    "name",
    ["LD_PRELOAD", "PYTHONPATH", "HF_ENDPOINT", "VLLM_SERVER_DEV_MODE", "VLLM_ALLOW_INSECURE_SERIALIZATION",
     "VLLM_USE_MODELSCOPE", "AITER_JIT_DIR", "NCCL_NET_PLUGIN", "AITER_TOKEN"],
)  # fmt: skip
def test_a_variable_that_could_do_harm_is_left_out(plan, name):
    planned = plan(heron(model={"base_env": {name: "1", "OMP_NUM_THREADS": "3"}}))
    assert (name in head(planned)["env"], head(planned)["env"]["OMP_NUM_THREADS"]) == (False, "3")
    assert f"Left out: {name}=1" in said(planned)


def test_a_variable_that_the_engine_would_ignore_is_left_out(plan):
    planned = plan(heron(model={"base_env": {"VLLM_ATTENTION_BACKEND": "FLASH_ATTN"}}))
    assert "would ignore them: VLLM_ATTENTION_BACKEND" in said(planned)


def test_a_parser_goes_with_its_plugin(plan):
    recipe = heron("--tool-parser-plugin", "parser.py", *TOOLS)
    assert set(TOOLS).isdisjoint(head(plan(recipe))["argv"])
    assert set(TOOLS) <= set(head(plan(recipe, args={"tool-parser-plugin": "/opt/parser.py"}))["argv"])


@pytest.mark.parametrize(
    ("keys", "path"),
    [
        ({}, "/vllm-workspace/examples/heron.jinja"),
        ({"gpu": "MI300X"}, "/app/vllm/examples/heron.jinja"),
        ({"engine": VENV}, None),
        ({"engine": VENV, "args": {"chat-template": "/opt/heron.jinja"}}, "/opt/heron.jinja"),
    ],
)
def test_a_template_from_vllms_examples_is_found_in_its_images(plan, keys, path):
    node = head(plan(heron(*TOOLS, *TEMPLATE), **keys))
    assert (option(node, "--chat-template"), "--tool-call-parser" in node["argv"]) == (path, bool(path))


@pytest.mark.parametrize(
    ("model", "tag"),
    [
        ({"docker_image": "vllm/vllm-openai:v0.25.0"}, "v0.25.0"),
        ({"docker_image": {"amd": "vllm/vllm-openai-rocm:v0.25.0"}}, f"v{RELEASE}"),
        ({"docker_image": "vllm/vllm-openai:nightly", "nightly_required": True}, f"v{RELEASE}"),
        ({"docker_image": {"nvidia": {"cu130": "vllm/vllm-openai:heron"}}, "min_vllm_version": "nightly"}, "heron"),
        ({"base_args": ["--disable-cascade-attn"]}, "v0.34.0"),
        ({"min_vllm_version": "9.0.0"}, "v9.0.0"),
    ],
)
def test_the_image_is_vllms_own_and_does_not_move(plan, model, tag):
    assert plan(heron(model=model))["services"]["llm"]["engine"]["image"] == f"vllm/vllm-openai:{tag}"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"docker_image": "stranger/vllm:v0.25.0"}, "not vLLM's own image"),
        ({"docker_image": "example.com/vllm/vllm-openai:v0.25.0"}, "not vLLM's own image"),
        ({"docker_image": "vllm/vllm-openai:nightly", "min_vllm_version": "nightly"}, "needs a nightly build"),
        ({"min_vllm_version": "9.0.0", "nightly_required": True}, "needs a nightly build"),
    ],
)
def test_any_other_image_must_come_from_the_inventory(plan, model, message):
    assert message in refused(plan, heron(model=model))
    assert plan(heron(model=model), engine={"image": "mine:1"})["services"]["llm"]["engine"]["image"] == "mine:1"


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
BAD_FILES = {
    "not valid YAML at line 2": "model: {}\n\tx: [",
    "not valid YAML at line 1": "model: !!python/name:os.getcwd ''",
    "larger than 1 MiB": "#" * 2**20 + "\n",
    "too many values": LAUGHS,
    "too deeply": "[" * 500,
    "not valid YAML.": "model: &a {x: *a}",
    "no model.model_id": "- a list",
    "model.base_args is not a list": heron(model={"base_args": "--x"}),
    "/etc, is not a Hub id": heron(model={"model_id": "/etc"}),
    "vLLM-Omni": heron(meta={"tasks": ["omni"]}),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_refused(plan, message):
    assert message in refused(plan, BAD_FILES[message])


WHOLE = yaml.safe_dump(heron(SEQS, "7"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(f"# caf\xe9\n{WHOLE}".encode("latin-1"), "not UTF-8 text", id="latin-1"),
        pytest.param(WHOLE + "\0" * 8, "not UTF-8 text", id="zeros after a crash"),
        pytest.param("", "it is empty", id="empty"),
        pytest.param(f"features: {{}}\nfeatures: {{}}\n{WHOLE}", "gives features a second time at line 2", id="merge"),
        pytest.param(f"x: !!bool maybe\n{WHOLE}", "not valid YAML at line 1", id="bool"),
        pytest.param(f"x: !!timestamp soon\n{WHOLE}", "not valid YAML at line 1", id="timestamp"),
        pytest.param(f"x: 2026-13-01\n{WHOLE}", "not valid YAML at line 1", id="date"),
        pytest.param(WHOLE.replace("0.20.0", "0x" + "f" * 5000), "not valid YAML", id="vast number"),
        pytest.param(f"a: &a {'x' * 10_000}\nb: [{'*a,' * 1000}]\n{WHOLE}", "too many values", id="repeated text"),
    ],
)
def test_a_damaged_file_is_refused_with_the_reason(plan, content, message):
    assert message in refused(plan, content)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_was_saved_on_windows_is_read(plan, encoding):
    assert option(head(plan(WHOLE.replace("\n", "\r\n").encode(encoding))), SEQS) == "7"


def test_a_link_out_of_the_catalogue_is_not_followed(tmp_path, plan):
    outside = write_catalogue(tmp_path / "elsewhere", heron())
    (tmp_path / "recipes/models/Acme").mkdir(parents=True)
    (tmp_path / "recipes/models/Acme/Link.yaml").symlink_to(outside)
    assert "not a plain file inside" in refused(plan, heron(), choices={"name": "Acme/Link"})


def test_no_control_character_reaches_a_notice(plan):
    assert "\x1b" not in said(plan(heron("--middleware", "\x1b[2J", features={"\x1b[2J": {}})))


def places_in(value, path=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in inner:
        yield *path, key
        yield from places_in(item, (*path, key))


@pytest.mark.parametrize("wrong", [None, "x", -1, [[]], {"x": [1]}])
def test_a_value_of_any_type_in_any_place_plans_or_is_refused(plan, wrong):
    whole = drafting()
    for *path, last in places_in(whole):
        inner = recipe = copy.deepcopy(whole)
        for key in path:
            inner = inner[key]
        inner[last] = wrong
        with contextlib.suppress(Refusal):
            plan(recipe, choices={"preset": "fast", "features": ["draft"]})


def test_the_roles_find_a_services_secrets_without_the_catalogue():
    services = {"llm": {"recipe": {"name": NAME}, "decode": {"env": {"MY_TOKEN": "s3cret"}}}}
    assert json.loads(service_secrets(services, "llm.decode")["env"]) == {"MY_TOKEN": "s3cret"}


TRUST = {"trust-remote-code": True}


@pytest.mark.parametrize(
    "keys",
    [
        {"args": TRUST},
        {"args": TRUST | {"spec-tokens": None}},
        {"nodes": 2, "choices": {"strategy": "pd_cluster"}, "decode": {"args": TRUST}},
        {"nodes": 2, "prefill": {}, "decode": {"args": TRUST}},
    ],
)
def test_trust_in_a_models_code_does_not_reach_a_draft_that_the_recipe_chooses(plan, keys):
    recipe = heron("--speculative-config", '{"model": "other/draft", "num_speculative_tokens": 2}')
    assert "other/draft" in option(head(plan(recipe)), "--speculative-config")
    trusting = plan(recipe, **keys)
    assert "other/draft" not in json.dumps(trusting["services"])
    assert "other/draft is left out" in said(trusting)


def test_a_draft_that_the_inventory_names_is_kept_under_trust(plan):
    recipe = heron("--speculative-config", '{"model": "other/draft", "num_speculative_tokens": 2}')
    planned = plan(recipe, args=TRUST | {"speculative-config": {"model": "mine/draft", "num_speculative_tokens": 1}})
    assert "mine/draft" in option(head(planned), "--speculative-config")
    assert "left out" not in said(planned)


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--speculative-config", '{"draft_load_config": {"load_format": "pt"}}'),
        ("--compilation-config", '{"backend": "a:b"}'),
    ],
)
def test_a_field_that_chooses_a_loader_or_a_compiler_is_left_out(plan, flag, value):
    assert option(head(plan(heron(flag, value))), flag) is None
