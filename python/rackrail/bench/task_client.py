"""Puts a load on a service that embeds, reranks or transcribes. Each client asks again as soon as it has its answer.

It runs on a replica's head, from its source, and needs Python 3.9's standard library alone.
"""

from __future__ import annotations

import base64
import contextlib
import http.client
import io
import itertools
import json
import random
import resource
import secrets
import ssl
import struct
import sys
import threading
import time
import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

MARK = "rackrail-bench:"
_REPLY_SECONDS = 600
_MOST_ERRORS = 5
# OpenSSL's flag, which Python names only from 3.10 on.
_PARTIAL_CHAIN = 0x80000
_PEM_END = "-----END CERTIFICATE-----"
# Most tokenizers have one token for each.
_WORDS = "house water green table music river paper small night bread window garden road light stone winter"
_SHUFFLED_WORDS = 16
_QUERY = "which house by the river has a garden"


class Request(TypedDict):
    """The folders of the replica and its door, and the load. With `may_shorten`, inputs are cut to the context."""

    replica: str
    door: str
    gateway_key: str | None
    task: str
    concurrency: int
    prompts: int
    seed: int
    input_tokens: int
    batch: int
    may_shorten: bool


class Result(TypedDict):
    """`latencies` are in seconds, of the requests that succeeded. Each of those carried `amount` of the task's unit."""

    input_tokens: int
    amount: float
    latencies: list[float]
    tokens: int
    errors: list[str]
    seconds: float
    cpu_seconds: float


class Failed(Exception):
    def __init__(self, why: str, status: int | None = None) -> None:
        super().__init__(why)
        self.status = status


class Call(NamedTuple):
    """The reply must have `field`, with that many `entries`, unless that is None."""

    path: str
    content_type: str
    body: bytes
    field: str
    entries: int | None


class Door:
    def __init__(self, folder: Path, own_address: str, gateway_key: str | None = None) -> None:
        door = json.loads((folder / "door.json").read_text())["door"]
        addresses = [address for _, address in door["hosts"]]
        self._address, self._port = own_address if own_address in addresses else addresses[0], door["port"]
        if gateway_key:
            key = json.loads((folder / "secrets.json").read_text())["keys"][gateway_key][0]
        else:
            key = (folder / "api.key").read_text().strip() if door["keyed"] else ""
        self._key = {"Authorization": f"Bearer {key}"} if key else {}
        self._tls: ssl.SSLContext | None = None
        if door["tls"]:
            # The door's own certificate is trusted, whatever name it has.
            chain = json.loads((folder / "secrets.json").read_text())["certificate"]
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            self._tls.check_hostname = False
            self._tls.verify_flags |= _PARTIAL_CHAIN
            self._tls.load_verify_locations(cadata=chain.partition(_PEM_END)[0] + _PEM_END)

    def connection(self) -> http.client.HTTPConnection:
        if self._tls:
            return http.client.HTTPSConnection(self._address, self._port, timeout=_REPLY_SECONDS, context=self._tls)
        return http.client.HTTPConnection(self._address, self._port, timeout=_REPLY_SECONDS)

    def ask(self, connection: http.client.HTTPConnection, call: Call) -> Any:
        try:
            headers = {"Content-Type": call.content_type, **self._key}
            connection.request("POST" if call.body else "GET", call.path, call.body or None, headers)
            reply = connection.getresponse()
            text = reply.read()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise Failed(f"{type(error).__name__}: {error}") from error
        if reply.status != 200:
            raise Failed(f"{reply.status} {text[:200].decode(errors='replace').strip()}", reply.status)
        with contextlib.suppress(ValueError, LookupError, TypeError):
            answer = json.loads(text)
            size = len(answer[call.field])
            if call.entries in (None, size):
                return answer
        raise Failed(f"the reply's `{call.field}` is missing or incomplete")

    def ask_once(self, call: Call) -> Any:
        with contextlib.closing(self.connection()) as connection:
            return self.ask(connection, call)


def text_call(task: str, model: str, words: int, batch: int, dice: random.Random) -> Call:
    """All texts have the same words, and so one length. They begin differently, which defeats the prefix cache."""
    listed = list(itertools.islice(itertools.cycle(_WORDS.split()), words))
    opening, rest = listed[:_SHUFFLED_WORDS], listed[_SHUFFLED_WORDS:]
    # A tokenizer may split a word that has no space before it, so the first is always the same.
    texts = [" ".join(["the", *dice.sample(opening, len(opening)), *rest]) for _ in range(batch)]
    if task == "rerank":
        body = {"model": model, "query": _QUERY, "documents": texts}
        return Call("/v1/rerank", "application/json", json.dumps(body).encode(), "results", batch)
    # OpenAI's client asks for base64 too. Parsing the numbers would make this one the bottleneck.
    body = {"model": model, "input": texts, "encoding_format": "base64"}
    return Call("/v1/embeddings", "application/json", json.dumps(body).encode(), "data", batch)


