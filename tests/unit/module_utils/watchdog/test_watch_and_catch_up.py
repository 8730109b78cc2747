"""What the hardware watch finds, its breaker, and when a node that has booted may serve."""

import struct

import pytest
from checked_nodes import Server
from standins.sysfs import GPUS, log

from ansible_collections.rackrail.vllm.plugins.module_utils.hardware.amd_health import read_metrics
from ansible_collections.rackrail.vllm.plugins.module_utils.watchdog.catch_up import may_serve
from ansible_collections.rackrail.vllm.plugins.module_utils.watchdog.hardware_watch import findings_in, tripping


def fatal(server):
    facts = server.discover()["facts"]
    found = findings_in(facts["host"]["machine"], facts["health"], GPUS)
    return [(finding.check, finding.device) for finding in found if finding.is_fatal]


def test_only_what_can_corrupt_or_stall_is_fatal(tmp_path):
    server = Server(tmp_path)
    server.gpu(0, **{"ras/umc_err_count": "ue: 0\nce: 5000", "hwmon/hwmon1/temp2_input": 98000})
    server.gpu(1, aer_dev_correctable="TOTAL_ERR_COR 9000")
    log(server.root, "Out of memory: Killed process 12 (python)")
    assert fatal(server) == []
    server.gpu(2, **{"ras/umc_err_count": "ue: 1\nce: 0"})
    server.unplug(GPUS[6])
    assert fatal(server) == [("gpu_count", GPUS[6]), ("ecc", GPUS[2])]


def test_a_gpu_that_has_lost_all_of_its_nvlinks_is_fatal(tmp_path):
    server = Server(tmp_path, "h100")
    server.nvlinks_down += [(3, link) for link in range(18)]
    assert fatal(server) == [("gpu_links", GPUS[3])]


def test_an_nvidia_smi_that_fails_is_recorded_and_drains_nothing(tmp_path):
    server = Server(tmp_path, "h100")
    server.programs["nvidia-smi"] = "print('Failed to initialize NVML: Driver/library version mismatch'); exit(18)"
    facts = server.discover()["facts"]
    [finding] = findings_in(facts["host"]["machine"], facts["health"], GPUS)
    assert (finding.check, "version mismatch" in finding.what, finding.is_fatal) == ("gpu_driver", True, False)


def test_a_second_grave_event_is_a_new_finding(tmp_path):
    server, seen = Server(tmp_path, "h100"), []
    for address in ("0000:18:00", "0000:9a:00"):
        log(server.root, f"NVRM: Xid (PCI:{address}): 119, Timeout waiting for RPC", seconds=10**9)
        facts = server.discover()["facts"]
        seen += [one.what for one in findings_in(facts["host"]["machine"], facts["health"], GPUS) if one.is_fatal]
    assert ["0000:9a:00" in what for what in seen] == [False, True]


def test_gpu_metrics_that_describe_themselves_are_read_and_others_are_not_guessed_at(tmp_path):
    def field(number, code, kind, *values):
        return struct.pack(f"<Q{len(values)}{code}", kind << 20 | number << 10 | len(values), *values)

    fields = field(0, "H", 2, 41) + field(12, "I", 4, 77) + field(31, "H", 2, 0xFFFF, 1, 0, 1)
    (tmp_path / "gpu_metrics").write_bytes(struct.pack("<HBBi", 0, 1, 9, 3) + fields)
    metrics = read_metrics(tmp_path)
    assert (metrics.throttled["the heat of its chip"], metrics.links_up, metrics.links_down) == (77, [1, 3], [2])
    for table in (struct.pack("<HBB", 0, 1, 12) + bytes(400), struct.pack("<HBBi", 0, 1, 9, 3), b""):
        (tmp_path / "gpu_metrics").write_bytes(table)
        assert read_metrics(tmp_path) == ({}, None, None)


@pytest.mark.parametrize(
    ("others", "nodes", "trips"),
    [
        ([{}], 2, False),
        ([{"ecc": 20}], 2, True),
        ([{"gpu_links": 20}], 2, False),
        ([{"ecc": 86400}], 2, False),
        ([{"ecc": 20}] * 2, 16, False),
        ([{"ecc": 20}] * 3, 16, True),
    ],
)
def test_the_breaker_trips_when_many_nodes_find_the_same_at_once(others, nodes, trips):
    answers = {f"gpu{number}": {"faults": faults} for number, faults in enumerate(others)}
    assert bool(tripping({"ecc": 15}, answers, nodes)) == trips


@pytest.mark.parametrize(
    ("knowing", "waited", "was_alone", "serves"),
    [
        ({"b": True}, 0, False, True),
        ({"b": False, "c": False}, 0, False, True),
        ({"b": False}, 60, False, False),
        ({"b": False}, 120, False, True),
        ({}, 86400, False, False),
        ({}, 5, True, False),
        ({}, 20, True, True),
    ],
)
def test_a_node_that_has_booted_serves_once_no_newer_key_can_be_missing(knowing, waited, was_alone, serves):
    answers = {host: {"knows": knows} for host, knows in knowing.items()}
    assert may_serve("bc", answers, waited, was_alone=was_alone) == serves
