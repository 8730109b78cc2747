"""`bench` for a service that does not generate: the real client, run as on a head, against a door on loopback."""

import base64
import io
import json
import ssl
import subprocess
import sys
import threading
import wave
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from certificates import write_pair
from standins import sysfs

from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths
from rackrail import ClusterError, InputError, run_bench, ssh
from rackrail.bench import figures, task_client, words
from rackrail.collection import collection_folder
from rackrail.report.page import html_page

SPEECH = (collection_folder() / "plugins/plugin_utils/data/speech.ogg").read_bytes()


class Engine(BaseHTTPRequestHandler):
    """A long word takes two tokens, and the template two more."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.answer(200, {"data": [{"max_model_len": self.server.context}]})

    def do_POST(self):
        door, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/v1/audio/transcriptions":
            return self.answer(200 if SPEECH in body else 400, {"text": "Hello", "usage": {"seconds": 3}})
        asked = json.loads(body)
        texts, field = (asked["input"], "data") if self.path == "/v1/embeddings" else (asked["documents"], "results")
        listed = [f"{asked.get('query', '')} {text}".split() for text in texts]
        lengths = [2 + sum(1 + (len(word) > 5) for word in text) for text in listed]
        if max(lengths) > door.context:
            return self.answer(400, "too long")
        if len(texts) > 1:
            door.texts += texts
            door.lengths.update(lengths)
            door.together.wait(30)
        return self.answer(200, {field: texts[: door.most], "usage": {"total_tokens": sum(lengths)}})

    def answer(self, status, reply):
        status, reply = (status, reply) if self.headers["Authorization"] == "Bearer hunter2" else (401, "no key")
        self.send_response(status)
        self.send_header("Content-Length", str(len(content := json.dumps(reply).encode())))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def door(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Engine)
    server.context, server.most, server.texts, server.lengths = 256, None, [], set()
    server.together = threading.Barrier(1)
    pair, tls = write_pair(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pair["certificate"], pair["key"])
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    described = {"hosts": [["a", "127.0.0.1"]], "port": server.server_port, "keyed": True, "tls": True}
    records = {
        "doors/m/door.json": {"door": described},
        "doors/m/secrets.json": {"certificate": Path(pair["certificate"]).read_text()},
        "services/m/current/release.json": {"spec": {"address": "127.0.0.1", "serve": ["vllm", "serve"]}},
        "services/m/proven.json": {"probe": {"model": "m", "checks": [{"audio": base64.b64encode(SPEECH).decode()}]}},
    }
    sysfs.write(tmp_path, {"doors/m/api.key": "hunter2", **{name: json.dumps(one) for name, one in records.items()}})
    monkeypatch.setattr(paths, "SERVICES", tmp_path / "services")
    monkeypatch.setattr(paths, "DOORS", tmp_path / "doors")

    def run_here(_, argv):
        assert "hunter2" not in " ".join(argv)
        return subprocess.check_output([sys.executable, "-I", "-S", *argv[1:]]).splitlines()

    monkeypatch.setattr(ssh, "run_as_root", run_here)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield server
    server.shutdown()
    server.server_close()


def bench(task, **options):
    status = {"task": task, "model": "m", "hosts": ["a"], "replicas": [{"name": "m", "hosts": ["a"]}]}
    access = SimpleNamespace(logins={"a": SimpleNamespace(name="a")})
    return run_bench(SimpleNamespace(answering=lambda *_, whole: ("m", status), access=lambda: access), **options)


@pytest.mark.parametrize(("task", "unit"), [("embed", "Inputs/s"), ("rerank", "Documents/s")])
def test_inputs_fill_the_context_differ_and_go_side_by_side(door, task, unit):
    door.together = threading.Barrier(4)
    result = bench(task, concurrency=[4], prompts=4, batch=3, input_tokens=256)
    (point,) = result["points"]
    assert (result["ok"], point["completed"], len(set(door.texts))) == (True, 4, 12)
    assert door.lengths in ({255}, {256})
    assert point["sustained"] == pytest.approx(3 * point["requests_per_second"], abs=0.05)
    assert unit in words.rows(result)[0]
    page = html_page("no plan", {"ok": True, "hosts": {}}, result)
    assert (page.count("<circle"), f"{unit}, by requests" in page, "first token" in page) == (1, True, False)


def test_only_the_default_length_is_cut_to_a_short_context(door):
    door.context = 77
    result = bench("embed", concurrency=[1], prompts=2)
    assert (result["ok"], words.title(result)) == (True, "m on 1 node, 8 inputs of 77 tokens in each request")
    with pytest.raises(InputError, match="--input-tokens 77 or less"):
        bench("embed", input_tokens=78)


def test_audio_is_counted_by_its_true_length(door):
    (point,) = bench("transcribe", concurrency=[2], prompts=4)["points"]
    assert point["sustained"] == pytest.approx(2.88 * point["requests_per_second"], rel=0.01, abs=0.05)
    with wave.open(file := io.BytesIO(), "wb") as recording:
        recording.setparams((1, 2, 8000, 0, "NONE", ""))
        recording.writeframes(bytes(24000))
    assert (task_client.seconds_of(file.getvalue()), task_client.seconds_of(b"ID3 and so on")) == (1.5, None)


def test_a_reply_that_lacks_an_embedding_has_failed(door):
    door.most = 7
    result = bench("embed", concurrency=[1], prompts=2)
    assert (result["ok"], result["points"][0]["sustained"]) == (False, 0)
    assert "2 of 2 requests failed: the reply's `data` is missing or incomplete" in words.complaints(result)[0]


def test_a_door_that_refuses_the_key_is_named(door, tmp_path):
    (tmp_path / "doors/m/api.key").write_text("stale")
    with pytest.raises(ClusterError, match="a: the benchmark failed: 401"):
        bench("rerank")


def test_the_search_ends_when_no_load_meets_the_target(door):
    result = bench("embed", latency_ms=1e-9, prompts=2)
    assert (result["ok"], words.complaints(result)) == (False, ["No load met a p99 latency of 1e-09 ms."])


def test_a_saved_result_is_repeated_and_compared(door, tmp_path):
    saved, file = bench("rerank", concurrency=[2], prompts=3, batch=5, input_tokens=40), tmp_path / "saved.json"
    saved["points"][0] |= {"sustained": 1e12, "latency_ms": {"p99": 1e-9}}
    file.write_text(json.dumps(saved))
    again = bench("rerank", compare=file)
    assert [again["points"][0][size] for size in ("concurrency", "prompts", "batch", "input_tokens")] == [2, 3, 5, 40]
    fell, rose = again["regressions"]
    assert (again["ok"], fell.endswith("documents/s."), "p99 of latency rose" in rose) == (False, True, True)
    with pytest.raises(InputError, match="is for the task rerank"):
        bench("embed", compare=file)


def test_percentiles_are_those_of_the_requests_that_succeeded():
    result = {"latencies": [ms / 1000 for ms in range(200, 0, -1)], "amount": 2.5, "errors": ["503"], "seconds": 10}
    point = figures.task_point_of({"concurrency": 1, "prompts": 201, "seed": 0}, {**result, "cpu_seconds": 9})
    assert (point["latency_ms"], point["failed"], point["sustained"]) == ({"p50": 100, "p90": 180, "p99": 198}, 1, 50)
    found = {"task": "transcribe", "points": [point], "nodes": 1, "reference": None, "highest": None}
    assert "the client was busy" in words.conclusions(found)[1]


@pytest.mark.parametrize(
    ("task", "options", "said"),
    [
        ("embed", {"output_tokens": 8, "ttft_ms": 1}, "leave out --output-tokens, --ttft-ms. It takes --input-tokens"),
        ("transcribe", {"input_tokens": 8}, "leave out --input-tokens. It takes --prompts, --latency-ms."),
        ("generate", {"batch": 2, "latency_ms": 1}, "leave out --batch, --latency-ms"),
        ("rerank", {"preset": "amd-decode"}, "is for the task generate"),
    ],
)
def test_an_option_of_another_task_is_refused(task, options, said):
    with pytest.raises(InputError, match=said):
        bench(task, **options)
