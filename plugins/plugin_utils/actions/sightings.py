"""The bridge from the nodes' registered answers to the cluster's identity, for action plugins."""

import secrets
from collections.abc import Mapping
from typing import Any

from ..identity.cluster_id import identify
from ..identity.sightings import Sighting, sighting
from ..settings.cluster import Cluster
from .vault_tracing import plain


def sighted(found: Mapping[str, Mapping[str, Any]], task_vars: Mapping[str, Any]) -> dict[str, Sighting]:
    """`found` is from the nodes of this run. The role plan may have asked those outside --limit too."""
    answers = plain(task_vars.get("plan_left_out", {}).get("results", [])) if found else []
    left_out = {answer["item"]: answer["facts"] for answer in answers if "facts" in answer}
    return {host: sighting(facts) for host, facts in {**left_out, **found}.items()}


def identified(cluster: Cluster, sightings: Mapping[str, Sighting], *, adopts: bool) -> Cluster:
    return identify(cluster, sightings, new_id=secrets.token_hex(8), adopts=adopts) if sightings else cluster
