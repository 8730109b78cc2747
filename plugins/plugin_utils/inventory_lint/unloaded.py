"""Files of settings that Ansible did not load, though their names say that it was meant to.

An unknown name is ignored: it may be a deleted host's, or belong to another inventory in the folder.
"""

import contextlib
import functools
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from ansible.errors import AnsibleError
from ansible.plugins.inventory import expand_hostname_range

from ..base.problems import Problem, closest
from ..settings.cluster import GROUP
from .folders import FOLDERS, entries, folder_meant, identity

# The file's text, or None if it cannot be read or decrypted.
Read = Callable[[Path], str | None]

_SETTINGS = re.compile(r"""(?mi)^(?:[^#\n]*[\s{,"'])?(rackrail[_-][\w-]+)["']?\s*[:=]""")
# Not .bak, .orig, .example and the like, with which a file is put aside on purpose.
_MEANT_TO_LOAD = re.compile(
    r"(?i)(\.(vault|secrets?|vars))?([.,](ya?ml|ymal|yam|yal|ym|json|txt|ini|toml|conf|cfg))*[. ]*$"
)
_NO_DOMAIN = re.compile(r"(?i)ya?ml|json|bak|backup|old|orig|sw[op]|[\d-]+")
_LOADED_SUFFIXES = (".yml", ".yaml", ".json")
_INVENTORY_SUFFIXES = ("", ".ini", ".toml", *_LOADED_SUFFIXES)


class Names:
    """The inventory's groups and hosts, by the folder that has their variables."""

    def __init__(self, groups: Mapping[str, Collection[str]]) -> None:
        self.by_folder = {"group_vars": set(groups), "host_vars": set(groups.get("all", ()))}

    def meant(self, name: str, folder: str) -> tuple[str, str] | None:
        """The folder and the name that a file in `folder` was meant to have."""
        folders = sorted(FOLDERS, key=lambda other: other != folder)
        for place in folders:
            if name in self.by_folder[place]:
                return place, name
        for place in folders:
            if found := self._by_normal_form[place].get(_normal_form(name)):
                return place, found
        short, *domain = name.split(".")
        # One word after a host's name is more likely a remark than a domain.
        if short in self.by_folder["host_vars"] and len(domain) > 1 and not any(map(_NO_DOMAIN.fullmatch, domain)):
            return "host_vars", short
        return ("group_vars", GROUP) if folder == "group_vars" and _is_mistyped_group(name) else None

    @functools.cached_property
    def _by_normal_form(self) -> dict[str, dict[str, str]]:
        found = {
            folder: {_normal_form(name): name for name in sorted(names)} for folder, names in self.by_folder.items()
        }
        for host in sorted(self.by_folder["host_vars"]):
            if not host.replace(".", "").isdigit():
                found["host_vars"].setdefault(_normal_form(host.partition(".")[0]), host)
        return found


def _normal_form(name: str) -> str:
    """The same for names that differ only in case, punctuation and leading zeros."""
    return re.sub(r"[\W_]", "", re.sub(r"0*(\d+)", r"n\1", name.casefold()))


def _is_mistyped_group(name: str) -> bool:
    """As gpu_node or gpu_ndoes is. cpu_nodes and gpu_nodes_old are other names."""
    typed, wanted = _normal_form(name), _normal_form(GROUP)
    is_other = typed[:1] != wanted[0] or wanted in typed or abs(len(typed) - len(wanted)) > 1
    return not is_other and bool(closest(typed, [wanted], 0.85))


