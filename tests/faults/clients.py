"""The lab's services as their clients see them."""

import contextlib
import json

from load import none_lost

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint, Unproven

COUNTING = {"prompt": "1, 2, 3, 4, 5, 6, 7,", "temperature": 0}


def gpt2(lab, args=(), **keys):
    """The quickest real service: distilgpt2, with no compilation."""
    args = {**lab.variables["lab_args"], "compilation-config": None, "enforce-eager": True, **dict(args)}
    common = {"model": "distilbert/distilgpt2", "engine": lab.variables["lab_engine_image"], "args": args}
    return {**common, "env": {"TORCH_COMPILE_DISABLE": 1}, **keys}


def in_image(lab, options):
    return f"docker run --rm {options} --entrypoint=python3 {lab.smol['engine']['image']}"


def door(lab, service, node="node1", timeout=20):
    return Endpoint(lab.addresses[node], 8000, lab.key(service), timeout)


def answers(endpoint, service):
    with contextlib.suppress(Unproven):
        reply = endpoint.json("/v1/completions", {"model": service, **COUNTING, "max_tokens": 4})
        return reply["choices"][0]["text"].startswith(" 8")
    return False


def steady_load(endpoint, service, clients=3, tokens=40):
    """Streams without a pause, and with no retry. Each is noted as True, or as what went wrong."""

    def stream(number):
        # Different prefixes, so that the door has a reason to use every replica.
        prompt = f"{'abcdefgh'[number % 8] * 30}\n{COUNTING['prompt']}"
        body = {
            "model": service,
            **COUNTING,
            "prompt": prompt,
            "max_tokens": tokens,
            "ignore_eos": True,
            "stream": True,
        }
        status, text = endpoint.request("/v1/completions", body)
        events = [line[6:] for line in text.splitlines() if line.startswith("data: ")]
        if status != 200 or events[-1:] != ["[DONE]"] or "error" in text:
            return f"{status}: {text[-200:]}"
        choices = [json.loads(event)["choices"][0] for event in events[:-1]]
        said = "".join(choice["text"] for choice in choices)
        return (said.startswith(" 8, 9") and choices[-1]["finish_reason"] == "length") or said

    return none_lost(stream, clients)
