"""The gateway's relay as a host runs it, on loopback, with two workers."""

import contextlib
import http.client
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from clusters import Site, service
from running import eventually
from standins.balancer import Balancer

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Form
from ansible_collections.rackrail.vllm.plugins.module_utils.gateway import files, ledger
from ansible_collections.rackrail.vllm.plugins.module_utils.gateway.directory import hash_of

MIB = 2**20
SERVICES = {
    name: service(port=8000 + number, layout={"tensor": 1}, hosts="gpu01")
    for number, name in enumerate(("big", "small", "secret"))
}
GATEWAY = {
    "keys": {
        "all": {},
        "team": {"models": ["big", "small"]},
        "minute": {"requests_per_minute": 3},
        "day": {"tokens_per_day": 10},
        "single": {"requests_at_once": 1},
        "old": {"expires": "2020-01-31"},
    },
    "aliases": {"chat": ["big", "small"], "split": {"big": 3, "small": 1, "secret": 0}},
    "body_limit": 8,
}


class Gateway:
    def __init__(self, folder):
        planned = Site().plan(services=SERVICES, gateway=GATEWAY)["work"]["shared"]["gateway"]["planned"]
        secrets = {"keys": {name: [f"{name}-secret"] for name in GATEWAY["keys"]}, "own_key": "own-secret"}
        secrets |= {"door_keys": {name: [f"{name}-key"] for name in SERVICES}}
        for path, text in files.files(planned, secrets, folder).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.folder, self.behind = folder, Balancer()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        places = {"ledger": str(folder), "logs": str(folder), "balancer_port": self.behind.server_port}
        self.set(address="127.0.0.1", port=self.port, workers=2, memory=16, **places)
        self.start()

    def start(self):
        with (self.folder / "journal").open("a") as journal:
            argv = [sys.executable, "-IB", self.folder / "relay"]
            self.process = subprocess.Popen(argv, start_new_session=True, stdout=journal, stderr=journal)
        eventually(self.has_its_settings)

    def kill(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def has_its_settings(self):
        with contextlib.suppress(OSError):
            return self.metrics().getheader("x-rackrail-settings") == hash_of(self._settings.read_text())
        return False

    @property
    def _settings(self):
        return self.folder / "relay/settings.json"

    def set(self, **settings):
        self._settings.write_text(json.dumps(json.loads(self._settings.read_text()) | settings))

    def reload(self, **settings):
        self.set(**settings)
        self.process.send_signal(signal.SIGHUP)
        eventually(self.has_its_settings)

    def workers(self):
        pid = self.process.pid
        return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))

    def metrics(self):
        client = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        client.request("GET", "/metrics")
        return client.getresponse()

    def send(self, key, body=None, path="/v1/completions", headers=(), method=None):
        client = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        given = {"x-rackrail-client": "192.0.2.7", **({"Authorization": f"Bearer {key}-secret"} if key else {})}
        content = json.dumps(body) if isinstance(body, dict) else body
        client.request(method or ("GET" if body is None else "POST"), path, content, given | dict(headers))
        return client

    def ask(self, *arguments, **options):
        reply = self.send(*arguments, **options).getresponse()
        return reply.status, json.loads(reply.read() or "{}")

    def stream(self, key, **fields):
        """Once its first event has come."""
        client = self.send(key, {"model": "big", "prompt": "a b", "stream": True, "max_tokens": 5, **fields})
        reply = client.getresponse()
        assert (reply.status, reply.readline()[:6]) == (200, b"data: ")
        return client, reply

    def usage(self):
        with contextlib.closing(ledger.Ledger(self.folder)) as opened:
            return {(row["key"], row["model"]): tuple(row.values())[3:] for row in opened.usage()}

    def log(self):
        return [json.loads(line) for log in self.folder.glob("access-*") for line in log.read_text().splitlines()]


@pytest.fixture
def gateway(tmp_path):
    started = Gateway(tmp_path)
    yield started
    started.kill()
    started.behind.go_on.set()
    started.behind.shutdown()
    assert "Traceback" not in (tmp_path / "journal").read_text()


