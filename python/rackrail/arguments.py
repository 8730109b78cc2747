"""The API's arguments, as a playbook's options and variables."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rackrail.errors import InputError

StrPath = str | os.PathLike[str]


def only_these(names: Sequence[str], variable: str = "rackrail_only") -> dict[str, Any]:
    if not all(names):
        raise InputError("A name is empty. For every service, give no name at all.")
    return literal_variables({variable: ",".join(names)}) if names else {}


def burning(burn: bool, seconds: int | None) -> dict[str, Any]:
    return {"check_burn": True, **({"rackrail_burn_seconds": seconds} if seconds else {})} if burn else {}


def checking(check: bool) -> list[str]:
    return ["--check"] if check else []


def forced(force: bool) -> dict[str, bool]:
    """Without `force` it sets nothing, since false would overrule `-e service_force=true`."""
    return {"service_force": True} if force else {}


def literal(prefix: str, options: Mapping[str, object]) -> dict[str, Any]:
    return literal_variables({f"{prefix}_{name}": value for name, value in options.items()})


def literal_variables(values: Mapping[str, object]) -> dict[str, Any]:
    """Variables whose text Ansible takes literally, even if it has {{ in it."""
    return {name: {"__ansible_unsafe": str(value)} for name, value in values.items() if value is not None}


def bundle_file(role: str, file: StrPath | None) -> dict[str, Any]:
    return literal(role, {"bundle": Path(file).absolute() if file else None})
