"""Which requests may reach an engine: none by which one client could stall it, end it or make it call out.

The rules hold for every vLLM version. Whatever else is wrong with a request is left for the engine to say.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from . import bodies, media, schemas
from .refusals import Refusal
from .routes import CHAT, CHAT_BATCH, COMPLETIONS, DECISIONS, EMBEDDINGS, FORM_PATHS, SCORING_PATHS

Headers = Sequence[tuple[str, str]]

# An input to embed or score costs one pass. With the default limit this makes 2,048, as in OpenAI's API.
ITEMS_PER_SEQUENCE = 8
LOCAL_MEDIA = "allowed-local-media-path"
# Newer engines refuse these fields unless they have the flag. Older ones run any template, scale an image to any size,
# and die of a bad tensor.
_FLAG_FOR = {
    "chat_template": "trust-request-chat-template",
    **dict.fromkeys(("mm_processor_kwargs", "media_io_kwargs"), "trust-request-mm-kwargs"),
    "prompt_embeds": "enable-prompt-embeds",
    **dict.fromkeys(("image_embeds", "audio_embeds", "video_embeds"), "enable-mm-embeds"),
}
ENGINE_FLAGS = sorted({LOCAL_MEDIA, *_FLAG_FOR.values()})

_PAIRED = ("query", "queries", "documents", "items", "text_1", "text_2", "data_1", "data_2")
_INPUTS = {EMBEDDINGS: ("input", "messages"), **dict.fromkeys(SCORING_PATHS, _PAIRED)}
_BATCHES = {CHAT_BATCH: "messages", DECISIONS: "questions"}
_CONVERSATIONS = ("messages", "input", "system", "previous_input_messages")
# The engine goes through each of these for every token.
_STOP_LISTS = ("stop", "stop_sequences", "stop_token_ids", "bad_words")
_COMPRESSED = re.compile(r"gzip|deflate|br|zstd|compress", re.IGNORECASE)
# MoRI-IO's connector dials the address that follows this in a request's id.
_PEER_ADDRESS = re.compile(r"___(prefill|decode)_addr")


class Limits(TypedDict):
    """`engine_flags` are those of ENGINE_FLAGS that the engines have. `vocabulary` is None where it is not known."""

    sequences: int
    scored_tokens: int
    schema_properties: int
    media_domains: list[str]
    engine_flags: list[str]
    vocabulary: int | None


def admit(path: str, headers: Headers, body: bytes, limits: Limits) -> dict[str, Any]:
    """Raise a Refusal, or return the fields of a JSON body. The headers' names are in lower case."""
    for name, value in headers:
        if name == "content-encoding" and _COMPRESSED.search(value):
            raise Refusal("The engine does not read a compressed body. Send it with no Content-Encoding.")
        _check_request_id(name, value)
    if path in FORM_PATHS:
        content_type = "; ".join(value for name, value in headers if name == "content-type")
        for name, start, end in bodies.form_fields(body, content_type):
            value = body[start:end].decode(errors="replace")
            is_json = name == "vllm_xargs" and value.strip()
            _check_options(path, {name: bodies.json_fields(value.encode()) if is_json else value or None}, limits)
        return {}
    fields = bodies.json_fields(body)
    _check_options(path, fields, limits)
    _check_lists(path, fields, limits["sequences"])
    _check_scoring(path, fields, len(body), limits["scored_tokens"])
    _check_tokens(fields, limits["vocabulary"])
    _check_content(path, fields, limits)
    schemas.check_size(path, fields, limits["schema_properties"])
    return fields


def _check_options(path: str, fields: Mapping[str, Any], limits: Limits) -> None:
    _check_request_id("request_id", fields.get("request_id"))
    for options in (fields, _mapping(fields.get("vllm_xargs"))):
        for name, value in options.items():
            if name.endswith("_transfer_params") and value is not None:
                raise Refusal(f"Only the service's own router may set {name[:64]}. Leave it out.", name[:64])

    # With beam search, `n` is the width.
    each, field = max((_number(name, fields.get(name)), name) for name in ("n", "best_of"))
    prompts = 1
    if path == COMPLETIONS:
        prompts = max(1, _count(fields.get("prompt")) + _count(fields.get("prompt_embeds")))
    elif path in _BATCHES:
        prompts = max(1, len(_list(fields.get(_BATCHES[path]))))
    if max(each, 1) * prompts > limits["sequences"]:
        what = f"The request asks for more than {limits['sequences']} answers ({field} times its prompts)"
        fix = "Send several requests, or have the service's sequence_limit raised."
        raise Refusal(f"{what}. {fix}", field if each > 1 else _BATCHES.get(path, "prompt"))


def _check_request_id(name: str, value: Any) -> None:
    if isinstance(value, str) and _PEER_ADDRESS.search(value):
        raise Refusal(f"{name} names a KV transfer's peer, which only the service's own router may do.", name)


