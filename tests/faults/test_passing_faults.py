"""Bad requests, flushed firewalls and faults that pass, under steady clients. The engine is the paced stand-in."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from load import counted, lost, none_lost
from nodes import NODES
from running import eventually, rackrail, run
from standin import both_doors, door, llm, status_of, streams

from rackrail.lab import network, state

pytestmark = pytest.mark.usefixtures("two_replicas_serving")

HOME = "/var/cache/rackrail/llm.r2"
SQUAT = "systemd-run --collect --unit=squatter python3 -m http.server --bind 192.168.50.3 20000"
# Asks the engine's port from outside the cluster, as fast as it can, for the given seconds. It prints how many
# connections opened, and how many of those got an answer.
KNOCK = """
import contextlib, socket, sys, time
opened, answered, end = 0, 0, time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    with contextlib.suppress(OSError), socket.create_connection(("192.168.50.2", 20000), 0.002) as connection:
        opened += 1
        connection.settimeout(1)
        connection.sendall(b"GET /v1/models HTTP/1.1\\r\\n\\r\\n")
        answered += connection.recv(4) == b"HTTP"
print(opened, answered)
"""
LINGER = "import socket, time; held = socket.create_connection(('192.168.50.2', 20000), 5); time.sleep(6)"


@pytest.fixture(scope="module")
def two_replicas(lab, standin_engine):
    lab.site(**llm(lab, max_failed_starts=1))


@pytest.fixture
def two_replicas_serving(lab, two_replicas):
    """Each test takes its fault away, and this waits until the supervisors have noticed."""
    both_serve(lab)
    eventually(lambda: lab.supervisor("node1", "llm")["detail"] == second(lab)["detail"] == "", 60, 0.5)


def second(lab):
    return lab.supervisor("node2", "llm.r2")


def starts(lab):
    return lab.supervisor("node1", "llm")["starts"] + second(lab)["starts"]


def both_serve(lab):
    eventually(lambda: lab.supervisor("node1", "llm")["phase"] == second(lab)["phase"] == "serving", 120, 1)


def test_requests_that_draw_a_500_harm_nobody_else(lab, note):
    with none_lost(both_doors(lab), 4) as outcomes:
        bad = ({"model": "llm", "prompt": f"{number}", "draw_500": True} for number in range(40))
        assert {door(lab).request("/v1/completions", body)[0] for body in bad} == {500}
        assert status_of(lab)["healthy"]
    note(f"{len(outcomes)} streams, none lost.")


def test_a_request_that_kills_an_engine_is_not_tried_on_the_next(lab):
    before = starts(lab)
    assert door(lab).request("/v1/completions", {"model": "llm", "prompt": "a", "kill": True})[0] in (502, 503)
    eventually(lambda: starts(lab) > before, pause=0.5)
    both_serve(lab)
    assert starts(lab) == before + 1


def test_status_fails_when_the_clients_path_does(lab):
    for node in NODES:
        lab.sh(node, "systemctl kill --signal=STOP rackrail-relay@llm")
    try:
        assert not status_of(lab, status=1)["healthy"]
    finally:
        for node in NODES:
            lab.sh(node, "systemctl kill --signal=CONT rackrail-relay@llm")


@pytest.fixture
def stranger():
    """Runs Python on the first rail, at an address that is no member's."""
    on_switch = network.inside(state.load(), network.SWITCH)
    run(*on_switch, "ip", "address", "replace", "192.168.50.200/24", "dev", "bridge1")
    return partial(run, *on_switch, "python", "-c")


def test_the_engines_port_stays_closed_whatever_the_sites_firewall_does(lab, stranger):
    # networkd deletes routes and rules that it does not know.
    lab.sh("node1", "systemctl restart systemd-networkd; sleep 2")
    upsets = "systemctl start nftables; systemctl restart nftables; systemctl reload nftables; systemctl stop nftables"
    with ThreadPoolExecutor() as pool, none_lost(both_doors(lab), 2):
        knocking = pool.submit(stranger, KNOCK, 8)
        time.sleep(1)
        lab.sh("node1", f"{upsets}; for round in $(seq 20); do nft flush ruleset; sleep 0.1; done")
        assert 20000 not in lab.open_to_a_stranger("node1")
        assert knocking.result().stdout.split() == ["0", "0"]


