import csv
import json

import pytest
from clusters import IMAGE, Site, engine, nodes_of, offline, option, refused, service, steps_of
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps


def planned(**keys):
    return nodes_of(offline(services={"llm": service(**keys)}))


def spec_of(site, host="gpu01", **keys):
    return steps_of(site.plan(services={"llm": service(**keys)}), steps.Stage)[0].specs[host]


def with_engine(**report):
    site = Site()
    for facts in site.facts.values():
        facts["engines"][IMAGE] = engine(**report)
    return site


def test_native_tensor_and_pipeline():
    head, worker = planned()
    for rank, node in enumerate((head, worker)):
        flags = ("--tensor-parallel-size", "--pipeline-parallel-size", "--nnodes", "--node-rank", "--master-addr")
        assert [option(node, flag) for flag in flags] == ["8", "2", "2", str(rank), "192.168.50.2"]
        assert node["env"]["VLLM_HOST_IP"] == f"192.168.50.{rank + 2}"
    assert ("--headless" in head["argv"], "--headless" in worker["argv"]) == (False, True)
    assert (option(head, "--host"), option(head, "--port")) == ("192.168.50.2", "20000")


def test_data_parallel_start_ranks_count_replicas_and_spare_the_head():
    head, worker = planned(layout={"tensor": 2, "data": 8, "expert": True}, args={"api-server-count": 2})
    assert [option(node, "--data-parallel-size-local") for node in (head, worker)] == ["4", "4"]
    assert [option(node, "--data-parallel-start-rank") for node in (head, worker)] == [None, "4"]
    assert [option(node, "--api-server-count") for node in (head, worker)] == ["2", None]
    assert "--enable-expert-parallel" in worker["argv"]
    assert "--nnodes" not in worker["argv"]


def test_ray_runs_vllm_on_the_head_alone_with_every_port_pinned():
    head, worker = planned(executor="ray")
    assert (option(head, "--distributed-executor-backend"), option(head, "--nnodes")) == ("ray", None)
    assert worker["argv"][:4] == ["ray", "start", "--address", "192.168.50.2:20010"]
    assert option(worker, "--node-ip-address") == worker["env"]["VLLM_HOST_IP"] == "192.168.50.3"
    ports = [
        int(value) for flag, value in zip(head["ray_argv"], head["ray_argv"][1:], strict=False) if flag.endswith("port")
    ]
    assert len(set(ports)) == 11
    assert all(20000 < port < 21000 for port in ports)


def test_ray_workers_keep_their_own_network_variables():
    spec = spec_of(Site(), executor="ray")
    kept = json.loads(spec["home_files"][".config/vllm/ray_non_carry_over_env_vars.json"])
    assert {"VLLM_HOST_IP", "GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME", "NCCL_IB_HCA"} <= set(kept)
    assert (spec["env"]["NCCL_IB_HCA"], spec["env"]["RAY_AUTH_MODE"]) == ("=mlx5_0,mlx5_1", "token")


def test_ray_without_tokens_needs_the_firewall():
    site, services = with_engine(ray="2.51.1"), {"llm": service(executor="ray")}
    assert "RAY_AUTH_MODE" not in nodes_of(site.plan(services=services))[0]["env"]
    assert "Ray before 2.52 has no authentication" in refused(site.plan, services=services, firewall=False)
    assert with_engine(ray="2.52.0").plan(services=services, firewall=False)


def test_one_node_spans_nothing_and_takes_only_the_gpus_that_it_needs():
    (node,) = nodes_of(Site(["gpu01"], "nvidia").plan(services={"llm": service(layout={"tensor": 2})}))
    assert not {"--nnodes", "--headless"} & set(node["argv"])
    assert node["env"]["CUDA_VISIBLE_DEVICES"] == "0,1"


