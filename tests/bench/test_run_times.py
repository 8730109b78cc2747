"""`site.yml` on the lab's two nodes and its real engine."""

import functools
import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from by_hand import answers, door_of, install_packages, run_step
from clock import medians, seconds
from labs import FRESH, RUINED
from load import counted
from nodes import NODES, changes_in
from running import eventually, rackrail, run

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint
from rackrail import Cluster

# The unit's `docker run --rm` ends once the container is gone.
STOP = "docker stop rackrail-smol || true; while systemctl -q is-active by-hand-3; do sleep 0.1; done"
SERVING = "two nodes that serve the inventory's smol"


def on_both(action):
    with ThreadPoolExecutor() as pool:
        list(pool.map(action, NODES))


@pytest.fixture(scope="module")
def scripts_seconds(labs, tmp_path_factory):
    """Each step on both nodes at once, but the download, which goes to one shared folder."""

    def by_hand():
        on_both(lambda node: install_packages(lab, node))
        on_both(lambda node: run_step(lab, folder, node, 1))
        on_both(lambda node: lab.sh(node, f"docker pull {lab.smol['engine']['image']}"))
        run_step(lab, folder, "node1", 2)
        on_both(lambda node: run_step(lab, folder, node, 3))
        run_step(lab, folder, "node1", 4)
        eventually(functools.partial(answers, door_of(lab)), 600, 0.5)

    lab = labs.replace()
    lab.rackrail("export", "-o", folder := tmp_path_factory.mktemp("scripts"))
    return seconds(by_hand)


@pytest.fixture
def lab(labs):
    """Each test names a fixture that starts it, or finds it fit."""
    return labs.lab


@pytest.fixture
def fresh_nodes(labs):
    labs.lend(FRESH, leaves=RUINED)


@pytest.fixture
def smol_serving(labs):
    labs.lend(SERVING, leaves=SERVING, build=lambda: labs.replace().site())


@pytest.mark.usefixtures("fresh_nodes")
def test_the_first_token(lab, labs, scripts_seconds, record):
    ours = seconds(functools.partial(lab.site, rackrail_services={"smol": {**lab.smol, "proof": False}}))
    labs.condition = SERVING
    record(
        "fresh nodes to an answer / script", ours / scripts_seconds, f"{ours:.0f} s, {scripts_seconds:.0f} s", most=1.25
    )


@pytest.mark.usefixtures("smol_serving")
def test_a_run_with_nothing_to_change(lab, record):
    said = lab.site("-vvv")
    assert changes_in(said) == [0, 0]
    calls = max(said.count(f"<{address}> SSH: EXEC") for address in lab.addresses.values())
    assert calls > 0
    record("remote calls for a host", calls, "with nothing to change", most=20)
    ping, rerun = medians(lambda: run("ansible", "gpu_nodes", "-i", lab.inventory, "-m", "ping"), lab.site)
    record("run with nothing to change / ping", rerun / ping, f"{rerun:.1f} s, {ping:.1f} s", most=6)


@pytest.mark.usefixtures("smol_serving")
def test_the_deep_proof(lab, labs, record):
    """From the task's own time, since whole updates differ by more than this from run to run."""
    labs.condition, starts = RUINED, []
    changed = {"rackrail_services": {"smol": {**lab.smol, "args": {**lab.smol["args"], "seed": 2}}}}

    def note_task(event):
        if event.kind == "started":
            starts.append((event.text, time.monotonic()))

    Cluster(lab.inventory, variables=changed, on_event=note_task).deploy()
    spans = [end - start for (name, start), (__, end) in itertools.pairwise(starts) if "prove the new release" in name]
    assert len(spans) == 1
    record(
        "seconds that the deep proof adds to an update", sum(spans), f"of {starts[-1][1] - starts[0][1]:.0f} s", most=15
    )


@pytest.mark.usefixtures("smol_serving")
def test_a_changed_flag(lab, labs, record, tmp_path):
    labs.condition = RUINED

    def start():
        on_both(lambda node: run_step(lab, tmp_path, node, 3))
        eventually(functools.partial(answers, door), 600, 0.5)

    changed = {"rackrail_services": {"smol": {**lab.smol, "args": {**lab.smol["args"], "seed": 1}, "proof": False}}}
    ours_door = Endpoint(lab.addresses["node1"], 8000, lab.key("smol"), timeout=1)
    with counted(lambda __: ours_door.status("/v1/models") == 200 and time.monotonic(), clients=1) as outcomes:
        ours = seconds(functools.partial(lab.site, **changed))
    served = [outcome for outcome in outcomes if isinstance(outcome, float)]
    outage = max(later - earlier for earlier, later in itertools.pairwise(served))
    lab.rackrail("remove")
    rackrail("export", *lab.options(changed), "-o", tmp_path)
    run_step(lab, tmp_path, "node1", 4)
    door = door_of(lab)
    start()
    stopping = seconds(lambda: on_both(lambda node: lab.sh(node, STOP)))
    starting = seconds(start)
    theirs = stopping + starting
    record("outage of an update / the bare start", outage / starting, f"{outage:.0f} s, {starting:.0f} s", most=1.15)
    record("changed flag to an answer / the exported scripts", ours / theirs, f"{ours:.0f} s, {theirs:.0f} s", most=1.3)
