"""Why a request does not reach an engine."""

from __future__ import annotations

import json

NOT_INFERENCE = "Not part of the inference API. Its paths begin with /v1, and have no slash at the end."
NOT_READY = "No replica is ready."
NO_ANSWER = "The replica ended the request with no answer."
WRONG_KEY = "The API key is missing or wrong."
# On a 503 that no engine has seen, so that the gateway may send the request elsewhere.
UNSENT_HEADER = "x-rackrail-unsent"
_KINDS = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class Refusal(Exception):
    """The message is for the client. `field` is the part of its request that is at fault."""

    def __init__(self, message: str, field: str | None = None, status: int = 400, retry_after: int = 10) -> None:
        super().__init__(message)
        self.message, self.field, self.status, self.retry_after = message, field, status, retry_after

    def copy(self) -> Refusal:
        return Refusal(self.message, self.field, self.status, self.retry_after)

    def headers(self) -> dict[str, str]:
        wait = {"retry-after": str(self.retry_after)}
        return {401: {"www-authenticate": "Bearer"}, 429: wait, 503: wait}.get(self.status, {})

    def body(self) -> bytes:
        """In OpenAI's shape, which Anthropic's clients read too."""
        kind = _KINDS.get(self.status, "invalid_request_error" if self.status < 500 else "server_error")
        error = {"message": self.message, "type": kind, "param": self.field, "code": self.status}
        return json.dumps({"error": error}).encode()


def too_large(body_limit: int, owner: str = "service") -> Refusal:
    return Refusal(f"The body is over {body_limit} MiB, which is the {owner}'s body_limit.", status=413)
