"""`site.yml` on the lab's two nodes and its real engine."""

import contextlib
import functools
from concurrent.futures import ThreadPoolExecutor

import pytest
from clock import medians, seconds
from nodes import NODES, changes_in
from running import eventually, rackrail, run

from ansible_collections.rackrail.vllm.plugins.module_utils.answers import Endpoint, Unproven

ASK = {"model": "smol", "prompt": "Monday, Tuesday, Wednesday,", "max_tokens": 4, "temperature": 0}


@pytest.fixture(scope="module", autouse=True)
def deployed(lab):
    lab.site()
    yield
    lab.rackrail("remove")


def test_a_run_with_nothing_to_change(lab, record):
    said = lab.site("-vvv")
    assert changes_in(said) == [0, 0]
    calls = max(said.count(f"<{address}> SSH: EXEC") for address in lab.addresses.values())
    record("remote calls for a host", calls, "with nothing to change", most=20)
    ping, rerun = medians(lambda: run("ansible", "gpu_nodes", "-i", lab.inventory, "-m", "ping"), lab.site)
    record("run with nothing to change / ping", rerun / ping, f"{rerun:.1f} s, {ping:.1f} s", most=12)


def test_a_changed_flag(lab, record, tmp_path):
    def with_seed(seed):
        return {"rackrail_services": {"smol": {**lab.smol, "args": {**lab.smol["args"], "seed": seed}}}}

    def restart_by_hand(node):
        stop = "docker stop rackrail-smol || true; docker rm -f rackrail-smol; systemctl stop by-hand || true"
        start = "cat >/root/engine.sh; systemd-run --collect --unit=by-hand sh /root/engine.sh"
        lab.sh(node, f"{stop}; {start}", stdin=(tmp_path / node / "3-engine-smol.sh").read_text())

    def answers():
        with contextlib.suppress(Unproven):
            return (
                "Thursday"
                in Endpoint(lab.addresses["node1"], 8000, key).json("/v1/completions", ASK)["choices"][0]["text"]
            )
        return False

    def by_hand():
        with ThreadPoolExecutor() as pool:
            list(pool.map(restart_by_hand, NODES))
        eventually(answers, 600, 0.5)

    ours = seconds(functools.partial(lab.site, **with_seed(1)))
    lab.rackrail("stop")
    rackrail("export", *lab.options(with_seed(1)), "-o", tmp_path)
    door = "cat >/root/door.sh; systemd-run --collect --unit=by-hand-door sh /root/door.sh; sleep 1"
    key = lab.sh(
        "node1", f"{door}; cat /etc/rackrail-export/smol.key", stdin=(tmp_path / "node1/4-door-smol.sh").read_text()
    ).strip()
    try:
        by_hand()
        theirs = seconds(by_hand)
    finally:
        for node in NODES:
            lab.sh(node, "docker rm -f rackrail-smol; systemctl stop 'by-hand*'")
    record("changed flag to an answer / the exported scripts", ours / theirs, f"{ours:.0f} s, {theirs:.0f} s", most=1.4)
