"""The request by which a supervisor finds that a still engine is alive."""

from types import SimpleNamespace

from ansible_collections.rackrail.vllm.plugins.module_utils.answers.proving import nudge


def test_it_does_not_sample():
    """With a draft model, vLLM 0.32 on the CPU garbles the answers that share a batch with one that does."""
    sent = []
    nudge(SimpleNamespace(json=lambda _path, body, _rank: sent.append(body)), {"model": "llm", "checks": []}, None)
    assert [(body["temperature"], body["max_tokens"]) for body in sent] == [(0, 1)]
