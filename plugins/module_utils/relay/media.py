"""The images, audio and video that a request would have the engine fetch."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Iterator
from typing import Any

from .refusals import Refusal

_URL_KEYS = ("image_url", "audio_url", "video_url", "file_url", "image_pil")
# Nothing but a host and a port, because parsers disagree on where the host is in a URL with `@` or a backslash.
_WEB_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-f:.]+\])(:[0-9]+)?([/?#]|\Z)", re.IGNORECASE | re.ASCII)


def content_parts(value: Any) -> Iterator[dict[str, Any]]:
    """The messages and their parts. A tool's arguments and a text's citations are under other keys."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += item
        elif isinstance(item, dict):
            yield item
            pending += [item[key] for key in ("content", "output") if isinstance(item.get(key), list)]


def urls_in(part: dict[str, Any]) -> Iterator[str]:
    """Whatever the part's `type`: with a `uuid`, vLLM goes by the keys alone."""
    values = [part[key] for key in _URL_KEYS if key in part]
    if part.get("type") == "image" and isinstance(source := part.get("source"), dict) and source.get("type") == "url":
        values.append(source)
    for value in values:
        url = value.get("url") if isinstance(value, dict) else value
        if url:
            yield str(url)


def veiled(domain: str) -> str:
    """How the limits list a domain that is a secret."""
    return f"sha256:{hashlib.sha256(domain.encode()).hexdigest()}"


def check_url(url: str, field: str, domains: Collection[str], *, local_files: bool) -> None:
    scheme = url[:5].lower()
    if scheme == "data:" or (scheme == "file:" and local_files):
        return
    if scheme == "file:":
        raise Refusal("The service reads no local media: its args lack allowed-local-media-path.", field)
    if "*" in domains and scheme in ("http:", "https"):
        return
    web = _WEB_URL.match(url)
    if not web or {web[1].lower(), veiled(web[1].lower())}.isdisjoint(domains):
        what = f"from {web[1][:253]}" if web else "from this URL"
        fix = "Send it as a data: URL, or have its host added to the service's media_domains."
        raise Refusal(f"The service does not fetch media {what}. {fix}", field)
