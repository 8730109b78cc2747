"""The environment in which Ansible runs for the CLI: the user's own settings, and a clone's where they have none."""

import codecs
import contextlib
import locale
import os
import sysconfig
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from rackrail.collection import collection_folder
from rackrail.errors import InputError

if TYPE_CHECKING:
    from ansible.config.manager import ConfigManager

_SSH_ARGS = "-C -o ControlMaster=auto -o ControlPersist=60s -o ServerAliveInterval=10 -o ServerAliveCountMax=3"
# Where Ansible's ssh plugin looks for them. Loading the plugin to ask it would take most of a second.
_SSH_OPTIONS = {
    "ssh_args": {"ini": [{"section": "ssh_connection", "key": "ssh_args"}], "env": [{"name": "ANSIBLE_SSH_ARGS"}]},
    "pipelining": {
        "ini": [{"section": section, "key": "pipelining"} for section in ("defaults", "connection", "ssh_connection")],
        "env": [{"name": "ANSIBLE_PIPELINING"}, {"name": "ANSIBLE_SSH_PIPELINING"}],
    },
}
# By setting: its variable, and the value in a clone's ansible.cfg.
_DEFAULTS = {
    "ssh_args": ("ANSIBLE_SSH_ARGS", _SSH_ARGS),
    "pipelining": ("ANSIBLE_PIPELINING", "true"),
    "DEFAULT_FORKS": ("ANSIBLE_FORKS", "50"),
    "INVENTORY_ANY_UNPARSED_IS_FAILED": ("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", "true"),
}
# Keys, and the files that services name, lie in the inventory's folder.
_IGNORED_PATTERNS = ("^credentials$", r"\.(?i:csv|tsv|jsonl|ndjson|jinja|j2|ogg|mp3|flac|wav)$")
_INI_WITH_BOM = "rackrail.vllm.ini_with_bom"
_Value = TypeVar("_Value")


def configured_inventory() -> list[Path]:
    """From ANSIBLE_INVENTORY or ansible.cfg. Never Ansible's own default, which nobody has chosen for Rackrail."""
    sources, origin = _read(lambda config: config.get_config_value_and_origin("DEFAULT_HOST_LIST"))
    if origin == "default" or not sources:
        raise InputError("Which inventory? Give it with -i, in ANSIBLE_INVENTORY, or as `inventory` in ansible.cfg.")
    return [Path(source) for source in sources]


def ansible_environment(inventory: Iterable[Path]) -> dict[str, str]:
    return _read(lambda config: _environment(config, inventory))


def _read(reader: Callable[["ConfigManager"], _Value]) -> _Value:
    # Only the verbs that run a playbook should wait for these imports.
    from ansible.config.manager import ConfigManager  # noqa: PLC0415
    from ansible.errors import AnsibleError  # noqa: PLC0415

    try:
        return reader(ConfigManager())
    except AnsibleError as error:
        raise InputError(f"Ansible's settings cannot be read: {error}") from None


def _environment(config: "ConfigManager", inventory: Iterable[Path]) -> dict[str, str]:
    home = {"ANSIBLE_HOME": config.get_config_value("ANSIBLE_HOME")}
    folders = [str(collection_folder().parents[2]), *config.get_config_value("COLLECTIONS_PATHS", variables=home)]
    environment = {
        "ANSIBLE_COLLECTIONS_PATH": ":".join(dict.fromkeys(folders)),
        # A venv's ansible-playbook, whether or not the venv is active.
        "PATH": f"{sysconfig.get_path('scripts')}:{os.environ.get('PATH', os.defpath)}",
        # ansible-runner drops a result over 700 kB, and a large cluster's plan is larger.
        "MAX_EVENT_RES": str(2**31),
    }
    # A variable overrules ansible.cfg, so set it only where the user has said nothing.
    config.initialize_plugin_configuration_definitions("connection", "ssh", _SSH_OPTIONS)
    for setting, (variable, value) in _DEFAULTS.items():
        plugin = {"plugin_type": "connection", "plugin_name": "ssh"} if setting in _SSH_OPTIONS else {}
        if config.get_config_value_and_origin(setting, **plugin)[1] == "default":
            environment[variable] = value
    ignored = config.get_config_value("INVENTORY_IGNORE_PATTERNS")
    if lacking := [pattern for pattern in _IGNORED_PATTERNS if pattern not in ignored]:
        environment["ANSIBLE_INVENTORY_IGNORE_REGEX"] = ",".join([*ignored, *lacking])
    plugins = config.get_config_value("INVENTORY_ENABLED")
    if any(_has_bom(file) for source in inventory for file in (source, *source.glob("*"))):
        with_ours = (f"{_INI_WITH_BOM},{name}" if name in ("ini", "ansible.builtin.ini") else name for name in plugins)
        environment["ANSIBLE_INVENTORY_ENABLED"] = ",".join(with_ours)
    # Ansible refuses to start under any other encoding.
    if locale.getencoding().upper() != "UTF-8":
        environment["LC_ALL"] = "C.UTF-8"
    return environment


def _has_bom(path: Path) -> bool:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(3) == codecs.BOM_UTF8
    return False