def _check_lists(path: str, fields: Mapping[str, Any], sequences: int) -> None:
    most = sequences * ITEMS_PER_SEQUENCE
    sizes = {name: len(fields[name]) for name in _STOP_LISTS if isinstance(fields.get(name), list)}
    sizes |= {name: _count(fields.get(name), is_chat=path == EMBEDDINGS) for name in _INPUTS.get(path, ())}
    for name, size in sizes.items():
        if size > most:
            why = f"{ITEMS_PER_SEQUENCE} times the service's sequence_limit"
            raise Refusal(f"{name} has {size} items, and the most is {most}: {why}.", name)


def _check_scoring(path: str, fields: Mapping[str, Any], body_size: int, most: int) -> None:
    """A prompt's log-probabilities take six bytes for each token times the vocabulary, and vLLM keeps no GPU memory
    for them. The door has no tokenizer, so it counts bytes, of which a token has at least one."""
    is_chat = path in (CHAT, CHAT_BATCH)
    if not is_chat and path != COMPLETIONS:
        return
    # A chat's `top_logprobs` is 0 when it is left out, and that scores the prompt too.
    echoes = fields.get("echo") and (is_chat or fields.get("logprobs") is not None)
    if fields.get("prompt_logprobs") is None and not echoes:
        return
    size = body_size if is_chat or fields.get("prompt_embeds") else _longest(fields.get("prompt"))
    if size > most:
        field = "echo" if fields.get("prompt_logprobs") is None else "prompt_logprobs"
        what = f"{field} scores every token of the prompt, and the service scores at most {most}"
        counted = "Each byte of a text prompt, or of a chat request's body, counts as one token"
        fix = "Send less, send token ids, or have the service's prompt_logprobs_limit raised."
        raise Refusal(f"{what}. {counted}: here {size}. {fix}", field)


def _longest(prompt: Any) -> int:
    prompts = prompt if isinstance(prompt, list) and not _is_token_ids(prompt) else [prompt]
    return max(map(_most_tokens, prompts), default=0)


def _most_tokens(prompt: Any) -> int:
    return len(prompt.encode(errors="surrogatepass") if isinstance(prompt, str) else _list(prompt))


def _check_tokens(fields: Mapping[str, Any], vocabulary: int | None) -> None:
    """Older engines use these ids as indexes on the GPU, unchecked, and end if one is out of range."""
    indexes = {"logit_bias": list(_mapping(fields.get("logit_bias")))}
    if _number("min_tokens", fields.get("min_tokens")) > 0:
        indexes["stop_token_ids"] = _list(fields.get("stop_token_ids"))
    for name, tokens in indexes.items():
        if not all(0 <= _number(name, token) < (vocabulary or 2**31) for token in tokens):
            raise Refusal(f"{name} has a token id that is not in the model's vocabulary.", name)
    # They check a prompt's highest id, but not its lowest.
    for name in ("prompt", "input"):
        given = _list(fields.get(name))
        prompts = [given] if _is_token_ids(given) else map(_list, given)
        if any(_is_negative(token) for prompt in prompts for token in prompt):
            raise Refusal(f"{name} has a negative token id.", name)


def _check_content(path: str, fields: Mapping[str, Any], limits: Limits) -> None:
    flags = limits["engine_flags"]
    _check_flags(fields, flags)
    _check_flags(_mapping(fields.get("chat_template_kwargs")), flags)
    for field in _INPUTS.get(path, _CONVERSATIONS):
        for part in media.content_parts(fields.get(field)):
            _check_flags(part, flags)
            for url in media.urls_in(part):
                media.check_url(url, field, limits["media_domains"], local_files=LOCAL_MEDIA in flags)


def _check_flags(fields: Mapping[str, Any], flags: Sequence[str]) -> None:
    for name, flag in _FLAG_FOR.items():
        if fields.get(name) and flag not in flags:
            raise Refusal(f"The service takes no {name} from a client: its args lack {flag}.", name)


def _number(name: str, value: Any) -> float:
    """The engine takes "5000", "5_000" and 5000.0 for 5000. Text that is not understood here might be so there."""
    if isinstance(value, (int, float)):
        return value
    try:
        return float(value.replace("_", "")) if isinstance(value, str) else 0
    except ValueError:
        raise Refusal(f"{name} has {value[:32]!r} where a number belongs.", name) from None


def _is_token_ids(items: list[Any]) -> bool:
    return any(isinstance(item, (int, float)) for item in items)


def _is_negative(token: Any) -> bool:
    return token < 0 if isinstance(token, (int, float)) else isinstance(token, str) and "-" in token


def _count(inputs: Any, *, is_chat: bool = False) -> int:
    """A list of token ids is one input. So is a list of messages, where there can be a chat."""
    if not isinstance(inputs, list):
        return int(inputs is not None)
    pieces = (int, float, dict) if is_chat else (int, float)
    return sum(not isinstance(item, pieces) for item in inputs) or min(len(inputs), 1)


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
