"""What each host must do for the gateway, and what a run can then verify."""

from collections.abc import Iterator, Mapping
from typing import TypedDict

from ....module_utils.base.names import service_of
from ....module_utils.contracts.gateway import METRICS_PORT, Gateway
from ....module_utils.contracts.release import Probe, task_of
from ....module_utils.discovery import Facts
from ....module_utils.firewall import site_firewalls
from ....module_utils.gateway.verification import Question
from ....module_utils.supervision.state import SERVING
from ...base.problems import listing
from ...contracts.plan import GatewayPlan
from ...serving.authority import is_good
from ...serving.door import door_states
from ...serving.exposure import authority_of
from ...settings.cluster import Cluster
from ...settings.gateway import GATEWAY
from ..api import Context, Part, Work
from .hosts import Found
from .upstreams import door_keys_of


class HostWork(TypedDict):
    """A host that `is_leaving` goes on serving until the others have been verified."""

    state: str
    is_due: bool
    is_leaving: bool
    is_outsider: bool
    site_ports: list[int] | None


class GatewayWork(TypedDict):
    """Secrets stand here as digests, and a key that is to be made as None. The `holders` have their values.

    `failure` ends the run, once all that can be done has been.
    """

    planned: Gateway
    hosts: dict[str, HostWork]
    is_installed: bool
    needs_secrets: bool
    needs_certificate: bool
    holders: list[str]
    credentials_path: str
    keys: dict[str, list[str | None]]
    door_keys: dict[str, list[str | None]]
    questions: list[Question]
    failure: str | None


def ports_of(port: int, *, is_scraped: bool) -> list[int]:
    return [port, METRICS_PORT] if is_scraped else [port]


def public_of(gateway: Gateway, cluster: Cluster) -> GatewayPlan:
    hosts = [host for host, __ in gateway["hosts"]]
    return {
        "url": f"{'https' if gateway['tls'] else 'http'}://{cluster.url_host(hosts[0])}:{gateway['port']}/v1",
        "hosts": hosts,
        "key_files": {name: cluster.gateway_key_copy(name) for name in gateway["keys"]},
        "certificate_file": cluster.authority_copy if gateway["names"] else cluster.gateway_certificate_file,
        "models": gateway["models"],
        "keys": gateway["keys"],
    }


def serving_in(context: Context) -> dict[str, Probe]:
    """The services that serve now."""
    states = (pair for facts in context.topology.facts.values() for pair in facts["services"].items())
    return {
        service_of(replica): state["proven"]["probe"]
        for replica, state in states
        if state["proven"] and state["engine"]["active"] and state["supervisor"]
        if state["supervisor"]["phase"] == SERVING
    }


def _questions(gateway: Gateway, context: Context) -> list[Question]:
    return [
        Question(service=name, model=probe["model"], task=task_of(probe), check=probe["checks"][0])
        for name, probe in serving_in(context).items()
        if name in gateway["services"] and probe["model"] in gateway["services"][name]["names"]
    ]


