"""Three nodes, two replicas and a spare, under steady clients. Nodes are lost, return, and are taken away."""

import contextlib
import http.client
import json
import threading
import time

import load
import pytest
import standin
from labs import RUINED
from nodes import changes_in
from running import eventually, rackrail, rackrail_json

from rackrail.lab import nodes as lab_nodes
from rackrail.lab import state

OLD, NEW, NEWER = "old-key-0123456789abcdef", "new-key-0123456789abcdef", "newer-key-0123456789abcdef"
THREE = "three nodes with the stand-in engine"
NODES = ("node1", "node2", "node3")


@pytest.fixture
def lab(labs):
    def build():
        standin.install(labs.replace("--nodes=3"))

    lab = labs.lend(THREE, leaves=RUINED, build=build)
    yield lab
    for node in NODES:
        if not lab_nodes.is_powered(state.load(), node):
            rackrail("lab", "crash", node)
    lab.rackrail("uninstall", "--yes")
    labs.condition = THREE


def power_off(node):
    lab_nodes.power_off(state.load(), node)


def settings(lab, keys, seed=1, gateway_keys=("app", "intern"), **more):
    gateway = {"hosts": "node1,node2", "keys": {name: {"key": f"{name}-0123456789abcdef"} for name in gateway_keys}}
    return {**standin.llm(lab, seed, api_key=keys, **more), "rackrail_gateway": gateway}


def status_at(lab, node, key, port=8000, path="/v1/models"):
    """None if nothing listens."""
    connection = http.client.HTTPConnection(lab.addresses[node], port, timeout=2)
    with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(connection):
        connection.request("GET", path, headers={"Authorization": f"Bearer {key}"})
        return connection.getresponse().status
    return None


@contextlib.contextmanager
def tried(lab, node, *ways):
    """Someone who has a revoked key, and tries it without a pause."""
    statuses, over = [], threading.Event()

    def keep_trying():
        while not over.wait(0.02):
            statuses.extend(status_at(lab, node, *way) for way in ways)

    (thread := threading.Thread(target=keep_trying)).start()
    try:
        yield statuses
    finally:
        over.set()
        thread.join()


def door(lab, node, key):
    return standin.Endpoint(lab.addresses[node], 8000, key, 15)


def places(status):
    return {replica["name"]: replica["hosts"] for replica in status["services"]["llm"]["replicas"]}


def test_a_node_is_lost_a_key_is_revoked_and_the_spare_takes_over(lab):
    before, after = settings(lab, [NEW, OLD]), settings(lab, NEW, gateway_keys=["app"])
    lab.site(**before)
    assert status_at(lab, "node1", OLD) == status_at(lab, "node1", "intern-0123456789abcdef", 4000) == 200
    survivor = lab.sh("node2", "systemctl show --value -p InvocationID rackrail-engine@llm.r2")

    with load.counted(standin.streams(door(lab, "node2", NEW)), 4) as outcomes:
        time.sleep(3)
        power_off("node1")
        ending = lab.refusal(1, **after)
        assert ending.startswith("node1: the node could not be reached")
        assert status_at(lab, "node2", OLD) == status_at(lab, "node2", "intern-0123456789abcdef", 4000) == 401
        status = rackrail_json("status", *lab.options(after), status=1)
        assert (status["services"]["llm"]["condition"], status["nodes"]["node1"]["state"]) == (
            "degraded",
            "unreachable",
        )
        lost_with_the_node = load.lost(outcomes)

        assert "llm moves from node1 to node3." in rackrail_json("repair", *lab.options(after))["notices"]
        assert set(rackrail_json("repair", *lab.options(after))["changed"].values()) == {0}
        assert places(rackrail_json("status", *lab.options(after), status=1)) == {"llm": ["node3"], "llm.r2": ["node2"]}

        with tried(lab, "node1", (OLD,), ("intern-0123456789abcdef", 4000)) as statuses:
            rackrail("lab", "crash", "node1")
            eventually(
                lambda: "serving" in lab.sh("node1", "cat /var/lib/rackrail/services/llm/supervisor.json"), 60, 0.5
            )
            behind = rackrail_json("status", *lab.options(after), status=1)["nodes"]["node1"]["behind"]
            assert behind == ["the door of llm", "llm", "the gateway"]
            rackrail_json("repair", *lab.options(after))
            time.sleep(1)
        assert set(statuses) == {None, 401}

    assert len(lost_with_the_node) <= 4
    assert load.lost(outcomes) == lost_with_the_node
    assert lab.sh("node2", "systemctl show --value -p InvocationID rackrail-engine@llm.r2") == survivor
    status = rackrail_json("status", *lab.options(after))
    assert (status["nodes"]["node1"]["replicas"], lab.sh("node1", "ls /var/lib/rackrail/services")) == ([], "")
    assert status["services"]["llm"]["url"] == f"http://{lab.addresses['node1']}:8000/v1"
    assert status_at(lab, "node1", NEW) == status_at(lab, "node1", "app-0123456789abcdef", 4000) == 200
    assert changes_in(lab.site(**after)) == [0, 0, 0]
    told = [f"{event['subject']}: {event['text']}" for event in rackrail_json("history", *lab.options(after))["events"]]
    assert {"llm: new keys", "gateway: keys revoked: intern", "the door of llm: has caught up"} <= set(told)


