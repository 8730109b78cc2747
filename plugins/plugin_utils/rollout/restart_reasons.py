"""Why a replica that runs must restart, in words for the plan."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.service.releases import ServiceState
from ...module_utils.supervision.bundle import REVISION
from ..serving.ray_cluster import RayGroup
from ..serving.replica import Launch

# In the order in which one follows from another: new rails also give new addresses, and so new flags.
_CAUSES = (
    (("rails",), "its rails change"),
    (("address", "group", "gpus", "watch_port"), "its nodes, addresses or GPUs change"),
)
_SETTINGS = {
    "engine": "its engine changes",
    "model": "its model changes",
    "serve_digest": "its flags change",
    "env": "its variables change",
    "ray": "its options for Ray change",
}


def spec_changes(had: Mapping[str, Any] | None, wanted: Mapping[str, Any]) -> list[str]:
    """Between two specs' outlines."""
    if had is None:
        return ["its nodes, addresses or GPUs change"]
    differing = {key for key in wanted if had.get(key) != wanted[key]}
    for keys, cause in _CAUSES:
        if differing.intersection(keys):
            return [cause]
    reasons = [reason for key, reason in _SETTINGS.items() if key in differing]
    return reasons or (["its container's options or its mounts change"] if differing else [])


def needs_newer_supervisor(launch: Launch | RayGroup, state: ServiceState) -> list[str]:
    """A release keeps the supervisor that it was written with, unless the service needs what a later one does."""
    if not isinstance(launch, Launch) or state["supervisor_revision"] >= REVISION or not launch.service.hang_timeout:
        return []
    if launch.spelt.args.get("disable-log-stats") or launch.under_serve:
        return ["its supervisor, from an earlier Rackrail, sees no hang without the engine's statistics"]
    if launch.service.replicas > 1:
        return ["its supervisor, from an earlier Rackrail, would miss a frozen engine or replaced weights"]
    return []
