"""The CLI, the filters and the packages, through real Ansible. Nothing here connects to a host."""

import json
import re
import shutil
import zipfile

import pytest
from running import ROOT, rackrail, rackrail_json, run

INI = """\
[gpu_nodes]
10.1.0.12
10.1.0.9 rackrail_node_index=9

[gpu_nodes:vars]
rackrail_rail_interfaces=eth2,eth3
rackrail_gpu_count=4
rackrail_engine_env={"N": "{{ 2 + 3 }}"}
rackrail_services={"llm": {"model": "/models/a b", "engine": {"image": "x"}, "hosts": "all:!10.1.0.12"}}
"""


def offline(inventory, *options, **more):
    return rackrail_json("plan", "-i", inventory, "--offline", *options, **more)


def test_amds_cluster_plans_offline():
    plan = offline("inventories/prod")
    assert list(plan) == ["format", "hosts", "services", "ray_clusters", "notices"]
    assert plan["hosts"]["gpu02"]["rails"][7] == {"interface": "eth9", "address": "192.168.57.3/24", "mtu": 4200}
    deepseek = plan["services"]["deepseek"]
    assert deepseek["layout"] == {"tensor": 1, "pipeline": 1, "data": 16, "expert": True}
    assert deepseek["url"] == "http://gpu01.example.com:8777/v1"
    head, worker = (" ".join(node["argv"]) for node in deepseek["replicas"][0]["nodes"])
    assert head.startswith("vllm serve /mnt/shared/models/EmbeddedLLM/deepseek-r1-FP8-Dynamic ")
    assert "--data-parallel-size-local 8 --data-parallel-start-rank 8 --data-parallel-address 192.168.50.2" in worker


def test_an_ini_inventory_with_patterns_and_templates(tmp_path):
    (tmp_path / "hosts").write_text(INI)
    plan = offline(tmp_path, cwd=tmp_path)
    (node,) = plan["services"]["llm"]["replicas"][0]["nodes"]
    assert (node["host"], node["argv"][2], node["env"]["N"]) == ("10.1.0.9", "/models/a b", "5")
    assert node["env"]["VLLM_HOST_IP"] == "192.168.50.9"


def test_the_plan_shows_the_terms_of_a_proof_whose_questions_lie_beside_the_inventory(tmp_path):
    proof = '"proof": {"questions": "own.jsonl", "floor": 0.9, "accept": ["dtype"]}, "engine"'
    (tmp_path / "hosts").write_text(INI.replace('"engine"', proof))
    (tmp_path / "own.jsonl").write_text('{"question": "What is 2 + 2?", "answer": "4"}')
    shown = " ".join(rackrail("plan", "-i", tmp_path, "--offline", "--details").stdout.split())
    assert "your questions. It must get 90 % of them right. It may lose accuracy by a change of dtype." in shown


def test_init_makes_an_inventory_that_plans_and_never_overwrites(tmp_path):
    rackrail("init", "-i", tmp_path / "new", "--host", "a.example.com", "--host", "b.example.com")
    assert "b.example.com: ranks 8 to 15" in rackrail("plan", "-i", tmp_path / "new", "--offline", "--details").stdout
    assert "nothing was overwritten" in rackrail("init", "-i", tmp_path / "new", status=2).stderr


def test_the_version_is_the_collections():
    version = re.search(r"(?m)^version: (.+)", (ROOT / "galaxy.yml").read_text())[1]
    assert rackrail("--version").stdout.startswith(f"rackrail {version} (ansible-core 2.")


def test_without_i_the_inventory_is_the_one_that_ansible_is_told(tmp_path, monkeypatch):
    monkeypatch.delenv("ANSIBLE_INVENTORY", raising=False)
    assert "Which inventory? Give it with -i" in rackrail("plan", "--offline", cwd=tmp_path, status=2).stderr
    (tmp_path / "hosts").write_text(INI)
    (tmp_path / "ansible.cfg").write_text("[defaults]\ninventory = hosts\n")
    assert list(rackrail_json("plan", "--offline", cwd=tmp_path)["services"]) == ["llm"]
    monkeypatch.setenv("ANSIBLE_INVENTORY", str(ROOT / "inventories/prod"))
    assert list(rackrail_json("plan", "--offline", cwd=tmp_path)["services"]) == ["deepseek"]


