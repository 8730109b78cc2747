"""Reading a request's body as the engine will. What cannot be read is refused, since an engine might read it."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from email.message import Message
from email.utils import collapse_rfc2231_value
from typing import Any

from .refusals import Refusal

NO_OBJECT = "The body must be a JSON object."
# vLLM parses a body on the loop that serves every stream. Beyond these, that takes it seconds and gigabytes.
_MOST_VALUES = 2**22
_MOST_STRINGS_AND_CONTAINERS = 2**20
# Starlette's own limit.
_MOST_FORM_FIELDS = 1000
_LONGEST_DISPOSITION = 4096
_DISPOSITION = re.compile(rb"content-disposition\s{0,64}:([^\r]*)", re.IGNORECASE)
_OTHER_CHARSET = re.compile(r'charset(?!="?(utf-?8|us-ascii|iso-8859-1)"?\s*(;|$))', re.IGNORECASE)


def json_fields(body: bytes) -> dict[str, Any]:
    """As in the engine, UTF-16 and a byte-order mark are understood, and the last of two equal keys counts."""
    with reading_json():
        text = body.decode(json.detect_encoding(body), "surrogatepass")
        check_value_count(text)
        fields = json.loads(text)
    if not isinstance(fields, dict):
        raise Refusal(NO_OBJECT)
    return fields


@contextlib.contextmanager
def reading_json() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise Refusal("The body's JSON is nested too deeply.") from None
    except ValueError as error:
        raise Refusal(f"The body is not valid JSON: {error}.") from None


def check_value_count(text: str) -> None:
    if len(text) > _MOST_STRINGS_AND_CONTAINERS and _has_too_many_values(text):
        raise Refusal("The body has millions of JSON values. Send it as several requests.")


def _has_too_many_values(text: str) -> bool:
    """They are counted without being built."""
    unescaped = text.replace("\\\\", "").replace('\\"', "")
    strings = unescaped.count('"') // 2
    if strings > _MOST_STRINGS_AND_CONTAINERS:
        return True
    structure = "".join(unescaped.split('"')[::2])
    containers = structure.count("[") + structure.count("{")
    return strings + containers > _MOST_STRINGS_AND_CONTAINERS or structure.count(",") > _MOST_VALUES


def form_fields(body: bytes, content_type: str) -> Iterator[tuple[str, int, int]]:
    """The name, start and end of whatever a parser could take for a field of a multipart form, but the audio."""
    if not content_type.lower().startswith("multipart/form-data") or _OTHER_CHARSET.search(content_type):
        raise Refusal("Send audio as multipart/form-data, with its other fields in UTF-8.")
    parts = list(itertools.islice(_DISPOSITION.finditer(body), _MOST_FORM_FIELDS + 1))
    if len(parts) > _MOST_FORM_FIELDS or any(len(part[1]) > _LONGEST_DISPOSITION for part in parts):
        raise Refusal(f"The form has over {_MOST_FORM_FIELDS} fields, or a field with a very long header.")
    end = 0
    for part in parts:
        start = body.find(b"\r\n\r\n", part.end()) + 4
        if start <= part.end() or start <= end:
            raise Refusal("The form is malformed: each part needs one Content-Disposition and then an empty line.")
        end = body.find(b"\r\n--", start)
        if end < 0:
            raise Refusal("The form is malformed: its last boundary is missing.")
        for name in _names(part[1]):
            if name != "file":
                yield name, start, end


def _names(disposition: bytes) -> set[str]:
    header = Message()
    header["content-disposition"] = disposition.decode("latin-1")
    parameters = header.get_params([], "content-disposition")
    return {collapse_rfc2231_value(value) for key, value in parameters if key.lower() == "name"}
