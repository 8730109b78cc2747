"""A server with vLLM's API and a toy model that copies and counts, in which any fault can be planted."""

import base64
import contextlib
import json
import random
import re
import threading
import time
import zlib
from collections import Counter
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

from standins.background_server import BackgroundServer

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Endpoint
from ansible_collections.rackrail.vllm.plugins.module_utils.proof.running import DeepProof, Reference
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.proof import ProofSettings
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.verify import checks_of

DEFAULT_CHECKS = checks_of((), "generate")

NO_TEMPLATE = "As of transformers v4.44, default chat template is no longer allowed"
RIGHT = "France. Thursday, Friday, Saturday. June, July, August."
FILLERS = [f" w{number}" for number in range(40)]
NEVER = 10**9


@dataclass
class Traits:
    """Each fault starts at a number: of tokens in the context, of requests on a rank, or of tokens generated."""

    context: int = 512
    ranks: int = 1
    noise: float = 0
    shift: float = 0
    is_random: bool = False
    recalls: float = 1
    stops_counting_at: int = NEVER
    gives_ids: bool = True
    gives_logprobs: bool = True
    heeds_rank: bool = True
    takes_salt: bool = True
    pace: float = 0.0002
    window: int = NEVER
    reach: int = NEVER
    shift_from: int = 0
    load_from: int = NEVER
    load_share: float = 1
    hangs_from: int = NEVER
    hangs_needs_length: int = 0
    overloaded_from: int = NEVER
    late_from: int = NEVER
    late_needs_load: int = 0
    penalty_from: int = NEVER
    has_bad_cache: bool = False
    sampler: str = "good"
    bad_rank: int | None = None
    template: str | None = "good"
    tool_parser: str | None = None
    reasoning_parser: str | None = None
    follows_schema: bool = True
    sees: bool | None = None


class Refusal(Exception):
    pass


def tokens_of(text):
    return re.findall(r" ?\w+|[^\w\s]", text)


