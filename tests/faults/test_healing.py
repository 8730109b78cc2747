"""Real vLLM on two nodes serves again after each fault, with no Ansible run."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from clients import answers, door, gpt2
from nodes import NODES
from running import eventually, rackrail, run
from standin import status_of

from rackrail.lab import network, state

HANG_TIMEOUT = 40
CUT_SECONDS = 120
FAULTS = {
    "pipeline": ("worker_killed", "engine_frozen", "rail_cut", "all_crashed"),
    "data": ("worker_killed", "head_killed", "rank_frozen", "worker_crashed"),
    "ray": ("worker_killed", "head_killed", "head_crashed"),
}


def service(lab, kind):
    return {"hang_timeout": HANG_TIMEOUT} | {
        "alone": gpt2(lab, {"max-num-seqs": 1}, hosts="node1", hang_timeout=15, max_failed_starts=2),
        "pipeline": lab.smol,
        "data": gpt2(lab, {"api-server-count": 1}, layout={"data": 2}),
        "ray": gpt2(lab, engine=lab.variables["lab_engine_venv"], executor="ray", layout={"tensor": 2}),
    }[kind]


def send(lab, node, signal, pattern):
    """To the one process of the replica that matches."""
    (pid,) = lab.sh(node, f"pgrep -n -f '{pattern}'").split()
    lab.sh(node, f"kill -{signal} {pid}")


def worker_killed(lab):
    send(lab, "node2", "KILL", "^(VLLM::Worker|VLLM::EngineCore|ray::RayWorker)")


def head_killed(lab):
    send(lab, "node1", "KILL", "^[^ ]*python[^ ]* [^ ]*vllm serve")


def engine_frozen(lab):
    send(lab, "node1", "STOP", "^VLLM::EngineCore")


def rank_frozen(lab):
    send(lab, "node2", "STOP", "^VLLM::EngineCore")


def rail_cut(lab):
    port = (*network.inside(state.load(), network.SWITCH), "ip", "link", "set", "node2-eth1")
    run(*port, "down")
    time.sleep(CUT_SECONDS)
    head = lab.supervisor("node1", "llm")
    refused = door(lab, "llm", timeout=2).request("/v1/completions", {})
    run(*port, "up")
    assert (head["phase"], head["failed_starts"], refused[0]) == ("waiting", 0, 503)


def worker_crashed(lab):
    rackrail("lab", "crash", "node2")


def head_crashed(lab):
    rackrail("lab", "crash", "node1")


def all_crashed(lab):
    rackrail("lab", "crash", *NODES)


@pytest.fixture(scope="module")
def deploy(lab):
    """Deploys a kind of service, unless that is the one that runs. So one start serves for all faults of a kind."""
    running = None

    def ensure(kind):
        nonlocal running
        if kind != running:
            running = None
            lab.remove_services()
            lab.site(rackrail_services={"llm": service(lab, kind)})
            running = kind

    return ensure


@pytest.mark.parametrize(("kind", "fault"), [(kind, fault) for kind in FAULTS for fault in FAULTS[kind]])
def test_it_serves_again(lab, deploy, kind, fault, note):
    deploy(kind)
    starts, shared_memory = lab.supervisor("node1", "llm")["starts"], lab.sh("node1", "ls /dev/shm")
    globals()[fault](lab)
    back = time.time()
    eventually(lambda: (head := lab.supervisor("node1", "llm"))["starts"] > starts and head, 300, 1)
    began = lab.supervisor("node1", "llm")["since"]
    eventually(lambda: answers(door(lab, "llm"), "llm"), 600, 1)
    head = lab.supervisor("node1", "llm")
    start, whole = head["since"] - began, time.time() - back
    note(f"{whole:.0f} s: the start's {start:.0f} and {whole - start:.0f} more. {head['last_failure']['text']}")
    assert (head["starts"], head["phase"]) == (starts + 1, "serving")
    assert lab.sh("node1", "ls /dev/shm") == shared_memory
    for node in NODES:
        assert lab.sh(node, "ps -eo stat=,args= | grep '^T' || true") == ""
        assert int(lab.sh(node, "pgrep -cf '^VLLM::EngineCore' || true")) <= 1
    assert [lab.open_to_a_stranger(node) for node in NODES] == [{22, 8000}, {22}]


def test_a_saturated_engine_is_not_restarted_and_one_that_cannot_start_is_given_up(lab, deploy, note):
    deploy("alone")
    patient, body = (
        door(lab, "llm", timeout=900),
        {"model": "llm", "prompt": "a", "max_tokens": 200, "ignore_eos": True},
    )
    began = time.monotonic()
    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(lambda _: patient.request("/v1/completions", body)[0], range(12))) == {200}
    note(f"The last request queued for {time.monotonic() - began:.0f} s, against a hang_timeout of 15 s.")
    assert lab.supervisor("node1", "llm")["starts"] == 1

    squat = "systemd-run --collect --unit=squatter python3 -m http.server -d /var/empty 20000"
    lab.sh("node1", f"systemctl stop rackrail-engine@llm; {squat}; systemctl start rackrail-engine@llm")
    try:
        eventually(lambda: lab.supervisor("node1", "llm")["phase"] == "failed", 200, 1)
        detail = status_of(lab, "llm", 1)["detail"]
    finally:
        lab.sh("node1", "systemctl stop squatter")
    assert detail.startswith("failed to start 2 times; node1: ")
    assert "Address already in use" in detail
    lab.site(rackrail_services={"llm": service(lab, "alone")})
