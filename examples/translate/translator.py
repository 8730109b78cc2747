"""English to French with t5-small, as a Ray Serve application: GET /?text=Hello."""

import os
from pathlib import Path

from ray import serve
from starlette.requests import Request
from starlette.responses import PlainTextResponse


@serve.deployment
class Translator:
    def __init__(self, model: str) -> None:
        import torch
        from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

        folder = Path(os.environ["RACKRAIL_MODELS"], model)
        # ROCm's PyTorch calls its GPUs cuda too. Ray shows a replica only those that it was given.
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._tokenizer = AutoTokenizer.from_pretrained(folder)
        self._model = AutoModelForSeq2SeqLM.from_pretrained(folder).to(self._device)

    def __call__(self, request: Request) -> PlainTextResponse:
        if not (text := request.query_params.get("text", "").strip()):
            return PlainTextResponse("Give the English as ?text=...\n", 400)
        tokens = self._tokenizer(f"translate English to French: {text}", return_tensors="pt", truncation=True)
        answer = self._model.generate(**tokens.to(self._device), max_new_tokens=256)
        return PlainTextResponse(self._tokenizer.decode(answer[0], skip_special_tokens=True))


def build(args: dict[str, str]) -> serve.Application:
    return Translator.bind(args.get("model", "google-t5/t5-small"))
