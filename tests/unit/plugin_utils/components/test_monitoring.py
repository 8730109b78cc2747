import json
import threading

import pytest
from clusters import Site, cluster_of, offline, refused, service, todo_of
from standins import sysfs

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint, Unproven
from ansible_collections.rackrail.vllm.plugins.module_utils.monitoring import exporter, files
from ansible_collections.rackrail.vllm.plugins.plugin_utils.components.monitoring.settings import Monitoring
from ansible_collections.rackrail.vllm.plugins.plugin_utils.components.monitoring.targets import targets_of
from ansible_collections.rackrail.vllm.plugins.plugin_utils.exports.formats import Request, export
from ansible_collections.rackrail.vllm.plugins.plugin_utils.topology.build import build_topology

MONITORING = {"host": "gpu02"}


def work_of(plan, host):
    return plan["work"]["hosts"][host]["monitoring"]


@pytest.fixture
def site():
    site = Site()
    plan = site.deploy(monitoring=MONITORING)
    for host, facts in site.facts.items():
        facts["monitoring"] = files.state_of(work_of(plan, host))
        facts["network"]["listening_ports"] += [9470, 9471]
    return site


def test_every_part_of_every_service_is_a_target_behind_its_nodes_exporter():
    services = {"a": service(replicas=2, gpus_per_node=2), "b": service(port=8001, gpus_per_node=2, executor="ray")}
    plan = Site().plan(services=services, monitoring=MONITORING)
    targets = work_of(plan, "gpu02")["prometheus"]["targets"]
    jobs = [target["labels"]["job"].removeprefix("rackrail-") for target in targets]
    assert {job: jobs.count(job) for job in jobs} == {"node": 2, "gpu": 2, "engine": 3, "ray": 2}
    for labels in (target["labels"] for target in targets if target["labels"]["job"] != "rackrail-node"):
        assert labels["__metrics_path__"] in work_of(plan, labels["host"])["exporter"]["routes"]
    ray = plan["services"]["b"]["replicas"][0]["nodes"][0]["ray_argv"]
    port = work_of(plan, "gpu01")["exporter"]["routes"]["/metrics/ray/b"][0].partition(":")[2]
    assert f"--metrics-export-port={port}" in " ".join(ray).replace("port ", "port=")


def test_it_has_work_only_where_something_differs(site):
    assert todo_of(site.plan(monitoring=MONITORING)) == {}
    assert todo_of(site.plan(monitoring={**MONITORING, "retention_days": 3})) == {"gpu02": ["monitoring"]}
    assert todo_of(site.plan(monitoring={**MONITORING, "retention_days": 3}, limit=["gpu02"])) == {}
    site.facts["gpu01"]["monitoring"][files.EXPORTER]["runs"] = False
    assert todo_of(site.plan(monitoring=MONITORING)) == {"gpu01": ["monitoring"]}


def test_it_leaves_only_when_told_to(site):
    assert (todo_of(plan := site.plan()), "removes it" in plan["notices"][0]) == ({}, True)
    assert not any(work_of(site.plan(monitoring=False), "gpu02").values())


def test_a_site_with_its_own_prometheus_gets_exporters_and_a_file():
    monitoring = {"scrapers": "10.0.0.9", "gpu_exporter": False}
    plan = Site().plan(monitoring=monitoring)
    assert (work_of(plan, "gpu01")["images"], work_of(plan, "gpu01")["exporter"]["allowed"][0]) == ([], "10.0.0.9/32")
    written, _ = export(cluster_of(monitoring=monitoring), {}, Request(format="monitoring"))
    assert json.loads(written["targets.json"])[0]["targets"] == ["gpu01.example.com:9470"]


@pytest.mark.parametrize(
    ("monitoring", "words"),
    [
        (True, "nothing would read"),
        ({"host": "gpu2"}, "Did you mean gpu02"),
        ({"host": "gpu01", "alertmanagers": "10.0.0.9"}, "http://10.0.0.9:9093"),
        ({"scrapers": "prometheus"}, "not an IPv4 address"),
    ],
)
def test_a_mistake_is_named(monitoring, words):
    assert words in refused(offline, monitoring=monitoring)


def test_a_port_that_is_taken_is_refused():
    assert "port 8000 of gpu01 is taken" in refused(Site().plan, monitoring={"host": "gpu01", "port": 8000})


