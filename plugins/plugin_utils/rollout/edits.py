"""How a service differs from what runs, setting by setting. The plan shows these."""

from collections.abc import Iterator, Mapping

from ...module_utils.contracts.door import Door
from ...module_utils.contracts.release import Outline, ReleaseSpec
from ...module_utils.engine.screening import HIDDEN, NOT_SHOWN, reported_settings, settings_of
from ..base.argv import shown_flags
from ..base.secrecy import is_secret
from ..contracts.plan import Edit
from ..settings.service import Service

# The planner sets these, so they are never secret.
_PLANNED_FLAGS = (
    *("--tensor-parallel-size", "--pipeline-parallel-size", "--data-parallel-size", "--nnodes"),
    *("--distributed-executor-backend", "--all2all-backend", "--gpu-memory-utilization", "--max-model-len"),
)


def public_settings(service: Service) -> list[str]:
    """The flags and variables whose old values a node may report, since the new ones are no secrets."""
    flags = (f"--{name}" for name, value in shown_flags(service.args).items() if value not in (None, HIDDEN))
    variables = (name for name, value in service.env.items() if value is not None and not is_secret(name, value))
    planned = (flag for flag in _PLANNED_FLAGS if flag.removeprefix("--") not in service.args)
    return [*planned, *flags, *variables]


def release_edits(had: Outline, reported: Mapping[str, str], spec: ReleaseSpec, service: Service) -> Iterator[Edit]:
    """For a replica's head. `reported` are its current settings, as discovery has them."""
    yield from _differences(_basics(had), _basics(spec))
    wanted, comparable = settings_of(spec), reported_settings(spec, public_settings(service))
    for name in dict.fromkeys([*wanted, *reported]) if reported else ():
        if (old := reported.get(name)) != comparable.get(name):
            shown = NOT_SHOWN if old and old.startswith(NOT_SHOWN) else old
            yield Edit(setting=name, before=shown, after=wanted.get(name))


def _basics(spec: Outline | ReleaseSpec) -> dict[str, str | None]:
    return {
        "engine": spec["engine"]["name"],
        "model": spec["serve"][2] if spec["serve"] else None,
        "revision": spec["model"]["commit"] if spec["model"] else None,
    }


def door_edits(had: Door, door: Door) -> Iterator[Edit]:
    return _differences(_door_terms(had), _door_terms(door))


def _differences(before: Mapping[str, str | None], after: Mapping[str, str | None]) -> Iterator[Edit]:
    return (Edit(setting=name, before=before[name], after=now) for name, now in after.items() if before[name] != now)


def _door_terms(door: Door) -> dict[str, str]:
    terms = {
        "port": door["port"],
        "door_hosts": ", ".join(host for host, __ in door["hosts"]),
        "replicas": len(door["engines"]) + len(door["prefill"]),
        "api_key": "required" if door["keyed"] else "none",
        "tls": "on" if door["tls"] else "off",
        "balance": door["balance"],
    }
    return {name: str(value) for name, value in terms.items()}
