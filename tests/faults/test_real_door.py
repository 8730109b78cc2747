"""The front door of a real engine, from the controller, which is no member of the cluster."""

import contextlib
import dataclasses
import http.client
import json
import re
import socket
from pathlib import Path

import pytest
from certificates import write_pair
from clients import answers, door, gpt2
from nodes import Deployment
from running import run

from ansible_collections.rackrail.vllm.plugins.module_utils.relay.routes import POST_PATHS

ROUTES = "journalctl -u rackrail-engine@llm | grep -o 'Route: .*'"
REQUESTS = "journalctl --sync; journalctl -u rackrail-engine@llm | grep -o '\"[A-Z]* /.* HTTP' | sort -u"


def described(lab, **keys):
    # Development mode adds the routes that sleep, reset caches and call workers.
    # With no hang_timeout the supervisor sends no requests, so all those in the engine's log are the test's.
    llm = gpt2(lab, hosts="node1", hang_timeout=0, **keys)
    llm["env"]["VLLM_SERVER_DEV_MODE"] = 1
    return {"rackrail_services": {"llm": llm}}


def deploy(lab, **keys):
    """Returns the options that give another command the same settings."""
    lab.site(**described(lab, **keys))
    return lab.options(described(lab, **keys))[2:]


@pytest.fixture(scope="module")
def deployment(lab):
    return Deployment(lab, described(lab))


@pytest.fixture
def plain_door(deployment):
    """With one generated key, and no TLS."""
    deployment.ensure()


def spellings(path):
    encoded = "/" + "".join(f"%{byte:02x}" for byte in path[1:].encode())
    return [
        *(path, f"{path}/", f"/{path}", f"/.{path}", path.upper(), encoded, f"{path};a", f"{path}?a=/v1/models"),
        *(f"/v1/models/../..{path}", f"/v1/completions/..%2f..{path}", f"http://localhost{path}", f"{path}#/v1/models"),
    ]


def status_of(lab, method, target, key=None):
    header = f"Authorization: Bearer {key}\r\n" if key else ""
    request = f"{method} {target} HTTP/1.1\r\nHost: localhost\r\n{header}Content-Length: 2\r\n\r\n{{}}"
    with socket.create_connection((lab.addresses["node1"], 8000), timeout=10) as connection:
        connection.sendall(request.encode())
        return int(connection.recv(12).split()[1])


@pytest.mark.usefixtures("plain_door")
def test_no_route_of_the_engine_is_reached_without_the_key_and_only_inference_with_it(lab, note):
    routes = {re.sub(r"\{\w+\}", "x", path) for path in re.findall(r"Route: (\S+),", lab.sh("node1", ROUTES))}
    assert {"/invocations", "/sleep", "/v1/completions"} <= routes
    targets, before = [target for path in routes for target in spellings(path)], lab.sh("node1", REQUESTS)
    methods = ("GET", "POST", "PUT", "DELETE", "OPTIONS", "HEAD")
    passed = {
        (method, target) for method in methods for target in targets if status_of(lab, method, target) not in (400, 401)
    }
    # HAProxy answers that one itself.
    assert all(
        method in ("GET", "HEAD") and re.fullmatch(r"(http://localhost)?/health(\?.*)?", target)
        for method, target in passed
    )
    assert lab.sh("node1", REQUESTS) == before
    note(f"{len(routes)} routes, in {len(targets) * len(methods)} requests.")

    for target in targets:
        status_of(lab, "POST", target, lab.key("llm"))
    reached = set(lab.sh("node1", REQUESTS).splitlines()) - set(before.splitlines())
    assert reached
    inference = rf'"POST (http\S+localhost)?({"|".join(POST_PATHS)}|/v1/responses/x/cancel)[? ]'
    assert [line for line in reached if not re.match(inference, line)] == []
    assert lab.open_to_a_stranger("node1") == {22, 8000}


@pytest.mark.usefixtures("plain_door")
def test_keys_are_rotated_and_tls_is_turned_on_with_no_restart(lab, tmp_path):
    before, plain = lab.engine_pids("llm"), door(lab, "llm")
    deploy(lab, api_key=[True, "second-hunter2"], body_limit=1)
    second = dataclasses.replace(plain, key="second-hunter2")
    assert (answers(plain, "llm"), answers(second, "llm")) == (True, True)
    connection = http.client.HTTPConnection(plain.address, plain.port)
    with contextlib.closing(connection):
        connection.request("POST", "/v1/completions", None, {"x-api-key": plain.key, "Content-Length": 2**20 + 1})
        assert "The body is over 1 MiB" in json.load(connection.getresponse())["error"]["message"]

    tls = write_pair(tmp_path, plain.address)
    options = deploy(lab, api_key="second-hunter2", tls=tls)
    old, new = (
        dataclasses.replace(client, certificate=Path(tls["certificate"]).read_text()) for client in (plain, second)
    )
    assert [answers(client, "llm") for client in (second, old, new)] == [False, False, True]
    line = re.search(r"Try it: +(.*https://.*)", lab.rackrail("status", *options).stdout)[1]
    # A base model has no chat template, and it is the engine that says so.
    assert "chat template" in run("sh", "-c", line).stdout
    assert "chat template" in lab.rackrail("chat", *options, "Hello", status=1).stderr
    assert lab.engine_pids("llm") == before

    tls = write_pair(tmp_path, plain.address)
    llm = gpt2(lab, hosts="node1", api_key=["second-hunter2", "third-hunter2"], tls=tls)
    llm["env"]["VLLM_SERVER_DEV_MODE"] = 1
    output = lab.site("-vvv", "--diff", rackrail_services={"llm": llm})
    visible = lab.sh("node1", "ps axww; journalctl --all; grep -r '' /etc/systemd /etc/rackrail --exclude='*.pem'")
    for secret in ("hunter2", Path(tls["key"]).read_text().splitlines()[1]):
        assert secret not in output + visible
    assert lab.sh("node1", "stat -c %a /etc/rackrail/front-door/llm.pem") == "600\n"
