"""Two real replicas, changed in every way while clients stream."""

import contextlib
import os
import signal
import subprocess

import pytest
from clients import answers, door, gpt2, in_image, steady_load
from nodes import changes_in
from running import BIN, ROOT, eventually, rackrail
from standin import status_of

SPOIL = """
import torch
from safetensors.torch import load_file, save_file
path = "/mnt/shared/garbage/model.safetensors"
save_file({name: torch.randn_like(weights) / 50 for name, weights in load_file(path).items()}, path, {"format": "pt"})
"""
# What a driver that computes differently would show: the stored answers are no longer the engine's.
SHIFT_THE_BASELINE = """
import json, sys
proof = json.load(open(sys.argv[1]))
for sample in proof["baseline"]["samples"].values():
    sample["likeliest"] = [{token: value - 3 for token, value in top.items()} for top in sample["likeliest"]]
json.dump(proof, open(sys.argv[1], "w"))
"""


def pair(lab, seed, **keys):
    llm = gpt2(lab, {"seed": seed}, **{"replicas": 2, "door_hosts": "all", **keys})
    return {"rackrail_services": {"llm": llm}}


def releases(lab):
    return [replica["release"] for replica in status_of(lab, "llm")["replicas"]]


@contextlib.contextmanager
def clients_streaming(lab, note):
    with steady_load(door(lab, "llm", timeout=300), "llm", clients=2) as outcomes:
        yield
    note(f"{len(outcomes)} streams, all whole.")


@pytest.fixture
def first_release(lab):
    """Both replicas serve release 1, which has seed 1."""
    current = "readlink /var/lib/rackrail/services/{}/current || true"
    if {lab.sh("node1", current.format("llm")), lab.sh("node2", current.format("llm.r2"))} != {"releases/1\n"}:
        lab.remove_services()
        lab.site(**pair(lab, 1))


@pytest.fixture
def first_release_under_load(lab, note, first_release):
    with clients_streaming(lab, note):
        yield


@pytest.fixture
def seed_3_under_load(lab, note):
    """That is what the test of killed runs leaves, so after it this needs no start."""
    lab.site(**pair(lab, 3))
    with clients_streaming(lab, note):
        yield


@pytest.mark.usefixtures("first_release_under_load")
def test_a_rolling_update_and_its_rollback_lose_no_request(lab):
    release = lab.next_release("llm")
    lab.site(**pair(lab, 2))
    assert releases(lab) == [release, release]
    assert "llm.r2 is back on release 1." in lab.rackrail("rollback", "llm").stdout
    assert releases(lab) == [1, 1]
    assert "no earlier release" in lab.rackrail("rollback", "llm", status=1).stderr
    assert changes_in(lab.site(**pair(lab, 1))) == [0, 0]


@pytest.mark.usefixtures("first_release_under_load")
def test_a_model_that_answers_garbage_is_rolled_back_before_a_client_sees_it(lab):
    python = in_image(lab, "-i --network=none -v /mnt/shared:/mnt/shared") + " -"
    lab.sh(
        "node1", f"cd /mnt/shared; mkdir -p garbage; cp models/distilbert/distilgpt2/*.* garbage; {python}", stdin=SPOIL
    )
    message = lab.refusal(1, **pair(lab, 1, model="/mnt/shared/garbage"))
    assert "wrong answer" in message
    assert message.endswith("Release 1 is serving again.")
    assert releases(lab) == [1, 1]


@pytest.mark.usefixtures("first_release_under_load")
def test_a_node_goes_out_for_maintenance_reboots_and_comes_back(lab):
    assert "There is no node3" in lab.rackrail("drain", "node3", status=2).stderr
    lab.rackrail("drain", "node2")
    assert "llm has no other replica" in lab.rackrail("drain", "node1", status=1).stderr
    rackrail("lab", "crash", "node2")
    assert "llm.r2 is left as it is" in lab.rackrail("deploy", *lab.options(pair(lab, 1))[2:]).stdout
    assert lab.sh("node2", "docker ps -q") == ""
    assert answers(door(lab, "llm", "node2"), "llm")
    lab.rackrail("resume", "node2")
    assert [(replica["healthy"], replica["last_failure"]) for replica in status_of(lab, "llm")["replicas"]] == [
        (True, None)
    ] * 2


@pytest.mark.usefixtures("first_release")
def test_an_upgrade_stops_at_a_replica_whose_answers_have_drifted(lab):
    proof, options = "/var/lib/rackrail/services/llm/current/proof.json", lab.options(pair(lab, 1))[2:]
    lab.sh("node1", f"cp -p {proof} /root; python3 - {proof}", stdin=SHIFT_THE_BASELINE)
    for node in ("node1", "node2"):
        lab.sh(node, "touch /run/reboot-required")
    with steady_load(door(lab, "llm", "node2", timeout=300), "llm", clients=2):
        refusal = lab.rackrail("upgrade", "--reboot", *options, status=1).stderr
        assert "llm fails its proof since the upgrade" in refusal
        assert status_of(lab, "llm", status=1)["condition"] == "degraded"
        lab.sh("node2", "rm /run/reboot-required")
        lab.sh("node1", f"cp -p /root/proof.json {proof}")
        lab.rackrail("upgrade", "--reboot", "--limit", "node1", *options)
    assert status_of(lab, "llm")["condition"] == "healthy"


@pytest.mark.usefixtures("first_release_under_load")
def test_a_second_run_is_refused_and_a_killed_one_is_completed_by_the_next(lab):
    argv = [BIN / "ansible-playbook", "site.yml", *lab.options(pair(lab, 3))]
    for last_task in ("llm: wait for correct answers", "llm: accept release", "llm.r2: finish its requests"):
        with subprocess.Popen(argv, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as playbook:
            assert any(f": {last_task}" in line for line in playbook.stdout)
            playbook.send_signal(signal.SIGSTOP)
            try:
                assert (
                    f"Another run holds the lock on the nodes: process {playbook.pid} "
                    in lab.rackrail("stop", status=1).stderr
                )
            finally:
                os.kill(playbook.pid, signal.SIGKILL)
    lab.site(**pair(lab, 3))
    assert 1 not in releases(lab)
    assert changes_in(lab.site(**pair(lab, 3))) == [0, 0]
    eventually(lambda: lab.sh("node1", "ls /run/rackrail/runs") == "", pause=1)


@pytest.mark.usefixtures("seed_3_under_load")
def test_a_replica_goes_and_comes(lab):
    before = lab.engine_pids("llm")
    lab.site(**pair(lab, 3, replicas=1, hosts="node1"))
    assert (
        lab.sh("node2", "docker ps -q; ls /var/lib/rackrail/doors /var/lib/rackrail/services | grep llm || true") == ""
    )
    lab.site(**pair(lab, 3))
    assert lab.engine_pids("llm") == before
    assert answers(door(lab, "llm", "node2"), "llm")
