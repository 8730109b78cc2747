"""When the heavy tests run, and what is made of their output."""

from xml.etree import ElementTree

import pytest
from clusters import service
from fabrics import Wires, described, messages, site_of, statuses

from ansible_collections.rackrail.vllm.plugins.module_utils.probes import bandwidth, logs
from rackrail.cli import render_fabric
from rackrail.junit import junit_xml

MORI = {"llm": service(layout={"data": 16, "expert": True}, all2all="mori", env={"MY_TOKEN": "hunter2"})}
FIGURES = {"dispatch": {"rdma": 68.4, "xgmi": 223.75}, "combine": {"rdma": 70.66, "xgmi": 231.15}}
RAILS = {"rail_interfaces": None, "rail_subnet": "172.16.0.0/22"}


def stages_run(fabric, **options):
    wires = Wires(fabric, **options)
    wires.prove()
    return list(wires.rounds)


def test_heavy_tests_run_before_a_first_start_and_on_request_but_not_beside_an_engine():
    site, heavy = site_of(), ["packets", "bandwidth", "verbs", "all_reduce"]
    assert stages_run(described(site), requested=False) == heavy
    assert stages_run(described(site, services={}), requested=False) == ["packets"]
    assert stages_run(described(site, fabric_depth="bandwidth")) == heavy[:2]
    assert stages_run(described(site, fabric_depth="none")) == []

    site.deploy(**RAILS)
    assert messages(Wires(described(site), requested=False).prove()) == []
    assert stages_run(described(site)) == ["packets"]
    report = Wires(described(site)).prove()
    assert {statuses(report)[test] for test in heavy[1:]} == {"skipped"}
    assert "--beside-engines" in messages(report)[0]
    assert stages_run(described(site, fabric_beside_engines=True)) == heavy

    for facts in site.facts.values():
        facts["services"]["llm"]["engine"]["active"] = False
    assert (stages_run(described(site)), stages_run(described(site), requested=False)) == (heavy, ["packets"])


def test_new_nodes_are_tested_in_depth_while_the_old_ones_serve():
    site, old = site_of(4), {"llm": service(hosts="gpu01,gpu02")}
    site.deploy(services=old, **RAILS)
    wires = Wires(described(site, services=old | {"new": service(hosts="gpu03,gpu04")}), requested=False)
    wires.prove()
    heavy = {host for stage, rounds in wires.rounds.items() for jobs in rounds for host in jobs if stage != "packets"}
    assert heavy == {"gpu03", "gpu04"}


def test_replicas_on_different_nodes_share_a_round():
    wires = Wires(described(site_of(4), services={"llm": service(replicas=2)}))
    wires.prove()
    (jobs,) = wires.rounds["all_reduce"]
    assert [(job["request"]["node_rank"], job["request"]["head"]) for job in jobs.values()] == [
        *((rank, "172.16.0.2") for rank in (0, 1)),
        *((rank, "172.16.0.4") for rank in (0, 1)),
    ]


def test_mori_runs_with_the_services_own_options_and_is_set_beside_the_reference():
    fabric = described(site_of(), services=MORI, gpu_model="MI300X")
    wires = Wires(fabric, engine={("mori", "gpu01"): {"mori": FIGURES}})
    assert wires.prove()["tests"]["mori"]["detail"] == (
        "llm: dispatch 68.4 RDMA and 223.75 XGMI GB/s (MoRI publishes 52 and 171), "
        "combine 70.66 RDMA and 231.15 XGMI GB/s (MoRI publishes 67 and 219)"
    )
    job = wires.rounds["mori"][0]["gpu02"]
    assert {"--device=/dev/infiniband", "--ulimit=memlock=-1", "--device=/dev/kfd"} <= set(job["options"])
    assert job["request"]["env"]["MORI_RDMA_DEVICES"].startswith("mlx5_0,mlx5_1,")
    assert "hunter2" not in str(fabric)
    assert messages(Wires(fabric).prove()) == ["gpu01: MoRI's test printed no results; check rackrail_mori_test"]


def error(kind, time, text):
    return {"status": 1, "error": {"kind": kind, "time": time, "text": text}}


@pytest.mark.parametrize(
    ("test", "measured", "status", "start"),
    [
        ("verbs", {"said": [{"library": False}]}, "fail", "gpu02: the engine has no libibverbs"),
        (
            "verbs",
            {"said": [{"library": True, "memlock": 8, "faults": {"mlx5_0": ["find", ""]}}]},
            "fail",
            "gpu02 eth2 (mlx5_0): is not among the engine's RDMA devices; give the engine the library",
        ),
        ("all_reduce", {"transports": ["Socket"]}, "fail", "gpu02: NCCL falls back to TCP for llm"),
        ("all_reduce", {"transports": []}, "warn", "gpu02: NCCL does not say"),
        ("all_reduce", {"direct": False}, "warn", "gpu02: NCCL copies through host memory"),
        ("all_reduce", {"said": [{"wrong": 3}] * 8}, "fail", "gpu02: the all-reduce of llm gives a wrong sum"),
        ("all_reduce", {"said": []}, "fail", "gpu02: the all-reduce of llm gives a wrong sum"),
        ("all_reduce", {"status": None}, "fail", "gpu02: all_reduce for llm has not ended after 900 s"),
        (
            "all_reduce",
            {"test": "absent"},
            "skipped",
            "gpu02: all_reduce was not tested for llm, since the engine is not",
        ),
    ],
)
def test_what_goes_wrong_inside_the_engine(test, measured, status, start):
    report = Wires(described(site_of(rails=1)), engine={(test, "gpu02"): measured}).prove()
    (message,) = messages(report)
    assert (statuses(report)[test], message[: len(start)]) == (status, start)