class MadeUpModel(BackgroundServer):
    request_queue_size = 256

    def __init__(self, **traits):
        super().__init__(("127.0.0.1", 0), Handler)
        self.traits, self.running, self.busiest, self.salts = Traits(**traits), Counter(), Counter(), set()
        self.lock, self.chance, self.words, self.bodies = threading.Lock(), random.Random(0), [], []
        self.endpoint = Endpoint(*self.server_address, timeout=20)

    def handle_error(self, *_):
        """A client may hang up."""

    def id_of(self, token):
        with self.lock:
            if token not in self.words:
                self.words.append(token)
            return self.words.index(token)

    def best(self, seen):
        traits = self.traits
        if traits.is_random or (traits.recalls < 1 and random.Random("".join(seen)).random() > traits.recalls):
            return None
        if len(seen) < traits.stops_counting_at and seen[-1].strip().isdigit():
            return ","
        if len(seen) < traits.stops_counting_at and seen[-1] == "," and seen[-2].strip().isdigit():
            return f" {int(seen[-2]) + 1}"
        earlier = range(len(seen) - 3, max(len(seen) - traits.reach, 0) - 1, -1)
        return next((seen[place + 2] for place in earlier if seen[place : place + 2] == seen[-2:]), None)

    def step(self, seen, generated, rank, is_cached):
        traits, load = self.traits, self.running[rank]
        is_here = traits.bad_rank in (None, rank)
        is_spoilt = is_here and (
            len(seen) > traits.window
            or (load >= traits.load_from and self.chance.random() < traits.load_share)
            or (generated >= traits.late_from and load >= traits.late_needs_load)
            or (is_cached and traits.has_bad_cache)
        )
        own = random.Random("".join(seen[-6:]) + str(is_spoilt))
        others = own.sample(FILLERS, 5)
        best = " !" if is_spoilt else self.best(seen)
        scores = {token: -1.5 - 0.1 * place for place, token in enumerate(others)}
        if best:
            scores = {best: -0.01, **{token: score - 5 for token, score in list(scores.items())[:4] if token != best}}
        shift = traits.shift if is_here and len(seen) >= traits.shift_from else 0
        scores = {
            token: score + self.chance.gauss(0, traits.noise) - shift * (place > 0)
            for place, (token, score) in enumerate(scores.items())
        }
        return (min if generated >= traits.penalty_from else max)(scores, key=scores.get), scores

    def drawn(self, likeliest, scores, generated):
        if self.traits.sampler == "failing":
            raise Refusal(500, "Out of range float values are not JSON compliant")
        if self.traits.sampler == "crashing":
            raise ConnectionResetError
        if self.traits.sampler == "hanging":
            time.sleep(3)
        if self.traits.sampler == "taking the second":
            return sorted(scores, key=scores.get)[-2]
        return " !" if self.traits.sampler == "garbling its drafts" and generated else likeliest

    def complete(self, body, rank):
        traits, prompt = self.traits, body["prompt"]
        seen = tokens_of(prompt) if isinstance(prompt, str) else [self.words[number] for number in prompt]
        if len(seen) + body["max_tokens"] > traits.context:
            raise Refusal(400, "This model's maximum context length is exceeded")
        usage = {"prompt_tokens": len(seen)}
        if "response_format" in body or "stop" in body:
            yield {"choices": [{"text": self.reply(body, prompt), "finish_reason": "stop"}], "usage": usage}
            return
        is_cached = (key := (body.get("cache_salt"), "".join(seen[:32]))) in self.salts
        self.salts.add(key)
        ids = {"prompt_token_ids": list(map(self.id_of, seen))} if traits.gives_ids else {}
        for generated in range(body["max_tokens"]):
            time.sleep(traits.pace)
            while self.running[rank] >= traits.hangs_from and usage["prompt_tokens"] >= traits.hangs_needs_length:
                time.sleep(0.05)
            token, scores = self.step(seen, generated, rank, is_cached)
            if body["temperature"] and traits.bad_rank in (None, rank):
                token = self.drawn(token, scores, generated)
            seen.append(token)
            choice = {"text": token, "finish_reason": "length" if generated + 1 == body["max_tokens"] else None}
            if body.get("logprobs") and traits.gives_logprobs:
                choice["logprobs"] = {"tokens": [token], "top_logprobs": [scores]}
                choice |= {**ids, "token_ids": [self.id_of(token)]} if ids else {}
            yield {"choices": [choice], "usage": usage}

    def reply(self, body, asked):
        if "response_format" in body and self.traits.follows_schema:
            word = body["response_format"]["json_schema"]["schema"]["properties"]["word"]["enum"][0]
            return json.dumps({"word": word}, indent=1)
        if summed := re.search(r"(\d+) plus (\d+)", asked):
            return f"{summed[1]} + {summed[2]} makes {int(summed[1]) + int(summed[2]) + bool(self.traits.shift)}."
        return "w1 w2" if self.traits.is_random or self.traits.template == "garbling" else RIGHT

    def chat(self, body, rank):
        traits, turns = self.traits, [message["content"] for message in body["messages"]]
        if isinstance(turns[0], list):
            picture = base64.b64decode(turns[0][0]["image_url"]["url"].partition(",")[2])
            pixel = zlib.decompress(picture[picture.index(b"IDAT") + 4 :])[1:4]
            seen = ("Red", "Green", "Blue")[pixel.index(max(pixel))] if traits.sees else "Red"
            yield {"choices": [{"message": {"content": f"{seen}."}, "finish_reason": "stop"}]}
            return
        if traits.template in (None, "raising"):
            raise Refusal(400, "unexpected '}'" if traits.template else NO_TEMPLATE)
        shown = {"dropping": [], "forgetful": turns[-1:]}.get(traits.template, turns)
        if len(tokens_of(" ".join(shown))) + body["max_tokens"] > traits.context:
            raise Refusal(400, "This model's maximum context length is exceeded")
        is_spoilt = traits.bad_rank in (None, rank) and self.running[rank] >= traits.load_from
        if "response_format" in body and is_spoilt and traits.load_share == 1:
            raise Refusal(500, "The grammar has no such token")
        said = {"content": self.reply(body, turns[-1])}
        city = turns[-1].split()[-1].rstrip("?")
        if "tools" in body:
            call = {"name": "get_weather", "arguments": json.dumps({"city": city})}
            written = {
                "content": f'<tool_call>{{"name": "get_weather", "arguments": {{"city": "{city}"}}}}</tool_call>'
            }
            parsed = {"content": None, "tool_calls": [{"index": 0, "function": call}]}
            said = {
                "right": parsed,
                "wrong": written,
                "wrong in a stream": written if body.get("stream") else parsed,
                "swallowing a stream": {"content": ""} if body.get("stream") else parsed,
                "with an example": parsed if len(turns) > 1 else said,
                "slipping": {"content": written["content"].replace("}}", "")},
                "unused": {"content": f"I could call get_weather for {city}."},
            }[traits.tool_parser]
        elif traits.reasoning_parser:
            said = {
                "right": {"reasoning": "Let me see.", **said},
                "leaking": {"content": f"<think>Let me see.</think>{said['content']}"},
                "swallowing": {"reasoning": said["content"], "content": None},
            }[traits.reasoning_parser]
        finish = "length" if traits.template == "endless" else "stop"
        choice = {"delta" if body.get("stream") else "message": said, "finish_reason": finish}
        yield {"choices": [choice], "usage": {"prompt_tokens": 5 + len(tokens_of(" ".join(shown)))}}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def begin(self, status):
        self.send_response(status)
        self.end_headers()

    def do_GET(self):
        self.begin(200)
        self.wfile.write(json.dumps({"data": [{"max_model_len": self.server.traits.context}]}).encode())

    def do_POST(self):
        model, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        rank = int(self.headers.get("X-data-parallel-rank", 0)) if model.traits.heeds_rank else 0
        model.bodies.append(body)
        try:
            if "cache_salt" in body and not model.traits.takes_salt:
                raise Refusal(400, "Parameter 'cache_salt' is not supported with this instance of vLLM")
            with self.counted(rank):
                chunks = (model.chat if "messages" in body else model.complete)(body, rank)
                first = next(chunks)
                if body.get("stream"):
                    self.begin(200)
                    self.wfile.write(f"data: {json.dumps(first)}\n\n".encode())
                    for chunk in chunks:
                        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
                    last = "data: [DONE]\n\n"
                else:
                    last = json.dumps({**first, "choices": [chunk["choices"][0] for chunk in (first, *chunks)]})
                    self.begin(200)
        except Refusal as refusal:
            self.begin(refusal.args[0])
            last = json.dumps({"error": refusal.args[1]})
        self.wfile.write(last.encode())

    @contextlib.contextmanager
    def counted(self, rank):
        model = self.server
        if rank >= model.traits.ranks:
            raise Refusal(400, "There is no such rank")
        with model.lock:
            if model.running[rank] >= model.traits.overloaded_from:
                raise Refusal(503, "The queue is full")
            model.running[rank] += 1
            model.busiest[rank] = max(model.busiest[rank], model.running[rank])
        try:
            yield
        finally:
            with model.lock:
                model.running[rank] -= 1


def subject_of(traits, weights="same", checks=DEFAULT_CHECKS, has_own_template=True, **offers):
    offered = {"batch": 8, "context": None, "most_logprobs": None, "given_template": False}
    offered |= {"tools": bool(traits.tool_parser), "reasoning": bool(traits.reasoning_parser), **offers}
    subject = {"model": "m", "ranks": traits.ranks, "checks": list(checks), "offers": offered, "files": {}}
    return {
        **subject,
        "weights": weights,
        "has_own_template": has_own_template,
        "takes_images": traits.sees is not None,
    }


def proved(before=None, *, terms=(), settings=(), subject=(), questions=(), **traits):
    """The proof of a release with these traits, as it would be stored."""
    with MadeUpModel(**traits) as model:
        brief = {
            "terms": {**ProofSettings().terms(), **dict(terms)},
            "settings": dict(settings),
            "questions": questions,
        }
        deep = DeepProof(model.endpoint, subject_of(model.traits, **dict(subject)), brief, before and Reference(before))
        return json.loads(json.dumps(deep.run()))
