"""Templating a setting, and marking the parts of it that came from a vault.

Ansible tags an inline `!vault` value, but of an encrypted file's values it keeps only the file's name, and of a
template's result nothing. It does report each value that a template reads, though through no public interface.
"""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible._internal._datatag._tags import Origin, VaultedValue
from ansible._internal._templating._access import NotifiableAccessContextBase
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import EncryptedString, is_encrypted_file
from ansible.template import Templar, is_trusted_as_template

from ..base.secrecy import is_number_or_boolean, is_of_the_stack
from ..base.vaulted import marked


class Tracer:
    """`texts` are all those from a vault that it has met, for keeping them out of messages."""

    def __init__(self, loader: DataLoader) -> None:
        self._loader = loader
        self.texts: set[str] = set()
        self.has_marked = False

    def value_of(self, name: str, raw: Any, templar: Templar) -> Any:
        return next(iter(self._walk(raw, templar, name, "")), None)

    def _walk(self, raw: Any, templar: Templar, key: str, parent: str) -> list[Any]:
        """The value in a list, which is empty for `omit`."""
        if isinstance(raw, Mapping):
            items = ((plain(name), self._walk(item, templar, str(name), key)) for name, item in raw.items())
            return [{name: found[0] for name, found in items if found}]
        if isinstance(raw, (list, tuple)):
            return [[found for item in raw for found in self._walk(item, templar, key, parent)]]
        if raw is None or (isinstance(raw, (str, int, float)) and not templar.is_template(raw)):
            return [self._mark(raw) if _is_vaulted(raw) and not _is_tuning(raw, key, parent) else plain(raw)]
        reads = _Reads()
        try:
            with reads, _watching(self._loader, reads):
                result = templar.template([raw])
        finally:
            self.texts |= reads.texts
        return [self._traced(item, reads, is_alone=True) for item in result]

    def _traced(self, value: Any, reads: _Reads, *, is_alone: bool = False) -> Any:
        """A template that gives a whole mapping has read all that is in it, so each part is judged by itself."""
        if isinstance(value, Mapping):
            return {plain(name): self._traced(item, reads) for name, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [self._traced(item, reads) for item in value]
        if isinstance(value, str):
            # Only text that a file has as it stands is trusted; whatever a template has made is not.
            may_be_made = not is_trusted_as_template(value)
        else:
            may_be_made = is_alone or any(re.search(rf"(?<!\w){re.escape(str(value))}\b", text) for text in reads.texts)
        return self._mark(value) if _is_vaulted(value) or (reads.has_vault and may_be_made) else plain(value)

    def _mark(self, value: Any) -> Any:
        self.has_marked = True
        if isinstance(value, str):
            self.texts.add(plain(value))
        return marked(plain(value))


class _Reads(NotifiableAccessContextBase):
    """What one template reads from vaults, also by way of other variables."""

    _type_interest = frozenset({EncryptedString, VaultedValue, Origin})

    def __init__(self) -> None:
        self.has_vault = False
        self.texts: set[str] = set()

    def _notify(self, o: Any) -> None:
        self.note(o)

    def note(self, value: Any) -> None:
        if _is_vaulted(value):
            self.has_vault = True
            if isinstance(value, (str, int, float)):
                self.texts.add(str(plain(value)))
        # The input of the unvault filter.
        elif isinstance(value, str) and value.lstrip().startswith("$ANSIBLE_VAULT;"):
            self.has_vault = True


@contextlib.contextmanager
def _watching(loader: DataLoader, reads: _Reads) -> Iterator[None]:
    """Lookups such as `file` and `unvault` decrypt through the loader, and Ansible does not report that."""
    read = loader.get_text_file_contents

    def read_and_note(*args: Any, **kwargs: Any) -> Any:
        reads.note(text := read(*args, **kwargs))
        return text

    loader.get_text_file_contents = read_and_note
    try:
        yield
    finally:
        del loader.get_text_file_contents


def _is_tuning(value: Any, key: str, parent: str) -> bool:
    """Where the settings themselves are in an encrypted file, a plan is of no use without their numbers."""
    is_variable = parent == "env" or parent.endswith("_env")
    return is_number_or_boolean(value) and not VaultedValue.get_tag(value) and (is_of_the_stack(key) or not is_variable)


def _is_vaulted(value: Any) -> bool:
    if isinstance(value, EncryptedString) or VaultedValue.get_tag(value):
        return True
    origin = Origin.get_tag(value)
    return bool(origin and origin.path and _is_encrypted(origin.path))


@functools.cache
def _is_encrypted(path: str) -> bool:
    # A pipe would block, or lose what is read from it.
    with contextlib.suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return bool(is_encrypted_file(file, count=len("$ANSIBLE_VAULT")))
    return False


def plain(value: Any) -> Any:
    """Python's own types in place of Ansible's lazy, tagged and encrypted ones, and of our marked ones."""
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, (int, float)):
        return int(value) if isinstance(value, int) else float(value)
    return "".join(str(value))