def test_a_plan_for_a_service_that_is_not_there_is_refused():
    assert "Did you mean deepseek?" in offline("inventories/prod", "deepseak", status=2)["error"]


def test_ansible_lists_the_stages_tags():
    listed = run("ansible-playbook", "site.yml", "-i", "inventories/prod", "--list-tags").stdout
    assert {"prepare", "fabric", "storage", "serve"} <= set(re.findall(r"\w+", listed))


def test_vaulted_secrets_work_and_stay_out_of_the_plan(tmp_path):
    (tmp_path / "password").write_text("open sesame")
    vault = ("--vault-password-file", tmp_path / "password")
    secret = run("ansible-vault", "encrypt_string", *vault, "--stdin-name", "MY_TOKEN", stdin="hunter2").stdout
    (tmp_path / "vars.yml").write_text("rackrail_engine_env:\n  " + secret.replace("\n", "\n  "))
    options = ("inventories/prod", "-e", f"@{tmp_path / 'vars.yml'}")
    assert offline(*options, *vault)["services"]["deepseek"]["replicas"][0]["nodes"][0]["env"]["MY_TOKEN"] == "(secret)"
    (tmp_path / "vars.yml").write_text(secret.replace("MY_TOKEN", "rackrail_hub_token"))
    assert "the vault's password" in offline(*options, status=2)["error"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "There is no inventory at"),
        ("all:\n  hosts:\n    a.example.com:\n", "no host in the group gpu_nodes"),
        ("gpu_nodes: [\n", "hosts.yml"),
        ("gpu_nodes:\n  hosts:\n    a.example.com: {rackrail_rail_mut: 1}\n", "Did you mean rackrail_rail_mtu?"),
    ],
)
def test_bad_input_ends_with_status_2(tmp_path, content, message):
    if content:
        (tmp_path / "hosts.yml").write_text(content)
    assert message in offline(tmp_path / "hosts.yml", status=2)["error"]


def test_a_plays_own_settings_outrank_the_inventorys_and_are_templated_for_each_host(tmp_path):
    variables = {"rackrail_offline": True, "rackrail_rail_mtu": "{{ 9000 if inventory_hostname == big else 1500 }}"}
    show = {"debug": {"msg": "{{ rackrail_plan.hosts[inventory_hostname].rails[0].mtu }}"}}
    play = {"hosts": "gpu_nodes", "gather_facts": False, "vars": {**variables, "big": "gpu02"}}
    (tmp_path / "play.yml").write_text(json.dumps([{**play, "roles": ["rackrail.vllm.plan"], "tasks": [show]}]))
    output = run("ansible-playbook", tmp_path / "play.yml", "-i", "inventories/prod").stdout
    assert sorted(re.findall(r"ok: \[(\w+)\] => \s+msg: (\d+)", output)) == [("gpu01", "1500"), ("gpu02", "9000")]


def test_site_yml_is_not_green_without_nodes():
    assert (
        "no host in the group gpu_nodes"
        in run("ansible-playbook", "site.yml", "-i", "other.example.com,", status=2).stdout
    )


def test_a_key_in_the_inventorys_folder_is_not_read_as_a_host(tmp_path):
    inventory = shutil.copytree(ROOT / "inventories/prod", tmp_path / "prod")
    (inventory / "credentials").mkdir(exist_ok=True)
    (inventory / "credentials/deepseek.key").write_text("hunter2\n")
    assert "hunter2" not in run("ansible-inventory", "-i", inventory, "--graph").stdout
    assert offline(inventory, cwd=tmp_path)["notices"] == []
    elsewhere = run(
        "ansible-playbook", ROOT / "playbooks/plan.yml", "-i", inventory, "-e", "rackrail_offline=true", cwd=tmp_path
    )
    assert "has read a key" in elsewhere.stderr


