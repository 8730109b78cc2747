"""Vendors' signed repositories, for apt and dnf, and the versions that they offer."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from ..base.changes import Changes
from ..base.system import NodeError, attempt, read_text, tries
from . import depot_cache, proxy

_APT = Path("/etc/apt")
_DNF_SOURCES = Path("/etc/yum.repos.d")
_KEY_FOLDERS = {"apt": _APT / "keyrings", "dnf": Path("/etc/pki/rpm-gpg")}
_HEADER = "# Written by Rackrail. rackrail_mirrors in the inventory moves it.\n"
_ARMOUR = b"-----BEGIN PGP PUBLIC KEY BLOCK-----"
_LOCK_SECONDS = 600
_UPDATE = ("apt-get", "-qq", "update")


class Repository(TypedDict):
    """Any one of `keys` may sign it. `suite` and `preferences` are for apt, `options` for dnf."""

    name: str
    url: str
    keys: list[str]
    suite: str
    preferences: str
    options: list[str]


def read_names() -> list[str]:
    """The repositories that Rackrail has added."""
    files = [*_APT.glob("sources.list.d/rackrail-*.sources"), *_DNF_SOURCES.glob("rackrail-*.repo")]
    return sorted(path.stem[len("rackrail-") :] for path in files)


def apt_text(repository: Repository, keys: Sequence[Path]) -> str:
    fields = {"Types": "deb", "URIs": repository["url"], "Suites": repository["suite"]}
    if not repository["suite"].endswith("/"):
        fields |= {"Components": "main", "Architectures": "amd64"}
    fields["Signed-By"] = " ".join(map(str, keys))
    return _HEADER + "".join(f"{name}: {value}\n" for name, value in fields.items())


def dnf_text(repository: Repository, keys: Sequence[Path]) -> str:
    name = f"rackrail-{repository['name']}"
    fields = {"name": name, "baseurl": repository["url"], "gpgcheck": "1", "skip_if_unavailable": "0"}
    fields["gpgkey"] = " ".join(f"file://{key}" for key in keys)
    fields.update(option.partition("=")[::2] for option in repository["options"])
    return f"{_HEADER}[{name}]\n" + "".join(f"{key}={value}\n" for key, value in fields.items())


def lists_url(sources: str, url: str) -> bool:
    active = re.sub(r"#.*", "", sources).replace("$(ARCH)", "amd64")
    return bool(re.search(rf"\s{re.escape(url.rstrip('/'))}/?\s", active + "\n"))


def add(changes: Changes, manager: str, repository: Repository) -> None:
    """One that cannot be read or is wrongly signed is taken out again, since it would break every later update."""
    name = f"rackrail-{repository['name']}"
    source = _APT / f"sources.list.d/{name}.sources" if manager == "apt" else _DNF_SOURCES / f"{name}.repo"
    if depot_cache.has_packages():
        # The file's name still tells a later run which drivers are Rackrail's.
        if not source.exists():
            changes.write(source, "# Written by Rackrail. These packages came from a depot.\n", 0o644)
        return
    files: dict[Path, str] = {}
    # apt refuses to work at all when two entries for one address name different keys.
    is_listed = manager == "apt" and _is_listed(repository["url"], source)
    if not is_listed:
        files = {} if changes.check_mode else fetch_keys(_KEY_FOLDERS[manager], name, repository["keys"])
        keys = list(files) or [_KEY_FOLDERS[manager] / f"{name}-1.asc"]
        files[source] = (apt_text if manager == "apt" else dnf_text)(repository, keys)
    if manager == "apt" and repository["preferences"]:
        files[_APT / f"preferences.d/{name}"] = repository["preferences"]
    before = {path: read_text(path) for path in (source, *files)}
    if is_listed:
        changes.remove(source)
    for path, text in files.items():
        changes.write(path, text, 0o644, secret=path.parent == _KEY_FOLDERS[manager])
    failure = "" if changes.check_mode or is_listed else _refresh(manager, name, source)
    if failure:
        for path, old in before.items():
            changes.remove(path) if old is None else changes.write(path, old, 0o644)
        raise NodeError(_describe_failure(repository, failure))


def remove(changes: Changes, name: str) -> None:
    own = f"rackrail-{name}"
    keys = [path for folder in _KEY_FOLDERS.values() for path in folder.glob(f"{own}-[0-9].*")]
    sources = [_APT / f"sources.list.d/{own}.sources", _APT / f"preferences.d/{own}", _DNF_SOURCES / f"{own}.repo"]
    for path in (*keys, *sources):
        changes.remove(path)


def _describe_failure(repository: Repository, said: str) -> str:
    if re.search(r"NO_PUBKEY|BADSIG|EXPKEYSIG|not signed|signature", said):
        what = f"{repository['url']} is not signed by the key at {' or '.join(repository['keys'])}, and was not added"
        return f"{what}. A mirror must serve the key that signs it. {said}"
    fix = (
        "Check that the vendor has this version for this system, and that the node can reach it. "
        "To use a mirror, set rackrail_mirrors."
    )
    return f"{repository['url']} cannot be read, and was not added. {fix} {said}"


def _is_listed(url: str, ours: Path) -> bool:
    folder = _APT / "sources.list.d"
    files = {_APT / "sources.list", *folder.glob("*.list"), *folder.glob("*.sources")} - {ours}
    return any(lists_url(read_text(path) or "", url) for path in files)


def fetch_keys(folder: Path, name: str, urls: Sequence[str]) -> dict[Path, str]:
    """A vendor that is changing its key has two, and a mirror may carry either."""
    keys, errors = {}, []
    for number, url in enumerate(urls, 1):
        try:
            key = proxy.download(url, 2**20)
            if _ARMOUR not in key and key[:1] not in (b"\x98", b"\x99", b"\xc6"):
                raise NodeError(f"{url} is not a signing key. Check rackrail_mirrors, and any proxy on the way.")
            suffix = "asc" if _ARMOUR in key else "gpg"
            keys[folder / f"{name}-{number}.{suffix}"] = key.decode(errors="surrogateescape")
        except NodeError as error:
            errors.append(error)
    if not keys:
        raise errors[0]
    return keys


def _refresh(manager: str, name: str, source: Path) -> str:
    """Fetch and verify the repository's index, and return what went wrong."""
    if manager == "dnf":
        argv = ["dnf", "--quiet", "--assumeyes", f"--repo={name}", "--refresh", "makecache"]
    else:
        alone = [f"Dir::Etc::SourceList={source}", "Dir::Etc::SourceParts=-", "APT::Get::List-Cleanup=0"]
        argv = [*_UPDATE, *(f"--option={option}" for option in (*alone, "APT::Update::Error-Mode=any"))]
    status, said = _in_turn(argv)
    return said or "It failed with no message." if status else ""