def test_a_body_reaches_its_service_as_it_came_with_the_services_key(gateway):
    for padding in (0, 5 * MIB):
        body = (
            b'{ "prompt":"\xc3\xa9\\u00e9", "max_tokens": 1e0,"x":{"model":"secret"},'
            + b" " * padding
            + b'"model":"small"}'
        )
        headers = {"X-Request-Id": "mine", "x-rackrail-service": "secret", "x-rackrail-engine": "a:1"}
        assert gateway.ask("team", body, "/v1/completions?a=%2f", headers)[0] == 200
        seen = gateway.behind.seen.pop()
        assert (seen.service, seen.path, seen.body == body) == ("small", "/v1/completions?a=%2f", True)
        kept = [seen.headers[name] for name in ("x-request-id", "x-api-key", "authorization", "x-rackrail-engine")]
        assert kept == ["mine", "small-key", None, None]
    chunked = iter([b'{"model":', b' "chat"}'])
    assert gateway.ask(None, chunked, headers={"x-api-key": "team-secret"})[0] == 200
    assert gateway.behind.seen.pop().body == b'{"model": "big"}'


def test_a_form_is_routed_by_its_model(gateway):
    form = Form({"language": "en", "model": "chat"}, os.urandom(MIB))
    content_type = {"content-type": f"multipart/form-data; boundary={form.boundary}"}
    assert gateway.ask("team", form.encoded(), "/v1/audio/transcriptions", content_type)[0] == 200
    assert gateway.behind.seen.pop().body == form.encoded().replace(b"\r\nchat\r\n", b"\r\nbig\r\n")
    assert gateway.usage() == {("team", "big"): (1, 0, 0, 3, 0)}


def test_a_key_reaches_only_its_own_models(gateway):
    twice = [b'{"model":"big","model":"secret"}', b'{"model":"secret","mod\\u0065l":"big"}']
    assert [gateway.ask("team", body)[0] for body in twice] == [400, 400]
    lacked, unknown = (gateway.ask("team", {"model": name}) for name in ("secret", "nothing"))
    assert (lacked[0], json.dumps(lacked).replace("secret", "nothing")) == (404, json.dumps(unknown))
    assert gateway.ask("team", {"model": "@secret/secret"})[0] == 404
    assert [model["id"] for model in gateway.ask("team", path="/v1/models")[1]["data"]] == [
        "big",
        "chat",
        "small",
        "split",
    ]
    assert [gateway.ask("team", path=f"/v1/models/{name}")[0] for name in ("b%69g", "secret")] == [200, 404]
    assert gateway.behind.seen == []


def test_nothing_passes_without_a_key_and_only_inference_with_one(gateway):
    paths = [
        "/v1/completions",
        "/v1/models",
        "/metrics",
        "//v1/completions",
        "/v1/%63ompletions",
        "/health/../tokenize",
    ]
    paths += ["/v1/responses/../../metrics", "/v1/responses/a/../../load_lora_adapter", "/v1/completions/", "/sleep"]
    asked = [(method, path) for method in ("GET", "POST", "OPTIONS", "DELETE") for path in paths]
    with ThreadPoolExecutor(40) as pool:
        for key in (None, "wrong", "old"):
            assert set(
                pool.map(lambda one, key=key: gateway.ask(key, {"model": "big"}, one[1], method=one[0])[0], asked)
            ) == {401}
    assert "expired on 2020-01-31" in gateway.ask("old", path="/v1/models")[1]["error"]["message"]
    assert gateway.ask(None, path="/v1/models", headers={"x-api-key": "", "Authorization": "Bearer "})[0] == 401
    passed = [one for one in asked if gateway.ask("all", {"model": "big"}, one[1], method=one[0])[0] != 404]
    assert passed == [("GET", "/v1/models"), ("POST", "/v1/completions")]


def test_a_client_that_sends_too_much_before_it_reads_sees_why(gateway):
    for body in (b" " * 20 * MIB, iter([b" " * MIB] * 20)):
        assert "over 8 MiB" in gateway.ask("all", body)[1]["error"]["message"]
    assert gateway.ask("wrong", b" " * 20 * MIB)[0] == 401
    assert gateway.ask("all", b"", headers={"Content-Length": 20 * MIB, "Expect": "100-continue"})[0] == 413


def test_the_limits_hold_across_the_workers_and_say_when_to_come_back(gateway):
    def refusal(key):
        reply = gateway.send(key, {"model": "big"}).getresponse()
        assert reply.status == 429
        return int(reply.getheader("retry-after")), json.load(reply)["error"]["message"]

    with ThreadPoolExecutor(12) as pool:
        statuses = sorted(pool.map(lambda _: gateway.ask("minute", {"model": "big"})[0], range(12)))
    assert statuses == [200] * 3 + [429] * 9
    wait, message = refusal("minute")
    assert (0 < wait <= 60, "requests_per_minute" in message) == (True, True)

    assert [gateway.ask("day", {"model": "big", "max_tokens": 6})[0] for _ in range(2)] == [200, 200]
    wait, message = refusal("day")
    assert (abs(wait - (86400 - time.time() % 86400)) < 60, "tokens_per_day" in message) == (True, True)

    for _ in range(20):
        assert gateway.stream("single")[1].read().endswith(b"[DONE]\n\n")
    held = gateway.stream("single", hold=1)
    assert all("requests_at_once" in refusal("single")[1] for _ in range(3))
    assert gateway.ask("all", {"model": "big"})[0] == 200
    held[0].close()
    eventually(lambda: gateway.ask("single", {"model": "big"})[0] == 200)