def test_a_drained_nodes_power_is_cut_and_no_request_through_the_gateway_is_lost(lab):
    def health(node):
        return [status_at(lab, node, "", port, "/health") for port in (8000, 4000)]

    wanted = settings(lab, NEW)
    lab.site(**wanted)
    gateway = standin.Endpoint(lab.addresses["node2"], 4000, "app-0123456789abcdef", 15)
    with load.none_lost(standin.streams(gateway), 8):
        rackrail_json("drain", "node1", *lab.options(wanted))
        assert (health("node1"), health("node2"), status_at(lab, "node1", NEW)) == ([503, 503], [200, 200], 200)
        assert rackrail_json("status", *lab.options(wanted), status=1)["gateway"]["condition"] == "degraded"
        lab.site(**wanted)
        rackrail_json("resume", "node1", *lab.options(wanted))
        assert health("node1") == [200, 200]
        rackrail_json("drain", "node1", *lab.options(wanted))
        power_off("node1")
        time.sleep(5)

    rackrail("lab", "crash", "node1")
    eventually(lambda: health("node1") == [503, 503], 60, 0.5)
    lab.sh("node2", "systemctl stop rackrail-door@llm")
    eventually(lambda: health("node1") == [200, 503], 10, 0.2)


def test_a_drained_node_that_is_off_leaves_runs_green_and_its_old_release_serves_nobody(lab):
    first, second = settings(lab, NEW, replicas=3), settings(lab, NEW, seed=2, replicas=3)
    lab.site(**first)
    with load.none_lost(standin.streams(door(lab, "node1", NEW)), 4):
        rackrail_json("drain", "node3", *lab.options(first))
        status = rackrail_json("status", *lab.options(first), status=1)["services"]["llm"]
        assert (status["condition"], status["replicas"][2]["detail"]) == ("degraded", "node3 is drained")
        rackrail_json("resume", "node3", *lab.options(first))
        assert rackrail_json("status", *lab.options(first))["services"]["llm"]["replicas"][2]["restarts"] == 0

        rackrail_json("drain", "node3", *lab.options(first))
        power_off("node3")
        lab.site(**second)
        assert changes_in(lab.site(**second)) == [0, 0, 0]
        assert set(rackrail_json("repair", *lab.options(second))["changed"].values()) == {0}
        rackrail("lab", "crash", "node3")
        (notice,) = rackrail_json("resume", "node3", *lab.options(second))["notices"]
        assert notice.startswith("llm.r3 has missed a change")
        eventually(lambda: lab.supervisor("node3", "llm.r3")["phase"] == "serving", 60, 0.5)
        time.sleep(3)
        ready = "import urllib.request as u; u.urlopen('http://192.168.50.4:20001/ready/llm')"
        assert "503" in lab.sh("node1", f'python3 -c "{ready}" 2>&1 || true')
        lab.site(**second)
        rackrail_json("restart", *lab.options(second))
    replicas = rackrail_json("status", *lab.options(second))["services"]["llm"]["replicas"]
    assert [replica["release"] for replica in replicas] == [2, 2, 3]
    events = rackrail_json("history", "llm.r3", *lab.options(second))["events"]
    assert [event["text"] for event in events if event["kind"] == "release"] == [
        "release 1 deployed",
        "updated to release 3: --seed",
        "release 3 started again",
    ]


