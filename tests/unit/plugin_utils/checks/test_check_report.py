"""The checks together: whole servers, whose GPUs are whose, clocks, peers, waivers and the gate."""

import copy
import json

import pytest
from checked_nodes import Server, complaints, findings_of, report_of
from clusters import cluster_of, refused, service
from hypothesis import given
from hypothesis import strategies as st
from standins import sysfs

from ansible_collections.rackrail.vllm.plugins.plugin_utils.checks.report import failure_message, notices

FULL = 180 * 2**30


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return Server(tmp_path_factory.mktemp("healthy")).discover()


def plan_with(gpus=range(8), todo=()):
    nodes = [{"host": "gpu1", "gpus": list(gpus)}]
    hosts = {"gpu1": {"todo": list(todo)}, "gpu2": {"todo": []}}
    return {"hosts": hosts, "services": {"llm": {"replicas": [{"nodes": nodes}]}}, "ray_clusters": {}}


def timed(healthy, start, length, moment, skew):
    result = copy.deepcopy(healthy)
    result["between"] = [start, start + length]
    result["facts"]["health"]["clock"] = start + length * moment + skew
    return result


def clocks(*results):
    report = report_of(*results)
    return [findings_of(report, host)["clock"]["status"] for host in report["hosts"]]


@pytest.mark.parametrize(
    ("kind", "not_applicable"),
    [
        ("mi300x", "ifwi mig fabric_manager infiniband_mtu"),
        ("mi300x-guest", "ifwi boot_arguments memory pcie_links acs mig fabric_manager infiniband_mtu"),
        (
            "h100",
            "os kernel rocm driver_version doca nic_driver nic_firmware bkc ifwi boot_arguments memory "
            "numa_balancing partitions infiniband_mtu",
        ),
    ],
)
def test_a_healthy_server_passes_all_that_applies(kind, not_applicable, tmp_path):
    found = Server(tmp_path, kind).discover()
    report = report_of(found, found)
    others = {name: finding["status"] for name, finding in findings_of(report).items() if finding["status"] != "pass"}
    assert others == dict.fromkeys(not_applicable.split(), "not_applicable")
    assert (report["ok"], notices(report), failure_message(report)) == (True, [], "")
    assert len(json.dumps(found["facts"]["health"])) < 10_000


@pytest.mark.parametrize("kind", sysfs.KINDS)
def test_with_no_driver_nothing_that_needs_one_passes(kind, tmp_path):
    findings = findings_of(report_of(Server(tmp_path, kind, driver_loaded=False)))
    assert [name for name, finding in findings.items() if finding["status"] == "fail"] == ["gpu_driver"]
    assert findings["gpu_count"]["status"] == "pass"
    for name in ("idle_gpus", "partitions", "mig", "ecc", "fabric_manager", "bkc"):
        assert findings[name]["status"] in ("warn", "not_applicable")


def test_a_cpu_node_is_quiet_whatever_its_machine_has(tmp_path):
    server = Server(tmp_path, driver_loaded=False)
    sysfs.log(server.root, "NVRM: Xid (PCI:0000:35:00): 79, gone", seconds=863999)
    report = report_of(server, server, gpu_model="cpu", gpu_count=2)
    assert (report["ok"], notices(report)) == (True, [])


def test_our_own_engine_is_no_other_work(tmp_path):
    server = Server(tmp_path)
    server.runs("llm", [0, 1])
    # The runtime's GPUs 0 and 1 are the fourth and the first on the bus.
    for number in sysfs.KFD_ORDER[:2]:
        server.gpu(number, mem_info_vram_used=FULL, gpu_busy_percent=100)
    assert complaints(report_of(server)) == {}
    server.runs("llm", [0, 1], active=False)
    assert complaints(report_of(server)) == {"idle_gpus": "fail"}


