"""Every verb before a node of another cluster, and each cluster's key file, through real Ansible.

A node's Python is a stand-in that notes the module and answers with made-up facts, so nothing runs on this machine.
"""

import json
import sys

import pytest
from clusters import Site, service
from running import rackrail, rackrail_json, run

NODE_PYTHON = """\
import json, re, sys
module = re.search(r"rackrail\\.vllm\\.plugins\\.modules\\.(\\w+)", sys.stdin.read())[1]
open(__file__ + ".calls", "a").write(module + " ")
facts = json.load(open(__file__ + ".json"))
doors = {name: {**door, "port": 8000, "keyed": True, "is_issued": False} for name, door in facts["doors"].items()}
status = {"services": {}, "doors": doors, "hostname": facts["hostname"], "membership": facts["membership"]}
print(json.dumps({"discover": {"facts": facts}, "status": status}.get(module, {})))
"""
FIRST_STEPS = """\
- import_playbook: rackrail.vllm.plan
  vars: {plan_locks: true, plan_adopts: true}
"""


@pytest.fixture
def inventory(tmp_path):
    """Machines a and b are production, as the first release left it. c is new."""
    prod, new = Site(("node1", "node2")), Site(("new",))
    prod.deploy()
    new.plan()
    for name, facts in zip("abc", (*prod.facts.values(), *new.facts.values()), strict=True):
        if stored := facts["membership"]:
            facts["membership"] = {key: stored[key] for key in ("generation", "hosts", "services", "node")}
        (tmp_path / f"{name}.json").write_text(json.dumps(facts))
        (tmp_path / name).write_text(f"#!{sys.executable}\n{NODE_PYTHON}")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "inventories/credentials").mkdir(parents=True)
    (tmp_path / "inventories/credentials/llm.key").write_text("key\n")

    def write(name, **machines):
        hosts = {
            host: {"ansible_host": f"{at}.invalid", "ansible_python_interpreter": str(tmp_path / at)}
            for host, at in machines.items()
        }
        settings = {"ansible_connection": "local", "ansible_become": False, "ansible_pipelining": True}
        settings["rackrail_gpu_count"] = 8
        settings |= {"rackrail_rail_interfaces": ["eth2", "eth3"], "rackrail_services": {"llm": service()}}
        (file := tmp_path / "inventories" / name).write_text(
            json.dumps({"gpu_nodes": {"hosts": hosts, "vars": settings}})
        )
        return file

    write("prod.yml", node1="a", node2="b")
    return write


def written(folder):
    return sorted(str(path.relative_to(folder)) for path in (folder / "inventories/credentials").rglob("*"))


@pytest.mark.parametrize(
    "verb", ["deploy", "plan", "rollback", "stop llm", "remove llm", "drain stg1", "resume stg1", "status", "chat hi"]
)
def test_a_node_of_another_cluster_is_refused(inventory, tmp_path, verb):
    before = written(tmp_path)
    said = rackrail(*verb.split(), "-i", inventory("staging.yml", stg1="a"), status=2).stderr
    assert "stg1: this is node1 of another cluster (other nodes: node2; services: llm)" in said
    assert set((tmp_path / "a.calls").read_text().split()) <= {"lock", "discover", "status"}
    assert written(tmp_path) == before


@pytest.mark.parametrize("playbook", ["remove", "serve", "end_trial"])
def test_naming_it_lets_only_a_whole_deployment_go_on(inventory, playbook):
    options = ("-i", inventory("staging.yml", stg1="a"), "-e", "rackrail_adopt=stg1 rackrail_only=llm")
    assert (
        "stg1: this is still node1" in run("ansible-playbook", f"rackrail.vllm.{playbook}", *options, status=2).stdout
    )


@pytest.mark.parametrize("verb", ["plan", "rollback"])
def test_under_a_limit_the_other_nodes_are_heard(inventory, verb):
    staging = inventory("staging.yml", node1="a", node2="c")
    assert "node1: this is node1 of another" in rackrail(verb, "-i", staging, "--limit=node1", status=2).stderr


def test_repair_deploys_nothing_to_nodes_that_have_no_deployment(inventory, tmp_path):
    said = rackrail("repair", "-i", inventory("staging.yml", stg1="c"), status=2).stderr
    assert "no node has a deployment to repair" in said
    assert set((tmp_path / "c.calls").read_text().split()) <= {"lock", "discover", "status"}


def test_the_plan_says_what_an_adoption_does(inventory):
    plan = rackrail_json("plan", "-i", inventory("staging.yml", stg1="b"), "-e", "rackrail_adopt=stg1")
    assert (plan["hosts"]["stg1"]["index"], plan["services"]["llm"]["change"]) == (2, "start")
    assert any("services are taken off it" in notice for notice in plan["notices"])


def test_a_second_inventory_has_its_own_key_file_and_only_a_real_run_claims_it(inventory, tmp_path):
    staging, before, folder = inventory("staging.yml", stg1="c"), written(tmp_path), tmp_path / "inventories"
    (play := tmp_path / "play.yml").write_text(FIRST_STEPS)

    def key_file(*argv, **options):
        return rackrail_json(*argv, **options)["services"]["llm"]["api_key_file"]

    assert key_file("plan", "-i", staging) == f"{folder}/credentials/staging/llm.key"
    run("ansible-playbook", "-i", staging, play, "--check")
    assert written(tmp_path) == before
    run("ansible-playbook", "-i", staging, play)
    assert key_file("plan", "--offline", "-i", staging) == f"{folder}/credentials/staging/llm.key"
    assert key_file("status", "-i", staging, status=1) == f"{folder}/credentials/staging/llm.key"
    assert key_file("status", "-i", folder / "prod.yml", status=1) == f"{folder}/credentials/llm.key"
    assert (folder / "credentials/llm.key").read_text() == "key\n"
