"""`real` is one replica of real vLLM, and `llm` two of the paced stand-in. Each has two releases from before."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest
import standin
from load import none_lost
from nodes import NODES, changes_in
from running import rackrail, rackrail_json
from standin import door, releases, status_of, streams

SHORT_BENCH = ("real", "-c", "1", "--input-tokens=16", "--output-tokens=8")
INDEXES = {"rackrail_node_index": "{{ 9 if inventory_hostname == 'node1' else 5 }}"}


def cluster(lab, seed):
    args = {**lab.variables["lab_args"], "compilation-config": None, "enforce-eager": True, "seed": seed}
    real = {"model": "distilbert/distilgpt2", "engine": lab.variables["lab_engine_image"], "hosts": "node2"}
    real |= {"port": 8001, "args": args, "env": {"TORCH_COMPILE_DISABLE": 1, "PGPASSWORD": "pg-hunter2"}}
    llm = standin.service(lab, args={"seed": seed}, api_key=[True, "second-hunter2"])
    return {"rackrail_services": {"llm": llm, "real": real}}


def asks_real(lab):
    endpoint, body = door(lab, "node2", 8001, "real"), {"model": "real", "prompt": "1, 2, 3, 4,", "temperature": 0}
    return lambda _: (
        (said := endpoint.json("/v1/completions", body | {"max_tokens": 2}))["choices"][0]["text"] == " 5," or said
    )


@pytest.fixture(scope="module", autouse=True)
def before(lab, released, tmp_path_factory):
    standin.install(lab)
    # The indexes are pinned only once, so that from then on only the nodes know them.
    released("deploy", *lab.options(cluster(lab, 1) | INDEXES))
    released("deploy", *lab.options(cluster(lab, 2)))
    saved = tmp_path_factory.mktemp("results") / "bench.json"
    released("bench", *lab.options(cluster(lab, 2)), *SHORT_BENCH, f"--save={saved}")
    keys = {name: lab.key(name) for name in ("llm", "real")}
    return SimpleNamespace(keys=keys, bench=saved, pids=lab.engine_pids("real"))


def test_todays_code_reads_the_cluster_before_it_has_changed_anything(lab):
    status = rackrail_json("status", *lab.options(cluster(lab, 2)))["services"]
    assert {name: (own["healthy"], own["release"]) for name, own in status.items()} == dict.fromkeys(status, (True, 2))


def test_the_plan_restarts_only_what_a_fix_needs_and_says_why(lab):
    plan = rackrail_json("plan", *lab.options(cluster(lab, 2)))
    assert [plan["hosts"][node]["index"] for node in NODES] == [9, 5]
    assert {name: own["change"] for name, own in plan["services"].items()} == {"llm": "restart", "real": "none"}
    shown = rackrail("plan", *lab.options(cluster(lab, 2)))
    said = " ".join((shown.stdout + shown.stderr).split())
    assert re.search(r"Will restart[^:]*: its supervisor, from an earlier Rackrail, would miss a frozen engine", said)
    assert "llm changes one replica at a time" in said


def test_the_upgrade_loses_no_request_and_keeps_the_keys(lab, before):
    with none_lost(streams(door(lab)), 4), none_lost(asks_real(lab), 1):
        shutil.rmtree(lab.inventory.parent / "credentials")
        output = lab.site("-vvv", "--diff", **cluster(lab, 2))
    assert "hunter2" not in output
    assert lab.engine_pids("real") == before.pids
    assert {name: lab.key(name) for name in before.keys} == before.keys
    assert [door(lab, node).request("/v1/models")[0] for node in NODES] == [200, 200]
    assert (releases(lab), status_of(lab, "real")["release"]) == ([3, 3], 2)
    assert changes_in(lab.site(**cluster(lab, 2))) == [0, 0]


def test_a_release_that_was_not_restarted_has_the_doors_new_guards(lab):
    body = {"model": "real", "prompt": "a", "max_tokens": 1, "n": 100_000}
    assert "sequence_limit" in door(lab, "node2", 8001, "real").request("/v1/completions", body)[1]


def test_a_saved_result_is_compared_with(lab, before):
    saved = json.loads(before.bench.read_text())
    # No machine's noise is a hundredfold.
    before.bench.write_text(
        json.dumps(saved | {"points": [own | {"sustained": own["sustained"] * 100} for own in saved["points"]]})
    )
    again = rackrail_json("bench", *lab.options(cluster(lab, 2)), "real", f"--compare={before.bench}", status=1)
    assert again["regressions"][0].startswith("At concurrency 1, output fell from ")


def test_its_releases_can_be_rolled_back_to(lab):
    with none_lost(standin.both_doors(lab), 4):
        for number in (2, 1):
            lab.rackrail("rollback", "llm")
            assert releases(lab) == [number, number]
    lab.rackrail("rollback", "real")
    assert (status_of(lab, "real")["release"], asks_real(lab)(0)) == (1, True)
    environment = lab.sh("node2", "cat /proc/$(pgrep -of '^[^ ]*python[^ ]* [^ ]*vllm serve .*gpt2')/environ")
    assert "PGPASSWORD=pg-hunter2" in environment.split("\0")
