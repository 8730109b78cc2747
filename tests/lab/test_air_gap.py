"""A site with no way out. These tests replace the lab with ones of their own."""

import json
import re
import shutil

import adapter
import gateways
import pytest
import yaml
from nodes import molecule
from running import ROOT, rackrail, run
from standin import door
from standins.s3 import Bucket

from ansible_collections.rackrail.vllm.plugins.plugin_utils.depot.work import read_depot
from rackrail.lab.wheels import FOR_DEBIAN_12

pytestmark = pytest.mark.slow

METAL = yaml.safe_load((ROOT / "molecule/metal/vars/site.yml").read_text())
BOTO3 = re.search(r"boto3\S+(?=;)", (ROOT / "roles/model/tasks/tools.yml").read_text())[0]
PERFTEST = "git init -q /srv/perftest; git -C /srv/perftest -c user.name=- -c user.email=- commit -qm1 --allow-empty"


@pytest.fixture
def connected(labs):
    return labs.replace()


@pytest.fixture
def cut_off(labs):
    labs.down()
    molecule("create", "depot")
    return labs.up("--air-gap")


def play(lab, folder, tasks, settings):
    (folder / "play.yml").write_text(yaml.safe_dump([{"hosts": "node1", "become": True, "tasks": tasks}]))
    run("ansible-playbook", folder / "play.yml", *lab.options(settings))


def test_a_lab_with_no_mirror_and_no_proxy_deploys_from_a_depot(cut_off, tmp_path):
    lab = cut_off
    other = {"smol": {**lab.smol, "revision": "main", "engine": {"image": "vllm/vllm-openai:v0.32.0"}}}
    said = lab.refusal(2, rackrail_depot="../depot", rackrail_services=other)
    assert "it lacks the image vllm/vllm-openai:v0.32.0" in said
    assert f"it lacks models/{lab.smol['model']}@main" in said
    assert lab.sh("node1", "ls /var/cache | grep -c rackrail || true") == "0\n"
    for action in ("converge", "idempotence", "verify"):
        molecule(action, "depot")

    tools = {"include_role": {"name": "rackrail.vllm.packages"}, "vars": {"packages_wanted": ["python3-venv"]}}
    play(lab, tmp_path, [tools, {"rackrail.vllm.venv": {"path": "/opt/router", "requirements": ["vllm-router"]}}], {})
    assert "usage" in lab.sh("node1", "/opt/router/bin/vllm-router --help")

    lab.site("--tags=packages")
    assert lab.sh("node1", "ls /var/cache | grep -c rackrail-depot || true") == "0\n"


def test_an_adapter_from_s3_reaches_a_connected_node_and_through_a_depot_one_with_no_way_out(labs, connected, tmp_path):
    def served_from_s3(lab):
        args = {**lab.smol["args"], "lora-modules": ["secret=s3://bucket/qwen"]}
        keys = {"hosts": "node1", "layout": "auto", "args": args, "verify": adapter.VERIFY, "proof": False}
        return {"rackrail_services": {"chat": {**lab.smol, **keys}}, "rackrail_gateway": {"hosts": "node2"}}

    lab = connected
    objects = {path.name: path.read_bytes() for path in adapter.train(lab).iterdir()}
    run("pip", "download", *FOR_DEBIAN_12, "--dest", lab.shared / "wheels", BOTO3)
    lab.sh("node1", "sed -i '/^find-links/s|$| /mnt/shared/wheels|' /etc/pip.conf")
    with Bucket(objects, lab.controller_address()) as bucket:
        access = {"AWS_ENDPOINT_URL": bucket.url, "AWS_ACCESS_KEY_ID": "AKIDMINE", "AWS_SECRET_ACCESS_KEY": "hunter2"}
        variables = {**served_from_s3(lab), "rackrail_hub_env": {**lab.variables["rackrail_hub_env"], **access}}
        said = lab.site("-vvv", "--diff", "--skip-tags=service,gateway", **variables)
        rackrail("gather", *lab.options(variables), "--on=node1", "/mnt/shared/depot")
    assert "hunter2" not in said + lab.sh("node1", "journalctl --all")
    assert {name: (lab.shared / "models/@s3/bucket/qwen" / name).read_bytes() for name in objects} == objects

    depot = shutil.move(lab.shared / "depot", tmp_path)
    lab = labs.replace("--air-gap")
    lab.site(**served_from_s3(lab), rackrail_depot=str(depot))
    shutil.rmtree(depot)
    body = {"model": "secret", "prompt": adapter.PROMPT, "max_tokens": 4, "temperature": 0}
    for entrance in (door(lab, name="chat"), gateways.endpoint(lab, "default", "node2")):
        assert "pineapple" in entrance.json("/v1/completions", body)["choices"][0]["text"]


