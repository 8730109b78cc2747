"""Why a request does not reach an engine."""

from __future__ import annotations

import json

NOT_INFERENCE = "Not part of the inference API. Its paths begin with /v1, and have no slash at the end."


class Refusal(Exception):
    """The message is for the client. `field` is the part of its request that is at fault."""

    def __init__(self, message: str, field: str | None = None, status: int = 400) -> None:
        super().__init__(message)
        self.message, self.field, self.status = message, field, status

    def body(self) -> bytes:
        """In OpenAI's shape, which Anthropic's clients read too."""
        kind = "invalid_request_error" if self.status < 500 else "server_error"
        error = {"message": self.message, "type": kind, "param": self.field, "code": self.status}
        return json.dumps({"error": error}).encode()


def too_large(body_limit: int) -> Refusal:
    return Refusal(f"The body is over {body_limit} MiB, which is the service's body_limit.", status=413)
