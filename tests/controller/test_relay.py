"""The relay as a node runs it, on loopback. Each test plays HAProxy on both of its sides."""

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from running import eventually

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.door import completed
from ansible_collections.rackrail.vllm.plugins.module_utils.door import bundle

MIB = 2**20
ENGINES = ["192.0.2.1:20000", "192.0.2.2:20000"]
DOOR = {"port": 8000, "engines": ENGINES, "prefill": [], "supervised": True, "keyed": False, "tls": False}
DOOR |= {"body_limit": 8, "router": None, "balance": "cache_aware"}
OK = b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n"


class Relay:
    """With one worker, so that all of a test's clients share it."""

    def __init__(self, folder):
        for path, text in bundle.files("llm", completed(DOOR), folder).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.folder = bundle.relay_folder("llm", folder)
        self.balancer = socket.create_server(("127.0.0.1", 0))
        self.balancer.settimeout(60)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        ports = {"port": self.port, "balancer_port": self.balancer.getsockname()[1]}
        self.set(address="127.0.0.1", workers=1, memory=16, **ports)
        self.process = subprocess.Popen([sys.executable, "-IB", self.folder], start_new_session=True)
        eventually(self._is_listening)

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def set(self, **settings):
        path = self.folder / "settings.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | settings))

    def workers(self):
        return children(self.process.pid)

    def post(self, body, headers=(), path="/v1/completions"):
        client = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        client.request("POST", path, body, dict(headers))
        return client

    @contextlib.contextmanager
    def head(self):
        connection = self.balancer.accept()[0]
        connection.settimeout(60)
        with connection, connection.makefile("rb") as stream:
            line = stream.readline().decode().strip()
            yield connection, stream, line, http.client.parse_headers(stream)

    @contextlib.contextmanager
    def request(self):
        with self.head() as (connection, stream, line, headers):
            connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
            yield connection, line, headers, stream.read(int(headers["content-length"]))

    def round_trip(self, body, **options):
        client = self.post(body, **options)
        with self.request() as (connection, *request):
            connection.sendall(OK + b"answer")
        assert client.getresponse().read() == b"answer"
        return request

    def has_passed_nothing_on(self):
        return self.round_trip(b'{"last": 1}')[2] == b'{"last": 1}'


def children(process):
    return set(map(int, Path(f"/proc/{process}/task/{process}/children").read_text().split()))


def error(client):
    reply = client.getresponse()
    return reply.status, json.load(reply)["error"]["message"]


@pytest.fixture
def relay(tmp_path):
    started = Relay(tmp_path)
    yield started
    os.killpg(started.process.pid, signal.SIGKILL)
    started.process.wait()
    started.balancer.close()


@pytest.mark.parametrize("padding", [0, 3 * MIB])
@pytest.mark.parametrize("chunked", [False, True])
def test_the_engine_gets_the_clients_own_bytes(relay, padding, chunked):
    pieces = [b'{ "prompt":"\xc3\xa9\\u00e9", "max_tokens": 100.0,"stream":null', b" " * (padding + 1), b"}"]
    given = {"X-Request-Id": "mine", "x-rackrail-engine": ENGINES[0], "X-Rackrail-First-Choice": "mine"}
    body = iter(pieces) if chunked else b"".join(pieces)
    line, headers, passed = relay.round_trip(body, headers=given, path="http://a/v1/completions?b=c")
    assert (line, passed) == ("POST /v1/completions?b=c HTTP/1.1", b"".join(pieces))
    assert (headers["x-request-id"], headers["x-rackrail-engine"]) == ("mine", ENGINES[0])
    assert sorted([*headers.get_all("x-rackrail-first-choice"), headers["x-rackrail-second-choice"]]) == ENGINES


@pytest.mark.parametrize("padding", [0, 3 * MIB])
def test_a_refused_request_goes_no_further(relay, padding):
    status, message = error(relay.post(b'{"n": 5000}' + b" " * padding))
    assert (status, "sequence_limit" in message) == (400, True)
    assert relay.has_passed_nothing_on()


