"""A known recording for a model that transcribes speech."""

from __future__ import annotations

import base64

from ..contracts.release import Check
from ..engine.client import Answer, Endpoint, Form, WrongAnswer, contains

_PATH = "/v1/audio/transcriptions"


def form_of(model: str, check: Check) -> Form:
    language = {"language": check["language"]} if "language" in check else {}
    return Form({"model": model, "temperature": "0", **language}, base64.b64decode(check["audio"]))


def ask(endpoint: Endpoint, model: str, check: Check, rank: int | None) -> Answer:
    heard = str(endpoint.json(_PATH, form_of(model, check), rank)["text"])
    if not contains(heard, check["expect"]):
        expected = " then ".join(map(repr, check["expect"]))
        raise WrongAnswer(f"wrong answer: expected {expected}, but the recording was transcribed as {heard[:120]!r}")
    return {"rank": rank or 0, "asked": "a recording", "answer": heard}


def ask_for_a_transcript(endpoint: Endpoint, model: str, check: Check, rank: int | None) -> None:
    endpoint.json(_PATH, form_of(model, check), rank)
