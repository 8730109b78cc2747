"""An operator's slips on a cluster that serves, under steady clients. The engine is the paced stand-in."""

import contextlib
import json
import os
import pty
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from load import counted, lost, none_lost
from nodes import NODES, changes_in
from running import BIN, ROOT, eventually, rackrail, rackrail_json, run
from standin import both_doors, door, llm, releases, status_of, streams, write_model

from rackrail.lab import network, state

ADDRESSES = "ip -4 -oneline address show | grep -o 'eth[12] *inet [^ ]*' | tr -s ' '"
SWAPPED = "{{ ['eth2', 'eth1'] if inventory_hostname == 'node2' else ['eth1', 'eth2'] }}"
FORCE = ("-e", "service_force=true")
PIPELINE = {"replicas": 1, "layout": {"pipeline": 2}}


@pytest.fixture
def lone_replica(lab, standin_engine):
    """One replica across both nodes. Forced, since the way here from another test's service may be an outage."""
    lab.site(*FORCE, **llm(lab, **PIPELINE))


@pytest.fixture
def two_replicas(lab, standin_engine):
    """One on each node, forced likewise."""
    lab.site(*FORCE, **llm(lab))


@pytest.fixture
def pair_under_load(lab, two_replicas, note):
    """With clients at both doors, of whose requests none may be lost."""
    with none_lost(both_doors(lab), 4) as outcomes:
        yield
    note(f"{len(outcomes)} streams, none lost.")


def deploy(lab, variables, *options, status=0):
    return rackrail("deploy", *lab.options(variables), *options, status=status)


def addresses(lab):
    return [lab.sh(node, ADDRESSES).splitlines() for node in NODES]


@contextlib.contextmanager
def switch_mtu(port, mtu):
    link = (*network.inside(state.load(), network.SWITCH), "ip", "link", "set", port, "mtu")
    run(*link, mtu)
    try:
        yield
    finally:
        run(*link, 9000)


@pytest.mark.usefixtures("lone_replica")
def test_swapped_nics_are_refused_before_a_lone_replica_stops(lab, note):
    before = addresses(lab), lab.engine_pids("llm")
    with none_lost(streams(door(lab)), 2) as outcomes:
        message = lab.refusal(1, **llm(lab, **PIPELINE), rackrail_rail_interfaces=SWAPPED)
    assert "eth2, as rail 0, does not reach that rail of node1" in message
    assert (addresses(lab), lab.engine_pids("llm")) == before
    note(f"{len(outcomes)} streams, none lost.")


@pytest.mark.usefixtures("lone_replica")
def test_rails_that_fail_their_test_are_undone_and_a_lone_replica_comes_back(lab, note):
    with switch_mtu("node2-eth2", 4200), counted(streams(door(lab)), 1) as outcomes:
        message = lab.refusal(1, **llm(lab, **PIPELINE), rackrail_rail_mtu=9000)
    assert "eth2, as rail 1, passes no packets over 4200 bytes" in message
    assert message.endswith("is serving again.")
    assert [lab.sh(node, "cat /sys/class/net/eth[12]/mtu").split() for node in NODES] == [["4200", "4200"]] * 2
    assert status_of(lab)["healthy"]
    assert changes_in(lab.site(**llm(lab, **PIPELINE))) == [0, 0]
    note(f"One replica: {len(lost(outcomes))} of {len(outcomes)} requests were refused meanwhile.")


@pytest.mark.usefixtures("pair_under_load")
def test_a_new_subnet_goes_replica_by_replica_and_a_failed_start_on_it_is_undone(lab):
    before, moved = addresses(lab), {"rackrail_rail_subnet": "10.77.0.0/24"}
    assert lab.refusal(1, **llm(lab, env={"STANDIN_MOOD": "crash"}), **moved).endswith("is serving again.")
    assert [found[::2] for found in addresses(lab)] == before

    said = deploy(lab, llm(lab) | moved).stderr
    assert said.index("The rails of node1, node2 change as") < said.index("finish its requests")
    assert addresses(lab) == [[f"eth1 inet 10.77.0.{host}/24", f"eth2 inet 10.77.1.{host}/24"] for host in (2, 3)]
    assert "192.168." not in lab.sh("node1", "cat /etc/hosts /etc/rackrail/firewall.nft /etc/netplan/90-*")
    assert changes_in(lab.site(**llm(lab), **moved)) == [0, 0]
    lab.site(**llm(lab))
    assert addresses(lab) == before


