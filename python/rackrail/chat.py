"""A streamed chat completion."""

import json
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import trusting_only
from rackrail.errors import ClusterError
from rackrail.results import Endpoint

_SILENCE_SECONDS = 600


def stream_answer(endpoint: Endpoint, messages: Sequence[Mapping[str, str]], max_tokens: int | None) -> Iterator[str]:
    url = f"{endpoint['url']}/chat/completions"
    body = {"model": endpoint["model"], "messages": messages, "max_tokens": max_tokens, "stream": True}
    request = urllib.request.Request(
        url, json.dumps(body).encode(), {"Content-Type": "application/json", **_key(endpoint)}
    )
    # No proxy: it would see the key, and seldom reaches the cluster.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), *_trust(endpoint))
    try:
        with opener.open(request, timeout=_SILENCE_SECONDS) as reply:
            for line in reply:
                if line.strip() == b"data: [DONE]":
                    return
                if line.startswith(b"data: "):
                    yield _text_of(line.removeprefix(b"data: "))
    except urllib.error.HTTPError as error:
        raise ClusterError(f"{url} answered {error.code}: {error.read().decode(errors='replace')[:500]}") from error
    except OSError as error:
        raise ClusterError(
            f"Cannot reach {url} from this machine ({error}). `rackrail tunnel` can forward the port."
        ) from error
    raise ClusterError(f"{url} broke off in the middle of its answer. See `rackrail status`.")


def _trust(endpoint: Endpoint) -> list[urllib.request.BaseHandler]:
    """The inventory's own certificate, where it names a file, and else the system's authorities."""
    file = endpoint.get("certificate_file")
    return [urllib.request.HTTPSHandler(context=trusting_only(Path(file).read_text("utf-8-sig")))] if file else []


def _text_of(data: bytes) -> str:
    chunk = json.loads(data)
    if "error" in chunk:
        raise ClusterError(f"The engine failed in the middle of its answer: {chunk['error']}")
    return "".join(choice["delta"].get("content") or "" for choice in chunk["choices"])


def _key(endpoint: Endpoint) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if (key := read_key(endpoint)) else {}


def read_key(endpoint: Endpoint) -> str | None:
    try:
        return Path(endpoint["api_key_file"]).read_text().strip() if endpoint["api_key_file"] else None
    except OSError as error:
        raise ClusterError(f"Cannot read the key ({error}). `rackrail deploy` fetches it from the nodes.") from error