def test_the_verbs_go_on_around_a_node_that_is_off_and_a_refused_rollback_closes_nothing(lab):
    def said(*arguments, status=0):
        return rackrail_json(*arguments, *lab.options(wanted), status=status)

    for seed in (1, 2):
        lab.site(**(wanted := settings(lab, NEW, seed, replicas=3)))
    power_off("node3")
    with load.none_lost(standin.streams(door(lab, "node1", NEW)), 4):
        assert said("restart", status=1)["error"].startswith("node3 cannot be reached")
        assert list(said("prune", status=1)["missing"]) == ["node3"]
        said("drain", "node3")
        assert said("prune")["drained"] == ["node3"]
        said("drain", "node2")
        assert "no other replica" in said("rollback", status=1)["error"]
        assert said("resume", "node2")["notices"] == []
        said("rollback")
    assert [replica["release"] for replica in said("status", status=1)["services"]["llm"]["replicas"][:2]] == [1, 1]


def test_a_node_that_boots_alone_serves_only_if_it_was_the_last_one_running(lab):
    lab.site(**settings(lab, OLD))
    power_off("node1")
    lab.refusal(1, **settings(lab, NEW))
    power_off("node3")
    eventually(lambda: "alone" in lab.sh("node2", "ls /var/lib/rackrail/roster"), 60, 0.5)
    rackrail("lab", "crash", "node2")
    eventually(lambda: status_at(lab, "node2", NEW) == 200, 60, 0.5)

    power_off("node2")
    with tried(lab, "node1", (OLD,)) as statuses:
        rackrail("lab", "crash", "node1")
        time.sleep(30)
        assert (
            "waiting to hear"
            in rackrail_json("status", *lab.options(settings(lab, NEW)), status=1)["nodes"]["node1"]["reason"]
        )
        lab.refusal(1, **settings(lab, NEWER))
    assert 200 not in statuses
    eventually(lambda: status_at(lab, "node1", NEWER) == 200, 60, 0.5)

    # Each of the two has missed a run now, and the later run counts.
    with tried(lab, "node2", (NEW,)) as statuses:
        rackrail("lab", "crash", "node2")
        time.sleep(30)
    assert (200 in statuses, status_at(lab, "node1", NEWER)) == (False, 200)


def test_a_failed_service_does_not_keep_the_next_from_being_deployed(lab):
    services = {
        "a-lost": standin.service(
            lab, model="/mnt/shared/standin-model", port=8001, verify=[{"prompt": "1 1", "expect": "no"}]
        ),
        "b-absent": {**standin.service(lab, port=8002), "engine": {"image": "127.0.0.1:1/vllm-openai:v0.32.0"}},
        "llm": standin.service(lab),
    }
    variables = {"rackrail_services": services, "rackrail_waive": ["all_reduce"]}
    output = lab.site(status=2, **variables)
    assert "These have failed, for the reasons above: a-lost, b-absent." in " ".join(output.split()), output[-6000:]
    status = json.loads(lab.rackrail("status", "--json", *lab.options(variables)[2:], status=1).stdout)["services"]
    assert [service["condition"] for service in status.values()] == ["down", "down", "healthy"]
