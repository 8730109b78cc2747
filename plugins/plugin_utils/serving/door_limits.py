"""What a service's front door lets a request ask for."""

from __future__ import annotations

from ...module_utils.relay.admission import ENGINE_FLAGS, Limits
from ...module_utils.relay.media import veiled
from ..base.vaulted import Vaulted
from .node_group import Group
from .replica import Launch


def limits_of(group: Group) -> Limits:
    service = group.service
    domains = service.media_domains
    if domains is None:
        allowed = service.args.get("allowed-media-domains") or ()
        domains = tuple(allowed) if isinstance(allowed, list | tuple) else (allowed,)
    shape = group.fit.case.shape if isinstance(group, Launch) else None
    return {
        "sequences": service.most_sequences,
        "scored_tokens": service.prompt_logprobs_limit,
        "schema_properties": service.schema_limit,
        "media_domains": sorted(set(map(_listed, domains))),
        "engine_flags": [flag for flag in ENGINE_FLAGS if service.args.get(flag)],
        "vocabulary": shape.vocabulary if shape else None,
    }


def _listed(domain: object) -> str:
    name = str(domain).lower()
    return veiled(name) if isinstance(domain, Vaulted) and name != "*" else name
