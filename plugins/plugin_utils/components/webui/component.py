"""Where Open WebUI runs, what it is connected to, and whether its node must be changed for that."""

from collections.abc import Mapping

from ....module_utils.contracts.gateway import Gateway
from ....module_utils.contracts.release import GENERATE
from ....module_utils.discovery import Facts
from ....module_utils.webui import files
from ...base.problems import did_you_mean, refusal
from ...contracts.plan import ServicePlan, WebUiPlan
from ...serving.authority import is_good
from ...serving.exposure import authority_of, certified_names, is_public
from ...settings.cluster import Cluster, Needs
from ...settings.credentials import PASSWORD
from ...settings.front_door import Keys, Tls, door_secrets
from ...settings.gateway import GATEWAY, GatewaySettings
from ...topology import ports
from ...topology.nodes import Node
from ..api import Component, Context, Part, Work
from .settings import WEBUI, Connection, WebUi


def _needs(cluster: Cluster, host: str, facts: Facts | None) -> Needs:
    if (webui := cluster.value_of(WEBUI)) is None:
        # A UI that the inventory no longer names keeps its port open.
        return Needs(public_ports=[port] if facts and facts["webui"] and (port := facts["webui"]["port"]) else [])
    if webui.host != host:
        return Needs()
    public = [] if webui.listen.is_loopback else [webui.port]
    return Needs([webui.port], public, runs_containers=True, images=[] if webui.file else [webui.image])


def _plan(context: Context) -> Part:
    cluster, webui = context.cluster, context.cluster.value_of(WEBUI)
    found = [host for host, facts in context.topology.facts.items() if facts["webui"]]
    if webui is None:
        fix = f"`{WEBUI.name}: false` removes it."
        return Part(notices=[f"Open WebUI is on {host} but not in the inventory. {fix}" for host in found])
    hosts = {host: Work(True, {"state": "absent"}) for host in found if host != webui.host}
    notices = [f"Open WebUI leaves {host}. Its accounts and chats stay there, in {files.DATA}." for host in hosts]
    if not webui.host:
        return Part(hosts, notices=notices)

    named = cluster.gateway.keys if isinstance(cluster.gateway, GatewaySettings) else {}
    if webui.gateway_key and webui.gateway_key not in named:
        fix = did_you_mean(webui.gateway_key, named, f"Give the name of one of the `keys` of {GATEWAY}.")
        raise refusal("the gateway has no key of this name", fix, "gateway_key")
    node = context.topology.nodes[webui.host]
    address = cluster.url_host(node.name) if webui.listen.is_unspecified else webui.listen
    is_private = not (webui.listen.is_unspecified or is_public(str(webui.listen)))
    names = [] if webui.tls is None and is_private else certified_names(webui.tls, [node], cluster)
    given = door_secrets(Keys(), webui.tls, cluster.inventory_folder)["certificate"]
    given_file = webui.tls.certificate_file(cluster.inventory_folder) if isinstance(webui.tls, Tls) else None
    shown: WebUiPlan = {
        "host": node.name,
        "url": f"{'https' if names or given else 'http'}://{address}:{webui.port}",
        "certificate_file": cluster.authority_copy if names else given_file,
        "admin_email": webui.admin_email,
        "password_file": _password_file(cluster),
    }
    is_due = False
    if node.facts:
        ports.require_unclaimed(cluster, node.name, webui.port, "webui")
        # With no port on record, its first start was cut off.
        if not (node.facts["webui"] and node.facts["webui"]["port"] in (webui.port, None)):
            ports.require_unused(node.name, node.facts, webui.port)
        if (webui.gateway_key and not context.gateway) or any(
            service.package == "vllm" and name not in context.services for name, service in cluster.endpoints.items()
        ):
            notices.append("Open WebUI stays as it is, since this run leaves out a service's nodes.")
        else:
            hosts[node.name] = _work(context, webui, node.facts["webui"], names, given)
            is_due = hosts[node.name].is_due
    is_issued = bool(names)
    return Part(
        hosts,
        notices=notices,
        public={"webui": shown},
        uses_authority=is_issued,
        needs_certificate=is_issued and is_due,
    )


def _password_file(cluster: Cluster) -> str:
    return f"{cluster.credentials_path}/{PASSWORD}"


def _work(context: Context, webui: WebUi, state: files.WebUiState | None, names: list[str], given: str) -> Work:
    """Its certificate is the `given` one, or else one for these `names`, if there are any."""
    cluster, nodes, authority = context.cluster, context.topology.nodes, authority_of(context.topology.facts)
    offered = {name: shown for name, shown in context.services.items() if shown["task"] == GENERATE and shown["doors"]}
    connections = [_connection(name, shown, webui, cluster, nodes) for name, shown in offered.items()]
    if webui.gateway_key and context.gateway:
        connections = [_through_gateway(webui.gateway_key, context.gateway, cluster)]
    trusting: list[Connection] = [
        {**connection, "certificate": authority} if connection["certificate_file"] else connection
        for connection in connections
    ]
    settings, issued = webui.on_node(trusting, []), state and state["certificate"]
    if names or given:
        settings["certificate"] = given or (issued if issued and is_good(issued, authority, names) else "")
    keys = [context.credentials.get(connection["key_file"] or "") for connection in connections]
    is_same = state and state["is_current"] and state["fingerprint"] == files.fingerprint(settings, keys)
    has_new_key = any(context.doors[name].key_to_share for name in offered if name in context.doors)
    if webui.gateway_key:
        has_new_key = any(work.is_due for work in context.parts["gateway"].hosts.values())
    if is_same and not has_new_key and _password_file(cluster) in context.credentials:
        return Work(False)
    variables = {
        "state": "present",
        "image": webui.image,
        "file": webui.file,
        "connections": connections,
        "password_copy": _password_file(cluster),
        "names": names,
    }
    return Work(True, variables, images=[] if webui.file else [webui.image])


def _connection(name: str, shown: ServicePlan, webui: WebUi, cluster: Cluster, nodes: Mapping[str, Node]) -> Connection:
    """The URL must match the door's certificate. The inventory's has the public name; an issued one, every address."""
    door, service = webui.host if webui.host in shown["doors"] else shown["doors"][0], cluster.endpoints[name]
    is_issued = shown["certificate_file"] == cluster.authority_copy
    url = f"{'https' if is_issued else 'http'}://{nodes[str(door)].address}:{service.port}/v1"
    return {
        "url": webui.urls.get(name, shown["url"] if isinstance(service.tls, Tls) else url),
        "key_file": shown["api_key_file"],
        "certificate": cluster.door_secrets[name]["certificate"],
        "certificate_file": cluster.authority_copy if is_issued else None,
    }


def _through_gateway(key: str, gateway: Gateway, cluster: Cluster) -> Connection:
    (host, address), given = gateway["hosts"][0], cluster.gateway_secrets["certificate"]
    origin = f"{'https' if gateway['tls'] else 'http'}://{cluster.url_host(host) if given else address}"
    return {
        "url": f"{origin}:{gateway['port']}/v1",
        "key_file": cluster.gateway_key_copy(key),
        "certificate": given,
        "certificate_file": cluster.authority_copy if gateway["names"] else None,
    }


COMPONENT = Component(
    name="webui", role="open_webui", phase="addons", tags=["webui"], section=WEBUI, needs=_needs, plan=_plan
)
