"""The gateway as an operator changes it, under steady clients. The engines are the paced stand-in."""

import csv
import dataclasses
import http.client
import json
import shutil
import socket

import gateways
import pytest
import standin
import yaml
from certificates import write_pair
from load import none_lost
from nodes import NODES, changes_in
from running import eventually, rackrail, rackrail_json, run

pytestmark = pytest.mark.slow
ORIGIN = "https://app.example.com"
KEYS = {"steady": {}, "leaver": {"models": ["llm"]}}


def described(lab, gateway=(), spare_key=False, **llm):
    services = {
        "llm": standin.service(lab, **{"proof": False, "cors_origins": [ORIGIN], **llm}),
        "spare": standin.service(lab, proof=False, replicas=1, hosts="node2", port=8001, api_key=spare_key),
    }
    given = {"hosts": list(NODES), "keys": KEYS, "aliases": {"chat": ["llm", "spare"]}, "cors_origins": [ORIGIN]}
    return {"rackrail_services": services, "rackrail_waive": ["all_reduce"], "rackrail_gateway": given | dict(gateway)}


@pytest.fixture(scope="module")
def installed(lab):
    standin.install(lab)
    assert "gateway.cfg" in lab.site("--check", "--diff", **described(lab))


@pytest.fixture(autouse=True)
def _serving(lab, installed):
    lab.site(**described(lab))


def streams(*endpoints, model="chat"):
    def ask(number):
        body = {"model": model, "prompt": "four", "stream": True, "max_tokens": 10, "pace": 0.1}
        status, text = endpoints[number % len(endpoints)].request("/v1/completions", body)
        return (status, text.count("data: ")) == (200, 11) or f"{status}: {text[-200:]}"

    return ask


def both_hosts(lab):
    return streams(*(gateways.endpoint(lab, "steady", node) for node in NODES))


def requests_of(usage, key="steady"):
    return sum(row["requests"] for row in usage["usage"] if row["key"] == key)


def test_a_rerun_changes_nothing_a_new_clone_gets_the_keys_and_no_secret_shows(lab):
    keys, own = {name: lab.key(f"gateway@{name}") for name in KEYS}, lab.key("llm")
    shutil.rmtree(lab.inventory.parent / "credentials")
    assert changes_in(lab.site("--check", **described(lab))) == [0, 0]
    assert changes_in(lab.site(**described(lab))) == [0, 0]
    status = rackrail_json("status", *lab.options(described(lab)))["gateway"]
    assert (status["url"], status["healthy"]) == (f"http://{lab.addresses['node1']}:4000/v1", True)
    assert {name: run("cat", file).stdout.strip() for name, file in status["key_files"].items()} == keys

    shown = lab.site(
        "-vvv", "--diff", "--tags=gateway", **described(lab, {"keys": KEYS | {"given": {"key": "hunter2"}}})
    )
    assert gateways.endpoint(lab, "given").status("/v1/models") == 200
    readable = "setpriv --reuid=65534 --clear-groups --regid=65534 grep -rs '' /etc/rackrail /var/lib/rackrail* || true"
    shown += lab.sh("node1", f"ps axww; journalctl --all; cat /var/log/rackrail-gateway/*; {readable}")
    assert [secret for secret in ("hunter2", own, *keys.values()) if secret in shown] == []
    assert set(lab.sh("node1", "ps -o user:20= -p $(pgrep -d, -f 'IB /etc/rackrail/gateway/rela[y]')").split()) == {
        "rackrail-gateway"
    }


def answer(lab, port, method, target, **headers):
    lines = [
        f"{method} {target} HTTP/1.1",
        "Host: a",
        *(f"{name.replace('_', '-')}: {text}" for name, text in headers.items()),
    ]
    with socket.create_connection((lab.addresses["node1"], port), 10) as connection:
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        reply = http.client.HTTPResponse(connection, method=method)
        reply.begin()
        return reply


