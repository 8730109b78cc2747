"""A curl line that makes a first request of a service."""

import json
import shlex

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import EMBED, RERANK, TRANSCRIBE
from rackrail.collection import collection_folder
from rackrail.results import Endpoint

_QUESTION = "What is the capital of France?"


def curl_line(endpoint: Endpoint) -> str:
    """The key goes in through a pipe, which keeps it out of `ps` and the shell's history."""
    curl = ["curl", "-s", *_request(endpoint)]
    if certificate := endpoint.get("certificate_file"):
        curl += ["--cacert", certificate]
    if endpoint["api_key_file"] is None:
        return shlex.join(curl)
    header = ["sed", "s/^/Authorization: Bearer /", endpoint["api_key_file"]]
    return f"{shlex.join(header)} | {shlex.join([*curl, '-H', '@-'])}"


def _request(endpoint: Endpoint) -> list[str]:
    url, model, task = endpoint["url"], endpoint["model"], endpoint["task"]

    def posting(path: str, **fields: object) -> list[str]:
        return [f"{url}/{path}", "-H", "Content-Type: application/json", "-d", json.dumps({"model": model, **fields})]

    if task == TRANSCRIBE:
        recording = collection_folder() / "plugins/plugin_utils/data/speech.ogg"
        return [f"{url}/audio/transcriptions", "--form-string", f"model={model}", "-F", f'file=@"{recording}"']
    if task == RERANK:
        return posting("rerank", query=_QUESTION, documents=["Bread is made of flour.", "Paris is France's capital."])
    if task == EMBED:
        return posting("embeddings", input=_QUESTION)
    return posting("chat/completions", messages=[{"role": "user", "content": _QUESTION}])
