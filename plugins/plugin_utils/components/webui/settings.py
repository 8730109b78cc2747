"""`rackrail_webui`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import Any, TypedDict

from ....module_utils.webui.files import WebUiSpec
from ...base import parsers
from ...base.parsers import read_settings, setting
from ...base.problems import did_you_mean, refusal
from ...settings.cluster import GROUP, Section
from ...settings.front_door import Tls, read_tls

# Open WebUI keeps them in one variable, between semicolons.
_URL = parsers.matching(r"https?://[^\s;]+", "an endpoint's address", "https://llm.example.com:8000/v1")


def _urls(raw: Any) -> dict[str, str]:
    urls = {name: _URL(url).rstrip("/") for name, url in parsers.mapping(raw).items()}
    for name, url in urls.items():
        if "@" in url.partition("://")[2].partition("/")[0]:
            raise refusal("the address has a login", "Take it out. Open WebUI is given the service's key.", name)
    return urls


class Connection(TypedDict):
    """One endpoint that the chat UI offers. The files are on the controller."""

    url: str
    key_file: str | None
    certificate: str | None
    certificate_file: str | None


@dataclass(frozen=True)
class WebUi:
    host: str | None = setting(parsers.text)
    """The node that runs the UI and stores its data. Default: required."""
    image: str = setting(parsers.image, "ghcr.io/open-webui/open-webui:v0.12.4")
    """Open WebUI's image."""
    file: str | None = setting(parsers.absolute_path)
    """A `docker save` archive on the node, which is loaded instead of pulling the image."""
    listen: IPv4Address = setting(parsers.address, IPv4Address("0.0.0.0"))
    """The address that the UI listens on. With `127.0.0.1`, reach it through `rackrail tunnel --to gpu01:3000` or your
    own proxy."""
    tls: Tls | bool | None = setting(read_tls, secret=True)
    """The UI's TLS, configured [as for a service](../guides/front-door.md#tls). Default: `auto` if the UI listens on a
    public address, else `false`."""
    port: int = setting(parsers.integer(1024, 19999), 3000)
    """The port that browsers connect to."""
    admin_email: str = setting(parsers.matching(r"[^\s@]+@\S+", "an address", "ops@example.com"), "admin@localhost")
    """The administrator's email address. This address and the password are applied only at the first start."""
    urls: Mapping[str, str] = setting(_urls, {})
    """Overrides the URL at which the UI reaches a service, by service name. Otherwise, a service with your own
    certificate is reached at its public URL, which the certificate must cover."""
    gateway_key: str | None = setting(parsers.text)
    """The name of one of [the gateway's](../guides/gateway.md) keys. The UI then offers that key's models, and is
    subject to the key's limits."""
    env: Mapping[str, str | None] = setting(lambda raw: parsers.environment(_as_words(raw)), {}, secret=True)
    """Any of Open WebUI's environment variables. They do not appear in plans, diffs or `docker inspect`."""

    def on_node(self, connections: Sequence[Connection], keys: Sequence[str]) -> WebUiSpec:
        return {
            "image": self.image,
            "listen": str(self.listen),
            "port": self.port,
            "admin_email": self.admin_email,
            "env": dict(self.env),
            "urls": [_URL(connection.get("url")) for connection in connections],
            "keys": list(keys),
            "certificates": [pem for connection in connections if (pem := connection.get("certificate"))],
        }


def _as_words(raw: Any) -> dict[str, object]:
    """Write booleans as words, since Open WebUI takes 1 for false."""
    return {
        name: str(value).lower() if isinstance(value, bool) else value for name, value in parsers.mapping(raw).items()
    }


def _read(raw: Any, hosts: Collection[str], services: Collection[str]) -> WebUi:
    """`false` gives settings with no host, so the UI is taken off every node."""
    if str(raw).lower() in ("false", "no"):
        return WebUi()
    if str(raw).lower() in ("true", "yes") or not (webui := read_settings(WebUi, raw)).host:
        raise refusal("its accounts and chats stay on one node, which must be named", "Write {host: NODE}.")
    if webui.host not in hosts:
        raise refusal(f"{webui.host!r} is not in {GROUP}", did_you_mean(webui.host, hosts, "Name a node."), "host")
    # If the services could not be read, their names are not known.
    if services and (unknown := [name for name in webui.urls if name not in services]):
        raise refusal(f"there is no service {unknown[0]}", did_you_mean(unknown[0], services), "urls")
    return webui


WEBUI = Section("rackrail_webui", _read)