def test_other_work_fails_only_on_a_gpu_that_a_service_needs(tmp_path):
    server = Server(tmp_path)
    server.gpu(sysfs.KFD_ORDER[4], mem_info_vram_used=FULL)

    def idle(**options):
        return findings_of(report_of(server, **options))["idle_gpus"]["status"]

    assert [idle(plan=plan_with(range(count))) for count in (4, 5)] == ["warn", "fail"]
    assert [idle(services={"llm": service(gpus_per_node=count)}) for count in (4, 5)] == ["warn", "fail"]
    assert idle(services={}) == "warn"
    assert idle(plan=plan_with(()) | {"ray_clusters": {"work": {"nodes": [{"host": "gpu1", "gpus": [4]}]}}}) == "fail"
    server.runs("llm", range(4))
    assert idle() == "warn"


@given(
    st.lists(st.tuples(st.floats(0, 3000), st.floats(0, 50), st.floats(0, 1)), min_size=2, max_size=4),
    st.integers(-9999, 9999),
)
def test_equal_clocks_pass_whenever_they_are_read_and_whatever_the_controllers_says(healthy, readings, skew):
    assert set(clocks(*(timed(healthy, *reading, skew) for reading in readings))) == {"pass"}


@pytest.mark.parametrize(
    ("skews", "statuses"),
    [
        ([0, 300], "pass fail"),
        ([500, 500, 0], "pass pass fail"),
        ([0, 0, -20, -20], "pass pass warn warn"),
        ([-300, 300], "fail fail"),
        ([300], "not_applicable"),
    ],
)
def test_the_clock_that_is_out_is_named(healthy, skews, statuses):
    assert clocks(*(timed(healthy, 100 * n, 2, 0.5, skew) for n, skew in enumerate(skews))) == statuses.split()


def test_a_clock_that_could_not_be_timed_does_not_pass(healthy):
    assert clocks(timed(healthy, 0, 200, 0.5, 0), healthy, healthy) == ["warn", "pass", "pass"]


def test_two_peers_that_differ_are_told_of_each_other_and_other_gpus_are_no_peers(healthy, tmp_path):
    server = Server(tmp_path / "a")
    server.write({"sys/class/dmi/id/bios_version": "2.0", "proc/meminfo": f"MemTotal: {2266 * 2**20} kB"})
    report = report_of(server, healthy, Server(tmp_path / "b", "h100"))
    first, second, third = (findings_of(report, host)["peers"] for host in report["hosts"])
    assert (first["found"], first["expected"]) == (second["expected"], second["found"]) == ("BIOS 2.0", "BIOS 1.8.2")
    assert third["status"] == "not_applicable"


def test_a_waiver_keeps_the_finding_and_holds_for_its_host_alone(tmp_path):
    found = Server(tmp_path, "mi300x-cpx").discover()
    report = report_of(found, found, host_vars={"gpu1": {"waive": "partitions"}})
    assert [host["status"] for host in report["hosts"].values()] == ["pass", "fail"]
    assert [findings_of(report)["partitions"][key] for key in ("status", "waived")] == ["fail", True]
    assert failure_message(report).startswith("gpu2: partitions fails\n  expected: SPX and NPS1\n  found:    CPX")
    assert failure_message(report).endswith("rackrail_waive: [partitions]")


def test_an_unknown_waiver_is_refused():
    assert "Did you mean idle_gpus?" in refused(cluster_of, waive=["idle_gpu"])


def test_in_check_mode_a_host_that_is_still_to_be_prepared_is_pending(healthy, tmp_path):
    fresh = Server(tmp_path, driver_loaded=False).discover()
    report = report_of(fresh, healthy, plan=plan_with(todo=["packages", "amdgpu", "reboot"]), check_mode=True)
    assert [host["status"] for host in report["hosts"].values()] == ["pending", "pass"]
    assert (report["ok"], notices(report)) == (
        True,
        ["gpu1: the health checks are pending, to run after amdgpu, reboot."],
    )
    assert not report_of(fresh, healthy, plan=plan_with(todo=["packages"]), check_mode=True)["ok"]
    assert not report_of(fresh, healthy, plan=plan_with(todo=["amdgpu"]))["ok"]
