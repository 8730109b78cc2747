"""The values that a release's spec leaves out, found again in the settings. They reach the node apart from the plan."""

from collections.abc import Collection, Iterable, Mapping

from ...module_utils.engine.launcher import PLACEHOLDER
from ..base.argv import RAY_PREFIX, VLLM_PREFIX, Flags, named_values
from ..settings.service import Service
from .node_group import NodeGroup


def release_secrets(
    names: Collection[str], service: Service, host_env: Mapping[str, str | None], ray_args: Flags
) -> dict[str, str]:
    """The `names` come from the spec, since a filter's input no longer shows what a vault gave."""
    if not names:
        return {}
    given = {**service.env, **host_env, **_flag_values(service, ray_args)}
    return {name: str(given[name]) for name in names}


def secret_args(group: NodeGroup, host: str, words: Iterable[str]) -> list[str]:
    """The names of the placeholders in a node's commands. A user's text that only looks like one stays text."""
    names = dict.fromkeys(name for word in words for name in PLACEHOLDER.findall(word))
    given = _flag_values(group.service, group.nodes[host].settings.ray_args) if names else {}
    return [name for name in names if name in given]


def _flag_values(service: Service, ray_args: Flags) -> dict[str, str]:
    return named_values(service.args, VLLM_PREFIX) | named_values(ray_args, RAY_PREFIX)
