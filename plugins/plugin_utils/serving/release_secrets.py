"""The values that a release's spec leaves out, found again in the settings. They reach the node apart from the plan."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils.engine.launcher import PLACEHOLDER
from ...module_utils.engine.screening import hidden_names
from ..base import flags
from ..settings.service import Service
from .node_group import Group


def release_secrets(
    spec: Mapping[str, Any], service: Service, host_env: Mapping[str, str | None], ray_args: Mapping[str, Any]
) -> dict[str, str]:
    """The spec says which are secret. It alone knows, since a filter's input no longer shows what a vault gave."""
    if not (names := hidden_names(spec)):
        return {}
    given = {**service.env, **host_env, **_flag_values(service, ray_args)}
    return {name: str(given[name]) for name in names}


def secret_args(group: Group, host: str, words: Iterable[str]) -> list[str]:
    """The names of the placeholders in a node's commands. A user's text that only looks like one stays text."""
    names = dict.fromkeys(name for word in words for name in PLACEHOLDER.findall(word))
    given = _flag_values(group.service, group.nodes[host].settings.ray_args) if names else {}
    return [name for name in names if name in given]


def _flag_values(service: Service, ray_args: Mapping[str, Any]) -> dict[str, str]:
    return flags.named_values(service.args, flags.VLLM_PREFIX) | flags.named_values(ray_args, flags.RAY_PREFIX)
