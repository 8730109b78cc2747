"""Verification against small real HTTP servers that behave as broken engines do."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler

import pytest
from standins.background_server import BackgroundServer

from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths
from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Unproven, WrongAnswer, contains
from ansible_collections.rackrail.vllm.plugins.module_utils.service import verification
from ansible_collections.rackrail.vllm.plugins.module_utils.supervision import wire
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.verify import checks_of

DEFAULT_CHECKS = checks_of((), "generate")

RIGHT = " France. Thursday, Friday, Saturday. June, July, August."


class Engine(BaseHTTPRequestHandler):
    def do_GET(self):
        finished = self.server.finished.items()
        metrics = "".join(
            f'vllm:request_success_total{{engine="{rank}",x="y"}} {count}.0\n' for rank, count in finished
        )
        self.reply(200, metrics if self.path == "/metrics" else json.dumps({"data": [{"max_model_len": 512}]}))

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        rank = self.server.route(int(self.headers.get("X-data-parallel-rank", 0)))
        self.server.finished[rank] += 1
        if self.path == "/v1/completions":
            self.reply(200, json.dumps({"choices": [{"text": self.server.complete(rank)}]}))
        elif self.server.message:
            self.reply(200, json.dumps({"choices": [{"message": self.server.message}]}))
        else:
            self.reply(400, "no chat template")

    def reply(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def engine(tmp_path, monkeypatch):
    monkeypatch.setattr(BackgroundServer, "request_queue_size", 64)
    monkeypatch.setattr(paths, "SERVICES", tmp_path)
    (tmp_path / "llm").mkdir()
    (tmp_path / "llm/group.token").write_text("token")
    state = {"phase": "starting", "last_failure": None}
    watch = wire.serve(
        "127.0.0.1", 0, service="llm", token=lambda: "token", state=lambda: state, readiness=int, bind="127.0.0.1"
    )
    with BackgroundServer(("127.0.0.1", 0), Engine) as server, watch:
        server.complete, server.message, server.route = lambda rank: RIGHT, None, lambda rank: rank
        server.finished, server.watch, server.released = {0: 0, 1: 0}, watch, threading.Event()
        server.handle_error = lambda *_: None  # A client that gave up has closed its connection.
        yield server
        server.released.set()
        watch.shutdown()


def verify(engine, ranks=1, timeout=30):
    ports = {"engine_port": engine.server_address[1], "watch_port": engine.watch.server_address[1]}
    probe = {"model": "m", "nodes": [["gpu01", "127.0.0.1"]], "ranks": ranks, "checks": DEFAULT_CHECKS, **ports}
    return verification.verify("llm", probe, through_door=False, timeout=timeout)


def test_a_base_model_passes_on_every_rank(engine):
    assert [answer["rank"] for answer in verify(engine, ranks=2)] == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("message", [{"content": f"<think>Hmm.</think>{RIGHT}"}, {"content": None, "reasoning": RIGHT}])
def test_a_reasoning_model_that_only_chats_passes(engine, message):
    engine.complete, engine.message = lambda rank: "<think>Okay, the user", message
    assert [answer["asked"] for answer in verify(engine)] == [check["chat"] for check in DEFAULT_CHECKS]


def test_right_thoughts_do_not_excuse_a_wrong_answer(engine):
    engine.complete, engine.message = lambda rank: "", {"content": f"{RIGHT}</think>!!!!"}
    with pytest.raises(WrongAnswer):
        verify(engine)


@pytest.mark.parametrize("garbage", ["!!!!!!!!", "", " France France Thursday Thursday June June"])
def test_garbage_with_status_200_fails(engine, garbage):
    engine.complete = lambda rank: garbage
    with pytest.raises(WrongAnswer, match="wrong answer: expected"):
        verify(engine)


def test_one_bad_rank_is_named(engine):
    engine.complete = lambda rank: "????" if rank else RIGHT
    with pytest.raises(WrongAnswer, match="data-parallel rank 1"):
        verify(engine, ranks=2)


def test_an_engine_that_ignores_the_rank_header_must_still_use_every_rank(engine):
    engine.route = lambda rank: 0
    with pytest.raises(Unproven, match="no request reaches data-parallel rank 1"):
        verify(engine, ranks=2)
    turns = itertools.count()
    engine.route = lambda rank: int(next(turns) > 8)
    assert verify(engine, ranks=2)


def test_ranks_that_cannot_be_told_apart_are_not_taken_on_trust(engine):
    engine.route, engine.finished = lambda rank: 0, {0: 0}
    with pytest.raises(Unproven, match="disable-log-stats"):
        verify(engine, ranks=2)


def test_a_hang_behind_a_healthy_api_fails(engine):
    engine.complete = lambda rank: engine.released.wait()
    with pytest.raises(Unproven, match="no answer in"):
        verify(engine, timeout=0.2)


def test_a_node_that_dies_ends_the_wait_for_a_hung_request(engine):
    engine.complete = lambda rank: (engine.watch.shutdown(), engine.watch.server_close(), engine.released.wait())
    with pytest.raises(Unproven, match=r"gpu01: (its supervisor is not running|it does not answer)"):
        verify(engine)


@pytest.mark.parametrize(
    ("answer", "expected", "right"),
    [
        ("It is **PARIS**.", ["Paris"], True),
        ("comparison", ["paris"], False),
        ("16", ["6"], False),
        ("b a", ["a", "b"], False),
        ("首都是巴黎。", ["巴黎"], True),
        ("c++ (yes)", ["C++ ("], True),
    ],
)
def test_expected_text_counts_whole_and_in_order(answer, expected, right):
    assert contains(answer, expected) is right
