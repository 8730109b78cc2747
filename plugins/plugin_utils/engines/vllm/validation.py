"""Objections to a service's flags and variables: errors where the engine is known, and warnings where it is not."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ...base import parsers
from ...base.argv import Flags
from ...base.problems import Problems, closest
from .capabilities import Capabilities, Section, lifetimes

ALL2ALL_VARIABLE = "VLLM_ALL2ALL_BACKEND"
_ADVICE = {
    ALL2ALL_VARIABLE: "Use the service's `all2all`, which is translated for each engine.",
    "VLLM_ENFORCE_EPLB": "Only AMD's fork reads it. Use enable-eplb in `args`.",
}


@dataclass(frozen=True)
class Requested:
    """The part of a service's settings that goes to the engine. `keys` names them all, to find one put in `args`."""

    args: Flags
    env: Mapping[str, str | None]
    all2all: str | None
    verify_log: Sequence[str] | None
    keys: Collection[str]


class Validation:
    """Collects the objections. The table can be wrong if the version is a guess, and it does not know plugins."""

    def __init__(self, engine: Capabilities, service_keys: Collection[str]) -> None:
        self._service_keys = {key.replace("_", "-"): key for key in service_keys}
        self.engine, self.problems = engine, Problems()
        self.notices: list[str] = []

    def add(self, what: str, fix: str, setting: str, *, is_sure: bool) -> None:
        if is_sure:
            self.problems.add(what, fix, setting)
        else:
            self.notices.append(f"{setting}: {what}. {fix}")

    def about_a_name(self, section: Section, name: str, known: frozenset[str], setting: str) -> None:
        engine, is_flag = self.engine, section == "flags"
        shown = f"--{name}" if is_flag else name
        what = f"{engine} has no flag {shown}" if is_flag else f"{engine} would ignore {shown}"
        near, lifetime = closest(name, known, 0.8 if is_flag else 0.9), lifetimes(section).get(name)
        if name in _ADVICE:
            fix = _ADVICE[name]
        elif lifetime and lifetime[1] and parsers.version_numbers(lifetime[1]) <= engine.planned_for:
            fix = f"It was removed in {lifetime[1]}. Leave it out. If a recipe sets it, give it a null value."
        elif lifetime:
            fix = f"It was added in {lifetime[0]}. Use a newer engine, or leave it out."
        elif name in self._service_keys:
            fix = f"{self._service_keys[name]} is a key of the service. Put it beside `args`."
        elif near:
            fix = f"Did you mean {'--' if is_flag else ''}{near}?"
        else:
            fix = f"If a plugin or a vendor's build takes it, list it in engine_profile.{section}."
        is_named = bool(name in _ADVICE or lifetime or name in self._service_keys or near)
        is_sure = (is_named or is_flag) if engine.report else is_named and not (engine.is_guess or engine.profile)
        self.add(what, fix, setting, is_sure=is_sure)
