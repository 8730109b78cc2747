"""From the packages that are wanted to the exact ones that apt or dnf is asked for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

from ..base.system import NodeError
from .installed import has_version

Versions = Mapping[str, Sequence[str]]

SSHD_AND_OPENSSL = ("openssh-server", "openssl-libs")
# Python on the RHEL family comes with its venv module.
_FOR_DNF = {
    r"python3[\d.]*-venv": "",
    r"(python3[\d.]*)-dev": r"\1-devel",
    r"nfs-(common|kernel-server)": "nfs-utils",
    r"lib(ibverbs|rdmacm|ibumad)-dev": "rdma-core-devel",
    r"ibverbs-providers": "libibverbs",
    r"libpci-dev": "pciutils-devel",
    r"libc6-dev": "glibc-devel",
}


class Package(TypedDict):
    """Vendors rename packages between releases, so the first of `names` that has the version is taken."""

    names: list[str]
    version: str | None
    optional: bool


def package(*names: str, version: str | None = None, optional: bool = False) -> Package:
    return {"names": list(names), "version": version, "optional": optional}


def native_names(debian_names: Iterable[str], manager: str | None) -> list[str]:
    names = list(debian_names)
    if manager == "dnf":
        for pattern, replacement in _FOR_DNF.items():
            names = [re.sub(f"^{pattern}$", replacement, name) for name in names]
    return list(dict.fromkeys(filter(None, names)))


def _find(wanted: Package, versions: Versions) -> tuple[str, str] | None:
    pairs = ((name, full) for name in wanted["names"] for full in versions.get(name, ()))
    return next((pair for pair in pairs if not wanted["version"] or has_version(pair[1], wanted["version"])), None)


def lacking(wanted: Sequence[Package], installed: Versions) -> list[Package]:
    """An optional package comes along with the others, but is no reason to install by itself."""
    absent = [item for item in wanted if not _find(item, installed)]
    return absent if any(not item["optional"] for item in absent) else []


def needs_looking_up(wanted: Package) -> bool:
    return bool(wanted["version"]) or wanted["optional"] or len(wanted["names"]) > 1


def choose(wanted: Sequence[Package], offers: Versions, manager: str) -> list[str]:
    chosen = []
    for item in wanted:
        found = _find(item, offers)
        if not needs_looking_up(item):
            chosen.append(item["names"][0])
        elif found:
            chosen.append(("=" if manager == "apt" else "-").join(found))
        elif not item["optional"]:
            others = [full for name in item["names"] for full in offers.get(name, ())][:6]
            has = f"They have {', '.join(others)}" if others else "They have no version of it"
            raise NodeError(f"No repository offers {describe(item)}. {has}. Choose another version, or fix the mirror.")
    return chosen


def sshd_upgrade(installed: Versions, offers: Versions) -> list[Package]:
    """An old sshd refuses to start on a newer series of OpenSSL, which any package from dnf may bring along."""
    if not all(versions.get(name) for versions in (installed, offers) for name in SSHD_AND_OPENSSL):
        return []
    had, newest = (_numbers(versions["openssl-libs"][0])[:2] for versions in (installed, offers))
    running, offered = (versions["openssh-server"][0] for versions in (installed, offers))
    is_at_risk = newest > had and _numbers(offered) > _numbers(running)
    return [package("openssh-server", version=offered)] if is_at_risk else []


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version.rpartition(":")[2])]


def describe(wanted: Package) -> str:
    return f"{wanted['names'][0]} {wanted['version'] or ''}".strip()
