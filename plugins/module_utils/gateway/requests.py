"""What the gateway reads in a request's body, and the few bytes of it that it changes."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator
from email.message import Message
from typing import Any, TypedDict

from ..relay import bodies
from ..relay.lookups import continued_response
from ..relay.refusals import Refusal
from ..relay.routes import CHAT, COMPLETIONS, FORM_PATHS, RESPONSES

# From where, up to where, and the text that goes there.
Edit = tuple[int, int, str]
Spans = dict[str, tuple[int, int]]

_FORM_USAGE = ("stream_include_usage", "stream_continuous_usage_stats")
_READ = (
    "model",
    "stream",
    "stream_options",
    "n",
    "background",
    "store",
    "previous_response_id",
    "encoding_format",
    *_FORM_USAGE,
)
# Pydantic's.
_TRUE = ("true", "1", "1.0", "on", "t", "y", "yes")
_OF_A_PROMPT = ("prompt", "messages", "system", "tools", "chat_template_kwargs", "add_special_tokens")
_LONGEST_VALUE, _LARGEST_PROMPT = 4096, 8 * 2**20
_OPENING, _COLON, _AFTER_VALUE = (re.compile(rf"[ \t\r\n]*([{marks}])[ \t\r\n]*") for marks in ("{", ":", ",}"))
_NO_MODEL = "The request names no model. GET /v1/models lists those that this key may use."


class Asked(TypedDict):
    """`edits` have a stream count its tokens. The client itself `wants_total` at its end, or `wants_running` counts."""

    model: str
    model_at: tuple[int, int]
    is_form: bool
    edits: list[Edit]
    wants_total: bool
    wants_running: bool
    answers_each: int
    continues: str | None
    is_stored: bool


def read(path: str, content_type: str, body: bytes) -> Asked:
    is_form = path in FORM_PATHS
    spans = _unique(bodies.form_fields(body, content_type) if is_form else _members(body))
    boundary = _boundary_around(spans, content_type, body) if is_form else ""
    with bodies.reading_json():
        values = {name: body[start:end].decode() for name, (start, end) in spans.items()}
        fields: dict[str, Any] = values if is_form else {name: json.loads(text) for name, text in values.items()}
    if not (fields.get("model") and isinstance(fields["model"], str)):
        raise Refusal(_NO_MODEL, "model")
    if path == RESPONSES and _is_true(fields.get("background")):
        raise Refusal("The gateway cannot count a response that runs in the background. Stream it.", "background")
    if fields.get("encoding_format") == "bytes_only":
        raise Refusal("The engine reports no token count with bytes_only. Ask for bytes or base64.", "encoding_format")
    options = fields.get("stream_options") or {}
    edits, wishes = list[Edit](), [None, None]
    if is_form and _is_true(fields.get("stream")):
        edits, wishes = _form_edits(spans, boundary), [fields.get(name) for name in _FORM_USAGE]
    elif path in (CHAT, COMPLETIONS) and _is_true(fields.get("stream")) and isinstance(options, dict):
        edits, wishes = (
            [_json_edit(spans, options)],
            [options.get("include_usage"), options.get("continuous_usage_stats")],
        )
    return {
        "model": fields["model"],
        "model_at": spans["model"],
        "is_form": is_form,
        "edits": edits,
        "wants_total": not edits or _is_true(wishes[0]),
        "wants_running": not edits or all(map(_is_true, wishes)),
        "answers_each": max(1, int(each[0])) if (each := re.match(r"[0-9]{1,9}", str(fields.get("n")))) else 1,
        "continues": continued_response(path, fields),
        "is_stored": path == RESPONSES and fields.get("store") is not False,
    }


def edited(body: bytes, asked: Asked, model: str) -> list[memoryview]:
    """The body in pieces, so that a large one is not copied."""
    edits = list(asked["edits"])
    if model != asked["model"]:
        edits.append((*asked["model_at"], model if asked["is_form"] else json.dumps(model)))
    whole, pieces, done = memoryview(body), [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit[0]):
        pieces += [whole[done:start], memoryview(text.encode())]
        done = end
    return [*pieces, whole[done:]]


def _is_true(value: object) -> bool:
    return str(value).lower() in _TRUE


def _unique(fields: Iterator[tuple[str, int, int]]) -> Spans:
    """Parsers differ in which of two they take, so a second one could mean another model than was allowed."""
    spans: Spans = {}
    for name, start, end in (field for field in fields if field[0] in _READ):
        if name in spans:
            raise Refusal(f"The body has {name} twice. Send it once.", name)
        if end - start > _LONGEST_VALUE:
            raise Refusal(f"{name} has over {_LONGEST_VALUE} bytes.", name)
        spans[name] = (start, end)
    return spans


def _members(body: bytes) -> Iterator[tuple[str, int, int]]:
    """The name of each member of a JSON object, and where its value starts and ends."""
    if not json.detect_encoding(body).startswith("utf-8"):
        raise Refusal("The gateway reads JSON only in UTF-8. Send the body in that encoding.")
    # With a character for each byte, places in the text are places in the body. JSON's own syntax is all ASCII.
    text, decoder = body.decode("latin-1"), json.JSONDecoder()
    bodies.check_value_count(text)
    if not (mark := _OPENING.match(text, len(codecs.BOM_UTF8) if body.startswith(codecs.BOM_UTF8) else 0)):
        raise Refusal(bodies.NO_OBJECT)
    with bodies.reading_json():
        while mark[1] != "}" and not text.startswith("}", mark.end()):
            name, end = decoder.raw_decode(text, mark.end())
            start = _expect(_COLON, text, end).end()
            end = decoder.raw_decode(text, start)[1]
            yield str(name), start, end
            mark = _expect(_AFTER_VALUE, text, end)


def _expect(mark: re.Pattern[str], text: str, at: int) -> re.Match[str]:
    if not (found := mark.match(text, at)):
        raise json.JSONDecodeError("Expecting a delimiter", text, at)
    return found


def _json_edit(spans: Spans, given: dict[str, Any]) -> Edit:
    """With a count in every event, the last one before a hang-up says what was made."""
    options = json.dumps({**given, "include_usage": True, "continuous_usage_stats": True})
    if "stream_options" in spans:
        return (*spans["stream_options"], options)
    return spans["stream"][1], spans["stream"][1], f',"stream_options":{options}'


def _boundary_around(spans: Spans, content_type: str, body: bytes) -> str:
    """Each field must be a whole part. One that only looks so, as inside the audio, the engine would not see."""
    header = Message()
    header["content-type"] = content_type
    boundary = f"\r\n--{header.get_boundary()}"
    line, last = (f"{boundary}{end}".encode(errors="replace") for end in ("\r\n", "--"))
    for name, (start, end) in spans.items():
        opening = body.rfind(line, 0, start)
        is_opened = (opening >= 0 or body.startswith(line[2:])) and body.find(last, 0, start) < 0
        if not (is_opened and body.find(b"\r\n\r\n", opening + 1) + 4 == start and body.startswith((line, last), end)):
            raise Refusal(f"The form is malformed: {name} is not between two of its boundaries.", name)
    return boundary


def _form_edits(spans: Spans, boundary: str) -> list[Edit]:
    part, at = '\r\nContent-Disposition: form-data; name="{}"\r\n\r\ntrue', spans["stream"][1]
    return [(*spans[name], "true") if name in spans else (at, at, boundary + part.format(name)) for name in _FORM_USAGE]


def prompt_of(path: str, body: bytes, model: str) -> str:
    """A request for the engine's tokenizer, which knows chats, completions and messages, but not a response's items."""
    fields = bodies.json_fields(body)
    prompt = {name: fields[name] for name in _OF_A_PROMPT if name in fields}
    if path == RESPONSES:
        given, system = fields.get("input"), fields.get("instructions")
        turns = [{"role": "system", "content": system}] if system else []
        prompt = {"messages": [*turns, {"role": "user", "content": given}]}
        if fields.get("tools") or not isinstance(given, str):
            prompt = {"prompt": "\n".join(_texts([system, given, fields.get("tools")]))}
    elif isinstance(prompt.get("prompt"), list):
        prompt = {"prompt": "".join(_texts(prompt["prompt"]))}
    if len(text := json.dumps({**prompt, "model": model})) > _LARGEST_PROMPT:
        raise Refusal("The prompt is longer than any model's context.")
    return text


def _texts(value: Any) -> Iterator[str]:
    """Media are left out, since their size says nothing of their tokens."""
    if isinstance(value, str) and not value.startswith("data:"):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _texts(item)
