"""What apt or dnf, and DKMS, have installed on a node."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import TypedDict

from ..base.system import attempt


class Build(TypedDict):
    """A line of `dkms status`. A module that is only `added` has failed to build, and has no kernel."""

    name: str
    version: str
    kernel: str | None
    state: str


def read_packages(manager: str | None) -> dict[str, list[str]]:
    """Every installed package's versions. Only dnf has several of one package: the kernel's."""
    if manager == "apt":
        listing = attempt(["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${Version}\n"]).stdout
    elif manager == "dnf":
        listing = attempt(["rpm", "--query", "--all", "--queryformat=installed %{NAME} %{EVR}\n"]).stdout
    else:
        listing = ""
    packages: dict[str, list[str]] = {}
    for name, version in re.findall(r"^installed (\S+) (\S+)$", listing, re.MULTILINE):
        packages.setdefault(name, []).append(version)
    return packages


def matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    wanted = list(patterns)
    return sorted(name for name in names if any(fnmatchcase(name, pattern) for pattern in wanted))


def has_version(full: str, start: str) -> bool:
    """1:6.14.14.30100200-2226257 is a 6.14.14, and no 6.14.1."""
    return bool(re.match(rf"(\d+:)?{re.escape(start)}(?!\d)", full))


def read_builds() -> list[Build]:
    return parse_builds(attempt(["dkms", "status"]).stdout)


def parse_builds(status: str) -> list[Build]:
    """DKMS 2 has a comma where DKMS 3 has a slash."""
    lines = re.findall(r"^([\w.-]+)(?:/|, )([^,:\s]+)(?:, ([^,\s]+), \w+)?: (\w+)", status, re.MULTILINE)
    return [
        {"name": name, "version": version, "kernel": kernel or None, "state": state}
        for name, version, kernel, state in lines
    ]