def test_a_stopped_firewall_fails_status_and_its_return_cuts_off_who_got_in(lab, stranger):
    def strangers_connections():
        return lab.sh("node1", "ss -Htn state established dst 192.168.50.200")

    lab.sh("node1", "systemctl stop rackrail-firewall; nft flush ruleset")
    assert stranger(KNOCK, 0.5).stdout.split()[1] != "0"
    assert "the firewall's rules are missing on node1" in status_of(lab, status=1)["detail"]
    lab.site(**llm(lab, max_failed_starts=1))
    assert lab.open_to_a_stranger("node1") == {22, 8000}

    lab.sh("node1", "systemctl stop rackrail-firewall; nft flush ruleset")
    with ThreadPoolExecutor() as pool:
        lingering = pool.submit(stranger, LINGER)
        eventually(strangers_connections, 3, 0.1)
        lab.sh("node1", "systemctl start rackrail-firewall")
        eventually(lambda: not strangers_connections(), 3, 0.1)
        assert not lingering.done()


def test_a_frozen_replica_gets_no_new_requests_within_seconds(lab, note):
    with counted(streams(door(lab, timeout=120)), 8) as outcomes:
        lab.sh("node2", f"touch {HOME}/hang")
        frozen = time.monotonic()
        try:
            eventually(lambda: second(lab)["detail"] == "but making no tokens", 60, 0.2)
            note(f"Passed over after {time.monotonic() - frozen:.0f} s.")
            time.sleep(2)
            assert [streams(door(lab, timeout=10))(number) for number in range(8)] == [True] * 8
        finally:
            lab.sh("node2", f"rm {HOME}/hang")
        eventually(lambda: second(lab)["detail"] == "", pause=0.5)
    assert lost(outcomes) == []


def test_replicas_that_all_stall_keep_their_requests(lab):
    homes = dict(zip(NODES, ("/var/cache/rackrail/llm", HOME), strict=True))
    with none_lost(both_doors(lab), 8):
        for node, home in homes.items():
            lab.sh(node, f"touch {home}/hang")
        eventually(lambda: second(lab)["detail"] and lab.supervisor("node1", "llm")["detail"], 60, 0.5)
        with ThreadPoolExecutor() as pool:
            time.sleep(2)
            late = pool.submit(both_doors(lab), 0)
            time.sleep(4)
            for node, home in homes.items():
                lab.sh(node, f"rm {home}/hang")
        assert late.result() is True


def test_a_replica_that_was_given_up_tries_again_when_the_cause_goes(lab, note):
    lab.sh("node2", f"systemctl stop rackrail-engine@llm.r2; {SQUAT}; sleep 1; systemctl start rackrail-engine@llm.r2")
    eventually(lambda: second(lab)["phase"] == "failed", 60, 1)
    time.sleep(5)
    assert second(lab)["phase"] == "failed"
    lab.sh("node2", "systemctl stop squatter")
    gone = time.monotonic()
    both_serve(lab)
    note(f"Serving again {time.monotonic() - gone:.0f} s after the cause went.")


def test_a_replica_that_was_given_up_tries_again_on_resume(lab):
    lab.sh("node2", f"touch {HOME}/crash")
    eventually(lambda: second(lab)["phase"] == "failed", 60, 1)
    lab.sh("node2", f"rm {HOME}/crash")
    lab.rackrail("resume", "node2")
    assert status_of(lab)["healthy"]


def test_a_models_files_that_are_away_for_a_while_are_waited_for(lab):
    weights = lab.shared / "standin-model/model.safetensors"
    weights.rename(lab.shared / "away")
    lab.sh("node2", "docker kill rackrail-llm.r2")
    eventually(lambda: "its own files" in second(lab)["detail"], 60, 1)
    (lab.shared / "away").rename(weights)
    both_serve(lab)


def test_with_the_first_node_off_the_second_door_serves(lab):
    with none_lost(streams(door(lab, "node2")), 2):
        lab.rackrail("drain", "node1")
        rackrail("lab", "crash", "node1")
        lab.rackrail("resume", "node1")
