"""The controller's copies of secrets: one folder for each cluster, with a claim that says whose it is."""

import contextlib
import itertools
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ...module_utils.base.system import NodeError, digest, read_record

# Both are hidden, so that Ansible never reads them as an inventory.
CLAIM, SET_ASIDE = ".cluster.json", ".replaced"
PASSWORD = "open-webui.password"
# It begins the file name of a gateway's key. No service's name has an @.
GATEWAY_KEY = "gateway@"
_SECRET_SUFFIXES = (".key", ".ray-token", ".password")
_INVENTORY_SUFFIXES = ("", ".yml", ".yaml", ".ini", ".json", ".toml")
_DEFINES_NODES = re.compile(rb"""(?m)(^|[\s{\[,"'])gpu_nodes["']?[:\]]""")


@dataclass(frozen=True)
class Inventory:
    """`files` are those that have its nodes, and `addresses` say where SSH finds each."""

    files: tuple[Path, ...]
    addresses: Mapping[str, str]

    @property
    def name(self) -> str:
        return inventory_name(self.files[0])


@dataclass(frozen=True)
class Claim:
    """The inventory that last deployed from a folder. `beside` is where its file would be if both had moved.

    `unmarked` are the hosts that were found to be the cluster's while their maps had no id.
    """

    cluster: str
    file: Path
    file_exists: bool
    beside: Path
    addresses: Mapping[str, str]
    unmarked: tuple[str, ...]

    def shares_an_address(self, inventory: Inventory) -> bool:
        return not set(self.addresses.values()).isdisjoint(inventory.addresses.values())


@dataclass(frozen=True)
class CredentialsFolder:
    """`digests` maps each secret's file name to its digest. `lost` secrets must be restored to wiped nodes."""

    path: Path
    claim: Claim | None = None
    digests: Mapping[str, str] = field(default_factory=dict)
    lost: tuple[str, ...] = ()


@dataclass(frozen=True)
class Credentials:
    """`top` is credentials/ or rackrail_credentials_path, and `below` are the folders of further clusters in it.

    `is_shared` says that other inventories may have left copies in `top`. `neighbours` are the folders of the
    inventories next door, and `error` is why the folders could not be read.
    """

    inventory: Inventory
    top: CredentialsFolder
    below: tuple[CredentialsFolder, ...] = ()
    neighbours: tuple[CredentialsFolder, ...] = ()
    is_configured: bool = False
    is_shared: bool = False
    error: str | None = None

    @property
    def claims(self) -> list[Claim]:
        return [folder.claim for folder in (self.top, *self.below) if folder.claim]

    def is_own(self, claim: Claim) -> bool:
        """Whether this inventory made the claim, here or before a move. A claim in a copied folder is not ours."""
        inventory = self.inventory
        if claim.file in inventory.files:
            return True
        is_earlier_clone = inventory_name(claim.file) == inventory.name and self._shares_a_host(claim)
        return not claim.file_exists and (claim.beside in inventory.files or is_earlier_clone)

    def rival_for(self, cluster: str | None) -> Path | None:
        """The other inventory that these credentials know as that cluster's."""
        next_door = (folder.claim for folder in self.neighbours if folder.claim)
        claims = [claim for claim in (*self.claims, *next_door) if claim.cluster == cluster]
        if any(map(self.is_own, claims)):
            return None
        others = (claim.file for claim in claims if claim.file_exists)
        return next((file for file in others if inventory_name(file) != self.inventory.name), None)

    def folder_for(self, cluster: str | None, held: Collection[str] | None) -> CredentialsFolder:
        """`held` has the digests of the secrets on the cluster's nodes, and is None if no node was asked."""
        claimed = [(folder, folder.claim) for folder in (self.top, *self.below) if folder.claim]
        found = [folder for folder, claim in claimed if claim.cluster == cluster]
        found += [folder for folder, claim in claimed if self.is_own(claim) and claim.shares_an_address(self.inventory)]
        if not self.is_configured:
            found += [folder for folder, claim in claimed if claim.beside in self.inventory.files]
        if held is None:
            found += [folder for folder, claim in claimed if not claim.file_exists and self._shares_a_host(claim)]
        if found:
            return found[0]
        may_be_anothers = self.is_shared and held is not None and set(held).isdisjoint(self.top.digests.values())
        return self._new_folder() if self.top.claim or may_be_anothers else self.top

    def _shares_a_host(self, claim: Claim) -> bool:
        return not claim.addresses.items().isdisjoint(self.inventory.addresses.items())

    def _new_folder(self) -> CredentialsFolder:
        file = self.inventory.files[0]
        name = (file.parent.name if file.stem in ("hosts", "inventory") else file.stem).lstrip(".") or "cluster"
        known = {folder.path: folder for folder in self.below}
        names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
        paths = (self.top.path / candidate for candidate in names)
        return next(
            known.get(path, CredentialsFolder(path)) for path in paths if path not in known or not known[path].claim
        )


