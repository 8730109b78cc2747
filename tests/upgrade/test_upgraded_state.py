"""`real` is one replica of real vLLM, and `llm` two of the paced stand-in. Each has two releases from before."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest
import standin
from load import counted, lost, none_lost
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


def compared_with_a_faster_run(lab, path):
    saved = json.loads(path.read_text())
    # No machine's noise is a hundredfold.
    points = [point | {"sustained": point["sustained"] * 100} for point in saved["points"]]
    path.write_text(json.dumps(saved | {"points": points}))
    return rackrail_json("bench", *lab.options(cluster(lab, 2)), "real", f"--compare={path}", status=1)


@pytest.fixture(scope="module")
def before(lab, released, tmp_path_factory):
    """The last release deploys. This records what it left, and what today's code then says of that."""
    standin.install(lab)
    # The indexes are pinned only once, so that from then on only the nodes know them.
    released("deploy", *lab.options(cluster(lab, 1) | INDEXES))
    released("deploy", *lab.options(cluster(lab, 2)))
    saved = tmp_path_factory.mktemp("results") / "bench.json"
    released("bench", *lab.options(cluster(lab, 2)), *SHORT_BENCH, f"--save={saved}")
    options = lab.options(cluster(lab, 2))
    return SimpleNamespace(
        keys={name: lab.key(name) for name in ("llm", "real")},
        bench=saved,
        pids=lab.engine_pids("real"),
        status=rackrail_json("status", *options)["services"],
        plan=rackrail_json("plan", *options),
        shown_plan=rackrail("plan", *options),
    )


@pytest.fixture(scope="module")
def after(lab, before):
    """Today's code deploys under load. This records the result, which a rollback would change."""
    with counted(streams(door(lab)), 4) as of_llm, counted(asks_real(lab), 1) as of_real:
        shutil.rmtree(lab.inventory.parent / "credentials")
        output = lab.site("-vvv", "--diff", **cluster(lab, 2))
    greedy = {"model": "real", "prompt": "a", "max_tokens": 1, "n": 100_000}
    return SimpleNamespace(
        outcomes=of_llm + of_real,
        output=output,
        pids=lab.engine_pids("real"),
        keys={name: lab.key(name) for name in before.keys},
        door_statuses=[door(lab, node).request("/v1/models")[0] for node in NODES],
        releases=(releases(lab), status_of(lab, "real")["release"]),
        second_run=lab.site(**cluster(lab, 2)),
        greedy_reply=door(lab, "node2", 8001, "real").request("/v1/completions", greedy)[1],
        comparison=compared_with_a_faster_run(lab, before.bench),
    )


def test_todays_code_reads_the_cluster_before_it_has_changed_anything(before):
    found = {name: (service["healthy"], service["release"]) for name, service in before.status.items()}
    assert found == dict.fromkeys(before.status, (True, 2))


def test_the_plan_restarts_only_what_a_fix_needs_and_says_why(before):
    assert [before.plan["hosts"][node]["index"] for node in NODES] == [9, 5]
    changes = {name: service["change"] for name, service in before.plan["services"].items()}
    assert changes == {"llm": "restart", "real": "none"}
    said = " ".join((before.shown_plan.stdout + before.shown_plan.stderr).split())
    assert re.search(r"will restart[^:]*: its supervisor, from an earlier Rackrail, would miss a frozen engine", said)
    assert "llm changes one replica at a time" in said


def test_the_upgrade_loses_no_request_and_keeps_the_keys(before, after):
    assert lost(after.outcomes) == []
    assert "hunter2" not in after.output
    assert after.pids == before.pids
    assert after.keys == before.keys
    assert after.door_statuses == [200, 200]
    assert after.releases == ([3, 3], 2)
    assert changes_in(after.second_run) == [0, 0]


def test_a_release_that_was_not_restarted_has_the_doors_new_guards(after):
    assert "sequence_limit" in after.greedy_reply


def test_a_saved_result_is_compared_with(after):
    assert after.comparison["regressions"][0].startswith("At concurrency 1, output fell from ")


@pytest.mark.usefixtures("after")
def test_its_releases_can_be_rolled_back_to(lab):
    with none_lost(standin.both_doors(lab), 4):
        for number in (2, 1):
            lab.rackrail("rollback", "llm")
            assert releases(lab) == [number, number]
    lab.rackrail("rollback", "real")
    assert (status_of(lab, "real")["release"], asks_real(lab)(0)) == (1, True)
    environment = lab.sh("node2", "cat /proc/$(pgrep -of '^[^ ]*python[^ ]* [^ ]*vllm serve .*gpt2')/environ")
    assert "PGPASSWORD=pg-hunter2" in environment.split("\0")
