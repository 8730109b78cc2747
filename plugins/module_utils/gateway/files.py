"""The gateway on one host: its record and its clients' keys everywhere, and its programs' files where it runs."""

from __future__ import annotations

import ssl
from pathlib import Path
from typing import TypedDict, cast

from ..base import fence, paths, programs, systemd
from ..base.system import digest, read_record, read_stored, read_text, record_text
from ..contracts.door import BALANCER_PORT, RELAY_PORT
from ..contracts.gateway import LOOPBACK, REQUIREMENTS, Gateway, GatewayState, Key, Route, Secrets, own_name
from ..door import haproxy_parts
from ..relay import room
from . import directory, haproxy, ledger

FOLDER = paths.CONFIG / "gateway"
RELAY = FOLDER / "relay"
SETTINGS = RELAY / "settings.json"
VENV = Path("/opt/rackrail/gateway")
# What pip last put in the venv.
INSTALLED = VENV / "requirements.txt"
# There from when a file changes until its program has read it, so that the next run finishes one that was cut off.
UNREAD = paths.RUNTIME / "gateway-unread"
USER = "rackrail-gateway"
# It is the door of all services, and its record has a door's `hosts`, `port`, `tls` and `names`.
RECORD, SECRETS = paths.GATEWAY / "door.json", paths.GATEWAY / "secrets.json"
RELAY_UNIT, HAPROXY_UNIT = "rackrail-gateway-relay.service", "rackrail-gateway.service"
_RELAY_SERVICE = f"""\
ExecStart={VENV}/bin/python -IB {RELAY}
ExecReload=/bin/kill -HUP $MAINPID
SyslogIdentifier=rackrail-gateway-relay
Restart=always
RestartSec=200ms
OOMPolicy=continue
LimitNOFILE=65536
LimitCORE=0
User={USER}
StateDirectory=rackrail-gateway
StateDirectoryMode=0700
LogsDirectory=rackrail-gateway
LogsDirectoryMode=0750
NoNewPrivileges=yes
CapabilityBoundingSet=
ProtectSystem=strict
ProtectHome=yes
PrivateTmp=yes
RestrictAddressFamilies=AF_INET AF_UNIX
IPAddressDeny=any
IPAddressAllow=localhost"""
# In the order in which they start.
UNIT_TEXTS = {
    RELAY_UNIT: systemd.unit_text("Relay of Rackrail's gateway", _RELAY_SERVICE),
    HAPROXY_UNIT: systemd.unit_text(
        "Rackrail's gateway",
        haproxy_parts.service_text(FOLDER / "gateway.cfg", "rackrail-gateway"),
        *("After=network-online.target", "Wants=network-online.target", *fence.unit_lines(paths.GATEWAY.name)),
    ),
}
_ENTRY_TEXT = """\
import sys
from pathlib import Path

from {program} import main

main(Path(__file__).parent, sys.argv[1:])
"""


class Record(TypedDict):
    door: Gateway
    runs_here: bool


class StoredSecrets(Secrets):
    """With `own_key`, this host verifies its gateway."""

    own_key: str


def read_secrets() -> StoredSecrets:
    none = {"keys": {}, "door_keys": {}, "certificate": "", "key": "", "own_key": ""}
    stored = read_record(SECRETS) or {}
    return cast("StoredSecrets", {name: stored.get(name, default) for name, default in none.items()})


def read_state() -> GatewayState | None:
    if not (record := read_stored(RECORD, Record)):
        return None
    secrets, runs_here = read_secrets(), record["runs_here"]
    wanted = {**files(record["door"], secrets), **unit_files(), INSTALLED: "\n".join(REQUIREMENTS)} if runs_here else {}
    is_open = runs_here and all(map(systemd.is_active_and_enabled, UNIT_TEXTS))
    return {
        "gateway": record["door"],
        "runs_here": runs_here,
        "is_open": is_open,
        "is_current": is_open == runs_here
        and not UNREAD.exists()
        and (runs_here or not FOLDER.exists())
        and all(read_text(path) == text for path, text in wanted.items()),
        "keys": {name: list(map(digest, values)) for name, values in secrets["keys"].items()},
        "door_keys": {name: list(map(digest, values)) for name, values in secrets["door_keys"].items()},
        "certificate": secrets["certificate"],
    }


def generation_served(gateway: Gateway) -> int:
    """0 if a run was cut off between the record and the relay's own settings."""
    served = read_record(SETTINGS) or {"hashes": {}, "keys": {}}
    served["keys"].pop(directory.OWN_KEY, None)
    is_whole = (served["hashes"], served["keys"]) == (_hashes(gateway, read_secrets()), gateway["keys"])
    return gateway["generation"] if is_whole else 0


def _hashes(gateway: Gateway, secrets: StoredSecrets) -> dict[str, str]:
    values = {name: secrets["keys"].get(name, []) for name in gateway["keys"]}
    values[directory.OWN_KEY] = [secrets["own_key"]]
    return {directory.hash_of(value): name for name, own in values.items() for value in own if value}


def unit_files() -> dict[Path, str]:
    return {paths.UNITS / name: text for name, text in UNIT_TEXTS.items()}


def files(gateway: Gateway, secrets: StoredSecrets, folder: Path = FOLDER) -> dict[Path, str]:
    """HAProxy's are in `folder` itself, and the relay's below it."""
    texts = {folder / "gateway.cfg": haproxy.config_text(gateway, folder)}
    if gateway["tls"]:
        texts[folder / haproxy.PEM] = f"{secrets['certificate'].strip()}\n{secrets['key'].strip()}\n"
    for door in (door for offer in gateway["services"].values() for door in offer["doors"] if door["trust"]):
        # A chain seldom has its root.
        roots = read_text(Path(ssl.get_default_verify_paths().cafile or "/dev/null")) if door["name"] else ""
        texts[haproxy.trust_file(door, folder)] = f"{door['trust']}\n{roots}"
    return texts | {folder / RELAY.name / name: text for name, text in _relay_files(gateway, secrets).items()}


def _relay_files(gateway: Gateway, secrets: StoredSecrets) -> dict[str, str]:
    # Here, so that only a host that runs the gateway spends the time to import them.
    from . import accounts, program  # noqa: PLC0415

    own_models = {
        own_name(service, model): [[Route(service=service, model=model, billed="", weight=1)]]
        for service, offer in gateway["services"].items()
        for model in offer["names"]
    }
    unlimited = Key(
        models=list(own_models), requests_per_minute=None, tokens_per_day=None, requests_at_once=None, expires=None
    )
    settings: directory.Settings = {
        "address": LOOPBACK,
        "port": RELAY_PORT,
        "balancer_port": BALANCER_PORT,
        "workers": gateway["workers"],
        "memory": room.size_for(gateway["body_limit"]),
        "body_limit": gateway["body_limit"],
        "log_days": gateway["log_days"],
        "ledger": str(ledger.FOLDER),
        "logs": str(accounts.LOGS),
        "hashes": _hashes(gateway, secrets),
        "keys": {**gateway["keys"], directory.OWN_KEY: unlimited},
        "models": gateway["models"] | own_models,
        "door_keys": secrets["door_keys"],
    }
    entry = _ENTRY_TEXT.format(program=programs.name_on_node(program))
    return {**programs.package_files(program), "__main__.py": entry, SETTINGS.name: record_text(settings)}
