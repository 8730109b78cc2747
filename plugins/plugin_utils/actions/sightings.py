"""The bridge from the nodes' registered answers to the cluster's identity, for action plugins."""

import secrets
from collections.abc import Mapping

from ...module_utils.base.changes import Params
from ...module_utils.discovery import Facts
from ...module_utils.service.node_report import NodeReport
from ..identity.cluster_id import identify
from ..identity.sightings import Sighting, sighting
from ..settings.cluster import Cluster
from .action import Variables
from .vault_tracing import plain

LEFT_OUT_IN = {"left_out_in": {"type": "str", "default": "plan_left_out"}}


def sighted(found: Mapping[str, Facts | NodeReport], variables: Variables, args: Params) -> dict[str, Sighting]:
    """`found` is from the nodes of this run. The role plan may have asked those outside --limit too."""
    answers = plain(variables.get(args["left_out_in"], {}).get("results", [])) if found else []
    left_out = {answer["item"]: answer["facts"] for answer in answers if "facts" in answer}
    return {host: sighting(facts) for host, facts in {**left_out, **found}.items()}


def identified(cluster: Cluster, sightings: Mapping[str, Sighting], *, adopts: bool) -> Cluster:
    return identify(cluster, sightings, new_id=secrets.token_hex(8), adopts=adopts) if sightings else cluster