def speech_call(model: str, audio: bytes, language: str | None) -> Call:
    fields = {"model": model, "temperature": "0", **({"language": language} if language else {})}
    parts = [(f'name="{name}"', value.encode()) for name, value in fields.items()]
    parts.append(('name="file"; filename="recording"', audio))
    boundary = secrets.token_hex(16)
    body = b"".join(
        f"--{boundary}\r\nContent-Disposition: form-data; {names}\r\n\r\n".encode() + content + b"\r\n"
        for names, content in parts
    )
    body += f"--{boundary}--\r\n".encode()
    return Call("/v1/audio/transcriptions", f"multipart/form-data; boundary={boundary}", body, "text", None)


def _usage(answer: Any, field: str) -> int:
    return int((answer.get("usage") or {}).get(field) or 0)


def most_words(tokens: int, count_tokens: Callable[[int], int]) -> int:
    """The most words that come to no more than `tokens`, as the engine counts them with its template."""

    # A refusal of the shortest input is not about its length.
    count_tokens(0)
    fitting, too_many = 0, tokens + 1
    while too_many - fitting > 1:
        words = (fitting + too_many) // 2
        try:
            fits = count_tokens(words) <= tokens
        except Failed as failure:
            if failure.status != 400:
                raise
            fits = False
        fitting, too_many = (words, too_many) if fits else (fitting, words)
    return fitting


def seconds_of(audio: bytes) -> float | None:
    """Of Ogg or WAV. The engine tells the length of any recording, but rounds it up to whole seconds."""
    with contextlib.suppress(wave.Error, EOFError, ValueError, struct.error, ZeroDivisionError):
        if not audio.startswith(b"OggS"):
            with wave.open(io.BytesIO(audio)) as recording:
                return float(recording.getnframes() / recording.getframerate())
        # Each page has the number of samples up to its end.
        samples: int = struct.unpack_from("<q", audio, audio.rindex(b"OggS\0") + 6)[0]
        if (header := audio.find(b"OpusHead", 0, 100)) >= 0:
            return (samples - int(struct.unpack_from("<H", audio, header + 10)[0])) / 48000
        return samples / int(struct.unpack_from("<I", audio, audio.index(b"\x01vorbis", 0, 100) + 12)[0])
    return None


def closed_loop(door: Door, call_of: Callable[[int], Call], request: Request, amount: float) -> Result:
    numbers, has_begun = iter(range(request["prompts"])), threading.Event()
    answered: list[tuple[float, int]] = []
    errors: dict[str, None] = {}

    def one_client() -> None:
        has_begun.wait()
        with contextlib.closing(door.connection()) as connection:
            for call in map(call_of, numbers):
                asked = time.monotonic()
                try:
                    tokens = _usage(door.ask(connection, call), "total_tokens")
                    answered.append((time.monotonic() - asked, tokens))
                except Failed as failure:
                    errors[str(failure)] = None

    clients = [threading.Thread(target=one_client, daemon=True) for _ in range(request["concurrency"])]
    for client in clients:
        client.start()
    began, cpu_before = time.monotonic(), time.process_time()
    has_begun.set()
    for client in clients:
        client.join()
    return {
        "input_tokens": request["input_tokens"],
        "amount": amount,
        "latencies": [round(latency, 6) for latency, _ in answered],
        "tokens": sum(tokens for _, tokens in answered),
        "errors": list(errors)[:_MOST_ERRORS],
        "seconds": time.monotonic() - began,
        "cpu_seconds": time.process_time() - cpu_before,
    }


def _transcribe(door: Door, probe: Any, request: Request) -> dict[str, object]:
    check = probe["checks"][0]
    audio = base64.b64decode(check["audio"])
    call = speech_call(probe["model"], audio, check.get("language"))
    warm_up = door.ask_once(call)
    if not (seconds := seconds_of(audio) or _usage(warm_up, "seconds")):
        raise Failed("the engine does not report the length of the recording in `verify`, which is neither Ogg nor WAV")
    return {"result": closed_loop(door, lambda _: call, request, seconds)}


def _search(door: Door, probe: Any, request: Request) -> dict[str, object]:
    task, model, tokens = request["task"], probe["model"], request["input_tokens"]
    models = door.ask_once(Call("/v1/models", "application/json", b"", "data", None))["data"]
    context = next((listed["max_model_len"] for listed in models if listed.get("max_model_len")), tokens)
    if tokens > context and not request["may_shorten"]:
        return {"context": context}
    tokens = min(tokens, context)

    def count_tokens(words: int) -> int:
        return _usage(door.ask_once(text_call(task, model, words, 1, random.Random())), "total_tokens")

    words = most_words(tokens, count_tokens)

    def call_of(number: int) -> Call:
        return text_call(task, model, words, request["batch"], random.Random(f"{request['seed']} {number}"))

    return {"result": closed_loop(door, call_of, {**request, "input_tokens": tokens}, request["batch"])}


def main(request: Request) -> None:
    """It prints the engine's command, and the `result`, or else the `context` that the inputs would not fit."""
    # Each client takes a socket and a stack.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    threading.stack_size(2**19)
    spec = json.loads(Path(request["replica"], "current/release.json").read_text())["spec"]
    probe = json.loads(Path(request["replica"], "proven.json").read_text())["probe"]
    door = Door(Path(request["door"]), spec["address"], request["gateway_key"])
    try:
        reply = (_transcribe if request["task"] == "transcribe" else _search)(door, probe, request)
    except Failed as failure:
        print(failure)
        return
    print("\n" + MARK + json.dumps({"serve": spec["serve"], **reply}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
