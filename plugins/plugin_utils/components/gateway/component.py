"""The gateway that the inventory asks for."""

import time

from ....module_utils.base.system import digest
from ....module_utils.contracts.gateway import Gateway
from ....module_utils.discovery import Facts
from ....module_utils.gateway.directory import has_expired
from ...base.problems import Problems, listing
from ...settings.cluster import Cluster, Needs
from ...settings.front_door import Keys
from ...settings.gateway import GATEWAY, GatewaySettings
from ..api import Component, Context, Part
from ..monitoring.settings import MONITORING
from . import hosts as placing
from .hosts import Found
from .models import held_back, keys_of, models_of, with_held
from .upstreams import offer_of
from .work import part_of, ports_of, public_of, serving_in


def _needs(cluster: Cluster, host: str, facts: Facts | None) -> Needs:
    state = facts["gateway"] if facts else None
    running = state["gateway"] if state and state["runs_here"] else None
    # Until it has gone, and for good if the inventory no longer speaks of it.
    public = (
        ports_of(running["port"], is_scraped=bool(running["scrapers"])) if running and cluster.gateway is None else []
    )
    if not isinstance(settings := cluster.gateway, GatewaySettings):
        return Needs(public_ports=public)
    by_default = host in dict(state["gateway"]["hosts"]) if state and state["gateway"]["hosts"] else None
    is_default = host == next(iter(cluster.hosts)) if by_default is None else by_default
    if not (host in cluster.gateway_hosts if cluster.gateway_hosts else is_default):
        return Needs()
    monitoring = cluster.value_of(MONITORING)
    wanted = ports_of(settings.port, is_scraped=bool(monitoring and monitoring.is_wanted))
    return Needs(wanted, wanted)


def _plan(context: Context) -> Part:
    settings, found = context.cluster.gateway, placing.found_in(context)
    had = found.had
    if not isinstance(settings, GatewaySettings):
        if settings is False and had and found.newest:
            # The keys stay, so that its clients need no new ones if it comes back.
            nothing: Gateway = {**had, "hosts": [], "services": {}, "models": {}, "tls": False, "names": []}
            kept = found.states[found.newest]["keys"]
            return part_of(context, found, nothing, {name: [*digests] for name, digests in kept.items()}, [])
        left = f"The gateway is on {listing(found.running)} but not in the inventory. `{GATEWAY}: false` removes it."
        return Part(notices=[left] if found.running else [])
    problems, notices = Problems(), []
    with problems.collect(GATEWAY):
        gateway = _wanted(settings, context, found)
        for host, __ in gateway["hosts"]:
            placing.require_fit(host, gateway, context, found)
    problems.raise_any()
    public = public_of(gateway, context.cluster)
    facts = context.topology.facts
    if not facts or (not had and len(facts) + len(context.topology.occasion.down) < len(context.cluster.hosts)):
        unknown = "The gateway stays as it is, since no node of this run has its record. Run without --limit."
        return Part(notices=[unknown] if facts else [], public={"gateway": public})
    changing = [name for name, shown in context.services.items() if shown.get("change", "none") != "none"]
    if had and (held := held_back(gateway, had, changing, serving_in(context))):
        gateway = with_held(gateway, had, held)
    if gateway["names"] and settings.tls is None and not (had and had["names"]):
        notices.append(
            "The gateway is on a host with a public address, so it speaks TLS. "
            f"Its clients must trust {context.cluster.authority_copy}. `tls: false` turns TLS off."
        )
    if expired := [name for name, key in gateway["keys"].items() if has_expired(key, time.time())]:
        notices.append(f"These gateway keys have expired, and are refused: {', '.join(expired)}.")
    return part_of(context, found, gateway, _key_digests(settings, context, found), notices, public)


def _wanted(settings: GatewaySettings, context: Context, found: Found) -> Gateway:
    cluster, hosts = context.cluster, placing.hosts_of(context, found)
    services = {name: service for name, service in cluster.endpoints.items() if service.package == "vllm"}
    # A task is only a guess until the model has been seen.
    tasks = {name: service.task for name, service in services.items() if service.task}
    tasks |= {name: shown["task"] for name, shown in context.services.items() if shown.get("pending") == []}
    models, names = models_of(settings, services, tasks), placing.names_of(hosts, settings, context, found)
    from_outside = any(host not in cluster.hosts for host in hosts)
    return {
        "cluster": cluster.id,
        "generation": 0,
        "hosts": [[host, placing.address_of(host, context, found)] for host in hosts],
        "former_hosts": [],
        "behind": [],
        "given_keys": [name for name, named in settings.keys.items() if named.key and isinstance(named.key.first, str)],
        "port": settings.port,
        "tls": bool(names or settings.tls),
        "names": names,
        "origins": list(settings.cors_origins),
        "scrapers": placing.scrapers_of(context, found),
        "body_limit": settings.largest_body([service.body_limit for service in services.values()]),
        "workers": settings.workers,
        "log_days": settings.log_days,
        "services": {name: offer_of(name, context, found.had, from_outside=from_outside) for name in services},
        "models": models,
        "keys": keys_of(settings, services, models),
    }


def _key_digests(settings: GatewaySettings, context: Context, found: Found) -> dict[str, list[str | None]]:
    """The controller's copy counts only if the nodes were wiped. Otherwise it could bring a revoked key back."""
    digests: dict[str, list[str | None]] = {}
    for name, named in settings.keys.items():
        key = named.key or Keys()
        if isinstance(key.first, str):
            first: str | None = digest(key.first)
        elif found.newest and found.had:
            # A value that has been deleted from the inventory is revoked.
            is_kept = named.key or name not in found.had["given_keys"]
            first = next(iter(found.states[found.newest]["keys"].get(name, ())), None) if is_kept else None
        else:
            first = context.credentials.get(context.cluster.gateway_key_copy(name))
        digests[name] = [first, *map(digest, key.others)]
    return digests


COMPONENT = Component(name="gateway", phase="gateway", tags=["gateway"], needs=_needs, plan=_plan)
