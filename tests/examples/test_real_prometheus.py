"""A real Prometheus on the lab."""

import json
import re
import shlex
import time
import urllib.parse

import gateways
import pytest
from labs import FRESH, RUINED, USED
from nodes import molecule
from running import eventually, rackrail, rackrail_json

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint, Unproven
from ansible_collections.rackrail.vllm.plugins.plugin_utils.components.monitoring.dashboards import (
    alert_rules,
    dashboard,
)

MONITORING = {"host": "node1", "image": "prometheus:1"}
FETCH = """
import sys
from urllib.request import ProxyHandler, build_opener
print(build_opener(ProxyHandler({})).open(sys.argv[1]).read().decode())
"""
PANELS = [target["expr"] for panel in dashboard()["panels"] for target in panel["targets"]]
# The conditions of the lab. Prometheus remembers, so a test cannot undo what it did.
NEW = "Prometheus has just begun to scrape smol"
SCRAPING_SMOL = "Prometheus scrapes smol, and may have other settings and alerts"
SCRAPING_RAY = "Prometheus scrapes two replicas on Ray"


@pytest.fixture
def lab(labs):
    """Each test names a fixture that starts it, or finds it fit."""
    return labs.lab


def set_up(labs):
    labs.lend_without_services(FRESH, USED, leaves=RUINED)
    molecule("test", "monitoring")


@pytest.fixture
def new_prometheus(labs):
    labs.lend(NEW, leaves=NEW, build=lambda: set_up(labs))


@pytest.fixture
def prometheus_scraping_smol(labs):
    labs.lend(NEW, SCRAPING_SMOL, leaves=SCRAPING_SMOL, build=lambda: set_up(labs))


@pytest.fixture
def prometheus_to_take_away(labs):
    labs.lend(NEW, SCRAPING_SMOL, SCRAPING_RAY, leaves=RUINED, build=lambda: set_up(labs))


@pytest.fixture
def query(lab):
    def ask(expression):
        url = f"http://127.0.0.1:9090/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        return json.loads(lab.sh("node1", shlex.join(["python3", "-c", FETCH, url])))["data"]["result"]

    return ask


def firing(query):
    found = (series["metric"] for series in query('ALERTS{alertstate="firing"}'))
    return {(alert["alertname"], alert.get("host") or alert["service"]) for alert in found}


@pytest.mark.usefixtures("new_prometheus")
def test_every_engine_metric_of_the_dashboard_and_the_alerts_exists(lab, query):
    expressions = [*PANELS, *(rule["expr"] for rule in alert_rules()["groups"][0]["rules"])]
    used = set(re.findall(r"vllm:\w+|rackrail_(?:replica|node)_\w+", " ".join(expressions)))
    assert len(used) > 10
    assert used - {series["metric"]["__name__"] for series in query('count by (__name__) ({job=~".+"})')} == set()
    results = [query(panel.replace("$service", "smol").replace("$__rate_interval", "1m")) for panel in PANELS]
    assert sum(map(bool, results)) >= 3
    api = gateways.endpoint(lab, "default", "node2")
    made = api.json("/v1/completions", {"model": "smol", "prompt": "One", "max_tokens": 3})["usage"][
        "completion_tokens"
    ]
    (series,) = eventually(lambda: query('rackrail_gateway_completion_tokens_total{key="default",model="smol"}'), 60, 2)
    assert int(series["value"][1]) == made
    with pytest.raises(Unproven):
        Endpoint(api.address, 9472, timeout=5).request("/metrics")
    assert firing(query) == set()


@pytest.mark.usefixtures("prometheus_scraping_smol")
def test_the_exporter_answers_an_outsider_only_once_it_is_named(lab, tmp_path):
    exporter = Endpoint(lab.addresses["node1"], 9470, timeout=5)
    with pytest.raises(Unproven):
        exporter.request("/metrics")
    options = lab.options({"rackrail_monitoring": {**MONITORING, "scrapers": [lab.controller_address()]}})
    rackrail_json("deploy", *options)
    rackrail("export", *options, "--format=monitoring", "-o", tmp_path)
    targets = json.loads((tmp_path / "targets.json").read_text())
    assert [target["labels"]["job"] for target in targets] == ["rackrail-node", "rackrail-node", "rackrail-engine"]
    for target in targets:
        address, port = target["targets"][0].split(":")
        assert "# TYPE" in Endpoint(address, int(port)).request(target["labels"]["__metrics_path__"])[1]
    assert exporter.request("/metrics/engine/smol/../../v1/completions")[0] == 404


