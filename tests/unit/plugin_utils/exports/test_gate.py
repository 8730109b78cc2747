"""The middleware that guards an exported engine, as the exported script writes it."""

import asyncio
import importlib
import json
import sys

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.door import default_limits
from ansible_collections.rackrail.vllm.plugins.plugin_utils.exports.portable import gate_files


@pytest.fixture
def ask(tmp_path, monkeypatch):
    for path, text in gate_files(tmp_path).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    variables = {"GATE_ROUTES": "POST/v1/completions", "GATE_LIMITS": json.dumps(default_limits())}
    for name, value in {**variables, "GATE_BODY_LIMIT": "1", "API_KEY": "sesame\n"}.items():
        monkeypatch.setenv(name, value)

    async def engine(_scope, receive, send):
        await send({"status": 200})
        await send(await receive())

    def ask(*pieces, method="POST", path="/v1/completions", key=b"Bearer sesame"):
        sent, unread = [], list(pieces)

        async def receive():
            return {"type": "http.request", "body": unread.pop(0), "more_body": bool(unread)}

        async def send(message):
            sent.append(message)

        scope = {"type": "http", "method": method, "path": path, "headers": [(b"authorization", key)]}
        asyncio.run(importlib.import_module("rackrail_gate").Gate(engine)(scope, receive, send))
        return sent[0]["status"], sent[1]["body"]

    yield ask
    for name in [name for name in sys.modules if name.startswith("rackrail_gate")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("method", "path", "key", "status"),
    [
        ("POST", "/v1/completions", b"Bearer sesame", 200),
        ("POST", "/v1/completions", b"Bearer sesam", 401),
        ("POST", "/invocations", b"", 401),
        ("POST", "/invocations", b"Bearer sesame", 404),
        ("GET", "/health", b"", 200),
    ],
)
def test_it_passes_only_inference_with_the_key(ask, method, path, key, status):
    assert ask(b"{}", method=method, path=path, key=key)[0] == status


def test_it_has_the_relays_rules_and_passes_the_clients_own_bytes(ask):
    assert ask(b'{"n" :', b" 2.0}") == (200, b'{"n" : 2.0}')
    status, body = ask(b'{"n" :', b' "5000"}')
    assert (status, json.loads(body)["error"]["param"]) == (400, "n")
    assert ask(b" " * 2**20, b"{}")[0] == 413
