"""What `export` writes, run for real with none of Rackrail's roles."""

import shlex

import pytest
import yaml
from by_hand import ASK, answers, door_of, install_packages, run_step
from nodes import NODES
from running import eventually, rackrail

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint


@pytest.fixture(scope="module")
def lab(lab_to_ruin):
    return lab_to_ruin


@pytest.fixture(scope="module")
def image_and_model(lab):
    """A pod finds both in place. The scripts download a model of their own, to another folder."""
    lab.site("--tags=prepare,rails,engine,model")


@pytest.fixture
def bare(lab, image_and_model):
    """The nodes have Docker and HAProxy, and neither rails nor a firewall."""
    for node in NODES:
        install_packages(lab, node)
        lab.sh(node, "nft flush ruleset; ip address flush dev eth1; ip address flush dev eth2; mkdir -p /root/export")
    yield
    for node in NODES:
        lab.sh(node, "systemctl stop 'by-hand-*'; docker ps -q | xargs -r docker rm -f; nft flush ruleset")


def test_the_scripts_bring_up_the_endpoint(lab, bare, tmp_path):
    rackrail("export", *lab.options({"rackrail_storage_path": "/mnt/shared/by-hand"}), "-o", tmp_path)
    for node in NODES:
        for step in (1, 2, 3, 4):
            run_step(lab, tmp_path, node, step)
    door = door_of(lab)
    eventually(lambda: answers(door), 400, 2)
    assert Endpoint(lab.addresses["node1"], 8000).request("/v1/completions", ASK)[0] == 401
    assert [lab.open_to_a_stranger(node) for node in NODES] == [{22, 8000}, {22}]


def test_the_manifests_script_serves_when_it_is_started_as_leaderworkerset_would(lab, bare, tmp_path):
    smol = {**lab.smol, "model": f"/mnt/shared/models/{lab.smol['model']}"}
    rackrail("export", *lab.options({"rackrail_services": {"smol": smol}}), "-o", tmp_path, "--format=kubernetes")
    config, group, *_ = yaml.safe_load_all((tmp_path / "smol.yaml").read_text())
    for rank, (node, role) in enumerate(zip(NODES, ("leader", "worker"), strict=True)):
        (container,) = group["spec"]["leaderWorkerTemplate"][f"{role}Template"]["spec"]["containers"]
        given = {"LWS_WORKER_INDEX": rank, "LWS_LEADER_ADDRESS": lab.addresses["node1"], "API_KEY": "sesame"}
        start = ["docker", "run", "-d", "--network=host", "--shm-size=1g", "--entrypoint=", "-v/root/export:/rackrail"]
        start += [f"-v{smol['model']}:{smol['model']}", *(f"-e{name}={value}" for name, value in given.items())]
        start += [container["image"], *container["command"]]
        lab.sh(node, f"cat >/root/export/start.sh; {shlex.join(start)}", stdin=config["data"]["start.sh"])
    keyed, stranger = Endpoint(lab.addresses["node1"], 8000, "sesame"), Endpoint(lab.addresses["node1"], 8000)
    eventually(lambda: answers(keyed), 400, 2)
    assert [client.request("/invocations", ASK)[0] for client in (stranger, keyed)] == [401, 404]
    assert (stranger.request("/v1/completions", ASK)[0], stranger.request("/health")[0]) == (401, 200)
