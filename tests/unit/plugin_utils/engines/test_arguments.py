"""One description of a service, spelt for each release of vLLM."""

import pytest
from clusters import IMAGE, Site, engine, nodes_of, offline, option, refused, service, steps_of

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.engine_log import absent_from
from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.tables import table
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps

EXPERTS = {"layout": {"data": 16, "expert": True}}
MORI = {"recipe": "deepseek-r1-mori"}


def plan_on(version, gpu_model="MI300X", **keys):
    return offline(gpu_model=gpu_model, services={"llm": service(engine={"image": "x", "version": version}, **keys)})


def head_on(version, **keys):
    return nodes_of(plan_on(version, **keys))[0]


def site_with(driver=None, vendor="amd", **report):
    site = Site(vendor=vendor)
    for facts in site.facts.values():
        facts["engines"][IMAGE] = engine(**report)
        facts["hardware"]["driver"] = driver
    return site


@pytest.mark.parametrize(
    ("version", "flag"),
    [
        ("0.15.0", "mori"),
        ("0.22.1", "mori"),
        ("0.23.0", "mori_high_throughput"),
        ("0.34.0", "mori"),
        ("0.99.0", "mori"),
    ],
)
def test_amds_recipe_keeps_mori_on_upstream_releases(version, flag):
    head = head_on(version, **MORI)
    assert (option(head, "--all2all-backend"), option(head, "--cudagraph-capture-sizes")) == (flag, "1")
    assert "--cuda-graph-sizes" not in head["argv"]
    assert "VLLM_ALL2ALL_BACKEND" not in head["env"]
    assert ("VLLM_USE_V1" in head["env"]) == (version == "0.99.0")


@pytest.mark.parametrize("version", ["0.11.0", "0.11.1", "0.14.1"])
def test_a_release_without_mori_is_refused_rather_than_run_without(version):
    assert "has no all-to-all backend mori.\n  It was added in 0.15.0" in refused(plan_on, version, **MORI)


@pytest.mark.parametrize("image", [None, "mirror.example.com/aigmkt/vllm:mori_rocm6.4.1_20251105@sha256:00"])
def test_the_forks_profile_overrides_the_table(image):
    head = nodes_of(offline(services={"llm": {**MORI, "engine": {"image": image} if image else None}}))[0]
    assert (head["env"]["VLLM_ALL2ALL_BACKEND"], option(head, "--all2all-backend")) == ("mori", None)


def test_mori_brings_its_variables_and_refuses_what_would_turn_it_off():
    keys = {**EXPERTS, "all2all": "mori"}
    assert head_on("0.32.0", **keys)["env"]["VLLM_ROCM_USE_AITER"] == "1"
    assert "MoRI needs this to be 1" in refused(plan_on, "0.32.0", env={"VLLM_ROCM_USE_AITER": 0}, **keys)
    assert "would hide the line" in refused(plan_on, "0.32.0", env={"VLLM_LOGGING_LEVEL": "ERROR"}, **keys)
    assert "MoRI does not run on MI250" in refused(plan_on, "0.32.0", "MI250", **keys)


def test_only_a_line_that_shows_mori_at_work_is_proof():
    llm = service(**EXPERTS, all2all="mori")
    patterns = steps_of(Site().plan(services={"llm": llm}), steps.Prove)[0].log_patterns
    without = [
        "INFO non-default args: {'all2all_backend': 'mori', 'chat_template': 'Using Mori all2all manager'}",
        "INFO [cuda_communicator.py:281] Using AgRsAll2AllManager all2all manager.",
    ]
    assert absent_from(without, patterns) == patterns != []
    for name in ("MoriAll2AllManager", "MoriEPv2All2AllManager", "Mori"):
        assert (
            absent_from([*without, f"\x1b[0;36m(Worker pid=1)\x1b[0m INFO Using {name} all2all manager."], patterns)
            == []
        )


