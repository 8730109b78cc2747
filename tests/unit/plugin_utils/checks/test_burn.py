"""Which GPUs take a burn-in, and how its readings are judged."""

import itertools

import pytest
from checked_nodes import Server, findings_of
from clusters import cluster_of
from standins.sysfs import GPUS

from ansible_collections.rackrail.vllm.plugins.module_utils.probes.burn import vendors_run
from ansible_collections.rackrail.vllm.plugins.plugin_utils.checks.report import burn_jobs, make_report

CLUSTER = cluster_of(hosts=("gpu1", "gpu2"), gpu_count=None, rail_interfaces=None)
RATES = {"products": 600, "memory": 4000, "copies": 48}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return Server(tmp_path_factory.mktemp("server")).discover()


def burnt(test=None, gpus=None, vendor=None, **changed):
    tests = [(name, [gpu]) for name in ("products", "memory") for gpu in range(8)]
    tests += [("copies", list(pair)) for pair in itertools.permutations(range(8), 2)]
    readings = [
        {
            "test": name,
            "gpus": on,
            "wrong": 0,
            "of": 10,
            "rate": RATES[name],
            **(changed if (name, on) == (test, gpus) else {}),
        }
        for name, on in tests
    ]
    return {"engine": "image", "gpus": list(range(8)), "readings": readings, "last": "", "vendor": vendor}


def complaints(found, first):
    report = make_report(CLUSTER, {"gpu1": found, "gpu2": found}, burnt={"gpu1": first, "gpu2": burnt()})
    findings = ((host, one) for host in report["hosts"] for one in findings_of(report, host).values())
    return [(host, one["check"], one["found"]) for host, one in findings if one["status"] in ("warn", "fail")]


def named(found, gpu):
    return f"GPU {gpu} ({found['facts']['hardware']['gpus'][gpu]['pci']})"


def test_a_slow_or_wrong_gpu_is_named_and_no_other(found):
    assert complaints(found, burnt("products", [3], rate=560)) == []
    slow = f"400 TFLOP/s on {named(found, 3)}, and 600 on its peers"
    assert complaints(found, burnt("products", [3], rate=400)) == [("gpu1", "burn_speed", slow)]
    link = f"20 GB/s on {named(found, 1)} to {named(found, 6)}, and 48 on its peers"
    assert complaints(found, burnt("copies", [1, 6], rate=20)) == [("gpu1", "burn_speed", link)]
    wrong = f"1 of 10 blocks of memory wrong on {named(found, 7)}"
    assert complaints(found, burnt("memory", [7], wrong=1)) == [("gpu1", "burn_results", wrong)]


def test_a_program_that_says_nothing_does_not_pass(found):
    ((*__, said),) = complaints(found, {**burnt(), "readings": [], "last": "No module named 'torch'"})
    assert said == "the test did not run: No module named 'torch'"


@pytest.mark.parametrize(
    ("kept", "error", "gpus"),
    [(11, [], [3]), (16 + 8, [], [1, 2]), (16 + 8, [{"test": "error", "gpus": range(8), "text": "it hangs"}], [1, 2])],
)
def test_a_test_that_ends_early_fails_and_names_where(found, kept, error, gpus):
    ((__, check, said),) = complaints(found, {**burnt(), "readings": burnt()["readings"][:kept] + error})
    assert (check, " to ".join(named(found, gpu) for gpu in gpus) in said) == ("burn_results", True)


@pytest.mark.parametrize(
    ("program", "line"),
    [("dcgmi", "| GPU Memory | Fail - GPU: 2 |"), ("rvs", "[gst] GFLOPS 310 Target GFLOPS: 500 met: \x1b[31mFALSE")],
)
def test_the_vendors_tool_is_judged_by_its_words(found, program, line):
    assert complaints(found, burnt(vendor=vendors_run(program, 0, "| PCIe | Pass - All |\nmet: TRUE"))) == []
    assert complaints(found, burnt(vendor=vendors_run(program, 0, line)))[0][1] == "burn_vendor"
    assert not vendors_run(program, 0, "No devices match")["has_passed"]


def test_only_idle_gpus_are_burnt_and_the_vendors_tool_needs_them_all(tmp_path):
    server = Server(tmp_path)
    assert burn_jobs(CLUSTER, {"gpu1": server.discover()})["gpu1"]["vendor"] == "amd"
    server.runs("llm", range(4))
    offered = [gpu["pci"] for gpu in server.discover()["facts"]["hardware"]["gpus"]]
    server.gpu(GPUS.index(offered[5]), mem_info_vram_used=100 * 2**30)
    job = burn_jobs(CLUSTER, {"gpu1": server.discover()})["gpu1"]
    assert (job["gpus"], job["vendor"]) == ([4, 6, 7], None)