class InventoryFolder:
    """The folder of an inventory. `loaded` are the files that Ansible has read, the inventory's own among them."""

    def __init__(self, path: Path, names: Names, loaded: Collection[Path], read: Read) -> None:
        self._path, self._names, self._read = path, names, read
        self._loaded = set(map(identity, loaded))

    def unloaded(self, defined: Collection[str]) -> Iterator[Problem]:
        """`defined` are the names of the variables that are set, from whatever source."""
        for entry in entries(self._path):
            folder = folder_meant(entry.name)
            if folder and entry.is_dir():
                for named in entries(entry):
                    yield from self._misnamed(named, folder)
            elif folder and self._has_settings(entry):
                yield _not_loaded(entry, f"Move them to {folder}/{GROUP if folder == 'group_vars' else 'HOST'}.yml.")
            # One beside the inventory may be there for a playbook's vars_files.
            elif entry.is_file() and _stem(entry) == GROUP and not self._settings_in(entry) <= set(defined):
                yield _not_loaded(entry, f"Move it to group_vars/{GROUP}.yml.")

    def _misnamed(self, named: Path, folder: str) -> Iterator[Problem]:
        files = [file for file in _meant_files(named) if identity(file) not in self._loaded]
        name = named.name if named.name in self._names.by_folder[folder] else _stem(named)
        if not files or not (meant := self._names.meant(name, folder)):
            return
        if name not in self._names.by_folder[folder] and name in self._other_inventories_names:
            return
        for file in filter(self._has_settings, files):
            yield _not_loaded(file, self._fix(file, named, self._path.joinpath(*meant)))

    def _fix(self, file: Path, named: Path, home: Path) -> str:
        """Ansible loads only the first that exists of NAME, NAME.yml, NAME.yaml and NAME.json."""
        choices = [home.with_name(home.name + suffix) for suffix in ("", *_LOADED_SUFFIXES)]
        in_use = next(filter(Path.exists, choices), None)
        if in_use and in_use.is_file():
            return f"It loads {in_use.relative_to(self._path)} in its place. Move the settings there."
        if in_use or named.is_dir():
            wanted = (in_use or home) / f"{_stem(file)}.yml"
            verb = "Move the settings to" if wanted.exists() else "Rename it to"
            return f"{verb} {wanted.relative_to(self._path)}."
        return f"Rename it to {choices[1].relative_to(self._path)}."

    def _has_settings(self, file: Path) -> bool:
        """Assume that a file which cannot be decrypted has some. Had Ansible loaded it, it would have the password."""
        return self._read(file) is None or bool(self._settings_in(file))

    def _settings_in(self, file: Path) -> set[str]:
        text = "" if identity(file) in self._loaded else self._read(file) or ""
        # Without its byte order mark and its NULs, UTF-16 can be searched too.
        return set(_SETTINGS.findall(re.sub("[\0\ufeff\udcfe\udcff]", "", text)))

    @functools.cached_property
    def _other_inventories_names(self) -> set[str]:
        """Every word in the folder's other inventories. Parsing them would run any that is a script."""
        words: set[str] = set()
        for file in entries(self._path):
            if file.is_file() and file.suffix in _INVENTORY_SUFFIXES and identity(file) not in self._loaded:
                text = re.sub(r"#.*", "", self._read(file) or "")
                if GROUP in text:
                    words.update(
                        re.findall(r"[\w.-]+", text), *map(_expanded, re.findall(r"[\w.-]+\[[\w:.\[\]-]+", text))
                    )
        return words


def _expanded(hosts: str) -> list[str]:
    with contextlib.suppress(AnsibleError, ValueError):
        return [host.partition(":")[0] for host in expand_hostname_range(hosts)]
    return []


def _stem(path: Path) -> str:
    return _MEANT_TO_LOAD.sub("", path.name, count=1)


def _meant_files(named: Path) -> Iterator[Path]:
    if not named.is_dir():
        yield named
        return
    for entry in entries(named):
        if entry.is_dir() and entry.suffix in ("", ".d") and not entry.is_symlink():
            yield from _meant_files(entry)
        elif entry.is_file() and (not entry.suffix or _stem(entry) != entry.name) and _stem(entry).lower() != "readme":
            yield entry


def _not_loaded(file: Path, fix: str) -> Problem:
    return Problem(
        "Ansible does not load the settings in this file",
        f"{fix} If it is not meant to be loaded, end its name in .bak.",
        str(file),
    )
