"""The JSON schemas, tools and grammars that a request would have the engine compile.

vLLM compiles them on a few threads that all clients share, and does not stop when the client hangs up.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from . import media
from .refusals import Refusal
from .routes import TOKENIZER_PATHS

CHARACTERS_PER_PROPERTY = 200

# `text` is the Responses API's, and `output_*` are the Messages API's. Older engines have `guided_*`.
_FIELDS = (
    *("response_format", "structured_outputs", "structural_tag", "text", "output_config", "output_format"),
    *("guided_json", "guided_regex", "guided_choice", "guided_grammar"),
)
_MAY_BE_JSON_TEXT = ("json", "guided_json", "structural_tag")
# Longer text could hold millions of values, so it is counted as it stands.
_LONGEST_PARSED_TEXT = 2**20
_TOOLS_FIX = "Send fewer or smaller tools, or leave tool_choice at auto with no tool strict"


def check_size(path: str, fields: Mapping[str, Any], most_properties: int) -> None:
    """Refuse an object that is too wide, and schemas that are too long in all.

    Width has its own limit because an object's cost grows faster than the square of its optional properties.
    """
    if path in TOKENIZER_PATHS:
        return
    most_characters = most_properties * CHARACTERS_PER_PROPERTY
    characters = 0
    schemas = {field: fields.get(field) for field in _FIELDS} | {"tools": _enforced_tools(fields)}
    for field, schema in schemas.items():
        if not schema:
            continue
        fix = (
            f"{_TOOLS_FIX if field == 'tools' else 'Send a smaller schema'}, or have the service's schema_limit raised."
        )
        for name, value in _members(field, schema):
            if name == "properties" and isinstance(value, dict) and len(value) > most_properties:
                what = f"{field} has an object with {len(value)} properties, and the most is {most_properties}"
                raise Refusal(f"{what}. {fix}", field)
            characters += _characters(name, value)
            if characters > most_characters:
                what = f"{field} brings the request's schemas to over {most_characters} characters, descriptions aside"
                why = f"{CHARACTERS_PER_PROPERTY} times its schema_limit of {most_properties}"
                raise Refusal(f"{what}, and the service takes {why}. {fix}", field)


def _enforced_tools(fields: Mapping[str, Any]) -> list[Any]:
    """Tools are only text in the prompt, unless a call is required or one of them is strict."""
    listed = fields.get("tools")
    tools = [*listed] if isinstance(listed, list) else []
    # The Messages API can also add a tool within the conversation.
    added = (part.get("tool") for part in media.content_parts(fields.get("messages")))
    tools += (tool.get("definition") for tool in added if isinstance(tool, dict))
    choice = fields.get("tool_choice") or "auto"
    mode = choice.get("type") if isinstance(choice, dict) else choice
    if mode == "none" or (mode == "auto" and not any(_function(tool).get("strict") for tool in tools)):
        return []
    chosen = _function(choice).get("name")
    return [tool for tool in tools if chosen is None or _function(tool).get("name") == chosen]


def _function(tool: Any) -> Mapping[str, Any]:
    """Chat completions nest a tool's name and `strict`. The other APIs do not."""
    function = tool.get("function", tool) if isinstance(tool, dict) else None
    return function if isinstance(function, dict) else {}


def _members(field: str, schema: Any) -> Iterator[tuple[str, Any]]:
    """Every value at any depth, with its key. A list's items have an empty one."""
    pending = [(field, schema)]
    while pending:
        name, value = pending.pop()
        if name in _MAY_BE_JSON_TEXT and isinstance(value, str) and len(value) <= _LONGEST_PARSED_TEXT:
            with contextlib.suppress(ValueError, RecursionError):
                value = json.loads(value)
        yield name, value
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += (("", item) for item in value)


def _characters(name: str, value: Any) -> int:
    """A description is no part of the grammar, and a container's members are counted one by one."""
    if name == "description" or isinstance(value, (dict, list)):
        return max(1, len(name))
    return max(1, len(name) + len(str(value)))
