"""Ansible's argument specs for the contracts that modules take as options."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ..base.changes import Options, Params

TEXT, NUMBER, MAPPING = ({"type": kind, "required": True} for kind in ("str", "int", "dict"))
TEXTS, NUMBERS, MAPPINGS, LISTS = (
    {"type": "list", "elements": kind, "required": True} for kind in ("str", "int", "dict", "list")
)

PROBE: Options = {
    "model": TEXT,
    "nodes": LISTS,
    "checks": MAPPINGS,
    **dict.fromkeys(("watch_port", "engine_port", "ranks"), NUMBER),
    **{name: {"type": "int"} for name in ("start_timeout", "hang_timeout", "drain_timeout", "max_failed_starts")},
    **{name: {"type": "str"} for name in ("edition", "ready_path", "task")},
    **{name: {"type": "dict"} for name in ("ray", "adapters")},
    **{name: {"type": "bool"} for name in ("provisional", "hybrid")},
    "gid_index": {"type": "int"},
}
NULLABLE_IN_SPEC: Options = {
    **{name: {"type": "dict"} for name in ("model", "gpu_memory", "container", "ray")},
    "venv": {"type": "str"},
    "serve": {"type": "list", "elements": "str"},
}
SPEC: Options = {
    **dict.fromkeys(("engine", "group", "env", "home_files"), MAPPING),
    **dict.fromkeys(("address", "firewall", "home"), TEXT),
    **NULLABLE_IN_SPEC,
    "local_copy": {"type": "str"},
    "gpus": NUMBERS,
    "watch_port": NUMBER,
    "rails": MAPPINGS,
    "needs": TEXTS,
    "secret_env": {"type": "str", "no_log": False},
    "secret_args": {"type": "list", "elements": "str", "no_log": False},
}
REGISTRY_LOGINS = {
    "type": "list",
    "elements": "dict",
    "default": [],
    "options": {"registry": TEXT, "username": TEXT, "password": {**TEXT, "no_log": True}},
}
WEBUI_CONNECTION: Options = {
    "url": TEXT,
    **{name: {"type": "str", "no_log": False} for name in ("key_file", "certificate", "certificate_file")},
}


def as_given(value: Params, nullable: Collection[str] = ()) -> Any:
    """Drop the None that Ansible puts in for each absent key. If it were stored, the service would restart."""
    return {name: item for name, item in value.items() if item is not None or name in nullable}