def test_the_public_filters():
    def evaluate(expression, status=0):
        arguments = json.dumps({"msg": f"{{{{ ({expression}) | to_json }}}}"})
        return run("ansible", "localhost", "-m", "debug", "-a", arguments, status=status).stdout

    subnets = "'10.0.0.0/25' | rackrail.vllm.rail_subnets(2)"
    addresses = "'10.0.0.0/25' | rackrail.vllm.rail_addresses(2, 3)"
    ranks = "(['a', 'b'] | rackrail.vllm.ranks({'tensor': 2, 'data': 4}, 4))[1].data_ranks"
    shown = evaluate(f"[{subnets}, {addresses}, {ranks}]")
    assert '[["10.0.0.0/25", "10.0.0.128/25"], ["10.0.0.3/25", "10.0.0.131/25"], [2, 3]]' in shown
    assert "takes 3 GPUs" in evaluate("['a'] | rackrail.vllm.ranks({'tensor': 3}, 4)", status=2)


def test_the_wheel_ships_the_collection(tmp_path):
    run("pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    script = (
        "import rackrail as r; r.init('new'); print(r.__file__, list(r.Cluster('new').plan(offline=True)['services']))"
    )
    printed = run("env", f"PYTHONPATH={tmp_path / 'site'}", "python", "-c", script, cwd=tmp_path).stdout
    assert printed == f"{tmp_path}/site/rackrail/__init__.py ['deepseek']\n"
    assert (tmp_path / "site/ansible_collections/rackrail/vllm/playbooks/site.yml").exists()


def test_the_shell_completes_verbs_and_options():
    def completed(line):
        asked = ("_RACKRAIL_COMPLETE=complete_bash", f"COMP_WORDS={line}", f"COMP_CWORD={line.count(' ')}")
        return run("env", *asked, "rackrail").stdout.split()

    assert (completed("rackrail dep"), completed("rackrail plan --off")) == (["deploy"], ["--offline"])


@pytest.mark.parametrize(
    ("users_config", "sent"), [("", "ServerAliveInterval=10"), ("ssh_args = -J bastion", "-J bastion")]
)
def test_outside_a_clone_ssh_notices_a_silent_node_unless_it_has_the_users_own_options(tmp_path, users_config, sent):
    (ssh := tmp_path / "ssh").write_text('#!/bin/sh\necho "$@" >"$0.args"\nexit 255\n')
    ssh.chmod(0o755)
    (tmp_path / "ansible.cfg").write_text(f"[ssh_connection]\n{users_config}\n")
    (tmp_path / "hosts.ini").write_text(f"[gpu_nodes]\n127.0.0.1 ansible_ssh_executable={ssh}\n")
    rackrail("check", "-i", "hosts.ini", cwd=tmp_path, status=1)
    assert sent in (tmp_path / "ssh.args").read_text()


@pytest.mark.parametrize(
    ("users_config", "forks", "pipelining"),
    [("", 50, True), ("forks = 3\n[ssh_connection]\npipelining = false", 3, False)],
)
def test_outside_a_clone_the_users_own_ansible_settings_hold(tmp_path, users_config, forks, pipelining):
    (tmp_path / "ansible.cfg").write_text(f"[defaults]\ninventory_ignore_patterns = ^notes$\n{users_config}\n")
    (inventory := tmp_path / "inventory").mkdir()
    seen = {
        "FORKS": "{{ ansible_forks }}",
        "PIPELINING": "{{ lookup('config', 'pipelining', plugin_type='connection', plugin_name='ssh') }}",
    }
    (inventory / "hosts").write_text(INI.replace('{"N": "{{ 2 + 3 }}"}', json.dumps(seen)))
    (inventory / "credentials").mkdir()
    for ignored in ("notes", "credentials/llm.key", "questions.jsonl", "Questions.CSV"):
        (inventory / ignored).write_text("[gpu_nodes]\nno-host\n")
    plan = offline("inventory", cwd=tmp_path)
    env = plan["services"]["llm"]["replicas"][0]["nodes"][0]["env"]
    assert list(plan["hosts"]) == ["10.1.0.9", "10.1.0.12"]
    assert (int(env["FORKS"]), env["PIPELINING"].lower() in ("1", "true")) == (forks, pipelining)


def test_a_bad_value_in_ansibles_settings_is_named(tmp_path):
    (tmp_path / "ansible.cfg").write_text("[defaults]\nforks = 20 # enough\n")
    (tmp_path / "hosts.ini").write_text(INI)
    said = rackrail("plan", "-i", "hosts.ini", "--offline", cwd=tmp_path, status=2).stderr
    assert "FORKS" in said
    assert "20 # enough" in said
