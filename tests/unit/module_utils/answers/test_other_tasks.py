"""Known answers and the deep proof for embedders, rerankers, transcribers and adapters, on a made-up engine."""

import email
import json
from http.server import BaseHTTPRequestHandler

import pytest
from made_up_model import Traits, subject_of
from standins.background_server import BackgroundServer

from ansible_collections.rackrail.vllm.plugins.module_utils.answers.proving import nudge, prove_release
from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint, WrongAnswer, engine_of
from ansible_collections.rackrail.vllm.plugins.module_utils.proof.other_tasks import TaskProof
from ansible_collections.rackrail.vllm.plugins.module_utils.proof.running import Reference
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.proof import ProofSettings
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.verify import checks_of

SEARCHES = checks_of((), "embed")
DAYS = " France. Thursday, Friday, Saturday. June, July, August."


def by_meaning(text, batch):
    return [float(text.startswith((check["prompt"], check["expect"][0]))) for check in SEARCHES] + [0.1]


def by_words(text, batch):
    """As random weights do."""
    return [float(word in text.lower().split()) for word in sorted(set(json.dumps(SEARCHES).lower().split()))] + [0.1]


class Engine(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply({"data": [{"max_model_len": 256}]})

    def do_POST(self):
        content, server = self.rfile.read(int(self.headers["Content-Length"])), self.server
        server.asked.append((self.connection.getsockname()[0], self.headers["X-data-parallel-rank"]))
        if self.path == "/v1/audio/transcriptions":
            form = email.message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + content)
            parts = {part.get_param("name", header="content-disposition"): part for part in form.get_payload()}
            return self.reply({"text": server.heard if parts["file"].get_payload(decode=True)[:4] == b"OggS" else ""})
        body = json.loads(content)
        if self.path == "/v1/completions":
            text, logprob = server.models[body["model"]]
            return self.reply({"choices": [{"text": text, "logprobs": {"token_logprobs": [logprob]}}]})
        if self.path == "/v1/embeddings":
            texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
            data = [{"index": at, "embedding": server.embed(text, len(texts))} for at, text in enumerate(texts)]
            return self.reply({"data": data[::-1]})
        query = server.embed(body["query"], 1)
        scores = [sum(a * b for a, b in zip(query, server.embed(text, 1), strict=True)) for text in body["documents"]]
        return self.reply(
            {"results": [{"index": at, "relevance_score": score} for at, score in enumerate(scores)][::-1]}
        )

    def reply(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Server(BackgroundServer):
    request_queue_size = 128


def serve(address, port=0):
    server = Server((address, port), Engine)
    server.embed, server.heard, server.asked = by_meaning, "The children walked to the river on Monday morning.", []
    server.models = {"m": (DAYS, -0.5)}
    return server


@pytest.fixture
def engine():
    with serve("127.0.0.1") as server:
        yield server


def probe_of(engine, task, **more):
    place = {"nodes": [["gpu01", "127.0.0.1"]], "engine_port": engine.server_address[1], "ranks": 1}
    return {"model": "m", "task": task, "checks": checks_of((), task), **place, **more}


def prove(engine, task, **more):
    endpoint = engine_of(probe := probe_of(engine, task, **more), 10)
    return prove_release(endpoint, endpoint, probe)


@pytest.mark.parametrize("task", ["embed", "rerank", "transcribe"])
def test_a_sound_model_passes_and_is_probed_on_its_own_route(engine, task):
    assert len(prove(engine, task)) == len(checks_of((), task))
    engine.asked.clear()
    nudge(Endpoint(*engine.server_address), probe_of(engine, task), None)
    assert len(engine.asked) == 1


@pytest.mark.parametrize("task", ["embed", "rerank"])
@pytest.mark.parametrize("embed", [by_words, lambda *_: [1.0, 1.0], lambda *_: [float("nan")], lambda *_: [0.0]])
def test_garbage_fails(engine, task, embed):
    engine.embed = embed
    with pytest.raises(WrongAnswer):
        prove(engine, task)


def test_a_wrong_transcript_fails(engine):
    engine.heard = "Thank you. Thank you."
    with pytest.raises(WrongAnswer, match="transcribed as 'Thank you"):
        prove(engine, "transcribe")


@pytest.mark.parametrize(
    ("adapter", "fault"), [((DAYS, -0.6), None), (("!!!", -9), "wrong"), ((DAYS, -0.5), "it changes")]
)
def test_an_adapter_must_answer_and_have_an_effect(engine, adapter, fault):
    engine.models["sql"], adapters = adapter, {"sql": [{"prompt": "Monday,", "chat": None, "expect": ["Friday"]}]}
    if fault:
        with pytest.raises(WrongAnswer, match=f"the adapter sql: {fault}"):
            prove(engine, "generate", adapters=adapters)
    else:
        assert len(prove(engine, "generate", adapters=adapters)) == 4


def test_under_hybrid_balancing_a_rank_is_asked_on_its_own_node_by_its_number_there(engine):
    with serve("127.0.0.2", engine.server_address[1]) as second:
        probe = probe_of(engine, "generate", nodes=[["a", "127.0.0.1"], ["b", "127.0.0.2"]], ranks=4, hybrid=True)
        for rank in range(4):
            nudge(engine_of(probe, 10), probe, rank)
    assert engine.asked + second.asked == [(f"127.0.0.{node}", rank) for node in (1, 2) for rank in "01"]


def deep_proof(engine, before=None, settings=(), **terms):
    brief = {"terms": {**ProofSettings().terms(), **terms}, "settings": dict(settings), "questions": []}
    subject, reference = subject_of(Traits(), checks=SEARCHES), before and Reference(before)
    return json.loads(json.dumps(TaskProof(Endpoint(*engine.server_address), subject, brief, reference).run()))


@pytest.mark.parametrize(
    ("embed", "check"),
    [
        (lambda text, batch: by_meaning(text if len(text) < 200 else "", batch), "long_input"),
        (lambda text, batch: [*by_meaning(text, batch), 0.4 * (batch > 1)], "load"),
        (lambda text, batch: by_meaning(text, batch)[::-1], "comparison"),
    ],
)
def test_the_deep_proof_finds_what_short_searches_miss(engine, embed, check):
    before = deep_proof(engine)
    assert deep_proof(engine, before)["summary"]["proved"].keys() == {"long_input", "load", "comparison"}
    engine.embed = embed
    prove(engine, "embed")
    assert deep_proof(engine, before)["fault"]["check"] == check


def test_other_embeddings_pass_once_their_setting_is_accepted(engine):
    before = deep_proof(engine)
    engine.embed = lambda text, batch: by_meaning(text, batch)[::-1]
    proof = deep_proof(engine, before, {"pooler-config": "new"}, accept=["pooler-config"])
    assert (proof["fault"], list(proof["summary"]["accepted"])) == (None, ["comparison"])
