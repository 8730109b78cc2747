"""How two releases differ, for the history. It names flags and variables, and never gives their values."""

from __future__ import annotations

from collections.abc import Mapping

from ..contracts.release import ReleaseSpec
from ..engine.screening import settings_of


def what_changed(old: ReleaseSpec, new: ReleaseSpec) -> str:
    if old["group"]["nodes"] != new["group"]["nodes"]:
        return f"it now runs on {', '.join(host for host, __ in new['group']['nodes'])}"
    parts = {
        f"the engine, to {new['engine']['name']}": old["engine"] != new["engine"],
        "the model": old["model"] != new["model"] or old["needs"][:1] != new["needs"][:1],
        "the GPUs": old["gpus"] != new["gpus"],
        "the rails": old["rails"] != new["rails"],
        "a secret": old.get("secret_env") != new.get("secret_env"),
    }
    changed = [part for part, differs in parts.items() if differs]
    changed += _differing(settings_of(old), settings_of(new))
    return ", ".join(changed) or "the model's files, or the container's options"


def _differing(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return sorted(name for name in {*old, *new} if old.get(name) != new.get(name))