def test_a_client_that_sends_too_much_before_it_reads_sees_413(relay):
    for body in (b" " * 40 * MIB, iter([b" " * MIB] * 40)):
        assert error(relay.post(body)) == (413, "The body is over 8 MiB, which is the service's body_limit.")
    assert error(relay.post(None, {"Content-Length": 40 * MIB, "Expect": "100-continue"}))[0] == 413
    assert relay.has_passed_nothing_on()


@pytest.mark.parametrize("begun", [b"", OK + b"token"])
def test_a_client_that_hangs_up_ends_the_engines_request(relay, begun):
    client = relay.post(b"{}")
    with relay.request() as (connection, *_):
        connection.sendall(begun)
        client.close()
        with contextlib.suppress(ConnectionResetError):
            assert connection.recv(1) == b""


def test_a_client_that_does_not_read_holds_the_engine_back(relay):
    with contextlib.closing(relay.post(b"{}")), relay.request() as (connection, *_):
        connection.settimeout(2)
        connection.sendall(OK)
        with pytest.raises(TimeoutError):
            all(connection.send(b"a" * MIB) for _ in range(1000))


def test_a_request_waits_for_a_replica_with_its_body_unsent(relay):
    client = relay.post(b"{}")
    with relay.head() as (connection, stream, *_):
        connection.sendall(b"HTTP/1.1 503 -\r\n\r\n")
        assert stream.read() == b""
    with relay.request() as (connection, *_):
        connection.sendall(OK)
    assert client.getresponse().status == 200
    relay.balancer.close()
    assert error(relay.post(b"{}")) == (503, "No replica is ready.")


@pytest.mark.parametrize(("answer", "status"), [(b"", 502), (b"HTTP/1.1 503 -\r\n\r\n", 503)])
def test_a_request_that_an_engine_may_have_begun_is_not_sent_again(relay, answer, status):
    client = relay.post(b"{}")
    with relay.request() as (connection, *_):
        connection.sendall(answer)
    assert client.getresponse().status == status
    assert relay.has_passed_nothing_on()


def test_others_are_served_while_a_pathological_body_is_judged(relay):
    (worker,) = eventually(relay.workers)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(lambda: error(relay.post(b'{"prompt": [' + b"1," * 4_000_000 + b"-1]}")))
        (judge,) = eventually(lambda: children(worker), pause=0.001)
        os.kill(judge, signal.SIGSTOP)
        assert relay.has_passed_nothing_on()
        os.kill(judge, signal.SIGKILL)
        assert slow.result() == (503, "The front door could not check this request.")
    assert "nested too deeply" in error(relay.post(b"[" * 100_000))[1]
    assert relay.workers() == {worker}


def test_unfinished_uploads_neither_fill_the_memory_nor_shut_others_out(relay):
    idle = [relay.post(b"{", {"Content-Length": 8 * MIB}) for _ in range(100)]
    large = [relay.post(b" " * size * MIB, {"Content-Length": 8 * MIB}) for size in (7, 5, 5)]
    assert error(large[0]) == (503, "Too many large requests are arriving at once. Try again.")
    assert relay.has_passed_nothing_on()
    idle[0].send(b" " * (8 * MIB - 2) + b"}")
    with relay.request() as (*_, body):
        assert len(body) == 8 * MIB


def test_new_code_and_settings_take_over_under_a_stream(relay):
    old, client = eventually(relay.workers), relay.post(b"{}")
    with relay.request() as (connection, *_):
        connection.sendall(OK + b"before ")
        reply = client.getresponse()
        source = relay.folder / "rackrail_relay/refusals.py"
        source.write_text(source.read_text().replace("The body is over", "New code: over"))
        relay.set(body_limit=1)
        relay.process.send_signal(signal.SIGHUP)
        eventually(lambda: relay.has_passed_nothing_on() and relay.workers() - old)
        assert error(relay.post(b" " * 2 * MIB))[1].startswith("New code: over 1 MiB")
        connection.sendall(b"after")
    assert reply.read() == b"before after"
    eventually(lambda: not relay.workers() & old)


def test_a_worker_that_dies_is_replaced(relay):
    (worker,) = eventually(relay.workers)
    os.kill(worker, signal.SIGKILL)
    eventually(lambda: worker not in relay.workers())
    assert relay.has_passed_nothing_on()