@given(st.integers(1, 6), st.sampled_from([1, 2, 4, 6, 8]), st.data())
def test_ranks_cover_each_gpu_once(nodes, gpus, data):
    total = nodes * gpus
    size = data.draw(st.sampled_from([total, *(n for n in range(1, gpus + 1) if gpus % n == 0)]))
    tensor = data.draw(st.sampled_from([n for n in range(1, size + 1) if size % n == 0]))
    layout = {"tensor": tensor, "pipeline": size // tensor, "data": total // size}
    plan = offline(hosts=[f"gpu{n}" for n in range(nodes)], gpu_count=gpus, services={"llm": service(layout=layout)})
    placed = nodes_of(plan)
    assert [rank for node in placed for rank in node["ranks"]] == list(range(total))
    assert all(node["gpus"] == list(range(gpus)) for node in placed)
    if layout["data"] > 1 and nodes > 1:
        starts = [int(option(node, "--data-parallel-start-rank") or 0) for node in placed]
        local = int(option(placed[0], "--data-parallel-size-local"))
        assert [rank for start in starts for rank in range(start, start + local)] == list(range(layout["data"]))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"layout": {"tensor": 32}}, "takes 32 GPUs, but 2 nodes of 8 have 16"),
        ({"layout": {"tensor": 12}}, "These use your 16 GPUs: {tensor: 8, pipeline: 2}, {data: 16}. To use fewer"),
        ({"layout": {"tensor": 16}, "hosts": "gpu01"}, "takes 16 GPUs, but the node has 8"),
        ({"layout": {"tensor": 2, "data": 3}, "gpus_per_node": 3}, "must lie within one node"),
        ({"gpus_per_node": 9}, "has only 8 GPUs"),
        ({"layout": {"data": 16}, "executor": "ray"}, "does not run on Ray"),
        ({"engine": {"image": "old", "version": "0.11.0"}, "executor": "native"}, "it has no --nnodes"),
    ],
)
def test_a_layout_that_cannot_work_is_refused(keys, message):
    assert message in refused(planned, **keys)


def test_the_engines_own_word_decides_what_it_takes():
    site = with_engine(ray=None, flags=[f for f in engine()["report"]["flags"] if f != "--no-trust-remote-code"])
    assert "has no Ray" in refused(spec_of, site, executor="ray")
    assert "no flag --max-modl-len.\n  Did you mean --max-model-len?" in refused(
        spec_of, site, args={"max_modl_len": 1}
    )
    argv = spec_of(site, args={"enforce-eager": False, "trust-remote-code": False})["serve"]
    assert argv[-1] == "--no-enforce-eager"
    assert "--no-trust-remote-code" not in argv


@given(st.text(st.characters(exclude_characters="\0")).filter(lambda text: text.lower() not in ("true", "false")))
def test_text_arrives_as_typed(text):
    head, _ = planned(args={"chat-template": text}, env={"NCCL_NOTE": text})
    assert head["argv"][-1] == (f"--chat-template={text}" if text.startswith("-") else text)
    assert head["env"]["NCCL_NOTE"] == text


def test_lists_and_mappings_become_words_and_json():
    head, _ = planned(args={"sizes": [1, 2], "-cc": {"mode": 2, "ops": ["+x"]}, "cfg.use_x": False})
    assert head["argv"][-7:] == [
        "--sizes",
        "1",
        "2",
        "--compilation-config",
        '{"mode": 2, "ops": ["+x"]}',
        "--cfg.use_x",
        "false",
    ]


def test_no_secret_is_in_the_plan():
    env = {"MY_TOKEN": "hunter2", "HTTPS_PROXY": "http://me:hunter2@proxy:1", "VLLM_MAX_TOKENS": 5}
    plan = Site().plan(
        services={"llm": service(api_key="hunter2", env=env)}, hub_token="hunter2", hub_env={"A": "hunter2"}
    )
    assert "hunter2" not in json.dumps(plan)
    assert nodes_of(plan)[0]["env"]["VLLM_MAX_TOKENS"] == "5"


def test_containers_get_what_the_hardware_calls_for():
    amd = set(spec_of(Site())["container"]["options"])
    assert {
        "--device=/dev/kfd",
        "--device=/dev/dri",
        "--group-add=992",
        "--device=/dev/infiniband",
        "--ulimit=memlock=-1",
    } <= amd
    assert not {"--privileged", "--gpus=all"} & amd

    site = Site(vendor="nvidia")
    site.facts["gpu01"]["hardware"]["has_rdma"] = False
    nvidia = set(spec_of(site, engine={"image": IMAGE, "privileged": True})["container"]["options"])
    assert {"--gpus=all", "--privileged"} <= nvidia
    assert not [option for option in nvidia if "device" in option or "memlock" in option]


def test_a_path_with_commas_and_quotes_is_one_mount():
    path = '/data/a, "b" $c'
    mount = next(option for option in spec_of(Site(), model=path)["container"]["options"] if "/data/" in option)
    assert next(csv.reader([mount.removeprefix("--mount=")])) == [
        "type=bind",
        f"source={path}",
        f"target={path}",
        "readonly",
    ]