def update_lists() -> str:
    """Return apt's complaints. They are no failure: a third party's stale key must not stop every other install."""
    return _in_turn(_UPDATE)[1]


def _in_turn(argv: Sequence[str]) -> tuple[int, str]:
    for __ in tries(_LOCK_SECONDS, 3):
        done = attempt(argv, 600, env=_variables())
        if "Could not get lock" not in done.stderr:
            break
    return done.returncode, " ".join(done.stderr.split())[-800:]


def _variables() -> dict[str, str]:
    return {**proxy.variables(), **depot_cache.variables()}


def apt_removals(install: Sequence[str]) -> list[str]:
    """The packages that apt would remove in order to install these."""
    simulate = ["apt-get", "install", "--simulate", "--no-install-recommends", *install]
    return re.findall(r"^Remv ([^\s:]+)", attempt(simulate, env=_variables()).stdout, re.MULTILINE)


def offered(manager: str, names: Sequence[str]) -> dict[str, list[str]]:
    """Each package's versions, the newest first."""
    env = _variables()
    if manager == "apt":
        return apt_versions(names, env)
    query = ["dnf", "--quiet", "--assumeyes", "repoquery", "--queryformat=%{name} %{evr}", *names]
    pairs = re.findall(r"^(\S+) (\S+)$", attempt(query, 600, env=env).stdout, re.MULTILINE)
    pairs.sort(key=lambda pair: [int(part) for part in re.findall(r"\d+", pair[1])], reverse=True)
    return _by_name(names, pairs)


def apt_versions(names: Sequence[str], env: Mapping[str, str]) -> dict[str, list[str]]:
    listing = attempt(["apt-cache", "madison", *names], env=env).stdout
    return _by_name(names, re.findall(r"^ *([^\s:]+) \| +(\S+) \|.*Packages$", listing, re.MULTILINE))


def _by_name(names: Sequence[str], pairs: Sequence[tuple[str, str]]) -> dict[str, list[str]]:
    return {name: list(dict.fromkeys(version for package, version in pairs if package == name)) for name in names}
