"""Where the gateway runs, and what its hosts have now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ....module_utils.contracts.gateway import METRICS_PORT, Gateway, GatewayState
from ....module_utils.discovery import Facts
from ...base.problems import fault, refusal
from ...metal.work import SYSTEMS
from ...serving.exposure import certificate_names, public_addresses, public_among
from ...settings.gateway import GatewaySettings
from ...topology import ports
from ..api import Context
from ..monitoring.settings import MONITORING
from .upstreams import management_address


@dataclass(frozen=True)
class Found:
    """`facts` are those of the nodes and the outsiders of this run.

    `states` are also from its hosts outside --limit. `newest` is the host with the latest record.
    """

    facts: Mapping[str, Facts]
    states: Mapping[str, GatewayState]
    newest: str | None

    @property
    def had(self) -> Gateway | None:
        return self.states[self.newest]["gateway"] if self.newest else None

    @property
    def running(self) -> list[str]:
        return [host for host, __ in self.had["hosts"]] if self.had else []


def found_in(context: Context) -> Found:
    facts = {**context.topology.facts, **{host: found for host, found in context.outsiders.items() if found}}
    recorded = {
        host: state for host, found in {**context.left_out, **facts}.items() if found and (state := found["gateway"])
    }
    states = {host: state for host, state in recorded.items() if state["gateway"]["cluster"] == context.cluster.id}
    return Found(facts, states, max(states, key=lambda host: states[host]["gateway"]["generation"], default=None))


def hosts_of(context: Context, found: Found) -> list[str]:
    nodes = context.cluster.hosts
    return (
        list(context.cluster.gateway_hosts) or [host for host in found.running if host in nodes] or [next(iter(nodes))]
    )


def address_of(host: str, context: Context, found: Found) -> str:
    """As the nodes reach it."""
    node, before = context.topology.nodes.get(host), dict(found.had["hosts"]) if found.had else {}
    address = node.address if node else management_address(found.facts.get(host))
    return address or before.get(host) or context.cluster.ssh_host(host)


def names_of(hosts: Sequence[str], settings: GatewaySettings, context: Context, found: Found) -> list[str]:
    """Those that a certificate from the cluster's authority must have. Empty if no such certificate is needed."""
    if settings.tls not in (None, True):
        return []
    cluster, names, is_public = context.cluster, list[str | None](), False
    for host in hosts:
        facts, node, ssh_host = found.facts.get(host), context.topology.nodes.get(host), cluster.ssh_host(host)
        public = public_addresses(node, cluster) if node else public_among(facts, (), ssh_host)
        before = found.had["names"] if found.had and not facts else []
        names += [
            host,
            ssh_host,
            facts["hostname"] if facts else None,
            address_of(host, context, found),
            *public,
            *before,
        ]
        is_public |= bool(public or before)
    return certificate_names(names) if settings.tls or is_public else []


def scrapers_of(context: Context, found: Found) -> list[str]:
    if not (monitoring := context.cluster.value_of(MONITORING)):
        return []
    scrapers = set(map(str, monitoring.scrapers))
    if host := monitoring.host:
        scrapers.update(
            filter(None, [*context.topology.nodes[host].addresses, management_address(found.facts.get(host))])
        )
        scrapers.update(found.had["scrapers"] if found.had and host not in found.facts else ())
    return sorted(scrapers)


def require_fit(host: str, gateway: Gateway, context: Context, found: Found) -> None:
    if host in context.cluster.hosts:
        ports.require_unclaimed(context.cluster, host, gateway["port"], "gateway")
    if not (facts := found.facts.get(host)):
        return
    if not (system := facts["host"]["machine"]["system"])["manager"]:
        raise fault(f"packages are installed with apt or dnf, and it runs {system['name']}", f"Use {SYSTEMS}.", host)
    running = state["gateway"] if (state := facts["gateway"]) and state["runs_here"] else None
    if running and host not in found.states and host not in context.cluster.hosts:
        raise refusal(
            f"{host} runs the gateway of another cluster", "Name another host, or remove that gateway.", "hosts"
        )
    if not (running and running["port"] == gateway["port"]):
        ports.require_unused(host, facts, gateway["port"])
    if gateway["scrapers"] and not (running and running["scrapers"]):
        ports.require_unused(host, facts, METRICS_PORT, "")