@pytest.mark.parametrize("port", [8000, gateways.PORT])
def test_only_health_and_a_named_origins_preflight_need_no_key(lab, port):
    assert [answer(lab, port, method, "/health").status for method in ("GET", "HEAD", "POST")] == [200, 200, 401]
    targets = ["/metrics", "//metrics", "http://a/metrics", "/health/../metrics", "/health/", "/v1/models", "/%68ealth"]
    hidden = {"connection": "x-rackrail-client", "x_rackrail_client": "", "x_rackrail_service": "llm"}
    assert {answer(lab, port, "GET", target, **hidden).status for target in targets} == {401}

    asked = {"access_control_request_method": "POST", "access_control_request_headers": "authorization, x-a"}
    named, other = (
        answer(lab, port, "OPTIONS", "/v1/completions", origin=one, **asked) for one in (ORIGIN, f"{ORIGIN}.net")
    )
    allowed = [named.getheader(f"access-control-allow-{name}") for name in ("origin", "headers")]
    assert (named.status, allowed) == (204, [ORIGIN, "authorization, x-a"])
    assert (other.status, other.getheader("access-control-allow-origin")) == (401, None)
    for key, status in ((lab.key("llm" if port == 8000 else "gateway@steady"), 200), ("wrong", 401)):
        reply = answer(lab, port, "GET", "/v1/models/llm", origin=ORIGIN, x_api_key=key)
        assert (reply.status, reply.getheader("access-control-allow-origin")) == (status, ORIGIN)

    api = standin.door(lab) if port == 8000 else gateways.endpoint(lab, "steady")
    made = [api.json("/v1/responses", {"model": "llm", "input": f"Number {number}"}) for number in range(12)]
    assert len({response["address"] for response in made}) == 2
    for response in made:
        assert api.json(f"/v1/responses/{response['id']}") == response
        continued = api.json("/v1/responses", {"model": "llm", "input": "More", "previous_response_id": response["id"]})
        assert continued["address"] == response["address"]


def test_keys_aliases_and_the_doors_behind_it_change_with_no_request_lost(lab, tmp_path):
    leaver, options = gateways.endpoint(lab, "leaver"), lab.options(described(lab))
    before = rackrail_json("usage", *options)
    steady = [gateways.endpoint(lab, "steady", node) for node in NODES]
    with none_lost(streams(*steady), 2) as by_alias:
        # These have nothing to fall back on.
        with (
            none_lost(streams(*steady, model="llm"), 2) as of_llm,
            none_lost(streams(*steady, model="spare"), 1) as of_spare,
        ):
            changed = {"keys": {"steady": {"requests_at_once": 5}}, "aliases": {"chat": {"llm": 9, "spare": 1}}}
            lab.site("--tags=gateway", **described(lab, changed))
            assert leaver.status("/v1/models") == 401
            lab.site(**described(lab, spare_key=True, tls="auto", door_hosts="node2"))
            assert (leaver.status("/v1/models"), gateways.endpoint(lab, "leaver").status("/v1/models")) == (401, 200)
            lab.site(**described(lab, port=8002, api_key="another-key", tls=write_pair(tmp_path), args={"seed": 2}))
        lab.rackrail("stop", *options[2:], "llm")
        assert steady[0].request("/v1/completions", {"model": "llm"})[0] == 503
    outcomes = by_alias + of_llm + of_spare
    after = rackrail_json("usage", *options)
    assert requests_of(after) - requests_of(before) == len(outcomes)
    assert {row["model"] for row in after["usage"]} >= {"llm", "spare"}
    rows = list(csv.DictReader(rackrail("usage", *options, "--csv").stdout.splitlines()))
    assert rows == [{name: str(value) for name, value in row.items()} for row in after["usage"]]
    lab.rackrail("stop", *options[2:], "spare")
    eventually(lambda: gateways.endpoint(lab, None).status("/health") == 503)