def test_an_alias_splits_by_weight_and_falls_back_only_with_a_request_that_no_engine_has_seen(gateway):
    for _ in range(200):
        gateway.ask("all", {"model": "split"})
    served = [seen.service for seen in gateway.behind.seen]
    assert (110 < served.count("big") < 190, served.count("big") + served.count("small")) == (True, 200)

    gateway.behind.seen.clear()
    assert [gateway.ask("all", {"model": "chat", **fault})[0] for fault in ({"die": 1}, {"status": 503})] == [502, 503]
    assert [seen.service for seen in gateway.behind.seen] == ["big", "big"]

    gateway.behind.not_ready = {"big"}
    for padding in ("", " " * MIB):
        assert gateway.ask("all", {"prompt": padding, "model": "chat"})[0] == 200
        assert json.loads(gateway.behind.seen.pop().body)["model"] == "small"
    gateway.behind.not_ready = {"big", "small"}
    assert gateway.ask("all", {"model": "split"})[1]["error"]["message"] == "No replica of split is ready."


def test_either_key_of_a_door_will_do_while_that_changes(gateway):
    gateway.reload(door_keys={"big": ["big-key", "next-key"]})
    gateway.behind.door_keys["big"] = "next-key"
    assert [gateway.ask("all", {"prompt": " " * size, "model": "big"})[0] for size in (0, MIB)] == [200, 200]
    assert len(gateway.behind.seen) == 2


def test_each_way_for_a_request_to_end_is_billed_as_the_engine_counted(gateway):
    gateway.ask("all", {"model": "chat", "prompt": "a b c", "max_tokens": 7})
    gateway.ask("all", {"model": "big", "prompt": "a b c", "max_tokens": 7, "status": 400})
    gateway.ask("all", {"model": "big", "prompt": "a b c"}, "/tokenize")
    gateway.ask("own", {"model": "@big/big", "prompt": "a b c"})
    assert b"usage" not in gateway.stream("all")[1].read()
    assert gateway.usage() == {("all", "big"): (2, 5, 12, 0, 0)}

    with pytest.raises(http.client.IncompleteRead):
        gateway.stream("team", model="small", die=3)[1].read()
    gateway.stream("team", hold=1)[0].close()
    assert gateway.behind.hung_up.wait(30)
    gateway.behind.hung_up.clear()
    waiting = gateway.send("all", {"model": "secret", "prompt": "a b c d", "hold": 1})
    eventually(lambda: gateway.behind.seen[-1].service == "secret")
    waiting.close()
    assert gateway.behind.hung_up.wait(30)
    expected = {
        ("team", "small"): (1, 2, 3, 0, 1),
        ("team", "big"): (1, 2, 1, 0, 1),
        ("all", "secret"): (1, 4, 0, 0, 1),
    }
    eventually(lambda: gateway.usage() == {("all", "big"): (2, 5, 12, 0, 0), **expected})

    eventually(lambda: len(gateway.log()) == 8)
    assert sorted(line["status"] for line in gateway.log()) == [200] * 4 + [400, 499, 499, 502]
    assert 'rackrail_gateway_completion_tokens_total{key="all",model="big"} 12\n' in gateway.metrics().read().decode()


def test_the_log_has_no_text_of_the_clients(gateway):
    gateway.ask("all", {"model": "big", "prompt": "hush hush", "max_tokens": 3}, "/v1/completions?key=hush")
    gateway.ask("all", {"model": "hush"})
    gateway.ask("hush", path="/hush")
    gateway.ask("all", path="/v1/models/hush")
    with socket.create_connection(("127.0.0.1", gateway.port)) as raw:
        raw.sendall(b"GET / HTTP/1.1\r\nAuthorization: Bearer hush\x01\r\n\r\n")
        raw.recv(1)
    eventually(lambda: len(gateway.log()) == 4)
    written = json.dumps(gateway.log()) + (gateway.folder / "journal").read_text()
    assert ("hush" in written, "-secret" in written) == (False, False)
    (line,) = (line for line in gateway.log() if line["status"] == 200)
    assert [line[name] for name in ("client", "key", "model", "prompt_tokens")] == ["192.0.2.7", "all", "big", 2]
    assert line["first_byte_ms"] <= line["total_ms"]


