"""Which service a verb means, and whether it can do what the verb asks."""

from ansible_collections.rackrail.vllm.plugins.module_utils.contracts.release import GENERATE
from ansible_collections.rackrail.vllm.plugins.plugin_utils.contracts.status import GatewayStatus, ServiceStatus, Status
from rackrail.errors import ClusterError, InputError
from rackrail.results import Endpoint


def chosen_service(status: Status, name: str | None, *, to_chat: bool = False) -> tuple[str, ServiceStatus]:
    """With no name, the only one that could be meant."""
    services = {each: service for each, service in status["services"].items() if service["kind"] == "vllm"}
    active = [each for each, service in services.items() if not service["parked"]]
    generating = [each for each in active if services[each]["task"] == GENERATE] if to_chat else []
    # One that has never been deployed may turn out to generate.
    possible = generating or [each for each in active if not (to_chat and services[each]["task"])]
    if name is None and len(meant := possible or active or list(services)) == 1:
        name = meant[0]
    if name is None and to_chat and active and not possible:
        raise InputError("No service generates text. `rackrail status` shows an example request for each service.")
    if name not in services:
        raise InputError(f"Name one of the services: {', '.join(possible or services) or 'there are none'}.")
    require_unparked(name, services[name])
    if to_chat and (task := services[name]["task"]) not in (GENERATE, None):
        other = f" To chat, name {' or '.join(generating)}." if generating else ""
        fix = f"`rackrail status` shows an example request for it.{other}"
        raise InputError(f"The task of {name} is {task}, so it cannot chat. {fix}")
    return name, services[name]


def require_unparked(name: str, service: ServiceStatus) -> None:
    if service["parked"]:
        raise InputError(f"{name} is parked. Raise its `replicas` from 0, and run `rackrail deploy`.")


def deployed_gateway(status: Status) -> GatewayStatus:
    if not (gateway := status.get("gateway")):
        raise InputError("The cluster has no gateway. Set rackrail_gateway, and run `rackrail deploy`.")
    if not gateway["hosts"]:
        raise ClusterError("The gateway is not deployed. `rackrail deploy` starts it.")
    return gateway


def through_gateway(status: Status, key: str, model: str | None) -> Endpoint:
    """With no `model`, the only service that generates text, or else the only one that the key may use."""
    gateway = deployed_gateway(status)
    # What was typed is not shown, since it may be the key itself.
    if key not in gateway["key_files"]:
        names = ", ".join(gateway["key_files"]) or "it has none"
        raise InputError(f"Give the name of one of the gateway's keys: {names}. A new key must be deployed first.")
    allowed = gateway["models"][key]
    generating = [
        name for name in allowed if name in status["services"] and status["services"][name]["task"] == GENERATE
    ]
    if model is None and len(meant := generating or allowed) == 1:
        model = meant[0]
    if model is None or model not in allowed:
        raise InputError(f"Name one of the models that {key} may use: {', '.join(allowed) or 'there are none'}.")
    return {
        "url": gateway["url"],
        "model": model,
        "task": status["services"][model]["task"] if model in status["services"] else None,
        "api_key_file": gateway["key_files"][key],
        "certificate_file": gateway["certificate_file"],
    }
