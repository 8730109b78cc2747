"""The file and line of a setting that is refused."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ansible._internal._datatag._tags import Origin

from ..base.problems import Problem
from ..settings.cluster import PREFIX


def placed(problem: Problem, variables: Mapping[str, Any]) -> Problem:
    """`variables` are a host's, untemplated. For a missing or templated key, its parent's line is given."""
    name, *keys = problem.setting.split(".")
    value = variables.get(name, variables.get(PREFIX + name))
    # Not the variable's own key: when two files give it, Ansible keeps the key of the one that loses.
    origin = Origin.get_tag(value)
    for key in keys:
        written = next((found for found in value if found == key), None) if isinstance(value, Mapping) else None
        if written is None:
            break
        origin, value = Origin.get_tag(written) or origin, value[written]
    if not (origin and origin.path and origin.line_num):
        return problem
    return dataclasses.replace(problem, place=f"{origin.path}:{origin.line_num}")
