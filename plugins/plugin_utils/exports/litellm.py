"""A configuration of LiteLLM's proxy, for a site that has its own gateway."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from ...module_utils.contracts.gateway import Route
from ...module_utils.contracts.release import EMBED, GENERATE, RERANK, TRANSCRIBE
from ..base.problems import refusal
from ..components.gateway.models import Models, models_of, routes_of
from ..serving.door import door_of, door_url
from ..serving.replica import Replica
from ..settings.cluster import Cluster
from ..settings.gateway import GatewaySettings
from .documents import yaml_text

_MODES = {GENERATE: "chat", EMBED: "embedding", RERANK: "rerank", TRANSCRIBE: "audio_transcription"}
# A service's weight is divided among its doors, and up to six of them divide this evenly.
_PARTS = 60


def files(cluster: Cluster, services: Mapping[str, Sequence[Replica]]) -> tuple[dict[str, str], list[str]]:
    """Each door is a deployment of its service. LiteLLM falls back from one name to another, so each choice has one."""
    doors = {name: door_of(replicas, cluster) for name, replicas in services.items()}
    variables = {name: f"{re.sub(r'[^A-Z0-9]', '_', name.upper())}_API_KEY" for name in doors if doors[name]["keyed"]}
    if len(set(variables.values())) < len(variables):
        raise refusal("two services' keys would have the same variable", "Export those services apart.")

    def deployments(name: str, route: Route) -> Iterator[dict[str, object]]:
        door = doors[route["service"]]
        for host, __ in door["hosts"]:
            key = f"os.environ/{variables[route['service']]}" if door["keyed"] else "none"
            parameters = {"model": f"hosted_vllm/{route['model']}", "api_base": f"{door_url(door, host, cluster)}/v1"}
            yield {
                "model_name": name,
                "litellm_params": {
                    **parameters,
                    "api_key": key,
                    "weight": route["weight"] * _PARTS // len(door["hosts"]),
                },
                "model_info": {"mode": _MODES[services[route["service"]][-1].task]},
            }

    model_list, fallbacks = list[dict[str, object]](), []
    for name, choices in _models(cluster).items():
        splits = [[route for route in split if route["weight"] and route["service"] in doors] for split in choices]
        names = []
        for number, split in enumerate(filter(None, splits)):
            names.append(f"{name}-fallback-{number}" if number else name)
            model_list += (entry for route in split for entry in deployments(names[-1], route))
        fallbacks += [{name: names[1:]}] if names[1:] else []
    # A request that has ended one engine must not be tried on the next.
    router = {"num_retries": 0, **({"fallbacks": fallbacks} if fallbacks else {})}
    sources = [
        f"export {variable}=$(cat {shlex.quote(cluster.key_copy(name))})" for name, variable in variables.items()
    ]
    comment = "\n".join([*sources, "litellm --config litellm.yaml"])
    notices = (
        [f"The file holds no secret, so provide these variables: {', '.join(variables.values())}."] if variables else []
    )
    if any("names" in door for door in doors.values()):
        notices.append(f"LiteLLM must trust {cluster.authority_copy}, as by SSL_CERT_FILE.")
    return {"litellm.yaml": yaml_text(comment, {"model_list": model_list, "router_settings": router})}, notices


def _models(cluster: Cluster) -> Models:
    services = {name: service for name, service in cluster.endpoints.items() if service.package == "vllm"}
    if isinstance(cluster.gateway, GatewaySettings):
        return models_of(cluster.gateway, services, {})
    return {name: [routes] for name, routes in sorted(routes_of(services).items())}
