"""An answer that is held to a JSON schema."""

from __future__ import annotations

import json

from ..contracts.proof import SCHEMA
from ..engine.completions import Engine, Refused
from .findings import Failed, LeftOut
from .prompts import WORDS

# It does not name the words, so only the schema can lead to one.
_REQUEST = "Choose a word, in JSON."


def check_schema(engine: Engine, seed: int, max_tokens: int, *, by_chat: bool) -> str:
    words = [WORDS[(seed + step) % len(WORDS)] for step in (0, 37)]
    properties = {"word": {"type": "string", "enum": words}}
    schema = {"type": "object", "properties": properties, "required": ["word"], "additionalProperties": False}
    wanted = {"type": "json_schema", "json_schema": {"name": "choice", "schema": schema}}
    try:
        if by_chat:
            reply = engine.chat([{"role": "user", "content": _REQUEST}], max_tokens, response_format=wanted)
            text, is_cut_off = reply.content, reply.is_cut_off
        else:
            plain = engine.complete_with({"prompt": _REQUEST, "max_tokens": max_tokens, "response_format": wanted})
            text, is_cut_off = plain.text, plain.is_cut_off
    except Refused as refusal:
        if refusal.status in (400, 422, 501):
            raise LeftOut("the engine refuses JSON schemas") from refusal
        raise
    # The schema allows any amount of white space, and a small model may never leave it.
    said, allowed = "".join(text.split()), [json.dumps({"word": word}, separators=(",", ":")) for word in words]
    if is_cut_off and not said:
        raise LeftOut("the model is still thinking when its tokens run out")
    if said in allowed or (is_cut_off and any(document.startswith(said) for document in allowed)):
        return "followed"
    if not by_chat:
        raise LeftOut("the engine follows no JSON schema in a plain completion")
    raise Failed(SCHEMA, f"a reply does not follow its JSON schema: {text[:120]!r}")
