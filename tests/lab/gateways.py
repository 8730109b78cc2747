"""The gateway's clients, and what to hold its usage against."""

import http.client
import re

import anthropic
import openai
from nodes import NODES
from running import eventually

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint

PORT = 4000


def endpoint(lab, key, node="node1", **more):
    return Endpoint(lab.addresses[node], PORT, key and lab.key(f"gateway@{key}"), 60, **more)


def openai_client(lab, key):
    url, direct = f"http://{lab.addresses['node1']}:{PORT}/v1", openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=url, api_key=lab.key(f"gateway@{key}"), http_client=direct, max_retries=0)


def anthropic_client(lab, key):
    url, direct = f"http://{lab.addresses['node1']}:{PORT}", anthropic.DefaultHttpxClient(trust_env=False)
    return anthropic.Anthropic(base_url=url, api_key=lab.key(f"gateway@{key}"), http_client=direct, max_retries=0)


def post(gateway, text):
    """The status of a completion whose body is that text."""
    connection = http.client.HTTPConnection(gateway.address, gateway.port)
    connection.request("POST", "/v1/completions", text, {"x-api-key": gateway.key, "Content-Type": "application/json"})
    return connection.getresponse().status


def kill_relay(lab, node):
    lab.sh(node, "systemctl kill --signal=KILL rackrail-gateway-relay")
    eventually(lambda: endpoint(lab, None, node).status("/v1/models") == 401)


def totals(rows):
    """Each model's prompt and completion tokens."""
    found = {}
    for row in rows:
        prompt, completion = found.get(row["model"], (0, 0))
        found[row["model"]] = [prompt + row["prompt_tokens"], completion + row["completion_tokens"]]
    return found


_METRICS = """
import json, sys, urllib.request
spec = json.load(open(f"/var/lib/rackrail/services/{sys.argv[1]}/current/release.json"))["spec"]
url = f"http://{spec['address']}:{spec['serve'][spec['serve'].index('--port') + 1]}/metrics"
print(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read().decode())
"""


def engine_counts(lab, service):
    """Its prompt and completion tokens, as its only engine tells them."""
    script = f"[ ! -d /var/lib/rackrail/services/{service} ] || python3 - {service}"
    metrics = "".join(lab.sh(node, script, stdin=_METRICS) for node in NODES)
    values = (re.findall(rf"(?m)^vllm:{name}_tokens_total\S* (\S+)", metrics) for name in ("prompt", "generation"))
    return [int(sum(map(float, found))) for found in values]
