"""Downloading packages for another machine, with an apt of its own, so that this machine's sources stay as they are."""

from __future__ import annotations

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from ..base.system import NodeError, attempt, output, read_text
from ..software import proxy, repositories
from ..software.repositories import Repository
from ..software.resolve import Package, choose

_SECONDS = 6 * 3600
_INSTALL = ("install", "--assume-yes", "--no-install-recommends")


class Order(TypedDict):
    """Packages that are installed together."""

    packages: list[Package]
    repositories: list[Repository]


def download(orders: Sequence[Order], folder: Path, scratch: Path) -> None:
    """Make `folder` a repository with all that the orders need on a machine that has nothing."""
    for partial in (folder / "partial", scratch / "lists/partial"):
        partial.mkdir(parents=True)
    for number, order in enumerate(orders):
        env = _private_apt(scratch / str(number), scratch / "lists", folder, order["repositories"])
        _apt(env, "update", "--option=APT::Update::Error-Mode=any")
        names = [name for package in order["packages"] for name in package["names"]]
        chosen = choose(order["packages"], repositories.apt_versions(names, env), "apt")
        needed = re.findall(r"^Inst (\S+)", _apt(env, *_INSTALL, "--simulate", *chosen), re.MULTILINE)
        _apt(env, *_INSTALL, "--download-only", *chosen)
        listing = output(["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${source:Package}\n"])
        offers = repositories.apt_versions(siblings(needed, listing), env)
        _apt(env, *_INSTALL, "--download-only", *(name for name, versions in offers.items() if versions))
    shutil.rmtree(folder / "partial")
    (folder / "lock").unlink()
    for path in folder.glob("*%*"):
        # Older versions of apt take the escaped colon of an epoch for part of an address.
        path.rename(path.with_name(path.name.replace("%", "_")))
    (folder / "Packages").write_text(output(["env", "--chdir", str(folder), "apt-ftparchive", "packages", "."], 3600))


def siblings(needed: Sequence[str], installed: str) -> list[str]:
    """The other installed packages that are built from the same sources as the needed ones.

    apt upgrades a library only together with those. The nodes are assumed to have what this machine has.
    """
    source_of = dict(re.findall(r"^installed (\S+) (\S+)$", installed, re.MULTILINE))
    sources = {source_of[name] for name in needed if name in source_of}
    return sorted(name for name, source in source_of.items() if source in sources and name not in needed)


def _private_apt(root: Path, lists: Path, archives: Path, vendors: Sequence[Repository]) -> dict[str, str]:
    for name in ("sources", "preferences"):
        (root / name).mkdir(parents=True)
    (root / "status").touch()
    for path in Path("/etc/apt/sources.list.d").glob("*"):
        if not any(repositories.lists_url(read_text(path) or "", repository["url"]) for repository in vendors):
            shutil.copy(path, root / "sources")
    for vendor in vendors:
        keys = repositories.fetch_keys(root, vendor["name"], vendor["keys"])
        for path, key in keys.items():
            path.write_bytes(key.encode(errors="surrogateescape"))
        (root / f"sources/rackrail-{vendor['name']}.sources").write_text(repositories.apt_text(vendor, list(keys)))
        (root / "preferences" / vendor["name"]).write_text(vendor["preferences"])
    settings = {
        "Dir::Etc::SourceParts": root / "sources",
        "Dir::Etc::PreferencesParts": root / "preferences",
        "Dir::State::status": root / "status",
        "Dir::State::Lists": lists,
        "Dir::Cache": root,
        "Dir::Cache::Archives": archives,
    }
    (root / "apt.conf").write_text("".join(f'{name} "{value}";\n' for name, value in settings.items()))
    return {**proxy.variables(), "APT_CONFIG": str(root / "apt.conf")}


def _apt(env: dict[str, str], *arguments: str) -> str:
    done = attempt(["apt-get", "--quiet", *arguments], _SECONDS, env=env)
    if done.returncode != 0:
        said = " ".join(f"{done.stdout[-500:]} {done.stderr[-800:]}".split())
        raise NodeError(f"The packages cannot be gathered: {said}\n  Check this machine's sources, and --kernel.")
    return done.stdout
