"""The system's security updates that a node lacks."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path
from typing import TypedDict

from ..base.changes import Changes
from ..base.system import NodeError, attempt, output
from . import holds, proxy, repositories
from .installed import matching, read_packages

_REBOOT_FLAG = Path("/run/reboot-required")
_DNF_HAS_UPDATES = 100


class Updates(TypedDict):
    """`doubt` says why the list may be incomplete. Earlier updates `await_a_boot` if the system itself says so."""

    packages: list[str]
    await_a_boot: bool
    doubt: str | None


def read_updates(manager: str | None) -> Updates:
    """Held packages are left out, but for the kernel that Rackrail holds beneath its drivers."""
    if manager is None:
        return {"packages": [], "await_a_boot": False, "doubt": "it has neither apt nor dnf"}
    found = _of_apt() if manager == "apt" else _of_dnf()
    held = holds.read_holds(manager)
    fixed = set(held["held"]) - set(matching(held["ours"], holds.KERNEL[manager]))
    return {**found, "packages": sorted(set(found["packages"]) - fixed)}


def release_kernel(changes: Changes, manager: str) -> None:
    """The role `tuning` holds it again."""
    ours = holds.read_holds(manager)["ours"]
    holds.hold_only(changes, manager, set(ours) - set(matching(ours, holds.KERNEL[manager])), read_packages(manager))


def _of_apt() -> Updates:
    """apt prefers the newest version, which may come from another suite and still carry the fix."""
    doubt = repositories.update_lists() or None
    listing = output(["apt", "list", "--upgradable"], 300)
    installed = dict(re.findall(r"^([^/\s]+)/.*\[upgradable from: (\S+)\]$", listing, re.MULTILINE))
    offers = security_offers(output(["apt-cache", "madison", *installed]), installed) if installed else []
    if "security" not in output(["apt-get", "indextargets", "--format", "$(RELEASE)"]):
        doubt = doubt or "apt has no source of security updates"
    packages = [
        name
        for name, version in offers
        if attempt(["dpkg", "--compare-versions", version, "gt", installed[name]]).returncode == 0
    ]
    return {"packages": packages, "await_a_boot": _REBOOT_FLAG.exists(), "doubt": doubt}


def security_offers(madison: str, names: Collection[str]) -> list[tuple[str, str]]:
    offers = re.findall(r"^ *(\S+) \| +(\S+) \| \S+ [^\s/]*security\S* .*Packages$", madison, re.MULTILINE)
    return [(name, version) for name, version in offers if name in names]


def _of_dnf() -> Updates:
    argv = ["dnf", "--quiet", "--assumeyes", "--disableplugin=versionlock", "--refresh", "check-update", "--security"]
    done = attempt(argv, 600, env=proxy.variables())
    if done.returncode not in (0, _DNF_HAS_UPDATES):
        said = " ".join(done.stderr.split())[-600:]
        raise NodeError(f"dnf cannot list the security updates: {said}\n  Fix that, or give --no-updates.")
    packages = re.findall(r"^(\S+)\.(?:x86_64|noarch|aarch64)\s", done.stdout.partition("Obsoleting")[0], re.MULTILINE)
    awaits = "Reboot is required" in attempt(["dnf", "needs-restarting", "--reboothint"]).stdout
    return {"packages": packages, "await_a_boot": awaits, "doubt": None}
