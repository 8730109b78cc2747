"""Where Open WebUI runs, what it is connected to, and whether its node must be changed for that."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....module_utils.discovery import Facts
from ....module_utils.webui import files
from ...base.problems import refusal
from ...serving.authority import is_good
from ...serving.exposure import authority_of, certified_names, is_public
from ...settings.cluster import WEBUI, Cluster
from ...settings.front_door import Keys, Tls, door_secrets
from ...topology.nodes import Node
from .settings import WebUi


def plan_webui(plan: dict[str, Any], cluster: Cluster, nodes: Mapping[str, Node], copies: Mapping[str, str]) -> None:
    webui, work = cluster.webui, plan["work"]["hosts"]
    for host in (host for host, node in nodes.items() if node.facts and node.facts["webui"]):
        if webui is None:
            plan["notices"].append(f"Open WebUI is on {host} but not in the inventory. `{WEBUI}: false` takes it away.")
        elif host != webui.host:
            work[host]["webui"] = {"state": "absent"}
            plan["notices"].append(f"Open WebUI leaves {host}. Its accounts and chats stay there, in {files.DATA}.")
    if not (webui and webui.host):
        return
    password_file = f"{cluster.credentials_path}/open-webui.password"
    address = cluster.url_host(webui.host) if webui.listen.is_unspecified else webui.listen
    is_private = not (webui.listen.is_unspecified or is_public(str(webui.listen)))
    names = [] if webui.tls is None and is_private else certified_names(webui.tls, [nodes[webui.host]], cluster)
    given = door_secrets(Keys(), webui.tls, cluster.inventory_folder)["certificate"]
    given_file = webui.tls.certificate_file(cluster.inventory_folder) if isinstance(webui.tls, Tls) else None
    plan["webui"] = {
        "host": webui.host,
        "url": f"{'https' if names or given else 'http'}://{address}:{webui.port}",
        "certificate_file": cluster.authority_copy if names else given_file,
        "admin_email": webui.admin_email,
        "password_file": password_file,
    }
    if not (facts := nodes[webui.host].facts):
        return
    _require_free_port(webui, cluster, facts)
    if any(own.package == "vllm" and name not in plan["services"] for name, own in cluster.endpoints.items()):
        plan["notices"].append("Open WebUI stays as it is, since this run leaves out a service's nodes.")
        return
    connections = [_connection(name, shown, webui, cluster, nodes) for name, shown in plan["services"].items()]
    authority, state = authority_of({name: node.facts for name, node in nodes.items() if node.facts}), facts["webui"]
    trusting = [{**own, "certificate": authority} if own["certificate_file"] else own for own in connections]
    settings = webui.on_node(trusting, [])
    issued = state and state["certificate"]
    if names or given:
        settings["certificate"] = given or (issued if issued and is_good(issued, authority, names) else "")
    wanted = files.fingerprint(settings, [copies.get(own["key_file"]) for own in connections])
    has_new_key = any(plan["work"]["rollouts"][name]["door"].get("share_key") for name in plan["services"])
    if has_new_key or not (
        state and state["is_current"] and state["fingerprint"] == wanted and password_file in copies
    ):
        work[webui.host]["webui"] = {
            "state": "present",
            "image": webui.image,
            "file": webui.file,
            "connections": connections,
            "password_copy": password_file,
            "names": names,
        }


def webui_ports(host: str, cluster: Cluster, facts: Facts) -> list[int]:
    """For the site's firewall to open."""
    if (webui := cluster.webui) is None:
        return [port] if facts["webui"] and (port := facts["webui"]["port"]) else []
    return [webui.port] if webui.host == host and not webui.listen.is_loopback else []


def _connection(
    name: str, shown: Mapping[str, Any], webui: WebUi, cluster: Cluster, nodes: Mapping[str, Node]
) -> dict[str, Any]:
    """A certificate that the inventory gives has the address that clients use, and one that is issued has them all."""
    door, service = webui.host if webui.host in shown["doors"] else shown["doors"][0], cluster.endpoints[name]
    is_issued = shown["certificate_file"] == cluster.authority_copy
    url = f"{'https' if is_issued else 'http'}://{nodes[str(door)].address}:{service.port}/v1"
    return {
        "url": webui.urls.get(name, shown["url"] if isinstance(service.tls, Tls) else url),
        "key_file": shown["api_key_file"],
        "certificate": cluster.door_secrets[name]["certificate"],
        "certificate_file": cluster.authority_copy if is_issued else None,
    }


def _require_free_port(webui: WebUi, cluster: Cluster, facts: Facts) -> None:
    planned = cluster.door_ports(str(webui.host))
    # With no port on record, its first start was cut off.
    is_ours = facts["webui"] and facts["webui"]["port"] in (webui.port, None)
    if webui.port in planned or (webui.port in facts["network"]["listening_ports"] and not is_ours):
        raise refusal(f"port {webui.port} of {webui.host} is taken", "Choose another.", "port")
