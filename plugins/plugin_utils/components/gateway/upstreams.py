"""How the gateway reaches each service: its doors, what to trust there, and the keys that they take."""

from collections.abc import Iterator

from ....module_utils.base.system import digest
from ....module_utils.contracts.door import Door
from ....module_utils.contracts.gateway import Gateway, Offer, Upstream
from ....module_utils.discovery import Facts
from ...serving.authority import first_name
from ...serving.door import door_states
from ...serving.exposure import authority_of
from ...topology.nodes import ip_literal
from ...topology.rails import management_interface
from ..api import Context


def management_address(facts: Facts | None) -> str | None:
    if not facts:
        return None
    link = facts["network"]["links"].get(management_interface(facts) or "")
    addresses = [address.partition("/")[0] for address in link["addresses"]] if link else []
    return ip_literal(facts["network"]["ssh_address"] or "") or next(iter(addresses), None)


def offer_of(name: str, context: Context, had: Gateway | None, *, from_outside: bool) -> Offer:
    """While a door changes, both its old and its new form are listed. HAProxy's checks find which one is there."""
    cluster, service = context.cluster, context.cluster.endpoints[name]
    doors = list(_doors(name, context, from_outside=from_outside))
    if had and name in had["services"] and not _is_whole(name, context):
        doors += had["services"][name]["doors"]
    distinct = sorted({digest(door): door for door in doors}.values(), key=lambda door: str(sorted(door.items())))
    return {"names": list(service.served_names(name)), "adapters": cluster.endpoints[name].adapters, "doors": distinct}


def _is_whole(name: str, context: Context) -> bool:
    return all(host in context.topology.facts for host in context.cluster.endpoint_hosts(name))


def _doors(name: str, context: Context, *, from_outside: bool) -> Iterator[Upstream]:
    """A host that is no node is not on the rails."""
    facts, states = context.topology.facts, door_states(name, context.topology.facts).values()
    forms: list[tuple[Door, str]] = [(state["door"], state["certificate"]) for state in states if state["door"]]
    if change := context.doors.get(name):
        forms.append((change.final, context.cluster.door_secrets[name]["certificate"]))
    for door, certificate in forms:
        is_given = door["tls"] and "names" not in door
        trust = (certificate if is_given else authority_of(facts)) if door["tls"] else None
        for host, on_rails in door["hosts"]:
            address = management_address(facts.get(host)) if from_outside else on_rails
            # An authority that has yet to be made is known to the next plan.
            if address and (trust or not door["tls"]):
                yield {
                    "address": address,
                    "port": door["port"],
                    "trust": trust,
                    "name": first_name(certificate) if is_given else None,
                }


def door_keys_of(name: str, context: Context) -> list[str | None] | None:
    """The digests of its key and of the one that it is about to get. None if this run cannot tell."""
    states, given = door_states(name, context.topology.facts).values(), context.cluster.endpoints[name].api_key.first
    if not (states or _is_whole(name, context)):
        return None
    keys = [state["key"] for state in states if state["key"]]
    if isinstance(given, str):
        keys.append(digest(given))
    elif given and states and not keys:
        # An open door is about to get its first key. It takes the controller's copy, which is made now.
        return [context.credentials.get(context.cluster.key_copy(name))]
    return list(dict.fromkeys(keys))
