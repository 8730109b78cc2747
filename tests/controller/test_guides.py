"""Each example inventory, planned offline through real Ansible and held against its guide."""

import functools
import itertools
import json
import shlex

import pytest
from running import ROOT, rackrail, rackrail_json

from rackrail.scaffold import examples

# What AMD's two scripts pass to `vllm serve`, beside the addresses and ports.
# The recipe adds these to the guide's.
PARSERS = {
    "--reasoning-parser": ["deepseek_r1"],
    "--tool-call-parser": ["deepseek_v3"],
    "--enable-auto-tool-choice": [],
}
AMD_FLAGS = {
    "--data-parallel-size": ["16"],
    "--enable-expert-parallel": [],
    "--data-parallel-size-local": ["8"],
    "--data-parallel-address": ["192.168.50.2"],
    "--served-model-name": ["deepseek"],
    "--block-size": ["1"],
    "--distributed-executor-backend": ["mp"],
    "--gpu-memory-utilization": ["0.8"],
    "--max-model-len": ["8192"],
    "--max-num-batched-tokens": ["4096"],
    "--max-num-seqs": ["4096"],
    "--compilation-config": [json.dumps({"cudagraph_mode": "FULL_DECODE_ONLY", "custom_ops": ["+quant_fp8"]})],
    "--cuda-graph-sizes": [str(2**power) for power in range(9)],
    "--kv-cache-dtype": ["fp8"],
    "--no-enable-prefix-caching": [],
    "--trust-remote-code": [],
}
AMD_VARIABLES = {
    **dict.fromkeys(("VLLM_ROCM_USE_AITER", "VLLM_ROCM_USE_AITER_MOE", "VLLM_ROCM_USE_AITER_MLA", "VLLM_USE_V1"), "1"),
    "VLLM_ROCM_USE_AITER_FUSION_SHARED_EXPERTS": "0",
    "VLLM_LOGGING_LEVEL": "INFO",
    "VLLM_ALL2ALL_BACKEND": "mori",
    "GLOO_SOCKET_IFNAME": "eth2",
    "NCCL_SOCKET_IFNAME": "=eth2",
}
# --shm-size is left out: beside --ipc=host it has no effect.
AMD_CONTAINER = {
    *("--device=/dev/dri", "--device=/dev/kfd", "--device=/dev/infiniband", "--network=host", "--ipc=host"),
    *("--group-add=video", "--cap-add=SYS_PTRACE", "--security-opt=seccomp=unconfined", "--privileged", "--rm"),
}


@functools.cache
def plan_of(inventory):
    return rackrail_json("plan", "-i", ROOT / "inventories" / inventory, "--offline")


def nodes_of(plan, service):
    return plan["services"][service]["replicas"][0]["nodes"]


def flags_of(argv):
    flags = {}
    for word in itertools.dropwhile(lambda word: not word.startswith("-"), argv):
        if word.startswith("-"):
            flags[word] = []
        else:
            flags[list(flags)[-1]].append(word)
    return flags


def without_ports(flags):
    """The engine's own ports are internal ones; the guide's port is the front door's."""
    return {flag: words for flag, words in flags.items() if not flag.endswith(("port", "--host"))}


def test_prod_is_amds_guide():
    plan = plan_of("prod")
    head, worker = nodes_of(plan, "deepseek")
    assert without_ports(flags_of(head["argv"])) == AMD_FLAGS | PARSERS
    assert without_ports(flags_of(worker["argv"])) == {
        **AMD_FLAGS,
        **PARSERS,
        "--headless": [],
        "--data-parallel-start-rank": ["8"],
    }
    assert flags_of(head["argv"])["--data-parallel-rpc-port"] == flags_of(worker["argv"])["--data-parallel-rpc-port"]
    for node in (head, worker):
        assert node["env"].items() >= AMD_VARIABLES.items()
        assert set(node["container_options"]) >= AMD_CONTAINER
    assert (plan["services"]["deepseek"]["url"], plan["notices"]) == ("http://gpu01.example.com:8777/v1", [])


def test_those_flags_and_variables_are_the_guides_own(samples):
    guide = samples.with_name("guides") / "amd-mori-ep16.txt"
    if not guide.exists():
        pytest.skip("the guide's text is not beside the samples")
    script = guide.read_text().partition("ep16_node0.sh")[2].partition("2>&1")[0]
    exports, _, command = script.replace("\\\n", "").partition("vllm serve")
    argv = shlex.split(command.replace("-dp ", "--data-parallel-size ").replace("${IP}", "192.168.50.2"))
    assert without_ports(flags_of(argv)) == AMD_FLAGS
    exported = dict(line.split()[1].split("=") for line in exports.splitlines() if line.startswith("export"))
    assert exported == {name: value for name, value in AMD_VARIABLES.items() if name.startswith("VLLM_")}


def test_prod_scales_to_four_nodes_by_adding_hosts(tmp_path):
    rackrail("init", "-i", tmp_path, *(f"--host=gpu0{number}.example.com" for number in range(1, 5)))
    nodes = [flags_of(node["argv"]) for node in nodes_of(plan_of(tmp_path), "deepseek")]
    assert [node["--data-parallel-size"] for node in nodes] == [["32"]] * 4
    assert [node.get("--data-parallel-start-rank") for node in nodes] == [None, ["8"], ["16"], ["24"]]


EXPECTED = {
    "a100-ray": {"deepseek": (16, 1, "ray", 1)},
    "amd-ray-image": {"distill": (2, 1, "ray", 1)},
    "l40-ray": {"deepseek": (8, 3, "ray", 1)},
    "mi250-one-node": {"gemma": (4, 1, "native", 1), "llama": (4, 1, "native", 1)},
    "mi250-ray": {"qwen": (8, 2, "ray", 1)},
    "mi300x-one-node": {"gemma": (2, 1, "native", 1), "gpt-oss": (1, 1, "native", 2), "llama": (4, 1, "native", 1)},
    "prod": {"deepseek": (1, 1, "native", 1)},
}


@pytest.mark.parametrize("name", examples())
def test_every_example_plans_with_room_for_a_full_request(name):
    services = plan_of(name)["services"]
    assert EXPECTED[name] == {
        key: (planned["layout"]["tensor"], planned["layout"]["pipeline"], planned["executor"], len(planned["replicas"]))
        for key, planned in services.items()
    }
    assert min(planned["sizing"]["concurrency"] for planned in services.values()) >= 1


def test_hosts_with_several_addresses_use_the_one_named_and_init_copies_that(tmp_path):
    rackrail("init", "-i", tmp_path, "--from", "a100-ray")
    head, *workers = nodes_of(plan_of(tmp_path), "deepseek")
    assert flags_of(head["argv"])["--max-model-len"] == ["20480"]
    for number, worker in enumerate(workers, 2):
        assert flags_of(worker["argv"])["--node-ip-address"] == [worker["env"]["VLLM_HOST_IP"]] == [f"10.3.6.{number}"]
    assert "Choose from: a100-ray" in rackrail("init", "-i", tmp_path / "new", "--from", "a200", status=2).stderr


def test_the_plan_for_people():
    shown = rackrail("plan", "-i", "inventories/prod", "--offline", "--details").stdout
    lines = [line.split() for line in shown.splitlines()]
    assert all(f"eth{rail + 2} 192.168.5{rail}.3/24" in shown for rail in range(8))
    assert ["gpu02", *(f"d{rank}" for rank in range(8, 16))] in lines
    assert "█ weights 57.0" in shown
    assert shlex.join(nodes_of(plan_of("prod"), "deepseek")[1]["argv"]) in shown