def test_a_host_that_was_down_is_named_and_comes_back_with_its_usage(lab):
    options = lab.options(described(lab))
    assert both_hosts(lab)(1) is True
    before = rackrail_json("usage", *options)
    lab.sh("node2", "sync")
    rackrail("lab", "crash", "node2")
    eventually(lambda: gateways.endpoint(lab, None, "node2").status("/health") == 200, 120, 1)
    assert rackrail_json("usage", *options) == before

    revoked = described(lab, {"keys": {"steady": {}}})
    leaver = gateways.endpoint(lab, "leaver")
    assert "this run leaves out node2" in lab.site("--tags=gateway", "--limit=node1", status=2, **revoked)
    assert leaver.status("/v1/models") == 401
    assert (
        "on node2 it has old settings" in rackrail_json("status", *lab.options(revoked), status=1)["gateway"]["detail"]
    )
    lab.site(**revoked)
    assert dataclasses.replace(leaver, address=lab.addresses["node2"]).status("/v1/models") == 401


def test_its_only_host_is_not_drained_unasked(lab):
    alone = described(lab, {"hosts": "node1"})
    lab.site("--tags=gateway", **alone)
    assert "the gateway has no other host" in rackrail("drain", *lab.options(alone), "node1", status=1).stderr


def test_it_runs_on_a_host_that_is_no_node_moves_with_its_keys_and_goes(lab, tmp_path):
    lab.remove_services()
    nodes = yaml.safe_load(lab.inventory.read_text())["gpu_nodes"]
    groups = {
        "gpu_nodes": {"hosts": {"node1": nodes["hosts"]["node1"]}},
        "edge": {"hosts": {"node2": nodes["hosts"]["node2"]}},
    }
    variables = nodes["vars"] | {"rackrail_services": {"llm": standin.service(lab, replicas=1, proof=False)}}

    def verb(name, *more, status=0, node2=(), **gateway):
        groups["edge"]["vars"] = dict(node2)
        given = {"rackrail_gateway": gateway and {"keys": KEYS, **gateway}} if gateway else {"rackrail_gateway": False}
        lab.inventory.write_text(yaml.safe_dump({"all": {"children": groups, "vars": variables | given}}))
        return json.loads(lab.rackrail(name, "--json", *more, status=status).stdout)

    original = lab.inventory.read_text()
    try:
        verb("deploy", hosts="edge", tls="auto")
        assert set(verb("deploy", hosts="edge", tls="auto")["changed"].values()) == {0}
        status = verb("status", hosts="edge", tls="auto")["gateway"]
        curl = [
            "curl",
            "--fail",
            "--noproxy",
            "*",
            "--cacert",
            status["certificate_file"],
            "-H",
            "@-",
            f"{status['url']}/completions",
        ]
        key, before = lab.key("gateway@steady"), requests_of(verb("usage", hosts="edge"))
        assert "France" in run(*curl, "-d", '{"model": "llm"}', stdin=f"x-api-key: {key}").stdout

        away = {"hosts": "edge", "tls": "auto", "node2": {"ansible_port": 1}}
        assert list(verb("usage", status=1, **away)["missing"]) == ["node2"]
        assert "on node2 it cannot be asked" in verb("status", status=1, **away)["gateway"]["detail"]
        assert "node2 cannot be reached" in verb("deploy", status=1, **away)["error"]

        verb("deploy", hosts="node1")
        assert (gateways.PORT in lab.listening("node2"), lab.key("gateway@steady")) == (False, key)
        assert streams(gateways.endpoint(lab, "steady"), model="llm")(0) is True
        verb("deploy")
        assert (gateways.PORT in lab.listening("node1"), lab.key("gateway@steady")) == (False, key)
        assert requests_of(verb("usage")) == before + 2
        assert set(verb("deploy")["changed"].values()) == {0}
    finally:
        lab.inventory.write_text(original)