@pytest.fixture
def serve(tmp_path):
    servers = []

    def start(**settings):
        settings = {"port": 0, "allowed": ["127.0.0.1"], "devices": [], "routes": {}, **settings}
        servers.append(server := exporter.server_for(settings, tmp_path, "127.0.0.1"))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        return Endpoint("127.0.0.1", server.server_port, timeout=5)

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_the_exporter_reports_ports_and_does_not_believe_a_dead_supervisor(tmp_path, serve):
    port = tmp_path / "sys/class/infiniband/mlx5_0/ports/1"
    sysfs.write(port, {"state": "4: ACTIVE", "counters/port_xmit_data": 10, "hw_counters/out_of_sequence": 3})
    spec = {"address": "127.0.0.1", "watch_port": 1, "group": {"service": "llm"}}
    state = {"phase": "serving", "release": 2, "starts": 3}
    records = {"current/release.json": json.dumps({"spec": spec}), "supervisor.json": json.dumps(state)}
    sysfs.write(tmp_path / "var/lib/rackrail/services/llm.decode.r2", records)
    (wants := tmp_path / "etc/systemd/system/multi-user.target.wants").mkdir(parents=True)
    (wants / "rackrail-engine@llm.decode.r2.service").symlink_to("unit")
    assert {
        'rackrail_rdma_port_active{device="mlx5_0"} 1',
        'rackrail_rdma_port_active{device="mlx5_1"} 0',
        'rackrail_rdma_sent_bytes_total{device="mlx5_0"} 40',
        'rackrail_rdma_counter_total{device="mlx5_0",counter="out_of_sequence"} 3',
        'rackrail_replica_serving{service="llm",pool="decode",replica="llm.decode.r2"} 0',
        'rackrail_replica_restarts_total{service="llm",pool="decode",replica="llm.decode.r2"} 2',
    } <= set(serve(devices=["mlx5_0", "mlx5_1"]).request("/metrics")[1].splitlines())


def test_the_exporter_reports_findings_and_the_peers_that_are_drained(tmp_path, serve):
    finding = {"check": "ecc", "device": "0000:15:00.0", "is_fatal": True}
    entries = {host: {"drained": host != "a", "has_left": host == "c"} for host in "abc"}
    sysfs.write(tmp_path, {"run/rackrail/hardware.json": json.dumps({"found": [finding, finding]})})
    sysfs.write(tmp_path, {"var/lib/rackrail/roster/roster.json": json.dumps({"entries": entries})})
    assert [line for line in serve().request("/metrics")[1].splitlines() if not line.startswith("#")] == [
        "rackrail_node_maintenance{} 0",
        "rackrail_node_unfit{} 0",
        "rackrail_node_behind{} 0",
        'rackrail_peer_drained{peer="a"} 0',
        'rackrail_peer_drained{peer="b"} 1',
        'rackrail_hardware_finding{check="ecc",device="0000:15:00.0",fatal="true"} 1',
    ]


def test_the_exporter_passes_on_only_its_routes_and_only_to_those_allowed(serve):
    source = serve()
    relay = serve(routes={"/metrics/a": ["127.0.0.1:1", f"127.0.0.1:{source.port}"], "/metrics/b": ["127.0.0.1:1"]})
    assert relay.request("/metrics/a") == source.request("/metrics")
    assert [relay.request(path)[0] for path in ("/metrics/b", "/metrics/a/../../v1/models")] == [503, 404]
    with pytest.raises(Unproven):
        serve(allowed=["10.0.0.0/8"]).request("/metrics")


def test_under_hybrid_balancing_every_nodes_api_server_is_scraped():
    services = offline(services={"llm": service(layout={"data": 16})})["services"]
    topology = build_topology(cluster_of(services={"llm": service(layout={"data": 16})}), {})

    def engines():
        targets = targets_of(services, topology, Monitoring())
        return {target.host: target.sources for target in targets if target.kind == "engine"}

    assert list(engines()) == ["gpu01"]
    for node in services["llm"]["replicas"][0]["nodes"]:
        node["argv"].append("--data-parallel-hybrid-lb")
    assert engines() == {"gpu01": ["192.168.50.2:20000"], "gpu02": ["192.168.50.3:20000"]}


def test_a_repair_moves_the_engines_target_while_its_old_node_is_still_down():
    site = Site(("gpu01", "gpu02", "gpu03"))
    llm = service(replicas=1, hosts="gpu02,gpu03", layout={"tensor": 8})
    settings = {"services": {"llm": llm}, "monitoring": {"host": "gpu01"}}
    site.deploy(**settings)
    plan = site.plan(down=["gpu02"], purpose="repair", focus=["gpu02"], **settings)
    labels = [target["labels"] for target in work_of(plan, "gpu01")["prometheus"]["targets"]]
    assert [one["host"] for one in labels if one["job"] == "rackrail-engine"] == ["gpu03"]
