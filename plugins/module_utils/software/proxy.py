"""The node's way out. Each program reads it from a file, because a proxy's password must be in no command line."""

from __future__ import annotations

import http.client
import os
import re
import urllib.request
from pathlib import Path
from typing import TypedDict

from ..base import paths
from ..base.changes import Changes
from ..base.marked_block import block_in, with_block
from ..base.retries import PASSING_STATUSES, retrying
from ..base.system import NodeError, digest, read_text

# dockerd keeps its variables until it restarts, and this one tells which settings it has.
STAMP = "RACKRAIL_PROXY_STAMP"
_VARIABLES = paths.CONFIG / "proxy.env"
_APT = Path("/etc/apt/apt.conf.d/95rackrail-proxy")
_DOCKER = paths.UNITS / "docker.service.d/rackrail-proxy.conf"
_DNF = Path("/etc/dnf/dnf.conf")
_SECOND_SECTION = r"^\[(?!main\])"


class Proxy(TypedDict):
    http: str
    https: str
    bypass: list[str]


def stamp(proxy: Proxy | None) -> str | None:
    return digest(proxy) if proxy else None


def _texts(proxy: Proxy | None, manager: str | None) -> dict[Path, str]:
    """For dnf.conf, the text of Rackrail's block alone."""
    if proxy is None:
        return {}
    values = {"http_proxy": proxy["http"], "https_proxy": proxy["https"], "no_proxy": ",".join(proxy["bypass"])}
    lines = [f"{name}={value}\n" for key, value in values.items() for name in (key, key.upper())]
    texts = {
        _VARIABLES: "".join(lines) + f"{STAMP}={stamp(proxy)}\n",
        _DOCKER: f"[Service]\nEnvironmentFile=-{_VARIABLES}\n",
    }
    if manager == "apt":
        hosts = [host for host in proxy["bypass"] if re.fullmatch(r"\w[\w.-]*", host)]
        texts[_APT] = "".join(
            f'Acquire::{way}::Proxy "{url}";\n' + "".join(f'Acquire::{way}::Proxy::{h} "DIRECT";\n' for h in hosts)
            for way, url in (("http", proxy["http"]), ("https", proxy["https"]))
        )
    if manager == "dnf":
        texts[_DNF] = f"proxy={proxy['https']}"
    return texts


def wanted_state(proxy: Proxy | None, manager: str | None) -> dict[str, str]:
    return {str(path): digest(text) for path, text in _texts(proxy, manager).items()}


def read_state() -> dict[str, str]:
    texts = {path: read_text(path) for path in (_VARIABLES, _APT, _DOCKER)}
    texts[_DNF] = "\n".join(block_in(read_text(_DNF)))
    return {str(path): digest(text) for path, text in texts.items() if text}


def configure(changes: Changes, proxy: Proxy | None, manager: str | None) -> None:
    texts = _texts(proxy, manager)
    private = proxy is not None and "@" in proxy["http"] + proxy["https"]
    for path in (_VARIABLES, _APT, _DOCKER):
        if path in texts:
            changes.write(path, texts[path], 0o600 if private and path != _DOCKER else 0o644, secret=True)
        else:
            changes.remove(path)
    before = read_text(_DNF)
    if manager == "dnf" and (proxy or before):
        text = with_block(_DNF, before or "[main]\n", texts.get(_DNF, "").splitlines(), _SECOND_SECTION)
        changes.write(_DNF, text, 0o600 if private else None, secret=True)


def variables() -> dict[str, str]:
    return dict(re.findall(r"^(\w+)=(.*)$", read_text(_VARIABLES) or "", re.MULTILINE))


def _may_pass(error: Exception) -> bool:
    is_cut_off = isinstance(getattr(error, "reason", error), (ConnectionResetError, http.client.IncompleteRead))
    return is_cut_off or getattr(error, "code", None) in PASSING_STATUSES


def download(url: str, limit: int) -> bytes:
    os.environ.update(variables())

    def fetch() -> bytes:
        with urllib.request.build_opener().open(url, timeout=60) as response:
            return bytes(response.read(limit + 1))

    try:
        content = retrying(fetch, _may_pass)
    except (OSError, http.client.HTTPException) as error:
        fix = "Check the node's network access, or set rackrail_proxy or rackrail_mirrors."
        raise NodeError(f"{url} cannot be fetched: {getattr(error, 'reason', error)}. {fix}") from error
    if len(content) > limit:
        raise NodeError(f"{url} has more than {limit} bytes, so it is not what was expected. Check the address.")
    return content
