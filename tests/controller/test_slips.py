"""Slips in inventories and options, through real Ansible. The nodes' `ssh` is a script that notes its calls."""

import json
import socket

import pytest
import yaml
from running import ROOT, rackrail, rackrail_json, run

SETTINGS = """\
rackrail_gpu_model: MI300X
rackrail_gpu_count: 8
rackrail_rail_interfaces: [eth2]
rackrail_services:
  llm:
    model: /models/llm
    engine: {image: x}
    args: {max-model-len: 8192}
"""
VARS = "group_vars/gpu_nodes.yml"


@pytest.fixture
def site(tmp_path):
    (ssh := tmp_path / "ssh").write_text('#!/bin/sh\ntouch "$0.called"\nexit 255\n')
    ssh.chmod(0o755)
    # `logs` and `doctor` do not run `ssh`. Should they go on, they find this port, which takes no connection.
    closed = socket.socket()
    closed.bind(("127.0.0.1", 0))
    login = {"ansible_host": "127.0.0.1", "ansible_port": closed.getsockname()[1], "ansible_ssh_executable": str(ssh)}
    nodes = {"hosts": dict.fromkeys(["gpu01", "gpu02", "gpu03"]), "vars": login}

    def write(files):
        for name, text in {"hosts.json": json.dumps({"gpu_nodes": nodes, "spare": {}, "broken": {}}), **files}.items():
            (tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "site" / name).write_text(text)
        return tmp_path / "site"

    yield write
    closed.close()
    assert not (tmp_path / "ssh.called").exists()


def offline(inventory, *options, **more):
    return rackrail_json("plan", "-i", inventory, "--offline", *options, **more)


@pytest.mark.parametrize(
    "verb", ["deploy", "plan --offline", "check", "status", "stop llm", "rollback", "drain gpu01", "logs", "doctor"]
)
def test_every_verb_refuses_settings_that_did_not_load_before_it_touches_a_node(site, verb):
    inventory = site({"group_vars/gpu-nodes.yml": SETTINGS})
    said = rackrail(*verb.split(), "-i", inventory, status=2).stderr
    assert said.startswith(f"{inventory}/group_vars/gpu-nodes.yml: Ansible does not load")
    assert f"Rename it to {VARS}." in said


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"groupvars/gpu_nodes.yml": SETTINGS}, f"Rename it to {VARS}"),
        ({VARS: SETTINGS + "    args: {seed: 1}\n"}, f"{VARS}:9: args is given twice"),
    ],
    ids=["folder", "twice"],
)
def test_ansible_playbook_refuses_them_too(site, files, message):
    assert message in " ".join(run("ansible-playbook", "site.yml", "-i", site(files), status=2).stdout.split())
    assert message in offline(site(files), status=2)["error"]


@pytest.mark.parametrize("name", [VARS, "host_vars/gpu03/main.yml"])
def test_bad_yaml_is_named_with_its_file_and_line(site, name):
    inventory = site({VARS: SETTINGS, name: "a: 1\nrackrail_hub_token: hunter2: b\n", f"{VARS}.bak": "]"})
    error = offline(inventory, status=2)["error"]
    assert error.startswith(f"{inventory}/{name}:2: this is not valid YAML")
    assert ("hunter2" in error, ".bak" in error) == (False, False)


def test_an_encrypted_file_and_one_of_extra_vars_are_named_too(site, tmp_path):
    (password := tmp_path / "password").write_text("sesame")
    inventory, vault = site({VARS: "a: hunter2: b\n"}), f"--vault-password-file={password}"
    run("ansible-vault", "encrypt", vault, inventory / VARS)
    assert offline(inventory, vault, status=2)["error"].startswith(f"{inventory / VARS}: what is encrypted")
    for text, message in ((SETTINGS + "    args: hunter2\n", "more.yml:9: args is"), ("a: hunter2: b\n", "more.yml:1")):
        (tmp_path / "more.yml").write_text(text)
        error = offline(site({VARS: SETTINGS}), "-e", f"@{tmp_path}/more.yml", status=2)["error"]
        assert message in error
        assert "hunter2" not in error