@pytest.mark.usefixtures("pair_under_load")
@pytest.mark.parametrize(("name", "is_empty"), [("gpu-nodes.yml", False), ("gpu_nodes.yml", True)])
def test_settings_that_did_not_load_strip_nothing(lab, tmp_path, name, is_empty):
    logins = {name: value for name, value in lab.variables.items() if name.startswith("ansible_")}
    hosts = {node: {"ansible_host": address} for node, address in lab.addresses.items()}
    (tmp_path / "hosts.yml").write_text(json.dumps({"gpu_nodes": {"hosts": hosts, "vars": logins}}))
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars" / name).write_text("" if is_empty else json.dumps(lab.variables | llm(lab)))
    before = addresses(lab), lab.sh("node1", "cat /etc/rackrail/firewall.nft")
    assert "group_vars" in rackrail_json("deploy", "-i", tmp_path / "hosts.yml", status=2)["error"]
    assert (addresses(lab), lab.sh("node1", "cat /etc/rackrail/firewall.nft")) == before


@pytest.mark.usefixtures("pair_under_load")
def test_a_rollback_to_a_model_that_is_gone_stops_nothing(lab):
    write_model(lab.shared / "second", 1)
    lab.site(**llm(lab, model="/mnt/shared/second"))
    before = lab.engine_pids("llm")
    (lab.shared / "standin-model").rename(lab.shared / "away")
    try:
        assert "standin-model is gone" in lab.rackrail("rollback", "llm", status=1).stderr
    finally:
        (lab.shared / "away").rename(lab.shared / "standin-model")
    assert lab.engine_pids("llm") == before


@pytest.mark.usefixtures("pair_under_load")
def test_weights_replaced_in_place_are_a_new_release_and_never_serve_beside_the_old(lab):
    write_model(lab.shared / "tuned", 1)
    tuned = llm(lab, model="/mnt/shared/tuned")
    lab.site(**tuned)
    first = releases(lab)
    (lab.shared / "tuned/model.safetensors").touch()
    lab.site(**tuned)
    assert releases(lab) == first

    write_model(lab.shared / "tuned", 2)
    lab.rackrail("drain", "node2")
    lab.sh("node2", "rm /var/lib/rackrail/maintenance.json")
    eventually(lambda: "its own files" in lab.supervisor("node2", "llm.r2")["detail"], pause=1)
    assert "model.safetensors" in status_of(lab, status=1)["detail"]
    lab.site(**tuned)
    assert releases(lab) == [first[0] + 1] * 2


@pytest.mark.usefixtures("pair_under_load")
def test_the_last_serving_replica_is_not_stopped_unasked(lab):
    lab.site(**llm(lab, 2))
    lab.rackrail("drain", "node2")
    try:
        before = lab.engine_pids("llm")
        message = lab.refusal(1, **llm(lab, 3))
        assert "no other replica would serve while llm restarts" in message
        assert "Run `rackrail resume node2` first" in message
        assert "--force" in lab.rackrail("rollback", "llm", "--limit", "node1", status=1).stderr
        assert lab.engine_pids("llm") == before
    finally:
        lab.rackrail("resume", "node2")


