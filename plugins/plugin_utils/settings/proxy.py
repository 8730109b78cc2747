"""The one proxy setting. No message shows its value, which can hold a password."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils.software.proxy import Proxy
from ..base import parsers
from ..base.problems import refusal

BYPASSED_HOST = re.compile(r"[\w.*:/-]+")
bypassed_host = parsers.matching(BYPASSED_HOST.pattern, "a host, a domain or a subnet", ".example.com")


@dataclass(frozen=True, repr=False)
class ProxySetting:
    http: str
    https: str
    bypass: tuple[str, ...]


def _url(raw: Any) -> str:
    if not re.fullmatch(r"https?://([\w.~%:+-]+@)?[\w.:\[\]-]+/?", parsers.text(raw), re.ASCII):
        fix = "Write it like http://proxy.example.com:3128, with any special characters in a password percent-encoded."
        raise refusal("this is not a proxy's address", fix)
    return parsers.text(raw)


def proxy_setting(raw: Any) -> ProxySetting | None:
    """An address, or the mapping of http_proxy, https_proxy and no_proxy that many inventories already have."""
    if not isinstance(raw, Mapping) and not parsers.text(raw).lstrip().startswith("{"):
        return ProxySetting(_url(raw), _url(raw), ()) if parsers.text(raw) else None
    given = {name.lower(): value for name, value in parsers.mapping(raw).items() if value}
    http, https = given.get("http_proxy"), given.get("https_proxy")
    if given and not (http or https):
        raise refusal("this mapping has no http_proxy or https_proxy", "Add one, or give the proxy's address alone.")
    bypass = parsers.list_of(bypassed_host)(given.get("no_proxy", []))
    return ProxySetting(_url(http or https), _url(https or http), bypass) if given else None


def proxy_for(given: ProxySetting | None, bypass: Iterable[str]) -> Proxy | None:
    if given is None:
        return None
    return {
        "http": given.http,
        "https": given.https,
        "bypass": sorted({"localhost", "127.0.0.1", *given.bypass, *bypass}),
    }
