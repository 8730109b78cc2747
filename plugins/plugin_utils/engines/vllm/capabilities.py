"""What one engine understands: by its own report, else by its profile and the table of vLLM's versions."""

import functools
import re
from dataclasses import dataclass
from typing import Any, Literal

from ....module_utils.engine.builds import Report
from ...base import parsers
from ...base.parsers import setting, version_numbers
from ...base.problems import refusal
from ...base.tables import table

Section = Literal[
    "flags",
    "variables",
    "all2all_backends",
    "architectures",
    "without_pipeline",
    "traits",
    "tool_parsers",
    "reasoning_parsers",
    "embedders",
    "rerankers",
    "transcribers",
]

_VERSION_IN_TAG = re.compile(r"(?:vllm-openai[\w-]*:v|vllm_?)(\d+\.\d+\.\d+)")
_RUNTIME_IN_TAG = re.compile(r":.*rocm_?(\d+\.\d+(?:\.\d+)?)")
_names = parsers.list_of(parsers.text)


def read_version(raw: Any) -> str:
    """As for pip, 0.11 is 0.11.0. YAML reads 0.10 as 0.1, but only one of the two is a version that can be used."""
    given = parsers.text(raw).removeprefix("v")
    if isinstance(raw, float) and any(known.startswith(f"{given}0.") for known in table("vllm_releases")["releases"]):
        given += "0"
    return parsers.version(f"{given}.0" if re.fullmatch(r"\d+\.\d+", given) else given)


@dataclass(frozen=True)
class Profile:
    """How a vendor's build differs from the version that it was made from."""

    image: str | None = setting(parsers.text)
    """The image that the profile describes, which also matches with a mirror's prefix or a digest. Null applies the
    profile to any image."""
    version: str | None = setting(read_version)
    """The vLLM version that the build is based on. The profile is ignored if `engine.version` is a different one."""
    flags: tuple[str, ...] = setting(_names, ())
    """Flags that the build has in addition to those of that version."""
    variables: tuple[str, ...] = setting(_names, ())
    """Environment variables that the build or a plugin reads, in addition to those of that version."""
    all2all_by_variable: tuple[str, ...] = setting(_names, ())
    """All-to-all backends that the build selects through `VLLM_ALL2ALL_BACKEND`."""
    early_mori: bool | None = setting(parsers.boolean)
    """Whether the build's MoRI is from before December 2025. Those versions always use GID index 3, and have no QoS and
    no GPU memory heap. Default: true if `all2all_by_variable` includes `mori`."""

    @property
    def has_early_mori(self) -> bool:
        return "mori" in self.all2all_by_variable if self.early_mori is None else self.early_mori

    def describes(self, image: str | None, version: str | None) -> bool:
        """A mirror puts its name before the image's, and a pin its digest after."""
        is_image = self.image is None or f"/{image or ''}".partition("@")[0].endswith(f"/{self.image}")
        versions = {version_numbers(given)[:2] for given in (version, self.version) if given}
        return is_image and len(versions) <= 1


@dataclass(frozen=True)
class Capabilities:
    """`planned_for` is the version that we look up in the table: a guess, unless the engine or a setting names it."""

    planned_for: tuple[int, ...]
    version: str | None = None
    is_guess: bool = False
    report: Report | None = None
    profile: Profile | None = None
    runtime: str | None = None

    def __str__(self) -> str:
        return f"vLLM {self.version or '.'.join(map(str, self.planned_for))}"

    def has(self, trait: str) -> bool:
        return trait in self.listed("traits")

    def listed(self, section: Section) -> frozenset[str]:
        return _listed(section, self.planned_for)

    @functools.cached_property
    def flags(self) -> frozenset[str]:
        if self.report and self.report["flags"]:
            return frozenset(flag.removeprefix("--") for flag in self.report["flags"])
        return self.listed("flags").union(self.profile.flags if self.profile else ())

    @functools.cached_property
    def variables(self) -> frozenset[str]:
        reported = frozenset(self.report["variables"]) if self.report else frozenset()
        return (reported or self.listed("variables")).union(self.profile.variables if self.profile else ())

    @property
    def all2all_backends(self) -> frozenset[str]:
        listed, offered = self.listed("all2all_backends"), self.choices("all2all-backend")
        # The parser still takes some names that it then replaces with its default.
        retired = {name for name, (__, gone) in lifetimes("all2all_backends").items() if gone and name not in listed}
        return frozenset(offered) - retired if offered else listed

    @property
    def spans_nodes(self) -> bool:
        return "nnodes" in self.flags

    @property
    def serves_data_ranks(self) -> bool:
        return "data-parallel-size-local" in self.flags

    @property
    def redundant_experts_flag(self) -> str:
        return "eplb-config.num_redundant_experts" if "eplb-config" in self.flags else "num-redundant-experts"

    def choices(self, flag: str) -> list[str]:
        return self.report["choices"].get(f"--{flag}", []) if self.report else []


def version_in_tag(image: str | None) -> str | None:
    found = _VERSION_IN_TAG.search(image or "")
    return found[1] if found else None


def newest_version() -> str:
    return str(table("vllm_releases")["releases"][-1])


def capabilities_of(
    *,
    image: str | None = None,
    version: str | None = None,
    profile: Profile | None = None,
    report: Report | None = None,
) -> Capabilities:
    oldest = table("vllm_releases")["releases"][0]
    version = report["vllm"] if report else version
    # A build from a clone without tags calls itself 0.1.devN.
    named = version if version_numbers(version or "") > (0, 1, 99) else None
    # A fork's tags lag behind its code, so its build can call itself older than it is.
    named = max(filter(None, (named, profile.version if profile else None)), key=version_numbers, default=None)
    if named and version_numbers(named) < version_numbers(oldest):
        raise refusal(f"vLLM {named} is too old", f"Use {oldest} or later.", "engine")
    built_for = _RUNTIME_IN_TAG.search(image or "")
    planned_for = max(version_numbers(named or version_in_tag(image) or newest_version()), version_numbers(oldest))
    is_guess = named is None or planned_for[:2] > version_numbers(newest_version())[:2]
    runtime = report["runtime"] if report else f"ROCm {built_for[1]}" if built_for else None
    return Capabilities(planned_for, version, is_guess, report, profile, runtime)


@functools.cache
def _listed(section: Section, version: tuple[int, ...]) -> frozenset[str]:
    found: set[str] = set()
    for span, names in table("vllm_releases")[section].items():
        first, __, gone = span.partition("..")
        if version_numbers(first) <= version and not (gone and version_numbers(gone) <= version):
            found.update(names)
    return frozenset(found)


@functools.cache
def lifetimes(section: Section) -> dict[str, tuple[str, str]]:
    """For each name, the version that introduced it and the one that removed it for good, if any."""
    found: dict[str, tuple[str, str]] = {}
    for span, names in sorted(table("vllm_releases")[section].items(), key=lambda item: version_numbers(item[0])):
        first, __, gone = span.partition("..")
        found.update({name: (found.get(name, (first,))[0], gone) for name in names})
    return found
