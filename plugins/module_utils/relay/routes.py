"""The inference API. Paths are matched exactly, before any decoding, so no spelling reaches the engine's others."""

from __future__ import annotations

import re

# Tells the front door which replica to ask.
ENGINE_HEADER = "x-rackrail-engine"
HEALTH, MODELS = "/health", "/v1/models"
COMPLETIONS, CHAT, CHAT_BATCH = "/v1/completions", "/v1/chat/completions", "/v1/chat/completions/batch"
RESPONSES, DECISIONS, EMBEDDINGS = "/v1/responses", "/v1/decisions", "/v1/embeddings"
MESSAGES, COUNT_TOKENS, TOKENIZE = "/v1/messages", "/v1/messages/count_tokens", "/tokenize"
FORM_PATHS = ("/v1/audio/transcriptions", "/v1/audio/translations")
# Cohere's client asks for the last, and vLLM's own examples use those with no version.
SCORING_PATHS = ("/score", "/v1/score", "/rerank", "/v1/rerank", "/v2/rerank")
TOKENIZER_PATHS = (TOKENIZE, "/detokenize", COUNT_TOKENS)
POST_PATHS = (
    *(COMPLETIONS, CHAT, CHAT_BATCH, RESPONSES, DECISIONS, MESSAGES, EMBEDDINGS),
    *(*SCORING_PATHS, *FORM_PATHS, *TOKENIZER_PATHS),
)
# HAProxy reads these patterns too.
RESPONSE_ID = "[A-Za-z0-9_-]{1,200}"
STORED_RESPONSE = {"GET": f"^{RESPONSES}/({RESPONSE_ID})$", "POST": f"^{RESPONSES}/({RESPONSE_ID})/cancel$"}


def stored_response_in(method: str, path: str) -> str | None:
    found = method in STORED_RESPONSE and re.fullmatch(STORED_RESPONSE[method], path)
    return found[1] if found else None