@pytest.mark.parametrize(
    ("version", "args", "words"),
    [
        ("0.8.3", {"cudagraph-capture-sizes": [1, 2]}, ["--compilation-config", '{"cudagraph_capture_sizes": [1, 2]}']),
        ("0.11.0", {"cudagraph-capture-sizes": [1, 2]}, ["--cuda-graph-sizes", "1", "2"]),
        ("0.11.0", {"cudagraph-capture-sizes": 8}, ["--compilation-config", '{"cudagraph_capture_sizes": [8]}']),
        ("0.13.0", {"cuda-graph-sizes": [1, 2]}, ["--cudagraph-capture-sizes", "1", "2"]),
        ("0.13.0", {"cuda-graph-sizes": 256}, ["--max-cudagraph-capture-size", "256"]),
        ("0.12.0", {"cuda-graph-sizes": 256}, ["--max-cudagraph-capture-size", "256"]),
        ("0.35.0", {"enforce-eager": 1}, ["--enforce-eager"]),
        ("0.16.0", {"disable-log-requests": True}, ["--disable-log-requests"]),
        ("0.17.0", {"disable-log-requests": True}, []),
        ("0.8.3", {"trust-remote-code": False}, []),
    ],
)
def test_flags_are_spelt_for_the_release(version, args, words):
    argv = head_on(version, args=args)["argv"]
    assert argv[argv.index("--gpu-memory-utilization") + 2 :] == words


@pytest.mark.parametrize("flag", ["trust-request-chat-template", "trust-request-mm-kwargs", "enable-mm-embeds"])
@pytest.mark.parametrize(("version", "engine_has_it"), [("0.10.2", False), ("0.32.0", True)])
def test_a_flag_that_the_door_asks_for_can_be_given_on_any_release(flag, version, engine_has_it):
    assert (f"--{flag}" in head_on(version, args={flag: True})["argv"]) == engine_has_it
    assert f"--{flag}" not in head_on(version, args={flag: False})["argv"]


@pytest.mark.parametrize("key", ["schema_limit", "body-limit", "replicas"])
def test_a_service_key_among_the_args_is_refused_as_such(key):
    assert f"{key.replace('-', '_')} is a key of the service" in refused(plan_on, "0.32.0", args={key: 2})


def test_a_service_replaces_its_recipes_graph_sizes_in_either_spelling():
    argv = head_on("0.32.0", **MORI, args={"cudagraph-capture-sizes": [3]})["argv"]
    assert argv[-2:] == ["--cudagraph-capture-sizes", "3"]


@pytest.mark.parametrize(
    ("version", "keys", "message"),
    [
        (
            "0.16.0",
            {"env": {"VLLM_ALL2ALL_BACKEND": "mori"}},
            "would ignore VLLM_ALL2ALL_BACKEND.\n  Use the service's",
        ),
        ("0.35.0", {"env": {"VLLM_USE_V1": 0}}, "would ignore VLLM_USE_V1.\n  It was removed in 0.11.1"),
        ("0.35.0", {"env": {"VLLM_ENFORCE_EPLB": 1}}, "Only AMD's fork reads it"),
        ("0.35.0", {"env": {"VLLM_ROCM_USE_AITR": 1}}, "Did you mean VLLM_ROCM_USE_AITER?"),
        ("0.35.0", {"gpu_model": "MI250", "env": {"VLLM_ROCM_USE_AITER": 1}}, "AITER does not run on MI250"),
        ("0.35.0", {"args": {"max_num_batched_token": 1}}, "Did you mean --max-num-batched-tokens?"),
        ("0.18.0", {"args": {"swap-space": 4}}, "It was removed in 0.18.0"),
        ("0.9.1", {"args": {"enable-eplb": False}}, "It was added in 0.9.2"),
        ("0.10.0", {"args": {"compilation-config": '{"cudagraph_mode": "FULL"}'}}, "does not take cudagraph_mode"),
        ("0.8.5", {"args": {"compilation-config.level": 3}}, "does not take a flag with a dot"),
        ("0.35.0", {"args": {"enforce-eager": "always"}}, "neither true nor false"),
        ("0.35.0", {"env": {"VLLM_ROCM_USE_AITER_MOE": 1}}, "would ignore this while VLLM_ROCM_USE_AITER is off"),
        ("0.11.2", {**EXPERTS, "env": {"VLLM_ALL2ALL_BACKEND": "mori"}}, "has no all-to-all backend mori"),
        ("0.35.0", {**EXPERTS, "all2all": "pplx"}, "has no all-to-all backend pplx"),
        ("0.18.0", {"executor": "ray"}, "does not bring Ray along"),
        ("0.8.2", {}, "is too old"),
    ],
)
def test_what_an_engine_would_reject_or_ignore_is_refused(version, keys, message):
    assert message in refused(plan_on, version, **keys)


