"""What a service's front door lets a request ask for."""

from ...module_utils.relay.admission import ENGINE_FLAGS, Limits
from ...module_utils.relay.media import veiled
from ..base.vaulted import Vaulted
from ..engines.vllm.flags import media_domains
from .node_group import NodeGroup


def limits_of(group: NodeGroup) -> Limits:
    service = group.service
    domains = media_domains(service.args) if service.media_domains is None else service.media_domains
    return {
        "sequences": service.most_sequences,
        "scored_tokens": service.prompt_logprobs_limit,
        "schema_properties": service.schema_limit,
        "media_domains": sorted(set(map(_listed, domains))),
        "engine_flags": [flag for flag in ENGINE_FLAGS if service.args.get(flag)],
        "vocabulary": group.vocabulary,
    }


def _listed(domain: object) -> str:
    name = str(domain).lower()
    return veiled(name) if isinstance(domain, Vaulted) and name != "*" else name