def part_of(
    context: Context,
    found: Found,
    gateway: Gateway,
    keys: dict[str, list[str | None]],
    notices: list[str],
    public: GatewayPlan | None = None,
) -> Part:
    cluster, had, hosts = context.cluster, found.had, [host for host, __ in gateway["hosts"]]
    former = sorted({*found.running, *(had["former_hosts"] if had else ())} - set(hosts))
    gateway = {**gateway, "former_hosts": former, "generation": had["generation"] if had else 0}
    has_new_keys = not (
        had and found.newest and (had["keys"], found.states[found.newest]["keys"]) == (gateway["keys"], keys)
    )
    # A host that has left the inventory can only be spoken of.
    down = context.topology.occasion.down
    absent = {*context.left_out, *down, *(host for host, facts in context.outsiders.items() if facts is None)}
    unasked = [host for host in (*hosts, *former) if host in absent]
    missed = {*(found.running if has_new_keys or not hosts else ()), *(had["behind"] if had else ())}
    gateway["behind"] = [host for host in unasked if host in missed]
    if has_new_keys or gateway != had:
        gateway["generation"] += 1
    of_doors = {name: door_keys_of(name, context) for name in gateway["services"] if name in cluster.endpoints}
    door_keys = {name: digests for name, digests in of_doors.items() if digests is not None}
    certificate = _certificate(gateway, context, found)

    def work_on(host: str, facts: Facts) -> HostWork:
        state, runs_here, is_outsider = found.states.get(host), host in hosts, host not in cluster.hosts
        is_done = state and state["is_current"] and state["certificate"] == certificate
        is_same = state and (state["gateway"], state["runs_here"], state["keys"]) == (gateway, runs_here, keys)
        has_door_keys = state and (not runs_here or door_keys.items() <= state["door_keys"].items())
        is_due = not (is_done and is_same and has_door_keys)
        # A former host that is no node keeps only its usage.
        if is_outsider and not runs_here:
            is_due = bool(state)
        site_ports = ports_of(gateway["port"], is_scraped=bool(gateway["scrapers"])) if runs_here else []
        opens = is_outsider and all(node.firewall for node in cluster.hosts.values())
        return {
            "state": "open" if runs_here else "absent" if is_outsider else "known",
            "is_due": is_due
            or (opens and runs_here and site_firewalls.differ(facts["site_firewalls"], [], site_ports)),
            "is_leaving": bool(state and state["runs_here"] and not runs_here),
            "is_outsider": is_outsider,
            "site_ports": site_ports if opens and not facts["membership"] else None,
        }

    works = {host: work_on(host, facts) for host, facts in found.facts.items()}
    copies = {cluster.gateway_key_copy(name): digests[0] for name, digests in keys.items()}
    has_copies = {
        path: value for path, value in context.credentials.items() if cluster.is_gateway_key_copy(path)
    } == copies
    work: GatewayWork = {
        "planned": gateway,
        "hosts": {host: work for host, work in works.items() if work["is_due"] or work["state"] == "open"},
        "is_installed": bool(found.running),
        "needs_secrets": any(work["is_due"] for work in works.values()) or not has_copies,
        "needs_certificate": certificate is None,
        "holders": _holders(door_keys, context, found),
        "credentials_path": cluster.credentials_path,
        "keys": keys,
        "door_keys": door_keys,
        "questions": _questions(gateway, context),
        "failure": _failure(
            [host for host in gateway["behind"] if host not in down],
            [host for host in unasked if host in context.outsiders and host in (*hosts, *found.running)],
        ),
    }
    if public:
        public = {**public, "changes_on": [host for host, work in works.items() if work["is_due"]]}
    return Part(
        {host: Work(work["is_due"]) for host, work in works.items() if not work["is_outsider"]},
        work,
        [*notices, *_notices(gateway, works, context, found)],
        {"gateway": public} if public else {},
        uses_authority=bool(gateway["names"]),
        needs_certificate=certificate is None,
    )


def _certificate(gateway: Gateway, context: Context, found: Found) -> str | None:
    """The one that all hosts are to have. None if it must be issued, since only hosts that run it have its key."""
    if not gateway["names"]:
        return context.cluster.gateway_secrets["certificate"]
    states = [found.states.get(host) for host, __ in gateway["hosts"] if host in found.facts]
    held = {state["certificate"] if state and state["runs_here"] else "" for state in states}
    if not held and found.newest:
        return found.states[found.newest]["certificate"]
    is_certified = len(held) == 1 and is_good(min(held), authority_of(context.topology.facts), gateway["names"])
    return held.pop() if is_certified else None


def _holders(door_keys: Mapping[str, object], context: Context, found: Found) -> list[str]:
    states = (door_states(name, context.topology.facts) for name in door_keys)
    of_doors = {state["key"]: host for by_host in states for host, state in by_host.items() if state["key"]}
    return sorted({*of_doors.values(), *filter(None, [found.newest])})


def _failure(behind: list[str], silent: list[str]) -> str | None:
    """A node that is down is reported with the others."""
    if not (silent or behind):
        return None
    what = f"{listing(silent)} cannot be reached" if silent else f"this run leaves out {listing(behind)}"
    return (
        f"{GATEWAY}: {what}, so the gateway there was not updated.\n"
        "  It stops taking requests if it would otherwise accept a revoked key. "
        "Deploy again as soon as it can be reached."
    )


def _notices(gateway: Gateway, works: Mapping[str, HostWork], context: Context, found: Found) -> Iterator[str]:
    had = found.had
    if had and had["hosts"] and gateway["hosts"] and (had["port"], had["tls"]) != (gateway["port"], gateway["tls"]):
        yield f"The gateway's clients need {public_of(gateway, context.cluster)['url']} once this is deployed."
    if had and (revoked := sorted(had["keys"].keys() - gateway["keys"].keys())):
        yield f"These gateway keys are revoked: {', '.join(revoked)}."
    for host in (host for host in gateway["former_hosts"] if host in found.running and host not in works):
        yield f"{host} was not asked, and still runs the gateway. To stop it, deploy with that host in the inventory."
    for host in (host for host, work in works.items() if work["is_leaving"]):
        yield f"The gateway leaves {host}. Its usage stays there, and is counted while {host} is in the inventory."
