"""The ways in which people write inventories, through real Ansible. Nothing here connects to a host."""

import json

import pytest
import yaml
from running import rackrail_json, run

SERVICES = {
    "llm": {
        "model": "Qwen/Qwen3-32B",
        "engine": {"image": "vllm/vllm-openai-rocm:v0.32.0"},
        "layout": {"tensor": 8, "pipeline": 3},
        "args": {"max-model-len": 8192, "gpu-memory-utilization": 0.9, "enforce-eager": True},
    }
}
SETTINGS = {
    "rackrail_rail_interfaces": ["eth2", "eth3"],
    "rackrail_gpu_model": "MI300X",
    "rackrail_gpu_count": 8,
    "rackrail_firewall": False,
    "rackrail_services": SERVICES,
}
HOSTS = {"10.1.0.9": {}, "mori_Test_01": {"ansible_host": "a.example.com"}, "3rd": {"ansible_host": "b.example.com"}}
LOOSELY = {
    **SERVICES["llm"],
    "layout": {"tensor": "8", "pipeline": "3"},
    "args": {"max_model_len": "8192", "--gpu-memory-utilization": "0.9", "enforce_eager": "True"},
}
INI = f"""\
[gpu-rack-1]
3rd ansible_host="{{{{ letter }}}}.example.com" letter=b
mori_Test_01 ansible_host=a.example.com
10.1.0.9

[gpu_nodes:children]
gpu-rack-1

[all:vars]
ansible_user=ubuntu
ansible_ssh_common_args='-J ubuntu@bastion.example.com'
rackrail_rail_interfaces=eth2, eth3
rackrail_gpu_model=MI300x
rackrail_gpu_count="8"
rackrail_firewall=no
rackrail_services={json.dumps({"llm": LOOSELY})}
"""


def offline(inventory, *options, **more):
    return rackrail_json("plan", "-i", inventory, "--offline", *options, cwd=inventory.parent, **more)


def written(path, text):
    path.write_bytes(text.encode())
    return path


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    document = yaml.safe_dump({"gpu_nodes": {"hosts": HOSTS, "vars": SETTINGS}})
    plan = offline(written(tmp_path_factory.mktemp("typed") / "hosts.yml", document))
    assert {host: planned["index"] for host, planned in plan["hosts"].items()} == {
        "3rd": 2,
        "10.1.0.9": 3,
        "mori_Test_01": 4,
    }
    assert plan["services"]["llm"]["url"] == "http://b.example.com:8000/v1"
    return plan


@pytest.fixture
def same_as_plan(plan, tmp_path):
    """Checks that an inventory gives the same plan, apart from the credentials' folder and the order of flags."""

    def comparable(planned):
        llm = json.loads(json.dumps(planned["services"]["llm"]))
        for node in llm["replicas"][0]["nodes"]:
            node["argv"].sort()
        return planned["hosts"], {**llm, "api_key_file": None}

    def check(inventory, *options):
        assert comparable(offline(inventory, *options)) == comparable(plan)

    return check


def test_an_ini_file_from_windows_with_child_groups_and_strings(same_as_plan, tmp_path):
    inventory = written(tmp_path / "hosts", "\ufeff" + INI.replace("\n", "\r\n"))
    same_as_plan(inventory)
    assert "mori_Test_01" in run("ansible", "gpu_nodes", "-i", inventory, "--list-hosts").stdout


def test_yaml_from_windows_in_another_order_with_extra_vars(same_as_plan, tmp_path):
    document = yaml.safe_dump({"gpu_nodes": {"hosts": dict(reversed(HOSTS.items()))}}, sort_keys=False)
    words = "rackrail_rail_interfaces=eth2,eth3 rackrail_gpu_model=mi300x rackrail_gpu_count=8 rackrail_firewall=false"
    services = f"rackrail_services='{json.dumps(SERVICES)}'"
    same_as_plan(
        written(tmp_path / "hosts.yml", "\ufeff" + document.replace("\n", "\r\n")), "-e", words, "-e", services
    )


def test_a_dynamic_inventory(same_as_plan, tmp_path):
    listed = {"gpu_nodes": {"hosts": list(HOSTS), "vars": SETTINGS}, "_meta": {"hostvars": HOSTS}}
    script = written(tmp_path / "cloud", f"#!/bin/sh\ncat <<'END'\n{json.dumps(listed)}\nEND\n")
    script.chmod(0o755)
    same_as_plan(script)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("hosts", INI.replace("rackrail_gpu_count", "RACKRAIL_GPU_COUNT"), "Did you mean rackrail_gpu_count?"),
        ("hosts", INI.replace("[all:vars]", "[all:var]"), "hosts: Section [all:var] has unknown type"),
        ("hosts.yml", "gpu_nodes:\n  hosts:\n\ta: {key: hunter2}\n", "hosts.yml:3: YAML parsing failed: Tabs"),
        ("hosts.YML", "---\ngpu_nodes:\n  hosts:\n    a:\n", "Rename the file to end in .yml"),
    ],
    ids=["capitals", "section", "tab", "extension"],
)
def test_a_slip_is_named_with_its_line(tmp_path, name, text, message):
    error = offline(written(tmp_path / name, text), status=2)["error"]
    assert message in error
    assert "hunter2" not in error
