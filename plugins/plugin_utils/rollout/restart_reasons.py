"""Why a replica that runs must restart, in words for the plan."""

from collections.abc import Mapping

from ...module_utils.contracts.release import Outline, ReleaseSpec
from ...module_utils.supervision.bundle import REVISION
from ..serving.node_group import NodeGroup
from ..serving.release_spec import release_outline
from .states import States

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
    "local_copy": "its local copy changes",
    "ray": "its options for Ray change",
}


def restart_reasons(
    group: NodeGroup, specs: Mapping[str, ReleaseSpec], states: States, new_files: str | None
) -> list[str]:
    reasons = []
    for host, spec in specs.items():
        reasons += spec_changes(states[host]["spec"] if host in states else None, release_outline(group, host, spec))
    if new_files:
        reasons.append(new_files)
    # A release keeps the supervisor that it was written with, unless the service needs what a later one does.
    if group.first_supervisors_fault and any(state["supervisor_revision"] < REVISION for state in states.values()):
        reasons.append(f"its supervisor, from an earlier Rackrail, {group.first_supervisors_fault}")
    return list(dict.fromkeys(reasons))


def spec_changes(had: Outline | None, wanted: Outline) -> list[str]:
    if had is None:
        return ["its nodes, addresses or GPUs change"]
    differing = {key for key in {*wanted, "local_copy"} if had.get(key) != wanted.get(key)}
    for keys, cause in _CAUSES:
        if differing.intersection(keys):
            return [cause]
    reasons = [reason for key, reason in _SETTINGS.items() if key in differing]
    return reasons or (["its container's options or its mounts change"] if differing else [])