def test_a_name_that_no_release_has_may_be_a_plugins():
    plan = plan_on("0.35.0", args={"acme-mode": 1}, env={"VLLM_ACME": 1})
    assert [notice.partition(":")[0] for notice in plan["notices"]] == [
        "services.llm.args.acme-mode",
        "services.llm.env.VLLM_ACME",
    ]
    assert plan_on("0.35.0", env={"VLLM_ACME": 1}, engine_profile={"variables": ["VLLM_ACME"]})["notices"] == []


def test_a_tag_is_only_a_guess():
    plan = offline(services={"llm": service(engine={"image": "vllm/vllm-openai:v0.18.0"}, args={"swap-space": 4})})
    assert plan["services"]["llm"]["engine"]["planned_for"] == "0.18.0"
    assert "has no flag --swap-space" in plan["notices"][0]
    assert "does not bring Ray along" in offline(services={"llm": service(executor="ray")})["notices"][0]


def test_the_engines_own_word_overrides_the_table():
    listed = engine()["report"]["flags"]
    site = site_with(flags=[*listed, "--swap-space"], choices={"--dtype": ["auto", "float16"]}, variables=["VLLM_A"])
    assert site.plan(services={"llm": service(args={"swap-space": 4}, env={"VLLM_A": 1})})["notices"] == []
    assert "Did you mean float16?" in refused(site.plan, services={"llm": service(args={"dtype": "flaot16"})})
    assert "has no flag --acme-mode" in refused(site.plan, services={"llm": service(args={"acme-mode": 1})})


def test_the_engine_says_which_flags_take_a_value():
    site = site_with(arity={"--seed": "value", "--enable-chunked-prefill": "optional"})
    assert "this flag takes a value" in refused(site.plan, services={"llm": service(args={"seed": False})})
    head = nodes_of(site.plan(services={"llm": service(args={"enable-chunked-prefill": False})}))[0]
    assert option(head, "--enable-chunked-prefill") == "False"


def test_an_old_engine_spans_nodes_on_ray_and_says_so():
    old, new = plan_on("0.11.0"), plan_on("0.11.1")
    assert [plan["services"]["llm"]["executor"] for plan in (old, new)] == ["ray", "native"]
    assert old["notices"] == ["services.llm: vLLM 0.11.0 cannot span nodes by itself, so Ray is used."]
    assert nodes_of(old)[1]["argv"][:2] == ["ray", "start"]
    assert plan_on("0.9.0", **EXPERTS)["services"]["llm"]["executor"] == "native"


@pytest.mark.parametrize("version", table("vllm_releases")["releases"])
def test_every_flag_that_the_plan_sets_is_one_that_the_release_has(version):
    known = set(engine(version)["report"]["flags"])
    layouts = [{}, {"hosts": "gpu01"}, *([] if version.startswith("0.8.") else [EXPERTS])]
    for node in (node for keys in layouts for node in nodes_of(plan_on(version, **keys)) if node["argv"][0] == "vllm"):
        assert {word for word in node["argv"] if word.startswith("--")} <= known


@pytest.mark.parametrize(
    ("vendor", "driver", "runtime", "message"),
    [
        ("amd", "6.14.14", "ROCm 6.4.43483-a187df25c", None),
        ("amd", None, "ROCm 10.0", None),
        ("amd", "6.10.5", "ROCm 7.2.0", "amdgpu 6.10.5 supports ROCm 6.1 to 7.0, but the engine has ROCm 7.2.0"),
        ("amd", "6.16.6", "ROCm 6.2.4", "supports ROCm 6.3 and later"),
        ("amd", "6.14.14", "CUDA 12.9", "built for CUDA 12.9, but the GPUs need ROCm"),
        ("nvidia", "575.57.08", "CUDA 12.9", None),
        ("nvidia", "575.57.08", "CUDA 13.0", "CUDA 13.0 needs driver 580 or later, but the node has 575.57.08"),
    ],
)
def test_the_engines_runtime_must_suit_the_driver(vendor, driver, runtime, message):
    site = site_with(driver, vendor, runtime=runtime)
    if message:
        assert message in refused(site.plan)
    assert site.plan(services={"llm": service(overrule="driver" if message else None)})["services"]


def test_offline_the_runtime_comes_from_the_tag():
    assert "MI355X needs ROCm 7.0 or later" in refused(offline, gpu_model="MI355X", services={"llm": MORI})
    assert "supports ROCm 6.3 and later" in (
        refused(
            offline, gpu_model="MI250", gpu_driver="6.16.6", services={"llm": service(engine={"image": "a:rocm6.2"})}
        )
    )
