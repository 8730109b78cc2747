"""Saying why Ansible could not read an inventory."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import Problems, Refusal
from ansible_collections.rackrail.vllm.plugins.plugin_utils.inventory_lint import documents
from ansible_collections.rackrail.vllm.plugins.plugin_utils.inventory_lint.folders import (
    FOLDERS,
    entries,
    folder_meant,
    folders_of,
)

_UNPARSED = re.compile(r"Completely failed to parse inventory source (.+)")
_EXTRA_FILE = re.compile(r"(?:--extra-vars=|-e)?@(.+)")
_ATTEMPT = re.compile(r"\[WARNING\]: Failed to parse inventory with '(?:[\w.]+\.)?(\w+)' plugin: (.+)")


def parse_failure(output: str) -> str | None:
    """Ansible tries every plugin on a file. Only the one for its kind knows what is wrong."""
    if not (unparsed := _UNPARSED.search(output)):
        return None
    path = Path(unparsed[1].strip())
    for folder in path.parents[:2]:
        if (meant := folder_meant(folder.name)) and meant != folder.name:
            return f"{path}: Ansible takes this for an inventory.\n  Rename {folder.name} to {meant}."
    is_yaml = path.suffix.lower() in (".yml", ".yaml", ".json")
    if is_yaml and not path.suffix.islower():
        return f"{path}: Ansible recognises YAML by its extension.\n  Rename the file to end in {path.suffix.lower()}."
    kinds = ("auto", "yaml") if is_yaml else ("script", "toml", "ini_with_bom", "ini")
    _, *parts = _ATTEMPT.split(output)
    attempts = {kind: (why, rest) for kind, why, rest in zip(parts[::3], parts[1::3], parts[2::3], strict=True)}
    for why, rest in (attempts[kind] for kind in kinds if kind in attempts):
        if "no root 'plugin' key" not in why:
            # Without the lines that Ansible quotes, which may have a secret.
            line = re.search(rf"Origin: {re.escape(str(path))}(:\d+)", rest)
            cause = why.removeprefix("Failed to parse inventory: ")
            return f"{path}{line[1] if line else ''}: {cause}\n  `ansible-inventory --list` on it shows more."
    return None


def vars_failure(output: str, sources: Iterable[Path], options: Iterable[str]) -> str | None:
    """Ansible names no file for bad YAML in group_vars or host_vars, and blames the inventory for that of -e @FILE."""
    if "YAML parsing failed" not in output:
        return None
    files = [Path(found[1]) for option in options if (found := _EXTRA_FILE.fullmatch(option))]
    if not _UNPARSED.search(output):
        files += [file for base in folders_of(sources) for name in FOLDERS for file in _loadable(base / name)]
    problems, encrypted = Problems(), []
    for file in filter(Path.is_file, files):
        with contextlib.suppress(OSError), problems.collect():
            text = file.read_text("utf-8", "replace")
            if text.startswith("$ANSIBLE_VAULT"):
                encrypted.append(str(file))
            else:
                documents.parse(file, text)
    try:
        problems.raise_any()
    except Refusal as refused:
        return str(refused)
    if encrypted and not _UNPARSED.search(output):
        fix = "`ansible-vault view FILE | yamllint -` shows the line, and `ansible-vault edit FILE` lets you fix it."
        return f"{' or '.join(encrypted)}: what is encrypted here is not valid YAML.\n  {fix}"
    return None


def _loadable(folder: Path) -> Iterator[Path]:
    for entry in entries(folder):
        if entry.is_dir():
            yield from _loadable(entry)
        elif entry.suffix in ("", ".yml", ".yaml", ".json"):
            yield entry