def test_a_kill_loses_neither_usage_nor_a_keys_place(gateway):
    assert [gateway.ask("minute", {"model": "big", "max_tokens": 2})[0] for _ in range(3)] == [200] * 3
    held = gateway.stream("single", hold=4)
    eventually(lambda: gateway.usage().get(("single", "big")) == (1, 2, 4, 0, 1))
    gateway.kill()
    gateway.start()
    assert gateway.usage() == {("minute", "big"): (3, 0, 6, 0, 0), ("single", "big"): (1, 2, 4, 0, 1)}
    assert gateway.ask("minute", {"model": "big"})[0] == 429
    held = gateway.stream("single", hold=1)
    for worker in gateway.workers():
        os.kill(worker, signal.SIGKILL)
    eventually(lambda: gateway.ask("single", {"model": "big"})[0] == 200)
    held[0].close()


def test_a_revoked_key_is_refused_while_streams_go_on_and_count(gateway):
    old, streams = gateway.workers(), [gateway.stream(key, hold=1) for key in ("team", "single")]
    gateway.reload(hashes={hash_of("single-secret"): "single"})
    assert [gateway.ask(key, {"model": "big"})[0] for key in ("team", "team", "single")] == [401, 401, 429]
    gateway.behind.go_on.set()
    assert [reply.read().count(b"data: ") for _, reply in streams] == [5, 5]
    for client, _ in streams:
        client.close()
    eventually(lambda: not gateway.workers() & old)
    assert gateway.usage() == dict.fromkeys([("team", "big"), ("single", "big")], (1, 2, 5, 0, 0))


def test_a_slow_reader_holds_back_its_own_engine_and_nobody_else(gateway):
    gateway.reload(workers=1)
    slow = gateway.stream("team", max_tokens=10**6, width=10_000)

    def has_stopped():
        before = gateway.behind.counts["events"]
        time.sleep(0.5)
        return gateway.behind.counts["events"] == before

    eventually(has_stopped)
    assert gateway.behind.counts["events"] < 5000
    assert gateway.stream("all")[1].read().endswith(b"[DONE]\n\n")
    slow[0].close()


def test_bodies_make_room_and_no_request_that_runs_pays_for_it(gateway):
    gateway.reload(workers=1)
    running = gateway.send("all", {"model": "big", "prompt": " " * 7 * MIB, "hold": 1})
    eventually(lambda: gateway.behind.seen)
    large = [gateway.send("team", b" " * size * MIB, headers={"Content-Length": 8 * MIB}) for size in (7, 5, 5)]
    large[0].send(b" " * MIB)
    assert large[0].getresponse().status == 503
    assert gateway.ask("all", {"model": "big"})[0] == 200
    assert not gateway.behind.hung_up.is_set()
    running.close()


def test_a_stored_response_is_found_for_its_owner_alone(gateway):
    gateway.behind.not_ready = {"big"}
    gateway.ask("team", {"model": "chat", "max_tokens": 2}, "/v1/responses")
    gateway.behind.not_ready = set()
    continued = {"model": "chat", "previous_response_id": "resp_1"}
    for key, status in (("all", 404), ("team", 200)):
        assert gateway.ask(key, path="/v1/responses/resp_1")[0] == status
        assert gateway.ask(key, b"", "/v1/responses/resp_1/cancel")[0] == status
        assert gateway.ask(key, continued, "/v1/responses")[0] == status
    assert {seen.service for seen in gateway.behind.seen} == {"small"}
    assert gateway.usage() == {("team", "small"): (2, 0, 2, 0, 0)}


def test_requests_pass_while_the_ledger_cannot_be_written_and_are_booked_afterwards(gateway):
    with contextlib.closing(sqlite3.connect(gateway.folder / ledger.FILE, isolation_level=None)) as database:
        database.execute("CREATE TRIGGER full BEFORE INSERT ON usage BEGIN SELECT RAISE(FAIL, 'disk full'); END")
        assert [gateway.ask("day", {"model": "big", "max_tokens": 2})[0] for _ in range(4)] == [200] * 4
        assert "cannot write the usage: disk full" in (gateway.folder / "journal").read_text()
        database.execute("DROP TRIGGER full")
    eventually(lambda: gateway.usage() == {("day", "big"): (4, 0, 8, 0, 0)})
