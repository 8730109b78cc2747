"""Asking an endpoint known questions, and judging what it says."""

from __future__ import annotations

import contextlib
import http.client
import json
import re
import ssl
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypedDict

from ..contracts.release import Check
from .message import Message
from .metrics import RankMetrics, finished_by_rank, readings_in

# Tells the front door which replica to ask.
ENGINE_HEADER = "x-rackrail-engine"
HEALTH_PATH = "/health"
_PLAIN_TOKENS = 24
# A reasoning model thinks first.
_CHAT_TOKENS = 2048
_BURSTS = 6
_MOST_AT_ONCE = 128
_PEM_END = "-----END CERTIFICATE-----"
# OpenSSL's flag, which Python names only from 3.10 on.
_PARTIAL_CHAIN = 0x80000


class Answer(TypedDict):
    rank: int
    asked: str
    answer: str


class Unproven(Exception):
    pass


class WrongAnswer(Unproven):
    pass


@dataclass(frozen=True)
class Endpoint:
    """http.client, because it knows nothing of proxy variables. With a `certificate`, only that one is trusted."""

    address: str
    port: int
    key: str | None = None
    timeout: float = 300
    engine: str | None = None
    certificate: str | None = None

    def request(self, path: str, body: object = None, rank: int | None = None, method: str = "") -> tuple[int, str]:
        with self.reply(path, body, rank, method) as reply:
            return reply.status, reply.read().decode(errors="replace")

    @contextlib.contextmanager
    def reply(self, path: str, body: object, rank: int | None, method: str = "") -> Iterator[http.client.HTTPResponse]:
        """Leaving the block hangs up, and the engine then drops the request."""
        headers = {"Content-Type": "application/json"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        if self.engine:
            headers[ENGINE_HEADER] = self.engine
        if rank is not None:
            headers["X-data-parallel-rank"] = str(rank)
        connection = self._connection()
        try:
            method = method or ("GET" if body is None else "POST")
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            with connection.getresponse() as reply:
                yield reply
        except (OSError, http.client.HTTPException) as error:
            reason = f"no answer in {self.timeout:.0f} s" if "timed out" in str(error) else str(error)
            raise Unproven(f"{path} on {self.address}:{self.port}: {reason}") from error
        finally:
            connection.close()

    def status(self, path: str) -> int | None:
        """None if nothing answers."""
        with contextlib.suppress(Unproven):
            return self.request(path)[0]
        return None

    def _connection(self) -> http.client.HTTPConnection:
        if not self.certificate:
            return http.client.HTTPConnection(self.address, self.port, timeout=self.timeout)
        context = trusting_only(self.certificate)
        return http.client.HTTPSConnection(self.address, self.port, timeout=self.timeout, context=context)

    def json(self, path: str, body: object = None, rank: int | None = None) -> Any:
        status, text = self.request(path, body, rank)
        try:
            if status == 200:
                return json.loads(text)
        except ValueError:
            pass
        raise Unproven(f"{path} answered {status}: {text.strip()[:300]}")


def trusting_only(chain: str) -> ssl.SSLContext:
    """The first certificate of a chain, under whatever name or address its server is reached."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags |= _PARTIAL_CHAIN
    context.load_verify_locations(cadata=first_certificate(chain))
    return context


def first_certificate(pem: str) -> str:
    """Of a chain, or of a certificate that is followed by its key."""
    return "".join(pem.partition(_PEM_END)[:2]) if _PEM_END in pem else ""


def is_up(engine: Endpoint, ready_path: str | None = None) -> bool:
    """That proves nothing yet: it only says when to begin asking. Ray Serve listens long before it has a model."""
    return engine.status(ready_path) == 200 if ready_path else engine.status(HEALTH_PATH) is not None


def read_metrics(engine: Endpoint) -> dict[int, RankMetrics]:
    with contextlib.suppress(Unproven):
        return readings_in(engine.request("/metrics")[1])
    return {}


def ask_for_a_token(engine: Endpoint, model: str, rank: int | None) -> None:
    engine.json("/v1/completions", {"model": model, "prompt": "Monday,", "max_tokens": 1}, rank)


def contains(answer: str, expected: Sequence[str]) -> bool:
    """Whether the answer has each expected text, in order and as whole words, whatever the case."""
    position = 0
    for text in expected:
        before, after = (r"(?<!\w)" if re.match(r"\w", text) else ""), (r"(?!\w)" if re.search(r"\w$", text) else "")
        # Scripts that are written without spaces have no word boundaries to look for.
        found = re.compile(before + re.escape(text) + after, re.IGNORECASE | re.ASCII).search(answer, position)
        if not found:
            return False
        position = found.end()
    return True


def prove(endpoint: Endpoint, model: str, checks: Sequence[Check], ranks: int) -> list[Answer]:
    """Put every check to every data-parallel rank, all at once, so that batching is tried as well."""

    def examine(rank: int, check: Check) -> Answer:
        try:
            return _ask(endpoint, model, check, rank if ranks > 1 else None)
        except Unproven as failure:
            raise type(failure)(f"data-parallel rank {rank}: {failure}" if ranks > 1 else str(failure)) from failure

    with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        asked = [pool.submit(examine, rank, check) for rank in range(ranks) for check in checks]
        return [answer.result() for answer in asked]


def prove_every_rank(
    endpoint: Endpoint, engine: Endpoint, model: str, checks: Sequence[Check], ranks: int
) -> list[Answer]:
    """Older engines ignore the rank header, so the engine's own counters must show that each rank answered."""

    def counts() -> dict[str, float]:
        return finished_by_rank(engine.request("/metrics")[1])

    before = counts() if ranks > 1 else {}
    answers = prove(endpoint, model, checks, ranks)
    if ranks == 1:
        return answers
    if len(before) < ranks:
        # An engine that heeds the header refuses a rank that it does not have.
        if engine.request("/v1/completions", {"model": model, "prompt": "a", "max_tokens": 1}, ranks)[0] == 200:
            raise Unproven(
                "this engine's ranks can be told apart only by its metrics, which disable-log-stats turns off"
            )
        return answers
    for __ in range(_BURSTS):
        silent = sorted(rank for rank, count in counts().items() if count <= before.get(rank, 0))
        if not silent:
            return answers
        # Requests that arrive together are spread over the ranks.
        with ThreadPoolExecutor(2 * ranks) as pool:
            list(pool.map(lambda __: prove(endpoint, model, checks, 1), range(2 * ranks)))
    raise Unproven(f"no request reaches data-parallel rank {', '.join(silent)}")


def _ask(endpoint: Endpoint, model: str, check: Check, rank: int | None) -> Answer:
    """A plain completion suits base models and spares reasoning models their thinking; chat is the second chance."""
    wrong: list[str] = []
    for asked, complete in ((check["prompt"], _complete), (check["chat"], _chat)):
        if asked is None:
            continue
        try:
            answer = complete(endpoint, model, asked, rank)
        except (LookupError, TypeError) as error:
            raise Unproven(f"the reply to {asked!r} is not a completion") from error
        except Unproven:
            if wrong:  # A base model has no chat template.
                break
            raise
        if contains(answer, check["expect"]):
            return {"rank": rank or 0, "asked": asked, "answer": answer}
        wrong.append(f"{asked!r} got {answer[-120:]!r}")
    raise WrongAnswer(f"wrong answer: expected {' then '.join(map(repr, check['expect']))}, but {', and '.join(wrong)}")


def _complete(endpoint: Endpoint, model: str, prompt: str, rank: int | None) -> str:
    body = {"model": model, "temperature": 0, "prompt": prompt, "max_tokens": _PLAIN_TOKENS}
    return str(endpoint.json("/v1/completions", body, rank)["choices"][0]["text"])


def _chat(endpoint: Endpoint, model: str, question: str, rank: int | None) -> str:
    body = {"model": model, "temperature": 0, "messages": [{"role": "user", "content": question}]}
    # Ray Serve does not say how long the context is, and the engine refuses a limit beyond it.
    if context := endpoint.json("/v1/models")["data"][0].get("max_model_len"):
        body["max_tokens"] = min(_CHAT_TOKENS, context // 2)
    message = Message()
    message.add(endpoint.json("/v1/chat/completions", body, rank))
    return message.answer