@pytest.mark.usefixtures("prometheus_scraping_smol")
def test_alerts_fire_while_a_node_is_down_and_end_when_it_is_back(lab, query):
    # A crashed node boots again within seconds, so it is kept off the network as a dead one would be.
    lab.sh("node1", "ip route add blackhole 192.168.50.3/32")
    rackrail("lab", "crash", "node2")
    began, down = time.monotonic(), {("RackrailNodeDown", "node2"), ("RackrailServiceDown", "smol")}
    eventually(lambda: down <= firing(query), 240, 5)
    print(f"The alerts fired after {time.monotonic() - began:.0f} s.")
    lab.sh("node1", "ip route del blackhole 192.168.50.3/32")
    eventually(lambda: firing(query) == {("RackrailReplicaRestarted", "smol")}, 400, 5)


def as_scraped(host, replica, state):
    """An hour of one node with one replica. It is off from the tenth minute if its state ends so."""
    is_drained, is_off = state.startswith("drained"), state.endswith("off")
    serves = int(not is_drained and state != "crashed")
    node, own = f'host="{host}"', f'host="{host}",service="llm",replica="{replica}"'

    def series(value):
        return f"{value}x10 stale" if is_off else f"{value}x60"

    answers = "1x10 0x50" if is_off else "1x60"
    # No target names the engine of a surge replica.
    engine = {} if state == "surge" else {f'up{{job="rackrail-engine",{own}}}': answers if serves else "0x60"}
    return {
        **engine,
        f'up{{job="rackrail-node",{node}}}': answers,
        f'up{{job="rackrail-gateway",{node}}}': answers,
        f"rackrail_node_maintenance{{{node}}}": series(int(is_drained)),
        f"rackrail_node_unfit{{{node}}}": series(int(state == "drained by itself")),
        f"rackrail_replica_serving{{{own}}}": series(serves),
        f"rackrail_replica_drained{{{own}}}": series(int(is_drained)),
        f"rackrail_rdma_port_active{{{node}}}": series(int(not is_drained)),
    }


def rule_tests():
    """For `promtool test rules`: the states of two nodes, and the alerts that fire."""
    for first, second, alerts, *drained_by_peers in (
        # It was drained while it was off. A peer that has been away may still think so after it was resumed.
        ("off", "serving", "", 1, 1),
        ("off", "serving", "GatewayDown NodeDown", 1, 0),
        ("drained", "serving", ""),
        ("drained, off", "serving", ""),
        ("drained by itself", "serving", "NodeUnfit"),
        ("drained", "drained, off", ""),
        ("drained, off", "crashed", "ReplicaNotServing ServiceDown"),
        ("crashed", "surge", "ReplicaNotServing"),
        ("drained", "off", "GatewayDown NodeDown ServiceDown"),
    ):
        series = as_scraped("a", "llm", first) | as_scraped("b", "llm.r2", second)
        for peer, said in zip("bc", drained_by_peers, strict=False):
            series[f'rackrail_peer_drained{{host="{peer}",peer="a"}}'] = f"{said}x60"
        samples = [{"labels": f'{{alertname="Rackrail{name}"}}', "value": 1} for name in alerts.split()]
        question = {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "55m"}
        yield {
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [{**question, "exp_samples": samples}],
            "interval": "1m",
        }


@pytest.mark.usefixtures("prometheus_scraping_smol")
def test_a_planned_drain_fires_no_alert_and_hides_no_other(lab):
    (lab.shared / "alerts.yml").write_text(json.dumps(alert_rules()))
    (lab.shared / "rule-tests.yml").write_text(json.dumps({"rule_files": ["alerts.yml"], "tests": [*rule_tests()]}))
    promtool = "docker run --rm --network=none --volume=/mnt/shared:/given:ro --entrypoint=promtool prometheus:1"
    assert "SUCCESS" in lab.sh("node1", f"{promtool} test rules /given/rule-tests.yml")


@pytest.mark.usefixtures("prometheus_scraping_smol")
def test_its_ray_is_scraped_too(lab, labs, query):
    labs.condition = SCRAPING_RAY
    engine = {**lab.smol, "engine": lab.variables["lab_engine_venv"], "layout": None}
    lab.site(rackrail_monitoring=MONITORING, rackrail_services={"smol": {**engine, "replicas": 2, "executor": "ray"}})

    def jobs():
        return {series["metric"]["job"]: series["value"][1] for series in query("sum by (job) (up)")}

    wanted = {"rackrail-node": "2", "rackrail-engine": "2", "rackrail-ray": "2"}
    eventually(lambda: jobs() == wanted, 120, 5)


@pytest.mark.usefixtures("prometheus_to_take_away")
def test_taking_it_away_leaves_its_data(lab):
    lab.rackrail("remove")
    rackrail_json("deploy", *lab.options({"rackrail_monitoring": False, "rackrail_services": {}}))
    assert not {9090, 9470} & (lab.listening("node1") | lab.listening("node2"))
    lab.sh("node1", "test -d /var/lib/rackrail/prometheus/wal")