def test_a_connected_machine_gathers_by_itself_through_sudo(connected):
    lab, wheels = connected, connected.shared / "wheels"
    run("pip", "wheel", "--no-deps", "--wheel-dir", wheels, ROOT)
    run("pip", "download", *FOR_DEBIAN_12, "--dest", wheels, *wheels.glob("*.whl"))
    lab.sh("node1", "apt-get -qq update; apt-get -qq install python3-venv; python3 -m venv /opt/tools")
    lab.sh("node1", "/opt/tools/bin/pip install --find-links /mnt/shared/wheels rackrail")

    way_out = {name: lab.variables[name] for name in ("rackrail_proxy", "rackrail_no_proxy", "rackrail_hub_env")}
    settings = {"rackrail_gpu_model": "CPU", "rackrail_services": {"smol": lab.smol}}
    inventory = {"all": {"vars": way_out}, "gpu_nodes": {"hosts": {"gpu01.invalid": None}, "vars": settings}}
    (lab.shared / "site.yml").write_text(yaml.safe_dump(inventory))
    gather = "/opt/tools/bin/rackrail gather -i /mnt/shared/site.yml /mnt/shared/depot"
    assert "is ready" in lab.sh("node1", f"sudo -iu {lab.variables['ansible_user']} LANG=C.UTF-8 {gather}")
    depot = read_depot(lab.shared / "depot")
    assert (list(depot.images), list(depot.models)) == ([lab.smol["engine"]["image"]], [f"models/{lab.smol['model']}"])


def test_drivers_come_from_a_depot_once_the_vendors_are_out_of_reach(connected, tmp_path):
    lab = connected
    debian = lab.sh("node1", "cat /etc/apt/sources.list; apt-get -qq update; apt-get -qq install git >/dev/null")
    run("ansible-playbook", "molecule/metal/prepare.yml", "-i", lab.inventory, "--limit=node1")
    direct = f'Acquire::http::Proxy::{debian.split("/")[2].partition(":")[0]} "{lab.variables["rackrail_proxy"]}";'
    lab.sh("node1", f"cat >/etc/apt/sources.list.d/debian.list; {PERFTEST}", stdin=debian)
    lab.sh("node1", "cat >/etc/apt/apt.conf.d/99debian", stdin=f"{direct}\n{direct.replace('http::', 'https::')}\n")

    names = ("rackrail_services", "rackrail_proxy", "rackrail_mirrors", "rackrail_doca_version")
    settings = {name: METAL[name] for name in names} | {"rackrail_perftest_repository": "/srv/perftest"}
    settings["rackrail_gpu_model"] = "{{ 'MI300X' if inventory_hostname == 'node1' else 'H100' }}"
    settings["rackrail_container_toolkit_version"] = "1.20.0"
    gather = ("gather", *lab.options(settings), "--on=node1", "/mnt/shared/the site's depot")
    rackrail(*gather)
    folder = lab.shared / "the site's depot"
    index = (folder / "depot.json").read_text()
    rackrail(*gather)
    assert (folder / "depot.json").read_text() == index
    assert lab.sh("node1", "ls /etc/apt/sources.list.d") == "debian.list\n"

    lab.sh("node1", "systemctl stop standin-vendors; rm /etc/apt/sources.list.d/debian.list")
    depot = {"depot_archive": str(folder / "software.tar"), "depot_sha256": json.loads(index)["software"]["sha256"]}
    tasks = [{"include_role": {"name": "rackrail.vllm.depot"}, "vars": depot}]
    for kind, roles in (("mi300x", ("amdgpu", "rocm", "doca")), ("h100", ("nvidia",))):
        tasks += [{"command": f"/opt/standins/server.py plug {kind}"}]
        tasks += [{"include_role": {"name": f"rackrail.vllm.{role}"}} for role in roles]
    play(lab, tmp_path, tasks, settings)
    built = lab.sh("node1", "dkms status; cat /opt/rocm/.info/version")
    assert all(
        version in built for version in ("amdgpu/6.14.14", "mlnx-ofed-kernel/24.10", "nvidia/580.196.07", "7.0.2")
    )
    assert lab.sh("node1", "git -C /var/cache/rackrail-depot/perftest.git log --format=%s") == "1\n"