@pytest.mark.usefixtures("pair_under_load")
@pytest.mark.parametrize(("mood", "is_kept"), [("", True), ("garbage", False)])
def test_after_ctrl_c_the_nodes_prove_the_new_release_or_put_the_old_one_back(lab, mood, is_kept):
    before, slow = releases(lab), llm(lab, 4, env={"STANDIN_START": 25, "STANDIN_MOOD": mood})
    # A job that a script starts in the background ignores SIGINT, and so would its children.
    argv = ["env", "--default-signal=INT", BIN / "rackrail", "deploy", *lab.options(slow)]
    with subprocess.Popen(argv, cwd=ROOT, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as cli:
        assert any("start release" in line for line in cli.stderr)
        cli.send_signal(signal.SIGINT)
        said = cli.stderr.read()
    assert cli.returncode == 130
    assert f"its nodes verify that release or put release {before[0]} back" in said
    assert f"llm.r2: serving release {before[1]}" in said

    eventually(lambda: not lab.sh("node1", "find /var/lib/rackrail/services -name update.json"), 120, 1)
    eventually(lambda: lab.supervisor("node1", "llm")["phase"] == "serving", 60, 1)
    assert [now > then for now, then in zip(releases(lab), before, strict=True)] == [is_kept, False]
    assert lab.sh("node1", "systemctl is-enabled rackrail-engine@llm") == "enabled\n"


@pytest.mark.usefixtures("lone_replica")
@pytest.mark.parametrize(("last_task", "is_kept"), [("stop it", False), ("wait for correct answers", True)])
def test_a_replica_on_two_nodes_comes_back_as_one_after_a_killed_run(lab, last_task, is_kept):
    (before,) = releases(lab)
    argv = [BIN / "ansible-playbook", "site.yml", *lab.options(llm(lab, env={"STANDIN_START": 5}, **PIPELINE))]
    with subprocess.Popen(argv, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as playbook:
        assert any(f": {last_task}" in line for line in playbook.stdout)
        playbook.kill()
    pending = "find /var/lib/rackrail/services -name update.json"
    eventually(lambda: not any(lab.sh(node, pending) for node in NODES), 120, 1)
    eventually(lambda: lab.supervisor("node2", "llm")["phase"] == "serving", 60, 1)
    (replica,) = status_of(lab)["replicas"]
    assert [node["release"] > before for node in replica["nodes"]] == [is_kept] * 2
    assert [lab.sh(node, "systemctl is-enabled rackrail-engine@llm") for node in NODES] == ["enabled\n"] * 2


@pytest.mark.usefixtures("two_replicas")
def test_a_good_update_moves_the_door_at_its_end(lab):
    said = deploy(lab, llm(lab, 5, port=8080, api_key="rotated-key")).stderr
    assert f"Its clients need http://{lab.addresses['node1']}:8080" in said
    assert streams(door(lab, "node2", 8080))(0) is True
    assert (lab.key("llm"), 8000 in lab.listening("node1")) == ("rotated-key", False)


@pytest.mark.usefixtures("standin_engine")
def test_with_a_node_dead_a_key_can_still_be_changed(lab):
    lab.site(*FORCE, **llm(lab, api_key="leaked-key"))
    leaked, away = door(lab), {"ansible_port": "{{ 2222 if inventory_hostname == 'node2' else 22 }}"}
    said = deploy(lab, llm(lab, api_key="fresh-key") | away, "--limit", "node1", status=1).stderr
    assert "its keys have changed, but not in the front door on node2" in said
    assert [client.request("/v1/models")[0] for client in (leaked, door(lab))] == [401, 200]
    lab.site(**llm(lab))
    assert streams(door(lab, "node2"))(0) is True


@pytest.mark.usefixtures("two_replicas")
def test_taking_the_first_node_away_restarts_nothing_on_the_other(lab):
    before = lab.engine_pids("llm.r2")
    with none_lost(streams(door(lab, "node2")), 2):
        said = deploy(lab, llm(lab, replicas=1, hosts="node2")).stderr
    assert f"llm no longer answers at http://{lab.addresses['node1']}:8000" in said
    assert lab.engine_pids("llm.r2") == before
    assert [replica["name"] for replica in status_of(lab)["replicas"]] == ["llm.r2"]


@pytest.mark.usefixtures("two_replicas")
def test_on_a_terminal_stop_asks_first_and_then_lets_a_stream_finish(lab):
    def stop(answer):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        argv = [BIN / "rackrail", "stop", *lab.options(llm(lab))]
        done = subprocess.run(argv, cwd=ROOT, stdin=terminal, capture_output=True, text=True, check=False)
        os.close(keyboard), os.close(terminal)
        return done

    assert "Stop every service of" in stop(b"\n").stderr
    assert status_of(lab)["healthy"]
    body = {"model": "llm", "prompt": "a", "stream": True, "max_tokens": 40, "pace": 1}
    with ThreadPoolExecutor() as pool:
        stream = pool.submit(door(lab).request, "/v1/completions", body)
        assert stop(b"y\n").returncode == 0
        assert stream.result()[1].count("data: ") == 41
    assert lab.engine_pids("llm") == [0, 0]