@pytest.mark.parametrize(
    ("hosts", "message"),
    [('"{{ groups.spare }}"', "llm.hosts: "), ("", "llm.hosts: "), ('"gpu_nodes:!gpu3"', "Did you mean gpu03?")],
)
def test_hosts_that_are_empty_or_mistyped_are_refused_with_their_line(site, hosts, message):
    inventory = site({VARS: f"{SETTINGS}    hosts: {hosts}\n"})
    error = offline(inventory, status=2)["error"]
    assert (message in error, error.endswith(f"\n  See {inventory / VARS}:9")) == (True, True)


def test_a_bad_setting_is_placed_in_the_file_that_wins(site):
    inventory = site({VARS: f"{SETTINGS}rackrail_rail_mtu: 4200\n", "host_vars/gpu02.yml": "\nrackrail_rail_mtu: 42\n"})
    assert offline(inventory, status=2)["error"].endswith(f"See {inventory}/host_vars/gpu02.yml:2")


def test_a_gateway_that_is_described_only_for_its_own_host_is_refused(site):
    edge = {"edge.json": json.dumps({"edge": {"hosts": {"edge01": {}}}}), VARS: SETTINGS}
    gateway = "rackrail_gateway: {hosts: edge}\n"
    error = offline(site({**edge, "group_vars/edge.yml": gateway}), status=2)["error"]
    assert "rackrail_gateway: this is set for edge01" in error
    assert offline(site({**edge, "group_vars/all.yml": gateway}))["gateway"]["hosts"] == ["edge01"]


def test_an_empty_group_can_be_left_out(site):
    inventory = site({VARS: f"{SETTINGS}    hosts: gpu_nodes:!broken\n"})
    plan = offline(inventory, "--limit=gpu0*:!broken,gpu_nodes[0]")
    assert [node["host"] for node in plan["services"]["llm"]["replicas"][0]["nodes"]] == ["gpu01", "gpu02", "gpu03"]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--limit=gpu01,gpu2", "--limit: 'gpu2' matches no host or group.\n  Did you mean gpu02?"),
        ("--limit=all:!gpu3", "--limit: '!gpu3' matches no host"),
        ("--limit=gpu2", "--limit=gpu2 leaves no host of the inventory."),
        ("--limit=", "--limit: this is empty"),
        ("--tags=rails,serv", "--tags: there is no tag 'serv'. Did you mean serve?"),
    ],
)
def test_an_option_that_matches_nothing_is_refused(site, option, message):
    assert rackrail("deploy", "-i", site({VARS: SETTINGS}), option, status=2).stderr.startswith(message)


@pytest.mark.parametrize("forced", [[], ["PYTHONUTF8=0", "PYTHONCOERCECLOCALE=0"], ["PYTHONIOENCODING=ascii"]], ids=len)
def test_an_ascii_locale_stops_nothing(site, tmp_path, forced):
    def in_ascii(*argv, **options):
        return run("env", "LC_ALL=C", *forced, "rackrail", *argv, **options).stdout

    inventory = site({VARS: SETTINGS.replace("/models/llm", "/models/größe")}).rename(tmp_path / "süd")
    assert "/models/gr" in in_ascii("plan", "-i", inventory, "--offline", "--details")
    (log := tmp_path / "größe.log").write_text("→ torch.OutOfMemoryError: HIP out of memory")
    assert "memory: A GPU" in in_ascii("doctor", "--log", log, status=1)
    recipe = yaml.safe_load((ROOT / "plugins/plugin_utils/recipes/deepseek-r1-ray.yml").read_text())
    (tmp_path / "config.json").write_text(json.dumps(recipe["model_config"]))
    assert "GiB" in in_ascii("fit", tmp_path, "--gpu", "MI300X")