def inventory_name(file: Path) -> str:
    """The part of an inventory's path that is the same in every clone of its repository."""
    return f"{file.parent.name}/{file.name}"


def lost_mark(folder: Path, copy: str) -> Path:
    """The role secret deletes it once the nodes have the secret again."""
    return folder / f".{copy}.lost"


def read_credentials(inventory: Inventory, folder: Path, configured: str | None) -> Credentials:
    """`folder` is the inventory's. Whoever cannot read the credentials can still ask for the status."""
    path, is_configured = Path(configured or folder / "credentials"), bool(configured)
    try:
        top = read_folder(path)
        below = tuple(read_folder(claim.parent) for claim in sorted(path.glob(f"[!.]*/{CLAIM}")))
        is_shared = bool(top.digests) and not top.claim and (is_configured or _has_another_inventory(inventory))
    except (OSError, NodeError) as error:
        return Credentials(inventory, CredentialsFolder(path), error=str(error))
    return Credentials(inventory, top, below, _read_neighbours(folder), is_configured, is_shared)


def read_folder(path: Path) -> CredentialsFolder:
    files = (
        [file for file in path.iterdir() if file.suffix in _SECRET_SUFFIXES and file.is_file()] if path.is_dir() else []
    )
    digests = {file.name: digest(file.read_text(errors="replace").strip()) for file in files}
    if not (record := read_record(path / CLAIM)):
        return CredentialsFolder(path, None, digests)
    try:
        file, beside = Path(record["inventory"]), Path(os.path.normpath(path.resolve() / record["relative"]))
        # Path.exists would raise where another user's home is closed.
        exists = os.path.lexists(file)
        claim = Claim(record["cluster"], file, exists, beside, dict(record["addresses"]), tuple(record["unmarked"]))
    except (KeyError, TypeError, ValueError) as error:
        raise NodeError(f"{path / CLAIM} is damaged ({error}). Delete it and run again.") from error
    return CredentialsFolder(path, claim, digests, tuple(name for name in digests if lost_mark(path, name).exists()))


def _read_neighbours(folder: Path) -> tuple[CredentialsFolder, ...]:
    found = []
    with contextlib.suppress(OSError):
        for sibling in sorted(folder.resolve().parent.iterdir()):
            with contextlib.suppress(OSError, NodeError):
                if (sibling / "credentials" / CLAIM).exists():
                    found.append(read_folder(sibling / "credentials"))
    return tuple(found)


def _has_another_inventory(inventory: Inventory) -> bool:
    for file in inventory.files[0].parent.glob("[!.]*"):
        if file not in inventory.files and file.suffix in _INVENTORY_SUFFIXES and file.is_file():
            with contextlib.suppress(OSError), file.open("rb") as stream:
                if _DEFINES_NODES.search(stream.read(1 << 20)):
                    return True
    return False