def test_the_node_whose_error_is_the_cause_is_named():
    errors = {("all_reduce", "gpu01"): error(1, 5, "Connection closed"), ("all_reduce", "gpu02"): error(0, 6, "no HIP")}
    (message,) = messages(Wires(described(site_of()), engine=errors).prove())
    assert message.startswith("gpu02: all_reduce fails in the engine of llm: no HIP;")


def test_tcp_that_was_asked_for_is_no_fault():
    fabric = described(site_of(), services={"llm": service(env={"NCCL_IB_DISABLE": 1})})
    report = Wires(fabric, engine={("all_reduce", "gpu01"): {"transports": ["Socket"]}}).prove()
    assert (report["findings"], statuses(report)["all_reduce"]) == ([], "pass")


def test_ib_write_bw_works_in_the_memory_of_the_nics_own_gpu():
    wires = Wires(described(site_of(), roce_qos=True))
    wires.prove()
    job = wires.rounds["bandwidth"][0]["gpu01"]
    argv = bandwidth.command(job, job["clients"][5], 7, dmabuf=True)
    assert argv[:2] == ["/opt/rackrail/perftest/2465f54898d6-rocm/ib_write_bw", "--ib-dev=mlx5_5"]
    assert argv[-5:] == ["--gid-index=7", "--tclass=104", "--sl=3", "--use_rocm=5", "--use_rocm_dmabuf"]


def test_host_memory_on_a_node_with_gpus_is_no_full_pass():
    site = site_of()
    site.facts["gpu02"]["perftest"]["runtimes"] = []
    assert messages(Wires(described(site)).prove())[0].startswith("gpu02: was measured from host memory")
    slow = Wires(described(site), gbps={("gpu02", 3): 303}).prove()
    assert (statuses(slow)["bandwidth"], "under the floor" in messages(slow)[0]) == ("warn", True)


@pytest.mark.parametrize(
    ("said", "advice"),
    [("Failed to init memory", "a kernel with dma-buf and P2P DMA"), ("Couldn't initialize ROCm device", "`dmesg`")],
)
def test_a_gpu_that_perftest_cannot_use_is_not_laid_to_the_switch(said, advice):
    (message,) = messages(Wires(described(site_of(4)), errors={("gpu02", 3): said}).prove())
    assert message.startswith("gpu02 eth5 (mlx5_3): ")
    assert message.endswith(advice)
    assert "switch" not in message


@pytest.mark.parametrize(
    ("name", "gbps"),
    [("client-391g", 391.14), ("client-cross-socket", 302.59), ("all-sizes-bidir", 697.97)],
)
def test_perftests_real_tables(samples, name, gbps):
    text = (samples / f"tools/ib_write_bw.rocm-{name}.txt").read_text()
    assert (logs.average_gbps(text), logs.perftest_error(text)) == (gbps, None)
    assert logs.average_gbps(text.replace("Gb/sec", "MiB/sec")) is None


def test_moris_real_tables(samples):
    assert logs.mori_averages((samples / "tools/mori-internode-bench.txt").read_text()) == {
        "dispatch": FIGURES["dispatch"] | {"latency_us": 1714.7},
        "combine": FIGURES["combine"] | {"latency_us": 1659.39},
    }
    assert logs.mori_averages((samples / "tools/mori-intranode-bench.txt").read_text()) == {}


@pytest.mark.parametrize(
    ("lines", "found"),
    [
        (["Using network IB", "Channel 00/0 : 3[3] -> 8[0] [send] via NET/IB/0(1)/GDRDMA"], (["IB"], True)),
        (["Channel 01/0 : 0[0] -> 1[0] [receive] via NET/AWS Libfabric/2"], (["AWS Libfabric"], False)),
        (["NET/IB : No device found.", "Channel 00/0 : 0[0] -> 1[0] [send] via NET/Socket/0"], (["Socket"], False)),
        (["Using network Socket"], (["Socket"], None)),
        (["Channel 00/0 : 0[0] -> 1[1] via P2P/IPC"], ([], None)),
    ],
)
def test_nccls_transport(lines, found):
    assert logs.nccl_transports("".join(f"gpu01:1:2 [0] NCCL INFO {line}\n" for line in lines)) == found


def test_the_matrix_and_the_junit_file_show_the_same_fault(capsys):
    fabric = described(site_of(3, rails=2), services={})
    report = Wires(fabric, gbps={("gpu02", 1): 190}, errors={("gpu03", 0): "bad \x1b[0m<wire>"}).prove()
    render_fabric.report(report)
    assert capsys.readouterr().out.splitlines()[1:5] == [
        "Gb/s   rail 0    rail 1",
        "gpu01     391       391",
        "gpu02     391  FAIL 190",
        "gpu03    FAIL       391",
    ]
    root = ElementTree.fromstring(junit_xml({"format": 1, "ok": False, "hosts": {}, "fabric": report}))
    failed = {case.get("classname"): case[0].text for case in root.iter("testcase") if case[0].tag == "failure"}
    assert (list(failed), root.get("tests"), root.get("failures")) == (["gpu02", "gpu03"], "24", "2")
    assert "<wire>" in failed["gpu03"]
