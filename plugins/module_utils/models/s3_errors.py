"""What went wrong with a request to S3, and whether to try it again. Errors go by name, as boto3 may be absent."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ..base.retries import PASSING_STATUSES

_CUT_OFF = re.compile(r"Timeout|ConnectionClosed|ResponseStreaming|IncompleteRead")
_KEYS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in rackrail_hub_env"
_FIXES = {
    "NoSuchBucket": "Check the bucket's name, and AWS_ENDPOINT_URL in rackrail_hub_env.",
    "InvalidAccessKeyId|SignatureDoesNotMatch": f"Check {_KEYS}.",
    "ExpiredToken|InvalidToken.*": "Renew AWS_SESSION_TOKEN and its keys in rackrail_hub_env.",
    "RequestTimeTooSkewed": "Set the node's clock.",
    "InvalidObjectState": "The object is archived. Restore it in S3.",
    "PermanentRedirect|AuthorizationHeaderMalformed|InvalidRegion|IllegalLocation.*": (
        "Set AWS_REGION in rackrail_hub_env to the bucket's region."
    ),
    "AccessDenied|403": f"Check that {_KEYS} are set, and allow s3:ListBucket and s3:GetObject.",
}
_WAY = "Check that the node can reach S3; see rackrail_proxy, and AWS_ENDPOINT_URL in rackrail_hub_env."


def _response(error: Exception) -> Mapping[str, Any]:
    response = getattr(error, "response", None)
    return response if isinstance(response, dict) else {}


def status_of(error: Exception) -> int | None:
    status: int | None = _response(error).get("ResponseMetadata", {}).get("HTTPStatusCode")
    return status


def may_pass(error: Exception) -> bool:
    return status_of(error) in PASSING_STATUSES or bool(_CUT_OFF.search(type(error).__name__))


def explain(error: Exception, env: Mapping[str, str]) -> str:
    kind = type(error).__name__
    if status := status_of(error):
        # The server's own message is left out, since it may quote the request's credentials.
        code = _response(error).get("Error", {}).get("Code") or str(status)
        fix = next((fix for codes, fix in _FIXES.items() if re.fullmatch(codes, code)), _WAY)
        return f"S3 answered {status if code == str(status) else f'{status} {code}'}. {fix}"
    if kind == "PartialCredentialsError":
        return f"Half of the credentials are missing. Set both {_KEYS}."
    said = re.sub(r"//[^/\s]*@", "//", f"{kind}: {error}")
    for name, value in env.items():
        if value and re.search("KEY|TOKEN|SECRET|PASSWORD", name):
            said = said.replace(value, "(secret)").replace(repr(value)[1:-1], "(secret)")
    if kind == "SSLError":
        return f"{said}. For a private CA, set AWS_CA_BUNDLE in rackrail_hub_env to its file on the node."
    return f"{said}. {_WAY}"
